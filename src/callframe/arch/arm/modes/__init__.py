"""Which instruction set code is in, and where its pools and tables lie, if no mapping symbol says.

One sweep from the start of a section. Only where control cannot fall through may the instruction set change,
or data begin. There it goes by symbols, by the branches and loads that it has passed, and by the words' look.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from callframe.arch.arm.modes import a32, thumb
from callframe.arch.arm.modes.survey import ENDS, FILLS, GOES_ON, Survey
from callframe.arch.arm.registers import A32, THUMB
from callframe.load.program import Program, Section
from callframe.load.relocations import Layout

_AGAINST_THE_LAST, _AGAINST_A_BRANCH = 5, 20
"""The odds that it takes to overrule each."""


class _Sweep:
    def __init__(self, survey: Survey, only: int | None) -> None:
        self._survey, self._only = survey, only
        self.modes: list[tuple[int, int]] = []
        self.data: list[tuple[int, int]] = []
        self._guessed: dict[int, int] = {}

    def run(self) -> None:
        survey, known, halves = self._survey, self._survey.known, self._survey.halves
        place, end, outcome, is_after_data = 0, len(survey.data) & ~1, ENDS, True
        mode: int | None = None
        while place < end:
            if (
                outcome != GOES_ON
                and place not in known
                and (after := survey.past_data(place, mode or A32)) > place
            ):
                self.data.append((place, min(after, len(survey.data))))
                place, outcome, is_after_data = after, ENDS, True
                continue
            if outcome != GOES_ON or place in known:
                chosen = self._mode_at(place, mode, outcome)
                if chosen != mode or is_after_data or place in known:
                    self.modes.append((place, chosen))
                mode, is_after_data = chosen, False
            size, step = thumb.step(survey, place) if mode == THUMB else a32.step(survey, place)
            outcome = (
                outcome if step == FILLS and outcome != GOES_ON and place not in survey.targets else step
            )
            place += 2 if size == 4 and place + 2 in known else size
            if mode == THUMB and outcome == GOES_ON:
                while place < end and thumb.IS_PLAIN[halves[place >> 1] >> 8] and place not in known:
                    place += 2

    def _mode_at(self, place: int, last: int | None, outcome: int) -> int:
        survey = self._survey
        if self._only is not None:
            return self._only
        if (survey.address + place) % 4 or survey.halves[place >> 1] == thumb.BX_PC:
            return THUMB
        if place in survey.known:
            return survey.known[place]
        expected = survey.targets.get(place)
        if last is not None and (expected == last or (expected is None and outcome != ENDS)):
            self._guessed[place] = last
            return last
        doubt = _AGAINST_A_BRANCH if expected is not None else 0 if last is None else _AGAINST_THE_LAST
        last = last if expected is None else expected
        odds = a32.look(survey, place, last)
        mode = A32 if odds > doubt else THUMB if odds < -doubt or last is None else last
        self._guessed.update({place: mode} if expected is None else {})
        return mode

    def is_contradicted(self) -> bool:
        """By a branch or a call that came after its target."""
        targets = self._survey.targets
        return any(targets.get(place, mode) != mode for place, mode in self._guessed.items()) or any(
            not targets.keys().isdisjoint(range(start, end, 2)) for start, end in self.data
        )


def infer_modes(program: Program, sections: Sequence[Section], known: Mapping[int, int]) -> Layout:
    only = THUMB if "m-profile" in program.features else None
    own: dict[int, dict[int, int]] = {each.address: {} for each in sections}
    pointed: dict[int, dict[int, int]] = {each.address: {} for each in sections}
    thumb_pointers = {each - THUMB: THUMB for each in program.pointers.values() if each & THUMB}
    for places, by_section in ((known, own), (thumb_pointers, pointed)):
        for address, mode in places.items():
            if (section := program.section_at(address)) and section.address in by_section:
                by_section[section.address][address - section.address] = mode
    modes: list[tuple[int, int]] = []
    data: list[tuple[int, int]] = []
    for section in sections:
        start = section.address
        for _ in range(2):
            sweep = _Sweep(Survey(section, own[start], pointed[start]), only)
            sweep.run()
            if not sweep.is_contradicted():
                break
        modes += [(start + place, mode) for place, mode in sweep.modes]
        data += [(start + begin, start + end) for begin, end in sweep.data]
    return Layout(modes, data)
