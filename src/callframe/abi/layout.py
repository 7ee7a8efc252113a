"""What every classifier does alike: hand out stack slots, collect placements and notes."""

from __future__ import annotations

from typing import Literal

from callframe.abi.ctype import CType, Parameter, Prototype
from callframe.abi.model import Abi
from callframe.abi.rounding import round_up
from callframe.abi.signature import Piece, Placement, Signature, VaStart

Extension = Literal["sign", "zero"] | None

_COMPILERS = {"gcc": "GCC", "clang": "Clang"}


def _placement(
    parameter: Parameter, pieces: list[Piece], reason: str, by_reference: bool, extension: Extension
) -> Placement:
    ctype = parameter.type
    kind: Literal["signed", "unsigned", "float", "pointer", "aggregate"] = "aggregate"
    match ctype.kind:
        case "signed" | "unsigned" | "pointer":
            kind = ctype.kind
        case "float" | "x87":
            kind = "float"
    return Placement(
        name=parameter.name,
        type=ctype.spelling,
        size=ctype.size,
        by_reference=by_reference,
        pieces=tuple(pieces),
        reason=reason,
        integer=ctype.is_integer,
        extension=extension,
        kind=kind,
        alignment=ctype.alignment,
        variadic=parameter.variadic,
    )


class Layout:
    """One signature in the making."""

    def __init__(self, prototype: Prototype, abi: Abi) -> None:
        self.prototype = prototype
        self.abi = abi
        self.named = [parameter for parameter in prototype.parameters if not parameter.variadic]
        self.unnamed = [parameter for parameter in prototype.parameters if parameter.variadic]
        self.stack = abi.shadow_space
        self.result: Placement | None = None
        self._stack_alignment = abi.call_alignment
        self._parameters: list[Placement] = []
        self._notes: dict[str, None] = {}
        self._disputed_by: set[str] = set()

    def push(self, size: int, alignment: int = 1) -> Piece:
        """The next stack slot. Slots are whole words."""
        start = round_up(self.stack, max(alignment, self.abi.word))
        self.stack = start + round_up(size, self.abi.word)
        self._stack_alignment = max(self._stack_alignment, alignment)
        return Piece(0, size, stack=start)

    def pack(self, size: int, alignment: int) -> Piece:
        """The next bytes of the stack, where arguments may share a slot."""
        start = round_up(self.stack, alignment)
        self.stack = start + round_up(size, alignment)
        return Piece(0, size, stack=start)

    def passes(
        self,
        parameter: Parameter,
        pieces: list[Piece],
        reason: str,
        *,
        by_reference: bool = False,
        extension: Extension = None,
    ) -> None:
        self._note_oddities(parameter.type)
        self._parameters.append(_placement(parameter, pieces, reason, by_reference, extension))

    def returns(
        self, pieces: list[Piece], reason: str, *, by_reference: bool = False, extension: Extension = None
    ) -> None:
        assert self.prototype.result
        self._note_oddities(self.prototype.result)
        self.result = _placement(
            Parameter(None, self.prototype.result), pieces, reason, by_reference, extension
        )

    def note(self, text: str) -> None:
        self._notes[text] = None

    def dispute(self, compilers: str, deed: str) -> None:
        """Records that `compilers` (`gcc`, `clang` or both) do `deed` instead of what we show."""
        self._disputed_by.update(compilers.split())
        self.note(f"{' and '.join(_COMPILERS[name] for name in compilers.split())} {deed}.")

    def note_wide_vector(self, ctype: CType) -> None:
        if ctype.size > 16:
            feature = "AVX" if ctype.size == 32 else "AVX-512"
            self.note(
                f"{ctype.spelling} is placed as with {feature}; without it, compilers use other places."
            )

    def _note_oddities(self, ctype: CType) -> None:
        """Types on which no specification speaks."""
        if ctype.size and ctype.is_empty and any(part.has_bit_fields for part in ctype.parts()):
            self.dispute("gcc clang", f"may ignore {ctype.spelling}, which has only unnamed bit-fields")
        if ctype.is_record and any(part.may_be_narrower for part in ctype.parts()):
            self.dispute("gcc", f"makes the enums in {ctype.spelling} only as wide as their values need")
        for part in ctype.parts():
            as_microsoft = part.layout == "ms_struct" or (self.abi.mingw and part.layout is None)
            if part.layout == "ms_struct" and part.has_bit_fields and self.abi.cpu not in ("x86", "x86-64"):
                self.dispute("gcc", f"ignores ms_struct on {part.spelling}")
            elif as_microsoft and part.has_bit_fields and (part.kind == "union" or part.is_packed):
                self.dispute(
                    "gcc", f"may lay out the bit-fields of {part.spelling} in another way than Clang"
                )
            lone_real = part.length == 1 and part.element and part.element.is_real
            if part.kind == "vector" and self.abi.cpu in ("x86", "x86-64") and (part.size < 8 or lone_real):
                self.dispute("gcc clang", f"have no common rule for the short vector {part.spelling}")

    def signature(
        self, va_start: VaStart, *, al: int | None = None, convention: str | None = None, pops: int = 0
    ) -> Signature:
        prototype, abi = self.prototype, self.abi
        hands_back = self.result and self.result.by_reference and abi.returns_result_pointer
        return Signature(
            name=prototype.name,
            symbol=prototype.symbol,
            abi=abi.name,
            parameters=tuple(self._parameters),
            result=self.result,
            callee_pops=pops,
            convention=convention,
            variadic=prototype.variadic,
            no_return=prototype.no_return,
            notes=tuple(self._notes),
            stack_size=round_up(self.stack, abi.word),
            stack_alignment=self._stack_alignment,
            result_pointer=abi.integer_results[0] if hands_back else None,
            al=al if prototype.variadic else None,
            va_start=va_start if prototype.variadic else None,
            disputed_by=tuple(sorted(self._disputed_by)),
            attributes=abi.attributes,
            variant=abi,
        )
