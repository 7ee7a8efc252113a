"""Reads the error messages of clang, GCC, the GNU assembler and NASM."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from callframe.errors import CallframeError, FileError
from callframe.load.program import SourceLine
from callframe.toolchain.lines import renaming
from callframe.toolchain.tools import Outcome, header_root

MOST_ERRORS = 1000
_PLACE = r"(.*?):(\d{1,9})(?::\d+)?"
_ERROR = rf"(?:{_PLACE}: |[^:]*: )?(?i:(?:fatal )?error|fatal): (.*)"
_EXPANDED = rf"{_PLACE}: +(?:note: while in macro|Info: macro invoked)"
_INCLUDED = rf"(?:In file included| +) from {_PLACE}[:,]$"


class BuildError(NamedTuple):
    message: str
    places: list[SourceLine]
    """Where it is, then the lines that used that macro or included that file, from the inside out."""


def errors_of(outcome: Outcome) -> list[BuildError]:
    """The errors of a failed run: at least one."""
    found: list[BuildError] = []
    includers: list[SourceLine] = []
    for line in re.sub(r"\x1b\[[\d;]*[mK]", "", outcome.messages).split("\n"):
        line = line[:2000]
        if included := re.match(_INCLUDED, line):
            includers.append(SourceLine(included[1], int(included[2])))
        elif error := re.match(_ERROR, line):
            place = [SourceLine(error[1], int(error[2]))] if error[1] and int(error[2]) else []
            found.append(BuildError(error[3].strip(), place + includers[::-1]))
            includers = []
        elif found and (expanded := re.match(_EXPANDED, line)):
            found[-1].places.append(SourceLine(expanded[1], int(expanded[2])))
    if found:
        return found
    ending = f"was ended by signal {-outcome.status}" if outcome.status < 0 else "failed"
    said = outcome.messages.strip().partition("\n")[0][:200]
    return [BuildError(f"the build {ending}" + (f": {said}" if said else ""), [])]


def build_errors(outcome: Outcome, path: str, name: str) -> CallframeError:
    """Every error, each at the innermost place that is the user's own. `name` was built from `path`."""
    own_line = renaming(path, name)
    found: list[FileError] = []
    for message, places in errors_of(outcome)[:MOST_ERRORS]:
        if found and message.startswith("too many errors"):
            break
        own = [place for place in places if not place.file.startswith((header_root(), "<"))]
        # A header reaches the compiler as it was saved, and the compiler quotes the line.
        if own and re.search(rf"(?m)^ *{own[0].line} \| .*(\xa0|<U\+00A0>)", outcome.messages):
            message += "; this line has a non-breaking space, so type a plain one"
        if own and own_line(own[0]).file != name:
            message += included_from([own_line(each) for each in own[:0:-1] if each.file != own[0].file])
        found.append(FileError(*own_line(own[0]), message) if own else FileError(name, None, message))
    return CallframeError.of(found)


def included_from(includers: Sequence[SourceLine]) -> str:
    """The end of a message about an included file. `includers` start with the line of the input."""
    places = ", from ".join(f"{each.file}:{each.line}" for each in reversed(includers))
    return f" (included from {places})" if includers else ""


def naming_the_input(error: CallframeError, name: str) -> CallframeError:
    """Several inputs may share the file in which an error lies, and only some of them fail."""
    return CallframeError.of(
        each
        if each.path in (name, None) or f" from {name}:" in each.message
        else each._replace(message=f"{each.message} (while building {name})")
        for each in error.errors
    )
