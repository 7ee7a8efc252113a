"""The functions that a translation unit declares, as prototypes."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.abi import Abi
from callframe.abi.attributes import SAVES_ALL, modifiers
from callframe.abi.ctype import CType, Parameter, Prototype, UnplaceableError
from callframe.abi.neighbours import conventions_beside
from callframe.prototype import libclang
from callframe.prototype.clang_types import FUNCTION_WITHOUT_PROTOTYPE, VOID, ClangTypes
from callframe.prototype.dropped import Dropped
from callframe.prototype.flags import Switches
from callframe.prototype.libclang import Cursor, Parsed, TranslationUnit, Type

# Values of CXCallingConv.
_CONVENTIONS = {1: "cdecl", 2: "stdcall", 3: "fastcall", 4: "thiscall"}
_NO_RETURN = re.compile(r"\b_Noreturn\b|\[\[(?:\w+::)?_*noreturn_*\]\]|__declspec\(noreturn\)")
_OWN_RULES = re.compile(r"(?:\(\(|::)(interrupt|pass_(?:dynamic_)?object_size)\b")


def _other_abi(number: int, abi: Abi) -> Abi | None:
    return next((each.abi for each in conventions_beside(abi) if each.libclang == number), None)


class DeclaredFunction:
    """Every declaration of one function. Each inherits the type, but not the names, of those before it."""

    def __init__(self, types: ClangTypes, dropped: Dropped, abi: Abi) -> None:
        self._abi = abi
        self._types = types
        self.dropped = dropped
        self.with_gcc_layout: DeclaredFunction | None = None
        self.declarations: list[Cursor] = []

    @property
    def name(self) -> str:
        return str(self.declarations[-1].spelling)

    @property
    def symbol(self) -> str:
        return str(self.declarations[-1].mangled_name)

    @property
    def has_prototype(self) -> bool:
        """False for `int f()`, and for a definition that declares its parameters after the parenthesis."""
        last = self.declarations[-1]
        if libclang.kind(last.type.get_canonical()) == FUNCTION_WITHOUT_PROTOTYPE:
            return False
        return any(f"{self.name}()" not in libclang.printed(cursor) for cursor in self.declarations)

    def parameters(self) -> tuple[Parameter, ...]:
        function = self.declarations[-1].type.get_canonical()
        if libclang.kind(function) == FUNCTION_WITHOUT_PROTOTYPE:
            return ()
        choices = [list(cursor.get_arguments()) for cursor in reversed(self.declarations)]
        cursors = max(choices, key=lambda choice: (len(choice), sum(bool(each.spelling) for each in choice)))
        parameters = []
        for cursor, passed in zip(cursors, libclang.argument_types(function), strict=True):
            ctype = self._types.parameter(cursor.type)
            # An old-style one is promoted.
            if ctype.kind != "pointer" and ctype.size != passed.get_size() > 0:
                ctype = self._types.parameter(passed)
            parameters.append(Parameter(cursor.spelling or None, ctype))
        return tuple(parameters)

    def attributes(self) -> tuple[str, ...]:
        """Those that change the convention, other than to that of another ABI or to a rule for pops."""
        function = self.declarations[-1].type.get_canonical()
        kept, number = libclang.own_attributes(function), libclang.calling_convention(function)
        found = self.dropped.of_function(self.name, kept)
        # A header may fall back on another convention only since libclang lacks its first choice.
        if number not in _CONVENTIONS and _other_abi(number, self._abi) is None and not found:
            found.append(next((each.name for each in modifiers(self._abi) if each.libclang == number), kept))
        if SAVES_ALL in kept:
            found.append(SAVES_ALL)
        return tuple(found)

    def prototype(self, abi: Abi, switches: Switches) -> tuple[Prototype, Abi]:
        """The prototype, and the ABI that it follows in a file built for `abi`, before its `attributes`."""
        last = self.declarations[-1]
        function = last.type.get_canonical()
        attributes = libclang.own_attributes(function)
        written = " ".join(map(libclang.printed, self.declarations))
        number = libclang.calling_convention(function)
        if special := _OWN_RULES.search(f"{attributes} {written}"):
            raise UnplaceableError(f"callframe has no rule for the attribute {special[1]}")
        regparm = re.search(r"regparm \((\d)\)", attributes)
        convention = _CONVENTIONS.get(number, "cdecl")
        default_regparm = switches.regparm if convention in ("cdecl", "stdcall") else 0
        parameters, result = self._laid_out(abi)
        prototype = Prototype(
            name=self.name,
            symbol=self.symbol,
            parameters=parameters,
            result=result,
            variadic=libclang.kind(function) != FUNCTION_WITHOUT_PROTOTYPE
            and function.is_function_variadic(),
            convention=convention,
            regparm=int(regparm[1]) if regparm else default_regparm,
            no_return="((noreturn))" in attributes or bool(_NO_RETURN.search(written)),
            attributes=self.attributes(),
        )
        return prototype, _other_abi(number, abi) or abi

    def _laid_out(self, abi: Abi) -> tuple[tuple[Parameter, ...], CType | None]:
        """The parameters and the result. libclang can give GCC's layout only to all bit-fields at once."""
        if twin := self.with_gcc_layout:
            parameters, result = twin._laid_out(abi)
            parts = Prototype(self.name, self.symbol, parameters, result).parts()
            layouts = {part.layout for part in parts if part.has_bit_fields}
            if "gcc_struct" in layouts:
                if abi.system == "windows" and not abi.mingw:
                    raise UnplaceableError("MSVC has no gcc_struct; MinGW does")
                if None in layouts:
                    raise UnplaceableError("callframe has no rule for gcc_struct beside other bit-fields")
                return parameters, result
        return self.parameters(), self._result(self.declarations[-1].result_type)

    def _result(self, written: Type) -> CType | None:
        return None if libclang.kind(written.get_canonical()) == VOID else self._types.value(written)


def functions_in(parsed: Parsed, abi: Abi, flags: Sequence[str], *, pointees: bool) -> list[DeclaredFunction]:
    """In the order of their first declarations."""
    x87 = abi.long_double != "binary128" and "-mlong-double-128" not in flags
    open_enums = abi.short_enums and not any(flag.endswith("short-enums") for flag in flags)
    dropped = Dropped(parsed, abi)

    def declared(unit: TranslationUnit) -> list[DeclaredFunction]:
        types = ClangTypes(abi, x87=x87, open_enums=open_enums, pointees=pointees)
        functions: dict[Cursor, DeclaredFunction] = {}
        for cursor in libclang.functions(unit):
            function = functions.setdefault(cursor.canonical, DeclaredFunction(types, dropped, abi))
            function.declarations.append(cursor)
        return list(functions.values())

    found = declared(parsed.unit)
    if other := dropped.with_gcc_layout:
        twins = {each.name: each for each in declared(other.unit)}
        for function in found:
            function.with_gcc_layout = twins.get(function.name)
    return found
