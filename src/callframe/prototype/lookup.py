"""The prototypes that are known of a program's functions: from its C source, headers, or its DWARF."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, TypeVar

from callframe.abi import Abi
from callframe.abi.attributes import Compiler, modifiers
from callframe.abi.ctype import Prototype, UnplaceableError
from callframe.abi.signature import Signature
from callframe.prototype.certainty import KnownPrototype
from callframe.prototype.compiler import compiler_of

if TYPE_CHECKING:
    from callframe.load.program import Program
    from callframe.prototype.declared import Declared
    from callframe.prototype.described import Described

Value = TypeVar("Value")


def signatures_for(
    program: Program, headers: Sequence[str] = (), flags: Sequence[str] = ()
) -> Mapping[str, Signature]:
    """By symbol, the signatures of the functions that `program` defines or calls.

    What is in doubt is left out. Where only its places are, a signature that names a convention or never
    returns is kept, and `disputed_by` says so. A bad header raises `CallframeError` at once; all else is
    read when it is first asked for.
    """
    if not headers and _is_assembly(program):
        return {}
    return _BySymbol(_Sources(program, headers, flags, pointees=False), _signature)


def prototypes_for(
    program: Program, headers: Sequence[str] = (), flags: Sequence[str] = ()
) -> Mapping[str, Prototype]:
    """The types behind `signatures_for`, with what their pointers point to."""
    return _BySymbol(_Sources(program, headers, flags, pointees=True), _prototype)


def attributes_mentioned(program: Program) -> Sequence[str]:
    """Those that change a convention, and that the C source of `program` or one of its headers spells."""
    return (
        _mentioned(program.source.path, program.source.text, program.source.flags, program.abi)
        if program.source
        else ()
    )


@lru_cache(maxsize=1)
def _mentioned(path: str, text: str, flags: tuple[str, ...], abi: Abi) -> Sequence[str]:
    from callframe.prototype.declared import mentioned_in

    return [each.name for each in mentioned_in(path, text, flags, abi)]


def _is_assembly(program: Program) -> bool:
    return program.source is not None and program.source.language == "assembly"


def _signature(found: KnownPrototype, program: Program) -> Signature | None:
    try:
        return found.signature(program.abi)
    except UnplaceableError:
        return None


def _prototype(found: KnownPrototype, _: Program) -> Prototype | None:
    return None if found.unknown_convention else found.prototype


class _Sources:
    def __init__(
        self, program: Program, headers: Sequence[str], flags: Sequence[str], *, pointees: bool
    ) -> None:
        self.program = program
        self._flags = (program.source and program.source.flags) or tuple(flags)
        self._pointees = pointees
        self._headers: Declared | None = None
        if headers:
            from callframe.prototype.declared import from_headers

            self._headers = from_headers(tuple(headers), program.abi, tuple(flags), pointees=pointees)

    @cached_property
    def exported(self) -> dict[str, bool]:
        """Each name of code in the program, and whether other files can see it."""
        program = self.program
        defined = {symbol.name: symbol.exported for symbol in program.symbols if symbol.kind != "object"}
        return defined | dict.fromkeys((external.name for external in program.externals.values()), True)

    @cached_property
    def _source(self) -> Declared | None:
        source = self.program.source
        if source is None or source.language != "c":
            return None
        from callframe.prototype.declared import from_source

        return from_source(source, self.program.abi, self._flags, pointees=self._pointees)

    @cached_property
    def _debug(self) -> Described | None:
        if _is_assembly(self.program) or b"debug_info" not in self.program.image:
            return None
        from callframe.prototype.described import Described

        return Described(self.program, pointees=self._pointees)

    @cached_property
    def _compiler(self) -> Compiler | None:
        return None if _is_assembly(self.program) else compiler_of(self.program.image)

    def _as_compiled(
        self, found: KnownPrototype | None, symbol: str, source: Declared
    ) -> KnownPrototype | None:
        """The compiler may have read the source in another way than libclang, as under `#if`."""
        described = self._debug.find(symbol) if source.mentioned and self._debug else None
        if described and (described.abi.attributes or described.unknown_convention):
            return found if found and (found.abi.attributes or found.unknown_convention) else described
        names = {each.partition("(")[0] for each in found.abi.attributes} if found else ()
        for each in modifiers(self.program.abi) if names else ():
            if found and each.name in names and self._compiler and not each.is_known_to(self._compiler):
                reason = f"{each.name}, which the compiler that built it may ignore"
                return KnownPrototype.opaque(found.prototype.name, symbol, self.program.abi, reason)
        return found

    def find(self, symbol: str) -> KnownPrototype | None:
        if symbol not in self.exported:
            return None
        for declared in filter(None, (self._source, self._headers)):
            if matches := declared.matches(symbol, maybe_undecorated=self.program.format != "coff"):
                if len(matches) > 1:
                    return None
                found = declared.describe(matches.pop(), symbol, lambda: self._compiler)
                if declared is self._source:
                    found = self._as_compiled(found, symbol, declared)
                if found and found.unknown_convention:
                    return found
                # The optimiser is free to pass the arguments of a static function as it likes.
                if found and not self.exported[symbol] and self._debug and self._debug.contradicts(found):
                    return None
                return found
        return self._debug.find(symbol) if self._debug and not self._source else None


class _BySymbol(Mapping[str, Value]):
    """Works each entry out when it is first asked for."""

    def __init__(self, sources: _Sources, convert: Callable[[KnownPrototype, Program], Value | None]) -> None:
        self._sources = sources
        self._convert = convert
        self._known: dict[str, Value | None] = {}

    def __getitem__(self, symbol: str) -> Value:
        if symbol not in self._known:
            found = self._sources.find(symbol)
            self._known[symbol] = self._convert(found, self._sources.program) if found else None
        value = self._known[symbol]
        if value is None:
            raise KeyError(symbol)
        return value

    def __iter__(self) -> Iterator[str]:
        return (symbol for symbol in self._sources.exported if symbol in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return any(True for _ in self)
