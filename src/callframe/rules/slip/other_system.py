"""Arguments in the registers that another system uses on the same CPU."""

from __future__ import annotations

from callframe.abi import ABIS, Abi
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.slip.chains import Chains
from callframe.rules.slip.data import datum_at
from callframe.rules.slip.steps import Step
from callframe.wording import listed


def other_system(chains: Chains, step: Step, run: list[Step], *, is_lacking: bool) -> Problem | None:
    """`is_lacking` says that an argument is already known to be missing. `run` leads up to the call."""
    case, own = chains.case, chains.case.abi.integer_arguments
    other = _rival(case.abi)
    if step.call is None or other is None:
        return None
    theirs, taker = other.integer_arguments, chains.taker(step)
    usual, foreign = case.cpu.number(own[0]), case.cpu.number(theirs[0])
    setters = {register: each for each in reversed(run) for register in each.writes}
    wanted = dict(step.wanted)
    if foreign in wanted and usual not in wanted and usual in setters and foreign not in setters:
        if not (is_lacking and chains.callee(step)):
            return None
        count = _leading(chains, theirs, set(wanted))
        message = (
            f"{taker} reads {listed(theirs[:count])}, as under {other.name}, but this is {case.abi.name}"
        )
        marks = [Mark("cause", step.address, f"{taker} reads {theirs[0]}")]
        return Problem(theirs[0], message, f"make {taker} read {listed(own[:count])}", marks)
    if usual not in wanted or usual in setters or foreign in wanted or foreign not in setters:
        return None
    datum = datum_at(case.code, step.before[foreign])
    is_text = wanted[usual] == "string" and datum is not None and datum.is_text
    is_format = is_text and datum and b"%" in datum.data and chains.setters(step, usual) == [None]
    if not (is_lacking or is_format) or chains.readers(setters[foreign], foreign):
        return None
    count = _leading(chains, theirs, set(setters))
    message = (
        f"{taker} is given its arguments in {listed(theirs[:count])}, as under {other.name}, "
        f"but this is {case.abi.name}"
    )
    marks = [
        Mark("context", setters[foreign].address, f"the first argument of {other.name}"),
        Mark("cause", step.address, f"{taker} reads {own[0]}"),
    ]
    remedy = (
        f"put them in {listed(own[:count])}; or, if the program is for that system, pass --abi {other.name}"
    )
    return Problem(own[0], message, remedy, marks)


def _rival(abi: Abi) -> Abi | None:
    alike = (
        each for each in ABIS.values() if (each.stack_pointer, each.word) == (abi.stack_pointer, abi.word)
    )
    others = (each for each in alike if each.integer_arguments[:1] != abi.integer_arguments[:1])
    return next((each for each in others if set(each.integer_arguments) & set(abi.integer_arguments)), None)


def _leading(chains: Chains, names: tuple[str, ...], registers: set[int]) -> int:
    """How many of the first names are among the registers."""
    missing = (n for n, each in enumerate(names) if chains.case.cpu.number(each) not in registers)
    return next(missing, len(names))
