"""The registers that unwind tables and debug information name by number."""

from callframe.arch import registers_of

PROGRAM_COUNTERS = frozenset({"rip", "eip"})
WINDOWS_REGISTERS = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16)))


def dwarf_register(cpu: str, number: int) -> str:
    """The register's full-width name, or `column N` for one that no convention speaks of."""
    return registers_of(cpu).dwarf_names(cpu).get(number) or f"column {number}"
