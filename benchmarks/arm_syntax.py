"""Holds the reading of 32-bit Arm source against GNU as: generated lines, and newlib's own assembly."""

import argparse
import itertools
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks import packages
from callframe.analysis.code.view import Code
from callframe.errors import CallframeError
from callframe.toolchain.build import build
from callframe.toolchain.options import BuildOptions
from tests.toolchain.arm_judge import SETTINGS, compare, generated, gnu

CORES = (
    "-mcpu=arm7tdmi",
    "-mcpu=cortex-a9 -mfloat-abi=hard",
    "-mthumb -mcpu=cortex-m0",
    "-mthumb -mcpu=cortex-m7 -mfloat-abi=hard",
)


def library_sources(folders):
    counts = Counter()
    for path, core in itertools.product(
        sorted(each for folder in folders for each in folder.glob("*.S")), CORES
    ):
        command = ["arm-none-eabi-gcc", *core.split(), f"-I{path.parent}", "-E", "-P", path]
        text = subprocess.run(command, text=True, capture_output=True).stdout
        judge = gnu(text, *(each for each in core.split() if each != "-mthumb"), "-mfpu=neon-fp-armv8")
        if isinstance(judge, set) or not any(each.executable for each in judge.sections):
            continue
        try:
            program = build(text, path.name, BuildOptions(flags=tuple(core.split())))
        except CallframeError as error:
            outcome = f"refused: {error.message}"
        else:
            outcome = "same" if _listing(program) == _listing(judge) else "differs"
        counts[outcome.partition(":")[0]] += 1
        if outcome != "same":
            print(f"  {path.name} {core}: {outcome}")
    return counts


def _is_instruction(code, address):
    """GNU as marks a `bx lr` that is encoded by hand as data."""
    return code.is_code(address) or code.text(address) == "bx lr"


def _listing(program):
    """The instructions but for their widths, their distances and the filler between them."""
    code = Code(program)
    return [
        (each.flow, each.guard, each.condition, each.sets_flags, set(each.written()))
        for section in code.sections
        for address, each in code.sweep(section.address, section.address + section.size)
        if _is_instruction(code, address) and not each.padding and not code.text(address).startswith("it")
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=20_000, help="generated for each setting")
    parser.add_argument("--sources", type=Path, nargs="*", help="folders of .S files, in place of newlib's")
    parser.add_argument("--shown", type=int, default=0, help="how many of the refused lines to list")
    options = parser.parse_args()
    wrong = 0
    for (name, setting), in_macros in (
        itertools.product(SETTINGS.items(), (False, True)) if options.lines else ()
    ):
        lines = list(dict.fromkeys(generated(options.lines // (1 + 3 * in_macros), random.Random(name))))
        count, refused, differing = compare(setting, lines, in_macros)
        title = name + ", by macros" * in_macros
        print(f"{title}: {count} lines, {len(refused)} refused, {len(differing)} differ")
        print("".join(f"  {each}\n" for each in (*differing, *refused[: options.shown])), end="")
        wrong += len(differing)
    if (folders := options.sources) is None:
        tree = packages.debian_source("newlib")
        folders = [tree / "newlib/libc/machine/arm", tree / "newlib/libc/sys/arm", tree / "libgloss/arm"]
    counts = library_sources(folders)
    print(f"sources: {dict(counts)}")
    return bool(wrong or counts["differs"])


if __name__ == "__main__":
    sys.exit(main())
