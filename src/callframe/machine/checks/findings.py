"""Makes a finding of a rule's own words, and adds the values that the run really had."""

from __future__ import annotations

from dataclasses import replace

from callframe.findings import Finding
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Violation
from callframe.machine.guest.values import word_text
from callframe.rules.shared.model import Mark, Problem, Rule


def violation(guest: Guest, rule: Rule, problem: Problem, values: str = "") -> Violation:
    """The marks are at linked addresses. Of two marks on one instruction, the cause is kept."""
    kept: dict[int, Mark] = {}
    for mark in problem.marks:
        if mark.address not in kept or mark.role == "cause":
            kept[mark.address] = mark
    steps = tuple(
        replace(guest.code.step(each.address, each.label), role=each.role) for each in kept.values()
    )
    place = next(step for step in steps if step.role == "cause")
    message = f"{problem.message}; {values}" if values else problem.message
    severity, remedy, subject = problem.severity or rule.severity, problem.remedy, problem.subject
    finding = Finding(
        rule.name, severity, place.address, place.line, message, place.file, remedy, subject, steps
    )
    return Violation(finding, guest.functions.around(problem.cause))


def register_text(guest: Guest, name: str, snapshot: bytes | None = None) -> str:
    cpu = guest.cpu
    bits = cpu.get(name) if snapshot is None else cpu.value_in(snapshot, name)
    return f"{bits:#x}" if name in cpu.floats else word_text(guest, bits, guest.abi.word)


def code_text(guest: Guest, address: int) -> str:
    """Where a jump to this address would go."""
    place = guest.image.line_at(address)
    if not guest.image.is_code(address):
        return f"{address:#x}"
    return (
        f"line {place.line} of {guest.functions.around(address)}" if place else guest.image.name_of(address)
    )
