"""One run over one function, to a fixpoint.

In: an entry, and `RunOptions` that say how closely to look. Out: `Facts`.
`Pending` interrupts the run when a callee has to be analysed first; `run` can then be called again.
`NeedsNames` ends a quick run that has met something only a closer one can follow.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Literal

from callframe.analysis.domain.arithmetic import Arithmetic
from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.facts import Block, Call, Exit, Facts, Gap
from callframe.analysis.domain.joins import Joiner
from callframe.analysis.domain.state import Comparison, State
from callframe.analysis.domain.stepper import Stepper
from callframe.analysis.domain.values import (
    CLOBBERED,
    MODE_ON,
    RETURN_ADDRESS,
    Base,
    Value,
    entry_register,
    must_be_restored,
)
from callframe.analysis.flow.block_end import BlockEnd
from callframe.analysis.flow.block_order import BlockOrder
from callframe.analysis.flow.callees import Callees
from callframe.analysis.flow.context import RunContext
from callframe.analysis.flow.graph import Graph, TooManyVariants
from callframe.analysis.flow.options import Overrun, Pending, RunOptions
from callframe.analysis.flow.pop_guesses import record_pops
from callframe.analysis.flow.tables import Tables
from callframe.arch.effects import NONE, Flow, Instruction, Op
from callframe.unwind import model as unwind

MOST_STEPS = 5_000_000
"""The most instructions that one run steps through, revisits included."""
_MOST_VISITS, _FEWEST_INSTRUCTIONS = 100, 1000
_MOST_STEPS_APART = 12_000
_LONGEST_CASE_HELPER = 14
_PROCESS_ENTRIES = ("_start", "__start")


def _called(blocks: list[Block]) -> set[int | None]:
    calls = (
        event
        for block in blocks
        if block.instructions[-1].via != NONE
        for event in block.events
        if isinstance(event, Call)
    )
    return {target for call in calls for target in (call.callee.entry, *call.targets)}


def _if_fixed(value: Value) -> Value:
    return value if isinstance(value, int) or (value is not None and value[0].stack) else None


def _variant(convention: RegisterRoles, options: RunOptions, state: State) -> Hashable:
    """Paths stay apart while they differ in anything that a rule asks about."""
    registers = state.registers
    watched = (*convention.preserved, convention.link)
    return (
        registers[convention.cpu.stack_pointer],
        tuple(registers[number] == convention.entry[number] for number in watched),
        link if convention.link != NONE and type(link := registers[convention.link]) is int else None,
        tuple(registers[number] is MODE_ON for number in convention.modes),
        frozenset(key for key, (value, _) in state.cells.items() if must_be_restored(value)),
        tuple(registers[number] is CLOBBERED for number in options.watched),
        tuple(map(_if_fixed, registers)) if options.unrolls else (),
    )


class Fixpoint:
    def __init__(
        self, entry: int, callees: Callees, tables: Tables, options: RunOptions, order: BlockOrder
    ) -> None:
        self.entry = entry
        self._callees = callees
        self._options = options
        code = self._code = callees.code
        self._convention, self._signature, helper = callees.identity(entry)
        abi = self._convention.abi
        declared = callees.declared(entry)
        self._contract: Literal["function", "process-entry", "interrupt", "private"] = "function"
        if declared == "interrupt" or options.interrupt:
            self._contract = "interrupt"
        elif (
            (helper and helper.kind != "pc-thunk")
            or declared == "private"
            or entry in code.scope_tables.funclets
        ):
            self._contract = "private"
        elif (
            code.program.format in ("elf", "macho") and not code.program.calls_entry and self._is_outermost()
        ):
            self._contract = "process-entry"
        self._cfa = Base("cfa", abi.word, step=callees.settings.entry_alignment or abi.call_alignment)
        arithmetic = Arithmetic(code, abi.call_alignment, symbolic=options.symbolic)
        self._joiner = Joiner(arithmetic, self._convention, sizes=options.sizes)
        self._stepper = Stepper(arithmetic, self._convention, self._joiner.values)
        self._stepper.memory.saves_all = self._contract == "interrupt"
        self._stepper.memory.is_compiled = code.author(entry) != "person"
        self._joiner.follows_handed = code.author(entry) == "person"
        variant = partial(_variant, self._convention, options) if options.path_sensitive else None
        self._graph = Graph(code, self._joiner, options.leaders, variant, order.order)
        context = RunContext(entry, self._cfa, self._stepper, callees, tables, options)
        self._block_end = BlockEnd(context, self._graph, self._joiner)
        self._steps = 0
        self._graph.begin(entry, self._at_entry())

    def _is_outermost(self) -> bool:
        """A process or a thread starts here. A shared library can name a plain function as its entry."""
        program = self._code.program
        if any(name in _PROCESS_ENTRIES for name in self._callees.names(self.entry)):
            return True
        entry = program.unwind_at(self.entry)
        rows = self._code.rows(entry)[:2] if entry and entry.start == self.entry else ()
        if any(row.saved[unwind.RETURN_ADDRESS].kind == "undefined" for row in rows):
            return rows[0].saved[unwind.RETURN_ADDRESS].kind == "undefined" or self.entry == program.entry
        return self.entry == program.entry and (
            program.kind == "executable" or not (rows or self._opens_text())
        )

    def _opens_text(self) -> bool:
        """Older linkers give every library an entry point: whatever comes first in its code."""
        return any(section.address == self.entry for section in self._code.sections)

    def _at_entry(self) -> State:
        convention = self._convention
        pushed = 0 if self._contract == "process-entry" else convention.abi.return_address_size
        state = State(convention.entry[:], {-pushed: (RETURN_ADDRESS, pushed)} if pushed else {}, {})
        sp = state.registers[convention.cpu.stack_pointer] = (self._cfa, -pushed)
        self._stepper.memory.stack_pointers.add(sp)
        for register, constant in self._options.arguments:
            state.registers[register] = constant
        for register, other, size, relations in self._options.relations:
            state.relations[Comparison(state.registers[register], other, size)] = relations
        return state

    def run(self) -> Facts:
        stepper, graph, apart = self._stepper, self._graph, self._options.path_sensitive
        limit = self._step_limit()
        while True:
            for block in graph.pending():
                self._steps += len(block.addresses)
                if self._steps > limit and self._steps > (limit := self._step_limit()):
                    return self._give_up(f"it takes more than {limit:,} steps to analyse")
                if apart:
                    stepper.arithmetic.variant = id(block)
                stepper.start(block.before)
                stepper.run(block.addresses[0], block.instructions)
                try:
                    self._block_end.leave(block)
                except Pending:
                    graph.postpone()
                    raise
            if not self._block_end.resume():
                break
        if overrun := self._block_end.jumps.overrun() - self._options.known_data:
            raise Overrun(frozenset(stepper.taken | overrun))
        if stepper.memory.misses_a_save:
            return self._give_up("it restores from a frame with more saved values than are followed")
        blocks = graph.reachable()
        self._joiner.merges.settle()
        self._block_end.jumps.settle(blocks, graph.covers)
        if self._convention.abi.callee_may_pop:
            record_pops(blocks, self._code, self._code.author(self.entry))
        return self._facts(blocks)

    def _step_limit(self) -> int:
        """It grows with the code that has been found."""
        if self._options.path_sensitive:
            return _MOST_STEPS_APART + 16 * len(self._options.leaders)
        return min(MOST_STEPS, _MOST_VISITS * max(self._graph.size, _FEWEST_INSTRUCTIONS))

    def _give_up(self, reason: str) -> Facts:
        if self._options.path_sensitive:
            raise TooManyVariants
        first = self._graph.reachable()[0]
        only = Block(
            first.addresses,
            first.instructions,
            first.before,
            first.before,
            [Gap(self.entry, "too-large", reason)],
        )
        return self._facts([only])

    def _facts(self, blocks: list[Block]) -> Facts:
        stepper, code = self._stepper, self._code
        return Facts(
            self.entry,
            self._convention.abi,
            "private"
            if self._returns_by_alternate_link(blocks) or self._picks_a_case(blocks)
            else self._contract,
            code.author(self.entry),
            self._signature,
            self._cfa,
            code.cpu.stack_pointer,
            blocks,
            self._replay,
            self._joiner.merges.met,
            frozenset(
                map(
                    code.destination, filter(code.points_to_code, stepper.taken - stepper.memory.dereferenced)
                )
            ),
            frozenset(map(code.destination, stepper.published & stepper.taken)) - _called(blocks),
            frozenset(stepper.memory.data | self._block_end.jumps.tables_in_code),
            frozenset(self._block_end.jumps.labels),
            frozenset(stepper.memory.saved_outside_frame),
            stepper.masks_sp,
            stepper.has_indexed_stack_store,
            frozenset(self._block_end.jumps.handed),
        )

    def _returns_by_alternate_link(self, blocks: list[Block]) -> bool:
        """Only a runtime's own routines do, and they stay local."""
        link = self._code.cpu.alternate_link
        if link == NONE or self._code.is_public(self.entry):
            return False
        exits = [event for block in blocks for event in block.events[-1:] if isinstance(event, Exit)]
        return bool(exits) and all(entry_register(each.target) == link for each in exits)

    def _picks_a_case(self, blocks: list[Block]) -> bool:
        """A routine that reads a table after its call, and has lost the name by which it is known."""
        code, convention, [first, *rest] = self._code, self._convention, blocks
        if (
            rest
            or not code.cpu.has_guards
            or len(first.addresses) > _LONGEST_CASE_HELPER
            or code.function_name(self.entry)
        ):
            return False
        effects = [each for instruction in first.instructions[:4] for each in instruction.effects]
        takes_link = any(each.op is Op.COPY and each.left == convention.link for each in effects)
        is_kept = all(
            first.after.registers[each] == convention.entry[each]
            for each in code.cpu.general
            if each != convention.link
        )
        return (
            takes_link
            and is_kept
            and first.instructions[-1].flow is Flow.RETURN
            and first.after.registers[code.cpu.stack_pointer] == (self._cfa, 0)
        )

    def _replay(self, block: Block) -> Iterator[tuple[int, Instruction, State]]:
        stepper = self._stepper
        stepper.arithmetic.variant = id(block) if self._options.path_sensitive else 0
        state = block.before.copy()
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            yield address, instruction, state
            stepper.resume(state)
            stepper.run(address, (instruction,))
