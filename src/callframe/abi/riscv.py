"""The seven RISC-V conventions, which differ in XLEN, in ABI_FLEN and in the reduced E register set."""

from callframe.abi.ctype import CType, Parameter, Prototype
from callframe.abi.helpers import Helper
from callframe.abi.layout import Extension, Layout
from callframe.abi.model import Abi, Description, numbered
from callframe.abi.rounding import round_up
from callframe.abi.signature import Piece, Signature, VaStart

_Member = tuple[bool, int, int]
"""A scalar of a flattened struct: whether it is a real, its offset and its size."""


def _flatten(ctype: CType, abi: Abi, offset: int = 0, compiler: str | None = None) -> list[_Member] | None:
    """The scalars in a value, or None if there are over two or one of them rules out the f registers."""
    if ctype.kind == "float":
        return [(True, offset, ctype.size)] if ctype.size <= dict(abi.preserved).get("fs0", 0) else None
    if ctype.is_integer:
        return [(False, offset, ctype.size)] if ctype.size <= abi.word else None
    if ctype.kind in ("union", "array") and ctype.is_empty:
        return None if compiler == "gcc" else []
    if compiler == "clang" and ctype.is_empty:
        return []
    members: list[_Member] = []
    if ctype.kind == "struct":
        parts = [(field.type, offset + field.offset, field.bit_width) for field in ctype.fields]
    elif ctype.element and ctype.length and ctype.kind != "vector":
        if ctype.length > 2 or (ctype.kind == "complex" and ctype.element.is_integer):
            return None
        parts = [(ctype.element, offset + index * ctype.element.size, None) for index in range(ctype.length)]
    else:
        return None
    for part, start, width in parts:
        if width == 0:
            if compiler == "clang":
                members.append((False, start, 0))
            continue
        sized = part if width is None else part._replace(size=round_up(width, 8) // 8)
        inner = _flatten(sized, abi, start, compiler)
        if inner is None:
            return None
        members += inner
        if sum(size > 0 for _, _, size in members) > 2:
            return None
    return members


def _float_members(ctype: CType, abi: Abi, compiler: str | None = None) -> list[_Member]:
    """One real, two reals, or a real and an integer; empty for a value that follows the integer rule."""
    members = _flatten(ctype, abi, 0, compiler) or []
    scalars = [member for member in members if member[2]]
    # Only Clang leaves members without size: zero-width bit-fields, which it allows after a pair alone.
    if len(scalars) == 2 and members[:2] != scalars:
        return []
    return scalars if any(real for real, _, _ in scalars) else []


def _overhangs(ctype: CType) -> bool:
    """The declared type of a bit-field would overlap a neighbour or the end, or lie off its alignment."""
    for part in ctype.parts():
        for field in part.fields:
            end = field.offset + field.type.size
            overlaps = end > part.size or any(field.offset < other.offset < end for other in part.fields)
            if field.bit_width and (overlaps or field.offset % field.type.alignment):
                return True
    return False


def _extension(ctype: CType, word: int) -> Extension:
    """By its own signedness to 32 bits, then by sign: an unsigned int is sign-extended on RV64."""
    if not ctype.is_integer or ctype.size >= word:
        return None
    return "sign" if ctype.kind == "signed" or ctype.size == 4 else "zero"


class _Registers:
    """Hands out the argument registers in order, and then stack slots."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.abi = layout.abi
        self.integers = list(self.abi.integer_arguments)
        self.floats = list(self.abi.float_arguments)

    def place(self, ctype: CType, variadic: bool = False) -> tuple[list[Piece], str, bool]:
        """The pieces, the reason, and whether they locate a pointer."""
        if ctype.size == 0:
            if variadic and ctype.alignment > self.abi.word:
                self.layout.dispute("gcc clang", f"may skip a register for the empty {ctype.spelling}")
            elif self.layout.stack % min(ctype.alignment, self.abi.call_alignment):
                self.layout.dispute("gcc", f"aligns the next stack argument for the empty {ctype.spelling}")
            return [], "empty: takes no register or slot", False
        members = [] if variadic else self._members(ctype)
        reals = sum(real for real, _, _ in members)
        if members and reals <= len(self.floats) and len(members) - reals <= len(self.integers):
            pieces = [
                Piece(offset, size, (self.floats if real else self.integers).pop(0))
                for real, offset, size in members
            ]
            contents = (
                "a real and an integer" if reals < len(members) else ("one real", "two reals")[reals - 1]
            )
            return pieces, "floating point" if ctype.is_real else f"flattens to {contents}", False
        why = self._why_integer_rule(ctype, variadic, members)
        if ctype.size > 2 * self.abi.word:
            pieces, _ = self._words(self.abi.word, self.abi.word, False)
            return pieces, f"{why}larger than {2 * self.abi.word} bytes: a pointer to a copy", True
        pieces, reason = self._words(ctype.size, ctype.alignment, variadic)
        if extension := _extension(ctype, self.abi.word):
            reason += f", {extension}-extended to {8 * self.abi.word} bits"
        return pieces, why + reason, False

    def _members(self, ctype: CType) -> list[_Member]:
        members = _float_members(ctype, self.abi)
        if not ctype.is_record:
            return members
        for compiler, culprit in (("gcc", "an empty array or union"), ("clang", "an unnamed bit-field")):
            if _float_members(ctype, self.abi, compiler) != members:
                deed = "may not flatten" if members else "flattens"
                self.layout.dispute(compiler, f"{deed} {ctype.spelling}, which has {culprit}")
        if members and _overhangs(ctype):
            self.layout.dispute("clang", f"may load the wrong bytes of {ctype.spelling} into these registers")
        return members

    def _why_integer_rule(self, ctype: CType, variadic: bool, members: list[_Member]) -> str:
        if not any(part.kind == "float" for part in ctype.parts()):
            return ""
        if not self.abi.float_arguments:
            return "soft float; "
        if variadic:
            return "unnamed, so no f register; "
        if members:
            return "too few registers left for the floating-point rule; "
        return "too wide for an f register; " if ctype.is_real else "does not flatten; "

    def _words(self, size: int, alignment: int, variadic: bool) -> tuple[list[Piece], str]:
        word, integers = self.abi.word, self.integers
        alignment = min(alignment, self.abi.call_alignment)
        paired = variadic and alignment == 2 * word
        skipped = f", skipping {integers.pop(0)}" if paired and len(integers) % 2 else ""
        if not integers:
            return [self.layout.push(size, alignment)], f"no a register is left{skipped}"
        first = Piece(0, min(size, word), integers.pop(0))
        if size <= word:
            return [first], "the next a register"
        if not integers:
            high = Piece(word, size - word, stack=self.layout.push(word).stack)
            return [first, high], f"split: low half in {first.register}, high half on the stack"
        reason = f"an even-odd pair{skipped}" if paired else "two a registers, low half first"
        return [first, Piece(word, size - word, integers.pop(0))], reason


def _place_result(layout: Layout, ctype: CType, arguments: _Registers) -> None:
    """A result goes where a first named argument would."""
    pieces, reason, by_reference = _Registers(layout).place(ctype)
    if by_reference:
        arguments.integers.pop(0)
        reason = reason.replace("a pointer to a copy", "the caller passes a buffer; a0 need not survive")
    reason = reason.replace("the next a register", "fits one register")
    layout.returns(pieces, reason, by_reference=by_reference, extension=_extension(ctype, layout.abi.word))


def _place_argument(layout: Layout, parameter: Parameter, registers: _Registers) -> None:
    pieces, reason, by_reference = registers.place(parameter.type, parameter.variadic)
    extension = _extension(parameter.type, layout.abi.word)
    layout.passes(parameter, pieces, reason, by_reference=by_reference, extension=extension)


def _classify(prototype: Prototype, abi: Abi) -> Signature:
    layout = Layout(prototype, abi)
    registers = _Registers(layout)
    if prototype.result:
        _place_result(layout, prototype.result, registers)
    for parameter in layout.named:
        _place_argument(layout, parameter, registers)
    # The registers left over are stored just below the CFA, so that they run on into the stack arguments.
    saved = len(registers.integers) * abi.word
    va_start = VaStart(tuple(registers.integers), round_up(saved, abi.call_alignment), layout.stack - saved)
    for parameter in layout.unnamed:
        _place_argument(layout, parameter, registers)
    return layout.signature(va_start)


def _description(word: int, float_size: int, embedded: bool) -> Description:
    flattened = "; one or two reals, or a real and an integer, are flattened" if float_size else ""
    pairs = "" if embedded else f", {2 * word}-aligned values in even-odd pairs"
    return Description(
        argument_order="a real takes an a register when no f register is left" if float_size else "reals too",
        aggregates=f"up to {2 * word} bytes in registers, larger ones by pointer to a copy{flattened}",
        large_results="buffer's address in a0, not handed back",
        narrow_integers="extended by their type" + (", but 32-bit ones always by sign" * (word == 8)),
        who_pops="caller",
        probes="optional (-fstack-clash-protection)",
        variadics=f"a registers only{pairs}; the callee stores them just below the CFA",
        c_types=f"long {word}, long double 16 (binary128); char unsigned",
        other_state="gp and tp may not change at any moment",
    )


_MILLICODE = {
    f"__riscv_{kind.kind}_{count}": kind._replace(saved=count)
    for kind in (Helper("save", ("t1",)), Helper("restore", ("t1",)))
    for count in range(13)
}


def _riscv(name: str, word: int, float_size: int, *, embedded: bool = False) -> Abi:
    saved = tuple((f"s{n}", word) for n in range(2 if embedded else 12))
    saved_floats = tuple((f"fs{n}", float_size) for n in range(12 if float_size else 0))
    integers, floats = numbered("a", 6 if embedded else 8), numbered("fa", 8 if float_size else 0)
    return Abi(
        name=name,
        title=f"RISC-V {name}",
        cpu="riscv64" if word == 8 else "riscv32",
        system="linux",
        triple=f"riscv{word * 8}-linux-gnu",
        word=word,
        stack_pointer="sp",
        frame_pointer="s0",
        link_register="ra",
        preserved=saved + saved_floats,
        volatile=(
            "ra",
            *numbered("t", 3 if embedded else 7),
            *integers,
            *numbered("ft", 12 if floats else 0),
            *floats,
        ),
        integer_arguments=integers,
        float_arguments=floats,
        integer_results=("a0", "a1"),
        float_results=("fa0", "fa1") if float_size else (),
        call_alignment=4 if embedded else 16,
        variadic_area="below-arguments",
        frame_record="above-saves",
        long_double="binary128",
        helpers=_MILLICODE,
        extends_integers=True,
        course_alignment=4,
        builtin_types={"_Float128": "long double"},
        body_alignment="always",
        reserved=("gp", "tp"),
        platform_register="gp",
        classifier=_classify,
        description=_description(word, float_size, embedded),
    )


RISCV = (
    _riscv("ilp32", 4, 0),
    _riscv("ilp32e", 4, 0, embedded=True),
    _riscv("ilp32f", 4, 4),
    _riscv("ilp32d", 4, 8),
    _riscv("lp64", 8, 0),
    _riscv("lp64f", 8, 4),
    _riscv("lp64d", 8, 8),
)
