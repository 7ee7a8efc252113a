"""The programs under examples/run do what their comments say."""

import json
import re
import shlex
from pathlib import Path

import pytest

import callframe
from callframe.cli import main

EXAMPLES = Path("examples/run")
COMMANDS = [
    line
    for path in sorted(EXAMPLES.iterdir())
    for line in re.findall(r"callframe (run .*)", path.read_text())
]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_in_a_comment_works_as_text_and_as_json(command, capsys):
    status = main(shlex.split(command))
    text = capsys.readouterr().out
    assert main([*shlex.split(command), "--format", "json"]) == status
    document = json.loads(capsys.readouterr().out)
    assert status == (document["outcome"] not in ("returned", "exited"))
    assert " ".join(document["message"].split()) in " ".join(text.split())
    assert {
        "schema",
        "value",
        "stdout",
        "instructions",
        "peak_stack",
        "max_depth",
        "findings",
        "backtrace",
    } < set(document)


def test_leaf():
    run = callframe.run(EXAMPLES / "leaf.s", "sum([1, 2, 3, 4], 4)")
    assert (run.value, run.peak_stack, run.max_depth) == (10, 0, 1)
    assert run.instructions == 1 + 4 * 6 + 3


def test_non_leaf():
    run = callframe.run(EXAMPLES / "non_leaf.s", "sum_of_squares(3, 4)", trace=True)
    assert (run.value, run.peak_stack, run.max_depth) == (25, 5 * 8, 2)
    assert [(call.arguments, call.result) for call in run.trace[1:]] == [
        (("rdi=3",), "9"),
        (("rdi=4",), "16"),
    ]


def test_recursion():
    run = callframe.run(EXAMPLES / "recursion.s", "fact(5)", trace=True)
    assert (run.value, run.peak_stack, run.max_depth, run.backtrace) == (120, 80, 5, ())
    assert [(call.depth, call.stack, call.result) for call in run.trace] == [
        (1, 0, "120"), (2, 16, "24"), (3, 32, "6"), (4, 48, "2"), (5, 64, "1"),
    ]  # fmt: skip


@pytest.mark.parametrize("size", [256, 1000, 65536])
def test_runaway_recursion(size):
    run = callframe.run(EXAMPLES / "runaway.s", "halve(7)", stack_size=size)
    assert (run.outcome, run.place.line) == ("stack-overflow", 7)
    assert (run.overflow.depth, run.overflow.bytes_per_level) == (size // 16 + 1, 16)
    assert not run.overflow.skipped_guard
    assert [(entry.line, entry.repeats) for entry in run.backtrace] == [(7, 1), (9, size // 16)]


def test_tail_calls_reuse_the_frame():
    run = callframe.run(EXAMPLES / "tail_call.s", "is_even(1000)", trace=True, stack_size=16)
    assert (run.value, run.max_depth, run.peak_stack) == (1, 1, 0)
    assert [(call.function, call.tail) for call in run.trace[:3]] == [
        ("is_even", False),
        ("is_odd", True),
        ("is_even", True),
    ]
    assert len({(call.sp, call.depth, call.result) for call in run.trace}) == 1


def test_forgotten_ra_is_caught_at_the_ret():
    run = callframe.run(EXAMPLES / "forgotten_ra.s", "quadruple(5)")
    assert (run.outcome, run.instructions, run.place.instruction) == ("violation", 5, "ret")
    assert [(each.rule, each.line) for each in run.findings] == [("return-address", 6)]


def test_lost_temporary():
    run = callframe.run(EXAMPLES / "lost_temporary.s")
    assert (run.profile, run.findings[0].rule, run.place.line, run.stdout) == (
        "course",
        "stale-register",
        7,
        "",
    )
    assert callframe.run(EXAMPLES / "lost_temporary.s", profile="default").stdout == "19"


@pytest.mark.parametrize("abi", ["sysv64", "win64", "win32", "ilp32", "lp64d"])
def test_variadic_call(abi):
    run = callframe.run(EXAMPLES / "variadic.c", "mean(3, 1.5, 2.5, 5.0)", abi=abi)
    assert (run.value, run.stdout) == (3.0, "3 numbers, sum 9.0\n")


def test_large_frame():
    leaps, probes = (
        callframe.run(EXAMPLES / "large_frame.s", name, stack_size="16K") for name in ("unprobed", "probed")
    )
    assert (leaps.outcome, leaps.overflow.skipped_guard) == ("stack-overflow", True)
    assert "jumps over the guard page" in leaps.message
    assert (probes.outcome, probes.overflow.skipped_guard) == ("stack-overflow", False)
    assert 0 <= probes.overflow.address - probes.overflow.guard < 4096
    assert callframe.run(EXAMPLES / "large_frame.s", "unprobed").peak_stack == 40968
