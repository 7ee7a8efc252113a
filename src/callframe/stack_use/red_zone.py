"""What a function uses below the lowest place that its stack pointer reaches."""

from __future__ import annotations

from callframe.analysis.domain.facts import Access, Call, Facts, Gap
from callframe.analysis.domain.state import State
from callframe.analysis.domain.values import Place, Value, kind_of
from callframe.arch.effects import NONE, Effect, Op
from callframe.stack_use.signs import is_never_negative, only_counts_up

_ADDRESSING = (Op.ADD, Op.STORE, Op.LOAD, Op.LOAD_SIGNED)


def places_below(facts: Facts, stack_pointers: set[Place], *, compiled: bool) -> set[Place]:
    """The places that are touched or pointed at, on the bases that sp has had."""
    lowest = {}
    for base, offset in sorted(stack_pointers, key=lambda place: -place[1]):
        lowest[base] = offset
    red_zone = facts.abi.red_zone
    # A compiler may bias an address, as for `counts[c - 'a']`, but it keeps its data within the red zone.
    biased = compiled and any(
        base is not facts.cfa or -offset > facts.abi.word for base, offset in lowest.items()
    )
    found, loose = set(), False
    for access in facts.events(Access):
        base, offset = access.place
        if base not in lowest:
            continue
        if access.action == "address" or access.indexed:
            loose = True
            offset = max(offset, lowest[base] - red_zone) if biased else offset
        if offset < lowest[base]:
            found.add((base, offset))
    is_leaf = all(call.tail or call.callee.helper for call in facts.events(Call))
    if loose and red_zone and is_leaf and not facts.located(Gap):
        floors = {(base, offset - red_zone) for base, offset in lowest.items()}
        found |= _under_what_is_named(facts, floors)
    return found


def _under_what_is_named(facts: Facts, floors: set[Place]) -> set[Place]:
    """A loop can fill a buffer in the red zone without any instruction naming the buffer's start.

        mov $-40, %rax                      lea -8(%rsp), %rcx
     1: movb $0, (%rsp,%rax)             1: movb %dl, (%rcx)
        inc %rax                            dec %rcx

    The first index tells how far the one goes. The other is charged the whole red zone, and so is any index
    that may be negative.
    """
    sign = 1 << 8 * facts.abi.word - 1
    first_indexes: dict[int, int] = {}
    for block in facts.blocks:
        for register, value in enumerate(block.after.registers):
            if isinstance(value, int) and -facts.abi.red_zone * 2 <= value - 2 * sign < 0:
                first_indexes[register] = min(first_indexes.get(register, 0), value - 2 * sign)
    found = set()
    for block in facts.blocks:
        for address, instruction, state in facts.replay(block):
            for effect in instruction.effects:
                start = state.registers[effect.left] if effect.left >= 0 else None
                other = state.registers[effect.right] if effect.right >= 0 else None
                if not _is_in_stack(start):
                    start, other = other, start
                if not isinstance(start, tuple) or not start[0].stack:
                    continue
                if effect.target != facts.stack_pointer and _walks_down(effect, start, other):
                    return floors
                index = _index(effect, state)
                is_counter = index == effect.right and index in first_indexes
                stays_above = only_counts_up if is_counter else is_never_negative
                if index != NONE and not stays_above(facts, block, address, index):
                    return floors
                if effect.op in _ADDRESSING and effect.right in first_indexes and start[0].exact:
                    offset = start[1] + effect.constant + first_indexes[effect.right] * effect.scale
                    found |= {(base, max(offset, floor)) for base, floor in floors if base is start[0]}
    return found


def _walks_down(effect: Effect, start: Place, other: Value) -> bool:
    if effect.op is Op.SUBTRACT and effect.right != NONE:
        return not (isinstance(other, tuple) and other[0].stack)  # that would be a length
    step = -effect.constant if effect.op is Op.SUBTRACT else effect.constant if effect.op is Op.ADD else 0
    return step < 0 and kind_of(start) == "somewhere"


def _is_in_stack(value: Value) -> bool:
    return isinstance(value, tuple) and value[0].stack


def _index(effect: Effect, state: State) -> int:
    """The register with a number, not known, that the effect adds to a place in the stack."""
    if effect.op not in _ADDRESSING or effect.left < 0 or effect.right < 0:
        return NONE
    others = (each for each in (effect.left, effect.right) if not _is_in_stack(state.registers[each]))
    return next((each for each in others if not isinstance(state.registers[each], int)), NONE)
