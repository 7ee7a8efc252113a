"""The conventions of AArch64 under which a callee preserves more than usual."""

from __future__ import annotations

from dataclasses import replace

from callframe.abi.ctype import Prototype
from callframe.abi.model import Abi, numbered

VECTOR_PCS, SVE_PCS = "aarch64_vector_pcs", "aarch64_sve_pcs"
BY_SVE_TYPES = "SVE PCS"
"""Stands among a function's attributes if its types alone give it that convention."""


def passes_sve_registers(prototype: Prototype, abi: Abi) -> bool:
    if all(part.kind not in ("scalable", "predicate") for part in prototype.parts()):
        return False
    signature = abi.classify(prototype)
    values = filter(None, (*signature.parameters, signature.result))
    return any((piece.register or "").startswith(("z", "p")) for each in values for piece in each.pieces)


def preserving_more(abi: Abi, attribute: str) -> Abi:
    integers, vectors = {
        "preserve_most": (numbered("x", 16, 9), ()),
        "preserve_all": (numbered("x", 16, 9), numbered("v", 32, 8)),
    }.get(attribute, ((), numbered("v", 24, 8)))
    kept = dict.fromkeys(integers, 8) | dict(abi.preserved) | dict.fromkeys(vectors, 16)
    scalable = (*numbered("z", 24, 8), *numbered("p", 16, 4)) if attribute in (SVE_PCS, BY_SVE_TYPES) else ()
    kept |= {name: 2 for name in scalable if name[0] == "p"}  # The least that a predicate holds.
    return replace(
        abi,
        preserved=tuple(kept.items()),
        volatile=tuple(name for name in abi.volatile if name not in kept),
        scalable_preserved=scalable or abi.scalable_preserved,
    )
