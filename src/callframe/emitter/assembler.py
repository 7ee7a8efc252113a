"""Names, operands and the file around a function, as the GNU assembler spells them."""

from collections.abc import Sequence
from typing import ClassVar

from callframe.arch import registers_of
from callframe.arch.cpu import Syntax
from callframe.emitter.model import Place
from callframe.emitter.request import Request
from callframe.emitter.steps import Emitted, FrameCode, Line, Seh, Step
from callframe.wording import counted


def usage(place: Place) -> str:
    size = f", {counted(place.size, 'byte')}" if place.size else ""
    return (place.operand or f"{place.register} + {place.symbol}, too far for an immediate") + size


class Assembler:
    """A CPU's part overrides what it spells otherwise."""

    comment = "#"
    call = "call"
    type_mark = "@"
    """What comes before the type of a symbol or a section."""
    syntax: Syntax = "att"
    preamble: ClassVar[Sequence[Line]] = ()
    alignment_bits: ClassVar[int]
    """Of a function's start."""
    displacements: ClassVar[range]
    """What a memory operand can hold."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.abi = request.abi
        self.is_elf = self.abi.system not in ("windows", "darwin")

    def reaches(self, register: str, offset: int) -> bool:
        return offset in self.displacements

    def symbol(self, name: str) -> str:
        return name

    def callee(self, name: str) -> str:
        """A function that may lie in another shared library."""
        return self.symbol(name)

    def label(self, name: str) -> str:
        return f"{'L' if self.abi.system == 'darwin' else '.L'}{self.request.plain_name}_{name}"

    def register(self, name: str) -> str:
        return registers_of(self.abi.cpu).operand(name, self.abi.word, self.syntax)

    def memory(self, base: str, displacement: int | str) -> str:
        return registers_of(self.abi.cpu).memory_operand(base, displacement, self.syntax)

    def file(self, code: FrameCode, places: Sequence[Place]) -> tuple[list[Line], list[Line]]:
        """The lines before the body, and those after it."""
        request, is_coff = self.request, self.abi.system == "windows"
        name = self.symbol(request.symbol)
        before = list(self.preamble)
        before += [Emitted(".set", f"{place.symbol}, {place.offset}", usage(place)) for place in places]
        before += [
            *([""] if before else []),
            Emitted(".text"),
            Emitted(".p2align", str(self.alignment_bits)),
            Emitted(".globl", name),
            *[Emitted(".def", f"{name}; .scl 2; .type 32; .endef")] * is_coff,
            *[Emitted(".type", f"{name}, {self.type_mark}function")] * self.is_elf,
            f"{name}:",
        ]
        after: list[Line] = [f"{self.label('exit')}:", *map(self._line, code.epilogue)]
        if any(isinstance(step, Seh) for step in code.prologue):
            before.append(Emitted(".seh_proc", name))
            after.append(Emitted(".seh_endproc"))
        elif request.unwind and request.unwind_format == "cfi":
            before.append(Emitted(".cfi_startproc"))
            after.append(Emitted(".cfi_endproc"))
        before += map(self._line, code.prologue)
        if self.is_elf:
            after += [Emitted(".size", f"{name}, .-{name}"), ""]
            after.append(Emitted(".section", f'.note.GNU-stack,"",{self.type_mark}progbits'))
        return before, after

    def _line(self, step: Step) -> Line:
        if isinstance(step, Line):
            return step
        register = step.register and self.register(step.register)
        operands = ", ".join(str(part) for part in (register, step.offset) if part is not None)
        return Emitted(f".{self.request.unwind_format}_{step.operation}", operands)
