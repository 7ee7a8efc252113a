"""Asks `check` about something that has just happened, where one path cannot tell a fault from an idiom."""

from __future__ import annotations

from dataclasses import replace

from callframe.findings import FileReport, Finding
from callframe.load.program import Program
from callframe.machine.checks.reporter import Reporter
from callframe.machine.guest.calls import Suspicion
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.segments import BlockSegment
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Violation
from callframe.machine.guest.values import word_text
from callframe.settings import Settings


class SecondOpinion:
    def __init__(self, guest: Guest, reporter: Reporter) -> None:
        self._guest = guest
        self._reporter = reporter
        self._answers: dict[tuple[str, int], list[tuple[Finding, str]]] = {}

    def about(self, rule: str, instruction: Decoded) -> list[tuple[Finding, str]]:
        """The findings in which this instruction has a part, each with its function."""
        key = (rule, instruction.address)
        if key not in self._answers:
            printed = self._guest.image.printed(instruction.address)
            self._answers[key] = [
                (finding, function)
                for finding, function in self.in_unit(rule, instruction)
                if printed in (finding.address, *(step.address for step in finding.steps))
            ]
        return self._answers[key]

    def blaming(self, rule: str, instruction: Decoded) -> list[tuple[Finding, str]]:
        found = self.about(rule, instruction)
        return [each for each in found if each[0].address == self._guest.image.printed(instruction.address)]

    def report(self, finding: Finding, function: str, values: str = "") -> None:
        message = f"{finding.message}; {values}" if values else finding.message
        found = Violation(replace(finding, message=message, repeats=()), function)
        self._reporter.report(finding.rule, lambda _: found)

    def suspect(self, finding: Finding, function: str, instruction: Decoded, register: str | None) -> None:
        """Report it if the activation that is about to run `instruction` comes to where it shows."""
        frame = self._guest.calls.top
        shown = next((step.address for step in finding.steps if step.role == "exposure"), finding.address)
        address = instruction.address + shown - self._guest.image.printed(instruction.address)
        frame.suspicions = (frame.suspicions or {}) | {address: Suspicion(finding, function, register)}

    def confirm(self, segment: BlockSegment) -> None:
        suspicions = self._guest.calls.top.suspicions or {}
        for instruction in (each for each in segment.instructions if each.address in suspicions):
            finding, function, name = suspicions[instruction.address]
            self._reporter.split_before(instruction, segment, finding.rule)
            self.report(finding, function, self.holding(name))

    def holding(self, name: str | None) -> str:
        guest = self._guest
        if name is None or name not in guest.cpu.integers:
            return ""
        return f"{name} holds {word_text(guest, guest.cpu.get(name), guest.abi.word)}"

    def in_unit(self, rule: str, instruction: Decoded) -> list[tuple[Finding, str]]:
        """All the findings in the file that has this instruction."""
        placed = self._guest.image.placed_at(instruction.address)
        return self.in_file(rule, placed.unit) if placed else []

    def in_file(self, rule: str, unit: Program, along_with: str | None = None) -> list[tuple[Finding, str]]:
        """`along_with` names a rule whose check includes this one, and has been made already."""
        if rule not in self._reporter.rules:
            return []
        return [
            (finding, function.name)
            for function in self._checked(unit, along_with or rule).functions
            for first in function.findings
            for finding in (first, *first.repeats)
            if finding.rule == rule
        ]

    def _checked(self, unit: Program, rule: str) -> FileReport:
        image, plan = self._guest.image, self._guest.plan
        index = next(index for index, each in enumerate(image.units) if each is unit)
        if (index, rule) not in image.checked:
            from callframe.rules.engine.whole_program import check_program

            declared = plan.declarations
            signatures = dict(declared.signatures[index]) if index < len(declared.signatures) else {}
            signatures |= {name: image.abi.classify(each) for name, each in declared.stated.items()}
            settings = Settings(
                "course" if plan.course else "default",
                conventions=declared.conventions,
                signatures=signatures,
            )
            # Without these two, a rule would not know that it only sees what follows from a broken return.
            rules = [rule, "stack-balance", "return-address"] if rule != "stale-register" else [rule]
            rules += ["control-flow", "unset-register"] * (rule == "slip")
            image.checked[index, rule] = check_program(
                unit, settings, rules, syntax="intel" if plan.intel else None
            )
        return image.checked[index, rule]
