"""System V x86-64: Linux, the BSDs and macOS."""

from callframe.abi.ctype import CType, Parameter, Prototype
from callframe.abi.helpers import Helper, retpolines
from callframe.abi.layout import Layout
from callframe.abi.model import Abi, Description, VectorCount, numbered
from callframe.abi.rounding import round_up
from callframe.abi.signature import Piece, Signature, VaStart

# The classes of the psABI, section 3.2.3. Each eight bytes of a value get one.
NO_CLASS, INTEGER, SSE, SSEUP, X87, X87UP, MEMORY = "NO_CLASS INTEGER SSE SSEUP X87 X87UP MEMORY".split()  # noqa: SIM905
_SAVE_AREA = 176


def _merge(first: str, second: str) -> str:
    if first == second or second == NO_CLASS:
        return first
    if first == NO_CLASS:
        return second
    both = {first, second}
    if MEMORY not in both and INTEGER in both:
        return INTEGER
    return MEMORY if both & {MEMORY, X87, X87UP} else SSE


def _scalar_classes(ctype: CType) -> list[str]:
    words = round_up(ctype.size, 8) // 8
    if ctype.kind == "x87":
        return [X87, X87UP]
    if ctype.kind == "float" or (ctype.kind == "vector" and ctype.size >= 8):
        return [SSE] + [SSEUP] * (words - 1)
    return [INTEGER] * words


def _classes(ctype: CType, offset: int = 0, compiler: str | None = None) -> dict[int, str]:
    """The class of each eightbyte that a value at `offset` touches, by the psABI or as `compiler` has it."""
    if ctype.size > 64 or (compiler == "clang" and ctype.is_flexible):
        return {0: MEMORY}
    if ctype.is_record:
        members = []
        for field in ctype.fields:
            start = offset * 8 + field.bit_offset
            if field.bit_width is None:
                members.append(_classes(field.type, start // 8, compiler))
                if compiler == "clang" and start // 8 % field.type.alignment:
                    return {0: MEMORY}
            elif compiler == "gcc" and ctype.kind == "union":
                width = 1 << max(0, (field.bit_width - 1).bit_length() - 3) if field.bit_width else 1
                members.append(_classes(field.type._replace(size=width), offset))
            elif field.bit_width and (field.named or compiler != "clang"):
                members.append({start // 64: INTEGER, (start + field.bit_width - 1) // 64: INTEGER})
    elif ctype.element and ctype.kind != "vector":
        step = ctype.element.size
        members = [_classes(ctype.element, offset + at, compiler) for at in range(0, ctype.size, step or 1)]
        if compiler == "gcc" and ctype.kind == "array" and ctype.length is not None:
            members = [_repeat_first_element(ctype.element, offset, ctype.size)]
    else:
        return {0: MEMORY} if offset % ctype.size else dict(enumerate(_scalar_classes(ctype), offset // 8))
    merged: dict[int, str] = {}
    for member in members:
        for index, kind in member.items():
            merged[index] = _merge(merged.get(index, NO_CLASS), kind)
    return _clean_up(merged, offset, ctype.size)


def _repeat_first_element(element: CType, offset: int, size: int) -> dict[int, str]:
    """GCC looks at one element of an array, even of an array that has none."""
    words = range(offset // 8, round_up(offset + size, 8) // 8)
    first = _classes(element, offset, "gcc")
    if words and MEMORY in first.values():
        return first
    period = max(1, round_up(offset % 8 + element.size, 8) // 8)
    return {index: first.get(words[0] + (index - words[0]) % period, NO_CLASS) for index in words}


def _clean_up(classes: dict[int, str], offset: int, size: int) -> dict[int, str]:
    """The psABI's post-merger rules."""
    in_order = [classes.get(index, NO_CLASS) for index in range(offset // 8, round_up(offset + size, 8) // 8)]
    if MEMORY in classes.values() or (size > 16 and in_order != [SSE] + [SSEUP] * (len(in_order) - 1)):
        return {0: MEMORY}
    for index, kind in classes.items():
        if kind == X87UP and classes.get(index - 1) != X87:
            return {0: MEMORY}
        if kind == SSEUP and classes.get(index - 1) not in (SSE, SSEUP):
            classes[index] = SSE
    return {index: classes[index] for index in sorted(classes) if classes[index] != NO_CLASS}


def _in_registers(
    ctype: CType, classes: dict[int, str], integers: list[str], vectors: list[str]
) -> list[Piece]:
    """Takes the registers that `classes` need from the front of the two lists."""
    pieces: list[Piece] = []
    for index, kind in classes.items():
        size = min(8, ctype.size - index * 8)
        if kind in (SSEUP, X87UP):
            last = pieces.pop()
            size += last.size
            prefix = "zmm" if size > 32 else "ymm" if size > 16 else None
            name = f"{prefix}{str(last.register)[3:]}" if prefix else last.register
            pieces.append(Piece(last.offset, size, name))
        else:
            register = "st0" if kind == X87 else (integers if kind == INTEGER else vectors).pop(0)
            pieces.append(Piece(index * 8, size, register))
    return pieces


def _why_memory(ctype: CType) -> str:
    if ctype.size > 16:
        return "larger than 16 bytes"
    if any(part.kind == "x87" for part in ctype.parts()):
        return "a long double overlaps another member"
    return "a member is misaligned"


def _judged_classes(layout: Layout, ctype: CType) -> dict[int, str]:
    classes = _classes(ctype)
    for compiler in ("gcc", "clang") if ctype.is_record else ():
        if (theirs := _classes(ctype, 0, compiler)) != classes:
            layout.dispute(compiler, f"classes {ctype.spelling} as {', '.join(theirs.values()) or 'empty'}")
    if SSEUP in classes.values():
        layout.note_wide_vector(ctype)
    has_quad = any(part.kind == "float" and part.size == 16 for part in ctype.parts())
    if ctype.is_record and has_quad and MEMORY not in classes.values():
        layout.dispute("clang", f"may class {ctype.spelling}, which holds a __float128, as MEMORY")
    return classes


def _place_result(layout: Layout, ctype: CType, integers: list[str]) -> None:
    abi, classes = layout.abi, _judged_classes(layout, ctype)
    if ctype.kind == "complex" and ctype.element and ctype.element.kind == "x87":
        pieces = [Piece(0, 16, "st0"), Piece(16, 16, "st1")]
        layout.returns(pieces, "class COMPLEX_X87: the real part on top of the x87 stack")
    elif MEMORY in classes.values():
        reason = f"{_why_memory(ctype)}: the caller passes a buffer, whose address comes back in rax"
        layout.returns([Piece(0, 8, integers.pop(0))], reason, by_reference=True)
    else:
        pieces = _in_registers(ctype, classes, list(abi.integer_results), list(abi.float_results))
        layout.returns(
            pieces, f"class {', '.join(classes.values())}" if pieces else "empty: nothing returned"
        )


def _place_argument(layout: Layout, parameter: Parameter, integers: list[str], vectors: list[str]) -> None:
    ctype = parameter.type
    classes = _judged_classes(layout, ctype)
    kinds = list(classes.values())
    reason = f"class {', '.join(kinds)}"
    if MEMORY in kinds:
        reason = f"{_why_memory(ctype)}: copied onto the stack"
    elif X87 in kinds:
        reason = "class X87: always copied onto the stack"
    elif parameter.variadic and ctype.size > 16:
        reason = "an unnamed vector wider than 16 bytes goes on the stack"
    elif kinds.count(INTEGER) > len(integers) or kinds.count(SSE) > len(vectors):
        short, left = ("integer", integers) if kinds.count(INTEGER) > len(integers) else ("vector", vectors)
        reason += (
            f", but only {left[0]} is left: never split" if left else f", but no {short} register is left"
        )
        if ctype.is_integer and left:
            layout.dispute("clang", f"also puts {ctype.spelling} on the stack, but then leaves r9 unused")
    else:
        if ctype.is_integer and ctype.size < 4:
            layout.note(
                "The psABI does not extend char and short arguments, but GCC and Clang extend them "
                "to 32 bits as callers, and Clang relies on that as callee."
            )
        pieces = _in_registers(ctype, classes, integers, vectors)
        layout.passes(parameter, pieces, reason if pieces else "empty: takes no register or slot")
        return
    layout.passes(parameter, [layout.push(ctype.size, ctype.alignment)], reason)


def _classify(prototype: Prototype, abi: Abi) -> Signature:
    layout = Layout(prototype, abi)
    integers, vectors = list(abi.integer_arguments), list(abi.float_arguments)
    if prototype.result:
        _place_result(layout, prototype.result, integers)
    for parameter in layout.named:
        _place_argument(layout, parameter, integers, vectors)
    va_start = VaStart(
        (*integers, *vectors),
        _SAVE_AREA,
        layout.stack,
        48 - 8 * len(integers),
        _SAVE_AREA - 16 * len(vectors),
    )
    for parameter in layout.unnamed:
        _place_argument(layout, parameter, integers, vectors)
    return layout.signature(va_start, al=len(abi.float_arguments) - len(vectors))


_GENERAL = ("rax", "rcx", "rdx", "rbx", "rbp", "rsi", "rdi", *numbered("r", 16, 8))
_HELPERS = {
    "__chkstk": Helper("touches", ("r10", "r11")),
    "_alloca_probe": Helper("touches", ("r10", "r11")),
    "___chkstk_ms": Helper("touches"),
    "__rust_probestack": Helper("touches", ("r11",)),
    "___chkstk": Helper("allocates", ("rax", "r10", "r11")),
    "__alloca": Helper("allocates", ("rax", "r10", "r11"), "rcx"),
    "__security_check_cookie": Helper("plain", ("rcx",)),
    "__fentry__": Helper("plain", ("r11",)),
    "mcount": Helper("plain", ("r11",)),
    "_mcount": Helper("plain", ("r11",)),
    "__guard_dispatch_icall_fptr": Helper("indirect", register="rax"),
    "__guard_xfg_dispatch_icall_fptr": Helper("indirect", register="rax"),
    "__guard_check_icall_fptr": Helper("plain", ("rax", "r10", "r11")),
    "__x86_return_thunk": Helper("return"),
    "__morestack": Helper("unknown"),
}
_BUILTIN_TYPES = {"_Float128": "__float128"} | {
    f"__m{8 * size}{suffix}": f"{element} __attribute__((vector_size({size}), aligned({size})))"
    for size in (8, 16, 32, 64)
    for suffix, element in (("", "float" if size > 8 else "long long"), ("d", "double"), ("i", "long long"))
}

SYSV64 = Abi(
    name="sysv64",
    title="System V x86-64",
    cpu="x86-64",
    system="linux",
    triple="x86_64-linux-gnu",
    word=8,
    stack_pointer="rsp",
    frame_pointer="rbp",
    link_register=None,
    preserved=tuple((name, 8) for name in ("rbx", "rbp", "r12", "r13", "r14", "r15")),
    volatile=(
        "rax",
        "rcx",
        "rdx",
        "rsi",
        "rdi",
        *numbered("r", 12, 8),
        *numbered("xmm", 16),
        *numbered("st", 8),
    ),
    integer_arguments=("rdi", "rsi", "rdx", "rcx", "r8", "r9"),
    float_arguments=tuple(f"xmm{n}" for n in range(8)),
    integer_results=("rax", "rdx"),
    float_results=("xmm0", "xmm1"),
    call_alignment=16,
    variadic_area="anywhere",
    frame_record="at-saved-pointer",
    long_double="x87",
    helpers=_HELPERS | retpolines(_GENERAL),
    red_zone=128,
    float_stack_results=2,
    vector_count=VectorCount("al", "xor eax, eax"),
    keeps_arguments_in_slots=True,
    stable_vector_size=16,
    builtin_types=_BUILTIN_TYPES,
    returns_result_pointer=True,
    classifier=_classify,
    description=Description(
        argument_order="the two lists are counted separately",
        aggregates="up to 16 bytes in registers, by eightbyte; larger ones copied onto the stack",
        large_results="buffer's address in rdi, handed back in rax",
        narrow_integers="upper bits undefined; compilers extend arguments to 32 bits",
        who_pops="caller",
        probes="optional (-fstack-clash-protection)",
        variadics="AL bounds the vector registers used; the callee fills a 176-byte save area",
        c_types="long 8, long double 16 (x87); char signed",
        other_state="direction flag clear; MXCSR and x87 control bits preserved",
    ),
)
