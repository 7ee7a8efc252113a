"""Finds the dialect of a CPU, and tells from registers and mnemonics which CPU a text is written for."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from callframe.arch import ARCHITECTURES, architecture, part, unsupported
from callframe.errors import CallframeError
from callframe.toolchain.dialect import Dialect
from callframe.wording import listed

if TYPE_CHECKING:
    from callframe.toolchain.lexer import Line

_ENOUGH_LINES = 2000
_SURE = 8


def dialect_of(cpu: str) -> Dialect:
    dialect: Dialect = part(cpu, "dialect").DIALECT
    return dialect


def all_dialects() -> dict[str, Dialect]:
    """In the order of `ARCHITECTURES`, by the first CPU of each that has one."""
    found = {}
    for each in ARCHITECTURES:
        with suppress(CallframeError):
            found[each.cpus[0]] = dialect_of(each.cpus[0])
    return found


def written_for(lines: Sequence[Line], default: str) -> str:
    """The CPU with the most evidence. A line counts for the first that it fits, unsupported ones first."""
    dialects = all_dialects()
    evidence = [(cpu, *each) for cpu, each in unsupported.EVIDENCE.items()]
    evidence += [(cpu, each.SURE_EVIDENCE, _SURE) for cpu, each in dialects.items()]
    evidence += [(cpu, each.EVIDENCE, 1) for cpu, each in dialects.items()]
    groups = {f"cpu{index}": each for index, each in enumerate(evidence)}
    choices = "|".join(f"(?P<{group}>{pattern})" for group, (_, pattern, _) in groups.items())
    sign = re.compile(rf"(?:[\w.$@]++:\s*+)*+(?:{choices})")
    votes: Counter[str] = Counter()
    for most_parts in (1, None):  # What follows a `;` may be prose, so it only counts if nothing else does.
        for line in lines:
            for text in line.parts[:most_parts]:
                is_code = '"' not in text or text.startswith(".attribute")
                if is_code and (found := sign.match(text[:200].lower())):
                    cpu, _, weight = groups[str(found.lastgroup)]
                    votes[cpu] += weight
            if votes.total() >= _ENOUGH_LINES:
                break
        if votes:
            break
    cpu = max(votes, key=votes.__getitem__, default=default)
    if cpu in unsupported.EVIDENCE:
        known = listed(architecture(each).title for each in dialects)
        raise CallframeError(f"this looks like {cpu} assembly; callframe reads {known}", lines[0].place.file)
    return cpu
