"""An address where a value is wanted, or a value where an address is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from callframe.analysis.domain.facts import Access
from callframe.analysis.domain.values import Value
from callframe.arch.effects import NONE, Op
from callframe.arch.teaching import Kind
from callframe.rules.shared.arguments import stack_argument
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.shared.slots import overlaps
from callframe.rules.slip.chains import Chains
from callframe.rules.slip.data import Datum, datum_at, lines_that_use
from callframe.rules.slip.library import parameters
from callframe.rules.slip.steps import LOADS, STORES, Step, straight_before

_SMALL = 0x10000
_PAGE = 0x1000


class Given(NamedTuple):
    """One argument of a call or a service."""

    kind: Kind
    place: str
    """As in "in a register" or "for %d"."""
    value: Value
    source: Step | None
    size: int = 0


def kind_slips(chains: Chains) -> Iterator[Problem]:
    for step in chains.steps:
        given = _arguments(chains, step) if step.hands_over else []
        found = (_wrong_kind(chains, step, each, given) for each in given)
        if problem := next(filter(None, found), None) or _in_place(chains, step):
            yield problem


def _arguments(chains: Chains, step: Step) -> list[Given]:
    case, found = chains.case, []
    known = parameters(case, step)[0]
    for each in known:
        place = (
            f"for {each.conversion}"
            if each.conversion
            else f"in {each.register}"
            if each.register
            else "as an argument"
        )
        if each.register:
            register = case.cpu.number(each.register)
            value, source = chains.value(step, register), chains.source(step, register)
        elif step.call:
            value, source = (
                stack_argument(step.block, step.call, each.offset),
                _pusher(chains, step, each.offset),
            )
        found.append(Given(each.kind, place, value, source, each.size))
    return found or [
        Given(kind, f"in {case.name(register)}", chains.value(step, register), chains.source(step, register))
        for register, kind in step.wanted
    ]


def _pusher(chains: Chains, step: Step, offset: int) -> Step | None:
    """What made the value of an argument on the stack."""
    place = (step.call.sp[0], step.call.sp[1] + offset) if step.call else None
    for each in straight_before(step):
        for store in (one for one in each.accesses if one.action != "read" and one.place == place):
            return chains.source(each, store.register) if store.register in each.reads else each
    return None


def _loaded_from(step: Step | None) -> int | None:
    loads = step.effects(*LOADS) if step and not step.effects(Op.ADD, Op.MULTIPLY)[step.saves :] else []
    return step.reached(loads[0]) if step and loads else None


def _contents(chains: Chains, source: Step | None) -> str | None:
    """The label whose contents the step loads, where those cannot be a pointer."""
    code, address = chains.case.code, _loaded_from(source)
    if address is not None and address in code.symbols and code.is_code(address):
        return code.name_at(address)
    datum = datum_at(code, address)
    if datum is None:
        return None
    word = chains.case.abi.word
    first = int.from_bytes(datum.data[:word], "little", signed=True)
    if code.program.section_at(first) or first in code.externals or first == -1:
        return None
    number = int.from_bytes(datum.data[:4], "little", signed=True)
    is_number = number != 0 and -_PAGE < number < _SMALL  # Devices lie at the top of memory.
    return datum.name if datum.is_text or is_number else None


def _never_set(chains: Chains, load: Step | None) -> str | None:
    """The label whose zeros the step loads, where nothing can have put a pointer in their place."""
    code, address = chains.case.code, _loaded_from(load)
    datum = datum_at(code, address)
    if datum is None or any(datum.data) or (uses := lines_that_use(code, datum.name)) is None:
        return None
    lines = [(step, line.line) for step in chains.steps if (line := code.program.line_at(step.address))]
    loads = {line for step, line in lines if _loaded_from(step) == address}
    others = {line for step, line in lines if step.hands_over or (step.effects(*STORES) and not step.saves)}
    return datum.name if uses <= loads - others else None


def _wrong_kind(chains: Chains, step: Step, given: Given, every: list[Given]) -> Problem | None:
    case, taker = chains.case, chains.taker(step)
    datum = datum_at(case.code, given.value)
    marks = [Mark("cause", step.address, f"{taker} takes that")]
    if given.source:
        marks.insert(0, Mark("context", given.source.address, "gives this argument"))

    def problem(message: str, remedy: str) -> Problem:
        return Problem(given.place, f"{taker} takes {message}", remedy, marks)

    if given.kind in ("address", "string"):
        wants = f"{'the address of a string' if given.kind == 'string' else 'an address'} {given.place}"
        label = _contents(chains, given.source)
        if not chains.callee(step):
            label = label or _never_set(chains, given.source)
        is_number = isinstance(given.value, int) and 0 < given.value < _SMALL
        if _is_swapped(chains, step, given, every, is_value=bool(label) or is_number):
            return problem(f"{wants}, but that is given in another place", _order(chains, step, every))
        if label:
            remedy = f"for its address, use `{case.cpu.teaching.address_loader}`"
            if given.source and given.source.saves:
                remedy = f"push the address of {label} itself"
            return problem(f"{wants}, but is given the contents of {label}", remedy)
        if is_number and not chains.callee(step):
            remedy = f"pass the address of the text{_other_services(step)}"
            return problem(
                f"{wants}, but is given the number {given.value}",
                remedy if given.kind == "string" else "pass the address of a buffer",
            )
        if given.kind == "address" and step.call and _is_unset_local(chains, given.source):
            return problem(
                f"{wants}, but is given the contents of a local",
                f"for its address, use `{case.cpu.teaching.address_loader}`",
            )
        if (
            datum
            and given.kind == "string"
            and datum.is_text
            and b"\0" not in datum.data
            and _runs_on(chains, datum)
        ):
            return problem(
                f"text up to a zero byte, and {datum.name} has none",
                f"end {datum.name} with a zero, or it runs on into what follows",
            )
        if (
            datum
            and not datum.is_last
            and (size := given.size or _stated_size(step, every)) > len(datum.data)
        ):
            return problem(
                f"{size} bytes {given.place}, but {datum.name} has only {len(datum.data)}",
                f"give {datum.name} room for {size} bytes, or ask for fewer",
            )._replace(severity=None if given.size else "warning")
        if datum and given.kind == "string" and _has_false_newline(chains, datum):
            return problem(
                f"{datum.name} as it stands, with a backslash and an n",
                "this assembler reads no escapes in such quotes: write 10 for a newline",
            )
    elif given.kind == "number" and datum and datum.is_text:
        remedy = (
            "print it as a string; or, if its address has replaced the number, keep that in another register"
        )
        return problem(f"a number {given.place}, but is given the address of the string {datum.name}", remedy)
    elif given.kind == "number" and datum and not _shows_addresses(chains, step, datum):
        return problem(
            f"a number {given.place}, but is given the address of {datum.name}",
            f"load the value from {datum.name}",
        )
    elif given.kind == "number" and step.call and given.source and _takes_an_address(given.source):
        return problem(
            f"a number {given.place}, but is given the address of a local", "load the value from it"
        )
    elif given.kind in ("single", "double") and given.source:
        sizes = (
            {each.size for each in given.source.effects(*LOADS)}
            if not given.source.reads & given.source.writes
            else set()
        )
        if (
            sizes == {4 if given.kind == "double" else 8}
            and given.source.instruction.effects[0].target in given.source.writes
        ):
            other = "float" if given.kind == "double" else "double"
            wanted = "float" if other == "double" else "double"
            return problem(
                f"a {wanted} {given.place}, but is given a {other}", f"convert it to a {wanted} first"
            )
    return None


def _other_services(step: Step) -> str:
    services = step.gate.services.items() if step.gate else ()
    others = (
        f"{n} to {each.name}"
        for n, each in services
        if each.name in ("print an integer", "print a character")
    )
    return f", or use service {' or '.join(others)}" if step.gate and step.gate.simulator else ""


def _runs_on(chains: Chains, datum: Datum) -> bool:
    """Text follows, and the label is all that marks its end. A buffer may be filled and ended later."""
    following = chains.case.code.read(datum.address + len(datum.data), 1, writable=True)
    is_changed = any(each.effects(*STORES) and not each.saves for each in chains.steps)
    return bool(following) and not is_changed


def _has_false_newline(chains: Chains, datum: Datum) -> bool:
    source = chains.case.code.program.source
    return (
        datum.data.partition(b"\0")[0].endswith(b"\\n") and source is not None and "\\\\n" not in source.text
    )


def _stated_size(step: Step, every: list[Given]) -> int:
    size = every[-1].value if step.service and step.service.name.startswith("read") else None
    return size if isinstance(size, int) else 0


def _takes_an_address(step: Step) -> bool:
    return any(each.action == "address" for each in step.accesses)


def _shows_addresses(chains: Chains, step: Step, datum: Datum) -> bool:
    """A program that prints where a variable lies says so, or also prints what it holds."""
    printers = (each for each in chains.steps if each.hands_over and not chains.callee(each))
    shown = (
        given.source for each in printers for given in _arguments(chains, each) if given.kind == "number"
    )
    texts = (each.data for each in chains.case.code.program.sections if not each.executable)
    says_so = any(re.search(rb"(?i)addr|pointer|locat", each) for each in texts)
    return not chains.callee(step) and (says_so or datum.address in map(_loaded_from, shown))


def _is_unset_local(chains: Chains, load: Step | None) -> bool:
    reads = [each for each in load.accesses if each.action == "read"] if load else []
    case = chains.case
    others = [each for each in case.facts.events(Access) if each.action != "read"]
    pointers = (case.convention.frame_pointer, case.cpu.stack_pointer)
    return (
        bool(reads)
        and reads[0].place[1] < -case.abi.return_address_size
        and not any(
            each.indexed or (each.action == "address" and each.register not in pointers) for each in others
        )
        and not any(
            overlaps(each, reads[0].place, reads[0].size) for each in others if each.action != "address"
        )
    )


def _is_swapped(chains: Chains, step: Step, given: Given, every: list[Given], *, is_value: bool) -> bool:
    code = chains.case.code
    if step.call and not chains.callee(step) and given.kind == "string" and len(every) == 1:
        # A format that is not where it belongs tells of no further arguments.
        own = datum_at(code, given.value)
        names = chains.case.abi.integer_arguments
        second = (
            step.before[chains.case.cpu.number(names[1])]
            if names
            else stack_argument(step.block, step.call, chains.case.abi.word)
        )
        other = (
            datum_at(code, second)
            if step.call.callee.signature and step.call.callee.signature.variadic
            else None
        )
        is_fresh = not names or any(
            chains.case.cpu.number(names[1]) in each.writes for each in straight_before(step)
        )
        is_empty = own is not None and not own.data.strip(b"\0") and len(own.data) <= 8
        is_no_text = is_value or is_empty or (given.value is None and given.source is not None)
        return bool(other and b"%" in other.data and is_fresh and is_no_text)
    return is_value and any(each.kind == "number" and datum_at(code, each.value) for each in every)


def _order(chains: Chains, step: Step, every: list[Given]) -> str:
    if len(every) > 1:
        return "swap the two arguments"
    if chains.case.abi.integer_arguments:
        return f"the format comes first: swap {' and '.join(chains.case.abi.integer_arguments[:2])}"
    return "push the arguments from right to left, so that the format comes last"


def _in_place(chains: Chains, step: Step) -> Problem | None:
    """The function itself takes a label's contents for an address, or its address for a number."""
    case = chains.case
    targets = [each for each in step.writes if each in case.cpu.general]
    if len(targets) != 1 or step.hands_over or not step.following:
        return None
    name, marks = case.name(targets[0]), [Mark("cause", step.address, "sets it")]
    if any(each.hands_over for each in chains.readers(step, targets[0])):
        return None
    if (label := _contents(chains, step)) and chains.is_base(step, targets[0]):
        message = f"{name} is used as an address, but this loads the contents of {label}"
        return Problem(name, message, f"for its address, use `{case.cpu.teaching.address_loader}`", marks)
    datum = datum_at(case.code, step.following[0].before[targets[0]]) if step.copied == NONE else None
    is_load = bool(step.effects(*LOADS)) or any(each.size for each in step.effects(Op.ADD))
    if datum and not is_load and len(datum.data) <= 8 and chains.kind_of(step, targets[0]) == "number":
        message = f"{name} is used as a number, but this gives the address of {datum.name}"
        return Problem(name, message, f"load the value from {datum.name}", marks)
    return None
