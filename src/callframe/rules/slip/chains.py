"""Where each value in a function comes from and what it is used for, across calls and system calls."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from callframe.analysis.domain.facts import Call
from callframe.analysis.domain.values import Value
from callframe.arch.effects import NONE, Flow, Op
from callframe.arch.teaching import Gate, Kind
from callframe.rules.shared.case import Case, is_program_entry
from callframe.rules.shared.gates import gate_at
from callframe.rules.shared.register_use import is_deliberate
from callframe.rules.slip.callers import reliance
from callframe.rules.slip.library import known_signature, library_arguments
from callframe.rules.slip.steps import FLAGS, LOADS, STORES, Step, Wanted, reach, steps_of

MOST_INSTRUCTIONS = 1500
_DEEPEST = 3
_QUIET = (Op.ADD, Op.COPY, Op.EXTEND, *LOADS, Op.SUBTRACT, Op.AND, Op.OR, Op.XOR, Op.MULTIPLY, Op.SHIFT_RIGHT)
_SMALL = 0x10000
_PLAIN_EXIT = 10
"""Of the exits of the simulators, the one that takes no status."""


class Chains:
    def __init__(
        self, case: Case, gates: list[Gate], known: dict[int, Chains | None], depth: int = 0
    ) -> None:
        """`known` has those of other functions: None for one that is still being built."""
        self.case, self.gates = case, gates
        self._known, self._depth = known, depth
        known[case.facts.entry] = None
        self.steps = steps_of(case)
        self.is_entry = is_program_entry(case) and self._is_reached_from_nowhere()
        self.callers = reliance(case, gates)
        self._everything = frozenset((*range(len(case.cpu.names)), FLAGS))
        self._volatile = self._everything.difference(case.convention.preserved, [case.cpu.stack_pointer])
        self.recursions = [each for each in self.steps if each.call and self._is_own(each.call)]
        for step in (each for each in self.steps if each.hands_over):
            step.gives = frozenset(
                case.convention.first_results if step.call else case.cpu.system_call_results
            )
        for step in self.steps:
            if step.instruction.flow is Flow.SYSTEM_CALL:
                self._describe_service(step)
            elif step.call and step not in self.recursions:
                self._describe_call(step, step.call)
        for step in self.recursions:
            step.gives = frozenset()
        for step in self.recursions:
            step.gives, step.may_give = self.results, self.second_results
        # An argument that is only handed on to the next level is used if that level uses it.
        for _ in case.convention.arguments if self.recursions else ():
            demands = self.demands()
            if len(demands) == len(self.recursions[0].wanted):
                break
            for step in self.recursions:
                step.wanted = demands
        known[case.facts.entry] = self

    def _is_reached_from_nowhere(self) -> bool:
        """No start-up code of the program's own has set anything for it."""
        code, entry = self.case.code, self.case.facts.entry
        ends = {each.address + each.instruction.size for each in self.steps}
        section = code.program.section_at(entry)
        above = (
            [each for _, each in code.sweep(section.address, entry) if not each.padding] if section else []
        )
        is_fallen_into = bool(above) and (above[-1].goes_on or above[-1].flow is Flow.SYSTEM_CALL)
        jumps = code.direct_jumps.get(entry, ())
        return not (code.looks_called(entry) or is_fallen_into) and ends.issuperset(jumps)

    def _is_own(self, call: Call) -> bool:
        return call.callee.entry == self.case.facts.entry

    def _describe_service(self, step: Step) -> None:
        cpu = self.case.cpu
        step.gate = gate = gate_at(self.case.code, self.gates, step.address)
        number = self.value(step, cpu.number(gate.selector)) if gate else None
        step.service = service = gate.services.get(number) if gate and isinstance(number, int) else None
        if gate and service:
            step.wanted = [Wanted(cpu.number(name), kind) for name, kind in service.arguments]
            step.may_take = frozenset([cpu.number(gate.selector)])
            step.gives = frozenset([cpu.number(service.result)] if service.result else ())
        elif not step.following and any(
            step.before[each] == code == _PLAIN_EXIT for each, code in cpu.console_exits
        ):
            step.may_take = frozenset(each for each, _ in cpu.console_exits)
        else:
            step.may_take = self._everything
            step.may_give = self._everything if gate is None or gate.simulator else frozenset()

    def _describe_call(self, step: Step, call: Call) -> None:
        case, convention = self.case, self.case.convention
        step.may_take = call.callee.summary.reads | call.callee.summary.private_inputs
        step.may_give = frozenset(() if known_signature(case, step) else convention.second_results)
        if body := self.callee(step):
            step.wanted, step.gives, step.may_give = body.demands(), body.results, body.second_results
            step.may_take |= body.inputs & self._volatile
        elif call.callee.entry is not None or call.callee.helper:
            step.may_take = self._everything
        else:
            step.wanted, is_all = library_arguments(case, step)
            step.may_take |= {case.cpu.vector_count, *(() if is_all else convention.arguments)}

    def callee(self, step: Step) -> Chains | None:
        entry, analysis = step.call.callee.entry if step.call else None, self.case.analysis
        if entry is None or not self.case.code.is_code(entry):
            return None
        if entry not in self._known and self._depth < _DEEPEST:
            facts = analysis.facts(entry)
            if 0 < sum(len(each.addresses) for each in facts.blocks) <= MOST_INSTRUCTIONS:
                Chains(
                    Case(analysis, facts, owes=True, lenient=False), self.gates, self._known, self._depth + 1
                )
        return self._known.get(entry)

    @cached_property
    def results(self) -> frozenset[int]:
        """The result registers that it or a callee may set."""
        changed = {register for each in self.steps for register in each.writes | each.gives}
        is_open = any(each.is_open for each in self.steps)
        return frozenset(each for each in self.case.convention.first_results if is_open or each in changed)

    @cached_property
    def second_results(self) -> frozenset[int]:
        """Those in which it may leave something other than a stepped pointer or a callee's argument."""
        return frozenset(
            register
            for register in self.case.convention.second_results
            for leaving in self.steps
            if leaving.returns or leaving.is_open
            for each in (*self.setters(leaving, register), leaving)
            if each and register in each.writes | each.may_give
            if not (register in each.reads and each.effects(Op.ADD, Op.SUBTRACT) and len(each.reads) == 1)
            if not any(reader.hands_over for reader in self.readers(each, register))
        )

    @cached_property
    def inputs(self) -> frozenset[int]:
        """What may matter to it at entry, apart from what it never touches and a caller reads afterwards."""
        live = self.live_before[self.steps[0]]
        if any(each.is_open for each in self.steps):
            return live
        touched = (each.reads | each.may_take | frozenset(dict(each.wanted)) for each in self.steps)
        return live & self.results.union(*touched)

    def demands(self) -> list[Wanted]:
        """The argument registers that it uses on some path."""
        sure = self.case.analysis.summary(self.case.facts.entry).reads
        kinds = ((each, self.kind_of(None, each)) for each in self.case.convention.arguments)
        return [Wanted(each, kind or "any") for each, kind in kinds if kind or each in sure]

    def kills(self, step: Step) -> frozenset[int]:
        """A call keeps all but its results: to rely on that is a fault of its own, and so no work in vain."""
        if step.instruction.guard:
            return frozenset()
        kept = () if step.effects(Op.COMPARE) else (FLAGS,)
        return step.gives | step.writes.difference(kept, step.instruction.clobbers * step.hands_over)

    def is_quiet(self, step: Step) -> bool:
        """All that it does is to set registers."""
        instruction = step.instruction
        return (
            instruction.flow is Flow.NEXT
            and bool(step.writes)
            and all(each.op in (*_QUIET, Op.COMPARE, Op.BOUNDED, Op.FORGET) for each in instruction.effects)
            and self.case.cpu.stack_pointer not in step.writes
            and not instruction.control
        )

    @cached_property
    def live_before(self) -> dict[Step, frozenset[int]]:
        """What may have an effect later. A counter that feeds nothing but itself has none."""
        live = dict.fromkeys(self.steps, frozenset[int]())
        work = dict.fromkeys(self.steps)
        while work:
            step, _ = work.popitem()
            after = self._after(step, live)
            before = after - self.kills(step) | step.may_take.union(each.register for each in step.wanted)
            if step in self.recursions:
                before |= live[self.steps[0]]
            if not self.is_quiet(step) or after & step.writes:
                before |= step.reads
            if before != live[step]:
                live[step] = before
                work.update(dict.fromkeys((*step.preceding, *self.recursions * (step is self.steps[0]))))
        return live

    def _after(self, step: Step, live: dict[Step, frozenset[int]]) -> frozenset[int]:
        if step.is_open:
            return self._everything
        returned = frozenset(self.callers.possible if step.returns else ())
        return returned.union(*(live[each] for each in step.following))

    def is_dead(self, step: Step, register: int) -> bool:
        """What the step leaves in the register has no effect on any path."""
        return register not in self._after(step, self.live_before)

    def in_vain(self, step: Step) -> int:
        """The one register that the step is there to set, if that has no effect; else NONE."""
        targets = step.writes - {FLAGS}
        if not self.is_quiet(step) or len({self.case.name(each) for each in targets}) != 1:
            return NONE
        if step.effects(Op.COMPARE) and not step.effects(*_QUIET):
            return NONE
        return min(targets) if all(self.is_dead(step, each) for each in step.writes) else NONE

    def sets(self, step: Step, register: int) -> bool:
        return (
            register in step.writes
            or register in step.gives
            or (bool(step.call or step.may_give) and register in self._volatile)
        )

    def setters(self, step: Step, register: int) -> list[Step | None]:
        """Where the value that the step finds may come from. None is the entry; any call counts."""
        passed = reach(step.preceding, lambda each: () if self.sets(each, register) else each.preceding)
        found: list[Step | None] = [each for each in passed if self.sets(each, register)]
        first = self.steps[0]
        return found + [None] * (step is first or (first in passed and first not in found))

    def readers(self, step: Step | None, register: int) -> list[Step]:
        """The steps that surely read what this one, or the caller, leaves in the register."""
        starts = step.following if step else self.steps[:1]
        passed = reach(starts, lambda each: () if self.sets(each, register) else each.following)
        return [
            each
            for each in passed
            if register in each.reads or any(register == w.register for w in each.wanted)
        ]

    def source(self, step: Step, register: int) -> Step | None:
        """The one step that made the value, before any copies."""
        for _ in range(len(self.steps)):
            setter, *others = self.setters(step, register) or [None]
            if setter is None or others or setter.copied == NONE:
                return None if others else setter
            step, register = setter, setter.copied
        return None

    def value(self, step: Step, register: int) -> Value:
        """The analysis takes every system call to have a result, and so forgets more than is needed here."""
        source = self.source(step, register) if step.before[register] is None else None
        made = source.writes - {FLAGS} if source and not source.hands_over and source.following else ()
        after = source.following[0].before[min(made)] if source and len(made) == 1 else None
        return after if isinstance(after, int) else step.before[register]

    def is_unset(self, step: Step, register: int) -> bool:
        """On no path has anything been put there since the program began, or since a call that loses it."""
        return all(
            self.is_entry
            if each is None
            else each.call is not None and register not in each.gives | each.may_give
            for each in self.setters(step, register)
        )

    def kind_of(self, step: Step | None, register: int) -> Kind | None:
        """What a value is used as, with its copies and sums; None if it is only kept or returned."""
        kinds: set[Kind | None] = set()
        work, seen = [(step, register)], {(step, register)}
        for setter, held in work:
            for reader in self.readers(setter, held):
                kinds.update(self._used_as(reader, held))
                reloads = [
                    (each, held) for each, held in self._reloads(reader, held) if (each, held) not in seen
                ]
                work += reloads
                seen.update(reloads)
                if reader.instruction.flow is Flow.NEXT and not reader.effects(*LOADS, *STORES, Op.MULTIPLY):
                    onward = reader.writes - {FLAGS} if reader.effects(Op.ADD, Op.COPY, Op.EXTEND) else ()
                    work += [(reader, each) for each in onward if (reader, each) not in seen]
                    seen.update((reader, each) for each in onward)
        if "address" in kinds or "string" in kinds:
            is_passed = any(
                w == (register, k)
                for r in self.readers(step, register)
                for w in r.wanted
                for k in ("address", "string")
            )
            return "address" if is_passed or self.is_base(step, register) else "any"
        return "number" if "number" in kinds else "any" if kinds else None

    def _reloads(self, store: Step, register: int) -> Iterator[tuple[Step, int]]:
        """The loads of a slot that holds nothing but what this step saves there."""
        places = {
            each.place for each in store.accesses if each.action == "write" and each.register == register
        }
        touches = (
            [(step, each) for step in self.steps for each in step.accesses if each.place in places]
            if places
            else []
        )
        if all(step is store or each.action == "read" for step, each in touches):
            yield from (
                (step, each.register) for step, each in touches if step.restores and step is not store
            )

    def is_base(self, step: Step | None, register: int) -> bool:
        """The value, or a copy, is itself loaded from, stored to or called. In a sum it may be the index."""
        work = [(step, register)]
        for setter, held in work:
            for reader in self.readers(setter, held):
                accesses = reader.effects(*LOADS, *STORES)
                if any((e.left, e.right) == (held, NONE) and abs(e.constant) < _SMALL for e in accesses):
                    return True
                if reader.call and held in reader.instruction.uses:
                    return True
                if reader.copied == held:
                    work += [(reader, each) for each in reader.writes if (reader, each) not in work]
        return False

    def _used_as(self, reader: Step, register: int) -> Iterator[Kind]:
        yield from (each.kind for each in reader.wanted if each.register == register)
        if register not in reader.reads or reader.copied != NONE:
            return
        accesses = reader.effects(*LOADS, *STORES)
        if reader.call or any((each.left, each.right) == (register, NONE) for each in accesses):
            yield "address"
        elif self._is_counted(reader, register):
            yield "number"
        elif not (reader.saves and any(each.target == register for each in reader.effects(*STORES))):
            yield "any"

    def _is_counted(self, reader: Step, register: int) -> bool:
        """It is multiplied, or compared with a small number other than a null pointer, or counted down."""
        for effect in reader.instruction.effects:
            if register not in (effect.left, effect.right):
                continue
            other = effect.right if effect.left == register else effect.left
            if effect.op is Op.MULTIPLY:
                return True
            if effect.op is Op.COMPARE and other >= 0:
                starts = (self.number_set_by(each, other) for each in self.setters(reader, other) if each)
                counts = len(self.setters(reader, other)) > 1
                if any(each is not None and (0 if counts else 1) <= each < _SMALL for each in starts):
                    return True
            elif effect.op is Op.COMPARE and 0 < effect.constant < _SMALL:
                return True
            is_step = effect.right == NONE and (effect.op, effect.constant) in (
                (Op.ADD, -1),
                (Op.SUBTRACT, 1),
            )
            if is_step and self._is_tested_for_zero(reader, effect.target):
                return True
        return False

    def _is_tested_for_zero(self, step: Step, register: int) -> bool:
        branches = (each for each in self.readers(step, register) if each.instruction.flow is Flow.BRANCH)
        return any(each.reads <= {register, FLAGS} for each in branches)

    def number_set_by(self, step: Step, register: int) -> int | None:
        """The constant that the step puts in the register, with no other register's help."""
        if step.reads or step.hands_over or register not in step.writes or step.effects(*LOADS):
            return None
        effect = next((each for each in step.instruction.effects if each.target == register), None)
        is_plain = effect is not None and effect.op in (Op.ADD, Op.COPY) and effect.left >= NONE
        return effect.constant if effect and is_plain and is_deliberate(self.case, step.instruction) else None

    def where(self, step: Step) -> str:
        line = self.case.code.program.line_at(step.address)
        return f"line {line.line}" if line else f"`{self.case.code.text(step.address)}`"

    def taker(self, step: Step) -> str:
        """The callee or the service, as the subject of a sentence."""
        if step.call:
            return self.case.callee_name(step.call)
        number = self.value(step, self.case.cpu.number(step.gate.selector)) if step.gate else None
        return f"service {number} ({step.service.name})" if step.service else "the system call"
