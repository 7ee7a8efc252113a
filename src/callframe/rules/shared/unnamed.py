"""For variadic-call: what a format asks for is passed as a named argument would be, where that differs."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Access, Block, Call
from callframe.analysis.domain.values import must_be_restored
from callframe.rules.shared.case import Case
from callframe.rules.shared.formats import Unnamed, unnamed_arguments
from callframe.rules.shared.losses import AT_ENTRY, definitions
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.shared.register_use import is_deliberate
from callframe.rules.shared.slots import overlaps


def misplaced_arguments(case: Case) -> Iterator[Problem]:
    """A compiler knows where they go, and leaves out those that have no value."""
    if case.facts.author == "compiler" or not case.abi.integer_arguments:
        return
    for block, call in case.calls:
        if unnamed := unnamed_arguments(case, block, call):
            check = _off_the_stack if call.callee.abi.variadic_area == "none" else _in_a_float_register
            yield from check(case, block, call, unnamed)


def _is_just_set(case: Case, block: Block, name: str) -> bool:
    register = case.cpu.number(name)
    for instruction in reversed(block.instructions):
        sources, targets = case.code.operands(instruction)
        if register in targets or register in sources:
            return register in targets and is_deliberate(case, instruction)
    return False


def _off_the_stack(case: Case, block: Block, call: Call, unnamed: Unnamed) -> Iterator[Problem]:
    abi, signature = call.callee.abi, call.callee.signature
    assert signature is not None
    # A tail call may hand on its own caller's slots.
    usual = (*abi.integer_arguments[len(signature.parameters) :][:1], *abi.float_arguments[:1])
    if call.tail and not any(_is_just_set(case, block, name) for name in usual):
        return
    if case.facts.has_indexed_stack_store:
        return
    stores = [each for each in case.facts.events(Access) if each.action in ("write", "push")]
    for index in range(len(unnamed.words)):
        place = (call.sp[0], call.sp[1] + index * abi.word)
        filling = [each for each in stores if overlaps(each, place, abi.word)]
        if all(must_be_restored(each.value) for each in filling):
            name, slot = case.callee_name(call), case.slot(place, call.sp)
            marks = [Mark("context", each.address, f"keeps a register at {slot}") for each in filling[:1]]
            yield Problem(
                name,
                f"{name} takes unnamed argument {index + 1} from {slot}, but none is stored there",
                f"pass all unnamed arguments on the stack, {abi.word} bytes each, and none in a register",
                [*marks, Mark("cause", call.address, f"reads {slot}")],
            )
            return


def _in_a_float_register(case: Case, block: Block, call: Call, unnamed: Unnamed) -> Iterator[Problem]:
    abi = call.callee.abi
    wanted = [abi.integer_arguments[each] for each in unnamed.real_words if each < len(abi.integer_arguments)]
    given = next((name for name in abi.float_arguments if wanted and _is_just_set(case, block, name)), None)
    for register in wanted if given else ():
        if definitions(case, block, call.address, case.cpu.number(register)).keys() == {AT_ENTRY}:
            name = case.callee_name(call)
            message = f"{name} takes an unnamed real from {register}, but it is passed only in {given}"
            marks = [Mark("cause", call.address, f"{register} is not set")]
            yield Problem(name, message, f"copy its bits to {register}", marks)
            return
