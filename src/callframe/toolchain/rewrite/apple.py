"""The directives of Apple's assembler, in the spelling of ELF."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from callframe.toolchain.statements import Statement, split_operands

DIRECTIVE = r"\.(?:section\s+__(?:text|data)\s*,|private_extern\s|build_version\s|subsections_via_symbols)"
"""A pattern, to be matched in any case, for those that no other assembler has."""

_DECORATED = re.compile(r"_(?:[a-zA-Y]|_Z)")
_SECTIONS = {
    **dict.fromkeys((".const", ".cstring", ".literal4", ".literal8", ".literal16", ".const_data"), ".rodata"),
    **dict.fromkeys((".static_data", ".tdata", ".tlv", ".mod_init_func", ".mod_term_func"), ".data"),
}
_OF_NO_USE = frozenset(
    (".loh", ".alt_entry", ".cold", ".linker_option", ".ios_version_min", ".reference", ".tbss")
)


def are_decorated(names: Sequence[str]) -> bool:
    """As Apple's compilers name the functions of C and C++."""
    return bool(set(names) - {"_start"}) and all(map(_DECORATED.match, names))


def with_elf_directives(statements: Iterable[Statement]) -> Iterator[Statement]:
    for each in statements:
        word, operands = each.word, each.operands
        if word in _SECTIONS and not operands:
            yield each.becomes(".section", _SECTIONS[word])
        elif word == ".weak_reference":
            yield each.becomes(".weak", operands)
        elif word in (".comm", ".lcomm"):  # Apple gives the alignment as a power of two.
            yield each.becomes(word, ", ".join(split_operands(operands)[:2]))
        elif word not in _OF_NO_USE:
            yield each
