"""Shows that the time of `callframe depth` is linear in the call graph, and holds it against `check`.

python -m benchmarks.depth_speed [--functions N] [LIBRARY...]

Times are CPU seconds of the whole command, in one process.
"""

from __future__ import annotations

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

_GLIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"
_WIDTH = 10


def _function(name: str, callees: list[str]) -> str:
    calls = "".join(f"call {callee}\n" for callee in callees)
    return f".type {name}, @function\n{name}: push %rbx\n{calls}pop %rbx\nret\n.size {name}, .-{name}\n"


def chain(count: int) -> str:
    """Its depth is 16 bytes a function."""
    return "".join(_function(f"f{n}", [f"f{n + 1}"] * (n + 1 < count)) for n in range(count))


def diamonds(count: int) -> str:
    """Layers of ten, each function calling all of the next layer: 16 bytes a layer, by 10^layers paths."""
    layers = count // _WIDTH
    return "".join(
        _function(f"f{layer}_{n}", [f"f{layer + 1}_{m}" for m in range(_WIDTH) if layer + 1 < layers])
        for layer in range(layers)
        for n in range(_WIDTH)
    )


def timed(*words: str) -> tuple[float, str]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ran = subprocess.run([sys.executable, "-m", "callframe", *words, "-j1"], capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if ran.returncode not in (0, 1):
        sys.exit(ran.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, ran.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=100_000, help="the length of the longer chain")
    parser.add_argument("libraries", nargs="*", default=[_GLIBC])
    args = parser.parse_args()
    for shape, most, width in ((chain, args.functions, 1), (diamonds, args.functions // 10, _WIDTH)):
        for count in (most // 10, most) if most else ():
            with tempfile.TemporaryDirectory() as folder:
                path = str(Path(folder, "graph.o"))
                subprocess.run(["x86_64-linux-gnu-as", "-o", path], input=shape(count), text=True, check=True)
                seconds, output = timed("depth", path, "--format", "json")
            entry = json.loads(output)["entries"][0]
            assert (entry["bytes"], entry["bound"]) == (16 * (count // width), "at-most")
            print(
                f"{shape.__name__} of {count:,}: {seconds:.1f} s, {seconds / count * 1e6:.0f} us a function"
            )
    for library in args.libraries:
        check, depth = timed("check", library)[0], timed("depth", library)[0]
        print(f"{library}: check {check:.1f} s, depth {depth:.1f} s, ratio {depth / check:.2f}")


if __name__ == "__main__":
    main()
