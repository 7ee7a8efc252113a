"""reserved-register: gp and tp never change."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Block
from callframe.analysis.domain.values import Value, entry_register
from callframe.arch.effects import NONE, Op
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule

_GLOBAL_POINTER = "__global_pointer$"


def _check(case: Case) -> Iterator[Outcome]:
    facts, reserved = case.facts, case.convention.reserved
    if facts.contract == "process-entry":
        return
    if facts.contract == "interrupt":
        return  # callee-saved holds a handler to all registers, and it may need its own gp meanwhile.
    for block in facts.blocks if reserved else ():
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            targets = [effect.target for effect in instruction.effects if effect.target in reserved]
            for register in (*targets, *instruction.clobbers):
                if (
                    register in reserved
                    and instruction.writes(register)
                    and not _is_global_pointer(case, block.after.registers[register])
                ):
                    yield _changed(case, block, address, register)
    variant = any(symbol.variant_convention for symbol in case.code.symbols.get(facts.entry, ()))
    for block in facts.blocks if variant else ():
        if block.after.registers[case.cpu.variant_vectors] is None:
            yield Doubt(
                block.addresses[0],
                "vector-convention",
                "it changes vector registers that its variant convention preserves, "
                "and their saves are not followed",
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
    summary="gp or tp is changed.",
    explanation="""\
On RISC-V, gp addresses small globals and tp thread-local data. A signal handler can run at any instruction
and uses both, so it does not help to put them back afterwards. Only start-up code sets them.""",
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
