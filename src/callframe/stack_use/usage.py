"""All that depth needs of one function's facts, in a form that can pass between processes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from callframe.abi import Abi
from callframe.analysis import Analysis
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Block, Call, Exit, Facts, Gap, Guess, Move
from callframe.analysis.domain.values import Place, Value, lineage, misalignment
from callframe.analysis.solve.routines import is_balanced_return, switches_stack
from callframe.arch.effects import NONE, Flow
from callframe.stack_use.descent import Descent, Distance
from callframe.stack_use.model import UnknownKind
from callframe.stack_use.open_tables import possible_targets
from callframe.stack_use.red_zone import places_below

Target = int | str
"""An entry in the same program, or the name of an external."""
_WEIGHED_HERE = ("keeps-convention", "table-extent")
"""Guesses that no bound rests on, as the call graph takes the worse reading."""
_PROBE_WORDS = 3
"""What a probe routine takes for itself: a return address and two saved registers."""
_CASE_WORDS = 2
"""The most that libgcc's helpers for case tables push."""


class Site(NamedTuple):
    """A call, or a jump to another function."""

    address: int
    depth: Distance
    """Of the callee's CFA."""
    targets: tuple[Target, ...]
    """Empty if they are not known."""
    tail: bool = False
    indirect: bool = False
    aligned: bool = True
    in_place: bool = False
    """The callee's own use of the stack is part of the caller's."""
    lazy: bool = False
    """It may run the dynamic linker first."""
    in_doubt: bool = False
    """The targets are those of other tables, which the index is not proved to stay clear of."""


class UnknownUse(NamedTuple):
    kind: UnknownKind
    address: int
    reason: str


class Usage(NamedTuple):
    entry: int
    fixed: int
    """The most that it uses by itself, but for allocations of unknown size."""
    dynamic: Distance | None
    """The deepest place below such allocations."""
    sites: tuple[Site, ...]
    doubts: tuple[UnknownUse, ...]
    realigns: bool
    choices: tuple[Target, ...]
    """Of an IFUNC resolver, all the functions that it can pick; empty if they are not known."""
    assumptions: tuple[str, ...]


def choices(value: Value) -> Collection[Value]:
    """The members of a choice, or else the value alone."""
    return value[0].members if isinstance(value, tuple) and value[0].kind == "choice" else [value]


def target_at(code: Code, address: int) -> Target | None:
    external = code.program.externals.get(address)
    if external is not None:
        return external.name if external.definition is None else external.definition
    return address if code.is_code(address) else None


class Digester:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._code = analysis.code
        self._program = analysis.program

    def usage(self, facts: Facts) -> Usage:
        descent, moves = Descent(facts), facts.events(Move)
        stack_pointers = {facts.sp(block.before) for block in facts.blocks} | {move.after for move in moves}
        stack_pointers = {place for place in stack_pointers if not descent.passes_through(place)}
        places = stack_pointers | places_below(facts, stack_pointers, compiled=facts.author != "person")
        distances = [descent.of(place) for place in (*places, *self._used_by_helpers(facts))]
        below_allocas = [each for each in distances if each.allocas]
        doubts = list(_doubts(facts, picks_case=_picks_case(facts.abi, self._code.name_at(facts.entry))))
        dynamic = None
        if below_allocas:
            dynamic = Distance(*map(max, zip(*below_allocas, strict=True)))
            opening = [move.address for move in moves if descent.of(move.after).allocas]
            reason = "sp moves by an amount that has no known limit"
            doubts.append(UnknownUse("alloca", min(opening, default=facts.entry), reason))
        calls = [(block, call) for block, call in facts.located(Call) if not self._is_counted(call)]
        sites = [self._site(call, block, facts, descent) for block, call in calls]
        # A linker sends the call of an undefined weak function to address 0, and the code tests for that.
        sites = [each for each in sites if each.targets != ("0x0",)]
        sites += list(self._beyond_tables(facts, sites, descent))
        # Start-up code may set the link register by hand, and then jump.
        sites += [
            Site(each.address, descent.of(each.sp), (each.target,), tail=True)
            for each in facts.events(Exit)
            if isinstance(each.target, int) and self._code.is_code(each.target)
        ]
        name = self._code.label(facts.entry)
        return Usage(
            facts.entry,
            max(0, *(each.bytes for each in distances)),
            dynamic,
            tuple(dict.fromkeys(sites)),
            tuple(dict.fromkeys(doubts)),
            bool(facts.masks_sp) or any(base.kind == "realigned" for base, _ in stack_pointers),
            self._choices(facts) if facts.entry in self._program.resolvers else (),
            tuple(f"in {name}, {each}" for each in facts.events(Guess) if each.kind not in _WEIGHED_HERE),
        )

    def _beyond_tables(self, facts: Facts, sites: Sequence[Site], descent: Descent) -> Iterator[Site]:
        for block, guess in facts.located(Guess):
            if guess.table is None or self._is_switch(block):
                continue
            known = [each for each in sites if each.address == guess.address]
            sp = facts.sp(block.after)
            depth = descent.of((sp[0], sp[1] + facts.abi.return_address_size))
            site = (known[0] if known else Site(guess.address, depth, (), tail=True))._replace(indirect=True)
            possible = possible_targets(self._code, guess.table)
            targets = {self._target(self._analysis.callees.forwarded(each)) for each in possible or ()}
            if possible is None or None in targets:
                yield site._replace(targets=())
            elif others := targets.difference(*(each.targets for each in known)):
                yield site._replace(targets=tuple(sorted(filter(None, others), key=str)), in_doubt=True)

    def _is_switch(self, block: Block) -> bool:
        """Its targets are the function's own code, and the analysis has seen to it that none is left over."""
        code = self._code
        is_bounded = code.program.kind == "object" or code.stated_extent(block.addresses[-1]) is not None
        return is_bounded and not any(isinstance(each, Call) for each in block.events)

    def _is_counted(self, call: Call) -> bool:
        """The callee is a routine of the compiler's runtime, and its use is known from its contract."""
        callee = call.callee
        if callee.summary.probe or (call.inlined and callee.entry is None):
            return True
        if callee.entry is None and _picks_case(callee.abi, callee.name):
            return True
        helper = callee.abi.helper(callee.name) if callee.helper and callee.name else None
        return helper is not None and helper.kind == "pc-thunk"

    def _used_by_helpers(self, facts: Facts) -> Iterator[Place]:
        word, pushed = facts.abi.word, facts.abi.return_address_size
        for call in facts.events(Call):
            base, offset = call.sp
            if call.callee.summary.probe:
                yield base, offset - max(call.probed or 0, _PROBE_WORDS * word)
            elif call.callee.entry is None and _picks_case(call.callee.abi, call.callee.name):
                yield base, offset - _CASE_WORDS * word
            elif not call.tail and (call.inlined or self._is_counted(call)):
                yield base, offset - pushed
        # A retpoline thunk makes one call of its own before it goes on.
        for block in facts.blocks if self._thunks else ():
            last = block.instructions[-1]
            if last.via == NONE and block.addresses[-1] + last.displacement in self._thunks:
                calls = [event.sp for event in block.events if isinstance(event, Call)]
                base, offset = calls[-1] if calls else facts.sp(block.after)
                yield base, offset - word * (1 + (last.flow is Flow.CALL))

    @cached_property
    def _thunks(self) -> frozenset[int]:
        program = self._program
        named = [(each.address, each.name) for each in program.symbols]
        named += [(address, each.name) for address, each in program.externals.items()]
        return frozenset(
            address
            for address, name in named
            if (helper := program.abi.helper(name)) and helper.kind in ("indirect", "return")
        )

    def _site(self, call: Call, block: Block, facts: Facts, descent: Descent) -> Site:
        callee = call.callee
        cfa = (call.sp[0], call.sp[1] + facts.abi.return_address_size * call.tail)
        targets: tuple[Target, ...] = ()
        if call.targets:
            # A callee that ends by jumping to its argument is listed with where that leads.
            first = () if callee.entry is None else (callee.entry,)
            found = [self._target(each) for each in (*first, *call.targets)]
            targets = () if None in found else tuple(each for each in found if each is not None)
            lazy = any(self._code.externals.get(each) in self._bound_lazily for each in call.targets)
        else:
            only = callee.name if callee.entry is None else callee.entry
            last = block.instructions[-1]
            if only is None and last.via == NONE and last.flow is Flow.CALL:
                only = self._nameless(block.addresses[-1] + last.displacement)
            targets = () if only is None else (only,)
            lazy = not callee.summary.seen and callee.name in self._bound_lazily
        depth = descent.of(cfa)
        return Site(
            call.address,
            Distance(max(depth.bytes, 0), depth.allocas),
            targets,
            call.tail,
            (bool(call.targets) and callee.entry is None) or not targets,
            misalignment(cfa, facts.abi.call_alignment) == 0,
            call.inlined,
            lazy,
        )

    @cached_property
    def _bound_lazily(self) -> frozenset[str]:
        """The loader runs the resolvers that need no lookup at the start, however it binds the rest."""
        program = self._program
        at_start = {
            name for name in program.resolvers.values() if program.kind == "executable" or name[:1] == "*"
        }
        return frozenset(each.name for each in program.externals.values() if program.binds_lazily) - at_start

    def _nameless(self, address: int) -> str | None:
        """A direct call to where the file has no code goes to an external that is known by its address."""
        return None if self._code.is_code(address) or address in self._thunks else f"{address:#x}"

    def _target(self, address: int) -> Target | None:
        is_stub = address not in self._program.externals and self._code.is_stub(address)
        return None if is_stub else target_at(self._code, address)

    def _choices(self, facts: Facts) -> tuple[Target, ...]:
        result = self._code.cpu.number(facts.abi.integer_results[0])
        members = (member for each in facts.events(Exit) for member in choices(each.state.registers[result]))
        forwarded = self._analysis.callees.forwarded
        picked = {self._target(forwarded(each)) if isinstance(each, int) else None for each in members}
        if None in picked or facts.located(Gap):
            return ()
        return tuple(sorted((each for each in picked if each is not None), key=str))


def _picks_case(abi: Abi, name: str | None) -> bool:
    helper = abi.helper(name) if name else None
    return helper is not None and helper.kind == "case-table"


def _doubts(facts: Facts, *, picks_case: bool) -> Iterator[UnknownUse]:
    """A helper that picks a case goes back to its caller, though not to the return address."""
    for gap in facts.events(Gap):
        yield UnknownUse(
            "stack-switch" if gap.kind == "stack-switch" else "undecided", gap.address, gap.reason
        )
    # Start-up code has no stack until it sets one, so its depth counts from there.
    switches = [move.address for move in facts.events(Move) if lineage(move.after[0])[-1].kind == "switched"]
    if switches and facts.contract != "process-entry":
        yield UnknownUse("stack-switch", min(switches), "sp is set to a stack that is not the caller's")
    for each in facts.events(Exit) if facts.contract in ("function", "private") else ():
        if picks_case and each.sp == (facts.cfa, 0):
            continue
        if not is_balanced_return(facts, each) and not switches_stack(each):
            yield UnknownUse("undecided", each.address, "it may not go back to its caller with sp as it was")
