"""For return-address: a signed address is authenticated as it was signed, and before it is used."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from callframe.analysis.domain.dataflow import forward
from callframe.analysis.domain.facts import Block, Call, Exit, Facts, Gap
from callframe.analysis.domain.values import RETURN_ADDRESS, Place, Value
from callframe.arch.details import Signing
from callframe.arch.effects import NONE, Effect, Op
from callframe.rules.shared.case import Case, accesses_at, call_at, exit_noun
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
_LONGEST_CHAIN = 4
_TWICE = "the return address is signed twice"
_STILL = "the return address is still signed at this"


def signing_faults(case: Case) -> Iterator[Outcome]:
    """With sp astray at an exit the modifier is wrong too, and stack-balance names the cause."""
    takes_part = case.facts.details(Signing) or (
        case.convention.link != NONE
        and any(call.tail and _is_shared_tail(case, call.callee.entry) for _, call in case.calls)
    )
    if takes_part and all(each.sp == (case.facts.cfa, 0) for _, each in case.exits):
        yield from _Pass(case, case.facts, _PLAIN).found.values()


def _is_shared_tail(case: Case, entry: int | None) -> bool:
    """Only jumps in sight lead to it, so what it authenticates is judged at each of them."""
    code = case.code
    return (
        entry is not None
        and not code.is_exported(entry)
        and code.author(entry) == "person"
        and not (code.looks_called(entry) or code.is_taken(entry))
    )


class _Pass:
    def __init__(self, case: Case, facts: Facts, given: _Codes, depth: int = 0) -> None:
        """Over the function itself, or over one that it reaches by `depth` tail calls."""
        self._case, self._facts, self._depth = case, facts, depth
        self.found: dict[tuple[int, int], Outcome] = {}
        initial: _Copies = {case.convention.link: given}
        forward(facts.blocks[0], initial, self._edges, _joined)

    def _edges(self, block: Block, before: _Copies) -> Iterator[tuple[Block, _Copies]]:
        copies = dict(before)
        for address, instruction, state in self._facts.replay(block):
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
                self._leave(event, copies.get(via), call_at(block, event.address))
        return ((each, copies) for each in block.successors)

    def _apply(self, step: _Code, codes: _Codes | None) -> None:
        if codes is None:
            self._lose_track(step.address)
        outcome: Outcome | None
        for code in codes or ():
            if step.signing.action == "sign":
                outcome = _signed_twice(code, step) if code else None
            elif (
                code is None and _is_shared_tail(self._case, self._case.facts.entry) and not self._case.owes()
            ):
                outcome = None
            else:
                outcome = _mismatch(self._case, code, step) if step.signing.action == "check" else None
            if outcome:
                self.found.setdefault((step.address, code.address if code else NONE), outcome)

    def _leave(self, leaving: Exit, codes: _Codes | None, call: Call | None) -> None:
        if codes is None:
            self._lose_track(leaving.address)
        entry = call.callee.entry if call and call.tail else None
        for code in codes or ():
            outcome: Outcome | None = _still_signed(code, leaving) if code else None
            is_seen = code and call and call.callee.summary.seen
            if call and entry is not None and (is_seen or _is_shared_tail(self._case, entry)):
                outcome = self._follow(code, leaving, call, self._case.analysis.facts(entry))
            if outcome:
                self.found.setdefault((leaving.address, code.address if code else NONE), outcome)

    def _follow(self, code: _Code | None, leaving: Exit, call: Call, callee: Facts) -> Outcome | None:
        """What becomes of the address in the code that is jumped to. Its own signing is its own affair."""
        name = self._case.callee_name(call)
        doubt = Doubt(
            leaving.address, "lost-track", f"whether {name} authenticates as it should is not known"
        )
        if self._depth == _LONGEST_CHAIN:
            return doubt if code or callee.details(Signing) else None
        given = code
        if code and isinstance(code.modifier, tuple) and code.modifier[0] is call.sp[0]:
            given = code._replace(modifier=(callee.cfa, code.modifier[1] - call.sp[1]))
        found = _Pass(self._case, callee, frozenset([given]), self._depth + 1).found
        about = [each for (_, signer), each in found.items() if signer == (code.address if code else NONE)]
        problem = next((each for each in about if isinstance(each, Problem)), None)
        if problem is None:
            is_lost = callee.events(Gap) or any(isinstance(each, Doubt) for each in found.values())
            return doubt if about or (code and is_lost) else None
        if code and problem.message.startswith((_TWICE, _STILL)):
            return _still_signed(code, leaving)
        marks = [Mark("context", code.address, "signs the return address")] if code else []
        marks.append(Mark("cause", leaving.address, f"goes on in {name}, where the authentication fails"))
        return Problem("signed", problem.message, problem.remedy, marks)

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


def _still_signed(code: _Code, leaving: Exit) -> Problem:
    marks = [
        Mark("cause", code.address, "signs the return address"),
        Mark("exposure", leaving.address, "faults where the CPU has pointer authentication"),
    ]
    remedy = "authenticate it on this path too, once the frame is freed"
    return Problem("signed", f"{_STILL} {exit_noun(leaving)}", remedy, marks)


def _signed_twice(first: _Code, second: _Code) -> Problem:
    marks = [Mark("context", first.address, "signs it"), Mark("cause", second.address, "signs it again")]
    return Problem("signed", _TWICE, "sign it once, at the entry", marks)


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
