"""The call graph of all the inputs, resolved against each other as a linker would."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from callframe.graphs import components_of, postorder
from callframe.stack_use.descent import Distance
from callframe.stack_use.model import Unknown, UnknownKind
from callframe.stack_use.resolution import Resolution
from callframe.stack_use.trap_use import TrapUse
from callframe.stack_use.unit import Body, LinkUnit
from callframe.stack_use.usage import Site, Target, UnknownUse

LAZY_BINDER = "_dl_runtime_resolve"
_MOST_NESTED_IN_PLACE = 4
_NO_TRAPS = TrapUse()


@dataclass(slots=True, eq=False, repr=False)
class Link:
    """A site with its targets found."""

    site: Site
    callees: list[Node] | None
    """None while they are not known."""
    fact: object = None
    """What tells apart the facts that give calls their targets, if one does."""
    resolution: Resolution | None = None


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """A function, or an external that no input defines."""

    name: str
    unit: LinkUnit
    """For an external, the first that refers to it."""
    body: Body | None = None
    links: list[Link] = field(default_factory=list)
    doubts: tuple[UnknownUse, ...] = ()
    assumptions: list[str] = field(default_factory=list)
    is_entry_material: bool = True
    """False for code that only works as a part of its caller."""
    cost: int | None = None
    alloca_limit: int | None = None
    recursion_limit: int | None = None
    original: Node | None = None
    """Set in a version for only some callers, whose pointers lead to fewer functions."""
    has_copies: bool = False

    @property
    def names(self) -> set[str]:
        return {self.name, *(each.name for each in self.body.symbols)} if self.body else {self.name}

    @property
    def is_visible(self) -> bool:
        """Code outside the inputs, or a call through a pointer, can reach it."""
        body = self.body
        return body is not None and (body.address_taken or any(each.exported for each in body.symbols))

    @property
    def entry(self) -> int:
        assert self.body is not None
        return self.body.usage.entry

    @property
    def traps(self) -> TrapUse:
        return self.body.traps if self.body else _NO_TRAPS

    def callees(self) -> Iterator[Node]:
        return (callee for link in self.links for callee in link.callees or ())

    def has_unresolved_call(self) -> bool:
        return any(link.callees is None for link in self.links)

    def is_resolver(self) -> bool:
        return self.body is not None and self.entry in self.unit.resolvers

    def label(self, address: int) -> str:
        """What a facts file calls one of its instructions."""
        return f"{self.name}{address - self.entry:+#x}"

    def unknown(self, kind: UnknownKind, subject: str, address: int, message: str) -> Unknown:
        assert self.body is not None
        printed, line = self.body.places.get(address, (self.body.printed_address, None))
        return Unknown(kind, self.name, subject, message, printed, *(line or ()))


class CallGraph:
    def __init__(self, units: Sequence[LinkUnit]) -> None:
        self.units = units
        self.nodes: list[Node] = []
        self._bodies: dict[tuple[int, int], Node] = {}
        self._exports: dict[tuple[object, str], list[tuple[Node, bool]]] = {}
        self._resolvers: dict[tuple[int, str], list[Node]] = {}
        self._externals: dict[tuple[object, str], Node] = {}
        for unit in units:
            for entry, body in unit.bodies.items():
                self._define(unit, entry, body)
        for node in list(self.nodes):
            self._link(node)
        _open_doubtful_cycles(self.nodes)
        taken = dict.fromkeys(node for node in self.nodes if node.body and node.body.address_taken)
        for unit in units:
            for name in sorted(unit.pointed_at):
                taken |= dict.fromkeys(node for node, _ in self._exports.get((unit.family, name), ()))
        self.address_taken = [node for node in taken if not node.is_resolver()]

    def _define(self, unit: LinkUnit, entry: int, body: Body) -> None:
        node = Node(body.name, unit, body, doubts=body.usage.doubts, assumptions=list(body.usage.assumptions))
        node.is_entry_material = not body.is_runtime
        self.nodes.append(node)
        self._bodies[id(unit), entry] = node
        for symbol in body.symbols:
            if symbol.exported:
                self._exports.setdefault((unit.family, symbol.name), []).append((node, symbol.interposable))
        for name in {unit.resolvers[entry], *node.names} if entry in unit.resolvers else ():
            self._resolvers.setdefault((id(unit), name), []).append(node)

    def _link(self, node: Node) -> None:
        assert node.body is not None
        for site in self._sites(node.unit, node.body.usage.sites, _MOST_NESTED_IN_PLACE):
            callees = [callee for target in site.targets for callee in self.resolve(node, target)]
            if site.lazy:
                callees.append(self._external(node.unit, LAZY_BINDER))
            node.links.append(Link(site, list(dict.fromkeys(callees)) if site.targets else None))

    def _sites(self, unit: LinkUnit, sites: Sequence[Site], nesting: int) -> Iterator[Site]:
        """A callee that was run in place is replaced by the calls that it makes."""
        for site in sites:
            inner = self._bodies.get((id(unit), site.targets[0])) if site.in_place and nesting else None  # type: ignore[arg-type]
            if inner is None or inner.body is None:
                yield site
                continue
            inner.is_entry_material = False
            for each in self._sites(unit, inner.body.usage.sites, nesting - 1):
                depth = Distance(*map(sum, zip(site.depth, each.depth, strict=True)))
                # A jump to an unknown place is how it comes back.
                if each.targets or not each.tail:
                    yield each._replace(address=site.address, depth=depth, tail=site.tail)

    def resolve(self, caller: Node, target: Target) -> list[Node]:
        """Every function that a call may reach."""
        unit = caller.unit
        if isinstance(target, int):
            return self._or_replacements(caller, self._bodies[id(unit), target])
        name = target.removeprefix("__imp_")
        found = self._resolvers.get((id(unit), name)) or _linked_definitions(
            self._exports.get((unit.family, name), [])
        )
        callees = []
        for node in found:
            callees += self._picked_by(node, name) if node.is_resolver() else [node]
        return callees or [self._external(unit, name)]

    def _picked_by(self, resolver: Node, name: str) -> list[Node]:
        assert resolver.body is not None
        unit, picked = resolver.unit, list[Node]()
        for choice in resolver.body.usage.choices:
            if isinstance(choice, int):
                picked.append(self._bodies[id(unit), choice])
            else:
                defined = _linked_definitions(self._exports.get((unit.family, choice), []))
                plain = defined and not any(map(Node.is_resolver, defined))
                picked += defined if plain else [self._external(unit, choice)]
        return picked or [self._external(unit, name)]

    def _or_replacements(self, caller: Node, node: Node) -> list[Node]:
        """A weak or preemptible body gives way to a definition in another input."""
        assert node.body is not None
        symbols = [each for each in node.body.symbols if each.interposable]
        if not symbols:
            return [node]
        found = [each for symbol in symbols for each in self.resolve(caller, symbol.name)]
        if len(symbols) < len(node.body.symbols):
            found.append(node)
        if node in found and node.unit.kind == "object" and len(symbols) == len(node.body.symbols):
            caller.assumptions.append(f"the weak function {node.name} is replaced by none outside the inputs")
        elif node.unit.kind != "object":
            caller.assumptions.append(f"no other library replaces a function of {node.unit.path}")
        return found

    def _external(self, unit: LinkUnit, name: str) -> Node:
        if (unit.family, name) not in self._externals:
            self._externals[unit.family, name] = Node(name, unit, is_entry_material=False)
            self.nodes.append(self._externals[unit.family, name])
        return self._externals[unit.family, name]


def _open_doubtful_cycles(nodes: Sequence[Node]) -> None:
    """A recursion that only another table's entries would make is no finding. That call is left unknown."""
    doubtful = [(node, link) for node in nodes for link in node.links if link.site.in_doubt]
    if not doubtful:
        return
    index = {node: number for number, node in enumerate(nodes)}

    def callees(number: int) -> Iterator[int]:
        return (index[each] for each in nodes[number].callees())

    groups = components_of(postorder((index[node] for node, _ in doubtful), callees), callees)
    for node, link in doubtful:
        if any(groups[index[each]] == groups[index[node]] for each in link.callees or ()):
            link.callees = None


def _linked_definitions(definitions: Sequence[tuple[Node, bool]]) -> list[Node]:
    """Only a strong definition in a plain object is sure to be linked in place of weak ones."""
    strong = [node for node, weak in definitions if not weak]
    if any(node.unit.kind == "object" and not node.unit.path.endswith(")") for node in strong):
        return strong
    return [node for node, _ in definitions]
