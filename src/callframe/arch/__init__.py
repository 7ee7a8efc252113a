"""Machine code to neutral effects. Each CPU is one folder, imported only when a program needs it."""

from callframe.arch.cpu import Cpu
from callframe.load.program import Program

__all__ = ["Cpu", "cpu_for"]


def cpu_for(program: Program) -> Cpu:
    match program.abi.family:
        case "riscv":
            from callframe.arch.riscv import riscv

            return riscv(program.abi.word, "zcmp" in program.features)
        case "x86":
            from callframe.arch.x86 import x86

            return x86(program.abi.word)
