"""Moves and arithmetic on the general registers, and the stack instructions."""

from __future__ import annotations

from collections.abc import Callable

from iced_x86 import Register

from callframe.arch.effects import NONE, Op
from callframe.arch.x86.effects.conditions import RELATIONS
from callframe.arch.x86.effects.iced_registers import HIGH_BYTES
from callframe.arch.x86.effects.operands import Operands
from callframe.arch.x86.registers import AX, BP, CX, DIRECTION_FLAG, SECOND, SP, VALUE

_BINARY = {
    "add": Op.ADD,
    "sub": Op.SUBTRACT,
    "and": Op.AND,
    "or": Op.OR,
    "xor": Op.XOR,
    "imul": Op.MULTIPLY,
    "shl": Op.MULTIPLY,
    "sal": Op.MULTIPLY,
    "shr": Op.SHIFT_RIGHT,
}
_UNARY = {"inc": (Op.ADD, 1), "dec": (Op.ADD, -1), "not": (Op.XOR, -1), "neg": (Op.MULTIPLY, -1)}
_IDENTITIES = {"or": 0, "xor": 0, "add": 0, "sub": 0, "shl": 0, "and": -1}
_CONDITIONS = ("a", "ae", "b", "be", "e", "g", "ge", "l", "le", "ne", "no", "np", "ns", "o", "p", "s")


def does_nothing(operands: Operands, name: str) -> bool:
    """The fillers of assemblers that do not use `nop`, such as `lea esi, [esi+0]`."""
    if name not in ("mov", "xchg", "lea") or operands.sizes[0] != operands.word:
        return False
    decoded = operands.decoded
    if name != "lea":
        return operands.registers[0] == operands.registers[1] != NONE
    return (
        decoded.memory_base == decoded.op0_register
        and decoded.memory_index == Register.NONE
        and decoded.memory_displacement == 0
    )


def unread_registers(operands: Operands, name: str) -> set[int]:
    """Registers that iced lists as read although the result does not depend on them."""
    if name == "cpuid":
        return {CX}
    if name in ("sbb", "sub", "xor") and operands.decoded.op0_register == operands.decoded.op1_register:
        return {operands.registers[0], HIGH_BYTES.get(operands.decoded.op0_register, NONE)}
    if name in ("bsf", "bsr", "shld", "shrd") and operands.registers[0] != operands.registers[1]:
        return {operands.registers[0 if name[0] == "b" else 1]}
    return set()


def _move(operands: Operands, name: str) -> bool:
    if not operands.tracked:
        return False
    size, target = operands.sizes[0], operands.registers[0]
    if target != NONE and size >= 4 and operands.is_memory(1):
        operands.access(Op.LOAD, target, size)
    elif target != NONE and size >= 4 and operands.is_immediate(1):
        operands.emit(Op.ADD, target, constant=operands.immediate(1, size) % (1 << 8 * size))
    elif target != NONE and size == 1 and operands.is_immediate(1):
        operands.emit(Op.FORGET, target)
    else:
        operands.write(0, operands.read(1, size), size)
    return True


def _extend(operands: Operands, name: str) -> bool:
    if name == "cdqe":
        operands.emit(Op.EXTEND, AX, AX, size=4)
        return True
    if not operands.tracked or operands.sizes[0] < 4:
        return False
    target, size, zero = operands.registers[0], operands.sizes[1], name == "movzx"
    if operands.is_memory(1):
        operands.access(Op.LOAD if zero else Op.LOAD_SIGNED, target, size)
    else:
        operands.emit(Op.COPY if zero else Op.EXTEND, target, operands.registers[1], size=size)
    if not zero and operands.sizes[0] < operands.word:
        operands.emit(Op.COPY, target, target, size=4)
    return True


def _load_address(operands: Operands, name: str) -> bool:
    size, target = operands.sizes[0], operands.registers[0]
    result = target if size == operands.word else VALUE
    left, right, scale, constant = operands.address(segmented=False)
    operands.emit(Op.ADD, result, left, right, scale=scale, constant=constant)
    if result != target:
        operands.write(0, result, size)
    return True


def _arithmetic(operands: Operands, name: str) -> bool:
    if not operands.tracked or (operands.count == 1 and name not in _UNARY):
        return False
    size, target, last = operands.sizes[0], operands.registers[0], operands.count - 1
    if name in _UNARY:
        op, constant = _UNARY[name]
    else:
        op, constant = _BINARY[name], operands.immediate(last, size) if operands.is_immediate(last) else 0
    by_constant = name in _UNARY or operands.is_immediate(last)
    if by_constant and _IDENTITIES.get(name) == constant:
        if operands.is_memory(0):
            operands.access(Op.TOUCH, NONE, size)
        elif size == 4 < operands.word:
            operands.write(0, target, size)
        return True
    if size < 4 or (name in ("shl", "sal", "shr") and not by_constant):
        return False
    if name in ("shl", "sal", "shr"):
        constant = constant % (8 * size) if name == "shr" else 1 << constant % (8 * size)
    same = not by_constant and target == operands.registers[1] != NONE
    if same and name in ("and", "or"):
        _compare(operands, "test")
        operands.write(0, target, size)
    elif (same and name in ("xor", "sub")) or (by_constant and (name, constant) in (("and", 0), ("or", -1))):
        operands.emit(Op.ADD, VALUE, constant=constant)
        operands.write(0, VALUE, size)
    else:
        left = operands.read(1 if operands.count == 3 else 0, size)
        right = NONE if by_constant else operands.read(1, size, SECOND)
        operands.uses += [each for each in (left, right) if each not in (NONE, SP, VALUE, SECOND)]
        if name == "sub" and target != SP:
            operands.emit(Op.COMPARE, NONE, left, right, constant=constant, size=size)
        if name == "shr" and size < operands.word:
            operands.emit(Op.COPY, VALUE, left, size=size)
            left = VALUE
        result = target if size == operands.word and target != NONE else VALUE
        operands.emit(op, result, left, right, constant=constant)
        if result != target:
            operands.write(0, result, size)
    return True


def _compare(operands: Operands, name: str) -> bool:
    if not operands.tracked:
        return False
    size = operands.sizes[0]
    left = operands.read(0, size)
    right, constant = (
        (NONE, operands.immediate(1, size))
        if operands.is_immediate(1)
        else (operands.read(1, size, SECOND), 0)
    )
    # A `test` of memory is also how the stack is probed, with whatever a register happens to hold.
    if not (name == "test" and operands.has_memory):
        operands.uses += [each for each in (left, right) if each not in (NONE, SP, VALUE, SECOND)]
    if name == "test":
        if left != right:
            operands.emit(Op.AND, SECOND, left, right, constant=constant)
            left = SECOND
        right, constant = NONE, 0
    operands.emit(Op.COMPARE, NONE, left, right, constant=constant, size=size)
    return True


def _exchange(operands: Operands, name: str) -> bool:
    size = operands.sizes[0]
    if not operands.tracked or size < 4:
        return False
    first = operands.read(0, size)
    operands.emit(Op.COPY, SECOND, first, size=size)
    operands.write(0, operands.read(1, size), size)
    operands.write(1, SECOND, size)
    return True


def _select(operands: Operands, name: str) -> bool:
    size, target = operands.sizes[0], operands.registers[0]
    source = operands.read(1, size)
    operands.uses += [source] if source not in (VALUE, SP) else []
    operands.emit(
        Op.SELECT, target, target, source, constant=RELATIONS.get(operands.decoded.condition_code, 0)
    )
    if size < operands.word:
        operands.write(0, target, size)
    return True


def _push(operands: Operands, name: str) -> bool:
    size = -operands.decoded.stack_pointer_increment
    if name.startswith("pushf"):
        operands.push(DIRECTION_FLAG, size)
        return True
    if name.startswith("pusha"):
        operands.emit(Op.COPY, VALUE, SP, size=4)
        for register in range(8):
            operands.push(VALUE if register == SP else register, size // 8)
        return True
    source = operands.read(0, size)
    if source == SP:
        operands.emit(Op.COPY, VALUE, SP, size=size)
        source = VALUE
    operands.push(source, size)
    return True


def _pop(operands: Operands, name: str) -> bool:
    size = operands.decoded.stack_pointer_increment
    if name.startswith("popf"):
        operands.pop(DIRECTION_FLAG, size)
    elif name.startswith("popa"):
        for register in reversed(range(8)):
            operands.pop(NONE if register == SP else register, size // 8)
    elif operands.registers[0] not in (NONE, SP) and size == operands.word:
        operands.pop(operands.registers[0], size)
    else:
        operands.pop(VALUE, size)
        if operands.tracked:
            operands.write(0, VALUE, size)
    return True


def _frame(operands: Operands, name: str) -> bool:
    word = operands.word
    if name == "leave":
        operands.emit(Op.COPY, SP, BP, size=word)
        operands.pop(BP, word)
        return True
    levels = operands.decoded.immediate8_2nd % 32
    operands.push(BP, word)
    operands.emit(Op.COPY, BP, SP, size=word)
    operands.emit(Op.ADD, SP, SP, constant=-operands.decoded.immediate16 - levels * word)
    return True


def _direction(operands: Operands, name: str) -> bool:
    operands.emit(Op.MODE_ON if name == "std" else Op.ADD, DIRECTION_FLAG)
    return True


def _count_bits(operands: Operands, name: str) -> bool:
    size = operands.sizes[0]
    if size < 4:
        return False
    source = operands.read(1, size)
    operands.uses += [source] if source != VALUE else []
    operands.emit(Op.BOUNDED, operands.registers[0], constant=8 * size)
    return True


HANDLERS: dict[str, Callable[[Operands, str], bool]] = {
    **dict.fromkeys((*_BINARY, *_UNARY), _arithmetic),
    **dict.fromkeys(("movzx", "movsx", "movsxd", "cdqe"), _extend),
    **dict.fromkeys((f"cmov{condition}" for condition in _CONDITIONS), _select),
    **dict.fromkeys(("push", "pusha", "pushad", "pushf", "pushfd", "pushfq"), _push),
    **dict.fromkeys(("pop", "popa", "popad", "popf", "popfd", "popfq"), _pop),
    **dict.fromkeys(("tzcnt", "lzcnt", "popcnt"), _count_bits),
    "mov": _move,
    "lea": _load_address,
    "cmp": _compare,
    "test": _compare,
    "xchg": _exchange,
    "enter": _frame,
    "leave": _frame,
    "std": _direction,
    "cld": _direction,
}
