"""What each indirect call can reach, given the sets that its pointer stands for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from callframe.stack_use.graph import CallGraph, Node
from callframe.stack_use.model import WhyOpen
from callframe.stack_use.pointers.casts import akin, pass_on_stranded
from callframe.stack_use.pointers.cells import (
    FIGURE,
    LOST,
    NULL,
    OUTSIDE,
    STATED,
    Function,
    Item,
    Loose,
    Pointer,
    Untracked,
)
from callframe.stack_use.pointers.flow import Flow
from callframe.stack_use.pointers.regions import span_of
from callframe.stack_use.pointers.sites import CallSite
from callframe.stack_use.pointers.terms import whole
from callframe.stack_use.pointers.types import Field, Signature
from callframe.stack_use.pointers.values import FRAME, NUMBER, Term

Reading = Callable[[Term], Iterable[Item]]


class Targets(NamedTuple):
    followed: tuple[Function, ...] = ()
    fitting: tuple[Node, ...] = ()
    """The others, which are there for their signatures."""
    signatures: tuple[Signature, ...] = ()
    """Those that it rests on."""
    by_field: bool = False
    """It rests on fields standing for all objects of their type."""
    stated: bool = False
    open: WhyOpen | None = None

    @property
    def nodes(self) -> list[Node]:
        return list(dict.fromkeys([*(each.node for each in self.followed), *self.fitting]))


class Resolver:
    def __init__(
        self, graph: CallGraph, flow: Flow, tasks: Collection[Node], handlers: Collection[Node]
    ) -> None:
        self._flow, self._memory = flow, flow.memory
        self._tasks, self._handlers = tasks, handlers
        self._taken = dict.fromkeys(each for each in graph.address_taken if self._is_function(each))
        # A table whose neighbours would make a recursion has been left open on purpose.
        self.open_sites = [
            each
            for each in flow.sites.values()
            if (each.is_open or each.fact)
            and each.call.target
            and not any(link.site.in_doubt for link in each.links)
        ]
        self.signatures_of = cache(self._signatures_of)
        self._fellows: dict[Node, set[Node]] = {}
        """Whoever takes several functions as one `void *` may call each as any of them."""
        self._fitting: dict[tuple[Signature, Item], list[Node]] = {}
        self._akin = cache(lambda name, _: akin(flow.records.values(), name))

    def _is_function(self, node: Node) -> bool:
        """Constants that lie among the code can pass for functions, but have no symbol or type of one."""
        symbols = node.body.symbols if node.body else ()
        return any(each.kind == "function" for each in symbols) or bool(self._signatures_of(node))

    def _signatures_of(self, node: Node) -> Sequence[Signature]:
        own = self._flow.spaces.get(id(node.unit))
        found = own.declarations.signatures(node.entry if node.body else None, node.names) if own else []
        others = () if found else self._flow.spaces.values()
        return found or [each for space in others for each in space.declarations.signatures(None, node.names)]

    def origins(self, node: Node) -> list[str]:
        return [each for space in self._flow.spaces.values() for each in space.origins.get(node, ())]

    def _is_only_entered(self, node: Node) -> bool:
        """A kernel or the CPU starts it, and that is why its address is taken."""
        if node in self._tasks or node.traps.starts_program or node.traps.sign == "return":
            return True
        return node in self._handlers and len(self.origins(node)) <= 1

    def fits(self, node: Node, signature: Signature) -> bool:
        own = self.signatures_of(node)
        casts = self._memory.casts.get(node, ())
        return not (own or (casts and not node.body)) or any(each.fits(signature) for each in (*own, *casts))

    def _may_be(self, mark: Loose, node: Node) -> bool:
        sources = self._memory.sources[node]
        if not mark.field or "" in sources:
            return True
        return not sources.isdisjoint(self._akin(mark.field, len(self._flow.records)))

    def _fitting_nodes(self, signature: Signature, mark: Item) -> list[Node]:
        if (signature, mark) not in self._fitting:
            memory = self._memory
            self._taken.update(
                (e, None) for e in (*memory.casts, *memory.loose) if e.body and self._is_function(e)
            )
            imported = [each for each in (*memory.casts, *memory.loose) if each.body is None]
            nodes = (
                [e for e in memory.loose if (e in self._taken or not e.body) and self._may_be(mark, e)]
                if isinstance(mark, Loose)
                else [*self._taken, *imported]
            )
            fitting = [
                each
                for each in nodes
                if any(self.fits(one, signature) for one in self._fellows.get(each, (each,)))
                and not self._is_only_entered(each)
            ]
            self._fitting[signature, mark] = fitting
        return self._fitting[signature, mark]

    def solve(self, entries: Collection[Node] | None) -> None:
        """A call's targets bring new flows, and those bring new targets."""
        flow = self._flow
        flow.start()
        for site in self.open_sites:
            site.routine.feed(site.call.target, partial(self._follow, site))  # type: ignore[arg-type]
        followed = set(self.open_sites)
        for site in flow.sites.values():
            if site.is_open and site not in followed:
                flow.blind(site, LOST)
        self._close(final=False)
        flow.enter_roots(entries)
        self._close(final=False)
        self._allow_for_casts()
        self._close(final=False)
        self._close(final=True)

    def _allow_for_casts(self) -> None:
        calls, _, called = self._calls()
        pass_on_stranded(
            self._memory,
            self._flow.records.values(),
            lambda node: node not in called and not self._is_only_entered(node),
            lambda node: any(self.fits(node, each) for each in calls),
        )
        for group in self._flow.passed_as_data():
            loose = [each for each in group if each in self._memory.loose and not self._is_only_entered(each)]
            for each in loose:
                self._fellows.setdefault(each, set()).update(loose)

    def _follow(self, site: CallSite, item: Item) -> None:
        if isinstance(item, Function):
            self._flow.bind(site, item.node)

    def _close(self, *, final: bool) -> None:
        """Only when all else is settled does it show that a pointer is never set."""
        flow, size = self._flow, -1
        while True:
            flow.network.settle()
            self._fitting.clear()
            for place, item in self._memory.copyable:
                if not self._is_only_entered(item.node) and item.node not in self._handlers:
                    self._memory.field(place).add(item)
            for site in (each for each in self.open_sites if not each.fact):
                found = self.of(site, partial(self.everywhere, site), may_be_empty=not final)
                for node in found.nodes:
                    flow.bind(site, node)
                if found.open:
                    flow.blind(site, OUTSIDE if found.open == "outside" else LOST)
            size, before = sum(len(each.callees) + len(each.blind_results) for each in self.open_sites), size
            if size == before and not flow.network.pending and not flow.network.later:
                return

    @staticmethod
    def everywhere(site: CallSite, term: Term) -> Iterable[Item]:
        """What a term can be, whoever the caller is."""
        routine = site.routine
        if term.base is NUMBER or term.base is FRAME:
            return routine.constants(term)
        return [each for item in routine.cell(term.base).items for each in routine.moved(term, item)]

    def of(self, site: CallSite, read: Reading, *, may_be_empty: bool) -> Targets:
        routine, terms = site.routine, self.terms(site)
        followed: dict[Function, None] = {}
        lost: dict[tuple[Signature, Item], None] = {}
        marks: set[Item] = set()
        reasons: list[WhyOpen] = []
        untyped: WhyOpen = "lost" if routine.is_described else "undescribed"
        for term in terms:
            signatures = self._signatures(site, term)
            signatures = signatures or [
                e.type.signature for e in self.fields_read(site, term, read) if e.type.signature
            ]
            is_union = any(each.overlaid for each in routine.typing.fields(term.base))
            for item in read(term):
                if isinstance(item, Function):
                    followed[item] = None
                elif item == LOST or isinstance(item, Loose):
                    lost.update(((each, item), None) for each in signatures)
                    reasons += ["outside"] if not self._flow.is_closed else [] if signatures else [untyped]
                elif item in (NULL, STATED):
                    marks.add(item)
                elif item == OUTSIDE or not is_union:
                    reasons.append("outside" if item in (OUTSIDE, FIGURE) else "computed")
        fitting = [each for one in lost for each in self._fitting_nodes(*one)]
        is_explained = marks & {NULL, STATED} or any(each.base in routine.tested for each in terms)
        is_explained = is_explained or {
            each for term in terms for each in self._places(site, term, read)
        } == {NULL}
        if not (followed or fitting or reasons or may_be_empty or is_explained):
            # It is called without a test, so something sets it that was not seen.
            lost = {(each, LOST): None for term in terms for each in routine.typing.signatures(term.base)}
            fitting = [each for one in lost for each in self._fitting_nodes(*one)]
            reasons += [] if fitting and self._flow.is_closed else ["unset"]
        known = {each.node for each in followed}
        others = tuple(each for each in dict.fromkeys(fitting) if each not in known)
        rests_on = tuple(dict.fromkeys(each for each, mark in lost if mark == LOST or others))
        return Targets(
            tuple(followed),
            others,
            rests_on,
            bool(lost),
            STATED in marks,
            min(reasons, default=None, key=_RANK.index),
        )

    @staticmethod
    def terms(site: CallSite) -> list[Term]:
        return list(map(whole, site.routine.terms(site.call.target))) if site.call.target else []

    @staticmethod
    def _places(site: CallSite, term: Term, read: Reading) -> list[Item]:
        places = site.routine.addresses(term.base.operands[0]) if term.base.kind == "load" else ()
        return [each for place in places for each in read(place)]

    def fields_read(self, site: CallSite, term: Term, read: Reading) -> list[Field]:
        """Where the code has no type for a load, what it reads from may. Empty if some of that has none."""
        found: list[Field] = []
        for place in (each for each in self._places(site, term, read) if each != NULL):
            if isinstance(place, Pointer) and place.is_past_end:
                continue
            fields: Sequence[Field] = ()
            if isinstance(place, Untracked) and place.offset is not None:
                fields = place.type.fields_at(place.offset)
            elif isinstance(place, Pointer) and not span_of(place).blurred:
                fields = [
                    each._replace(name=each.name or place.region.name)
                    for each in place.region.fields_at(place.address)
                ]
            if not any(each.type.signature for each in fields) and not (
                isinstance(place, Pointer) and place.region.type
            ):
                return []
            found += (each for each in fields if each.type.signature)
        return list(dict.fromkeys(found))

    def _signatures(self, site: CallSite, term: Term) -> list[Signature]:
        """A register that is spilled keeps its type."""
        sources = [each.base for each in self.terms(site)] if term.base.kind == "slot" else [term.base]
        return [one for each in sources for one in self._flow.signatures(site.routine, each)]

    def _calls(self) -> tuple[set[Signature], set[Signature], set[Node]]:
        """The signatures of all calls and of those that a lost pointer reaches, and the followed targets."""
        calls, lost, called = set[Signature](), set[Signature](), set[Node]()
        for site in self.open_sites:
            for term in self.terms(site):
                items, signatures = list(self.everywhere(site, term)), self._signatures(site, term)
                called.update(each.node for each in items if isinstance(each, Function))
                calls.update(signatures)
                is_lost = LOST in items or any(isinstance(each, Loose) for each in items)
                lost.update(signatures if is_lost else ())
        return calls, lost, called

    def miscast(self) -> Iterator[Node]:
        """The functions that escape and fit no call, so that they must be called as something else.

        One that is plainly passed as data has to fit a call that a lost pointer can reach.
        """
        calls, lost, called = self._calls()
        as_data = {each for group in self._flow.passed_as_data() for each in group}
        for node in self._memory.loose:
            if node not in self._taken or self._is_only_entered(node) or node in self._handlers:
                continue
            if node in as_data:
                yield from () if any(self.fits(node, each) for each in lost) else [node]
            elif node not in called and not any(self.fits(node, each) for each in calls):
                yield node


_RANK: Sequence[WhyOpen] = ("outside", "computed", "lost", "undescribed", "unset")
