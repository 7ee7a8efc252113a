"""The functions that headers or a C source declare, by symbol."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence

from callframe.abi import Abi
from callframe.abi.attributes import DECORATION, Compiler, Modifier
from callframe.abi.ctype import UnknownConventionError, UnplaceableError
from callframe.abi.variants import variant
from callframe.errors import CallframeError
from callframe.load.program import Source
from callframe.prototype import libclang
from callframe.prototype.certainty import KnownPrototype
from callframe.prototype.declarations import DeclaredFunction, functions_in
from callframe.prototype.dropped import Dropped
from callframe.prototype.flags import parsing_flags, switches_in
from callframe.prototype.reading import read
from callframe.reads import note_file
from callframe.toolchain.path_flags import path_flags


class Declared:
    def __init__(self, functions: list[DeclaredFunction], abi: Abi, flags: Sequence[str]) -> None:
        self._abi = abi
        self._switches = switches_in(flags, abi)
        self._by_symbol = {function.symbol: function for function in functions}
        decorated = abi.symbol_prefix and abi.system == "windows"
        self._by_name = {function.name: function for function in functions if decorated}

    def matches(self, symbol: str, *, maybe_undecorated: bool) -> set[DeclaredFunction]:
        """The functions that `symbol` may stand for. A PE file's imports and exports drop `_` and `@8`."""
        symbol = re.sub(DECORATION, "", symbol)
        if self._abi.system != "windows" and symbol.startswith(self._abi.symbol_prefix):
            # A file can be held to the convention of a system that spells its names otherwise.
            symbol = "_" * (self._abi.system == "darwin") + symbol.removeprefix(self._abi.symbol_prefix)
        spelled = self._by_symbol.get(symbol if self._abi.system == "windows" else symbol.partition("@")[0])
        return {each for each in (spelled, self._by_name.get(symbol) if maybe_undecorated else None) if each}

    @property
    def mentioned(self) -> Sequence[Modifier]:
        """The attributes that change a convention, and that the text or its headers spell somewhere."""
        return next((each.dropped.mentioned for each in self._by_symbol.values()), ())

    def describe(
        self, function: DeclaredFunction, symbol: str, compiler: Callable[[], Compiler | None]
    ) -> KnownPrototype | None:
        """An attribute counts even where the arguments are not known."""
        attributes = function.attributes()
        if not function.has_prototype and not attributes:
            return None
        try:
            prototype, abi = function.prototype(self._abi, self._switches)
            built_by = compiler() if attributes else None
            abi = variant(abi, prototype, built_by, vectors=self._switches.has_vectors)
        except UnknownConventionError as error:
            return KnownPrototype.opaque(function.name, symbol, self._abi, error.attribute)
        except UnplaceableError:
            if not attributes:
                return None
            return KnownPrototype.opaque(
                function.name, symbol, self._abi, f"{attributes[0]} with these types"
            )
        return KnownPrototype(
            prototype._replace(symbol=symbol), abi, self._switches, not function.has_prototype
        )


def from_source(source: Source, abi: Abi, flags: Sequence[str], *, pointees: bool) -> Declared | None:
    """None if libclang finds fault with it, since it would then guess at types."""
    try:
        parsed = libclang.parse(source.text, os.path.abspath(source.path), abi, parsing_flags(flags), {})
    except CallframeError:
        return None
    if libclang.problems(parsed.unit):
        return None
    return Declared(functions_in(parsed, abi, flags, pointees=pointees), abi, flags)


def mentioned_in(path: str, text: str, flags: Sequence[str], abi: Abi) -> Sequence[Modifier]:
    """As `Declared.mentioned`, also for a source with which libclang finds fault."""
    try:
        parsed = libclang.parse(text, os.path.abspath(path), abi, parsing_flags(flags), {})
    except CallframeError:
        return ()
    return Dropped(parsed, abi).mentioned


_last_read: dict[object, tuple[dict[str, int | None], Declared]] = {}
"""One batch asks for the same headers for every file: the latest, with when each included file changed."""


def _changed_at(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None


def from_headers(headers: tuple[str, ...], abi: Abi, flags: tuple[str, ...], *, pointees: bool) -> Declared:
    key = (headers, abi, flags, pointees, os.getcwd())
    times, declared = _last_read.get(key, ({}, None))
    if declared is None or any(_changed_at(path) != time for path, time in times.items()):
        parsed = read("", abi, headers, flags)
        declared = Declared(functions_in(parsed, abi, flags, pointees=pointees), abi, flags)
        paths = {*headers, *(each.include.name for each in parsed.unit.get_includes())}
        # A new file, which may hide one of these, changes its folder.
        paths |= {os.path.dirname(path) or "." for path in headers}
        paths |= {each.path for each in path_flags(flags) if each.is_folder}
        times = {path: _changed_at(path) for path in paths}
        _last_read.clear()
        _last_read[key] = times, declared
    for path in times:
        note_file(path)
    return declared
