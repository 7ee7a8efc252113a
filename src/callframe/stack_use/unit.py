"""One input, reduced to its functions' use of the stack and the names by which they are linked."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from callframe.abi import Abi
from callframe.analysis import Analysis
from callframe.analysis.code.view import is_assembler_label
from callframe.analysis.domain.facts import Facts
from callframe.analysis.survey.collector import fewer_collections
from callframe.arch.traps import ExceptionModel, TrapModel
from callframe.load.program import Program, SourceLine, Symbol
from callframe.stack_use.descent import Distance
from callframe.stack_use.exceptions.indirect_moves import held_in_data, indirect_moves
from callframe.stack_use.firmware_model import Firmware
from callframe.stack_use.origins import Origins, has_dwarf, pointer_sources
from callframe.stack_use.pointers.image import Image, is_followed
from callframe.stack_use.pointers.outline import Outline, outline
from callframe.stack_use.stack_switch import name_of_top
from callframe.stack_use.trap_use import TrapUse, VectorWrite, read_trap_use
from callframe.stack_use.usage import Digester, Site, Usage
from callframe.stack_use.vector_tables import TrapVectors, read_trap_vectors, unreached_handlers


class Body(NamedTuple):
    name: str
    usage: Usage
    symbols: tuple[Symbol, ...]
    printed_address: int
    address_taken: bool
    is_runtime: bool
    """A helper of the compiler's, or code that only a trap leads to: no entry, even if nothing calls it."""
    places: Mapping[int, tuple[int, SourceLine | None]]
    """The printed address and the line of each of its sites and doubts."""
    traps: TrapUse


class LinkUnit(NamedTuple):
    path: str
    kind: str
    abi: str
    family: tuple[str, bool]
    """Only inputs of one family can be linked with each other."""
    pushed: int
    alignment: int
    word: int
    bodies: Mapping[int, Body]
    resolvers: Mapping[int, str]
    pointed_at: frozenset[str]
    """Externals whose addresses it takes."""
    notes: tuple[str, ...]
    trap_vectors: TrapVectors
    stack_tops: Mapping[int, str]
    """The symbol of each stack that its code switches to, where there is one."""
    origins: Origins
    trap_model: TrapModel
    firmware: Firmware = Firmware()
    image: Image | None = None
    """None if its pointers are not to be followed."""


class _Digest(NamedTuple):
    usage: Usage
    traps: TrapUse
    pointer_sources: Mapping[int, tuple[int, ...]]
    outline: Outline | None


class _UnitReader:
    def __init__(self, analysis: Analysis, *, outlines: bool = False) -> None:
        self._outlines = outlines
        self._analysis = analysis
        self._digester = Digester(analysis)
        self._has_dwarf = has_dwarf(analysis.program)

    def digest(self, facts: Facts) -> _Digest:
        usage, traps = self._digester.usage(facts), read_trap_use(facts, self._analysis.code)
        usage = _with_resumes(usage, traps)
        blind = {site.address for site in usage.sites if not site.targets or site.in_doubt}
        sources = pointer_sources(facts, blind) if blind and self._has_dwarf else {}
        return _Digest(usage, traps, sources, outline(facts, self._analysis.code) if self._outlines else None)

    def add_reached(
        self, digests: dict[int, _Digest], entries: Iterable[int], known: Mapping[int, _Digest]
    ) -> None:
        pending = list(entries)
        while pending:
            entry = pending.pop()
            if entry not in digests:
                digests[entry] = known.get(entry) or self.digest(self._analysis.facts(entry, keep=False))
                usage = digests[entry].usage
                targets = (*usage.choices, *(target for site in usage.sites for target in site.targets))
                pending += [each for each in targets if isinstance(each, int) and each not in digests]


def _with_resumes(usage: Usage, traps: TrapUse) -> Usage:
    """Code that a return from a trap is sent to counts as called from the deepest point."""
    depth = usage.dynamic or Distance(usage.fixed)
    sites = (
        Site(address, depth, targets or (), indirect=True)
        for address, targets in traps.resumes
        if targets != ()
    )
    return usage._replace(sites=(*usage.sites, *sites))


def survey(analysis: Analysis, jobs: int = 1, progress: Callable[[int, int], None] | None = None) -> LinkUnit:
    """Analyse every function, and all else that the CPU can enter on a trap."""
    follows = is_followed(analysis.code)
    reader, digests = _UnitReader(analysis, outlines=follows), dict[int, _Digest]()
    found, known = analysis.survey(reader.digest, jobs, progress)
    reader.add_reached(digests, (each.entry for each in found.functions), known)
    functions = set(digests)
    while True:
        uses = {entry: each.traps for entry, each in digests.items()}
        trap_vectors = read_trap_vectors(analysis.code, uses)
        fresh = trap_vectors.entries() - digests.keys() or {*unreached_handlers(analysis, uses.values())}
        if fresh <= digests.keys():
            break
        reader.add_reached(digests, sorted(fresh), known)
    if model := analysis.cpu.traps.exceptions:
        _add_indirect_moves(analysis, model, digests, trap_vectors)
        trap_vectors = read_trap_vectors(
            analysis.code, {entry: each.traps for entry, each in digests.items()}
        )
    taken = {each.entry for each in found.functions if each.address_taken}
    unit = _unit(analysis, digests, taken, digests.keys() - functions, trap_vectors)
    outlines = {entry: each.outline for entry, each in digests.items() if each.outline}
    return unit._replace(image=Image(analysis.code, outlines)) if follows else unit


def _add_indirect_moves(
    analysis: Analysis, model: ExceptionModel, digests: dict[int, _Digest], vectors: TrapVectors
) -> None:
    """A pointer in data belongs to no function, so the reset handler answers for it."""
    uses = {entry: each.traps.exceptions for entry, each in digests.items()}
    moves = indirect_moves(analysis, model, uses, [each.usage for each in digests.values()])
    resets = (each.reset for each in vectors.exception_tables if isinstance(each.reset, int))
    owner = next(resets, min(digests, default=None))
    if owner is not None and (reason := next(held_in_data(analysis.code, model, uses.values()), None)):
        moves.setdefault(owner, {}).setdefault(owner, reason)
    for entry, found in moves.items():
        traps = digests[entry].traps
        writes = (VectorWrite(address, "", None, reason=reason) for address, reason in found.items())
        digests[entry] = digests[entry]._replace(traps=traps._replace(vectors=(*traps.vectors, *writes)))


def survey_from(analysis: Analysis, entries: Iterable[int], stops: Collection[int]) -> LinkUnit:
    """Analyse only what these entries reach, and nothing by way of the functions in `stops`."""
    reader, digests = _UnitReader(analysis), dict[int, _Digest]()
    with fewer_collections():
        whole = {each: reader.digest(analysis.facts(each)) for each in stops}
        known = {entry: each._replace(usage=each.usage._replace(sites=())) for entry, each in whole.items()}
        reader.add_reached(digests, [*entries, *stops, *analysis.program.resolvers], known)
        return _unit(analysis, digests, set(), set(), TrapVectors())


def _unit(
    analysis: Analysis,
    digests: Mapping[int, _Digest],
    taken: set[int],
    parts: set[int],
    trap_vectors: TrapVectors,
) -> LinkUnit:
    program, code, abi = analysis.program, analysis.code, analysis.program.abi
    bodies = {}
    for entry, (usage, traps, *_) in sorted(digests.items()):
        name = code.label(entry)
        symbols = (
            each for each in code.symbols.get(entry, ()) if each.exported or not is_assembler_label(each.name)
        )
        addresses = [site.address for site in usage.sites] + [doubt.address for doubt in usage.doubts]
        addresses += [each.address for each in traps.vectors]
        addresses += [traps.switch.address] if traps.switch else []
        places = {each: (program.printed_address(each), program.line_at(each)) for each in addresses}
        printed, is_part = program.printed_address(entry), entry in parts or _is_runtime(name, abi)
        bodies[entry] = Body(name, usage, tuple(symbols), printed, entry in taken, is_part, places, traps)
    switches = filter(None, (each.traps.switch for each in digests.values()))
    tops = {top for each in switches for top in (*(each.tops or ()), each.first) if top is not None}
    return LinkUnit(
        program.path,
        program.kind,
        abi.name,
        (abi.cpu, abi.system == "windows"),
        abi.return_address_size,
        abi.call_alignment,
        abi.word,
        bodies,
        program.resolvers,
        _pointed_at(program, [each.usage for each in digests.values()]),
        program.notes,
        trap_vectors,
        {top: symbol for top in tops if (symbol := name_of_top(code, top))},
        Origins(program, {entry: each.pointer_sources for entry, each in digests.items()}),
        analysis.cpu.traps,
    )


def _is_runtime(name: str, abi: Abi) -> bool:
    helper = abi.helper(name)
    return helper is not None and helper.kind != "plain"


def _pointed_at(program: Program, usages: Iterable[Usage]) -> frozenset[str]:
    """Those that data points at, and those that are named and never called."""
    called = {target for usage in usages for site in usage.sites for target in site.targets}
    stored = {target for place, target in program.pointers.items() if place not in program.bound_slots}
    return frozenset(
        each.name
        for address, each in program.externals.items()
        if each.definition is None and (address in stored or each.name not in called)
    )
