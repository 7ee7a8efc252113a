"""Loads and stores of floating-point and vector registers."""

from __future__ import annotations

from collections.abc import Callable

from callframe.arch.arm.effects.draft import Draft, UnknownForm, listed
from callframe.arch.arm.effects.memory import block_transfer, transfer
from callframe.arch.arm.effects.vectors import element_size, lanes
from callframe.arch.arm.registers import SECOND, VIEWS
from callframe.arch.details import ControlMove
from callframe.arch.effects import NONE, Op

_STORED_SIZES = {"b": 1, "h": 2, "w": 4, "d": 8}
_VECTOR = 16


def _direction(draft: Draft) -> Op:
    return Op.LOAD if draft.name[1] == "l" else Op.STORE


def _rearranged(draft: Draft, size: int, step: int = 0) -> None:
    """`size` bytes are moved, but not as whole lanes in their order."""
    op, moved = _direction(draft), lanes(draft, draft.operands[0])
    transfer(draft, op, [NONE], size, draft.operands[1:], step)
    if op is Op.LOAD:
        draft.clobbers += moved
    else:
        draft.merges += moved


def _single(draft: Draft) -> None:
    first, op = draft.operands[0], _direction(draft)
    if first in VIEWS and draft.types != "16":
        transfer(draft, op, VIEWS[first], 4, draft.operands[1:])
        return
    _rearranged(draft, 2 if first in VIEWS else 4)
    if first == "fpscr":
        move = ControlMove(0, 32, source="memory") if op is Op.LOAD else ControlMove(0, 32, target="memory")
        draft.details.append(move)


def _multiple(draft: Draft) -> None:
    name, operands = draft.name, draft.operands
    if name in ("vpush", "vpop"):
        name, operands = "vstmdb" if name == "vpush" else "vldmia", ["sp!", *operands]
    spare = 4 * name.endswith("x")
    block_transfer(
        draft, lanes(draft, operands[1]), operands[0], name[4:6], loads=name[1] == "l", spare=spare
    )


def _structures(draft: Draft) -> None:
    names, element = listed(draft.operands[0]), element_size(draft)
    moved, fields = lanes(draft, draft.operands[0]), int(draft.name[3])
    is_element = names[0].endswith("]")
    size = fields * element if is_element else 8 * len(names)
    if any(each.partition("[")[0] not in VIEWS for each in names):
        raise UnknownForm
    if size == 4 * len(moved) and not names[0].endswith("[]") and (fields == 1 or is_element):
        transfer(draft, _direction(draft), moved, 4, draft.operands[1:], size)
        return
    _rearranged(draft, size, size)
    if is_element and not names[0].endswith("[]"):
        draft.merges += moved


def _interleaved(draft: Draft) -> None:
    """MVE moves a part of each register in each of two or four instructions."""
    size = _VECTOR * int(draft.name[3])
    _rearranged(draft, size, size)
    draft.merges += lanes(draft, draft.operands[0])


def _whole_vector(draft: Draft) -> None:
    op, moved, stored = _direction(draft), VIEWS[draft.operands[0]], _STORED_SIZES[draft.name[4]]
    address = draft.operands[1].strip("[]!").split(", ")
    if vector := next((each for each in address if each in VIEWS), None):
        # Each element has an address of its own.
        draft.uses.append(VIEWS[vector][0])
        draft.clobbers += VIEWS[vector] if draft.operands[1].endswith("!") else ()
        draft.emit(Op.FORGET, SECOND)
        draft.emit(op, NONE, NONE if vector == address[0] else draft.read(address[0]), SECOND, size=stored)
        (draft.clobbers if op is Op.LOAD else draft.merges).extend(moved)
    elif draft.is_partial:
        _rearranged(draft, stored)
    elif stored == element_size(draft):
        transfer(draft, op, moved, 4, draft.operands[1:])
    else:
        _rearranged(draft, _VECTOR * stored // element_size(draft))


def _lazy(draft: Draft) -> None:
    """Around a call to non-secure code, they save, clear and restore all that a call may not change."""
    kept = [lane for n in range(32) for lane in VIEWS[f"s{n}"]]
    words = [*kept[:16], NONE, NONE, *kept[16:]]
    block_transfer(draft, words, draft.operands[0], "ia", loads=draft.name == "vlldm")


TRANSLATORS: dict[str, Callable[[Draft], None]] = {
    **dict.fromkeys(("vldr", "vstr"), _single),
    **dict.fromkeys(("vpush", "vpop", "vldmia", "vldmdb", "vstmia", "vstmdb"), _multiple),
    **dict.fromkeys(("fldmiax", "fldmdbx", "fstmiax", "fstmdbx"), _multiple),
    **{f"{way}{fields}": _structures for way in ("vld", "vst") for fields in range(1, 5)},
    **{f"{way}{n}{part}": _interleaved for way in ("vld", "vst") for n in (2, 4) for part in range(n)},
    **{way + size: _whole_vector for way in ("vldr", "vstr") for size in _STORED_SIZES},
    **dict.fromkeys(("vlstm", "vlldm"), _lazy),
}
