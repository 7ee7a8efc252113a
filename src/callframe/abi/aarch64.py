"""AArch64: Arm's AAPCS64, and what Apple and Microsoft change in it."""

from dataclasses import replace

from callframe.abi.arm_disputes import note_alignment, note_homogeneity, note_result
from callframe.abi.arm_helpers import AARCH64_HELPERS, APPLE_HELPERS, WINDOWS_HELPERS
from callframe.abi.arm_types import AARCH64_TYPES, VECTOR_HEADERS
from callframe.abi.ctype import CType, Parameter, Prototype
from callframe.abi.helpers import thread_local_wrappers
from callframe.abi.homogeneous import Members, float_members, reason_for
from callframe.abi.layout import Extension, Layout
from callframe.abi.model import Abi, Description, numbered
from callframe.abi.rounding import round_up
from callframe.abi.signature import Piece, Signature, VaStart


class _Registers:
    """Hands out x and v registers in order, and then the stack."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.abi = layout.abi
        self.integers = list(self.abi.integer_arguments)
        self.floats = list(self.abi.float_arguments)
        self.predicates = list(numbered("p", 4))
        self.is_apple = self.abi.system == "darwin"
        self.as_memory = False
        """Windows lays out a variadic call as one block of memory, whose first 64 bytes go in x0-x7."""

    def place(self, ctype: CType, unnamed: bool = False) -> tuple[list[Piece], str, bool]:
        """The pieces, the reason, and whether they locate a pointer."""
        self._note_disputes(ctype, unnamed)
        if ctype.size == 0 or (ctype.is_empty and self.abi.system == "windows" and not ctype.has_bit_fields):
            return [], "empty: takes no register or slot", False
        if ctype.kind in ("scalable", "predicate"):
            return self._scalable(ctype, unnamed)
        members = float_members(ctype)
        if members and not self.as_memory:
            return *self._floats(ctype, members, unnamed), False
        why = "variadic, so no v register; " if members else ""
        if ctype.size > 16:
            pieces, _ = self._words(8, 8, unnamed, is_scalar=True)
            return pieces, f"{why}larger than 16 bytes: a pointer to a copy", True
        is_scalar = ctype.is_integer or ctype.kind == "pointer"
        alignment = self._alignment(ctype)
        if ctype.kind == "vector" and ctype.size < 8:  # Clang makes an int of it.
            is_scalar, alignment = True, 4
        pieces, reason = self._words(ctype.size, alignment, unnamed, is_scalar=is_scalar)
        return pieces, why + reason, False

    def _note_disputes(self, ctype: CType, unnamed: bool) -> None:
        layout, name, is_vector = self.layout, ctype.spelling, ctype.kind == "vector"
        note_homogeneity(layout, ctype)
        if self.abi.system not in ("darwin", "windows"):
            note_alignment(layout, ctype)
            if is_vector and ctype.size < 8 and ctype.element and ctype.element.is_real:
                layout.dispute("gcc", f"passes the short vector {name} on the stack")
        elif self.as_memory and is_vector and ctype.size >= 8:
            layout.dispute("clang", f"has no rule for the vector {name} that its calls and va_arg share")
        elif unnamed and self.as_memory and ctype.size and ctype.is_empty:
            layout.dispute("clang", f"leaves the empty {name} out of a call, but not out of va_arg")
        elif unnamed and ctype.alignment >= 16 and (len(self.integers) % 2 or layout.stack % 16):
            in_doubt = ctype.size == 16 if self.as_memory else ctype.is_record and float_members(ctype)
            if in_doubt:
                layout.dispute("clang", f"aligns the unnamed {name} differently in a call and in va_arg")

    def _alignment(self, ctype: CType) -> int:
        """AAPCS64 ignores an alignment that is given to a struct as a whole."""
        own = self.is_apple or self.abi.system == "windows"
        return min(ctype.alignment if own else ctype.natural_alignment, 16)

    def _floats(self, ctype: CType, members: Members, unnamed: bool) -> tuple[list[Piece], str]:
        reason, size = reason_for(ctype, members), members.size
        if members.number <= len(self.floats):
            return [Piece(n * size, size, self.floats.pop(0)) for n in range(members.number)], reason
        self.floats.clear()
        if self.is_apple and unnamed:
            return [self.layout.push(ctype.size, self._alignment(ctype))], "unnamed: always on the stack"
        if self.is_apple:
            return [self.layout.pack(ctype.size, size)], f"{reason}; too few v registers are left: packed"
        alignment = size if self.abi.system == "windows" else self._alignment(ctype)
        return [self.layout.push(ctype.size, alignment)], f"{reason}; too few v registers are left"

    def _scalable(self, ctype: CType, unnamed: bool) -> tuple[list[Piece], str, bool]:
        """The z registers are the v registers at their full length."""
        self.layout.note("The sizes of SVE types are given for the shortest vectors, of 16 bytes.")
        bank, count = self.floats if ctype.kind == "scalable" else self.predicates, ctype.length or 1
        if unnamed or count > len(bank):
            why = "unnamed" if unnamed else "too few SVE registers are left"
            return self._words(8, 8, unnamed, is_scalar=True)[0], f"{why}: a pointer to a copy", True
        size = ctype.size // count
        pieces = [Piece(n * size, size, bank.pop(0).replace("v", "z")) for n in range(count)]
        return pieces, "an SVE vector" if ctype.kind == "scalable" else "an SVE predicate", False

    def _words(self, size: int, alignment: int, unnamed: bool, *, is_scalar: bool) -> tuple[list[Piece], str]:
        integers, count = self.integers, round_up(size, 8) // 8
        paired = alignment == 16 and not self.is_apple
        skipped = f", skipping {integers.pop(0)}" if paired and len(integers) % 2 else ""
        if count <= len(integers):
            pieces = [Piece(8 * n, min(size - 8 * n, 8), integers.pop(0)) for n in range(count)]
            two = f"an even-odd pair{skipped}" if paired else "two x registers, low half first"
            return pieces, "the next x register" if count == 1 else two
        if integers and self.as_memory:
            low, high = Piece(0, 8, integers.pop()), Piece(8, size - 8, stack=self.layout.push(8).stack)
            self.layout.dispute("clang", "never splits an argument between x7 and the stack")
            return [low, high], "split: low half in x7, high half on the stack"
        reason = (
            f"too large for {integers.pop()}, which stays unused" if integers else "no x register is left"
        )
        if self.is_apple and unnamed:
            reason = "unnamed: always on the stack"
        elif self.is_apple and is_scalar:
            return [self.layout.pack(size, alignment)], reason + ": packed" * (size < 8)
        return [self.layout.push(size, alignment)], reason + skipped


def _extension(ctype: CType, pieces: list[Piece], abi: Abi) -> Extension:
    if not (abi.extended_size and ctype.is_integer and ctype.size < abi.extended_size and pieces[0].register):
        return None
    return "sign" if ctype.kind == "signed" else "zero"


def _place_result(layout: Layout, ctype: CType) -> None:
    """A result goes where a first named argument would."""
    pieces, reason, by_reference = _Registers(layout).place(ctype)
    if by_reference:
        pieces = [Piece(0, 8, layout.abi.result_address)]
        reason = "larger than 16 bytes: the caller passes a buffer in x8, which need not survive"
    note_result(layout, ctype)
    reason = reason.replace("the next x register", "fits one register")
    extension = _extension(ctype, pieces, layout.abi)
    reason += f", {extension}-extended to 32 bits" if extension else ""
    layout.returns(pieces, reason, by_reference=by_reference, extension=extension)


def _place_argument(layout: Layout, parameter: Parameter, registers: _Registers) -> None:
    if (
        registers.is_apple
        and parameter.variadic
        and (parameter.type.kind, parameter.type.size) == ("float", 2)
    ):
        layout.note(f"Clang promotes an unnamed {parameter.type.spelling} to double here, as C does not.")
        parameter = parameter._replace(type=CType("float", 8, 8, "double"))
    pieces, reason, by_reference = registers.place(parameter.type, parameter.variadic)
    extension = _extension(parameter.type, pieces, layout.abi)
    reason += f", {extension}-extended to 32 bits" if extension else ""
    layout.passes(parameter, pieces, reason, by_reference=by_reference, extension=extension)


def _va_start(registers: _Registers) -> VaStart:
    integers, floats, stack = registers.integers, registers.floats, round_up(registers.layout.stack, 8)
    saved = 8 * len(integers)
    if registers.abi.variadic_area == "none":
        return VaStart((), 0, stack)
    if registers.abi.variadic_area == "below-arguments":
        return VaStart(tuple(integers), round_up(saved, 16), stack - saved)
    vectors = 16 * len(floats)
    return VaStart((*integers, *floats), round_up(saved, 16) + vectors, stack, -saved, -vectors)


def _classify(prototype: Prototype, abi: Abi) -> Signature:
    layout = Layout(prototype, abi)
    registers = _Registers(layout)
    registers.as_memory = prototype.variadic and abi.variadic_area == "below-arguments"
    if prototype.result:
        _place_result(layout, prototype.result)
    for parameter in layout.named:
        _place_argument(layout, parameter, registers)
    va_start = _va_start(registers)
    if abi.variadic_area == "none":
        registers.integers, registers.floats = [], []
    for parameter in layout.unnamed:
        _place_argument(layout, parameter, registers)
    return layout.signature(va_start)


_VOLATILE = (*numbered("x", 19), "x30", *numbered("v", 8), *numbered("v", 32, 16))
_WITHOUT_X18 = tuple(name for name in _VOLATILE if name != "x18")

AAPCS64 = Abi(
    name="aapcs64",
    title="AArch64 AAPCS64",
    cpu="aarch64",
    system="linux",
    triple="aarch64-linux-gnu",
    word=8,
    stack_pointer="sp",
    frame_pointer="x29",
    link_register="x30",
    preserved=tuple((name, 8) for name in (*numbered("x", 30, 19), *numbered("v", 16, 8))),
    volatile=_VOLATILE,
    integer_arguments=numbered("x", 8),
    float_arguments=numbered("v", 8),
    integer_results=("x0", "x1"),
    float_results=numbered("v", 4),
    result_address="x8",
    platform_register="x18",
    veneer_registers=("x16", "x17"),
    call_alignment=16,
    base_alignment=16,
    variadic_area="two-blocks",
    frame_record="at-saved-pointer",
    long_double="binary128",
    helpers=AARCH64_HELPERS,
    guard_size=65536,
    unprobed_at_calls=1024,
    vector_alignment=16,
    half_types=("__fp16", "__bf16"),
    vector_headers=VECTOR_HEADERS,
    builtin_types=AARCH64_TYPES | {"_Float128": "long double"},
    classifier=_classify,
    description=Description(
        argument_order="the two lists are counted separately; what does not fit closes its list",
        aggregates="1 to 4 reals or vectors of one type in v registers; others up to 16 bytes in x registers,"
        " larger ones by pointer to a copy",
        large_results="buffer's address in x8, not handed back",
        narrow_integers="upper bits undefined",
        who_pops="caller",
        probes="optional (-fstack-clash-protection)",
        variadics="as named ones; the callee stores the unused x and q registers, in up to 192 bytes",
        c_types="long 8, long double 16 (binary128); char unsigned",
        other_state="FPCR preserved; a linker's veneer may change x16 and x17",
    ),
)
APPLE_ARM64 = replace(
    AAPCS64,
    name="apple-arm64",
    title="Apple arm64",
    system="darwin",
    triple="arm64-apple-macos11",
    volatile=_WITHOUT_X18,
    reserved=("x18",),
    platform_register=None,
    variadic_area="none",
    needs_frame_record=True,
    long_double="double",
    helpers=APPLE_HELPERS,
    helper_families=thread_local_wrappers("x0", "x9", "x15", "x16", "x17", "x30"),
    red_zone=128,
    guard_size=None,
    unprobed_at_calls=0,
    symbol_prefix="_",
    extended_size=4,
    builtin_types=AARCH64_TYPES,
    description=AAPCS64.description._replace(
        argument_order=f"{AAPCS64.description.argument_order}; scalars on the stack are packed",
        narrow_integers="extended to 32 bits by the sender",
        probes="Apple's compiler calls ___chkstk_darwin from 4096 bytes",
        variadics="unnamed arguments all go on the stack, in 8-byte slots",
        c_types="long 8, long double 8; char signed",
        other_state=f"x18 belongs to the system; {AAPCS64.description.other_state}",
    ),
)
WIN_ARM64 = replace(
    AAPCS64,
    name="win-arm64",
    title="Microsoft ARM64",
    system="windows",
    triple="aarch64-windows-msvc",
    volatile=_WITHOUT_X18,
    reserved=("x18",),
    platform_register=None,
    variadic_area="below-arguments",
    needs_frame_record=True,
    long_double="double",
    helpers=WINDOWS_HELPERS,
    guard_size=None,
    unprobed_at_calls=0,
    builtin_types=AARCH64_TYPES,
    description=AAPCS64.description._replace(
        probes="required from 4096 bytes (__chkstk, with the size / 16 in x15)",
        variadics="x registers only, even for named reals; the callee stores them just below the CFA",
        c_types="long 4, long double 8; char signed",
        other_state=f"x18 points at the thread's TEB; {AAPCS64.description.other_state}",
    ),
)
MINGW_ARM64 = replace(WIN_ARM64, title="Microsoft ARM64 (MinGW)", triple="aarch64-windows-gnu", mingw=True)
