"""Where code stores its link register. With no symbols, that is the best sign of a prologue."""

from __future__ import annotations

from bisect import bisect_left
from functools import cached_property
from itertools import chain

from callframe.analysis.code.view import Code
from callframe.arch.effects import Instruction, Op

_BEFORE_A_SAVE = 8


def saves_link(code: Code, instruction: Instruction) -> bool:
    link = code.cpu.number(code.program.abi.link_register or "")
    return any(each.op in (Op.STORE, Op.PUSH) and each.target == link for each in instruction.effects)


class LinkSaves:
    def __init__(self, code: Code) -> None:
        self._code = code

    def any_within(self, first: int, last: int) -> bool:
        """Or up to a few instructions after `last`."""
        return bisect_left(self._places, first) < bisect_left(self._places, last + _BEFORE_A_SAVE)

    @cached_property
    def _places(self) -> list[int]:
        code = self._code
        swept = (code.sweep(each.address, each.address + len(each.data)) for each in code.sections)
        return sorted(
            address
            for address, instruction in chain.from_iterable(swept)
            if saves_link(code, instruction) and not code.is_marked_data(address)
        )
