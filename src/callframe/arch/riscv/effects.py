"""The effects of RISC-V instructions, from their uncompressed spelling with no aliases."""

from __future__ import annotations

import re

from callframe.arch.effects import (
    ABOVE,
    ANY_RELATION,
    BELOW,
    EQUAL,
    GREATER,
    LESS,
    NONE,
    PC,
    Effect,
    Flow,
    Instruction,
    Op,
)
from callframe.arch.riscv.registers import (
    A0,
    A1,
    DISCARDED,
    NUMBERS,
    RA,
    SP,
    TEMPORARY,
    VARIANT_VECTORS,
    ZERO,
)

_SIZES = {"b": 1, "h": 2, "w": 4, "d": 8, "q": 16}
_TRANSFER = re.compile(r"(f?)([ls])([bhwdq])(u?)")
_CONDITIONS = {
    "beq": EQUAL,
    "bne": ANY_RELATION ^ EQUAL,
    "blt": LESS,
    "bge": GREATER | EQUAL,
    "bltu": BELOW,
    "bgeu": ABOVE | EQUAL,
}
_FLOWS = {
    "ecall": Flow.SYSTEM_CALL,
    "ebreak": Flow.BREAK,
    "unimp": Flow.TRAP,
    "mret": Flow.INTERRUPT_RETURN,
    "sret": Flow.INTERRUPT_RETURN,
    "mnret": Flow.INTERRUPT_RETURN,
    "dret": Flow.INTERRUPT_RETURN,
}
_BINARY = {"sub": Op.SUBTRACT, "and": Op.AND, "or": Op.OR, "xor": Op.XOR, "mul": Op.MULTIPLY}
_IMMEDIATE = {"andi": Op.AND, "ori": Op.OR, "xori": Op.XOR, "srli": Op.SHIFT_RIGHT}
_COPIES = {
    "fmv.x.d": (Op.COPY, 8),
    "fmv.d.x": (Op.COPY, 8),
    "fmv.x.w": (Op.EXTEND, 4),
    "fmv.w.x": (Op.COPY, 4),
    "zext.h": (Op.COPY, 2),
    "sext.h": (Op.EXTEND, 2),
    "sext.b": (Op.EXTEND, 1),
}
_VARIANT_VECTORS = {f"v{n}" for n in (*range(1, 8), *range(24, 32))}


def translate(mnemonic: str, operand_text: str, *, size: int, word: int, address: int) -> Instruction:
    operands = operand_text.split(", ")
    if mnemonic in _FLOWS:
        return Instruction(size, flow=_FLOWS[mnemonic], padding=mnemonic == "unimp")
    if mnemonic.startswith("cm."):
        return _push_or_pop(mnemonic, operands, size, word)
    if mnemonic in _CONDITIONS:
        left, right = NUMBERS[operands[0]], NUMBERS[operands[1]]
        return Instruction(
            size,
            (Effect(Op.COMPARE, NONE, left, right, size=word),),
            (left, right),
            flow=Flow.BRANCH,
            displacement=int(operands[2], 0) - address,
            condition=_CONDITIONS[mnemonic],
        )
    if mnemonic in ("jal", "jalr"):
        return _jump(operands, size, address)
    if any(operand.endswith(")") for operand in operands):
        return _memory(mnemonic, operands, size)
    sources = tuple(NUMBERS[operand] for operand in operands[1:] if operand in NUMBERS)
    if operands[0] not in NUMBERS:
        return Instruction(size, uses=sources, clobbers=_vectors_written(operands[0]))
    target = NUMBERS[operands[0]]
    if mnemonic.startswith(("sfence", "hfence", "sinval", "hinval")):
        return Instruction(size, uses=(target, *sources))
    if target == ZERO:
        return Instruction(size, uses=sources, padding=mnemonic == "addi")
    copy = _copy(mnemonic, target, sources, operands[-1], word)
    if copy is not None:
        return Instruction(size, (copy,))
    effects = _arithmetic(mnemonic, target, sources, operands, word)
    return Instruction(size, effects, sources, () if effects else (target,))


def _vectors_written(first_operand: str) -> tuple[int, ...]:
    return (VARIANT_VECTORS,) if first_operand in _VARIANT_VECTORS else ()


def _address(operand: str) -> tuple[int, int]:
    offset, _, base = operand[:-1].partition("(")
    return NUMBERS[base], int(offset or "0", 0)


def _jump(operands: list[str], size: int, address: int) -> Instruction:
    link = NUMBERS[operands[0]]
    flow, link = (Flow.JUMP, NONE) if link == ZERO else (Flow.CALL, link)
    if not operands[1].endswith(")"):
        return Instruction(size, flow=flow, link=link, displacement=int(operands[1], 0) - address)
    base, offset = _address(operands[1])
    if flow is Flow.JUMP and base == RA:
        flow = Flow.RETURN
    effects = (Effect(Op.ADD, TEMPORARY, base, constant=offset),)
    return Instruction(
        size, effects, () if flow is Flow.RETURN else (base,), flow=flow, via=TEMPORARY, link=link
    )


def _memory(mnemonic: str, operands: list[str], size: int) -> Instruction:
    if mnemonic.startswith("cv."):  # CORE-V, whose offset may be a register.
        return Instruction(size, flow=Flow.UNSUPPORTED)
    base, offset = _address(next(operand for operand in operands if operand.endswith(")")))
    first = NUMBERS.get(operands[0], NONE)
    target = DISCARDED if first == ZERO else first
    if transfer := _TRANSFER.fullmatch(mnemonic):
        real, direction, width, unsigned = transfer.groups()
        if direction == "s":
            effect = Effect(Op.STORE, first, base, NONE, 1, offset, _SIZES[width])
        else:
            op = Op.LOAD if real or unsigned else Op.LOAD_SIGNED
            effect = Effect(op, target, base, NONE, 1, offset, _SIZES[width])
        return Instruction(size, (effect,), (base,))
    uses = (base, *(NUMBERS[operand] for operand in operands[1:] if operand in NUMBERS))
    if mnemonic.startswith(("amo", "lr.", "sc.")):
        width_in_bytes = _SIZES[mnemonic.split(".")[1]]
        ops = (Op.LOAD,) if mnemonic.startswith("lr.") else (Op.LOAD, Op.STORE)
        effects = tuple(Effect(op, NONE, base, size=width_in_bytes) for op in ops)
        return Instruction(size, effects, uses, (target,))
    # The length of a vector is not known; its first byte stands for it.
    if mnemonic.startswith("vl"):
        return Instruction(size, (Effect(Op.LOAD, NONE, base, size=1),), uses, _vectors_written(operands[0]))
    if mnemonic.startswith("vs"):
        return Instruction(size, (Effect(Op.STORE, NONE, base, size=1),), uses)
    if mnemonic.startswith(("prefetch", "cbo.", "hsv.")):
        return Instruction(size, uses=uses)
    if mnemonic.startswith("hlv"):
        return Instruction(size, uses=uses, clobbers=(target,))
    return Instruction(size, flow=Flow.UNSUPPORTED)


def _copy(mnemonic: str, target: int, sources: tuple[int, ...], last: str, word: int) -> Effect | None:
    if mnemonic in _COPIES:
        op, size = _COPIES[mnemonic]
        return Effect(op, target, sources[0], size=size)
    if mnemonic in ("fsgnj.d", "fsgnj.s") and sources[0] == sources[1]:
        return Effect(Op.COPY, target, sources[0], size=8 if mnemonic == "fsgnj.d" else 4)
    if mnemonic in ("add", "or", "xor") and sources[0] == ZERO:
        return Effect(Op.COPY, target, sources[1], size=word)
    if last in ("0", "zero"):
        if mnemonic in ("addi", "add", "sub", "ori", "or", "xori", "xor"):
            return Effect(Op.COPY, target, sources[0], size=word)
        if mnemonic in ("addiw", "addw", "add.uw"):
            return Effect(Op.COPY if mnemonic == "add.uw" else Op.EXTEND, target, sources[0], size=4)
    if mnemonic in ("xor", "sub") and sources[0] == sources[1]:
        return Effect(Op.ADD, target)
    return None


def _arithmetic(
    mnemonic: str, target: int, sources: tuple[int, ...], operands: list[str], word: int
) -> tuple[Effect, ...]:
    """Empty where the result is of no interest."""
    if mnemonic in ("lui", "auipc"):
        upper = ((int(operands[1], 0) ^ 0x80000) - 0x80000) << 12
        return (Effect(Op.ADD, target, PC if mnemonic == "auipc" else NONE, constant=upper, size=4),)
    if mnemonic == "addi":
        return (Effect(Op.ADD, target, sources[0], constant=int(operands[2], 0)),)
    if mnemonic == "add":
        return (Effect(Op.ADD, target, *sources),)
    if mnemonic in _BINARY:
        return (Effect(_BINARY[mnemonic], target, *sources),)
    if mnemonic in _IMMEDIATE:
        return (Effect(_IMMEDIATE[mnemonic], target, sources[0], constant=int(operands[2], 0)),)
    if mnemonic == "slli":
        return (Effect(Op.MULTIPLY, target, sources[0], constant=1 << int(operands[2], 0)),)
    if mnemonic in ("sh1add", "sh2add", "sh3add"):
        return (Effect(Op.ADD, target, sources[1], sources[0], 1 << int(mnemonic[2])),)
    if mnemonic.endswith(".uw"):
        low = Effect(Op.COPY, TEMPORARY, sources[0], size=4)
        return (low, *_arithmetic(mnemonic[:-3], target, (TEMPORARY, *sources[1:]), operands, word))
    if mnemonic in ("addiw", "addw", "subw", "slliw"):
        whole = _arithmetic(mnemonic[:-1], TEMPORARY, sources, operands, word)
        return (*whole, Effect(Op.EXTEND, target, TEMPORARY, size=4))
    if mnemonic == "srliw" and operands[2] != "0":
        low = Effect(Op.COPY, TEMPORARY, sources[0], size=4)
        return (low, Effect(Op.SHIFT_RIGHT, target, TEMPORARY, constant=int(operands[2], 0)))
    if mnemonic == "csrrs" and operands[1] == "vlenb":
        return (Effect(Op.VECTOR_LENGTH, target),)
    return ()


def _push_or_pop(mnemonic: str, operands: list[str], size: int, word: int) -> Instruction:
    """Zcmp. The highest s register lies at the top of the frame, and ra lowest."""
    if mnemonic in ("cm.mvsa01", "cm.mva01s"):
        pairs = [(NUMBERS[operands[0]], A0), (NUMBERS[operands[1]], A1)]
        moves = pairs if mnemonic == "cm.mvsa01" else [(argument, saved) for saved, argument in pairs]
        return Instruction(size, tuple(Effect(Op.COPY, *move, size=word) for move in moves))
    if not mnemonic.startswith(("cm.push", "cm.pop")):
        return Instruction(size, flow=Flow.UNSUPPORTED)
    highest = re.search(r"s(\d+)}", operands[-2])
    saved = [*(NUMBERS[f"s{n}"] for n in range(int(highest[1]) if highest else -1, -1, -1)), RA]
    change = int(operands[-1], 0)
    op = Op.STORE if change < 0 else Op.LOAD
    slots = [
        Effect(op, register, SP, NONE, 1, abs(change) - word * (index + 1), word)
        for index, register in enumerate(saved)
    ]
    move = Effect(Op.ADD, SP, SP, constant=change)
    if mnemonic == "cm.push":
        return Instruction(size, (move, *slots))
    if mnemonic == "cm.pop":
        return Instruction(size, (*slots, move))
    result = (Effect(Op.ADD, A0),) if mnemonic == "cm.popretz" else ()
    return Instruction(size, (*slots, move, *result), flow=Flow.RETURN, via=RA)
