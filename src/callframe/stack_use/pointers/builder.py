"""Makes expressions, and folds what is constant."""

from __future__ import annotations

from operator import and_, or_, xor

from callframe.arch.effects import Op
from callframe.stack_use.pointers.image import Image
from callframe.stack_use.pointers.values import Value

ANY_NUMBER = Value("multiple", 1)
_BITWISE = {Op.AND: and_, Op.OR: or_, Op.XOR: xor}
_NEAR, _FAR = 1 << 12, 1 << 16
_WIDEST_FIELD = 1 << 24
"""A mask below this leaves a number, and not an address."""


def signed(number: int, size: int) -> int:
    sign = 1 << 8 * size - 1
    return ((number & 2 * sign - 1) ^ sign) - sign


def _scaled(value: Value) -> tuple[Value, int]:
    return (value.operands[0], value.number) if value.kind == "product" else (value, 1)


def _is_only_moved_or_tested(op: Op, left: Value, right: Value) -> bool:
    """An offset, a tag or an alignment is followed. A few low bits give no address away."""
    if op == Op.SUBTRACT:
        return right.kind == "constant" and abs(right.number) < _NEAR
    masks = (each.number for each in (left, right) if each.kind == "constant")
    return op in _BITWISE and any(abs(each) < _NEAR for each in masks) and op != Op.XOR


class Builder:
    def __init__(self, image: Image) -> None:
        self._image, self._word = image, image.word
        self.scrambled: list[Value] = []
        """The operands of arithmetic that is not followed, but that other arithmetic may undo."""
        self.distances: list[tuple[int, int]] = []
        """The constants of which one is taken from the other."""
        self.leaps: list[tuple[Value, int]] = []
        """What is moved further than to any field, and by how much."""
        self.immediates: set[int] = set()
        """The constants that one instruction spells out."""
        self.derived: set[int] = set()
        """Those that come about in any other way."""

    def constant(self, number: int) -> Value:
        self.derived.add(number := signed(number, self._word))
        return Value("constant", number)

    def immediate(self, number: int) -> Value:
        self.immediates.add(number := signed(number, self._word))
        return Value("constant", number)

    def offset(self, value: Value, number: int) -> Value:
        if not number:
            return value
        if abs(number) >= _FAR and value.kind != "place":
            self.leaps.append((value, number))
            if value.kind == "constant" and abs(value.number) >= _FAR:
                self.leaps.append((self.constant(number), value.number))
        if value.kind == "constant":
            return self.constant(value.number + number)
        if value.kind in ("place", "offset"):
            return Value(value.kind, value.number + number, value.operands)
        return Value("offset", number, (value,))

    def sum(self, left: Value, right: Value, sign: int = 1) -> Value:
        if right.kind == "constant":
            return self.offset(left, sign * right.number)
        if left.kind == "constant" and sign > 0:
            return self.offset(right, left.number)
        (one, first), (other, second) = _scaled(left), _scaled(right)
        # This is how a compiler multiplies by the size of a record.
        return self.product(one, first + sign * second) if one is other else Value("sum", sign, (left, right))

    def product(self, value: Value, factor: int) -> Value:
        if value.kind == "constant" or not factor:
            return self.constant(value.number * factor)
        value, earlier = _scaled(value)
        if value.kind == "shifted" and earlier * factor == 1 << value.number:
            return Value("mixed", 0, value.operands)
        return value if earlier * factor == 1 else Value("product", earlier * factor, (value,))

    def narrowed(self, value: Value, size: int, *, signed: bool) -> Value:
        if size >= self._word:
            return value.operands[0] if value.kind == "words" and size == self._word else value
        if value.kind == "constant":
            low = value.number & (1 << 8 * size) - 1
            return self.constant(low - (low >> 8 * size - 1 << 8 * size) * signed)
        # Half a register holds an address where a program is linked low.
        return value if size >= 4 else Value("piece", size, (value,))

    def binary(self, op: Op, left: Value, right: Value) -> Value:
        if op == Op.SUBTRACT and left.kind == right.kind == "constant":
            self.distances.append((left.number, right.number))
        elif not _is_only_moved_or_tested(op, left, right):
            self.scrambled += (left, right)
        if op == Op.SUBTRACT:
            return self.sum(left, right, -1)
        if op == Op.SHIFT_RIGHT:
            if right.kind != "constant" or not 0 <= right.number < 8 * self._word:
                return ANY_NUMBER
            if left.kind == "constant":
                return self.constant((left.number & (1 << 8 * self._word) - 1) >> right.number)
            if left.kind == "product" and not left.number % (1 << right.number):  # An extension, and a scale.
                return Value("multiple", abs(left.number) >> right.number)
            return Value("shifted", right.number, (left,))
        if left.kind == "constant":
            left, right = right, left
        if op == Op.MULTIPLY:
            return self.product(left, right.number) if right.kind == "constant" else ANY_NUMBER
        if right.kind != "constant":
            return Value("mixed", 0, (left, right))
        if left.kind == "constant":
            return self.constant(_BITWISE[op](left.number, right.number))
        if op == Op.AND and 0 <= right.number < _WIDEST_FIELD:
            is_bytes = right.number in (0xFF, 0xFFFF)
            bytes_kept = right.number.bit_length() // 8
            return (
                Value("piece", bytes_kept, (left,))
                if is_bytes
                else Value("multiple", right.number & -right.number)
            )
        return Value("mixed", 0, (left,))

    def literal(self, address: Value, size: int) -> Value | None:
        """What a load from the GOT or a literal pool gives."""
        place = address.number & (1 << 8 * self._word) - 1
        if address.kind != "constant" or size != self._word:
            return None
        return self.constant(self._image.initial_word(place)) if self._image.is_literal(place) else None
