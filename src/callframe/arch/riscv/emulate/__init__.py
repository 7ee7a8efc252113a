"""RISC-V in the emulator."""

import io

from elftools.elf.elffile import ELFFile

from callframe.arch.riscv.emulate.helpers import find_helper
from callframe.arch.riscv.emulate.min_max import correct_min_max
from callframe.arch.riscv.emulate.processor import GLOBAL_POINTER, RiscvProcessor
from callframe.arch.riscv.emulate.simulators import SIMULATORS
from callframe.arch.riscv.emulate.system_calls import system_for
from callframe.load.program import Program
from callframe.machine.runtime.emulation import Emulation

_R_RISCV_ALIGN = 43


def _unshrinkable(unit: Program) -> bytes:
    """The object without R_RISCV_ALIGN, for which lld would delete padding and so move code off its lines."""
    image = bytearray(unit.image)
    for section in ELFFile(io.BytesIO(unit.image)).iter_sections("SHT_RELA"):
        start = section["sh_offset"] + unit.abi.word
        for at in range(
            start, min(start + section["sh_size"] - unit.abi.word, len(image)), 3 * unit.abi.word
        ):
            if image[at] == _R_RISCV_ALIGN:
                image[at] = 0
    return bytes(image)


EMULATION = Emulation(
    RiscvProcessor,
    system_for,
    find_helper,
    _unshrinkable,
    ("--no-relax",),
    {"__global_pointer$": GLOBAL_POINTER},
    simulators=SIMULATORS,
    correct=correct_min_max,
)
