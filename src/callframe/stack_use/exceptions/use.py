"""What one function has to do with exceptions: the size of their frames, the thread stack, the table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Block, Call, Facts
from callframe.analysis.domain.state import State
from callframe.analysis.domain.values import Value, bounds
from callframe.arch.effects import NONE, PC, Effect, Flow, Op
from callframe.arch.traps import ExceptionModel
from callframe.graphs import reachable
from callframe.stack_use.usage import choices

NEAR = 1 << 16


class ExceptionUse(NamedTuple):
    uses_floats: bool = False
    crosses_security: bool = False
    reads_thread_stack: bool = False
    sets_thread_stack: bool = False
    thread_tops: frozenset[int] = frozenset()
    """The constants that it sets the thread's pointer to."""
    picks_thread_stack: frozenset[int] = frozenset()
    """Where it surely makes the code outside handlers go on with the thread stack."""
    drops_float_state: bool = False
    """Every such write also ends any floating-point state."""
    may_pick_either: bool = False
    may_pick_main_stack: bool = False
    is_idle: bool = False
    """It stores nothing and calls nothing, so it cannot serve an interrupt."""
    returns: frozenset[int] = frozenset()
    """Its jumps to a constant that ends an exception."""
    jumps: frozenset[int] = frozenset()
    """Its returns, and its jumps to unknown places, at which its frame is gone."""
    spelled_returns: frozenset[int] = frozenset()
    past_the_end: frozenset[int] = frozenset()
    """If it ends with a system call, as where a kernel starts its first task, what only follows that call."""
    tables: tuple[tuple[int, tuple[int, ...] | None], ...] = ()
    """Each store that moves the table of handlers, and where to; None if that is not known."""
    is_near_table_register: bool = False
    literals: frozenset[int] = frozenset()
    """If so, the words that it loads from its pools."""

    @property
    def may_pick_thread_stack(self) -> bool:
        return self.may_pick_either or bool(self.picks_thread_stack)


class Marks(NamedTuple):
    """Where the patterns of an `ExceptionModel` match, whether or not an instruction starts there."""

    floats: frozenset[int]
    float_tests: frozenset[int]
    secure: frozenset[int]


_marks: WeakKeyDictionary[Code, Marks] = WeakKeyDictionary()


def marks_of(code: Code, model: ExceptionModel) -> Marks:
    if code not in _marks:
        patterns = (model.float_pattern, model.float_test_pattern, model.secure_pattern)
        _marks[code] = Marks(*(frozenset(_matches(code, each)) for each in patterns))
    return _marks[code]


def _matches(code: Code, pattern: bytes) -> Iterator[int]:
    for section in code.sections:
        yield from (section.address + each.start() for each in re.finditer(b"(?=%s)" % pattern, section.data))


def read_exception_use(
    facts: Facts, code: Code, model: ExceptionModel, *, has_controls: bool
) -> ExceptionUse:
    marks = marks_of(code, model)
    addresses = {address for block in facts.blocks for address in block.addresses}
    effects = (effect for block in facts.blocks for each in block.instructions for effect in each.effects)
    use = ExceptionUse(
        uses_floats=not marks.floats.isdisjoint(addresses),
        crosses_security=not marks.secure.isdisjoint(addresses),
        is_idle=not facts.located(Call) and all(each.op is not Op.STORE for each in effects),
    )
    if _may_move(facts, code, model):
        use = use._replace(
            tables=tuple(dict.fromkeys(_table_writes(facts, code, model))),
            is_near_table_register=True,
            literals=frozenset(_literals(facts)),
        )
    for block in facts.blocks:
        last, address = block.instructions[-1], block.addresses[-1]
        if last.via != NONE and last.flow in (Flow.JUMP, Flow.RETURN):
            targets = constants_of(block.after.registers[last.via])
            if targets and min(targets) >= model.least_return:
                use = use._replace(returns=use.returns | {address})
            elif not targets and bounds(facts.sp(block.after))[0] in range(NEAR):
                use = use._replace(jumps=use.jumps | {address})
        if last.flow is Flow.RETURN:
            use = use._replace(spelled_returns=use.spelled_returns | {address})
        if last.flow is Flow.SYSTEM_CALL and _ends_function(code, facts.entry, block.end):
            use = use._replace(
                past_the_end=frozenset({*addresses, address, block.end} - _before(facts, block))
            )
    for block in facts.blocks if has_controls else ():
        use = _with_controls(use, facts, block, model)
    return use


def _before(facts: Facts, last: Block) -> set[int]:
    """The instructions that can run before the one that ends this block."""
    blocks = reachable(facts.blocks[:1], lambda each: () if each is last else each.successors)
    return {address for block in blocks for address in block.addresses} - {last.addresses[-1]}


def _ends_function(code: Code, entry: int, address: int) -> bool:
    """Nothing but filler and a pool follows."""
    start, end = code.extent(entry)
    if not start <= address <= end:
        return False
    for place, each in code.sweep(address, end):
        if code.is_marked_data(place) or code.read(place, each.size) == 0:
            break
        if not each.padding:
            return False
    return True


def _with_controls(use: ExceptionUse, facts: Facts, block: Block, model: ExceptionModel) -> ExceptionUse:
    copies: dict[int, tuple[int, int]] = {}
    """Registers that hold what was read of the choice of stacks, with the bits kept and those set."""
    for address, instruction, state in facts.replay(block):
        control = instruction.control
        values = (
            constants_of(state.registers[control.source]) if control and control.source is not None else None
        )
        if control and control.register == "thread-stack" and control.source is None:
            use = use._replace(reads_thread_stack=True)
        elif control and control.register == "thread-stack":
            use = use._replace(sets_thread_stack=True, thread_tops=use.thread_tops.union(values or ()))
        elif control and control.register == "stack-choice" and control.source is not None:
            kept, added = (
                (0, values[0]) if values and len(values) == 1 else copies.get(control.source, (0, 0))
            )
            use = use._replace(uses_floats=use.uses_floats or bool(added & model.float_state_bit))
            if added & control.enables:
                is_first = use.drops_float_state or not use.picks_thread_stack
                use = use._replace(drops_float_state=is_first and not kept & model.float_state_bit)
                use = use._replace(picks_thread_stack=use.picks_thread_stack | {address})
            elif not kept & control.enables:
                is_known = control.source in copies or (values is not None and len(values) == 1)
                use = use._replace(
                    may_pick_main_stack=True, may_pick_either=use.may_pick_either or not is_known
                )
        derived = {each.target: _derived(copies, each, state) for each in instruction.effects}
        for register in instruction.written():
            copies.pop(register, None)
            if bits := (-1, 0) if control and control.register == "stack-choice" else derived.get(register):
                copies[register] = bits
    return use


def _derived(copies: dict[int, tuple[int, int]], effect: Effect, state: State) -> tuple[int, int] | None:
    held, other = (effect.left, effect.right) if effect.left in copies else (effect.right, effect.left)
    operand = effect.constant if other < 0 else state.registers[other]
    if held not in copies or not isinstance(operand, int):
        return None
    kept, added = copies[held]
    results = {
        Op.COPY: (kept, added),
        Op.OR: (kept, added | operand),
        Op.AND: (kept & operand, added & operand),
    }
    return results.get(effect.op)


def constants_of(value: Value) -> tuple[int, ...] | None:
    members = choices(value)
    offset = value[1] if isinstance(value, tuple) else 0
    numbers = sorted(each + offset for each in members if isinstance(each, int))
    return tuple(numbers) if len(numbers) == len(members) else None


def _may_move(facts: Facts, code: Code, model: ExceptionModel) -> bool:
    """It has a constant near the register. That is much quicker to tell than where each store goes."""
    page, mask = model.table_register & -NEAR, (1 << 8 * code.cpu.word) - NEAR
    for block in facts.blocks:
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            for effect in instruction.effects:
                value = effect.constant
                if effect.left == PC and effect.op is Op.LOAD:
                    value = code.read(address + value, code.cpu.word, writable=True) or 0
                if value & mask == page or (value == page >> 24 and effect.left == NONE):
                    return True
    return False


def _literals(facts: Facts) -> Iterator[int]:
    for block in facts.blocks:
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            loads = (each for each in instruction.effects if each.op is Op.LOAD and each.left == PC)
            yield from (address + each.constant for each in loads if each.right == NONE)


def _table_writes(
    facts: Facts, code: Code, model: ExceptionModel
) -> Iterator[tuple[int, tuple[int, ...] | None]]:
    for block in facts.blocks:
        for address, instruction, state in facts.replay(block):
            for effect in instruction.effects:
                base = state.registers[effect.left] if effect.op is Op.STORE and effect.left >= 0 else None
                index = 0 if effect.right == NONE else state.registers[effect.right]
                if not isinstance(base, int) or not isinstance(index, int):
                    continue
                if base + index * effect.scale + effect.constant == model.table_register:
                    value = None if effect.target == NONE else state.registers[effect.target]
                    yield address, constants_of(value)
