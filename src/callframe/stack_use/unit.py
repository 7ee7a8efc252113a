"""One input, reduced to its functions' use of the stack and the names by which they are linked."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from callframe.abi import Abi
from callframe.abi.helpers import find_helper
from callframe.analysis import Analysis
from callframe.analysis.code import is_assembler_label
from callframe.analysis.collector import fewer_collections
from callframe.load.program import Program, SourceLine, Symbol
from callframe.stack_use.usage import Digester, Usage


class Body(NamedTuple):
    name: str
    usage: Usage
    symbols: tuple[Symbol, ...]
    printed_address: int
    address_taken: bool
    is_runtime: bool
    """A helper of the compiler's, which is no entry even if nothing is seen to call it."""
    places: Mapping[int, tuple[int, SourceLine | None]]
    """The printed address and the line of each of its sites and doubts."""


class Unit(NamedTuple):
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


def survey(analysis: Analysis, jobs: int = 1, progress: Callable[[int, int], None] | None = None) -> Unit:
    """Analyse every function."""
    digester = Digester(analysis)
    found, usages = analysis.survey(digester.usage, jobs, progress)
    functions = found.functions
    taken = {each.entry for each in functions if each.address_taken}
    return _unit(analysis, _reached(analysis, digester, [each.entry for each in functions], usages), taken)


def survey_from(analysis: Analysis, entries: Iterable[int], stops: Collection[int]) -> Unit:
    """Analyse only what these entries reach, and nothing by way of the functions in `stops`."""
    digester = Digester(analysis)
    with fewer_collections():
        known = {each: digester.usage(analysis.facts(each))._replace(sites=()) for each in stops}
        starts = [*entries, *stops, *analysis.program.resolvers]
        return _unit(analysis, _reached(analysis, digester, starts, known), set())


def _reached(
    analysis: Analysis, digester: Digester, entries: Sequence[int], known: Mapping[int, Usage]
) -> dict[int, Usage]:
    usages, pending = dict[int, Usage](), list(entries)
    while pending:
        entry = pending.pop()
        if entry not in usages:
            usage = usages[entry] = known.get(entry) or digester.usage(analysis.facts(entry, keep=False))
            targets = (*usage.choices, *(target for site in usage.sites for target in site.targets))
            pending += [each for each in targets if isinstance(each, int) and each not in usages]
    return usages


def _unit(analysis: Analysis, usages: Mapping[int, Usage], taken: set[int]) -> Unit:
    program, code, abi = analysis.program, analysis.code, analysis.program.abi
    bodies = {}
    for entry, usage in sorted(usages.items()):
        name = code.label(entry)
        symbols = (
            each for each in code.symbols.get(entry, ()) if each.exported or not is_assembler_label(each.name)
        )
        addresses = [site.address for site in usage.sites] + [doubt.address for doubt in usage.doubts]
        places = {each: (program.printed_address(each), program.line_at(each)) for each in addresses}
        printed = program.printed_address(entry)
        bodies[entry] = Body(
            name, usage, tuple(symbols), printed, entry in taken, _is_runtime(name, abi), places
        )
    return Unit(
        program.path,
        program.kind,
        abi.name,
        (abi.cpu, abi.windows),
        abi.return_address_size,
        abi.call_alignment,
        abi.word,
        bodies,
        program.resolvers,
        _pointed_at(program, usages.values()),
        program.notes,
    )


def _is_runtime(name: str, abi: Abi) -> bool:
    helper = find_helper(name, abi)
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
