"""For unwind-info: holds the unwind table against each instruction of a function."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import NamedTuple

from callframe.analysis.facts import Access, Block, Move
from callframe.analysis.state import State
from callframe.analysis.values import LOST, is_precious, lineage
from callframe.arch.effects import Flow
from callframe.rules.case import Case
from callframe.rules.unwind_rows import Mismatch, RowChecker
from callframe.unwind.model import Row, UnwindEntry

_ADDRESS = attrgetter("address")


class Wrong(NamedTuple):
    """An instruction at which the table is wrong."""

    block: Block
    position: int
    row: Row
    mismatch: Mismatch
    mended: bool = False
    """A later row of the same block sets it right."""
    passing: bool = False
    """The code sets it right again within the block, as inline assembly with a push and a pop does."""

    @property
    def address(self) -> int:
        return self.block.addresses[self.position]


def compare_table(case: Case) -> tuple[list[Wrong], set[int]]:
    """Where the table is wrong, and the addresses of the rows that are right somewhere."""
    walk = _Walk(case)
    entry: UnwindEntry | None = None
    rows: Sequence[Row] = ()
    for block in case.facts.blocks:
        start = block.addresses[0]
        if entry is None or not entry.start <= start < entry.end:
            entry = case.code.program.unwind_at(start)
            rows = case.code.rows(entry) if entry and not entry.system_frame else ()
        if rows:
            walk.compare(block, rows)
    return walk.wrong, walk.right_rows


def _row_index(rows: Sequence[Row], address: int) -> int:
    return bisect_right(rows, address, key=_ADDRESS) - 1


class _Walk:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._facts = case.facts
        self._checker = RowChecker(case)
        self._watched = itemgetter(*(number for _, number, _ in self._checker.watched))
        self._verified: dict[int, Row] = {}
        """By the identity of a state, a row that is known to fit it."""
        self.wrong: list[Wrong] = []
        self.right_rows: set[int] = set()

    def compare(self, block: Block, rows: Sequence[Row]) -> None:
        is_plain = self._facts.sp(block.before)[0] is self._facts.cfa
        if not is_plain and (self._is_past_a_final_call(block) or self._is_on_another_stack(block.before)):
            return
        index = _row_index(rows, block.addresses[0])
        row = rows[index]
        has_one_row = index + 1 == len(rows) or rows[index + 1].address > block.addresses[-1]
        if has_one_row and self._is_quiet(block, row) and self._fits(row, block.before):
            self.right_rows.add(row.address)
            self._verified[id(block.after)] = row
        else:
            self._compare_each_instruction(block, rows, index)

    def _is_past_a_final_call(self, block: Block) -> bool:
        """After a call that never returns, a compiler lets any depth run on into code that never does."""
        merged = self._facts.sp(block.before)[0].kind == "merged"
        return merged and self._case.code.compiled and block not in self._facts.leading_to_exits

    def _is_on_another_stack(self, state: State) -> bool:
        base = self._facts.sp(state)[0]
        return base is not self._facts.cfa and lineage(base)[-1].kind == "switched"

    def _fits(self, row: Row, state: State) -> bool:
        return self._verified.get(id(state)) is row or self._checker.mismatch(row, state) is None

    def _cfa_register(self, row: Row) -> int:
        lanes = self._case.cpu.lanes.get(row.cfa.register or "")
        return lanes[0] if lanes else self._facts.stack_pointer

    def _is_quiet(self, block: Block, row: Row) -> bool:
        """Nothing that the row describes changes within the block."""
        for event in block.events:
            if type(event) is Move:
                return False
            if type(event) is Access and event.action != "read" and is_precious(event.value):
                return False
        before, after = block.before.registers, block.after.registers
        if self._watched(before) != self._watched(after):
            for _, number, initial in self._checker.watched:
                if before[number] is not after[number] and initial in (before[number], after[number]):
                    return False
        number = self._cfa_register(row)
        return before[number] == after[number]

    def _compare_each_instruction(self, block: Block, rows: Sequence[Row], index: int) -> None:
        checker = self._checker
        pending: list[Wrong] = []
        for position, (address, instruction, state) in enumerate(self._facts.replay(block)):
            while index + 1 < len(rows) and rows[index + 1].address <= address:
                index += 1
            row = rows[index]
            if instruction.padding or self._is_on_another_stack(state):
                continue
            if mismatch := checker.mismatch(row, state):
                pending.append(Wrong(block, position, row, mismatch))
                continue
            self.right_rows.add(row.address)
            if pending:
                self.wrong += [
                    each._replace(mended=each.row is not row, passing=each.row is row and each.position > 0)
                    for each in pending
                ]
                pending.clear()
        self._compare_during_call(block, rows[index])
        if pending:
            following = rows[_row_index(rows, block.end)]
            mended = following is not rows[index] and checker.mismatch(following, block.after) is None
            self.wrong += [each._replace(mended=mended) for each in pending]

    def _compare_during_call(self, block: Block, row: Row) -> None:
        """An unwinder that comes up from the callee cannot recover a caller-saved register."""
        calls = block.instructions[-1].flow is Flow.CALL
        loses_the_cfa = calls and block.after.registers[self._cfa_register(row)] is LOST
        if loses_the_cfa and (mismatch := self._checker.mismatch(row, block.after)):
            self.wrong.append(Wrong(block, len(block.addresses) - 1, row, mismatch))
