"""The data directories of a PE image."""

from __future__ import annotations

from collections.abc import Iterator
from struct import Struct

from callframe.unwind.memory import Cursor, FileMemory, corrupt

EXPORTS, IMPORTS, EXCEPTIONS, CERTIFICATES, RELOCATIONS, TLS, LOAD_CONFIGURATION = 0, 1, 3, 4, 5, 9, 10
DELAY_IMPORTS, CLR = 13, 14

_EXPORT_DIRECTORY = Struct("<16xIIIIII")
_IMPORT_DESCRIPTOR = Struct("<I8xII")
_DELAY_DESCRIPTOR = Struct("<II4xII12x")
_WORD16, _WORD32 = Struct("<H"), Struct("<I")
_RELOCATION_SIZES = {3: 4, 10: 8}
"""HIGHLOW and DIR64."""
_SLOTS = {
    "__guard_check_icall_fptr": (0x48, 0x70),
    "__guard_dispatch_icall_fptr": (0x4C, 0x78),
    "__guard_xfg_check_icall_fptr": (0xAC, 0x118),
    "__guard_xfg_dispatch_icall_fptr": (0xB0, 0x120),
}
"""Where the load configuration has each address, in 32 and in 64 bits."""
_SAFE_HANDLERS, _HYBRID_METADATA = 0x40, 0xC8


class Directories:
    def __init__(
        self, entries: list[tuple[int, int]], memory: FileMemory, base: int, word: int, file_size: int
    ) -> None:
        self._entries = dict(enumerate(entries))
        self._memory = memory
        self._base = base
        self._word = word
        # Tables that all point at the same entries could otherwise take quadratic time.
        self._budget = 4 * file_size

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise corrupt("its tables are larger than the file")

    def _at(self, offset: int, what: str) -> Cursor:
        return self._memory.cursor(self._base + offset, what)

    def _name(self, offset: int) -> str:
        name = self._at(offset, "an imported or exported name").string()
        self._spend(len(name))
        return name

    def find(self, index: int, what: str) -> Cursor | None:
        offset, _ = self._entries.get(index, (0, 0))
        return self._at(offset, what) if offset else None

    def table(self, index: int, what: str) -> Cursor:
        """The directory's bytes, which are none if the image lacks it."""
        offset, size = self._entries.get(index, (0, 0))
        return self._at(offset, what).part(size) if offset and size else Cursor(b"", what)

    def exports(self) -> Iterator[tuple[str, int]]:
        """Names and addresses. An export with no name goes by `#` and its ordinal."""
        what = "the export table"
        directory = self.find(EXPORTS, what)
        if directory is None:
            return
        first_ordinal, count, name_count, addresses_at, names_at, indexes_at = directory.record(
            _EXPORT_DIRECTORY
        )
        names: dict[int, list[str]] = {}
        if name_count:
            offsets = self._at(names_at, what).records(_WORD32, name_count)
            indexes = self._at(indexes_at, what).records(_WORD16, name_count)
            for (offset,), (index,) in zip(offsets, indexes, strict=True):
                names.setdefault(index, []).append(self._name(offset))
        start, size = self._entries[EXPORTS]
        addresses = self._at(addresses_at, what).records(_WORD32, count) if count else ()
        for index, (offset,) in enumerate(addresses):
            forwarded = start <= offset < start + size
            if offset and not forwarded:
                for name in names.get(index, [f"#{first_ordinal + index}"]):
                    yield name, self._base + offset

    def _thunks(self, library: int, names_at: int, slots_at: int, bias: int = 0) -> Iterator[tuple[int, str]]:
        names = self._at(names_at - bias, "the import table")
        slot = self._base + slots_at - bias
        while entry := names.unsigned(self._word):
            self._spend(self._word)
            by_ordinal = entry >> 8 * self._word - 1
            if by_ordinal:
                yield slot, f"{self._name(library - bias)}#{entry & 0xFFFF}"
            else:
                yield slot, self._name(entry - bias + 2)
            slot += self._word

    def imports(self) -> Iterator[tuple[int, str]]:
        """Each slot of the import and delay-import tables, with the name of what it will hold."""
        descriptors = self.find(IMPORTS, "the import table")
        while descriptors:
            names_at, library, slots_at = descriptors.record(_IMPORT_DESCRIPTOR)
            if not library or not slots_at:
                break
            yield from self._thunks(library, names_at or slots_at, slots_at)
        descriptors = self.find(DELAY_IMPORTS, "the delay-import table")
        while descriptors:
            holds_offsets, library, slots_at, names_at = descriptors.record(_DELAY_DESCRIPTOR)
            if not library:
                break
            yield from self._thunks(library, names_at, slots_at, 0 if holds_offsets & 1 else self._base)

    def relocated_places(self) -> Iterator[tuple[int, int]]:
        """The address and size of each stored address."""
        table = self.table(RELOCATIONS, "the base relocation table")
        while table.more:
            page, size = table.unsigned(4), table.unsigned(4)
            if not size:
                return
            for (entry,) in table.records(_WORD16, size // 2 - 4):
                if entry >> 12 in _RELOCATION_SIZES:
                    yield self._base + page + (entry & 0xFFF), _RELOCATION_SIZES[entry >> 12]

    def tls_callbacks(self) -> Iterator[int]:
        directory = self.find(TLS, "the TLS directory")
        if directory:
            directory.skip(3 * self._word)
            address = directory.unsigned(self._word)
            if address in self._memory:
                callbacks = self._memory.cursor(address, "the list of TLS callbacks")
                while callbacks.more and (callback := callbacks.unsigned(self._word)):
                    yield callback

    def _configuration_field(self, offset: int) -> int:
        """Zero if the load configuration is too old to have it."""
        directory = self.find(LOAD_CONFIGURATION, "the load configuration")
        if directory is None or directory.rest().unsigned(4) < offset + self._word:
            return 0
        directory.skip(offset)
        return directory.unsigned(self._word)

    def is_hybrid(self) -> bool:
        """It mixes the code of two CPUs, of which its header names one."""
        return self._word == 8 and self._configuration_field(_HYBRID_METADATA) != 0

    def special_slots(self) -> dict[int, str]:
        slots = {
            self._configuration_field(offsets[self._word == 8]): name for name, offsets in _SLOTS.items()
        }
        return {address: name for address, name in slots.items() if address}

    def safe_handlers(self) -> list[int]:
        """The exception handlers that a 32-bit image registers."""
        count = self._configuration_field(_SAFE_HANDLERS + 4) if self._word == 4 else 0
        if not count:
            return []
        table = self._memory.cursor(self._configuration_field(_SAFE_HANDLERS), "the table of safe handlers")
        return [self._base + offset for (offset,) in table.records(_WORD32, count)]
