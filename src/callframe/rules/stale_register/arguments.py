"""For stale-register: a register that a call has lost is passed to the next callee, or pushed for it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from callframe.analysis.domain.facts import Access, Block, Call, Use
from callframe.analysis.domain.values import (
    CLOBBERED,
    CLOBBERED_COPY,
)
from callframe.arch.effects import Flow
from callframe.rules.shared.case import Case
from callframe.rules.shared.formats import stack_arguments, unnamed_arguments
from callframe.rules.shared.losses import (
    Loss,
    is_set_in_vain,
    trace_losses,
)
from callframe.rules.shared.register_use import is_deliberate, takes
from callframe.rules.shared.slots import later_read


def lost_arguments(case: Case) -> Iterator[Loss]:
    """Those that a callee's body or its named parameters take in registers are plain uses, and not here."""
    for block, call in case.calls:
        for use, is_sure in (*_in_registers(case, block, call), *_on_the_stack(case, block, call)):
            for loss in trace_losses(case, [(block, use)]):
                if _stands(case, loss, is_sure=is_sure):
                    yield loss


def _stands(case: Case, loss: Loss, *, is_sure: bool) -> bool:
    """It is surely an argument, or the function had put something there for no other purpose."""
    callee = loss.call.callee
    if callee.helper or (case.is_private(callee) and loss.register not in callee.summary.loses):
        return False
    may_be_ignored_argument = callee.summary.seen and loss.register in case.convention.arguments
    if not may_be_ignored_argument and is_set_in_vain(case, loss):
        return is_sure or not case.grants("ignored-argument")
    return is_sure and not case.grants("unset-variable")


def _in_registers(case: Case, block: Block, call: Call) -> Iterator[tuple[Use, bool]]:
    callee, registers = call.callee, call.state.registers
    integers = case.analysis.callees.convention(callee.abi).arguments[: len(callee.abi.integer_arguments)]
    if callee.signature is not None:
        unnamed = unnamed_arguments(case, block, call)
        passed = (
            [
                *integers[unnamed.words.start : unnamed.words.stop],
                *map(case.cpu.number, callee.abi.float_arguments[: unnamed.reals]),
            ]
            if unnamed
            else []
        )
        yield from (
            (Use(call.address, each, CLOBBERED), True) for each in passed if registers[each] is CLOBBERED
        )
    elif callee.entry == case.facts.entry and case.is_exercise and case.facts.author == "person":
        # A call to itself was followed before it was known what it reads.
        taken = case.analysis.summary(case.facts.entry).reads.difference(callee.summary.reads)
        yield from (
            (Use(call.address, each, CLOBBERED), True)
            for each in integers
            if each in taken and registers[each] is CLOBBERED
        )
    elif not callee.summary.seen and case.facts.author != "compiler":
        arguments = case.analysis.callees.convention(callee.abi).arguments
        sure = {*_forwarded(case, call), *_before_the_last_set(case, block, call, integers)}
        yield from (
            (Use(call.address, each, CLOBBERED), each in sure)
            for each in arguments
            if registers[each] is CLOBBERED and (each in sure or case.facts.author == "person")
            if not case.is_exercise or callee.entry is None or takes(case, callee.entry, each)
        )


def _forwarded(case: Case, call: Call) -> Iterator[int]:
    """A trampoline puts some of its own arguments back for a tail call, so it owes the callee the others."""
    own, entry = case.facts.signature, case.convention.entry
    names = (piece.register for each in own.parameters for piece in each.pieces) if own and call.tail else ()
    given = [case.cpu.number(name) for name in names if name and name in case.cpu.lanes]
    if any(call.state.registers[each] == entry[each] for each in given):
        used = case.analysis.summary(case.facts.entry).reads
        yield from (each for each in given if each not in used)


def _before_the_last_set(case: Case, block: Block, call: Call, integers: Sequence[int]) -> Sequence[int]:
    """Arguments take their registers in order. One that is set here and not read is an argument."""
    if block.instructions[-1].flow not in (Flow.CALL, Flow.JUMP):
        return ()
    read: set[int] = set()
    last = 0
    for instruction in reversed(block.instructions):
        sources, targets = case.code.operands(instruction)
        fresh = [integers.index(each) for each in targets - read if each in integers]
        if fresh and (is_deliberate(case, instruction) or _restores(case, call, integers[fresh[0]])):
            last = max(last, *fresh)
        read |= sources | targets
    # Under Microsoft x64, a real takes the place of an integer.
    reals = case.convention.arguments[len(integers) :] if call.callee.abi.shadow_space else ()
    taken = {
        each
        for each, real in zip(integers, reals, strict=False)
        if call.state.registers[real] is not CLOBBERED
    }
    return [
        each for each in integers[:last] if each not in taken and call.state.registers[each] is CLOBBERED
    ][:1]


def _restores(case: Case, call: Call, register: int) -> bool:
    """One pop alone may only drop padding."""
    loaded = {each.register for each in case.facts.events(Access) if each.action == "read"}
    given = [
        each
        for each in case.convention.arguments
        if each in loaded and call.state.registers[each] == case.convention.entry[each]
    ]
    return register in given and len(given) > 1


def _on_the_stack(case: Case, block: Block, call: Call) -> Iterator[tuple[Use, bool]]:
    stores = [each for each in block.events if type(each) is Access and each.action in ("push", "write")]
    lost = [
        each for each in stores if each.value in (CLOBBERED, CLOBBERED_COPY) and each.place[0] is call.sp[0]
    ]
    taken = stack_arguments(case, block, call) if lost else None
    for store in lost:
        offset, use = store.place[1] - call.sp[1], Use(store.address, store.register, CLOBBERED)
        if call.state.stored_at(store.place) is not store.value:
            continue
        if taken is not None:
            if any(offset - call.callee.abi.return_address_size * call.tail in each for each in taken):
                yield use, True
        elif store.action == "push":
            # Padding comes first, so what follows a constant is an argument.
            earlier = (each for each in stores[: stores.index(store)] if each.action == "push")
            yield (
                use,
                not call.callee.abi.integer_arguments
                and any(isinstance(each.value, int) for each in earlier),
            )
        elif later_read(block, store, store.place, store.size) is None:
            yield use, False
