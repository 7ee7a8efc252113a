"""Holds a finished run against its case."""

from __future__ import annotations

import posixpath
import struct
from collections.abc import Iterator, Sequence

from callframe.grading.cases import Case, Expected, Variable
from callframe.grading.differences import text_difference, value_difference
from callframe.grading.recursion import Recursions
from callframe.load.program import Program
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.state import Guest
from callframe.machine.guest.values import guessed_real, signed
from callframe.machine.limits import size_text
from callframe.machine.model import Run, Value
from callframe.wording import counted

_USUAL_SIZE = 4
_LONGEST_STRING = 1 << 16


def faults(
    case: Case, run: Run, guest: Guest, recursions: Recursions | None, student: Sequence[Program]
) -> list[str]:
    """Empty if the case is passed."""
    if not run.passed:
        return [_stop(case, run)]
    found = [_ending(case, run, guest), *_outputs(case, run, guest), *_memory(case, run, guest)]
    if case.max_stack is not None and run.peak_stack > case.max_stack:
        found.append(
            f"it uses {counted(run.peak_stack, 'byte')} of stack, and the limit is {case.max_stack:,}"
        )
    if recursions:
        found.append(_recursion(case, guest, recursions, student))
    return [each for each in found if each]


def _stop(case: Case, run: Run) -> str:
    message, place = run.message, run.place
    if run.outcome == "violation":
        finding = run.findings[-1]
        where = f"{finding.file}:{finding.line}: " if finding.line else ""
        return f"{where}{finding.rule}: {message}"
    if run.outcome == "stack-overflow":
        limit = size_text(run.stack_size if case.max_stack is None else case.max_stack)
        functions = [each.function for each in run.backtrace]
        recurs = len(set(functions)) < len(functions) or any(each.repeats > 1 for each in run.backtrace)
        message = f"{run.stopped_in} goes past the limit of {limit} of stack"
        message += "; see that the recursion reaches its base case" * recurs
    elif run.outcome == "step-limit" and message.startswith("still running"):
        message = (
            f"{run.stopped_in} is still running at the limit of {counted(case.max_steps, 'instruction')}"
        )
    return f"{place.file}:{place.line}: {message}" if place and place.line else message


def _ending(case: Case, run: Run, guest: Guest) -> str | None:
    function = run.call.partition("(")[0]
    status = case.exit if case.call or case.value is None else case.value
    if status is not None:
        if case.call and run.outcome == "returned":
            return f"{function} returns, and should exit with status {status}"
        return value_difference("the exit status is", run.value, status, 0)
    if case.call and run.outcome == "exited" and function != "main":
        return f"{function} ends the program, and should return to its caller"
    if case.value is None:
        return None
    got = _result(case.value, run, guest) if run.outcome == "returned" else run.value
    return value_difference(f"{function} returns", got, case.value, case.tolerance)


def _result(wanted: Expected, run: Run, guest: Guest) -> Value:
    """With no prototype, what is expected says which register to read. It must not depend on the student."""
    abi, cpu, got, start = guest.abi, guest.cpu, run.value, guest.plan.start
    if guest.functions.prototype(guest.functions.at(start.address)) is None:
        bits = cpu.get(abi.integer_results[0])
        takes_reals = any(
            item.kind == "real" for each in start.arguments or () for item in (each, *each.items)
        )
        if isinstance(wanted, float):
            register = next((name for name in abi.float_results if name in cpu.floats), None)
            return guessed_real(cpu.get(register)) if register and isinstance(got, int) else got
        if not (isinstance(got, float) and takes_reals):
            got = got if isinstance(got, int) else signed(bits, 8 * abi.word)
            got = bits if bits == wanted else got
    if isinstance(wanted, str) and isinstance(got, int):
        if guest.memory.region_at(got):
            return _string(guest, got)
        return chr(got) if len(wanted) == 1 and 0 < got < 128 else got
    return got


def _string(guest: Guest, address: int) -> str:
    return guest.memory.peek(address, _LONGEST_STRING).partition(b"\0")[0].decode(errors="replace")


def _outputs(case: Case, run: Run, guest: Guest) -> Iterator[str | None]:
    for subject, stream, wanted in (("the output", 1, case.stdout), ("stderr", 2, case.stderr)):
        if wanted is not None:
            yield text_difference(subject, bytes(guest.console.output[stream]), wanted, case.whitespace)
    files = {posixpath.normpath(name): data for name, data in run.files.items()}
    for name, data in case.output_files.items():
        got = files.get(posixpath.normpath(name))
        whitespace = "exact" if b"\0" in data else case.whitespace
        yield f"it does not write {name}" if got is None else text_difference(name, got, data, whitespace)


def _memory(case: Case, run: Run, guest: Guest) -> Iterator[str | None]:
    buffers = {buffer.position: buffer.value for buffer in run.buffers}
    for position, wanted in case.buffers.items():
        yield value_difference(f"argument {position} ends as", buffers.get(position), wanted, case.tolerance)
    for name, variable in case.globals.items():
        named = guest.image.find(name)
        if named is None:
            yield f"there is no variable named '{name}'"
        else:
            got = _variable(guest, named.address, named.symbol.size, variable)
            yield value_difference(f"{name} ends as", got, variable.value, case.tolerance)


def _variable(guest: Guest, address: int, whole: int, variable: Variable) -> Value:
    """`whole` is the size of its symbol, which a bare label lacks."""
    if isinstance(variable.value, str):
        return _string(guest, address)
    items = variable.value if isinstance(variable.value, tuple) else (variable.value,)
    size = variable.size or next((each for each in (1, 2, 4, 8) if each * len(items) == whole), _USUAL_SIZE)
    data = guest.memory.peek(address, size * len(items))
    numbers: list[Value] = []
    for index, wanted in enumerate(items[: len(data) // size]):
        piece = data[index * size : (index + 1) * size]
        bits = int.from_bytes(piece, "little")
        if variable.real:
            numbers.append(struct.unpack("<f" if size == 4 else "<d", piece)[0])
        else:
            numbers.append(bits if bits == wanted else signed(bits, 8 * size))
    return tuple(numbers) if isinstance(variable.value, tuple) else next(iter(numbers), None)


def depths_of(
    case: Case, guest: Guest, recursions: Recursions, student: Sequence[Program]
) -> dict[GuestFunction, int]:
    """Those of the functions whose recursion would count."""
    named = case.recursive if isinstance(case.recursive, str) else None
    return {
        function: depth
        for function, depth in recursions.deepest.items()
        if any(function.unit is unit for unit in student)
        and named in (None, function.name, guest.image.plain_name(function.name))
    }


def _recursion(case: Case, guest: Guest, recursions: Recursions, student: Sequence[Program]) -> str | None:
    named = case.recursive if isinstance(case.recursive, str) else None
    depth = max(depths_of(case, guest, recursions, student).values(), default=0)
    if depth >= case.min_depth:
        return None
    if depth > 1:
        return f"the recursion is {counted(depth, 'call')} deep, expected at least {case.min_depth:,}"
    if named:
        return f"{named} must be recursive, but {'never calls itself' if depth else 'is never called'}"
    return "it must be recursive, but no function calls itself"
