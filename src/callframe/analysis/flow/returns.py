"""Whether a call comes back, where its callee is not known never to return."""

from __future__ import annotations

from collections.abc import Callable

from callframe.abi.no_return import fatal_arguments
from callframe.analysis.domain.facts import Call
from callframe.analysis.flow.context import RunContext
from callframe.analysis.flow.guesses import Evidence, counts

_SMALL = 1 << 10
"""Flags and statuses are less, and addresses more."""


class Returns:
    def __init__(self, context: RunContext) -> None:
        self._run = context
        self._code = context.code
        self._held: dict[int, dict[int, int]] = {}
        """By callee, the calls that are taken not to return for now, each with its return point."""
        self._returning: set[int] = set()

    def comes_back(self, call: Call, target: int | None, following: int) -> bool:
        """If not, the guess behind that is recorded. `target` is the address that the call spells out."""
        run = self._run
        if call.callee.entry is None and self._ends_the_process(call):
            return False
        if target is not None and self._never_returns_with_these_arguments(call, target):
            return False
        evidence = self._evidence(call, target, following)
        if evidence is None:
            return True
        callee = call.callee
        name = (
            (callee.name or "a function pointer") if callee.entry is None else self._code.label(callee.entry)
        )
        run.guess(call.address, "no-return", f"a call to {name} does not return", evidence)
        return False

    def _never_returns_with_these_arguments(self, call: Call, target: int) -> bool:
        """As glibc's `__libc_message` when told to abort. It is tried where a compiler counts on that."""
        run, callee = self._run, call.callee
        if callee.entry is None or not (callee.summary.seen and callee.summary.known_to_return):
            return False
        registers = call.state.registers
        arguments = tuple(
            (each, value)
            for each in run.convention.arguments
            if type(value := registers[each]) is int and value < _SMALL
        )
        if run.options.arguments or not arguments or not self._code.ends_functions(target):
            return False
        return not run.callees.may_return(callee.entry, arguments)

    def _evidence(self, call: Call, target: int | None, following: int) -> Evidence | None:
        run, code = self._run, self._code
        if call.address in run.options.dead_ends:
            return "nothing but the faults that would follow"
        end, sp = code.past_padding(following), (call.sp[0], call.sp[1] + call.pops)
        if call.callee.summary.known_to_return:
            # A compiler may know more, from the arguments. People let one routine run on into another.
            is_doubtful = self._ends_function(call, end) and not self._runs_on_by_design(end)
            return "nothing but the faults that would follow" if is_doubtful else None
        if self._ends_function(call, end):
            # With the frame gone and no trap, a `ret` would fit here as well as the end of a function.
            could_return = run.pushed and sp == run.entry_sp and not code.is_trap(following)
            return "nothing but the faults that would follow" if could_return else "its function ends there"
        if code.is_marked_data(end):
            is_usual = run.author == "unknown" and target is not None and code.often_precedes_data(target)
            return "data follows several calls to it" if is_usual else "data follows"
        if target is None or target in self._returning or not code.ends_functions(target):
            return None
        if run.author == "unknown" and code.often_precedes_data(target):
            self._held.setdefault(target, {})[call.address] = end
            return "data follows several calls to it"
        if not counts("it ends other functions", run.author) or not code.stated_extent(call.address):
            return None
        self._held.setdefault(target, {})[call.address] = end
        return "it ends other functions"

    def release(self, covers: Callable[[int], bool]) -> list[int]:
        """The calls that return after all, since nothing else leads to the code after one of them."""
        released: list[int] = []
        for target, calls in list(self._held.items()):
            if not all(covers(end) or self._code.is_trap(end) for end in calls.values()):
                self._returning.add(target)
                released += self._held.pop(target)
        return released

    def _ends_function(self, call: Call, end: int) -> bool:
        code, funclets = self._code, self._code.scope_tables.funclets
        if end in code.boundaries:
            return not code.continues(call.address, end)
        if code.stated_extent(call.address) or self._run.author == "person":
            return False
        return not call.callee.summary.known_to_return and (code.looks_called(end) or end in funclets)

    def _runs_on_by_design(self, end: int) -> bool:
        run = self._run
        if run.author == "person" or run.stepper.sp[0] is not run.entry_sp[0]:
            return run.author != "compiler"
        if end == run.entry or not self._code.is_code(end):
            return False
        summary = run.callees.at(end).summary
        return summary.shares_frame or summary.irregular

    def _ends_the_process(self, call: Call) -> bool:
        """In hand-written code, only an import of a linked file is surely the library's function."""
        run = self._run
        fatal = fatal_arguments(call.callee.name or "", run.convention.abi)
        if not fatal or (self._code.program.kind == "object" and run.author != "compiler"):
            return False
        registers = run.convention.arguments
        first = call.state.registers[registers[0]] if registers else call.state.stored_at(call.sp)
        return isinstance(first, int) and first in fatal
