"""The variant of its convention that an ELF file follows, by what it says of its system."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi import Abi
from callframe.abi.platform import with_features
from callframe.abi.systems import on_system
from callframe.load.elf.file import PT_INTERP, ElfFile
from callframe.load.image import choose_abi

_EI_OSABI, _SHT_NOTE, _PT_NOTE = 7, 7, 4
_NOTE_NAME = slice(12, 20)
_BY_OSABI = {2: "netbsd", 9: "freebsd", 12: "openbsd", 255: "none"}
_BY_NOTE = {b"FreeBSD": "freebsd", b"OpenBSD": "openbsd", b"NetBSD": "netbsd"}
_BY_INTERPRETER = {b"/ld-elf.so.1": "freebsd", b"/libexec/ld.so": "openbsd", b"/ld.elf_so": "netbsd"}


def _evidence(file: ElfFile) -> Iterator[tuple[str | None, str]]:
    yield _BY_OSABI.get(file.data[_EI_OSABI]), "its ELF header"
    segments = [
        (each.type, file.data[each.offset : each.offset + 256][: each.stored_size]) for each in file.segments
    ]
    notes = [file.contents(each) for each in file.sections if each.type == _SHT_NOTE]
    for note in (*notes, *(start for kind, start in segments if kind == _PT_NOTE)):
        yield _BY_NOTE.get(note[_NOTE_NAME].partition(b"\0")[0]), "its ABI note"
    for path in (start.partition(b"\0")[0] for kind, start in segments if kind == PT_INTERP):
        yield next((each for end, each in _BY_INTERPRETER.items() if path.endswith(end)), None), "its loader"


def file_abi(file: ElfFile, chosen: Abi | None) -> tuple[Abi, tuple[str, ...]]:
    """With a note where the system makes a difference. A file that names none is read as Linux's."""
    machine, features = file.machine, file.features([])
    implied = machine.abi_for(features) if machine.abi_for else machine.abi
    abi = with_features(choose_abi(implied, chosen), features)
    system, source = next((each for each in _evidence(file) if each[0]), (None, ""))
    own = abi if chosen else on_system(abi, system)
    return own, () if own is abi else (f"read as {own.title}, from {source}; --abi chooses another",)
