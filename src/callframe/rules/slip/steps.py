"""The instructions of one function as a graph, with what each reads and writes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from callframe.analysis.domain.facts import Access, Block, Call, Exit, Gap, Move
from callframe.analysis.domain.values import Value
from callframe.arch.details import READS_FLAGS
from callframe.arch.effects import NONE, Effect, Flow, Instruction, Op, fixed_operand
from callframe.arch.teaching import Gate, Kind, Service
from callframe.rules.shared.case import Case, accesses_at, call_at

FLAGS = 1000
"""Stands among the registers for the condition flags."""
LOADS = (Op.LOAD, Op.LOAD_SIGNED)
STORES = (Op.STORE, Op.PUSH)
COPIES = (Op.COPY, Op.EXTEND)


class Wanted(NamedTuple):
    """An argument that a callee or a service surely takes."""

    register: int
    kind: Kind


@dataclass(eq=False)
class Step:
    address: int
    instruction: Instruction
    block: Block
    before: list[Value]
    """The registers, as far as all paths agree on them."""
    reads: frozenset[int]
    writes: frozenset[int]
    """Both are the instruction's own, whatever it calls."""
    accesses: Sequence[Access]
    call: Call | None
    gate: Gate | None = None
    service: Service | None = None
    wanted: Sequence[Wanted] = ()
    may_take: frozenset[int] = frozenset()
    """What else may matter to the code that it hands control to."""
    gives: frozenset[int] = frozenset()
    """The results of its callee or service."""
    may_give: frozenset[int] = frozenset()
    """Where its callee may return a second value."""
    is_first: bool = False
    returns: bool = False
    is_open: bool = False
    """Control may go on from it to code that is not among the steps."""
    following: list[Step] = field(default_factory=list)
    preceding: list[Step] = field(default_factory=list)

    @property
    def hands_over(self) -> bool:
        return self.call is not None or self.instruction.flow is Flow.SYSTEM_CALL

    @property
    def copied(self) -> int:
        """The register of which it makes a plain copy, or NONE."""
        effects = self.instruction.effects
        is_copy = bool(effects) and all(each.op in COPIES for each in effects)
        return effects[0].left if is_copy and effects[0].left in self.reads else NONE

    @property
    def restores(self) -> bool:
        return any(each.action == "read" and each.register in self.writes for each in self.accesses)

    @property
    def saves(self) -> bool:
        return any(each.action in ("write", "push") for each in self.accesses)

    @property
    def moves_sp(self) -> bool:
        return any(type(each) is Move and each.address == self.address for each in self.block.events)

    def effects(self, *ops: Op) -> list[Effect]:
        return [each for each in self.instruction.effects if each.op in ops]

    def reached(self, effect: Effect) -> int | None:
        """The address that one of its loads or stores names, if that is constant."""
        base = fixed_operand(effect.left, self.address) if effect.left < 0 else self.before[effect.left]
        is_known = isinstance(base, int) and effect.right == NONE
        return base + effect.constant if is_known and isinstance(base, int) else None


def steps_of(case: Case) -> list[Step]:
    """The entry's comes first. An instruction that lies in several blocks is one step."""
    found: dict[int, Step] = {}
    for block in case.facts.blocks:
        for address, instruction, state in case.facts.replay(block):
            if step := found.get(address):
                pairs = zip(step.before, state.registers, strict=True)
                step.before = [one if one == other else None for one, other in pairs]
            else:
                found[address] = _step(case, block, address, instruction, list(state.registers))
    for block in case.facts.blocks:
        own = [found[each] for each in block.addresses]
        onward = [found[each.addresses[0]] for each in block.successors if each.addresses]
        for index, step in enumerate(own):
            for following in own[index + 1 : index + 2] or onward:
                if following not in step.following:
                    step.following.append(following)
                    following.preceding.append(step)
        for event in block.events if own else ():
            own[-1].returns |= type(event) is Exit
            own[-1].is_open |= type(event) is Gap and event.kind != "runs-off"
    for step in found.values():
        # The analysis leaves out a way that it knows is not taken.
        step.is_open |= step.instruction.flow is Flow.BRANCH and len(step.following) < 2
    steps = list(found.values())
    steps[0].is_first = True
    return steps


def _step(case: Case, block: Block, address: int, instruction: Instruction, before: list[Value]) -> Step:
    reads, writes = (set(each).difference(case.cpu.temporaries) for each in case.code.operands(instruction))
    tests = instruction.flow is Flow.BRANCH or instruction.guard or READS_FLAGS in instruction.details
    if tests or any(each.op is Op.SELECT for each in instruction.effects):
        reads.add(FLAGS)
    if instruction.sets_flags:
        writes.add(FLAGS)
    accesses, call = accesses_at(block, address), call_at(block, address)
    return Step(
        address, instruction, block, before, frozenset(reads), frozenset(writes - {NONE}), accesses, call
    )


def straight_before(step: Step) -> Iterator[Step]:
    """Backwards, the steps that always run just before it, as far as a call or a system call."""
    seen = {step}
    while len(step.preceding) == 1 and not step.is_first:
        step = step.preceding[0]
        if step.hands_over or step in seen:
            return
        seen.add(step)
        yield step


def reach(starts: Sequence[Step], onward: Callable[[Step], Sequence[Step]]) -> list[Step]:
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for step in found:
        fresh = [each for each in onward(step) if each not in seen]
        seen.update(fresh)
        found += fresh
    return found
