"""`callframe.check`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Unpack

from callframe.abi import find_abi
from callframe.api.batch import Batch
from callframe.api.check_report import CheckReport
from callframe.api.failures import as_file_errors
from callframe.api.gather import gather
from callframe.api.options import Options, Progress, StrPath, prepare, require_syntax, strings
from callframe.api.outcomes import CheckRequest
from callframe.api.plan import plan_for
from callframe.cache.store import Store, open_store
from callframe.findings import FileReport
from callframe.project.selection import RuleChoice, choose_rules, chosen_rules
from callframe.wording import counted

if TYPE_CHECKING:
    from callframe.api.cached import ResultCache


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
    changed: bool = False,
    cache: bool = False,
    jobs: int = 1,
    keep_going: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> CheckReport:
    """Check that every function keeps the calling convention, on every path.

    `paths` are sources, objects, binaries, archives or folders; `text` is source given directly.
    With neither, the targets of `config` are checked. With `changed`, `paths` are files that have changed,
    and what they can affect is checked. With `cache`, results are kept on disk, as the command keeps them.
    The other keywords are the options of `callframe check`. With `suppressions` off, neither comments
    nor a baseline hide anything. An input that cannot be checked raises CallframeError or, with
    `keep_going`, is listed in the report's `errors`.
    """
    require_syntax(syntax)
    if changed and text is not None:
        raise TypeError("changed takes paths, and no text")
    setup = prepare(options)
    if setup.build.abi is not None:
        find_abi(setup.build.abi)
    stored = setup.configuration
    store = open_store() if cache else None
    on_by_default = _rule_defaults(store)
    configured = RuleChoice(stored.select, stored.ignore, stored.path)
    rules = choose_rules(on_by_default, configured, RuleChoice(strings(select), strings(ignore)))
    accepted = None
    baseline_path = write_baseline or ((baseline or stored.baseline) if suppressions else None)
    if baseline_path is not None:
        from callframe.project.baseline import Scope, read_baseline

        accepted = read_baseline(os.fspath(baseline_path), may_be_missing=write_baseline is not None)

    request = CheckRequest(setup, rules, strings(functions), syntax, suppressions)
    with _cache_for(request, store) as kept:
        batch = Batch(request, jobs, progress, kept)
        if changed:
            from callframe.api.changes import check_changes

            group, outcomes, notes = check_changes(strings(paths), setup, options.get("abi"), batch)
            groups = [group] if group.members else []
        else:
            plan = plan_for(strings(paths), text, setup, options.get("abi"))
            groups, outcomes, notes = plan.groups, batch.check(plan.inputs), plan.notes
    checked, errors, remarks = gather(groups, outcomes, request.functions, may_be_idle=changed)
    notes += remarks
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


def _rule_defaults(store: Store | None) -> dict[str, bool]:
    if store is None:
        from callframe.rules.engine.catalog import RULES

        return {name: rule.default for name, rule in RULES.items()}
    from callframe.api.cached import remembered_rules

    return remembered_rules(store, lambda: _rule_defaults(None))


def _cache_for(request: CheckRequest, store: Store | None) -> AbstractContextManager[ResultCache | None]:
    if store is None:
        return nullcontext()
    from callframe.api.cached import ResultCache

    return closing(ResultCache(store, request))


def _without_needless_reasons(file: FileReport) -> FileReport:
    """A violation keeps its reason only until suppression is done, which may leave it undecided."""
    functions = tuple(
        replace(each, reason=None, reason_kind=None) if each.verdict == "violation" and each.reason else each
        for each in file.functions
    )
    return replace(file, functions=functions)
