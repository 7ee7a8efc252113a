"""A Mach-O executable, library or bundle to a program, at the addresses that it was linked for."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from operator import attrgetter

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.load.compression import unpack
from callframe.load.debug import Dwarf
from callframe.load.image import Image, sorted_symbols
from callframe.load.macho import dyld_info
from callframe.load.macho import file as macho
from callframe.load.macho.dyld_info import Export
from callframe.load.macho.file import WORD, MachoFile
from callframe.load.macho.fixups import Fixups, lists_its_pointers
from callframe.load.macho.unwinding import image_entries
from callframe.load.program import Program, Symbol
from callframe.unwind.memory import corrupt

_NO_STARTS = (
    "it has no table of function starts, so neighbours with the same unwind encoding may be taken for one"
    " function; link without -no_function_starts"
)


def _base(file: MachoFile) -> int:
    """The address of the header."""
    for segment in file.segments:
        if segment.stored_size and not segment.offset:
            return segment.address
    raise corrupt("no segment holds its header")


def _refuse_encrypted_code(file: MachoFile) -> None:
    if command := file.command(macho.LC_ENCRYPTION_INFO_64):
        command.skip(8)
        if command.unsigned(4):
            raise CallframeError("its code is encrypted; check the file as it was built")


def _debug_section(file: MachoFile, name: str) -> bytes:
    numbers = [number for number, each in file.debug_names().items() if each == name]
    return b"".join(unpack([file.packed(file.sections[number - 1]) for number in numbers]))


def _function_starts(file: MachoFile, address: int) -> Iterator[int]:
    table = file.table(macho.LC_FUNCTION_STARTS, "the table of function starts")
    while table.more and (step := table.uleb()):
        address += step
        yield address


def _exports(file: MachoFile, base: int) -> list[Export]:
    what = "the trie of exports"
    if file.command(macho.LC_DYLD_EXPORTS_TRIE):
        return list(dyld_info.exports(file.table(macho.LC_DYLD_EXPORTS_TRIE, what)))
    if file.command(macho.LC_DYLD_INFO):
        return list(dyld_info.exports(file.table(macho.LC_DYLD_INFO, what, dyld_info.EXPORTS)))
    visible = (each for each in file.symbols if each.names_a_place and each.is_global and not each.is_hidden)
    return [Export(each.name, each.value - base, each.is_weak, None) for each in visible]


def _symbols(
    file: MachoFile, image: Image, base: int, exports: Sequence[Export], described: Collection[int]
) -> list[Symbol]:
    """Symbols have no type. A name in code is a function's if it is spelled as one of C, or has an entry."""
    found = {(each.name, base + each.offset): (True, each.is_weak) for each in exports}
    for each in file.symbols:
        if each.names_a_place:
            found.setdefault((each.name, each.value), (False, False))
    labels = {each.name for each in file.symbols if each.is_alternate_entry and each.type == macho.N_SECT}
    symbols = []
    for (name, address), (exported, weak) in found.items():
        if chunk := image.chunk_at(address):
            symbol = Symbol(name, address, 0, "label", exported, weak, is_global=exported)
            is_c_name = name.startswith("_") and "." not in name and name not in labels
            if not chunk.executable:
                symbol = symbol._replace(kind="object")
            elif address in described or is_c_name:
                symbol = symbol._replace(kind="function")
            symbols.append(symbol)
    return sorted_symbols(symbols)


def _entry(file: MachoFile, base: int) -> int | None:
    if command := file.command(macho.LC_MAIN):
        return base + command.unsigned(WORD)
    if command := file.command(macho.LC_UNIXTHREAD):
        command.skip(8 + WORD * file.machine.thread_pc)
        return command.unsigned(WORD)
    return None


def _initializers(file: MachoFile, image: Image, base: int) -> Iterator[int]:
    if command := file.command(macho.LC_ROUTINES_64):
        yield command.unsigned(WORD)
    for section in file.sections:
        if section.type in (macho.S_INITIALIZERS, macho.S_TERMINATORS, macho.S_INITIALIZER_OFFSETS):
            size, origin = (4, base) if section.type == macho.S_INITIALIZER_OFFSETS else (WORD, 0)
            for place in range(section.address, section.address + section.size - size + 1, size):
                yield origin + image.holding(place, size).read(place, size)


def load_macho_image(file: MachoFile, path: str, chosen: Abi | None) -> Program:
    abi, base = file.abi(chosen), _base(file)
    _refuse_encrypted_code(file)
    image = Image(file.chunk(each) for each in file.sections if not each.is_debug)
    exports = _exports(file, base)
    fixups = Fixups(file, image, base, {each.name: base + each.offset for each in exports if each.is_weak})
    sections = sorted((*image.sections(), *fixups.made_up), key=attrgetter("address"))
    debug = Dwarf(partial(_debug_section, file), abi, sections)
    starts = list(filter(image.is_code, _function_starts(file, base)))
    entry = _entry(file, base)
    resolvers = {base + each.resolver: each.name for each in exports if each.resolver is not None}
    initializers = sorted(filter(image.is_code, {*_initializers(file, image, base), *resolvers}))
    known = starts or [
        *(each.address for each in _symbols(file, image, base, exports, ()) if each.kind == "function"),
        *initializers,
        entry or 0,
    ]
    entries = image_entries(image.chunks, debug.memory, abi, file.machine.compact, base, known)
    is_executable = file.type == macho.MH_EXECUTE
    may_move = not is_executable or bool(file.flags & macho.MH_PIE)
    return Program(
        path=path,
        format="macho",
        kind="executable" if is_executable else "shared",
        abi=abi,
        sections=sections,
        symbols=_symbols(file, image, base, exports, {each.start for each in entries if each.parent is None}),
        externals=fixups.externals.by_address(),
        pointers=fixups.pointers,
        bound_slots=fixups.bound_slots,
        position_independent=may_move and lists_its_pointers(file),
        entry=entry if entry is not None and image.is_code(entry) else None,
        initializers=initializers,
        image_base=base,
        data_in_code=sorted(file.data_in_code(base)),
        unwind=debug.unwind_entries(entries),
        debug=debug,
        notes=(_NO_STARTS,) if entries and not starts else (),
        image=file.data,
        resolvers=resolvers,
        function_starts=starts,
        compiled=file.command(macho.LC_LOAD_DYLIB) is not None,
        calls_entry=file.command(macho.LC_UNIXTHREAD) is None,
        binds_lazily=fixups.binds_lazily,
    )
