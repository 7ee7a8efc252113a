"""Derives what the engine needs to know of an instruction from its effects."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.arch.details import Narrow
from callframe.arch.effects import NONE, PC, Effect, Flow, Instruction, Op
from callframe.machine.guest.instruction import (
    FP,
    NEW_STACK,
    SP,
    UNKNOWN,
    Decoded,
    Kind,
    Mode,
    Offset,
    StackAccess,
)
from callframe.machine.guest.processor import Processor

_TRANSFERS: dict[Flow, Kind] = {
    Flow.BRANCH: "branch",
    Flow.JUMP: "jump",
    Flow.CALL: "call",
    Flow.RETURN: "return",
}
_STOPS: dict[Flow, tuple[Kind, str]] = {
    Flow.SYSTEM_CALL: ("system", ""),
    Flow.TRAP: ("invalid", "is a trap"),
    Flow.BREAK: ("invalid", "is a breakpoint trap"),
    Flow.INTERRUPT_RETURN: ("refused", "only user code runs here"),
    Flow.UNSUPPORTED: ("invalid", "is no instruction"),
}
_LOADS, _STORES = (Op.LOAD, Op.LOAD_SIGNED), (Op.STORE, Op.PUSH)
_Pointers = dict[int, Offset]
"""The registers that lie at a known distance from the stack or frame pointer."""


def derive(cpu: Processor, instruction: Instruction, address: int, mode: int = 0) -> Decoded:
    if instruction.flow in _STOPS:
        flow, why = _STOPS[instruction.flow]
        return Decoded(address, instruction.size, flow=flow, why=why, guard=instruction.guard)
    model, flow = cpu.model, _TRANSFERS.get(instruction.flow, "next")
    sp, fp = model.stack_pointer, model.number(cpu.frame_pointer_in(mode))
    pointers, written = {sp: Offset(SP), fp: Offset(FP)}, set(instruction.written())
    accesses = list(_follow(cpu, instruction, pointers))
    used = {*instruction.uses, instruction.via, *_inputs(instruction)}
    pushed = {effect.target for effect in instruction.effects if effect.op == Op.PUSH}
    if flow in ("call", "return") and (size := cpu.abi.return_address_size):
        pointers[sp], accesses = Offset(SP, -size if flow == "call" else size + instruction.pops), []
        used.add(sp)
        written.add(sp)
    target = (address + instruction.displacement) % (1 << 8 * model.word)
    aligned = [each for each in instruction.effects if each.op == Op.ALIGNED]
    as_base = Effect(Op.ALIGNED, NONE, sp, size=cpu.abi.base_alignment)
    in_part = (
        register for each in instruction.details if type(each) is Narrow for register, _ in each.writes
    )
    lower_halves = {lane - 1 for lane in written & cpu.upper_lanes} - written  # It keeps them.
    is_new_stack = sp in written and sp not in pointers and (sp not in used or len(written) > 1)
    return Decoded(
        address,
        instruction.size,
        flow=flow,
        reads=cpu.mask_of((*used, *pushed, *instruction.merges, *lower_halves)),
        uses=cpu.mask_of(used),
        writes=cpu.mask_of(written) | NEW_STACK * is_new_stack,
        target=target if flow != "next" and instruction.via == NONE else None,
        sp=pointers.get(sp, Offset(UNKNOWN)) if sp in written else None,
        fp=pointers.get(fp, Offset(UNKNOWN)) if fp in written else None,
        accesses=_joined(accesses),
        aligned=next(
            (e for e in aligned if e != as_base and {e.left, e.right}.isdisjoint(model.temporaries)), None
        ),
        mode=_mode(cpu, instruction),
        link=None if instruction.link == NONE else model.names[instruction.link],
        pops=instruction.pops,
        partial=any(effect.op == Op.ADD and effect.size for effect in instruction.effects),
        details=instruction.details,
        carries=cpu.mask_of((*pushed, *in_part)),
        is_copy=_is_copy(cpu, instruction) and sp not in written,
        guard=instruction.guard,
        condition=instruction.condition,
        through_sp=as_base in aligned,
        upper_uses=cpu.mask_of(used & cpu.upper_lanes),
    )


def _is_copy(cpu: Processor, instruction: Instruction) -> bool:
    """A vector register is copied a lane at a time."""
    effects = instruction.effects
    only_moves = all(
        each.op in (Op.COPY, Op.EXTEND) or each == Effect(Op.ADD, each.target, each.left) for each in effects
    )
    sources, targets = cpu.mask_of(each.left for each in effects), cpu.mask_of(instruction.written())
    return only_moves and sources.bit_count() == targets.bit_count() == 1 and instruction.flow == Flow.NEXT


def _inputs(instruction: Instruction) -> Iterator[int]:
    """Those that matter. A push may be mere padding, and a selection may not keep its target."""
    written: set[int] = set()
    for effect in instruction.effects:
        left = NONE if effect.op == Op.SELECT and effect.left == effect.target else effect.left
        yield from {left, effect.right, effect.target if effect.op == Op.STORE else NONE} - written
        if effect.op not in _STORES:
            written.add(effect.target)


def _follow(cpu: Processor, instruction: Instruction, pointers: _Pointers) -> Iterator[StackAccess]:
    """Updates `pointers` by each effect, and yields the accesses through them."""
    model, zeros = cpu.model, {register for register, value in cpu.model.constants if not value}
    for effect in instruction.effects:
        op, target, base = effect.op, effect.target, pointers.get(effect.left)
        step = -effect.constant if op == Op.SUBTRACT else effect.constant
        at = Offset(base.base, base.offset + step) if base and effect.right == NONE else None
        sp = pointers.get(model.stack_pointer, Offset(UNKNOWN))
        if op in _STORES:
            stored = model.names[target] if cpu.mask_of([target]) else None
            stored = "zero" if op == Op.STORE and target in zeros else stored
            yield from [StackAccess(at, effect.size, False, True, stored, sp)] if at else []
            continue
        is_probe = target in model.temporaries and target != instruction.via and len(instruction.effects) == 1
        if at and op in _LOADS and not is_probe:
            loaded = model.names[target] if cpu.mask_of([target]) else None
            is_link = target == instruction.via and instruction.flow == Flow.RETURN
            yield StackAccess(
                at, effect.size, True, False, None, sp, cpu.abi.link_register if is_link else loaded
            )
        if effect == Effect(Op.ADD, target):
            zeros.add(target)
        if at and (op in (Op.ADD, Op.SUBTRACT) or (op == Op.COPY and effect.size == model.word)):
            pointers[target] = at
        else:
            pointers.pop(target, None)
    for register in (*instruction.clobbers, instruction.link):
        pointers.pop(register, None)


def _joined(accesses: list[StackAccess]) -> tuple[StackAccess, ...]:
    """Those through sp, if there are any. A register's lanes count as one, as do a load and its store."""
    joined: list[StackAccess] = []
    for each in [each for each in accesses if each.at.base == SP] or accesses:
        last = joined[-1] if joined else None
        if last and last.at == each.at and last.sp == each.sp:
            joined[-1] = each._replace(loads=True, register=None)
        elif (
            last
            and (last.stores, last.register, last.loaded) == (each.stores, each.register, each.loaded)
            and (last.at.base, last.at.offset + last.size) == each.at
        ):
            joined[-1] = last._replace(size=last.size + each.size)
        else:
            joined.append(each)
    return tuple(joined)


def _mode(cpu: Processor, instruction: Instruction) -> Mode | None:
    """Of the flags that must be off at calls, it switches one on, or sets it to zero."""
    modes: dict[tuple[Op, int], Mode] = {
        (Op.MODE_ON, cpu.model.direction_flag): "backward",
        (Op.ADD, cpu.model.direction_flag): "forward",
        (Op.MODE_ON, cpu.model.mmx_state): "mmx",
        (Op.ADD, cpu.model.mmx_state): "x87",
    }
    return next(filter(None, (modes.get((each.op, each.target)) for each in instruction.effects)), None)


def aligned_address(cpu: Processor, effect: Effect, address: int) -> int:
    """Where the operand of the instruction at `address` lies now."""
    left, right = (
        0 if each == NONE else address if each == PC else cpu.get(cpu.model.names[each])
        for each in (effect.left, effect.right)
    )
    return (left + right * effect.scale + effect.constant) % (1 << 8 * cpu.abi.word)
