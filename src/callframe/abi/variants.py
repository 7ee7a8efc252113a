"""The convention of one function: its file's, as the function's attributes change it.

Few of these are in any specification. They are as Clang and GCC compile them.
"""

from __future__ import annotations

from dataclasses import replace

from callframe.abi.aarch64_variants import BY_SVE_TYPES, VECTOR_PCS, passes_sve_registers, preserving_more
from callframe.abi.attributes import POPS_POINTER, SAVES_ALL, Compiler, modifiers
from callframe.abi.ctype import Prototype, UnknownConventionError
from callframe.abi.model import Abi, numbered
from callframe.abi.preserve_none import preserve_none, unplaceable
from callframe.abi.signature import Placement

_PRESERVING = ("preserve_most", "preserve_all", "preserve_none")


def variant(abi: Abi, prototype: Prototype, compiler: Compiler | None = None, *, vectors: bool = True) -> Abi:
    """`vectors` is false for code that is built without vector registers, and so saves none."""
    if passes_sve_registers(prototype, abi):
        abi = replace(preserving_more(abi, BY_SVE_TYPES), attributes=(BY_SVE_TYPES,))
    if not prototype.attributes:
        return abi
    own = replace(abi, attributes=(*prototype.attributes, *abi.attributes))
    followed = {each.name for each in modifiers(abi) if each.since}
    for attribute in prototype.attributes:
        name = attribute.partition("(")[0]
        if name not in followed or (name in _PRESERVING and abi.word == 4):
            raise UnknownConventionError(name)
        if name in _PRESERVING and SAVES_ALL in prototype.attributes:
            raise UnknownConventionError(f"{name} with {SAVES_ALL}")
        if name in _PRESERVING and prototype.variadic and (name == "preserve_none" or abi.shadow_space):
            raise UnknownConventionError(f"{name} with '...'")
        if abi.cpu == "aarch64":
            own = preserving_more(own, name)
        elif name == "preserve_none":
            if spelling := unplaceable(prototype, abi):
                raise UnknownConventionError(f"{name} with this argument of type '{spelling}'")
            own = preserve_none(own)
        elif name in _PRESERVING:
            own = _preserve_most(own, prototype, vectors=vectors and name == "preserve_all")
        elif name == SAVES_ALL:
            own = _saves_all(own, prototype, compiler, vectors=vectors)
        elif name != POPS_POINTER:
            own = _sseregparm(own)
    kept = dict(own.preserved)
    volatile = dict.fromkeys((*abi.volatile, *dict(abi.preserved)))
    return replace(own, volatile=tuple(name for name in volatile if name not in kept))


def marked_variant(abi: Abi) -> Abi | None:
    """The least that a function preserves if its symbol says that it follows some variant convention."""
    if abi.cpu != "aarch64":
        return None
    return replace(preserving_more(abi, VECTOR_PCS), attributes=(VECTOR_PCS,))


def kept_by_vector_variants(abi: Abi) -> tuple[str, ...]:
    """What a callee may preserve whole by its types or attributes, with no mark on the caller's symbol."""
    return preserving_more(abi, BY_SVE_TYPES).scalable_preserved if abi.cpu == "aarch64" else ()


def _sseregparm(abi: Abi) -> Abi:
    results = abi.float_results if abi.system == "windows" else ("xmm0",)
    return replace(abi, float_arguments=numbered("xmm", 3), float_results=results)


def _registers(*placements: Placement | None) -> set[str]:
    names = (piece.register for each in placements if each for piece in each.pieces if piece.register)
    return {"x" + name[1:] if name.startswith(("ymm", "zmm")) else name for name in names}


def _vectors(abi: Abi) -> tuple[str, ...]:
    return numbered("xmm", 2 * abi.word)


def _in_order(register: tuple[str, int]) -> tuple[int, bool, int, str]:
    name, size = register
    return size, name[-1].isdigit(), len(name), name


def _preserving(abi: Abi, spared: set[str], *, vectors: bool) -> Abi:
    """Every general register but the `spared` is preserved too, and perhaps every vector register."""
    general = [(name, abi.word) for name in abi.volatile if not name.startswith(("xmm", "st"))]
    added = general + [(name, 16) for name in _vectors(abi) if vectors]
    preserved = sorted({*abi.preserved, *added}, key=_in_order)
    return replace(abi, preserved=tuple(each for each in preserved if each[0] not in spared))


def _preserve_most(abi: Abi, prototype: Prototype, *, vectors: bool) -> Abi:
    """Clang preserves rax rather than return a hidden pointer in it, and leaves no shadow space."""
    abi = replace(abi, returns_result_pointer=False, shadow_space=0)
    result = abi.classify(prototype).result
    results = _registers(result) if result and not result.by_reference else set()
    # With AVX, Clang keeps the upper halves too.
    abi = replace(
        abi, maybe_preserved=tuple(name for name in _vectors(abi) if vectors and name not in results)
    )
    return _preserving(abi, {"r11", *results}, vectors=vectors)


def _saves_all(abi: Abi, prototype: Prototype, compiler: Compiler | None, *, vectors: bool) -> Abi:
    """GCC also saves the registers that carry arguments. Only Clang saves vector registers, if it has any."""
    signature = abi.classify(prototype)
    result = signature.result
    results = {signature.result_pointer or ""} if result and result.by_reference else _registers(result)
    by_gcc = compiler is not None and compiler.name == "gcc"
    arguments = set() if by_gcc else _registers(*signature.parameters, result)
    if prototype.variadic and not by_gcc:
        arguments.update(abi.integer_arguments, abi.float_arguments, abi.integer_results[:1])
    # A 32-bit target may lack SSE, and nothing in the file says so.
    vectors = vectors and not by_gcc and (compiler is None or abi.word == 8)
    unsure = {*arguments, *_vectors(abi)} - results
    if signature.result_pointer and compiler is not None and not by_gcc:
        # Clang's callers expect rax to be kept, and its callees put the pointer there only when optimised.
        abi, unsure = replace(abi, returns_result_pointer=False), unsure | results
    abi = replace(abi, maybe_preserved=tuple(sorted(unsure)))
    return _preserving(abi, results | arguments, vectors=vectors)
