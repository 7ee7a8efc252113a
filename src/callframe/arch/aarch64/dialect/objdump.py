"""What disassemblers print for AArch64 that the assembler does not take back."""

from __future__ import annotations

import re

from callframe.toolchain.dialect import Dialect, DisassemblyRow
from callframe.toolchain.rewrite.objdump import SOMEWHERE, TARGET, Rebuilder, unlinked

_REMARK = re.compile(r"\s*(?://|;).*")
_LITERAL_LOADS = ("ldr", "ldrsw", "prfm")


class A64Rebuilder(Rebuilder):
    CALLS = ("bl ",)

    def __init__(self, rows: list[DisassemblyRow], dialect: Dialect) -> None:
        rows = [row if row.is_label else row._replace(text=_REMARK.sub("", row.text)) for row in rows]
        super().__init__([row for row in rows if not (row.is_label and row.text[0] == "$")], dialect)
        self._labels = {(row.section, row.address, row.text) for row in rows if row.is_label}

    def instruction(self, row: DisassemblyRow, text: str, following: DisassemblyRow | None) -> list[str]:
        word, _, operands = text.partition(" ")
        register, _, rest = operands.partition(", ")
        if word in ("adr", "adrp"):
            return [f"adrp {register}, {SOMEWHERE}"]
        if word in _LITERAL_LOADS and "[" not in rest and TARGET.search(rest):
            return [f"{word} {register}, {SOMEWHERE}"]
        return super().instruction(row, text, following)

    def target(self, row: DisassemblyRow, target: re.Match[str], following: DisassemblyRow | None) -> str:
        """In an object, GNU's objdump names the symbol of a relocation, with its value; LLVM's shows none."""
        address, name = int(target[1], 16), target[2] or ""
        is_far = row.text.startswith(("b ", "bl ")) and not row.relocations
        if is_far and name and not re.search(r"[-+](0x[0-9a-f]+|\d+)$", name):
            if address == 0 and (row.section, 0, name) not in self._labels:
                return super().target(row._replace(relocations=[name]), target, following)
        elif is_far and address == row.address and (row.text.startswith("bl ") or address < 1 << 12):
            raise unlinked(row)
        return super().target(row, target, following)
