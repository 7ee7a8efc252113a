"""The rules' own text, for the terminal and as Markdown."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from callframe.api.explain import Explanation
from callframe.api.reasons import REASONS
from callframe.report.shared.terminal import Terminal

_READABLE_WIDTH = 88
_UNDECIDED = (
    "An undecided function is shown to be neither right nor wrong: the analysis lost track, or the code "
    "leaves the convention on purpose. It fails the check, unless `--no-strict` is given. A baseline, or "
    "the comment `callframe: ignore[undecided]` above its label, accepts it."
)


def rule_list(rules: Sequence[Explanation], terminal: Terminal) -> str:
    column = max(len(rule.name) for rule in rules) + 2
    lines = []
    for default, title in ((True, "On by default"), (False, "Only with --select")):
        lines.append(terminal.paint(title, "bold"))
        for rule in rules:
            if rule.default == default:
                summary = rule.summary.replace("`", "")
                summary += "" if rule.severity == "error" else f" ({rule.severity})"
                if terminal.width < 3 * column:
                    lines += [f"  {rule.name}", *terminal.wrap(summary, "      ")]
                else:
                    lines += terminal.wrap(summary, f"  {rule.name:{column}}")
        lines.append("")
    lines += terminal.wrap("For one rule in full: callframe explain RULE")
    lines += terminal.wrap("For why a function is undecided: callframe explain undecided")
    return "\n".join(lines) + "\n"


def rule_text(rule: Explanation, terminal: Terminal) -> str:
    terminal = terminal._replace(width=min(terminal.width, _READABLE_WIDTH))
    lines = [f"{terminal.paint(rule.name, 'bold')} ({_standing(rule)})", ""]
    for paragraph in (rule.summary, *rule.explanation.split("\n\n")):
        lines += [*_paragraph(paragraph, terminal), ""]
    if rule.header:
        lines += ["Given this prototype, from --header:", "", textwrap.indent(rule.header, "    "), ""]
    for title, style, code in (("Wrong", "bold red", rule.wrong), ("Right", "bold green", rule.right)):
        lines += [f"{terminal.paint(title, style)} ({rule.abi}):", "", textwrap.indent(code, "    "), ""]
    return "\n".join(lines)


def _paragraph(markdown: str, terminal: Terminal) -> Iterator[str]:
    if markdown.startswith(("    ", "|", "```")):
        yield markdown
        return
    for item in re.split(r"\n(?=- )", markdown):
        yield from terminal.wrap(" ".join(item.split()), rest="  " if item.startswith("- ") else "")


def _standing(rule: Explanation) -> str:
    return f"{rule.severity}, {'on by default' if rule.default else 'only with --select'}"


def reasons_text(reasons: Mapping[str, str], terminal: Terminal) -> str:
    terminal = terminal._replace(width=min(terminal.width, _READABLE_WIDTH))
    lines = []
    for kind, meaning in reasons.items():
        lines += [terminal.paint(f"undecided[{kind}]", "bold"), *terminal.wrap(meaning, "    ")]
    return "\n".join([*lines, "", *terminal.wrap(_UNDECIDED)])


def reasons_markdown(reasons: Mapping[str, str]) -> str:
    rows = "".join(f"| `{kind}` | {meaning} |\n" for kind, meaning in reasons.items())
    return f"## undecided\n\n{_UNDECIDED}\n\n| Reason | Meaning |\n|---|---|\n{rows}"


def rule_markdown(rule: Explanation) -> str:
    given = f"Given this prototype, from `--header`:\n\n```c\n{rule.header}\n```\n\n" if rule.header else ""
    return (
        f"## {rule.name}\n\n{rule.summary} ({_standing(rule)})\n\n{rule.explanation}\n\n{given}"
        f"Wrong ({rule.abi}):\n\n```asm\n{rule.wrong}\n```\n\nRight:\n\n```asm\n{rule.right}\n```\n"
    )


def reference(rules: Sequence[Explanation]) -> str:
    """The manual's page of rules."""
    rows = "".join(
        f"| [`{rule.name}`](#{rule.name}) | {rule.severity} | "
        f"{'by default' if rule.default else 'if selected'} | {rule.summary} |\n"
        for rule in rules
    )
    return "\n".join(
        [
            "<!-- Written by `callframe explain --format markdown -o docs/rules.md`. Do not edit. -->",
            "# Rules\n",
            "An error makes its function a violation. A warning or advice leaves the verdict alone.",
            "`callframe explain RULE` prints the same text.\n",
            f"| Rule | Severity | Runs | Summary |\n|---|---|---|---|\n{rows}",
            *map(rule_markdown, rules),
            reasons_markdown(REASONS),
        ]
    )
