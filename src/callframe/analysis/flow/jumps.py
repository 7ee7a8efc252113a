"""Jumps through a register: the cases of a table, a label whose address is taken, or a tail call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from callframe.analysis.domain.facts import Block, Call, Exit, Gap
from callframe.analysis.domain.joins import Joiner
from callframe.analysis.domain.values import RETURN_ADDRESS, Value, entry_register, kind_of
from callframe.analysis.flow.context import RunContext
from callframe.analysis.flow.direct_jumps import UNBOUNDED, DirectJumps
from callframe.analysis.flow.dispatches import Dispatches
from callframe.analysis.flow.options import NeedsSymbols
from callframe.analysis.flow.tables import as_entries, open_tables
from callframe.arch.details import TAIL_JUMP
from callframe.arch.effects import NONE, Flow, Op


class Jumps(DirectJumps):
    def __init__(self, context: RunContext, joiner: Joiner) -> None:
        super().__init__(context)
        self._dispatches = Dispatches(context, joiner)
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
        end = case if self._extent != UNBOUNDED else self._code.past_padding(case)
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
