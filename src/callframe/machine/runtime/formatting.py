"""The format language of printf, as glibc reads it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

from callframe.machine.guest.floats import Real, is_negative, to_float
from callframe.machine.guest.memory import AddressSpace
from callframe.machine.guest.stops import Unsupported

_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0']*)(?P<width>\*|\d{0,10})(?:\.(?P<precision>\*|\d{0,10}))?"
    r"(?P<length>hh|ll|I64|[hlLjztq])?(?P<kind>.?)",
    re.DOTALL,
)
_SIGNED_LENGTHS = {"l": "l", "ll": "q", "q": "q", "L": "q", "j": "q", "I64": "q", "z": "w", "t": "w"}
_UNSIGNED = {"i": "u", "l": "L", "q": "Q", "w": "z"}
_NARROW = {"h": 16, "hh": 8}
_WIDEST = 1 << 20
_MOST_DIGITS = 5000


def integer_letter(length: str | None) -> str:
    return _SIGNED_LENGTHS.get(length or "", "i")


def _letters(conversion: re.Match[str]) -> str:
    kind, length = conversion["kind"], conversion["length"]
    stars = "i" * (conversion["width"], conversion["precision"]).count("*")
    if kind == "%":
        return ""
    if kind and kind in "diuoxXb":
        return stars + (integer_letter(length) if kind in "di" else _UNSIGNED[integer_letter(length)])
    if kind and kind in "fFeEgGaA":
        return stars + ("g" if length == "L" else "d")
    if kind in ("c", "s", "p") and not length:
        return stars + {"c": "i", "s": "s", "p": "p"}[kind]
    raise Unsupported(f"the runtime's printf does not know the conversion '{conversion[0]}'")


def formatted(memory: AddressSpace, template: bytes, take: Callable[[str], list[Any]]) -> bytes:
    """`take` is given the types of the arguments, as letters, and returns their values."""
    text = template.decode("latin-1")
    values = iter(take("".join(map(_letters, _CONVERSION.finditer(text)))))
    return _CONVERSION.sub(lambda conversion: _convert(conversion, values, memory), text).encode("latin-1")


def _convert(conversion: re.Match[str], values: Iterator[Any], memory: AddressSpace) -> str:
    kind, flags, given = conversion["kind"], conversion["flags"], conversion["precision"]
    if kind == "%":
        return "%"
    width = next(values) if conversion["width"] == "*" else int(conversion["width"] or 0)
    precision = -1 if given is None else next(values) if given == "*" else int(given or 0)
    if abs(width) > _WIDEST or (precision > _MOST_DIGITS and kind != "s"):
        raise Unsupported(
            f"'{conversion[0]}' asks printf for more than {_WIDEST:,} columns or {_MOST_DIGITS:,} digits"
        )
    value = next(values)
    lead, zeros = "", False
    if kind == "c":
        body = chr(value & 0xFF)
    elif kind == "s":
        body = (
            memory.string(value, precision if precision >= 0 else None).decode("latin-1")
            if value
            else "(null)"
        )
    elif kind == "p":
        body = f"{value:#x}" if value else "(nil)"
    elif kind in "diuoxXb":
        lead, body = _integer(value, kind, flags, precision, conversion["length"])
        zeros = precision < 0
    else:
        lead, body = _sign(is_negative(value), flags), real_text(abs(value), kind, precision, "#" in flags)
        zeros = body[0].isdigit()
        lead, body = (lead + body[:2], body[2:]) if zeros and kind in "aA" else (lead, body)
    if "-" in flags or width < 0:
        return (lead + body).ljust(abs(width))
    return lead + body.rjust(width - len(lead), "0") if zeros and "0" in flags else (lead + body).rjust(width)


def _sign(negative: bool, flags: str) -> str:
    return "-" if negative else "+" if "+" in flags else " " * (" " in flags)


def _integer(value: int, kind: str, flags: str, precision: int, length: str | None) -> tuple[str, str]:
    if bits := _NARROW.get(length or ""):
        value %= 1 << bits
        value -= (value >> bits - 1 << bits) * (kind in "di")
    digits = format(abs(value), "d" if kind in "diu" else kind) if value or precision else ""
    digits = digits.rjust(precision, "0")
    if kind in "di":
        return _sign(value < 0, flags), digits
    if "#" in flags and kind == "o":
        return "", digits if digits.startswith("0") else f"0{digits}"
    return f"0{kind}" if "#" in flags and value and kind != "u" else "", digits


def real_text(size: Real, kind: str, precision: int, keep_point: bool = False) -> str:
    """A number that is not negative, rounded exactly."""
    if isinstance(size, float) and not math.isfinite(size):
        text = str(size)
    elif kind in "aA":
        if precision >= 0:
            raise Unsupported("the runtime's printf takes no precision with %a")
        text = re.sub(r"\.?0*p", "p", to_float(size).hex()) if size else "0x0p+0"
    else:
        text = _decimal(Fraction(size), kind.lower(), 6 if precision < 0 else precision, keep_point)
    return text.upper() if kind.isupper() else text


def _decimal(size: Fraction, kind: str, precision: int, keep_point: bool) -> str:
    if kind == "f":
        return _fixed(size, precision, keep_point)
    significant = precision + 1 if kind == "e" else max(precision, 1)
    exponent = _exponent(size, significant)
    plain = kind == "g" and -4 <= exponent < significant
    scaled = size if plain else size / Fraction(10) ** exponent
    text = _fixed(scaled, significant - 1 - exponent * plain, keep_point)
    if kind == "g" and not keep_point and "." in text:
        text = text.rstrip("0").rstrip(".")
    return text if plain else f"{text}e{exponent:+03}"


def _exponent(size: Fraction, significant: int) -> int:
    """Of its leading digit, once it is rounded."""
    if not size:
        return 0
    exponent = math.floor(math.log10(size.numerator) - math.log10(size.denominator)) - 1
    while round(size / Fraction(10) ** (exponent - significant + 1)) >= 10**significant:
        exponent += 1
    return exponent


def _fixed(size: Fraction, places: int, keep_point: bool) -> str:
    digits = str(Decimal(round(size * 10**places))).rjust(places + 1, "0")  # str() of an int has a limit
    whole = len(digits) - places
    return digits[:whole] + "." * bool(places or keep_point) + digits[whole:]
