"""What the analysis found out about one function. Rules, frames and depths only read it.

    analysis = Analysis(program, settings)
    analysis.functions()    every `Function` of the program; this analyses all of them
    analysis.find(name)     the entries of that name, with no more analysis than it takes
    analysis.facts(entry)   the `Facts` of one function, analysing only it and its callees
    analysis.code           instructions, their text (`code.text(address, syntax)`) and names

Addresses are the program's own; `Program.printed_address` turns them into those that people see.
Registers are numbers: `analysis.cpu.names` has their names. A `Place` is `(base, offset)`; see `values.py`.
The events of a block are in order of execution. An address can occur in more than one block.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Any, Literal, NamedTuple, TypeVar

from callframe.abi import Abi
from callframe.abi.signature import Signature
from callframe.analysis.code.authorship import Author
from callframe.analysis.domain.state import State
from callframe.analysis.domain.values import Base, Place, Value
from callframe.arch.details import Detail
from callframe.arch.effects import NONE, Instruction

Probe = Literal["touches", "allocates", "allocates-aligned"]
Action = Literal["read", "write", "push", "probe", "address"]


class Need(NamedTuple):
    """A function works only if its CFA is `residue` more than a multiple of `alignment`."""

    alignment: int
    residue: int
    address: int = 0
    """The instruction that needs it; 0 where it is the convention that says so."""


@dataclass(frozen=True, slots=True)
class Summary:
    """What a call does, as its caller sees it."""

    kept: tuple[int, ...]
    """Registers that come back unchanged."""
    outputs: tuple[tuple[int, Value], ...]
    """Registers that it sets, in terms of its own entry. All others are lost."""
    returns: bool = True
    pops: int | None = 0
    """How much higher sp is after the call than before; None where that has to be inferred."""
    need: Need | None = None
    reads: frozenset[int] = frozenset()
    """Registers whose values at entry it surely uses."""
    loses: frozenset[int] = frozenset()
    """Registers that it does not set itself, but loses to code that is judged by the convention."""
    reach: int = 0
    """How many bytes above its CFA it may touch."""
    reach_by_convention: bool = False
    """It hands its shadow space on, by a tail call or by taking its address, so all of that may change."""
    uses_stack: bool = True
    """It writes below its CFA, if only the return address of an x86 call."""
    overwrites: tuple[tuple[int, int], ...] = ()
    """The offset from its CFA and the size of each store that it makes up there."""
    leaves: tuple[tuple[int, int, Value], ...] = ()
    """Those of its stores that end up holding what a register held at its entry, each with that value."""
    calls_out: bool = True
    """It runs code that is judged by the convention alone."""
    seen: bool = False
    """It was worked out from the body, rather than taken from a contract."""
    irregular: bool = False
    """It builds or drops its caller's frame, so its body is run in place at each call."""
    shares_frame: bool = False
    """It does not return as a function would. If it is jumped to, it is a part of the code that jumps."""
    probe: Probe | None = None
    """It is a stack-probe routine, and perhaps lowers sp too."""
    probe_unit: int = 1
    """The bytes that such a routine probes for each one of the size that it is given."""
    returns_for_caller: tuple[int, ...] | None = None
    """On some path it leaves through one of these registers, or else through its caller's frame."""
    continuation: tuple[Value, Summary] | None = None
    """It ends by jumping to an address from its caller: that value, and what it does before the jump."""
    float_stack: tuple[int, frozenset[int]] | None = None
    """How many values it takes from the floating-point stack, and may leave there; None if not known."""
    sets_float_control: bool = False
    float_work: frozenset[int] = frozenset()
    """The control registers, as the caller has set them, that its results depend on."""
    slows_vectors: bool | None = None
    """It leaves the vector registers in the state that slows others, or clean; None if as they were."""
    saves_above: tuple[tuple[int, int], ...] = ()
    """Those of `overwrites` in which it keeps one of its caller's registers for a while."""
    known_to_return: bool = False
    """Its body or the C standard says that it can, so no layout is evidence to the contrary."""
    private_inputs: frozenset[int] = frozenset()
    """It is exported, yet takes something in these registers, in which the convention passes nothing."""
    handed: tuple[int, ...] = ()
    """It is a hand-written helper that calls what these registers point to, so each caller has its own."""
    doubt: str | None = None
    """Why the convention had to be taken on trust although the body is in the file."""


class Callee(NamedTuple):
    name: str | None
    """The symbol; None for an indirect call or nameless code."""
    entry: int | None
    """Its body in this program. It may be interposed unless `summary.seen`."""
    summary: Summary
    abi: Abi
    signature: Signature | None = None
    helper: bool = False
    """A routine of the compiler's runtime with a contract of its own: a probe, a PC thunk, a save routine."""


@dataclass(slots=True)
class Move:
    """The instruction changes the stack pointer. It follows the instruction's other events."""

    address: int
    before: Place
    after: Place


@dataclass(slots=True)
class Access:
    """An instruction touches the stack, or puts the address of a place in it into `register`.

    What a routine such as `__riscv_save_2` does to its caller's frame is listed at the call.
    The return address that an x86 call pushes is not listed.
    """

    address: int
    action: Action
    """An update in place is a read and then a write."""
    place: Place
    size: int
    value: Value
    """What is read or written. `values.entry_register` tells a saved register or an argument."""
    sp: Place
    register: int = NONE
    """Where the value comes from or goes to. A vector register is moved as two 8-byte lanes and a rest."""
    indexed: bool = False
    """An unknown index is added to `place`."""


class AlignedAccess(NamedTuple):
    """The instruction faults unless this place in the stack is a multiple of `alignment`."""

    address: int
    place: Place
    alignment: int


@dataclass(slots=True)
class Use:
    """The instruction depends on a value that a call lost, or that a volatile register held at entry."""

    address: int
    register: int
    value: Place


class Call(NamedTuple):
    address: int
    callee: Callee
    sp: Place
    """Just before the instruction: for a call, the callee's CFA."""
    state: State
    """Just before control leaves."""
    tail: bool = False
    """A jump. An `Exit` follows, or a `Stop` if the callee never returns."""
    targets: tuple[int, ...] = ()
    """All that an indirect call can reach (entries, or addresses of externals); empty if not known."""
    pops: int = 0
    returns: bool = True
    inlined: bool = False
    """The callee's effects on the frame are among this function's own events."""
    through: Value = None
    """What an indirect call goes to, where that is not known."""
    probed: int | None = 0
    """The bytes below sp that a probe routine touches; None for a size known only at run time."""


class Exit(NamedTuple):
    """Control goes back to the caller, or should."""

    address: int
    kind: Literal["return", "tail", "interrupt"]
    state: State
    """As the caller gets it: after a tail call, with what the callee does."""
    sp: Place
    """As the caller gets it, less `pops`. It should be the CFA."""
    target: Value
    """Where control goes. It should be `values.RETURN_ADDRESS`."""
    pops: int | None = 0
    """Bytes of arguments removed; None after a tail call to a callee that may remove any number."""


class Gap(NamedTuple):
    """The analysis could not follow the code here, so the function is undecided."""

    address: int
    kind: str
    """For counting: `unknown-instruction`, `indirect-jump`, `stack-switch` and so on."""
    reason: str


class Stop(NamedTuple):
    """A path ends here, and not at the caller."""

    address: int
    kind: Literal["trap", "no-return", "exit", "not-taken"]


GuessKind = Literal["no-return", "unreachable", "callee-pops", "table-extent", "keeps-convention"]


class Guess(NamedTuple):
    """Something that is not proved, and that the verdict rests on. `guesses.py` makes them."""

    address: int
    kind: GuessKind
    claim: str
    evidence: str
    table: Base | None = None
    """For the extent of a table, the entries that were loaded."""

    def __str__(self) -> str:
        return f"{self.claim} ({self.evidence})"


Event = Move | Access | AlignedAccess | Use | Call | Exit | Gap | Stop | Guess
_E = TypeVar("_E", bound=Event)
_D = TypeVar("_D", bound=Detail)
_EVENT, _DETAILS = itemgetter(1), attrgetter("details")


@dataclass(slots=True, eq=False)
class Block:
    """A straight run of instructions. Calls end blocks too."""

    addresses: list[int]
    instructions: list[Instruction]
    before: State
    after: State
    events: list[Event] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.addresses[-1] + self.instructions[-1].size


def reachable_from(starts: Sequence[Block]) -> set[Block]:
    found, work = set(starts), list(starts)
    while work:
        for successor in work.pop().successors:
            if successor not in found:
                found.add(successor)
                work.append(successor)
    return found


class Function(NamedTuple):
    entry: int
    name: str
    """The symbol; `sub_` and the printed address where there is none."""
    named: bool
    exported: bool
    address_taken: bool
    called: bool
    """Something in this program calls it, or jumps to it, directly."""
    inner_entries: frozenset[int] = frozenset()
    """Other functions that start within its code, and that the file does not list."""
    is_case: bool = False
    """A label of another function, which only computed calls reach."""
    private_input: int = NONE
    """A register in which callers in sight give it something, and in which no others would."""
    in_large_cycle: bool = False
    """Its callers may have been judged without a look at its body."""

    @property
    def owes_convention(self) -> bool:
        """Otherwise all its callers are in sight, and it is judged at their calls."""
        is_open = self.exported or self.address_taken or not self.called
        return self.in_large_cycle or (self.private_input == NONE and is_open)


@dataclass(eq=False)
class Facts:
    entry: int
    abi: Abi
    """The function's own, which may differ from its file's."""
    contract: Literal["function", "process-entry", "interrupt", "private"]
    """A process entry has no return address, and sp starts at its CFA. Private: a runtime helper."""
    author: Author
    signature: Signature | None
    cfa: Base
    stack_pointer: int
    blocks: Sequence[Block]
    """The entry's block first, then by address. Cold parts and shared tails are among them."""
    replay: Callable[[Block], Iterator[tuple[int, Instruction, State]]]
    """Each instruction of a block with the state before it. Copy a state to keep it past the next step."""
    merges: Mapping[Base, Sequence[Place]]
    """For each `merged` base, the stack pointers that met there."""
    taken: frozenset[int] = frozenset()
    """Addresses in executable sections that its instructions form without jumping there."""
    published: frozenset[int] = frozenset()
    """Those of them that it stores, returns or passes as arguments."""
    data: frozenset[tuple[int, int]] = frozenset()
    """The start and end of what it reads from executable sections."""
    labels: frozenset[int] = frozenset()
    """Where its indirect jumps go."""
    saved_outside_frame: frozenset[Value] = frozenset()
    """Values of the caller that it stores outside the stack, or at an unknown place in it."""
    masks_sp: int = 0
    """The alignment to which it rounds sp where the convention already made the outcome certain."""
    has_indexed_stack_store: bool = False
    """It writes or probes the stack through a pointer that takes more than one value."""
    goes_on_through: frozenset[int] = frozenset()
    """Registers to whose values at entry it jumps with its frame still built."""
    _by_type: dict[type, list[tuple[Block, Any]]] = field(init=False)

    def __post_init__(self) -> None:
        self._by_type = defaultdict(list)
        for block in self.blocks:
            for event in block.events:
                self._by_type[type(event)].append((block, event))

    def located(self, kind: type[_E]) -> Sequence[tuple[Block, _E]]:
        """The events of one type, each with its block."""
        return self._by_type.get(kind, ())

    def events(self, kind: type[_E]) -> list[_E]:
        return list(map(_EVENT, self._by_type.get(kind, ())))

    def details(self, kind: type[_D]) -> Mapping[Block, Sequence[tuple[int, _D]]]:
        """The details of one type, by block, each with its address."""
        return self._details.get(kind) or {}

    @cached_property
    def _details(self) -> Mapping[type, Mapping[Block, Sequence[Any]]]:
        found: dict[type, dict[Block, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for block in self.blocks:
            if any(map(_DETAILS, block.instructions)):
                for address, instruction in zip(block.addresses, block.instructions, strict=True):
                    for detail in instruction.details:
                        found[type(detail)][block].append((address, detail))
        return {kind: dict(each) for kind, each in found.items()}

    @property
    def assumptions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(str, self.events(Guess))))

    @cached_property
    def predecessors(self) -> Mapping[Block, Sequence[Block]]:
        found: dict[Block, list[Block]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            for successor in block.successors:
                found[successor].append(block)
        return found

    @cached_property
    def leading_to_exits(self) -> Set[Block]:
        found = {block for block, _ in self.located(Exit)}
        work = list(found)
        while work:
            fresh = [each for each in self.predecessors[work.pop()] if each not in found]
            found.update(fresh)
            work += fresh
        return found

    def sp(self, state: State) -> Place:
        place = state.registers[self.stack_pointer]
        assert isinstance(place, tuple)
        return place

    def stack_pointers(self) -> dict[int, Place]:
        """The stack pointer before each instruction."""
        found: dict[int, Place] = {}
        for block in self.blocks:
            sp = self.sp(block.before)
            moves = {event.address: event.after for event in block.events if isinstance(event, Move)}
            for address in block.addresses:
                found[address] = sp
                sp = moves.get(address, sp)
        return found
