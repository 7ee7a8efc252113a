"""AArch64 images in ELF, Mach-O and PE, as LLVM's tools print them, and the faults that fit into them."""

import re
import subprocess
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.patched_faults import Fault, Finder, Registers, Survey, survey
from benchmarks.patched_image import Image, Instruction, Part

_NOP = 0xD503201F
_SCRATCH = 15
_LINE = re.compile(r"^ *([0-9a-f]+): *\t(\S+)[ \t]*([^<;/\n]*)", re.M)
_FLOW = re.compile(
    r"(?P<padding>nop)|(?P<return>ret(a[ab])?)|(?P<call>blr? .*)|(?P<jump>(br?|ret) .*)"
    r"|(?P<branch>(b\.\w+|[ct]bn?z) .*)|(?P<trap>(brk|udf|hlt|<unknown>).*)"
)
_SLOT = re.compile(r"(st|ld)(?:p|r|ur) ([xdq]\d+)(?:, ([xdq]\d+))?, \[(?:sp|x29)\b.*")
_RELEASE = re.compile(r"(add sp, sp|ldp .*\[sp\]|ldr .*\[sp\]), #0x(\w+)")


def _printed(tool: str, *arguments: str) -> str:
    return subprocess.run([f"llvm-{tool}-19", *arguments], capture_output=True, text=True, check=True).stdout


def is_aarch64(path: str) -> bool:
    return "Arch: aarch64" in _printed("readobj", path)


class Aarch64Image(Image):
    def __init__(self, path: str) -> None:
        self.path, self.bytes = path, Path(path).read_bytes()
        self.riscv, self.windows, self.word = False, self.bytes[:2] == b"MZ", 8
        self.exports, self.entry_points = set(), set()
        headers = _printed("readobj", "-hS", path)
        self.base = int(re.findall(r"ImageBase: (\w+)", headers)[0], 16) if self.windows else 0
        fields = r"\b(Name|(?:Virtual)?Address|(?:Virtual)?Size|Offset|PointerToRawData): (\S+)"
        self._sections = []
        for text in headers.split("  Section {")[1:]:
            found = {key.removeprefix("Virtual"): value for key, value in re.findall(fields, text)}
            if found.get("Name") in (".text", "__text"):
                offset = int(found.get("Offset") or found["PointerToRawData"], 0)
                address = self.base + int(found["Address"], 0)
                self._sections.append((found["Name"], address, int(found["Size"], 0), offset))

    @property
    def _tool(self) -> list[str]:
        return ["aarch64-linux-gnu-objdump"]

    def instructions(self, *bounds: int) -> Iterator[Instruction]:
        chosen = [f"--section={name}" for name, *_ in self._sections]
        chosen += [f"--{edge}-address={at}" for edge, at in zip(("start", "stop"), bounds, strict=False)]
        for found in _LINE.finditer(_printed("objdump", "-dz", "--no-show-raw-insn", *chosen, self.path)):
            address, mnemonic, operands = int(found[1], 16), found[2], found[3].rstrip()
            known = _FLOW.fullmatch(f"{mnemonic} {operands}".rstrip())
            flow = known.lastgroup if known else "next"
            direct = flow in ("call", "jump", "branch") and re.search(r"0x\w+$", operands)
            target, callee = (int(direct[0], 16), direct[0]) if direct else (None, "")
            yield Instruction(address, 4, mnemonic, operands, flow, target, callee)

    def parts(self) -> list[Part]:
        if self.bytes[:4] == b"\x7fELF":
            return super().parts()
        if self.windows:
            text = _printed("readobj", "--coff-exports", "--unwind", self.path)
            self.exports = {self.base + int(each, 16) for each in re.findall(r"RVA: (\w+)", text)}
            return sorted(map(_runtime_function, text.split("RuntimeFunction {")[1:]))
        exports = re.findall(r"^(\w+) T ", _printed("nm", self.path), re.M)
        self.exports = {int(each, 16) for each in exports}
        starts = re.findall(r"^\w{16}$", _printed("objdump", "--macho", "--function-starts", self.path), re.M)
        ((_, start, size, _),) = self._sections
        edges = [at for each in starts if start <= (at := int(each, 16)) < start + size]
        return [Part(*each) for each in pairwise([*edges, start + size])]


def _runtime_function(text: str) -> Part:
    start = int(re.findall(r"Function: .*?(0x\w+)", text)[0], 16)
    size = int(re.findall(r"FunctionLength: (\d+)", text)[0])
    return Part(start, start + size, "Fragment: Yes" in text or "end_c" in text)


class _Registers(Registers):
    @staticmethod
    def _spelled(image: Image) -> dict[str, str]:
        names = {f"{width}{n}": f"x{n}" for n in range(19, 30) for width in "xw"}
        names |= {f"{width}{n}": f"v{n}" for n in range(8, 16) for width in "vqdshb"}
        return names | dict.fromkeys(("x30", "w30", "ra"), "ra")

    def _effect(self, text: str) -> tuple[int, int, int]:
        if found := _SLOT.fullmatch(text):
            moved = self.mentioned(f"{found[2]} {found[3]}")
            return (moved, 0, 0) if found[1] == "st" else (0, 0, moved)
        if re.match(r"st|cmp|cmn|tst|ccm|fcc?mp|prfm|cas|swp|ld(add|set|clr|eor)|pac|aut|xpac", text):
            return 0, 0, 0
        return 0, self.mentioned(text.partition(",")[0]), 0


class _Finder(Finder):
    moves_sp = re.compile(r"\w+ sp,.*|.*\[sp(\],.*|.*\]!)")

    def _nops(self, size: int) -> bytes:
        return _NOP.to_bytes(4, "little")

    def _word(self, each: Instruction) -> int:
        return int.from_bytes(self.image.read(each.address, 4), "little")

    def _patched(self, kind: str, each: Instruction, word: int) -> list[Fault]:
        return self._fault(kind, each, word.to_bytes(4, "little"))

    def restores(self) -> Iterator[Fault]:
        changed = self.registers.changed(self.code, self.function)
        for each in self.body:
            found = _SLOT.fullmatch(str(each))
            for name, shift in ((found[2], 0), (found[3], 10)) if found and found[1] == "ld" else ():
                bit = self.registers.mentioned(name or "")
                if bit & changed[each.address] and self._exits_without(bit, each):
                    word = (
                        self._word(each) & ~(31 << shift)
                        | _SCRATCH << shift
                        | (16 << shift) * (name[0] != "x")
                    )
                    yield from self._patched("wrong restore", each, word)
                    if not self.moves_sp.fullmatch(str(each)):
                        yield from self._patched("dropped restore", each, _NOP)

    def frames(self) -> Iterator[Fault]:
        for each in self.body:
            found = _RELEASE.fullmatch(str(each))
            rest = found and self._epilogue(each)
            if rest and not any(re.match(r"\w+ sp, (?!sp)", str(later)) for later in rest):
                # Sixteen bytes in the instruction's field, and the most that the field holds.
                step, most = {"add": (16 << 10, 4095), "ldp": (2 << 15, 504), "ldr": (16 << 12, 255)}[
                    each.mnemonic
                ]
                for sign in (-1, 1):
                    if 0 <= int(found[2], 16) + 16 * sign <= most and not each.operands.startswith("q"):
                        yield from self._patched("wrong frame size", each, self._word(each) + sign * step)


def survey_aarch64(path: str) -> Survey:
    return survey(Aarch64Image(path), _Registers, _Finder)
