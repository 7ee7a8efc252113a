"""Unwind tables written out as data, because NASM has no directives for them.

Each function takes the directives in order, each with the label that follows the instruction it describes.
"""

from __future__ import annotations

from collections.abc import Sequence

from callframe.abi import Abi
from callframe.arch.x86.registers import UNWIND_REGISTERS, dwarf_names
from callframe.emitter.steps import Cfi, Emitted, Line, Seh

_LARGEST_SMALL_ALLOCATION = 128


def eh_frame(abi: Abi, function: str, directives: Sequence[tuple[str, Cfi]]) -> list[Line]:
    """A CIE and an FDE. Their labels are local to `function`, which comes just before."""
    word, columns = abi.word, {name: column for column, name in dwarf_names(abi.cpu).items()}
    return_address = columns["rip" if word == 8 else "eip"]
    lines: list[Line] = [
        Emitted("section", f".eh_frame progbits alloc noexec nowrite align={word}"),
        ".cie:",
        Emitted("dd", ".fde - .cie - 4, 0"),
        Emitted("db", f'1, "zR", 0, 1, {128 - word}, {return_address}, 1, 0x1b'),
        _bytes([0x0C, columns[abi.stack_pointer], word, 0x80 + return_address, 1], "the state at entry"),
        Emitted("align", f"{word}, db 0"),
        ".fde:",
        Emitted("dd", ".fde_end - .fde - 4, .fde + 4 - .cie"),
        Emitted("dd", f"{function} - $"),
        Emitted("dd", f".end - {function}"),
        Emitted("db", "0"),
    ]
    reached = function
    for label, directive in directives:
        if label != reached:
            lines += [Emitted("db", "0x04", "advance"), Emitted("dd", f"{label} - {reached}")]
            reached = label
        comment = " ".join(str(part) for part in directive if part is not None)
        lines.append(_bytes(_encode_cfi(directive, columns, word), comment))
    return [*lines, Emitted("align", f"{word}, db 0"), ".fde_end:"]


def _encode_cfi(directive: Cfi, columns: dict[str, int], word: int) -> list[int]:
    register = columns[directive.register] if directive.register else 0
    offset = directive.offset or 0
    match directive.operation:
        case "def_cfa":
            return [0x0C, register, *_uleb128(offset)]
        case "def_cfa_register":
            return [0x0D, register]
        case "def_cfa_offset":
            return [0x0E, *_uleb128(offset)]
        case "offset":
            return [0x80 + register, *_uleb128(-offset // word)]
        case _:
            assert directive.operation == "restore"
            return [0xC0 + register]


def _uleb128(number: int) -> list[int]:
    return [number] if number < 0x80 else [number & 0x7F | 0x80, *_uleb128(number >> 7)]


def _bytes(values: list[int], comment: str) -> Emitted:
    return Emitted("db", ", ".join(f"{value:#04x}" for value in values), comment)


def pdata_and_xdata(function: str, directives: Sequence[tuple[str, Seh]]) -> list[Line]:
    """A RUNTIME_FUNCTION and its UNWIND_INFO."""
    *codes, (prologue_end, _) = directives
    frame = slots = 0
    table: list[Line] = []
    for label, directive in reversed(codes):
        operation, information, extra = _encode_seh(directive)
        comment = " ".join(str(part) for part in directive if part is not None)
        table.append(Emitted("db", f"{label} - {function}, {information << 4 | operation:#04x}", comment))
        if extra:
            table.append(Emitted("dw", ", ".join(map(str, extra))))
        slots += 1 + len(extra)
        if directive.operation == "setframe":
            frame = (directive.offset or 0) | UNWIND_REGISTERS.index(directive.register or "")
    return [
        Emitted("section", ".pdata rdata align=4"),
        *(Emitted("dd", f"{label} wrt ..imagebase") for label in (function, ".end", ".unwind_info")),
        Emitted("section", ".xdata rdata align=8"),
        ".unwind_info:",
        Emitted("db", f"1, {prologue_end} - {function}, {slots}, {frame:#04x}"),
        *table,
        *([Emitted("dw", "0")] if slots % 2 else []),
    ]


def _encode_seh(directive: Seh) -> tuple[int, int, list[int]]:
    """The operation, its four bits of information, and any further slots."""
    register, offset = directive.register or "", directive.offset or 0
    halves = [offset & 0xFFFF, offset >> 16]
    if directive.operation == "pushreg":
        return 0, UNWIND_REGISTERS.index(register), []
    if directive.operation == "setframe":
        return 3, 0, []
    if directive.operation == "savexmm":
        number = int(register.removeprefix("xmm"))
        return (8, number, [offset // 16]) if offset // 16 <= 0xFFFF else (9, number, halves)
    if offset <= _LARGEST_SMALL_ALLOCATION:
        return 2, offset // 8 - 1, []
    return (1, 0, [offset // 8]) if offset // 8 <= 0xFFFF else (1, 1, halves)
