"""For stale-register: a linker may put a veneer before any branch that it fills in."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Call
from callframe.arch.effects import NONE
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.shared.register_use import next_read


def lost_to_veneers(case: Case) -> Iterator[Problem]:
    """Whatever the callee itself keeps or takes. Once a file is linked, its veneers are in sight."""
    if case.code.program.kind != "object" or not case.abi.veneer_registers:
        return
    for block, call in case.calls:
        summary = call.callee.summary
        if not summary.seen or block.instructions[-1].via != NONE or not _is_relocated(case, call):
            continue
        for name in case.abi.veneer_registers:
            register = case.cpu.number(name)
            if register in summary.reads:
                yield _problem(case, call, name, None)
            elif register in summary.kept and (found := next_read(case, block, register, set())):
                yield _problem(case, call, name, found[1])


def _is_relocated(case: Case, call: Call) -> bool:
    """An assembler settles a branch to a local symbol of the same section by itself."""
    program, entry = case.code.program, call.callee.entry
    if entry is None:
        return False
    return case.code.is_exported(entry) or program.section_at(entry) is not program.section_at(call.address)


def _problem(case: Case, call: Call, name: str, reader: int | None) -> Problem:
    callee = case.callee_name(call)
    marks = [Mark("cause", call.address, f"the linker may put a veneer here, which changes {name}")]
    marks += [] if reader is None else [Mark("exposure", reader, f"uses {name}")]
    when = f"is passed to {callee}" if reader is None else f"is used after the call to {callee}"
    remedy = f"use another register than {' or '.join(case.abi.veneer_registers)}"
    return Problem(name, f"{name} {when}, but a linker's veneer need not preserve it", remedy, marks)
