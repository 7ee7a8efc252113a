"""Calls whose effects are only guessed, so that a fault which rests on them may be none."""

from __future__ import annotations

from callframe.abi.neighbours import other_convention
from callframe.analysis.domain.facts import Call, Gap, Use
from callframe.analysis.domain.values import CLOBBERED, CLOBBERED_COPY
from callframe.analysis.solve.private_calls import foreign_label_call
from callframe.analysis.solve.summaries import handed_call, keeps_link_in_a_register
from callframe.load.program import Program
from callframe.prototype import attributes_mentioned
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Doubt, Rule
from callframe.rules.shared.vectors import VectorPass

_POPPING_CONVENTIONS = ("stdcall", "fastcall", "thiscall")


def unknown_convention(case: Case) -> Doubt | None:
    """No rule can judge a function, or a call, that follows a convention we do not know."""
    own = case.facts.signature
    if own and own.unknown_convention:
        reason = f"callframe has no rule for its attribute {own.unknown_convention}"
        return Doubt(case.facts.entry, "private-convention", reason)
    for _, call in case.calls:
        if attribute := call.callee.signature and call.callee.signature.unknown_convention:
            reason = (
                f"it calls {case.callee_name(call)}, and callframe has no rule for its attribute {attribute}"
            )
            return Doubt(call.address, "private-convention", reason)
    return None


def rests_on_callees(case: Case, rule: Rule) -> bool:
    """A function that preserves more than usual may leave that to a callee of its own kind."""
    if rule.guards_return and handed_call(case.facts, case.code) and keeps_link_in_a_register(case.facts):
        return True
    if rule.by_register and _has_an_unknown_second_half(case):
        return True
    return rule.rests_on_callees or (rule.by_register and bool(case.abi.attributes))


def _has_an_unknown_second_half(case: Case) -> bool:
    """It or a helper goes on in code that is not understood, which may restore what has been changed."""
    foreign = foreign_label_call(case.facts)
    return (foreign is not None and foreign.tail) or any(
        call.targets and call.callee.summary.doubt and call.callee.summary.private_inputs
        for _, call in case.calls
    )


def unsure_callee(case: Case) -> Doubt | None:
    code = case.code
    if (handed := handed_call(case.facts, code)) and not case.owes():
        reason = "it calls code that its local callers choose, by a private convention"
        return Doubt(handed.address, "private-convention", reason)
    if foreign := foreign_label_call(case.facts):
        reason = f"{foreign.callee.name} lies inside a routine of another file, and has its own convention"
        return Doubt(foreign.address, "private-convention", reason)
    for gap in case.facts.events(Gap):
        if gap.kind == "indirect-call":
            return Doubt(*gap)
    for _, call in case.calls:
        entry = call.callee.entry
        if register := _perhaps_kept(case, call):
            reason = f"whether {case.callee_name(call)} keeps {register} depends on how it was built"
            return Doubt(call.address, "private-convention", reason)
        if entry is None:
            if call.callee.name is None and (doubt := _doubt_about_pointers(code.program)):
                return Doubt(call.address, "private-convention", doubt)
        elif call.callee.summary.doubt and _promises_nothing(case, call) and not case.course:
            reason = f"it may rely on what {code.label(entry)} does, which is not known"
            return Doubt(call.address, "undecided-callee", reason)
    return None


def _promises_nothing(case: Case, call: Call) -> bool:
    return bool(call.callee.summary.private_inputs) or not case.code.is_exported(call.callee.entry or 0)


def _perhaps_kept(case: Case, call: Call) -> str | None:
    """A register that is used after it was lost, and that some builds of this callee preserve."""
    abi = call.callee.abi
    if not abi.maybe_preserved:
        return None
    for (_, bit), loser in VectorPass(case).stale.items():
        if loser.address == call.address:
            return case.cpu.vector_names[bit]
    if call.callee.summary.seen:
        return None
    lanes = set(case.convention.lanes(abi.maybe_preserved)).difference(call.callee.summary.kept)
    lost = (each.register for each in case.facts.events(Use) if each.value in (CLOBBERED, CLOBBERED_COPY))
    return next((case.name(each) for each in lost if each in lanes), None)


def _doubt_about_pointers(program: Program) -> str | None:
    """Why a function pointer in a C source may not follow the file's convention."""
    source, abi = program.source, program.abi
    if source is None or source.language != "c":
        return None
    other = other_convention(abi)
    if other and other.name in source.text:
        return "the source uses two conventions, and which one this pointer has is not known"
    if mentioned := attributes_mentioned(program):
        return f"the source uses {mentioned[0]}, and whether this pointer has it is not known"
    # On Windows any pointer may be stdcall, and the analysis infers what each removes.
    popping = next((word for word in _POPPING_CONVENTIONS if word in source.text), None)
    if abi.callee_may_pop and abi.system != "windows" and popping:
        return f"the source uses {popping}, and whether this callee removes its arguments is not known"
    return None
