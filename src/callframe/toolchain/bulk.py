"""Stops a few lines of assembly from asking for more than there is time or memory for.

The guards are directives, so the assembler itself decides whether they are reached.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from callframe.toolchain.arithmetic import constants_of, value_of
from callframe.toolchain.rewrite.data import REPEATED_CODE_BYTES
from callframe.toolchain.statements import ASSIGNMENTS, Statement, in_context, macro_names, split_operands
from callframe.toolchain.tools import OUTPUT_BYTES

DEEPEST_MACRO = 100
"""As in GNU as."""
MOST_REPETITIONS = 8 << 20
TOO_MUCH_CODE = f"it repeats more than the limit of {REPEATED_CODE_BYTES >> 20} MiB in its code"
TOO_MANY_REPETITIONS = f"it repeats more than the limit of {MOST_REPETITIONS:,} times"
TOO_MUCH_DATA = f"it repeats or reserves more than the limit of {OUTPUT_BYTES >> 20} MiB"

_MOST_EXPANDED = 3_000_000
_TOO_MANY_LINES = f"its macros expand to more than the limit of {_MOST_EXPANDED:,} lines"
REFUSALS = (TOO_MUCH_CODE, TOO_MANY_REPETITIONS, TOO_MUCH_DATA, _TOO_MANY_LINES)

_LINES = ".Lcallframe_lines"
_GUARD_LINES = 16
"""What one use of a macro costs besides its body, in lines."""
_RECURSION_LINES = 64
"""What it costs to use itself: its arguments grow at each level."""
_REPEATS = (".rept", ".rep")
_RESERVES = (".fill", ".space", ".skip", ".zero", ".nops", ".org")
_ZEROS = r"bss|nobits|noinit"


def limit_passed(error: str) -> str | None:
    """The message for an error of the assembler that ends its work."""
    if re.match(r"macros (?:cannot be nested|nested too deeply)", error):
        return f"its macros are nested deeper than the limit of {DEEPEST_MACRO} levels"
    return error if error in REFUSALS else None


def with_guards(statements: Sequence[Statement]) -> list[Statement]:
    if not any(each.word in (*_REPEATS, *_RESERVES, ".macro") for each in statements):
        return list(statements)
    assigned = (each.operands.partition(",") for each in statements if each.word in ASSIGNMENTS)
    constants = constants_of([(name.strip(), value) for name, _, value in assigned])
    lengths = _macro_lengths(statements, constants)
    result = [statements[0].becomes(".set", f"{_LINES}, 0")] if lengths else []
    counts: list[list[str]] = [[]]
    """For each open block, the counts of the repetitions that surely repeat it."""
    reserves_nothing = False
    for index, (each, context) in enumerate(in_context(statements)):
        word = each.word
        if word in (".text", ".data", ".bss", ".section", ".pushsection"):
            reserves_nothing = re.search(_ZEROS, str(each)) is not None
        elif word in (".popsection", ".previous"):
            reserves_nothing = True  # For all that is known here.
        if word in _REPEATS:
            counts.append([*counts[-1], f"({each.operands})"])
            code = context.executable
            limit, why = (
                (REPEATED_CODE_BYTES, TOO_MUCH_CODE) if code else (MOST_REPETITIONS, TOO_MANY_REPETITIONS)
            )
            product = "*".join(counts[-1])
            if each.operands and not 0 < (value_of(product, {}) or 0) <= limit:
                result += _stop_if(each, f"({product}) > {limit}", why)
        elif word.startswith((".if", ".irp")) or word == ".macro":
            counts.append(counts[-1] if word.startswith(".irp") else [])
        elif word in (".endr", ".endif", ".endm", ".endmacro") and len(counts) > 1:
            counts.pop()
        elif word in _RESERVES and not reserves_nothing and _size(each, constants) > OUTPUT_BYTES:
            result += _stop_if(each, "1", TOO_MUCH_DATA)
        result.append(each)
        if index in lengths:
            result.append(each.becomes(".set", f"{_LINES}, {_LINES} + {lengths[index]}"))
            result += _stop_if(each, f"{_LINES} > {_MOST_EXPANDED}", _TOO_MANY_LINES)
    return result


def _stop_if(statement: Statement, condition: str, why: str) -> list[Statement]:
    ending = [statement.refused(why), statement.becomes(".end")]
    return [statement.becomes(".if", condition), *ending, statement.becomes(".endif")]


def _size(statement: Statement, constants: Mapping[str, int]) -> int:
    count, *rest = split_operands(statement.operands) or [""]
    unit = value_of(rest[0], constants) if statement.word == ".fill" and rest else 1
    return (value_of(count, constants) or 0) * min(unit or 0, 8)


def _macro_lengths(statements: Sequence[Statement], constants: Mapping[str, int]) -> dict[int, int]:
    """By the index of each `.macro`, about how many lines one use of it makes."""
    lengths: dict[int, int] = {}
    opened: list[int] = []
    conditions = 0
    for index, each in enumerate(statements):
        conditions += each.word.startswith(".if") - (each.word == ".endif")
        if each.word == ".macro":
            opened.append(index)
            lengths[index] = _GUARD_LINES
        elif each.word in (".endm", ".endmacro"):
            del opened[-1:]
        elif opened and each.word in macro_names([statements[opened[-1]]]):
            lengths[opened[-1]] += _RECURSION_LINES
        elif opened and not conditions:
            repeats = value_of(each.operands, constants) if each.word in _REPEATS else 1
            lengths[opened[-1]] += min(max(repeats or 1, 1), REPEATED_CODE_BYTES)
    return lengths
