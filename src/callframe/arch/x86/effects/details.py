"""The details of x86 instructions: x87, control words, wide vectors and parts of registers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from iced_x86 import EncodingKind, InstructionInfoFactory, MemorySizeExt, OpAccess, Register

from callframe.arch.details import (
    ALL_ONES,
    BIT_INDEX,
    READS_FLAGS,
    ControlMove,
    Detail,
    FloatStack,
    FloatWork,
    Masking,
    Narrow,
    Vectors,
    WideStore,
)
from callframe.arch.effects import NONE
from callframe.arch.x86.effects.iced_registers import HIGH_BYTES, OPERANDS
from callframe.arch.x86.effects.operands import Operands
from callframe.arch.x86.effects.vectors import unread_registers
from callframe.arch.x86.registers import DI, MASK, XMM

INFO = InstructionInfoFactory()
READS = (OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
WRITES = (OpAccess.WRITE, OpAccess.COND_WRITE, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
_SSE, _X87 = 0, 1
_ALL = 0xFF
_RESET = ControlMove(_X87, 16, source="constant", constant=0x37F, action="reset")
_SAVE, _LOAD = ControlMove(_X87, 16, target="memory"), ControlMove(_X87, 16, source="memory")
_SAVE_SSE, _LOAD_SSE = ControlMove(_SSE, 32, target="memory"), ControlMove(_SSE, 32, source="memory")
_MAKES_ONES = re.compile("v?pcmpeq|kxnor")
_MXCSR_OFFSET = 24
"""In the area of fxsave and xsave."""
_WHOLE_STATE: dict[str, tuple[Detail, ...]] = {
    r"v?stmxcsr": (_SAVE_SSE,),
    r"v?ldmxcsr": (_LOAD_SSE,),
    r"fn?st(cw|env)": (_SAVE,),
    r"fld(cw|env)": (_LOAD,),
    r"fn?init": (_RESET, FloatStack(frees=_ALL)),
    r"fn?save": (_SAVE, _RESET, FloatStack(frees=_ALL)),
    r"frstor": (_LOAD, FloatStack(restores=True)),
    r"f?xsave.*": (_SAVE, _SAVE_SSE._replace(offset=_MXCSR_OFFSET)),
    r"f?xrstor.*": (_LOAD, _LOAD_SSE._replace(offset=_MXCSR_OFFSET), FloatStack(restores=True)),
    r"fn?stsw": (FloatStack(reads_status=True),),
    r"f?emms": (FloatStack(frees=_ALL),),
    r"vzeroall": (Vectors(zeroes=0xFFFF, cleans=True),),
    r"vzeroupper": (Vectors(cleans=True),),
    r"set[a-z]{1,2}|cmov[a-z]{1,2}|adc": (READS_FLAGS,),
    r"v?(h?(add|sub)+|mul|div|sqrt|dp|round|rndscale|scalef|fn?m(add|sub)+\d+)[ps][sdh]": (FloatWork(_SSE),),
    r"v?cvt(?!t|[sp]s2[sp]d|dq2pd).*": (FloatWork(_SSE),),
    r"f(i?(add|sub|mul|div)r?p?|i?stp?|bstp|sqrt|rndint|scale|prem1?|sin|cos|sincos|pa?tan|2xm1|yl2x(p1)?)": (
        FloatWork(_X87),
    ),
}


@cache
def _by_name(name: str) -> tuple[Detail, ...]:
    return next((found for pattern, found in _WHOLE_STATE.items() if re.fullmatch(pattern, name)), ())


def details_of(operands: Operands, name: str) -> tuple[Detail, ...]:
    found = _by_name(name)
    if _MAKES_ONES.match(name) and len(set(operands.registers[-2:])) == 1:
        found += (ALL_ONES,)
    if name in ("bsf", "bsr"):
        found += (BIT_INDEX,)
    if name in ("maskmovq", "maskmovdqu", "vmaskmovdqu"):
        return (WideStore(DI, 0, 8 if name == "maskmovq" else 16, 0, operands.registers[-1]),)
    if name[0] == "f" and not any(type(each) is FloatStack for each in found):
        return (*found, *_float_stack(operands, name))
    if name[0] == "v" and operands.count and operands.decoded.encoding != EncodingKind.LEGACY:
        return (*found, *_vectors(operands, name))
    if 1 in operands.sizes or 2 in operands.sizes or not operands.tracked:
        return (*found, *_narrow(operands, name))
    return found


def _float_stack(operands: Operands, name: str) -> Iterator[FloatStack]:
    decoded = operands.decoded
    pushes = -decoded.fpu_stack_increment_info().increment
    if name.startswith("ffree"):
        yield FloatStack(pushes, frees=1 << decoded.op0_register - Register.ST0)
    elif name in ("fincstp", "fdecstp"):
        yield FloatStack(pushes, turns=True)
    else:
        read = (each.register for each in INFO.info(decoded).used_registers() if each.access in READS)
        needs = sum({1 << each - Register.ST0 for each in read if Register.ST0 <= each <= Register.ST7})
        if pushes or (needs and name != "fxam"):
            yield FloatStack(pushes, needs, may_refuse=name in ("fsincos", "fptan"))


def _vectors(operands: Operands, name: str) -> Iterator[Detail]:
    info, unread = INFO.info(operands.decoded), unread_registers(operands, name)
    reads = writes = zeroes = 0
    for index, (register, size) in enumerate(zip(operands.registers, operands.sizes, strict=True)):
        if operands.is_vector(index):
            bit, access = 1 << (register - XMM) // 2, info.op_access(index)
            reads |= bit * (size > 16 and access in READS and register not in unread)
            writes |= bit * (size > 16 and access in WRITES)
            zeroes |= bit * (size == 16 and access in WRITES)
    if name in ("vperm2f128", "vperm2i128"):
        # Each half of the immediate chooses one of four halves, and the odd ones are upper.
        choices = (operands.immediate(3, 1) >> shift & 0xB for shift in (0, 4))
        sources = (operands.registers[1 + each // 2] for each in choices if each in (1, 3))
        reads = sum({1 << (each - XMM) // 2 for each in sources if each != NONE})
    yield Vectors(reads, writes, zeroes, slows=bool(writes & 0xFFFF))
    decoded = operands.decoded
    is_masked = decoded.op_mask != Register.NONE
    if operands.is_memory(0) and (is_masked or "maskmov" in name) and decoded.memory_index == Register.NONE:
        base, _, _, offset = operands.address()
        element = MemorySizeExt.element_size(decoded.memory_size) * (is_masked and "compress" not in name)
        mask = MASK + decoded.op_mask - Register.K0 if is_masked else operands.registers[1]
        yield WideStore(base, offset, operands.memory_size, 0, mask, element)


def _narrow(operands: Operands, name: str) -> Iterator[Detail]:
    reads: dict[int, int] = {}
    writes: dict[int, int] = {}
    for used in INFO.info(operands.decoded).used_registers():
        register, size = OPERANDS.get(used.register, (HIGH_BYTES.get(used.register, NONE), 2))
        if 0 <= register < XMM:
            for found, accesses in ((reads, READS), (writes, WRITES)):
                found[register] = max(found.get(register, 0), size * (used.access in accesses))
    narrow = [tuple(each for each in found.items() if 0 < each[1] < 4) for found in (reads, writes)]
    if any(narrow):
        yield Narrow(*narrow)
    if narrow[1] and operands.count == 2:
        yield from _masking(operands, name)


def _masking(operands: Operands, name: str) -> Iterator[Masking]:
    decoded = operands.decoded
    is_high = decoded.op0_register in HIGH_BYTES
    register = HIGH_BYTES.get(decoded.op0_register, operands.registers[0])
    part = 0xFF00 if is_high else (1 << 8 * operands.sizes[0]) - 1
    if name == "xor" and decoded.op0_register == decoded.op1_register:
        yield Masking(register, ~part)
    elif operands.is_immediate(1) and name in ("mov", "and", "or", "xor"):
        bits = operands.immediate(1, 2) << 8 * is_high & part
        kept = ~part if name == "mov" else ~part | bits if name == "and" else -1
        yield Masking(register, kept, bits * (name in ("mov", "or")), bits * (name == "xor"))
