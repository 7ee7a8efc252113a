"""A relocation of an object, with its symbol looked up."""

from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.load.elf.file import ElfSymbol
from callframe.load.image import Block


class Fixup(NamedTuple):
    place: int
    type: int
    symbol: ElfSymbol
    target: int
    """The symbol's address."""
    addend: int | None


def unknown_relocation(kind: int, block: Block) -> CallframeError:
    return CallframeError(f"{block.name} has a relocation of type {kind}, which is not supported")
