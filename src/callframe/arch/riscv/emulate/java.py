"""What RARS, which is written in Java, takes from Java's library."""

from __future__ import annotations

from decimal import Decimal

from callframe.machine.guest.values import signed

_MULTIPLIER = 0x5DEECE66D


def real_text(number: float) -> str:
    """3.0, 0.001, 1.0E-4, 1.0E7."""
    if number != number or abs(number) == float("inf"):
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[repr(number)]
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, exponent = f"{Decimal(repr(number)).normalize():e}".split("e")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


class Random:
    """The sequence that the specification of java.util.Random lays down."""

    def __init__(self, seed: int) -> None:
        self._state = seed ^ _MULTIPLIER

    def _bits(self, count: int) -> int:
        self._state = (self._state * _MULTIPLIER + 11) % (1 << 48)
        return self._state >> 48 - count

    def integer(self) -> int:
        return signed(self._bits(32), 32)

    def below(self, bound: int) -> int:
        if bound & (bound - 1) == 0:
            return bound * self._bits(31) >> 31
        # Draws from the last, incomplete run of `bound` numbers would favour small results.
        while (drawn := self._bits(31)) - drawn % bound + bound > 1 << 31:
            pass
        return drawn % bound

    def single(self) -> float:
        return self._bits(24) / (1 << 24)

    def double(self) -> float:
        return ((self._bits(26) << 27) + self._bits(27)) / (1 << 53)
