"""How the targets of one indirect call were found, as the call graph keeps it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from callframe.stack_use.model import WhyOpen

WHY_OPEN: Mapping[WhyOpen, str] = {
    "outside": "may come from outside the inputs",
    "computed": "may be computed, or point to data",
    "lost": "is read from a place of unknown type",
    "undescribed": "cannot be followed without types, which -g would give",
    "unset": "is never seen to be set",
}


class Resolution(NamedTuple):
    through: tuple[str, ...] = ()
    """The fields, variables or parameters that hold the pointer, as a facts file names them."""
    origins: Mapping[str, tuple[str, ...]] = {}
    """Its targets, or of an open call the likely ones, each with where its address comes from."""
    fitting: frozenset[str] = frozenset()
    """Those that are there only for their signatures."""
    signatures: tuple[str, ...] = ()
    stated: bool = False
    open: WhyOpen | None = None
    miscast: tuple[str, ...] = ()
    """Functions that make signatures no safe guide."""
    guessed: frozenset[str] = frozenset()
    """Targets that may never be called: `fitting`, and what mixed fields lead to an open call."""
