"""What a Thumb instruction tells of the code and the data around it, from its bits alone."""

from __future__ import annotations

from callframe.arch.arm import fields
from callframe.arch.arm.conditions import FIRST_WIDE, it_codes, thumb_size
from callframe.arch.arm.modes.survey import CALLS, ENDS, FILLS, GOES_ON, Survey
from callframe.arch.arm.registers import A32, THUMB

BX_PC = 0x4778
_TELLING = {
    0,
    *range(0x44, 0x50),
    *range(0xA0, 0xA8),
    0xB1,
    0xB3,
    0xB9,
    0xBB,
    0xBD,
    0xBF,
    *range(0xD0, 0x100),
}
IS_PLAIN = bytes(high not in _TELLING for high in range(256))
"""By its high byte, whether a halfword is a whole instruction that tells nothing."""
_FILLERS = (0x0000, 0x46C0, 0xBF00, 0xD4D4)
_WIDE_NOP = 0x8000F3AF
_CASE_HELPERS = {
    0x5649: (1, True),
    0x5C09: (1, False),
    0x5E09: (2, True),
    0x5A09: (2, False),
    0x5808: (4, True),
}
"""Thumb-1's routines for `switch`, by the load with which each reads the table after its call."""
_CASE_HELPER_STARTS = (b"\x02\xb4\x71\x46", b"\x03\xb4\x71\x46")


def _loaded_through(survey: Survey, place: int, register: int) -> int:
    """How many bytes one of the next few instructions loads at the address in a register."""
    for index in range(place >> 1, (place >> 1) + 12):
        half = survey.halves[index]
        if half == 0xE9D0 | register:  # ldrd
            return 8
        if half >> 8 == 0xC8 | register and register < 8:  # ldm
            return 4 * (half & 0xFF).bit_count()
        if half & 0xFFBF == 0xF920 | register:  # vld1
            return 16 if survey.halves[index + 1] >> 8 & 0xF == 0xA else 8
    return 0


def _cases(survey: Survey, place: int, register: int) -> int:
    """How many a `switch` has at most, if a `cmp` and a `bhi` stand just before its jump."""
    narrow, wide = (survey.halves[max(place >> 1, 3) - back] for back in (1, 2))
    back = 2 if narrow >> 8 == 0xD8 else 3 if wide & 0xFBC0 == 0xF200 and narrow & 0xD000 == 0x8000 else 0
    compare = survey.halves[max(place >> 1, 3) - back]
    return (compare & 0xFF) + 1 if back and register < 8 and compare >> 8 == 0x28 | register else 1 << 16


def _case_table(survey: Survey, call: int, callee: int) -> None:
    if callee >= 0 and survey.data[callee : callee + 4] in _CASE_HELPER_STARTS:
        loads = (_CASE_HELPERS.get(each) for each in survey.halves[callee >> 1 : (callee >> 1) + 8])
        if form := next(filter(None, loads), None):
            size, signed = form
            start, scale = (survey.rounded(call + 6), 1) if size == 4 else (call + 4, 2)
            survey.add_table(start, size, start, scale, THUMB, signed=signed, most=_cases(survey, call, 0))


def _from_pc(survey: Survey, place: int, first: int, second: int) -> None:
    pc, sign = survey.rounded(place + 4), 1 if first & 0x80 else -1
    if first == 0xE8DF and second & 0xFFE0 == 0xF000:  # tbb, tbh
        size, most = 1 + (second >> 4 & 1), _cases(survey, place, second & 0xF)
        survey.add_table(place + 4, size, place + 4, 2, THUMB, most=most)
    elif first & 0xFE1F == 0xF81F and first & 0x60 != 0x60 and (second >> 12 != 15 or first & 0x40):
        survey.add_literal(pc + sign * (second & 0xFFF), 1 << (first >> 5 & 3))
    elif first & 0xFF7F == 0xE95F or (first & 0xFF3F == 0xED1F and second >> 9 & 7 == 5):  # ldrd, vldr
        survey.add_literal(pc + 4 * sign * (second & 0xFF), 8 if first >> 8 == 0xE9 or second & 0x100 else 4)
    elif first & 0xFBFF == 0xF20F and not second >> 15:  # adr
        target = pc + (fields.THUMB_HALF.read(first | second << 16) & 0xFFF)
        survey.add_formed(place, target, _loaded_through(survey, place + 4, second >> 8 & 15))


def _wide(survey: Survey, place: int, ends: int) -> int:
    first, second = survey.halves[place >> 1], survey.halves[(place >> 1) + 1]
    if first >> 11 == 0x1E and second >> 15:
        word = first | second << 16
        if second & 0x5000:
            target = place + fields.far_distance(word, THUMB, survey.address + place)
            survey.add_entry(target, THUMB if word & fields.THUMB_STAYS else A32)
            if second & 0x4000:
                _case_table(survey, place, target)
            return CALLS if second & 0x4000 else ends
        if first & 0x380 != 0x380:
            survey.targets.setdefault(place + 4 + fields.THUMB_CONDITIONAL.read(word), THUMB)
        return FILLS if word == _WIDE_NOP else ends if first >> 4 == 0xF7F else GOES_ON
    if first & 0xF == 0xF:
        _from_pc(survey, place, first, second)
    loads_pc = first & 0xFF70 == 0xF850 and second >> 12 == 15
    pops_pc = first & 0xFFD0 in (0xE890, 0xE910) and second >> 15
    is_table = first >> 4 == 0xE8D and second & 0xFFE0 == 0xF000
    return ends if loads_pc or pops_pc or is_table else GOES_ON


def step(survey: Survey, place: int) -> tuple[int, int]:
    """The size of the instruction, and what it means for the place after it."""
    half = survey.halves[place >> 1]
    high, ends = half >> 8, GOES_ON if place < survey.guarded_until else ENDS
    if high >= FIRST_WIDE:
        return 4, _wide(survey, place, ends)
    if half in _FILLERS:
        return 2, FILLS
    if 0x48 <= high < 0x50:
        survey.literals.add(survey.rounded(place + 4) + 4 * (half & 0xFF))
    elif 0xD0 <= high < 0xDE:
        survey.targets[place + 4 + 2 * ((half & 0xFF ^ 0x80) - 0x80)] = THUMB
    elif high >= 0xE0:
        survey.targets[place + 4 + 2 * ((half & 0x7FF ^ 0x400) - 0x400)] = THUMB
        return 2, ends
    elif high == 0xBF:
        survey.guarded_until = place + 2
        for _ in it_codes(half & 0xFF):
            survey.guarded_until += thumb_size(survey.data, survey.guarded_until)
    elif half & 0xF500 == 0xB100:
        survey.targets[place + 4 + fields.THUMB_IF_ZERO.read(half)] = THUMB
    elif 0xA0 <= high < 0xA8:
        target = survey.rounded(place + 4) + 4 * (half & 0xFF)
        survey.add_formed(place, target, _loaded_through(survey, place + 2, high & 7))
    elif half & 0xFF80 == 0x4780:
        return 2, CALLS
    elif half == BX_PC:
        survey.targets[survey.rounded(place + 4)] = A32
        return 2, ends
    elif half & 0xFF87 == 0x4487:  # Clang's `switch` for Thumb-1: a load, `lsls`, and `add pc, r0`.
        if size := {0x79: 1, 0x88: 2}.get(survey.halves[(place >> 1) - 2] >> 8):
            survey.add_table(survey.rounded(place + 4), size, place + 4, 2, THUMB)
        return 2, ends
    elif high in (0xBD, 0xDE) or half & 0xFF80 == 0x4700 or half & 0xFF87 == 0x4687:
        survey.add_indirect_jump(place + 2)
        return 2, ends
    return 2, GOES_ON
