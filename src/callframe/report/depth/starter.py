"""A facts file that asks for what a report could not tell."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence

from callframe.report.depth.words import amount, cycle_cost, cycle_text, handler_remarks
from callframe.report.shared.locations import from_here
from callframe.report.shared.terminal import printable
from callframe.stack_use.facts_file import FORMAT_VERSION
from callframe.stack_use.model import DepthReport, IndirectCall, Unknown
from callframe.stack_use.names import original_name
from callframe.wording import counted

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
            f"All that each pointer or call can reach. Listed: what is seen to reach it, or else {listed}",
            _open_calls(report, by_kind.get("indirect-call", ()), candidates),
        ),
        *_table(
            "recursion",
            "The most calls of each function that are active at once.",
            (
                (original_name(each.cycle[0]), "CALLS", f"{cycle_text(each)}, {cycle_cost(each)}")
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


def _open_calls(
    report: DepthReport, unknowns: Iterable[Unknown], candidates: str
) -> Iterator[tuple[str, str, str]]:
    """A line for each pointer. Failing its name, for each source function, which outlasts an offset."""
    calls = {(each.function, each.address): each for each in report.indirect_calls}
    groups: dict[str, list[tuple[Unknown, IndirectCall | None]]] = {}
    for unknown in unknowns:
        call = calls.get((unknown.function, unknown.address))
        is_own = call is not None and unknown.subject == call.label and "may stand for" not in unknown.message
        key = (
            original_name(unknown.function)
            if is_own and not unknown.function.startswith("sub_")
            else unknown.subject
        )
        for each in (call and call.through) or [key]:
            groups.setdefault(each, []).append((unknown, call))
    for key, members in groups.items():
        likely = dict.fromkeys(original_name(e.name) for _, call in members if call for e in call.targets)
        more = len(members) - 1
        remark = _place(members[0][0]) + f" and {counted(more, 'more call')}" * bool(more)
        yield key, f"[{', '.join(map(_quoted, likely))}]" if likely else candidates, remark


def _candidates(names: Sequence[str]) -> tuple[str, str]:
    """A list, and what it holds. One that cannot be the answer is not valid TOML until it is filled in."""
    if not names:
        return "[FUNCTIONS]", "nothing, as the inputs take the address of no function."
    listed = ", ".join(map(_quoted, names[:_MOST_CANDIDATES]))
    if len(names) <= _MOST_CANDIDATES:
        return f"[{listed}]", "the functions whose addresses are taken."
    which = f"the {_MOST_CANDIDATES} deepest of the {len(names):,}"
    return f"[{listed}, OTHERS]", f"{which} functions whose addresses are taken."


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
