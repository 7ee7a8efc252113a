"""Recognises a context switch, and holds what it saves against what it loads.

The other context was left by the same code. So each register must come back from the place, relative to the
new stack pointer or context, in which it was put relative to the old one.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.facts import Access, Block, Call, Exit, Facts
from callframe.analysis.domain.values import lineage
from callframe.arch.details import ControlMove
from callframe.arch.effects import NONE, PC, Effect, Flow, Instruction, Op

_MOST_PATHS = 16
_MOST_BLOCKS = 24
_RETURN_ADDRESS = "return address"
_Pointer = tuple[Hashable, int]
"""Something unknown, plus a constant. A register's number stands for what it held at entry."""


class _Loaded(NamedTuple):
    place: _Pointer
    epoch: int
    """How many calls came before, each of which may have changed memory."""


class Switch(NamedTuple):
    address: int
    """The instruction that sets sp."""
    not_saved: frozenset[int]
    not_loaded: frozenset[int]
    """Registers that are saved, and not loaded from the same place."""
    controls_left: frozenset[int]


class _Path:
    def __init__(self, convention: RegisterRoles, blocks: Sequence[Block]) -> None:
        self._convention = convention
        self._sp = convention.cpu.stack_pointer
        self._serials = count()
        self._epoch = 0
        self._registers: dict[Hashable, _Pointer] = {}
        self._memory: dict[_Pointer, tuple[_Pointer, int]] = {}
        if convention.link == NONE:
            self._memory[self._sp, 0] = (_RETURN_ADDRESS, 0), convention.cpu.word
        else:
            self._registers[convention.link] = _RETURN_ADDRESS, 0
        for block in blocks:
            for address, instruction in zip(block.addresses, block.instructions, strict=True):
                self._step(address, instruction)
            for call in (each for each in block.events if type(each) is Call and not each.tail):
                changed = set(range(len(convention.entry))).difference(call.callee.summary.kept)
                self._registers |= {each: self._unknown() for each in changed}
                self._epoch += 1
        last, sp = blocks[-1].instructions[-1], self._read(self._sp)
        self._target = self._read(last.via)
        popped = convention.abi.return_address_size * (last.flow is Flow.RETURN)
        self._new_cfa = sp[0], sp[1] + popped

    def _unknown(self) -> _Pointer:
        return ("unknown", next(self._serials)), 0

    def _read(self, register: Hashable) -> _Pointer:
        return self._registers.get(register, (register, 0))

    def _sum(self, effect: Effect, address: int) -> _Pointer:
        base, offset = (NONE, address) if effect.left == PC else self._read(effect.left)
        return (base, offset + effect.constant) if effect.right == NONE else self._unknown()

    def _load(self, place: _Pointer, size: int) -> _Pointer:
        value, stored = self._memory.get(place, (None, 0))
        is_own = value is not None and (place[0] == self._sp or not self._epoch)
        return value if value and is_own and stored == size else (_Loaded(place, self._epoch), 0)

    def _step(self, address: int, instruction: Instruction) -> None:
        first: _Pointer | None = None
        for effect in instruction.effects:
            place, target = self._sum(effect, address), effect.target
            if effect.op in (Op.STORE, Op.PUSH):
                for each, (_, size) in list(self._memory.items()):
                    if each[0] == place[0] and place[1] - size < each[1] < place[1] + effect.size:
                        del self._memory[each]
                self._memory[place] = self._read(target), effect.size
            elif effect.op in (Op.LOAD, Op.LOAD_SIGNED):
                self._registers[target] = (
                    self._load(place, effect.size) if self._is_whole(target, effect.size) else self._unknown()
                )
            elif effect.op is Op.SUBTRACT and effect.right == NONE:
                self._registers[target] = place[0], place[1] - 2 * effect.constant
            elif target != NONE:
                is_plain = effect.op is Op.ADD or (
                    effect.op is Op.COPY and self._is_whole(target, effect.size)
                )
                self._registers[target] = place if is_plain else self._unknown()
            self._registers.pop(NONE, None)
            first = first or place
        self._registers |= {each: self._unknown() for each in instruction.clobbers}
        for move in instruction.details:
            if first is None or type(move) is not ControlMove:
                continue
            place, name = (first[0], first[1] + move.offset), ("control", move.unit)
            if move.target == "memory":
                self._memory[place] = self._read(name), move.width // 8
            if move.source == "memory":
                self._registers[name] = self._load(place, move.width // 8)

    def _is_whole(self, register: int, size: int) -> bool:
        return size >= self._convention.widths.get(register, self._convention.cpu.word)

    def _homes(self, value: _Pointer, size: int) -> list[_Pointer]:
        return [place for place, (held, stored) in self._memory.items() if held == value and stored >= size]

    def _counterparts(self, place: _Pointer) -> Iterator[_Pointer]:
        """Where the other context has what this one has here."""
        new, old_cfa = self._new_cfa, self._convention.abi.return_address_size
        if place[0] == self._sp:
            yield new[0], place[1] - old_cfa + new[1]
        elif isinstance(new[0], _Loaded):
            base, offset = new[0].place
            homes = self._homes((self._sp, old_cfa - new[1]), self._convention.cpu.word)
            yield from ((base, place[1] - home[1] + offset) for home in homes if home[0] == place[0])

    def is_saved(self, name: Hashable, size: int) -> bool:
        return bool(self._homes((name, 0), size))

    def is_carried(self, name: Hashable, size: int, final: _Pointer | None = None) -> bool | None:
        """None if it is saved, and loaded through a pointer that cannot be compared."""
        loaded, offset = final or self._read(name)
        places = [each for home in self._homes((name, 0), size) for each in self._counterparts(home)]
        if not isinstance(loaded, _Loaded) or offset or not self.is_saved(name, size):
            return False
        return loaded.place in places if any(each[0] == loaded.place[0] for each in places) else None

    @property
    def is_switch(self) -> bool:
        """It hands its own sp over, as it was given the new one, and returns for the other context."""
        handed = self._sp, self._convention.abi.return_address_size - self._new_cfa[1]
        word = self._convention.cpu.word
        in_register = any(
            value == handed for each, value in self._registers.items() if each in self._convention.results
        )
        is_stored = any(place[0] != self._sp for place in self._homes(handed, word))
        return (in_register or is_stored) and bool(self.is_carried(_RETURN_ADDRESS, word, self._target))


def _paths(facts: Facts, path: list[Block]) -> Iterator[list[Block] | None]:
    """From the entry to the start of this one. None stands for a loop."""
    if path[0] is facts.blocks[0]:
        yield path
    for earlier in facts.predecessors[path[0]]:
        yield from [None] if earlier in path else _paths(facts, [earlier, *path])


def switch_at(facts: Facts, convention: RegisterRoles, block: Block, leaving: Exit) -> Switch | None:
    """None unless every path to this exit switches contexts."""
    root = lineage(leaving.sp[0])[-1]
    if root.kind != "switched" or facts.contract != "function" or len(facts.blocks) > _MOST_BLOCKS:
        return None
    if any(each.indexed or each.place[0].kind == "realigned" for each in facts.events(Access)):
        return None  # It may only be taking its own sp back.
    found = list(islice(_paths(facts, [block]), _MOST_PATHS + 1))
    paths = [_Path(convention, each) for each in found if each is not None]
    if len(paths) < len(found) or len(found) > _MOST_PATHS or not all(each.is_switch for each in paths):
        return None
    sizes = convention.widths
    not_saved = {each for each, size in sizes.items() if not all(path.is_saved(each, size) for path in paths)}
    carried = {each: {path.is_carried(each, size) for path in paths} for each, size in sizes.items()}
    if any(None in each for each in carried.values()):
        return None
    lost = {each for each, answers in carried.items() if False in answers}
    units = [unit for unit, each in enumerate(convention.cpu.float_controls) if each.is_carried]
    left = (unit for unit in units if any(path.is_carried(("control", unit), 0) is False for path in paths))
    return Switch(root.address, frozenset(not_saved), frozenset(lost - not_saved), frozenset(left))
