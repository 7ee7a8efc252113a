"""What an A32 instruction tells of the code and the data around it, and whether words look like A32."""

from __future__ import annotations

from callframe.arch.arm import fields
from callframe.arch.arm.modes.survey import CALLS, ENDS, FILLS, GOES_ON, Survey
from callframe.arch.arm.registers import A32, THUMB

_FILLERS = (0, 0xE1A00000, 0xE320F000, 0xD4D4D4D4)
_BX_LR, _MOV_LR_PC = 0xE12FFF1E, 0xE1A0E00F
_WORDS_JUDGED = 12


def _ends(word: int) -> bool:
    """It is unconditional, and writes pc or traps."""
    return word >> 28 == 0xE and (
        word >> 24 == 0xEA
        or word & ~0xF == 0xE12FFF10
        or word & 0x0E108000 == 0x08108000  # ldm
        or (word & 0x0C10F000 == 0x0410F000 and word & 0x02000010 != 0x02000010)  # ldr
        or word & 0x0DE0F000 in (0x01A0F000, 0x0080F000, 0x0040F000)  # mov, add, sub
        or word & 0x0FF000F0 == 0x07F000F0
    )


def _odds(word: int, last: int | None) -> int:
    """Nearly all A32 instructions have the condition `always`.

    As Thumb, the commonest of them would end in a far `b.n`, which is rare. Others would end in a near one,
    or in the first half of a wide instruction, and so are no reason to leave Thumb.
    """
    top = word >> 24
    if word == _BX_LR:
        return 10
    if top in (0xE1, 0xE2, 0xE3, 0xE5) or word & 0xFFFFE000 == 0xE92D4000:
        return 4
    if top >> 4 == 0xE:
        return 0 if last == THUMB else 1
    if word >> 16 in (0, 0xFFFF) and last == A32:  # A small number, in a table that was missed
        return 0
    if 0xF2 <= top <= 0xF4 and last == A32:  # NEON
        return 1
    if 0xF2 <= top <= 0xF5 or top & 0xF == 0xA:  # The same, or a conditional branch
        return -1 if last == THUMB else 0
    return -3 if top >> 4 == 0xF else -1 if top >> 4 < 2 else -2


def look(survey: Survey, place: int, last: int | None) -> int:
    """How much the words from here look like A32, as opposed to Thumb. `last` is the mode before them."""
    odds = 0
    for at in range(place, min(place + 4 * _WORDS_JUDGED, len(survey.data) - 3), 4):
        if at > place and (at in survey.known or at in survey.literals):
            break
        odds += _odds(word := survey.word(at), last)
        if _ends(word) or (last == THUMB and odds < 0):
            break
    return odds


def _loaded_through(survey: Survey, place: int, register: int) -> int:
    """How many bytes one of the next few instructions loads at the address in a register."""
    for word in map(survey.word, range(place, place + 40, 4)):
        if word >> 16 & 0xF == register and word & 0x0FF00FFF == 0x01C000D0:  # ldrd
            return 8
        if word >> 16 & 0xF == register and word & 0x0FF00000 == 0x08900000:  # ldm
            return 4 * (word & 0xFFFF).bit_count()
        if word >> 16 & 0xFFBF == 0xF420 | register:  # vld1
            return 16 if word >> 8 & 0xF == 0xA else 8
    return 0


def _from_pc(survey: Survey, place: int, word: int) -> None:
    pc, sign = place + 8, 1 if word >> 23 & 1 else -1
    if word & 0x0F300000 == 0x05100000:
        survey.add_literal(pc + sign * (word & 0xFFF), 1 if word >> 22 & 1 else 4)
    elif word & 0x0F300E00 == 0x0D100A00:  # vldr
        survey.add_literal(pc + 4 * sign * (word & 0xFF), 8 if word & 0x100 else 4)
    elif word & 0x0F7000F0 == 0x014000D0:  # ldrd
        survey.add_literal(pc + sign * (word >> 4 & 0xF0 | word & 0xF), 8)
    elif word & 0x0FF0FFF0 == 0x0790F100:  # `ldr pc, [pc, r0, lsl #2]`
        survey.formed.add(pc)
    elif word & 0x0FF00000 in (0x02800000, 0x02400000):  # adr
        target = pc + sign * fields.unrotated(word & 0xFFF)
        survey.add_formed(place, target, _loaded_through(survey, place + 4, word >> 12 & 15))


def step(survey: Survey, place: int) -> tuple[int, int]:
    """The size of the instruction, and what it means for the place after it."""
    word = survey.word(place)
    if word >> 25 & 7 == 5:
        is_exchange = word >> 28 == 0xF
        survey.add_entry(place + fields.far_distance(word, A32, 0), THUMB if is_exchange else A32)
        if is_exchange or word >> 24 & 1:
            return 4, CALLS
    elif word & 0x0FFFFFF0 == 0x012FFF30:
        return 4, CALLS
    elif word >> 16 & 0xF == 0xF and word >> 28 != 0xF:
        _from_pc(survey, place, word)
    if word in _FILLERS:
        return 4, FILLS
    if not _ends(word):
        return 4, GOES_ON
    if word >> 24 != 0xEA:
        survey.add_indirect_jump(place + 4)
    return 4, CALLS if place >= 4 and survey.word(place - 4) == _MOV_LR_PC else ENDS
