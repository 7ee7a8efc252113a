"""32-bit Arm, A32 and Thumb alike: the AAPCS32's base standard, and its variant for VFP registers."""

from dataclasses import replace

from callframe.abi.arm_disputes import note_alignment, note_homogeneity, note_result
from callframe.abi.arm_helpers import AARCH32_HELPERS
from callframe.abi.arm_types import AARCH32_TYPES, VECTOR_HEADERS
from callframe.abi.ctype import CType, Parameter, Prototype
from callframe.abi.homogeneous import Members, float_members, reason_for
from callframe.abi.layout import Extension, Layout
from callframe.abi.model import Abi, Description, numbered
from callframe.abi.rounding import round_up
from callframe.abi.signature import Piece, Signature, VaStart

_BANKS = {4: "s", 8: "d", 16: "q"}


def _extension(ctype: CType) -> Extension:
    if not ctype.is_integer or ctype.size >= 4:
        return None
    return "sign" if ctype.kind == "signed" else "zero"


class _Registers:
    """Hands out core and VFP registers, and then stack slots."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.integers = list(layout.abi.integer_arguments)
        self.uses_vfp = bool(layout.abi.float_arguments) and not layout.prototype.variadic
        self.singles = set(range(16))
        """The s registers that are free."""

    def place(self, ctype: CType) -> tuple[list[Piece], str]:
        if ctype.size == 0:
            if ctype.natural_alignment >= 8 and (len(self.integers) % 2 or self.layout.stack % 8):
                self.layout.dispute("gcc", f"aligns the next argument for the empty {ctype.spelling}")
            return [], "empty: takes no register or slot"
        members, alignment = self.candidate(ctype), min(ctype.natural_alignment, 8)
        note_alignment(self.layout, ctype)
        if members:
            return self._floats(ctype, members, alignment)
        pieces, reason = self._words(ctype.size, alignment)
        if extension := _extension(ctype):
            reason += f", {extension}-extended to 32 bits"
        return pieces, self.why_core(ctype) + reason

    def candidate(self, ctype: CType) -> Members | None:
        """What it would put in VFP registers."""
        if not self.uses_vfp:
            return None
        members = float_members(ctype)
        note_homogeneity(self.layout, ctype)
        if ctype.kind == "vector" and ctype.size > 16:
            self.layout.dispute("clang", f"uses q registers for the long vector {ctype.spelling}")
        if members and any(field.type.is_empty for part in ctype.parts() for field in part.fields):
            self.layout.dispute("clang", f"may take {ctype.spelling} apart, as it has an empty member")
        if members and members.size == 2 and ctype.kind != "float":
            self.layout.dispute("gcc", f"uses VFP registers for the halves in {ctype.spelling}")
            return None
        return members

    def why_core(self, ctype: CType) -> str:
        if self.uses_vfp or not float_members(ctype):
            return ""
        return "variadic, so no VFP register; " if self.layout.abi.float_arguments else "soft float; "

    def _floats(self, ctype: CType, members: Members, alignment: int) -> tuple[list[Piece], str]:
        """The lowest free run, which may be a gap that alignment has left."""
        reason, width = reason_for(ctype, members), max(members.size, 4)
        step = width // 4
        for first in range(0, 16, step):
            run = set(range(first, first + step * members.number))
            if run <= self.singles:
                if any(each not in self.singles for each in range(first, 16)):
                    reason += ", back-filling a gap"
                self.singles -= run
                names = (f"{_BANKS[width]}{first // step + n}" for n in range(members.number))
                return [Piece(n * members.size, members.size, name) for n, name in enumerate(names)], reason
        self.singles.clear()
        if alignment < 8 <= members.size and self.layout.stack % 8:
            self.layout.dispute("clang", f"aligns the packed {ctype.spelling} on the stack as its members")
        return [self.layout.push(ctype.size, alignment)], f"{reason}; too few VFP registers are left"

    def _words(self, size: int, alignment: int) -> tuple[list[Piece], str]:
        integers, count = self.integers, round_up(size, 4) // 4
        skipped = f", skipping {integers.pop(0)}" if alignment == 8 and len(integers) % 2 else ""
        if not integers or (count > len(integers) and self.layout.stack):
            reason = "not split, as the stack is in use" if integers else "no r register is left"
            integers.clear()
            return [self.layout.push(size, alignment)], reason + skipped
        held = min(count, len(integers))
        pieces = [Piece(4 * n, min(size - 4 * n, 4), integers.pop(0)) for n in range(held)]
        if held < count:
            rest = size - 4 * held
            pieces.append(Piece(4 * held, rest, stack=self.layout.push(rest).stack))
            return pieces, f"split: {4 * held} bytes in registers, the rest on the stack{skipped}"
        if count == 1:
            return pieces, "the next r register"
        if count == 2 and alignment == 8:
            return pieces, f"an even-odd pair{skipped}"
        return pieces, f"{count} r registers, low word first{skipped}"


def _place_result(layout: Layout, ctype: CType, arguments: _Registers) -> None:
    registers = _Registers(layout)
    note_result(layout, ctype)
    most = 4 if ctype.is_record or ctype.kind == "complex" else 16
    if ctype.size > most and not registers.candidate(ctype):
        reason = f"larger than {most} bytes: the caller passes a buffer; r0 need not survive"
        pointer = Piece(0, 4, arguments.integers.pop(0))
        layout.returns([pointer], registers.why_core(ctype) + reason, by_reference=True)
    else:
        pieces, reason = registers.place(ctype)
        reason = reason.replace("the next r register", "fits one register")
        layout.returns(pieces, reason, extension=_extension(ctype))


def _place_argument(layout: Layout, parameter: Parameter, registers: _Registers) -> None:
    layout.passes(parameter, *registers.place(parameter.type), extension=_extension(parameter.type))


def _classify(prototype: Prototype, abi: Abi) -> Signature:
    layout = Layout(prototype, abi)
    registers = _Registers(layout)
    if prototype.result:
        _place_result(layout, prototype.result, registers)
    for parameter in layout.named:
        _place_argument(layout, parameter, registers)
    # The registers left over are stored just below the CFA, so that they run on into the stack arguments.
    saved = 4 * len(registers.integers)
    va_start = VaStart(tuple(registers.integers), saved, layout.stack - saved)
    for parameter in layout.unnamed:
        _place_argument(layout, parameter, registers)
    return layout.signature(va_start)


AAPCS32 = Abi(
    name="aapcs32",
    title="Arm AAPCS32",
    cpu="arm",
    system="linux",
    triple="armv7a-linux-gnueabi",
    word=4,
    stack_pointer="sp",
    frame_pointer="r11",
    other_frame_pointer="r7",
    link_register="lr",
    preserved=(*((name, 4) for name in numbered("r", 12, 4)), *((name, 8) for name in numbered("d", 16, 8))),
    volatile=(*numbered("r", 4), "r12", "lr"),
    integer_arguments=numbered("r", 4),
    float_arguments=(),
    integer_results=("r0", "r1"),
    float_results=(),
    veneer_registers=("r12",),
    call_alignment=8,
    least_alignment=4,
    variadic_area="below-arguments",
    frame_record="by-compiler",
    long_double="double",
    helpers=AARCH32_HELPERS,
    splits_records=True,
    extends_integers=True,
    course_alignment=4,
    vector_alignment=8,
    half_types=("__fp16", "__bf16"),
    vector_headers=VECTOR_HEADERS,
    builtin_types=AARCH32_TYPES,
    classifier=_classify,
    description=Description(
        argument_order="reals too; 8-aligned values start at an even register",
        aggregates="by value at any size; the first that does not fit is split between registers and stack",
        large_results="aggregates over 4 bytes: buffer's address in r0, not handed back",
        narrow_integers="extended by their type",
        who_pops="caller",
        probes="optional (-fstack-clash-protection)",
        variadics="r registers only; the callee stores them just below the CFA",
        c_types="long 4, long double 8; char unsigned",
        other_state="FPSCR control bits preserved; a linker's veneer may change r12",
    ),
)
AAPCS32_VFP = replace(
    AAPCS32,
    name="aapcs32-vfp",
    title="Arm AAPCS32 (VFP)",
    triple="armv7a-linux-gnueabihf",
    volatile=(*AAPCS32.volatile, *numbered("d", 8)),
    float_arguments=numbered("d", 8),
    float_results=numbered("d", 8),
    description=AAPCS32.description._replace(
        argument_order="counted separately; reals take the lowest free s, d or q register, and so fill gaps",
        aggregates="1 to 4 reals or vectors of one type in VFP registers; others by value at any size,"
        " perhaps split between r registers and the stack",
        variadics="r registers only, even for named reals and the result; the callee stores them just below"
        " the CFA",
    ),
)
