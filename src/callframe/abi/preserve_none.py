"""Clang's preserve_none on x86-64: types are classed as the system does, and then take other registers."""

from __future__ import annotations

from dataclasses import replace

from callframe.abi.ctype import Prototype
from callframe.abi.layout import Layout
from callframe.abi.model import Abi
from callframe.abi.signature import Piece, Placement, Signature, VaStart
from callframe.abi.sysv64 import SYSV64
from callframe.abi.win64 import WIN64

_INTEGERS = ("r12", "r13", "r14", "r15", "rdi", "rsi", "rdx", "rcx", "r8", "r9", "r11", "rax")


def preserve_none(abi: Abi) -> Abi:
    return replace(
        abi,
        preserved=(("rbp", 8),),
        integer_arguments=_INTEGERS,
        float_arguments=SYSV64.float_arguments,
        shadow_space=0,
        classifier=_classify,
    )


def _as_usual(prototype: Prototype, abi: Abi) -> Signature:
    usual = WIN64 if abi.system == "windows" else SYSV64
    return replace(usual, mingw=abi.mingw).classify(prototype)


def unplaceable(prototype: Prototype, abi: Abi) -> str | None:
    """The type of an argument that Clang's front end, which counts the usual registers, sends astray."""
    placements = _as_usual(prototype, abi).parameters
    for parameter, placement in zip(prototype.parameters, placements, strict=True):
        ctype = parameter.type
        if abi.system == "windows":
            is_astray = ctype.kind == "vector" or (ctype.is_real and ctype.size > 8)
        else:
            is_whole = placement.kind != "aggregate" and (ctype.size <= 8 or ctype.kind == "x87")
            is_astray = not is_whole and any(piece.register is None for piece in placement.pieces)
        if is_astray:
            return ctype.spelling
    return None


def _is_floating(placement: Placement, piece: Piece) -> bool:
    return "mm" in piece.register if piece.register else placement.kind == "float"


def _classify(prototype: Prototype, abi: Abi) -> Signature:
    layout, usual = Layout(prototype, abi), _as_usual(prototype, abi)
    integers, floats = list(abi.integer_arguments), list(abi.float_arguments)
    if result := usual.result:
        pieces = [Piece(0, 8, integers.pop(0))] if result.by_reference else list(result.pieces)
        layout.returns(pieces, result.reason, by_reference=result.by_reference)
    for parameter, placement in zip(prototype.parameters, usual.parameters, strict=True):
        pieces = []
        for piece in placement.pieces:
            bank = floats if _is_floating(placement, piece) else integers
            if parameter.type.kind == "x87" or not bank:
                pieces.append(layout.push(piece.size, piece.size if piece.size > 8 else 1))
            else:
                prefix = {32: "ymm", 64: "zmm"}.get(piece.size, "xmm")
                pieces.append(Piece(piece.offset, piece.size, bank.pop(0).replace("xmm", prefix)))
        reason = "the next free register" if all(each.register for each in pieces) else "no register for it"
        reason += ": a pointer to a copy" * placement.by_reference
        layout.passes(parameter, pieces, reason, by_reference=placement.by_reference)
    signature = layout.signature(VaStart((), 0, layout.stack))
    notes = tuple(dict.fromkeys((*signature.notes, *usual.notes)))
    return replace(signature, notes=notes, disputed_by=usual.disputed_by)
