"""Lets notebooks display a result as its figure."""

from __future__ import annotations

TYPE_CHECKING = False  # As in `cli`, which this is imported before.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import ClassVar


class Drawable:
    """A result that `callframe.svg` can draw."""

    __slots__ = ()

    draw: ClassVar[Callable[[Drawable], str]]
    """Set by the package, since results lie below the code that draws them."""

    def _repr_svg_(self) -> str | None:
        return Drawable.draw(self)
