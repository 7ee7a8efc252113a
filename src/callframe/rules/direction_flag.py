"""direction-flag: DF is clear at calls and returns."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Outcome, Rule
from callframe.rules.shared.modes import ModeWording, left_on

WORDING = ModeWording(
    "the direction flag is set",
    "sets the direction flag",
    "clear it with `cld` as soon as the backward copy is done",
)


def _check(case: Case) -> Iterator[Outcome]:
    return left_on(case, case.cpu.direction_flag, WORDING)


RULE = Rule(
    name="direction-flag",
    summary="The direction flag is set at a call or return.",
    explanation="""\
All x86 code assumes that string instructions run upward. With the flag left set, the next `memcpy` or
`memset` anywhere in the program runs backward over whatever lies before its buffer.""",
    abi="sysv64",
    wrong="""\
copy_down:
    mov rcx, rdx
    std
    rep movsb
    ret""",
    right="""\
copy_down:
    mov rcx, rdx
    std
    rep movsb
    cld
    ret""",
    check=_check,
)
