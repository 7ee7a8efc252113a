"""Finds the functions of a program: first those it names, then what they call, then what is pointed at."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from callframe.analysis.code import msvc
from callframe.analysis.code.labels import holds_text, is_bare_label
from callframe.analysis.code.ranges import Range, containing, merged
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Function
from callframe.analysis.survey import false_pointers
from callframe.analysis.survey.coverage import Coverage, coverage, gaps
from callframe.analysis.survey.outline import Outline
from callframe.arch.effects import NONE


class Discovery(NamedTuple):
    functions: Sequence[Function]
    coverage: Coverage
    misplaced: Sequence[int]
    """Symbols that are typed or called as functions, and lie outside executable code."""


def discover(
    code: Code,
    survey: Callable[[Sequence[int], Sequence[int]], Sequence[Outline]],
    in_large_cycles: Container[int],
) -> Discovery:
    """`survey` analyses a batch of candidates, given all the places so far where functions are expected."""
    program = code.program
    outlines: dict[int, Outline] = {}
    rejected: set[int] = set()
    published = {*code.stored_code_addresses.values(), *program.initializers, *program.exception_handlers}
    published -= _only_by_distance(code) | false_pointers.among(code, published)
    published.update(each.address for each in program.symbols if each.name in program.used_outside)
    published.difference_update(msvc.parts_of_switches(code))
    published.update(funclet for entry in program.unwind for funclet in code.funclets(entry))
    published.difference_update(*code.scope_tables.handlers.values())
    taken, called = {*published, *program.function_starts}, set[int]()
    expected = sorted(set(program.function_starts) - code.starts)

    def accept(found: Iterable[Outline]) -> None:
        for each in found:
            outlines[each.entry] = each
            called.update(each.callees - {each.entry})
            taken.update(each.taken)
            published.update(each.published)

    def close() -> None:
        while fresh := sorted(called - outlines.keys()):
            accept(survey(fresh, expected))

    accept(survey(sorted(code.starts - code.parts), expected))
    close()
    while True:
        covered = merged(span for each in outlines.values() for span in (*each.ranges, *each.data))
        handed_out = {label for each in outlines.values() for label in each.handed_out}
        candidates = {
            each
            for each in taken
            if not containing(each, covered) and (each in handed_out or _could_start(code, each))
        }
        candidates = (
            msvc.likeliest_starts(code, candidates - rejected)
            or set(_unnamed_openings(code, covered)) - rejected
        )
        if not candidates:
            hidden = _pointed_at_from_gaps(code, _reached(outlines)) - published
            if not (hidden := hidden - false_pointers.among(code, hidden)):
                break
            published |= hidden
            taken |= hidden
            continue
        candidates = false_pointers.likeliest(code, candidates)
        if program.kind != "object":
            formed = set[int]().union(*(each.published for each in outlines.values()))
            expected = sorted({*expected, *(candidates & formed)})
        good = _functions_among(survey(sorted(candidates), expected), code)
        rejected |= candidates - {each.entry for each in good}
        accept(good)
        close()
    _drop_data(code, outlines, called)
    _drop_jumped_to(code, outlines, called, published)
    _drop_dead_labels(code, outlines, called | taken)
    labels = {label for each in outlines.values() for label in each.labels}
    cases = code.inner_labels.intersection(target for each in outlines.values() for target in each.chosen)
    published -= cases
    supplied = dict(sorted(pair for each in outlines.values() for pair in each.supplied))
    unlisted = sorted(
        each
        for each in (called | published) - labels - code.starts - code.inner_labels
        if each in called or not code.stated_extent(each)
    )
    functions = [
        Function(
            entry,
            code.label(entry),
            code.function_name(entry) is not None,
            code.is_exported(entry),
            entry in published and entry not in labels,
            entry in called or (entry in taken and entry not in published),
            frozenset(_within(unlisted, each.ranges)) - {entry, *(start for start, _ in each.ranges)},
            entry in cases and not code.looks_called(entry),
            NONE if entry in published else supplied.get(entry, NONE),
            entry in in_large_cycles,
        )
        for entry, each in sorted(outlines.items())
    ]
    data = merged(span for each in outlines.values() for span in each.data)
    return Discovery(functions, coverage(code, _reached(outlines), data), _misplaced(code, outlines.values()))


def _only_by_distance(code: Code) -> set[int]:
    """What hand-written code refers to by a distance, and that is no start. Such a table is the file's own.

    A distance from any base but the table's start seems to lead to the middle of something.
    """
    program = code.program
    referred = set(program.taken.values()) - set(map(code.destination, program.pointers.values()))
    nameless = referred.difference(code.symbols)
    return (referred & code.inner_labels) | {
        each for each in nameless if code.author(code.extent(each)[0]) == "person"
    }


def _reached(outlines: dict[int, Outline]) -> list[Range]:
    return merged(span for each in outlines.values() for span in each.ranges)


def _misplaced(code: Code, outlines: Iterable[Outline]) -> list[int]:
    called = {target for each in outlines for target in each.calls_into_data}
    found = called.union(each.address for each in code.program.symbols if each.kind == "function")
    sections = {address: code.program.section_at(address) for address in found}
    sections = {address: section for address, section in sections.items() if address not in code.externals}
    return sorted(address for address, section in sections.items() if section and not section.executable)


def _pointed_at_from_gaps(code: Code, covered: Sequence[Range]) -> set[int]:
    """A linker script may put constant data among the code, where no relocation or symbol shows it."""
    if code.program.position_independent:
        return set()
    pointers = (word for gap in gaps(code, covered) for _, word in code.words(*gap))
    words = map(code.destination, filter(code.points_to_code, pointers))
    return {
        word for word in words if word in code.starts or (code.is_code(word) and not code.stated_extent(word))
    }


def _within(addresses: Sequence[int], ranges: Iterable[Range]) -> Iterator[int]:
    for start, end in ranges:
        yield from addresses[bisect_left(addresses, start) : bisect_left(addresses, end)]


def _functions_among(candidates: Sequence[Outline], code: Code) -> list[Outline]:
    """Not data, and not a place inside another candidate that only that one points to."""
    plausible = [
        each
        for each in candidates
        if each.plausible or (code.program.kind == "object" and code.function_name(each.entry))
    ]
    inner = {label for each in plausible for label in each.labels if label != each.entry}
    data = merged(span for each in plausible for span in each.data)
    places = sorted(place for place in code.stored_code_addresses if code.is_code(place))
    for each in plausible:
        targets = (code.stored_code_addresses[place] for place in _within(places, each.ranges))
        inner.update(target for target in targets if target != each.entry and containing(target, each.ranges))
    return [each for each in plausible if each.entry not in inner and not containing(each.entry, data)]


def _could_start(code: Code, address: int) -> bool:
    if not code.is_code(address) or code.is_stub(address) or code.at(address) is None:
        return False
    if any(symbol.kind == "object" for symbol in code.symbols.get(address, ())):
        return False
    if (end := code.past_padding(address, also_here=True)) != address and end in code.boundaries:
        return False  # A compiler sends the cases that cannot happen there.
    if code.program.kind != "object" and _opens_with_a_pointer(code, address):
        return False
    # A table starts with an address spelled out. A RISC-V instruction that forms one is listed too.
    stored = code.stored_code_addresses.get(address)
    if stored is not None and stored == code.destination(code.read(address, code.cpu.word) or 0):
        return False
    if (
        code.program.kind == "object"
        and address not in code.symbols
        and _is_inside_an_instruction(code, address)
    ):
        return False
    extent = code.stated_extent(address)
    return extent is None or (extent[0] == address and not code.is_part(address))


def _is_inside_an_instruction(code: Code, address: int) -> bool:
    ends = (place + each.size for place, each in code.sweep(code.extent(address)[0], address))
    return max(ends, default=address) > address and not code.is_marked_data(address - 1)


def _opens_with_a_pointer(code: Code, address: int) -> bool:
    first = code.destination(code.read(address, code.cpu.word) or 0)
    is_pointer = not code.program.position_independent and address % code.cpu.word == 0
    return is_pointer and (first in code.starts or code.looks_called(first))


def _unnamed_openings(code: Code, covered: Sequence[Range]) -> Iterator[int]:
    """A course program may begin with instructions under no label at all."""
    if code.program.source is not None and code.program.source.course:
        yield from (each.address for each in code.sections[:1] if not containing(each.address, covered))


def _drop_data(code: Code, outlines: dict[int, Outline], called: set[int]) -> None:
    """A label that nothing calls names data if it is read from or holds text, unless it may be a routine."""
    read = merged(span for each in outlines.values() for span in each.data)
    for entry in [each for each in outlines if each not in called and is_bare_label(code, each)]:
        may_be_routine = code.is_exported(entry) and outlines[entry].plausible
        if not may_be_routine and (containing(entry, read) or holds_text(code, entry)):
            del outlines[entry]


def _drop_dead_labels(code: Code, outlines: dict[int, Outline], reached: set[int]) -> None:
    """A local label that nothing leads to, and that goes on in a function's frame, is dead code."""
    labels = [
        each
        for each in outlines.values()
        if not each.plausible and each.entry not in reached and (symbols := code.symbols.get(each.entry))
        if all(symbol.kind == "label" and not symbol.exported for symbol in symbols)
    ]
    entries = {each.entry for each in labels}
    kept = (each for each in outlines.values() if each.entry not in entries)
    others = merged(span for each in kept for span in each.ranges) if labels else []
    for each in labels:
        if each.only_unwinds or any(containing(end - 1, others) for _, end in each.ranges):
            del outlines[each.entry]


def _drop_jumped_to(code: Code, outlines: dict[int, Outline], called: set[int], published: set[int]) -> None:
    """An unwind entry or a label that only the inside of other functions leads to is a part of them."""
    doubtful = sorted(
        entry
        for entry, each in outlines.items()
        if entry not in called and entry not in published and (each.is_half or not code.is_exported(entry))
    )
    for each in list(outlines.values()):
        for entry in _within(doubtful, each.ranges) if each.entry in outlines else ():
            if entry not in (each.entry, code.program.entry):
                outlines.pop(entry, None)
