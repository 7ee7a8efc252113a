"""For return-address: a signed address is authenticated as it was signed, and before it is used."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from callframe.analysis.domain.dataflow import forward
from callframe.analysis.domain.facts import Block, Exit
from callframe.analysis.domain.values import RETURN_ADDRESS, Place, Value
from callframe.arch.details import Signing
from callframe.arch.effects import NONE, Effect, Op
from callframe.rules.shared.case import Case, accesses_at, exit_noun
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem
from callframe.wording import counted


class _Code(NamedTuple):
    """What went into a signature."""

    address: int
    signing: Signing
    modifier: Value


_Codes = frozenset[_Code | None]
"""What a copy of the return address carries on each path to here. None is no signature."""
_Copies = Mapping[int | Place | None, _Codes]
"""By register or slot. None stands for all memory outside the frame, such as a shadow call stack."""
_PLAIN: _Codes = frozenset([None])


def signing_faults(case: Case) -> Iterator[Outcome]:
    """With sp astray at an exit the modifier is wrong too, and stack-balance names the cause."""
    if case.facts.details(Signing) and all(each.sp == (case.facts.cfa, 0) for _, each in case.exits):
        yield from _Pass(case).found.values()


class _Pass:
    def __init__(self, case: Case) -> None:
        self._case = case
        self.found: dict[tuple[int, int], Outcome] = {}
        initial: _Copies = {case.convention.link: _PLAIN}
        forward(case.facts.blocks[0], initial, self._edges, _joined)

    def _edges(self, block: Block, before: _Copies) -> Iterator[tuple[Block, _Copies]]:
        copies = dict(before)
        for address, instruction, state in self._case.facts.replay(block):
            for effect in instruction.effects:
                _move(copies, effect, block, address)
            for detail in instruction.details:
                if type(detail) is Signing and state.registers[detail.register] == RETURN_ADDRESS:
                    code = _Code(address, detail, state.registers[detail.modifier])
                    self._apply(code, copies.get(detail.register))
                    copies[detail.register] = frozenset([code]) if detail.action == "sign" else _PLAIN
            for register in (*instruction.clobbers, instruction.link):
                copies.pop(register, None)
        for event in block.events:
            if type(event) is Exit and event.target == RETURN_ADDRESS:
                via = block.instructions[-1].via if event.kind == "return" else self._case.convention.link
                self._leave(event, copies.get(via))
        return ((each, copies) for each in block.successors)

    def _apply(self, step: _Code, codes: _Codes | None) -> None:
        if codes is None:
            self._lose_track(step.address)
        outcome: Outcome | None
        for code in codes or ():
            if step.signing.action == "sign":
                outcome = _signed_twice(code, step) if code else None
            else:
                outcome = _mismatch(self._case, code, step) if step.signing.action == "check" else None
            if outcome:
                self.found.setdefault((step.address, code.address if code else NONE), outcome)

    def _leave(self, leaving: Exit, codes: _Codes | None) -> None:
        if codes is None:
            self._lose_track(leaving.address)
        for code in filter(None, codes or ()):
            marks = [
                Mark("cause", code.address, "signs the return address"),
                Mark("exposure", leaving.address, "faults where the CPU has pointer authentication"),
            ]
            message = f"the return address is still signed at this {exit_noun(leaving)}"
            remedy = "authenticate it on this path too, once the frame is freed"
            self.found.setdefault((leaving.address, code.address), Problem("signed", message, remedy, marks))

    def _lose_track(self, address: int) -> None:
        reason = "whether the return address is signed here is not known"
        self.found.setdefault((address, address), Doubt(address, "lost-track", reason))


def _move(copies: dict[int | Place | None, _Codes], effect: Effect, block: Block, address: int) -> None:
    """A slot that is overwritten stays listed: a load from it gives no return address, so no one asks."""
    op, target = effect.op, effect.target
    if op in (Op.STORE, Op.PUSH):
        if target in copies:
            copies[_slot(block, address, target)] = copies[target]
        return
    sources: tuple[int | Place | None, ...] = (effect.left, effect.right)
    if op is Op.LOAD and target != NONE:
        sources = (_slot(block, address, target),)
    if carried := [copies[each] for each in sources if each in copies]:
        if target != NONE:
            copies[target] = frozenset().union(*carried)
    else:
        copies.pop(target, None)


def _slot(block: Block, address: int, register: int) -> Place | None:
    accesses = (each for each in accesses_at(block, address) if each.action != "address")
    return next((each.place for each in accesses if each.register == register and not each.indexed), None)


def _joined(_: Block, old: _Copies, new: _Copies) -> _Copies:
    return {**old, **{where: codes | old.get(where, codes) for where, codes in new.items()}}


def _signed_twice(first: _Code, second: _Code) -> Problem:
    marks = [Mark("context", first.address, "signs it"), Mark("cause", second.address, "signs it again")]
    return Problem("signed", "the return address is signed twice", "sign it once, at the entry", marks)


def _mismatch(case: Case, code: _Code | None, check: _Code) -> Outcome | None:
    fails = Mark("cause", check.address, "fails where the CPU has pointer authentication")
    if code is None:
        if not case.owes():
            return Doubt(
                check.address, "private-convention", "it authenticates an address that it did not sign"
            )
        message = "the return address is authenticated here, but this copy of it is not signed"
        return Problem("signed", message, "sign it at the entry, before it is saved, on every path", [fails])
    marks = [Mark("context", code.address, "signs the return address"), fails]
    if code.signing.key != check.signing.key:
        message = (
            f"the return address is signed with key {code.signing.key}, "
            f"but authenticated with key {check.signing.key}"
        )
        return Problem("signed", message, "use the same key for both", marks)
    before, after, name = code.modifier, check.modifier, case.name(code.signing.modifier)
    if before == after and (isinstance(before, int) or (before is not None and before[0].exact)):
        return None
    if isinstance(before, tuple) and isinstance(after, tuple) and before[0] is after[0] and before[0].exact:
        distance = after[1] - before[1]
        how = f"{counted(abs(distance), 'byte')} {'higher' if distance > 0 else 'lower'}"
        message = f"the return address is authenticated with another {name} than it was signed with: {how}"
        remedy = "sign before the frame is built, and authenticate after it is freed"
        return Problem("signed", message, remedy, marks)
    if code.signing.modifier != check.signing.modifier and int in (type(before), type(after)):
        other = case.name(check.signing.modifier)
        message = f"the return address is signed with {name}, but authenticated with {other}"
        return Problem("signed", message, "use the same modifier for both", marks)
    return Doubt(check.address, "lost-track", f"whether {name} is as it was at the signing is not known")
