"""Small pieces of English that messages and options share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

_SIZE = r"(0x[0-9a-f]{1,16}|[0-9]{1,3}(?:,[0-9]{3}){1,5}|[0-9](?:_?[0-9]){0,20})\s*(?:([kmg])i?)?b?"


def counted(number: int, noun: str) -> str:
    """`1 function`, `2,048 functions`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def read_size(text: str) -> int | None:
    """Bytes, as reports and linker scripts write them: `1024`, `1,024`, `0x400`, `1K`, `8 MiB`."""
    found = re.fullmatch(_SIZE, text.strip().lower())
    if found is None:
        return None
    number = int(found[1].replace(",", ""), 16 if found[1].startswith("0x") else 10)
    return number << 10 * " kmg".index(found[2] or " ")


def listed(names: Iterable[str]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def register_list(names: Iterable[str]) -> str:
    """Three or more that count upwards become a range: `rbx, rbp, r12-r15`."""

    def run_of(item: tuple[int, str]) -> object:
        numbered = re.fullmatch(r"(\D+)(\d+)", item[1])
        return (numbered[1], int(numbered[2]) - item[0]) if numbered else item

    runs = [[name for _, name in run] for _, run in groupby(enumerate(names), run_of)]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(run) for run in runs)


def in_registers(names: Sequence[str]) -> list[str]:
    """Phrases to join with `and`: one for each of two registers, or one for all of more."""
    return [f"in {register_list(names)}"] if len(names) > 2 else [f"in {name}" for name in names]


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is none of `known`, with the nearest one or else all of them."""
    from difflib import get_close_matches

    choices = list(known)
    nearest = get_close_matches(name.lower(), choices, n=1)
    advice = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"
    return f"unknown {kind} '{name}'; {advice}"


def word_aligned_note(alignment: int) -> str:
    return (
        f"sp is kept a multiple of a word, which is enough for the simulator; real systems want {alignment}"
    )
