"""A few entries of a large binary can be answered for without analysing the rest of it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from callframe.analysis import Analysis
from callframe.arch.effects import Flow
from callframe.errors import CallframeError
from callframe.stack_use.firmware import may_create_tasks
from callframe.stack_use.model import DepthReport
from callframe.stack_use.pointers.image import is_followed
from callframe.stack_use.results import Question, answer
from callframe.stack_use.scratch_saves import may_save_scratch_registers, scratch_registers
from callframe.stack_use.trap_use import read_trap_use
from callframe.stack_use.unit import survey_from

_WORTH_IT = 1 << 18
"""Bytes of code."""


def answer_from_entries(analysis: Analysis, question: Question) -> DepthReport | None:
    """None where it takes every function: to match a name, to suggest one, to list candidates, or to find
    the handlers of traps."""
    facts, code = question.facts, analysis.code
    if sum(len(section.data) for section in code.sections) < _WORTH_IT or question.lenient:
        return None
    if facts.malformed or (facts.indirect and is_followed(code)):
        return None
    targets = (name for names in facts.indirect.values() for name in names)
    found = [analysis.find(name) for name in {*question.entries, *facts.entries, *facts.interrupts, *targets}]
    starts = [entry for each in found for entry in each]
    if not (question.entries or facts.entries) or not all(found) or not code.starts.issuperset(starts):
        return None
    if _may_take_traps(analysis) or may_create_tasks(analysis.program, facts.tasks):
        return None
    stops = {entry for name in facts.costs for entry in analysis.find(name)} & code.starts
    try:
        report = answer([survey_from(analysis, starts, stops)], question)
    except CallframeError:
        return None
    return None if any(each.kind == "indirect-call" for each in report.unknowns) else report


def _may_take_traps(analysis: Analysis) -> bool:
    """Whether a survey could find a handler or a vector. This decodes little, and analyses less."""
    code = analysis.code
    if code.cpu.traps.exceptions:
        return True
    for start, end in _suspect_ranges(analysis):
        for _, instruction in code.sweep(start, end):
            control = instruction.control
            if instruction.flow is Flow.INTERRUPT_RETURN or (control and control.register != "status"):
                return True
    scratch = scratch_registers(code, analysis.program.abi)
    for start in {*code.starts, *code.stored_code_addresses.values()}:
        if analysis.callees.declared(start) == "interrupt":
            return True
        if (
            may_save_scratch_registers(code, start, scratch)
            and read_trap_use(analysis.facts(start), code).sign
        ):
            return True
    return False


def _suspect_ranges(analysis: Analysis) -> Iterator[tuple[int, int]]:
    """From the start of a function up to the last bytes in it that may be such an instruction."""
    code, model = analysis.code, analysis.cpu.traps
    ends: dict[int, int] = {}
    for section in code.sections:
        for match in re.finditer(b"(?=%s)" % model.pattern, section.data):
            address = section.address + match.start()
            # Instructions of one length can be read from anywhere, whatever comes before them.
            ends[address if model.slot else code.extent(address)[0]] = address + 1
    yield from ends.items()
