"""For unwind-info: holds the unwind table against each instruction of a function."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import NamedTuple

from callframe.analysis.domain.facts import Access, Block, Move
from callframe.analysis.domain.state import State
from callframe.analysis.domain.values import CLOBBERED, lineage, must_be_restored
from callframe.arch.effects import Flow
from callframe.rules.shared.case import Case
from callframe.rules.unwind_info.rows import Mismatch, RowChecker
from callframe.unwind.model import RETURN_ADDRESS, Row, UnwindEntry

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
    walk, code = _TableWalk(case), case.code
    rows: Sequence[Row] = ()
    index = low = high = entry_end = 0
    """The row at `index` holds from `low` to `high`. Blocks come by address, and most share it."""
    for block in case.facts.blocks:
        start = block.addresses[0]
        if not low <= start < high:
            if not rows or not rows[0].address <= start < entry_end:
                entry = code.program.unwind_at(start)
                rows, entry_end = (
                    (code.rows(entry), entry.end) if entry and _is_comparable(case, entry) else ((), 0)
                )
            if not rows:
                low = high = 0
                continue
            index = _row_index(rows, start)
            low, high = rows[index].address, rows[index + 1].address if index + 1 < len(rows) else entry_end
        walk.compare(block, rows, index, has_one_row=block.addresses[-1] < high)
    return walk.wrong, walk.right_rows


def _is_comparable(case: Case, entry: UnwindEntry) -> bool:
    """The table of a routine that works on its caller's frame cannot fit every caller."""
    if entry.system_frame:
        return False
    is_own = entry.start == case.facts.entry
    if (
        case.abi.return_address_size
        or entry.parent is not None
        or not (is_own or entry.start in case.code.starts)
    ):
        return True
    summary = case.analysis.summary(entry.start)
    return (
        not (summary.irregular or (summary.seen and summary.pops))
        or case.code.author(entry.start) == "person"
    )


def _row_index(rows: Sequence[Row], address: int) -> int:
    return bisect_right(rows, address, key=_ADDRESS) - 1


class _TableWalk:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._facts = case.facts
        self._sp = case.facts.stack_pointer
        self._lanes = case.cpu.lanes
        self._may_switch = any(move.after[0] is not case.facts.cfa for move in case.facts.events(Move))
        self._checker = RowChecker(case)
        self._watched = itemgetter(*(number for _, number, _ in self._checker.watched))
        self._verified: dict[int, Row] = {}
        """By the identity of a state, a row that is known to fit it."""
        self.wrong: list[Wrong] = []
        self.right_rows: set[int] = set()

    def compare(self, block: Block, rows: Sequence[Row], index: int, *, has_one_row: bool) -> None:
        before, row = block.before, rows[index]
        sp = before.registers[self._sp]
        is_plain = type(sp) is tuple and sp[0] is self._facts.cfa
        if not is_plain and (self._is_past_a_final_call(block) or self._is_on_another_stack(before)):
            return
        calm = 0 if has_one_row else rows[_row_index(rows, block.addresses[-1])].address
        for event in block.events:
            if type(event) is Move or (
                type(event) is Access and event.action != "read" and must_be_restored(event.value)
            ):
                calm = max(calm, event.address + 1)
        if (
            not calm
            and self._keeps_registers(before, block.after, row)
            and (self._verified.get(id(before)) is row or self._checker.mismatch(row, before) is None)
        ):
            self.right_rows.add(row.address)
            self._verified[id(block.after)] = row
        else:
            self._compare_each_instruction(block, rows, index, calm)

    def _is_past_a_final_call(self, block: Block) -> bool:
        """After a call that never returns, a compiler lets any depth run on into code that never does."""
        merged = self._facts.sp(block.before)[0].kind == "merged"
        return merged and block not in self._facts.leading_to_exits and self._case.grants("shared-dead-end")

    def _is_on_another_stack(self, state: State) -> bool:
        base = self._facts.sp(state)[0]
        return base is not self._facts.cfa and lineage(base)[-1].kind == "switched"

    def _cfa_register(self, row: Row) -> int:
        lanes = self._lanes.get(row.cfa.register or "")
        return lanes[0] if lanes else self._sp

    def _keeps_registers(self, first: State, last: State, row: Row) -> bool:
        """Those that the row describes are as they were."""
        before, after = first.registers, last.registers
        if self._watched(before) != self._watched(after):
            for _, number, initial in self._checker.watched:
                if before[number] is not after[number] and initial in (before[number], after[number]):
                    return False
        number = self._cfa_register(row)
        return before[number] == after[number]

    def _compare_each_instruction(self, block: Block, rows: Sequence[Row], index: int, calm: int) -> None:
        """From the address `calm` on, there is no new row, save or change of sp."""
        checker = self._checker
        pending: list[Wrong] = []
        for position, (address, instruction, state) in enumerate(self._facts.replay(block)):
            while index + 1 < len(rows) and rows[index + 1].address <= address:
                index += 1
            row = rows[index]
            if instruction.padding or (self._may_switch and self._is_on_another_stack(state)):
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
            if calm <= address and self._keeps_registers(state, block.after, row):
                return
        self._compare_during_call(block, rows[index])
        if pending:
            following = rows[_row_index(rows, block.end)]
            mended = following is not rows[index] and checker.mismatch(following, block.after) is None
            self.wrong += [each._replace(mended=mended) for each in pending]

    def _compare_during_call(self, block: Block, row: Row) -> None:
        """An unwinder that comes up from the callee cannot recover a caller-saved register."""
        if block.instructions[-1].flow is not Flow.CALL:
            return
        loses_the_cfa = block.after.registers[self._cfa_register(row)] is CLOBBERED
        is_in_register = row.saved[RETURN_ADDRESS].kind == "value"
        mismatch = self._checker.mismatch(row, block.after) if loses_the_cfa or is_in_register else None
        if mismatch and (loses_the_cfa or mismatch.subject == RETURN_ADDRESS):
            self.wrong.append(Wrong(block, len(block.addresses) - 1, row, mismatch))
