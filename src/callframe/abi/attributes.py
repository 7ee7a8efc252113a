"""The attributes by which one function changes the convention of its file."""

from collections.abc import Mapping
from typing import NamedTuple

from callframe.abi.aarch64_variants import SVE_PCS, VECTOR_PCS
from callframe.abi.model import Abi


class Compiler(NamedTuple):
    name: str
    """`gcc` or `clang`."""
    version: int


class StandIn(NamedTuple):
    """An attribute that libclang drops, and one that it keeps in a function's type, to be read instead."""

    pattern: str
    replacement: str
    shown: Mapping[str, str]
    """What the stand-in looks like in the type, and the attribute that this means."""
    flags: tuple[str, ...] = ()
    """What libclang needs in order to keep it."""


class Modifier(NamedTuple):
    """An attribute that changes its file's convention. `variants.py` has the rules for those we follow."""

    name: str
    cpus: tuple[str, ...]
    """Elsewhere, compilers ignore it."""
    since: Mapping[str, int] = {}
    """The first version of each compiler that has it as we follow it."""
    dwarf: int | None = None
    libclang: int | None = None
    stand_in: StandIn | None = None

    def is_known_to(self, compiler: Compiler) -> bool:
        return compiler.name in self.since and compiler.version >= self.since[compiler.name]


SAVES_ALL = "no_caller_saved_registers"
POPS_POINTER = "callee_pop_aggregate_return"
_32, _64, _RISCV, _A64 = ("x86",), ("x86-64",), ("riscv32", "riscv64"), ("aarch64",)


def _dropped(
    name: str, cpus: tuple[str, ...], since: Mapping[str, int], dwarf: int | None = None
) -> Modifier:
    is_x86 = cpus[0] in _32 + _64
    kept = "nocf_check" if is_x86 else "noreturn"
    flags = ("-fcf-protection=branch", "-U__CET__") if is_x86 else ()
    # `riscv_vls_cc(128)` has an argument, and is also spelled `riscv::vls_cc(128)`.
    argument = r"(?:\s*\(\s*\w+\s*\))?" if name == "riscv_vls_cc" else ""
    pattern = rf"\b(?:__)?{name.replace('riscv_', '(?:riscv_)?')}(?:__)?\b{argument}"
    return Modifier(name, cpus, since, dwarf, stand_in=StandIn(pattern, kept, {f"(({kept}))": name}, flags))


MODIFIERS = (
    Modifier("preserve_most", _32 + _64 + _A64, {"clang": 0}, 0xC9, 14),
    Modifier("preserve_all", _64 + _A64, {"clang": 0}, 0xCA, 15),
    _dropped("preserve_none", _64, {"clang": 19}, 0xCD),
    Modifier(SAVES_ALL, _32 + _64, {"clang": 5, "gcc": 7}),
    _dropped("sseregparm", _32, {"gcc": 0}),
    Modifier(
        POPS_POINTER,
        _32,
        {"gcc": 0},
        # Where a function has a regparm of its own, the pointer is in a register and nobody pops it.
        stand_in=StandIn(
            rf"\b(?:__)?{POPS_POINTER}(?:__)?\s*\(",
            "regparm(1+",
            {f"regparm ({pops + 1})": f"{POPS_POINTER}({pops})" for pops in (0, 1)},
        ),
    ),
    Modifier("pascal", _32, dwarf=0xB2, libclang=5),
    Modifier("regcall", _32 + _64, dwarf=0xCB, libclang=8),
    Modifier("intel_ocl_bicc", _32 + _64, dwarf=0xC5, libclang=9),
    Modifier("vectorcall", _32 + _64, dwarf=0xC0, libclang=12),
    Modifier("swiftcall", _32 + _64 + _A64 + ("arm",), dwarf=0xC8, libclang=13),
    Modifier("swiftasynccall", _64 + _A64 + ("arm",), dwarf=0xCF, libclang=17),
    _dropped("no_callee_saved_registers", _32 + _64, {}),
    _dropped("riscv_vector_cc", _RISCV, {}, 0xCE),
    _dropped("riscv_vls_cc", _RISCV, {}, 0xD0),
    Modifier(VECTOR_PCS, _A64, {"clang": 8, "gcc": 9}, libclang=16),
    Modifier(SVE_PCS, _A64, {"clang": 15}, libclang=18),
    _dropped("preserve_none", _A64, {}, 0xCD),
    Modifier("ms_abi", _A64, dwarf=0xC1, libclang=10),
)
DECORATION = r"__regcall\d__"
"""What a compiler adds to the symbol of such a function, and libclang leaves out."""
NAMESPACES = r"\b(?:clang|_Clang|riscv)(?=\s*::)"
"""Those in which the dropped attributes are spelled. Every stand-in is in `gnu`."""


def modifiers(abi: Abi) -> list[Modifier]:
    return [each for each in MODIFIERS if abi.cpu in each.cpus]
