"""Signs that hand-written routines call one another by a convention of their own."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.code.inner_labels import is_inner_name
from callframe.analysis.domain.facts import Call, Facts, Use
from callframe.analysis.domain.values import CLOBBERED, entry_register, kind_of
from callframe.analysis.flow.callees import Callees
from callframe.arch.effects import NONE


def private_inputs(facts: Facts, callees: Callees) -> frozenset[int]:
    """The integer registers that it reads at entry, although no caller in C would have set them."""
    convention = callees.convention(facts.abi)
    cpu = convention.cpu
    read = {entry_register(use.value) for use in facts.events(Use)}.intersection(cpu.general)
    return frozenset(read.difference(convention.arguments, convention.hidden_arguments))


def supplied_inputs(facts: Facts) -> Iterator[tuple[int, int]]:
    """Each callee with a private input, and a register of those that this caller sets for it."""
    for call in facts.events(Call):
        for register in call.callee.summary.private_inputs:
            value = call.state.registers[register]
            if (
                call.callee.entry not in (None, facts.entry)
                and value is not CLOBBERED
                and entry_register(value) != register
            ):
                yield call.callee.entry or 0, register


def handed_registers(facts: Facts) -> tuple[int, ...]:
    """Those whose values at entry it calls, or passes to a helper that does."""
    called = []
    for call in facts.events(Call):
        called += [] if call.tail else [call.through]
        called += [call.state.registers[each] for each in call.callee.summary.handed]
    registers = {entry_register(each) for each in called if kind_of(each) == "entry"} - {NONE}
    return tuple(sorted(registers | facts.goes_on_through))


def foreign_label_call(facts: Facts) -> Call | None:
    """A call to a label inside a routine of a file that is not in sight. No convention covers that."""
    calls = facts.events(Call) if facts.author == "person" else ()
    unseen = (call for call in calls if call.callee.entry is None and call.callee.signature is None)
    return next((call for call in unseen if is_inner_name(call.callee.name or "")), None)
