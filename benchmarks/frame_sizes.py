"""Compares `show` with GCC's -fstack-usage on real C, for each target and style of build.

    python benchmarks/frame_sizes.py FILE.c... [-- FLAGS]

Sources that a target cannot compile are left out for that target, and counted.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import callframe
from callframe.abi import find_abi
from callframe.frame.names import undecorated

COMPILERS = {
    "sysv64": "x86_64-linux-gnu-gcc",
    "sysv32": "i686-linux-gnu-gcc",
    "win64": "x86_64-w64-mingw32-gcc",
    "win32": "i686-w64-mingw32-gcc",
    "lp64d": "riscv64-linux-gnu-gcc",
}
STYLES = ["-O0", "-O2", "-Os -fno-omit-frame-pointer", "-O3 -fstack-clash-protection"]


def verdicts(abi, path):
    """How each function that GCC reports compares, with the figures."""
    rows = [line.split("\t") for line in path.with_suffix(".su").read_text().splitlines()]
    usage = {}
    for place, size, kind in rows:
        usage.setdefault(place.rpartition(":")[2], []).append((int(size), kind))
    for frame in callframe.frames(path).functions:
        name = undecorated(frame.name, find_abi(abi))
        # GCC reports the clone `f.isra.0` as `f.isra`.
        reported = usage.get(name) or usage.get(name.rpartition(".")[0])
        if not reported:
            continue
        if frame.frame_size is None:
            verdict = "undecided"
        elif frame.bases:
            verdict = "realigned or dynamic"
        else:
            verdict = "equal" if frame.frame_size in {size for size, _ in reported} else "different"
        yield verdict, f"{name}: {frame.frame_size}, GCC {reported}"


def main(words):
    split = words.index("--") if "--" in words else len(words)
    sources, flags = words[:split], words[split + 1 :]
    if not sources:
        sys.exit(__doc__)
    differences = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "unit.o")
        for abi, compiler in COMPILERS.items():
            counts = Counter()
            for source in sources:
                for style in STYLES:
                    command = [
                        compiler,
                        *style.split(),
                        *flags,
                        "-w",
                        "-fstack-usage",
                        "-c",
                        source,
                        "-o",
                        path,
                    ]
                    if subprocess.run(command, capture_output=True).returncode:
                        counts["builds that failed"] += 1
                        continue
                    for verdict, detail in verdicts(abi, path):
                        counts[verdict] += 1
                        if verdict in ("undecided", "different"):
                            print(f"  {verdict}: {abi} {source} {style}: {detail}")
            print(f"{abi}: " + ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
            differences += counts["different"]
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
