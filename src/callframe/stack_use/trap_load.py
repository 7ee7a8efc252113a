"""What handlers add to the stack of an entry, once the depth of every function is known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from callframe.stack_use.depths import Depths
from callframe.stack_use.exceptions.load import Exceptions
from callframe.stack_use.graph import Node
from callframe.stack_use.interrupts import Handler, Layer, Load, able_to_interrupt, worst_nest
from callframe.stack_use.model import Bound, HandlerDepth, StackKind, Unknown


class Traps:
    def __init__(
        self,
        depths: Depths,
        handlers: Sequence[Handler],
        vectors: Mapping[Node, Unknown],
        resets: Sequence[Node],
    ) -> None:
        self._resets = resets
        self._depths = depths
        self._handlers = {each.node: each for each in handlers}
        self._vectors = vectors
        self._of_tasks: dict[object, Load] = {}
        self._exceptions: dict[object, Exceptions] = {}

    def size_of(self, layer: Layer) -> int:
        own = self._depths.routes[self._depths.index[layer.node]].bytes if layer.node else 0
        return (layer.context + own) * layer.times

    def load_on(self, entry: Node, kind: StackKind) -> Load:
        family = entry.unit.family
        if model := entry.unit.trap_model.exceptions:
            if family not in self._exceptions:
                handlers = [each for each in self._handlers.values() if each.node.unit.family == family]
                vectors = [each for writer, each in self._vectors.items() if writer.unit.family == family]
                self._exceptions[family] = Exceptions(
                    self._depths, model, family, handlers, vectors, self._resets
                )
            return self._exceptions[family].load_on(entry, kind)
        if entry in self._handlers:
            return self._load(entry)
        if entry.unit.family not in self._of_tasks:
            self._of_tasks[entry.unit.family] = self._load(entry)
        return self._of_tasks[entry.unit.family]

    def _load(self, entry: Node) -> Load:
        running = self._handlers.get(entry)
        layers = able_to_interrupt(entry, list(self._handlers.values()))
        handlers = [each.handler for each in layers]
        is_apart = running is not None and running.stack == "own"
        restarts = [
            self._restart(each)
            for each in handlers
            if (each.stack == "restarted" and not is_apart)
            or (each.takes_first_stack and entry.traps.starts_program)
        ]
        afresh = (layer for each in restarts for layer in able_to_interrupt(each[0].handler.node, handlers))
        nodes = (each.node for each in (*layers, *(nest[0] for nest in restarts), *afresh) if each.node)
        unknowns = [each for writer, each in self._vectors.items() if writer.unit.family == entry.unit.family]
        unknowns += (each for handler in handlers for each in handler.unknowns)
        unknowns += (each for each in running.unknowns if each.kind == "handler-nesting") if running else ()
        return Load(
            self._nest(layers, running),
            max(restarts, key=lambda nest: sum(map(self.size_of, nest)), default=()),
            handlers,
            list(dict.fromkeys(self._depths.index[each] for each in nodes)),
            list(dict.fromkeys(unknowns)),
        )

    def _nest(self, layers: Sequence[Layer], running: Handler | None) -> list[Layer]:
        nest = worst_nest(layers, self.size_of, running)
        return [each for each in nest if each.handler.stack == "interrupted" or self.size_of(each)]

    def _restart(self, handler: Handler) -> list[Layer]:
        above = able_to_interrupt(handler.node, list(self._handlers.values()))
        return [Layer(handler, handler.node, 1, 0, restarts=True), *self._nest(above, handler)]

    def summaries(self) -> tuple[HandlerDepth, ...]:
        found = map(self._summary, self._handlers.values())
        return tuple(sorted(found, key=lambda each: (-each.bytes, each.name)))

    def _summary(self, handler: Handler) -> HandlerDepth:
        node = handler.node if handler.stack == "restarted" else handler.on_top
        bound: Bound = self._depths.bound(self._depths.index[node]) if node else "at-most"
        is_open = any(each.kind != "handler-nesting" for each in handler.unknowns)
        return HandlerDepth(
            handler.node.name,
            self.size_of(Layer(handler, node, 1, handler.context)),
            "at-least" if is_open and bound == "at-most" else bound,
            handler.evidence,
            handler.listed,
            handler.stack,
            handler.masked_at is not None,
            handler.enables,
            handler.overruled,
        )

    def assumptions(self, counted: Collection[Handler]) -> Iterator[str]:
        handlers = [each for each in self._handlers.values() if each in counted and each.stack != "main"]
        yield from (text for each in self._exceptions.values() for text in each.assumptions)
        if any(not each.listed for each in handlers):
            yield "each handler is active once at a time, unless [interrupts] states its nesting"
        if any(each.masked_at for each in handlers):
            yield (
                "exceptions go to the base of a trap vector, and no interrupt is taken in a handler of its "
                "privilege level until the code enables it"
            )
        priorities = Counter(each.priority for each in handlers)
        for each in handlers:
            if (
                each.enables
                and not each.overruled
                and each.priority is not None
                and priorities[each.priority] > 1
            ):
                yield f"the priority of {each.node.name} holds, although it may enable interrupts"
            if each.restores_status:
                yield f"the status that {each.node.name} restores from a saved context keeps interrupts off"
            if each.stack == "own" and not each.listed:
                yield f"the stack to which {each.node.name} switches is apart from those of the entries"
