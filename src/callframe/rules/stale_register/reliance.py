"""For stale-register: the loose ends for which a compiler reads a register that a call has lost."""

from __future__ import annotations

from itertools import takewhile
from typing import Literal

from callframe.abi import Abi
from callframe.abi.variants import kept_by_vector_variants
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.losses import AT_ENTRY, Loss, definitions, is_set_in_vain, values_held
from callframe.rules.shared.model import Doubt, Excuse
from callframe.rules.shared.register_use import may_take
from callframe.rules.shared.witness import branches

_MOST_BRANCHES = 3


def loose_end(case: Case, loss: Loss) -> Excuse | Doubt | None:
    """None if the read is a fault, whoever wrote it."""
    name, callee = case.name(loss.register), case.callee_name(loss.call)
    if _may_be_kept_by_a_variant(case, loss) and case.grants("vector-callee"):
        reason = f"{name} is used after the call to {callee}, which only a vector convention allows"
        return Doubt(loss.call.address, "vector-convention", reason)
    in_vain = is_set_in_vain(case, loss)
    may_be_ignored_argument = loss.call.callee.summary.seen and loss.register in case.convention.arguments
    if in_vain and not may_be_ignored_argument:
        return None
    if _may_be_half_of_a_pair(case, loss) and case.grants("scalar-pair"):
        return Excuse(f"{name} can hold a second result, as Rust has it")
    variable = _variable(case, loss)
    if variable == "set" or not case.grants("unset-variable"):
        return None
    if variable == "unset" and not in_vain:
        return Excuse(f"after a call to {callee}, {name} stands for a variable that is not set")
    reason = f"{name} is read after the call to {callee}, which is right only if it stands for no value there"
    return Doubt(loss.call.address, "unset-variable", reason)


def _may_be_kept_by_a_variant(case: Case, loss: Loss) -> bool:
    callee = loss.call.callee
    is_unknown = callee.signature is None and not (callee.summary.seen and callee.entry is not None)
    return is_unknown and loss.register in case.convention.lanes(kept_by_vector_variants(case.abi))


def _may_be_half_of_a_pair(case: Case, loss: Loss) -> bool:
    is_unknown = loss.call.callee.signature is None and loss.register in case.cpu.pair_results
    return is_unknown and case.code.has_rust


def _variable(case: Case, loss: Loss) -> Literal["set", "unset", "unsure"]:
    """Whether the function had a value in the register that it meant to keep."""
    register, held = loss.register, values_held(case, loss).keys()
    if _is_no_argument(case, loss):
        return "unset"
    is_needed = register in case.code.instructions[loss.address].uses
    otherwise = definitions(case, loss.path[-1], loss.address, register)
    is_given = AT_ENTRY in held and _is_given(case, register)
    is_in_source, choices = case.code.program.source is not None, sum(1 for _ in branches(loss.path))
    if otherwise:
        # Another path sets it. If that is no value that the call destroys, the variable is set only there.
        surviving = held & otherwise.keys()
        if not surviving:
            return "unset"
        if choices and any(case.code.instructions[each].guard for each in otherwise if each != AT_ENTRY):
            return "unsure"  # The condition under which it is set may be the one that leads here.
        is_plain = is_needed or is_in_source or (is_given and AT_ENTRY in surviving)
        return "set" if is_plain and choices <= _MOST_BRANCHES else "unsure"
    if loss.is_joined and not is_in_source:
        return "unsure" if is_given else "unset"
    if is_needed or not held:
        return "set" if is_needed else "unset"
    # An optimiser copies the block that stores such a variable into the path that never sets it.
    return "set" if is_given or is_in_source or not choices else "unsure"


def _is_given(case: Case, register: int) -> bool:
    """Arguments take their registers in order, so the function would have a use for those before it too."""
    used = case.analysis.summary(case.facts.entry).reads
    return all(each in used for each in _earlier_arguments(case, case.abi, register))


def _earlier_arguments(case: Case, abi: Abi, register: int) -> list[int]:
    name = case.name(register)
    kin = abi.integer_arguments if name in abi.integer_arguments else abi.float_arguments
    return [case.cpu.number(each) for each in takewhile(name.__ne__, kin)]


def _is_no_argument(case: Case, loss: Loss) -> bool:
    """A later callee reads the register, but not as an argument: it has a variable that is not set itself."""
    call = call_at(loss.path[-1], loss.address)
    if call is None or not call.callee.summary.seen:
        return False
    if loss.register not in case.analysis.callees.convention(call.callee.abi).arguments:
        return True
    earlier = _earlier_arguments(case, call.callee.abi, loss.register)
    return not all(may_take(case, call, each) for each in earlier)
