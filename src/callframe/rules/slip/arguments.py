"""An argument that is not set, or is put where its callee or service does not look."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Access, Exit
from callframe.analysis.domain.values import must_be_restored
from callframe.arch.effects import NONE, Op
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.shared.slots import overlaps
from callframe.rules.slip.chains import Chains
from callframe.rules.slip.library import parameters
from callframe.rules.slip.other_system import other_system
from callframe.rules.slip.steps import LOADS, Step, reach, straight_before
from callframe.rules.slip.used_up import used_up
from callframe.wording import listed


def argument_slips(chains: Chains) -> Iterator[Problem]:
    for step in (each for each in chains.steps if each.hands_over):
        run = list(straight_before(step))
        lacking = [each.register for each in step.wanted if not any(each.register in s.writes for s in run)]
        lacking.sort(key=lambda each: not chains.is_unset(step, each))
        found = (_lacks(chains, step, run, each) for each in lacking)
        problem = next(filter(None, found), None)
        problem = other_system(chains, step, run, is_lacking=bool(problem)) or problem
        problem = problem or next(filter(None, (used_up(chains, step, each) for each in lacking)), None)
        if problem := problem or _lacks_on_the_stack(chains, step):
            yield problem


def _lacks(chains: Chains, step: Step, run: list[Step], register: int) -> Problem | None:
    case, taker = chains.case, chains.taker(step)
    name, is_unset = case.name(register), chains.is_unset(step, register)
    if register in case.convention.first_results and any(chains.setters(step, register)):
        is_unset = False  # A callee may return its argument as it is.
    conversion = next((each.conversion for each in parameters(case, step)[0] if each.register == name), "")
    takes = f"{taker} takes {f'the value for {conversion}' if conversion else 'an argument'} in {name}"
    cause = Mark("cause", step.address, f"{taker} reads {name}")
    earlier = next(filter(None, chains.setters(step, register)), None)
    # What a function surely reads is known to stale-register. A base case hides the rest from it.
    is_hidden = step in chains.recursions and register not in case.analysis.summary(case.facts.entry).reads
    if is_unset and is_hidden and earlier and not _is_replaced(chains, step):
        message = f"{takes}, which is not set again after the call on {chains.where(earlier)}"
        marks = [Mark("context", earlier.address, f"may change {name}"), cause]
        return Problem(name, message, f"a callee need not preserve {name}: save it, and load it again", marks)
    if is_unset and _was_meant_to_last(chains, step, register):
        return None
    if pointer := _lost_to_a_pointer(chains, step, register):
        marks = [Mark("context", pointer.address, f"may change {name}"), cause]
        message = f"{takes}, which is not set again after the indirect call on {chains.where(pointer)}"
        return Problem(
            name, message, f"a callee need not preserve {name}: keep it in a saved register", marks
        )
    if stray := _stray(chains, step, run, register, is_unset=is_unset):
        setter, given = stray[0], case.name(stray[1])
        state = "is not set" if is_unset else "is not set for it"
        marks = [Mark("context", setter.address, f"sets {given}, which nothing reads"), cause]
        remedy = f"put the argument in {name}"
        if step.gate and given == step.gate.selector:
            message = f"{takes}, which {state}; the service's number overwrites the value in {given}"
            return Problem(name, message, remedy, marks)
        if setter.hands_over:
            remedy = f"{chains.taker(setter)} leaves its result in {given}: copy it to {name}"
            if (register in case.cpu.general) != (stray[1] in case.cpu.general):
                remedy += ", or choose what takes a value of its type"
        elif step.call and len(step.wanted) > 1:
            remedy = f"put its arguments in {listed([case.name(each.register) for each in step.wanted])}"
        return Problem(name, f"{takes}, which {state}, and does not read {given}", remedy, marks)
    if not is_unset:
        return None
    if pushes := _pushed(chains, run) if step.call else ():
        marks = [Mark("context", pushes[0].address, "this is not passed"), cause]
        order = ", ".join(case.abi.integer_arguments)
        remedy = f"arguments go in {order}, and are pushed only when those run out"
        return Problem(name, f"{takes}, which is not set, and does not look on the stack", remedy, marks)
    calls = [each for each in chains.setters(step, register) if each]
    # A `main` has arguments of its own, and a callee may read some of its own only on request.
    is_given = not calls and register in case.convention.arguments[: 2 if case.cpu.console_exits else 3]
    is_zero = not calls and case.cpu.teaching.starts_at_zero and dict(step.wanted)[register] == "any"
    is_count = register == case.convention.arguments[0]
    is_misfit = is_given and dict(step.wanted)[register] in (
        ("address", "string") if is_count else ("number",)
    )
    body = chains.callee(step)
    is_misfit |= not calls and not is_given and body is not None and bool(body.recursions)
    if not is_misfit and (not (step.service or conversion) or (is_given and not step.service) or is_zero):
        return None
    if is_given and step.gate and step.gate.simulator and _reads_the_command_line(chains, step, register):
        return None
    when = f" after the call to {chains.taker(calls[0])}" if calls else ""
    return Problem(name, f"{takes}, which is not set{when}", f"set {name} first", [cause])


def _lost_to_a_pointer(chains: Chains, step: Step, register: int) -> Step | None:
    """The function's own argument is handed on as if it were still there. No second result is, as a rule."""
    setter, *others = chains.setters(step, register) or [None]
    if others or setter is None or setter.call is None or register not in setter.may_give:
        return None
    is_indirect = setter.call.callee.entry is None and setter.call.callee.name is None
    is_own = chains.setters(setter, register) == [None] and chains.kind_of(None, register)
    return setter if is_indirect and is_own and step in chains.recursions else None


def _reads_the_command_line(chains: Chains, step: Step, register: int) -> bool:
    """The program's first argument register holds a count, which is a number to print like any other."""
    return register == chains.case.convention.arguments[0] and dict(step.wanted)[register] == "number"


def _was_meant_to_last(chains: Chains, step: Step, register: int) -> bool:
    """The function had a value of its own there before a call, which is for stale-register to say."""
    passed = reach(step.preceding, lambda each: () if register in each.writes else each.preceding)
    if chains.steps[0] in passed and not chains.is_entry and chains.kind_of(None, register):
        return not _is_replaced(chains, step)
    setters = (each for each in passed if register in each.writes and not each.hands_over)
    return any(not any(reader.hands_over for reader in chains.readers(each, register)) for each in setters)


def _is_replaced(chains: Chains, step: Step) -> bool:
    return any(chains.in_vain(each) != NONE and not each.restores for each in straight_before(step))


def _stray(
    chains: Chains, step: Step, run: list[Step], wanted: int, *, is_unset: bool
) -> tuple[Step, int] | None:
    """What was put elsewhere for nothing. If the wanted register has a value, that must be real work."""
    setters = chains.setters(step, wanted)
    is_awaited = any(
        each and chains.readers(each, wanted) == [step] and wanted in each.writes | each.gives
        for each in setters
    )
    if not is_unset and is_awaited and len(setters) == 1:
        return None
    is_spent = all(
        each and any(other.hands_over and other is not step for other in chains.readers(each, wanted))
        for each in setters
    )
    for each in run:
        register = chains.in_vain(each)
        is_spare_load = each.restores and (not is_unset or bool(step.call and step.call.callee.entry))
        if register == NONE or is_spare_load or _is_upper_part(each, register):
            continue
        is_kept = register in chains.case.convention.preserved and each.copied != NONE
        is_in_frame = chains.case.cpu.stack_pointer in each.reads and not each.restores
        if is_in_frame and (register in chains.case.convention.preserved or not is_unset):
            continue  # A frame pointer is set as a matter of course.
        is_overwritten = step.gate is not None and chains.case.name(register) == step.gate.selector
        is_idle = (
            is_kept
            or each.copied == wanted
            or (register in each.reads and not each.effects(*LOADS) and not _is_label(chains, each))
        )
        is_number = chains.number_set_by(each, register) is not None and not _is_label(chains, each)
        if is_unset or is_overwritten or not (is_idle or (is_number and not is_spent)):
            return each, register
    last = (run[-1] if run else step).preceding
    if chains.is_unset(step, wanted) and len(last) == 1 and (last[0].service or chains.callee(last[0])):
        return next(
            ((last[0], each) for each in sorted(last[0].gives) if chains.is_dead(last[0], each)), None
        )
    return None


def _is_label(chains: Chains, step: Step) -> bool:
    values = (
        after.before[each] for after in step.following for each in step.writes if each < len(after.before)
    )
    return any(isinstance(each, int) and each in chains.case.code.symbols for each in values)


def _is_upper_part(step: Step, register: int) -> bool:
    return any(
        each.size for each in step.instruction.effects if each.op is Op.ADD and each.target == register
    )


def _pushed(chains: Chains, run: list[Step]) -> list[Access]:
    """Values on top of the stack that are no saves, and that the function does not load again."""
    loads = [each for each in chains.case.facts.events(Access) if each.action in ("read", "address")]
    return [
        access
        for each in run
        for access in each.accesses
        if access.action == "push" and not must_be_restored(access.value)
        if not any(
            overlaps(load, access.place, access.size)
            for load in loads
            if load.register != chains.case.convention.frame_pointer
        )
    ]


def _read_from_the_stack(chains: Chains, step: Step) -> list[int]:
    """The offsets of the slots that a callee in the file only reads, if its frame is sound."""
    body, abi = chains.callee(step), chains.case.abi
    if body is None or not abi.return_address_size:
        return []
    facts = body.case.facts
    if any(each.sp != (facts.cfa, 0) for each in facts.events(Exit)):
        return []
    above = [
        each
        for each in facts.events(Access)
        if each.place[0] is facts.cfa and each.place[1] >= abi.shadow_space
    ]
    if any(each.action != "read" or each.indexed for each in above):
        return []
    own = (each for each in chains.case.facts.events(Access) if each.action == "address")
    is_filled_elsewhere = any(each.register != chains.case.convention.frame_pointer for each in own)
    return [] if is_filled_elsewhere else sorted({each.place[1] for each in above})


def _lacks_on_the_stack(chains: Chains, step: Step) -> Problem | None:
    case, call = chains.case, step.call
    if call is None or call.tail or case.facts.has_indexed_stack_store:
        return None
    stores = [each for each in case.facts.events(Access) if each.action in ("write", "push")]
    ahead = {each.address for each in reach(step.preceding, lambda each: each.preceding)}
    known = [
        (each.offset, f"the value for {each.conversion}")
        for each in parameters(case, step)[0]
        if each.conversion and not each.register
    ]
    for offset, what in known or ((each, "an argument") for each in _read_from_the_stack(chains, step)):
        place = (call.sp[0], call.sp[1] + offset)
        filling = [each for each in stores if each.address in ahead and overlaps(each, place, case.abi.word)]
        is_own = place[0] is case.facts.cfa and (place[1] < 0 or case.facts.contract == "function")
        if is_own and all(
            must_be_restored(each.value) and each.place[1] + each.size > -3 * case.abi.word
            for each in filling
        ):
            taker, slot = chains.taker(step), case.slot(place, call.sp)
            message = f"{taker} takes {what} from {slot}, but none is stored there"
            remedy = (
                f"store it at {slot}" if case.abi.integer_arguments else "push it first, and the format last"
            )
            if not known:
                order = ", ".join(case.abi.integer_arguments)
                remedy = (
                    f"arguments go in {order}: read them there"
                    if order
                    else "push every argument, the last one first"
                )
            return Problem(slot, message, remedy, [Mark("cause", step.address, f"{taker} reads {slot}")])
    return None
