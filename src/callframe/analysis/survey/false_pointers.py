"""Firmware lies at low addresses and has no relocations, so many a constant looks like a pointer to code."""

from __future__ import annotations

from collections.abc import Iterable

from callframe.analysis.code.link_saves import saves_link
from callframe.analysis.code.view import Code
from callframe.arch.effects import Flow


def _has_many(code: Code) -> bool:
    return code.cpu.has_guards and code.program.kind != "object" and not code.program.position_independent


def among(code: Code, addresses: Iterable[int]) -> set[int]:
    """Those that point into a run of plain instructions, at no prologue."""
    nameless = (each for each in addresses if each not in code.symbols) if _has_many(code) else ()
    return {each for each in nameless if _is_run_into(code, each) and not _saves_the_link(code, each)}


def likeliest(code: Code, candidates: set[int]) -> set[int]:
    """Their code then rules out the others, as far as those are constants or the cases of tables."""
    if not _has_many(code):
        return candidates
    if with_prologues := {each for each in candidates if _saves_the_link(code, each)}:
        return with_prologues
    stored = code.stored_code_addresses.items()
    return candidates - {target for place, target in stored if code.is_marked_data(place)} or candidates


def _saves_the_link(code: Code, address: int) -> bool:
    first = code.at(address)
    return first is not None and saves_link(code, first)


def _is_run_into(code: Code, address: int) -> bool:
    """However the bytes before it are read."""
    step = code.cpu.instruction_alignment
    before = (address - step, address - 2 * step)
    if not all(map(code.is_code, before)):
        return False
    read = [(place, each) for place in before if (each := code.at(place))]
    last = (
        each for place, each in read if place + each.size >= address and each.flow is not Flow.UNSUPPORTED
    )
    return all(each.flow is Flow.NEXT and not each.padding for each in last)
