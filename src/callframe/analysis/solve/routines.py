"""How a body leaves, and the kinds of routine that do not return as functions do."""

from __future__ import annotations

from callframe.analysis.code.view import Code
from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.facts import Access, Block, Call, Exit, Facts, Move, Probe, Summary, Use
from callframe.analysis.domain.values import (
    RETURN_ADDRESS,
    entry_register,
    kind_of,
    lineage,
)
from callframe.analysis.flow.calls import LONGEST_IN_PLACE
from callframe.arch.effects import Flow, Op

_LONGEST_PROBE = 48


def switches_stack(event: Exit) -> bool:
    return lineage(event.sp[0])[-1].kind == "switched"


def leaves_for_good(event: Exit) -> bool:
    """As longjmp and the unwinder do."""
    return event.target is None and (switches_stack(event) or kind_of(event.sp) == "alloca")


def is_balanced_return(facts: Facts, event: Exit) -> bool:
    """It goes back to the caller with the stack as it was."""
    return event.target == RETURN_ADDRESS and event.sp == (facts.cfa, 0)


def returns_by_another_link(facts: Facts, exits: list[Exit]) -> bool:
    link = exits[0].target
    return (
        kind_of(link) == "entry"
        and all((each.target, each.sp) == (link, (facts.cfa, 0)) for each in exits)
        and not facts.abi.return_address_size
    )


def moves_sp_as_a_helper(facts: Facts, exits: list[Exit], code: Code) -> int:
    """By how much, if it is nameless and returns with sp moved as some routine of the runtime does."""
    sp = exits[0].sp
    is_alike = all((each.sp, each.target) == (sp, RETURN_ADDRESS) for each in exits) and sp[0] is facts.cfa
    if not is_alike or facts.abi.return_address_size or code.function_name(facts.entry):
        return 0
    is_leaf = all(call.tail for call in facts.events(Call))
    is_one_way = is_leaf and sp[1] > 0 and all(each.after == sp for each in facts.events(Move))
    return sp[1] if is_one_way and any(each.pops == sp[1] for each in facts.abi.helpers.values()) else 0


def ways_past_its_caller(facts: Facts, code: Code) -> tuple[int, ...] | None:
    """A subroutine of its caller may also leave for it. Where calls push, that counts as a fault."""
    if facts.abi.return_address_size:
        return None
    others = [each for each in facts.events(Exit) if not is_balanced_return(facts, each)]
    handed = (each.through for each in facts.events(Call) if each.tail and kind_of(each.through) == "entry")
    onward = [
        each for each in handed if code.cpu.names[entry_register(each)] not in facts.abi.integer_arguments
    ]
    if not (others or onward):
        return None
    if facts.author != "compiler" and all(
        kind_of(each.target) == "entry" and each.sp == (facts.cfa, 0) for each in others
    ):
        return tuple(sorted(set(map(entry_register, (*onward, *(each.target for each in others))))))
    if any(map(_loads_another_stack, others)):
        return None
    if not others or facts.entry in code.starts or (facts.author != "person" and not code.cpu.has_guards):
        return None
    never_comes_back = code.cpu.has_guards and all(
        each.target != RETURN_ADDRESS for each in facts.events(Exit)
    )
    leaves = (
        kind_of(each.target) == "argument" or each.sp[0].kind == "switched" or each.sp[1] > 0
        for each in others
    )
    return () if facts.contract != "private" and (never_comes_back or all(leaves)) else None


def _loads_another_stack(event: Exit) -> bool:
    """Rather than going back to its caller's frame pointer."""
    root = lineage(event.sp[0])[-1]
    return root.kind == "switched" and all(kind_of(each) != "entry" for each in root.members)


def loads_a_context(facts: Facts, convention: RegisterRoles) -> bool:
    """It is one load of all preserved vector registers and a return, as an unwinder has."""
    code = facts.blocks[0].instructions
    if len(facts.blocks) != 1 or len(code) != 2 or code[1].flow is not Flow.RETURN:
        return False
    vectors = set(convention.preserved).difference(convention.cpu.general)
    return bool(vectors) and vectors <= {each.target for each in code[0].effects if each.op is Op.LOAD}


def works_on_its_callers_frame(facts: Facts, exits: list[Exit]) -> bool:
    """Rather than on one of its own, which it builds, and then frees with the wrong size or not at all."""
    if not is_straight(facts) or all(map(leaves_for_good, exits)):
        return False
    if facts.abi.return_address_size or any(each.target != RETURN_ADDRESS for each in exits):
        return True
    steps = {each.after[1] > each.before[1] for each in facts.events(Move)}
    reads_back = any(each.action == "read" and each.place[1] < 0 for each in facts.events(Access))
    return len(steps) == 1 and not reads_back


def is_straight(facts: Facts) -> bool:
    """It is short, has no branches, and calls nothing but small routines."""
    lasts = [block.instructions[-1] for block in facts.blocks]
    return (
        sum(len(block.addresses) for block in facts.blocks) <= LONGEST_IN_PLACE
        and all(last.flow in (Flow.NEXT, Flow.JUMP, Flow.RETURN, Flow.CALL) for last in lasts)
        and all(len(block.successors) <= 1 for block in facts.blocks)
        and all(call.callee.summary.seen or call.callee.helper or call.tail for call in facts.events(Call))
        and not any(call.tail and call.callee.entry is None for call in facts.events(Call))
    )


def walks_pages(block: Block, page_size: int) -> bool:
    """It ends a loop in which a pointer goes down by a page and memory is touched through it."""
    if all(successor.addresses[0] > block.addresses[0] for successor in block.successors):
        return False
    effects = [effect for instruction in block.instructions for effect in instruction.effects]
    steps = ((Op.SUBTRACT, page_size), (Op.ADD, -page_size))
    pointers = [each.target for each in effects if (each.op, each.constant) in steps]
    return any(each.op in (Op.LOAD, Op.STORE, Op.TOUCH) and each.left in pointers for each in effects)


def as_probe(facts: Facts, convention: RegisterRoles) -> Summary | None:
    """A short routine that takes a size in a register and touches memory in a loop, a page at a time."""
    cpu, abi = convention.cpu, facts.abi
    if (
        abi.system != "windows"
        or facts.located(Call)
        or sum(len(block.addresses) for block in facts.blocks) > _LONGEST_PROBE
    ):
        return None
    if not any(entry_register(use.value) == cpu.probe_size for use in facts.events(Use)):
        return None
    if not any(walks_pages(block, abi.page_size) for block in facts.blocks):
        return None
    exits = facts.events(Exit)
    kind: Probe = "touches" if all(is_balanced_return(facts, each) for each in exits) else "allocates"
    changed = {
        register
        for each in exits
        for register in cpu.general
        if each.state.registers[register] != convention.entry[register]
        and register not in convention.preserved
    }
    if kind == "allocates":
        changed = {cpu.probe_size}
        if any(instruction.flow is Flow.JUMP for instruction in facts.blocks[0].instructions):
            kind = "allocates-aligned"
    kept = tuple(register for register in range(len(cpu.names)) if register not in changed)
    unit = max((each.unit for each in abi.helpers.values() if each.kind == kind), default=1)
    return Summary(kept, (), calls_out=False, seen=True, probe=kind, probe_unit=unit)
