"""C programs give what they give outside, and every state on the way fits the static analysis.

Each program is tried under one ABI here; benchmarks/run_agreement.py tries them all.
"""

import shlex

import pytest

import callframe
from callframe.abi import ABIS
from callframe.machine.guest.stops import Returned
from tests.judges import gcc
from tests.machine.agreement import Comparison
from tests.machine.corpus import INPUT, JUDGED_ABIS, PROGRAMS, real_run

TARGETS = [*ABIS, "mingw64", "mingw32"]
LEVELS = ["-O0", "-O2", "-Os"]
BUILDS = [(path, TARGETS[index % len(TARGETS)], LEVELS[index % 3]) for index, path in enumerate(PROGRAMS)]
BY_NAME = {path.stem: path for path in PROGRAMS}


def label(value):
    return getattr(value, "stem", None)


@pytest.mark.parametrize(("path", "abi", "level"), BUILDS, ids=label)
def test_the_result_is_that_of_a_real_run(path, abi, level, tmp_path):
    run = callframe.run(path, abi=abi, flags=[level, "-w"], stdin=INPUT)
    assert (run.passed, run.findings) == (True, ()), run.message
    assert (run.stdout, run.value % 256) == real_run(path, tmp_path)


@pytest.mark.parametrize(("path", "abi", "level"), BUILDS[::3], ids=label)
def test_every_state_fits_the_analysis(path, abi, level):
    comparison = Comparison(path, abi=abi, flags=["-O2", "-w"])
    comparison.run()
    assert comparison.misfits == {}
    assert comparison.counts["slots"] > 0


@pytest.mark.parametrize("abi", JUDGED_ABIS)
def test_what_only_a_linker_can_settle(abi, tmp_path):
    path = tmp_path / "linked.c"
    path.write_text(
        "__thread int set = 5; __thread long long zero; int common; int absent(void) __attribute__((weak));\n"
        'int own __attribute__((section("mine"))) = 9;\n'
        "int main(int argc, char **argv) { own++;\n"
        "return (set += argc) + ++zero + ++common + own + !absent; }\n"
    )
    run = callframe.run(path, cc=shlex.join(gcc(abi)), abi=abi, flags="-fcommon -fPIE")
    assert (run.stdout, run.value) == real_run(path, tmp_path, abi)


def test_the_comparison_notices_a_wrong_analysis(tmp_path):
    path = tmp_path / "alias.s"
    # The analysis takes it that a store through an unknown pointer misses the save slots.
    code = "push %rbx; mov %rsp, %rax; bswap %rax; bswap %rax; notq (%rax); notq (%rax); pop %rbx; ret"
    path.write_text(f".globl main\nmain: {code}\n")
    comparison = Comparison(path)
    assert isinstance(comparison.run(), Returned)
    assert len(comparison.misfits) == 1


@pytest.mark.parametrize(
    ("name", "abi", "flags"),
    [
        ("tree", "lp64d", "-Os -msave-restore"),
        ("sieve", "sysv32", "-O2 -fstack-protector-all -fstack-clash-protection"),
        ("matrices", "sysv64", "-O3 -fstack-protector-all"),
        ("large_alloca", "win64", "-O2"),
        ("logging", "win32", "-O2"),
    ],
)
def test_objects_from_gcc(name, abi, flags, tmp_path):
    run = callframe.run(BY_NAME[name], abi=abi, cc=shlex.join(gcc(abi)), flags=flags)
    assert (run.passed, run.findings) == (True, ()), run.message
    assert (run.stdout, run.value) == real_run(BY_NAME[name], tmp_path, abi if "win" not in abi else "sysv64")
