"""Which sources of a run include which files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from callframe.api.outcomes import Checked, Outcome
from callframe.inputs import Input
from callframe.toolchain.include_scan import IncludeScanner


class Included(NamedTuple):
    abis: dict[str, set[str | None]]
    """By real path: the ABIs that were stated for the sources which include it."""

    def excuses(self, given: Input, outcome: Outcome) -> bool:
        """Its text does not build alone, and it is checked, for its ABI, as a part of another source."""
        if isinstance(outcome, Checked) or outcome.line is None:  # A limit or a crash names no line.
            return False
        abis = self.abis.get(os.path.realpath(given.name), ()) if is_file(given) else ()
        return bool(abis) and (given.options.abi is None or given.options.abi in abis)


def included_files(results: Iterable[tuple[Input, Outcome]]) -> Included:
    """What the sources that could be checked include."""
    scanner = IncludeScanner()
    abis: dict[str, set[str | None]] = {}
    for given, outcome in results:
        if (
            isinstance(outcome, Checked)
            and outcome.from_source
            and outcome.report.functions
            and is_file(given)
        ):
            paths: Iterable[str] | None = outcome.includes
            if paths is None:
                paths = scanner.scan(given.name, (*given.options.flags, *outcome.flags)).files
            for path in paths:
                abis.setdefault(path, set()).add(given.options.abi)
    return Included(abis)


def is_file(given: Input) -> bool:
    return given.error is None and given.text is None and given.data is None
