"""Signatures from C that a user wrote: pasted declarations, or a header."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from callframe.abi import Abi, find_abi, label_of, under_mingw
from callframe.abi.ctype import CType, Parameter, Prototype, UnplaceableError
from callframe.abi.signature import Signature
from callframe.abi.variants import variant
from callframe.errors import CallframeError
from callframe.prototype.certainty import differs_under_mingw
from callframe.prototype.declarations import DeclaredFunction, functions_in
from callframe.prototype.flags import Switches, switches_in
from callframe.prototype.libclang import TranslationUnit
from callframe.prototype.reading import MAIN, VARARGS, VARARGS_FUNCTION, read


def _raise(error: CallframeError) -> None:
    raise error


def parse_signatures(
    text: str,
    abi: Abi | str,
    *,
    varargs: str | None = None,
    headers: Sequence[str] = (),
    names: Sequence[str] = (),
    flags: Sequence[str] = (),
    on_error: Callable[[CallframeError], None] = _raise,
) -> list[Signature]:
    """The functions that `text` declares, after `headers`; without text, those that the headers declare.

    `names` picks functions, from included files too. `varargs` lists the types that one call passes for
    the `...` of each variadic function. Anything that cannot be placed raises `CallframeError`, but
    the error of a single name or function goes to `on_error`.
    """
    abi = find_abi(abi)
    unit, functions = _read(text, abi, headers, flags, varargs, pointees=False)
    unnamed = _take_unnamed(functions)
    chosen = _named(functions, names, on_error) if names else _own(functions, unit, text, headers)
    switches = switches_in(flags, abi)
    signatures = []
    for function in chosen:
        try:
            signatures.append(_signature(function, abi, switches, unnamed))
        except CallframeError as error:
            on_error(error)
    return signatures


def parse_prototypes(text: str, abi: Abi | str) -> list[Prototype]:
    """The functions that `text` declares, with their types and what their pointers point to."""
    abi = find_abi(abi)
    unit, functions = _read(text, abi, (), (), None, pointees=True)
    return [_prototype(function, abi, Switches())[0] for function in _own(functions, unit, text, ())]


def _read(
    text: str, abi: Abi, headers: Sequence[str], flags: Sequence[str], varargs: str | None, *, pointees: bool
) -> tuple[TranslationUnit, list[DeclaredFunction]]:
    parsed = read(text, abi, headers, flags, varargs)
    return parsed.unit, functions_in(parsed, abi, flags, pointees=pointees)


def _take_unnamed(functions: list[DeclaredFunction]) -> tuple[Parameter, ...]:
    """Removes the function that carries the types given for `...`, and returns them promoted."""
    if all(function.name != VARARGS_FUNCTION for function in functions):
        return ()
    carrier = functions.pop()
    if carrier.name != VARARGS_FUNCTION:
        raise CallframeError("expected types with commas between them", VARARGS)
    try:
        return tuple(map(_promoted, carrier.parameters()))
    except UnplaceableError as error:
        raise CallframeError(str(error), VARARGS) from None


def _promoted(parameter: Parameter) -> Parameter:
    ctype = parameter.type
    if ctype.is_integer and ctype.size < 4:
        ctype = CType("signed", 4, 4, "int")
    elif ctype.kind == "float" and (ctype.size == 4 or ctype.spelling in ("__fp16", "float16_t")):
        ctype = CType("float", 8, 8, "double")
    return Parameter(parameter.name, ctype, variadic=True)


def _named(
    functions: list[DeclaredFunction], names: Sequence[str], on_error: Callable[[CallframeError], None]
) -> Iterator[DeclaredFunction]:
    by_name = {function.name: function for function in functions}
    for name in dict.fromkeys(names):
        if name in by_name:
            yield by_name[name]
        else:
            from difflib import get_close_matches

            nearest = get_close_matches(name, by_name, n=1)
            advice = f"; did you mean '{nearest[0]}'?" if nearest else ""
            on_error(CallframeError(f"no function '{name}' is declared{advice}"))


def _own(
    functions: list[DeclaredFunction], unit: TranslationUnit, text: str, headers: Sequence[str]
) -> list[DeclaredFunction]:
    """Those of the text, or without one, those of the headers that the user named."""
    files = {MAIN}
    if not text.strip():
        endings = tuple(os.path.abspath(name) if os.path.exists(name) else f"/{name}" for name in headers)
        files = {each.include.name for each in unit.get_includes() if each.include.name.endswith(endings)}
    return [
        function
        for function in functions
        if any(
            cursor.location.file and cursor.location.file.name in files for cursor in function.declarations
        )
    ]


def _prototype(function: DeclaredFunction, abi: Abi, switches: Switches) -> tuple[Prototype, Abi]:
    try:
        prototype, own_abi = function.prototype(abi, switches)
        return prototype, variant(own_abi, prototype, vectors=switches.has_vectors)
    except UnplaceableError as error:
        raise CallframeError(f"{function.name}: {error}") from None


def _signature(
    function: DeclaredFunction, abi: Abi, switches: Switches, unnamed: tuple[Parameter, ...]
) -> Signature:
    prototype, own_abi = _prototype(function, abi, switches)
    if prototype.variadic:
        prototype = prototype._replace(parameters=prototype.parameters + unnamed)
    if flag := switches.objection(prototype):
        raise CallframeError(f"{function.name}: callframe has no rule for where {flag} puts its values")
    signature = own_abi.classify(prototype)
    notes = list(signature.notes)
    if own_abi.name == abi.name and differs_under_mingw(prototype, own_abi, signature):
        notes.append(f"This is MSVC's way. MinGW's differs here: see --abi {label_of(under_mingw(own_abi))}.")
    if not prototype.parameters and not function.has_prototype:
        name = function.name
        notes.append(f"{name}() is taken as {name}(void); before C23 it says nothing of arguments.")
    return replace(signature, notes=tuple(notes))
