"""Linear equations whose unknowns each have a few allowed values, and had best stay 0."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

Values = dict[Hashable, int]
Allowed = Mapping[Hashable, Sequence[int]]
"""The values that each unknown may have."""
_PASSES = 4
_MOST_TRIES = 400


class Sum(NamedTuple):
    """A number of bytes, plus so many times the correction to each unknown."""

    constant: int
    terms: Mapping[Hashable, int] = {}

    def plus(self, constant: int = 0, terms: Mapping[Hashable, int] | None = None, sign: int = 1) -> Sum:
        total = Counter(self.terms)
        total.update({name: sign * times for name, times in (terms or {}).items()})
        return Sum(self.constant + sign * constant, {name: times for name, times in total.items() if times})

    def value(self, corrections: Mapping[Hashable, int]) -> int:
        return self.constant + sum(times * corrections[name] for name, times in self.terms.items())


def solved(equations: Sequence[Sum], limits: Sequence[Sum], options: Allowed) -> Values | None:
    """Equations must come to 0, and limits had better not pass it. None does not prove that none can."""
    return _with_fewest_changes(equations, limits, options) or _greedily(equations, options)


def _greedily(equations: Sequence[Sum], options: Allowed) -> Values | None:
    """For when the limits cannot be kept, or one equation needs several changes.

    Each equation, the shortest first, adjusts the unknowns that no earlier one has settled.
    """
    corrections = dict.fromkeys(options, 0)
    for turn in range(_PASSES):
        settled: set[Hashable] = set()
        for equation in equations:
            reopened = [
                name for name in equation.terms if name in settled and turn and len(equation.terms) > 1
            ]
            for name in (*(name for name in equation.terms if name not in settled), *reopened):
                wanted = corrections[name] - equation.value(corrections) / equation.terms[name]
                corrections[name] = min((abs(option - wanted), option) for option in options[name])[1]
            settled.update(equation.terms)
        if not any(equation.value(corrections) for equation in equations):
            return corrections
    return None


def _with_fewest_changes(equations: Sequence[Sum], limits: Sequence[Sum], options: Allowed) -> Values | None:
    """Mend the equation that is least off by one more unknown, and so on, breadth first."""
    start = {name: min(allowed, key=abs) for name, allowed in options.items()}
    work: deque[Values] = deque([{}])
    for _ in range(_MOST_TRIES):
        if not work:
            break
        changed = work.popleft()
        corrections = start | changed
        wrong = [(each, error) for each in limits if (error := each.value(corrections)) > 0]
        wrong = wrong or [(each, error) for each in equations if (error := each.value(corrections))]
        if not wrong:
            return corrections
        equation, error = min(wrong, key=lambda each: abs(each[1]))
        for name, times in equation.terms.items():
            wanted = corrections[name] - error // times
            if name not in changed and error % times == 0 and wanted in options[name]:
                work.append(changed | {name: wanted})
    return None
