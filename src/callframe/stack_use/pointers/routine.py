"""One function's part in the flow: the sets that its sources stand for, made when they are first wanted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Protocol

from callframe.stack_use.graph import Node
from callframe.stack_use.names import original_name
from callframe.stack_use.pointers.cells import (
    COMPUTED,
    FIGURE,
    LOST,
    NULL,
    OUTSIDE,
    STATED,
    Cell,
    Function,
    Item,
    Loose,
    Pointer,
    Region,
    Untracked,
    Watcher,
)
from callframe.stack_use.pointers.declarations import Local
from callframe.stack_use.pointers.declared import Typing
from callframe.stack_use.pointers.frames import Frame, frame_base
from callframe.stack_use.pointers.lifting import Lifted
from callframe.stack_use.pointers.memory import Memory
from callframe.stack_use.pointers.regions import moved, moved_within, pointers_to
from callframe.stack_use.pointers.statics import Statics
from callframe.stack_use.pointers.terms import Terms, whole
from callframe.stack_use.pointers.types import UNKNOWN, Signature, Type
from callframe.stack_use.pointers.values import FRAME, NUMBER, Call, Key, Slot, Term, Value
from callframe.unwind.registers import dwarf_register

_NULL_PAGE = 1 << 12


class Program(Protocol):
    memory: Memory

    def stated(self, routine: Routine, source: Value) -> Sequence[Item] | None: ...
    def want_argument(self, routine: Routine, key: Key, to: Cell) -> None: ...
    def want_result(self, call: Call, register: int, to: Cell) -> None: ...
    def result_type(self, call: Call) -> Type: ...


class Routine:
    def __init__(self, program: Program, statics: Statics, node: Node) -> None:
        self.node, self.statics, self.image = node, statics, statics.image
        self.outline = self.image.outlines[node.entry]
        self.cells: dict[Value, Cell] = {}
        self.is_stated: set[Value] = set()
        self._program, self._memory = program, program.memory
        self._origin = f"taken in {node.name}"
        watched: dict[int, dict[Key, list[Local]]] = {}
        self._in_frame: list[tuple[int, Local]] = []
        for local in statics.declarations.locals(node.entry, node.names):
            key = self._key_of(local)
            if (
                isinstance(key, Slot)
                and local.type.size
                and (local.start is None or local.type.kind != "pointer")
            ):
                self._in_frame.append((key.offset, local))
            if key is not None and local.start is not None:
                watched.setdefault(local.start & ~self.image.mode_bits, {}).setdefault(key, []).append(local)
        wanted = {at: list(keys) for at, keys in watched.items()}
        variables = [range(at, at + each.type.size) for at, each in self._in_frame]
        is_compiled = bool(variables) or any(at != node.entry for at in watched)
        self.lifted = Lifted(self.image, self.outline, wanted, variables if is_compiled else None)
        self.terms = Terms(self.lifted, statics.is_address)
        self._watched = watched

    @cached_property
    def typing(self) -> Typing:
        typing = Typing(self.terms, self._place_of, self._program.result_type)
        for address, key, value in sorted(self.lifted.seen, key=lambda each: len(self.terms(each[2])) > 1):
            for local in self._watched[address][key]:
                if local.type.kind in ("pointer", "integer"):
                    typing.declare(value, local)
                if isinstance(key, Slot) and local.type.signature:
                    region = self.frame.region_at(key.offset)
                    if region and region.type is None:  # It has been spilled.
                        typing.declare(self.lifted.slot(key.offset), local)
        for offset, local in self._in_frame:
            if local.type.kind in ("pointer", "integer") and self._is_alone(offset):
                for value in self.slot_values(offset):
                    typing.declare(value, local)
        for offset, values in self.lifted.slot_stores.items() if self._in_frame else ():
            typing.name_copies(values, Term(FRAME, offset))
        result = self.statics.declarations.result(self.node.entry, self.node.names)
        typing.infer(
            self.lifted.stores, [(each, result) for each in self.lifted.returned(self.image.results[0])]
        )
        return typing

    @property
    def is_described(self) -> bool:
        return self.statics.declarations.describes(self.node.entry, self.node.names)

    def _is_alone(self, offset: int) -> bool:
        region = self.frame.region_at(offset)
        return bool(region and region.type and region.type.kind != "union")

    def _key_of(self, local: Local) -> Key | None:
        if local.register is None:
            return Slot(local.offset or 0)
        lanes = self.image.lanes.get(dwarf_register(self.image.cpu, local.register))
        if not lanes or local.offset is None:
            return lanes[0] if lanes else None
        base = frame_base(self.outline, lanes[0])
        return None if base is None else Slot(base + local.offset)

    @cached_property
    def frame(self) -> Frame:
        first, stores = 0, self.lifted.slot_stores
        # A variadic function puts its last registers just below the arguments that are on the stack.
        for register in reversed(self.image.arguments) if self.image.joins_arguments else ():
            saved = stores.get(first - self.image.word, ())
            if not any(
                term.base is self.lifted.argument(register) for each in saved for term in self.terms(each)
            ):
                break
            first -= self.image.word
        return Frame(self.image, self._in_frame, stores, first, self._feed_slot)

    def takes(self, key: Key) -> bool:
        """A register that it only leaves alone for its callees holds no argument."""
        image, words = self.image, self._most_words
        if self.typing.variables(self.lifted.argument(key)):  # It may have a convention of its own.
            return True
        if isinstance(key, Slot):
            if words is not None and self._fills_registers_first:
                words -= len(image.arguments)
            return words is None or key.offset < image.shadow_space + words * image.word
        return words is None or key not in image.arguments[words:]

    @cached_property
    def _fills_registers_first(self) -> bool:
        """A float or a struct may go on the stack while registers for integers are still free. So may any
        argument on x86, where a function can choose its convention."""
        kinds = [
            each
            for one in self._signatures
            for each in ([None] if one.parameters is None else one.parameters)
        ]
        is_plain = all(each and each.startswith(("pointer", "int")) for each in kinds)
        return is_plain and bool(self._signatures) and not self.image.pushed

    @cached_property
    def _most_words(self) -> int | None:
        """A clone may have split a struct into more arguments."""
        if original_name(self.node.name) != self.node.name:
            return None
        return self.statics.declarations.most_words(self.node.entry, self.node.names)

    def passed(self, call: Call, key: Key) -> Value:
        """The arguments end below the first variable, although a variadic callee does not show where."""
        if isinstance(key, Slot) and call.transfer.cfa < 0:
            cfa = call.transfer.cfa
            if any(cfa <= at <= cfa + key.offset and each.start is None for at, each in self._in_frame):
                return Value("either")
        return self.lifted.passed(call, key)

    def slot_values(self, offset: int) -> list[Value]:
        passed = [self.lifted.argument(Slot(offset))] if offset >= 0 else []
        return [*self.lifted.slot_stores.get(offset, ()), *passed]

    def _feed_slot(self, offset: int, to: Watcher) -> None:
        for value in self.slot_values(offset):
            self.feed_stored(value, to)

    def _place_of(self, term: Term) -> tuple[Region | None, int]:
        address = term.offset if term.base is FRAME else term.offset & (1 << 8 * self.image.word) - 1
        return (self.frame if term.base is FRAME else self.statics).region_at(address), address

    def feed(self, value: Value, to: Watcher, offset: int = 0, stride: int = 0) -> None:
        """Passes on all that value + offset + a multiple of stride can be, now and later."""
        for term in map(whole, self.terms(value)):
            self._feed_term(term._replace(offset=term.offset + offset, stride=stride or term.stride), to)

    def feed_stored(self, value: Value, to: Watcher) -> None:
        """Bytes that are copied one by one may add up to any address."""
        for term in self.terms(value):
            if not term.piece:
                self._feed_term(term, to)
            elif term.base is not NUMBER or term.stride or self.statics.is_address(term.offset):
                to(LOST)
                if not term.stride or term.base is not NUMBER:
                    self._feed_term(term._replace(piece=False), self._memory.leak)

    def feed_address(self, value: Value, to: Watcher, offset: int = 0, stride: int = 0) -> None:
        terms = self.addresses(value)
        for term in terms:
            if term.base is NUMBER and self.statics.is_initial_data(term.offset):
                continue
            term = term._replace(offset=term.offset + offset, stride=stride or term.stride)
            self._feed_term(term, partial(_if_callback, to) if self.is_callback(term) else to, is_read=True)
        if not terms and self.terms(value):
            to(OUTSIDE)

    def is_callback(self, address: Term) -> bool:
        """The types say that a pointer to a function lies there, in a struct that a pointer leads to."""
        is_direct = address.base is NUMBER or address.base is FRAME
        return not is_direct and any(
            each.name and each.type.signature for each in self.typing.fields_at(address)
        )

    def addresses(self, value: Value) -> list[Term]:
        """Without the fields of a null pointer. If that leaves none, a low address is really meant."""
        return [
            each
            for each in map(whole, self.typing.places(value))
            if each.base is not NUMBER
            or each.stride
            or abs(each.offset) >= _NULL_PAGE
            or self.statics.is_address(each.offset)
        ]

    def _feed_term(self, term: Term, to: Watcher, *, is_read: bool = False) -> None:
        if term.given is not None and (region := self._spill_area(term.given)):
            later = partial(self._feed_term, term._replace(given=None), to, is_read=is_read)
            self._memory.when_written(region, later)
        elif term.base is NUMBER or term.base is FRAME:
            for item in self.constants(term, is_read=is_read):
                to(item)
        elif term.offset or term.stride or term.doubtful:
            self.cell(term.base).watch(partial(self._feed_moved, term, to))
        else:
            self.cell(term.base).watch(to)

    def _spill_area(self, offset: int) -> Region | None:
        """A word that compiled code stores itself, and that is in none of its variables."""
        region = self.frame.region_at(offset)
        is_own = offset < 0 and offset in self.lifted.slot_stores and self._signatures
        return region if is_own and region and region.type is None else None

    def constants(self, term: Term, *, is_read: bool = False) -> Iterable[Item]:
        if term.base is FRAME:
            return pointers_to(self.frame, term.offset, term.stride, indexed=term.indexed)
        if (
            not is_read
            and not term.indexed
            and (self.statics.is_plain_data(term.offset) or self._is_plain_number(term))
        ):
            return (COMPUTED,)
        return self.statics.meanings(term.offset, self._origin, term.stride, indexed=term.indexed)

    def _is_plain_number(self, term: Term) -> bool:
        """With code at address 0, a line number or a port can equal a function's address. But a compiler for
        Thumb leaves the linker a literal or both halves, and no linker makes one instruction of those."""
        image = self.image
        return (
            bool(image.mode_bits)
            and term.offset & ~image.mode_bits in self.statics.unit.bodies
            and bool(self._signatures)
            and self.lifted.is_only_immediate(term.offset)
        )

    @cached_property
    def _signatures(self) -> Sequence[Signature]:
        """Empty unless debug information shows that it is compiled code."""
        declarations, node = self.statics.declarations, self.node
        is_compiled = declarations.result(node.entry, node.names) is not UNKNOWN
        return declarations.signatures(node.entry, node.names) if is_compiled else ()

    def _feed_moved(self, term: Term, to: Watcher, item: Item) -> None:
        for each in self.moved(term, item):
            to(each)

    def moved(self, term: Term, item: Item) -> Iterable[Item]:
        if not (term.offset or term.stride or term.doubtful):
            return (item,)
        if isinstance(item, Pointer):
            return moved(item, term.offset, term.stride)
        if isinstance(item, Untracked):
            return (moved_within(item, term.offset, term.stride),)
        if term.doubtful or item in (NULL, STATED) or (item == COMPUTED and term.stride):
            return ()
        if isinstance(item, Function):
            self._memory.leak(item)
            return (LOST if item.node.body else OUTSIDE,)
        return (LOST if isinstance(item, Loose) else item,)

    def cell(self, source: Value) -> Cell:
        if source not in self.cells:
            typing, memory = self.typing, self._memory
            if typing.is_number(source):
                cell = memory.cell_of_numbers()
            else:
                cell = memory.cell(typing.views(source), is_either=typing.is_either(source))
            self.cells[source] = cell
            memory.network.later.append(partial(self._define, source, cell))
        return self.cells[source]

    def _define(self, source: Value, cell: Cell) -> None:
        memory = self._memory
        if signatures := self.typing.signatures(source):
            if not any(each.overlaid for each in self.typing.fields(source)):
                cell.watch(partial(memory.note_type, signatures))
            if (stated := self._program.stated(self, source)) is not None:
                self.is_stated.add(source)
                for each in (STATED, *stated):
                    cell.add(each)
                return
        if source.kind == "argument":
            self._program.want_argument(self, source.key, cell)
        elif source.kind == "result" and source.call and isinstance(source.key, int):
            self._program.want_result(source.call, source.key, cell)
        elif source.kind == "load":
            self.feed_address(source.operands[0], partial(self._load, cell, bool(signatures)))
        elif source.kind == "slot":
            if region := self.frame.region_at(source.number):
                memory.read(Pointer(region, source.number), own=True).watch(cell.add)
        elif source.kind == "sum":
            for term in self._addends(source):
                self._feed_term(term, cell.add)
        else:
            cell.add(LOST)

    def _load(self, to: Cell, is_callback: bool, address: Item) -> None:
        found = self._memory.read(address)
        if is_callback and isinstance(address, Pointer) and address.region.is_shared:
            found.watch(partial(_without_data, to))
        else:
            self._memory.join(found, to)

    def _addends(self, source: Value) -> Iterator[Term]:
        """Either may be the pointer, unless the types tell."""
        sides = [
            [
                each
                for each in self.terms(side)
                if each.base is not NUMBER and each.base is not FRAME and not each.piece
            ]
            for side in source.operands[: 1 + (source.number > 0)]
        ]
        numbers = [
            all(self.typing.is_number(each.base) for each in side if each.base.kind != "slot")
            for side in sides
        ]
        has_pointer = any(self.typing.is_pointer(each.base) for side in sides for each in side)
        for side, is_number in zip(sides, numbers, strict=True):
            for each in () if is_number and has_pointer else side:
                yield each._replace(stride=1, doubtful=each.doubtful or (is_number and not all(numbers)))

    @cached_property
    def tested(self) -> set[Value]:
        return {term.base for each in self.lifted.tested for term in self.terms(each)}


def _without_data(to: Cell, item: Item) -> None:
    """What another variable has left in the same bytes cannot be told from the pointer's own value."""
    to.add(LOST if item in (COMPUTED, FIGURE) or isinstance(item, Pointer | Untracked) else item)


def _if_callback(to: Watcher, address: Item) -> None:
    if may_be_callback(address):
        to(address)


def may_be_callback(address: object) -> bool:
    """A pointer that is declared in several ways has an item for each. Only one is meant at a time."""
    if not isinstance(address, Untracked) or address.offset is None:
        return address != LOST
    return any(each.type.signature for each in address.type.fields_at(address.offset))
