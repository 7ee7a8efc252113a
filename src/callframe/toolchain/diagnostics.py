"""Reads the error messages of clang, GCC, the GNU assembler and NASM."""

from __future__ import annotations

import re
from typing import NamedTuple

from callframe.load.program import SourceLine
from callframe.toolchain.tools import Outcome
from callframe.wording import counted

_PLACE = r"(.*?):(\d{1,9})(?::\d+)?"
_ERROR = rf"(?:{_PLACE}: |[^:]*: )?(?i:(?:fatal )?error|fatal): (.*)"
_EXPANDED = rf"{_PLACE}: +(?:note: while in macro|Info: macro invoked)"
_INCLUDED = rf"(?:In file included| +) from {_PLACE}[:,]$"


class Complaint(NamedTuple):
    message: str
    places: list[SourceLine]
    """Where it is, then the lines that used that macro or included that file, from the inside out."""


def complaints(outcome: Outcome) -> list[Complaint]:
    """The errors of a failed run: at least one."""
    found: list[Complaint] = []
    includers: list[SourceLine] = []
    for line in re.sub(r"\x1b\[[\d;]*[mK]", "", outcome.messages).split("\n"):
        line = line[:2000]
        if included := re.match(_INCLUDED, line):
            includers.append(SourceLine(included[1], int(included[2])))
        elif error := re.match(_ERROR, line):
            place = [SourceLine(error[1], int(error[2]))] if error[1] and int(error[2]) else []
            found.append(Complaint(error[3].strip(), place + includers[::-1]))
            includers = []
        elif found and (expanded := re.match(_EXPANDED, line)):
            found[-1].places.append(SourceLine(expanded[1], int(expanded[2])))
    if found:
        return found
    ending = f"was ended by signal {-outcome.status}" if outcome.status < 0 else "failed"
    said = outcome.messages.strip().partition("\n")[0][:200]
    return [Complaint(f"the build {ending}" + (f": {said}" if said else ""), [])]


def and_more(errors: int) -> str:
    """What follows the first of so many errors."""
    return f" (and {counted(errors - 1, 'more error')})" if errors > 1 else ""
