"""Arithmetic on integer registers. A result in a w register is computed whole, and then cut to 32 bits."""

from __future__ import annotations

from collections.abc import Callable

from callframe.arch.aarch64.effects import signing
from callframe.arch.aarch64.effects.conditions import BY_NAME
from callframe.arch.aarch64.effects.draft import Draft, immediate
from callframe.arch.aarch64.effects.relative import signed
from callframe.arch.aarch64.registers import ADDRESS, GENERAL, SECOND, VALUE, ZERO
from callframe.arch.details import READS_FLAGS
from callframe.arch.effects import NONE, Op

_WITH_ZERO_RESULT = {"cmp": "subs", "cmn": "adds", "tst": "ands"}
_WITH_ZERO_SOURCE = {"neg": "sub", "negs": "subs", "mvn": "orn"}
_LOGIC = {"and": Op.AND, "bic": Op.AND, "orr": Op.OR, "orn": Op.OR, "eor": Op.XOR, "eon": Op.XOR}
_ONLY_FLAGS = ("ccmp", "ccmn", "cmpp", "rmif", "setf8", "setf16")
_ALSO_FLAGS = ("adcs", "sbcs", "ngcs", "subps")
_WIDTHS = {"b": 1, "h": 2, "w": 4}


def translate(draft: Draft) -> None:
    name, operands = draft.mnemonic, draft.operands
    if name in _WITH_ZERO_RESULT:
        name = draft.mnemonic = _WITH_ZERO_RESULT[name]
        operands.insert(0, "wzr" if operands[0][0] == "w" else "xzr")
    elif name in _WITH_ZERO_SOURCE:
        name = draft.mnemonic = _WITH_ZERO_SOURCE[name]
        operands.insert(1, operands[0][0] + "zr")
    _HANDLERS.get(name, _other)(draft)


def _other(draft: Draft) -> None:
    name, operands = draft.mnemonic, draft.operands
    if name.startswith(("pac", "aut", "xpac")) and name != "pacga":
        signing.translate(draft)
    elif name in _ONLY_FLAGS:
        draft.read_all(operands)
        draft.sets_flags = True
    else:
        draft.read_all(operands[1:])
        draft.clobber(operands[0])
        draft.sets_flags = name in _ALSO_FLAGS


def _size(draft: Draft) -> int:
    return GENERAL[draft.operands[0]][1]


def _as_result(draft: Draft, number: int) -> int:
    return signed(number, 64) if _size(draft) == 8 else number & 0xFFFFFFFF


def _result(draft: Draft, op: Op, left: int, right: int = NONE, scale: int = 1, constant: int = 0) -> None:
    target = draft.target(draft.operands[0])
    if _size(draft) == 8:
        draft.emit(op, target, left, right, scale, constant)
    else:
        draft.emit(op, VALUE, left, right, scale, constant)
        draft.emit(Op.COPY, target, VALUE, size=4)


def _second(draft: Draft) -> tuple[int, int, int]:
    """The last source, as a register, its scale and a constant."""
    operand, modifier = draft.operands[2], draft.operands[3] if len(draft.operands) > 3 else ""
    if operand[0] == "#":
        return NONE, 1, immediate(operand) << immediate(modifier)
    return *draft.scaled(operand, modifier, SECOND), 0


def _unscaled(draft: Draft, register: int, scale: int) -> int:
    if scale == 1:
        return register
    draft.emit(Op.MULTIPLY, SECOND, register, constant=scale)
    return SECOND


def _move(draft: Draft) -> None:
    name, (first, source, *shift) = draft.mnemonic, draft.operands
    target, size = draft.target(first), _size(draft)
    if source[0] != "#":
        if GENERAL[source][0] == ZERO:
            draft.emit(Op.ADD, target)
        else:
            draft.emit(Op.COPY, target, GENERAL[source][0], size=size)
        return
    value = immediate(source) << (immediate(shift[0]) if shift else 0)
    value = ~value if name == "movn" else value
    draft.emit(Op.ADD, target, constant=_as_result(draft, value))


def _keep(draft: Draft, field: int) -> int:
    """The destination with those bits cleared, in a temporary."""
    old = GENERAL[draft.operands[0]][0]
    draft.merges.append(old)
    draft.emit(Op.AND, VALUE, old, constant=_as_result(draft, ~field))
    return VALUE


def _move_and_keep(draft: Draft) -> None:
    first, source, *shift = draft.operands
    amount = immediate(shift[0]) if shift else 0
    draft.emit(
        Op.OR, draft.target(first), _keep(draft, 0xFFFF << amount), constant=immediate(source) << amount
    )


def _add_or_subtract(draft: Draft) -> None:
    name, operands = draft.mnemonic, draft.operands
    subtracts, draft.sets_flags = name.startswith("sub"), name in ("adds", "subs")
    if subtracts and operands[1:] == [operands[1]] * 2:
        draft.emit(Op.ADD, draft.target(operands[0]))
        return
    left = draft.read(operands[1])
    right, scale, constant = _second(draft)
    if subtracts and right != NONE:
        right, scale = _unscaled(draft, right, scale), 1
    # Adding a constant sets the flags as taking away its negative does, but for the carry of 0.
    if draft.sets_flags and (subtracts or constant):
        against = constant if subtracts else -constant & (1 << 8 * _size(draft)) - 1
        draft.emit(Op.COMPARE, NONE, left, right, constant=against, size=_size(draft))
    if GENERAL[operands[0]][0] == ZERO:
        return
    if subtracts and right != NONE:
        _result(draft, Op.SUBTRACT, left, right)
    else:
        _result(draft, Op.ADD, left, right, scale, -constant if subtracts else constant)


def _logic(draft: Draft) -> None:
    name, operands = draft.mnemonic[:3], draft.operands
    target, draft.sets_flags = draft.target(operands[0]), len(draft.mnemonic) > 3
    if name in ("eor", "bic") and operands[1:] == [operands[1]] * 2:
        draft.emit(Op.ADD, target)
        return
    left = draft.read(operands[1])
    right, scale, constant = _second(draft)
    right = _unscaled(draft, right, scale)
    if name in ("bic", "orn", "eon"):
        draft.emit(Op.XOR, SECOND, right, constant=-1)
        right = SECOND
    if name == "and" and right == NONE:
        draft.emit(Op.AND, target, left, constant=_as_result(draft, constant))
    else:
        _result(draft, _LOGIC[name], left, right, constant=constant)
    if draft.sets_flags:
        # The carry is clear, where a comparison with zero sets it. Nothing asks for a carry that is fixed.
        draft.emit(Op.COMPARE, NONE, target, size=_size(draft))


def _shift(draft: Draft) -> None:
    _, source, amount = draft.operands
    if amount[0] != "#":
        _other(draft)
    elif draft.mnemonic == "lsl":
        _result(draft, Op.MULTIPLY, draft.read(source), constant=1 << immediate(amount))
    else:
        draft.scaled(source, f"lsr {amount}", SECOND)
        draft.effects[-1].target = draft.target(draft.operands[0])


def _extend(draft: Draft) -> None:
    first, source = draft.operands
    target, size = draft.target(first), _WIDTHS[draft.mnemonic[3]]
    draft.emit(Op.EXTEND if draft.mnemonic[0] == "s" else Op.COPY, target, GENERAL[source][0], size=size)
    if draft.mnemonic[0] == "s" and first[0] == "w":
        draft.emit(Op.COPY, target, target, size=4)


def _bit_field(draft: Draft) -> None:
    name, operands = draft.mnemonic, draft.operands
    position, width = immediate(operands[-2]), immediate(operands[-1])
    mask, target = (1 << width) - 1, draft.target(operands[0])
    source = ZERO if name == "bfc" else draft.read(operands[1])
    extracts = name in ("ubfx", "sbfx", "bfxil")
    if name[0] == "s" and width not in (8, 16, 32):
        draft.clobber(operands[0])
        return
    if extracts and position:
        draft.emit(Op.SHIFT_RIGHT, SECOND, source, constant=position)
        source = SECOND
    if name == "ubfx":
        draft.emit(Op.AND, target, source, constant=mask)
        return
    if name[0] == "s":
        draft.emit(Op.EXTEND, SECOND, source, size=width // 8)
    else:
        draft.emit(Op.AND, SECOND, source, constant=mask)
    shift = 0 if extracts else position
    if name[0] == "b":
        draft.emit(Op.OR, target, _keep(draft, mask << shift), _unscaled(draft, SECOND, 1 << shift))
    else:
        _result(draft, Op.MULTIPLY, SECOND, constant=1 << shift)


def _multiply(draft: Draft) -> None:
    name, operands = draft.mnemonic, draft.operands
    extension = f"{name[0]}xtw" if name[0] != "m" else ""
    left, _ = draft.scaled(operands[1], extension, SECOND)
    right, _ = draft.scaled(operands[2], extension, ADDRESS)
    if len(operands) == 3:
        _result(draft, Op.MULTIPLY, left, right)
    else:
        draft.emit(Op.MULTIPLY, SECOND, left, right)
        _result(draft, Op.ADD if "add" in name else Op.SUBTRACT, draft.read(operands[3]), SECOND)


def _select(draft: Draft) -> None:
    """What it does not choose may be anything, so neither source counts as used."""
    name, (_, *sources, condition) = draft.mnemonic, draft.operands
    chosen, other = GENERAL[sources[0]][0], GENERAL[sources[-1]][0]
    if name != "csel":
        draft.emit(Op.ADD, SECOND, other, constant=1)
        chosen, other = (SECOND, other) if name == "cinc" else (chosen, SECOND)
    if condition not in BY_NAME:
        other = chosen
    draft.details.append(READS_FLAGS)
    _result(draft, Op.SELECT, other, chosen, constant=BY_NAME.get(condition, 0))


def _set(draft: Draft) -> None:
    draft.details.append(READS_FLAGS)
    draft.emit(Op.BOUNDED, draft.target(draft.operands[0]), constant=1)


def _tag(draft: Draft) -> None:
    """A memory tag is no part of the address."""
    name, operands = draft.mnemonic, draft.operands
    draft.read_all(operands[2:])
    offset = 0 if name == "irg" else immediate(operands[2])
    _result(draft, Op.ADD, draft.read(operands[1]), constant=-offset if name == "subg" else offset)


_HANDLERS: dict[str, Callable[[Draft], None]] = {
    **dict.fromkeys(("mov", "movz", "movn"), _move),
    "movk": _move_and_keep,
    **dict.fromkeys(("add", "adds", "sub", "subs", "addpt", "subpt"), _add_or_subtract),
    **dict.fromkeys((*_LOGIC, "ands", "bics"), _logic),
    **dict.fromkeys(("lsl", "lsr"), _shift),
    **dict.fromkeys(("sxtb", "sxth", "sxtw", "uxtb", "uxth"), _extend),
    **dict.fromkeys(("ubfx", "ubfiz", "sbfx", "sbfiz", "bfi", "bfxil", "bfc"), _bit_field),
    **dict.fromkeys(("mul", "madd", "msub", "umull", "smull"), _multiply),
    **dict.fromkeys(("umaddl", "smaddl", "umsubl", "smsubl"), _multiply),
    **dict.fromkeys(("csel", "csinc", "cinc"), _select),
    "cset": _set,
    **dict.fromkeys(("irg", "addg", "subg"), _tag),
}
