"""What `check` returns. Addresses are as `objdump -d` prints them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "advice"]
Verdict = Literal["ok", "violation", "undecided"]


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
    """Identifies a nameless function across rebuilds: a hash of its code without its addresses."""
    file: str | None = None
    line: int | None = None
    other_reasons: tuple[tuple[str, str], ...] = ()
    """The kind and reason of each further doubt. The next takes the place of one that is accepted."""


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
