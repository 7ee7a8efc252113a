"""A program's DWARF, relocated, as pyelftools reads it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from io import BytesIO

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from callframe.abi import Abi
from callframe.abi.ctype import UnplaceableError

_TABLES = ("info", "types", "abbrev", "aranges", "line", "loc", "loclists", "ranges", "rnglists")
_POOLS = ("addr", "str", "str_offsets", "line_str")
_UNUSED = ("debug_frame", "eh_frame", "debug_pubtypes", "debug_pubnames", "debug_sup", "gnu_debugaltlink")


class _DwarfInfo(DWARFInfo):
    """pyelftools looks for a type unit only in .debug_types, and DWARF 5 has them in .debug_info."""

    @cached_property
    def _type_units(self) -> dict[int, CompileUnit]:
        return {each["type_signature"]: each for each in self.iter_CUs() if "type_signature" in each.header}

    def get_DIE_by_sig8(self, sig8: int) -> DIE:
        with suppress(KeyError):
            return super().get_DIE_by_sig8(sig8)
        unit = self._type_units.get(sig8)
        if unit is None:
            raise UnplaceableError("the type is described in another file")
        return unit.get_DIE_from_refaddr(unit.cu_offset + unit["type_offset"])


def read_info(section: Callable[[str], bytes], abi: Abi) -> DWARFInfo | None:
    if not section(".debug_info"):
        return None
    sections: dict[str, DebugSectionDescriptor | None] = {f"{name}_sec": None for name in _UNUSED}
    for suffix in (*_TABLES, *_POOLS):
        name = f".debug_{suffix}"
        data = section(name)
        sections[f"{name[1:]}_sec"] = (
            DebugSectionDescriptor(BytesIO(data), name, None, len(data), 0) if data else None
        )
    return _DwarfInfo(DwarfConfig(True, abi.cpu, abi.word), **sections)
