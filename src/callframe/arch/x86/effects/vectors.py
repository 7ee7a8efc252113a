"""Moves of vector, MMX and mask registers, lane by lane, and the alignment that vector operands need."""

from __future__ import annotations

from collections.abc import Callable

from iced_x86 import EncodingKind, Register

from callframe.arch.effects import NONE, Op
from callframe.arch.x86.effects.operands import Operands
from callframe.arch.x86.registers import MMX_STATE, SECOND, VALUE, XMM

_ALIGNED = ("movaps", "movapd", "movdqa", "movntps", "movntpd", "movntdq", "movntdqa")
_ALIGNED_WITH_VEX = frozenset(f"v{name}" for name in (*_ALIGNED, "movdqa32", "movdqa64"))
_UNALIGNED = ("movups", "movupd", "movdqu", "lddqu")
_WHOLE = (
    *_ALIGNED,
    *_ALIGNED_WITH_VEX,
    *_UNALIGNED,
    *(f"v{name}" for name in (*_UNALIGNED, "movdqu8", "movdqu16", "movdqu32", "movdqu64")),
)
_MERGES = (
    *("cvtsi2s", "cvtusi2s", "cvtss2sd", "cvtsd2ss", "cvtpi2ps", "sqrts", "rcpss", "rsqrtss", "rounds"),
    *("rndscales", "rcp14s", "rsqrt14s", "getexps", "getmants", "pinsr", "insert", "movss", "movsd"),
    *("movlp", "movhp", "movhlps", "movlhps", "punpck", "unpck", "palignr", "shufp", "blend", "pblend"),
)
"""They keep part of their first source, and code often does not care what is in that part."""
_CONSTANT_WITH_ITSELF = (
    "pcmpeq",
    "pcmpgt",
    "psub",
    "pxor",
    "xorp",
    "pandn",
    "andnp",
    "kxor",
    "kxnor",
    "cmpp",
)
_SAVED_XMM_OFFSET = 160
"""Where fxsave and xsave put xmm0."""


def unread_registers(operands: Operands, name: str) -> set[int]:
    """Registers that iced lists as read although the result need not depend on them."""
    plain, registers = name.removeprefix("v"), operands.registers
    if operands.count < 2 or registers[0] < XMM:
        return set()
    first_source = 1 if plain != name or name[0] == "k" else 0
    unread = {registers[0]} if operands.decoded.op_mask != Register.NONE or "gather" in name else set()
    sources = registers[first_source : first_source + 2]
    if plain.startswith(_MERGES) or (plain.startswith(_CONSTANT_WITH_ITSELF) and len(set(sources)) == 1):
        unread.add(sources[0])
    if plain.startswith("pternlog"):
        unread.update(registers)
    return unread


def merged_registers(operands: Operands, name: str) -> tuple[int, ...]:
    """Those of the unread registers that can still carry something into the result."""
    is_constant = name.removeprefix("v").startswith(_CONSTANT_WITH_ITSELF)
    return () if is_constant else tuple(sorted(unread_registers(operands, name)))


def require_alignment(operands: Operands, name: str) -> None:
    size = operands.memory_size
    if name.startswith(("xsave", "xrstor", "fxsave", "fxrstor")):
        operands.access(Op.ALIGNED, NONE, 16 if name[0] == "f" else 64)
    elif name in _ALIGNED_WITH_VEX or (
        size == 16
        and operands.decoded.encoding == EncodingKind.LEGACY
        and name not in _UNALIGNED
        and not name.startswith(("pcmpestr", "pcmpistr", "bnd", "inv"))
    ):
        operands.access(Op.ALIGNED, NONE, size)


def _move_whole(operands: Operands, name: str) -> bool:
    if operands.decoded.op_mask != Register.NONE:
        return False
    if name.startswith("vextract") and operands.immediate(2, 1):
        return False
    target, source = operands.registers[:2]
    if not operands.has_memory:
        for lane in (0, 1):
            operands.emit(Op.COPY, target + lane, source + lane, size=8)
        return True
    require_alignment(operands, name)
    op, register = (Op.STORE, source) if target == NONE else (Op.LOAD, target)
    operands.access(op, register, 8)
    operands.access(op, register + 1, 8, 8)
    if operands.memory_size > 16:
        operands.access(op, NONE, operands.memory_size - 16, 16)
    return True


def _insert_half(operands: Operands, name: str) -> bool:
    """Into a high half, the low 16 bytes come from the first source; into the low half, from the second."""
    if operands.decoded.op_mask != Register.NONE:
        return False
    target, high = operands.registers[0], operands.immediate(3, 1) & (operands.sizes[0] // 16 - 1)
    source = operands.registers[1 if high else 2]
    if high and operands.has_memory:
        operands.access(Op.LOAD, NONE, 16)
    elif high:
        operands.uses.append(operands.registers[2])
    for lane in (0, 1):
        if source == NONE:
            operands.access(Op.LOAD, target + lane, 8, 8 * lane)
        else:
            operands.emit(Op.COPY, target + lane, source + lane, size=8)
    return True


def _move_scalar(operands: Operands, name: str) -> bool:
    decoded = operands.decoded
    if decoded.is_string_instruction or decoded.op_mask != Register.NONE or operands.count != 2:
        return False
    size = 4 if name.endswith(("movd", "movss")) else 8
    merges = name in ("movss", "movsd") and not operands.has_memory
    if merges and size == 4:
        return False
    if operands.is_memory(1):
        operands.access(Op.LOAD, operands.registers[0], size)
    else:
        operands.write(0, operands.registers[1], size)
    if operands.is_vector(0) and not merges:
        operands.emit(Op.FORGET, operands.registers[0] + 1)
    return True


def _move_lane(operands: Operands, name: str) -> bool:
    """The instructions that put two lanes together, or take one out."""
    if operands.decoded.op_mask != Register.NONE or max(operands.sizes) > 16:
        return False
    plain, registers = name.removeprefix("v"), operands.registers
    chosen = operands.immediate(operands.count - 1, 1) & 1 if plain in ("pinsrq", "pextrq") else 0
    lane = chosen or int(plain.startswith("movhp"))
    if not operands.is_vector(0):
        operands.write(0, registers[1] + lane, 8)
        return True
    first, second = (0, 1) if plain == name else (1, 2)
    if operands.memory_size > 8 or operands.decoded.is_broadcast:
        return False
    if plain in ("movlhps", "punpcklqdq", "unpcklpd"):
        low, high = registers[first], registers[second]
    elif plain == "movhlps":
        low, high = registers[second] + 1, registers[first] + 1
    elif lane:
        low, high = registers[first], operands.read(second, 8)
    else:
        low, high = operands.read(second, 8), registers[first] + 1
    operands.emit(Op.COPY, SECOND, high, size=8)
    operands.emit(Op.COPY, VALUE, low, size=8)
    operands.emit(Op.COPY, registers[0], VALUE, size=8)
    operands.emit(Op.COPY, registers[0] + 1, SECOND, size=8)
    return True


def _save_all(operands: Operands, name: str) -> bool:
    require_alignment(operands, name)
    op = Op.STORE if "save" in name else Op.LOAD
    operands.access(op, NONE, _SAVED_XMM_OFFSET)
    for lane in range(4 * operands.word):
        operands.access(op, XMM + lane, 8, _SAVED_XMM_OFFSET + 8 * lane)
    return True


def _clear(operands: Operands, name: str) -> bool:
    if name == "vzeroall":
        operands.clobbers += range(XMM, XMM + 4 * operands.word)
    elif name != "vzeroupper":
        operands.emit(Op.ADD, MMX_STATE)
    return True


def _both(*names: str) -> tuple[str, ...]:
    return (*names, *(f"v{name}" for name in names))


_HALVES = ("f128", "i128", "f32x4", "i32x4", "f64x2", "i64x2")
_STATE = ("fxsave", "fxrstor", "xsave", "xsavec", "xsaveopt", "xrstor")
HANDLERS: dict[str, Callable[[Operands, str], bool]] = {
    **dict.fromkeys((*_WHOLE, *(f"vextract{half}" for half in _HALVES)), _move_whole),
    **dict.fromkeys((f"vinsert{half}" for half in _HALVES), _insert_half),
    **dict.fromkeys((*_both("movd", "movq", "movss", "movsd"), "kmovd", "kmovq"), _move_scalar),
    **dict.fromkeys(_both("movlps", "movlpd", "movhps", "movhpd", "movlhps", "movhlps"), _move_lane),
    **dict.fromkeys(_both("pinsrq", "pextrq", "punpcklqdq", "unpcklpd"), _move_lane),
    **dict.fromkeys((*_STATE, *(f"{name}64" for name in _STATE)), _save_all),
    **dict.fromkeys(("vzeroall", "vzeroupper", "emms", "femms"), _clear),
}
