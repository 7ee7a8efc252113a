"""Students' mistakes with labels and registers. Only the whole text shows intent, so `check` is asked."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import reduce
from operator import or_

from callframe.findings import Finding
from callframe.load.program import Program
from callframe.machine.checks.reporter import Reporter, body
from callframe.machine.checks.second_opinion import SecondOpinion
from callframe.machine.guest.calls import Activation
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.segments import BlockSegment
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Violation

_FLOW, _UNSET, _SAVED = "control-flow", "unset-register", "callee-saved"
_SLIP = "slip"
_AT_EXITS = (_SAVED, "return-address", "stack-balance")
_MOST_PADDING = 32


class Exercises:
    def __init__(
        self, guest: Guest, reporter: Reporter, opinion: SecondOpinion, units: list[Program]
    ) -> None:
        self._guest = guest
        self._reporter = reporter
        self._opinion = opinion
        self._units = {id(unit) for unit in units}
        reporter.reword = self._with_its_slip
        self.entries = guest.code.entries
        self.entries.update(each for each in guest.functions.starts if self.covers(each))
        for placed in guest.image.placed:
            if placed.executable and id(placed.unit) in self._units:
                decoder = guest.code.decoder_of(placed)
                called = (placed.start + target for _, target in decoder.direct_calls())
                self.entries.update(each for each in called if each in guest.image.symbols)
        counter = guest.abi.integer_results[:1] if guest.abi.vector_count else ()
        self._followed = set(guest.cpu.bit).difference(counter)
        self._slips = self._find_slips(units)
        guest.code.slips.update(self._slips)
        self.cleared: set[int] = set()
        """The transfers that are known to be no mistake."""
        self._sound: set[int] = set()
        """The returns at which `check` finds every preserved register intact."""
        abi, cpu = guest.abi, guest.cpu
        roles = guest.functions.convention(abi)
        self._arguments = roles.arguments
        self._starts_at_zero = (
            cpu.has_course_simulators and guest.plan.course and guest.plan.start.arguments is None
        )
        """The simulators promise that, so the program's entry may count on it."""
        if _UNSET in reporter.rules:
            # An argument that nothing has set since the program began may have been put in another register.
            not_given = roles.arguments if guest.plan.start.arguments is None else 0
            guest.calls.unset = (roles.volatile | roles.preserved) & ~roles.arguments & ~cpu.mask(
                counter
            ) | not_given

    def _find_slips(self, units: list[Program]) -> dict[int, tuple[Finding, str]]:
        """By their addresses in this run. Many do their harm in silence, so they are asked for first."""
        image, found = self._guest.image, {}
        for unit in units:
            unset = self._opinion.in_file(_UNSET, unit, _SLIP) if _SLIP in self._reporter.rules else []
            # The run follows no slots, nor the register that may count a call's vectors.
            slots = [each for each in unset if each[0].subject not in self._followed]
            for finding, function in (*self._opinion.in_file(_SLIP, unit), *slots):
                for placed in (each for each in image.placed if each.unit is unit and each.executable):
                    address = placed.start + finding.address - image.printed(placed.start)
                    line = image.line_at(address) if placed.start <= address < placed.end else None
                    if line and line.line == finding.line:
                        found[address] = finding, function
        return found

    def arrives(self, instruction: Decoded) -> None:
        """A slip holds on every path to its instruction, so it is enough that the run has come there."""
        self._opinion.report(*self._slips[instruction.address])

    def covers(self, address: int) -> bool:
        placed = self._guest.image.placed_at(address)
        return placed is not None and id(placed.unit) in self._units

    def transfer(self, instruction: Decoded, target: int) -> None:
        """A call, jump or branch has just run."""
        image, following = self._guest.image, instruction.end
        if instruction.flow == "branch" and following in self.entries:
            if target == following != instruction.target:
                self.falls(instruction)
            return
        if instruction.flow == "call" and self._is_meant_as_return(instruction, target):
            self._reporter.report(_FLOW, body.call_for_return, instruction)
        # Nothing can come to code with no label, and a label after a call is often the way out of a loop.
        has_label = following in image.symbols or not image.is_code(following)
        is_odd = has_label if instruction.flow == "call" else instruction.flow == "jump" and not has_label
        if is_odd and instruction.target is not None and self.covers(instruction.address):
            for finding, function in self._opinion.blaming(_FLOW, instruction):
                if finding.subject in self._names(target):
                    self._opinion.report(finding, function)
        is_to_caller = instruction.flow != "call" and target == self._guest.calls.top.return_address
        if is_to_caller or (is_odd and instruction.flow == "jump" and instruction.target is None):
            for finding, function in self._opinion.blaming(_FLOW, instruction):
                self._opinion.report(finding, function)
        self.cleared.add(instruction.address)

    def _is_meant_as_return(self, call: Decoded, target: int) -> bool:
        """It goes through the link register, to a return address that is still there."""
        frame, link = self._guest.calls.top, self._guest.abi.link_register
        if call.target is not None or link is None or call.link != link:
            return False
        addresses = (frame.return_address, *(made.instruction.end for made in frame.calls_made()))
        return (
            bool(call.reads & self._guest.cpu.bit[link]) and target in addresses and self.covers(call.address)
        )

    def hands_back(self, leaving: Decoded, frame: Activation) -> None:
        """The preserved registers have their old values. Where many are zero, so they do after a mix-up."""
        image, cpu = self._guest.image, self._guest.cpu
        if leaving.address in self._sound or not self.covers(leaving.address):
            return
        findings = self._opinion.about(_SAVED, leaving)
        if not findings:
            self._sound.add(leaving.address)
            return
        ran = {image.printed(each.address) for segment in frame.seen for each in segment.instructions}
        for finding, function in findings:
            shown = {finding.address, *(step.address for step in finding.steps)}
            last = frame.last_writer(cpu.mask(re.findall(r"\w+", finding.subject)[:1]))
            # A load that the finding does not show belongs to another path, which may be right.
            is_this_path = last and (not last[1].access or image.printed(last[1].address) in shown)
            if is_this_path and shown <= ran:
                self._opinion.report(finding, function, "this run gets the old value back only by chance")

    def _with_its_slip(self, found: Violation) -> Violation:
        """`check` tells more slips apart. Its finding is taken if all that it points to has just run."""
        image, leaving, live = self._guest.image, self._guest.place, found.finding
        if live.rule not in _AT_EXITS or not self.covers(leaving.address):
            return found
        frame = self._guest.calls.top
        segments = (*frame.seen, *(frame.before_tail_call.seen if frame.before_tail_call else ()))
        ran = {image.printed(each.address) for segment in segments for each in segment.instructions}
        taken = (
            each
            for each in (segment.instructions[-1] for segment in segments)
            if each.flow == "branch" and each.target in self.entries and image.printed(each.target) in ran
        )
        branches = [blame for each in taken for blame in self._opinion.blaming(_FLOW, each)]
        for finding, function in (*branches, *self._opinion.about(live.rule, leaving)):
            is_same = finding.rule != _SAVED or finding.subject == live.subject
            # A slip in the save shows on every path, though the finding blames a call on one of them.
            shown = [each for each in finding.steps if each.role in ("context", "exposure")]
            has_run = {each.address for each in (shown if len(shown) > 1 else finding.steps)} <= ran
            if is_same and finding.remedy != live.remedy and has_run:
                values = "".join(live.message.partition("; ")[1:])
                return Violation(replace(finding, message=finding.message + values, repeats=()), function)
        return found

    def lacks_a_caller(self) -> None:
        """The program's entry returns. A branch that was meant as a call may have led there."""
        frame = self._guest.calls.top
        segments = (*(frame.before_tail_call.seen if frame.before_tail_call else ()), *frame.seen)
        ran = {each.address for segment in segments for each in segment.instructions}
        for last in (segment.instructions[-1] for segment in reversed(segments)):
            if last.flow in ("branch", "jump") and last.target in ran and self.covers(last.address):
                for finding, function in self._opinion.blaming(_FLOW, last):
                    self._opinion.report(finding, function)

    def _names(self, address: int) -> list[str]:
        image = self._guest.image
        return [image.name_of(address), *(each.symbol.name for each in image.symbols.get(address, ()))]

    def falls(self, last: Decoded) -> None:
        """Control goes on from `last` to the instruction after it."""
        image, entry = self._guest.image, last.end
        if entry not in self.entries or not self.covers(last.address):
            return
        here, there = image.placed_at(last.address), image.placed_at(entry)
        if here and there and here.unit is not there.unit:
            self._reporter.report(_FLOW, body.falls_into, last)
        for finding, function in self._opinion.in_unit(_FLOW, last):
            if (
                finding.subject in self._names(entry)
                and 0 < image.printed(entry) - finding.address <= _MOST_PADDING
            ):
                self._opinion.report(finding, function)

    def before(self, segment: BlockSegment) -> None:
        """It reads a register that this activation has not set."""
        calls = self._guest.calls
        unset = calls.unset & ~calls.top.written
        if self._starts_at_zero and len(calls.frames) == 1 and not calls.top.tail_calls:
            return
        for instruction in segment.instructions:
            if (read := instruction.operands & unset) and self.covers(instruction.address):
                for name in self._guest.cpu.names(read & ~self._arguments):
                    self._reads_unset(instruction, segment, name)
                if read & self._arguments:
                    self._reads_argument(instruction, segment, read & self._arguments)
            unset &= ~instruction.writes

    def _reads_unset(self, instruction: Decoded, segment: BlockSegment, name: str) -> None:
        """If this is a copy, the fault lies where the copy is used."""
        for finding, function in self._opinion.in_unit(_UNSET, instruction):
            if finding.subject == name:
                self._reporter.split_before(instruction, segment, _UNSET)
                is_here = finding.address == self._guest.image.printed(instruction.address)
                self._opinion.suspect(finding, function, instruction, name if is_here else None)

    def _reads_argument(self, instruction: Decoded, segment: BlockSegment, read: int) -> None:
        calls = self._guest.calls
        never_set = read
        for frame in calls.frames:
            never_set &= ~frame.written & ~(frame.before_tail_call.written if frame.before_tail_call else 0)
        call = calls.frames[1].call if len(calls.frames) > 1 else None
        for finding, function in self._opinion.blaming(_UNSET, call) if call and never_set else ():
            if finding.subject in self._guest.cpu.names(never_set):
                self._reporter.split_before(instruction, segment, _UNSET)
                self._opinion.report(finding, function, self._opinion.holding(finding.subject))
        calls.unset &= ~read

    def returning(self, frame: Activation) -> None:
        """`check` sees one file at a time, so it cannot know what a callee in another one reads."""
        guest, calls = self._guest, self._guest.calls
        entry = calls.frames[0]
        is_whole = guest.plan.start.arguments is None and id(entry.function.unit) in self._units
        if not is_whole or not frame.function.is_assembly or frame.function.unit is entry.function.unit:
            return
        used = reduce(or_, (segment.operands for segment in frame.seen), 0)
        wanted = guest.cpu.names(frame.inputs & used & self._arguments & ~entry.written)
        unset = [name for name in wanted if not guest.cpu.value_in(frame.entry, name)]
        unread = frame.function.convention.volatile & ~frame.inputs
        last = max(entry.seen, key=entry.seen.__getitem__)
        for setter in reversed(last.instructions) if unset else ():
            if (
                setter.flow == "next"
                and not setter.partial
                and (given := guest.cpu.names(setter.writes & unread))
            ):
                self._reporter.report(_UNSET, body.wrong_register, frame, unset[0], given[0], setter)
            unread &= ~setter.reads & ~setter.writes
