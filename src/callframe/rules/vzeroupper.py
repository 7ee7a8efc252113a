"""vzeroupper: the upper halves of the vector registers are clean where control passes to other code."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Exit
from callframe.arch.details import Vectors
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule
from callframe.rules.shared.vectors import VectorPass, passes_wide

_ARGUMENTS = 0xFF


def _check(case: Case) -> Iterator[Outcome]:
    if case.facts.contract != "function" or case.facts.author == "compiler":
        return
    slows = any(each.slows for found in case.facts.details(Vectors).values() for _, each in found)
    if not slows and not any(call.callee.summary.slows_vectors for _, call in case.calls):
        return
    for block, state in VectorPass(case).at_ends.items():
        if state.slowed_by is None:
            continue
        address = block.addresses[-1]
        if call := call_at(block, address):
            if call.callee.helper or case.is_private(call.callee) or not call.returns:
                continue
            where, wide = (
                f"the call to {case.callee_name(call)}",
                passes_wide(call.callee.signature, result=False),
            )
            carriers = _ARGUMENTS
        elif any(type(each) is Exit for each in block.events) and case.owes():
            where, wide = "this return", passes_wide(case.prototype, result=True)
            carriers = case.cpu.wide_results
        else:
            continue
        # With no prototype, a wide value that nothing has read is taken to be passed on.
        if not (state.unread & carriers if wide is None else wide):
            marks = [
                Mark("cause", state.slowed_by, "sets an upper half"),
                Mark("exposure", address, "it is still so here"),
            ]
            message = f"the upper halves of the vector registers are in use at {where}"
            yield Problem("upper halves", message, "add `vzeroupper` after the last wide instruction", marks)


RULE = Rule(
    name="vzeroupper",
    summary="Wide vector code calls or returns without `vzeroupper`.",
    explanation="""\
While the upper half of any of ymm0 to ymm15 is in use, older SSE instructions run several times slower on
many Intel CPUs, in whatever code comes next. Results are not affected.

Functions that take or return a wide vector are left alone, as is compiled code, where the options decide.""",
    abi="sysv64",
    wrong="""\
copy32:
    vmovups ymm1, [rsi]
    vmovups [rdi], ymm1
    ret""",
    right="""\
copy32:
    vmovups ymm1, [rsi]
    vmovups [rdi], ymm1
    vzeroupper
    ret""",
    check=_check,
    severity="warning",
)
