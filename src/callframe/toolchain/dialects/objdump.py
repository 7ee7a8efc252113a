"""Reads the output of `objdump -d`, or of GDB's `disassemble`, back as assembly."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from callframe.errors import CallframeError
from callframe.load.program import SourceLine
from callframe.toolchain.dialects import Family, family_of
from callframe.toolchain.dialects.cpus import written_for
from callframe.toolchain.lexer import Line
from callframe.toolchain.statements import Statement

_LABEL = re.compile(r"\s*([0-9a-f]{4,16}) <(.+)>:\s*$")
_RELOCATION = re.compile(r"\s*[0-9a-f]+: ((?:R_|IMAGE_REL_|DISP|dir|secrel)\w*)\s+(.+)")
_INSTRUCTION = re.compile(r"(?:=>)?\s*+(?:0x)?([0-9a-f]{1,16})(?: <[^+]*\+\d+>)?:\s+(.*)")
_GDB_HEADING = re.compile(r"Dump of assembler code for function (.+):")
_BYTES = re.compile(r"(?:(?:[0-9a-f]{2}(?: |$))++|(?:[0-9a-f]{4}){1,2}(?=[ \t]{2}|\t))\s*")
_TARGET = re.compile(r"(?<![\w$*])(?:0x)?([0-9a-f]{1,16})(?: <(.+)>)?$")
_PADDING = re.compile(r"\bnop|xchg +%?ax, ?%?ax|eiz")
NOTE = "read as a disassembly, so addresses may differ from its own; give the binary itself to keep them"
_SOMEWHERE = ".Lnot_in_the_listing"
_ADVICE = "give the object or binary itself"
PLAIN_ADVICE = f"paste the output of plain 'objdump -dr', or {_ADVICE}"


@dataclass
class _Row:
    place: SourceLine
    section: int
    address: int
    text: str
    """An instruction, or the name of a label."""
    is_label: bool = False
    remark: str = ""
    """What follows `#`."""
    relocations: list[tuple[str, str]] = field(default_factory=list)


def read_disassembly(text: str, name: str) -> tuple[list[Line], dict[SourceLine, str]]:
    """Lines for the assembler, and the gaps in them. Code is rebuilt from its text, so addresses move."""
    rows = _rows(text, name)
    lines = [Line(row.place, [row.text]) for row in rows if not row.is_label]
    if not lines:
        raise CallframeError(f"no instruction of this disassembly could be read; {PLAIN_ADVICE}", name)
    rebuilder = _Rebuilder(rows, family_of(written_for(lines) or "x86"))
    lines = [
        Line(row.place, [part])
        for row, following in zip(rows, [*rows[1:], None], strict=True)
        for part in rebuilder.parts(row, following)
    ]
    return lines, rebuilder.gaps


def abi_of_format(text: str) -> str | None:
    """What the heading of the output says."""
    found = re.search(r"file format (\S+)", text)
    formats = {"pe-x86-64": "win64", "pei-x86-64": "win64", "pe-i386": "win32", "pei-i386": "win32"}
    formats |= {"elf64-x86-64": "sysv64", "elf32-i386": "sysv32", "elf64-littleriscv": "lp64d"}
    return formats.get(found[1]) if found else None


def _rows(text: str, name: str) -> list[_Row]:
    rows: list[_Row] = []
    section = 0
    stubs = False
    heading = None
    for number, line in enumerate(text.split("\n"), 1):
        place = SourceLine(name, number)
        if line.startswith("Disassembly of section"):
            section += 1
            stubs = ".plt" in line
        elif stubs:
            continue
        elif function := _GDB_HEADING.match(line):
            heading = function[1]
        elif label := _LABEL.match(line):
            rows.append(_Row(place, section, int(label[1], 16), label[2], is_label=True))
        elif (relocation := _RELOCATION.match(line)) and rows:
            rows[-1].relocations.append((relocation[1], relocation[2].strip()))
        elif found := _INSTRUCTION.match(line):
            if heading or not rows:
                title = heading or f"sub_{found[1].lstrip('0') or 0}"
                rows.append(_Row(place, section, int(found[1], 16), title, is_label=True))
                heading = None
            encoding = _BYTES.match(found[2])
            code, _, remark = found[2][encoding.end() if encoding else 0 :].partition(" # ")
            if code.strip():
                rows.append(
                    _Row(place, section, int(found[1], 16), " ".join(code.split()), remark=remark.strip())
                )
    return rows


class _Rebuilder:
    def __init__(self, rows: list[_Row], family: Family) -> None:
        self._family = family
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
        self._defined: set[str] = set()
        self._merged: _Row | None = None
        self.gaps: dict[SourceLine, str] = {}

    def parts(self, row: _Row, following: _Row | None) -> list[str]:
        label = self._label(row.section, row.address)
        labels = [] if label in self._defined else [f"{label}:"]
        self._defined.add(label)
        if row.is_label or row is self._merged:
            return labels
        return [*labels, *self._instruction(row, following)]

    def _label(self, section: int, address: int) -> str:
        return self._names.get((section, address), f".L{section}_{address:x}")

    def _instruction(self, row: _Row, following: _Row | None) -> list[str]:
        text = re.sub(
            r"^(?:bnd |notrack |addr32 |(?:data16 |rex\.W )+(?=call|lea|jmp)|repz (?=ret))+", "", row.text
        )
        word, _, operands = text.partition(" ")
        flow = self._family.flow(Statement(row.place, word, operands))
        target = _TARGET.search(operands) if flow in ("call", "jump", "branch") else None
        if target and not target[2] and self._family.is_register(target[1]):
            target = None
        if target and operands[: target.start()][-1:] in ("", ",", " ") and "ptr" not in operands.lower():
            return [f"{word} {operands[: target.start()]}{self._target(row, target, following)}"]
        if word == "auipc":
            return [
                self._far_transfer(row, following) or f"lui {operands.partition(',')[0]}, %hi({_SOMEWHERE})"
            ]
        if (flow == "jump" and "rip" not in operands) or "(bad)" in text or word.startswith("."):
            self.gaps[row.place] = f"the listing does not say where '{text}' leads"
            # The jump keeps what follows from seeming to be part of this function.
            return ["nop", f".byte {self._family.UNDECODABLE}", *[text] * (flow == "jump")]
        if _PADDING.search(text):
            return ["nop"]
        # An address that is left to the linker, or that counts from pc, must not pass for a known one.
        if row.relocations and self._family.TITLE == "x86":
            text = text.replace("$0x0,", f"${_SOMEWHERE},")
        text = re.sub(r"(?<![\w-])-?\w++(?=\(%rip)", _SOMEWHERE, text)
        return [re.sub(r"\[rip[^][]*", f"[rip+{_SOMEWHERE}", text)]

    def _target(self, row: _Row, target: re.Match[str], following: _Row | None) -> str:
        address, name = int(target[1], 16), target[2] or ""
        relocated = [
            symbol
            for kind, symbol in row.relocations
            if not kind.startswith("R_RISCV") or symbol[0] not in ".*"
        ]
        if relocated:
            return _relocated(relocated[0], row)
        if self._family.TITLE == "x86" and _awaits_linker(row, address, following):
            raise _unlinked(row)
        if (row.section, address) in self._addresses:
            return self._label(row.section, address)
        return _outside(name, address, row)

    def _far_transfer(self, row: _Row, following: _Row | None) -> str | None:
        """A RISC-V call or tail call, which objdump shows as `auipc` and a jump through its register."""
        register = row.text.partition(" ")[2].partition(",")[0]
        jump = (
            re.fullmatch(rf"(jalr|jr) (?:(\w+), ?)?(?:-?\w+\()?{re.escape(register)}\)?", following.text)
            if following
            else None
        )
        if jump is None or following is None:
            return None
        self._merged = following
        word = "tail" if jump[1] == "jr" else f"call {jump[2] or 'ra'},"
        if row.relocations:
            return f"{word} {_relocated(row.relocations[0][1], row)}"
        target = _TARGET.match(following.remark)
        if target is None or int(target[1], 16) == row.address:
            raise _unlinked(row)
        return f"{word} {self._target(following, target, None)}"


def _awaits_linker(row: _Row, target: int, following: _Row | None) -> bool:
    """In an x86 object such a call or jump seems to lead into itself, or to the next instruction."""
    end = following.address if following and following.section == row.section else row.address + 5
    reads_pc = following is not None and row.text.startswith("call") and re.match(r"pop %?e", following.text)
    return end - row.address >= 5 and row.address < target <= end and not (reads_pc and target == end)


def _symbol(name: str) -> str:
    name = re.sub(r"@plt$|@@?[A-Za-z][\w.]*$", "", name)
    return name if re.fullmatch(r"[A-Za-z_][\w.$]*", name) else '"' + re.sub(r'["\\]', "'", name) + '"'


def _relocated(symbol: str, row: _Row) -> str:
    name = re.sub(r"-0x0*4$", "", symbol)
    if name.startswith(".") or re.search(r"[-+]0x[0-9a-f]+$", name):
        raise CallframeError(
            f"this leads into another section, which a listing cannot show; {_ADVICE}", *row.place
        )
    return _symbol(name)


def _outside(name: str, address: int, row: _Row) -> str:
    if name and not re.search(r"[-+](0x[0-9a-f]+|\d+)$", name) and ".cold" not in name and name[0] != ".":
        return _symbol(name)
    # A jump into the middle of something else is no tail call, and the code there is missing.
    return f"sub_{address:x}" if row.text.startswith(("call", "jal")) else f".Lat_{address:x}"


def _unlinked(row: _Row) -> CallframeError:
    message = f"objdump -d does not say where this leads in an object; paste 'objdump -dr', or {_ADVICE}"
    return CallframeError(message, *row.place)
