"""For unwind-info: says what the table has wrong, and which directive would be right."""

from __future__ import annotations

from callframe.arch import registers_of
from callframe.errors import CallframeError
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.unwind_info.rows import CFA, Mismatch
from callframe.rules.unwind_info.walk import Wrong
from callframe.unwind.model import RETURN_ADDRESS

_NOUNS = {CFA: "the CFA", RETURN_ADDRESS: "the return address"}


def unreadable(case: Case, error: CallframeError) -> Problem:
    message = f"its unwind entry cannot be read: {error.message}"
    return Problem("corrupt", message, "rebuild the file", [Mark("cause", case.facts.entry, "")])


def disagreement(mismatch: Mismatch) -> str:
    noun = _NOUNS.get(mismatch.subject, f"the caller's {mismatch.subject}")
    return f"the unwind table says that {noun} {_claim(mismatch)}, but {_truth(mismatch)}"


def described(case: Case, wrong: Wrong) -> Problem:
    mismatch, message = wrong.mismatch, disagreement(wrong.mismatch)
    if wrong.position:
        marks = [
            Mark("cause", wrong.block.addresses[wrong.position - 1], "the table is wrong after this"),
            Mark("exposure", wrong.address, "an unwinder here would go astray"),
        ]
    else:
        marks = [Mark("cause", wrong.address, "the table is wrong from here")]
    inline_assembly = wrong.passing and case.grants_to_asm_statements("undescribed-push")
    return Problem(
        mismatch.subject, message, _remedy(case, wrong), marks, "warning" if inline_assembly else None
    )


def _claim(mismatch: Mismatch) -> str:
    stated = mismatch.stated
    if stated is None:
        return "is still in its register"
    place = f"{stated.register or CFA}{stated.offset:+}"
    if stated.kind != "value":
        return f"is at {place}"
    verb = "is" if mismatch.subject == CFA else "is in"
    return f"{verb} {place if stated.offset else stated.register}"


def _truth(mismatch: Mismatch) -> str:
    if mismatch.actual is None:
        return "that is not where it is"
    if mismatch.subject == CFA:
        return f"it is {mismatch.register}{mismatch.actual:+}"
    return f"it is at CFA{mismatch.actual:+}"


def _remedy(case: Case, wrong: Wrong) -> str:
    entry = case.code.program.unwind_at(wrong.address)
    windows = entry is not None and entry.format == "windows"
    name, actual = wrong.mismatch.subject, wrong.mismatch.actual
    if name == RETURN_ADDRESS:
        name = case.abi.link_register or "the return address"
    elif name != CFA and (size := dict(case.abi.preserved).get(name)):
        name = registers_of(case.abi.cpu).operand(name, size, "intel")
    if actual is not None:
        return _windows_remedy(case, wrong, name, actual) if windows else _dwarf_remedy(wrong, name, actual)
    if name != CFA:
        return f"describe the save of {name} only after the instruction that makes it"
    directive = ".cfi_def_cfa_register"
    if windows:
        directive = ".seh_set_fp" if case.abi.link_register else ".seh_setframe"
    return f"keep the CFA in a frame pointer, and say so with `{directive}`"


def _dwarf_remedy(wrong: Wrong, name: str, actual: int) -> str:
    if name != CFA:
        return f"the directive should be `.cfi_offset {name}, {actual}`"
    if wrong.mismatch.register == wrong.row.cfa.register:
        return f"the directive should be `.cfi_def_cfa_offset {actual}`"
    return f"the directive should be `.cfi_def_cfa {wrong.mismatch.register}, {actual}`"


def _code_by_code_remedy(name: str) -> str:
    """For the tables that have a code for each instruction of a prologue and of every epilogue."""
    directives = (
        "`.seh_stackalloc`, `.seh_save_regp_x`" if name == CFA else "`.seh_save_reg`, `.seh_save_fregp`"
    )
    return (
        "follow each instruction of the prologue and of every epilogue "
        f"with the one directive that describes it, such as {directives} or `.seh_nop`"
    )


def _windows_remedy(case: Case, wrong: Wrong, name: str, actual: int) -> str:
    if case.abi.link_register:
        return _code_by_code_remedy(name)
    if name == CFA:
        size = actual - case.abi.return_address_size
        return (
            f"`.seh_pushreg` and `.seh_stackalloc` should add up to {size} bytes here; "
            f"after the prologue, {case.abi.stack_pointer} may move only under a `.seh_setframe`"
        )
    height = actual - case.facts.stack_pointers()[wrong.address][1]
    if name in case.cpu.lanes and case.cpu.number(name) in case.cpu.general:
        return (
            f"the directive should be `.seh_pushreg {name}` after its push, "
            f"or `.seh_savereg {name}, {height}`"
        )
    return f"the directive should be `.seh_savexmm {name}, {height}`"
