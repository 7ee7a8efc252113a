"""Loops, and the limit on the work that one function may take."""

import pytest

import callframe
from callframe.analysis.flow import fixpoint

SCANNER = """
    .globl scan
scan:
    addi sp, sp, -16
    sw ra, 12(sp)
    sw s1, 8(sp)
    sw s2, 4(sp)
    sw s5, 0(sp)
    mv s1, a0
    li s2, 113
    j .Lnext
.Lquoted:
    mv s5, a0
    call convert
    mv a0, s5
.Ladd:
    call accumulate
    addi s1, s1, 1
.Lnext:
    lbu a2, 0(s1)
    beq a2, s2, .Lquoted
    bnez a2, .Ladd
    lw ra, 12(sp)
    lw s1, 8(sp)
    lw s2, 4(sp)
    lw s5, 0(sp)
    addi sp, sp, 16
    ret
"""


def only_function(text, abi):
    (function,) = callframe.check(text=text, abi=abi).functions
    return function


@pytest.mark.parametrize("save", ["sw s5, 0(sp)", "nop"])
def test_a_register_lost_in_one_arm_of_a_loop(save):
    text = SCANNER.replace("lw s5, 0(sp)", "nop").replace("sw s5, 0(sp)", save)
    (finding,) = only_function(text, "ilp32").findings
    assert (finding.rule, finding.subject) == ("callee-saved", "s5")
    assert text.split("\n")[finding.line - 1].strip() == "mv s5, a0"


def test_the_same_loop_with_its_restore():
    assert only_function(SCANNER, "ilp32").verdict == "ok"


def test_a_function_past_the_limit_on_work_is_undecided(monkeypatch):
    monkeypatch.setattr(fixpoint, "MOST_STEPS", 100)
    text = ".globl short, long\nshort:\n ret\nlong:\n" + " addi a0, a0, 1\n" * 101 + " ret\n"
    short, long = callframe.check(text=text, abi="lp64d").functions
    assert short.verdict == "ok"
    assert (long.verdict, long.reason_kind) == ("undecided", "too-large")
    assert "100 steps" in long.reason
