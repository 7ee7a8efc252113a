"""Walks back from where a fault shows to the instruction that caused it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from callframe.analysis.domain.facts import Access, Block, Call, Facts, Move
from callframe.analysis.domain.state import State
from callframe.analysis.domain.values import Place, Value
from callframe.arch import registers_of
from callframe.arch.effects import NONE, Flow, Instruction, Op
from callframe.rules.shared.case import Case, accesses_at
from callframe.rules.shared.model import Mark
from callframe.wording import counted

_WIDEST_SLOT = 8
_MOST_MOVES = 16


class Where(NamedTuple):
    """A register, or else a cell."""

    register: int = NONE
    key: int | None = None

    def value(self, state: State) -> Value:
        return state.registers[self.register] if self.key is None else state.cells.get(self.key, (None,))[0]


class Origin(NamedTuple):
    address: int
    instruction: Instruction
    before: State
    path: Sequence[Block]
    """From the block of that instruction to the block where the search began."""


class Write(NamedTuple):
    """An instruction that sets a register."""

    block: Block
    address: int
    instruction: Instruction

    @property
    def loads(self) -> bool:
        return any(each.op in (Op.LOAD, Op.LOAD_SIGNED) for each in self.instruction.effects)

    @property
    def accesses(self) -> list[Access]:
        return accesses_at(self.block, self.address)


def cell_key(place: Place) -> int:
    return place[0].key + place[1]


def state_before(facts: Facts, block: Block, address: int) -> State:
    return next(state.copy() for place, _, state in facts.replay(block) if place == address)


def _unwound(block: Block, came_from: dict[Block, Block | None]) -> list[Block]:
    path = [block]
    while (following := came_from[path[-1]]) is not None:
        path.append(following)
    return path


def _writes(block: Block, address: int, instruction: Instruction, where: Where) -> bool:
    register, key = where
    for event in block.events:
        if isinstance(event, Call) and event.address == address and not event.inlined:
            below = key is not None and key < cell_key(event.sp) + event.callee.abi.shadow_space
            return below or (key is None and register not in event.callee.summary.kept)
        if (
            key is not None
            and isinstance(event, Access)
            and event.address == address
            and event.action in ("write", "push")
        ):
            start = cell_key(event.place)
            if start - _WIDEST_SLOT < key < start + event.size and not event.indexed:
                return True
    return key is None and instruction.writes(register)


def _turning_point(
    facts: Facts, block: Block, is_bad: Callable[[Value], bool], where: Where, until: int | None
) -> tuple[int, Instruction, State] | None:
    """The last instruction of the block, before `until`, that starts from a good state."""
    found = None
    for address, instruction, state in facts.replay(block):
        if address == until:
            break
        if not is_bad(where.value(state)):
            found = (address, instruction, state.copy())
    return found


def _last_writer(
    facts: Facts, block: Block, where: Where, until: int | None
) -> tuple[int, Instruction, State] | None:
    end = block.addresses.index(until) if until in block.addresses else len(block.addresses)
    pairs = zip(reversed(block.addresses[:end]), reversed(block.instructions[:end]), strict=True)
    last = next((address for address, each in pairs if _writes(block, address, each, where)), None)
    steps = facts.replay(block) if last is not None else ()
    return next(((address, each, state.copy()) for address, each, state in steps if address == last), None)


def origins(
    facts: Facts,
    block: Block,
    where: Where,
    is_bad: Callable[[Value], bool],
    until: int | None = None,
    *,
    last_writers: bool = False,
) -> Iterator[Origin]:
    """The instructions that turn a value bad, nearest first, given that it is at `until` or the block's end.

    All round a loop the value may be bad, from the turn before. Then they are the last to write it.
    """
    searches: tuple[Callable[[Block, int | None], tuple[int, Instruction, State] | None], ...] = (
        lambda each, end: _turning_point(facts, each, is_bad, where, end),
        lambda each, end: _last_writer(facts, each, where, end),
    )
    for search in searches[last_writers:]:
        if found := search(block, until):
            yield Origin(*found, [block])
            return
        end = Block([], [], block.before, block.before)
        came_from: dict[Block, Block | None] = {end: None}
        work, any_found = deque([(block, end)]), False
        while work:
            current, key = work.popleft()
            for earlier in facts.predecessors[current]:
                if earlier in came_from or not is_bad(where.value(earlier.after)):
                    continue
                came_from[earlier] = key
                if found := search(earlier, None):
                    any_found = True
                    yield Origin(*found, [*_unwound(earlier, came_from)[:-1], block])
                else:
                    work.append((earlier, earlier))
        if any_found:
            return


def origin(
    facts: Facts, block: Block, where: Where, is_bad: Callable[[Value], bool], until: int | None = None
) -> Origin | None:
    return next(origins(facts, block, where, is_bad, until), None)


def path_from_entry(facts: Facts, block: Block) -> list[Block]:
    came_from: dict[Block, Block | None] = {block: None}
    work = deque([block])
    while work and facts.blocks[0] not in came_from:
        current = work.popleft()
        for earlier in facts.predecessors[current]:
            if earlier not in came_from:
                came_from[earlier] = current
                work.append(earlier)
    return _unwound(facts.blocks[0], came_from)


def branches(path: Sequence[Block]) -> Iterator[Mark]:
    """The choices that keep control on a path."""
    for block, following in pairwise(path):
        last = block.instructions[-1]
        if last.flow is Flow.BRANCH:
            taken = following.addresses[0] != block.end
            yield Mark(
                "branch", block.addresses[-1], "if this branch is taken" if taken else "if this is not taken"
            )
        elif last.flow is Flow.JUMP and len(block.successors) > 1:
            yield Mark("branch", block.addresses[-1], "through this jump")


def sp_moves(path: Sequence[Block], sp: str) -> list[Mark]:
    """How sp changes along a path, with the branches that choose it."""
    marks = []
    choices = {mark.address: mark for mark in branches(path)}
    for block in path:
        marks += [
            move_mark(each.address, sp, _change(each)) for each in block.events if isinstance(each, Move)
        ]
        if block.addresses[-1] in choices:
            marks.append(choices[block.addresses[-1]])
    half = _MOST_MOVES // 2
    return marks if len(marks) <= _MOST_MOVES else marks[:half] + marks[-half:]


def _change(move: Move) -> int | None:
    return move.after[1] - move.before[1] if move.after[0] is move.before[0] else None


def move_mark(address: int, sp: str, change: int | None) -> Mark:
    if change is None:
        return Mark("context", address, f"sets {sp}")
    return Mark("context", address, f"{'frees' if change > 0 else 'takes'} {counted(abs(change), 'byte')}")


def last_write(path: Sequence[Block], register: int) -> Write | None:
    for block in reversed(path):
        for address, instruction in zip(reversed(block.addresses), reversed(block.instructions), strict=True):
            if instruction.writes(register):
                return Write(block, address, instruction)
    return None


def mixed_slots(case: Case, save: Access | None, load: Write, register: int) -> tuple[str, str] | None:
    """Where a register is saved and where it is loaded from, as written, if only the offsets differ."""
    read = next((each for each in load.accesses if each.action == "read" and each.register == register), None)
    sp = case.facts.stack_pointer
    if (
        save is None
        or read is None
        or save.action == "push"
        or save.place == read.place
        or save.sp != read.sp
    ):
        return None
    if load.instruction.writes(sp) or not load.instruction.reads(sp) or read.place[0] is not read.sp[0]:
        return None
    spell = partial(registers_of(case.abi.cpu).memory_operand, case.abi.stack_pointer)
    syntax = case.code.syntax
    return spell(save.place[1] - save.sp[1], syntax), spell(read.place[1] - read.sp[1], syntax)
