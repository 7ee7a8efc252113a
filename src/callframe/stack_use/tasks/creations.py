"""One walk through code that creates tasks, and what it sees handed to the kernel."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from callframe.analysis import Analysis
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Call
from callframe.arch.effects import Flow, Instruction, Op
from callframe.stack_use.constants.state import Evaluator, Known, Number, in_stack
from callframe.stack_use.constants.walk import Walk
from callframe.stack_use.tasks.creators import Creator, Source
from callframe.stack_use.tasks.probes import Inlined, evaluate
from callframe.stack_use.usage import Target, target_at

_FIELD_WIDTH = 4
_MOST_ARGUMENTS = 6
"""Among which a creator takes where to leave a handle."""
_LARGEST_STACK = 1 << 26


class Creation(NamedTuple):
    creator: str
    maker: int | None
    """The function that calls the creator; None for a variable."""
    address: int
    function: Target | None
    size: int | None
    """In bytes."""

    @property
    def is_known(self) -> bool:
        return self.function is not None and self.size is not None


class Creators(NamedTuple):
    """How the creators stand in one input."""

    table: Mapping[str, Creator]
    callees: Mapping[Target, str]
    clones: Collection[int]
    """Those callees whose arguments the compiler may have rearranged."""
    outer: Collection[int]
    """Those that lead on to another creator, or to a probe."""
    copies: Mapping[int, Sequence[Inlined]]
    """By each address at which there is something to read of them."""


def function_at(code: Code, pointer: Number) -> Target | None:
    if pointer is None or not (pointer in code.externals or code.points_to_code(pointer)):
        return None
    address = code.destination(pointer)
    extent = code.stated_extent(address)
    return None if extent and address not in code.starts else target_at(code, address)


def read_creation(
    creator: Creator, evaluator: Evaluator, state: Known, argument: Callable[[int | None], Number]
) -> tuple[Target | None, int | None]:
    """The function and the size. A size of 0 asks for the kernel's default, which is not known here."""

    def value(source: Source, width: int) -> Number:
        given, offset = argument(source.argument), source.field(evaluator.word)
        if given is None or offset is None:
            return given and given & (1 << 8 * (source.width or evaluator.word)) - 1
        return evaluator.load(state, given + offset, source.width or width) if given else None

    count = value(creator.size, _FIELD_WIDTH) if creator.size else None
    size = (count or 0) * (creator.unit or evaluator.word)
    function = function_at(evaluator.code, value(creator.function, evaluator.word))
    return function, size if 0 < size <= _LARGEST_STACK else None


class _Readings(NamedTuple):
    """Of one copy of a creator."""

    whole: list[tuple[Target | None, int | None]]
    partial: list[tuple[Target | None, int | None]]
    """Made where only some of the arguments have locations."""
    handed_on: set[Target]
    """The functions whose addresses it stores or passes."""

    def creations(self) -> list[tuple[Target | None, int | None]]:
        only = next(iter(self.handed_on)) if len(self.handed_on) == 1 else None
        seen = {function for function, _ in self.whole}
        partial = [(function or only, size) for function, size in self.partial if function not in seen]
        sized = {function for function, size in partial if size}
        return [*self.whole, *(each for each in partial if each[1] or each[0] not in sized)]


class CreationWalk(Walk):
    def __init__(
        self,
        analysis: Analysis,
        evaluator: Evaluator,
        creators: Creators,
        followed: Collection[int],
        marked: Collection[int],
    ) -> None:
        super().__init__(analysis, evaluator, followed, marked)
        self._found: list[Creation] = []
        self._creators = creators
        self._read: dict[tuple[int, str, int], _Readings] = {}
        self._allocations: list[tuple[str | None, Number]] = []

    def take(self, first: int = 0, maker: int | None = None) -> list[Creation]:
        """What was found from the `first` on, and in the copies that a function has, or else in all."""
        found, self._found[first:] = self._found[first:], []
        for key in [each for each in self._read if maker in (None, each[0])]:
            owner, name, address = key
            found += (Creation(name, owner, address, *each) for each in self._read.pop(key).creations())
        return found

    def visit(self, state: Known, address: int, instruction: Instruction) -> None:
        for copy in self._creators.copies.get(address, ()):
            creator, key = self._creators.table[copy.name], (self.active[-1], copy.name, copy.entry)
            readings = self._read.setdefault(key, _Readings([], [], set()))
            if copy.hides_function:
                readings.handed_on.update(self._handed_on(state, instruction, creator))
            if address in copy.probes:
                arguments: dict[int | None, Number] = {
                    index: evaluate(each, self.evaluator, state, self.entered_with[-1])
                    for index, each in copy.probes[address].items()
                }
                is_whole = all(
                    each.argument in arguments for each in (creator.function, creator.size) if each
                )
                read = read_creation(creator, self.evaluator, state, arguments.get)
                (readings.whole if is_whole else readings.partial).append(read)

    def _handed_on(self, state: Known, instruction: Instruction, creator: Creator) -> Iterator[int]:
        values = [
            state.registers[e.target] for e in instruction.effects if e.op is Op.STORE and e.target >= 0
        ]
        values += self.register_arguments(state)[:2] if instruction.flow is Flow.CALL else ()
        for address in (self.code.destination(each) for each in values if each):
            if address in self.code.starts and not creator.owns(self.code.label(address)):
                yield address

    def call(self, state: Known, call: Call) -> Known | None:
        callee, creators = call.callee, self._creators
        name = creators.callees.get((callee.name or "") if callee.entry is None else callee.entry)
        if name is None:
            self._allocations.append((callee.name, self.argument(state, call, 0)))
            return super().call(state, call)
        creator, first, self._allocations = creators.table[name], len(self._found), []
        is_clone = callee.entry in creators.clones
        if (callee.entry in creators.outer or (is_clone and creator.allocator)) and self.can_enter(call):
            self.enter(state, call)
        inner = self.take(first, callee.entry or -1)
        if is_clone:
            function, size = self._read_clone(state, creator)
        else:
            function, size = read_creation(
                creator, self.evaluator, state, lambda index: self.argument(state, call, index or 0)
            )
        # The kernel underneath has the last word: it knows the default size, and the unit.
        known = [each for each in inner if each.is_known]
        if not known and function is None:
            function = next((each.function for each in inner if each.function is not None), None)
        self._found += (each._replace(maker=self.active[-1], address=call.address) for each in known)
        if not known or (function is not None and all(each.function != function for each in known)):
            self._found.append(Creation(name, self.active[-1], call.address, function, size))
        for index in range(_MOST_ARGUMENTS):
            if in_stack(handle := self.argument(state, call, index)) and not _is_record(creator, index):
                self.evaluator.forget(state, handle, self.evaluator.word)
        return self.returned(state, state, call)

    def _read_clone(self, state: Known, creator: Creator) -> tuple[Target | None, int | None]:
        """A clone keeps the order of the arguments that it still has, so the first stays first or is gone."""
        given = self.register_arguments(state)[: (creator.function.argument or 0) + 1]
        functions = {function_at(self.code, each) for each in given} - {None}
        sizes = (size for name, size in self._allocations if name and name == creator.allocator)
        is_plain = len(functions) == 1 and creator.function.offset is None
        return functions.pop() if is_plain else None, next(sizes, None)


def _is_record(creator: Creator, index: int) -> bool:
    return any(each and each.argument == index for each in (creator.function, creator.size))
