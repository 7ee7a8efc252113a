"""`callframe.emit`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from callframe.abi import DEFAULT_ABI, Abi, find_abi
from callframe.abi.signature import Signature
from callframe.arch import ARCHITECTURES, architecture, find_simulator, simulators
from callframe.emitter import request as checks
from callframe.emitter.model import EmittedFunction
from callframe.emitter.request import Probe, Request, Syntax
from callframe.emitter.text import emit_function, writer_for
from callframe.errors import CallframeError
from callframe.wording import listed, unknown

_TYPES_AFTER_ELLIPSIS = re.compile(r"\.\.\.\s*,(?P<types>.*)\)\s*;?\s*$", re.DOTALL)
_BARE_NAME = re.compile(r"[A-Za-z_@][\w.$@]*", re.ASCII)


def emit(
    name: str | None = None,
    *,
    abi: str | None = None,
    simulator: str | None = None,
    prototype: str | None = None,
    locals: int | Mapping[str, int] = 0,
    align: int | None = None,
    saves: str | Iterable[str] = (),
    calls: str | Iterable[str] = (),
    varargs: str | None = None,
    tail_call: str | None = None,
    frame_pointer: bool = False,
    variadic: bool = False,
    alloca: bool = False,
    red_zone: bool = True,
    probe: Probe | None = None,
    unwind: bool = True,
    syntax: Syntax | None = None,
    isa: str | None = None,
    branch_protection: str | None = None,
) -> EmittedFunction:
    """Write a function with the smallest frame that meets these needs.

    Each keyword is the option of `callframe emit` with the same name. `locals` is a number of bytes, or
    the size of each local by name. A request that cannot be met raises `CallframeError`.
    """
    convention = find_abi(abi or (simulators()[find_simulator(simulator)] if simulator else DEFAULT_ABI))
    simulator = simulator and find_simulator(simulator, convention)
    writer = writer_for(convention)
    signature = _own_signature(prototype, name, convention) if prototype is not None else None
    if name is None and signature is None:
        raise CallframeError("name the function with --name or --prototype")
    if variadic and signature and not signature.variadic:
        raise CallframeError(f"--variadic contradicts the prototype of {signature.name}, which has no '...'")
    if probe is not None and probe not in checks.PROBES:
        raise CallframeError(unknown("probe", probe, checks.PROBES))
    checks.require_probe(probe, convention)
    checks.require_offered(isa, writer.instruction_sets, "--isa", convention)
    checks.require_offered(branch_protection, writer.protections, "--branch-protection", convention)
    texts = [calls] if isinstance(calls, str) else calls
    callees = [callee for text in texts for callee in _callees(text, convention, varargs)]
    successor = (
        _only(_callees(tail_call, convention, varargs), "--tail-call") if tail_call is not None else None
    )
    if varargs is not None and not any(callee and callee.variadic for callee in (*callees, successor)):
        raise CallframeError("--varargs gives the unnamed arguments of a call, and no callee is variadic")
    aliases = writer.register_aliases(convention)
    request = Request(
        symbol=checks.require_symbol(signature.symbol if signature else _decorated(name or "", convention)),
        abi=convention,
        signature=signature,
        locals=checks.read_locals(locals, align, convention),
        saves=checks.read_saves(saves.split(",") if isinstance(saves, str) else saves, convention, aliases),
        calls=tuple(callees),
        tail_call=successor,
        frame_pointer=frame_pointer,
        variadic=signature.variadic if signature else variadic,
        alloca=alloca,
        red_zone=red_zone,
        probe=probe or ("mingw" if convention.mingw else None),
        unwind=unwind and not simulator,
        syntax=_syntax(syntax, convention, writer.syntaxes),
        simulator=simulator,
        instruction_set=isa,
        protection=branch_protection,
    )
    checks.require_tail_call(request)
    return emit_function(request)


def _syntax(syntax: Syntax | None, abi: Abi, offered: tuple[Syntax, ...]) -> Syntax:
    if syntax is not None and syntax not in checks.SYNTAXES:
        raise CallframeError(unknown("syntax", syntax, checks.SYNTAXES))
    if syntax == "nasm" and syntax not in offered:
        known = listed(each.title for each in ARCHITECTURES if "intel" in each.syntaxes)
        raise CallframeError(f"NASM assembles only {known}, and {abi.name} is {architecture(abi.cpu).title}")
    return syntax if syntax and syntax in offered else offered[0]


def _decorated(name: str, abi: Abi) -> str:
    """A name that is already decorated is left alone."""
    return abi.symbol_prefix + name if name[:1].isalpha() else name


def _own_signature(prototype: str, name: str | None, abi: Abi) -> Signature:
    declared = _parse(prototype, abi, None, "--prototype")
    named = [found for found in declared if name in (found.name, found.symbol)]
    signature = _only(named or declared, "--prototype")
    if name is None or name in (signature.name, signature.symbol):
        return signature
    checks.require_symbol(name)
    head, _, tail = signature.symbol.rpartition(signature.name)
    return replace(signature, name=name, symbol=head + name + tail)


def _callees(text: str, abi: Abi, varargs: str | None) -> list[Signature]:
    """From a prototype, where types after `...` are those of one call, or from a bare name."""
    text = text.strip()
    if _BARE_NAME.fullmatch(text):
        symbol = checks.require_symbol(_decorated(text, abi))
        if "@" in symbol:
            raise CallframeError(f"{symbol} pops its own arguments, so give its prototype")
        return [Signature(text, symbol, abi.name, (), None)]
    if given := _TYPES_AFTER_ELLIPSIS.search(text):
        text, varargs = f"{text[: given.start()]}...)", given["types"]
    callees = _parse(text, abi, None, "--calls")
    if varargs and any(callee.variadic for callee in callees):
        callees = _parse(text, abi, varargs, "--calls")
    for callee in callees:
        checks.require_symbol(callee.symbol)
    return callees


def _parse(text: str, abi: Abi, varargs: str | None, option: str) -> list[Signature]:
    from callframe.prototype import parse_signatures

    signatures = list(parse_signatures(text, abi, varargs=varargs))
    if not signatures:
        raise CallframeError(f"{option} declares no function")
    for signature in signatures:
        if signature.attributes:
            raise CallframeError(
                f"{signature.name}: emit has no rule for the attribute {signature.attributes[0]}"
            )
        if signature.abi != abi.name:
            raise CallframeError(f"{signature.name} follows {signature.abi}, and the frame is for {abi.name}")
    return signatures


def _only(signatures: list[Signature], option: str) -> Signature:
    if len(signatures) > 1:
        names = ", ".join(signature.name for signature in signatures)
        raise CallframeError(f"{option} takes one function, and it declares {names}")
    return signatures[0]
