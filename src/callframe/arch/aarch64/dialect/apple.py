"""Apple's assembly in the spelling of ELF, as which all source but Windows' is built."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from callframe.toolchain.lexer import STRING
from callframe.toolchain.statements import Statement, split_operands

_OPERATORS = {
    "page": "{}",
    "pageoff": ":lo12:{}",
    "gotpage": ":got:{}",
    "gotpageoff": ":got_lo12:{}",
    "tlvppage": ":tlsdesc:callframe_thread_local",
    "tlvppageoff": ":tlsdesc_lo12:callframe_thread_local",
}
_PAGED = re.compile(rf"(?i)({STRING}|\([^@]*\)|(?:[\w.$]|\\(?:\(\))?)+)@((?:got|tlvp)?page(?:off)?)\b")
_SECTIONS = {
    **dict.fromkeys((".const", ".cstring", ".literal4", ".literal8", ".literal16", ".const_data"), ".rodata"),
    **dict.fromkeys((".static_data", ".tdata", ".tlv", ".mod_init_func", ".mod_term_func"), ".data"),
}
_OF_NO_USE = frozenset(
    (".loh", ".alt_entry", ".cold", ".linker_option", ".ios_version_min", ".reference", ".tbss")
)
_POSITIONAL = re.compile(r"(?<![\w$])\$(\d)")


def from_apple(statements: Sequence[Statement]) -> Iterator[Statement]:
    for each in _with_named_parameters(statements):
        word, operands = each.word, each.operands
        if word in _SECTIONS and not operands:
            yield each.becomes(".section", _SECTIONS[word])
        elif word == ".weak_reference":
            yield each.becomes(".weak", operands)
        elif word in (".comm", ".lcomm"):  # Apple gives the alignment as a power of two.
            yield each.becomes(word, ", ".join(split_operands(operands)[:2]))
        elif "@" in operands and not word.startswith((".asci", ".string")):
            yield _paged(each)
        elif word not in _OF_NO_USE:
            yield each


def _paged(statement: Statement) -> Statement:
    word, operands = statement.word, statement.operands
    if "@tlvppageoff" in operands.lower():  # The address of the descriptor, whose first word is called.
        word, operands = "add", re.sub(r"[][]", "", operands)
    operands = _PAGED.sub(lambda found: _OPERATORS[found[2].lower()].format(found[1]), operands)
    operands = operands.replace("callframe_thread_local", "callframe_thread_local")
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
