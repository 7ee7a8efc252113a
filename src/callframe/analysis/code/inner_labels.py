"""NASM's dotted and macro-local labels. They belong to the function before them, and C cannot name them."""

from __future__ import annotations

import re

from callframe.load.program import Program

_CLONE = re.compile(
    r"\.(?:cold|part|isra|constprop|lto_priv|llvm|localalias|specialized|resolver|ifunc|__uniq|\d+)(?:\.|$)"
)
"""The suffixes that compilers give to functions of their own making."""


def is_inner_name(name: str) -> bool:
    return name.startswith("..@") or (
        "." in name[1:] and not name.startswith(".") and not _CLONE.search(name)
    )


def inner_labels(program: Program) -> set[int]:
    """The addresses that have such names and no others."""
    dotted = [each for each in program.symbols if not each.size and is_inner_name(each.name)]
    if not dotted:
        return set()
    names = {each.name: each.address for each in program.symbols}
    inner = {
        each
        for each in dotted
        if each.name.startswith("..@")
        or names.get(each.name.partition(".")[0], each.address + 1) <= each.address
    }
    others = {each.address for each in program.symbols if each not in inner}
    return {each.address for each in inner} - others - {entry.start for entry in program.unwind}
