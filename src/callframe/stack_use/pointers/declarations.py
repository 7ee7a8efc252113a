"""What one input's DWARF says of its functions and variables. Corrupt DWARF says nothing."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from callframe.errors import CallframeError
from callframe.load.dwarf_entries import Entry, read_entries
from callframe.stack_use.pointers.types import UNKNOWN, VOID, Member, Signature, Type
from callframe.unwind.memory import Cursor

# Values of DW_TAG_*, DW_OP_*, DW_ATE_* and DW_LANG_*.
_ARRAY, _ENUMERATION, _PARAMETER, _MEMBER, _SUBROUTINE, _TYPEDEF = 0x01, 0x04, 0x05, 0x0D, 0x15, 0x16
_UNION, _ELLIPSIS, _INHERITANCE, _INLINED, _BASE, _SUBPROGRAM = 0x17, 0x18, 0x1C, 0x1D, 0x24, 0x2E
_VARIABLE, _BLOCK = 0x34, 0x0B
_RECORDS, _POINTERS, _QUALIFIERS = (0x02, 0x13, _UNION), (0x0F, 0x10, 0x42), (0x26, 0x35, 0x37, 0x47)
_ADDR, _PLUS_UCONST, _REG0, _BREG0, _REGX = 0x03, 0x23, 0x50, 0x70, 0x90
_FBREG, _CFA, _ADDRX = 0x91, 0x9C, 0xA1
_CONSTU, _MINUS, _LIT0, _STACK_VALUE = 0x10, 0x1C, 0x30, 0x9F
_REALS = (3, 4)
_C, _ASSEMBLY = (1, 2, 0x0C, 0x1D, 0x2C), 0x8001
_MOST_LINKS = 16
MALFORMED = (CallframeError, TypeError, ValueError, IndexError, RecursionError)


class Local(NamedTuple):
    """A variable or a parameter in one of its places."""

    name: str
    """After its source function, as `qsort.compare`."""
    type: Type
    start: int | None
    """The address from which it is there; None if it always is."""
    register: int | None
    """By DWARF's number. None stands for the CFA."""
    offset: int | None
    """None if it is in the register itself."""
    bias: int = 0
    """The variable is this much more than the register, as `container_of` leaves it."""


class Declarations:
    def __init__(self, sections: Mapping[str, bytes], records: dict[object, Type], mode_bits: int) -> None:
        """`records` has the structs of all inputs."""
        self._records = records
        self._types: dict[Entry, Type] = {}
        self._entries: dict[int, Entry] = {}
        self._defined: dict[str, Entry] = {}
        self._by_start: dict[int, list[Entry]] = {}
        self._by_name: dict[str, list[Entry]] = {}
        self._variables: dict[int, list[Entry]] = {}
        with suppress(*MALFORMED):
            self._entries = read_entries(sections)
        for entry in self._entries.values():
            with suppress(*MALFORMED):
                self._index(entry, mode_bits)

    def _index(self, entry: Entry, mode_bits: int) -> None:
        values = entry.values
        if entry.tag == _SUBPROGRAM:
            starts = entry.unit.range_starts(values["ranges"]) if "ranges" in values else []
            for start in starts or ([values["low_pc"]] if "low_pc" in values else []):
                self._by_start.setdefault(start & ~mode_bits, []).append(entry)
            if name := values.get("linkage_name") or values.get("name"):
                self._by_name.setdefault(name, []).append(entry)
        elif entry.tag in _RECORDS and "byte_size" in values and "name" in values:
            self._defined.setdefault(values["name"], entry)
        elif entry.tag == _VARIABLE and isinstance(place := values.get("location"), bytes) and place:
            cursor = Cursor(place, "a location", 1)
            if place[0] in (_ADDR, _ADDRX):
                is_plain = place[0] == _ADDR
                address = cursor.unsigned(entry.unit.word) if is_plain else entry.unit.address(cursor.uleb())
                if cursor.more and place[cursor.position] == _PLUS_UCONST:  # Clang merges variables.
                    cursor.skip(1)
                    address += cursor.uleb()
                if not cursor.more:
                    self._variables.setdefault(address, []).append(entry)

    def function_names(self) -> Collection[str]:
        """Of those that have code, had it, or are only declared."""
        return self._by_name.keys()

    def describes(self, start: int, names: Collection[str]) -> bool:
        return bool(self._functions(start, names))

    def _origins(self, entry: Entry) -> Iterator[Entry]:
        """A definition or an inlined copy leaves most attributes to the entries that it refers to."""
        for _ in range(_MOST_LINKS):
            yield entry
            link = entry.values.get("abstract_origin", entry.values.get("specification"))
            if link not in self._entries:
                return
            entry = self._entries[link]

    def _value(self, entry: Entry, name: str) -> Any:
        return next((each.values[name] for each in self._origins(entry) if name in each.values), None)

    def _name(self, entry: Entry) -> str:
        name = self._value(entry, "name")
        return name if isinstance(name, str) else ""

    def _type_of(self, owner: Entry, name: str = "") -> Type:
        """`name` is for a struct that has none."""
        reference = self._value(owner, "type")
        if reference not in self._entries:
            return VOID if reference is None else UNKNOWN
        return self._type(self._entries[reference], name)

    def _type(self, entry: Entry, name: str) -> Type:
        if entry not in self._types:
            self._types[entry] = UNKNOWN
            with suppress(*MALFORMED):
                self._types[entry] = self._read_type(entry, self._name(entry) or name)
        return self._types[entry]

    def _read_type(self, entry: Entry, name: str) -> Type:
        tag, size = entry.tag, int(entry.values.get("byte_size", 0))
        if tag == _TYPEDEF or tag in _QUALIFIERS:
            return self._type_of(entry, name)
        if tag in _POINTERS:
            return Type("pointer", entry.unit.word, "", lambda: [Member(0, "", self._type_of(entry))])
        if tag in (_BASE, _ENUMERATION):
            return Type("real" if entry.values.get("encoding") in _REALS else "integer", size)
        if tag == _SUBROUTINE:
            listed = [each for each in entry.children if each.tag == _PARAMETER]
            return Type("function", 0, "", lambda: self._members(listed, ""), self._signature(entry))
        if tag == _ARRAY:
            element = self._type_of(entry, name)
            for length in reversed([_length(each) for each in entry.children]):
                element = Type("array", length * element.size, "", [Member(0, "", element)].copy)
            return element
        if tag not in _RECORDS:
            return UNKNOWN
        if "byte_size" not in entry.values:
            return self._type(self._defined[name], name) if name in self._defined else UNKNOWN
        members = [each for each in entry.children if _is_stored(each)]
        # A struct without a tag goes by its members, so that two typedefs of it are one type.
        key = (self._name(entry), size, *((self._name(each), _offset(each)) for each in members))
        record = Type(
            "union" if tag == _UNION else "struct", size, name, lambda: self._members(members, name)
        )
        record = self._records.setdefault(key, record)
        return record

    def _members(self, members: Sequence[Entry], outer: str) -> list[Member]:
        named = [(each, self._name(each)) for each in members]
        return [
            Member(_offset(each), name, self._type_of(each, f"{outer}.{name}" if name else outer))
            for each, name in named
        ]

    def _signature(self, function: Entry) -> Signature | None:
        """None for the `int (...)` that stands for every virtual function."""
        *_, origin = self._origins(function)
        listed = [each for each in origin.children if each.tag in (_PARAMETER, _ELLIPSIS)]
        parameters = tuple(
            "..." if each.tag == _ELLIPSIS else self._type_of(each).class_name for each in listed
        )
        result = self._type_of(function).class_name
        if origin.unit.top.get("language") not in _C:
            return None if parameters == ("...",) else Signature(result, parameters)
        return Signature(result, parameters if self._value(function, "prototyped") else None)

    def _functions(self, start: int, names: Collection[str]) -> list[Entry]:
        """Linkers leave the records of dropped code behind at address 0, where firmware has live code."""
        found = self._by_start.get(start, [])
        stems = {each.partition(".")[0] for each in names}
        named = [each for each in found if {self._name(each), self._value(each, "linkage_name")} & stems]
        return named or (found if start else [])

    def signatures(self, start: int | None, names: Collection[str]) -> list[Signature]:
        """By its definitions, and by the declarations of the other names that it has."""
        found = [] if start is None else self._functions(start, names)
        own = {each for entry in found for each in (self._name(entry), self._value(entry, "linkage_name"))}
        found = found + [
            each for name in sorted(names) if name not in own for each in self._by_name.get(name, ())
        ]
        # An assembler describes its functions too, but knows nothing of their types.
        typed = (each for each in found if each.unit.top.get("language") != _ASSEMBLY)
        return list(dict.fromkeys(filter(None, map(self._signature, typed))))

    def most_words(self, start: int, names: Collection[str]) -> int | None:
        """How many words its arguments can take, with padding and a hidden pointer; None for any number."""
        found = self._functions(start, names)
        if len(found) != 1 or found[0].unit.top.get("language") not in _C:
            return None
        *_, origin = self._origins(found[0])
        listed = [each for each in origin.children if each.tag in (_PARAMETER, _ELLIPSIS)]
        sizes, word = [self._type_of(each).size for each in listed], origin.unit.word
        result = self._type_of(origin)
        hidden = result.size > word or result.is_record or result is UNKNOWN
        return hidden + sum(1 if each <= word else each // word + 2 for each in sizes) if all(sizes) else None

    def result(self, start: int, names: Collection[str]) -> Type:
        found = [each for each in self._functions(start, names) if each.unit.top.get("language") != _ASSEMBLY]
        return self._type_of(found[0]) if len(found) == 1 else UNKNOWN

    def variable(self, address: int, names: Collection[str]) -> tuple[str, Type] | None:
        stems = {part for each in names for part in each.split(".")}
        found = self._variables.get(address, [])
        named = [each for each in found if self._name(each) in stems] or (found if address else [])
        return next(((self._name(each), self._type_of(each, self._name(each))) for each in named), None)

    def locals(self, start: int, names: Collection[str]) -> list[Local]:
        found: list[Local] = []
        with suppress(*MALFORMED):
            for function in self._functions(start, names):
                base = function.values.get("frame_base")
                found += self._declared(
                    function, self._name(function), base if isinstance(base, bytes) else b""
                )
        return found

    def _declared(
        self, scope: Entry, owner: str, frame_base: bytes, first: int | None = None
    ) -> Iterator[Local]:
        if "low_pc" in scope.values or "ranges" in scope.values:
            values = scope.values
            first = (
                values["low_pc"]
                if "low_pc" in values
                else next(iter(scope.unit.range_starts(values["ranges"])), None)
            )
        for entry in scope.children:
            location = entry.values.get("location")
            if entry.tag in (_BLOCK, _INLINED):
                inner = self._name(entry) if entry.tag == _INLINED else owner
                yield from self._declared(entry, inner, frame_base, first)
            elif entry.tag in (_VARIABLE, _PARAMETER) and location is not None:
                name = self._name(entry)
                kind, is_parameter = self._type_of(entry, name), entry.tag == _PARAMETER
                if isinstance(location, bytes):
                    # Only a parameter is known to be in its one register where its scope starts.
                    if (place := _place(location, frame_base)) and (is_parameter or place[1] is not None):
                        start = first if place[1] is None else None
                        yield Local(f"{owner}.{name}", kind, start, *place)
                elif kind.kind == "pointer" or (is_parameter and scope.tag == _SUBPROGRAM) or kind.callbacks:
                    for start, expression in entry.unit.locations(location):
                        if place := _place(expression, frame_base):
                            yield Local(f"{owner}.{name}", kind, start, *place)
                        elif kind.kind == "pointer" and (derived := _derived(expression)):
                            yield Local(f"{owner}.{name}", kind, start, derived[0], None, derived[1])


def _is_stored(member: Entry) -> bool:
    return member.tag in (_MEMBER, _INHERITANCE) and not member.values.keys() & {"declaration", "bit_size"}


def _offset(member: Entry) -> int:
    place = member.values.get("member_location", 0)
    if isinstance(place, bytes) and place[:1] == bytes([_PLUS_UCONST]):
        return Cursor(place, "a location", 1).uleb()
    return place if isinstance(place, int) else 1 << 32  # A virtual base, whose place varies.


def _length(subrange: Entry) -> int:
    """0 where it is not fixed."""
    count, last = subrange.values.get("count"), subrange.values.get("upper_bound")
    return count if isinstance(count, int) else last + 1 if isinstance(last, int) else 0


def _derived(expression: bytes) -> tuple[int, int] | None:
    """A register and what is added to it, if the expression computes the value in that way."""
    if len(expression) < 3 or not _BREG0 <= expression[0] < _REGX or expression[-1] != _STACK_VALUE:
        return None
    cursor = Cursor(expression[:-1], "a location", 1)
    bias = cursor.sleb()
    if cursor.more:
        operation = cursor.byte()
        if operation not in (_CONSTU, *range(_LIT0, _REG0)):
            return None
        bias -= cursor.uleb() if operation == _CONSTU else operation - _LIT0
        if cursor.data[cursor.position :] != bytes([_MINUS]):
            return None
    return expression[0] - _BREG0, bias


def _place(expression: bytes, frame_base: bytes) -> tuple[int | None, int | None] | None:
    """A register and an offset, if the expression is that simple."""
    if not expression:
        return None
    operation, cursor = expression[0], Cursor(expression, "a location", 1)
    place: tuple[int | None, int | None] | None = None
    if _REG0 <= operation < _BREG0 or operation == _REGX:
        place = cursor.uleb() if operation == _REGX else operation - _REG0, None
    elif _BREG0 <= operation < _REGX:
        place = operation - _BREG0, cursor.sleb()
    elif operation == _CFA:
        place = None, 0
    elif operation == _FBREG and (base := _place(frame_base, b"")):
        place = base[0], (base[1] or 0) + cursor.sleb()
    return None if cursor.more else place
