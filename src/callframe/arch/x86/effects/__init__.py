"""The effects of x86 instructions. Those that move values are spelled out; iced knows the rest."""

from __future__ import annotations

from collections.abc import Callable

import iced_x86
from iced_x86 import Code, FlowControl, OpAccess, OpKind, Register

from callframe.arch.details import LANDING_PAD, UNTRACKED_JUMP
from callframe.arch.effects import (
    EQUAL,
    NONE,
    Flow,
    Instruction,
    Op,
)
from callframe.arch.traps import Control
from callframe.arch.x86.effects import integers, vectors
from callframe.arch.x86.effects.conditions import RELATIONS
from callframe.arch.x86.effects.details import INFO, READS, WRITES, details_of
from callframe.arch.x86.effects.iced_registers import HIGH_BYTES, OPERANDS
from callframe.arch.x86.effects.mnemonics import NAMES
from callframe.arch.x86.effects.operands import Operands, memory_size, signed
from callframe.arch.x86.registers import CX, DI, MM, SP, VALUE, XMM

_HANDLERS: dict[str, Callable[[Operands, str], bool]] = {**integers.HANDLERS, **vectors.HANDLERS}
"""Each says whether it has dealt with the instruction. If not, it has added nothing."""
_NEAR = (OpKind.NEAR_BRANCH32, OpKind.NEAR_BRANCH64)
_DIRECT = {"call": Flow.CALL, "jmp": Flow.JUMP}
_COUNT_TESTS = {"jcxz": 2, "jecxz": 4, "jrcxz": 8}
_CONTROLS = {"lidt": Control("vector", "load"), "sti": Control("status", "set", constant=1, enables=1)}
_FAST_FAIL, _BREAKPOINT = 0x29, 3
_SYSTEM_CALL_SLOT = 0x10
"""i386 Linux enters the kernel by a call through this offset in gs."""


def translate(decoded: iced_x86.Instruction, word: int) -> Instruction:
    if decoded.is_invalid:
        return Instruction(1, flow=Flow.UNSUPPORTED)
    name = NAMES[decoded.mnemonic]
    if name in ("nop", "endbr64", "endbr32", "pause", "lfence", "reservednop"):
        return Instruction(
            decoded.len,
            padding=name == "nop",
            spins=name == "pause",
            details=(LANDING_PAD,) * (name == f"endbr{8 * word}"),
        )
    if decoded.op0_kind in _NEAR and (name in _DIRECT or decoded.is_jcc_short_or_near):
        displacement, condition = _distance(decoded, word), RELATIONS.get(decoded.condition_code, 0)
        return Instruction(
            decoded.len, (), (), (), False, _DIRECT.get(name, Flow.BRANCH), NONE, displacement, condition
        )
    operands = Operands(decoded, word)
    if decoded.flow_control != FlowControl.NEXT or name == "hlt":
        return _transfer(operands, name)
    if integers.does_nothing(operands, name):
        return Instruction(decoded.len, padding=True)
    handler = _HANDLERS.get(name)
    if handler is not None and handler(operands, name):
        return operands.finish(details=details_of(operands, name))
    _any_other(operands, name)
    return operands.finish(
        merges=vectors.merged_registers(operands, name),
        unlikely=decoded.is_privileged,
        control=_CONTROLS.get(name),
        details=details_of(operands, name),
    )


def _distance(branch: iced_x86.Instruction, word: int) -> int:
    return signed(branch.near_branch_target - branch.ip, word)


def _transfer(operands: Operands, name: str) -> Instruction:
    decoded, word = operands.decoded, operands.word
    if decoded.op0_kind in _NEAR:
        _any_other(operands, name)
        if name in _COUNT_TESTS:
            operands.emit(Op.COMPARE, NONE, CX, size=_COUNT_TESTS[name])
        condition = EQUAL if name in _COUNT_TESTS else 0
        return operands.finish(flow=Flow.BRANCH, displacement=_distance(decoded, word), condition=condition)
    if name in ("call", "jmp") and operands.sizes[0] == word and not decoded.is_call_far_indirect:
        if (
            word == 4
            and decoded.segment_prefix == Register.GS
            and decoded.memory_displacement == _SYSTEM_CALL_SLOT
        ):
            return operands.finish(flow=Flow.SYSTEM_CALL)
        via = operands.read(0, word)
        operands.uses += [via] if via != VALUE else []
        details = (UNTRACKED_JUMP,) * (decoded.segment_prefix == Register.DS)  # That is `notrack`.
        return operands.finish(flow=Flow.CALL if name == "call" else Flow.JUMP, via=via, details=details)
    if name == "ret" and decoded.code not in (Code.RETNW, Code.RETNW_IMM16):
        pops = decoded.immediate16 if operands.count else 0
        operands.emit(Op.LOAD, VALUE, SP, size=word)
        return operands.finish(flow=Flow.RETURN, via=VALUE, pops=pops)
    if name in ("ud0", "ud1", "ud2") or (name == "int" and decoded.immediate8 == _FAST_FAIL):
        return Instruction(decoded.len, flow=Flow.TRAP)
    if name in ("int3", "int1", "hlt") or (name == "int" and decoded.immediate8 == _BREAKPOINT):
        return Instruction(decoded.len, flow=Flow.BREAK, padding=name == "int3")
    if name in ("syscall", "sysenter", "int"):
        operands.clobbers += [CX, OPERANDS[Register.R11][0]] if name == "syscall" else []
        return operands.finish(flow=Flow.SYSTEM_CALL)
    if name.startswith(("iret", "sysret", "sysexit", "uiret")):
        return operands.finish(flow=Flow.INTERRUPT_RETURN)
    if name in ("xend", "xabort", "into", "vmcall", "vmmcall"):
        _any_other(operands, name)
        return operands.finish()
    return Instruction(decoded.len, flow=Flow.UNSUPPORTED)


def _any_other(operands: Operands, name: str) -> None:
    """What it reads is used, and what it writes is unknown."""
    decoded = operands.decoded
    info = INFO.info(decoded)
    unread = vectors.unread_registers(operands, name) | integers.unread_registers(operands, name)
    for used in info.used_registers():
        number = OPERANDS.get(used.register, (HIGH_BYTES.get(used.register, NONE),))[0]
        if number == NONE:
            continue
        if used.access in READS and used.access != OpAccess.COND_READ and number not in unread:
            operands.uses.append(number)
        if used.access in WRITES:
            operands.clobbers += (number, number + 1) if XMM <= number < MM else (number,)
    if decoded.is_string_instruction:
        _string(operands, name)
    elif operands.has_memory:
        index = next(index for index in range(operands.count) if operands.is_memory(index))
        access, size = info.op_access(index), operands.memory_size
        vectors.require_alignment(operands, name)
        if decoded.op_mask != Register.NONE or "maskmov" in name or not size:
            # Which bytes it touches is not known.
            operands.address()
            return
        if access in READS:
            operands.access(Op.LOAD, NONE, size)
        if access in WRITES:
            operands.access(Op.STORE, NONE, size)


def _string(operands: Operands, name: str) -> None:
    decoded = operands.decoded
    size = memory_size(decoded.memory_size)
    if decoded.has_rep_prefix or decoded.has_repne_prefix:
        # With a count of zero they would not be read, but no one relies on that.
        operands.uses += [each for each in operands.clobbers if each not in operands.uses]
        if name.startswith(("stos", "movs")):
            operands.emit(Op.FILL, NONE, DI, CX, size=size)
    elif name.startswith(("stos", "movs")):
        operands.emit(Op.STORE, NONE, DI, size=size)
