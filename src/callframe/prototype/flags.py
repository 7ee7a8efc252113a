"""What compiler flags mean for prototypes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from callframe.abi import Abi
from callframe.abi.ctype import Prototype
from callframe.abi.neighbours import other_convention

_WITH_VALUE = ("-I", "-D", "-U", "-include", "-imacros", "-isystem", "-iquote", "-idirafter")
_FOR_PARSING = re.compile(
    r"-[IDU].|-i(system|quote|dirafter).|-ansi$|-pthread$|-std=(c|gnu)(89|90|99|11|17|18|2x)$|-O[0-3sgz]?$"
    r"|-f(no-)?((un)?signed-char|short-enums|short-wchar|pack-struct(=\d+)?|ms-extensions|freestanding)$"
    r"|-m(long-double-\d+|align-double|(no-)?ms-bitfields|rtd|avx2?|avx512(f|vl|bw|dq)|s?sse[2-4]?)$"
    r"|-m(arch|cpu|fpu)=."
)
_MOVE_FLOATS = re.compile(
    r"-m(soft-float|general-regs-only|sseregparm|no-(sse2?|mmx|80387|x87|fp-ret-in-387)"
    r"|(96|128)bit-long-double|vect8-ret-in-mem)"
)
_NO_VECTORS = ("-mno-sse", "-mgeneral-regs-only")
_MOVE_RECORDS = ("-freg-struct-return", "-fpcc-struct-return")
_MOVE_ALL = ("-miamcu", "-m16", "-mx32", "-mabi=apcs-gnu", "-mabi=atpcs", "-mbig-endian")


def parsing_flags(flags: Iterable[str]) -> tuple[str, ...]:
    """The flags that change what a declaration means. libclang may not know the others."""
    kept: list[str] = []
    words = iter(flags)
    for word in words:
        if word in _WITH_VALUE:
            kept += [word, next(words, "")]
        elif re.fullmatch(r"-std=(c|gnu)(23|2y)", word):
            kept.append(word[:-2] + "2x")
        elif _FOR_PARSING.match(word):
            kept.append(word)
    return tuple(kept)


class Switches(NamedTuple):
    """The flags that change the convention of a whole file."""

    regparm: int = 0
    floats_moved: str | None = None
    records_moved: str | None = None
    all_moved: str | None = None
    has_vectors: bool = True

    def objection(self, prototype: Prototype) -> str | None:
        """A flag under which `prototype` may not follow its ABI."""
        if self.records_moved and prototype.result and prototype.result.is_record:
            return self.records_moved
        if self.floats_moved and (
            prototype.variadic  # Without SSE, nobody sets AL or saves vector registers.
            or any(part.is_real or part.kind == "vector" for part in prototype.parts())
        ):
            return self.floats_moved
        return self.all_moved


def switches_in(flags: Iterable[str], abi: Abi) -> Switches:
    switches = Switches()
    other = other_convention(abi)
    for flag in flags:
        if flag in _NO_VECTORS:
            switches = switches._replace(has_vectors=False)
        if regparm := re.fullmatch(r"-mregparm=([0-3])", flag):
            switches = switches._replace(regparm=int(regparm[1]))
        elif _MOVE_FLOATS.fullmatch(flag):
            switches = switches._replace(floats_moved=flag)
        elif flag in _MOVE_RECORDS:
            switches = switches._replace(records_moved=flag)
        elif flag in _MOVE_ALL or (other and flag == other.flag):
            switches = switches._replace(all_moved=flag)
    return switches
