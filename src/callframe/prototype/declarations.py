"""The functions that a translation unit declares, as prototypes."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.abi import Abi
from callframe.abi.attributes import ATTRIBUTES
from callframe.abi.ctype import CType, Parameter, Prototype, UnplaceableError
from callframe.prototype import libclang
from callframe.prototype.clang_types import FUNCTION_WITHOUT_PROTOTYPE, VOID, ClangTypes
from callframe.prototype.flags import Switches
from callframe.prototype.libclang import Cursor, TranslationUnit, Type

# Values of CXCursorKind and CXCallingConv.
_FUNCTION_DECLARATION = 8
_CONVENTIONS = {1: "cdecl", 2: "stdcall", 3: "fastcall", 4: "thiscall"}
_OTHER_ABIS = {each.libclang: each.abi for each in ATTRIBUTES}
_NO_RETURN = re.compile(r"\b_Noreturn\b|\[\[(?:\w+::)?_*noreturn_*\]\]|__declspec\(noreturn\)")
_OWN_RULES = re.compile(r"(?:\(\(|::)(interrupt|no_caller_saved_registers|pass_(?:dynamic_)?object_size)\b")


class DeclaredFunction:
    """Every declaration of one function. Each inherits the type, but not the names, of those before it."""

    def __init__(self, types: ClangTypes) -> None:
        self._types = types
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
            if ctype.kind != "pointer" and ctype.size != passed.get_size():  # An old-style one is promoted.
                ctype = self._types.parameter(passed)
            parameters.append(Parameter(cursor.spelling or None, ctype))
        return tuple(parameters)

    def prototype(self, abi: Abi, switches: Switches) -> tuple[Prototype, Abi]:
        """The prototype, and the ABI that it follows in a file built for `abi`."""
        last = self.declarations[-1]
        function = last.type.get_canonical()
        attributes = _own_attributes(function)
        written = " ".join(map(libclang.printed, self.declarations))
        number = libclang.calling_convention(function)
        if special := _OWN_RULES.search(f"{attributes} {written}"):
            raise UnplaceableError(f"callframe has no rule for the attribute {special[1]}")
        if number not in _CONVENTIONS and number not in _OTHER_ABIS:
            raise UnplaceableError(f"callframe has no rule for the convention {attributes}")
        regparm = re.search(r"regparm \((\d)\)", attributes)
        convention = _CONVENTIONS.get(number, "cdecl")
        default_regparm = switches.regparm if convention in ("cdecl", "stdcall") else 0
        prototype = Prototype(
            name=self.name,
            symbol=self.symbol,
            parameters=self.parameters(),
            result=self._result(last.result_type),
            variadic=libclang.kind(function) != FUNCTION_WITHOUT_PROTOTYPE
            and function.is_function_variadic(),
            convention=convention,
            regparm=int(regparm[1]) if regparm else default_regparm,
            no_return="((noreturn))" in attributes or bool(_NO_RETURN.search(written)),
        )
        return prototype, _OTHER_ABIS.get(number, abi)

    def _result(self, written: Type) -> CType | None:
        return None if libclang.kind(written.get_canonical()) == VOID else self._types.value(written)


def _own_attributes(function: Type) -> str:
    """The attributes in the spelling of a function type, without those of pointers to other functions."""
    pattern = re.compile(r"__attribute__\(\((?:[^()]|\([^()]*\))*\)\)")
    found = pattern.findall(function.spelling)
    if found:
        for part in (function.get_result(), *libclang.argument_types(function)):
            for attribute in pattern.findall(part.spelling):
                if attribute in found:
                    found.remove(attribute)
    return " ".join(found)


def functions_in(
    unit: TranslationUnit, abi: Abi, flags: Sequence[str], *, pointees: bool
) -> list[DeclaredFunction]:
    """In the order of their first declarations."""
    types = ClangTypes(
        abi, x87=abi.long_double != "binary128" and "-mlong-double-128" not in flags, pointees=pointees
    )
    functions: dict[Cursor, DeclaredFunction] = {}
    for cursor in unit.cursor.get_children():
        if libclang.kind(cursor) == _FUNCTION_DECLARATION:
            functions.setdefault(cursor.canonical, DeclaredFunction(types)).declarations.append(cursor)
    return list(functions.values())
