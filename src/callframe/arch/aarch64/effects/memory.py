"""Loads and stores, but for those of scalable size."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

from callframe.arch.aarch64.effects.draft import Draft, NotUnderstood, immediate
from callframe.arch.aarch64.effects.lanes import View, views
from callframe.arch.aarch64.registers import ADDRESS, GENERAL, SECOND, ZERO
from callframe.arch.effects import NONE, Op

_Part = tuple[int, int, int]
"""A register (or NONE), its offset and its size."""
_SUFFIX_SIZES = {"b": 1, "h": 2, "w": 4}


class _Place:
    """The memory operand. Making it applies an update that comes before the access."""

    def __init__(self, draft: Draft) -> None:
        operands = draft.operands
        position = len(operands) - (1 if operands[-1][0] == "[" else 2)
        operand = operands[position]
        self._draft = draft
        self.registers = operands[:position]
        self._after = operands[position + 1] if position + 1 < len(operands) else ""
        base, *rest = operand[1 : operand.index("]")].split(", ")
        self._base = draft.base(base)
        self._index, self._scale, self._offset = NONE, 1, 0
        if rest and rest[0][0] == "#":
            self._offset = immediate(rest[0])
        elif rest:
            self._index, self._scale = draft.scaled(rest[0], rest[1] if len(rest) > 1 else "", SECOND)
        self._updates = operand[-1] == "!" or bool(self._after)
        if operand[-1] == "!":
            draft.emit(Op.ADD, self._base, self._base, constant=self._offset)
            self._offset = 0

    def access(self, op: Op, parts: list[_Part]) -> None:
        base, draft = self._base, self._draft
        overlaps = any(part[0] == base for part in parts)
        if overlaps and self._updates:
            raise NotUnderstood  # The architecture leaves the outcome open.
        if overlaps and op is not Op.STORE:
            parts = sorted(parts, key=lambda part: part[0] == base)
        for register, offset, size in parts:
            draft.emit(op, register, base, self._index, self._scale, self._offset + offset, size)

    def finish(self) -> None:
        if self._after.startswith("#"):
            self._draft.emit(Op.ADD, self._base, self._base, constant=immediate(self._after))
        elif self._after:
            self._draft.emit(Op.ADD, self._base, self._base, self._draft.read(self._after))


def translate(draft: Draft) -> None:
    name = draft.mnemonic
    if name.startswith("gcsst"):  # Capstone leaves the brackets out.
        draft.emit(Op.STORE, NONE, draft.base(draft.operands[1].strip("[]")), size=8)
    elif name.startswith(("cpy", "set")):
        _copy_or_set(draft)
    elif name in ("prfm", "prfum", "rprfm"):
        pass  # It never faults, so compilers prefetch through whatever a register holds.
    elif handler := _handler(name):
        place = _Place(draft)
        handler[0](draft, place, handler[1])
        place.finish()
    else:
        raise NotUnderstood


def _parts(operands: list[str], size: int) -> list[_Part]:
    """Registers that lie one after another. `size` is 0 where each is moved whole."""
    parts: list[_Part] = []
    offset = 0
    for operand in operands:
        if operand in GENERAL:
            register, width = GENERAL[operand]
            parts.append((register, offset, size or width))
            offset += size or width
            continue
        for each in views(operand):
            parts += [(lane, offset + 8 * n, min(each.size, 8)) for n, lane in enumerate(each.lanes)]
            offset += each.size
    return parts


def _load(draft: Draft, place: _Place, suffix: str) -> None:
    parts = _parts(place.registers, _SUFFIX_SIZES.get(suffix[-1:], 0))
    if len({part[0] for part in parts}) < len(parts) and parts[0][0] != ZERO:
        raise NotUnderstood
    if parts[0][0] == ZERO and len(parts) == 1:
        place.access(Op.TOUCH, [(NONE, *parts[0][1:])])
        return
    is_signed = suffix.startswith("s")
    place.access(
        Op.LOAD_SIGNED if is_signed else Op.LOAD,
        [(NONE if register == ZERO else register, offset, size) for register, offset, size in parts],
    )
    for operand in place.registers:
        if operand not in GENERAL:
            draft.clobbers += [each.first + 1 for each in views(operand) if each.size <= 8]
        elif is_signed and operand[0] == "w":
            draft.emit(Op.COPY, parts[0][0], parts[0][0], size=4)


def _store(draft: Draft, place: _Place, suffix: str) -> None:
    place.access(Op.STORE, _parts(place.registers, _SUFFIX_SIZES.get(suffix, 0)))


def _span(operands: list[str], suffix: str) -> list[_Part]:
    return [(NONE, 0, sum(part[2] for part in _parts(operands, _SUFFIX_SIZES.get(suffix, 0))))]


def _store_exclusive(draft: Draft, place: _Place, suffix: str) -> None:
    """It may fail, so what the memory holds after it is not known."""
    status, *values = place.registers
    draft.merges += [GENERAL[each][0] for each in values]
    place.access(Op.STORE, _span(values, suffix))
    draft.clobber(status)


def _atomic(draft: Draft, place: _Place, suffix: str) -> None:
    name, registers = draft.mnemonic, place.registers
    if not all(each in GENERAL for each in registers):
        raise NotUnderstood
    if "cas" in name:
        written = registers[: len(registers) // 2]
    elif re.search("(swp|set|clr)p", name):
        written = registers
    else:
        written = registers[1:]
    draft.read_all(registers if written != registers[1:] else registers[:1])
    for op in (Op.LOAD, Op.STORE):
        place.access(op, _span(written or registers, suffix))
    draft.clobber(*written)
    draft.sets_flags = name.startswith("rcw")


def _structures(draft: Draft, place: _Place, suffix: str) -> None:
    """Elements of several registers are interleaved. Those of 8 bytes are whole lanes, and are followed."""
    name, listed = draft.mnemonic, views(place.registers[0])
    first, loads = listed[0], name[0] == "l"
    lanes = [lane for each in listed for lane in each.lanes]
    if suffix:  # One element of each, for all its positions.
        place.access(Op.LOAD, [(NONE, 0, first.element * len(listed))])
        draft.clobbers += lanes
    elif first.element == 8 or (name[-1] == "1" and first.position is None):
        order = lanes if name[-1] == "1" else _interleaved(listed)
        place.access(Op.LOAD if loads else Op.STORE, [(lane, 8 * n, 8) for n, lane in enumerate(order)])
    else:
        place.access(Op.LOAD if loads else Op.STORE, [(NONE, 0, first.size * len(listed))])
        draft.clobbers += lanes if loads else ()
        draft.merges += lanes if first.position is not None or not loads else ()
    if loads and first.position is None and first.size == 8:
        draft.clobbers += [each.first + 1 for each in listed]


def _interleaved(listed: list[View]) -> list[int]:
    return [lane for row in zip(*(each.lanes for each in listed), strict=True) for lane in row]


def _tags(draft: Draft, place: _Place, suffix: str) -> None:
    """Tags lie apart from the data, which only some of these clear."""
    name = draft.mnemonic
    if name[0] == "l":
        draft.clobber(place.registers[0])
    elif "z" in name:
        place.access(Op.STORE, [(NONE, 0, 32 if "2" in name else 16)])


def _eight_words(draft: Draft, place: _Place, suffix: str) -> None:
    *status, first = place.registers
    number, loads = GENERAL[first][0], draft.mnemonic[0] == "l"
    place.access(Op.LOAD if loads else Op.STORE, [(number + n, 8 * n, 8) for n in range(8)])
    draft.clobber(*status)


def _copy_or_set(draft: Draft) -> None:
    """Of the three instructions that do it together, the first stands for all."""
    name = draft.mnemonic
    names = [each.strip("[]!") for each in draft.operands]
    target, count = names[0], names[2 if name.startswith("cpy") else 1]
    draft.read_all(names)
    if re.match("(cpyf?|setg?)p", name):
        draft.emit(Op.FILL, NONE, GENERAL[target][0], GENERAL[count][0], size=1)
    draft.emit(Op.FORGET, ADDRESS)
    draft.emit(Op.STORE, NONE, ADDRESS, size=1)
    draft.clobber(*(names if name.startswith("cpy") else names[:2]))
    draft.sets_flags = True


_Handler = Callable[[Draft, _Place, str], None]
_FAMILIES: tuple[tuple[str, _Handler], ...] = (
    (r"ld(?:u?r|tr|a?xr|l?ar|apu?r|n?p|a?xp|iapp|ra[ab](?!.))(s?[bhw])?", _load),
    (r"(?:st(?:u?r|tr|ll?r|lur|n?p|ilp|gp))([bh])?", _store),
    (r"stl?x[rp]([bh])?", _store_exclusive),
    (r"(?:ld|st)(?:[1-4]|ap1|l1)(r)?", _structures),
    (r"(?:(?:ld|st|rcws?)(?:add|clr|eor|set|[su]m(?:ax|in))|(?:rcws?)?(?:swp|cas))p?a?l?([bh])?", _atomic),
    (r"(?:ldg|stz?2?g)(m)?", _tags),
    (r"(?:ld|st)64b(v0?)?", _eight_words),
)
"""The group of each pattern is the suffix that its handler gets."""


@cache
def _handler(mnemonic: str) -> tuple[_Handler, str] | None:
    for pattern, handler in _FAMILIES:
        if found := re.fullmatch(pattern, mnemonic):
            return handler, found[1] or ""
    return None
