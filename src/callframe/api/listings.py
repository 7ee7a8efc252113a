"""The frames and code of functions that another command has reported on."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from callframe.analysis import Analysis
from callframe.api.options import Options, prepare
from callframe.errors import CallframeError
from callframe.frame.model import FileFrames
from callframe.frame.recover import Recovery
from callframe.inputs import expand


def listings(
    paths: Sequence[str],
    wanted: Collection[tuple[str | None, int | None]],
    syntax: Literal["att", "intel"] | None,
    options: Options,
) -> Iterator[FileFrames]:
    """`wanted` has the input and the address of each. An input that cannot be read again yields nothing."""
    setup = prepare(options)
    names = {name for name, _ in wanted}
    # Standard input is kept, but a pipe would wait for a second writer.
    lasting = (path for path in paths if path == "-" or os.path.isfile(path) or os.path.isdir(path))
    for member in expand(dict.fromkeys(lasting), setup.build):
        if member.name not in names:
            continue
        try:
            program = member.open()
        except CallframeError:
            continue
        analysis = Analysis(program, setup.settings(program))
        spelling = syntax or (program.source and program.source.syntax) or "att"
        recovery = Recovery(program, analysis, spelling)
        frames = tuple(
            recovery.frame(function.entry, function.name, listing=True)
            for function in analysis.functions()
            if (member.name, program.printed_address(function.entry)) in wanted
        )
        yield FileFrames(member.name, program.abi.name, frames, program.notes, spelling)
