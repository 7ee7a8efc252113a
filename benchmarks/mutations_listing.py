"""A compiler's assembly text, read without callframe's help: functions, instructions and their CFI."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from callframe.abi import Abi

_RETURN_ADDRESS = ("ra", "1")
_STACK_POINTER = ("%rsp", "%esp", "sp")
_DWARF_STACK_POINTER = {
    "x86-64": "7",
    "x86": "4",
    "riscv32": "2",
    "riscv64": "2",
    "aarch64": "31",
    "arm": "13",
}


@dataclass(frozen=True)
class Unwind:
    """What the directives so far say. Compilers vouch for it at calls."""

    depth: int | None = None
    """From the CFA down to sp; None where the CFA is described otherwise, or not at all."""
    depth_line: int | None = None
    save_lines: tuple[int, ...] = ()
    link_offset: int | None = None
    """From the CFA to the saved ra of RISC-V."""


class Instruction(NamedTuple):
    line: int
    mnemonic: str
    operands: tuple[str, ...]
    labelled: bool
    """A branch may arrive here."""
    unwind: Unwind

    def __str__(self) -> str:
        return f"{self.mnemonic} {', '.join(self.operands)}"

    @property
    def calls(self) -> bool:
        return self.mnemonic in ("call", "callq", "calll", "jalr")

    @property
    def returns(self) -> bool:
        return self.mnemonic in ("ret", "retq", "retl") or str(self) == "jr ra"

    @property
    def callee(self) -> str | None:
        """The symbol that it calls or jumps to."""
        if not self.operands or not re.fullmatch(r"call[lq]?|tail|j\w*", self.mnemonic):
            return None
        name = self.operands[0].partition("@")[0].removesuffix(".localalias")
        return name if self.mnemonic not in ("jr", "jalr") and re.fullmatch(r"\w[\w.]*", name) else None

    @property
    def branches(self) -> bool:
        return self.calls or self.returns or bool(re.match(r"j|b(eq|ne|lt|le|gt|ge)|tail", self.mnemonic))


@dataclass
class Function:
    name: str
    exported: bool
    code: list[Instruction] = field(default_factory=list)
    address_taken: bool = False
    callers: list[tuple["Function", Instruction]] = field(default_factory=list, repr=False, compare=False)
    """Its direct calls, and the jumps to it."""

    @property
    def helper(self) -> bool:
        """Its callers are all known, so the compiler may give it a convention of its own."""
        return not (self.exported or self.address_taken)

    @property
    def text(self) -> str:
        return "\n".join(map(str, self.code))

    def straight_after(self, start: Instruction) -> Iterator[Instruction]:
        """What surely runs next, and only after `start`, up to and including a branch."""
        for each in self.code[self.code.index(start) + 1 :]:
            if each.labelled:
                return
            yield each
            if each.branches:
                return


def _symbols(text: str) -> set[str]:
    return {each.removesuffix(".localalias") for each in re.findall(r"[\w.]+", text)}


class Listing:
    def __init__(self, text: str, abi: Abi) -> None:
        self.abi = abi
        self.lines = list(map(self._uncommented, text.split("\n")))
        self.labels = {line[:-1] for line in self.lines if line.endswith(":")}
        self.functions: list[Function] = []
        self._remembered: list[Unwind] = []
        self._read(text)
        self._connect(text)

    def _uncommented(self, line: str) -> str:
        return line if '"' in line else line.partition("#")[0].rstrip()

    def _read(self, text: str) -> None:
        names = set(re.findall(r"\.type\s+(\S+),\s*@function", text) + re.findall(r"\.def\s+([^;]+);", text))
        exported = set(re.findall(r"\.globl\s+(\S+)", text)) - set(re.findall(r"\S*get_pc_thunk\S*", text))
        unwind, labelled = Unwind(), False
        for number, line in enumerate(self.lines):
            if line.endswith(":"):
                labelled = True
                if line[:-1] in names:
                    self.functions.append(Function(line[:-1], line[:-1] in exported))
            elif line.strip() and "=" not in line:
                word, *rest = line.split(maxsplit=1)
                operands = tuple(map(str.strip, re.split(r",(?![^(]*\))", rest[0]))) if rest else ()
                if word.startswith("."):
                    unwind = self._after(unwind, number, word, operands)
                else:
                    self.functions[-1].code.append(Instruction(number, word, operands, labelled, unwind))
                    labelled = False

    def _connect(self, text: str) -> None:
        named = {function.name: function for function in self.functions}
        pointers = re.findall(r"\.(?:quad|long|[dx]?word)\s+(.*)", text)
        for function in self.functions:
            for each in function.code:
                if each.callee in named:
                    named[each.callee].callers.append((function, each))
                else:
                    pointers += each.operands
        for name in named.keys() & _symbols(" ".join(pointers)):
            named[name].address_taken = True

    def _after(self, unwind: Unwind, line: int, directive: str, operands: tuple[str, ...]) -> Unwind:
        match directive, unwind.depth:
            case ".cfi_startproc" | ".seh_proc", _:
                return Unwind(self.abi.return_address_size)
            case ".cfi_endproc" | ".seh_endproc", _:
                return Unwind()
            case ".cfi_def_cfa_offset", int():
                return replace(unwind, depth=int(operands[0]), depth_line=line)
            case ".cfi_adjust_cfa_offset" | ".seh_stackalloc", int(depth):
                return replace(unwind, depth=depth + int(operands[0]), depth_line=line)
            case ".seh_pushreg", int(depth):
                return replace(unwind, depth=depth + 8)
            case ".cfi_def_cfa", _ if operands[0] in (*_STACK_POINTER, _DWARF_STACK_POINTER[self.abi.cpu]):
                return replace(unwind, depth=int(operands[1]), depth_line=line)
            case ".cfi_def_cfa" | ".cfi_def_cfa_register" | ".cfi_escape" | ".seh_setframe", _:
                return replace(unwind, depth=None, depth_line=None)
            case ".cfi_offset", _:
                if self.abi.link_register and operands[0] in _RETURN_ADDRESS:
                    unwind = replace(unwind, link_offset=int(operands[1]))
                return replace(unwind, save_lines=(*unwind.save_lines, line))
            case ".cfi_restore", _:
                return replace(unwind, save_lines=(), link_offset=None)
            case ".cfi_remember_state", _:
                self._remembered.append(unwind)
            case ".cfi_restore_state", _:
                return self._remembered.pop()
        return unwind

    def edited(self, *edits: dict[int, str]) -> str:
        changes = {line: text for edit in edits for line, text in edit.items()}
        return "\n".join(changes.get(number, line) for number, line in enumerate(self.lines))

    def calls_out(self, function: Function) -> list[Instruction]:
        """Its direct calls of library functions, of which only the convention is known."""
        callees = ((each, each.operands[0].partition("@")[0]) for each in function.code if each.calls)
        return [
            call
            for call, name in callees
            if call.mnemonic != "jalr" and re.fullmatch(r"_?[A-Za-z]\w*", name) and name not in self.labels
        ]

    def reach(self) -> dict[str, set[str]]:
        """For each function, itself and all that it mentions, directly or through others."""
        names = {function.name for function in self.functions}
        found = {each.name: names & {each.name, *_symbols(each.text)} for each in self.functions}
        for middle in names:
            for reached in found.values():
                if middle in reached:
                    reached |= found[middle]
        return found

    def above(
        self, function: Function, passes: Callable[[Function, Instruction], bool] = lambda *_: True
    ) -> list[Function]:
        """It and its callers, at any distance, through the calls that `passes` accepts."""
        found = {function.name: function}
        waiting = [function]
        while waiting:
            for caller, call in waiting.pop().callers:
                if caller.name not in found and passes(caller, call):
                    found[caller.name] = caller
                    waiting.append(caller)
        return list(found.values())
