"""Flows that only a cast between structs can explain."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from callframe.stack_use.graph import Node
from callframe.stack_use.pointers.cells import Cell, Function
from callframe.stack_use.pointers.memory import Memory
from callframe.stack_use.pointers.types import Type


def akin(records: Iterable[Type], name: str) -> set[str]:
    """The fields whose bytes may end up in this one: by a copy of one struct over another, which keeps the
    offset, or of one pointer into another that is declared alike."""
    fields = [(record, at, each) for record in list(records) for at, each in record.callbacks]
    own = [(record, each) for record, _, each in fields if each.name == name]
    spellings, holders = {each.type.spelling for _, each in own}, {record for record, _ in own}
    return {name} | {
        each.name
        for _, at, each in fields
        if each.type.spelling in spellings
        or any(one.name == name for record in holders for one in record.fields_at(at))
    }


def pass_on_stranded(
    memory: Memory,
    records: Iterable[Type],
    is_stranded: Callable[[Node], bool],
    fits_a_call: Callable[[Node], bool],
) -> None:
    """A function that is stored in a field and reaches no call may be read as a field of another struct.

    That is one which a cast is seen to lay on it or, if the function fits no call, any at the same offset.
    """
    columns: dict[int, dict[Cell, None]] = {}
    for at, place in (each for record in list(records) for each in record.callbacks):
        if memory.has_field(place):
            columns.setdefault(at, {})[memory.field(place)] = None
    moves = [
        (to, item)
        for column in columns.values()
        for cell in column
        for item in cell.items
        if isinstance(item, Function) and is_stranded(item.node)
        for to in (*memory.misfits.get(cell, ()), *(() if fits_a_call(item.node) else column))
    ]
    for to, item in moves:
        to.add(item)
