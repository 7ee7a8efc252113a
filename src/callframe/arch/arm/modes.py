"""Which instruction set code is in, and where its pools and tables lie, if no mapping symbol says.

One sweep from the start of a section. Only where control cannot fall through may the instruction set change,
or data begin. There it goes by symbols, by the branches and loads that it has passed, and by the words' look.
"""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence

from callframe.arch.arm import fields
from callframe.arch.arm.conditions import FIRST_WIDE
from callframe.arch.arm.registers import A32, THUMB
from callframe.load.program import Program, Section
from callframe.load.relocations import Layout

_GOES_ON, _CALLS, _ENDS, _FILLS = range(4)
_THUMB_FILLERS = (0x0000, 0x46C0, 0xBF00, 0xD4D4)
_A32_FILLERS = (0, 0xE1A00000, 0xE320F000, 0xD4D4D4D4)
_BX_LR, _BX_PC = 0xE12FFF1E, 0x4778
_PLAIN = bytes(
    not (
        0x44 <= high < 0x50
        or 0xA0 <= high < 0xA8
        or high >= 0xD0
        or high in (0, 0xB1, 0xB3, 0xB9, 0xBB, 0xBD, 0xBF)
    )
    for high in range(256)
)
"""By its high byte, whether a Thumb halfword is a whole instruction that tells nothing."""
_WORDS_JUDGED, _SURE_LOOK = 12, 5
_CASE_HELPERS = {
    0x5649: (1, True),
    0x5C09: (1, False),
    0x5E09: (2, True),
    0x5A09: (2, False),
    0x5808: (4, True),
}
"""Thumb-1's routines for `switch`, by the load with which each reads the table after its call."""
_CASE_HELPER_STARTS = (b"\x02\xb4\x71\x46", b"\x03\xb4\x71\x46")


def _odds_of_a32(word: int) -> int:
    """Nearly all A32 instructions have the condition `always`. As Thumb, that is mostly a far `b.n`."""
    top = word >> 24
    if word == _BX_LR:
        return 10
    if top >> 4 == 0xE:
        return 4 if top in (0xE1, 0xE2, 0xE3, 0xE5) else 1
    if top >> 4 == 0xF:
        return -1 if 0xF2 <= top <= 0xF5 else -3
    return 0 if top & 0xF == 0xA else -1 if top >> 4 in (0, 1) else -2


def _ends_a32(word: int) -> bool:
    """It is unconditional, and writes pc."""
    if word >> 28 != 0xE:
        return False
    is_load = word & 0x0C10F000 == 0x0410F000 and word & 0x02000010 != 0x02000010
    is_move = word & 0x0DE0F000 in (0x01A0F000, 0x0080F000, 0x0040F000)
    is_trap = word & 0x0FF000F0 == 0x07F000F0
    return (
        word >> 24 == 0xEA
        or word & ~0xF == 0xE12FFF10
        or word & 0x0E108000 == 0x08108000
        or is_load
        or is_move
        or is_trap
    )


class _Sweep:
    """Places are offsets into the section."""

    def __init__(
        self, section: Section, known: Mapping[int, int], hints: dict[int, int], only: int | None
    ) -> None:
        self._data, self._address = section.data, section.address
        self._halves = array("H", section.data[: len(section.data) & ~1] + bytes(8))
        self._known, self._only = known, only
        self.targets = hints
        """The mode that a branch, a call or a pointer expects at each place."""
        self._literals: set[int] = set()
        self._formed: set[int] = set()
        self._guarded_until = self._table_end = 0
        self.modes: list[tuple[int, int]] = []
        self.data: list[tuple[int, int]] = []
        self.guessed: dict[int, int] = {}

    def _word(self, place: int) -> int:
        return self._halves[place >> 1] | self._halves[(place >> 1) + 1] << 16

    def _rounded(self, place: int) -> int:
        return place - (self._address + place) % 4

    def run(self) -> None:
        place, end, outcome = 0, len(self._data) & ~1, _ENDS
        mode: int | None = None
        halves, known, is_after_data = self._halves, self._known, True
        while place < end:
            if outcome != _GOES_ON and place not in known and (after := self._past_data(place)) > place:
                self.data.append((place, min(after, len(self._data))))
                place, outcome, is_after_data = after, _ENDS, True
                continue
            if outcome != _GOES_ON or place in known:
                chosen = self._mode_at(place, mode, outcome)
                if chosen != mode or is_after_data or place in known:
                    self.modes.append((place, chosen))
                mode, is_after_data = chosen, False
            size, step = self._thumb(place) if mode == THUMB else self._a32(place)
            outcome = step if step != _FILLS or place in self.targets else outcome or _FILLS
            place += 2 if size == 4 and place + 2 in known else size
            if mode == THUMB and outcome == _GOES_ON:
                while place < end and _PLAIN[halves[place >> 1] >> 8] and place not in known:
                    place += 2

    def _past_data(self, place: int) -> int:
        if place < self._table_end:
            return self._table_end
        if place in self._formed and place not in self.targets:
            return self._words_table(place)
        while place in self._literals and place not in self.targets and place not in self._known:
            place += 4
        return place

    def _mode_at(self, place: int, last: int | None, outcome: int) -> int:
        if self._only is not None:
            return self._only
        if (self._address + place) % 4 or self._halves[place >> 1] == _BX_PC:
            return THUMB
        if place in self._known:
            return self._known[place]
        if last is not None and (
            (outcome != _ENDS and place not in self.targets) or self.targets.get(place) == last
        ):
            return last
        odds = 0
        for at in range(place, min(place + 4 * _WORDS_JUDGED, len(self._data) - 3), 4):
            if at > place and (at in self._known or at in self._literals):
                break
            odds += _odds_of_a32(word := self._word(at))
            if _ends_a32(word) or (last == THUMB and odds < 0):
                break
        if place in self.targets:
            last, doubt = self.targets[place], 4 * _SURE_LOOK
        else:
            doubt = 0 if last is None else _SURE_LOOK
        mode = A32 if odds > doubt else THUMB if odds < -doubt or last is None else last
        self.guessed[place] = mode
        return mode

    def _literal(self, place: int, size: int) -> None:
        self._literals.update(range(self._rounded(place), place + size, 4))

    def _table(self, start: int, size: int, base: int, scale: int, mode: int, signed: bool = False) -> int:
        """Its end: that is where the nearest of its cases, or any other known code, starts."""
        place, limit = start, len(self._data)
        while (
            place + size <= limit
            and place not in self._known
            and (place == start or place not in self.targets)
        ):
            entry = int.from_bytes(self._data[place : place + size], "little", signed=signed)
            target = (base + scale * entry) & ~1
            if not 0 <= target < len(self._data) or (size > 1 and start <= target <= place):
                break
            if target > place:
                limit = min(limit, target)
                self.targets.setdefault(target, mode)
            place += size
        self._table_end = place + place % 2
        return self._table_end

    def _words_table(self, place: int) -> int:
        """An `adr` has formed its address. It holds addresses, or distances from its start."""
        first, mode = self._word(place), self.modes[-1][1]
        is_absolute = 0 <= first - self._address < len(self._data) and first - self._address > place
        end = self._table(place, 4, -self._address if is_absolute else place, 1, mode, not is_absolute)
        self._formed.discard(place)
        return end

    def _forms(self, place: int, target: int, register: int) -> None:
        """An `adr` leads to a table close behind it, or to a pair of words that is loaded next."""
        following = self._halves[(place >> 1)]
        if (
            following == 0xE9D0 | register
            or following >> 8 == 0xC8 | register
            or self._word(place) & 0xFFFF0FFF == 0xE1C000D0 | register << 16
        ):
            self._literal(target, 8)
        elif 0 < target - place <= 16:
            self._formed.add(target)

    def _thumb(self, place: int) -> tuple[int, int]:
        half = self._halves[place >> 1]
        high, ends = half >> 8, _GOES_ON if place < self._guarded_until else _ENDS
        if high >= FIRST_WIDE:
            return 4, self._wide(place, half, self._halves[(place >> 1) + 1], ends)
        if half in _THUMB_FILLERS:
            return 2, _FILLS
        if 0x48 <= high < 0x50:
            self._literals.add(self._rounded(place + 4) + 4 * (half & 0xFF))
        elif 0xD0 <= high < 0xDE:
            self.targets[place + 4 + 2 * ((half & 0xFF ^ 0x80) - 0x80)] = THUMB
        elif high >= 0xE0:
            self.targets[place + 4 + 2 * ((half & 0x7FF ^ 0x400) - 0x400)] = THUMB
            return 2, ends
        elif high == 0xBF and half & 0xF:
            self._guarded_until = place + 2
            for _ in range(5 - (half & -half).bit_length()):
                self._guarded_until += (
                    4
                    if self._halves[min(self._guarded_until >> 1, len(self._halves) - 1)] >> 8 >= FIRST_WIDE
                    else 2
                )
        elif half & 0xF500 == 0xB100:
            self.targets[place + 4 + fields.THUMB_IF_ZERO.read(half)] = THUMB
        elif 0xA0 <= high < 0xA8:
            self._forms(place + 2, self._rounded(place + 4) + 4 * (half & 0xFF), high & 7)
        elif half & 0xFF80 == 0x4780:
            return 2, _CALLS
        elif half == _BX_PC:
            self.targets[self._rounded(place + 4)] = A32
            return 2, ends
        elif half & 0xFF87 == 0x4487:  # `add pc, r0`, as Clang has it for a `switch`.
            size = {0x79: 1, 0x88: 2}.get(self._halves[(place >> 1) - 2] >> 8)
            if size and place >= 4:
                self._table(self._rounded(place + 4), size, place + 4, 2, THUMB)
            return 2, ends
        elif high in (0xBD, 0xDE) or half & 0xFF80 == 0x4700 or half & 0xFF87 == 0x4687:
            return 2, ends
        return 2, _GOES_ON

    def _wide(self, place: int, first: int, second: int, ends: int) -> int:
        if first >> 11 == 0x1E and second >> 15:
            word = first | second << 16
            if second & 0x5000:
                target = place + fields.far_distance(word, THUMB, self._address + place)
                self.targets.setdefault(target, THUMB if second & 0x1000 else A32)
                if second & 0x4000:
                    self._case_table(place + 4, target)
                return _CALLS if second & 0x4000 else ends
            if first & 0x380 != 0x380:
                self.targets.setdefault(place + 4 + fields.THUMB_CONDITIONAL.read(word), THUMB)
            return _FILLS if word == 0x8000F3AF else ends if first >> 4 == 0xF7F else _GOES_ON
        if first & 0xF == 0xF:
            pc, sign = self._rounded(place + 4), 1 if first & 0x80 else -1
            if first == 0xE8DF and second & 0xFFE0 == 0xF000:
                self._table(place + 4, 1 + (second >> 4 & 1), place + 4, 2, THUMB)
            elif first & 0xFE1F == 0xF81F and first & 0x60 != 0x60 and (second >> 12 != 15 or first & 0x40):
                self._literal(pc + sign * (second & 0xFFF), 1 << (first >> 5 & 3))
            elif first & 0xFF7F == 0xE95F or (first & 0xFF3F == 0xED1F and second >> 9 & 7 == 5):
                self._literal(
                    pc + 4 * sign * (second & 0xFF), 8 if first >> 8 == 0xE9 or second & 0x100 else 4
                )
            elif first & 0xFBFF == 0xF20F:
                self._forms(
                    place + 4, pc + (fields.THUMB_HALF.read(first | second << 16) & 0xFFF), second >> 8 & 15
                )
        loads_pc = first & 0xFF70 == 0xF850 and second >> 12 == 15
        pops_pc = first & 0xFFD0 in (0xE890, 0xE910) and second >> 15
        return (
            ends if loads_pc or pops_pc or (first >> 4 == 0xE8D and second & 0xFFE0 == 0xF000) else _GOES_ON
        )

    def _case_table(self, place: int, callee: int) -> None:
        if callee >= 0 and self._data[callee : callee + 4] in _CASE_HELPER_STARTS:
            loads = (_CASE_HELPERS.get(each) for each in self._halves[callee >> 1 : (callee >> 1) + 8])
            if form := next(filter(None, loads), None):
                start = self._rounded(place + 2) if form[0] == 4 else place
                self._table(start, form[0], start, 1 if form[0] == 4 else 2, THUMB, form[1])

    def _a32(self, place: int) -> tuple[int, int]:
        word = self._word(place)
        pc, sign = place + 8, 1 if word >> 23 & 1 else -1
        if word >> 25 & 7 == 5:
            is_exchange = word >> 28 == 0xF
            self.targets.setdefault(place + fields.far_distance(word, A32, 0), THUMB if is_exchange else A32)
            if is_exchange or word >> 24 & 1:
                return 4, _CALLS
        elif word & 0x0F3F0000 == 0x051F0000 and word >> 28 != 0xF:
            self._literal(pc + sign * (word & 0xFFF), 1 if word >> 22 & 1 else 4)
        elif word & 0x0F3F0E00 == 0x0D1F0A00:
            self._literal(pc + 4 * sign * (word & 0xFF), 8 if word & 0x100 else 4)
        elif word & 0x0F7F00F0 == 0x014F00D0:
            self._literal(pc + sign * (word >> 4 & 0xF0 | word & 0xF), 8)
        elif word & 0x0FFFFFF0 == 0x079FF100:  # `ldr pc, [pc, r0, lsl #2]`
            self._formed.add(pc)
        elif word & 0x0FFF0F00 == 0x028F0000:
            self._forms(place + 4, pc + (word & 0xFF), word >> 12 & 15)
        elif word & 0x0FFFFFF0 == 0x012FFF30:
            return 4, _CALLS
        if word in _A32_FILLERS:
            return 4, _FILLS
        is_linked = place >= 4 and self._word(place - 4) == 0xE1A0E00F  # `mov lr, pc`
        return 4, _GOES_ON if not _ends_a32(word) else _CALLS if is_linked else _ENDS


def infer_modes(program: Program, sections: Sequence[Section], known: Mapping[int, int]) -> Layout:
    only = THUMB if "m-profile" in program.features else None
    modes: list[tuple[int, int]] = []
    data: list[tuple[int, int]] = []
    for section in sections:
        start, size = section.address, len(section.data)
        own = {place - start: mode for place, mode in known.items() if 0 <= place - start < size}
        targets = {each - 1 - start: THUMB for each in program.pointers.values() if each & 1}
        # A call may come after its target, and then there is more to go by in a second sweep.
        for _ in range(2):
            sweep = _Sweep(section, own, targets, only)
            sweep.run()
            is_wrong = any(targets.get(place, mode) != mode for place, mode in sweep.guessed.items())
            if not is_wrong and not any(begin in targets for begin, _ in sweep.data):
                break
        modes += [(start + place, mode) for place, mode in sweep.modes]
        data += [(start + begin, start + end) for begin, end in sweep.data]
    return Layout(modes, data)
