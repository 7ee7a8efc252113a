"""Puts the loss of a preserved register on the local function that was meant to keep it.

A local helper may change preserved registers, and its callers then answer for them. But one that saves some
of them and forgets another has no convention of its own: the fault is there, not many calls further up.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from callframe.analysis import Analysis
from callframe.analysis.domain.facts import Access, Call, Exit, Facts
from callframe.analysis.domain.values import entry_register
from callframe.findings import Finding, FunctionReport
from callframe.rules.engine.reporter import verdict

_RULE = "callee-saved"


def _changes(facts: Facts, register: int) -> bool:
    return any(each.writes(register) for block in facts.blocks for each in block.instructions)


def _writers(analysis: Analysis, entry: int, register: int) -> Iterator[Facts]:
    """The local functions under this one from which the loss comes up."""
    seen, work = {entry}, [entry]
    while work:
        facts = analysis.facts(work.pop())
        if facts.entry != entry and _changes(facts, register):
            yield facts
        for call in facts.events(Call):
            callee = call.callee
            if callee.entry is not None and callee.entry not in seen and register not in callee.summary.kept:
                seen.add(callee.entry)
                work.append(callee.entry)


def _saves_others(analysis: Analysis, facts: Facts, register: int) -> bool:
    """It saves more registers of the same kind than it forgets."""
    convention, general = analysis.callees.convention(facts.abi), analysis.cpu.general
    kin = {each for each in convention.preserved if (each in general) == (register in general)}
    saved = {entry_register(each.value) for each in facts.events(Access) if each.action in ("write", "push")}
    lost = {
        each
        for each in kin
        for leaving in facts.events(Exit)
        if leaving.state.registers[each] != convention.entry[each]
    }
    return len(saved & kin) > len(lost - saved)


def _registers(analysis: Analysis, finding: Finding) -> list[int]:
    names = finding.subject.replace(" and ", ", ").split(", ")
    return [analysis.cpu.number(name) for name in names if name in analysis.cpu.lanes]


def _culprits(analysis: Analysis, entry: int, finding: Finding) -> list[int]:
    """The functions under this one that forgot a save; none if the loss is this function's to prevent."""
    registers = _registers(analysis, finding)
    if any(_changes(analysis.facts(entry), register) for register in registers):
        return []
    writers = [(facts, register) for register in registers for facts in _writers(analysis, entry, register)]
    if not all(_saves_others(analysis, facts, register) for facts, register in writers):
        return []
    return list(dict.fromkeys(facts.entry for facts, _ in writers))


def _charged(report: FunctionReport, as_owing: FunctionReport) -> FunctionReport:
    owed = tuple(each for each in as_owing.findings if each.rule == _RULE)
    others = tuple(each for each in report.findings if each.rule != _RULE)
    return replace(as_owing, findings=owed + others)


def _cleared(report: FunctionReport, finding: Finding, culprits: str) -> FunctionReport:
    rest = tuple(each for each in report.findings if each is not finding)
    return replace(
        report,
        findings=rest,
        verdict=verdict(rest, in_doubt=report.reason is not None),
        assumptions=(*report.assumptions, f"{finding.subject} is mended in {culprits}"),
    )


def move_blame(
    analysis: Analysis, reports: dict[int, FunctionReport], judge_as_owing: Callable[[int], FunctionReport]
) -> None:
    for entry, report in list(reports.items()):
        for finding in [each for each in report.findings if each.rule == _RULE]:
            culprits = _culprits(analysis, entry, finding)
            if culprits and all(each in reports for each in culprits):
                for culprit in culprits:
                    reports[culprit] = _charged(reports[culprit], judge_as_owing(culprit))
                names = ", ".join(dict.fromkeys(map(analysis.code.label, culprits)))
                reports[entry] = _cleared(reports[entry], finding, names)
