"""GNU's assembler sets the Thumb bit in some addresses that `adr` forms. The embedded one never does."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.arch.arm.dialect.states import State, States
from callframe.toolchain.statements import LABEL, Statement

_UNIFIED_THUMB = State(thumb=True, unified=True)
_OPERANDS = re.compile(r"(\w+)\s*,\s*([A-Za-z_.$][\w.$]*)")
_LOW_REGISTER = re.compile(r"(?i)r[0-7]|[av][1-4]")
_TYPED = re.compile(r"([\w.$]+)\W+(?:function|STT_FUNC)")


def thumb_addresses(statements: Sequence[Statement], states: Sequence[States]) -> set[Statement]:
    """Each `adr` of a Thumb function that is defined before it, or that leaves its own width open."""
    typed = {
        found[1] for each in statements if each.word == ".type" and (found := _TYPED.match(each.operands))
    }
    functions = {
        each.operands: index
        for index, each in enumerate(statements)
        if each.word == LABEL and all(state.thumb for state in states[index])
        if each.operands in typed or statements[index - 1].word == ".thumb_func"
    }
    return {
        each
        for index, each in enumerate(statements)
        if each.word in ("adr", "adr.w") and states[index] == {_UNIFIED_THUMB}
        if (found := _OPERANDS.fullmatch(each.operands)) and found[2] in functions
        if functions[found[2]] < index or (each.word == "adr" and _LOW_REGISTER.fullmatch(found[1]))
    }
