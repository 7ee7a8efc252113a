"""RISC-V: RV32 and RV64 with I, M, A, F, D, C, Zb*, V and Zcmp."""

from callframe.arch.cpu import Architecture

ARCHITECTURE = Architecture(__name__, "RISC-V", ("riscv32", "riscv64"))
