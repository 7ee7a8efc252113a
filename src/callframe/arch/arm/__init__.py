"""32-bit Arm: A32, Thumb-1 and Thumb-2."""

from callframe.arch.cpu import Architecture

ARCHITECTURE = Architecture(__name__, "32-bit Arm", ("arm",), elf_machines={"arm": 40}, coff_machines={})
