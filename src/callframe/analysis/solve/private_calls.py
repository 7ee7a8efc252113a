"""Signs that hand-written routines call one another by a convention of their own."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.code.inner_labels import is_inner_name
from callframe.analysis.domain.facts import Access, Call, Facts, Use
from callframe.analysis.domain.values import CLOBBERED, entry_register, kind_of, must_be_restored
from callframe.analysis.flow.callees import Callees
from callframe.arch.cpu import Cpu
from callframe.arch.effects import NONE

_VECTOR = 16
_FEWEST_BORROWED = 3


def private_inputs(facts: Facts, callees: Callees) -> frozenset[int]:
    """The integer registers that it reads at entry, although no caller in C would have set them.

    The stack pointer is among them if its caller has to make room for it.
    """
    convention = callees.convention(facts.abi)
    cpu = convention.cpu
    read = {entry_register(use.value) for use in facts.events(Use)}.intersection(cpu.general)
    read.difference_update(convention.arguments, convention.hidden_arguments)
    return frozenset(read | {cpu.stack_pointer} if _works_in_its_callers_frame(facts, cpu) else read)


def _works_in_its_callers_frame(facts: Facts, cpu: Cpu) -> bool:
    """It keeps vectors of its own above the CFA, where nothing but arguments would lie for a caller in C."""
    stores = (each for each in facts.events(Access) if each.action == "write" and each.place[0] is facts.cfa)
    slots = {
        each.place[1] // _VECTOR
        for each in stores
        if each.place[1] >= 0
        and each.register not in (NONE, *cpu.general)
        and not must_be_restored(each.value)
    }
    return len(slots) >= _FEWEST_BORROWED


def supplied_inputs(facts: Facts) -> Iterator[tuple[int, int]]:
    """Each callee with a private input, and a register of those that this caller sets for it."""
    for call in facts.events(Call):
        for register in call.callee.summary.private_inputs:
            value = call.state.registers[register]
            if register == facts.stack_pointer:
                top = call.sp[1] + call.callee.summary.reach + facts.abi.return_address_size
                is_set = not call.tail and (call.sp[0] is not facts.cfa or top <= 0)
            else:
                is_set = value is not CLOBBERED and entry_register(value) != register
            if is_set and call.callee.entry is not None and call.callee.entry != facts.entry:
                yield call.callee.entry, register


def handed_registers(facts: Facts) -> tuple[int, ...]:
    """Those whose values at entry it calls, or passes to a helper that does."""
    called = []
    for call in facts.events(Call):
        called += [] if call.tail else [call.through]
        called += [call.state.registers[each] for each in call.callee.summary.handed]
    registers = {entry_register(each) for each in called if kind_of(each) == "entry"} - {NONE}
    return tuple(sorted(registers | facts.goes_on_through | _called_in_a_loop(facts)))


def _called_in_a_loop(facts: Facts) -> set[int]:
    """As far as is known, the first call loses the register. The function itself never sets it."""
    sites = {call.address for call in facts.events(Call) if call.through is CLOBBERED and not call.tail}
    lost = {use.register for use in facts.events(Use) if use.address in sites} if sites else set()
    code = [each for block in facts.blocks for each in block.instructions] if lost else []
    return {register for register in lost if not any(each.writes(register) for each in code)}


def foreign_label_call(facts: Facts) -> Call | None:
    """A call to a label inside a routine of a file that is not in sight. No convention covers that."""
    calls = facts.events(Call) if facts.author == "person" else ()
    unseen = (call for call in calls if call.callee.entry is None and call.callee.signature is None)
    return next((call for call in unseen if is_inner_name(call.callee.name or "")), None)
