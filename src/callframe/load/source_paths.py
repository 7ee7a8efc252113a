"""Finds from the current folder the sources that debug information names from where the compiler ran."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from callframe.errors import CallframeError
from callframe.unwind.memory import Cursor, corrupt

_AT_STMT_LIST, _AT_COMP_DIR = 0x10, 0x1B
_FORM_ADDR, _FORM_STRING, _FORM_IMPLICIT_CONST = 0x01, 0x08, 0x21
STRING_SECTIONS = {0x0E: ".debug_str", 0x1F: ".debug_line_str"}
_OFFSET_FORMS = (0x10, 0x17, 0x1D, 0x1F20, 0x1F21, *STRING_SECTIONS)
_LEB_FORMS = (0x0D, 0x0F, 0x1A, 0x1B, 0x22, 0x23, 0x1F01, 0x1F02)
_FIXED_FORMS = {0x19: 0, 0x0B: 1, 0x0C: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x25: 1, 0x26: 2, 0x27: 3, 0x28: 4}

_Sections = Callable[[str], bytes]


def from_current_folder(directory: str, name: str) -> str:
    """`name` counts from `directory`. If the file is not there, the project may have moved to here."""
    if not directory or "\0" in directory + name:
        return name
    with suppress(OSError, ValueError):
        here = os.path.join(os.getcwd(), "")
        path = os.path.normpath(os.path.join(here, directory, name))
        if os.path.isfile(path):
            if os.path.samefile(directory, here):
                return name
            return path.removeprefix(here) if path.startswith(here) else _without_links(path, here)
        folders = directory.replace("\\", "/").strip("/").split("/")
        moved = (os.path.normpath(os.path.join(*folders[start:], name)) for start in range(len(folders)))
        return next(filter(os.path.isfile, moved), name)
    return name


def _without_links(path: str, here: str) -> str:
    """A compiler records the folder as the shell spells it, which may lead through a link."""
    real = os.path.realpath(path)
    return real.removeprefix(here) if real.startswith(here) else path


def compilation_directories(sections: _Sections) -> dict[int, str]:
    """DW_AT_comp_dir by the offset of each unit's line program, which before DWARF 5 does not repeat it."""
    found = {}
    info = Cursor(sections(".debug_info"), ".debug_info")
    with suppress(CallframeError):
        while info.more:
            unit, offset_size = info.unit()
            with suppress(CallframeError):
                values = {}
                for attribute, value in _root_attributes(unit, offset_size, sections):
                    values[attribute] = value
                    offset, directory = values.get(_AT_STMT_LIST), values.get(_AT_COMP_DIR)
                    if isinstance(offset, int) and isinstance(directory, str):
                        found[offset] = directory
                        break
    return found


def _root_attributes(unit: Cursor, offset_size: int, sections: _Sections) -> Iterator[tuple[int, int | str]]:
    """DWARF 5, section 7.5."""
    if unit.unsigned(2) >= 5:
        _, address_size, start = unit.byte(), unit.byte(), unit.unsigned(offset_size)
    else:
        start, address_size = unit.unsigned(offset_size), unit.byte()
    table = Cursor(sections(".debug_abbrev"), ".debug_abbrev", start)
    code = unit.uleb()
    while True:
        number, _, _ = table.uleb(), table.uleb(), table.byte()
        for attribute, form in iter(lambda: (table.uleb(), table.uleb()), (0, 0)):
            if form == _FORM_IMPLICIT_CONST:
                table.sleb()
            elif number == code:
                value = _value(unit, form, address_size, offset_size)
                if attribute == _AT_COMP_DIR and form in STRING_SECTIONS and isinstance(value, int):
                    value = Cursor(sections(STRING_SECTIONS[form]), unit.what, value).string()
                yield attribute, value
        if number == code:
            return


def _value(unit: Cursor, form: int, address_size: int, offset_size: int) -> int | str:
    if form == _FORM_STRING:
        return unit.string()
    if form in _LEB_FORMS:
        return unit.uleb()
    size = (
        address_size
        if form == _FORM_ADDR
        else offset_size
        if form in _OFFSET_FORMS
        else _FIXED_FORMS.get(form)
    )
    if size is None:
        raise corrupt("a compilation unit has an attribute of an unknown form")
    return unit.unsigned(size)
