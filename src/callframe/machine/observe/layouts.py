"""The rows of one call's frame: from the analysis where it knows them, and else from what the call stored."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from callframe.abi import Abi
from callframe.frame.model import Frame, Slot
from callframe.load.program import Program
from callframe.machine.guest.instruction import StackAccess
from callframe.machine.guest.processor import Processor
from callframe.machine.recording import SlotRow, Style

FrameFinder = Callable[[Program, int, str], Frame]
"""The frame of the function at this address of this input, given its name."""


def _label(slot: Slot) -> str:
    if slot.kind == "saved-register":
        return f"saved {slot.register}"
    if slot.kind == "register-save-area":
        return f"{slot.register} for va_arg" if slot.register else "register save area"
    if slot.kind == "home":
        return f"home of {slot.name or slot.register}"
    return slot.name or slot.kind.replace("-", " ")


def _unit(size: int, otherwise: int) -> int:
    return size if size in (1, 2, 4, 8) else otherwise


def _style(slot: Slot, cpu: Processor) -> tuple[Style, int]:
    """Also the size of each number. A struct is shown as ints."""
    element, *lengths = re.split(r" ?\[", re.sub(r"\b(const|volatile) ", "", slot.type or ""))
    if slot.kind == "return-address":
        return "code", cpu.abi.word
    if element == "char" and lengths:
        return "text", 1
    if element in ("float", "double") or slot.register in cpu.floats:
        return "real", 4 if element == "float" else _unit(slot.size, 8)
    count = math.prod(int(length[:-1]) for length in lengths if length[:-1].isdecimal())
    return "word", _unit(slot.size // max(count, 1), 4 if slot.type else cpu.abi.word)


def static_rows(
    frame: Frame, bases: Mapping[str, int], cpu: Processor, describe: Callable[[SlotRow, Slot], SlotRow]
) -> Iterator[SlotRow]:
    """`bases` has the offset from the CFA that each realignment or alloca really gave."""
    for slot in frame.slots:
        if slot.base is None or slot.base in bases:
            offset = slot.offset + bases.get(slot.base or "", 0)
            pushed = slot.kind == "return-address" and not (slot.register or slot.note)
            row = SlotRow(offset, slot.size, slot.kind, _label(slot), *_style(slot, cpu), slot.red_zone)
            yield describe(row._replace(given=pushed or slot.kind == "stack-argument"), slot)


def stored_row(
    offset: int, store: StackAccess, abi: Abi, *, real: bool, untouched: bool, below: bool
) -> SlotRow:
    """`untouched` says that the register still had its value from entry."""
    register = store.register
    label = f"stored {register}" if register not in (None, "zero") else "local"
    row = SlotRow(offset, store.size, "local", label, "real" if real else "word", _unit(store.size, 8), below)
    if untouched and register == abi.link_register:
        return row._replace(kind="return-address", label="return address", style="code")
    if untouched and register in dict(abi.preserved):
        return row._replace(kind="saved-register", label=f"saved {register}")
    return row


def merged(
    known: Iterable[SlotRow], stored: Mapping[int, SlotRow], lowest: int, abi: Abi, *, pushed: bool
) -> tuple[SlotRow, ...]:
    """From high addresses to low, with no gap between the CFA and `lowest`, its least sp.

    `pushed` says that the call left its return address on the stack.
    """
    rows: list[SlotRow] = []
    padding: list[SlotRow] = []
    for row in known:
        store = stored.get(row.offset)
        anonymous = row.label == "local" and store is not None and store.size == row.size
        if row.kind == "padding":
            padding.append(row)
        else:
            rows.append(row._replace(label=store.label, style=store.style) if anonymous and store else row)
    link = (
        [SlotRow(-abi.word, abi.word, "return-address", "return address", "code", abi.word, given=True)]
        if pushed
        else []
    )
    for row in (*link, *stored.values(), *padding):
        if is_clear_of(row, rows):
            rows.append(row)
    filled, edge = [], 0
    for row in sorted(rows, reverse=True):
        filled += [*_gap(max(row.offset + row.size, lowest), edge, abi.word), row]
        edge = min(edge, row.offset)
    return (*filled, *_gap(lowest, edge, abi.word))


def is_clear_of(row: SlotRow, others: Iterable[SlotRow]) -> bool:
    return all(
        row.offset >= each.offset + each.size or each.offset >= row.offset + row.size for each in others
    )


def _gap(start: int, end: int, word: int) -> list[SlotRow]:
    size = end - start
    return (
        [SlotRow(start, size, "padding", "", "word", _unit(size, word) if size < word else word)]
        if size > 0
        else []
    )
