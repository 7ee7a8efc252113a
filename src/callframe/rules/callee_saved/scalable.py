"""For callee-saved: registers that are preserved at their whole, scalable length.

The analysis follows only their first bytes. Where those come back, it remains to see that nothing but whole
copies carried them.
"""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Access
from callframe.analysis.domain.values import entry_register
from callframe.arch.details import Scalable
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem


def cut_short(case: Case) -> Iterator[Outcome]:
    names = [name for name in case.abi.scalable_preserved if len(case.cpu.lanes[name]) > 1]
    owed = {
        case.cpu.number(name): name for name in names if case.name(case.cpu.number(name)) not in case.lost
    }
    if not owed or not case.exits:
        return
    whole = {address for found in case.facts.details(Scalable).values() for address, _ in found}
    accesses = [each for each in case.facts.events(Access) if entry_register(each.value) in owed]
    for register, name in owed.items():
        moves = [each for each in accesses if entry_register(each.value) == register]
        restores = [each.address for each in moves if each.action == "read" and each.register == register]
        saves = [each.address for each in moves if each.action != "read"]
        if restores and not (whole.issuperset(restores) and whole.intersection(saves)):
            cause = next(each for each in (*saves, *restores) if each not in whole)
            message = f"all of {name} must be preserved, but only its first 16 bytes come back"
            remedy = f"save and restore {name} itself, not {case.name(register)}"
            yield Problem(name, message, remedy, [Mark("cause", cause, "moves only a part of it")])
        elif not restores and (changed := _first_write(case, register)) is not None:
            yield Doubt(changed, "vector-convention", f"whether all of {name} comes back is not followed")


def _first_write(case: Case, register: int) -> int | None:
    for block in filter(case.facts.leading_to_exits.__contains__, case.facts.blocks):
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            if instruction.writes(register) or instruction.writes(register + 1):
                return address
    return None
