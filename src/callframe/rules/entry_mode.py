"""entry-mode: where a pointer to code chooses the instruction set, a function's address chooses its own."""

from __future__ import annotations

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from callframe.analysis.code.view import Code, is_assembler_label
from callframe.arch.cpu import Mode
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule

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
    code, entry = case.code, case.facts.entry
    if not case.cpu.mode_bits:
        return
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
        is_made_up_for = entry | mode in pointers and not is_stored and len(wrong) == len(symbols)
        problem = mismatch(symbol.name, entry, case.cpu.modes[mode], case.cpu.modes[symbol.mode_bits])
        yield problem._replace(severity="warning") if is_made_up_for else problem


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
Where the file itself adds 1 to each pointer, an exported label is a warning.""",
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
