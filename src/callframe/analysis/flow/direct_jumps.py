"""Transfers to a known address: which stay within the function, and which are tail calls."""

from __future__ import annotations

from abc import ABC, abstractmethod
from operator import itemgetter

from callframe.analysis.domain.branches import is_ruled_out, meeting, outcome_compared, refined
from callframe.analysis.domain.state import Comparison, State
from callframe.analysis.domain.values import Value
from callframe.analysis.flow.context import RunContext
from callframe.arch.effects import NONE, Flow, Instruction, Op, opposite

UNBOUNDED = (0, 0)
_START = itemgetter(0)


class DirectJumps(ABC):
    def __init__(self, context: RunContext) -> None:
        self._run = context
        self._code = context.code
        self._sp = context.cpu.stack_pointer
        self._extent = self._code.stated_extent(context.entry) or UNBOUNDED

    @abstractmethod
    def jump(self, address: int, target: Value) -> None:
        """To any value. A thunk turns a direct jump into one."""

    def branch(self, instruction: Instruction, address: int, target: int) -> None:
        run = self._run
        state, prune = run.stepper.state, run.options.path_sensitive
        is_own_test = bool(instruction.effects) and instruction.effects[-1].op is Op.COMPARE
        on_flags = instruction.condition if run.cpu.has_guards and not is_own_test else 0
        if is_own_test:
            comparison = run.stepper.compare(instruction.effects[-1])
        elif (comparison := state.comparison) is None and prune:
            comparison = state.comparison = outcome_compared(run.block, state, run.cpu.word)
        following = address + instruction.size
        if comparison is None and not on_flags:
            (start, end), boundaries = self._extent, self._code.boundaries
            if (
                start < target < end
                and start < following < end
                and boundaries.isdisjoint((following, target))
            ):
                run.edges += (following, state), (target, state)
            else:
                self.go(address, following, state)
                self.go(address, target, state)
            return
        for taken, destination in ((False, following), (True, target)):
            edge = self._side(state, comparison, instruction.condition, taken=taken, on_flags=on_flags != 0)
            if edge is None:
                run.stop(address, "not-taken")
            else:
                self.go(address, destination, edge if following != target else state)

    def _side(
        self, state: State, comparison: Comparison | None, condition: int, *, taken: bool, on_flags: bool
    ) -> State | None:
        """The state where a condition holds, or where it fails. None if that cannot be."""
        options = self._run.options
        if options.arguments and comparison and is_ruled_out(comparison, condition, taken=taken):
            return None
        edge = refined(
            state, comparison, condition, taken=taken, stack_pointer=self._sp, prune=options.path_sensitive
        )
        return meeting(edge, condition if taken else opposite(condition)) if edge and on_flags else edge

    def split_at_guards(self) -> None:
        """An edge to a conditional instruction becomes one on which it runs, and one that passes it by."""
        run, settled, known = self._run, [], self._code.instructions
        while run.edges:
            start, state = run.edges.pop()
            instruction = known.get(start) or self._code.at(start)
            if instruction is None or not instruction.guard:
                if state.holding and not self._may_test_flags(start):
                    state = State(
                        state.registers, state.cells, state.relations, state.comparison, state.compared
                    )
                settled.append((start, state))
                continue
            if runs := self._side(state, state.comparison, instruction.guard, taken=True, on_flags=True):
                settled.append((start, runs))
            if skips := self._side(state, state.comparison, instruction.guard, taken=False, on_flags=True):
                self.go(start, self._past_a_settled_branch(start + instruction.size, skips), skips)
            if not runs and not skips:
                run.stop(start, "not-taken")
        run.edges = sorted(settled, key=_START) if len(settled) > 1 else settled

    def _past_a_settled_branch(self, address: int, state: State) -> int:
        """After `it cc; movcc; bcc`, the path that skips the move must not meet the other at the branch."""
        branch = self._code.at(address)
        if branch is None or branch.flow is not Flow.BRANCH or branch.effects or not branch.condition:
            return address
        start, end = self._code.extent(address)
        ways = (
            (branch.condition, address + branch.size),
            (opposite(branch.condition), address + branch.displacement),
        )
        other = next((place for condition, place in ways if meeting(state, condition) is None), address)
        return other if start < other < end and other not in self._code.data_starts else address

    def _may_test_flags(self, address: int) -> bool:
        """If not, what is known of them would only make states differ, and blocks be visited again."""
        known = self._code.instructions
        while instruction := known.get(address) or self._code.at(address):
            if instruction.guard or instruction.flow is Flow.JUMP:
                return True
            if instruction.sets_flags or instruction.flow:
                return instruction.flow is Flow.BRANCH
            address += instruction.size
        return False

    def go(self, address: int, target: int, state: State) -> None:
        """Control passes to a known address with no link."""
        run, code = self._run, self._code
        if state.comparison is not None:
            following = code.at(target) if run.options.symbolic else None
            if following is None or (following.sets_flags and not following.guard):
                state = State(
                    state.registers, state.cells, state.relations, None, state.compared, state.holding
                )
        if code.data_starts and self._leads_into_a_pool(address, target):
            self._never_taken(address)
        elif target not in code.boundaries and (
            self._extent[0] < target < self._extent[1] or self._is_own_code(target, state)
        ):
            run.edges.append((target, state))
        else:
            self._cross_boundary(address, target, state)

    def _never_taken(self, address: int) -> None:
        self._run.guess(address, "unreachable", "a branch is never taken", "no code of the function is there")
        self._run.stop(address, "not-taken")

    def _leads_into_a_pool(self, address: int, target: int) -> bool:
        """A compiler sends a case that cannot happen to the end of the code, where its literals begin."""
        run, code, last = self._run, self._code, self._run.block.instructions[-1]
        if last.flow is not Flow.BRANCH or target == address + last.size or run.author == "person":
            return False
        following = target + run.cpu.instruction_alignment
        return target in code.data_starts or (
            following in code.data_starts and code.past_padding(target) == following
        )

    def _is_released(self, state: State) -> bool:
        return state.registers[self._sp] == self._run.entry_sp

    def _is_own_code(self, target: int, state: State) -> bool:
        code = self._code
        if code.at(target) is None or code.is_foreign(target):
            return False
        return not (self._is_released(state) and self._is_elsewhere(target))

    def _cross_boundary(self, address: int, target: int, state: State) -> None:
        run, code = self._run, self._code
        released, has_code = self._is_released(state), code.at(target) is not None
        is_dead_end = not (released and has_code) and self._is_dead_end(address, target)
        if is_dead_end or self._is_anothers_part(address, target):
            self._never_taken(address)
            return
        helper = run.callees.identity(target)[2]
        if helper is not None and helper.kind == "indirect" and state is run.stepper.state:
            self.jump(address, run.thunk_target(helper))
        elif run.callees.forwarded(target) != target or self._is_tail_call(target, released):
            run.tail_call(address, run.callees.at(target), state)
        elif has_code:
            run.edges.append((target, state))
        # Teaching simulators end a program that runs off its last line.
        elif run.is_course and {"main", "_start"}.intersection(run.callees.names(run.entry)):
            run.stop(address, "exit")
        else:
            run.gap(address, "runs-off", "control runs on from here to where there is no code")

    def _own_range(self, address: int) -> tuple[int, int] | None:
        code = self._code
        return code.extent(address) if code.program.kind == "object" else code.stated_extent(address)

    def _is_dead_end(self, address: int, target: int) -> bool:
        """A compiler sends a case that cannot happen off the end, or to a cold part with no code in it.

        Either way it lands on whatever comes next.
        """
        run, code = self._run, self._code
        last = run.block.instructions[-1]
        chooses = last.flow is Flow.BRANCH or (last.flow is Flow.JUMP and last.via != NONE)
        if last.flow is Flow.BRANCH and target == address + last.size and run.stepper.sp == run.entry_sp:
            return False  # That is where its return would stand.
        if not chooses or run.author == "person" or target in code.externals:
            return False
        if (extent := self._own_range(address)) and target == extent[1]:
            return not code.continues(address, target) and not self._shares_frame(target)
        if code.at(target) is None:
            return code.program.kind == "object"
        if self._extent == UNBOUNDED or not self._is_other_function(target) or code.is_exported(target):
            return False
        return run.callees.at(target).summary.seen and not self._shares_frame(target)

    def _is_anothers_part(self, address: int, target: int) -> bool:
        """A compiler's rows are the same at both ends of a branch to its own cold part."""
        run, code = self._run, self._code
        last, theirs = run.block.instructions[-1], code.program.unwind_at(target)
        if (
            run.author != "compiler"
            or theirs is None
            or theirs.holds != "everywhere"
            or (last.flow is not Flow.BRANCH and last.via == NONE)
        ):
            return False
        if (
            target == address + last.size
            or theirs.start <= address < theirs.end
            or not code.is_part(theirs.start)
        ):
            return False
        here, there = code.row_at(address), code.row_at(target)
        return here is not None and there is not None and (here.cfa, here.saved) != (there.cfa, there.saved)

    def _shares_frame(self, target: int) -> bool:
        if not self._is_other_function(target):
            return False
        summary = self._run.callees.at(target).summary
        return summary.irregular or summary.shares_frame

    def _is_elsewhere(self, target: int) -> bool:
        """Nameless code that a compiler has put outside this function is another function."""
        code = self._code
        if self._run.author == "person" or code.stated_extent(target) is not None:
            return False
        return self._extent != UNBOUNDED or code.looks_called(target)

    def _is_other_function(self, target: int) -> bool:
        return target in self._code.starts and target != self._run.entry and not self._code.is_part(target)

    def _is_tail_call(self, target: int, released: bool) -> bool:
        run, code = self._run, self._code
        # A weak function that was never defined stands at address 0, and one in ROM outside the image.
        absent = released and code.program.kind != "object" and not code.low <= target <= code.high
        if absent or target in code.externals or code.is_stub(target):
            return True
        nameless = released and target != run.entry and code.is_code(target) and self._is_elsewhere(target)
        if not nameless and not self._is_other_function(target):
            return False
        if helper := run.callees.identity(target)[2]:
            return helper.kind in ("indirect", "return")
        summary = run.callees.at(target).summary
        if summary.irregular or summary.probe or summary.shares_frame or summary.handed:
            return False
        if summary.continuation and run.author == "person":
            return False
        return released or code.function_name(target) is not None or not summary.returns
