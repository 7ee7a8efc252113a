"""Holds `depth` against Cortex-M images that run under qemu-system-arm, with painted stacks.

python -m benchmarks.depth_cortex [--rounds N] [--keep FOLDER]
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple

from benchmarks.depth_cortex_programs import CORES, KINDS, program
from callframe import depth

TOLERANCE = 64
_BUILDS = ("gcc -Os", "gcc -O2", "clang -O2", "gcc -O0", "gcc -Os -flto", "clang -Oz", "gcc -O2 -s")


class Case(NamedTuple):
    core: str
    kind: str
    build: str
    seed: int = 0

    def __str__(self) -> str:
        return "-".join(map(str, self)).replace(" ", "")


class Stack(NamedTuple):
    name: str
    used: int
    bytes: int
    bound: str
    is_worst: bool


def _run(*command: object) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)}\n{done.stderr}")
    return done.stdout + done.stderr


def build(case: Case, source: Path, script: Path) -> Path:
    compiler, *options = case.build.split()
    if case.kind == "tasks" and "-s" in options:
        options.remove("-s")  # A kernel is known by its symbols.
    flags = ["-mthumb", *CORES[case.core].flags, "-ffreestanding", "-w", *options]
    image = source.with_suffix(".elf")
    if compiler == "clang":
        clang = (sys.executable, "-m", "ziglang", "clang", "--target=arm-none-eabi", "-fno-unwind-tables")
        _run(*clang, *flags, "-c", source, "-o", source := source.with_suffix(".o"))
    _run(
        "arm-none-eabi-gcc",
        *(e for e in flags if e != "-Oz"),
        "-nostdlib",
        "-T",
        script,
        source,
        "-lgcc",
        "-o",
        image,
    )
    return image


def measure(case: Case, folder: Path) -> list[Stack]:
    core = CORES[case.core]
    made = program(core, case.kind, str(case))
    source, script, facts = (folder / f"{case}{suffix}" for suffix in (".c", ".ld", ".toml"))
    for path, text in ((source, made.source), (script, made.script), (facts, made.facts)):
        path.write_text(text)
    image = build(case._replace(build=case.build.removesuffix(" -s")) if made.facts else case, source, script)
    semihosting = ("-semihosting-config", "enable=on,target=native")
    output = _run("qemu-system-arm", "-M", core.machine, "-nographic", *semihosting, "-kernel", image)
    lines = (line.split() for line in output.splitlines())
    used = {words[0]: int(words[1], 16) for words in lines if len(words) == 2}
    if used.pop("entered") != made.exceptions:
        raise RuntimeError(f"{case} did not take all its exceptions")
    report = depth(image, facts=facts if made.facts else None)
    needs = {each.need.name if each.kind == "task" else each.kind: each.need for each in report.stacks}
    return [
        Stack(name, used[name], needs[name].bytes, needs[name].bound, name in made.exact) for name in used
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4, help="images for each core and kind of program")
    parser.add_argument("--keep", type=Path, help="where to leave the sources and images")
    args = parser.parse_args()
    shapes = zip(product(range(args.rounds), CORES, KINDS), cycle(_BUILDS), strict=False)
    cases = [Case(core, kind, how, seed) for (seed, core, kind), how in shapes]
    stacks, faults = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases:
            for each in measure(case, args.keep or Path(scratch)):
                stacks.append(each)
                gap = each.bytes - each.used
                if each.bound != "at-most" or gap < 0 or (each.is_worst and gap > TOLERANCE):
                    faults += 1
                    print(f"{case}: {each.name} used {each.used}, and is {each.bound} {each.bytes}")
    gaps = [each.bytes - each.used for each in stacks if each.is_worst]
    bounded = [each for each in stacks if each.bound == "at-most"]
    print(f"{len(cases)} images, {len(stacks)} stacks, {len(bounded)} at-most")
    print(f"{sum(each.bytes < each.used for each in bounded)} bounds under a run")
    print(f"{len(gaps)} runs take the worst path: {gaps.count(0)} exact, at most {max(gaps)} bytes over")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
