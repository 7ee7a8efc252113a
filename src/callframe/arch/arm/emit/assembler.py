"""The file around a function for 32-bit Arm."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from callframe.abi import Abi
from callframe.emitter.assembler import Assembler
from callframe.emitter.model import Place
from callframe.emitter.request import Request
from callframe.emitter.steps import Emitted, FrameCode, Line
from callframe.wording import register_list

A32, THUMB2, THUMB1 = "a32", "thumb2", "thumb1"
_MICROCONTROLLERS = {
    "thumbv6m": ("armv6s-m", THUMB1),
    "thumbv7m": ("armv7-m", THUMB2),
    "thumbv7em": ("armv7e-m", THUMB2),
    "thumbv8m.base": ("armv8-m.base", THUMB1),
    "thumbv8m.main": ("armv8-m.main", THUMB2),
    "thumbv8.1m.main": ("armv8.1-m.main", THUMB2),
}


def microcontroller(abi: Abi) -> tuple[str, str] | None:
    """The architecture that its triple names, and the most that this has of Thumb."""
    return _MICROCONTROLLERS.get(abi.triple.partition("-")[0])


def has_index_entry(request: Request) -> bool:
    """An EHABI entry makes the linker bring in the unwinder, which firmware seldom wants."""
    return request.unwind and request.abi.system != "none"


def braced(registers: Iterable[str]) -> str:
    return f"{{{register_list(registers)}}}"


class ArmAssembler(Assembler):
    """With no instruction set chosen, the code suits both A32 and Thumb-2, and the command line decides."""

    comment = "@"
    call = "bl"
    type_mark = "%"
    alignment_bits = 2
    displacements = range(-255, 4096)

    def register(self, name: str) -> str:
        return name

    def reaches(self, register: str, offset: int) -> bool:
        if self.request.instruction_set == THUMB1:
            return offset in range(0, 1024 if register == "sp" else 128, 4)
        return super().reaches(register, offset)

    def _target(self) -> list[Line]:
        request, core = self.request, microcontroller(self.abi)
        lines: list[Line] = [Emitted(".syntax", "unified")]
        if core or request.instruction_set == THUMB2:
            lines.append(Emitted(".arch", core[0] if core else "armv7-a"))
        if any(name.startswith("d") for name in request.saves):
            lines.append(Emitted(".fpu", "fpv5-d16" if core else "neon", "or the FPU that you have"))
        if self.abi.float_arguments:
            lines.append(Emitted(".eabi_attribute", "Tag_ABI_VFP_args, 1"))
        if request.instruction_set:
            lines.append(Emitted(".arm" if request.instruction_set == A32 else ".thumb"))
        if request.unwind:
            lines.append(Emitted(".cfi_sections", ".debug_frame"))
        return lines

    def file(self, code: FrameCode, places: Sequence[Place]) -> tuple[list[Line], list[Line]]:
        if has_index_entry(self.request):
            prologue, epilogue = [Emitted(".fnstart"), *code.prologue], [*code.epilogue, Emitted(".fnend")]
            code = code._replace(prologue=prologue, epilogue=epilogue)
        before, after = super().file(code, places)
        return [*self._target(), "", *before], after
