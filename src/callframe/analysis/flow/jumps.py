"""Jumps and branches: which stay within the function, which are tail calls, and where indirect ones go."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from operator import itemgetter

from callframe.analysis.domain.branches import is_ruled_out, meeting, outcome_compared, refined
from callframe.analysis.domain.facts import Block, Call, Exit, Gap
from callframe.analysis.domain.joins import Joiner
from callframe.analysis.domain.state import Comparison, State
from callframe.analysis.domain.values import RETURN_ADDRESS, Value, entry_register, kind_of
from callframe.analysis.flow.context import RunContext
from callframe.analysis.flow.dispatches import Dispatches
from callframe.analysis.flow.options import NeedsSymbols
from callframe.analysis.flow.tables import as_entries, open_tables
from callframe.arch.details import TAIL_JUMP
from callframe.arch.effects import NONE, Flow, Instruction, Op, opposite

_UNBOUNDED = (0, 0)
_START = itemgetter(0)


class Jumps:
    def __init__(self, context: RunContext, joiner: Joiner) -> None:
        self._dispatches = Dispatches(context, joiner)
        self._run = context
        self._code = context.code
        self._sp = context.cpu.stack_pointer
        self._extent = self._code.stated_extent(context.entry) or _UNBOUNDED
        self._destinations: dict[int, set[int]] = {}
        self._unresolved: set[int] = set()
        self._open: set[int] = set()
        """Jumps that can also go where it is not known."""
        self._tables: set[int] = set()
        self._unproved: dict[int, Value] = {}
        self._guessed: list[range] = []
        self.after_helpers: set[int] = set()
        """The return points of calls to routines that call nothing out of sight."""
        self.has_return_trap = False
        """It misleads the branch predictor with a call that is never returned from."""
        self.labels: set[int] = set()
        self.handed: set[int] = set()
        """Registers to whose values at entry it jumps with its frame still built."""
        self.tables_in_code: set[tuple[int, int]] = set()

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
            run.guess(address, "unreachable", "a branch is never taken", "no code of the function is there")
            run.stop(address, "not-taken")
        elif target not in code.boundaries and (
            self._extent[0] < target < self._extent[1] or self._is_own_code(target, state)
        ):
            run.edges.append((target, state))
        else:
            self._cross_boundary(address, target, state)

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
            run.guess(address, "unreachable", "a branch is never taken", "no code of the function is there")
            run.stop(address, "not-taken")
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
        if self._extent == _UNBOUNDED or not self._is_other_function(target) or code.is_exported(target):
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
        return self._extent != _UNBOUNDED or code.looks_called(target)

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

    def jump(self, address: int, target: Value) -> None:
        run, stepper = self._run, self._run.stepper
        target = self._code.destination(target) if isinstance(target, int) else target
        if isinstance(target, int) and self._is_non_local_goto(target):
            run.gap(
                address, "stack-switch", "it goes on in another function's frame, as a non-local goto does"
            )
        elif isinstance(target, int):
            self.go(address, target, stepper.state)
        elif target == RETURN_ADDRESS or entry_register(target) == run.cpu.alternate_link != NONE:
            run.exit(address, target, stepper.sp, 0)
        elif not run.options.symbolic and kind_of(target) in ("table", "number", "choice"):
            raise NeedsSymbols
        else:
            destinations = self._destinations.setdefault(address, set())
            destinations.update(self._resolve(address, as_entries(target)))
            if self._is_released(stepper.state) and run.are_many_functions(destinations):
                run.tail_call_to_any(address, sorted(destinations))
                return
            run.ways_out = max(len(destinations) + (address in self._open), 1)
            dispatch = self._dispatches.shared(address, destinations)
            if dispatch is not None and not dispatch.admit(stepper.state, address):
                run.successors = dispatch.successors
                run.ways_out -= len(destinations)
                return
            for destination in sorted(destinations):
                self.go(
                    address,
                    self._past_trailing_padding(destination),
                    dispatch.state if dispatch else stepper.state,
                )
            self.labels.update(start for start, _ in run.edges)
            if dispatch is not None and len(run.edges) == len(destinations):
                dispatch.successors = run.successors

    def _is_non_local_goto(self, target: int) -> bool:
        run = self._run
        if run.block.instructions[-1].via == NONE or run.stepper.sp[0].kind != "switched":
            return False
        extent = self._code.stated_extent(target)
        return extent is not None and extent != self._extent and target != extent[0]

    def _past_trailing_padding(self, case: int) -> int:
        """With no size to say where a function ends, a case that cannot happen leads to its padding."""
        end = case if self._extent != _UNBOUNDED else self._code.past_padding(case)
        return (
            end if end in self._code.boundaries and not self._is_released(self._run.stepper.state) else case
        )

    def _resolve(self, address: int, target: Value) -> Sequence[int]:
        """The known destinations of an indirect jump. An unknown one is a tail call, or else a gap."""
        run, stepper = self._run, self._run.stepper
        run.tables.guessed = self._guessed
        self._open.discard(address)
        base, offset = target if isinstance(target, tuple) else (None, 0)
        given = [each for each in base.members if kind_of(each) == "entry"] if base else []
        if base is not None and base.kind == "choice" and len(given) == 1:
            own = (stepper.arithmetic.intern("choice", members=base.members.difference(given)), 0)
            if (known := run.tables.targets(own, address, self._named())) is not None:
                return [*known, *self._resolve(address, given[0])]
        if base is not None and base.kind == "table":
            self._tables.add(base.address)
        found = run.tables.targets(target, address, self._named() | run.options.known_data)
        if found and open_tables(target):
            start, end = self._extent
            found = [
                each for each in found if start < each < end or not self._is_anothers_part(address, each)
            ] or None
        if found is not None:
            if base is not None and base.kind == "table" and self._code.is_code(base.address):
                self.tables_in_code.add((base.address, base.address + base.width))
            if run.note_open_tables(address, target):
                self._unproved[address] = target
            return found
        released = self._is_released(stepper.state)
        if (
            released
            and TAIL_JUMP in run.block.instructions[-1].details
            and run.convention.abi.system == "windows"
        ):
            self._open.add(address)
            run.tail_call(address, run.callees.unknown, stepper.state, target)
            return []
        if base is not None and base.kind == "entry" and not released:
            self.handed.add(base.register)
        is_pointer = not self.is_offset_address(target) and (
            base is None
            or base.kind not in ("table", "number")
            or (base.kind == "table" and base.width == run.cpu.word and not offset)
        )
        labels = (
            run.tables.labels(address, stepper.taken) if is_pointer and kind_of(target) != "entry" else []
        )
        labels = [label for label in labels if label not in self._code.starts]
        if released and not self._is_released(run.block.before):
            labels = []  # It has just dropped its frame. `settle` sees whether that leaves code over.
        may_be_tail = released and self._own_range(address) is not None
        if not is_pointer or (not labels and not may_be_tail and self._is_computed(released)):
            self._open.add(address)
            run.gap(address, "indirect-jump", "the table behind this jump could not be read")
        elif released or not labels:
            self._open.add(address)
            self._unresolved.add(address)
            run.tail_call(address, run.callees.unknown, stepper.state, target)
        return labels

    def is_offset_address(self, value: Value) -> bool:
        """An address that the function has formed, plus a distance."""
        if not isinstance(value, tuple) or value[0].kind not in ("table", "number", "symbol"):
            return False
        stepper = self._run.stepper
        return value[1] != 0 and value[1] & stepper.arithmetic.mask in stepper.taken

    def _is_computed(self, released: bool) -> bool:
        """The destination is the outcome of a sum, so it is no pointer to a function."""
        block = self._run.block
        *earlier, jump = block.instructions
        is_moved = jump.effects and jump.effects[0].op in (Op.ADD, Op.COPY)
        register = jump.effects[0].left if is_moved else jump.via
        writer = next((each for each in reversed(earlier) if each.writes(register)), None)
        if writer is None or jump.via == NONE or (jump.effects and jump.effects[-1].op is Op.LOAD):
            return not released and block.addresses[0] in self.after_helpers
        return any(each.op in (Op.ADD, Op.SUBTRACT) and each.right != NONE for each in writer.effects)

    def overrun(self) -> frozenset[int]:
        """Addresses that the function turned out to name, inside what was taken for one table."""
        spans = set(self._guessed)
        named = self._named() if spans else ()
        return frozenset(each for span in spans for each in named if each in span)

    def _named(self) -> set[int]:
        return self._run.stepper.taken | self._tables

    def settle(self, blocks: Sequence[Block], covers: Callable[[int], bool]) -> None:
        """A guess at where a jump goes does not stand if it leaves code of the function over.

        An unknown target was taken for a tail call, and a table to end where its entries stop fitting.
        """
        unreached = cache(lambda extent: set(self._unreached(extent, covers)))
        for block in blocks if self._unproved else ():
            address = block.addresses[-1]
            extent = self._own_range(address) if address in self._unproved else None
            left = unreached(extent) if extent else set()
            if left and self._run.tables.may_lead_to(self._unproved[address], left, address):
                block.events.append(Gap(address, "indirect-jump", "the length of its table is not known"))
        for block in blocks if self._unresolved else ():
            address = block.addresses[-1]
            exits = [event for event in block.events if isinstance(event, Exit)]
            # A jump on another stack leaves for another context, and the rules look at that.
            if address not in self._unresolved or not exits or exits[-1].sp[0].kind == "switched":
                continue
            released = exits[-1].sp == (self._run.entry_sp[0], 0)
            if released and any(
                isinstance(each, Call) and kind_of(each.through) == "entry" for each in block.events
            ):
                continue
            extent = self._own_range(address)
            if self._is_left_over(unreached(extent)) if extent else not released:
                block.events = [event for event in block.events if not isinstance(event, Exit | Call)]
                block.events.append(Gap(address, "indirect-jump", "where this jump goes is not known"))

    def _is_left_over(self, unreached: set[int]) -> bool:
        code, first = self._code, min(unreached, default=None)
        if first is None or self.has_return_trap:
            return False
        return code.program.source is None or code.function_name(first) is None or code.is_taken(first)

    def _unreached(self, extent: tuple[int, int], covers: Callable[[int], bool]) -> Iterator[int]:
        """MSVC puts its tables after the code."""
        data = (*self.tables_in_code, *self._run.stepper.memory.data)
        end = min([extent[1], *(start for start, _ in data if extent[0] < start)])
        for address, instruction in self._code.sweep(extent[0], end):
            if not (
                covers(address)
                or self._code.is_marked_data(address)
                or instruction.padding
                or instruction.flow in (Flow.TRAP, Flow.BREAK)
            ):
                yield address
