"""The words around the findings of a check: notes on what was assumed, and the closing count."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from callframe.api.check_report import CheckReport
from callframe.findings import FileReport
from callframe.report.shared.names import readable_name
from callframe.wording import counted

_MOST_NOTES = 5
_ABI_NOTE = "assumed the ABI "


def notes(report: CheckReport, *, every: bool = False) -> list[str]:
    """What was assumed, each thing once. Unless `every` is set, a long list is cut short."""
    by_note: dict[str, list[str]] = {}
    by_assumption: dict[str, list[str]] = {}
    guessed: Counter[str] = Counter()
    for file in report.files:
        # In a batch, the evidence for an ABI matters only where a wrong guess may have led to a finding.
        quiet = all(each.verdict == "ok" and not each.findings for each in file.functions)
        for note in file.notes:
            if every or len(report.files) == 1 or not note.startswith(_ABI_NOTE):
                by_note.setdefault(note, []).append(file.path)
            elif "from the comment" in note:
                continue
            elif quiet:
                guessed[file.abi] += 1
            else:
                by_note.setdefault(note, []).append(file.path)
        for function in file.functions:
            for assumption in function.assumptions:
                by_assumption.setdefault(assumption, []).append(function.name)
    of_files = [f"{_and_more(paths[0], set(paths), 'other file')}: {note}" for note, paths in by_note.items()]
    of_functions = [
        f"assumed in {_and_more(readable_name(names[0]), names, 'other function')}: {assumption}"
        for assumption, names in sorted(by_assumption.items(), key=lambda item: -len(item[1]))
    ]
    if every:
        return [*of_files, *report.notes]
    guesses = ", ".join(f"{abi} for {counted(number, 'file')}" for abi, number in guessed.most_common())
    return [
        *([f"{_ABI_NOTE}{guesses}; --verbose says why, and --abi chooses another"] if guessed else []),
        *_cut(of_files, "more note"),
        *_cut(of_functions, "more assumption"),
        *report.notes,
    ]


def _and_more(first: str, names: Collection[str], noun: str) -> str:
    return first if len(names) == 1 else f"{first} and {counted(len(names) - 1, noun)}"


def _cut(lines: list[str], noun: str) -> list[str]:
    if len(lines) <= _MOST_NOTES + 1:
        return lines
    return [*lines[:_MOST_NOTES], f"--verbose shows {counted(len(lines) - _MOST_NOTES, noun)}"]


def closing_count(report: CheckReport) -> list[str]:
    """Sentences that sum the check up. The first has the count of each verdict."""
    summary = report.summary
    abis = list(dict.fromkeys(file.abi for file in report.files))
    if any(file.profile == "course" for file in report.files):
        abis.append("course profile")
    files = max(Counter(file.abi for file in report.files).values(), default=0)
    files = max(files, len({file.path for file in report.files}))
    where = f" in {counted(files, 'file')}" if files > 1 else ""
    under = f" ({', '.join(abis)})" if abis else ""
    lesser = [counted(summary.warnings, "warning")] if summary.warnings else []
    lesser += [counted(summary.advice, "suggestion")] if summary.advice else []
    return [
        f"Checked {counted(len(report.functions), 'function')}{where}{under}: {summary.ok:,} ok, "
        f"{counted(summary.violation, 'violation')}, {summary.undecided:,} undecided"
        f"{'; ' if lesser else ''}{', '.join(lesser)}.",
        *_qualifications(report),
    ]


def _qualifications(report: CheckReport) -> Iterator[str]:
    if reasons := report.summary.reasons:
        yield f"Undecided by reason: {', '.join(f'{number:,} {kind}' for kind, number in reasons)}."
    if report.strict and any(report.undecided()):
        yield (
            "Undecided functions fail the check. To accept one, put the comment "
            "'callframe: ignore[undecided]' above its label, or use --write-baseline FILE. "
            "--no-strict lets them all pass."
        )
    if unknown := report.summary.without_prototype:
        yield f"No prototype for {counted(unknown, 'function')}, so arguments and results were checked less."
    sources = set(report.sources)
    if binaries := [file for file in report.files if file.path not in sources and file.code_bytes]:
        yield reach(binaries)
    for by, lead in (("comment", "Suppressed by comments"), ("baseline", "Accepted by the baseline")):
        entries = [entry for entry in report.suppressed if entry.by == by]
        findings = sum(entry.finding is not None for entry in entries)
        counts = ((findings, "finding"), (len(entries) - findings, "undecided function"))
        if entries:
            yield f"{lead}: {', '.join(counted(number, noun) for number, noun in counts if number)}."
    if len(report.rules_left_out) > len(report.rules):
        yield f"Only these rules were checked: {', '.join(report.rules)}."
    elif report.rules_left_out:
        yield f"These rules were not checked: {', '.join(report.rules_left_out)}."
    if report.errors:
        yield f"The check is incomplete: {counted(len(report.errors), 'error')}."


def reach(files: Sequence[FileReport]) -> str:
    total = sum(file.code_bytes for file in files)
    # Rounded down, so that 100% means every byte.
    tenths = 1000 * sum(file.reached_bytes for file in files) // total
    return f"Reached {tenths / 10:g}% of {counted(total, 'byte')} of code."
