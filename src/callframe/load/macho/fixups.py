"""Does to an image's pointers what dyld would, in whichever way the file lists them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from struct import Struct

from callframe.load.image import Externals, Image
from callframe.load.macho import dyld_info
from callframe.load.macho import file as macho
from callframe.load.macho.chained import Rebase, chained_fixups
from callframe.load.macho.dyld_info import Bind
from callframe.load.macho.file import TLV_GETTER, WORD, MachoFile
from callframe.load.program import Section
from callframe.unwind.memory import corrupt

_INDEX = Struct("<I")
_INDIRECT_SYMBOLS_FIELD = 48
_LOCAL, _ABSOLUTE = 0x80000000, 0x40000000
_SLOTS = (macho.S_NON_LAZY_POINTERS, macho.S_LAZY_POINTERS, macho.S_THREAD_VARIABLE_POINTERS)


def lists_its_pointers(file: MachoFile) -> bool:
    return any(file.command(kind) for kind in (macho.LC_DYLD_INFO, macho.LC_DYLD_CHAINED_FIXUPS))


class Fixups:
    def __init__(self, file: MachoFile, image: Image, base: int, definitions: Mapping[str, int]) -> None:
        """`definitions` are the image's weak ones, which it binds to by name."""
        self._file = file
        self._image = image
        self._definitions = definitions
        self.pointers: dict[int, int] = {}
        self.bound_slots: dict[int, int] = {}
        self.made_up: list[Section] = []
        self.binds_lazily = file.table(macho.LC_DYLD_INFO, "the lazy binds", dyld_info.LAZY_BINDS).more
        fixups = list(self._listed(base) if lists_its_pointers(file) else self._indirect())
        names = {each.name for each in fixups if isinstance(each, Bind)}
        self.externals = Externals.beside(image.chunks, len(names) + 2, WORD)
        types = {each.address: each.type for each in file.sections if each.size}
        for fixup in fixups:
            chunk = image.holding(fixup.place, WORD)
            kind = types.get(chunk.address)
            target = fixup.target if isinstance(fixup, Rebase) else self._bound(fixup, kind)
            chunk.write(fixup.place, WORD, target)
            self.pointers[fixup.place] = target
            if kind in _SLOTS or (kind == macho.S_THREAD_VARIABLES and isinstance(fixup, Bind)):
                self.bound_slots[fixup.place] = target

    def _read(self, place: int) -> int:
        return self._image.holding(place, WORD).read(place, WORD)

    def _bound(self, bind: Bind, section_type: int | None) -> int:
        definition = self._definitions.get(bind.name)
        if definition is not None and not self._image.is_code(definition):
            return definition + bind.addend
        if section_type == macho.S_THREAD_VARIABLE_POINTERS:
            return self._foreign_descriptor()
        return self.externals.address(bind.name, definition) + bind.addend

    def _foreign_descriptor(self) -> int:
        """Stands for that of any other image's thread-local variable, so that a call through it is known."""
        if not self.made_up:
            place = self.externals.end - WORD
            self.bound_slots[place] = getter = self.externals.address(TLV_GETTER)
            self.made_up.append(
                Section(TLV_GETTER, place, WORD, getter.to_bytes(WORD, "little"), False, False)
            )
        return self.made_up[0].address

    def _listed(self, base: int) -> Iterator[Bind | Rebase]:
        file, command = self._file, macho.LC_DYLD_INFO
        if (chains := file.table(macho.LC_DYLD_CHAINED_FIXUPS, "the table of chained fixups")).more:
            yield from chained_fixups(chains, base, self._read)
        for place in dyld_info.rebases(file.table(command, "the table of rebases"), file.segments):
            yield Rebase(place, self._read(place))
        for index in (dyld_info.BINDS, dyld_info.LAZY_BINDS, dyld_info.WEAK_BINDS):
            table = file.table(command, "a table of binds", index)
            yield from dyld_info.binds(table, file.segments, lazy=index == dyld_info.LAZY_BINDS)

    def _indirect_symbols(self) -> Sequence[int]:
        command = self._file.command(macho.LC_DYSYMTAB)
        if command is None:
            return ()
        command.skip(_INDIRECT_SYMBOLS_FIELD)
        offset, count = command.unsigned(4), command.unsigned(4)
        table = self._file.at(offset, count * _INDEX.size, "the indirect symbol table")
        return [index for (index,) in table.records(_INDEX, count)]

    def _indirect(self) -> Iterator[Bind | Rebase]:
        """Before there was dyld info, only the indirect symbol table named what the slots hold."""
        indexes, symbols = self._indirect_symbols(), self._file.symbols
        for section in (each for each in self._file.sections if each.type in _SLOTS):
            places = range(section.address, section.address + section.size, WORD)
            for place, index in zip(places, indexes[section.first_indirect :], strict=False):
                if index & (_LOCAL | _ABSOLUTE):
                    yield Rebase(place, self._read(place))
                elif index >= len(symbols):
                    raise corrupt("the indirect symbol table names a symbol that does not exist")
                elif symbols[index].type == macho.N_SECT:
                    yield Rebase(place, symbols[index].value)
                else:
                    yield Bind(place, symbols[index].name)
