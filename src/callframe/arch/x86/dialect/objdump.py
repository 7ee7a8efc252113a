"""What objdump prints for x86 that the assembler does not take back."""

import re

from callframe.toolchain.dialect import DisassemblyRow
from callframe.toolchain.rewrite.objdump import SOMEWHERE, Rebuilder, unlinked

_IDLE_PREFIXES = r"^(?:bnd |notrack |addr32 |(?:data16 |rex\.W )+(?=call|lea|jmp)|repz (?=ret))+"
_PADDING = re.compile(r"\bnop|xchg +%?ax, ?%?ax|eiz")


class X86Rebuilder(Rebuilder):
    CALLS = ("call",)

    def instruction(self, row: DisassemblyRow, text: str, following: DisassemblyRow | None) -> list[str]:
        return super().instruction(row, re.sub(_IDLE_PREFIXES, "", text), following)

    def is_through_slot(self, operands: str) -> bool:
        return "rip" in operands

    def plain(self, row: DisassemblyRow, text: str) -> str:
        if _PADDING.search(text):
            return "nop"
        if row.relocations:
            text = text.replace("$0x0,", f"${SOMEWHERE},")
        text = re.sub(r"(?<![\w-])-?\w++(?=\(%rip)", SOMEWHERE, text)
        return re.sub(r"\[rip[^][]*", f"[rip+{SOMEWHERE}", text)

    def target(self, row: DisassemblyRow, target: re.Match[str], following: DisassemblyRow | None) -> str:
        if not row.relocations and _awaits_linker(row, int(target[1], 16), following):
            raise unlinked(row)
        return super().target(row, target, following)


def _awaits_linker(row: DisassemblyRow, target: int, following: DisassemblyRow | None) -> bool:
    """In an object such a call or jump seems to lead into itself, or to the next instruction."""
    end = following.address if following and following.section == row.section else row.address + 5
    reads_pc = following is not None and row.text.startswith("call") and re.match(r"pop %?e", following.text)
    return end - row.address >= 5 and row.address < target <= end and not (reads_pc and target == end)
