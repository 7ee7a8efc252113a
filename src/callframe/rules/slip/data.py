"""What the labels of a program's data hold when it starts."""

from __future__ import annotations

import re
from typing import NamedTuple

from callframe.analysis.code.view import Code
from callframe.analysis.domain.values import Value

_TEXT = frozenset((*range(0x20, 0x7F), 9, 10, 13, 27))


class Datum(NamedTuple):
    name: str
    address: int
    data: bytes
    """Up to the next label."""
    is_last: bool
    """No label follows in its section."""
    writable: bool

    @property
    def is_text(self) -> bool:
        """One or two letters before zeros may as well be a small number."""
        text = self.data.partition(b"\0")[0]
        return bool(text) and _TEXT.issuperset(text) and (len(text) > 2 or len(self.data) in (2, 3))


def datum_at(code: Code, address: Value) -> Datum | None:
    name = code.name_at(address) if isinstance(address, int) and address in code.symbols else None
    section = code.program.section_at(address) if name and isinstance(address, int) else None
    if name is None or section is None or not isinstance(address, int):
        return None
    if section.executable and not code.is_marked_data(address):
        return None
    limit = section.address + section.size
    end = min((each for each in code.symbols if address < each < limit), default=limit)
    size = min(end - address, 4096)
    data = section.data[address - section.address :][:size].ljust(size, b"\0")
    return Datum(name, address, data, end == limit, section.writable)


def lines_that_use(code: Code, label: str) -> set[int] | None:
    """All but its definition. None if the text does not show them all."""
    source, name = code.program.source, re.escape(label)
    if source is None or re.search(r"(?im)^\s*[.%#](?:include|import)\b", source.text):
        return None
    comment = "|".join(map(re.escape, source.comments))
    lines = [re.split(comment, each)[0] for each in source.text.split("\n")]
    defines = re.compile(rf"\s*(?:{name}\s*:|{name}\s+(?:res|d)[bwdq]\b|\.lcomm\s+{name}\b)")
    found = {n for n, each in enumerate(lines, 1) if re.search(rf"(?<![\w.%\\]){name}(?!\w)", each)}
    uses = {each for each in found if not defines.match(lines[each - 1])}
    return uses if uses != found else None
