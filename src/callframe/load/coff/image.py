"""A PE executable or DLL to a program, at its preferred base."""

from __future__ import annotations

import re
from functools import partial
from struct import Struct

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.load.coff.directories import CERTIFICATES, CLR, EXCEPTIONS, Directories
from callframe.load.coff.file import EXTERNAL, CoffFile, CoffSection
from callframe.load.compression import packed_by_name, plain_section_name, unpack
from callframe.load.debug import Dwarf
from callframe.load.formats import only_debug_information
from callframe.load.image import Externals, Image, choose_abi, memory_of, sorted_symbols
from callframe.load.machines import hybrid_image
from callframe.load.program import Program, Symbol
from callframe.unwind.memory import Cursor, corrupt

_OPTIONAL_HEADERS = {4: (0x10B, Struct("<HB13xI8xI60xI")), 8: (0x20B, Struct("<HB13xI4xQ76xI"))}
_MSVC_DATA = re.compile(r"\?(?!\?_9|\?@).*[A-D@]$")
"""The mangled name of a variable or a vtable. That of a function ends in Z, but for thunks and hashes."""
_DIRECTORY = Struct("<II")
_RELOCATIONS_STRIPPED, _DLL = 0x1, 0x2000
_GNU_LINKER_VERSION = 2
_IL_ONLY = 0x1


def _open(data: bytes) -> CoffFile:
    signature_at = Cursor(data, "the DOS header", 0x3C).unsigned(4)
    if Cursor(data, "the PE header", signature_at).take(4) != b"PE\0\0":
        raise CallframeError(
            "the format DOS or 16-bit Windows executable is not supported: it has no PE header"
        )
    return CoffFile(data, signature_at + 4)


def _read_header(file: CoffFile) -> tuple[bool, int, int, list[tuple[int, int]]]:
    """Whether GNU ld wrote it, the entry point, the image base and the directories."""
    expected, layout = _OPTIONAL_HEADERS[file.word]
    magic, linker_version, entry, base, count = file.optional_header.record(layout)
    if magic != expected:
        raise corrupt("its optional header does not suit its CPU")
    directories = file.optional_header.records(_DIRECTORY, min(count, 16))
    if any(size and start + size > len(file.data) for start, size in directories[CERTIFICATES:][:1]):
        raise corrupt("its signature ends past the end of the file")
    return linker_version == _GNU_LINKER_VERSION, entry, base, directories


def _contents(file: CoffFile, section: CoffSection) -> bytes:
    """Without the padding up to the file's alignment."""
    return file.contents(section)[: section.virtual_size or None]


def _debug_section(file: CoffFile, name: str) -> bytes:
    found = (each for each in file.sections if plain_section_name(each.name) == name)
    return b"".join(unpack([packed_by_name(each.name, _contents(file, each)) for each in found]))


def _image(file: CoffFile, base: int) -> Image:
    if any(section.name == ".text" and not section.offset for section in file.sections):
        raise only_debug_information()
    image = Image(
        each.chunk(base + each.address, each.virtual_size or each.stored_size, _contents(file, each))
        for each in file.sections
        if not each.is_debug
    )
    for chunk in image.chunks:
        chunk.writable &= chunk.name != ".idata"
    return image


def _symbols(file: CoffFile, directories: Directories, image: Image, base: int) -> list[Symbol]:
    """An export has no type: what lies in code is taken for a function, unless its name says otherwise."""
    found = {}
    for name, address in directories.exports():
        is_function = image.is_code(address) and not _MSVC_DATA.match(name)
        found[name, address] = Symbol(name, address, 0, "function" if is_function else "object", True)
    exports = set(found)
    for entry in file.symbols().values():
        if entry.names_a_place and entry.section <= len(file.sections):
            address = base + file.sections[entry.section - 1].address + entry.value
            undecorated = entry.name.removeprefix(file.machine.msvc.symbol_prefix)
            if image.chunk_at(address) and (undecorated, address) not in exports:
                symbol = Symbol(
                    entry.name, address, 0, entry.kind, False, is_global=entry.storage == EXTERNAL
                )
                found.setdefault((entry.name, address), symbol)
    return sorted_symbols(found.values())


def _refuse_managed_code(directories: Directories) -> None:
    if header := directories.find(CLR, "the .NET header"):
        header.skip(16)
        if header.unsigned(4) & _IL_ONLY:
            raise CallframeError("the format .NET assembly is not supported: it holds no machine code")


def load_image(data: bytes, path: str, chosen: Abi | None) -> Program:
    file = _open(data)
    by_gnu_ld, entry, base, directory_table = _read_header(file)
    word, machine = file.word, file.machine
    abi = choose_abi(machine.mingw if by_gnu_ld else machine.msvc, chosen)
    image = _image(file, base)
    memory = memory_of(image.chunks)
    directories = Directories(directory_table, memory, base, word, len(data))
    _refuse_managed_code(directories)
    if directories.is_hybrid():
        raise hybrid_image()
    pointers = {
        place: image.holding(place, size).read(place, size) for place, size in directories.relocated_places()
    }
    position_independent = bool(pointers) or not file.characteristics & _RELOCATIONS_STRIPPED
    imports = dict(directories.imports())
    externals = Externals.beside(image.chunks, len(imports), word)
    bound_slots = {slot: externals.address(name) for slot, name in imports.items()}
    for slot, target in bound_slots.items():
        image.holding(slot, word).write(slot, word, target)
        pointers[slot] = target
    sections = image.sections()
    debug = Dwarf(partial(_debug_section, file), abi, sections)
    table = directories.table(EXCEPTIONS, "the function table") if word == 8 else None
    functions = machine.read_functions(table, memory, base) if table else ()
    return Program(
        path=path,
        format="pe",
        kind="shared" if file.characteristics & _DLL else "executable",
        abi=abi,
        sections=sections,
        symbols=_symbols(file, directories, image, base),
        externals=externals.by_address(),
        pointers=pointers,
        bound_slots=bound_slots,
        position_independent=position_independent,
        entry=base + entry if entry and image.is_code(base + entry) else None,
        initializers=sorted(filter(image.is_code, set(directories.tls_callbacks()))),
        image_base=base,
        special_slots=directories.special_slots(),
        unwind=debug.unwind_entries(functions),
        debug=debug,
        image=data,
        exception_handlers=sorted(filter(image.is_code, directories.safe_handlers())),
    )
