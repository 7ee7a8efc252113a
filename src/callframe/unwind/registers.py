"""The registers that unwind tables and debug information name by number."""


def _series(prefix: str, first: int, count: int, number: int) -> dict[int, str]:
    return {number + index: f"{prefix}{first + index}" for index in range(count)}


_X86_64 = {
    **dict(enumerate(("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"))),
    **_series("r", 8, 8, 8),
    16: "rip",
    **_series("xmm", 0, 16, 17),
    **_series("xmm", 16, 16, 67),
    **_series("r", 16, 16, 130),
}
_X86 = {
    **dict(enumerate(("eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip"))),
    **_series("xmm", 0, 8, 21),
}
_RISCV = {
    **dict(enumerate(("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"))),
    **_series("a", 0, 8, 10),
    **_series("s", 2, 10, 18),
    **_series("t", 3, 4, 28),
    **_series("ft", 0, 8, 32),
    **_series("fs", 0, 2, 40),
    **_series("fa", 0, 8, 42),
    **_series("fs", 2, 10, 50),
    **_series("ft", 8, 4, 60),
    **_series("v", 0, 32, 96),
}
_DWARF = {"x86-64": _X86_64, "x86": _X86, "riscv32": _RISCV, "riscv64": _RISCV}

PROGRAM_COUNTERS = frozenset({"rip", "eip"})
WINDOWS_REGISTERS = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16)))


def dwarf_register(cpu: str, number: int) -> str:
    """The register's full-width name, or `column N` for one that no convention speaks of."""
    return _DWARF[cpu].get(number) or f"column {number}"
