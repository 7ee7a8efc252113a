"""What the ends of blocks have in common, and the ways out of a function: returns and tail calls."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

from callframe.abi.helpers import Helper
from callframe.analysis.code.authorship import Author
from callframe.analysis.domain.facts import Block, Call, Callee, Exit, Gap, Guess, GuessKind, Stop, Use
from callframe.analysis.domain.state import State
from callframe.analysis.domain.stepper import Stepper
from callframe.analysis.domain.values import (
    CLOBBERED,
    CLOBBERED_COPY,
    RETURN_ADDRESS,
    Base,
    Place,
    Value,
    entry_register,
    kind_of,
)
from callframe.analysis.flow.callees import Callees
from callframe.analysis.flow.calls import Calls, any_of
from callframe.analysis.flow.guesses import Evidence, guess
from callframe.analysis.flow.options import NeedsSymbols, RunOptions
from callframe.analysis.flow.tables import Tables, open_tables
from callframe.arch import part
from callframe.arch.effects import ABOVE, GREATER, NONE

_MOST_BODIES = 64


class RunContext:
    """One for each run over a function."""

    block: Block
    """The one whose end is being worked out."""

    def __init__(
        self, entry: int, cfa: Base, stepper: Stepper, callees: Callees, tables: Tables, options: RunOptions
    ) -> None:
        self.entry = entry
        self.stepper = stepper
        self.callees = callees
        self.tables = tables
        self.options = options
        self.code = callees.code
        self.cpu = callees.code.cpu
        self.convention = callees.identity(entry)[0]
        self.pushed = self.convention.abi.return_address_size
        self.entry_sp = (cfa, -self.pushed)
        self.calls = Calls(stepper, self.convention, callees, keeps_relations=options.sizes)
        source = self.code.program.source
        self.is_course = callees.settings.profile == "course" or (source is not None and source.course)
        self.edges: list[tuple[int, State]] = []
        """Where control goes from the block, within the function."""
        self.successors: list[Block] = []
        """The blocks that those edges lead to, filled in once they are entered."""
        self.ways_out = 0
        """How many paths leave the block. Each needs an edge, an `Exit`, a `Stop` or a `Gap`."""
        self.temporaries = slice(self.cpu.temporaries[0], None)
        self.blanks = [None] * len(self.cpu.temporaries)

    def gap(self, address: int, kind: str, reason: str) -> None:
        self.stepper.events.append(Gap(address, kind, reason))

    @property
    def author(self) -> Author:
        return self.code.author(self.entry)

    def stop(self, address: int, kind: Literal["trap", "no-return", "exit", "not-taken"]) -> None:
        self.stepper.events.append(Stop(address, kind))

    def guess(self, address: int, kind: GuessKind, claim: str, evidence: Evidence) -> None:
        self.stepper.events.append(guess(address, kind, claim, evidence, self.author))

    def above_link(self) -> Place:
        base, offset = self.stepper.sp
        return base, offset + self.pushed

    def helper(self, callee: Callee) -> Helper | None:
        return self.callees.helper_named(callee.name) if callee.helper and callee.name else None

    def run_stand_in(self, address: int, helper: Helper, locals_size: int = 0) -> None:
        """For a routine that builds or drops its caller's frame, when its code is not at hand."""
        abi = self.convention.abi
        self.stepper.run(address, [part(abi.cpu, "routines").stand_in(helper, abi, self.cpu, locals_size)])

    def thunk_target(self, helper: Helper) -> Value:
        return self.stepper.registers[self.cpu.number(helper.register or "")]

    def callee(self, target: Value, address: int) -> tuple[Callee, Sequence[int]]:
        """Who is called, and for a call through a table, all whom it can reach."""
        callees = self.callees
        if type(target) is int:
            return callees.at(target), ()
        if kind_of(target) == "table" and not self.options.symbolic:
            raise NeedsSymbols
        found = self.tables.callees(target, address, self.stepper.taken)
        if not found:
            return callees.unknown, ()
        self.note_open_tables(address, target)
        bodies = () if self.are_many_functions(found) else [callees.at(each) for each in found]
        several = any_of(bodies, callees.unknown) if bodies else callees.unknown
        return several, [callees.forwarded(each) for each in found]

    def are_many_functions(self, targets: Collection[int]) -> bool:
        """Each owes the convention, which is all that compiled code can count on. No body need be awaited."""
        code = self.code
        if len(targets) <= _MOST_BODIES or self.author != "compiler" or self.convention.abi.callee_may_pop:
            return False
        return all(each in code.starts and code.is_taken(each) and not code.is_part(each) for each in targets)

    def note_open_tables(self, address: int, target: Value) -> bool:
        """Record each table behind a transfer whose extent is not proved. Whether there is one."""
        # After a signed comparison, the index may be negative.
        is_signed = any(each & ABOVE and not each & GREATER for each in self.stepper.state.relations.values())
        tables = [replace(each, limit=None) if is_signed else each for each in open_tables(target)]
        tables = [each for each in tables if not self.tables.is_read_in_full(each)]
        for table in tables:
            claim = "the index of a table of targets stays inside it"
            made = guess(address, "table-extent", claim, "no comparison limits it", self.author)
            self.stepper.events.append(made._replace(table=table) if isinstance(made, Guess) else made)
        return bool(tables)

    def exit(self, address: int, target: Value, sp: Place, pops: int) -> None:
        stepper = self.stepper
        for register in self.convention.first_results:
            stepper.publish(stepper.registers[register])
            if stepper.registers[register] is CLOBBERED_COPY:
                stepper.events.append(Use(address, register, CLOBBERED_COPY))
        if target == RETURN_ADDRESS and self.pushed and sp[0].kind == "cfa" and sp[1] > 0:
            # It has moved its return address up, to remove its arguments.
            sp, pops = (sp[0], 0), pops + sp[1]
        stepper.events.append(Exit(address, "return", stepper.state, sp, target, pops))

    def tail_call(self, address: int, callee: Callee, state: State, through: Value = None) -> None:
        """The stepper keeps its own state, since a branch has another edge."""
        stepper = self.stepper
        interrupted, events = stepper.state, stepper.events
        stepper.start(state)
        stepper.events = events
        helper = self.helper(callee)
        if helper is not None and helper.kind == "restore":
            events.append(Call(address, callee, stepper.sp, state, tail=True, inlined=True))
            self.run_stand_in(address, helper)
        if helper is not None and helper.kind in ("restore", "return"):
            self.exit(address, self._link_value(), self.above_link(), 0)
        elif helper is not None and helper.kind == "indirect":
            self._hand_over(address, state, *self.callee(self.thunk_target(helper), address), through)
        elif callee.summary.continuation is not None:
            through = stepper.registers[entry_register(callee.summary.continuation[0])]
            self._hand_over(address, state, *self.calls.continued(callee), through)
        else:
            self._hand_over(address, state, callee, (), through)
        stepper.resume(interrupted)
        stepper.events = events

    def tail_call_to_any(self, address: int, targets: Sequence[int]) -> None:
        self._hand_over(address, self.stepper.state.copy(), self.callees.unknown, targets, None)

    def _hand_over(
        self, address: int, state: State, callee: Callee, targets: Sequence[int], through: Value
    ) -> None:
        stepper, summary = self.stepper, callee.summary
        target, cfa = self._link_value(), self.above_link()
        self.calls.note_arguments(callee)
        call = Call(
            address, callee, stepper.sp, state, True, tuple(targets), summary.pops or 0, summary.returns
        )
        stepper.events.append(call if targets else call._replace(through=through))
        if summary.returns and not self.pushed and type(target) is int and self.code.points_to_code(target):
            # It has set the link by hand, so this is a call.
            stepper.events[-1] = call._replace(tail=False, through=None if targets else through)
            stepper.registers[self.convention.link] = CLOBBERED
            self.calls.apply(callee, cfa, target, 0)
            self.edges.append((self.code.destination(target), stepper.state))
        elif summary.returns:
            self.calls.apply(callee, cfa, RETURN_ADDRESS, 0)
            stepper.events.append(Exit(address, "tail", stepper.state, cfa, target, summary.pops))
        else:
            self.stop(address, "no-return")

    def _link_value(self) -> Value:
        """Where a callee that is jumped to now will return."""
        stepper = self.stepper
        if self.convention.link != NONE:
            return stepper.registers[self.convention.link]
        return stepper.memory.load_slot(stepper.state, stepper.sp, self.pushed, False)
