"""Lets notebooks display a result as its figure."""

from __future__ import annotations


class Drawable:
    """A result that `callframe.svg` can draw."""

    __slots__ = ()

    def _repr_svg_(self) -> str:
        # The one import that runs from a result up to its report, so it waits until a notebook asks.
        from callframe.report.drawing import svg

        return svg(self)
