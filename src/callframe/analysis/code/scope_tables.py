"""The scope tables of 32-bit Windows structured exception handling, which no header points to.

A function with `__try` pushes the address of its table. Each record is three words: the enclosing level,
a filter and a handler. With no filter, the handler is a `__finally` block. Filters and such blocks are called
with the frame pointer of their function; an `__except` handler resumes the function itself.

A C++ function has a record that begins with a magic number, and leads to its clean-ups and catch blocks.
Those too are called with its frame pointer, and need preserve nothing.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice, takewhile
from typing import NamedTuple

from callframe.load.program import Program

_WORD = 4
_RECORD = 3 * _WORD
_HEADERS = {-1: 0, -2: 4 * _WORD}
"""By the level that stands for "none", the bytes before the first record."""
_FUNCTION_INFO = re.compile(rb"[\x20-\x22]\x05\x93\x19")
_MOST_STATES = 4096


class ScopeTables(NamedTuple):
    handlers: dict[int, list[int]]
    """By the address of a table, its `__except` handlers."""
    funclets: set[int]


def _cpp_funclets(
    program: Program, code_addresses: dict[int, int], word: Callable[[int], int | None]
) -> Iterator[int]:
    def records(place: int, words: int) -> range:
        """`place` holds a count, and then the address of so many records."""
        count, start = word(place) or 0, (word(place + _WORD) or 0) % (1 << 32)
        return range(start, start + count * words * _WORD if count < _MOST_STATES else start, words * _WORD)

    for section in program.sections:
        for match in () if section.writable else _FUNCTION_INFO.finditer(section.data):
            info = section.address + match.start()
            actions = [state + _WORD for state in records(info + _WORD, 2)]
            attempts = takewhile(lambda each: word(each + 3 * _WORD), records(info + 3 * _WORD, 5))
            catches = (each + 3 * _WORD for attempt in attempts for each in records(attempt + 3 * _WORD, 4))
            places = chain(actions, islice(catches, _MOST_STATES))
            yield from (code_addresses[place] for place in places if place in code_addresses)


def read_scope_tables(program: Program, code_addresses: dict[int, int]) -> ScopeTables:
    """`code_addresses` has each place that holds the address of code."""
    found = ScopeTables({}, set())
    if not program.abi.exceptions_on_stack:
        return found

    def word(address: int) -> int | None:
        section = program.section_at(address)
        if section is None or section.writable:
            return None
        offset = address - section.address
        return int.from_bytes(section.data[offset : offset + _WORD], "little", signed=True)

    found.funclets.update(_cpp_funclets(program, code_addresses, word))
    referenced = set(program.pointers.values())
    done: set[int] = set()
    for place in sorted(code_addresses):
        record = place - 2 * _WORD
        none = word(record)
        if place in done or none not in _HEADERS or none is None:
            continue
        table = record - _HEADERS[none]
        if program.position_independent and table not in referenced:
            continue
        count = 0
        while record + 2 * _WORD in code_addresses and (word(record) == none or word(record) in range(count)):
            handler, test = code_addresses[record + 2 * _WORD], code_addresses.get(record + _WORD)
            if test is None and word(record + _WORD) != 0:
                break
            found.funclets.add(handler if test is None else test)
            found.handlers.setdefault(table, []).extend([] if test is None else [handler])
            done.add(record + 2 * _WORD)
            record, count = record + _RECORD, count + 1
            if record in referenced:
                break
    return found
