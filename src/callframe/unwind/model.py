"""What every unwind format is translated to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

RETURN_ADDRESS = "return address"
"""The key of the return address among a row's saved registers."""


class Location(NamedTuple):
    """Where a row says that a value of the caller is.

    at:         in memory at `register + offset`
    value:      it equals `register + offset`
    undefined:  nowhere; for the return address, this marks the outermost frame
    opaque:     given by an expression that has neither form

    A `register` of None stands for the CFA.
    """

    kind: Literal["at", "value", "undefined", "opaque"]
    register: str | None = None
    offset: int = 0
    addend: int | None = None
    """Set on one opaque form that has a meaning: the word at `register + offset`, plus this."""
    scaled: tuple[Literal["at", "value"], int] | None = None
    """Set on the other: that kind, with so many eighths of a vector's length added to the offset."""


class Row(NamedTuple):
    """Holds from `address` up to the next row. A register that `saved` lacks still has the caller's value."""

    address: int
    cfa: Location
    saved: Mapping[str, Location]
    """Always has RETURN_ADDRESS: `at` CFA-8 at an x86-64 entry, `value` of ra at a RISC-V entry."""
    pushed_arguments: int = 0
    """DW_CFA_GNU_args_size: what the unwinder adds to sp before it enters a landing pad."""
    signed: bool | None = False
    """The return address is signed. None where the format does not say."""


class LandingPad(NamedTuple):
    """An exception from a call whose last byte is in [start, end) resumes at `target`, in the same frame."""

    start: int
    end: int
    target: int
    is_catch_block: bool = False
    """`target` is a funclet, which returns the address to resume at."""


class UnwindEntry(Protocol):
    """What a table says of the code in [start, end). Rows and pads are decoded on demand."""

    @property
    def format(self) -> Literal["dwarf", "windows", "compact", "ehabi"]: ...
    @property
    def holds(self) -> Literal["everywhere", "outside-epilogues", "in-body", "at-calls"]:
        """Where its rows claim to be right."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def parent(self) -> int | None:
        """For a chained entry, the start of the function that it is a part of."""

    @property
    def prologue_end(self) -> int | None:
        """The address just past a Windows prolog."""

    @property
    def system_frame(self) -> bool:
        """It describes a signal frame (augmentation S) or a machine frame (UWOP_PUSH_MACHFRAME)."""

    def rows(self) -> Sequence[Row]:
        """Sorted by address, the first at `start`.

        Raises CallframeError for a corrupt entry.
        """

    def landing_pads(self) -> Sequence[LandingPad]:
        """From the GCC call-site table (LSDA) or the `__except` targets of a C scope table."""

    def funclets(self) -> Sequence[int]:
        """Filters and handlers that the system calls on behalf of this function."""
