"""The values that a call passes."""

from __future__ import annotations

from callframe.analysis.domain.facts import Access, Block, Call
from callframe.analysis.domain.values import (
    Value,
)
from callframe.arch import cpu_for


def word_argument(block: Block, call: Call, position: int) -> Value:
    """Of a callee whose arguments up to this one are each one word, and no reals."""
    abi = call.callee.abi
    if position < len(abi.integer_arguments):
        return call.state.registers[cpu_for(abi).number(abi.integer_arguments[position])]
    offset = abi.shadow_space + (position - len(abi.integer_arguments)) * abi.word
    return stack_argument(block, call, offset)


def stack_argument(block: Block, call: Call, offset: int) -> Value:
    """A state drops small numbers that are stored rather than pushed, but the store itself has them."""
    place = (call.sp[0], call.sp[1] + offset + call.callee.abi.return_address_size * call.tail)
    stores = (
        each for each in reversed(block.events) if type(each) is Access and each.action in ("write", "push")
    )
    return next((each.value for each in stores if each.place == place), call.state.stored_at(place))
