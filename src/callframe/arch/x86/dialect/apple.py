"""Apple's assembly: its signs, and its spelling in ELF, as which it is built."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from callframe.toolchain.rewrite.apple import DIRECTIVE, are_decorated, with_elf_directives
from callframe.toolchain.rewrite.directives import format_of
from callframe.toolchain.statements import EXPORTS, Statement, defined_names, names_in

_SIGN = re.compile(rf"(?i){DIRECTIVE}|[^\"]*@tlvp\b")


def sign_of_apple(statements: Sequence[Statement]) -> Statement | None:
    return next((each for each in statements if _SIGN.match(str(each))), None)


def decorated_export(statements: Sequence[Statement]) -> Statement | None:
    """The first export of a text that spells every name with an underscore, and asks for no other format."""
    if any(format_of(each) and "@gotpcrel" not in each.operands.lower() for each in statements):
        return None
    exports = [each for each in statements if each.word in EXPORTS]
    exported = [name for each in exports for name in names_in(each.operands)]
    calls = {
        each.operands for each in statements if each.word.startswith("call") and each.operands.isidentifier()
    }
    imported = calls - defined_names(statements)
    return exports[0] if are_decorated(exported) and are_decorated([*exported, *imported]) else None


def from_apple(statements: Sequence[Statement]) -> Iterator[Statement]:
    for each in with_elf_directives(statements):
        if each.word == ".align":
            yield each.becomes(".p2align", each.operands)
        elif each.is_instruction and "@tlvp" in each.operands.lower():
            # Both give the address of a descriptor, whose first word is called.
            yield each.becomes("lea", re.sub(r"(?i)@tlvp\b", "@TLSDESC", each.operands))
        else:
            yield each
