"""Apple's assembly in the spelling of ELF, as which all source but Windows' is built."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from callframe.toolchain.lexer import STRING
from callframe.toolchain.rewrite.apple import with_elf_directives
from callframe.toolchain.statements import Statement

_OPERATORS = {
    "page": "{}",
    "pageoff": ":lo12:{}",
    "gotpage": ":got:{}",
    "gotpageoff": ":got_lo12:{}",
    "tlvppage": ":tlsdesc:callframe_thread_local",
    "tlvppageoff": ":tlsdesc_lo12:callframe_thread_local",
}
_BRACKETED = r"\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)"
_TERM = rf"(?:{STRING}|{_BRACKETED}|(?:[\w.$]|\\(?:\(\)|@)?)++)"
# The operator applies to the whole sum before it, as in `table+(8)@PAGEOFF`.
_PAGED = re.compile(
    rf"(?i)(?<![\w.$])({_TERM}(?:\s*+[-+*][-+\s]*+{_TERM})*+)\s*@((?:got|tlvp)?page(?:off)?)\b"
)
_POSITIONAL = re.compile(r"(?<![\w$])\$(\d)")


def from_apple(statements: Sequence[Statement]) -> Iterator[Statement]:
    for each in with_elf_directives(_with_named_parameters(statements)):
        yield (
            _paged(each) if "@" in each.operands and not each.word.startswith((".asci", ".string")) else each
        )


def _paged(statement: Statement) -> Statement:
    word, operands = statement.word, statement.operands
    if "@tlvppageoff" in operands.lower():  # The address of the descriptor, whose first word is called.
        word, operands = "add", re.sub(r"[][]", "", operands)
    operands = _PAGED.sub(lambda found: _OPERATORS[found[2].lower()].format(found[1]), operands)
    return statement.becomes(word, re.sub(r"@GOT\b", "", operands))


def _with_named_parameters(statements: Sequence[Statement]) -> list[Statement]:
    """A macro that declares no parameters knows its arguments as $0 to $9."""
    result = list(statements)
    opened: int | None = None
    for index, each in enumerate(statements):
        if each.word == ".macro":
            opened = index if re.fullmatch(r"[\w.]+", each.operands) else None
        elif each.word in (".endm", ".endmacro"):
            opened = None
        elif opened is not None and _POSITIONAL.search(each.operands):
            parameters = ", ".join(f"argument{n}" for n in range(10))
            result[opened] = statements[opened].becomes(
                ".macro", f"{statements[opened].operands} {parameters}"
            )
            result[index] = each.becomes(each.word, _POSITIONAL.sub(r"\\argument\1\\()", each.operands))
    return result
