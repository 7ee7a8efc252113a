"""The `[[target]]` tables of a configuration: which files are built, for which ABIs and with which flags."""

from __future__ import annotations

import os
from typing import NamedTuple


class Target(NamedTuple):
    folder: str
    """The configuration's, from which the patterns count."""
    line: int | None
    paths: tuple[str, ...]
    exclude: tuple[str, ...] = ()
    abis: tuple[str, ...] = ()
    """With none, the ABI is chosen as for any other input."""
    flags: tuple[str, ...] = ()
    """With their paths counted from the current folder."""

    def matches(self, pattern: str) -> list[str]:
        """The files and folders that a pattern stands for. A name with brackets may be meant as it is."""
        from glob import glob

        if os.path.lexists(os.path.join(self.folder, pattern)):
            found = [pattern]
        else:
            found = sorted(glob(pattern, root_dir=self.folder or None, recursive=True))
        return [os.path.normpath(os.path.join(self.folder, each)) for each in found]
