"""Says where an instruction is in words that outlast a rebuild: what it does, and the branches before it."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Sequence
from functools import cached_property

from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Block, Facts
from callframe.arch.effects import NONE, Flow, Op
from callframe.findings import Landmark

_MOST_CONDITIONS = 16
_LOWEST_ADDRESS = 4096
_MEMORY_OPERAND = r"\[.*\]|-?\w*\(\w+\)"
_NUMBER = r"(?<![\w.$@])-?(?:0x[0-9a-f]+|\d+)\b"


class Landmarks:
    def __init__(self, code: Code, facts: Facts) -> None:
        self._code = code
        self._facts = facts

    def of(self, cause: int, exposures: Sequence[int] = ()) -> Landmark:
        found = [self._conditions.get(address, ()) for address in (cause, *exposures)]
        nearest = dict.fromkeys(each[-1] for each in found if each)
        return Landmark(self._shape(cause), tuple(nearest), frozenset().union(*found))

    @cached_property
    def _conditions(self) -> dict[int, tuple[str, ...]]:
        """For each instruction, the last few branches that every path to it takes the same way."""
        first = self._facts.blocks[0]
        known: dict[Block, tuple[str, ...]] = {first: ()}
        work = deque([first])
        while work:
            block = work.popleft()
            test = self._test(block)
            for successor in block.successors:
                arriving = known[block]
                if test:
                    way = "not taken" if successor.addresses[0] == block.end else "taken"
                    arriving = (*arriving, f"{test} {way}")[-_MOST_CONDITIONS:]
                common = _common(known.get(successor, arriving), arriving)
                if known.get(successor) != common:
                    known[successor] = common
                    work.append(successor)
        found: dict[int, tuple[str, ...]] = {}
        for block, conditions in known.items():
            for address in block.addresses:
                found[address] = _common(found.get(address, conditions), conditions)
        return found

    def _test(self, block: Block) -> str | None:
        """The branch that ends a block, after the instruction whose flags it tests."""
        if block.instructions[-1].flow is not Flow.BRANCH:
            return None
        earlier = zip(block.addresses[:-1], block.instructions, strict=False)
        compare = [address for address, instruction in earlier if instruction.sets_flags][-1:]
        return "; ".join(map(self._shape, (*compare, block.addresses[-1])))

    def _shape(self, address: int) -> str:
        """The instruction in one syntax, without anything that a linker fills in."""
        instruction = self._code.at(address)
        text = " ".join(self._code.text(address, "intel").split())
        if instruction is None:
            return text
        if instruction.flow is Flow.BRANCH:
            return text.rpartition(" ")[0].rstrip(",")
        if instruction.flow in (Flow.CALL, Flow.JUMP):
            # Linkers choose among the forms of a call by its distance.
            target = text.rpartition(" ")[2]
            verb = "call" if instruction.flow is Flow.CALL else "jump"
            return f"{verb} {target}" if re.fullmatch(r"[A-Za-z_?@][\w.$@?]*", target) else verb
        may_form_address = any(
            each.op is Op.ADD and (each.size or each.left not in (NONE, self._code.cpu.stack_pointer))
            for each in instruction.effects
        )

        def number(found: re.Match[str]) -> str:
            value = int(found[0], 16 if "x" in found[0] else 10)
            return "N" if may_form_address or abs(value) >= _LOWEST_ADDRESS else found[0]

        return re.sub(_NUMBER, number, re.sub(_MEMORY_OPERAND, "[]", text))


def _common(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return first if first is second else tuple(each for each in first if each in second)
