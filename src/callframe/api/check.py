"""`callframe.check`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, Unpack

from callframe.abi import find_abi
from callframe.api.batch import CheckRequest, check_inputs
from callframe.api.check_report import CheckReport
from callframe.api.failures import as_file_errors
from callframe.api.gather import gather
from callframe.api.options import Options, Progress, StrPath, prepare, require_syntax, strings
from callframe.api.plan import plan_for
from callframe.findings import FileReport
from callframe.project.selection import RuleChoice, choose_rules, chosen_rules
from callframe.rules.engine.catalog import RULES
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
    With neither, the targets of `config` are checked.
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
    plan = plan_for(strings(paths), text, setup, options.get("abi"))
    outcomes = check_inputs(plan.inputs, request, jobs, progress)
    checked, errors, notes = gather(plan.groups, outcomes, request.functions)
    notes = [*plan.notes, *notes]
    if errors and not keep_going:
        raise errors[0]
    files = [each.report for each in checked]
    suppressed = [entry for each in checked for entry in each.suppressed]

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


def _without_needless_reasons(file: FileReport) -> FileReport:
    """A violation keeps its reason only until suppression is done, which may leave it undecided."""
    functions = tuple(
        replace(each, reason=None, reason_kind=None) if each.verdict == "violation" and each.reason else each
        for each in file.functions
    )
    return replace(file, functions=functions)
