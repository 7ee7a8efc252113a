"""missed-tail-call: a call that is followed by nothing but the epilogue could be a jump."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Access, Block, Call, Exit
from callframe.analysis.domain.values import must_be_restored
from callframe.arch.effects import Flow, Instruction, Op
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule


def _check(case: Case) -> Iterator[Outcome]:
    accesses = case.facts.events(Access)
    # The callee might be handed the address of a local, or stack arguments, and the frame must then stay.
    if any(each.action == "address" and each.register != case.convention.frame_pointer for each in accesses):
        return
    for block, call in case.calls:
        is_plain = call.returns and not call.tail and not call.pops and call.callee.abi is case.abi
        if not is_plain or len(block.successors) != 1:
            continue
        if not _passes_on_stack(call, accesses) and (leaving := _only_epilogue(case, block.successors[0])):
            name = case.callee_name(call)
            marks = [
                Mark("cause", call.address, "its result is returned as it is"),
                Mark("exposure", leaving.address, "returns"),
            ]
            yield Problem(
                name,
                f"the call to {name} could be a jump",
                "free the frame first, then jump to the callee",
                marks,
            )


def _passes_on_stack(call: Call, accesses: list[Access]) -> bool:
    first = (call.sp[0], call.sp[1] + call.callee.abi.shadow_space)
    return any(
        each.place == first
        and each.action in ("write", "push")
        and not must_be_restored(each.value)
        and not any(read.place == first and read.action == "read" for read in accesses)
        for each in accesses
    )


def _tears_down(case: Case, instruction: Instruction) -> bool:
    convention = case.convention
    return not instruction.clobbers and all(
        effect.op is Op.ALIGNED
        or (
            effect.op not in (Op.STORE, Op.PUSH, Op.FILL)
            and effect.target not in convention.first_results
            and effect.target >= 0
        )
        for effect in instruction.effects
    )


def _only_epilogue(case: Case, block: Block) -> Exit | None:
    seen = set()
    while block not in seen and all(_tears_down(case, each) for each in block.instructions):
        seen.add(block)
        if block.instructions[-1].flow is Flow.RETURN:
            return next((event for event in block.events if isinstance(event, Exit) and not event.pops), None)
        if block.instructions[-1].flow not in (Flow.NEXT, Flow.JUMP) or len(block.successors) != 1:
            break
        block = block.successors[0]
    return None


RULE = Rule(
    name="missed-tail-call",
    summary="A call could be a jump.",
    explanation="""\
When all that follows a call is the epilogue, the epilogue can come first and the call become a jump. The
callee then reuses the stack and returns straight to the caller. Recursion of this form needs \
no stack at all.""",
    abi="sysv64",
    wrong="""\
forward:
    sub rsp, 8
    call worker
    add rsp, 8
    ret""",
    right="""\
forward:
    jmp worker""",
    check=_check,
    severity="advice",
    default=False,
)
