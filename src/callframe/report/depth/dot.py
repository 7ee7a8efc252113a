"""The call graph for Graphviz, with the worst paths drawn heavy."""

from __future__ import annotations

from itertools import pairwise

from callframe.report.depth.words import amount
from callframe.report.shared.names import readable_name
from callframe.stack_use.model import DepthCall, DepthReport, FunctionDepth

_MOST_NODES = 300
"""Graphviz takes minutes over many more, and nobody can read the result."""
_LONGEST_NAME = 60
_FILLS = {"at-most": "#e8f1e4", "at-least": "#fdf1d0", "unbounded": "#fadcd9"}


def depth_dot(report: DepthReport, *, everything: bool = False) -> str:
    paths = [
        steps
        for entry in report.entries
        for steps in (entry.steps, *(each.steps for each in entry.interrupts))
        if steps
    ]
    worst = {(caller.function, callee.function) for steps in paths for caller, callee in pairwise(steps)}
    starts = {steps[0].function for steps in paths}
    by_depth = sorted(range(len(report.functions)), key=lambda index: -report.functions[index].bytes)
    wanted = list(dict.fromkeys([*(step.function for steps in paths for step in steps), *by_depth]))
    shown = set(wanted if everything else wanted[:_MOST_NODES])
    lines = [
        "digraph depth {",
        '  graph [rankdir=LR, fontname="sans-serif"];',
        '  node [shape=box, style=filled, fontname="sans-serif", fontsize=11];',
        '  edge [color="#808080", fontname="sans-serif", fontsize=10];',
    ]
    if len(shown) < len(wanted):
        lines.append(f'  label="{len(shown):,} of {len(wanted):,} functions; --verbose draws all";')
    for index in sorted(shown):
        function = report.functions[index]
        lines.append(f"  f{index} [{_node(function, index in starts)}];")
        for call in function.calls:
            if call.function in shown:
                lines.append(
                    f"  f{index} -> f{call.function} [{_edge(call, (index, call.function) in worst)}];"
                )
    return "\n".join([*lines, "}"])


def _node(function: FunctionDepth, is_entry: bool) -> str:
    name = readable_name(function.name)
    name = name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "..."
    name = name.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    if function.stated:
        sizes = f"stated {function.bytes:,}"
    elif function.path is None:
        return f'label="{name}\\nnot in the inputs", style="filled,dashed", fillcolor="{_FILLS["at-least"]}"'
    else:
        sizes = f"frame {function.frame:,}\\n{amount(function.bytes, function.bound)}"
    return f'label="{name}\\n{sizes}", fillcolor="{_FILLS[function.bound]}"' + ", peripheries=2" * is_entry


def _edge(call: DepthCall, is_worst: bool) -> str:
    attributes = [f'label="{call.offset:,}{" tail" * call.kind.endswith("tail")}"']
    if call.kind.startswith("indirect"):
        attributes.append("style=dashed")
    if is_worst:
        attributes.append("penwidth=2.5")
    if is_worst or call.recursive:
        attributes.append(f'color="{"#c0392b" if call.recursive else "#000000"}"')
    return ", ".join(attributes)
