"""What one function has to do with traps: it may handle them, say where they go, or let interrupts in."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from typing import Literal, NamedTuple

from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Block, Call, Exit, Facts, reachable_from
from callframe.analysis.domain.values import Value, entry_register
from callframe.arch.effects import NONE, Effect, Flow, Instruction, Op
from callframe.arch.traps import Control
from callframe.stack_use.constants.state import global_pointer
from callframe.stack_use.descent import Descent
from callframe.stack_use.exceptions.use import ExceptionUse, constants_of, read_exception_use
from callframe.stack_use.scratch_saves import saves_scratch_registers
from callframe.stack_use.stack_switch import Switch, read_switch, stack_switches

_CONTROL = attrgetter("control")


class VectorWrite(NamedTuple):
    address: int
    level: str
    values: tuple[int, ...] | None
    """None if they are not known."""
    adds_bits: bool = False
    reason: str = ""
    """Why a write is suspected, where none is seen."""


class TrapUse(NamedTuple):
    sign: Literal["return", "saves", "cause"] | None = None
    """What marks it as a handler."""
    level: str = ""
    """The one privilege level that it returns from."""
    returns_at: tuple[int, ...] = ()
    """Its returns from a trap."""
    vectors: tuple[VectorWrite, ...] = ()
    enables: Literal["surely", "perhaps"] | None = None
    calls_system: bool = False
    leaves: bool = True
    """Some path goes back to a caller, or to the interrupted code."""
    starts_program: bool = False
    switch: Switch | None = None
    resumes: tuple[tuple[int, tuple[int, ...] | None], ...] = ()
    """Each write that sends the return from a trap elsewhere, and where; None if that is not known."""
    restores_status: bool = False
    """Just before it returns, it takes the status from a saved context."""
    scratches: tuple[tuple[str, tuple[int, ...] | None], ...] = ()
    """What it writes to the scratch register of each level, other than by swapping that with sp."""
    exceptions: ExceptionUse = ExceptionUse()


def read_trap_use(facts: Facts, code: Code) -> TrapUse:
    instructions = chain.from_iterable(block.instructions for block in facts.blocks)
    controls = set(filter(None, map(_CONTROL, instructions)))
    exits, switch = facts.events(Exit), _switch_of(facts, code)
    # Start-up code may return from a trap that never was, to drop its privilege.
    starts = facts.contract == "process-entry" or (
        switch is not None
        and not switch.before
        and (facts.entry == code.program.entry or code.name_at(facts.entry) == "_start")
    )
    levels = {each.level for each in controls if each.action == "return"}
    use = TrapUse(
        level=levels.pop() if len(levels) == 1 else "",
        returns_at=tuple(each.address for each in exits if each.kind == "interrupt"),
        calls_system=any(map(_raises_a_trap, facts.blocks)),
        leaves=bool(exits),
        starts_program=starts,
        switch=switch,
    )
    if model := code.cpu.traps.exceptions:
        own = read_exception_use(facts, code, model, has_controls=bool(controls))
        return use._replace(exceptions=own, vectors=tuple(VectorWrite(at, "", to) for at, to in own.tables))
    if facts.contract == "interrupt":
        use = use._replace(sign="return")
    elif not exits and saves_scratch_registers(facts, code):
        # Given no entry point, a linker takes the first function, whatever that is.
        use = use._replace(sign="saves", starts_program=False)
    elif not exits and any(
        each.register in ("cause", "resume") and each.action == "read" for each in controls
    ):
        use = use._replace(sign="cause")
    return _with_writes(use, facts, code, controls) if any(map(_changes, controls)) else use


def _switch_of(facts: Facts, code: Code) -> Switch | None:
    if not stack_switches(facts):
        return None
    descent = Descent(facts)
    return read_switch(
        facts, code, lambda place: 0 if descent.passes_through(place) else descent.of(place).bytes
    )


def _raises_a_trap(block: Block) -> bool:
    flow = block.instructions[-1].flow
    return flow is Flow.SYSTEM_CALL or (flow is Flow.BREAK and bool(block.successors))


def _changes(control: Control) -> bool:
    return control.register in ("vector", "status", "resume", "scratch") and control.action not in (
        "read",
        "return",
    )


def _with_writes(use: TrapUse, facts: Facts, code: Code, controls: set[Control]) -> TrapUse:
    vectors, enables, resumes = [], set(), []
    for address, control, values in _writes(facts, code):
        if control.register == "resume":
            # If it has read the old address, it goes there, just past it, or to a function that it names.
            goes_back = any(each.register == "resume" and each.action == "read" for each in controls)
            named = tuple(sorted(facts.taken & code.starts)) if goes_back else None
            resumes.append((address, values if values and all(map(code.is_code, values)) else named))
            enables.update(["surely"] if resumes[-1][1] else [])  # The return lets interrupts in again.
        elif control.register == "scratch":
            if control.source != facts.stack_pointer or facts.contract != "interrupt":
                written = values if control.action == "write" else None
                use = use._replace(scratches=(*use.scratches, (control.level, written)))
        elif control.register == "vector":
            # Clearing the bits of the mode leaves the base, which counts in either mode.
            if control.action != "clear" or values is None or max(values) > 3:
                values = None if control.action == "clear" else values
                vectors.append(VectorWrite(address, control.level, values, control.action == "set"))
        elif control.action != "clear":
            if values is None and _restores_status(facts, address, control, controls):
                use = use._replace(restores_status=True)
            elif values is None:
                enables.add("perhaps")
            elif any(value & control.enables for value in values):
                enables.add("surely")
    how: Literal["surely", "perhaps"] = "surely" if "surely" in enables else "perhaps"
    return use._replace(
        vectors=tuple(dict.fromkeys(vectors)), enables=how if enables else None, resumes=tuple(resumes)
    )


def _restores_status(facts: Facts, address: int, control: Control, controls: set[Control]) -> bool:
    """A handler that reads the status ends by loading it from the stack, and calls nothing after that."""
    if control.action != "write" or not any((e.register, e.action) == ("status", "read") for e in controls):
        return False
    for block in (each for each in facts.blocks if address in each.addresses):
        earlier = block.instructions[: block.addresses.index(address)]
        setter = next((each for each in reversed(earlier) if each.writes(control.source or NONE)), None)
        effects = setter.effects if setter else ()
        is_loaded = any(e.op in (Op.LOAD, Op.LOAD_SIGNED) and e.left == facts.stack_pointer for e in effects)
        events = [event for each in reachable_from([block]) for event in each.events]
        if not is_loaded or any(isinstance(each, Call) for each in events):
            return False
    return facts.contract == "interrupt"


def _writes(facts: Facts, code: Code) -> Iterator[tuple[int, Control, tuple[int, ...] | None]]:
    """Each write with its operands, but for those that put back what the function has read."""
    copies = _copies_of_controls(facts)
    for block in facts.blocks:
        if not any(map(_CONTROL, block.instructions)):
            continue
        held = dict(copies.get(block, {}))
        for address, instruction, state in facts.replay(block):
            control = instruction.control
            if control is not None and _changes(control):
                if control.source is None:
                    yield address, control, None if control.action == "load" else (control.constant,)
                elif held.get(control.source) != (control.register, control.level):
                    yield address, control, constants_of(_absolute(state.registers[control.source], code))
            _step(held, instruction)


def _absolute(value: Value, code: Code) -> Value:
    """The linker may have made an address relative to the global pointer."""
    start = global_pointer(code).get(entry_register((value[0], 0))) if isinstance(value, tuple) else None
    return start + value[1] if start is not None and isinstance(value, tuple) else value


_Held = dict[int, tuple[str, str]]
"""Registers that hold what was read from a control register, with its kind and its level."""


def _copies_of_controls(facts: Facts) -> dict[Block, _Held]:
    """What holds at the start of each block, on every path to it."""
    before: dict[Block, _Held] = {facts.blocks[0]: {}}
    pending = [facts.blocks[0]]
    while pending:
        block = pending.pop()
        held = dict(before[block])
        for instruction in block.instructions:
            _step(held, instruction)
        for call in (event for event in block.events if isinstance(event, Call)):
            held = {number: what for number, what in held.items() if number in call.callee.summary.kept}
        for successor in block.successors:
            common = dict(held.items() & before.get(successor, held).items())
            if common != before.get(successor):
                before[successor] = common
                pending.append(successor)
    return before


def _step(held: _Held, instruction: Instruction) -> None:
    control = instruction.control
    derived = {effect.target: _derived(held, effect) for effect in instruction.effects}
    for register in instruction.written():
        held.pop(register, None)
        if what := (control.register, control.level) if control else derived.get(register):
            held |= {} if register == NONE else {register: what}


def _derived(held: _Held, effect: Effect) -> tuple[str, str] | None:
    """A copy, or a status with some bits masked off: that enables nothing that was not enabled."""
    if effect.op is Op.COPY:
        return held.get(effect.left)
    masked = held.get(effect.left) or held.get(effect.right) if effect.op is Op.AND else None
    return masked if masked and masked[0] == "status" else None
