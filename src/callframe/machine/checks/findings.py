"""Words a broken rule as `check` does, and adds the values that the run really had."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, NamedTuple

from callframe.findings import Finding, Severity
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Violation
from callframe.machine.guest.values import word_text


class Mark(NamedTuple):
    role: Literal["cause", "exposure", "context"]
    address: int
    """In the linked program."""
    label: str


def cause(instruction: Decoded, label: str) -> Mark:
    return Mark("cause", instruction.address, label)


def context(instruction: Decoded, label: str) -> Mark:
    return Mark("context", instruction.address, label)


def exposure(instruction: Decoded, label: str) -> Mark:
    return Mark("exposure", instruction.address, label)


def violation(
    guest: Guest,
    rule: str,
    subject: str,
    claim: str,
    values: str,
    remedy: str,
    *marks: Mark | None,
    severity: Severity = "error",
) -> Violation:
    """It is placed at the mark that is its cause. Of two marks on one instruction, the cause is kept."""
    kept: dict[int, Mark] = {}
    for mark in marks:
        if mark and (mark.address not in kept or mark.role == "cause"):
            kept[mark.address] = mark
    steps = tuple(
        replace(guest.code.step(each.address, each.label), role=each.role) for each in kept.values()
    )
    place = next(step for step in steps if step.role == "cause")
    address = next(mark.address for mark in kept.values() if mark.role == "cause")
    message = f"{claim}; {values}" if values else claim
    finding = Finding(rule, severity, place.address, place.line, message, place.file, remedy, subject, steps)
    return Violation(finding, guest.functions.around(address))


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
