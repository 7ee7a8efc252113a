"""`callframe.explain`."""

from __future__ import annotations

from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.findings import Severity
from callframe.rules.engine.catalog import RULES
from callframe.wording import unknown


class Explanation(NamedTuple):
    """A rule's own text."""

    name: str
    severity: Severity
    default: bool
    """It runs without being selected."""
    summary: str
    explanation: str
    """Paragraphs of Markdown."""
    abi: str
    """The ABI of the two examples."""
    wrong: str
    right: str
    header: str
    """The C declarations that the examples are checked with, if they need any."""


def explain(rule: str | None = None) -> tuple[Explanation, ...]:
    """The explanation of one rule, or of them all."""
    from inspect import cleandoc
    from textwrap import dedent

    if rule is not None and rule.lower() not in RULES:
        raise CallframeError(unknown("rule", rule, RULES))
    return tuple(
        Explanation(
            each.name,
            each.severity,
            each.default,
            each.summary,
            cleandoc(each.explanation),
            each.abi,
            dedent(each.wrong).strip("\n").rstrip(),
            dedent(each.right).strip("\n").rstrip(),
            dedent(each.header).strip(),
        )
        for each in (RULES.values() if rule is None else [RULES[rule.lower()]])
    )
