"""Parses C with libclang, and reaches the parts of it that its Python binding leaves out."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from clang import cindex

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.files import output_exists, use
from callframe.reads import is_recording
from callframe.toolchain.target import include_flags, target_flags
from callframe.toolchain.tools import header_root

# The binding has no type information.
Cursor = Any
Type = Any
TranslationUnit = Any

# Old C takes a name that it does not know for an int, or for the name of one.
_STRICT = ("-Werror=implicit-int", "-ferror-limit=100", "-fdeclspec")
_PROCESSOR = ("-march=", "-mcpu=", "-mfpu=")
_FUNCTION_DECLARATION = 8
_ATTRIBUTE = re.compile(r"__attribute__\(\((?:[^()]|\([^()]*\))*\)\)")


class Parsed(NamedTuple):
    """A translation unit, with what it was made from."""

    unit: TranslationUnit
    path: str
    flags: Sequence[str]
    files: Mapping[str, bytes]
    """Those that were not read from the disk, `path` among them."""


class CompilerError(NamedTuple):
    """An error of the compiler's."""

    message: str
    path: str | None
    line: int
    before: str
    after: str
    """The text of its line, on each side of the place."""

    @property
    def word(self) -> str | None:
        word = re.match(r"\w+", self.after)
        return word[0] if word else None


@cache
def _library() -> Any:
    library = cindex.conf.lib
    for name, arguments, result in (
        ("clang_getFunctionTypeCallingConv", [cindex.Type], ctypes.c_int),
        ("clang_getCursorPrettyPrinted", [cindex.Cursor, ctypes.c_void_p], cindex._CXString),
        ("clang_Type_getValueType", [cindex.Type], cindex.Type),
        ("clang_getFileContents", [cindex.TranslationUnit, cindex.File, ctypes.c_void_p], ctypes.c_void_p),
        ("clang_Cursor_hasAttrs", [cindex.Cursor], ctypes.c_uint),
    ):
        function = getattr(library, name)
        function.argtypes, function.restype = arguments, result
    return library


def parse(text: str, path: str, abi: Abi, flags: Sequence[str], files: Mapping[str, bytes]) -> Parsed:
    """The declarations in `text`, which stands for the file `path`. Bodies of functions are skipped."""
    return _parse(path, abi, flags, {**files, path: text.encode(errors="replace")})


def parse_again(parsed: Parsed, abi: Abi, flags: Sequence[str], changed: Mapping[str, bytes]) -> Parsed:
    return _parse(parsed.path, abi, flags, {**parsed.files, **changed})


def _vector_headers(abi: Abi) -> dict[str, bytes]:
    """The embedded ones are for a newer Clang. Their types are enough, as no function's body is read."""
    types = "".join(f"typedef {definition} {name};\n" for name, definition in abi.builtin_types.items())
    text = f"#ifndef __CALLFRAME_VECTORS\n#define __CALLFRAME_VECTORS\n#include <stdint.h>\n{types}#endif\n"
    return {os.path.join(header_root(), "include", name): text.encode() for name in abi.vector_headers}


def _for_this_version(flags: Sequence[str], abi: Abi) -> Iterator[str]:
    """A processor decides which macros are defined. libclang may not know it, or each of its extensions."""
    start = tuple(target_flags(abi))
    for flag in flags:
        if not flag.startswith(_PROCESSOR):
            yield flag
            continue
        if not _takes((*start, flag)):
            flag, *extensions = flag.split("+")
            if not _takes((*start, flag)):
                continue
            for extension in extensions:
                flag += f"+{extension}" if _takes((*start, f"{flag}+{extension}")) else ""
        start += (flag,)
        yield flag


@cache
def _takes(arguments: tuple[str, ...]) -> bool:
    try:
        unit = cindex.Index.create().parse("empty.c", list(map(os.fsencode, arguments)), [("empty.c", "")])
    except cindex.TranslationUnitLoadError:
        return False
    return all(each.severity < cindex.Diagnostic.Error for each in unit.diagnostics)


def _parse(path: str, abi: Abi, flags: Sequence[str], files: Mapping[str, bytes]) -> Parsed:
    arguments = ["-xc", *target_flags(abi), *_STRICT, *_for_this_version(flags, abi), *include_flags(abi)]
    options = cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES
    unsaved = [(os.fsencode(name), data) for name, data in {**_vector_headers(abi), **files}.items()]
    try:
        unit = cindex.Index.create().parse(
            os.fsencode(path), list(map(os.fsencode, arguments)), unsaved, options
        )
    except cindex.TranslationUnitLoadError as error:
        given = f" with the flags {' '.join(flags)}" if flags else ""
        raise CallframeError(f"cannot read C for {abi.name}{given}") from error
    for inclusion in unit.get_includes() if output_exists() or is_recording() else ():
        use(inclusion.include.name)
    return Parsed(unit, path, flags, files)


def own_files(parsed: Parsed) -> dict[str, bytes]:
    """The text of every file in the unit but the embedded headers."""
    found, embedded = dict(parsed.files), header_root()
    for inclusion in parsed.unit.get_includes():
        with suppress(UnicodeDecodeError):  # The binding cannot give a name that is not UTF-8.
            if (name := inclusion.include.name) not in found and not name.startswith(embedded):
                found[name] = _contents(parsed.unit, inclusion.include)
    return found


def _contents(unit: TranslationUnit, file: Any) -> bytes:
    size = ctypes.c_size_t()
    address = file and _library().clang_getFileContents(unit, file, ctypes.byref(size))
    return ctypes.string_at(address, size.value) if address else b""


def functions(unit: TranslationUnit) -> Iterator[Cursor]:
    return (cursor for cursor in unit.cursor.get_children() if kind(cursor) == _FUNCTION_DECLARATION)


def problems(unit: TranslationUnit) -> list[CompilerError]:
    """The errors, each at the place that `#line` gives it."""
    found = []
    for diagnostic in unit.diagnostics:
        if diagnostic.severity >= cindex.Diagnostic.Error:
            name, line, column = cindex._CXString(), ctypes.c_uint(), ctypes.c_uint()
            _library().clang_getPresumedLocation(
                diagnostic.location, ctypes.byref(name), ctypes.byref(line), ctypes.byref(column)
            )
            path = cindex._CXString.from_result(name) or None
            found.append(
                CompilerError(diagnostic.spelling, path, line.value, *_line_around(unit, diagnostic.location))
            )
    return found


def _line_around(unit: TranslationUnit, location: Any) -> tuple[str, str]:
    text = _contents(unit, location.file)
    before = text[: location.offset].rpartition(b"\n")[2]
    after = text[location.offset :].partition(b"\n")[0]
    return before.decode(errors="replace"), after.decode(errors="replace").rstrip()


def kind(node: Cursor | Type) -> int:
    """The number of its kind: the binding raises on the kinds that it has no name for."""
    return int(node._kind_id)


# The binding's own ways to these two raise on _Float16.
def argument_types(function: Type) -> list[Type]:
    library = _library()
    return [library.clang_getArgType(function, at) for at in range(library.clang_getNumArgTypes(function))]


def element_type(sequence: Type) -> Type:
    return _library().clang_getElementType(sequence)


def calling_convention(function: Type) -> int:
    return int(_library().clang_getFunctionTypeCallingConv(function))


def own_attributes(function: Type) -> str:
    """The attributes in the spelling of a function type, without those of pointers to other functions."""
    found = _ATTRIBUTE.findall(function.spelling)
    if found:
        for part in (function.get_result(), *argument_types(function)):
            for attribute in _ATTRIBUTE.findall(part.spelling):
                if attribute in found:
                    found.remove(attribute)
    return " ".join(found)


def has_attributes(declaration: Cursor) -> bool:
    return bool(_library().clang_Cursor_hasAttrs(declaration))


def printed(declaration: Cursor) -> str:
    """The declaration as C, with macros expanded: the only place where most attributes show."""
    return str(cindex._CXString.from_result(_library().clang_getCursorPrettyPrinted(declaration, None)))


def value_type(atomic: Type) -> Type:
    value = _library().clang_Type_getValueType(atomic)
    value._tu = atomic.translation_unit
    return value
