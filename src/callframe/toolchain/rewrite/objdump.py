"""Reads the output of `objdump -d`, or of GDB's `disassemble`, back as assembly."""

from __future__ import annotations

import re
from collections.abc import Iterable

from callframe.errors import CallframeError
from callframe.load.program import SourceLine
from callframe.toolchain.conventions import AbiChoice, assumed
from callframe.toolchain.dialect import Dialect, DisassemblyRow
from callframe.toolchain.lexer import Line
from callframe.toolchain.rewrite.otool import HEADING, from_otool
from callframe.toolchain.statements import Statement

_LABEL = re.compile(r"\s*([0-9a-f]{4,16}) <(.+)>:\s*$")
_RELOCATION = re.compile(r"\s*[0-9a-f]+: +(?:R_|IMAGE_REL_|\w+_RELOC_|DISP|dir|secrel)\w*\s+(.+)")
_INSTRUCTION = re.compile(r"(?:=>)?\s*+(?:0x)?([0-9a-f]{1,16})(?: <[^+]*\+\d+>)?:\s+(.*)")
_GDB_HEADING = re.compile(r"Dump of assembler code for function (.+):")
_BYTES = re.compile(r"(?:(?:[0-9a-f]{2}(?: |$))++|[0-9a-f]{4}(?: ?[0-9a-f]{4})?(?=[ \t]{2}|\t))\s*")
TARGET = re.compile(r"(?<![\w$*])(?:0x)?([0-9a-f]{1,16})(?: <(.+)>)?$")
NOTE = "read as a disassembly, so addresses may differ from its own; give the binary itself to keep them"
SOMEWHERE = ".Lnot_in_the_listing"
"""For an address that is left to the linker, or counts from pc, and must not pass for a known one."""
_ADVICE = "give the object or binary itself"
PLAIN_ADVICE = f"paste the output of plain 'objdump -dr', or {_ADVICE}"


def abi_of_heading(text: str, dialects: Iterable[Dialect]) -> AbiChoice | None:
    found = re.search(r"file format (\S+)", text)
    for each in dialects:
        if found and found[1] in each.OBJDUMP_FORMATS:
            return assumed(each.OBJDUMP_FORMATS[found[1]], "the file format in the heading")
    return None


def abi_of_otool(text: str, dialect: Dialect) -> AbiChoice | None:
    """Its heading names Apple's format, and no CPU."""
    names = {abi for name, abi in dialect.OBJDUMP_FORMATS.items() if name.startswith("mach-o")}
    is_told = len(names) == 1 and re.search(HEADING, text)
    return assumed(names.pop(), "the segment __TEXT in the heading") if is_told else None


def read_rows(text: str, name: str) -> list[DisassemblyRow]:
    rows: list[DisassemblyRow] = []
    section = 0
    stubs = False
    heading = None
    for number, line in enumerate(from_otool(text).split("\n"), 1):
        place = SourceLine(name, number)
        if line.startswith("Disassembly of section"):
            section += 1
            stubs = ".plt" in line or "__stub" in line
        elif stubs:
            continue
        elif function := _GDB_HEADING.match(line):
            heading = function[1]
        elif label := _LABEL.match(line):
            rows.append(DisassemblyRow(place, section, int(label[1], 16), label[2], [], is_label=True))
        elif (relocation := _RELOCATION.match(line)) and rows:
            rows[-1].relocations.append(relocation[1].strip())
        elif found := _INSTRUCTION.match(line):
            address = int(found[1], 16)
            if heading or not rows:
                title = heading or f"sub_{address:x}"
                rows.append(DisassemblyRow(place, section, address, title, [], is_label=True))
                heading = None
            encoding = _BYTES.match(found[2])
            code, _, remark = found[2][encoding.end() if encoding else 0 :].partition(" # ")
            if code := " ".join(code.split()):
                rows.append(DisassemblyRow(place, section, address, code, [], remark=remark.strip()))
    if all(row.is_label for row in rows):
        raise CallframeError(f"no instruction of this disassembly could be read; {PLAIN_ADVICE}", name)
    return rows


class Rebuilder:
    """Rebuilds code from its text, so addresses move. A CPU extends this with its own instructions."""

    CALLS: tuple[str, ...]

    def __init__(self, rows: list[DisassemblyRow], dialect: Dialect) -> None:
        self._rows = rows
        self._dialect = dialect
        self._addresses = {(row.section, row.address) for row in rows}
        self._names: dict[tuple[int, int], str] = {}
        taken = set()
        for row in rows:
            if row.is_label and not row.text.startswith(".L"):
                # Static functions of different files may share a name.
                unique = row.text if row.text not in taken else f"{row.text}.{row.place.line}"
                if row.text.startswith("."):  # In a stripped file, the section's name stands in.
                    unique = f"sub_{row.address:x}"
                self._names[row.section, row.address] = _symbol(unique)
                taken.add(row.text)
        self._gaps: dict[SourceLine, str] = {}

    def rebuild(self) -> tuple[list[Line], dict[SourceLine, str]]:
        lines = []
        defined = set()
        for row, following in zip(self._rows, [*self._rows[1:], None], strict=True):
            label = self._label(row.section, row.address)
            parts = [] if label in defined else [f"{label}:"]
            defined.add(label)
            parts += [] if row.is_label else self.instruction(row, row.text, following)
            lines += [Line(row.place, [part]) for part in parts]
        return lines, self._gaps

    def _label(self, section: int, address: int) -> str:
        return self._names.get((section, address), f".L{section}_{address:x}")

    def instruction(self, row: DisassemblyRow, text: str, following: DisassemblyRow | None) -> list[str]:
        """The statements for `text`, which is that of the row less what the CPU has dropped."""
        word, _, operands = text.partition(" ")
        flow = self._dialect.flow(Statement(row.place, word, operands))
        target = TARGET.search(operands) if flow in ("call", "jump", "branch") else None
        if target and self._dialect.is_register(target[0]):
            target = None
        before = operands[: target.start()] if target else ""
        if target and before[-1:] in ("", ",", " ") and not re.search(self._dialect.KEYWORD, before):
            return [f"{word} {before}{self.target(row, target, following)}"]
        if (flow == "jump" and not self.is_through_slot(operands)) or "(bad)" in text or word.startswith("."):
            self._gaps[row.place] = f"the listing does not say where '{text}' leads"
            # The jump keeps what follows from seeming to be part of this function.
            return ["nop", f".byte {self._dialect.UNDECODABLE}", *[text] * (flow == "jump")]
        return [self.plain(row, text)]

    def is_through_slot(self, operands: str) -> bool:
        """Whether an indirect jump reads its target from one fixed place, as a tail call through the GOT."""
        return False

    def plain(self, row: DisassemblyRow, text: str) -> str:
        """An instruction with no direct target."""
        return "nop" if re.search(r"\bnop", text) else text

    def target(self, row: DisassemblyRow, target: re.Match[str], following: DisassemblyRow | None) -> str:
        address, name = int(target[1], 16), target[2] or ""
        if row.relocations:
            return relocated(row.relocations[0], row)
        if (row.section, address) in self._addresses:
            return self._label(row.section, address)
        is_whole = name and not re.search(r"[-+](0x[0-9a-f]+|\d+)$", name)
        if is_whole and ".cold" not in name and name[0] != ".":
            return _symbol(name)
        # A jump into the middle of something else is no tail call, and the code there is missing.
        return f"sub_{address:x}" if row.text.startswith(self.CALLS) else f".Lat_{address:x}"


def _symbol(name: str) -> str:
    name = re.sub(r"@plt$|@@?[A-Za-z][\w.]*$", "", name)
    return name if re.fullmatch(r"[A-Za-z_][\w.$]*", name) else '"' + re.sub(r'["\\]', "'", name) + '"'


def relocated(symbol: str, row: DisassemblyRow) -> str:
    name = re.sub(r"-0x0*4$", "", symbol)
    if name.startswith(".") or re.search(r"[-+]0x[0-9a-f]+$", name):
        raise CallframeError(
            f"this leads into another section, which a listing cannot show; {_ADVICE}", *row.place
        )
    return _symbol(name)


def unlinked(row: DisassemblyRow) -> CallframeError:
    message = f"objdump -d does not say where this leads in an object; paste 'objdump -dr', or {_ADVICE}"
    return CallframeError(message, *row.place)
