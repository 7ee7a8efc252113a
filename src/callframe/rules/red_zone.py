"""red-zone: nothing is pushed onto a value in the red zone that is still needed."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Access, Block, Move
from callframe.analysis.domain.values import must_be_restored
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule
from callframe.rules.shared.slots import next_accesses, overlaps

REMEDY = "lower the stack pointer past the red zone before pushing, or build the file with -mno-red-zone"


def _is_below_sp(access: Access) -> bool:
    return access.place[0] is access.sp[0] and access.place[1] < access.sp[1]


def _check(case: Case) -> Iterator[Outcome]:
    if not case.abi.red_zone or not case.facts.located(Move):
        return
    stores = [each for each in case.facts.located(Access) if each[1].action in ("write", "push")]
    # The loss of a save is for callee-saved to report.
    kept = [each for each in stores if _is_below_sp(each[1]) and not must_be_restored(each[1].value)]
    lowest = min((each.place[1] for _, each in stores if not _is_below_sp(each)), default=0) if kept else 0
    for block, store in kept:
        if store.place[1] + store.size > lowest and not store.indexed:
            yield from _overwritten(case, block, store)


def _overwritten(case: Case, block: Block, store: Access) -> Iterator[Problem]:
    following = list(next_accesses(block, store, store.place, store.size))
    is_unread = all(each.action != "read" for _, each in following)
    for where, push in following:
        if (
            push.action == "read"
            or _is_below_sp(push)
            or (push.value is not None and push.value == store.value)
        ):
            continue
        for _, read in next_accesses(where, push, push.place, push.size):
            # Through sp, it is the pushed value that is meant, as long as that is on the stack.
            by_frame_pointer = not case.code.instructions[read.address].reads(case.cpu.stack_pointer)
            is_meant = _is_below_sp(read) or (is_unread and by_frame_pointer and push.action == "push")
            if read.action == "read" and is_meant and overlaps(read, store.place, store.size):
                yield landed_on(case.slot(store.place, store.sp), store.address, push.address, read.address)
                return


def landed_on(slot: str, store: int, push: int, read: int) -> Problem:
    marks = [
        Mark("context", store, "keeps a value in the red zone"),
        Mark("cause", push, "lands on it"),
        Mark("exposure", read, "reads it afterwards"),
    ]
    message = f"the value at {slot}, in the red zone, is overwritten while it is needed"
    return Problem(slot, message, REMEDY, marks)


RULE = Rule(
    name="red-zone",
    summary="A push lands on a value in the red zone that is read later.",
    explanation="""\
A function that calls nothing may keep data in the 128 bytes under sp, and compilers do. A push writes to the
first of them. The usual cause is an `asm` statement with `push` or `pushf`, which the compiler does not
read.""",
    abi="sysv64",
    wrong="""\
peek:
    mov [rsp-8], rdi
    pushfq
    pop rdx
    mov rax, [rsp-8]
    ret""",
    right="""\
peek:
    mov [rsp-16], rdi
    pushfq
    pop rdx
    mov rax, [rsp-16]
    ret""",
    check=_check,
    needs_sound_return=True,
)
