"""Universal (fat) files: a slice for each CPU."""

from __future__ import annotations

from struct import Struct
from typing import NamedTuple

from callframe.abi import Abi
from callframe.arch import ARCHITECTURES
from callframe.errors import CallframeError
from callframe.load.image import check_total_size
from callframe.load.machines import macho_cpu, macho_cpu_name
from callframe.unwind.memory import Cursor, corrupt
from callframe.wording import listed

_ROWS = {0xBE: Struct(">IIII4x"), 0xBF: Struct(">IIQQ8x")}
"""By the last byte of the magic number."""
_SUBTYPE = 0xFFFFFF


class Slice(NamedTuple):
    name: str
    """As lipo calls it, if its CPU is supported."""
    cpu: str | None
    span: slice


def _name(cpu: int, subtype: int) -> str:
    for each in ARCHITECTURES:
        if name := each.slice_names.get((cpu, subtype & _SUBTYPE)) or each.slice_names.get((cpu, None)):
            return name
    return macho_cpu_name(cpu)


def slices(data: bytes, abi: Abi | None) -> list[Slice]:
    """Those for the CPU of `abi`, or all."""
    header = Cursor(data, "the list of slices")
    layout = _ROWS[header.take(4)[-1]]
    rows = header.records(layout, int.from_bytes(header.take(4), "big"))
    if not rows:
        raise corrupt("it is a universal file with no slices")
    found = []
    for cpu, subtype, offset, size in rows:
        found.append(Slice(_name(cpu, subtype), macho_cpu(cpu), slice(offset, offset + size)))
        if offset < header.position or offset + size > len(data):
            raise corrupt(f"the slice for {found[-1].name} lies outside the file")
    check_total_size((size for *_, size in rows), data)
    chosen = [each for each in found if abi is None or each.cpu == abi.cpu]
    if abi and not chosen:
        names = listed(dict.fromkeys(each.name for each in found))
        raise CallframeError(f"it holds code for {names}, but the ABI {abi.name} is for {abi.cpu}")
    return chosen
