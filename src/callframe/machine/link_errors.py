"""Says why files cannot be linked, in our words and not the linker's."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.errors import CallframeError, FileError
from callframe.load.program import Program

_PLACE = r"\b(\d+)\.o:\((?:function [^:]*: )?([^+()]+)\+0x([0-9a-f]+)\)"
_SYMBOL = r"references '([^']+)'|symbol '([^']+)'|symbol: (.+)"


def link_error(messages: str, units: Sequence[Program]) -> CallframeError:
    reports = re.split(r"(?m)^\S+ error: ", messages)[1:] or [""]
    return CallframeError.of(_error(each, units) for each in reports if "too many errors" not in each)


def _error(report: str, units: Sequence[Program]) -> FileError:
    found = re.search(_SYMBOL, report)
    name = found and next(filter(None, found.groups())).strip()
    what = f"'{name}'" if name else "a label"
    if name and report.startswith("duplicate symbol"):
        owners = [unit for unit in units if any(s.name == name and s.exported for s in unit.symbols)]
        if len(owners) > 1:
            address = next(each.address for each in owners[1].symbols if each.name == name)
            message = f"{what} is global both here and in {owners[0].path}; rename one, or make it local"
            return _at(owners[1], address, message)
        message = f"{what} is global in two of the files"
    elif "out of range" in report:
        message = f"{what} is too far away for this instruction, or its address is too large for this place"
    elif "alignment" in report:
        message = f"{what} is not aligned as this instruction needs"
    elif "undefined" in report:
        message = f"{what} is not defined in any of the files"
    elif "overlap" in report or "location counter" in report:
        message = "its sections are too large for the addresses that they have here"
    else:
        message = f"{what} cannot be used in this way" if name else "the files do not make one program"
    place = re.search(_PLACE, report)
    unit = units[int(place[1])] if place and int(place[1]) < len(units) else units[0]
    section = next((each for each in unit.sections if place and each.name == place[2]), None)
    return _at(unit, section.address + int(place[3], 16) if place and section else None, message)


def _at(unit: Program, address: int | None, message: str) -> FileError:
    line = None if address is None else unit.line_at(address)
    return FileError(*line, message) if line else FileError(unit.path, None, message)
