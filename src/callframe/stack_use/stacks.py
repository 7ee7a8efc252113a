"""The stacks of a program: where each starts, how large it is, and which are the entries by default."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from callframe.graphs import reachable
from callframe.stack_use.exceptions.split import split_at_move
from callframe.stack_use.firmware_model import Task
from callframe.stack_use.graph import CallGraph, Node
from callframe.stack_use.handlers import start_up_code, table_targets
from callframe.stack_use.interrupts import Handler
from callframe.stack_use.model import StackKind

_LINKER_SUFFIX = re.compile(r"\.(?:lto_priv|llvm)\.\d+$")


class Stack(NamedTuple):
    function: Node
    """What it is named after."""
    first: Node
    """What runs first on it: the function, a kernel's shell around it, or a part of it."""
    kind: StackKind = "entry"
    size: int | None = None
    size_from: str | None = None
    reserved: int = 0

    @property
    def name(self) -> str:
        return _LINKER_SUFFIX.sub("", self.function.name) if self.kind == "task" else self.function.name


class Stacks:
    def __init__(self, graph: CallGraph, handlers: Sequence[Handler]) -> None:
        self._graph = graph
        self._handlers = handlers
        self._units = graph.units
        self.notes = [each for unit in self._units for each in unit.firmware.found.doubts]
        self.assumptions = [each for unit in self._units for each in unit.firmware.found.assumptions]
        self._may_lack_tasks = bool(self.notes)
        self.tasks = self._tasks()
        resets = [each for each in dict.fromkeys(table_targets(graph)[0]) if each.body]
        self._splits = {each: split_at_move(each) for each in resets}
        self.resets = [
            self._main(each)._replace(first=self._splits[each][0].get(each, each)) for each in resets
        ]
        self.others = [*self._thread_stacks(), *self._interrupt_stacks()]
        """Those that no function stands for by itself."""
        self.start_up = [] if self.resets or not self.tasks else list(self._start_up())

    def nodes(self) -> Iterator[Node]:
        yield from (each.first for each in (*self.tasks, *self.others))
        yield from (node for split in self._splits.values() for copies in split for node in copies.values())

    def of(self, function: Node) -> Stack:
        known = (each for each in (*self.tasks, *self.resets, *self.start_up) if each.function is function)
        own = (each for each in self.others if each.function is function and each.kind == "interrupt")
        return next(known, None) or next(own, Stack(function, function))._replace(first=function)

    def _tasks(self) -> list[Stack]:
        made: dict[Node, list[Task]] = {}
        for unit in self._units:
            for task in unit.firmware.found.tasks:
                nodes = [] if task.function is None else self._graph.resolve(Node("", unit), task.function)
                for node in nodes:
                    made.setdefault(node, []).append(task)
                if not nodes:
                    self._may_lack_tasks = True
                    self.notes.append(f"{_place(task)} creates a task whose function is not known")
        self.notes += (
            f"{_place(tasks[0])} creates the task {node.name}, which no input defines"
            for node, tasks in made.items()
            if node.body is None
        )
        return [self._task(node, tasks, made) for node, tasks in made.items() if node.body]

    def _task(self, node: Node, tasks: Sequence[Task], others: Collection[Node]) -> Stack:
        """Of several tasks that run one function, the smallest decides."""
        task = min(tasks, key=lambda each: each.size or 0)
        if task.size is None:
            self.notes.append(f"{_place(task)} creates the task {node.name} with a stack of unknown size")
        word, words = node.unit.word, max(each.creator.reserved_words for each in tasks)
        # An array of words need not end on a multiple of the alignment.
        reserved = (words - 1) * word + node.unit.alignment if words else 0
        shells = (self._in_shell(node, each.creator.start, others) for each in tasks if each.creator.start)
        first = next(filter(None, shells), node)
        return Stack(node, first, "task", task.size, task.made_by, reserved)

    def _in_shell(self, task: Node, name: str, others: Collection[Node]) -> Node | None:
        """A copy of the kernel's function, which calls this task and no other."""
        named = (each for each in self._graph.nodes if each.body and each.name.partition(".")[0] == name)
        shell = next((each for each in named if each.unit.family == task.unit.family), None)
        if shell is None:
            return None
        indirect = [link for link in shell.links if link.site.indirect]
        is_only = len({link.site.address for link in indirect}) == 1
        links = [link for link in shell.links if not link.site.indirect]
        for link in indirect:
            # Its other calls through pointers are hooks, and stay as they are.
            hooks = [] if is_only else [each for each in link.callees or () if each not in others]
            links += [link] if link.callees is None and not is_only else []
            is_start = is_only or link.callees is None or task in link.callees
            found = link.resolution and link.resolution._replace(
                guessed=link.resolution.guessed - {task.name}
            )
            links.append(replace(link, callees=[task] * is_start + hooks, resolution=found))
        copy = replace(shell, links=links, is_entry_material=False)
        return copy if task in copy.callees() else None

    def _main(self, node: Node) -> Stack:
        tops = [each.top for each in node.unit.trap_vectors.exception_tables if each.reset == node.entry]
        switches = (
            each.traps.switch for each in start_up_code([node, *self._graph.nodes]) if each.unit is node.unit
        )
        tops = tops or [each.first for each in switches if each]
        room = next(filter(None, (node.unit.firmware.rooms.get(top or 0) for top in tops)), None)
        return Stack(node, node, "main", *(room or ()))

    def _start_up(self) -> Iterator[Stack]:
        starts = [each for each in self._graph.nodes if each.traps.starts_program]
        called = {callee for each in starts for callee in each.callees()}
        return (self._main(each) for each in starts if each not in called)

    def _thread_stacks(self) -> Iterator[Stack]:
        """Start-up code may move on to the second stack pointer, with or without a kernel."""
        for reset in self.resets:
            node = reset.function
            uses = [each.traps.exceptions for each in reachable([node], Node.callees)]
            if reset.first is not node or (
                not self.tasks and any(each.may_pick_thread_stack for each in uses)
            ):
                rooms = [node.unit.firmware.rooms.get(top) for each in uses for top in each.thread_tops]
                room = rooms[0] if len(rooms) == 1 else None
                yield Stack(node, self._splits[node][1].get(node, node), "thread", *(room or ()))

    def _interrupt_stacks(self) -> Iterator[Stack]:
        for handler in self._handlers:
            node, switch = handler.node, handler.node.traps.switch
            if handler.stack == "own" and node.body and (switch is None or switch.tops != ()):
                rooms = [node.unit.firmware.rooms.get(top) for top in (switch.tops or () if switch else ())]
                room = min(filter(None, rooms)) if rooms and all(rooms) else None
                yield Stack(node, _after_switch(node), "interrupt", *(room or ()))

    def suspects(self, roots: Sequence[Node]) -> list[Stack]:
        """Where a task may have been missed: whatever could be one, so that it is at least measured."""
        nodes, uncalled = self._graph.address_taken, set(roots) if self._may_lack_tasks else set()
        known = {each.function for each in (*self.tasks, *self.resets)} | {
            each.node for each in self._handlers
        }
        direct = (link for node in self._graph.nodes for link in node.links if not link.site.indirect)
        known.update(callee for link in direct for callee in link.callees or ())
        found = []
        for node in (each for each in nodes if each not in known):
            made, traps = node.unit.firmware.found, node.traps
            if (
                traps.starts_program
                or traps.sign
                or any(each.owns(node.name) for each in made.creators.values())
            ):
                continue
            if node in uncalled or (
                not traps.leaves and node.links and (self._may_lack_tasks or made.may_be_inlined)
            ):
                found.append(Stack(node, node))
        if found and any(each.function.unit.firmware.found.may_be_inlined for each in found):
            self.notes.append(
                "a call that creates a task may be inlined, which debug information (-g) would show"
            )
        return found


def _after_switch(handler: Node) -> Node:
    switch = handler.traps.switch
    if switch is None or handler.body is None or handler.body.usage.dynamic or switch.tops is None:
        return handler
    return replace(
        handler,
        body=handler.body._replace(usage=handler.body.usage._replace(fixed=switch.after)),
        links=[link for link in handler.links if link.site.address not in switch.calls_before],
        is_entry_material=False,
    )


def _place(task: Task) -> str:
    return f"{task.made_by} (line {task.line.line})" if task.line else task.made_by
