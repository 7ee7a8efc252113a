"""direction-flag: DF is clear at calls and returns."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.dataflow import forward
from callframe.analysis.domain.facts import Access, Block, Call, Exit, Facts
from callframe.analysis.domain.values import MODE_ON
from callframe.arch.effects import NONE, Op
from callframe.rules.shared.bits import UNKNOWN, BitState
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule
from callframe.rules.shared.modes import ModeWording, left_on

WORDING = ModeWording(
    "the direction flag is set",
    "sets the direction flag",
    "clear it with `cld` as soon as the backward copy is done",
)

_DEEPEST = 4
_DIRECTION_BIT = 10


def _check(case: Case) -> Iterator[Outcome]:
    flag = case.cpu.direction_flag
    yield from left_on(case, flag, WORDING)
    yield from _popped(case) if flag != NONE and case.facts.author != "compiler" else ()
    is_handler = case.facts.contract == "interrupt" and all(
        each.sp[0] is case.facts.cfa for _, each in case.exits
    )
    for address, user in _relying_on_entry(case, case.facts, _DEEPEST) if is_handler and flag != NONE else ():
        message = f"the direction flag is as the interrupted code left it at {user}"
        yield Problem(
            "at entry", message, "clear it with `cld` first", [Mark("cause", address, "it may be set here")]
        )


def _popped(case: Case) -> Iterator[Problem]:
    """The flags are loaded from a word in which the function has set the bit."""
    facts, flag = case.facts, case.cpu.direction_flag
    loads = [each for each in facts.events(Access) if each.register == flag and each.action == "read"]
    found: dict[int, Problem] = {}

    def edges(block: Block, state: BitState) -> Iterator[tuple[Block, BitState]]:
        state = state.copy()
        for address, instruction, before in facts.replay(block):
            state.step(address, instruction, before, NONE, facts.stack_pointer)
        leaves = any(
            type(each) is Call or (type(each) is Exit and each.kind == "return") for each in block.events
        )
        if leaves and state.registers.get(flag, UNKNOWN)[_DIRECTION_BIT] == 1:
            cause = max(
                (each.address for each in loads if each.address < block.end), default=loads[0].address
            )
            marks = [
                Mark("cause", cause, WORDING.label),
                Mark("exposure", block.addresses[-1], "it is still so here"),
            ]
            found[cause] = Problem(
                case.name(flag), f"{WORDING.claim} where control leaves", WORDING.remedy, marks
            )
        return ((each, state) for each in block.successors)

    if loads:
        forward(facts.blocks[0], BitState(), edges, lambda _, old, new: old.joined(new))
    return iter(found.values())


def _relying_on_entry(case: Case, facts: Facts, depth: int) -> Iterator[tuple[int, str]]:
    """The calls and string instructions that come before anything clears the flag, on some path."""
    flag = case.cpu.direction_flag
    for block in facts.blocks:
        for address, instruction, state in facts.replay(block):
            if state.registers[flag] in (0, MODE_ON):
                continue
            if any(each.op is Op.FILL for each in instruction.effects):
                yield address, "this string instruction"
            call = call_at(block, address)
            if call is None or call.callee.helper:
                continue
            body = call.callee.entry if case.is_private(call.callee) and depth else None
            if body is None or any(_relying_on_entry(case, case.analysis.facts(body), depth - 1)):
                yield address, f"the call to {case.callee_name(call)}"


RULE = Rule(
    name="direction-flag",
    summary="The direction flag is set at a call or return.",
    explanation="""\
All x86 code assumes that string instructions run upward. With the flag left set, the next `memcpy` or
`memset` anywhere in the program runs backward over whatever lies before its buffer.

An interrupt can come while the flag is set, so a handler must clear it before it calls anything.""",
    abi="sysv64",
    wrong="""\
copy_down:
    mov rcx, rdx
    std
    rep movsb
    ret""",
    right="""\
copy_down:
    mov rcx, rdx
    std
    rep movsb
    cld
    ret""",
    check=_check,
)
