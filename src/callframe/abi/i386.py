"""The classifier that System V i386 and 32-bit Windows share: cdecl, stdcall, fastcall, thiscall, regparm.

Microsoft's rules hold for MSVC. On Linux and MinGW, where no document speaks, GCC's do.
"""

from __future__ import annotations

from callframe.abi.attributes import POPS_POINTER
from callframe.abi.ctype import CType, Parameter, Prototype
from callframe.abi.layout import Layout
from callframe.abi.model import Abi
from callframe.abi.rounding import round_up
from callframe.abi.signature import Piece, Signature, VaStart

_REGISTER_SIZES = (1, 2, 4, 8)
_REGISTERS = {"fastcall": ("ecx", "edx"), "thiscall": ("ecx",)}
_REGPARM = ("eax", "edx", "ecx")
_VECTOR_PREFIX = {8: "mm", 16: "xmm", 32: "ymm", 64: "zmm"}


def _sole_member(ctype: CType, *, clang: bool = False) -> CType:
    """The scalar that fills a struct by itself, or else the type as it is.

    Clang also looks into unions, and past unnamed bit-fields.
    """
    if ctype.kind == "array" and ctype.length == 1 and ctype.element:
        return _sole_member(ctype.element, clang=clang)
    if (ctype.kind == "struct" or (clang and ctype.kind == "union")) and not ctype.is_flexible:
        fields = [field for field in ctype.fields if (field.named if clang else field.bit_width != 0)]
        members = [field.type for field in fields if not field.type.is_empty]
        if len(members) == 1 and members[0].size == ctype.size:
            return _sole_member(members[0], clang=clang)
    return ctype


def _fits_registers(ctype: CType) -> bool:
    """It is 1, 2, 4 or 8 bytes, and so is everything in it."""
    if ctype.size not in _REGISTER_SIZES or ctype.is_flexible:
        return False
    members = [ctype.element] if ctype.element else [field.type for field in ctype.fields]
    return all(member.is_empty or _fits_registers(member) for member in members)


def _holds_aligned_scalar(ctype: CType) -> bool:
    if ctype.alignment < 16 or ctype.kind == "x87":
        return False
    if ctype.kind == "array" and ctype.element:
        return _holds_aligned_scalar(ctype.element)
    return not ctype.is_record or any(_holds_aligned_scalar(field.type) for field in ctype.fields)


def _is_expanded(ctype: CType) -> bool:
    """Clang passes this record as its members: scalars of whole words, whose sizes add up to its own."""
    members = [field.type for field in ctype.fields if field.bit_width is None]
    return (
        len(members) == len(ctype.fields)
        and all(
            not member.is_record and member.kind != "array" and member.size % 4 == 0 for member in members
        )
        and sum(member.size for member in members) == ctype.size <= 16
    )


def _in_words(size: int, registers: tuple[str, ...] | list[str]) -> list[Piece]:
    return [
        Piece(at, min(4, size - at), name) for at, name in zip(range(0, size, 4), registers, strict=False)
    ]


class _Call:
    def __init__(self, prototype: Prototype, abi: Abi) -> None:
        self.layout = Layout(prototype, abi)
        self.abi = abi
        self.msvc = abi.system == "windows" and not abi.mingw
        self.variadic = prototype.variadic
        self.convention = "cdecl" if prototype.variadic else prototype.convention
        self.regparm = 0 if prototype.variadic else prototype.regparm
        self.integers = list(_REGISTERS.get(self.convention, _REGPARM[: self.regparm]))
        self.vectors_used = {"mm": 0, "xmm": 0}

    def place_result(self, ctype: CType) -> None:
        layout = self.layout
        if ctype.kind == "vector" and ctype.size in _VECTOR_PREFIX:
            self._note_vector(ctype)
            layout.returns([Piece(0, ctype.size, f"{_VECTOR_PREFIX[ctype.size]}0")], "vector")
        elif (ctype.kind == "float" and ctype.size == 2) or (
            ctype.kind == "complex" and ctype.size == 4 and ctype.element and ctype.element.is_real
        ):
            layout.returns([Piece(0, ctype.size, "xmm0")], "half precision")
        elif ctype.kind == "float" and ctype.size <= 8 and self.abi.float_results == ("xmm0",):
            layout.returns([Piece(0, ctype.size, "xmm0")], "sseregparm: floating point")
        elif ctype.kind == "x87" or (ctype.kind == "float" and ctype.size <= 8):
            layout.returns([Piece(0, ctype.size, "st0")], "floating point: on top of the x87 stack")
        elif not ctype.is_record and ctype.size <= 8:
            reason = "fits one register" if ctype.size <= 4 else "8 bytes: low half in eax, high half in edx"
            layout.returns(_in_words(ctype.size, self.abi.integer_results), reason)
        elif not ctype.is_record:
            if ctype.kind == "float" and layout.prototype.regparm:
                layout.dispute("clang", f"ignores regparm for the hidden pointer to {ctype.spelling}")
            self._return_in_memory("larger than 8 bytes")
        elif self.abi.returns_small_records:
            self._place_small_record_result(ctype)
        else:
            self._return_in_memory("every struct and union is returned in memory")

    def _place_small_record_result(self, ctype: CType) -> None:
        layout, sole = self.layout, _sole_member(ctype)
        if any(part.kind == "vector" for part in ctype.parts()) and (
            ctype.size <= 8 or sole.kind == "vector"
        ):
            layout.dispute(
                "gcc clang", f"have no common rule for returning {ctype.spelling}, a wrapped vector"
            )
        if not self.msvc and sole.is_real != _sole_member(ctype, clang=True).is_real:
            layout.dispute("clang", f"returns {ctype.spelling} like the one real in it")
        if ctype.is_empty and self.msvc:
            layout.returns([], "empty: nothing returned")
        elif not self.msvc and (sole.kind == "x87" or (sole.kind == "float" and sole.size <= 8)):
            if sole.kind == "x87":
                layout.dispute("clang", f"returns {ctype.spelling} through a hidden pointer")
            register = "xmm0" if sole.size == 2 else "st0"
            who = "MinGW" if self.abi.mingw else "this system"
            reason = f"{who} returns a struct of one real like that real"
            layout.returns([Piece(0, ctype.size, register)], reason)
        elif _fits_registers(ctype):
            layout.returns(
                _in_words(ctype.size, self.abi.integer_results), "1, 2, 4 or 8 bytes: as an integer"
            )
        else:
            if ctype.is_empty:
                layout.dispute("clang", f"passes no hidden pointer for the empty {ctype.spelling}")
            odd_member = ctype.size in _REGISTER_SIZES
            self._return_in_memory(("a member is " if odd_member else "") + "not 1, 2, 4 or 8 bytes")

    def _return_in_memory(self, why: str) -> None:
        in_register = self.integers and (self.regparm or not self.msvc)
        if in_register and not self.regparm and not (self.abi.mingw and self.convention == "thiscall"):
            self.layout.dispute("clang", f"puts the hidden result pointer of {self.convention} on the stack")
        piece = Piece(0, 4, self.integers.pop(0)) if in_register else self.layout.push(4)
        reason = f"{why}: the caller passes a buffer, whose address comes back in eax"
        self.layout.returns([piece], reason, by_reference=True)

    def place_argument(self, parameter: Parameter) -> None:
        ctype, layout = parameter.type, self.layout
        if ctype.kind == "vector" and ctype.size in _VECTOR_PREFIX:
            self._place_vector(parameter)
        elif ctype.kind == "float" and ctype.size in (4, 8) and self._has_float_register():
            piece = Piece(0, ctype.size, self.abi.float_arguments[self.vectors_used["xmm"]])
            self.vectors_used["xmm"] += 1
            layout.passes(parameter, [piece], "sseregparm: one of the first three reals and vectors")
        elif ctype.size == 0:
            layout.passes(parameter, [], "empty: takes no register or slot")
        elif self.msvc and ctype.explicitly_aligned and ctype.alignment > 4 and not parameter.variadic:
            if ctype.is_flexible:
                layout.dispute("clang", f"copies {ctype.spelling}, which has a flexible array member")
            self._pass_pointer(parameter, "declared with more alignment than the stack has")
        elif pieces := self._take_registers(ctype):
            name = f"regparm({self.regparm})" if self.regparm else self.convention
            layout.passes(parameter, pieces, f"{name}: the next free register")
        else:
            self._push(parameter, self._why_stack(ctype))

    def _has_float_register(self) -> bool:
        return not self.variadic and self.vectors_used["xmm"] < len(self.abi.float_arguments)

    def _why_stack(self, ctype: CType) -> str:
        if self.convention not in _REGISTERS and not self.regparm:
            return "copied onto the stack" if ctype.is_record else "the next stack slot"
        if ctype.kind in ("signed", "unsigned", "pointer") and (ctype.size <= 4 or self.regparm):
            return "no argument register is left"
        return "does not qualify for a register"

    def _take_registers(self, ctype: CType) -> list[Piece]:
        """GCC counts off a register for every 4 bytes of integers and structs, even for those it pushes."""
        if not self.integers:
            return []
        word_sized = ctype.kind in ("signed", "unsigned", "pointer") and ctype.size <= 4
        if word_sized:
            return [Piece(0, ctype.size, self.integers.pop(0))]
        if self.convention == "thiscall" and not ctype.is_real:
            self.layout.dispute("clang", f"may put part of {ctype.spelling} in ecx, where `this` belongs")
        if self.msvc and not self.regparm:
            return []
        sole = _sole_member(ctype)
        counted = not (sole.is_real or sole.kind in ("complex", "vector"))
        if sole.kind == "vector":
            self.layout.dispute("gcc", f"may count {ctype.spelling}, a wrapped vector, as integers")
        clang_counts = self._clang_counts(ctype)
        if self.convention != "thiscall" and (counted != clang_counts or (self.msvc and ctype.is_record)):
            uses = "uses up" if clang_counts else "does not use up"
            self.layout.dispute("clang", f"{uses} argument registers for {ctype.spelling}")
        if not counted:
            return []
        words = round_up(ctype.size, 4) // 4
        taken, self.integers = self.integers[:words], self.integers[words:]
        return _in_words(ctype.size, taken) if self.regparm and len(taken) == words else []

    def _clang_counts(self, ctype: CType) -> bool:
        """Whether Clang uses up registers for a value that is no word-sized integer."""
        sole = _sole_member(ctype, clang=True)
        if ctype.is_flexible or (sole.kind == "float" and sole.size in (4, 8)):
            return False
        if self.convention != "fastcall":
            return True
        if ctype.is_record and ctype.size <= 4:
            return _is_expanded(ctype)
        return ctype.is_record or ctype.kind == "complex"

    def _place_vector(self, parameter: Parameter) -> None:
        ctype = parameter.type
        self._note_vector(ctype)
        bank = "mm" if ctype.size == 8 else "xmm"
        number = self.vectors_used[bank]
        self.vectors_used[bank] += 1
        if number < 3 and not self.variadic:
            piece = Piece(0, ctype.size, f"{_VECTOR_PREFIX[ctype.size]}{number}")
            self.layout.passes(parameter, [piece], "one of the first three vectors")
        elif number >= 3 and self.msvc:
            self._pass_pointer(parameter, "a vector after the first three")
        else:
            if self.abi.mingw:
                self.layout.dispute("clang", f"may pass {ctype.spelling} by pointer or 4-aligned")
            self._push(
                parameter, f"a vector {'in a variadic call' if self.variadic else 'after the first three'}"
            )

    def _note_vector(self, ctype: CType) -> None:
        self.layout.note_wide_vector(ctype)
        if ctype.size == 8:
            self.layout.dispute("clang", f"uses no MMX register for {ctype.spelling}")
        elif ctype.size == 16:
            self.layout.note(
                f"{ctype.spelling} is placed as with SSE; without it, compilers use other places."
            )

    def _pass_pointer(self, parameter: Parameter, why: str) -> None:
        piece = Piece(0, 4, self.integers.pop(0)) if self.integers else self.layout.push(4)
        self.layout.passes(parameter, [piece], f"{why}: a pointer to a copy", by_reference=True)

    def _push(self, parameter: Parameter, reason: str) -> None:
        ctype = parameter.type
        aligned = _holds_aligned_scalar(ctype) and not self.msvc
        if aligned and ctype.kind != "vector":
            self.layout.dispute("clang", f"may align {ctype.spelling} to only 4 bytes on the stack")
        if ctype.kind == "union" and len(ctype.fields) > 1 and _is_expanded(ctype):
            self.layout.dispute("clang", f"pushes {ctype.spelling} without its padding")
        piece = self.layout.push(ctype.size, ctype.alignment if aligned else 4)
        self.layout.passes(parameter, [piece], reason + f", {ctype.alignment}-aligned" * aligned)

    def callee_pops(self) -> int:
        if self.convention != "cdecl":
            return self.layout.stack
        result, stated = self.layout.result, self.abi.attributes
        pops_pointer = f"{POPS_POINTER}(1)" in stated or (
            self.abi.system != "windows" and f"{POPS_POINTER}(0)" not in stated
        )
        if not (pops_pointer and result and result.by_reference and result.pieces[0].stack is not None):
            return 0
        # A variadic regparm function takes the pointer on the stack, and leaves it there.
        return 0 if self.layout.prototype.regparm else 4


def classify(prototype: Prototype, abi: Abi) -> Signature:
    call = _Call(prototype, abi)
    layout = call.layout
    if prototype.result:
        call.place_result(prototype.result)
    for parameter in layout.named:
        call.place_argument(parameter)
    va_start = VaStart((), 0, layout.stack)
    for parameter in layout.unnamed:
        call.place_argument(parameter)
    convention = "regparm" if call.regparm and call.convention == "cdecl" else call.convention
    return layout.signature(va_start, convention=convention, pops=call.callee_pops())
