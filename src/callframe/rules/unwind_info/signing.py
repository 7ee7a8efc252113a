"""For unwind-info: at each call, the table knows whether the return address is signed."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.dataflow import forward
from callframe.analysis.domain.facts import Block
from callframe.analysis.domain.values import RETURN_ADDRESS
from callframe.arch.details import Signing
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Problem

_States = frozenset[bool]
"""Whether it is signed, on each path to here."""


def _after(case: Case, block: Block, before: _States) -> _States:
    """To strip a copy of the address leaves the saved one as it is."""
    if block in case.facts.details(Signing):
        for _, instruction, state in case.facts.replay(block):
            for each in instruction.details:
                if type(each) is Signing and state.registers[each.register] == RETURN_ADDRESS:
                    before = before if each.action == "strip" else frozenset([each.action == "sign"])
    return before


def wrong_signing(case: Case) -> Iterator[Problem]:
    code, facts = case.code, case.facts
    entry = code.program.unwind_at(facts.entry) if case.abi.link_register else None
    if not (facts.details(Signing) or (entry and any(row.signed for row in code.rows(entry)))):
        return
    states = forward(
        facts.blocks[0],
        frozenset([False]),
        lambda block, before: ((each, _after(case, block, before)) for each in block.successors),
        lambda _, old, new: old | new,
    )
    for block, call in case.calls:
        row = None if call.tail or block not in states else code.row_at(call.address)
        if row is None or row.signed is None or row.signed in _after(case, block, states[block]):
            continue
        claim, truth = ("signed", "not") if row.signed else ("not signed", "signed")
        described = code.program.unwind_at(call.address)
        is_windows = described is not None and described.format == "windows"
        directive = ".seh_pac_sign_lr" if is_windows else ".cfi_negate_ra_state"
        yield Problem(
            "signed",
            f"the unwind table says that the return address is {claim}, but it is {truth}",
            f"put `{directive}` after each instruction that signs or authenticates it, and nowhere else",
            [Mark("cause", call.address, "an unwinder here would go astray")],
        )
        return
