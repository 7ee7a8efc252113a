"""The JSON of `callframe depth`."""

from __future__ import annotations

from callframe.report.shared.document import json_document
from callframe.stack_use.model import DepthReport, EntryDepth, StackDepth


def depth_json(report: DepthReport) -> str:
    return json_document(
        {
            "passed": report.passed,
            "entries": [_entry(each) for each in report.entries],
            "stacks": [_stack(each) for each in report.stacks],
            "functions": report.functions,
            "unknowns": report.unknowns,
            "recursions": report.recursions,
            "indirect_calls": report.indirect_calls,
            "address_taken": report.address_taken,
            "handlers": report.handlers,
            "unlisted_handlers": report.unlisted_handlers,
            "assumptions": report.assumptions,
            "comparison": report.comparison,
            "errors": report.errors,
        }
    )


def _entry(entry: EntryDepth) -> dict[str, object]:
    return {
        "name": entry.name,
        "bytes": entry.bytes,
        "bound": entry.bound,
        "path": entry.path,
        "unknowns": entry.unknowns,
        "recursions": entry.recursions,
        "abridged": entry.abridged,
        "steps": entry.steps,
        "interrupts": entry.interrupts,
        "budget": entry.budget,
        "verdict": entry.verdict,
        "reserved": entry.reserved,
        "priorities_save": entry.priorities_save,
        "guessed": entry.guessed,
    }


def _stack(stack: StackDepth) -> dict[str, object]:
    need, (function, share) = stack.need, stack.largest
    return {
        "name": need.name,
        "kind": stack.kind,
        "size": stack.size,
        "size_from": stack.size_from,
        "bytes": need.bytes,
        "bound": need.bound,
        "margin": stack.margin,
        "verdict": need.verdict,
        "largest": {"name": function, "bytes": share},
        "path": need.path,
    }
