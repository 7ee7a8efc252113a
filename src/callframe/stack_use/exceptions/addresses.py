"""A rough value for following addresses: constants, to each of which an unknown index may be added."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from callframe.arch.effects import Op

_MOST_TERMS = 8


class Term(NamedTuple):
    constant: int
    is_indexed: bool = False


Terms = frozenset[Term]
"""It is one of these."""
ANYTHING: Terms = frozenset({Term(0, True)})
Holdings = dict[int, Terms]
"""By register, or by the made-up address of a stack slot. What is missing holds anything."""


def exactly(constant: int) -> Terms:
    return frozenset({Term(constant)})


@lru_cache(maxsize=4096)
def combined(op: Op, left: Terms, right: Terms, mask: int) -> Terms:
    terms = (_combined(op, first, second) for first in left for second in right)
    return frozenset(Term(constant & mask, is_indexed) for constant, is_indexed in terms)


def _combined(op: Op, first: Term, second: Term) -> Term:
    a, b, is_indexed = first.constant, second.constant, first.is_indexed or second.is_indexed
    if op is Op.SHIFT_RIGHT:
        return Term(0 if is_indexed else a >> min(b, 64), is_indexed)
    results = {
        Op.ADD: a + b,
        Op.SUBTRACT: a - b,
        Op.MULTIPLY: a * b,
        Op.AND: a & b,
        Op.OR: a | b,
        Op.XOR: a ^ b,
    }
    return Term(results[op], is_indexed) if op in results else Term(0, True)


def joined(old: Holdings, new: Holdings, matters: frozenset[int]) -> Holdings | None:
    """None if `old` covers both."""
    differing = {key for key, _ in old.items() ^ new.items()}
    both = ((key, _either(old.get(key, ANYTHING), new.get(key, ANYTHING), matters)) for key in differing)
    grown = {key: terms for key, terms in both if terms != old.get(key, ANYTHING)}
    return old | grown if grown else None


@lru_cache(maxsize=4096)
def _either(ours: Terms, theirs: Terms, matters: frozenset[int]) -> Terms:
    """A value that keeps changing becomes indexed, and then takes up only the constants that matter."""
    if len(ours | theirs) <= _MOST_TERMS or theirs <= ours:
        return ours | theirs
    kept = (*ours, *(each for each in theirs if each.constant in matters or len(ours) < _MOST_TERMS))
    return ours.union(Term(each.constant, True) for each in kept)


def having(terms: Terms, test: Callable[[int], bool]) -> set[int]:
    return {each.constant for each in terms if test(each.constant)}
