"""What `run` returns. Addresses of code are as `objdump -d` prints them for the file that holds it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

from callframe.findings import Finding, Step

if TYPE_CHECKING:
    from callframe.machine.recording import Recording

Outcome = Literal["returned", "exited", "stack-overflow", "fault", "violation", "step-limit"]
Value: TypeAlias = "int | float | str | tuple[Value, ...] | None"
"""A struct or an array is a tuple of its members, and a pointer is its address."""


@dataclass(frozen=True, slots=True)
class BacktraceEntry:
    """One call under way: where its function stopped, or made the next call."""

    function: str
    address: int | None
    """None in a function of the runtime."""
    file: str | None
    line: int | None
    cfa: int | None
    level: int = 0
    """How many calls lie within it. In a folded backtrace, that of its innermost occurrence."""
    repeats: int = 1
    """How often it occurs. Neighbours with the same `cycle` recur together."""
    cycle: int | None = None
    """The level at which the group of recurring entries that it belongs to begins."""
    tail_calls: int = 0
    """How many functions used this frame before it."""


@dataclass(frozen=True, slots=True)
class Walk:
    """A backtrace as a profiler or a debugger would make it."""

    method: Literal["frame-pointer", "unwind"]
    backtrace: tuple[BacktraceEntry, ...]
    right: int
    """How many levels, from the innermost on, agree with the true call stack."""
    problem: str | None
    """Where and why it parts from the true call stack; None if it never does."""


@dataclass(frozen=True, slots=True)
class Overflow:
    address: int
    """What was touched."""
    guard: int
    """The lowest address of the guard page."""
    skipped_guard: bool
    depth: int
    cycle: tuple[str, ...]
    """The functions that recur; empty where none does."""
    bytes_per_level: int | None
    """The stack that one round of the cycle takes, on average."""


@dataclass(frozen=True, slots=True)
class TracedCall:
    function: str
    arguments: tuple[str, ...]
    """As text. Without a prototype, the argument registers and slots that the function was seen to read."""
    result: str | None
    depth: int
    """1 for the first call. A tail call has the depth of the call that it replaces."""
    sp: int
    """At the function's first instruction."""
    stack: int
    """The bytes of stack in use then."""
    tail: bool
    returned: bool


@dataclass(frozen=True, slots=True)
class PassedBuffer:
    """A string or an array of `--call`, as the run left it."""

    position: int
    """1 for the first argument."""
    value: Value
    changed: bool


@dataclass(frozen=True, slots=True)
class Run:
    outcome: Outcome
    value: Value
    """What the function returned, or the status that the program exited with."""
    stdout: str
    instructions: int
    """Those of the program itself; the runtime's functions take none."""
    peak_stack: int
    """The greatest distance from the first call's CFA down to sp."""
    max_depth: int
    findings: tuple[Finding, ...]
    """Warnings, and last the error that ended the run, if one did."""
    backtrace: tuple[BacktraceEntry, ...]
    """Innermost first. Empty after a normal end, unless one was asked for."""
    message: str
    """How the run ended, in words."""
    place: Step | None
    """The instruction at which it was stopped."""
    stderr: str
    call: str
    path: str
    abi: str
    profile: Literal["default", "course"]
    stack_size: int
    stopped_in: str | None = None
    """The function that holds `place`."""
    finding_functions: tuple[str, ...] = ()
    """The function in which each finding lies."""
    buffers: tuple[PassedBuffer, ...] = ()
    overflow: Overflow | None = None
    walks: tuple[Walk, ...] = ()
    trace: tuple[TracedCall, ...] = ()
    untraced_calls: int = 0
    """How many calls came after the trace was full."""
    notes: tuple[str, ...] = ()
    files: Mapping[str, bytes] = field(default_factory=dict, hash=False)
    """Those that it was given and those that it made, as the run left them."""
    recording: Recording | None = field(default=None, repr=False)
    """What the stepper and the page play. Its form may change."""

    @property
    def passed(self) -> bool:
        """The run came to its own end and broke no rule."""
        return self.outcome in ("returned", "exited")
