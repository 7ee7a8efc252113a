"""Operations on values. Derived bases are interned, so that the same computation gives the same value."""

from __future__ import annotations

from collections.abc import Hashable
from math import gcd
from typing import Any, NamedTuple

from callframe.analysis.code.view import Code
from callframe.analysis.domain.state import Comparison
from callframe.analysis.domain.values import CLOBBERED, CLOBBERED_COPY, Base, Kind, Place, Value, misalignment
from callframe.arch.effects import ABOVE, EQUAL, GREATER

_LARGEST_STEP = 1 << 64
_SMALLEST_ADDRESS = 0x400
_LOW_MASKS = {0xFF: 1, 0xFFFF: 2, 0xFFFFFFFF: 4}
VECTOR_PARTS = 8
"""A predicate takes a bit for each byte of a vector."""
_SHORTEST_PART = 2
_LARGEST_BOUND = 1 << 32
"""A wider mask only mirrors the width of a type."""
_LARGEST_FIELD = 1 << 12
_SHIFTABLE = frozenset({"number", "table"})


class Numbers(NamedTuple):
    """`offset` plus a multiple of `step` from 0 to `limit`."""

    step: int = 1
    limit: int | None = None
    offset: int = 0
    checked: bool = False


_ANY_NUMBER = Numbers()


def _alignment(number: int) -> int:
    return number & -number if number else _LARGEST_STEP


def _core(value: Value) -> Value:
    while isinstance(value, tuple) and value[0].kind == "narrowed" and value[1] == 0:
        value = value[0].parent
    return value


class Arithmetic:
    """One for each run over a function. With `symbolic`, it keeps apart more values that it cannot know."""

    def __init__(self, code: Code, grain: int, *, symbolic: bool) -> None:
        self.code = code
        self.symbolic = symbolic
        self.word = code.cpu.word
        self.mask = (1 << 8 * self.word) - 1
        self._sign = 1 << (8 * self.word - 1)
        self._grain = grain
        self._bases: dict[Hashable, Base] = {}
        self._lowest_address = max(code.low, min(code.first_start, _SMALLEST_ADDRESS))
        self.taken: set[int] = set()
        """The addresses that the function has formed."""
        self._relative = self.taken if code.program.position_independent else ()
        self.variant = 0
        """Tells apart the blocks at one address, so that a loop does not take an old value for a new one."""
        self.relations: dict[Comparison, int] = {}
        """Those of the state at hand."""

    def intern(self, kind: Kind, **fields: Any) -> Base:
        key = (kind, *fields.items())
        base = self._bases.get(key)
        if base is None:
            base = self._bases[key] = Base(kind, **{"width": self.word, **fields})
        return base

    def signed(self, number: int) -> int:
        return ((number + self._sign) & self.mask) - self._sign

    def is_address(self, number: int) -> bool:
        """Where an image starts at 0, a small number is one only if it points at data among the code.

        Or if it was formed from pc, as all are in position-independent code.
        """
        return self._lowest_address <= number <= self.code.high and (
            number >= _SMALLEST_ADDRESS or number in self._relative or not self.code.is_code(number)
        )

    def numbers(self, value: Value) -> Numbers:
        """What is known of a value as a number."""
        if value is None:
            return _ANY_NUMBER
        if isinstance(value, int):
            return Numbers(_LARGEST_STEP, 0, self.signed(value))
        base, offset = value
        if self.relations and base.exact and (found := self._compared(value) or self._shifted(value)):
            return found
        if base.kind == "table":
            return self._entries(base, offset)
        if base.stack or (base.step == 1 and base.limit is None):
            return Numbers(1, None, offset) if offset and self.is_address(offset & self.mask) else _ANY_NUMBER
        return Numbers(base.step, base.limit, offset, base.checked)

    def _compared(self, value: Place) -> Numbers | None:
        core, (base, offset) = _core(value), value
        best = None
        for (left, right, size), relation in self.relations.items():
            if (
                isinstance(right, int)
                and (left == core or (isinstance(left, tuple) and left[0].parent and _core(left) == core))
                and right < 1 << (8 * size - 1)
            ):
                seen = min(size, left[0].width) if isinstance(left, tuple) else size
                wider = seen < min(base.width, 4) and (base.limit is None or base.limit >> 8 * seen)
                if wider or (relation & ABOVE and relation & GREATER):
                    continue
                limit = right if relation & EQUAL else right - 1
                if limit >= 0 and (best is None or best.limit is None or limit < best.limit):
                    best = Numbers(gcd(base.step, offset), limit, 0, not relation & ABOVE)
        return best

    def _shifted(self, value: Place) -> Numbers | None:
        """What a comparison shows of a value that is a little more than the one compared."""
        base, offset = value
        if base.stack or base.limit is not None or not 0 <= offset < _SMALLEST_ADDRESS:
            return None
        if offset and (found := self._compared((base, 0))):
            return found._replace(offset=offset, checked=False)
        core = _core((base, 0))
        for left, _, _ in self.relations:
            other = _core(left)
            if isinstance(core, tuple) and isinstance(other, tuple) and other[0] is core[0]:
                found = self._compared(other) if 0 < core[1] - other[1] < _SMALLEST_ADDRESS else None
                if found and found.limit is not None:
                    return Numbers(base.step, found.limit + core[1] - other[1], offset)
        return None

    def as_compared(self, value: Value, relations: dict[Comparison, int]) -> Value:
        """The set of numbers to which these relations confine a value, before it meets another."""
        if not relations or not isinstance(value, tuple) or not value[0].exact or value[0].stack:
            return value
        self.relations = relations
        found = self._compared(value) or self._shifted(value)
        return self.number(*found) if found else value

    def _entries(self, table: Base, offset: int) -> Numbers:
        """The range of a table of small numbers, such as the one that MSVC puts before a jump table."""
        if table.width > 2 or table.signed:
            return Numbers()
        if table.checked and table.limit is not None and table.limit // table.step < 1 << 12:
            places = range(table.address, table.address + table.limit + 1, table.step)
            return Numbers(1, max(self.code.read(place, table.width) or 0 for place in places), offset, True)
        return Numbers(1, (1 << 8 * table.width) - 1, offset)

    def number(self, step: int, limit: int | None, offset: int = 0, checked: bool = False) -> Value:
        if limit is not None and not 0 <= limit <= self.mask >> 1:
            limit = None
        if step == 1 and limit is None and not self.is_address(offset & self.mask):
            return None
        key = (step, limit, checked and limit is not None)
        base = self._bases.get(key)
        if base is None:
            base = self._bases[key] = Base("number", self.word, step=step, limit=limit, checked=key[2])
        return base, offset

    def somewhere(self, place: Place, step: int) -> Place:
        """`place`, moved by an unknown multiple of `step`."""
        residue = misalignment(place, self._grain) if step % self._grain == 0 else None
        return self.intern("somewhere", step=1 if residue is None else self._grain), residue or 0

    def symbol(self, value: Value, address: int, register: int) -> Value:
        """The value, told apart from all others if it was not yet."""
        if value is not None and (isinstance(value, int) or value[0].kind != "number"):
            return value
        kind, offset = value or (None, 0)
        key = (address, register, self.variant, kind)
        base = self._bases.get(key)
        if base is None:
            step, limit, _, checked = self.numbers(value)
            base = self._bases[key] = Base(
                "symbol", self.word, address=address, step=step, limit=limit, checked=checked
            )
        return base, offset

    def vector_lengths(self, factor: int) -> Value:
        """So many of the parts into which a vector's length is divided."""
        if factor == 0:
            return 0
        longest = self.code.cpu.longest_vector
        unit = self.intern("symbol", step=_SHORTEST_PART, limit=longest and longest // VECTOR_PARTS)
        limit = unit.limit * factor if unit.limit and factor > 0 else None
        return self.intern(
            "scaled", unit=unit, factor=factor, step=_SHORTEST_PART * _alignment(factor), limit=limit
        ), 0

    def add_constant(self, value: Value, amount: int) -> Value:
        """The value plus a signed constant."""
        if isinstance(value, tuple):
            base = value[0]
            if base.exact:
                if (
                    amount >= self._lowest_address
                    and not base.stack
                    and not base.must_be_restored
                    and self.is_address(amount)
                ):
                    step, limit, offset, checked = self.numbers(value)
                    return self.number(step, limit, offset + amount, checked)
                return base, ((value[1] + amount + self._sign) & self.mask) - self._sign
            if base.stack:
                return base, (value[1] + amount) % base.step
            if base.kind in _SHIFTABLE:
                return base, self.signed(value[1] + amount)
            if base.kind == "choice" and not amount:
                return value
        elif value is not None:
            return (value + amount) & self.mask
        return self.number(1, None, amount) if self.is_address(amount & self.mask) else None

    def add(self, left: Value, right: Value) -> Value:
        if isinstance(right, int):
            return self.add_constant(left, self.signed(right))
        if isinstance(left, int):
            return self.add_constant(right, self.signed(left))
        if right is not None and (
            left is None or right[0].stack or (right[0].must_be_restored and not left[0].stack)
        ):
            left, right = right, left
        if left is None:
            return None
        base = left[0]
        if right is not None and right[0].exact and not right[0].stack:
            if base.kind == "realigned" and base.parent and _is_its_remainder(right[0], base):
                return self.add_constant(base.parent, left[1] + right[1])
            unit, factor = _terms(right[0])
            if base.kind == "scaled" and unit is base.unit:
                return self.add_constant(self.vector_lengths(base.factor + factor), left[1] + right[1])
            if base.must_be_restored or (base.stack and (unit is base.unit or factor < 0)):
                return self.add_constant(self._less(left, unit, -factor, None), right[1])
        second = self.numbers(right)
        if base.stack:
            return self.somewhere((base, left[1] + second.offset), second.step)
        first = self.numbers(left)
        limit = None if first.limit is None or second.limit is None else first.limit + second.limit
        return self.number(gcd(first.step, second.step), limit, self.signed(first.offset + second.offset))

    def subtract(self, left: Value, right: Value) -> Value:
        if isinstance(right, int):
            return self.add_constant(left, -self.signed(right))
        if isinstance(left, tuple) and right is not None and left[0].exact and right[0].exact:
            if left[0] is right[0]:
                return (left[1] - right[1]) & self.mask
            if (
                right[0].kind == "masked"
                and right[0].parent
                and right[0].parent[0] is left[0]
                and left[0].stack
            ):
                # Taking away the remainder is another way to round down.
                rounded = self._round_down(right[0].parent, right[0].factor + 1)
                return self.add_constant(rounded, left[1] - right[0].parent[1] - right[1])
            if (left[0].stack or left[0].must_be_restored) and not right[0].stack:
                amount = self.numbers(right)
                limit = None if amount.limit is None else amount.limit + amount.offset - right[1]
                return self.add_constant(self._less(left, *_terms(right[0]), limit), -right[1])
        if right is not None and right[0].stack:
            return None
        if isinstance(left, int) and (amount := self.numbers(right)).limit is not None:
            # Unrolled code is entered so many pieces before its end.
            least = self.signed(left) - amount.offset - amount.limit
            if least >= 0 and right and right[0].kind != "table" and right[0].unit is None:
                return self.number(amount.step, amount.limit, least, amount.checked)
        return self.add(left, self.multiply(right, -1))

    def _less(self, place: Place, unit: Base, factor: int, limit: int | None) -> Value:
        """`place - factor * unit`, in a form that adding the same amount undoes."""
        base, offset = place
        if base.unit is unit and base.parent is not None:
            place, factor = base.parent, factor + base.factor
        else:
            offset = 0
        if factor == 0:
            return place[0], place[1] + offset
        if not base.stack:
            return self.intern("sum", parent=place, unit=unit, factor=factor, must_be_restored=True), offset
        step = gcd(place[0].step, unit.step * abs(factor))
        if not unit.address and unit.kind == "symbol" and unit.limit:
            limit = unit.limit * factor  # The length of a vector.
        if factor < 0 or not base.exact:
            return self.somewhere((place[0], place[1] + offset), step)
        residue = (place[0].residue + place[1]) % step
        return self.intern(
            "alloca", parent=place, unit=unit, factor=factor, step=step, residue=residue, limit=limit
        ), offset

    def multiply(self, value: Value, factor: int) -> Value:
        if isinstance(value, int):
            return (value * factor) & self.mask
        if factor == 1:
            return value
        if value is not None and value[0].kind == "scaled":
            return self.add_constant(self.vector_lengths(value[0].factor * factor), value[1] * factor)
        if (
            value is not None
            and value[0].kind == "shifted"
            and (value[0].factor, 0) == (factor, value[1])
            and value[0].parent
        ):
            return self._round_down(value[0].parent, factor)
        step, limit, offset, checked = self.numbers(value)
        if factor < 0 and (entries := self._scaled_entries(value, factor)):
            return self.intern("number", step=_alignment(factor), unit=entries), 0
        if factor <= 0:
            return self.number(_alignment(step * factor), None, offset * factor) if factor else 0
        if limit is not None and -limit <= offset < 0:
            # What is scaled is an index or a size, and not negative by then.
            limit, offset = limit + offset - offset % step, offset % step
        limit = None if limit is None else limit * factor
        if entries := self._scaled_entries(value, factor):
            return self.intern("number", step=step * factor, limit=limit, checked=checked, unit=entries), 0
        return self.number(min(step * factor, _LARGEST_STEP), limit, self.signed(offset * factor), checked)

    def as_index(self, value: Value) -> Value:
        """What indexes a table of bytes is not negative, as little as what is scaled."""
        if isinstance(value, tuple) and value[0].kind in ("number", "symbol", "masked") and value[1] < 0:
            step, limit, offset, checked = self.numbers(value)
            if limit is not None and -limit <= offset < 0:
                return self.number(step, limit + offset - offset % step, offset % step, checked)
        return value

    def _scaled_entries(self, value: Place | None, factor: int) -> Base | None:
        """As an index, a table's entry is a range. As a distance, it is each entry times the factor."""
        if (
            value is None
            or value[0].kind != "table"
            or value[1]
            or (value[0].width >= self.word and factor > 0)
        ):
            return None
        fields = {
            name: getattr(value[0], name)
            for name in ("width", "signed", "address", "step", "limit", "checked")
        }
        return self.intern("table", factor=factor, **fields)

    def bitwise_or(self, value: Value, bits: Value) -> Value:
        """Compilers set bits of an aligned address where they could add."""
        if not isinstance(bits, int) or value is None:
            return None
        if isinstance(value, int):
            return value | bits
        if not value[0].stack or bits >= _LARGEST_FIELD:
            return None
        low = misalignment(value, 1 << bits.bit_length())
        return self.somewhere(value, 1) if low is None else self.add_constant(value, (low | bits) - low)

    def shift_right(self, value: Value, count: int) -> Value:
        if isinstance(value, int):
            return value >> count
        if value is not None and value[0].stack and value[0].exact:
            return self.intern("shifted", parent=value, factor=1 << count), 0
        if (
            value is not None
            and value[0].kind == "scaled"
            and value[0].factor % (1 << count) == 0 == value[1]
        ):
            return self.vector_lengths(value[0].factor >> count)
        step, limit, offset, checked = self.numbers(value)
        exact = step % (1 << count) == 0
        if exact and limit is not None:
            return self.number(step >> count, limit >> count, self.signed(offset) >> count, checked)
        step = gcd(step, offset) >> count if exact else 1
        if (limit is None or offset < 0) and self.mask >> count < _LARGEST_FIELD:
            return self.number(step or 1, self.mask >> count)
        return self.number(step or 1, None if limit is None or offset < 0 else (limit + offset) >> count)

    def bitwise_and(self, value: Value, mask: Value) -> Value:
        if isinstance(value, int):
            if isinstance(mask, int):
                return value & mask
            value, mask = mask, value
        if not isinstance(mask, int):
            return value if value == mask else None
        if mask in _LOW_MASKS:
            return self.narrow(value, _LOW_MASKS[mask])
        bits, lowest = self.signed(mask), _alignment(mask)
        if isinstance(value, tuple) and value[0].stack and bits < 0:
            return self._round_down(value, lowest) if bits == -lowest else self.somewhere(value, 1)
        if (
            isinstance(value, tuple)
            and value[0].stack
            and value[0].exact
            and bits + 1 == _alignment(bits + 1)
        ):
            known = misalignment(value, bits + 1)
            return (
                (self.intern("masked", parent=value, factor=bits, limit=bits), 0) if known is None else known
            )
        step, limit, offset, _ = self.numbers(value)
        limit = None if limit is None or offset < 0 else limit + offset
        if bits >= 0:
            limit = min(bits, limit) if limit is not None else bits if bits < _LARGEST_BOUND else None
        step = max(lowest, _alignment(gcd(step, offset)))
        if limit is not None:
            limit -= limit % step
        if self.symbolic and isinstance(value, tuple) and value[0].exact:
            return self.intern("masked", parent=value, factor=bits, step=step, limit=limit), 0
        return self.number(step, limit)

    def _round_down(self, place: Place, alignment: int) -> Value:
        base, offset = place
        known = misalignment(place, alignment)
        if known is not None:
            return self.add_constant(place, -known)
        if not base.exact:
            return self.intern("somewhere", step=self._grain if alignment % self._grain == 0 else 1), 0
        gap = alignment - base.step + (base.residue + offset) % base.step
        return self.intern("realigned", parent=place, step=alignment, limit=gap), 0

    def exclusive_or(self, left: Value, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int):
            return left ^ right
        if left is None or right is None:
            return None
        bases = [each[0] for each in (left, right) if isinstance(each, tuple)]
        if not all(base.exact for base in bases) or not any(base.must_be_restored for base in bases):
            return None
        members = _members(left) ^ _members(right)
        if len(members) < 2:
            return next(iter(members), 0)
        return (self.intern("mixed", members=members, must_be_restored=True), 0) if len(members) < 5 else None

    def narrow(self, value: Value, size: int, signed: bool = False) -> Value:
        """The low `size` bytes of a value, extended."""
        if value is None:
            return self.number(1, (1 << 8 * size) - 1) if size < 4 and not signed else None
        if isinstance(value, int):
            sign = signed << (8 * size - 1)
            return (((value & ((1 << 8 * size) - 1)) ^ sign) - sign) & self.mask
        base, offset = value
        if (
            value is CLOBBERED
            or value is CLOBBERED_COPY
            or (base.width <= size and not signed and not base.signed and not offset)
        ):
            return value
        if size >= self.word and base.width <= self.word:
            return value
        if base.kind == "table":
            if offset == 0 and base.width == size:
                fields = {
                    "address": base.address,
                    "step": base.step,
                    "limit": base.limit,
                    "checked": base.checked,
                }
                return self.intern("table", width=size, signed=signed, **fields), 0
            return value if base.width <= size else None
        if (
            base.exact
            and not base.stack
            and (self.symbolic or (not offset and (base.watched or base.must_be_restored)))
        ):
            return self._narrowed(value, size, signed)
        step, limit, offset, checked = self.numbers(value)
        if limit is not None and limit + offset < 1 << (8 * size - signed):
            return self.number(step, limit, offset, checked)
        step = gcd(step, offset, 1 << 8 * size)
        return self.number(step, (1 << 8 * size) - 1 if size < 4 and not signed else None)

    def _narrowed(self, value: Place, size: int, signed: bool) -> Value:
        base, offset = value
        if base.limit is not None and offset >= 0 and base.limit + offset < 1 << (8 * size - signed):
            return value
        if base.kind == "narrowed" and not offset and base.parent is not None and size <= base.width:
            return self.narrow(base.parent, size, signed)
        key = (value, size, signed)
        narrowed = self._bases.get(key)
        if narrowed is None:
            narrowed = self._bases[key] = Base(
                "narrowed",
                size,
                parent=value,
                signed=signed,
                step=gcd(base.step, offset, 1 << 8 * size),
                limit=(1 << 8 * size) - 1 if size < 4 and not signed else None,
                watched=base.watched and not offset,
                must_be_restored=base.must_be_restored,
            )
        return narrowed, 0


def _is_its_remainder(bits: Base, rounded: Base) -> bool:
    return bits.kind == "masked" and (bits.parent, bits.factor + 1) == (rounded.parent, rounded.step)


def _terms(base: Base) -> tuple[Base, int]:
    return (base.unit, base.factor) if base.kind == "scaled" and base.unit is not None else (base, 1)


def _members(value: Value) -> frozenset[Value]:
    mixed = isinstance(value, tuple) and value[0].kind == "mixed" and not value[1]
    return value[0].members if mixed and isinstance(value, tuple) else frozenset([value])
