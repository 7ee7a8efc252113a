"""`callframe.args`: where the arguments and results of C functions travel."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass

from callframe.abi import Abi, find_abis
from callframe.abi.signature import Signature
from callframe.drawable import Drawable
from callframe.errors import CallframeError
from callframe.prototype import parse_signatures
from callframe.toolchain.text import inside_fences


@dataclass(frozen=True, slots=True)
class AbiSignatures(Drawable):
    """The functions under one ABI."""

    abi: str
    mingw: bool
    """C types are MinGW's, not MSVC's."""
    functions: tuple[Signature, ...]


@dataclass(frozen=True, slots=True)
class ArgsReport(Drawable):
    abis: tuple[AbiSignatures, ...]
    left_out: tuple[tuple[str, str], ...] = ()
    """Each of the default ABIs for which the declarations are not valid, with the reason."""


def args(
    declarations: str = "",
    *,
    abi: str | Iterable[str] | None = None,
    varargs: str | None = None,
    headers: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
    functions: str | Iterable[str] = (),
    flags: Iterable[str] = (),
) -> ArgsReport:
    """Place every function that `declarations` declares, or without them, that `headers` declare.

    `functions` picks some by name. `varargs` lists the types that one call passes for `...`. With no `abi`
    the main five are compared, as far as they have the types. Bad C raises `CallframeError`.
    """
    from callframe.api.options import compiler_flags, strings

    declarations = inside_fences(declarations, prefer_c=True)
    asked = strings(abi or ())
    paths, names, words = strings(headers), strings(functions), compiler_flags(flags)
    if not declarations.strip() and not paths:
        example = f"--header FILE {names[0]}" if names else "'int f(int a, double b)'"
        raise CallframeError(f"give C declarations or a header, as in: callframe args {example}")

    def under(convention: Abi) -> AbiSignatures:
        found = parse_signatures(
            declarations, convention, varargs=varargs, headers=paths, names=names, flags=words
        )
        if not found:
            raise CallframeError("no function is declared here; to pick one from an included file, name it")
        if varargs is not None and not any(signature.variadic for signature in found):
            raise CallframeError("--varargs gives the types passed for '...', and no function here has one")
        return AbiSignatures(convention.name, convention.mingw, tuple(found))

    placed, failures = [], {}
    for convention in find_abis(asked):
        try:
            placed.append(under(convention))
        except CallframeError as error:
            failures[convention.name] = error
    if failures and not placed:
        raise next(iter(failures.values()))
    for name, failure in failures.items() if asked else ():
        raise CallframeError(f"under {name}, {failure.message}", failure.path, failure.line)
    reasons = tuple(
        (name, failure.message.split("\n")[0].split(";")[0]) for name, failure in failures.items()
    )
    return ArgsReport(tuple(placed), reasons)
