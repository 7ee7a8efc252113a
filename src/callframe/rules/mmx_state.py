"""mmx-state: MMX code ends with emms."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Outcome, Rule
from callframe.rules.shared.modes import ModeWording, left_on

WORDING = ModeWording(
    "the x87 registers are still in MMX use",
    "uses an MMX register",
    "run `emms` after the last MMX instruction",
)


def _check(case: Case) -> Iterator[Outcome]:
    return left_on(case, case.cpu.mmx_state, WORDING)


RULE = Rule(
    name="mmx-state",
    summary="`emms` is missing between MMX code and a call or return.",
    explanation="""\
The MMX registers are the x87 stack under another name. After any MMX instruction that stack is full, and
the next x87 load gives a NaN. Some codecs run `emms` once after many routines, on purpose, which is why this
is a warning.""",
    abi="sysv64",
    wrong="""\
copy8:
    movq mm0, [rsi]
    movq [rdi], mm0
    ret""",
    right="""\
copy8:
    movq mm0, [rsi]
    movq [rdi], mm0
    emms
    ret""",
    check=_check,
    severity="warning",
)
