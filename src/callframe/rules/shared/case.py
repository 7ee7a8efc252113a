"""One function before the rules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from callframe.abi.signature import Signature
from callframe.analysis import Analysis
from callframe.analysis.domain.facts import Access, Block, Call, Callee, Exit, Facts, Move
from callframe.analysis.domain.values import Place
from callframe.rules.shared.leniency import Leniency
from callframe.rules.shared.switches import Switch, switch_at


class Case:
    def __init__(self, analysis: Analysis, facts: Facts, *, owes: bool, lenient: bool) -> None:
        self.analysis = analysis
        self.facts = facts
        self.code = analysis.code
        self.cpu = analysis.cpu
        self.abi = facts.abi
        self.convention = analysis.callees.convention(facts.abi)
        self.course = analysis.settings.profile == "course"
        source = analysis.program.source
        self.is_exercise = self.course or (source is not None and source.course)
        """Under the course profile, or written for a teaching simulator. It has no private conventions."""
        self.lenient = lenient
        self.leniencies: set[Leniency] = set()
        """Those that the rules have asked for."""
        self.lost: set[str] = set()
        """The registers that callee-saved has reported. Later rules leave them alone."""
        self.read_definitions: dict[tuple[Block, int, int], bool] = {}
        self.definitions: dict[tuple[Block, int, int, int | None], dict[int, Block]] = {}
        self.last_definitions: dict[tuple[int, int | None], dict[Block, int | None]] = {}
        """What searches through the blocks have found, since one loss after another asks the same."""
        self._owes = owes
        self.asked_whether_it_owes = False

    def owes(self) -> bool:
        """Whether it must keep the convention. Ask last: the answer may have to be revised later."""
        self.asked_whether_it_owes = True
        return self._owes and self.facts.contract != "private"

    def grants(self, leniency: Leniency) -> bool:
        self.leniencies.add(leniency)
        return self.lenient

    def grants_to_asm_statements(self, leniency: Leniency) -> bool:
        """Not in assembly text, which someone may have edited since a compiler wrote it."""
        source = self.code.program.source
        return (source is None or source.language == "c") and self.grants(leniency)

    @cached_property
    def is_runtime_routine(self) -> bool:
        """It works on its caller's frame, and is judged there."""
        is_funclet = self.facts.entry in self.code.scope_tables.funclets
        return (self.facts.contract == "private" and not is_funclet) or self.analysis.summary(
            self.facts.entry
        ).probe is not None

    @cached_property
    def switches(self) -> Mapping[Block, Switch]:
        """The blocks that end a context switch. A local one may have a convention of its own."""
        exits = (each for each in self.facts.located(Exit) if each[1].sp[0] is not self.facts.cfa)
        found = ((block, switch_at(self.facts, self.convention, block, each)) for block, each in exits)
        return {block: each for block, each in found if each and (not each.not_saved or self.owes())}

    @cached_property
    def exits(self) -> Sequence[tuple[Block, Exit]]:
        """But for those to another context."""
        exits = self.facts.located(Exit)
        return [each for each in exits if each[0] not in self.switches] if self.switches else exits

    @cached_property
    def calls(self) -> Sequence[tuple[Block, Call]]:
        """Calls and tail calls of functions, without those of runtime helpers."""
        calls, switches = self.facts.located(Call), self.switches
        return [(block, call) for block, call in calls if not call.callee.helper and block not in switches]

    @cached_property
    def is_leaf(self) -> bool:
        return all(call.tail for _, call in self.calls)

    @cached_property
    def prototype(self) -> Signature | None:
        """Its own, where that can be trusted. An optimiser may change how a local function is called."""
        signature = self.facts.signature
        if signature is None or signature.presumed or signature.disputed_by:
            return None
        return signature if self.is_called_as_declared else None

    @cached_property
    def is_called_as_declared(self) -> bool:
        return self.code.is_exported(self.facts.entry) or self.owes() or not self.grants("changed-prototype")

    @property
    def sp_without_frame(self) -> Place:
        """Where sp is at entry, and again once the frame is gone."""
        return self.facts.cfa, -self.abi.return_address_size

    def name(self, register: int) -> str:
        return self.cpu.names[register]

    def is_private(self, callee: Callee) -> bool:
        """Its body is in sight and only this module calls it, so it may have a convention of its own."""
        summary, entry = callee.summary, callee.entry or 0
        is_hidden = not self.code.is_public(entry) and self.code.author(entry) != "compiler"
        return summary.seen and (
            is_hidden or bool(summary.private_inputs) or not self.code.is_exported(entry)
        )

    def callee_name(self, call: Call) -> str:
        if call.callee.entry is not None:
            return self.code.label(call.callee.entry)
        return call.callee.name or "an unknown function"

    def slot(self, place: Place, sp: Place) -> str:
        """A place as the programmer would write it."""
        if place[0] is sp[0]:
            return f"{self.abi.stack_pointer}{place[1] - sp[1]:+}"
        return f"CFA{place[1]:+}" if place[0] is self.facts.cfa else "the stack"


def call_at(block: Block, address: int) -> Call | None:
    return next((each for each in block.events if isinstance(each, Call) and each.address == address), None)


def accesses_at(block: Block, address: int) -> list[Access]:
    return [each for each in block.events if isinstance(each, Access) and each.address == address]


def takes_stack(move: Move) -> bool:
    """It lowers sp by a known amount."""
    return move.after[0] is move.before[0] and move.after[1] < move.before[1]


def exit_noun(event: Exit) -> str:
    return "tail call" if event.kind == "tail" else "return"


def is_program_entry(case: Case) -> bool:
    """A teaching simulator may start at the first instruction, whatever its label."""
    code, entry = case.code, case.facts.entry
    is_first = (
        case.is_exercise
        and entry == code.sections[0].address
        and not code.looks_called(entry)
        and not code.function_name(entry)
    )
    return is_first or not {"main", "_main", "_start"}.isdisjoint(case.analysis.callees.names(entry))
