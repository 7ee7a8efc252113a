"""stack-probe: a large Windows frame touches its pages in order."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Outcome, Rule
from callframe.rules.shared.probing import skipped_pages

REMEDY = "call __chkstk (MinGW: ___chkstk_ms) with the size first, or touch each page on the way down"


def _check(case: Case) -> Iterator[Outcome]:
    if case.code.program.abi.system == "windows":
        yield from skipped_pages(case, REMEDY)


RULE = Rule(
    name="stack-probe",
    summary="A Windows frame can skip the guard page.",
    explanation="""\
Windows commits a stack one page at a time, when the guard page at its end is touched. An access further down
is an access violation, although the stack has room. Whether it happens depends on how deep the thread has
been before, so the crash comes and goes.

A frame of a page or more, and an allocation of unknown size, must be probed.""",
    abi="win64",
    wrong="""\
scratch:
    sub rsp, 8232
    lea rcx, [rsp+32]
    call fill
    add rsp, 8232
    ret""",
    right="""\
scratch:
    mov eax, 8232
    call __chkstk
    sub rsp, rax
    lea rcx, [rsp+32]
    call fill
    add rsp, 8232
    ret""",
    check=_check,
)
