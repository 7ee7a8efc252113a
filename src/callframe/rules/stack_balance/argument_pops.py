"""For stack-balance: whether a function removes the bytes of arguments that its callers expect it to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from callframe.abi.decoration import fastcall_pops
from callframe.analysis.domain.facts import Exit, Use
from callframe.analysis.domain.values import Value, entry_register, kind_of
from callframe.rules.shared.case import Case, exit_noun
from callframe.rules.shared.model import Mark, Problem
from callframe.wording import counted

CONVENTION, PROTOTYPE, NAME = "the convention", "its prototype", "its name"
"""What may say how many bytes a function removes."""


def wrong_pops(case: Case, exits: Sequence[Exit]) -> Iterator[Problem]:
    if case.convention.unknown_callee.pops is None:
        return _where_callees_may_pop(case, exits)
    return (_problem(case, each, 0, CONVENTION) for each in exits if each.pops and case.owes())


def _where_callees_may_pop(case: Case, exits: Sequence[Exit]) -> Iterator[Problem]:
    """That is on 32-bit x86."""
    callees, entry = case.analysis.callees, case.facts.entry
    known = [each for each in exits if each.pops is not None and each.kind != "interrupt"]
    # An optimiser may change how a local function is called, whatever its name or its prototype says.
    as_declared = case.code.is_exported(entry) or not case.grants("changed-prototype")
    stated = callees.stated_pops(entry) if as_declared else None
    fastcall = next(filter(None, map(fastcall_pops, callees.names(entry))), None) if as_declared else None
    plain_system_v = as_declared and case.abi.system != "windows" and callees.declared(entry) is None
    own = case.facts.signature
    plain_system_v &= own is None or not (own.disputed_by and own.convention != "cdecl")
    for each in known:
        if stated is not None:
            if not _fits_stated(case, each, stated) and case.owes():
                yield _problem(case, each, stated, PROTOTYPE if case.facts.signature else NAME)
        elif fastcall is not None and each.pops not in (likely := _likely(case, fastcall)):
            yield _problem(case, each, next(iter(likely), fastcall[0]), NAME)
        elif each.pops != known[0].pops:
            yield _problem(case, each, known[0].pops or 0, "another of its exits")
        elif each.pops and plain_system_v and not _pops_result_pointer(case, each) and case.owes():
            yield _problem(case, each, 0, CONVENTION)


def _result(case: Case, leaving: Exit) -> Value:
    return leaving.state.registers[case.convention.results[0]]


def _fits_stated(case: Case, leaving: Exit, stated: int) -> bool:
    """The size in a decorated name leaves out a hidden result pointer, which is removed too."""
    if leaving.pops == stated:
        return True
    result, names = _result(case, leaving), case.analysis.callees.names(case.facts.entry)
    returns_first_argument = isinstance(result, tuple) and result[0].parent == (case.facts.cfa, 0)
    stated_by_name = case.facts.signature is None and any("@" in name for name in names)
    return stated_by_name and returns_first_argument and leaving.pops == stated + case.abi.word


def _pops_result_pointer(case: Case, leaving: Exit) -> bool:
    """A System V function removes a hidden result pointer, and returns it."""
    result = _result(case, leaving)
    is_unknown = result is None or kind_of(result) == "symbol"
    may_be_an_argument = is_unknown and (not case.is_leaf or case.grants("changed-prototype"))
    return leaving.pops == case.abi.word and (kind_of(result) == "argument" or may_be_an_argument)


def _likely(case: Case, allowed: range) -> Sequence[int]:
    """Without a prototype, a fastcall function at least removes every stack argument that it reads."""
    if case.facts.signature is not None or case.grants("changed-prototype"):
        return allowed
    reach = case.analysis.summary(case.facts.entry).reach
    in_registers = {entry_register(use.value) for use in case.facts.events(Use)} & set(case.cpu.general)
    most = allowed[-1] - case.abi.word * (1 + len(in_registers))
    return [pops for pops in allowed if reach <= pops <= max(most, reach)]


def _problem(case: Case, leaving: Exit, wanted: int, authority: str) -> Problem:
    sp, noun = case.abi.stack_pointer, exit_noun(leaving)
    return pops_differ(sp, leaving.address, noun, leaving.pops or 0, wanted, authority)


def pops_differ(sp: str, leaving: int, noun: str, pops: int, wanted: int, authority: str) -> Problem:
    message = f"this {noun} removes {counted(pops, 'byte')} of arguments, but {authority} says {wanted}"
    remedy = (
        f"return with `ret {wanted}`"
        if wanted
        else "return with a plain `ret`: the caller removes the arguments"
    )
    return Problem("arguments", message, remedy, [Mark("cause", leaving, f"leaves the caller's {sp} wrong")])
