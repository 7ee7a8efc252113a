"""The table of the C functions that the runtime serves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from callframe.machine.guest.image import Routine

_Body = TypeVar("_Body", bound=Callable[..., Any])


ROUTINES: dict[str, Routine] = {}


def serves(names: str, shape: str) -> Callable[[_Body], _Body]:
    """Makes the decorated function the body of each of these C functions."""

    def register(body: _Body) -> _Body:
        ROUTINES.update(dict.fromkeys(names.split(), Routine(body, shape)))
        return body

    return register
