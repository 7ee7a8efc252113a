"""The result of `check` as text."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.api.check_report import CheckReport
from callframe.findings import FileReport, FunctionReport
from callframe.report.check.summary import closing_count, reach
from callframe.report.shared.finding_text import finding_lines, headline, place_of
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import Terminal, printable
from callframe.wording import counted

_MOST_UNDECIDED = 20
_VERDICT_STYLES = {"ok": "green", "violation": "bold red", "undecided": "bold magenta"}


def check_text(report: CheckReport, terminal: Terminal, *, verbose: bool = False) -> str:
    # The findings come last, where the eye is when the command ends.
    undecided = list(report.undecided())
    listed = undecided if verbose or report.strict else undecided[:_MOST_UNDECIDED]
    blocks = [_undecided(file, function, report, terminal) for file, function in listed]
    if rest := len(undecided) - len(listed):
        blocks.append(terminal.wrap(f"--verbose lists {counted(rest, 'more undecided function')}."))
    blocks += [
        finding_lines(finding, file.path, readable_name(function.name) + report.abi_remark(file), terminal)
        for file in report.files
        for function in file.functions
        for finding in function.findings
    ]
    if verbose:
        blocks += [list(_verdicts(file, report, terminal)) for file in report.files]
    blocks.append(list(_closing(report, terminal)))
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _undecided(
    file: FileReport, function: FunctionReport, report: CheckReport, terminal: Terminal
) -> list[str]:
    title = f"undecided[{function.reason_kind}]" if function.reason_kind else "undecided"
    place = place_of(function.file or file.path, function.line, file.path, function.address)
    name = readable_name(function.name) + report.abi_remark(file)
    return [
        *headline(title, _VERDICT_STYLES["undecided"], function.reason or "", terminal),
        f" {terminal.paint('-->', 'bold blue')} {place} in {name}",
    ]


def _verdicts(file: FileReport, report: CheckReport, terminal: Terminal) -> Iterator[str]:
    yield terminal.paint(f"{printable(file.path)} ({file.abi})", "bold")
    for function in file.functions:
        verdict = terminal.paint(f"{function.verdict:9}", _VERDICT_STYLES[function.verdict])
        own_abi = f" ({function.abi})" if function.abi not in ("", file.abi) else ""
        yield f"  {verdict}  {readable_name(function.name)}{own_abi}"
        for assumption in function.assumptions:
            yield from terminal.wrap(printable(assumption), " " * 15)
    if file.code_bytes and len(report.files) > 1 and file.path not in report.sources:
        yield f"  {reach([file])}"


def _closing(report: CheckReport, terminal: Terminal) -> Iterator[str]:
    count, *sentences = closing_count(report)
    doubtful = report.summary.undecided or report.summary.warnings
    style = "bold red" if not report.passed else "bold yellow" if doubtful else "bold green"
    yield from (terminal.paint(line, style) for line in terminal.wrap(count, rest="  "))
    if findings := report.findings:
        errors = [finding for finding in findings if finding.severity == "error"]
        rules = {finding.rule for finding in errors or findings}
        sentences.append(
            f"For the rule and its usual remedies: callframe explain {min(rules, key=report.rules.index)}"
        )
    for sentence in sentences:
        yield from terminal.wrap(sentence, rest="  ")
