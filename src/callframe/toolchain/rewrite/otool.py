"""The listings of Apple's `otool -tV` and of LLDB, line for line as objdump and GDB would print them."""

from __future__ import annotations

import re

HEADING = r"(?m)^(?:Contents of )?\(__TEXT,__text\) section$"
ROW = r"(?m)^0(?:[0-9a-f]{7}|[0-9a-f]{15})[ \t]+(?![0-9a-f]{2}\s)[a-z]"
"""It tells a piece of a listing that was copied without the heading."""
_NAME = re.compile(r"(\S.*):")
_INSTRUCTION = re.compile(r"([0-9a-f]{8,16})[ \t]+(.*)")
_STUB = re.compile(r"(0x[0-9a-f]+)\s*(?:;|##) symbol stub for: (\S+)")
_LLDB_FUNCTION = re.compile(r"(?m)^[^\s`]+`(.+):$")
_LLDB_TARGET = re.compile(
    r"(?m)(0x[0-9a-f]+)[ \t]+; (?:symbol stub for: (\S+)|<(\+\d+)>|([A-Za-z_]\w*)(?: at .*)?)$"
)


def from_otool(text: str) -> str:
    heading = re.search(HEADING, text)
    if heading is None and not re.search(ROW, text):
        return _from_lldb(text) if _LLDB_FUNCTION.search(text) else text
    start = heading.end() if heading else 0
    lines, address = [], "0000"
    for line in reversed(text[start:].split("\n")):
        if found := _INSTRUCTION.match(line):
            address = found[1]
            code = re.sub(r"\s*(?:;|##).*", "", _STUB.sub(r"\1 <\2>", found[2]))
            lines.append(f"{address}:\t00 \t{code}")  # Without bytes, `fadd` would pass for some.
        else:
            lines.append(f"{address} <{name[1]}>:" if (name := _NAME.fullmatch(line)) else "")
    return "\n" * text.count("\n", 0, start) + "\n".join(reversed(lines))


def _from_lldb(text: str) -> str:
    text = _LLDB_FUNCTION.sub(r"Dump of assembler code for function \1:", text)
    text = _LLDB_TARGET.sub(lambda found: f"{found[1]} <{''.join(found.groups('')[1:])}>", text)
    return re.sub(r"(?m)^->|[ \t]+;.*", "", text)
