"""The registers that unwind tables and debug information name by number."""

from callframe.arch import registers_of


def dwarf_register(cpu: str, number: int) -> str:
    """The register's full-width name, or `column N` for one that no convention speaks of."""
    return registers_of(cpu).dwarf_names(cpu).get(number) or f"column {number}"
