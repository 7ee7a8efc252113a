"""What `callframe depth` finds. Sizes are bytes, counted down from the CFA of the function they belong to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from callframe.errors import FileError

Bound = Literal["at-most", "at-least", "unbounded"]
Transfer = Literal["call", "tail", "indirect", "indirect-tail"]
UnknownKind = Literal[
    "indirect-call",
    "external",
    "alloca",
    "stack-switch",
    "undecided",
    "trap-vector",
    "handler-stack",
    "handler-nesting",
    "unread-input",
]
How = Literal["table", "flow", "signature", "stated", "open"]
WhyOpen = Literal["outside", "computed", "lost", "undescribed", "unset"]
Evidence = Literal["stated", "vector", "return", "table", "saves", "cause"]
HandlerStack = Literal["interrupted", "own", "restarted", "unknown", "main"]
StackKind = Literal["task", "main", "thread", "interrupt", "entry"]


@dataclass(frozen=True, slots=True)
class Unknown:
    """Something that may need more stack than was counted."""

    kind: UnknownKind
    function: str
    """The function in which it was met."""
    subject: str
    """What a facts file calls it: the external, the call as `function+0x1c`, the inlined function that makes
    the call, or else the function."""
    message: str
    address: int
    file: str | None = None
    line: int | None = None
    candidates: tuple[str, ...] = ()
    """For an indirect call, the first of the report's `address_taken`."""


@dataclass(frozen=True, slots=True)
class CallTarget:
    name: str
    origins: tuple[str, ...]
    """Where its address comes from: `taken in main`, `in commands`, `stated`."""
    by_signature: bool = False
    """Its address is not seen to reach the call."""


@dataclass(frozen=True, slots=True)
class IndirectCall:
    function: str
    label: str
    """As `function+0x1c`."""
    address: int
    file: str | None
    line: int | None
    how: How
    """The function alone shows a constant table or choice; addresses are followed to it; some are lost, so
    those that fit its signature count; a fact says; or its targets are not known."""
    through: tuple[str, ...] = ()
    """The fields, variables or parameters that hold the pointer, as a facts file names them."""
    targets: tuple[CallTarget, ...] = ()
    """Of an open call, the likely ones."""
    signatures: tuple[str, ...] = ()
    why_open: WhyOpen | None = None
    """Its pointer may come from outside the inputs; is the result of arithmetic; passes through memory where
    neither it nor its type can be followed; does so in code without debug information; or is never set."""


@dataclass(frozen=True, slots=True)
class Recursion:
    """A cycle of calls that takes more stack each time round."""

    cycle: tuple[str, ...]
    """Each calls the next, and the last calls the first."""
    bytes_per_level: int
    stack: int | None = None
    levels_that_fit: int | None = None
    """How many nested calls of the first function `stack` holds, on the way from the entry."""
    widened: bool = False
    """It needs a target that is only guessed, as by its signature, so it may never happen."""


@dataclass(frozen=True, slots=True)
class PathStep:
    """One frame of a worst path."""

    name: str
    bytes: int
    """Its share: how far sp is down at the call to the next step, or all that the last step uses."""
    function: int
    """Its index in the report's `functions`."""
    times: int = 1
    """How often it is on the stack, under a recursion limit."""
    leaves_by: Transfer | None = None
    address: int | None = None
    """Of the call to the next step, as are `file` and `line`."""
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True, slots=True)
class InterruptDepth:
    """A handler that can be on top of an entry."""

    name: str
    bytes: int
    """The sum of `context` and its steps, times `nesting`."""
    context: int
    """What is put on the stack before the handler starts."""
    nesting: int
    steps: tuple[PathStep, ...]
    """Of a handler that switches to another stack, what it does before that."""
    restarts: bool = False
    """It sets sp back to the top of the stack, so the entry's own frames do not count."""


@dataclass(frozen=True, slots=True)
class HandlerDepth:
    """An interrupt handler or an exception handler."""

    name: str
    bytes: int
    """What one run of it takes of the interrupted stack, with its context."""
    bound: Bound
    evidence: Evidence
    """Only a facts file says so; a trap vector leads to it; it returns from an interrupt; or it never
    returns, and shares a table with a handler, saves scratch registers, or reads the cause of a trap."""
    listed: bool
    """Under [interrupts]."""
    stack: HandlerStack
    """Where it runs. `restarted`: it sets sp back to the top of the program's stack, and never returns.
    `main`: the CPU runs every handler on the main stack; the frame that it pushes is not among `bytes`."""
    masked: bool = False
    """It is an interrupt that has to wait for other handlers, until one of them enables interrupts."""
    enables_interrupts: bool = False
    """It may do so."""
    priority_overruled: bool = False
    """It has a stated priority, but is seen to enable interrupts, so every other handler is put on top."""


@dataclass(frozen=True, slots=True)
class EntryDepth:
    name: str
    bytes: int
    """The sum of its steps and interrupts. Where there is no bound, of the deepest path that is known."""
    bound: Bound
    steps: tuple[PathStep, ...]
    unknowns: tuple[Unknown, ...] = ()
    recursions: tuple[Recursion, ...] = ()
    interrupts: tuple[InterruptDepth, ...] = ()
    """The worst set of handlers that can be active at once."""
    budget: int | None = None
    """The lesser of `--limit` and its budget in the facts file."""
    abridged: bool = False
    """Only some of its unknowns and recursions are listed, because the report has many entries."""
    reserved: int = 0
    """What a kernel leaves unused at the top of a task's stack. It is a part of the first step."""
    priorities_save: int = 0
    """How much less it would need if the handlers that have no stated priority all had the same."""
    guessed: int = 0
    """The part of `bytes` that is there only for targets which fit the signature of a call."""

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(step.name for step in self.steps)

    @property
    def verdict(self) -> Literal["fits", "exceeded", "may-exceed", "not-bounded"] | None:
        """None without a budget."""
        if self.budget is None:
            return None
        if self.bytes - self.guessed > self.budget:
            return "exceeded"
        if self.bound != "at-most":
            return "not-bounded"
        return "may-exceed" if self.bytes > self.budget else "fits"


@dataclass(frozen=True, slots=True)
class StackDepth:
    """One stack of the program, whether or not it is among the entries."""

    kind: StackKind
    """That of a task; of start-up code; the second one that start-up code may move on to; one that handlers
    switch to; or that of any other entry."""
    need: EntryDepth
    size: int | None = None
    size_from: str | None = None
    """The call that creates it, the symbol that reserves it, or `budget`."""

    @property
    def margin(self) -> int | None:
        """The most that is left, if the need is no upper bound."""
        return None if self.size is None else self.size - self.need.bytes

    @property
    def largest(self) -> tuple[str, int]:
        """The function with the greatest share of the worst case, and that share."""
        need, shares = self.need, dict[str, int]()
        above = () if self.kind == "task" else need.interrupts  # That is the kernel's saved context.
        for steps, times in ((need.steps, 1), *((each.steps, each.nesting) for each in above)):
            for step in steps:
                shares[step.name] = shares.get(step.name, 0) + step.bytes * step.times * times
        shares[need.steps[0].name] -= need.reserved
        return max(shares.items(), key=lambda share: share[1])


@dataclass(frozen=True, slots=True)
class DepthCall:
    """The deepest of the calls from one function to another."""

    function: int
    """The callee's index in the report's `functions`."""
    offset: int
    """From the caller's CFA down to the callee's: 0 for most tail calls."""
    kind: Transfer
    recursive: bool = False
    """The callee can lead back to the caller."""


@dataclass(frozen=True, slots=True)
class FunctionDepth:
    name: str
    path: str | None
    """The input that holds it; None for an external, which has no address either."""
    address: int | None
    frame: int
    """The most that it uses by itself: with the red zone, the allocas that are bounded, and the return
    address of a call whose targets are not known."""
    bytes: int
    """The same with all that it calls."""
    bound: Bound
    calls: tuple[DepthCall, ...] = ()
    """The deepest first."""
    stated: bool = False
    """Its cost comes from the facts file."""


@dataclass(frozen=True, slots=True)
class Change:
    """A size that differs from that in an older build. None stands for a name that the build lacks."""

    name: str
    old: int | None
    new: int | None
    old_bound: Bound | None = None
    new_bound: Bound | None = None

    @property
    def growth(self) -> int:
        return (self.new or 0) - (self.old or 0)


@dataclass(frozen=True, slots=True)
class DepthChanges:
    """What differs, the greatest growth first."""

    old: str
    entries: tuple[Change, ...]
    frames: tuple[Change, ...]


@dataclass(frozen=True, slots=True)
class DepthReport:
    entries: tuple[EntryDepth, ...]
    """In the order in which they were asked for; roots of the call graph go deepest first."""
    functions: tuple[FunctionDepth, ...]
    """All that the entries and the interrupt handlers can reach."""
    unknowns: tuple[Unknown, ...] = ()
    """Of all the entries, each once."""
    recursions: tuple[Recursion, ...] = ()
    address_taken: tuple[str, ...] = ()
    """What an unresolved indirect call may reach, deepest first; empty if no call depends on a pointer."""
    unlisted_handlers: tuple[str, ...] = ()
    """Those of `handlers` that no fact lists. They count all the same."""
    assumptions: tuple[str, ...] = ()
    errors: tuple[FileError, ...] = ()
    notes: tuple[str, ...] = ()
    comparison: DepthChanges | None = None
    handlers: tuple[HandlerDepth, ...] = ()
    """The deepest first."""
    stacks: tuple[StackDepth, ...] = ()
    """The least margin first."""
    indirect_calls: tuple[IndirectCall, ...] = ()
    """Of all of `functions`."""

    @property
    def passed(self) -> bool:
        """Every input was read, and every entry that has a budget is known to keep it."""
        return not self.errors and all(entry.verdict in (None, "fits") for entry in self.entries)
