"""The arguments that a function puts on the stack for its callees."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from callframe.abi.rounding import round_down, round_up
from callframe.analysis.domain import values
from callframe.analysis.domain.facts import Block, Call
from callframe.frame import convention
from callframe.frame.geometry import Spot
from callframe.frame.model import Pointer, Slot
from callframe.frame.tiling import Tiling
from callframe.frame.touches import Touch, Touches
from callframe.graphs import reachable

_MOST_BLOCKS = 64
"""How far back from a call its arguments are looked for."""
_LONGEST_NAMES = 24


class Passing(NamedTuple):
    """What one call takes from the frame."""

    call: Call
    sp: Spot
    slots: list[Slot]
    pushed: bool

    @property
    def top(self) -> int:
        return max((slot.end for slot in self.slots), default=self.sp.offset)


class Outgoing:
    """A prototype says where arguments lie. Without one they are what is stored upward from sp since
    the last call, and never read back or handed on by address."""

    def __init__(self, touches: Touches, kept: list[Slot], fp: Pointer | None) -> None:
        facts, cpu, geometry = touches.facts, touches.cpu, touches.geometry
        self._facts, self._cpu, self._touches = facts, cpu, touches
        self._fp = cpu.number(fp.register) if fp else None
        self._own: dict[str | None, Tiling] = defaultdict(Tiling)
        """Bytes that the function keeps for itself."""
        for slot in kept:
            self._own[slot.base].claim(slot)
        self._own[None].claim(Slot(-facts.abi.return_address_size, 1 << 62, "stack-argument"))
        for spot, size in {
            (touch.spot, touch.size) for touch in touches.having("read") if not touch.in_transit
        }:
            self._own[spot.base].claim(Slot(spot.offset, size, "local"))
        # The address of an argument is formed only to store it, and is not kept in a preserved register.
        lasting = dict(facts.abi.preserved).keys() - {fp.register if fp else None}
        held = (each for each in touches.having("address") if each.register in lasting and not each.leads_to)
        for spot in touches.escaped | {each.spot for each in held}:
            self._own[spot.base].claim(Slot(spot.offset, 1, "local"))
        self._calling = {block for block, call in facts.located(Call) if not call.callee.helper}
        self.passings = [
            self._passing(block, call, sp)
            for block, call in facts.located(Call)
            if not (call.tail or call.callee.helper or call.inlined) and (sp := geometry.locate(call.sp))
        ]

    def slots(self) -> Iterator[Slot]:
        """Each place once. It keeps a name only where all calls agree on it."""
        users: dict[tuple[str | None, int, int], list[tuple[Slot, str | None]]] = defaultdict(list)
        for passing in sorted(self.passings, key=lambda passing: passing.sp.offset - passing.top):
            for slot in passing.slots:
                users[slot.base, slot.offset, slot.size].append((slot, passing.call.callee.name))
        for uses in users.values():
            slot = uses[0][0]
            callees = list(dict.fromkeys(callee or "an indirect call" for _, callee in uses))
            if len({(each.name, each.type) for each, _ in uses}) > 1:
                slot = replace(slot, name=None, type=None)
            whom = " and ".join(callees)
            if len(callees) > 1 and len(whom) > _LONGEST_NAMES:
                whom = f"{len(callees)} callees"
            yield replace(slot, note=f"for {whom}")

    def shadow_spaces(self) -> Iterator[Slot]:
        wanted = {(each.sp, each.call.callee.abi.shadow_space): None for each in self.passings}
        for sp, size in sorted(wanted, key=lambda entry: entry[0].offset):
            yield Slot(sp.offset, size, "shadow-space", base=sp.base)

    def _passing(self, block: Block, call: Call, sp: Spot) -> Passing:
        callee = call.callee
        abi, signature = callee.abi, convention.trusted(callee.signature)
        writes = [
            touch
            for touch in self._writes_before(block)
            if touch.spot.base == sp.base and not touch.in_transit
        ]
        start = sp.offset + abi.shadow_space
        slots = []
        if signature:
            declared = convention.stack_slots(signature, abi, "outgoing-argument", sp.offset)
            slots = [replace(slot, base=sp.base) for slot in declared]
            start = sp.offset + convention.stack_bytes(signature, abi)
        if signature is None or signature.variadic:
            slots += self._stored_run(call, writes, sp, Spot(sp.base, start))
        top = max((slot.end for slot in slots), default=sp.offset)
        return Passing(
            call, sp, slots, any(each.moves_sp and sp.offset <= each.spot.offset < top for each in writes)
        )

    def _writes_before(self, block: Block) -> Iterator[Touch]:
        """Latest first."""

        def earlier(block: Block) -> Iterator[Block]:
            return (each for each in self._facts.predecessors[block] if each not in self._calling)

        for each in islice(reachable([block], earlier), _MOST_BLOCKS):
            yield from (touch for touch in self._touches.by_block[each][::-1] if touch.action == "write")

    def _stored_run(self, call: Call, writes: list[Touch], sp: Spot, start: Spot) -> list[Slot]:
        abi = call.callee.abi
        word = abi.word
        if call.pops and abi.system == "windows":
            writes = [touch for touch in writes if touch.spot.offset < sp.offset + call.pops]
        run: list[Touch] = []
        slots: list[Slot] = []
        end = start.offset
        for touch in sorted(writes, key=lambda touch: touch.spot.offset):
            if touch.end <= end or touch.spot.offset < start.offset:
                continue
            offset = max(round_down(touch.spot.offset, word), end)
            # An argument wider than a word may start on a boundary of two.
            is_aligned = bool(slots) and offset % (2 * word) == 0 and (word > 4 or abi.link_register)
            skipped = offset - end > (word if is_aligned else 0)
            size = round_up(touch.end - offset, word)
            if skipped or not self._own[start.base].is_free(end, offset + size) or self._is_private(touch):
                break
            run.append(touch)
            slots.append(Slot(offset, size, "outgoing-argument", base=start.base))
            end = offset + size
        summary = call.callee.summary
        taken = max(call.pops, summary.reach if summary.seen else 0)
        while (
            run
            and run[-1].moves_sp
            and self._touches.junk.includes(run[-1].value)
            and end - sp.offset > taken
        ):
            end = slots.pop().offset
            run.pop()
        return [] if run and end - sp.offset > taken and self._has_register_left(call, run) else slots

    def _is_private(self, touch: Touch) -> bool:
        """Compilers reach outgoing arguments through sp, and variables through the frame pointer."""
        through_fp = self._fp is not None and touch.instruction.reads(self._fp) and not touch.moves_sp
        return touch.indexed or (through_fp and not touch.instruction.reads(self._cpu.stack_pointer))

    def _has_register_left(self, call: Call, run: list[Touch]) -> bool:
        """Whether `run` was stored for some other reason, as the callee could take it in registers."""
        abi = call.callee.abi
        lone = len(run) == 1 and run[0].size <= abi.word
        if not lone and convention.save_area_floats(abi):
            return False  # This convention copies large values onto the stack, whatever registers are left.
        signature = call.callee.signature
        if abi.variadic_area == "none" and (signature is None or signature.variadic):
            return False  # Unnamed arguments go on the stack in any case.
        stored = run[0]
        # A value of two words may pass the last register by.
        position = -2 if abi.link_register and not lone else -1
        lasts = [
            self._cpu.number(bank[position]) for bank in (abi.integer_arguments, abi.float_arguments) if bank
        ]
        # A register that has not changed since entry may be passing an argument on.
        likely_idle = lone and (stored.held or (isinstance(stored.value, tuple) and stored.value[0].stack))
        return bool(abi.integer_arguments) and all(
            values.kind_of(call.state.registers[last]) == "clobbered"
            or (likely_idle and values.entry_register(call.state.registers[last]) == last)
            for last in lasts
        )
