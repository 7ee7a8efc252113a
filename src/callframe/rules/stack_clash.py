"""stack-clash: a large Linux frame touches its pages in order."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Outcome, Rule
from callframe.rules.shared.probing import skipped_pages


def _check(case: Case) -> Iterator[Outcome]:
    if case.code.program.abi.system != "windows":
        yield from skipped_pages(
            case, "touch each page on the way down; for C, compile with -fstack-clash-protection"
        )


RULE = Rule(
    name="stack-clash",
    summary="A Linux frame of over a page is not probed.",
    explanation="""\
A thread's stack ends in one unmapped page. A frame larger than that can step over it and land in other
memory, so that an overflow corrupts data instead of faulting. No convention demands probes here; they are
hardening, which many distributions turn on.

On AArch64 the guard is taken to be 64 KiB, and a call may leave only 1 KiB above sp untouched, as in GCC.""",
    abi="sysv64",
    wrong="""\
scratch:
    sub rsp, 6008
    mov rdi, rsp
    call fill
    add rsp, 6008
    ret""",
    right="""\
scratch:
    sub rsp, 4096
    or qword ptr [rsp], 0
    sub rsp, 1912
    mov rdi, rsp
    call fill
    add rsp, 6008
    ret""",
    check=_check,
    default=False,
)
