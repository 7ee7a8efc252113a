"""A function of the runtime: Python code behind an address that the guest can call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

_Body = TypeVar("_Body", bound=Callable[..., Any])


class Routine(NamedTuple):
    body: Callable[..., Any]
    """It takes the host and then the named arguments."""
    shape: str | None
    """As for `scalars.prototype_of`. None for a helper that handles the registers itself."""
    pops: int = 0
    link: str | None = None


ROUTINES: dict[str, Routine] = {}


def serves(names: str, shape: str) -> Callable[[_Body], _Body]:
    """Makes the decorated function the body of each of these C functions."""

    def register(body: _Body) -> _Body:
        ROUTINES.update(dict.fromkeys(names.split(), Routine(body, shape)))
        return body

    return register
