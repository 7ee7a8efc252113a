"""Times callframe against `objdump -d` and a bare Python, as ratios in one run. Use a quiet machine.

Run it from the repository's root: python -m benchmarks.speed [PART...] [--repeats N]
The parts are glibc, riscv, aarch64, python, cc1, small, show and scaling.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from pathlib import Path
from statistics import fmean, median_low
from subprocess import DEVNULL, PIPE, run
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.corpus import AARCH64_GLIBC, GLIBC, RISCV_GLIBC, Binary, require
from benchmarks.markdown import print_table

CALLFRAME = str(Path(sys.executable).with_name("callframe"))
PYTHON = Binary("`python3.11`", "python3.11-minimal", "/usr/bin/python3.11")
CC1 = Binary("`cc1`", "cpp-12", "/usr/lib/gcc/x86_64-linux-gnu/12/cc1")
_Command = tuple[str, ...]
_METER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""
_FUNCTION = ".globl f{0}\nf{0}:\npush %rbx\nmov %rdi, %rbx\n{1}pop %rbx\nret\n"
_BRANCH = "cmpl ${0}, (%rbx)\nje 1f\nlea {0}(%rbx), %rdi\ncall work\nadd %eax, {0}(%rbx)\n1:\n"


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident size of the largest process."""


class Result(NamedTuple):
    work: str
    measured: str
    goal: str
    met: bool


def _once(command: _Command) -> Cost:
    """A child starts with its parent's peak size, so a bare Python starts it."""
    seconds, kibibytes, status = run([sys.executable, "-Sc", _METER, *command], stdout=PIPE).stdout.split()
    if int(status) not in (0, 1):
        sys.exit(f"this failed: {' '.join(command)}")
    return Cost(float(seconds), int(kibibytes) * 1024 / 1e6)


def costs(repeats: int, *commands: _Command) -> list[Cost]:
    """The median run of each. They take turns, so that a busy moment hits them alike."""
    turns = [[_once(command) for command in commands] for _ in range(repeats)]
    return [median_low(runs) for runs in zip(*turns, strict=True)]


def _ratio(work: str, ours: Cost, theirs: Cost, yardstick: str, most: int) -> Result:
    ratio = ours.seconds / theirs.seconds
    measured = f"{ratio:.1f} times {yardstick} ({ours.seconds:.2f} s, {theirs.seconds:.3f} s)"
    return Result(work, measured, f"{most} times", ratio <= most)


def _library(title: str, path: str, objdump: str, most: int, repeats: int) -> Iterator[Result]:
    command = (CALLFRAME, "check", path, "--no-config")
    ours, theirs = costs(repeats, command, (objdump, "-d", path))
    yield _ratio(f"`check` of {title}", ours, theirs, "`objdump -d`", most)
    yield Result("Its largest process", f"{ours.megabytes:.0f} MB", "500 MB", ours.megabytes < 500)
    outputs = (
        run([*command, "--format=json", f"--jobs={jobs}"], capture_output=True).stdout for jobs in (1, 2, 3)
    )
    same = len({sha256(output).digest() for output in outputs}) == 1
    yield Result("Its JSON with `--jobs` 1, 2 and 3", "the same" if same else "differs", "the same", same)


def _large(binary: Binary, repeats: int) -> Iterator[Result]:
    require(binary)
    ours, theirs = costs(
        repeats, (CALLFRAME, "check", binary.path, "--no-config"), ("objdump", "-d", binary.path)
    )
    yield _ratio(f"`check` of {binary.title}", ours, theirs, "`objdump -d`", 12)
    yield Result("Its largest process", f"{ours.megabytes:.0f} MB", "1,000 MB", ours.megabytes < 1000)


def _seconds_per_instruction(path: str, objdump: str) -> float:
    """Of CPU time, in one process."""
    listing = run([objdump, "-d", "--no-show-raw-insn", path], capture_output=True, check=True).stdout
    before = sum(os.times()[2:4])
    run([CALLFRAME, "check", path, "--no-config", "--no-cache", "--jobs=1"], capture_output=True)
    return (sum(os.times()[2:4]) - before) / listing.count(b":\t")


def _per_instruction(repeats: int) -> Iterator[Result]:
    libraries = ((AARCH64_GLIBC.path, "aarch64-linux-gnu-objdump"), (GLIBC.path, "objdump"))
    rounds = [[_seconds_per_instruction(*each) for each in libraries] for _ in range(repeats)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    measured = f"{ours / theirs:.2f} times x86-64's ({ours * 1e6:.0f} µs, {theirs * 1e6:.0f} µs)"
    yield Result(
        "CPU time for each instruction of AArch64 glibc", measured, "1.25 times", ours <= 1.25 * theirs
    )


def _small(repeats: int) -> Iterator[Result]:
    source = str(Path(__file__).parent.parent / "examples/bugs/lost_register.s")
    ours, theirs = costs(5 * repeats, (CALLFRAME, "check", source), (sys.executable, "-c", "pass"))
    yield _ratio("`check` of one small `.s` file", ours, theirs, "`python -c pass`", 20)


def _show(repeats: int) -> Iterator[Result]:
    ours, theirs = costs(
        repeats, (CALLFRAME, "show", GLIBC.path, "getaddrinfo"), ("objdump", "-d", GLIBC.path)
    )
    yield _ratio("`show` of `getaddrinfo` in glibc", ours, theirs, "`objdump -d`", 3)


def _check_of_generated(folder: str, functions: int, branches: int) -> _Command:
    path = os.path.join(folder, f"{functions}x{branches}.o")
    body = "".join(_BRANCH.format(4 * step) for step in range(branches))
    text = "".join(_FUNCTION.format(number, body) for number in range(functions))
    run(["as", "-o", path], input=text, text=True, check=True)
    return CALLFRAME, "check", path, "--jobs=1", "--strict"


def _mean_costs(repeats: int, least: _Command, small: _Command, large: _Command) -> list[Cost]:
    """The short ones run ten times as often. A median would spare them the busy moments that hit the long."""
    runs: dict[_Command, list[Cost]] = {least: [], small: [], large: []}
    for command in [*[least, small] * 5, large, *[small, least] * 5] * repeats:
        runs[command].append(_once(command))
    return [Cost(*map(fmean, zip(*each, strict=True))) for each in runs.values()]


def _scaling(repeats: int) -> Iterator[Result]:
    """What the smallest file costs is taken off, or start-up would hide the growth."""
    shapes = {
        "20,000 functions against 2,000": ((2_000, 2), (20_000, 2)),
        "One function of 50,000 instructions against 5,000": ((1, 1_000), (1, 10_000)),
    }
    with TemporaryDirectory() as folder:
        for work, sizes in shapes.items():
            commands = [_check_of_generated(folder, *size) for size in ((1, 1), *sizes)]
            if run(commands[-1], stdout=DEVNULL).returncode:
                yield Result(work, "not `ok`", "12 times", False)
                continue
            slower, larger = (
                (large - least) / max(small - least, 1e-3)
                for least, small, large in zip(*_mean_costs(4 * repeats, *commands), strict=True)
            )
            measured = f"{slower:.1f} times the time, {larger:.1f} times the memory"
            yield Result(work, measured, "12 times", max(slower, larger) <= 12)


PARTS: dict[str, Callable[[int], Iterator[Result]]] = {
    "glibc": partial(_library, "x86-64 glibc", GLIBC.path, "objdump", 12),
    "riscv": partial(_library, "RISC-V glibc", RISCV_GLIBC.path, "riscv64-linux-gnu-objdump", 4),
    "aarch64": _per_instruction,
    "python": partial(_large, PYTHON),
    "cc1": partial(_large, CC1),
    "small": _small,
    "show": _show,
    "scaling": _scaling,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    require(GLIBC, RISCV_GLIBC, AARCH64_GLIBC)
    results = [result for part in options.parts or PARTS for result in PARTS[part](options.repeats)]
    rows = ([*result[:3], "yes" if result.met else "**no**"] for result in results)
    print_table(("Work", "Measured", "Goal", "Met"), rows)
    return int(not all(result.met for result in results))


if __name__ == "__main__":
    sys.exit(main())
