"""Small pieces of English that messages share."""

from __future__ import annotations

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """`1 function`, `2,048 functions`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is none of `known`, with the nearest one or else all of them."""
    from difflib import get_close_matches

    choices = list(known)
    nearest = get_close_matches(name.lower(), choices, n=1)
    advice = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"
    return f"unknown {kind} '{name}'; {advice}"
