"""Keeps only the signatures that hold whichever compiler built the code."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from callframe.abi import Abi, under_mingw
from callframe.abi.ctype import Prototype
from callframe.abi.signature import Signature
from callframe.prototype.flags import Switches


def _places(signature: Signature) -> object:
    placements = (*signature.parameters, signature.result)
    return signature.callee_pops, [each and (each.by_reference, each.pieces) for each in placements]


def is_alike_under(prototype: Prototype, one: Abi, other: Abi) -> bool:
    """It makes no difference to this function which of the two it follows."""
    if one.preserved != other.preserved:
        return False
    return _places(one.classify(prototype)) == _places(other.classify(prototype))


def _depends_on_build(prototype: Prototype, abi: Abi, file_abi: Abi, signature: Signature) -> bool:
    """Vectors move with the instruction set, and on Windows some types differ between MSVC and MinGW."""
    sizes = (part.size for part in prototype.parts() if part.kind == "vector")
    if abi.stable_vector_size is not None and max(sizes, default=0) > abi.stable_vector_size:
        return True
    if prototype.result and prototype.result.is_real and abi.float_stack_results:
        # However wide a long double is, it comes back in the same register.
        prototype = prototype._replace(result=None)
        signature = abi.classify(prototype)
    return (abi.name, abi.mingw) == (file_abi.name, file_abi.mingw) and differs_under_mingw(
        prototype, abi, signature
    )


def differs_under_mingw(prototype: Prototype, abi: Abi, signature: Signature) -> bool:
    """`signature` follows MSVC, and MinGW's compilers may place something elsewhere."""
    if abi.system != "windows" or abi.mingw:
        return False
    wider = under_mingw(abi).long_double != abi.long_double
    if any((part.long_double and wider) or (part.is_record and part.is_empty) for part in prototype.parts()):
        return True
    other = replace(abi, mingw=True).classify(prototype)
    return other.disputed_by != signature.disputed_by or _places(other) != _places(signature)


class KnownPrototype(NamedTuple):
    """A prototype, with the ABI that it follows and the flags that it was built under."""

    prototype: Prototype
    abi: Abi
    switches: Switches
    presumed: bool = False
    unknown_convention: str | None = None

    @classmethod
    def opaque(cls, name: str, symbol: str, abi: Abi, attribute: str) -> KnownPrototype:
        """All that is known is that the function does not follow `abi`."""
        return cls(Prototype(name, symbol, (), None), abi, Switches(), True, attribute)

    def signature(self, file_abi: Abi) -> Signature | None:
        """One whose places are in doubt is marked so, or dropped where that loses nothing else."""
        prototype, abi, switches, presumed, unknown = self
        if switches.all_moved and not abi.attributes:
            return None
        if switches.all_moved:
            unknown = f"{abi.attributes[0]} under {switches.all_moved}"
        signature = replace(abi.classify(prototype), presumed=presumed, unknown_convention=unknown)
        if switches.objection(prototype) or _depends_on_build(prototype, abi, file_abi, signature):
            signature = replace(signature, disputed_by=("clang", "gcc"))
        tells_more = signature.no_return or abi.name != file_abi.name or prototype.convention != "cdecl"
        return signature if tells_more or abi.attributes or not signature.disputed_by else None
