"""The slots that the convention and a prototype lay down, before any instruction is looked at."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi import Abi
from callframe.abi.rounding import round_up
from callframe.abi.signature import Placement, Signature
from callframe.frame.model import Slot, SlotKind

SAVED_VECTOR_SIZE = 16
RESULT_POINTER = "result pointer"


def trusted(signature: Signature | None) -> Signature | None:
    """None where compilers disagree on its places, so that it may not describe the code at hand."""
    return None if signature is None or signature.disputed_by else signature


def passed_values(signature: Signature) -> Iterator[tuple[str, Placement]]:
    """Everything that a caller passes, each with a name: the hidden result pointer, then the arguments."""
    if signature.result and signature.result.by_reference:
        yield RESULT_POINTER, signature.result
    for position, parameter in enumerate(signature.parameters, 1):
        yield parameter.name or f"argument {position}", parameter


def stack_slots(signature: Signature, abi: Abi, kind: SlotKind, start: int = 0) -> Iterator[Slot]:
    """The arguments that travel on the stack, where the callee's CFA is at `start`."""
    starts = [piece.stack for _, value in passed_values(signature) for piece in value.pieces if piece.stack]
    for name, value in passed_values(signature):
        for piece in value.pieces:
            if piece.stack is None or not piece.size:
                continue
            note = None
            if value.by_reference:
                note = None if value is signature.result else "passed by address"
            elif piece.offset:
                note = f"from byte {piece.offset}"
            type_name = None if value is signature.result else value.type
            # It has the rest of its last word, unless arguments are packed and the next starts there.
            ends = [round_up(piece.stack + piece.size, abi.word), *(at for at in starts if at > piece.stack)]
            size = min(ends) - piece.stack
            yield Slot(start + piece.stack, size, kind, name=name, type=type_name, note=note)


def stack_bytes(signature: Signature, abi: Abi) -> int:
    """How far above the CFA the arguments reach, homes included."""
    return max(round_up(signature.stack_size, abi.word), abi.shadow_space)


def argument_registers(signature: Signature | None) -> dict[str, str]:
    """Each register that carries something in, with the name of what it carries."""
    values = passed_values(signature) if signature else ()
    return {piece.register: name for name, value in values for piece in value.pieces if piece.register}


def homes(abi: Abi, signature: Signature | None) -> Iterator[Slot]:
    """The caller's shadow space as the callee sees it: a word for each argument register."""
    carried = argument_registers(signature)
    for position in range(abi.shadow_space // abi.word):
        floating = abi.float_arguments[position]
        register = floating if floating in carried else abi.integer_arguments[position]
        yield Slot(position * abi.word, abi.word, "home", register, carried.get(register))


def incoming_slots(abi: Abi, signature: Signature | None) -> Iterator[Slot]:
    """What the caller leaves for the function."""
    if abi.return_address_size:
        yield Slot(-abi.word, abi.word, "return-address")
    yield from homes(abi, signature)
    if signature:
        yield from stack_slots(signature, abi, "stack-argument")


def unnamed_registers(abi: Abi, signature: Signature | None) -> tuple[str, ...]:
    """The registers that may carry a variadic function's unnamed arguments."""
    if abi.variadic_area == "none":
        return ()
    if signature and signature.va_start:
        return signature.va_start.registers
    carried = argument_registers(signature)

    def named(bank: tuple[str, ...]) -> int:
        return max((index + 1 for index, register in enumerate(bank) if register in carried), default=0)

    integers, floats = named(abi.integer_arguments), named(abi.float_arguments)
    if abi.variadic_area == "shadow-space":
        return abi.integer_arguments[max(integers, floats) :]
    if abi.variadic_area == "below-arguments":
        return abi.integer_arguments[integers:]
    return abi.integer_arguments[integers:] + abi.float_arguments[floats:]


def save_area_floats(abi: Abi) -> bool:
    """Whether a variadic function may put its register save area anywhere, as `va_list` points to it.

    Elsewhere the saved registers adjoin the stack arguments, so that one pointer walks over both.
    """
    return abi.variadic_area == "anywhere"


def save_area(abi: Abi, signature: Signature | None = None) -> dict[str, tuple[int, int]]:
    """Each argument register's offset and size: from the start of a floating area, else from the CFA.

    Two blocks may lie anywhere. They are given as GCC has them for `signature`, at the top of the frame.
    """
    word, integers = abi.word, () if abi.variadic_area == "none" else abi.integer_arguments
    start = -word * len(integers) if abi.variadic_area in ("below-arguments", "two-blocks") else 0
    area = {register: (start + index * word, word) for index, register in enumerate(integers)}
    if save_area_floats(abi):
        for index, register in enumerate(abi.float_arguments):
            area[register] = (word * len(integers) + index * SAVED_VECTOR_SIZE, SAVED_VECTOR_SIZE)
    elif abi.variadic_area == "two-blocks":
        stored = set(integers).intersection(unnamed_registers(abi, signature))
        top = -round_up(word * len(stored), SAVED_VECTOR_SIZE)
        for index, register in enumerate(abi.float_arguments, -len(abi.float_arguments)):
            area[register] = (top + index * SAVED_VECTOR_SIZE, SAVED_VECTOR_SIZE)
    return area
