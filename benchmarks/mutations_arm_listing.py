"""A compiler's assembly text for AArch64 or 32-bit Arm, in GNU's, Apple's or Windows' dialect."""

import re
from functools import cache

from benchmarks.mutations_listing import Function, Instruction, Listing, Unwind
from callframe.abi import Abi

CONDITION = "(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"
_ALIASES = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12"}
_LOCAL_LABEL = re.compile(r"\.L|L(BB|loh|tmp|func|JTI)|l[A-Z_]")


@cache
def registers(text: str, wide: bool) -> tuple[str, ...]:
    """All that it names, in order and under the ABI's names, with ranges spelled out."""

    def spelled(found: re.Match[str]) -> str:
        return " ".join(f"{found[1]}{n}" for n in range(int(found[2]), int(found[3]) + 1))

    names = []
    for word in re.findall(r"(?<![\w.])\w+", re.sub(r"\b([rsd])(\d+)-[rsd](\d+)", spelled, text)):
        if found := re.fullmatch(r"([a-z])(\d\d?)", word):
            bank, n = found[1], int(found[2])
            if wide:
                names += [f"{'x' if bank in 'xw' else 'v'}{n}"]
            else:
                names += {"s": [f"d{n // 2}"], "q": [f"d{2 * n}", f"d{2 * n + 1}"]}.get(bank, [word])
        elif word in (*_ALIASES, "sp", "lr", "pc"):
            names.append(_ALIASES.get(word, word))
    return tuple(names)


class ArmInstruction(Instruction):
    __slots__ = ()

    @property
    def calls(self) -> bool:
        """Thumb-1 also uses `bl` as a far jump."""
        return self.mnemonic in ("bl", "blx", "blr") and not _LOCAL_LABEL.match(self.operands[0])

    @property
    def returns(self) -> bool:
        pattern = rf"ret(a[ab])? |bx{CONDITION}? lr|(pop|ldm).*pc}}|ldr\w* pc, \[sp\].*"
        return bool(re.fullmatch(pattern, str(self)))

    @property
    def callee(self) -> str | None:
        if not re.fullmatch(rf"bl?\.?{CONDITION}?(\.w)?", self.mnemonic):
            return None
        name = self.operands[0].removesuffix("(PLT)").removesuffix(".localalias")
        return None if _LOCAL_LABEL.match(name) else name

    @property
    def branches(self) -> bool:
        jumps = re.fullmatch(rf"(b|bl|bx|blx|br|blr)\.?{CONDITION}?(\.[nw])?|[ct]bn?z|tb[bh]", self.mnemonic)
        return bool(jumps) or self.returns or self.operands[:1] == ("pc",)


class ArmListing(Listing):
    def __init__(self, text: str, abi: Abi) -> None:
        self.thumb = bool(re.search(r"\.thumb_func", text))
        self.narrow = bool(re.search(r"\.(cpu\s+cortex-m0|arch armv6s?-m)", text))
        """Thumb-1."""
        self.fixed: set[int] = set()
        """Lines before which nothing can go: those of IT blocks, and of Windows' prologs and epilogs."""
        super().__init__(text, abi)

    @property
    def _comment(self) -> str:
        return "@" if self.abi.cpu == "arm" else ";" if self.abi.system == "darwin" else "//"

    def _uncommented(self, line: str) -> str:
        return line if re.match(r"\s*\.(asci|string)", line) else line.partition(self._comment)[0].rstrip()

    def _read(self, text: str) -> None:
        names = re.findall(r"\.type\s+(\S+),\s*[@%]function", text) + re.findall(r"\.def\s+([^;]+);", text)
        names += re.findall(r"(?m)^(_\S+):.*\n\s+\.cfi_startproc", text)
        exported = set(re.findall(r"\.globa?l\s+(\S+)", text))
        unwind, labelled, guarded, described = Unwind(), False, 0, False
        for number, line in enumerate(self.lines):
            if line.endswith(":"):
                labelled = True
                if line[:-1] in names:
                    self.functions.append(Function(line[:-1], line[:-1] in exported))
            elif line.strip() and "=" not in line:
                word, *rest = line.split(maxsplit=1)
                operands = tuple(map(str.strip, re.split(r",(?![^[{]*[]}])", rest[0]))) if rest else ()
                if word.startswith("."):
                    unwind = self._after(unwind, number, word, operands)
                    if re.fullmatch(r"\.seh_(proc|startepilogue|end...logue)", word):
                        described = not word.startswith(".seh_end")
                    continue
                if guarded or described:
                    self.fixed.add(number)
                guarded = len(word) - 1 if re.fullmatch("it[te]*", word) else max(guarded - 1, 0)
                self.functions[-1].code.append(ArmInstruction(number, word, operands, labelled, unwind))
                labelled = False

    def calls_out(self, function: Function) -> list[Instruction]:
        """The run-time library's helpers have conventions of their own."""
        return [
            each
            for each in function.code
            if each.calls
            and re.fullmatch(r"_?[A-Za-z]\w*", each.callee or "")
            and each.callee not in self.labels
            and each.line not in self.fixed
        ]
