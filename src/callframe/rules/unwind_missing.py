"""unwind-missing: on 64-bit Windows, a function that calls has an unwind entry."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule


def _check(case: Case) -> Iterator[Outcome]:
    program = case.code.program
    has_table = program.abi.system == "windows" and not program.abi.exceptions_on_stack
    if not has_table or program.format not in ("coff", "pe") or (program.source and program.source.listing):
        return
    for _, call in case.calls:
        if not call.tail and program.unwind_at(call.address) is None:
            remedy = "put it between `.seh_proc` and `.seh_endproc`, and describe its prologue"
            marks = [Mark("cause", call.address, "an exception from here cannot be unwound")]
            yield Problem("entry", "this function makes calls, but has no unwind entry", remedy, marks)


RULE = Rule(
    name="unwind-missing",
    summary="A function for 64-bit Windows makes calls but has no unwind entry.",
    explanation="""\
Windows takes a function with no entry for a leaf, whose return address is where the call left it. If it has
a frame, any exception or `longjmp` that passes through it ends the process. A pasted listing, which has no
`.globl`, is not expected to carry unwind directives.""",
    abi="win64",
    wrong="""\
    .globl notify
notify:
    sub rsp, 40
    call flush
    add rsp, 40
    ret""",
    right="""\
    .globl notify
    .seh_proc notify
notify:
    sub rsp, 40
    .seh_stackalloc 40
    .seh_endprologue
    call flush
    add rsp, 40
    ret
    .seh_endproc""",
    check=_check,
    severity="warning",
)
