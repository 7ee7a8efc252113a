"""Which source function makes each call whose targets are not known. It need not be the one around it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from callframe.analysis.domain.facts import Block, Facts
from callframe.arch.effects import NONE, Op
from callframe.load.program import Program
from callframe.stack_use.model import Unknown

if TYPE_CHECKING:
    from callframe.load.inlined import InlineTable, SourceFunction

_MOST_BLOCKS = 32


class CallOrigin(NamedTuple):
    inlined: tuple[SourceFunction, ...] = ()
    own: bool = False
    """The function in whose code the call lies. With more than one in all, the compiler may have merged
    their calls into this one; with none, it has, and does not say whose."""


def attributed(unknown: Unknown, origin: CallOrigin) -> Unknown:
    """The unknown call, in terms of the source."""
    keys = [each.symbol or each.name for each in origin.inlined]
    if origin.own and not keys:
        return unknown
    if len(keys) == 1 and not origin.own:
        why = unknown.message.partition("are not known")[2]
        message = (
            f"the targets of the indirect call in {keys[0]}, inlined at {unknown.subject}, are not known{why}"
        )
        return replace(unknown, subject=keys[0], message=message)
    makers = " and ".join([unknown.function] * origin.own + keys) or "inlined functions"
    return replace(unknown, message=f"{unknown.message}; it may stand for calls in {makers}")


def has_dwarf(program: Program) -> bool:
    is_assembly = program.source is not None and program.source.language == "assembly"
    return program.debug is not None and not is_assembly and b"debug_info" in program.image


def pointer_sources(facts: Facts, calls: Collection[int]) -> dict[int, tuple[int, ...]]:
    """For each of these calls, the instructions that choose its target on the several ways to it."""
    found: dict[int, set[int]] = {each: set() for each in calls}
    for block in facts.blocks:
        if block.addresses[-1] in found:
            found[block.addresses[-1]].update(_target_definitions(facts, block))
    return {call: tuple(sorted(sources)) if len(sources) > 1 else () for call, sources in found.items()}


def _target_definitions(facts: Facts, block: Block) -> Iterator[int]:
    register = block.instructions[-1].via
    for instruction in reversed(block.instructions):
        for effect in reversed(instruction.effects):
            if effect.target == register != NONE and effect.op not in (Op.STORE, Op.PUSH):
                register = effect.left
        if register in instruction.clobbers or register < 0 or register == facts.stack_pointer:
            return
    seen, pending = {block}, list(facts.predecessors[block])
    while pending and len(seen) < _MOST_BLOCKS:
        if (earlier := pending.pop()) not in seen:
            seen.add(earlier)
            steps = zip(earlier.addresses, earlier.instructions, strict=True)
            writers = [address for address, each in steps if each.writes(register)]
            yield from writers[-1:]
            pending += () if writers else facts.predecessors[earlier]


class Origins:
    """DWARF is read when a call is first asked about, or when this passes to another process."""

    def __init__(self, program: Program, sources: Mapping[int, Mapping[int, tuple[int, ...]]]) -> None:
        """`sources` has the `pointer_sources` of each function."""
        self._pending = {
            (entry, call): found for entry, calls in sources.items() for call, found in calls.items()
        }
        self._known: dict[tuple[int, int], CallOrigin | None] = {}
        self._program = program if self._pending else None
        self._table: InlineTable | None = None
        self._names: dict[int, list[str]] = {}

    def of(self, entry: int, call: int) -> CallOrigin | None:
        """None if no debug information tells."""
        if (entry, call) in self._pending:
            self._known[entry, call] = self._read(entry, call, self._pending.pop((entry, call)))
        return self._known.get((entry, call))

    def __getstate__(self) -> dict[str, object]:
        for entry, call in list(self._pending):
            self.of(entry, call)
        return {"_pending": {}, "_known": self._known}

    def _read(self, entry: int, call: int, sources: tuple[int, ...]) -> CallOrigin | None:
        from callframe.load.debug import dwarf_info
        from callframe.load.inlined import InlineTable

        program = self._program
        assert program is not None
        if self._table is None:
            if (info := dwarf_info(program)) is None:
                return None
            self._table = InlineTable(info)
            for symbol in program.symbols:
                self._names.setdefault(symbol.address, []).append(symbol.name)
        names = self._names.get(entry, ())
        place = self._table.attribution(call, entry, names)
        if place is None:
            return None
        # Clang gives a call that stands for several no line, and the scope that they have in common.
        # It drops the record of an inlined function of which nothing else is left.
        if program.line_at(call) is None and program.line_at(entry) is not None:
            if place.has_inlined:
                return CallOrigin()
            if place.inlined is None:
                return None
        # GCC gives it to one of them. The others show only in the paths that lead to it.
        others = {
            each.inlined for source in sources if (each := self._table.attribution(source, entry, names))
        }
        makers = {place.inlined, *(others if len(others) > 1 else ())}
        return CallOrigin(tuple(sorted(filter(None, makers), key=str)), None in makers)
