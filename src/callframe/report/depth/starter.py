"""A facts file that asks for what a report could not tell."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence

from callframe.report.depth.words import amount, cycle_cost, cycle_text, handler_remarks
from callframe.report.shared.locations import from_here
from callframe.report.shared.terminal import printable
from callframe.stack_use.facts_file import FORMAT_VERSION
from callframe.stack_use.model import DepthReport, Unknown

_MOST_CANDIDATES = 24
_HANDLER_KEYS = {"handler-nesting": "nesting = TIMES", "handler-stack": "own_stack = true"}


def starter_file(report: DepthReport) -> str:
    """Every fact is a comment, because a guess that was left standing would pass for a bound."""
    on_top = {each.name for each in report.handlers if each.stack in ("interrupted", "restarted", "main")}
    entries = {each.name: each for each in report.entries if each.name not in on_top}
    by_kind: dict[str, list[Unknown]] = {}
    for unknown in report.unknowns:
        by_kind.setdefault(unknown.kind, []).append(unknown)
    candidates, listed = _candidates(report.address_taken)
    costly = [each for kind in ("external", "stack-switch", "undecided") for each in by_kind.get(kind, ())]
    lines = [
        "# Facts for `callframe depth --facts`. Take the # from each line that you can vouch for.",
        f"version = {FORMAT_VERSION}",
        *_table(
            "entries",
            "Where each stack starts, and its size.",
            ((name, "{ budget = BYTES }", amount(each.bytes, each.bound)) for name, each in entries.items()),
        ),
        *_table(
            "interrupts",
            "These count already. Those of one priority do not nest; write false for what is no handler.",
            _handlers(report),
        ),
        *_table(
            "vectors",
            "All that each function makes a trap vector lead to.",
            ((each.subject, "[HANDLERS]", _place(each)) for each in by_kind.get("trap-vector", ())),
        ),
        *_table(
            "indirect",
            f"All that each call can reach. {listed}",
            ((each.subject, candidates, _place(each)) for each in by_kind.get("indirect-call", ())),
        ),
        *_table(
            "recursion",
            "The most calls of each function that are active at once.",
            (
                (each.cycle[0], "CALLS", f"{cycle_text(each)}, {cycle_cost(each)}")
                for each in report.recursions
            ),
        ),
        *_table(
            "alloca",
            "The most that one call of each function allocates at run time.",
            ((each.subject, "BYTES", _place(each)) for each in by_kind.get("alloca", ())),
        ),
        *_table(
            "costs",
            "The most that each function uses, with all that it calls.",
            ((each.subject, "BYTES", each.message) for each in costly),
        ),
    ]
    return "\n".join(lines)


def _candidates(names: Sequence[str]) -> tuple[str, str]:
    """A list, and what it holds. One that cannot be the answer is not valid TOML until it is filled in."""
    if not names:
        return "[FUNCTIONS]", "The inputs take the address of no function."
    listed = ", ".join(map(_quoted, names[:_MOST_CANDIDATES]))
    if len(names) <= _MOST_CANDIDATES:
        return f"[{listed}]", "Listed: the functions whose addresses are taken."
    which = f"the {_MOST_CANDIDATES} deepest of the {len(names):,}"
    return f"[{listed}, OTHERS]", f"Listed: {which} functions whose addresses are taken."


def _handlers(report: DepthReport) -> Iterator[tuple[str, str, str]]:
    """A priority is left blank: one number for all would say that none of them nest."""
    asked = {(each.kind, each.subject) for each in report.unknowns}
    for each in report.handlers:
        keys = [key for kind, key in _HANDLER_KEYS.items() if (kind, each.name) in asked]
        if keys or not each.listed:
            yield each.name, f"{{ {', '.join(keys or ['priority = LEVEL'])} }}", handler_remarks(each)


def _table(name: str, meaning: str, rows: Iterable[tuple[str, str, str]]) -> Iterator[str]:
    lines: dict[str, str] = {}
    for key, value, remark in rows:
        spelled = key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _quoted(key)
        lines.setdefault(key, f"# {spelled} = {value}" + (f"  # {printable(remark)}" if remark else ""))
    if lines:
        yield from ("", f"[{name}]  # {meaning}", *lines.values())


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=not name.isprintable())


def _place(unknown: Unknown) -> str:
    return f"{from_here(unknown.file)}:{unknown.line}" if unknown.file else f"at {unknown.address:#x}"
