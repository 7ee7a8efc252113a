"""Symbols, and the names by which users ask for them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from callframe.abi import Abi
from callframe.load.demangle import demangle
from callframe.load.program import Program

if TYPE_CHECKING:
    from callframe.analysis import Analysis

_DECORATED = re.compile(r"[_@]([^@]+)(?:@[0-9]+)?")
_ADDRESS = re.compile(r"(?:0x|sub_)([0-9a-f]+)", re.IGNORECASE)


def undecorated(symbol: str, abi: Abi) -> str:
    """The C name in a symbol of 32-bit Windows, such as `f` in `_f@8`. Other symbols stay as they are."""
    found = _DECORATED.fullmatch(symbol) if abi.symbol_prefix else None
    return found[1] if found else symbol


def code_symbols(program: Program) -> list[str]:
    found = (each for each in program.symbols if each.kind != "object" and not each.name.startswith(".L"))
    return [
        each.name for each in found if (section := program.section_at(each.address)) and section.executable
    ]


def may_define(program: Program, wanted: str) -> bool:
    """A quick test, which spares most members of an archive their analysis."""
    return any(_readings(program, wanted)) or _ADDRESS.fullmatch(wanted) is not None


def find_functions(program: Program, analysis: Analysis, wanted: str) -> dict[int, str]:
    """The entry and symbol of each function that a symbol, a source name, a glob or an address stands for."""
    for symbols in _readings(program, wanted):
        if found := {entry: symbol for symbol in symbols for entry in _entries(analysis, symbol)}:
            return found
    if address := _ADDRESS.fullmatch(wanted):
        return _at(program, analysis, int(address[1], 16))
    return {}


def _entries(analysis: Analysis, symbol: str) -> Iterator[int]:
    """Whether a bare label starts a function can be told only from the whole program."""
    code = analysis.code
    for entry in analysis.find(symbol):
        stated = entry in code.starts and not code.is_part(entry)
        if stated or any(function.entry == entry for function in analysis.functions()):
            yield entry


def _readings(program: Program, wanted: str) -> Iterator[list[str]]:
    """From the most literal to the least, which also spares demangling every symbol where it can."""
    symbols = code_symbols(program)
    yield [wanted] if wanted in symbols else []
    yield [each for each in symbols if wanted in (undecorated(each, program.abi), each.removeprefix("_"))]
    if _ADDRESS.fullmatch(wanted):
        return
    names = {each: demangle(each) for each in symbols}
    yield [each for each, name in names.items() if wanted in (name, name.partition("(")[0])]
    yield [
        each
        for each, name in names.items()
        if any(fnmatchcase(spelling, wanted) for spelling in (each, name, undecorated(each, program.abi)))
    ]


def _at(program: Program, analysis: Analysis, address: int) -> dict[int, str]:
    if program.kind != "object" and address in analysis.code.starts and not analysis.code.is_part(address):
        return {address: analysis.code.label(address)}
    functions = analysis.functions()
    return {each.entry: each.name for each in functions if program.printed_address(each.entry) == address}
