"""Looks back over what the calls under way have run, for the instruction that set a register."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from callframe.arch.effects import NONE, PAGE, PC, Effect, Op, fixed_operand
from callframe.machine.guest.calls import Activation
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import BadAccess

_MOST_FRAMES = 8
_MOST_LINKS = 6
"""How far a chain of copies and additions is followed."""
LOADS = (Op.LOAD, Op.LOAD_SIGNED)


class Source(NamedTuple):
    step: int
    instruction: Decoded
    effect: Effect


def is_never_set(guest: Guest, name: str) -> bool:
    """A whole program has not written it since it began."""
    calls, bit = guest.calls, guest.cpu.bit[name]
    frames = (each for last in reversed(calls.frames) for each in (last, last.before_tail_call) if each)
    is_whole = guest.plan.start.arguments is None and not calls.has_switched
    return is_whole and not any(frame.written & bit for frame in frames)


def last_run(frame: Activation) -> list[Decoded]:
    """The straight run of instructions that it began last."""
    return list(max(frame.seen, key=frame.seen.__getitem__).instructions) if frame.seen else []


def unread_setter(guest: Guest, name: str) -> Decoded | None:
    """What set it in the last straight run, if nothing has read it since."""
    bit = guest.cpu.bit[name]
    last = next((each for each in last_run(guest.calls.top)[::-1] if (each.reads | each.writes) & bit), None)
    return last if last and last.writes & bit else None


def has_pushed(frame: Activation) -> bool:
    """Its last straight run stored something on top of the stack, other than a preserved register."""
    accesses = (access for each in last_run(frame) for access in each.accesses if access.stores)
    kept = {*frame.function.convention.widths, frame.function.convention.abi.link_register or ""}
    return any(each.at == each.sp and each.register not in kept for each in accesses)


def effects_of(guest: Guest, instruction: Decoded) -> tuple[Effect, ...]:
    return guest.code.effects_at(instruction.address).effects


def access_at(guest: Guest, address: int) -> BadAccess | None:
    """What the instruction there is about to read or write, if its registers tell."""
    model = guest.cpu.model
    values = {model.number(name): guest.cpu.get(name) for name in guest.cpu.integers} | {NONE: 0}
    for effect in guest.code.effects_at(address).effects:
        if effect.left not in values or effect.right not in values:
            return None
        total = values[effect.left] + values[effect.right] * effect.scale + effect.constant
        if effect.op in (*LOADS, Op.STORE, Op.PUSH):
            return BadAccess(total % (1 << 8 * model.word), "reads" if effect.op in LOADS else "writes")
        if effect.op == Op.ADD:
            values[effect.target] = total
    return None


def source_of(guest: Guest, register: int, before: int) -> Source | None:
    """Only the last run of each instruction is remembered, so a caller must test the value too."""
    bit = guest.cpu.mask_of([register])
    for frame in reversed(guest.calls.frames[-_MOST_FRAMES:]):
        writers = [pair for pair in frame.writers(bit) if pair[0] < before]
        step, writer = max(writers, key=lambda pair: pair[0], default=(-1, None))
        if any(step < made.step <= before and made.changed & bit for made in frame.calls_made()):
            return None
        if writer:
            effects = [each for each in effects_of(guest, writer) if each.op not in (Op.STORE, Op.PUSH)]
            own = [each for each in effects if each.target == register]
            # A load that is then widened or cut is still that load.
            is_one = own and all(e.op in (Op.COPY, Op.EXTEND) and e.left == register for e in own[1:])
            return Source(step, writer, own[0]) if is_one else None
    return None


def sources_of(guest: Guest, register: int, before: int, links: int = _MOST_LINKS) -> Iterator[Source]:
    """What set it, and then what set the registers that were copied or added to make it."""
    source = source_of(guest, register, before) if links and register >= 0 else None
    if source:
        yield source
        if source.effect.op in (Op.ADD, Op.COPY, Op.EXTEND):
            for operand in (source.effect.left, source.effect.right):
                yield from sources_of(guest, operand, source.step, links - 1)


def constant_sum(guest: Guest, source: Source, links: int = _MOST_LINKS) -> int | None:
    """The sum that this effect loads from or computes, if the instructions alone decide it."""
    effect, constants = source.effect, dict(guest.cpu.model.constants)
    total = effect.constant
    for register, scale in ((effect.left, 1), (effect.right, effect.scale)):
        is_fixed = register in (PC, PAGE)
        value = fixed_operand(register, source.instruction.address) if is_fixed else constants.get(register)
        if value is None and register != NONE:
            earlier = source_of(guest, register, source.step) if links else None
            if earlier is None or earlier.effect.op not in (Op.ADD, Op.COPY):
                return None
            if (value := constant_sum(guest, earlier, links - 1)) is None:
                return None
        total += (value or 0) * scale
    return total % (1 << 8 * guest.abi.word)
