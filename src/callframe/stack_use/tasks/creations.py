"""One walk through code that creates tasks, and what it sees handed to the kernel."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from callframe.analysis import Analysis
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Call
from callframe.arch.effects import Instruction
from callframe.stack_use.constants.state import Evaluator, Known, Number, in_stack
from callframe.stack_use.constants.walk import Walk
from callframe.stack_use.tasks.creators import Creator, Source
from callframe.stack_use.tasks.probes import Probe, evaluate
from callframe.stack_use.usage import Target, target_at

_FIELD_WIDTH = 4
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
    probes: Mapping[int, Sequence[Probe]]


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
        self.found: list[Creation] = []
        self._creators = creators
        self._allocations: list[tuple[str | None, Number]] = []

    def visit(self, state: Known, address: int, instruction: Instruction) -> None:
        for probe in self._creators.probes.get(address, ()):
            values = {
                i: evaluate(each, self.evaluator, state, self.cfa) for i, each in probe.arguments.items()
            }
            creator = self._creators.table[probe.name]
            read = read_creation(creator, self.evaluator, state, lambda index, v=values: v.get(index or 0))  # type: ignore[misc]
            self.found.append(Creation(probe.name, self.active[-1], address, *read))

    def call(self, state: Known, call: Call) -> Known | None:
        callee, creators = call.callee, self._creators
        name = creators.callees.get((callee.name or "") if callee.entry is None else callee.entry)
        if name is None:
            self._allocations.append((callee.name, self.argument(state, call, 0)))
            return super().call(state, call)
        creator, first, self._allocations = creators.table[name], len(self.found), []
        is_clone = callee.entry in creators.clones
        if (callee.entry in creators.outer or (is_clone and creator.allocator)) and self.can_enter(call):
            self.enter(state, call)
        inner, self.found[first:] = self.found[first:], []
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
        self.found += (each._replace(maker=self.active[-1], address=call.address) for each in known)
        if not known or (function is not None and all(each.function != function for each in known)):
            self.found.append(Creation(name, self.active[-1], call.address, function, size))
        for index in range(len(self.register_arguments(state)) + 8):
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
