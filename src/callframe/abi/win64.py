"""Microsoft x64: Windows and UEFI."""

from dataclasses import replace

from callframe.abi.ctype import CType, Parameter, Prototype
from callframe.abi.layout import Layout
from callframe.abi.model import Abi, Description, numbered
from callframe.abi.signature import Piece, Signature, VaStart
from callframe.abi.sysv64 import SYSV64

_REGISTER_SIZES = (1, 2, 4, 8)


def _is_float(ctype: CType) -> bool:
    return ctype.kind == "float" and ctype.size <= 8


def _note_disputes(layout: Layout, ctype: CType) -> None:
    if ctype.is_flexible and ctype.size in _REGISTER_SIZES:
        layout.dispute("clang", f"uses a pointer for {ctype.spelling}, which has a flexible array member")
    if ctype.kind == "vector" and ctype.size <= 8 and ctype.length != 1:
        layout.dispute("clang", f"passes {ctype.spelling} by pointer and returns it in xmm0")
    if ctype.kind == "float" and ctype.size == 2:
        layout.dispute("gcc", f"treats {ctype.spelling} as an integer")


def _place_result(layout: Layout, ctype: CType) -> bool:
    """Whether the result takes the first position, for its hidden pointer."""
    _note_disputes(layout, ctype)
    if _is_float(ctype):
        layout.returns([Piece(0, ctype.size, "xmm0")], "floating point")
    elif ctype.size == 16 and (ctype.is_integer or ctype.kind == "vector"):
        layout.returns([Piece(0, 16, "xmm0")], "a 16-byte vector or integer comes back in xmm0")
    elif ctype.size in _REGISTER_SIZES:
        reason = (
            "1, 2, 4 or 8 bytes: returned as an integer" if ctype.element or ctype.is_record else "integer"
        )
        layout.returns([Piece(0, ctype.size, "rax")], "pointer" if ctype.kind == "pointer" else reason)
    elif ctype.size == 0 or (ctype.is_empty and not layout.abi.mingw):
        layout.returns([], "empty: nothing returned")
        layout.dispute("clang", f"returns the empty {ctype.spelling} through a hidden pointer")
    else:
        if ctype.kind == "x87" and not layout.abi.mingw:  # Only an ms_abi function on Linux has such a type.
            layout.dispute("clang", f"returns {ctype.spelling} in st0")
        if ctype.kind in ("vector", "float"):
            layout.dispute("clang", f"returns {ctype.spelling} in a vector register")
        reason = "not 1, 2, 4 or 8 bytes: the caller passes a buffer first, whose address comes back in rax"
        layout.returns([Piece(0, 8, "rcx")], reason, by_reference=True)
        return True
    return False


def _place_argument(layout: Layout, parameter: Parameter, position: int) -> None:
    """Each argument fills one position: a register of the first four pairs, or an 8-byte slot."""
    abi, ctype = layout.abi, parameter.type
    _note_disputes(layout, ctype)
    by_reference = ctype.size not in _REGISTER_SIZES
    size = 8 if by_reference else ctype.size
    reason = f"position {position + 1}"
    if position >= len(abi.integer_arguments):
        pieces = [layout.push(size)]
        reason += ", above the four homes"
    elif _is_float(ctype):
        pieces = [Piece(0, size, abi.float_arguments[position])]
        reason += ", floating point"
        if layout.prototype.variadic:
            pieces.append(Piece(0, size, abi.integer_arguments[position]))
            reason += " in a variadic call: in both registers"
            if not parameter.variadic:
                layout.dispute("gcc", "puts a named float of a variadic call in the xmm register only")
    else:
        pieces = [Piece(0, size, abi.integer_arguments[position])]
    if by_reference:
        reason += "; not 1, 2, 4 or 8 bytes: a pointer to a 16-aligned copy"
    elif ctype.is_record or ctype.element:
        reason += "; 1, 2, 4 or 8 bytes: passed as an integer"
    layout.passes(parameter, pieces, reason, by_reference=by_reference)


def _classify(prototype: Prototype, abi: Abi) -> Signature:
    layout = Layout(prototype, abi)
    first = int(prototype.result is not None and _place_result(layout, prototype.result))
    for position, parameter in enumerate(prototype.parameters, first):
        _place_argument(layout, parameter, position)
    named = first + len(layout.named)
    return layout.signature(VaStart(abi.integer_arguments[named:], 0, 8 * named))


WIN64 = replace(
    SYSV64,
    name="win64",
    title="Microsoft x64",
    triple="x86_64-windows-msvc",
    preserved=(
        *((name, 8) for name in ("rbx", "rbp", "rsi", "rdi", "r12", "r13", "r14", "r15")),
        *((f"xmm{n}", 16) for n in range(6, 16)),
    ),
    volatile=("rax", "rcx", "rdx", *numbered("r", 12, 8), *numbered("xmm", 6), *numbered("st", 8)),
    integer_arguments=("rcx", "rdx", "r8", "r9"),
    float_arguments=("xmm0", "xmm1", "xmm2", "xmm3"),
    integer_results=("rax",),
    float_results=("xmm0",),
    body_alignment="non-leaf",
    system="windows",
    variadic_area="shadow-space",
    long_double="double",
    red_zone=0,
    float_stack_results=0,
    vector_count=None,
    shadow_space=32,
    classifier=_classify,
    description=Description(
        argument_order="one of each pair, by position",
        aggregates="1, 2, 4 or 8 bytes as an integer; all others by pointer to a copy",
        large_results="buffer's address in rcx, handed back in rax",
        narrow_integers="upper bits undefined",
        who_pops="caller",
        probes="required from 4096 bytes (__chkstk)",
        variadics="floats go in both registers; the callee stores rcx-r9 in their homes",
        c_types="long 4, long double 8 (MinGW: 16, x87); char signed",
        other_state="direction flag clear; MXCSR and x87 control bits preserved",
    ),
)
MINGW64 = replace(
    WIN64, title="Microsoft x64 (MinGW)", triple="x86_64-windows-gnu", mingw=True, long_double="x87"
)
