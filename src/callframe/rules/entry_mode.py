"""entry-mode: where a pointer to code chooses the instruction set, a function's address chooses its own."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from weakref import WeakKeyDictionary

from callframe.analysis.code.view import Code, is_assembler_label
from callframe.analysis.domain.facts import Block, Exit
from callframe.analysis.domain.values import RETURN_ADDRESS, Value
from callframe.arch.cpu import Mode
from callframe.arch.details import PICKS_MODE, Marker
from callframe.arch.effects import NONE, Op, fixed_operand
from callframe.rules.shared.case import Case, accesses_at
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.shared.witness import state_before

_pointers: WeakKeyDictionary[Code, frozenset[int]] = WeakKeyDictionary()


def _stored_pointers(code: Code) -> frozenset[int]:
    """As they are stored, with their mode bits."""
    if code not in _pointers:
        program = code.program
        found = set(program.pointers.values())
        if not program.position_independent:
            ranges = [
                (each.address, each.address + each.size) for each in program.sections if not each.executable
            ]
            found.update(word for each in (*ranges, *program.data_in_code) for _, word in code.words(*each))
        _pointers[code] = frozenset(found)
    return _pointers[code]


def _check(case: Case) -> Iterator[Outcome]:
    if case.cpu.mode_bits:
        yield from _own_symbols(case)
        yield from _transfers(case)


def _own_symbols(case: Case) -> Iterator[Outcome]:
    code, entry = case.code, case.facts.entry
    mode, program = code.mode_at(entry), code.program
    symbols = [each for each in code.symbols.get(entry, ()) if not is_assembler_label(each.name)]
    wrong = [each for each in symbols if each.mode_bits != mode and each.kind != "object"]
    if not wrong or (program.source is not None and program.source.listing):
        return
    # A linker script puts labels of its own on whatever function comes first.
    if program.kind != "object" and len(wrong) < len(symbols):
        wrong = [each for each in wrong if each.kind == "function"]
    for symbol in wrong:
        pointers = _stored_pointers(code)
        is_stored = entry | symbol.mode_bits in pointers and (entry or program.kind == "object")
        if not (symbol.exported or symbol.kind == "function" or is_stored):
            continue
        is_made_up_for = entry | mode in pointers and not is_stored
        # A default handler is only a place for its weak aliases, which have the bit.
        if not is_stored and any(each.interposable and each.mode_bits == mode for each in symbols):
            continue
        problem = mismatch(symbol.name, entry, case.cpu.modes[mode], case.cpu.modes[symbol.mode_bits])
        yield problem._replace(severity="warning") if is_made_up_for else problem


def _transfers(case: Case) -> Iterator[Outcome]:
    code, modes = case.code, case.cpu.modes
    for address, pointer in dict.fromkeys(_pointers_followed(case)):
        target = code.destination(pointer)
        if (
            not pointer
            or not code.is_code(target)
            or code.points_to_code(pointer)
            or _is_blamed(code, pointer)
        ):
            continue
        own, taken = modes[code.mode_at(target)], modes[pointer - target]
        message = f"control goes to {own.name} code by an address that says {taken.name}: {own.mismatch}"
        if code.program.kind != "object" and target not in code.symbols:
            yield Doubt(address, "unknown-mode", f"if the instruction sets are told apart rightly, {message}")
            continue
        marks = [Mark("cause", address, f"the code there is entered as {taken.name} code")]
        remedy = f"make the lowest bit of the address {code.mode_at(target)}"
        yield Problem(code.label(target), message, remedy, marks)


def _is_blamed(code: Code, pointer: int) -> bool:
    """The pointer is the address of a function, and is reported there."""
    target = code.destination(pointer)
    named = (each for each in code.symbols.get(target, ()) if not is_assembler_label(each.name))
    is_own = any(target | each.mode_bits == pointer for each in named)
    return is_own and target in code.starts and pointer in _stored_pointers(code)


def _pointers_followed(case: Case) -> Iterator[tuple[int, int]]:
    """Each known pointer that picks an instruction set, with the instruction that passes control by it."""
    for block in case.facts.details(Marker):
        if PICKS_MODE in block.instructions[-1].details:
            yield from ((block.addresses[-1], each) for each in _destinations(case, block))
    # A callee that is given its return address by hand goes back there as the convention says.
    for _, call in case.calls:
        if call.tail and call.returns and not call.callee.summary.seen:
            link = call.state.registers[case.convention.link]
            yield from ((call.address, each) for each in _constants(case.code, link))


def _destinations(case: Case, block: Block) -> Iterator[int]:
    """The analysis keeps only the addresses, so their source is looked at again."""
    code, last, address = case.code, block.instructions[-1], block.addresses[-1]
    source = next((each for each in last.effects if each.target == last.via), None)
    exits = (each for each in block.events if isinstance(each, Exit))
    if any(each.kind == "return" and each.target == RETURN_ADDRESS for each in exits):
        return
    if popped := [each for each in accesses_at(block, address) if each.register == last.via]:
        yield from _constants(code, popped[0].value)
        return
    registers = state_before(case.facts, block, address).registers
    if source is None or source.op is Op.COPY:
        yield from _constants(code, registers[source.left if source else last.via])
        return
    base = registers[source.left] if source.left >= 0 else fixed_operand(source.left, address)
    if not isinstance(base, int):
        return
    cases = {each.addresses[0] for each in block.successors}
    for place in count(base + source.constant, code.cpu.word):
        pointer = code.read(place, code.cpu.word)
        if pointer is None or (source.right != NONE and code.destination(pointer) not in cases):
            return
        yield pointer
        if source.right == NONE:
            return


def _constants(code: Code, value: Value) -> Iterator[int]:
    if not isinstance(value, tuple):
        yield from () if value is None else [value]
        return
    base, offset = value
    if base.kind == "choice":
        yield from sorted(each + offset for member in base.members for each in _constants(code, member))
    elif base.kind == "table" and base.width == code.cpu.word and base.factor == 1:
        # With no limit to the index, only the first entry is sure to be one.
        places = range(base.address, base.address + (base.limit or 0) * base.checked + 1, base.step)
        yield from (each + offset for place in places if (each := code.read(place, base.width)))


def mismatch(name: str, entry: int, own: Mode, taken: Mode) -> Problem:
    message = f"{name} is {own.name} code, but its address says {taken.name}: {own.mismatch}"
    marks = [Mark("cause", entry, f"a pointer or a linker's veneer enters this as {taken.name} code")]
    return Problem(name, message, own.remedy.format(name), marks)


RULE = Rule(
    name="entry-mode",
    summary="The address of a Thumb function lacks its Thumb bit.",
    explanation="""\
On 32-bit Arm, bit 0 of an address says whether the code there is Thumb. The assembler sets it only in a
symbol that is typed as a function. Without it, a call through a pointer, a vector table or a linker's veneer
decodes the function as A32; on Cortex-M, which has no A32, that is a fault.

A direct `bl` from Thumb code still works, so a local label is reported only if its bare address is stored.
Where the file itself adds 1 to each pointer, an exported label is a warning. A label with a weak alias that
has the bit, such as a `Default_Handler`, passes unless its own address is stored.

A `bx`, a `blx` or a load of pc is reported too if its destination is known and has the wrong bit, as after
`adr r3, 1f` in Thumb code.""",
    abi="aapcs32",
    wrong="""\
    .syntax unified
    .thumb
    .globl twice
twice:
    lsls r0, r0, #1
    bx lr""",
    right="""\
    .syntax unified
    .thumb
    .globl twice
    .type twice, %function
twice:
    lsls r0, r0, #1
    bx lr""",
    check=_check,
)
