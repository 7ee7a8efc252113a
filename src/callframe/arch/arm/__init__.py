"""32-bit Arm: A32 and Thumb, from v4T to v8-A and from v6-M to v8.1-M, with VFP, NEON and MVE."""

from callframe.arch.cpu import Architecture

ARCHITECTURE = Architecture(
    __name__, "32-bit Arm", ("arm",), elf_machines={"arm": 40}, coff_machines={}, unwind_sections=(".ARM.ex",)
)
