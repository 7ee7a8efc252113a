"""The entries of .eh_frame and .debug_frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from callframe.abi import Abi
from callframe.unwind.cfi import Cie, run_instructions
from callframe.unwind.lsda import read_landing_pads
from callframe.unwind.memory import Cursor, FileMemory, corrupt
from callframe.unwind.model import LandingPad, Row
from callframe.unwind.pointers import ABSOLUTE, OMIT, read_number, read_pointer


class Fde:
    __slots__ = ("_body", "_cie", "_memory", "end", "start")

    format: Literal["dwarf"] = "dwarf"
    holds: Literal["everywhere"] = "everywhere"
    parent = None
    prologue_end = None

    def __init__(self, start: int, end: int, cie: Cie, body: Cursor, memory: FileMemory) -> None:
        self.start = start
        self.end = end
        self._cie = cie
        self._body = body
        self._memory = memory

    @property
    def system_frame(self) -> bool:
        return self._cie.signal_frame

    def rows(self) -> Sequence[Row]:
        body = self._body.rest()
        if self._cie.augmented:
            body.skip(body.uleb())
        return run_instructions(self._cie, body, self.start, self.end)

    def landing_pads(self) -> Sequence[LandingPad]:
        cie = self._cie
        if cie.lsda_encoding == OMIT:
            return ()
        body = self._body.rest()
        table = read_pointer(body.part(body.uleb()), cie.lsda_encoding, cie.word)
        if not table:
            return ()
        return read_landing_pads(
            self._memory.cursor(table, "an exception table"), self.start, self.end, cie.word
        )

    def funclets(self) -> Sequence[int]:
        return ()


def _read_cie(body: Cursor, abi: Abi) -> Cie:
    version = body.byte()
    augmentation = body.string()
    if version not in (1, 3, 4) or augmentation[:1] not in ("", "z", "S"):
        raise corrupt(f"{body.what} has a CIE of an unknown kind")
    if version == 4:
        body.skip(2)  # the sizes of an address and of a segment selector
    code_alignment, data_alignment = body.uleb(), body.sleb()
    return_column = body.byte() if version == 1 else body.uleb()
    address_encoding, lsda_encoding = ABSOLUTE, OMIT
    augmented = augmentation.startswith("z")
    if augmented:
        operands = body.part(body.uleb())
        for letter in augmentation:
            if letter == "R":
                address_encoding = operands.byte()
            elif letter == "L":
                lsda_encoding = operands.byte()
            elif letter == "P":
                read_number(operands, operands.byte(), abi.word)
    return Cie(
        cpu=abi.cpu,
        word=abi.word,
        code_alignment=code_alignment,
        data_alignment=data_alignment,
        return_column=return_column,
        address_encoding=address_encoding,
        lsda_encoding=lsda_encoding,
        augmented=augmented,
        signal_frame="S" in augmentation,
        instructions=body,
    )


def read_frames(table: Cursor, memory: FileMemory, abi: Abi, *, debug_frame: bool = False) -> list[Fde]:
    """The FDEs that describe code. Linkers leave behind empty ones, and ones for code that they dropped."""
    cies: dict[int, Cie] = {}
    entries = []
    while table.end - table.position >= 4:
        body, offset_size = table.unit()
        if not body.more:
            continue  # a terminator; objects linked after crtend.o put more entries behind it
        place = body.position
        link = body.signed(offset_size) if debug_frame else body.unsigned(4)
        if link == (-1 if debug_frame else 0):
            continue
        position = link if debug_frame else place - link
        cie = cies.get(position)
        if cie is None:
            header, offset_size = Cursor(table.data, table.what, position, table.base).unit()
            if header.signed(offset_size if debug_frame else 4) != (-1 if debug_frame else 0):
                raise corrupt(f"an entry of {table.what} has no CIE")
            cie = cies[position] = _read_cie(header, abi)
        start = read_pointer(body, cie.address_encoding, cie.word)
        size = read_number(body, cie.address_encoding, cie.word)
        if size > 0 and memory.is_code(start):
            entries.append(Fde(start, start + size, cie, body, memory))
    return entries


def frames_behind_header(address: int, memory: FileMemory, abi: Abi) -> Cursor:
    """The .eh_frame that the .eh_frame_hdr at `address` points to, for a file with no section headers."""
    header = memory.cursor(address, ".eh_frame_hdr")
    _, pointer_encoding, count_encoding, _ = header.take(4)
    table = memory.cursor(read_pointer(header, pointer_encoding, abi.word), ".eh_frame")
    remaining = -1 if count_encoding == OMIT else read_number(header, count_encoding, abi.word)
    walker = table.rest()
    while remaining and walker.more and (body := walker.unit()[0]).more:
        remaining -= body.unsigned(4) != 0
    return table.part(walker.position - table.position)
