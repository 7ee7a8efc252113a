"""context-switch: all that a function must preserve is carried from one stack to the other."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule
from callframe.wording import listed


def _check(case: Case) -> Iterator[Outcome]:
    for block, switch in case.switches.items():
        marks = [
            Mark("cause", switch.address, "switches stacks"),
            Mark("exposure", block.addresses[-1], "the other context goes on from here"),
        ]
        for name in dict.fromkeys(map(case.name, sorted(switch.not_saved | switch.not_loaded))):
            yield not_carried(name, marks, is_saved=switch.not_saved.isdisjoint(case.cpu.lanes[name]))
        if switch.controls_left:
            yield left_out(
                [case.cpu.float_controls[each].name for each in sorted(switch.controls_left)], marks
            )


def not_carried(name: str, marks: list[Mark], *, is_saved: bool) -> Problem:
    how = "is not loaded from where it is saved" if is_saved else "is not saved with the old context"
    remedy = f"save {name} before the switch, and load it from the same offset afterwards"
    return Problem(name, f"{name} {how}", remedy, marks)


def left_out(controls: list[str], marks: list[Mark]) -> Problem:
    message = f"the context leaves out {listed(controls)}, so a rounding mode leaks from one task to the next"
    return Problem(
        "control words", message, "save and load the control words with the registers", marks, "warning"
    )


RULE = Rule(
    name="context-switch",
    summary="A context switch does not carry a preserved register.",
    explanation="""\
To each of its callers, a context switch is a function that returns later. So it must save every preserved
register with the old stack pointer, and load each from the same place in the new context. Leaving out MXCSR
or the x87 control word is a warning.

A function counts as a switch if it hands over its own sp and return address, and takes both from elsewhere.
One that only loads a context, as `longjmp` does, is undecided.""",
    abi="ilp32e",
    wrong="""\
swap:
    sw ra, 0(a0)
    sw sp, 4(a0)
    sw s0, 8(a0)
    lw ra, 0(a1)
    lw sp, 4(a1)
    lw s0, 8(a1)
    ret""",
    right="""\
swap:
    sw ra, 0(a0)
    sw sp, 4(a0)
    sw s0, 8(a0)
    sw s1, 12(a0)
    lw ra, 0(a1)
    lw sp, 4(a1)
    lw s0, 8(a1)
    lw s1, 12(a1)
    ret""",
    check=_check,
    by_register=True,
)
