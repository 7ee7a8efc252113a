"""The slots that keep the caller's registers: those it gets back, and those that `va_arg` reads."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from callframe.analysis.domain import values
from callframe.analysis.domain.facts import Exit, Facts
from callframe.arch.cpu import Cpu
from callframe.frame import convention
from callframe.frame.geometry import Spot
from callframe.frame.model import ALLOCA, Slot
from callframe.frame.touches import Touch, Touches


def saved_slots(touches: Touches) -> Iterator[Slot]:
    facts, abi = touches.facts, touches.facts.abi
    stores: dict[str, list[Touch]] = defaultdict(list)
    for touch in touches.having("write"):
        if touch.indexed:
            continue
        if touch.value == values.RETURN_ADDRESS:
            yield from _return_address(facts, touch)
        elif touch.held:
            stores[touch.held].append(touch)
    reloads = {(touch.spot, touch.register) for touch in touches.having("read")}
    preserved = {*dict(abi.preserved), *abi.reserved}
    for register, written in stores.items():
        restored = [touch for touch in written if (touch.spot, register) in reloads]
        if register in preserved:
            # With no reload the function may never return. Later stores pass the value on, or pad.
            kept = restored or written[:1]
        else:
            kept = restored if _hands_back(facts, touches.cpu, register) else []
        for touch in kept:
            yield Slot(touch.spot.offset, touch.size, "saved-register", register, base=touch.spot.base)


def _return_address(facts: Facts, touch: Touch) -> Iterator[Slot]:
    slot = Slot(
        touch.spot.offset, touch.size, "return-address", facts.abi.link_register, base=touch.spot.base
    )
    if touch.register == facts.abi.link_register and touch.register:
        yield slot
    elif touch.moves_sp and (touch.spot.offset == -touch.size if touch.spot.base else facts.masks_sp):
        yield replace(slot, note="a copy")


def _hands_back(facts: Facts, cpu: Cpu, register: str) -> bool:
    """Whether the function keeps a register that the convention lets it change."""
    abi = facts.abi
    carriers = (*abi.integer_arguments, *abi.float_arguments, *abi.integer_results, *abi.float_results)
    if facts.contract != "interrupt" and register in carriers:
        return False
    number, exits = cpu.number(register), facts.events(Exit)
    return bool(exits) and all(
        values.entry_register(each.state.registers[number]) == number for each in exits
    )


class Variadic:
    """Whether a function is variadic, by its prototype or else by its code, and what it stores for that."""

    def __init__(self, touches: Touches) -> None:
        facts = touches.facts
        self._abi, self._touches = facts.abi, touches
        self._declared = facts.signature.variadic if facts.signature else None
        self._area = convention.save_area(facts.abi)
        unnamed = convention.unnamed_registers(facts.abi, facts.signature)
        self._starts: dict[Spot, set[str]] = defaultdict(set)
        """Where the area would start, and the registers whose stores agree with that."""
        for touch in touches.having("write"):
            if touch.held in unnamed and touch.held in self._area and touch.spot.base != ALLOCA:
                offset, size = self._area[touch.held]
                if touch.size == size:
                    self._starts[Spot(touch.spot.base, touch.spot.offset - offset)].add(touch.held)
        self.stored: list[Slot] = []
        self.unstored: list[Slot] = []
        """The places of named arguments in the area, which are there only to keep the offsets."""
        self.found = bool(self._declared)
        if self._declared is False or not self._area:
            return
        if convention.save_area_floats(facts.abi):
            self._find_floating_area()
        elif facts.abi.variadic_area == "two-blocks":
            self._find_blocks()
        elif facts.abi.shadow_space:
            self.found |= self._walks_homes()
        else:
            self._find_adjoining_area()

    def _slot(self, start: Spot, register: str) -> Slot:
        offset, size = self._area[register]
        return Slot(start.offset + offset, size, "register-save-area", register, base=start.base)

    def _trailing(self, stored: set[str]) -> list[str]:
        """The last integer argument registers, as far back as all are stored."""
        registers = self._abi.integer_arguments
        first = max((index + 1 for index, name in enumerate(registers) if name not in stored), default=0)
        return list(registers[first:])

    def _find_adjoining_area(self) -> None:
        trailing = self._trailing(self._starts[Spot(None, 0)])
        # The last register alone is also stored there to join the halves of a split argument.
        is_likely = len(trailing) > 1
        if self._abi.splits_records:  # Several are, so it takes a va_list that points at them.
            pointed = (to.offset for to in self._stored_pointers().values() if to.base is None)
            is_likely = bool(trailing) and any(self._area[trailing[0]][0] <= at <= 0 for at in pointed)
        if self._declared or is_likely:
            self.found = True
            self.stored = [self._slot(Spot(None, 0), register) for register in trailing]

    def _walks_homes(self) -> bool:
        """It hands on the address of a home, and leaves that one and all above it to be read through it."""
        read = [touch.spot.offset for touch in self._touches.having("read") if touch.spot.base is None]
        offsets = (self._area[register][0] for register in self._trailing(self._starts[Spot(None, 0)]))
        return any(
            offset > max([0, *read]) and Spot(None, offset) in self._touches.escaped for offset in offsets
        )

    def _stored_pointers(self) -> dict[Spot, Spot]:
        return {
            touch.spot: spot
            for touch in self._touches.having("write")
            if (spot := self._touches.geometry.locate(touch.value))
        }

    def _find_blocks(self) -> None:
        """A va_list points at the stack arguments and then at the end of each block."""
        abi, pointers = self._abi, self._stored_pointers()
        lists = [at for at, to in pointers.items() if to.base is None and to.offset >= 0]
        blocks = []
        for position, bank in enumerate((abi.integer_arguments, abi.float_arguments), 1):
            ends = {pointers.get(Spot(at.base, at.offset + position * abi.word)) for at in lists}
            ranked = []
            for start, registers in self._starts.items():
                stored = [self._slot(start, name) for name in bank if name in registers]
                is_listed = Spot(start.base, self._slot(start, bank[-1]).end) in ends
                if stored and (is_listed or registers.issuperset(bank[-2:]) or self._declared):
                    ranked.append((is_listed, len(stored), stored))
            blocks.append(max(ranked, key=lambda each: each[:2], default=(False, 0, [])))
        # One block alone may be an array that is filled from the arguments.
        if self._declared or all(count for _, count, _ in blocks) or any(listed for listed, _, _ in blocks):
            self.found = True
            self.stored = [slot for _, _, stored in blocks for slot in stored]
            integers = blocks[0][2]
            # The end of the reals' block may be the place of a named integer, which aligns it.
            if integers and Spot(integers[0].base, integers[0].offset - abi.word) in pointers.values():
                named = abi.integer_arguments[: abi.integer_arguments.index(str(integers[0].register))]
                gap = replace(integers[0], offset=integers[0].offset - abi.word)
                self.unstored = [replace(gap, register=name) for name in named[-1:]]

    def _find_floating_area(self) -> None:
        abi, pointers = self._abi, self._stored_pointers()
        votes: Counter[Spot] = Counter()
        for at, start in pointers.items():
            # In a va_list, the pointer to the stack arguments comes just before the one to the area.
            overflow = pointers.get(Spot(at.base, at.offset - abi.word))
            if overflow and overflow.base is None and overflow.offset >= 0 and start in self._starts:
                votes[start] = len(self._area)
        for start, registers in self._starts.items():
            if self._declared or registers.issuperset((*abi.float_arguments[-2:], abi.integer_arguments[-1])):
                votes[start] += len(registers)
        for start, _ in votes.most_common(1):
            self.found = True
            stored = self._starts[start]
            for bank in (abi.integer_arguments, abi.float_arguments):
                for register in bank if stored.intersection(bank) else ():
                    (self.stored if register in stored else self.unstored).append(self._slot(start, register))
