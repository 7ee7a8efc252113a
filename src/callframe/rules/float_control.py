"""float-control: a rounding mode that a function sets for its own work is put back."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from callframe.analysis.domain.dataflow import forward
from callframe.analysis.domain.facts import Block, Call, Exit
from callframe.analysis.domain.state import State
from callframe.arch.cpu import FloatControl
from callframe.arch.details import ControlMove, FloatWork
from callframe.arch.effects import Flow, Instruction
from callframe.rules.shared.bits import AT_ENTRY, UNKNOWN, Bits, BitState
from callframe.rules.shared.case import Case, call_at, is_program_entry
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.shared.streaming import left_switched

_LIBRARY_SETTERS = re.compile(r"_*(fe(set|update|hold|enable|disable)|control(87|fp)|fpreset|fpset|setfpucw)")
_MOST_VARIANTS = 32


def left_changed(control: FloatControl) -> str:
    return f"{control.name} is changed for this function's own work, and not put back"


class _Variant(NamedTuple):
    """Paths are kept apart by this, so that a flag which says "I have changed it" is understood."""

    control: Bits
    setter: int | None = None
    """The last instruction or call that set it."""
    work: tuple[int, int] | None = None
    """The first instruction that ran with it changed, after the one that had changed it."""


_States = dict[_Variant, BitState]


class _Pass:
    def __init__(self, case: Case, unit: int) -> None:
        self._case = case
        self._unit = unit
        self.control = case.cpu.float_controls[unit]
        self._bits = [index for index in range(32) if self.control.mask >> index & 1]
        self._given = self._control_bits(AT_ENTRY)
        self._steps: dict[Block, list[tuple[int, Instruction, State]]] = {}
        self.at_exits: dict[_Variant, Exit] = {}
        self.gave_up = False
        forward(case.facts.blocks[0], {_Variant(self._given): BitState()}, self._edges, self._join)

    def _control_bits(self, bits: Bits) -> Bits:
        return tuple(bits[index] for index in self._bits)

    def is_surely_changed(self, variant: _Variant) -> bool:
        return any(bit not in (None, given) for bit, given in zip(variant.control, self._given, strict=True))

    def _join(self, _: Block, old: _States, new: _States) -> _States:
        joined = old | {key: state.joined(old[key]) if key in old else state for key, state in new.items()}
        self.gave_up |= len(joined) > _MOST_VARIANTS
        return old if self.gave_up else joined

    def _edges(self, block: Block, states: _States) -> Iterator[tuple[Block, _States]]:
        if block not in self._steps:
            self._steps[block] = [
                (place, each, state.copy()) for place, each, state in self._case.facts.replay(block)
            ]
        last = block.instructions[-1]
        leaving: dict[Block, _States] = {}
        for variant, state in states.items():
            variant = self._run(block, variant, state := state.copy())
            for event in block.events:
                if type(event) is Exit and variant.work and variant.control != self._given:
                    self.at_exits.setdefault(variant, event)
            for each in block.successors:
                is_choice = last.flow is Flow.BRANCH and len(block.successors) == 2
                if after := (state.past(last, taken=each.addresses[0] != block.end) if is_choice else state):
                    key = variant._replace(control=self._control_bits(after.control))
                    leaving[each] = self._join(each, leaving.get(each, {}), {key: after})
        return iter(leaving.items())

    def _run(self, block: Block, variant: _Variant, state: BitState) -> _Variant:
        _, setter, work = variant
        for address, instruction, before in self._steps[block]:
            state.step(address, instruction, before, self._unit, self._case.cpu.stack_pointer)
            for detail in instruction.details:
                if type(detail) is ControlMove and detail.unit == self._unit and detail.source is not None:
                    setter = address
                    work = None if self._control_bits(state.control) == self._given else work
                elif type(detail) is FloatWork and detail.unit == self._unit and setter is not None:
                    is_changed = self._control_bits(state.control) != self._given
                    work = (setter, address) if is_changed and (work is None or work[0] != setter) else work
        if call := call_at(block, block.addresses[-1]):
            kept = call.callee.summary.kept
            state.registers = {each: bits for each, bits in state.registers.items() if each in kept}
            state.comparison = None
            variant = _Variant(self._control_bits(state.control))
            is_work = (
                setter is not None
                and work is None
                and variant.control != self._given
                and _computes(call, self._unit)
            )
            if (
                is_work
                and setter
                and (self.is_surely_changed(variant) or not self._case.grants("raising-setter"))
            ):
                work = (setter, call.address)
            sets = call.callee.summary.sets_float_control or _LIBRARY_SETTERS.match(call.callee.name or "")
            if sets and self._control_bits(state.control) != self._given:
                state.control, setter = UNKNOWN, None
        return _Variant(self._control_bits(state.control), setter, work)


def _computes(call: Call, unit: int) -> bool:
    result = call.callee.signature.result if call.callee.signature else None
    return unit in call.callee.summary.float_work or (result is not None and result.kind == "float")


def _check(case: Case) -> Iterator[Outcome]:
    yield from left_switched(case)
    facts = case.facts
    moves = [
        each for found in facts.details(ControlMove).values() for each in found if each[1].source is not None
    ]
    if not moves or facts.contract == "process-entry" or is_program_entry(case):
        return
    working = {each.unit for found in facts.details(FloatWork).values() for _, each in found}
    for unit in sorted({each.unit for _, each in moves}):
        if unit not in working and not any(_computes(call, unit) for _, call in case.calls):
            continue
        run = _Pass(case, unit)
        setters = {address: move for address, move in moves if move.unit == unit}
        if run.gave_up:
            yield Doubt(min(setters), "lost-track", f"{run.control.name} is set in too many ways to follow")
        for variant, leaving in run.at_exits.items():
            yield _at_exit(case, run, variant, leaving, setters)


def _at_exit(
    case: Case, run: _Pass, variant: _Variant, leaving: Exit, setters: Mapping[int, ControlMove]
) -> Outcome:
    assert variant.work is not None
    (changed, work), name = variant.work, run.control.name
    if variant.setter != changed and not run.is_surely_changed(variant):
        return Doubt(
            variant.setter or leaving.address, "lost-track", f"whether this puts {name} back is not known"
        )
    if variant.setter == changed and len(setters) > 1 and case.grants("conditional-restore"):
        return Doubt(
            changed, "lost-track", f"{name} is put back only under a condition that is not understood"
        )
    marks = [Mark("cause", changed, "changes it"), Mark("context", work, "works with that")]
    if variant.setter not in (changed, None):
        marks.append(Mark("context", variant.setter or 0, "this does not set what the caller had"))
    marks.append(Mark("exposure", leaving.address, "the caller goes on with the change"))
    # Most programs run with the defaults, and those notice no reset.
    only_resets = all(each.action == "reset" for each in setters.values())
    return Problem(
        name, left_changed(run.control), run.control.remedy, marks, "warning" if only_resets else None
    )


RULE = Rule(
    name="float-control",
    summary="A floating-point control register is changed for the function's own work, and not put back.",
    explanation="""\
The rounding mode, precision and exception masks in MXCSR, the x87 control word and RISC-V's frm belong to the
caller. If they stay changed, arithmetic anywhere in the thread gives slightly different results from then on.

A function that only sets them, as `fesetround` does, is left alone. A lone `finit` is a warning.

On AArch64 the register is FPCR, and a function must also return in the SME streaming mode that it was
entered in.""",
    abi="lp64d",
    wrong="""\
chop:
    fsrmi 1
    fcvt.l.d a0, fa0
    ret""",
    right="""\
chop:
    fsrmi t0, 1
    fcvt.l.d a0, fa0
    fsrm t0
    ret""",
    check=_check,
    needs_sound_return=True,
)
