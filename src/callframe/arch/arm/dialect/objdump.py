"""What objdump prints for 32-bit Arm that the assembler does not take back.

Pools and tables count from pc, so each function keeps the layout that it has in the listing.
"""

from __future__ import annotations

import re

from callframe.load.program import SourceLine
from callframe.toolchain.dialect import Dialect, DisassemblyRow
from callframe.toolchain.lexer import Line
from callframe.toolchain.rewrite.objdump import SOMEWHERE, Rebuilder, relocated, unlinked
from callframe.toolchain.statements import Statement

_REMARK = re.compile(r"\s*[@;] .*")
_FROM_POOL = re.compile(r"(v?ldr)(d?)\S* (\w+),.*\[pc(?:, #(-?\w+))?\]")
_THUMB = re.compile(r"\w+\.[nw] |cbn?z |it[te]* |tb[bh] ")
_DATA = (".word", ".short", ".byte")
_LOWEST_LINKED = 0x1000
"""A smaller number in a pool is no address, even if the listing has it."""


class ArmRebuilder(Rebuilder):
    CALLS = ("bl ", "blx ")

    def __init__(self, rows: list[DisassemblyRow], dialect: Dialect) -> None:
        rows = [row._replace(text=_REMARK.sub("", row.text)) for row in rows if not row.text.startswith("$")]
        super().__init__([row for row in rows if row.text], dialect)
        self._functions: dict[SourceLine, tuple[DisassemblyRow, bool]] = {}
        """For the place of each row, the label of its function and whether that is in Thumb."""
        self._unknown_words: set[tuple[int, int]] = set()
        starts = [index for index, row in enumerate(self._rows) if row.is_label]
        for start, end in zip(starts, [*starts[1:], len(self._rows)], strict=True):
            self._survey(self._rows[start], self._rows[start + 1 : end])

    def _survey(self, label: DisassemblyRow, rows: list[DisassemblyRow]) -> None:
        code = [row for row in rows if not row.text.startswith(_DATA)]
        thumb = any(row.address % 4 or _THUMB.match(row.text) for row in code)
        self._functions.update((row.place, (label, thumb)) for row in rows)
        data = {row.address for row in rows if row.text.startswith(_DATA)}
        for row in code:
            if (load := _FROM_POOL.fullmatch(row.text)) and (
                row.section,
                row.address & ~3,
            ) not in self._unknown_words:
                place = (row.address & ~3) + (4 if thumb else 8) + int(load[4] or "0", 0)
                words = range(place, place + (8 if load[2] or load[3][0] == "d" else 4), 4)
                self._unknown_words.update((row.section, each) for each in words if each not in data)

    def rebuild(self) -> tuple[list[Line], dict[SourceLine, str]]:
        lines = [Line(self._rows[0].place, [".syntax unified"])]
        last: DisassemblyRow | None = None
        for row, following in zip(self._rows, [*self._rows[1:], None], strict=True):
            if row.place not in self._functions or row.is_label:
                continue
            label, thumb = self._functions[row.place]
            start = self._label(label.section, label.address)
            parts = []
            if label is not last:
                parts += [".thumb" if thumb else ".arm", ".p2align 2"]
                parts += [".space 2"] * (label.address % 4 > 0) + [".thumb_func"] * thumb + [f"{start}:"]
            last = label
            if (word := (row.section, row.address & ~3)) in self._unknown_words:
                unknown = [f".org {start} + {word[1] - label.address}", f".word {SOMEWHERE}"]
                parts += unknown if row.address == word[1] else []
            else:
                parts.append(f".org {start} + {row.address - label.address}")
                parts += [f"{self._label(row.section, row.address)}:"] * (row.address != label.address)
                parts += self.instruction(row, row.text, following)
            lines += [Line(row.place, [part]) for part in parts]
        return lines, self._gaps

    def instruction(self, row: DisassemblyRow, text: str, following: DisassemblyRow | None) -> list[str]:
        word, _, operands = text.partition(" ")
        if word in _DATA:
            return [f"{word} {self._datum(row, operands) if word == '.word' else operands}"]
        if load := _FROM_POOL.fullmatch(text):
            thumb = self._functions[row.place][1]
            place = (row.address & ~3) + (4 if thumb else 8) + int(load[4] or "0", 0)
            is_missing = (row.section, place) not in self._addresses
            is_unknown = is_missing or (row.section, place) in self._unknown_words
            sizes_frame = following is not None and re.fullmatch(
                rf"(add|sub)\S* sp,.* {load[3]}", following.text
            )
            if is_missing or (is_unknown and sizes_frame):
                self._gaps[row.place] = f"the listing does not show what '{text}' loads"
                return [".inst.n 0xb800" if thumb else ".inst 0xffffffff"]
        if row.relocations and word.startswith(("movw", "movt")):
            half = "lower16" if word.startswith("movw") else "upper16"
            return [f"{word} {operands.partition(',')[0]}, #:{half}:{SOMEWHERE}"]
        target = re.search(r"(?:^|, )(?:0x)?([0-9a-f]+) <.*>$", operands)
        if target is None or self._dialect.flow(Statement(row.place, word, operands)) is None:
            return [text]
        if word in ("bl", "blx") and not row.relocations and int(target[1], 16) == row.address:
            raise unlinked(row)
        return super().instruction(row, text, following)

    def _datum(self, row: DisassemblyRow, number: str) -> str:
        """An address within the listing moves with it."""
        value = int(number, 0) if re.fullmatch(r"0x[0-9a-f]+", number) else 0
        own = row.relocations[0].startswith(".text") if row.relocations else value >= _LOWEST_LINKED
        if own and (row.section, value & ~1) in self._addresses:
            name = self._label(row.section, value & ~1)
            return f"{name} + {value & 1}" if name.startswith(".L") else name
        if row.relocations:
            return SOMEWHERE if row.relocations[0].startswith(".") else relocated(row.relocations[0], row)
        return number
