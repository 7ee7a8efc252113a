"""The format language of scanf, and the numbers that strtol and strtod read."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from callframe.machine.guest.console import Console
from callframe.machine.guest.floats import Real
from callframe.machine.guest.passing import to_bytes
from callframe.machine.guest.scalars import scalar
from callframe.machine.guest.stops import Unsupported
from callframe.machine.runtime.formatting import integer_letter
from callframe.machine.runtime.host import Host

_DIRECTIVE = re.compile(
    rb"%(?P<skip>\*)?(?P<width>\d{0,9})(?P<length>hh|ll|I64|[hlLjzt])?(?P<kind>\[\^?\]?[^\]]*\]|.?)|\s+|.",
    re.DOTALL,
)
_REAL = re.compile(
    rb"\s*([-+]?)((?:\d{1,800}\.?\d{0,800}|\.\d{1,800})(?:e[-+]?\d{1,4})?|inf(?:inity)?|nan)", re.I
)
_BASES = {b"d": 10, b"u": 10, b"i": 0, b"o": 8, b"x": 16, b"X": 16, b"p": 16}
_DIGITS = b"0123456789abcdefghijklmnopqrstuvwxyz"
_LONGEST_NUMBER = 2000


def leading_integer(text: bytes, base: int) -> tuple[int, int]:
    """The number at the start of `text`, and how many bytes it takes: none where there is no number."""
    start = re.match(rb"\s*([-+]?)(0x(?=[0-9a-f]))?" if base in (0, 16) else rb"\s*([-+]?)()", text, re.I)
    assert start is not None
    base = base or (16 if start[2] else 8 if text[start.end() :].startswith(b"0") else 10)
    digits = 2 <= base <= len(_DIGITS) and re.match(
        b"[%s]{1,2000}" % _DIGITS[:base], text[start.end() :], re.I
    )
    return (int(start[1] + digits[0], base), start.end() + digits.end()) if digits else (0, 0)


def leading_real(text: bytes) -> tuple[Real, int]:
    found = _REAL.match(text)
    if found is None:
        return 0.0, 0
    sign, digits = -1 if found[1] == b"-" else 1, found[2].decode()
    size = float(digits) if digits.isalpha() else Fraction(digits)
    return sign * size or math.copysign(0.0, sign), found.end()


def scan(host: Host, source: Console, template: bytes, take: Callable[[str], list[Any]]) -> int:
    directives = list(_DIRECTIVE.finditer(template))
    wanted = sum(each["kind"] not in (None, b"%") and not each["skip"] for each in directives)
    targets, assigned = iter(take("p" * wanted)), 0
    for directive in directives:
        kind = directive["kind"]
        if directive[0].isspace() or (kind and kind[:1] not in b"c["):
            while source.peek().isspace():
                source.read(1)
        if directive[0].isspace():
            continue
        if not source.peek():
            return assigned or -1
        if kind in (None, b"%"):
            if source.peek() != directive[0][-1:]:
                break
            source.read(1)
            continue
        data = _field(host, source, directive)
        if data is None:
            break
        if not directive["skip"]:
            host.memory.write(next(targets), data)
            assigned += 1
    return assigned


def _field(host: Host, source: Console, directive: re.Match[bytes]) -> bytes | None:
    kind, width = directive["kind"], int(directive["width"] or 0)
    length = (directive["length"] or b"").decode()
    if kind == b"c":
        return source.read(width or 1)
    if kind == b"s" or kind.startswith(b"["):
        text = bytearray()
        while (not width or len(text) < width) and (byte := source.peek()) and _accepts(kind, byte):
            text += source.read(1)
        return bytes(text) + b"\0" if text else None
    if kind not in _BASES and not (kind and kind in b"fegaEG"):
        raise Unsupported(f"the runtime's scanf does not know '{directive[0].decode(errors='replace')}'")
    line = source.read_line(min(width or _LONGEST_NUMBER, _LONGEST_NUMBER))
    number, used = leading_integer(line, _BASES[kind]) if kind in _BASES else leading_real(line)
    source.unread(len(line) - used)
    letter = integer_letter(length) if kind in _BASES else {"l": "d", "L": "g"}.get(length, "f")
    data = to_bytes(scalar("p" if kind == b"p" else letter, host.abi), number)
    return data[: {"h": 2, "hh": 1}.get(length)] if used else None


def _accepts(kind: bytes, byte: bytes) -> bool:
    if kind == b"s":
        return not byte.isspace()
    members = kind[1:-1].removeprefix(b"^")
    spans = re.findall(rb"(.)(?:-(.))?", members, re.DOTALL)
    return any(low <= byte <= (high or low) for low, high in spans) != kind.startswith(b"[^")
