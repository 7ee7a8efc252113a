"""What exceptions add to a stack: all of them on the main one, and one frame on that of a task."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from callframe.abi.rounding import round_up
from callframe.arch.traps import ExceptionModel
from callframe.graphs import reachable
from callframe.stack_use.depths import Depths
from callframe.stack_use.exceptions.nesting import (
    Activation,
    activations,
    is_placeholder,
    layers_of,
    preempts,
    worst_nest,
)
from callframe.stack_use.graph import Node
from callframe.stack_use.interrupts import Handler, Layer, Load
from callframe.stack_use.model import StackKind, Unknown


class Exceptions:
    def __init__(
        self,
        depths: Depths,
        model: ExceptionModel,
        family: object,
        handlers: Sequence[Handler],
        vectors: Sequence[Unknown],
        resets: Sequence[Node],
    ) -> None:
        """`resets` lead to all the start-up code that may run on the main stack."""
        self._resets = resets
        self._depths = depths
        self._model = model
        self._handlers = handlers
        self._vectors = vectors
        self._nodes = [each for each in depths.nodes if each.unit.family == family]
        self._activations = [each for handler in handlers for each in activations(handler, model)]
        self._covers: dict[Handler, int] = {}
        uses = [each.traps.exceptions for each in self._nodes]
        self._has_floats = model.has_floats or any(each.uses_floats for each in uses)
        self._is_secure = any(each.crosses_security for each in uses)
        self._has_thread_stack = any(each.sets_thread_stack for each in uses)
        self.assumptions: dict[str, None] = {}

    @cached_property
    def _callers(self) -> Mapping[Node, list[Node]]:
        found: dict[Node, list[Node]] = {}
        for node in self._nodes:
            for callee in node.callees():
                found.setdefault(callee, []).append(node)
        return found

    @cached_property
    def _floating(self) -> set[Node]:
        """What can run a floating-point instruction, itself or by a callee, or by one that is not seen."""

        def is_hidden(node: Node) -> bool:
            return (
                node.body is None
                or node.has_unresolved_call()
                or any(d.kind != "alloca" for d in node.doubts)
            )

        users = (
            e for e in self._nodes if e.traps.exceptions.uses_floats or (self._has_floats and is_hidden(e))
        )
        return set(reachable(users, lambda node: self._callers.get(node, ())))

    def _size(self, node: Node | None) -> int:
        return self._depths.routes[self._depths.index[node]].bytes if node else 0

    def _frame_on(self, size: int, *, floats: bool, aligned: bool = True) -> int:
        """With the gap that aligns it. No shallower point of the same stack is rounded further down."""
        model = self._model
        frame = (model.float_frame if floats else model.frame) + model.secure_extra[floats] * self._is_secure
        gap = round_up(size, model.frame_alignment) - size if aligned else model.frame_alignment // 2
        return frame + gap

    def _cover(self, handler: Handler) -> int:
        """A handler starts with no floating-point state, whatever it has interrupted."""
        if handler not in self._covers:
            floats = handler.node in self._floating
            self._covers[handler] = self._frame_on(self._size(handler.on_top), floats=floats)
        return self._covers[handler]

    def load_on(self, node: Node, kind: StackKind) -> Load:
        running = next(
            (each for each in self._handlers if each.node is node and kind in ("entry", "interrupt")), None
        )
        # A function that others call inherits their floating-point state.
        origins = (
            [node] if running or kind != "entry" else reachable([node], lambda e: self._callers.get(e, ()))
        )
        # So does start-up code from before its move to the thread stack.
        uses = (each.traps.exceptions for each in self._nodes if kind == "thread")
        inherits = any(each.picks_thread_stack and not each.drops_float_state for each in uses)
        floats = not self._floating.isdisjoint([*origins, *(self._resets if inherits else ())])
        tops = [each.top for each in node.unit.trap_vectors.exception_tables if each.top and kind == "main"]
        aligned = not any(each % self._model.frame_alignment for each in tops)
        frame = self._frame_on(self._size(node), floats=floats, aligned=aligned)
        if running is not None:
            return self._on_main_stack(frame, running)
        if kind == "entry" and self._has_thread_stack and id(node.body) not in self._on_main:
            self.assumptions[
                f"{node.name} runs on the thread stack, as nothing on the main one is seen to call it"
            ] = None
        elif kind not in ("task", "thread") or not self._has_thread_stack:
            main = self._on_main_stack(frame, None)
            # Start-up code may go on with the thread stack, so its bound has to hold for both.
            both = [main, self._on_thread_stack(frame, floats)] if self._has_thread_stack else [main]
            return main._replace(nest=max((each.nest for each in both), key=self._bytes))
        return self._on_thread_stack(frame, floats)

    @cached_property
    def _on_main(self) -> set[int]:
        """By their bodies, which copies share."""
        starts = self._resets or [each for each in self._nodes if each.traps.starts_program]
        reached = reachable([*starts, *(each.node for each in self._handlers)], Node.callees)
        return {id(each.body) for each in reached}

    def _bytes(self, nest: Sequence[Layer]) -> int:
        return sum((each.context + self._size(each.node)) * each.times for each in nest)

    def _on_main_stack(self, frame: int, running: Handler | None) -> Load:
        able, levels = list(self._activations), self._model.levels
        if own := [each for each in able if each.handler is running]:
            lowest = max(own, key=lambda each: (each.takes_level, each.priority or 0))
            able.remove(lowest)
            able, levels = [each for each in able if preempts(each, lowest)], levels - lowest.takes_level

        def nest_of(candidates: Sequence[Activation]) -> list[Layer]:
            nest = worst_nest(candidates, levels, lambda each: self._size(each.on_top), self._cover)
            layers = layers_of(nest, frame, self._cover)
            return [e._replace(context=max(e.context, e.handler.context)) for e in layers]

        nest, handlers = nest_of(able), list(dict.fromkeys(each.handler for each in able))
        equal = [e._replace(priority=1 << 16) if e.priority is None and e.takes_level else e for e in able]
        self.assumptions.update(dict.fromkeys(self._assumed(handlers)))
        return Load(
            nest,
            (),
            handlers,
            [self._depths.index[each.on_top] for each in handlers if each.on_top],
            list(
                dict.fromkeys([*self._vectors, *(each for handler in handlers for each in handler.unknowns)])
            ),
            self._bytes(nest) - self._bytes(nest_of(equal)),
        )

    def _assumed(self, handlers: Sequence[Handler]) -> Iterator[str]:
        if handlers:
            yield "the vector table is not moved through an address that is worked out or read in at run time"
        for each in handlers:
            if is_placeholder(each) and each.nesting is None:
                why = "does nothing" if each.node.traps.leaves else "never returns"
                what = f"{each.node.name}, which fills {len(each.slots)} vectors and {why},"
                yield f"{what} is active once at a time"

    def _on_thread_stack(self, frame: int, floats: bool) -> Load:
        """The frame, and the most that any handler stores below it."""
        if not self._handlers:
            return Load()
        unknowns, deepest = [], (0, self._handlers[0])
        for saver, handler in self._savers.items():
            size = saver.unit.firmware.thread_saves[saver.entry][floats]
            if handler.context:
                continue  # The fact stands for whatever it saves.
            if size is None or any(each.kind == "stack-switch" for each in saver.doubts):
                message = f"{saver.name} may store on the thread stack, and how far down is not known"
                unknowns.append(saver.unknown("handler-stack", handler.node.name, saver.entry, message))
            deepest = max(deepest, (size or 0, handler), key=lambda each: each[0])
        stated = max(self._handlers, key=lambda each: each.context)
        size, handler = max(deepest, (stated.context - frame, stated), key=lambda each: each[0])
        return Load([Layer(handler, None, 1, frame + size)], unknowns=list(dict.fromkeys(unknowns)))

    @cached_property
    def _savers(self) -> Mapping[Node, Handler]:
        """All that read the thread's pointer count, as a handler that is not known may be among them."""
        savers = [each for each in self._nodes if each.body and each.entry in each.unit.firmware.thread_saves]
        owners = {node: each for each in self._handlers for node in reachable([each.node], Node.callees)}
        owners |= {each.node: each for each in self._handlers}
        return {each: owners.get(each, self._handlers[0]) for each in savers}
