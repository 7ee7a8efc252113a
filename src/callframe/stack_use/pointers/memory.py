"""What loads find and stores leave, in the variables that are kept apart and in all the rest.

Once the address of a variable has gone where it cannot be followed, the variable has escaped. Each of its
pointers to functions is then one with that field of every other untracked object of the type.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import permutations
from math import gcd

from callframe.stack_use.graph import Node
from callframe.stack_use.pointers.cells import (
    COMPUTED,
    FIGURE,
    LOOSE,
    LOST,
    NULL,
    OUTSIDE,
    STATED,
    Cell,
    Function,
    Item,
    Loose,
    Network,
    Pointer,
    Region,
    Span,
    Untracked,
    Watcher,
)
from callframe.stack_use.pointers.regions import span_of, strided
from callframe.stack_use.pointers.types import Field, Signature, Type

_FEW, _MOST_OFFSETS, _MOST_POINTERS = 6, 6, 24
_MOST_WORDS = 256


class Memory:
    def __init__(self, network: Network, expose: Callable[[Node], None]) -> None:
        """`expose` is told of each function that code out of sight may call."""
        self.network = network
        self._expose = expose
        self.loose: dict[Node, str] = {}
        """The functions that LOOSE stands for, each with its origin."""
        self.sources: dict[Node, set[str]] = {}
        """The fields with whose bytes each of those went. An empty name stands for any other way."""
        self.casts: dict[Node, dict[Signature, None]] = {}
        """The types of the pointers in which each function has been seen."""
        self.sink = Cell(network)
        self.sink.watch(self.leak)
        self._fields: dict[tuple[str, Signature | None], Cell] = {}
        self._joined: set[tuple[Cell, Cell]] = set()
        self.misfits: dict[Cell, dict[Cell, None]] = {}
        """Fields of different signatures that a cast between their structs may lay on each other."""
        self.copyable: list[tuple[Field, Function]] = []
        """What plain variables hold that have escaped. A copy may take it to any pointer of that type."""
        self._layouts: dict[object, Type] = {}
        self.holding = cache(self._holding)
        self._overlay = cache(self._join_fields)
        self._scatter = cache(self._scatter_field)

    def _holding(self, item: Item | None) -> Cell:
        cell = Cell(self.network)
        if item is not None:
            cell.add(item)
        return cell

    def cell(self, views: Sequence[tuple[Type, int]] = (), *, is_either: bool = False) -> Cell:
        """`views` are the types that its pointers are declared to point into, and where. With `is_either`, it
        may be something else too."""
        return Cell(self.network, partial(self._admit_as, views, is_either) if views else self._admit)

    def cell_of_numbers(self) -> Cell:
        return Cell(self.network, self._admit_number)

    def _admit_number(self, cell: Cell, item: Item) -> Iterable[Item]:
        return (FIGURE,) if item == OUTSIDE else self._admit(cell, item)

    def _admit(self, cell: Cell, item: Item) -> Iterable[Item]:
        """Keeps a set small, at the price of what is known of its members."""
        if type(item) is not Pointer or len(cell.items) < _FEW:
            return (item,)
        if item.region.escaped and LOST in cell.items:
            return ()
        pointers = [each for each in cell.items if type(each) is Pointer]
        if len(pointers) > _MOST_POINTERS:
            self.escape(item.region)
            return cell.admitted(LOST)
        alike = [each for each in pointers if each.region is item.region]
        if len(alike) < _MOST_OFFSETS:
            return (item,)
        stride = gcd(item.stride, *(gcd(each.stride, each.address - item.address) for each in alike))
        return (strided(item.region, item.address, stride if len(alike) < 2 * _MOST_OFFSETS else 1),)

    def _admit_as(
        self, views: Sequence[tuple[Type, int]], is_either: bool, cell: Cell, item: Item
    ) -> Iterable[Item]:
        return [kept for each in self.viewed(views, item, is_either) for kept in self._admit(cell, each)]

    def viewed(self, views: Sequence[tuple[Type, int]], item: Item, is_either: bool) -> Iterable[Item]:
        """A pointer to something of another type than it is declared with stands for any of that type."""
        if not views or item in (NULL, OUTSIDE, STATED):
            return (item,)
        anywhere = [Untracked(*each) for each in views]
        if isinstance(item, Function) and (is_either or not item.node.body):
            return (item,)
        if not isinstance(item, Pointer | Untracked):
            return [item, *anywhere] if is_either else anywhere
        if isinstance(item, Untracked):
            kind, offset = item
        elif item.region.type is None:
            return (item,)
        else:
            kind, offset = (
                item.region.type,
                None if span_of(item).blurred else item.address - item.region.start,
            )
        if offset is not None and any(kind.holds(offset - at, view) for view, at in views):
            # The function may also cast it, and then names the fields of the other type.
            others = (each for each in anywhere if not kind.holds(offset - (each.offset or 0), each.type))
            return [item, *others] if isinstance(item, Untracked) else (item,)
        if isinstance(item, Pointer) and item.is_past_end:
            return ()
        self.leak(item)
        for view, at in views if offset is not None else ():
            self._overlay(kind, (offset or 0) - at, view)
        return anywhere

    def _join_fields(self, kind: Type, offset: int, view: Type) -> None:
        """One struct is read as another."""
        for at, one in view.callbacks:
            for other in kind.fields_at(offset + at):
                if not (other.type.signature and one.type.signature):
                    continue
                for source, to in permutations((self.field(one), self.field(other))):
                    if other.type.signature.fits(one.type.signature):
                        self.join(source, to)
                    else:
                        self.misfits.setdefault(source, {})[to] = None

    def field(self, place: Field) -> Cell:
        """One that has no name is what is stored through plain pointers to such pointers, into any field."""
        signature = place.type.signature
        if (place.name, signature) not in self._fields:
            cell = self._fields[place.name, signature] = Cell(self.network)
            cell.watch(partial(self.note_type, [signature] if signature and not place.overlaid else []))
            if place.name:
                cell.add(Loose(place.name))
                self.field(Field("", place.type)).watch(cell.add)
        return self._fields[place.name, signature]

    def has_field(self, place: Field) -> bool:
        return (place.name, place.type.signature) in self._fields

    def note_type(self, signatures: Sequence[Signature], item: Item) -> None:
        if isinstance(item, Function):
            self.casts.setdefault(item.node, {}).update(dict.fromkeys(signatures))

    def leak(self, item: Item, fields: Sequence[Field] = ()) -> None:
        """`fields` are those that it is copied from, as bytes."""
        if isinstance(item, Pointer):
            self.escape(item.region)
        elif isinstance(item, Function):
            self.loose.setdefault(item.node, item.origin)
            names = [each.name if each.type.signature else "" for each in fields]
            self.sources.setdefault(item.node, set()).update(names or [""])
            self._expose(item.node)

    def leak_data(self, item: Item) -> None:
        if isinstance(item, Pointer):
            self.escape(item.region)

    def escape(self, region: Region) -> None:
        if region.escaped:
            return
        region.escaped = True
        self.network.later.append(partial(self._publish, region))
        self._wake(region)

    def when_written(self, region: Region, action: Callable[[], object]) -> None:
        region.waiting.append(action)
        if region.escaped or region.writers:
            self._wake(region)

    def _wake(self, region: Region) -> None:
        self.network.later.extend(region.waiting)
        region.waiting.clear()

    def _publish(self, region: Region) -> None:
        if region.type and region.type.element.kind == "struct":
            self._join_look_alikes(region.type.element)
        for address in region.space.filled(region.start, region.end):
            region.space.feed(region, address, partial(self._put_untracked, region.fields_at(address), True))
        for span, cell in list(region.writers.items()):
            self._publish_writer(region, span, cell)
        for (span, _), cell in list(region.readers.items()):
            self._read_escaped(region, span, cell)

    def _join_look_alikes(self, kind: Type) -> None:
        """A copy through lost pointers shows no types, so structs that are laid out alike may meet in one."""
        layout = kind.size, tuple((at, each.type.signature) for at, each in kind.callbacks)
        if (first := self._layouts.setdefault(layout, kind)) is not kind:
            self._overlay(first, 0, kind)

    def _publish_writer(self, region: Region, span: Span, cell: Cell) -> None:
        for fields in self._fields_in(region, span):
            cell.watch(partial(self._put_untracked, fields, True))

    @staticmethod
    def _fields_in(region: Region, span: Span) -> Iterator[Sequence[Field]]:
        if region.type is None or not span.blurred:
            yield region.fields_at(span.start)
        if region.type and span.end - span.start > 1:
            reached = (each for at, each in region.type.callbacks if span.has(region.start + at))
            yield from ([each] for each in reached)

    def _put_untracked(self, fields: Sequence[Field], is_own: bool, item: Item) -> None:
        """With `is_own`, the fields are those of one variable that has escaped."""
        callbacks = [each for each in fields if each.type.signature]
        if not callbacks or isinstance(item, Pointer):
            self.leak(item)
        elif isinstance(item, Function):
            self._expose(item.node)
        for each in callbacks:
            is_data = isinstance(item, Pointer | Untracked) or item in (COMPUTED, FIGURE)
            if each.name or not is_own:
                if not is_data or not each.overlaid:
                    self.field(each).add(COMPUTED if is_data else item)
            elif isinstance(item, Function) and each.type.signature:
                self.note_type([each.type.signature], item)
                self.copyable.append((each, item))

    def _read_escaped(self, region: Region, span: Span, to: Cell) -> None:
        for fields in self._fields_in(region, span) if region.writable else ():
            for each in fields:
                if each.type.signature:
                    self.field(each).watch(partial(self._take_bytes, to, [each]) if span.blurred else to.add)
            self._read_data(fields, to.add)

    def _taking(self, reader: Cell, span: Span, region: Region, source: Span) -> Watcher:
        """How a reader of the span takes in what the words of `source` hold."""
        return partial(self._take_bytes, reader, _fields_of(region, source)) if span.blurred else reader.add

    def _take_bytes(self, reader: Cell, fields: Sequence[Field], item: Item) -> None:
        if isinstance(item, Function):
            self.leak(item, fields)
        reader.add(LOST if isinstance(item, Function) else item)

    @staticmethod
    def _read_data(fields: Sequence[Field], to: Watcher) -> None:
        """A union that holds a function is read as one only where it does."""
        if not any(each.type.signature for each in fields):
            to(LOST)
        elif not all(each.type.signature and each.name for each in fields):
            to(LOOSE)

    def read(self, address: Item, *, own: bool = False) -> Cell:
        """With `own`, only what pointers have put in a frame."""
        if isinstance(address, Pointer):
            return (
                self.holding(None)
                if address.is_past_end
                else self._reader(address.region, span_of(address), own)
            )
        if isinstance(address, Untracked):
            return self._read_untracked(address)
        if address == OUTSIDE or (isinstance(address, Function) and address.node.body is None):
            return self.holding(OUTSIDE)
        if address == FIGURE:
            return self.holding(FIGURE)
        return self.holding(None if address in (NULL, STATED) else LOST)

    def _read_untracked(self, address: Untracked) -> Cell:
        fields = () if address.offset is None else address.type.fields_at(address.offset)
        callbacks = [each for each in fields if each.type.signature]
        if not callbacks or not all(each.name for each in callbacks):
            for _, each in address.type.callbacks if address.offset is None else ():
                self._scatter(each)
            return self.holding(LOST)
        if len(callbacks) == 1:
            return self.field(callbacks[0])
        cell = Cell(self.network)
        for each in callbacks:
            self.field(each).watch(cell.add)
        return cell

    def _scatter_field(self, place: Field) -> None:
        self.field(place).watch(partial(self.leak, fields=[place]))

    def join(self, source: Cell, to: Cell) -> None:
        if (source, to) not in self._joined:
            self._joined.add((source, to))
            source.watch(to.add)

    def _reader(self, region: Region, span: Span, own: bool) -> Cell:
        if (span, own) in region.readers:
            return region.readers[span, own]
        fields = region.fields_at(span.start)
        is_mixed = (region.type is None and span.end - span.start > 1) or any(
            each.overlaid or each.type.kind != "pointer" for each in fields
        )
        admit = self._blur if span.blurred else self._admit_number if is_mixed else self._admit
        cell = region.readers[span, own] = Cell(self.network, admit)
        is_word = span.end - span.start == 1
        for address in () if own else [span.start] if is_word else region.space.filled(span.start, span.end):
            if span.has(address):
                word = Span(address, address + 1, region.space.word)
                region.space.feed(region, address, self._taking(cell, span, region, word))
        for other, writer in region.writers.items():
            if _overlap(span, other):
                writer.watch(self._taking(cell, span, region, other))
        if region.escaped:
            self._read_escaped(region, span, cell)
        return cell

    def _blur(self, _: Cell, item: Item) -> Iterable[Item]:
        self.leak(item)
        return () if item in (NULL, STATED) else (LOST,)

    def overwrite(self, address: Pointer | Untracked) -> None:
        """Code outside the inputs may put anything in the object."""
        if isinstance(address, Untracked):
            for _, each in address.type.callbacks:
                self.field(each).add(OUTSIDE)
        elif address.region.writable:
            region = address.region
            self._writer(region, Span(region.start, region.end, region.space.word)).add(OUTSIDE)

    def _writer(self, region: Region, span: Span) -> Cell:
        if span not in region.writers:
            cell = region.writers[span] = Cell(self.network, self._blur if span.blurred else self._admit)
            self._wake(region)
            for (other, _), reader in region.readers.items():
                if _overlap(span, other):
                    cell.watch(self._taking(reader, other, region, span))
            if region.escaped:
                self._publish_writer(region, span, cell)
        return region.writers[span]

    def write(self, address: Item, value: Cell) -> None:
        if isinstance(address, Pointer):
            if address.region.writable and not address.is_past_end:
                self.join(value, self._writer(address.region, span_of(address)))
        elif isinstance(address, Untracked) and address.offset is not None:
            fields = address.type.fields_at(address.offset)
            if any(each.type.signature for each in fields):
                value.watch(partial(self._put_untracked, fields, False))
            else:
                self.join(value, self.sink)
        elif address not in (NULL, STATED):
            self.join(value, self.sink)
            for _, each in address.type.callbacks if isinstance(address, Untracked) else ():
                value.watch(partial(_spoil, self.field(each)))


def _fields_of(region: Region, span: Span) -> Sequence[Field]:
    """Empty unless all its words are the same field."""
    places = range(span.start, span.end, span.stride)
    if span.blurred or region.type is None or len(places) > _MOST_WORDS:
        return ()
    first = region.fields_at(span.start)
    return first if all(region.fields_at(each) == first for each in places) else ()


def _spoil(cell: Cell, item: Item) -> None:
    if item != NULL:
        cell.add(LOST)


def _overlap(one: Span, other: Span) -> bool:
    if one.start >= other.end or other.start >= one.end:
        return False
    if one.end - one.start == 1 or other.end - other.start == 1:
        return other.has(one.start) if one.end - one.start == 1 else one.has(other.start)
    return one.blurred or other.blurred or not (one.start - other.start) % gcd(one.stride, other.stride)
