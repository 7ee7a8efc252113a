"""From the outcome of each input to the entries, errors and notes of one report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from callframe.api.outcomes import Checked, Outcome
from callframe.api.plan import Group, some_files
from callframe.api.sources import included_files
from callframe.errors import CallframeError
from callframe.load.go import LEFT_OUT
from callframe.project.comments import is_about_an_idle_comment


class Gathered(NamedTuple):
    checked: list[Checked]
    """One for each pair of file and ABI that has a function."""
    errors: list[CallframeError]
    notes: list[str]


def gather(
    groups: Sequence[Group],
    outcomes: Sequence[Outcome],
    functions: Sequence[str],
    *,
    may_be_idle: bool = False,
) -> Gathered:
    """`outcomes` follow the groups' members. A run with no function fails unless it `may_be_idle`."""
    inputs = [member for group in groups for member in group.members]
    results = list(zip(inputs, outcomes, strict=True))
    checked = [each for each in outcomes if isinstance(each, Checked) and each.report.functions]
    notes = []
    if checked and any(isinstance(each, CallframeError) for each in outcomes):
        included = included_files(results)
        parts = [given for given, each in results if included.excuses(given, each)]
        results = [each for each in results if not any(each[0] is part for part in parts)]
        if parts:
            names = some_files([each.name for each in parts])
            notes.append(f"checked only where other sources include them, and not alone: {names}")
    tried: dict[str, list[Outcome]] = {}
    for given, outcome in results:
        tried.setdefault(given.name, []).append(outcome)
    errors = [
        _with_abi(outcome, given.options.abi, tried[given.name])
        for given, outcome in results
        if isinstance(outcome, CallframeError)
    ]
    idle = [name for name, own in tried.items() if all(map(_is_empty, own))]
    foreign = {
        given.name: note
        for given, each in results
        if isinstance(each, Checked) and _is_empty(each)
        for note in each.report.notes
        if note.endswith(LEFT_OUT)
    }
    if not functions:
        in_vain = not (checked or errors or may_be_idle)
        errors += (
            CallframeError(f"{_why_idle(group, foreign)}, so nothing was checked", group.name)
            for group in groups
            if in_vain or not group.members
        )
        # The members of an archive that hold only data are nothing to remark on.
        members = {given.name for given in inputs if given.data is not None}
        if not in_vain and (named := [name for name in idle if name not in members and name not in foreign]):
            notes.append(f"found no function in {some_files(named)}")
        notes += () if in_vain else (f"{name}: {note}" for name, note in foreign.items())
    elif not errors:
        found = {name for each in checked for name in each.matched}
        errors += (
            CallframeError(f"no function is named '{name}'") for name in functions if name not in found
        )
    return Gathered(_merged(checked), errors, notes)


def _why_idle(group: Group, foreign: Mapping[str, str]) -> str:
    note = next((foreign[each.name] for each in group.members if each.name in foreign), None)
    return f"callframe {note}, and found no others" if note else "no function was found in it"


def _is_empty(outcome: Outcome) -> bool:
    return isinstance(outcome, Checked) and not outcome.report.functions


def _with_abi(error: CallframeError, abi: str | None, alike: Sequence[Outcome]) -> CallframeError:
    """It names the ABI, if the file fares otherwise under another."""
    if abi is None or all(isinstance(each, CallframeError) and each.errors == error.errors for each in alike):
        return error
    return CallframeError.of(each._replace(message=f"{each.message} (for {abi})") for each in error.errors)


def _merged(checked: Sequence[Checked]) -> list[Checked]:
    builds: dict[str, list[Checked]] = {}
    for each in checked:
        builds.setdefault(each.report.path, []).append(each)
    pairs: dict[tuple[str, str, int], Checked] = {}
    for number, each in enumerate(checked):
        report, alike = each.report, builds[each.report.path]
        # A comment that is needed under one ABI is not idle.
        notes = tuple(
            note
            for note in report.notes
            if not is_about_an_idle_comment(note) or all(note in other.report.notes for other in alike)
        )
        each = each._replace(report=replace(report, notes=notes))
        # Two members of an archive may have one name.
        key = (report.path, report.abi, 0 if each.from_source else number)
        pairs[key] = _joined(pairs[key], each) if key in pairs else each
    return list(pairs.values())


def _joined(first: Checked, second: Checked) -> Checked:
    """One source under one ABI, as two targets build it."""
    report = replace(
        first.report,
        functions=tuple(dict.fromkeys([*first.report.functions, *second.report.functions])),
        notes=tuple(dict.fromkeys([*first.report.notes, *second.report.notes])),
    )
    suppressed = list(dict.fromkeys([*first.suppressed, *second.suppressed]))
    return first._replace(report=report, suppressed=suppressed, matched=first.matched | second.matched)
