"""`callframe.args`: where the arguments and results of C functions travel."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from callframe.abi import Abi, find_abis
from callframe.abi.signature import Signature
from callframe.api.failures import Failures
from callframe.drawable import Drawable
from callframe.errors import CallframeError, FileError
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
    errors: tuple[FileError, ...] = ()


def args(
    declarations: str | Iterable[str] = "",
    *,
    abi: str | Iterable[str] | None = None,
    varargs: str | None = None,
    headers: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
    functions: str | Iterable[str] = (),
    flags: Iterable[str] = (),
    keep_going: bool = False,
) -> ArgsReport:
    """Place every function that `declarations` declares, or without them, that `headers` declare.

    `functions` picks some by name. `varargs` lists the types that one call passes for `...`. With no `abi`
    the main five are compared, as far as they have the types. Bad C raises `CallframeError` or, with
    `keep_going`, is listed in the report's `errors` while the other texts, headers and functions are placed.
    """
    from callframe.api.options import compiler_flags, strings

    texts = [text for each in strings(declarations) if (text := inside_fences(each, prefer_c=True)).strip()]
    asked = strings(abi or ())
    request = _Request(texts, strings(headers), strings(functions), compiler_flags(flags), varargs)
    if not texts and not request.headers:
        example = f"--header FILE {request.names[0]}" if request.names else "'int f(int a, double b)'"
        raise CallframeError(f"give C declarations or a header, as in: callframe args {example}")
    outcomes = [_under(convention, request, keep_going) for convention in find_abis(asked)]
    best = min(outcomes, key=lambda each: (len(each.errors), -len(each.placed.functions)))
    failures, placed, left_out = Failures(keep_going), [], []
    for error in best.errors:
        failures.add(error)
    for signatures, errors in outcomes:
        own = [each for each in errors if not any(_same_fault(each, other) for other in best.errors)]
        if own and not asked:
            # A default ABI that lacks one of the types is no fault of the declarations.
            left_out.append((signatures.abi, own[0].message.split("\n")[0].split(";")[0]))
            continue
        for error in own:
            failures.add(CallframeError(f"under {signatures.abi}, {error.message}", error.path, error.line))
        placed += [signatures] if signatures.functions else []
    return ArgsReport(tuple(placed), tuple(left_out) if placed else (), failures.errors)


def _same_fault(error: CallframeError, other: CallframeError) -> bool:
    return (error.path, error.line, error.message) == (other.path, other.line, other.message)


class _Request(NamedTuple):
    texts: Sequence[str]
    headers: Sequence[str]
    names: Sequence[str]
    flags: Sequence[str]
    varargs: str | None


class _Placed(NamedTuple):
    placed: AbiSignatures
    errors: list[CallframeError]


def _under(abi: Abi, request: _Request, keep_going: bool) -> _Placed:
    found: list[Signature] = []
    errors: list[CallframeError] = []
    try:
        found = _parse(abi, request, errors)
    except CallframeError as error:
        rest = _readable(abi, request, errors) if keep_going else request
        if not errors:
            errors.append(error)
        elif rest.texts or (rest.headers and not request.texts):
            try:
                found = _parse(abi, rest, errors)
            except CallframeError as further:
                errors.append(further)
    if not found and not errors:
        errors.append(
            CallframeError("no function is declared here; to pick one from an included file, name it")
        )
    elif request.varargs is not None and not errors and not any(each.variadic for each in found):
        errors.append(
            CallframeError("--varargs gives the types passed for '...', and no function here has one")
        )
        found = []
    return _Placed(AbiSignatures(abi.name, abi.mingw, tuple(found)), errors)


def _parse(abi: Abi, request: _Request, errors: list[CallframeError]) -> list[Signature]:
    texts, headers, names, flags, varargs = request
    return parse_signatures(
        "\n;".join(texts),
        abi,
        varargs=varargs,
        headers=headers,
        names=names,
        flags=flags,
        on_error=errors.append,
    )


def _readable(abi: Abi, request: _Request, errors: list[CallframeError]) -> _Request:
    """Without each header and text that cannot be read after the good ones before it."""
    good = request._replace(texts=(), headers=(), names=(), varargs=None)
    for header, text in [
        *(([each], []) for each in request.headers),
        *(([], [each]) for each in request.texts),
    ]:
        longer = good._replace(headers=[*good.headers, *header], texts=[*good.texts, *text])
        try:
            _parse(abi, longer, [])
            good = longer
        except CallframeError as error:
            errors.append(error)
    return request._replace(texts=good.texts, headers=good.headers)
