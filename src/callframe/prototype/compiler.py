"""Which compiler built a file, by the name that it left there."""

from __future__ import annotations

import re

from callframe.abi.attributes import Compiler

# Start-up files bring GCC's name into what Clang has built, but never the reverse.
_SIGNATURES = {
    "clang": re.compile(rb"clang version (\d{1,3})\."),
    "gcc": re.compile(rb"GCC: \([^\0]{0,200}?\) (\d{1,3})\b|GNU C[\w+]{0,5} (\d{1,3})\b"),
}


def compiler_of(image: bytes) -> Compiler | None:
    for name, signature in _SIGNATURES.items():
        if found := signature.search(image):
            return Compiler(name, int(found[found.lastindex or 1]))
    return None
