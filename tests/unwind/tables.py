"""The DWARF frame tables of a file, as binutils interprets them."""

import re
from typing import NamedTuple

from callframe.unwind.model import RETURN_ADDRESS
from tests.load.building import binutil


class Table(NamedTuple):
    start: int
    end: int
    rows: list[tuple[int, str, dict[str, str]]]


def standard_tables(abi, path):
    listing = binutil(abi, *(("objdump", "-WF") if abi.startswith("win") else ("readelf", "-wNF")), path)
    tables = []
    for start, end, body in re.findall(r"FDE .*pc=(\w+)\.\.(\w+)\n((?:.+\n)*)", listing):
        heading, *lines = body.splitlines() or [""]
        names = [RETURN_ADDRESS if name == "ra" else name for name in heading.split()[2:]]
        rows = []
        for line in lines:
            address, cfa, *rules = line.replace(" (", "(").split()
            if int(address, 16) < int(end, 16):
                rows.append((int(address, 16), cfa, dict(zip(names, rules, strict=True))))
        tables.append(Table(int(start, 16), int(end, 16), rows))
    return tables


def row_at(rows, address):
    return next(row for row in reversed(rows) if row.address <= address)
