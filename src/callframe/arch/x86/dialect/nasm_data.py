"""Labels in a NASM code section under which there is only data, also where a macro has put it there."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import pairwise

from callframe.arch import cpu_for
from callframe.arch.effects import Flow
from callframe.load.program import Program, Section

_LONGEST = 64
_DATA = re.compile(r"(?i)\s*(?:\S+:\s*)?(?:times\s.*\s)?(?:d[bwdq]|alignb?)\b")
_LEAVES = (Flow.RETURN, Flow.JUMP, Flow.CALL, Flow.TRAP)


def with_data_labels(program: Program) -> Program:
    """A routine that is spelled in bytes ends in a return or a jump, and stays a routine."""
    data: set[int] = set()
    for section in (each for each in program.sections if each.executable):
        end = section.address + len(section.data)
        starts = sorted({each.address for each in program.symbols if section.address <= each.address < end})
        labels = {each.address for each in program.symbols if each.kind == "label" and each.exported}
        spans = (span for span in pairwise((*starts, end)) if span[0] in labels)
        data.update(start for start, stop in spans if _is_data(program, section, start, stop))
    symbols = [
        each._replace(kind="object") if each.address in data and each.kind == "label" else each
        for each in program.symbols
    ]
    return replace(program, symbols=symbols) if data else program


def _is_data(program: Program, section: Section, start: int, end: int) -> bool:
    if end - start > _LONGEST or program.expansion_at is None:
        return False
    code = section.data[start - section.address : end - section.address]
    if any(each.flow in _LEAVES for each in cpu_for(program.abi).decoder(code).straight(0, len(code))):
        return False
    chains = map(program.expansion_at, range(start, end))
    return all(chain and _DATA.match(chain[-1].source or "") for chain in chains)
