"""`callframe.check`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, Unpack

from callframe.abi import find_abi
from callframe.api.batch import Checked, CheckRequest, check_inputs
from callframe.api.check_report import CheckReport
from callframe.api.failures import as_file_errors, failure_of
from callframe.api.options import Options, Progress, StrPath, prepare, require_syntax, strings
from callframe.errors import CallframeError
from callframe.findings import FileReport
from callframe.inputs import STDIN, Input, expand, text_input
from callframe.project.selection import RuleChoice, choose_rules, chosen_rules
from callframe.rules.engine.catalog import RULES
from callframe.toolchain.options import BuildOptions
from callframe.wording import counted


def check(
    paths: StrPath | Iterable[StrPath] = (),
    *,
    text: str | None = None,
    functions: Iterable[str] = (),
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    strict: bool | None = None,
    baseline: StrPath | None = None,
    write_baseline: StrPath | None = None,
    suppressions: bool = True,
    syntax: Literal["att", "intel"] | None = None,
    jobs: int = 1,
    keep_going: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> CheckReport:
    """Check that every function keeps the calling convention, on every path.

    `paths` are sources, objects, binaries, archives or folders; `text` is source given directly.
    The other keywords are the options of `callframe check`. With `suppressions` off, neither comments
    nor a baseline hide anything. An input that cannot be checked raises CallframeError or, with
    `keep_going`, is listed in the report's `errors`.
    """
    require_syntax(syntax)
    setup = prepare(options)
    if setup.build.abi is not None:
        find_abi(setup.build.abi)
    stored = setup.configuration
    on_by_default = {name: rule.default for name, rule in RULES.items()}
    configured = RuleChoice(stored.select, stored.ignore, stored.path)
    rules = choose_rules(on_by_default, configured, RuleChoice(strings(select), strings(ignore)))
    accepted = None
    baseline_path = write_baseline or ((baseline or stored.baseline) if suppressions else None)
    if baseline_path is not None:
        from callframe.project.baseline import Scope, read_baseline

        accepted = read_baseline(os.fspath(baseline_path), may_be_missing=write_baseline is not None)

    request = CheckRequest(setup, rules, strings(functions), syntax, suppressions)
    checked, errors = _check_all(_groups(strings(paths), text, setup.build), request, jobs, progress)
    if errors and not keep_going:
        raise errors[0]
    files = [each.report for each in checked]
    suppressed = [entry for each in checked for entry in each.suppressed]

    notes = []
    if accepted is not None:
        usual = chosen_rules(on_by_default, configured)
        scope = Scope(files, rules, every_function=not request.functions, every_doubt=usual.issubset(rules))
        if write_baseline is not None and errors:
            notes.append(f"{accepted.path} was not written, because some input could not be checked")
        elif write_baseline is not None:
            accepted.rewrite(scope)
            notes.append(f"wrote the baseline {accepted.path}")
        files, known, gone = accepted.apply(scope)
        suppressed += known
        if gone:
            notes.append(
                f"{accepted.path} accepts {counted(gone, 'finding')} that this check did not find; "
                "--write-baseline brings it up to date"
            )
    return CheckReport(
        files=tuple(map(_without_needless_reasons, files)),
        rules=rules,
        rules_left_out=tuple(name for name, on in on_by_default.items() if on and name not in rules),
        strict=stored.strict if strict is None else strict,
        errors=as_file_errors(errors),
        suppressed=tuple(suppressed),
        notes=tuple(notes),
        sources=tuple(each.report.path for each in checked if each.from_source),
    )


class _Group(NamedTuple):
    """One path as the user gave it: a file, or the members of a folder or an archive."""

    name: str
    members: Sequence[Input]


def _groups(paths: Sequence[str], text: str | None, options: BuildOptions) -> list[_Group]:
    groups = []
    for path in dict.fromkeys(paths):
        members: list[Input] = []
        try:
            members.extend(expand([path], options))
        except Exception as error:
            members.append(Input(path, 0, options, error=failure_of(error, path)))
        groups.append(_Group(STDIN if path == "-" else path, members))
    if text is not None:
        given = text_input(text, options)
        groups.append(_Group(given.name, [given]))
    if not groups:
        raise CallframeError("there is nothing to check: give a path or a text")
    return groups


def _check_all(
    groups: Sequence[_Group], request: CheckRequest, jobs: int, progress: Progress | None
) -> tuple[list[Checked], list[CallframeError]]:
    inputs = [member for group in groups for member in group.members]
    outcomes = iter(check_inputs(inputs, request, jobs, progress))
    checked: list[Checked] = []
    errors: list[CallframeError] = []
    for group in groups:
        own = [next(outcomes) for _ in group.members]
        failed = [each for each in own if isinstance(each, CallframeError)]
        with_code = [each for each in own if isinstance(each, Checked) and each.report.functions]
        if not (failed or with_code or request.functions):
            failed.append(CallframeError("no function was found in it, so nothing was checked", group.name))
        checked += with_code
        errors += failed
    if not errors:
        found = {name for each in checked for name in each.matched}
        missing = (name for name in request.functions if name not in found)
        errors += (CallframeError(f"no function is named '{name}'") for name in missing)
    return checked, errors


def _without_needless_reasons(file: FileReport) -> FileReport:
    """A violation keeps its reason only until suppression is done, which may leave it undecided."""
    functions = tuple(
        replace(each, reason=None, reason_kind=None) if each.verdict == "violation" and each.reason else each
        for each in file.functions
    )
    return replace(file, functions=functions)
