"""What objdump prints for RISC-V that the assembler does not take back."""

import re

from callframe.toolchain.dialect import DisassemblyRow
from callframe.toolchain.rewrite.objdump import SOMEWHERE, TARGET, Rebuilder, relocated, unlinked


class RiscvRebuilder(Rebuilder):
    CALLS = ("call", "jal")
    _merged: DisassemblyRow | None = None

    def instruction(self, row: DisassemblyRow, text: str, following: DisassemblyRow | None) -> list[str]:
        """A call or a tail call shows as `auipc` and a jump through its register."""
        if row is self._merged:
            return []
        word, _, operands = text.partition(" ")
        if word != "auipc":
            return super().instruction(row, text, following)
        register = operands.partition(",")[0]
        through_it = rf"(jalr|jr) (?:(\w+), ?)?(?:-?\w+\()?{re.escape(register)}\)?"
        if following is None or not (jump := re.fullmatch(through_it, following.text)):
            return [f"lui {register}, %hi({SOMEWHERE})"]
        self._merged = following
        word = "tail" if jump[1] == "jr" else f"call {jump[2] or 'ra'},"
        if row.relocations:
            return [f"{word} {relocated(row.relocations[0], row)}"]
        target = TARGET.match(following.remark)
        if target is None or int(target[1], 16) == row.address:
            raise unlinked(row)
        return [f"{word} {self.target(following, target, None)}"]

    def target(self, row: DisassemblyRow, target: re.Match[str], following: DisassemblyRow | None) -> str:
        """Local branches have relocations too, for relaxation, but their addresses say more."""
        named = [symbol for symbol in row.relocations if not symbol.startswith((".", "*"))]
        return super().target(row._replace(relocations=named), target, following)
