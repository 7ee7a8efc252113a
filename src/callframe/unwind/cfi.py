"""Runs call frame instructions (DWARF 5, section 6.4.2) to make rows."""

from __future__ import annotations

from typing import NamedTuple

from callframe.unwind.expressions import OPAQUE, evaluate
from callframe.unwind.memory import Cursor, corrupt
from callframe.unwind.model import RETURN_ADDRESS, Location, Row
from callframe.unwind.pointers import read_pointer
from callframe.unwind.registers import dwarf_register

_ADVANCE_LOC, _OFFSET, _RESTORE = 0x40, 0x80, 0xC0
_NOP, _SET_LOC, _ADVANCE_LOC1, _ADVANCE_LOC2, _ADVANCE_LOC4, _OFFSET_EXTENDED, _RESTORE_EXTENDED = range(7)
_UNDEFINED, _SAME_VALUE, _REGISTER, _REMEMBER_STATE, _RESTORE_STATE = range(0x07, 0x0C)
_DEF_CFA, _DEF_CFA_REGISTER, _DEF_CFA_OFFSET, _DEF_CFA_EXPRESSION, _EXPRESSION = range(0x0C, 0x11)
_OFFSET_EXTENDED_SF, _DEF_CFA_SF, _DEF_CFA_OFFSET_SF, _VAL_OFFSET, _VAL_OFFSET_SF = range(0x11, 0x16)
_VAL_EXPRESSION, _GNU_ARGS_SIZE, _GNU_NEGATIVE_OFFSET_EXTENDED = 0x16, 0x2E, 0x2F
_NEGATE_RA_STATE_WITH_PC, _NEGATE_RA_STATE = 0x2C, 0x2D

_NOWHERE = Location("undefined")
_MOST_COLUMNS = 256
_LONGEST_PLT = 1 << 18


class Cie(NamedTuple):
    """What a group of FDEs has in common."""

    cpu: str
    word: int
    code_alignment: int
    data_alignment: int
    return_column: int
    address_encoding: int
    lsda_encoding: int
    augmented: bool
    signal_frame: bool
    instructions: Cursor


class _Machine:
    """`saved` is replaced and never changed, so that rows and remembered states can share it."""

    def __init__(self, cie: Cie, start: int, end: int) -> None:
        self.cie = cie
        self.address = start
        self.end = end
        self.cfa_register: str | None = None
        self.cfa_offset = 0
        self.cfa_expression: bytes | None = None
        self.unsaved = {RETURN_ADDRESS: Location("value", dwarf_register(cie.cpu, cie.return_column))}
        self.saved = self.initial = self.unsaved
        self.pushed_arguments = 0
        self.signed = False
        self.remembered: list[tuple[str | None, int, bytes | None, dict[str, Location], bool]] = []
        self.rows: list[Row] = []

    def run(self, cursor: Cursor) -> None:
        cie = self.cie
        while cursor.position < cursor.end:
            code = cursor.byte()
            if code >= _RESTORE:
                self._reset(code - _RESTORE, self.initial)
            elif code >= _OFFSET:
                self._set(code - _OFFSET, Location("at", None, cursor.uleb() * cie.data_alignment))
            elif code >= _ADVANCE_LOC:
                self.advance(self.address + (code - _ADVANCE_LOC) * cie.code_alignment)
            elif code == _DEF_CFA_OFFSET:
                self.cfa_offset = cursor.uleb()
            elif _ADVANCE_LOC1 <= code <= _ADVANCE_LOC4:
                self.advance(self.address + cursor.unsigned(1 << code - _ADVANCE_LOC1) * cie.code_alignment)
            elif code != _NOP:
                self._extended(code, cursor)

    def _extended(self, code: int, cursor: Cursor) -> None:
        cie = self.cie
        if code == _REMEMBER_STATE:
            cfa = self.cfa_register, self.cfa_offset, self.cfa_expression
            self.remembered.append((*cfa, self.saved, self.signed))
        elif code == _RESTORE_STATE:
            if not self.remembered:
                raise corrupt("an unwind entry restores a state that it never remembered")
            state = self.remembered.pop()
            self.cfa_register, self.cfa_offset, self.cfa_expression, self.saved, self.signed = state
        elif code in (_DEF_CFA, _DEF_CFA_SF, _DEF_CFA_REGISTER):
            self.cfa_register, self.cfa_expression = dwarf_register(cie.cpu, cursor.uleb()), None
            if code != _DEF_CFA_REGISTER:
                self.cfa_offset = cursor.uleb() if code == _DEF_CFA else cursor.sleb() * cie.data_alignment
        elif code == _DEF_CFA_OFFSET_SF:
            self.cfa_offset = cursor.sleb() * cie.data_alignment
        elif code == _DEF_CFA_EXPRESSION:
            self.cfa_expression = cursor.take(cursor.uleb())
        elif code == _GNU_ARGS_SIZE:
            self.pushed_arguments = cursor.uleb()
        elif code in (_NEGATE_RA_STATE, _NEGATE_RA_STATE_WITH_PC):
            self.signed = not self.signed
        elif code == _SET_LOC:
            self.advance(read_pointer(cursor, cie.address_encoding, cie.word))
        elif code in (_RESTORE_EXTENDED, _SAME_VALUE):
            self._reset(cursor.uleb(), self.unsaved if code == _SAME_VALUE else self.initial)
        else:
            self._set(cursor.uleb(), self._rule(code, cursor))

    def _rule(self, code: int, cursor: Cursor) -> Location:
        cie = self.cie
        if code == _UNDEFINED:
            return _NOWHERE
        if code == _REGISTER:
            return Location("value", dwarf_register(cie.cpu, cursor.uleb()))
        if code in (_EXPRESSION, _VAL_EXPRESSION):
            return evaluate(
                cursor.take(cursor.uleb()), cie.cpu, from_cfa=True, is_address=code == _EXPRESSION
            )
        if code in (_OFFSET_EXTENDED, _VAL_OFFSET):
            factor = cursor.uleb()
        elif code in (_OFFSET_EXTENDED_SF, _VAL_OFFSET_SF):
            factor = cursor.sleb()
        elif code == _GNU_NEGATIVE_OFFSET_EXTENDED:
            factor = -cursor.uleb()
        else:
            raise corrupt(f"an unwind entry holds the unknown instruction {code:#x}")
        kind = code in (_VAL_OFFSET, _VAL_OFFSET_SF)
        return Location("value" if kind else "at", None, factor * cie.data_alignment)

    def _key(self, column: int) -> str:
        return RETURN_ADDRESS if column == self.cie.return_column else dwarf_register(self.cie.cpu, column)

    def _set(self, column: int, location: Location) -> None:
        if len(self.saved) > _MOST_COLUMNS:
            raise corrupt("an unwind entry saves more registers than there are")
        self.saved = {**self.saved, self._key(column): location}

    def _reset(self, column: int, rules: dict[str, Location]) -> None:
        key = self._key(column)
        if key in rules:
            self._set(column, rules[key])
        elif key in self.saved:
            self.saved = dict(self.saved)
            del self.saved[key]

    def advance(self, address: int) -> None:
        """Closes the row that holds up to `address`."""
        if address < self.address:
            raise corrupt("an unwind entry runs backwards")
        stop = min(address, self.end)
        if self.address < stop:
            if self.cfa_expression is not None:
                self._add_computed_rows(self.cfa_expression, stop)
            else:
                cfa = Location("value", self.cfa_register, self.cfa_offset) if self.cfa_register else _NOWHERE
                self.rows.append(Row(self.address, cfa, self.saved, self.pushed_arguments, self.signed))
        self.address = address

    def _add_computed_rows(self, expression: bytes, stop: int) -> None:
        """A PLT has one rule for all its entries, which tells from the pc whether the push has run."""
        cpu = self.cie.cpu
        reads_pc = evaluate(expression, cpu) == OPAQUE != evaluate(expression, cpu, pc=self.address)
        if reads_pc and stop - (self.rows[0].address if self.rows else self.address) <= _LONGEST_PLT:
            rules = [(pc, evaluate(expression, cpu, pc=pc)) for pc in range(self.address, stop)]
        else:
            rules = [(self.address, evaluate(expression, cpu))]
        previous = None
        for pc, cfa in rules:
            if cfa != previous:
                self.rows.append(Row(pc, cfa, self.saved, self.pushed_arguments, self.signed))
            previous = cfa


def run_instructions(cie: Cie, instructions: Cursor, start: int, end: int) -> list[Row]:
    machine = _Machine(cie, start, end)
    machine.run(cie.instructions.rest())
    machine.initial = machine.saved
    machine.run(instructions)
    machine.advance(max(end, machine.address))
    return machine.rows
