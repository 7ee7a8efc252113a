"""Floating-point and NEON instructions. Moves are followed lane by lane; the rest only read and write."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from callframe.arch.aarch64.effects.conditions import BY_NAME
from callframe.arch.aarch64.effects.draft import Draft
from callframe.arch.aarch64.effects.lanes import View, view, views
from callframe.arch.aarch64.registers import GENERAL, SECOND, VALUE
from callframe.arch.details import FloatWork
from callframe.arch.effects import Op


class _Traits(NamedTuple):
    compares: bool
    """It writes the flags and nothing else."""
    accumulates: bool
    merges: bool
    """It keeps some bits of its destination, and code often does not care what is in them."""
    fills_upper_half: bool
    reads_upper_half: bool
    is_constant_with_itself: bool
    rounds: bool


_PATTERNS = (
    r"fc?cmpe?|ptest|cterm(eq|ne)",
    r"(b?f|[su]|sqr?d)?c?ml[as].*|[su]abal?[2bt]?|[su]adalp|[su]r?sra|.*(dot|mmla)|aes[ed]|sha1[cpm]|sha\d+su[01]"
    r"|sha(256|512)h2?|sm3(tt..|partw.)|sm4e|suqadd|usqadd",
    r"bi[tf]|bsl|s[lr]i|tbx",
    r".*(xtu?n|shru?n|hn|cvtx?n)2",
    r"[^z].*[lw]l?2",
    r"eor|sub|bic|cmeq|cmhs|cmge|[su]qsub|[su]abd",
    r"b?f(n?m(add|sub|ul|l[as]|ad|sb).*|add.*|subr?|divr?|sqrt|abd|rint[ix]|r(ecp|sqrt)s|cvt(n2?)?|cmla|cadd|scale)"
    r"|[su]cvtf",
)
_PAIRED = {"zip1": 0, "uzp1": 0, "trn1": 0, "zip2": 1, "uzp2": 1, "trn2": 1}
"""On two elements of 8 bytes, each takes this lane from both sources."""
_FLOAT_WORK = FloatWork(0)


@cache
def traits(mnemonic: str) -> _Traits:
    return _Traits(*(re.fullmatch(pattern, mnemonic) is not None for pattern in _PATTERNS))


def translate(draft: Draft) -> None:
    name = draft.mnemonic
    if name in ("mov", "fmov", "umov", "ins", "dup") and _move(draft):
        return
    if (name == "ext" or name in _PAIRED) and _shuffle(draft):
        return
    if name == "fcsel":
        _select(draft)
    else:
        compute(draft)


def compute(draft: Draft) -> None:
    """The first operand gets something unknown that depends on the others."""
    kind, (first, *sources) = traits(draft.mnemonic), draft.operands
    if kind.rounds:
        draft.details.append(_FLOAT_WORK)
    draft.sets_flags |= kind.compares or draft.mnemonic == "fjcvtzs"
    if kind.compares:
        sources.append(first)
    elif first in GENERAL:
        draft.clobber(first)
    else:
        for each in views(first):
            _write(draft, each, kind, sources)
    if not (kind.is_constant_with_itself and len(sources) == 2 and sources[0] == sources[1]):
        draft.read_all(sources)
        _read(draft, [each for operand in sources for each in views(operand)], kind)


def _write(draft: Draft, target: View, kind: _Traits, sources: list[str]) -> None:
    if target.kind == "v" and target.position is not None:
        draft.clobbers += target.lanes
        draft.merges += target.lanes
    elif target.kind == "v" and kind.fills_upper_half:
        draft.clobbers.append(target.first + 1)
    else:
        draft.clobbers += target.whole
        if kind.accumulates or (draft.mnemonic in ("orr", "bic") and sources[0][0] == "#"):
            draft.uses += target.lanes
        elif kind.merges or any(each.endswith("/m") for each in sources):
            draft.merges += target.lanes


def _read(draft: Draft, sources: list[View], kind: _Traits) -> None:
    name = draft.mnemonic
    # A shuffle or a choice of bits may well drop the part that was never set.
    into = draft.merges if kind.merges or name in _PAIRED or name in ("ext", "tbl", "sel") else draft.uses
    for number, source in enumerate(sources):
        lanes = source.lanes
        if source.kind == "v" and len(lanes) == 2:
            if kind.reads_upper_half and not (name.endswith("w2") and number == 0):
                lanes = lanes[1:]
            elif name.startswith(("zip1", "zip2")):
                lanes = (lanes[_PAIRED[name]],)
        (draft.uses if name.startswith("zip") else into).extend(lanes)


def _move(draft: Draft) -> bool:
    first, second = draft.operands[:2]
    target, source = view(first), view(second)
    if source is None and second not in GENERAL:
        return False
    size = min(target.size if target else GENERAL[first][1], source.size if source else GENERAL[second][1])
    if source and source.position is not None and source.position * source.size % 8:
        return False
    sources = source.lanes if source else (GENERAL[second][0],)
    if target is None:
        draft.emit(Op.COPY, draft.target(first), sources[0], size=size)
    elif draft.mnemonic == "dup" and target.kind == "v":
        if target.element != 8:
            return False
        _copy_lanes(draft, target, sources[0], sources[0])
    elif size == 16:
        draft.emit(Op.COPY, target.first, sources[0], size=8)
        draft.emit(Op.COPY, target.first + 1, sources[1], size=8)
    elif target.position is None:
        draft.emit(Op.COPY, target.first, sources[0], size=size)
        draft.clobbers.append(target.first + 1)
    elif size == 8:
        draft.emit(Op.COPY, target.lanes[0], sources[0], size=8)
    else:
        return False
    return True


def _shuffle(draft: Draft) -> bool:
    target, left, right = map(view, draft.operands[:3])
    if not (target and left and right) or target.size != 16:
        return False
    if draft.mnemonic == "ext" and draft.operands[3] == "#8":
        _copy_lanes(draft, target, left.first + 1, right.first)
    elif draft.mnemonic in _PAIRED and target.element == 8:
        lane = _PAIRED[draft.mnemonic]
        _copy_lanes(draft, target, left.first + lane, right.first + lane)
    else:
        return False
    return True


def _copy_lanes(draft: Draft, target: View, low: int, high: int) -> None:
    draft.emit(Op.COPY, SECOND, high, size=8)
    draft.emit(Op.COPY, target.first, low, size=8)
    draft.emit(Op.COPY, target.first + 1, SECOND, size=8)


def _select(draft: Draft) -> None:
    target, chosen, other = (views(each)[0] for each in draft.operands[:3])
    condition = BY_NAME.get(draft.operands[3], 0)
    draft.emit(Op.SELECT, VALUE, other.first if condition else chosen.first, chosen.first, constant=condition)
    draft.emit(Op.COPY, target.first, VALUE, size=target.size)
    draft.clobbers.append(target.first + 1)
