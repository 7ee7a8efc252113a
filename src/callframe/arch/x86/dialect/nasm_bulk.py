"""Finds the `times` and nested `%rep` that NASM would work at for minutes."""

from __future__ import annotations

import re
from collections.abc import Mapping

from callframe.toolchain.arithmetic import constants_of, value_of
from callframe.toolchain.bulk import MOST_REPETITIONS, TOO_MANY_REPETITIONS, TOO_MUCH_DATA
from callframe.toolchain.tools import OUTPUT_BYTES

_DEFINITION = r"(?im)^[ \t]*(?:%x?(?:define|assign)[ \t]+(\w+)|(\w+):?[ \t]+equ)[ \t]+([^;\n]+)"
_REPEAT = re.compile(r"(?i)\s*(?:[\w.$@?]+:?\s+)??(%rep|times|res[bwdq])\s+([^;]+)")
_UNITS = {"resb": 1, "resw": 2, "resd": 4, "resq": 8}


def with_stops(text: str, defines: list[tuple[str, str]]) -> str | None:
    """The text with `%fatal` for each such line, which tells whether NASM reaches it. None if it has none."""
    defined = [(macro or label, value) for macro, label, value in re.findall(_DEFINITION, text)]
    constants = constants_of([*defines, *defined])
    lines = text.split("\n")
    counts = [1]
    """For each open block, how often it is surely repeated."""
    in_bss = False
    for index, line in enumerate(lines):
        word = line.lstrip(" \t[").lower()
        if word.startswith(("section", "segment", "absolute", "struc")):
            in_bss = re.search(r"bss|nobits|^absolute|^struc", word) is not None
        elif re.match(r"%(?:if|[ir]{0,2}macro)", word):
            counts.append(1)
        elif word.startswith(("%endif", "%endm", "%endrep")):
            counts = counts[:-1] or [1]
        elif word.startswith("%exitrep"):
            counts = [1] * len(counts)
        elif found := _REPEAT.match(line):
            kind, count = found[1].lower(), counts[-1] * _leading_value(found[2], constants)
            if kind == "%rep":
                # A loop that is left early may name any count.
                counts.append(1 if "%exitrep" in text else count)
            if kind in _UNITS and not in_bss and count * _UNITS[kind] > OUTPUT_BYTES:
                lines[index] = f"%fatal {TOO_MUCH_DATA}"
            elif kind not in _UNITS and count > MOST_REPETITIONS:
                lines[index] = f'%fatal "{TOO_MANY_REPETITIONS}"'
    stopped = "\n".join(lines)
    return None if stopped == text else stopped


def may_hide_bulk(text: str) -> bool:
    """Whether a large number may reach a `times` by way of a macro, which only preprocessing shows."""
    large = r"(?m)^[^;\n]*?(?:\b[1-9]\d{7,}\b|\b1 ?<< ?(?:2[4-9]|[3-6]\d)\b)"
    is_data = re.compile(r"(?i)\b(?:d[dq]|mov\w*|cmp|and|x?or|test|imul|add|sub)\s")
    return bool(re.search(r"(?i)\btimes\s+[(%a-z_]", text)) and any(
        not is_data.search(found[0]) for found in re.finditer(large, text)
    )


def _leading_value(operands: str, constants: Mapping[str, int]) -> int:
    """In `times 4 * N nop`, the count ends where two words meet."""
    count = re.split(r"(?<=[\w)])\s+(?=[A-Za-z_])", operands, maxsplit=1)[0]
    return max(value_of(count, constants) or 1, 1)
