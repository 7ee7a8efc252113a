"""A program's DWARF, relocated, as pyelftools reads it."""

from __future__ import annotations

from io import BytesIO

from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from callframe.load.debug import Dwarf
from callframe.load.program import Program

_SECTIONS = (
    "info",
    "aranges",
    "abbrev",
    "str",
    "loc",
    "ranges",
    "addr",
    "str_offsets",
    "line",
    "line_str",
    "loclists",
    "rnglists",
    "types",
)
_UNUSED = ("debug_frame", "eh_frame", "debug_pubtypes", "debug_pubnames", "debug_sup", "gnu_debugaltlink")
_MACHINES = {"x86-64": "x64", "x86": "x86", "riscv32": "RISC-V", "riscv64": "RISC-V"}


def read_info(debug: Dwarf) -> DWARFInfo | None:
    if not debug.section(".debug_info"):
        return None
    sections: dict[str, DebugSectionDescriptor | None] = {f"{name}_sec": None for name in _UNUSED}
    for suffix in _SECTIONS:
        name = f".debug_{suffix}"
        data = debug.section(name)
        sections[f"{name[1:]}_sec"] = (
            DebugSectionDescriptor(BytesIO(data), name, None, len(data), 0) if data else None
        )
    return DWARFInfo(DwarfConfig(True, _MACHINES[debug.abi.cpu], debug.abi.word), **sections)


def dwarf_info(program: Program) -> DWARFInfo | None:
    """None if the file has no DWARF. Its addresses are the program's own.

    On corrupt DWARF, pyelftools raises errors of any type while the result is read.
    """
    debug = program.debug
    # A program built from text wraps its debug information, to give the lines of that text.
    while debug is not None and not isinstance(debug, Dwarf):
        debug = getattr(debug, "debug", None)
    return read_info(debug) if debug else None
