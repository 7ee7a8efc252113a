"""How MSVC lays out a linked 32-bit Windows image, in which no table says where a function starts or ends."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.code.view import Code

_LONGEST_SWITCH = 1 << 16
_FUNCTION_ALIGNMENT = 16


def _applies(code: Code) -> bool:
    return code.program.abi.exceptions_on_stack and code.program.kind != "object"


def parts_of_switches(code: Code) -> Iterator[int]:
    """A function is followed by a table of its cases, and often by one of indexes into that. Objects too."""
    stored, word = code.stored_code_addresses if code.program.abi.exceptions_on_stack else {}, code.cpu.word
    for place, target in stored.items():
        if abs(place - target) < _LONGEST_SWITCH and code.is_code(place):
            is_case = target < place and (place - word in stored or place + word in stored)
            is_index_table = target - word in stored and code.read(target, 1) == 0
            if is_case or is_index_table:
                yield target


def likeliest_starts(code: Code, candidates: set[int]) -> set[int]:
    """Many candidates are cases of a switch. Its function is aligned and, if tried first, covers them."""
    aligned = {each for each in candidates if each % _FUNCTION_ALIGNMENT == 0}
    return aligned if aligned and _applies(code) else candidates


def marks_as_final(code: Code, call: int) -> bool:
    """Without optimisation, a `nop` stands where the caller would tidy up if the callee could return."""
    if not _applies(code) or code.stated_extent(call):
        return False
    after = code.at(call + code.instructions[call].size)
    return after is not None and after.padding
