"""The blocks of one function, found as values reach them, and the order in which they are visited."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from heapq import heappop, heappush

from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Block, reachable_from
from callframe.analysis.domain.joins import Joiner
from callframe.analysis.domain.state import State
from callframe.arch.effects import Flow, Instruction

_VISITS_BEFORE_WIDENING = 2
_MOST_VARIANTS = 300
_SEVERAL = object()
_Turn = tuple[int, int, int, int]
"""A loop, a pass through it, a rank and a node. Edges back cost one more pass between them, not one each."""


class TooManyVariants(Exception):
    """Keeping paths apart has not come to an end."""


@dataclass(slots=True)
class _Node:
    block: Block
    index: int
    loop: int
    rank: int
    source: Hashable
    """Where the first state came from, or `_SEVERAL`."""
    changes: int = 0
    queued: bool = False


class Graph:
    """With `variant`, states that it tells apart get blocks of their own instead of being joined."""

    def __init__(
        self,
        code: Code,
        joiner: Joiner,
        leaders: Iterable[int],
        variant: Callable[[State], Hashable] | None,
        order: Mapping[int, tuple[int, int]],
    ) -> None:
        self._order = order
        self._code = code
        self._joiner = joiner
        self._variant = variant
        self._leaders = {*leaders, *order}
        self._nodes: dict[Hashable, _Node] = {}
        self._ordered: list[_Node] = []
        self._owners: dict[int, _Node] = {}
        self._variants: dict[int, int] = {}
        self._turns: list[_Turn] = []
        self._turn: _Turn = (0, 0, -1, 0)

    def __del__(self) -> None:
        """It lives as long as its `Facts`. With no loops among the blocks, their states are freed at once."""
        for node in self._ordered:
            node.block.successors.clear()

    @property
    def size(self) -> int:
        """In instructions."""
        return len(self._owners)

    def covers(self, address: int) -> bool:
        return address in self._owners

    def begin(self, entry: int, state: State) -> None:
        first = self._code.at(entry)
        if first is None or not first.guard:
            self.enter(None, entry, state)
            return
        # Only an edge can pass a conditional instruction by, so an empty block comes before it.
        block = Block([entry], [Instruction(0)], state, state, [], [])
        self._ordered.append(_Node(block, 0, 0, -1, None))
        self._queue(self._ordered[0])

    def enter(self, source: Block | None, address: int, state: State) -> Block:
        key = address if self._variant is None else (address, self._variant(state))
        origin = (
            source
            if self._variant or source is None
            else source.addresses[-1] - (source.end == source.addresses[-1])
        )
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = self._create(address, state, origin)
            self._queue(node)
            return node.block
        block = node.block
        if node.source == origin and not (
            self._code.cpu.has_guards and block in (source or block).successors
        ):
            before = block.before
            same = state.registers == before.registers and state == before
            changed = None if same else state
        else:
            node.source = _SEVERAL
            changed = self._joiner.states(
                block.before, state, address, widen=node.changes > _VISITS_BEFORE_WIDENING
            )
        if changed is not None:
            block.before = changed
            node.changes += 1
            self._queue(node)
        return block

    def _create(self, start: int, state: State, source: Hashable) -> _Node:
        if self._variant is not None:
            self._variants[start] = self._variants.get(start, 0) + 1
            if self._variants[start] > _MOST_VARIANTS:
                raise TooManyVariants
        elif owner := self._owners.get(start):
            cut = owner.block.addresses.index(start)
            owner.block.addresses = owner.block.addresses[:cut]
            owner.block.instructions = owner.block.instructions[:cut]
            self._queue(owner)
        code, leaders, owners = self._code, self._leaders, self._owners
        leaders.add(start)
        loop, rank = self._order.get(start) or (self._turn[0], self._turn[2] + 1 if self._order else start)
        addresses: list[int] = []
        instructions: list[Instruction] = []
        node = _Node(
            Block(addresses, instructions, state, state, [], []), len(self._ordered), loop, rank, source
        )
        self._ordered.append(node)
        known, boundaries, overlaps = code.instructions, code.boundaries, self._variant is not None
        address = start
        while instruction := known.get(address) or code.at(address):
            if instruction.guard and addresses:
                break
            addresses.append(address)
            instructions.append(instruction)
            owners[address] = node
            address += instruction.size
            # Overlapping instructions can fall into step with those of another block.
            if (
                instruction.flow
                or address in leaders
                or address in boundaries
                or (address in owners and not overlaps and owners[address].block.addresses[-1] >= address)
            ):
                break
        if not addresses:
            addresses.append(start)
            instructions.append(Instruction(1, flow=Flow.UNSUPPORTED))
        return node

    def _queue(self, node: _Node) -> None:
        if not node.queued:
            node.queued = True
            loop, passes, rank, _ = self._turn
            passes = passes + (node.rank <= rank) if node.loop == loop else 0
            heappush(self._turns, (node.loop, passes, node.rank, node.index))

    def pending(self) -> Iterator[Block]:
        """Each block whose state has changed."""
        turns, ordered = self._turns, self._ordered
        while turns:
            self._turn = turn = heappop(turns)
            node = ordered[turn[3]]
            node.queued = False
            yield node.block

    def revisit(self, address: int) -> None:
        """The blocks that end at this instruction have another way out now."""
        for node in self._ordered if self._variant else [self._owners[address]]:
            if node.block.addresses[-1] == address:
                self._queue(node)

    def postpone(self) -> None:
        """The block given last could not be finished, and is given again."""
        node = self._ordered[self._turn[3]]
        if not node.queued:
            node.queued = True
            heappush(self._turns, self._turn)

    def reachable(self) -> list[Block]:
        """The first block, then the others by address."""
        first = self._ordered[0].block
        found = reachable_from([first])
        rest = [node.block for node in self._ordered[1:] if node.block in found]
        return [first, *sorted(rest, key=lambda block: block.addresses[0])]
