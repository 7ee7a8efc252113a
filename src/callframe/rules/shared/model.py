"""What a rule is, and what it can say."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from callframe.findings import Severity

if TYPE_CHECKING:
    from callframe.rules.shared.case import Case


class Mark(NamedTuple):
    """An instruction to point at."""

    role: Literal["cause", "branch", "exposure", "context"]
    address: int
    label: str


class Problem(NamedTuple):
    """It is placed at its `cause` mark."""

    subject: str
    """What it is about. Of the problems with one rule and subject, only the first is shown."""
    message: str
    remedy: str
    marks: Sequence[Mark]
    severity: Severity | None = None
    """Where it is less than the rule's."""
    assumption: str | None = None

    @property
    def cause(self) -> int:
        return next(mark.address for mark in self.marks if mark.role == "cause")

    @property
    def site(self) -> tuple[int, ...]:
        """Where it is caused and where it shows."""
        return tuple(mark.address for mark in self.marks if mark.role in ("cause", "exposure"))


class Doubt(NamedTuple):
    """The rule can neither be shown to hold nor to be broken."""

    address: int
    kind: str
    reason: str


class Excuse(NamedTuple):
    """A leniency has let something pass. It is printed as an assumption."""

    assumption: str


Outcome = Problem | Doubt | Excuse
Key = tuple[str, str]
"""The name of a rule, and the subject of a problem."""


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    summary: str
    explanation: str
    abi: str
    """Of the examples."""
    wrong: str
    right: str
    check: Callable[[Case], Iterable[Outcome]]
    severity: Severity = "error"
    default: bool = True
    header: str = ""
    """C declarations that the examples need."""
    explains_others: bool = False
    """If it is broken, whatever later rules would say follows from that."""
    guards_return: bool = False
    """If it is broken, the function does not come back as it should."""
    needs_sound_return: bool = False
    """It would only repeat what such a rule has said, and is then skipped."""
    skipped_on: frozenset[str] = frozenset()
    """The kinds of doubt after which it has nothing to add."""
    rests_on_callees: bool = False
    """Its problems are only doubts where the effect of a call is guessed."""
    by_register: bool = False
    """A fault has the same subject however the paths are joined."""
    harmless_read: str | None = None
    """A subject that is only a doubt if it takes an unrolled loop to show it, and the loop only reads."""
