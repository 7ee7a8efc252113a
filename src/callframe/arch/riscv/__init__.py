"""RISC-V: RV32 and RV64 with I, M, A, F, D, C, Zb*, V and Zcmp."""

from callframe.arch.cpu import Architecture

_CPUS = ("riscv32", "riscv64")
ARCHITECTURE = Architecture(
    __name__,
    "RISC-V",
    _CPUS,
    elf_machines=dict.fromkeys(_CPUS, 243),
    coff_machines={0x5032: "riscv32", 0x5064: "riscv64"},
    simulators=dict.fromkeys(("rars", "venus", "ripes"), "ilp32"),
)
