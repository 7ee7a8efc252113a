"""needless-save: a function saves only what it changes."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Access
from callframe.analysis.domain.values import RETURN_ADDRESS, entry_register
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule


def _check(case: Case) -> Iterator[Outcome]:
    facts, convention = case.facts, case.convention
    if not case.is_leaf or facts.contract != "function":
        return
    accesses = facts.events(Access)
    has_frame_record = any(
        each.action == "address" and each.register == convention.frame_pointer for each in accesses
    )
    for save in accesses:
        register = convention.link if save.value == RETURN_ADDRESS else entry_register(save.value)
        if save.action not in ("write", "push") or save.register != register or register < 0:
            continue
        if register not in (*convention.preserved, convention.link) or (
            register == convention.link and has_frame_record
        ):
            continue
        lanes = case.cpu.lanes[case.name(register)]
        states = (state for block in facts.blocks for _, _, state in facts.replay(block))
        if all(state.registers[lane] == convention.entry[lane] for state in states for lane in lanes):
            name = case.name(register)
            marks = [Mark("cause", save.address, f"saves {name}")]
            yield Problem(
                name,
                f"{name} is saved, but this leaf function never changes it",
                "drop the save and the restore",
                marks,
            )


RULE = Rule(
    name="needless-save",
    summary="A leaf saves ra, or a register that it never changes.",
    explanation="""\
The code is right, but it does work for nothing. A function that makes no calls keeps ra as it is, and a
preserved register that it does not touch needs no saving. The frame can often go altogether.""",
    abi="lp64d",
    wrong="""\
double:
    addi sp, sp, -16
    sd ra, 8(sp)
    add a0, a0, a0
    ld ra, 8(sp)
    addi sp, sp, 16
    ret""",
    right="""\
double:
    add a0, a0, a0
    ret""",
    check=_check,
    severity="advice",
    default=False,
)
