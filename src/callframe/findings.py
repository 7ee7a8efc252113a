"""What `check` returns. Addresses are as `objdump -d` prints them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "advice"]
Verdict = Literal["ok", "violation", "undecided"]


INTERNAL = {"internal": True}
"""Marks a field that serves comments and baselines, and is left out of the JSON."""


class Landmark(NamedTuple):
    """Tells a cause from the others of its function, with no address or line."""

    instruction: str = ""
    path: tuple[str, ...] = ()
    """The nearest branch that leads to the cause, and to where it shows."""
    conditions: frozenset[str] = frozenset()
    """Those, and the branches before them."""


ONLY_IN_SIGHT = "only callers in sight call it"
"""The start of the assumption under which a global routine need not keep the convention."""


class ExpandedLine(NamedTuple):
    """A line of a macro or of an included file, on the way from a line of the input to an instruction."""

    file: str
    line: int
    source: str | None = None


class Reason(NamedTuple):
    """One doubt about a function."""

    kind: str
    text: str
    address: int
    file: str | None = None
    line: int | None = None
    landmark: Landmark = Landmark()
    accepted: bool = False
    loaded: int = 0
    """As for a `Step`."""
    expansion: tuple[ExpandedLine, ...] = ()


class FormerFingerprint(NamedTuple):
    """A hash by which a version 1 baseline may know a nameless function."""

    digest: str
    whole: bool = True
    unreached: frozenset[int] = frozenset()
    """The causes that lie outside the hashed part, and so cannot be what an entry was written for."""


def subjects_of(rule: str, subject: str) -> list[str]:
    """One instruction can lose several registers, as in `rbx and r12`."""
    return subject.replace(" and ", ", ").split(", ") if rule == "callee-saved" else [subject]


@dataclass(frozen=True, slots=True)
class Step:
    """One instruction on the way to a finding."""

    role: Literal["cause", "branch", "exposure", "context"]
    address: int
    instruction: str
    label: str
    file: str | None = None
    line: int | None = None
    source: str | None = None
    """The text of that line, where the source is at hand."""
    loaded: int = field(default=0, repr=False, compare=False, metadata=INTERNAL)
    """Its address once loaded. Unlike `address`, that tells the sections of an object apart."""
    expansion: tuple[ExpandedLine, ...] = ()
    """The lines of includes and macros that `line` leads through. The last one makes the instruction."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One broken rule, placed at its cause."""

    rule: str
    severity: Severity
    address: int
    line: int | None
    message: str
    file: str | None = None
    remedy: str = ""
    subject: str = ""
    """What it is about, such as a register or a callee. It holds no address, so it outlasts a rebuild."""
    steps: tuple[Step, ...] = ()
    """In the order of execution."""
    repeats: tuple[Finding, ...] = ()
    """The same rule and subject with other causes. The next takes this one's place if it is accepted."""
    landmark: Landmark = field(default=Landmark(), repr=False, metadata=INTERNAL)
    expansion: tuple[ExpandedLine, ...] = ()
    """That of the step which is the cause."""

    @property
    def subjects(self) -> list[str]:
        return subjects_of(self.rule, self.subject)


@dataclass(frozen=True, slots=True)
class FunctionReport:
    name: str
    """The symbol as the file spells it; `sub_` and the address in hex where there is none."""
    address: int
    verdict: Verdict
    reason: str | None
    """Why it is undecided, with the instruction."""
    findings: tuple[Finding, ...]
    abi: str = ""
    reason_kind: str | None = None
    """The class of `reason`, for counting: `unknown-instruction`, `indirect-jump` and so on."""
    named: bool = True
    assumptions: tuple[str, ...] = ()
    """What the verdict rests on, beyond the standing assumptions."""
    fingerprint: str = ""
    """Identifies a nameless function across rebuilds: a hash of the mnemonics that it starts with."""
    file: str | None = None
    line: int | None = None
    has_prototype: bool = False
    reasons: tuple[Reason, ...] = field(default=(), repr=False, metadata=INTERNAL)
    """Every doubt, where there are instructions to name. `reason` is the first that is not accepted."""
    former_fingerprints: tuple[FormerFingerprint, ...] = field(default=(), repr=False, metadata=INTERNAL)
    expansion: tuple[ExpandedLine, ...] = ()
    """That of its first instruction, if it has a finding or is undecided."""


@dataclass(frozen=True, slots=True)
class FileReport:
    path: str
    abi: str
    functions: tuple[FunctionReport, ...]
    notes: tuple[str, ...] = ()
    profile: Literal["default", "course"] = "default"
    code_bytes: int = 0
    """The size of the executable sections, without padding."""
    reached_bytes: int = 0
