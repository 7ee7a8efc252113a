"""Holds the time of `callframe depth` on a Cortex-M image against that of `objdump -d`.

    python -m benchmarks.depth_cortex_speed [--kilobytes N] [IMAGE...]

The image has as many of newlib's functions as it takes. CPU time is the least of three runs, and wall
time the median of five.
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.depth_cortex_programs import CORES
from benchmarks.speed import CALLFRAME, costs

_GCC = ("arm-none-eabi-gcc", "-mthumb", *CORES["m4f"].flags)
_START = """
void Reset_Handler(void) { for (;;); }
__attribute__((used, section(".isr_vector"))) void *const vectors[16] = {(void *)0x20008000, Reset_Handler};
"""
_STEP = 40


def _output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def code_size(image: Path) -> int:
    rows = (line.split() for line in _output("arm-none-eabi-size", "-A", image).splitlines())
    return sum(int(row[1]) for row in rows if row and row[0] == ".text")


def build(folder: Path, size: int) -> Path:
    source, image = folder / "start.c", folder / "newlib.elf"
    source.write_text(_START)
    libraries = [_output(*_GCC, f"-print-file-name={name}").strip() for name in ("libc.a", "libm.a")]
    rows = (line.split() for line in _output("arm-none-eabi-nm", "-g", *libraries).splitlines())
    names = list(dict.fromkeys(row[2] for row in rows if len(row) == 3 and row[1] == "T"))
    for count in range(_STEP, len(names) + _STEP, _STEP):
        kept = (f"-Wl,-u,{name}" for name in names[:count])
        options = ("-nostartfiles", "-e", "Reset_Handler", "-Wl,--unresolved-symbols=ignore-all,-z,muldefs")
        _output(*_GCC, *options, source, *kept, "-lm", "-o", image)
        if code_size(image) >= size:
            break
    return image


def seconds(*command: object) -> float:
    times = []
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        ran = subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        if ran.returncode > 1:
            sys.exit(ran.stderr.decode())
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kilobytes", type=int, default=256, help="of code")
    parser.add_argument("images", nargs="*", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for image in args.images or [build(Path(folder), args.kilobytes << 10)]:
            ours = seconds(sys.executable, "-m", "callframe", "depth", "-j1", image)
            theirs = seconds("arm-none-eabi-objdump", "-d", image)
            times = f"depth {ours:.2f} s, objdump {theirs:.2f} s, ratio {ours / theirs:.1f}"
            print(f"{image.name}, {code_size(image) >> 10} KB of code, CPU time in one process: {times}")
            waits = costs(5, (CALLFRAME, "depth", str(image)), ("arm-none-eabi-objdump", "-d", str(image)))
            ours, theirs = (each.seconds for each in waits)
            print(f"Wall time: depth {ours:.2f} s, objdump {theirs:.2f} s, ratio {ours / theirs:.1f}")


if __name__ == "__main__":
    main()
