"""SVE and SME, whose sizes are multiples of the vector length. A register's first bytes stand for it all."""

from __future__ import annotations

import re

from callframe.arch.aarch64.effects import vectors
from callframe.arch.aarch64.effects.draft import Draft, NotUnderstood, immediate
from callframe.arch.aarch64.effects.lanes import view, views
from callframe.arch.aarch64.registers import ADDRESS, GENERAL, SECOND
from callframe.arch.details import ALL_ONES, Scalable, WideStore
from callframe.arch.effects import NONE, Flow, Op

_LETTERS = {"b": 1, "h": 2, "w": 4, "d": 8, "q": 16}
_COUNT = re.compile(r"(cnt|inc|dec)([bhwd])")
_TRANSFER = re.compile(r"(ld|st)(?:ff|nf|nt)?([1-4])(r[qo]?)?s?([bhwdq])")
_SETS_FLAGS = re.compile(
    r"while.*|cmp..|n?match|pfirst|pnext|(n?and|bic|eor|n?orr?|orn|mov|not|brk.*|ptrue|rdffr)s"
)
_INDEX = re.compile(r"\[(w\d+)")
_SHORTEST, _LONGEST = 16, 256


def translate(draft: Draft) -> None:
    name, operands = draft.mnemonic, draft.operands
    if name == "udf":
        draft.flow, draft.unlikely, draft.padding = Flow.TRAP, True, operands == ["#0"]
        return
    draft.read_all([found[1] for each in operands if (found := _INDEX.search(each))])
    if operands[-1].startswith("[") and name != "adr":
        _transfer(draft)
    elif not (operands[0] in GENERAL and _count(draft)) and not _move(draft):
        if name == "adr":
            draft.operands = [operands[0], *operands[1][1:-1].split(", ")]
        elif name.startswith(("inc", "dec", "sqinc", "sqdec", "uqinc", "uqdec", "insr")) or name == "wrffr":
            operands.append(operands[0])
        if name == "wrffr":
            operands[0] = ""
        draft.sets_flags = _SETS_FLAGS.fullmatch(name) is not None
        vectors.compute(draft)
        draft.details += [ALL_ONES] if name == "ptrue" and len(operands) == 1 else []
    _note_wide_use(draft)


def _note_wide_use(draft: Draft) -> None:
    named = [each for operand in draft.operands for each in views(operand) if each.kind == "z"]
    if whole := tuple(dict.fromkeys(each.first for each in named if each.position is None)):
        draft.details.append(Scalable(whole))


def _lengths(draft: Draft, count: int, parts: int = 1, *, streaming: bool = False) -> int:
    """Puts abs(count) / parts vector lengths in SECOND, and gives the sign."""
    if streaming:  # Not the same length as the other.
        draft.emit(Op.BOUNDED, SECOND, constant=_LONGEST // _SHORTEST)
        draft.emit(Op.MULTIPLY, SECOND, SECOND, constant=_SHORTEST)
    else:
        draft.emit(Op.VECTOR_LENGTH, SECOND)
    if abs(count) != 1:
        draft.emit(Op.MULTIPLY, SECOND, SECOND, constant=abs(count))
    if parts > 1:
        draft.emit(Op.SHIFT_RIGHT, SECOND, SECOND, constant=parts.bit_length() - 1)
    return -1 if count < 0 else 1


def _count(draft: Draft) -> bool:
    name, (first, *rest) = draft.mnemonic, draft.operands
    if name in ("addvl", "addpl", "addsvl", "addspl", "rdvl", "rdsvl"):
        left = draft.read(rest[0]) if len(rest) > 1 else NONE
        sign = _lengths(draft, immediate(rest[-1]), 8 if name.endswith("pl") else 1, streaming="s" in name)
    elif (found := _COUNT.fullmatch(name)) and rest[:1] in ([], ["all"]):
        left = NONE if found[1] == "cnt" else draft.read(first)
        count = immediate(rest[1]) if len(rest) > 1 else 1
        sign = _lengths(draft, -count if found[1] == "dec" else count, _LETTERS[found[2]])
    else:
        return False
    if left != NONE:
        draft.emit(Op.ADD if sign > 0 else Op.SUBTRACT, draft.target(first), left, SECOND)
    else:
        draft.emit(Op.MULTIPLY, draft.target(first), SECOND, constant=sign)
    return True


def _move(draft: Draft) -> bool:
    if draft.mnemonic not in ("mov", "movprfx") or len(draft.operands) != 2:
        return False
    target, source = map(view, draft.operands)
    if not (target and source) or target.kind != source.kind or source.position is not None:
        return False
    for into, lane in zip(target.lanes, source.lanes, strict=True):
        draft.emit(Op.COPY, into, lane, size=8)
    return True


def _address(draft: Draft, parts: int) -> tuple[int, int, int, int]:
    """Its base, index, scale and offset. `mul vl` counts in 1/parts of a vector."""
    first, *rest = draft.operands[-1][1:-1].split(", ")
    if any(each[0] == "z" for each in (first, *rest)):  # An address for each element
        base = draft.base(first) if first in GENERAL else NONE
        draft.read_all(rest)
        draft.uses += [lane for name in (first, *rest) for each in views(name) for lane in each.lanes]
        draft.emit(Op.FORGET, SECOND)
        return base, SECOND, 1, 0
    base = draft.base(first)
    if rest[1:] == ["mul vl"]:
        sign = _lengths(draft, immediate(rest[0]), parts, streaming=draft.operands[0].startswith("za"))
        draft.emit(Op.ADD if sign > 0 else Op.SUBTRACT, ADDRESS, base, SECOND)
        return ADDRESS, NONE, 1, 0
    if rest and rest[0] in GENERAL:
        return base, *draft.scaled(rest[0], rest[1] if len(rest) > 1 else "", SECOND), 0
    return base, NONE, 1, immediate(rest[0]) if rest else 0


def _transfer(draft: Draft) -> None:
    name, listed = draft.mnemonic, views(draft.operands[0])
    op = Op.LOAD if name[0] == "l" else Op.STORE
    if name.startswith("prf"):
        return
    if name in ("ldr", "str"):
        base, index, scale, offset = _address(draft, 8 if listed and listed[0].kind == "p" else 1)
        size = min(listed[0].size, 8) if listed else 64 if draft.operands[0] == "zt0" else 16
        for n, lane in enumerate(listed[0].lanes if listed else (NONE,)):
            draft.emit(op, lane, base, index, scale, offset + 8 * n, size)
        return
    found = _TRANSFER.fullmatch(name)
    if found is None:
        raise NotUnderstood
    element = _LETTERS[found[4]]
    parts = max(listed[0].element // element, 1) if listed else 1
    base, index, scale, offset = _address(draft, parts)
    predicate = views(draft.operands[1])[0].first
    # A predicate says which elements are moved. The first stands for them all.
    draft.emit(op, NONE, base, index, scale, offset, element * int(found[2]))
    draft.uses.append(predicate)
    if op is Op.STORE and base != ADDRESS and index == NONE:
        draft.details.append(
            WideStore(base, offset, _SHORTEST * max(len(listed), 1) // parts, mask=predicate)
        )
    lanes = [lane for each in listed for lane in each.lanes]
    (draft.clobbers if op is Op.LOAD else draft.merges).extend(lanes)
