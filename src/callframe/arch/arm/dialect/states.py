"""The instruction set and the syntax in force at each statement, as far as they are known before assembly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from callframe.toolchain.statements import Statement, names_in


class State(NamedTuple):
    thumb: bool
    unified: bool


States = frozenset[State]
_DEEPEST = 30


def change_by(statement: Statement) -> tuple[str, bool] | None:
    """The field of `State` that a directive sets, and its value."""
    word, operand = statement.word, statement.operands.lower()
    if word in (".thumb", ".thumb_func", ".force_thumb", ".arm", ".code"):
        return "thumb", word != ".arm" and operand != "32"
    return ("unified", operand == "unified") if word == ".syntax" else None


class _Walk:
    """Follows both ways of each condition, and the body of a macro at each of its uses."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self._statements = statements
        self.found: list[States] = [frozenset()] * len(statements)
        self._ends: dict[int, int] = {}
        self._bodies: dict[str, list[int]] = {}
        self._outcomes: dict[tuple[int, States], States] = {}
        opened = []
        for index, each in enumerate(statements):
            if each.word == ".macro":
                opened.append(index)
            elif each.word in (".endm", ".endmacro") and opened:
                self._ends[start := opened.pop()] = index
                name = "".join(names_in(statements[start].operands)[:1]).lower()
                self._bodies.setdefault(name, []).append(start)

    def _call(self, start: int, states: States, depth: int) -> States:
        if (start, states) not in self._outcomes and depth < _DEEPEST:
            self._outcomes[start, states] = states
            self._outcomes[start, states] = self.run(start + 1, self._ends[start], states, depth + 1)
        return self._outcomes.get((start, states), states)

    def run(self, index: int, end: int, states: States, depth: int = 0) -> States:
        # For each open `.if`: the states if no further branch is taken, and those after its earlier branches.
        conditions: list[tuple[States, States]] = []
        while index < end:
            each, word = self._statements[index], self._statements[index].word
            self.found[index] |= states
            if change := change_by(each):
                states = frozenset(state._replace(**dict([change])) for state in states)
            elif word.startswith(".if"):
                conditions.append((states, frozenset()))
            elif word in (".else", ".elseif") and conditions:
                before, done = conditions[-1]
                conditions[-1], states = (frozenset() if word == ".else" else before, done | states), before
            elif word == ".endif" and conditions:
                states = states.union(*conditions.pop())
            elif starts := self._bodies.get(word.lower()):
                states = frozenset().union(*(self._call(start, states, depth) for start in starts))
            index = self._ends.get(index, index) + 1
        return states


def states_of(statements: Sequence[Statement], first: State) -> list[States]:
    """A macro that is only used by a computed name may be used in any state that the text has."""
    if not any(map(change_by, statements)):
        return [frozenset([first])] * len(statements)
    walk = _Walk(statements)
    walk.run(0, len(statements), frozenset([first]))
    used = frozenset().union(*(walk.found[n] for n, each in enumerate(statements) if each.is_instruction))
    return [each or used or frozenset([first]) for each in walk.found]
