"""The registers of each convention as people write them: all of them, their low parts, and stack operands."""

from __future__ import annotations

from callframe.abi.model import Abi


def _numbered(prefix: str, count: int, first: int = 0) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(first, count))


def volatile_registers(abi: Abi) -> tuple[str, ...]:
    """What a call may change, of the registers that every CPU for `abi` has."""
    if abi.family == "riscv":
        embedded = len(abi.integer_arguments) < 8
        names = ("ra", *_numbered("t", 3 if embedded else 7), *abi.integer_arguments)
        names += (*_numbered("ft", 12), *abi.float_arguments) if abi.float_arguments else ()
    elif abi.word == 8:
        names = ("rax", "rcx", "rdx", "rsi", "rdi", *_numbered("r", 12, 8), *_numbered("xmm", 16))
        names += _numbered("st", 8)
    else:
        names = ("eax", "ecx", "edx", *_numbered("xmm", 8), *_numbered("st", 8))
    preserved = dict(abi.preserved)
    return tuple(name for name in names if name not in preserved)


def register_operand(register: str, size: int, abi: Abi, *, intel: bool) -> str:
    """The smallest part of a register that holds `size` bytes: `%edi` for 4 bytes of rdi."""
    if abi.family != "x86":
        return register
    stem = register[1:]
    if register.startswith("st"):
        register = f"st({register[2:]})"
    elif register[0] in "re" and size <= 4:
        if stem.isdecimal():
            register += "b" if size == 1 else "w" if size == 2 else "d"
        else:
            register = f"{stem.removesuffix('x')}l" if size == 1 else stem if size == 2 else f"e{stem}"
    return register if intel else f"%{register}"


def entry_operand(offset: int, abi: Abi, *, intel: bool) -> str:
    """How a function's first instruction names the place `offset` bytes from the CFA."""
    distance = offset + abi.return_address_size
    if abi.family == "riscv":
        return f"{distance}({abi.stack_pointer})"
    return f"[{abi.stack_pointer}{distance:+}]" if intel else f"{distance}(%{abi.stack_pointer})"
