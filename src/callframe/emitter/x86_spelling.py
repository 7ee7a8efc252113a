"""x86 operands and instructions in AT&T, Intel and NASM spelling."""

from __future__ import annotations

import re
from typing import NamedTuple

from callframe.abi import Abi
from callframe.emitter.code import Instruction
from callframe.emitter.request import Request
from callframe.errors import CallframeError

# In Intel syntax a symbol of such a name would be read as a register or an operator.
_RESERVED = re.compile(
    r"[re]?([abcd]x|[sd]i|[sbi]p)|[abcd][lh]|([sd]i|[sb]p)l|r(8|9|[12][0-9]|3[01])[bwdl]?|[c-gs]s|[re]iz"
    r"|([xyzt]?mm|[cdt]r|st|k|bnd)[0-9]+|st|([dqftoyz]|[xyz]?mm|t)?(word|byte)|ptr|offset|flat|short|near|far"
    r"|and|or|xor|not|mod|shl|shr|eq|ne|lt|le|gt|ge",
    re.IGNORECASE,
)
_NASM_RESERVED = re.compile(
    r"abs|rel|seg|wrt|strict|nosplit|times|equ|to|long|dup|d[bwdqtoyz]|res[bwdqtoyz]|lock|rep|wait"
    r"|global|extern|common|static|section|segment|default|bits|cpu|float|align|absolute",
    re.IGNORECASE,
)
_SIZES = {4: ("l", "dword"), 8: ("q", "qword")}
_UNSIZED = {"call", "jmp", "je", "jne", "leave", "ret", "movaps"}


class Memory(NamedTuple):
    base: str
    displacement: int | str


class Target(NamedTuple):
    text: str


Operand = str | int | Memory | Target


def symbol(name: str, request: Request) -> str:
    if request.syntax == "nasm":
        return f"${name}" if _RESERVED.fullmatch(name) or _NASM_RESERVED.fullmatch(name) else name
    if request.syntax == "intel" and _RESERVED.fullmatch(name):
        raise CallframeError(
            f"'{name}' is a reserved word of Intel syntax; choose another name, or --syntax att or nasm"
        )
    return name


def callee(name: str, request: Request) -> Target:
    """A function that may lie in another shared library."""
    abi = request.abi
    # The PLT of 32-bit code needs the address of the GOT in ebx, which is for the body to arrange.
    through_plt = abi.word == 8 and abi.system != "windows"
    suffix = (" wrt ..plt" if request.syntax == "nasm" else "@PLT") if through_plt else ""
    return Target(symbol(name, request) + suffix)


def register(name: str, request: Request) -> str:
    return f"%{name}" if request.syntax == "att" else name


def memory(base: str, displacement: int | str, request: Request) -> str:
    if request.syntax == "att":
        return f"{displacement or ''}(%{base})"
    if isinstance(displacement, str):
        return f"[{base} + {displacement}]"
    return f"[{base} {'-' if displacement < 0 else '+'} {abs(displacement)}]" if displacement else f"[{base}]"


def instruction(request: Request, mnemonic: str, *operands: Operand, comment: str = "") -> Instruction:
    """`operands` come destination first."""
    spelled = [_operand(operand, request) for operand in operands]
    suffix, keyword = _SIZES[request.abi.word]
    if request.syntax == "att":
        if mnemonic not in _UNSIZED:
            mnemonic += "b" if "al" in operands else "l" if "eax" in operands else suffix
        spelled.reverse()
    elif operands and isinstance(operands[0], Memory) and isinstance(operands[-1], int):
        spelled[0] = f"{keyword} {'ptr ' if request.syntax == 'intel' else ''}{spelled[0]}"
    return Instruction(mnemonic, ", ".join(spelled), comment)


def _operand(operand: Operand, request: Request) -> str:
    if isinstance(operand, Memory):
        return memory(operand.base, operand.displacement, request)
    if isinstance(operand, Target):
        return operand.text
    if isinstance(operand, int):
        return f"${operand}" if request.syntax == "att" else str(operand)
    return register(operand, request)


def aliases(abi: Abi) -> dict[str, str]:
    """Parts of a register stand for the whole, which is what gets saved."""
    prefix = "r" if abi.word == 8 else "e"
    names = {f"{part}{name}": prefix + name for name in ("bx", "bp", "si", "di") for part in ("", "e")}
    return names | {f"r{number}{part}": f"r{number}" for number in range(12, 16) for part in "bwd"}
