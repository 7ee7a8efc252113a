"""The functions that DWARF describes, by symbol.

GCC's DWARF names no calling convention and Clang's leaves out regparm. So a definition is held
against where its parameters arrive, and what cannot be told that way is marked as presumed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from elftools.dwarf.die import DIE

from callframe.abi import under_mingw
from callframe.abi.attributes import modifiers
from callframe.abi.ctype import Parameter, Prototype, UnknownConventionError, UnplaceableError
from callframe.abi.neighbours import conventions_beside, other_convention
from callframe.abi.variants import variant
from callframe.errors import CallframeError
from callframe.load.debug import dwarf_info, unreadable
from callframe.load.dwarf_types import name_of, owner_of, type_of
from callframe.load.program import Program
from callframe.load.variables import code_ranges
from callframe.prototype.certainty import KnownPrototype, is_alike_under
from callframe.prototype.dwarf_entry import Arrival, agreement, arrivals
from callframe.prototype.dwarf_index import C_LANGUAGES, Index, language_of, linkage_name
from callframe.prototype.dwarf_types import DwarfTypes
from callframe.prototype.flags import switches_in

# Values of DW_CC_*.
_NORMAL, _NO_CALL = 1, 3
_CONVENTIONS = {_NORMAL: "cdecl", 0xB1: "stdcall", 0xB3: "fastcall", 0xB5: "thiscall"}
_FIRST_OF_LLVM = 0xC0
_DECORATED = re.compile(r"(?P<prefix>[_@])(?P<name>[^@]+)(?P<suffix>@\d+)?")
_MANGLED = re.compile(r"_?_Z[LN]\w+")
_STRUCTOR = re.compile(r"_?_Z.*[CD]I?[0-5](E|I|B\d|N)")
"""Constructors and destructors have parameters that the source does not show."""
_SUPPLEMENTS = (b".gnu_debugaltlink\0", b".debug_sup\0")
"""With one of these sections, as dwz leaves them, some entries are in another file."""
_PARAMETER, _ELLIPSIS = "DW_TAG_formal_parameter", "DW_TAG_unspecified_parameters"


def _origin(die: DIE) -> DIE:
    """The entry that has all the parameters in order: an out-of-line copy of an inline function may not."""
    if "DW_AT_abstract_origin" not in die.attributes:
        return die
    return _origin(die.get_DIE_from_attribute("DW_AT_abstract_origin"))


def _children(function: DIE, tag: str) -> list[DIE]:
    return [child for child in function.iter_children() if child.tag == tag]


def _stated_convention(function: DIE) -> int:
    owner = owner_of(function, "DW_AT_calling_convention")
    return int(owner.attributes["DW_AT_calling_convention"].value) if owner else _NORMAL


def _producer(die: DIE) -> str:
    attribute = die.cu.get_top_DIE().attributes.get("DW_AT_producer")
    return str(attribute.value.decode("utf-8", "replace")) if attribute else ""


def _has_prototype(function: DIE, symbol: str) -> bool:
    origin = _origin(function)
    if language_of(origin) in C_LANGUAGES:
        return owner_of(origin, "DW_AT_prototyped") is not None
    # In C++, `void f()` cannot be told from a function whose types were left out, as with -g1.
    typed = type_of(origin) is not None or bool(_children(origin, _PARAMETER))
    packed = bool(_children(origin, "DW_TAG_GNU_formal_parameter_pack"))
    return typed and not packed and not symbol.startswith("?") and not _STRUCTOR.match(symbol)


class Described:
    def __init__(self, program: Program, *, pointees: bool) -> None:
        self._abi = program.abi
        self._types = DwarfTypes(program.abi, pointees=pointees)
        self._other_abis = {each.dwarf: each.abi for each in conventions_beside(program.abi)}
        self._modifiers = {each.dwarf: each.name for each in modifiers(program.abi)}
        self._path = program.path
        self._is_partial = any(name in program.image for name in _SUPPLEMENTS)
        info = dwarf_info(program)
        self._index = Index(info, self._reading) if info else None
        self._addresses: dict[str, set[int]] = {}
        for symbol in program.symbols:
            if symbol.kind != "object":
                self._addresses.setdefault(symbol.name, set()).add(symbol.address)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """A prototype that is lost in silence could hide a fault."""
        try:
            yield
        except UnplaceableError:
            pass
        except (CallframeError, MemoryError):
            raise
        except Exception as error:  # Corrupt DWARF makes pyelftools raise errors of any type.
            if not self._is_partial:
                raise unreadable(".debug_info", "it is corrupt or of an unknown form", self._path) from error

    def _plain_name(self, symbol: str) -> str:
        if self._abi.system != "windows":
            return symbol.partition("@")[0].removeprefix(self._abi.symbol_prefix)
        decorated = _DECORATED.fullmatch(symbol) if self._abi.symbol_prefix else None
        return decorated["name"] if decorated else symbol

    def _definition(self, symbol: str, address: int) -> DIE | None:
        """None for a clone such as `f.isra.0`, whose entry describes the parameters of `f`."""
        names = (symbol, self._plain_name(symbol))
        functions = self._index.definitions(address) if self._index else []
        for function in functions:
            name = linkage_name(function)
            # GCC gives a static C++ function no linkage name.
            if name in names or (_MANGLED.fullmatch(symbol) and name and f"{len(name)}{name}" in symbol):
                return function
        return None

    def _entries(self, symbol: str) -> Sequence[DIE | None]:
        if symbol in self._addresses:
            return [self._definition(symbol, address) for address in sorted(self._addresses[symbol])]
        declared = self._index.declarations if self._index else {}
        return declared.get(symbol) or declared.get(self._plain_name(symbol), [])

    def find(self, symbol: str) -> KnownPrototype | None:
        """Static functions of one name, and the declarations of one function, must all agree."""
        with self._reading():
            described = [self._describe(each, symbol) if each else None for each in self._entries(symbol)]
            first, *others = described or [None]
            return first if all(other == first for other in others) else None
        return None

    def contradicts(self, found: KnownPrototype) -> bool:
        """The code of this function, known from elsewhere, takes its arguments in another way."""
        symbol = found.prototype.symbol
        with self._reading():
            for address in self._addresses.get(symbol, ()):
                function = self._definition(symbol, address)
                if function and (
                    _stated_convention(function) == _NO_CALL or self._agreement(found, function) is False
                ):
                    return True
        return False

    def _describe(self, function: DIE, symbol: str) -> KnownPrototype | None:
        stated, producer = _stated_convention(function), _producer(_origin(function))
        if stated in self._modifiers or (stated >= _FIRST_OF_LLVM and stated not in self._other_abis):
            return self._with_attribute(
                function, symbol, self._modifiers.get(stated, f"that DWARF numbers {stated:#x}")
            )
        if not _has_prototype(function, symbol) or stated not in _CONVENTIONS | self._other_abis:
            return None
        abi = self._abi
        if stated in self._other_abis:
            abi = self._other_abis[stated]
        elif producer.startswith("GNU"):
            abi = under_mingw(abi)
        switches = switches_in(producer.split(), abi)
        prototype = self._prototype(_origin(function), symbol, _CONVENTIONS.get(stated, "cdecl"))
        if prototype.convention == "cdecl":
            prototype = prototype._replace(regparm=switches.regparm)
        if abi.regparm:
            presumed = prototype.convention in ("cdecl", "stdcall")  # Either may have regparm too.
        else:
            other = None if "clang" in producer else other_convention(abi)
            presumed = other is not None and not is_alike_under(prototype, abi, other.abi)
        found = KnownPrototype(prototype, abi, switches, presumed)
        confirmed = found if "DW_AT_declaration" in function.attributes else self._confirmed(found, function)
        # An unnamed bit-field in a union leaves no trace, and may move it to other registers.
        has_union = any(part.kind == "union" for part in prototype.parts())
        return confirmed._replace(presumed=True) if confirmed and has_union else confirmed

    def _with_attribute(self, function: DIE, symbol: str, attribute: str) -> KnownPrototype:
        origin, switches = _origin(function), switches_in(_producer(function).split(), self._abi)
        try:
            prototype = self._prototype(origin, symbol, "cdecl")._replace(attributes=(attribute,))
            abi = variant(self._abi, prototype, vectors=switches.has_vectors)
        except UnknownConventionError as error:
            return KnownPrototype.opaque(name_of(origin), symbol, self._abi, error.attribute)
        except UnplaceableError:
            return KnownPrototype.opaque(name_of(origin), symbol, self._abi, f"{attribute} with these types")
        has_union = any(part.kind == "union" for part in prototype.parts())
        return KnownPrototype(prototype, abi, switches, has_union or not _has_prototype(function, symbol))

    def _confirmed(self, found: KnownPrototype, function: DIE) -> KnownPrototype | None:
        exported = owner_of(function, "DW_AT_external") is not None
        if exported and not found.presumed and not found.abi.regparm:
            return found
        fits = self._agreement(found, function)
        attribute = other_convention(found.abi)
        if not found.presumed or attribute is None:
            return None if fits is False else found
        other = found._replace(abi=attribute.abi, presumed=False)
        other_fits = self._agreement(other, function)
        if fits is False:
            return other if other_fits else None
        return found._replace(presumed=other_fits is not False)

    def _agreement(self, found: KnownPrototype, function: DIE) -> bool | None:
        return agreement(found.abi.classify(found.prototype), self._arrivals(function))

    def _arrivals(self, function: DIE) -> list[Arrival | None]:
        parameters = _children(function, _PARAMETER)
        seen = arrivals(function, parameters, code_ranges(function)[0][0], self._abi)
        by_origin = {
            _origin(parameter).offset: arrival for parameter, arrival in zip(parameters, seen, strict=True)
        }
        return [by_origin.get(parameter.offset) for parameter in _children(_origin(function), _PARAMETER)]

    def _prototype(self, function: DIE, symbol: str, convention: str) -> Prototype:
        children = _children(function, _PARAMETER)
        parameters = []
        for child in children:
            ctype = self._types.value(type_of(child))
            if ctype is None:
                raise UnplaceableError
            parameters.append(Parameter(name_of(child) or None, ctype))
        if self._abi.symbol_prefix and self._abi.callee_may_pop:
            decorated = _DECORATED.fullmatch(symbol)
            if decorated and decorated["suffix"]:
                convention = "fastcall" if decorated["prefix"] == "@" else "stdcall"
            elif parameters and parameters[0].name == "this" and owner_of(children[0], "DW_AT_artificial"):
                convention = "thiscall"
        return Prototype(
            name=name_of(function),
            symbol=symbol,
            parameters=tuple(parameters),
            result=self._types.value(type_of(function)),
            variadic=bool(_children(function, _ELLIPSIS)),
            convention=convention,
            no_return=owner_of(function, "DW_AT_noreturn") is not None,
        )
