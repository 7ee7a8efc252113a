"""reserved-register: the registers that belong to the system never change."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callframe.abi import platform
from callframe.analysis.domain.facts import Block
from callframe.analysis.domain.values import RETURN_ADDRESS, Value, entry_register
from callframe.arch.details import SystemWrite
from callframe.arch.effects import NONE, Instruction, Op
from callframe.rules.shared.case import Case, call_at, exit_noun
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.shared.witness import branches, path_from_entry
from callframe.wording import counted

_GLOBAL_POINTER = "__global_pointer$"


class _Write(NamedTuple):
    block: Block
    address: int
    register: int


def _check(case: Case) -> Iterator[Outcome]:
    facts, reserved = case.facts, case.convention.reserved
    if facts.contract == "process-entry":
        return
    if facts.contract == "interrupt":
        return  # callee-saved holds a handler to all registers, and it may need its own gp meanwhile.
    writes = list(_writes(case)) if reserved else []
    own = [each for each in writes if case.name(each.register) == case.abi.platform_register]
    if own and _has_shadow_stack(case, own[0].register):
        yield from _shadow_stack(case, own)
    elif own and platform.OTHER_USE in case.code.program.features:
        reason = f"it changes {case.name(own[0].register)}, for which its platform has rules of its own"
        yield Doubt(own[0].address, "private-convention", reason)
    else:
        own = []
    yield from (_changed(case, *each) for each in writes if each not in own)
    for address, write in sorted({each for found in facts.details(SystemWrite).values() for each in found}):
        if case.grants_to_asm_statements("system-code"):
            yield Doubt(address, "start-up", f"it installs a new {write.register}, as start-up code does")
        else:
            yield written(write.register, address)
    variant = any(symbol.variant_convention for symbol in case.code.symbols.get(facts.entry, ()))
    for block in facts.blocks if variant and case.cpu.variant_vectors != NONE else ():
        if block.after.registers[case.cpu.variant_vectors] is None:
            yield Doubt(
                block.addresses[0],
                "vector-convention",
                "it changes vector registers that its variant convention preserves, "
                "and their saves are not followed",
            )


def _writes(case: Case) -> Iterator[_Write]:
    reserved = case.convention.reserved
    for block in case.facts.blocks:
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            targets = [effect.target for effect in instruction.effects if effect.target in reserved]
            for register in (*targets, *instruction.clobbers):
                if (
                    register in reserved
                    and instruction.writes(register)
                    and not _is_global_pointer(case, block.after.registers[register])
                ):
                    yield _Write(block, address, register)


def _has_shadow_stack(case: Case, register: int) -> bool:
    """Clang does not mark its objects, but it has no other reason to store a return address there."""
    features, source = case.code.program.features, case.code.program.source
    if platform.SHADOW_STACK_POINTER in features or (source and _asks_for_shadow_stack(source.flags)):
        return True
    if platform.GLOBAL_POINTER in features or case.facts.author != "compiler":
        return False
    return any(
        effect.op is Op.STORE
        and effect.left == register
        and state.registers[effect.target] == RETURN_ADDRESS
        and _distance(case, register, state.registers[register]) == -effect.constant == case.abi.word
        for block in case.facts.blocks
        for _, instruction, state in case.facts.replay(block)
        for effect in instruction.effects
    )


def _asks_for_shadow_stack(flags: Sequence[str]) -> bool:
    given = [each for each in flags if re.fullmatch(r"-f(no-)?sanitize=.*\bshadow-call-stack\b.*", each)]
    return bool(given) and not given[-1].startswith("-fno-")


def _distance(case: Case, register: int, value: Value) -> int | None:
    """From what the register held at entry."""
    initial = case.convention.entry[register]
    is_near = isinstance(value, tuple) and isinstance(initial, tuple) and value[0] is initial[0]
    return value[1] if is_near and isinstance(value, tuple) else None


def _shadow_stack(case: Case, writes: Sequence[_Write]) -> Iterator[Outcome]:
    """The pointer moves in steps, and is back at every exit."""
    register = writes[0].register
    name = case.name(register)
    strays = [each for each in writes if not _is_step(case.code.instructions[each.address], register)]
    for each in strays:
        effects = case.code.instructions[each.address].effects
        if any(effect.op in (Op.LOAD, Op.LOAD_SIGNED) for effect in effects):
            yield Doubt(each.address, "stack-switch", "it goes on with another shadow call stack")
        else:
            yield _changed(case, *each)
    for block, leaving in () if strays else case.exits:
        distance = _distance(case, register, leaving.state.registers[register])
        if distance == 0:
            continue
        path = path_from_entry(case.facts, block)
        cause = next((each for each in writes if each.block in path), writes[0])
        how = f"is off by {counted(abs(distance), 'byte')}" if distance else "is not put back on every path"
        yield Problem(
            name,
            f"{name} points to the shadow call stack, and {how} at this {exit_noun(leaving)}",
            "pop the shadow call stack once for each push, on every path",
            [
                Mark("cause", cause.address, f"moves {name}"),
                *branches(path),
                Mark("exposure", leaving.address, "the caller will load the wrong return address"),
            ],
        )


def _is_step(instruction: Instruction, register: int) -> bool:
    return register not in instruction.clobbers and all(
        effect.op in (Op.ADD, Op.SUBTRACT) and (effect.left, effect.right) == (register, NONE)
        for effect in instruction.effects
        if effect.target == register
    )


def _is_global_pointer(case: Case, value: Value) -> bool:
    """Start-up code gives gp the value that the linker meant it to have."""
    if not isinstance(value, int):
        return False
    stated = case.code.program.global_pointer
    if value == stated or case.code.name_at(value) == _GLOBAL_POINTER:
        return True
    # Stripping removes the symbol, but glibc's `_start` still begins by calling the routine that loads it.
    return stated is None and _is_called_first(case)


def _is_called_first(case: Case) -> bool:
    entry = case.code.program.entry
    if entry is None or not case.code.is_code(entry):
        return False
    start = case.analysis.facts(entry)
    call = call_at(start.blocks[0], start.blocks[0].addresses[-1])
    return start.contract == "process-entry" and call is not None and call.callee.entry == case.facts.entry


def _changed(case: Case, block: Block, address: int, register: int) -> Outcome:
    name = case.name(register)
    effects = case.code.instructions[address].effects
    installs = (
        len(effects) == 1
        and effects[0].op is Op.COPY
        and not isinstance(block.after.registers[register], int)
    )
    from_caller = entry_register(block.after.registers[register]) != NONE
    if installs and not from_caller and case.grants_to_asm_statements("system-code"):
        # No compiler allocates these registers, so someone has asked for it in so many words.
        return Doubt(address, "start-up", f"it installs a new {name}, as start-up code does")
    return written(name, address)


def written(name: str, address: int) -> Problem:
    message = f"{name} belongs to the system, and may not change even for a moment"
    remedy = "use another register: saving and restoring it is not enough"
    return Problem(name, message, remedy, [Mark("cause", address, f"changes {name}")])


RULE = Rule(
    name="reserved-register",
    summary="A register of the system is changed: gp, tp, x18 or tpidr_el0.",
    explanation="""\
On RISC-V, gp addresses small globals and tp thread-local data. A signal handler can run at any instruction
and uses both, so it does not help to put them back afterwards. Only start-up code sets them.

On AArch64, Windows keeps its thread block in x18, and Apple's kernels may clear it at any moment. The
thread pointer, tpidr_el0, is held to the same rule as tp.

A file can declare gp a platform register. As the pointer of a shadow call stack, it must only come back as it
was.""",
    abi="lp64d",
    wrong="""\
sum3:
    add tp, a0, a1
    add a0, tp, a2
    ret""",
    right="""\
sum3:
    add t0, a0, a1
    add a0, t0, a2
    ret""",
    check=_check,
)
