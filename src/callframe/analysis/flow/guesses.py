"""Where the code cannot be followed without a guess: the one policy on which guesses a verdict may rest on.

Evidence has ranks. A body that was analysed, a prototype, the user's word and a known library function need
no guess. Layout comes second, and counts where a compiler has laid the code out. A name is no evidence.
A guess that is accepted is printed as an assumption. Any other is a gap, and the function is undecided.
"""

from __future__ import annotations

from typing import Literal

from callframe.analysis.code.authorship import Author
from callframe.analysis.domain.facts import Gap, Guess, GuessKind

Evidence = Literal[
    "its function ends there",
    "data follows",
    "data follows several calls to it",
    "it ends other functions",
    "no code of the function is there",
    "the unwind table says so",
    "the stack balances with that",
    "no comparison limits it",
    "its body is not understood",
    "nothing but the faults that would follow",
]

_ANYONE: frozenset[Author] = frozenset({"compiler", "person", "unknown"})
_COMPILER: frozenset[Author] = frozenset({"compiler"})
_COUNTS_FOR: dict[Evidence, frozenset[Author]] = {
    "its function ends there": _COMPILER,
    "data follows": _COMPILER,
    "data follows several calls to it": frozenset({"compiler", "unknown"}),
    "it ends other functions": _COMPILER,
    "no code of the function is there": _COMPILER,
    "the unwind table says so": _ANYONE,
    "the stack balances with that": _ANYONE,
    "no comparison limits it": _ANYONE,
    "its body is not understood": _ANYONE,
    "nothing but the faults that would follow": frozenset(),
}
_GAPS: dict[GuessKind, str] = {
    "no-return": "may-not-return",
    "unreachable": "runs-off",
    "callee-pops": "unknown-sp",
}


def counts(evidence: Evidence, author: Author) -> bool:
    return author in _COUNTS_FOR[evidence]


def guess(address: int, kind: GuessKind, claim: str, evidence: Evidence, author: Author) -> Guess | Gap:
    if counts(evidence, author):
        return Guess(address, kind, claim, evidence)
    return Gap(address, _GAPS[kind], f"the code is right only if {claim}")
