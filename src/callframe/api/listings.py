"""The frames and code of functions that another command has reported on."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal

from callframe.analysis import Analysis
from callframe.api.check_report import CheckReport
from callframe.api.options import Options, Setup, prepare
from callframe.api.plan import plan_for
from callframe.errors import CallframeError
from callframe.frame.model import FileFrames
from callframe.frame.recover import Recovery
from callframe.inputs import Input, expand
from callframe.load.program import Program

_FEW = 100


def listings(
    paths: Sequence[str],
    wanted: Iterable[tuple[str | None, int | None, str]],
    syntax: Literal["att", "intel"] | None,
    options: Options,
    jobs: int = 1,
) -> Iterator[FileFrames]:
    """`wanted` has the input, address and name of each. What cannot be read again yields nothing."""
    setup = prepare(options)
    # Standard input is kept, but a pipe would wait for a second writer.
    lasting = (path for path in paths if path == "-" or os.path.isfile(path) or os.path.isdir(path))
    return _listings_of(expand(dict.fromkeys(lasting), setup.build), wanted, syntax, setup, jobs)


def check_listings(
    paths: Sequence[str],
    report: CheckReport,
    syntax: Literal["att", "intel"] | None,
    options: Options,
    jobs: int = 1,
) -> Iterator[FileFrames]:
    """Those of a check of `paths`, with each file built as its targets say."""
    setup = prepare(options)
    lasting = [path for path in paths if path == "-" or os.path.isfile(path) or os.path.isdir(path)]
    if report.files and (lasting or not paths):
        inputs = plan_for(lasting, None, setup, options.get("abi")).inputs
        wanted = [(file.path, each.address, each.name) for file in report.files for each in file.functions]
        yield from _listings_of(inputs, wanted, syntax, setup, jobs)


def _listings_of(
    inputs: Iterable[Input],
    wanted: Iterable[tuple[str | None, int | None, str]],
    syntax: Literal["att", "intel"] | None,
    setup: Setup,
    jobs: int = 1,
) -> Iterator[FileFrames]:
    by_input: dict[str | None, list[tuple[int | None, str]]] = defaultdict(list)
    for path, address, name in wanted:
        by_input[path].append((address, name))
    for member in inputs:
        if member.name not in by_input:
            continue
        try:
            program = member.open()
        except CallframeError:
            continue
        analysis = Analysis(program, setup._replace(build=member.options).settings(program))
        recovery = Recovery(program, analysis, syntax)
        own = by_input[member.name]
        if entries := _entries_by_name(program, analysis, own):
            frames = tuple(recovery.frame(entry, name, listing=True) for entry, name in entries.items())
        else:
            frames = recovery.survey(listing=True, jobs=jobs, only={address for address, _ in own})
        yield FileFrames(member.name, program.abi.name, frames, program.notes, recovery.syntax)


def _entries_by_name(
    program: Program, analysis: Analysis, wanted: Collection[tuple[int | None, str]]
) -> dict[int, str] | None:
    """Where they are few and all are found so, that spares analysing the others."""
    if len(wanted) > _FEW:
        return None
    named = {
        entry: name
        for address, name in wanted
        for entry in analysis.find(name)
        if program.printed_address(entry) == address
    }
    return named if len(named) == len(wanted) else None
