"""What is asked of each input of a check, and what comes back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from callframe.api.options import Setup
from callframe.errors import CallframeError
from callframe.findings import FileReport
from callframe.project.suppression import Suppressed

Steps = Callable[[int, int], None]
"""Is told how many parts of the work are done, and how many there are."""


class CheckRequest(NamedTuple):
    setup: Setup
    rules: tuple[str, ...]
    functions: tuple[str, ...]
    syntax: Literal["att", "intel"] | None
    comments: bool


class Linkage(NamedTuple):
    """How an object meets the others of its run."""

    kind: str = ""
    """Its ABI and format. Empty for what is always judged by itself: a linked file, or a compiler's work."""
    needs: frozenset[str] = frozenset()
    routines: frozenset[str] = frozenset()
    """The code that it defines for others."""
    helpers: frozenset[str] = frozenset()
    """Those of `routines` that the convention may not describe."""
    is_clean: bool = True
    """Nothing was held against it, so it needs no more of its callees than the convention promises."""
    excused: frozenset[str] = frozenset()
    """Those of `routines` that were spared the convention, as only its own code seemed to use them."""


class Checked(NamedTuple):
    report: FileReport
    suppressed: list[Suppressed]
    from_source: bool
    matched: frozenset[str] = frozenset()
    """Those of the requested names that stand for a function here."""
    linkage: Linkage = Linkage()
    flags: tuple[str, ...] = ()
    """All that its source was built with."""
    includes: frozenset[str] | None = None
    """The real paths of what its source includes, where the cache has looked."""


Outcome = Checked | CallframeError
