"""Joins the functions of all inputs by their calls and their stores, and solves for every pointer."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from callframe.graphs import components
from callframe.load.program import Symbol
from callframe.stack_use.graph import CallGraph, Node
from callframe.stack_use.pointers.cells import (
    LOST,
    OUTSIDE,
    Cell,
    Function,
    Item,
    Loose,
    Network,
    Pointer,
    Untracked,
)
from callframe.stack_use.pointers.declarations import Declarations
from callframe.stack_use.pointers.library import Role, role_of
from callframe.stack_use.pointers.memory import Memory
from callframe.stack_use.pointers.routine import Routine
from callframe.stack_use.pointers.sites import CallSite, Interface, sites_of
from callframe.stack_use.pointers.source_facts import SourceFacts
from callframe.stack_use.pointers.statics import Statics
from callframe.stack_use.pointers.types import UNKNOWN, Field, Signature, Type
from callframe.stack_use.pointers.values import NUMBER, Call, Key, Slot, Term, Value

_STEPS_A_BYTE, _LEAST_STEPS = 4, 400_000
_MOST_CALLERS = 3
_LONGEST_COPY = 128
"""In words. A longer one is taken as a copy of unknown length."""
_THREAD_LOCAL = (".tdata", ".tls", "__thread_data")


class Flow:
    def __init__(self, graph: CallGraph, facts: SourceFacts) -> None:
        self._facts = facts
        images = [(unit, unit.image) for unit in graph.units if unit.image]
        self.network = Network(_LEAST_STEPS + _STEPS_A_BYTE * sum(image.size for _, image in images))
        self.memory = Memory(self.network, partial(self.expose, given=LOST))
        self.records: dict[object, Type] = {}
        exports: dict[str, list[tuple[Statics, Symbol]]] = {}
        self.spaces: dict[int, Statics] = {}
        for unit, image in images:
            declarations = Declarations(image.debug_sections(), self.records, image.mode_bits)
            space = self.spaces[id(unit)] = Statics(graph, unit, image, declarations, exports)
            for each in image.symbols:
                if each.exported and each.address not in unit.bodies:
                    exports.setdefault(each.name, []).append((space, each))
        names = {name for node in graph.nodes if node.body for name in node.names}
        kinds = {unit.kind for unit in graph.units}
        is_program = "executable" in kinds or any(image.prefix + "main" in names for _, image in images)
        self.is_closed = is_program and "shared" not in kinds and len(images) == len(graph.units)
        """No code but that of the inputs calls their functions by name, or names their variables."""
        self._exports = exports
        self._roles = {node: self._role(node) for node in graph.nodes}
        self.routines = {
            node: Routine(self, own, node)
            for node in graph.nodes
            if node.body and (own := self.spaces.get(id(node.unit))) and not self._roles[node]
        }
        self._interfaces = {node: Interface() for node in self.routines}
        self.sites = {call: site for each in self.routines.values() for call, site in sites_of(each)}

    def _role(self, node: Node) -> Role | None:
        """A routine that makes indirect calls is someone's own, whatever its name."""
        image = node.unit.image
        return (
            role_of(node, image.prefix)
            if image and not any(each.site.indirect and not each.site.targets for each in node.links)
            else None
        )

    def start(self) -> None:
        for node, routine in self.routines.items():
            self._run(routine)
            if (
                node.body
                and any(each.exported for each in node.body.symbols)
                and self._shows(routine.statics)
            ):
                self.expose(node, OUTSIDE)
        for site in self.sites.values():
            for callee in (each for link in site.links for each in link.callees or ()):
                self.bind(site, callee)
            if not site.links:
                self.blind(site, LOST)
        for space, symbol in (each for found in self._exports.values() for each in found):
            if self._shows(space) and (region := space.region_at(symbol.address)):
                self._hand_out(Pointer(region, region.start), OUTSIDE)
        for space in self.spaces.values():
            for region in space.regions:
                if (section := space.image.section_at(region.start)) and section.name.startswith(
                    _THREAD_LOCAL
                ):
                    self.memory.escape(region)

    def _shows(self, space: Statics) -> bool:
        """Other code can name what it exports."""
        return not self.is_closed or space.image.kind != "object"

    def enter_roots(self, entries: Collection[Node] | None) -> None:
        """What nothing calls is dead, unless it is an entry. Without entries, any of it may be one."""
        nodes = list(self.routines)
        index = {node: number for number, node in enumerate(nodes)}
        callers = [[index[site.routine.node] for site in self._interfaces[node].callers] for node in nodes]
        for group in components(range(len(nodes)), callers.__getitem__):
            if {caller for each in group for caller in callers[each]}.issubset(group):
                for node in (nodes[each] for each in group):
                    is_called = node in entries if entries is not None else not self._interfaces[node].given
                    self.expose(node, OUTSIDE if is_called else LOST)

    def _run(self, routine: Routine) -> None:
        lifted, memory = routine.lifted, self.memory
        for address, value in lifted.stores:
            terms = routine.terms(value)
            if not all(each.piece and each.base is NUMBER and not each.stride for each in terms):
                stored = memory.cell()
                routine.feed_stored(value, stored.add)
                routine.feed_address(address, partial(self._store, routine, value, stored))
        for to, source in lifted.copies:
            self._copy(routine, to, source, None)
            routine.feed(source, lambda item: memory.leak(item) if isinstance(item, Function) else None)
        for value in lifted.lost:
            routine.feed(value, memory.leak)
        aliased = (value for value, by in lifted.leaps if not routine.statics.is_address(by))
        for value in dict.fromkeys((*lifted.scrambled, *aliased)):
            routine.feed(value, memory.leak_data)
        for region in (each for pair in lifted.distances for each in routine.statics.measured(*pair)):
            memory.escape(region)
        if not routine.outline.is_whole:
            for key in routine.image.arguments or [Slot(each * routine.image.word) for each in range(8)]:
                routine.feed(lifted.argument(key), memory.leak)

    def _store(self, routine: Routine, value: Value, stored: Cell, address: Item) -> None:
        self.memory.write(address, stored)
        # A pointer to a function that goes somewhere unknown may be in any field of its type.
        for term in routine.terms(value) if address == LOST else ():
            for each in routine.typing.declared(term.base) if term == Term(term.base) else ():
                if each.type.signature and not each.overlaid:
                    routine.cell(term.base).watch(
                        partial(_pass_unknown, self.memory.field(Field("", each.type)))
                    )

    def _copy(self, routine: Routine, to: Value, source: Value, size: int | None) -> None:
        memory, word = self.memory, routine.image.word
        is_known = size is not None and size <= _LONGEST_COPY * word
        for offset, stride in (
            [(each, 0) for each in range(0, (size or 0) - word + 1, word)] if is_known else [(0, 1)]
        ):
            carried = memory.cell()
            routine.feed_address(source, partial(self._carry, carried), offset, stride)
            routine.feed_address(to, partial(memory.write, value=carried), offset, stride)

    def _carry(self, carried: Cell, address: Item) -> None:
        self.memory.join(self.memory.read(address), carried)

    def stated(self, routine: Routine, source: Value) -> Sequence[Item] | None:
        return self._facts.about(routine.typing, source)

    def signatures(self, routine: Routine, source: Value, depth: int = _MOST_CALLERS) -> list[Signature]:
        """A clone may take a field in place of its struct. That argument has a type only in the callers."""
        found = routine.typing.signatures(source)
        if found or source.kind != "argument" or not depth:
            return found
        for site in self._interfaces[routine.node].callers:
            for term in site.routine.terms(site.routine.passed(site.call, source.key)):
                passed = self.signatures(site.routine, term.base, depth - 1)
                if not passed and term.base.kind not in ("constant", "slot"):
                    return []
                found += passed
        return list(dict.fromkeys(found))

    def passed_as_data(self) -> Iterator[list[Node]]:
        """For each parameter that is a `void *` or a number, the functions that callers name for it."""
        for node, routine in self.routines.items():
            for key in self._interfaces[node].arguments:
                source = routine.lifted.argument(key)
                if routine.typing.variables(source) and not routine.typing.signatures(source):
                    items = (
                        each
                        for site in self._interfaces[node].callers
                        for term in site.routine.terms(site.routine.passed(site.call, key))
                        if term.base is NUMBER
                        for each in site.routine.constants(term)
                    )
                    yield list(dict.fromkeys(each.node for each in items if isinstance(each, Function)))

    def result_type(self, call: Call) -> Type:
        callees = [each for link in self.sites[call].links for each in link.callees or ()]
        if len(callees) != 1 or callees[0] not in self.routines:
            return UNKNOWN
        return self.routines[callees[0]].statics.declarations.result(callees[0].entry, callees[0].names)

    def want_argument(self, routine: Routine, key: Key, to: Cell) -> None:
        interface = self._interfaces[routine.node]
        if not routine.takes(key):
            return
        interface.arguments[key] = to
        for item in interface.given:
            to.add(item)
        for site in interface.callers:
            site.routine.feed(site.routine.passed(site.call, key), to.add)

    def want_result(self, call: Call, register: int, to: Cell) -> None:
        site = self.sites[call]
        site.results[register] = to
        for callee in site.callees:
            self._feed_result(site, callee, register, to)
        for item in site.blind_results:
            to.add(item)

    def _argument(self, site: CallSite, index: int) -> Value:
        image = site.routine.image
        key = image.arguments[index] if image.arguments else Slot(index * image.word)
        return site.routine.passed(site.call, key)

    def _feed_result(self, site: CallSite, callee: Node, register: int, to: Cell) -> None:
        role = self._roles.get(callee)
        if callee in self.routines:
            self.memory.join(self._result(callee, register), to)
        elif role is None or register != site.routine.image.results[0]:
            to.add(LOST if role else OUTSIDE)
        elif role in ("copies", "fills", "searches"):
            site.routine.feed(self._argument(site, 0), to.add, stride=role == "searches")
        elif role == "allocates":
            to.add(LOST)

    def _result(self, node: Node, register: int) -> Cell:
        results, routine = self._interfaces[node].results, self.routines[node]
        if register not in results:
            cell = results[register] = self.memory.cell()
            kind = routine.statics.declarations.result(node.entry, node.names)
            # A struct may come back by way of a pointer, in any case in the first register.
            words = (
                0
                if kind.kind == "void"
                else -(-kind.size // routine.image.word) or len(routine.image.results)
            )
            for value in (
                routine.lifted.returned(register) if register in routine.image.results[:words] else ()
            ):
                routine.feed(value, cell.add)
            if not routine.outline.is_whole:
                cell.add(LOST)
        return results[register]

    def bind(self, site: CallSite, callee: Node) -> None:
        if callee in site.callees:
            return
        site.callees[callee] = None
        routine = site.routine
        for register, cell in site.results.items():
            self._feed_result(site, callee, register, cell)
        if interface := self._interfaces.get(callee):
            interface.callers.append(site)
            for key, cell in interface.arguments.items():
                routine.feed(routine.passed(site.call, key), cell.add)
        elif self._roles.get(callee) == "copies":
            sizes = routine.terms(self._argument(site, 2))
            is_fixed = (
                len(sizes) == 1 and sizes[0].base is NUMBER and not sizes[0].stride and sizes[0].offset >= 0
            )
            self._copy(
                routine,
                self._argument(site, 0),
                self._argument(site, 1),
                sizes[0].offset if is_fixed else None,
            )
        elif not self._roles.get(callee):
            self._pass_out(site, OUTSIDE)

    def blind(self, site: CallSite, result: Item) -> None:
        """The call may go to code that is not known."""
        if result not in site.blind_results:
            site.blind_results.append(result)
            for cell in site.results.values():
                cell.add(result)
            self._pass_out(site, LOST)

    def _pass_out(self, site: CallSite, given: Item) -> None:
        routine, target = site.routine, site.call.target
        for key in routine.lifted.passed_keys(site.call):
            value = routine.passed(site.call, key)
            if routine.terms(value) != (target and routine.terms(target)):
                routine.feed(value, partial(self._hand_out, given=given))

    def _hand_out(self, item: Item, given: Item) -> None:
        self.memory.leak(item)
        if isinstance(item, Function):
            self.expose(item.node, given)
        elif given == OUTSIDE and isinstance(item, Pointer | Untracked):
            self.memory.overwrite(item)

    def expose(self, node: Node, given: Item) -> None:
        interface = self._interfaces.get(node)
        if interface is None or given in interface.given:
            return
        interface.given[given] = None
        for cell in interface.arguments.values():
            cell.add(given)
        routine = self.routines[node]
        if node.traps.leaves:
            self.network.later.append(
                lambda: self.memory.join(self._result(node, routine.image.results[0]), self.memory.sink)
            )


def _pass_unknown(to: Cell, item: Item) -> None:
    if item in (LOST, OUTSIDE) or isinstance(item, Loose):
        to.add(item)
