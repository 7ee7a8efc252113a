"""What a call does to the caller's state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from callframe.analysis.code.view import Code
from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.facts import Callee, Summary, Use
from callframe.analysis.domain.stepper import Stepper
from callframe.analysis.domain.values import (
    CLOBBERED,
    CLOBBERED_COPY,
    CLOBBERED_SLOT,
    RETURN_ADDRESS,
    Place,
    Value,
    entry_register,
    misalignment,
)
from callframe.analysis.flow.callees import Callees
from callframe.arch.effects import NONE, Effect, Flow, Instruction, Op

LONGEST_IN_PLACE = 64
"""The most instructions of a callee that are run as if they were the caller's."""
_PROBE_SLACK = 16
_MOST_CONTINUATIONS = 4


def any_of(callees: Sequence[Callee], unknown: Callee) -> Callee:
    """One callee that stands for several."""
    summaries = [callee.summary for callee in callees]
    if any(not each.seen or each.irregular for each in summaries):
        return unknown
    returning = [each for each in summaries if each.returns] or summaries
    kept = set.intersection(*(set(each.kept) for each in returning))
    changed = {register for each in returning for register, _ in each.outputs} | {
        r for each in returning for r in each.kept
    }
    needs = [each.need for each in summaries if each.need]
    summary = Summary(
        tuple(sorted(kept)),
        tuple((register, None) for register in sorted(changed - kept)),
        any(each.returns for each in summaries),
        returning[0].pops if len({each.pops for each in returning}) == 1 else None,
        max(needs, default=None),
        loses=frozenset().union(*(each.loses for each in summaries)),
        reach=max(each.reach for each in summaries),
        calls_out=any(each.calls_out for each in summaries),
        overwrites=tuple(sorted({store for each in summaries for store in each.overwrites})),
        reach_by_convention=any(each.reach_by_convention for each in summaries),
        seen=True,
    )
    return unknown._replace(summary=summary)


def _one_after_another(first: Summary, second: Summary) -> Summary:
    """What `first` does, when it ends with a jump to `second`."""
    kept = set(first.kept).intersection(second.kept)
    outputs: dict[int, Value] = {
        register: None for register in (*first.kept, *dict(first.outputs)) if register in second.kept
    }
    outputs.update(each for each in first.outputs if each[0] in second.kept)
    outputs.update(
        (register, value if isinstance(value, int) else None) for register, value in second.outputs
    )
    return replace(
        second,
        kept=tuple(sorted(kept)),
        outputs=tuple(each for each in outputs.items() if each[0] not in kept),
        need=max(filter(None, (first.need, second.need)), default=None),
        reads=first.reads,
        loses=second.loses | (first.loses & set(second.kept)),
        reach=max(first.reach, second.reach),
        overwrites=(*first.overwrites, *second.overwrites),
        calls_out=first.calls_out or second.calls_out,
        leaves=(),
        continuation=None,
    )


def is_known_code(value: Value, code: Code) -> bool:
    if isinstance(value, int):
        return value in code.externals or code.is_code(value)
    return (
        value is not None
        and value[0].kind == "choice"
        and all(is_known_code(each, code) for each in value[0].members)
    )


class Calls:
    def __init__(
        self, stepper: Stepper, convention: RegisterRoles, callees: Callees, *, keeps_relations: bool
    ) -> None:
        self._keeps_relations = keeps_relations
        self._stepper = stepper
        self._convention = convention
        self._callees = callees
        self._cpu = convention.cpu
        self._all_lost: list[Value] = [CLOBBERED] * len(convention.cpu.names)

    def note_arguments(self, callee: Callee) -> None:
        """A copy into an argument register is a use, and so is anything that the callee is known to read."""
        stepper, summary = self._stepper, callee.summary
        registers = stepper.registers
        for register in sorted(summary.reads):
            value = registers[register]
            if type(value) is tuple and value[0].watched:
                stepper.events.append(Use(stepper.site, register, value))
        if stepper.taken:
            self._publish_arguments(callee)
        if summary.calls_out and stepper.copies_clobbered:
            for register in self._callees.convention(callee.abi).arguments:
                if registers[register] is CLOBBERED_COPY and register not in summary.reads:
                    stepper.events.append(Use(stepper.site, register, CLOBBERED_COPY))

    def _publish_arguments(self, callee: Callee) -> None:
        stepper = self._stepper
        if callee.summary.continuation is None and (
            callee.summary.doubt is None or stepper.arithmetic.code.stated_extent(callee.entry or 0)
        ):
            for register in self._convention.arguments:
                if (
                    value := stepper.registers[register]
                ) is not CLOBBERED and register not in callee.summary.handed:
                    stepper.publish(value)
            for value, _ in () if self._convention.arguments else stepper.state.cells.values():
                stepper.publish(value)

    def specialised(self, callee: Callee) -> tuple[Callee, tuple[int, ...]]:
        """A helper that calls what this caller has chosen, as it is with that choice."""
        code, registers = self._callees.code, self._stepper.registers
        values = ((each, registers[each]) for each in callee.summary.handed)
        known = tuple((each, value) for each, value in values if is_known_code(value, code))
        if callee.entry is None or len(known) < len(callee.summary.handed):
            return callee, ()
        summary, targets = self._callees.given(callee.entry, known)
        return callee._replace(
            summary=replace(
                summary, private_inputs=callee.summary.private_inputs, handed=callee.summary.handed
            )
        ), targets

    def with_feasible_need(self, callee: Callee) -> Callee:
        """A routine may be called with sp misaligned once its caller has ruled out the path that minds."""
        stepper, need = self._stepper, callee.summary.need
        if (
            need is None
            or callee.entry is None
            or misalignment(stepper.sp, need.alignment) in (need.residue, None)
        ):
            return callee
        known = tuple(
            (register, right, size, relations)
            for (left, right, size), relations in stepper.state.relations.items()
            for register in self._convention.arguments
            if isinstance(right, int) and stepper.registers[register] == left
        )
        if not known:
            return callee
        return callee._replace(
            summary=replace(callee.summary, need=self._callees.need_given(callee.entry, known))
        )

    def continued(self, callee: Callee) -> tuple[Callee, tuple[int, ...]]:
        """A helper that ends by jumping where this caller has chosen, and the code there, as one callee."""
        stepper, summary = self._stepper, callee.summary
        targets: list[int] = []
        whole: Summary | None = None
        while summary.continuation is not None and len(targets) < _MOST_CONTINUATIONS:
            through, first = summary.continuation
            register = entry_register(through)
            if whole is None or register in whole.kept:
                target = stepper.registers[register]
            else:
                target = dict(whole.outputs).get(register)
            if not isinstance(target, int) or not self._callees.code.is_code(target):
                break
            whole = first if whole is None else _one_after_another(whole, first)
            targets.append(target)
            summary = self._callees.at(target).summary
        if whole is None:
            return callee, ()
        both = self._as_one_body(callee) or _one_after_another(whole, summary)
        both = replace(both, private_inputs=callee.summary.private_inputs)
        return callee._replace(summary=both), tuple(targets)

    def _as_one_body(self, callee: Callee) -> Summary | None:
        """The first part leaves values in the caller's frame, where the second may pick them up."""
        onward = callee.summary.continuation
        if callee.entry is None or onward is None or not onward[1].leaves:
            return None
        register = entry_register(onward[0])
        summary = self._callees.given(callee.entry, ((register, self._stepper.registers[register]),))[0]
        return None if summary.continuation else summary

    def apply(self, callee: Callee, cfa: Place, return_point: Value, pops: int) -> None:
        """Make the stepper's state that after the return. `cfa` is the callee's."""
        stepper, summary = self._stepper, callee.summary
        state, old, before = stepper.state, stepper.registers, stepper.sp
        new = self._all_lost[:]
        for register in summary.kept:
            new[register] = old[register]
        for register, value in summary.outputs:
            new[register] = self._translated(value, cfa, return_point) if type(value) is tuple else value
        left = summary.leaves and [
            (offset, size, self._translated(value, cfa, return_point))
            for offset, size, value in summary.leaves
            if type(value) is tuple
        ]
        new[self._cpu.stack_pointer] = (cfa[0], cfa[1] + pops)
        state.registers = stepper.registers = new
        state.comparison, state.holding = None, 0
        if state.relations and summary.calls_out and not self._keeps_relations:
            state.relations = {}
        if return_point is RETURN_ADDRESS:
            return
        floor = cfa if not summary.seen or summary.uses_stack else (cfa[0], cfa[1] - (1 << 62))
        shadow = 0 if summary.seen and not summary.reach_by_convention else callee.abi.shadow_space
        stepper.memory.after_call(state, floor, 0 if callee.helper else shadow, old)
        for offset, size in summary.overwrites:
            spoiled = offset < callee.abi.shadow_space and self._callees.code.is_exported(callee.entry or 0)
            stepper.memory.store_slot(
                state, (cfa[0], cfa[1] + offset), size, CLOBBERED_SLOT if spoiled else None, cfa, keep=False
            )
        for offset, size, value in left:
            stepper.memory.store_slot(state, (cfa[0], cfa[1] + offset), size, value, cfa, keep=False)
        if pops:
            stepper.moved(before)

    def _translated(self, value: Place, cfa: Place, return_point: Value) -> Value:
        """A value of the callee in terms of the caller."""
        stepper, (base, offset) = self._stepper, value
        if base.kind == "cfa":
            return cfa[0], cfa[1] + offset
        if base.kind == "return-address":
            return stepper.arithmetic.add_constant(return_point, offset)
        if base.kind == "entry":
            source = stepper.registers[entry_register((base, 0))]
            return stepper.arithmetic.add_constant(source, offset) if offset else source
        return value

    def probe(self, callee: Callee, size_register: int) -> int | None:
        """Apply a stack-probe routine, and give the size that it was asked for if that is a constant."""
        stepper, arithmetic = self._stepper, self._stepper.arithmetic
        before = stepper.sp
        size = arithmetic.symbol(stepper.registers[size_register], stepper.site, size_register)
        if size is CLOBBERED:
            stepper.events.append(Use(stepper.site, size_register, CLOBBERED))
        stepper.registers[size_register] = size
        self.apply(callee, before, None, 0)
        if callee.summary.probe != "touches":
            after = arithmetic.subtract(before, size)
            if callee.summary.probe == "allocates-aligned":
                after = arithmetic.bitwise_and(after, -_PROBE_SLACK & arithmetic.mask)
            stepper.registers[self._cpu.stack_pointer] = after
            stepper.moved(before)
        return size * callee.summary.probe_unit if isinstance(size, int) else None

    def link(self, instruction: Instruction, return_point: int, site: int) -> None:
        """Leave the return address where a call does."""
        sp, word = self._cpu.stack_pointer, self._cpu.word
        holder = self._cpu.temporaries[1] if instruction.link == NONE else instruction.link
        self._stepper.registers[holder] = return_point | self._callees.code.mode_at(site)
        self._stepper.memory.return_points.add(return_point)
        if instruction.link == NONE:
            push = (Effect(Op.ADD, sp, sp, constant=-word), Effect(Op.PUSH, holder, sp, size=word))
            self._stepper.run(site, [Instruction(0, push)])

    def unlink(self, pops: int, site: int) -> None:
        """Remove what a return does."""
        sp = self._cpu.stack_pointer
        size = self._convention.abi.return_address_size + pops
        if size:
            self._stepper.run(site, [Instruction(0, (Effect(Op.ADD, sp, sp, constant=size),))])

    def run_in_place(self, address: int, site: int, return_point: int) -> Value:
        """Step through a callee that has no branches, and give the address that it goes back to."""
        stepper, code = self._stepper, self._callees.code
        for _ in range(LONGEST_IN_PLACE):
            instruction = code.at(address)
            if instruction is None:
                break
            stepper.run(address, [instruction], site)
            following = address + instruction.size
            direct = address + instruction.displacement
            target = direct if instruction.via == NONE else stepper.registers[instruction.via]
            target = code.destination(target) if isinstance(target, int) else target
            if instruction.flow is Flow.NEXT:
                address = following
            elif instruction.flow is Flow.RETURN:
                self.unlink(instruction.pops, site)
                return target
            elif instruction.flow is Flow.JUMP:
                if not isinstance(target, int) or target == return_point:
                    return target
                address = target
            elif instruction.flow is Flow.CALL and isinstance(target, int):
                callee = self._callees.at(target)
                self.apply(callee, stepper.sp, following, callee.summary.pops or 0)
                address = following
            else:
                break
        return None
