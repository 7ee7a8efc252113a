"""A linked file as objdump prints it, read without callframe's help: its code and unwind entries."""

import re
import subprocess
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

Flow = Literal["next", "padding", "call", "branch", "jump", "return", "trap"]

_LINE = re.compile(
    r"^ *([0-9a-f]+):\t([0-9a-f ]+?) *\t(?:(?:repz|bnd|notrack|rex\.W) )*(\S+)[ \t]*([^#<\n]*)(.*)", re.M
)
_FLOW = re.compile(
    r"(?P<padding>(data16 |cs )*nop.*|xchg ax,ax"
    r"|(mov|lea) (?P<same>\w+),\[?(?P=same)(\+eiz\*1)?(\+0x0)?\]?)"
    r"|(?P<return>ret( .*)?)"
    r"|(?P<call>(call|jalr?) .*)"
    r"|(?P<jump>(jmp|j|jr) .*)"
    r"|(?P<branch>(j\w+|loop\w*|xbegin|b(eq|ne|lt|le|gt|ge)[zu]?) .*)"
    r"|(?P<trap>int3|int 0x29|ud2|hlt|ebreak|unimp|\.\w+ .*|.*\(bad\).*|retf.*|iret.*)"
)


class Instruction(NamedTuple):
    address: int
    size: int
    mnemonic: str
    operands: str
    """In Intel's order on x86, so that the destination comes first on every CPU."""
    flow: Flow
    target: int | None
    """Of a direct transfer."""
    callee: str
    """For a call, the same text wherever the same function or import is called; empty through a register."""

    def __str__(self) -> str:
        return f"{self.mnemonic} {self.operands}".rstrip()

    @property
    def end(self) -> int:
        return self.address + self.size


class Part(NamedTuple):
    """The range of an unwind entry, or else of a symbol."""

    start: int
    end: int
    continues: bool = False
    """It starts with a frame in place: a cold part, or a chained entry."""
    parent: int | None = None
    """The start of the part that it is chained to."""


class Image:
    def __init__(self, path: str) -> None:
        self.path, self.bytes = path, Path(path).read_bytes()
        self.riscv = self.bytes[:4] == b"\x7fELF" and self.bytes[18] == 243
        headers = self._objdump("-hw")
        self.windows = "file format pei" in headers
        self.word = 4 if re.search(r"file format \S+i386", headers) else 8
        self._sections = [
            (name, int(address, 16), int(size, 16), int(offset, 16))
            for name, size, address, offset in re.findall(
                r"\d+ (\S+) +(\w+) +(\w+) +\w+ +(\w+) .*CODE", headers
            )
            if not name.startswith(".plt")
        ]
        self.base = 0
        self.exports: set[int] = set()
        self.entry_points: set[int] = set()

    @property
    def _tool(self) -> list[str]:
        return ["riscv64-linux-gnu-objdump"] if self.riscv else ["objdump", "-Mintel"]

    def _objdump(self, *options: str) -> str:
        command = [*self._tool, *options, self.path]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def offset(self, address: int) -> int | None:
        """Where a byte of code is in the file."""
        found = (at + address - start for _, start, size, at in self._sections if 0 <= address - start < size)
        return next(found, None)

    def read(self, address: int, size: int) -> bytes:
        at = self.offset(address)
        return b"" if at is None else self.bytes[at : at + size]

    def instructions(self, *bounds: int) -> Iterator[Instruction]:
        """All, or those from one address up to another. Data among them is decoded too."""
        chosen = [f"-j{name}" for name, *_ in self._sections]
        chosen += [f"--{edge}-address={at}" for edge, at in zip(("start", "stop"), bounds, strict=False)]
        for found in _LINE.finditer(self._objdump("-dwz", *chosen)):
            address, digits, mnemonic, operands, remark = found.groups()
            operands = operands.rstrip()
            known = _FLOW.fullmatch(f"{mnemonic} {operands}".rstrip())
            flow, target, callee = known.lastgroup if known else "next", None, ""
            if flow in ("call", "jump", "branch"):
                direct = mnemonic not in ("jr", "jalr") and re.search(r"(?:^|,)(?:0x)?([0-9a-f]+)$", operands)
                target = int(direct[1], 16) if direct else None
                callee = operands if direct or "ds:" in operands else remark
            size = len(digits.replace(" ", "")) // 2
            yield Instruction(int(address, 16), size, mnemonic, operands, flow, target, callee)

    def parts(self) -> list[Part]:
        """In order of address. It also sets `base`, `exports` and `entry_points`."""
        if self.windows:
            headers = self._objdump("-p")
            self.base = int(re.findall(r"ImageBase\s+(\w+)", headers)[0], 16)
            self.exports = {self.base + int(each, 16) for each in re.findall(r"(\w+) Export RVA", headers)}
            self.entry_points = {self.base + int(re.findall(r"AddressOfEntryPoint\s+(\w+)", headers)[0], 16)}
            unwound, symbols = sorted(self._pdata(headers)), []
        else:
            found = re.findall(r"^(\w+) [gw ]{2}.{2}(?: DF|iD ) \S+\s+(\w+)", self._objdump("-T"), re.M)
            unwound, symbols = [], [Part(int(at, 16), int(at, 16) + int(size, 16)) for at, size in found]
            self.exports = {each.start for each in symbols}
        unwound = unwound or sorted(set(self._frame_entries()))
        parts = {each.start: each for each in symbols if not containing(unwound, each.start)}
        parts |= {each.start: each for each in unwound}
        return sorted(each for each in parts.values() if self.offset(each.start) is not None)

    def _frame_entries(self) -> Iterator[Part]:
        at_entry = ("", "rsp+8", "esp+4", "sp+0")
        entry = r"FDE cie=\w+ pc=(\w+)\.\.(\w+)\n(?: +LOC.*\n(?:\1 (\S+).*\n)*)?"
        for start, end, cfa in re.findall(entry, self._objdump("-WF", "-WN")):
            yield Part(int(start, 16), int(end, 16), cfa not in at_entry)

    def _pdata(self, headers: str) -> Iterator[Part]:
        records = dict(re.findall(r"^ (\w+) \(rva: \w+\): .*\n((?:\t.*\n)*)", headers, re.M))
        for start, end, record in re.findall(r"^ \w{16}:\t(\w{16}) (\w{16}) (\w{16})$", headers, re.M):
            text = records.get(record, "")
            chain = re.search(r"Chain: start: (\w+)", text)
            cold = re.search(r"Nbr codes: [1-9]\d*, Prologue size: 0x00", text)
            yield Part(
                int(start, 16), int(end, 16), bool(chain or cold), chain and self.base + int(chain[1], 16)
            )


def containing(parts: list[Part], address: int) -> Part | None:
    index = bisect_right(parts, address, key=lambda part: part.start)
    return parts[index - 1] if index and address < parts[index - 1].end else None
