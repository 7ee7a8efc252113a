"""Holds the recovered stack pointer against the rows of unwind tables, without the `unwind-info` rule."""

from bisect import bisect_right
from collections import Counter
from functools import cache, partial

from callframe.analysis import Analysis
from callframe.analysis.domain.facts import Call, Facts
from callframe.load.program import Program
from callframe.unwind.model import RETURN_ADDRESS, Row, UnwindEntry


class _Tables:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._rows = cache(self._decode)

    def _decode(self, address: int) -> tuple[list[int], list[Row]]:
        entry = self._program.unwind_at(address)
        rows = list(entry.rows()) if entry else []
        return [row.address for row in rows], rows

    def depth(self, address: int, *, is_call: bool) -> int | None:
        """From the CFA to sp, where a table states that."""
        entry = self._program.unwind_at(address)
        if entry is None or entry.system_frame or not (is_call or _is_described(entry, address)):
            return None
        starts, rows = self._rows(entry.start)
        row = rows[bisect_right(starts, address) - 1]
        from_sp = (row.cfa.kind, row.cfa.register) == ("value", self._program.abi.stack_pointer)
        return row.cfa.offset if from_sp and row.saved[RETURN_ADDRESS].kind != "undefined" else None


def _is_described(entry: UnwindEntry, address: int) -> bool:
    """Where a table leaves epilogs out, only their bytes tell them from the body."""
    if entry.holds == "outside-epilogues":
        return address <= (entry.prologue_end or 0)
    return entry.holds == "everywhere"


def _compare(tables: _Tables, facts: Facts) -> tuple[str, ...]:
    calls = {call.address for call in facts.events(Call) if not call.tail}
    padding = {
        address
        for block in facts.blocks
        for address, instruction in zip(block.addresses, block.instructions, strict=True)
        if instruction.padding
    }
    agrees = {
        address: base is facts.cfa and offset == -depth
        for address, (base, offset) in facts.stack_pointers().items()
        if address not in padding and (depth := tables.depth(address, is_call=address in calls)) is not None
    }
    outcomes = {
        "compared": True,
        "at calls": all(agrees.get(address, True) for address in calls),
        "everywhere": all(agrees.values()),
    }
    return tuple(name for name, holds in outcomes.items() if holds and agrees)


def agreement(program: Program, jobs: int) -> Counter[str]:
    """How many functions were `compared`, and how many agree `at calls` and `everywhere`."""
    found, outcomes = Analysis(program).survey(partial(_compare, _Tables(program)), jobs)
    return Counter(name for function in found.functions for name in outcomes[function.entry])
