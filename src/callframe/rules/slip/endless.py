"""A recursion or a loop that nothing brings nearer to its end."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Access
from callframe.arch.effects import NONE, Flow, Op
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.slip.chains import Chains
from callframe.rules.slip.steps import FLAGS, LOADS, STORES, Step, reach
from callframe.wording import listed


def endless_slips(chains: Chains) -> Iterator[Problem]:
    calls = [each for each in chains.recursions if each.call and not each.call.tail]
    if calls:
        yield from _recursion(chains, calls)
    heads = {head for each in chains.steps for head in each.following if head.address <= each.address}
    for head in sorted(heads, key=lambda each: each.address):
        yield from _loop(chains, head)


def _recursion(chains: Chains, calls: list[Step]) -> Iterator[Problem]:
    case, name = chains.case, chains.case.code.label(chains.case.facts.entry)
    ahead = reach(chains.steps[:1], lambda each: () if each in calls else each.following)
    first = [each for each in calls if each in ahead]
    others = [each for each in ahead if each not in calls]
    if any(each.is_open or each.call for each in others):
        return
    if all(each.following for each in others):
        message = f"{name} calls itself on every path, so the recursion never ends"
        marks = [Mark("cause", first[0].address, "nothing leads around this call")]
        yield Problem("recursion", message, "test for the base case first, and return without a call", marks)
        return
    for call in first:
        way = set(reach(call.preceding, lambda each: each.preceding)).intersection(others)
        changes = any(each.hands_over or (each.effects(*STORES) and not each.saves) for each in way)
        takes_stack = any(each.place[1] >= 0 for each in case.facts.events(Access))
        inputs = sorted(
            chains.live_before[chains.steps[0]].intersection(case.cpu.general) - {case.convention.link}
        )
        given = [each for each, _ in call.wanted]
        is_same = all(
            call.before[each] == case.convention.entry[each]
            for each in inputs
            if each in given or chains.kind_of(None, each)
        )
        is_same &= all(each in case.cpu.general for each, _ in call.wanted)
        if given and is_same and not changes and not takes_stack:
            names = listed([case.name(each) for each in given])
            message = f"{name} calls itself with {names} unchanged, so the recursion never ends"
            remedy = f"pass a smaller problem: change {names} before the call"
            yield Problem(
                "recursion", message, remedy, [Mark("cause", call.address, "passes what it was given")]
            )


def _loop(chains: Chains, head: Step) -> Iterator[Problem]:
    ends = [each for each in head.preceding if each.address >= head.address]
    body = set(reach(ends, lambda each: () if each is head else each.preceding))
    body &= set(reach([head], lambda each: each.following))
    ways_out = [
        each for each in body if each.is_open or not each.following or not body.issuperset(each.following)
    ]
    if not ways_out or any(each.instruction.flow is not Flow.BRANCH or each.is_open for each in ways_out):
        return
    if any(each.hands_over and not (each.service or chains.callee(each)) for each in body) and any(
        each.gate for each in body
    ):
        return
    tested: set[int] = set()
    # Any branch of the loop may decide whether a way out is reached.
    branches = [each for each in body if each.instruction.flow is Flow.BRANCH]
    if all(_is_steady(chains, body, each, (), tested) for each in branches) and tested:
        names = listed(sorted(chains.case.name(each) for each in tested))
        last = max(ways_out, key=lambda each: each.address)
        polls = any(each.effects(*LOADS) for each in body) and not any(
            each.writes - {FLAGS} & each.reads or each.hands_over for each in body
        )
        yield Problem(
            "loop",
            f"this loop never ends once it repeats: its test depends on {names}, the same on every turn",
            "step the counter or pointer in the loop, and set its first value before the loop's label",
            [Mark("cause", last.address, "always goes the same way")],
            "warning" if polls else None,
        )


def _is_steady(
    chains: Chains, body: set[Step], step: Step, under_way: tuple[Step, ...], tested: set[int]
) -> bool:
    """What it reads is the same on every turn. `tested` gains the registers that it starts from."""
    if step in under_way or step.hands_over or len(under_way) > 8:
        return False
    if step.effects(*LOADS) and any(
        each.call
        or each.effects(*STORES)
        or (each.gate and not (each.service and each.service.name.startswith("print")))
        for each in body
    ):
        return False
    if not step.instruction.effects and step.instruction.flow is Flow.NEXT and not step.reads:
        return False
    own_test = step.instruction.flow is Flow.BRANCH and bool(step.effects(Op.COMPARE))
    for register in step.reads - {FLAGS} if own_test else step.reads:
        setters = chains.setters(step, register)
        inside = [each for each in setters if each is not None and each in body]
        if inside and (
            len(setters) > 1 or not _is_steady(chains, body, inside[0], (*under_way, step), tested)
        ):
            return False
        if register not in (FLAGS, NONE) and not (inside and inside[0].reads):
            tested.add(register)
    return True
