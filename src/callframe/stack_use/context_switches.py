"""Code that leaves a stack for good. To the analysis of one function, that is a jump to an unknown place."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from callframe.graphs import reachable
from callframe.stack_use.graph import CallGraph, Node
from callframe.stack_use.handlers import table_targets

_PLACEHOLDER = re.compile("default|dummy|unhandled|unused", re.IGNORECASE)
"""Of all the weak names that one handler has, this is its own."""


def settle_context_switches(graph: CallGraph) -> None:
    nodes = [each for each in graph.nodes if each.body]
    resets, handlers = table_targets(graph)
    for node in resets:
        _start_program(node)
    for node in nodes:
        _stop_at_last_call(node)
        _take_scratch_stack(node, nodes)
        if _starts_main_stack_afresh(node):
            node.doubts = tuple(each for each in node.doubts if each.kind != "stack-switch")
    for node in handlers:
        node.name = next((each for each in sorted(node.names) if _PLACEHOLDER.search(each)), node.name)
    in_handlers = set(reachable(handlers, Node.callees))
    instead = set(reachable(handlers, _jumped_to))
    has_tasks = any(each.unit.firmware.found.tasks for each in nodes)
    for node in nodes:
        use, switch = node.traps.exceptions, node.traps.switch
        _end_at(node, use.returns)
        switches = use.sets_thread_stack and node in in_handlers
        if _end_at(
            node, use.jumps if switches else use.jumps & use.spelled_returns if node in instead else ()
        ):
            node.assumptions.append(f"{node.name} ends by returning from an exception")
        only_restores = switch is not None and switch.tops == () and not node.traps.sign
        starts_thread = use.sets_thread_stack and use.may_pick_thread_stack
        if has_tasks and (only_restores or starts_thread) and _resume_task(node):
            node.assumptions.append(
                f"{node.name} goes on with a task, or with a context that was saved earlier"
            )


def _jumped_to(node: Node) -> Iterator[Node]:
    return (callee for link in node.links if link.site.tail for callee in link.callees or ())


def _start_program(reset: Node) -> None:
    """It has no caller to go back to, and its depth counts from where it sets sp."""
    if reset.body is not None:
        reset.body = reset.body._replace(traps=reset.traps._replace(starts_program=True))
        _end_at(reset, reset.traps.exceptions.spelled_returns)
        if reset.traps.switch and not reset.traps.switch.before:
            reset.doubts = tuple(each for each in reset.doubts if each.kind != "stack-switch")


def _take_scratch_stack(node: Node, nodes: Collection[Node]) -> None:
    """A handler swaps sp with a register that the program only ever sets to the top of a stack."""
    switch = node.traps.switch
    if node.body and switch and switch.scratch_level is not None and node.traps.sign == "return":
        own = (each for each in nodes if each.unit is node.unit)
        writes = [
            values for each in own for level, values in each.traps.scratches if level == switch.scratch_level
        ]
        if node.unit.kind == "executable" and writes and all(values and all(values) for values in writes):
            tops = tuple(sorted({top for values in writes for top in values or ()}))
            node.body = node.body._replace(traps=node.traps._replace(switch=switch._replace(tops=tops)))


def _starts_main_stack_afresh(node: Node) -> bool:
    """As a C library's start-up code does. To count that on top of its callers errs on the safe side."""
    switch, tops = node.traps.switch, {each.top for each in node.unit.trap_vectors.exception_tables}
    return switch is not None and bool(switch.tops) and tops.issuperset(switch.tops or ())


def _stop_at_last_call(node: Node) -> None:
    if dead := node.traps.exceptions.past_the_end:
        node.links = [each for each in node.links if each.site.address not in dead]
        node.doubts = tuple(each for each in node.doubts if each.address not in dead)
        node.assumptions.append(f"the system call that ends {node.name} does not return")


def _resume_task(node: Node) -> bool:
    ended = _end_at(node, [link.site.address for link in node.links if link.site.tail])
    doubts, node.doubts = node.doubts, tuple(each for each in node.doubts if each.kind != "stack-switch")
    return _end_at(node, node.traps.exceptions.jumps) or ended or doubts != node.doubts


def _end_at(node: Node, addresses: Collection[int]) -> bool:
    """Whether anything was unknown there."""
    if not addresses:
        return False
    before = len(node.links) + len(node.doubts)
    node.links = [e for e in node.links if e.callees is not None or e.site.address not in addresses]
    node.doubts = tuple(e for e in node.doubts if e.kind != "undecided" or e.address not in addresses)
    return len(node.links) + len(node.doubts) < before
