"""Floating-point formats of the guest, converted exactly."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

Real = Fraction | float
"""A float stands for what a fraction cannot: the zeros, the infinities and NaN."""


class Format(NamedTuple):
    size: int
    exponent_bits: int
    precision: int
    explicit_one: bool = False

    @property
    def _stored(self) -> int:
        return self.precision - (not self.explicit_one)

    @property
    def _bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    def decode(self, bits: int) -> Real:
        top = (1 << self.exponent_bits) - 1
        one = 1 << self.precision - 1
        sign = -1 if bits >> self._stored + self.exponent_bits & 1 else 1
        exponent, fraction = bits >> self._stored & top, bits & one - 1
        if exponent == top:
            return math.copysign(math.nan if fraction else math.inf, sign)
        if not exponent and not fraction:
            return math.copysign(0.0, sign)
        scale = Fraction(2) ** (max(exponent, 1) - self._bias - self.precision + 1)
        return sign * (fraction | (one if exponent else 0)) * scale

    def encode(self, value: Real | int) -> int:
        """Rounds to nearest, ties to even."""
        top = (1 << self.exponent_bits) - 1
        one = 1 << self.precision - 1
        if isinstance(value, float) and not math.isfinite(value):
            exponent, digits = top, one | (one >> 1 if math.isnan(value) else 0)
        elif not value:
            exponent, digits = 0, 0
        else:
            size = abs(Fraction(value))
            power = max(binary_exponent(size), 1 - self._bias)
            digits = round(size / Fraction(2) ** (power - self.precision + 1))
            if digits >> self.precision:
                digits, power = digits >> 1, power + 1
            exponent = power + self._bias if digits & one else 0
            if exponent >= top:
                exponent, digits = top, one
        head = is_negative(value) << self.exponent_bits | exponent
        return head << self._stored | digits & (1 << self._stored) - 1


HALF = Format(2, 5, 11)
SINGLE = Format(4, 8, 24)
DOUBLE = Format(8, 11, 53)
EXTENDED = Format(10, 15, 64, explicit_one=True)
QUAD = Format(16, 15, 113)


def binary_exponent(size: Fraction) -> int:
    """The floor of its logarithm to base 2."""
    power = size.numerator.bit_length() - size.denominator.bit_length()
    return power - (size < Fraction(2) ** power)


def is_negative(value: Real | int) -> bool:
    return math.copysign(1, value) < 0 if isinstance(value, float) else value < 0


def to_float(value: Real | int) -> float:
    try:
        return float(value)
    except OverflowError:
        return -math.inf if value < 0 else math.inf
