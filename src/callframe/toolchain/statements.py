"""The statements of an assembly text, which every dialect rewrites."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from callframe.load.program import SourceLine
from callframe.toolchain.lexer import STRING

NAME = r"(?:[^\W\d]|[.$?@])[\w.$?@]*+"
LABEL = "a label"
"""The `word` of a label, whose name is in `operands`."""

_LABEL = re.compile(rf"((?:[\w.$?@]|\\(?:\(\))?)++|{STRING})[ \t]*+:(?!:)\s*")
_ASSIGNMENT = re.compile(rf"({NAME})\s*=(?!=)\s*(.+)")
_WORD = re.compile(r'([^\s,("]*)\s*(.*)', re.DOTALL)
_TOKEN = re.compile(rf"{STRING}|(?<![\w.$\\%])(?:[^\W\d]|\.)[\w.$]*")

_OPENS_BODY = (".macro", ".rept", ".rep", ".irp", ".irpc")
_CLOSES_BODY = (".endm", ".endmacro", ".endr")
ASSIGNMENTS = (".set", ".equ", ".equiv", ".eqv")
EXPORTS = (".globl", ".global")


class Statement(NamedTuple):
    place: SourceLine
    word: str
    """A mnemonic or directive in lower case, a macro's name as it is spelled, or LABEL."""
    operands: str = ""
    after_semicolon: bool = False

    def __str__(self) -> str:
        return f"{self.operands}:" if self.word == LABEL else f"{self.word} {self.operands}".rstrip()

    @property
    def is_instruction(self) -> bool:
        """True of the use of a macro as well."""
        return not self.word.startswith((".", LABEL))

    def quoted(self) -> str:
        """For a message."""
        text = " ".join(str(self).split())
        return f"'{text}'" if len(text) <= 80 else f"'{text[:77]}...'"

    def cited(self) -> str:
        return f"{self.quoted()} on line {self.place.line}"

    def renamed(self, names: Mapping[str, str]) -> Statement:
        return self.becomes(self.word, rename(self.operands, lambda name: names.get(name, name)))

    def becomes(self, word: str, operands: str = "") -> Statement:
        return Statement(self.place, word, operands, self.after_semicolon)

    def refused(self, message: str) -> Statement:
        """An error at this place, which the assembler reports along with its own."""
        return self.becomes(".error", '"' + re.sub(r'["\\]', r"\\\g<0>", message) + '"')

    def unfit(self, reason: str) -> Statement:
        return self.refused(f"cannot assemble {self.quoted()}: {reason}")


def parse(text: str, place: SourceLine, macros: frozenset[str], later: bool = False) -> list[Statement]:
    """The labels at the start of `text`, and the statement after them."""
    statements = []
    position = 0
    while label := _LABEL.match(text, position):
        statements.append(Statement(place, LABEL, label[1], later))
        position = label.end()
    text = text[position:]
    if not text:
        return statements
    if text.endswith(":") and _is_demangled(text):
        word, operands = LABEL, text[:-1].rstrip()
    elif "=" in text and (assignment := _ASSIGNMENT.match(text)):
        name, value = assignment.groups()
        word, operands = (".org", value) if name == "." else (".set", f"{name}, {value}")
    else:
        word, operands = _WORD.findall(text)[0]
        if "\\" in word:  # A macro parameter, as in `\op\()q`, must stay in one piece.
            word, operands = [*text.split(maxsplit=1), ""][:2]
        elif word not in macros:
            word = word.lower()
    return [*statements, Statement(place, word, operands, later)]


def _is_demangled(text: str) -> bool:
    return (
        re.search(r"[\w>]\(|::|\w<|^operator|^[\w -]{3,30} (for|to) \w+:|\[(clone|abi:)|\(\.", text)
        is not None
    )


def split_operands(operands: str) -> list[str]:
    """Cut at the commas that stand outside brackets and strings."""
    pieces = []
    depth = start = 0
    for found in re.finditer(rf"{STRING}|[][(),]", operands):
        depth += (found[0] in "([") - (found[0] in ")]")
        if found[0] == "," and depth <= 0:
            pieces.append(operands[start : found.start()].strip())
            start = found.end()
    return [*pieces, operands[start:].strip()] if operands else []


def names_in(operands: str) -> list[str]:
    """The symbols, registers and strings in `operands`."""
    return _TOKEN.findall(operands)


def rename(operands: str, new_name: Callable[[str], str]) -> str:
    """`operands` with each of its `names_in` replaced."""
    return _TOKEN.sub(lambda found: new_name(found[0]), operands)


def defined_names(statements: Iterable[Statement]) -> set[str]:
    """Labels and assigned symbols."""
    return {
        each.operands if each.word == LABEL else re.split(r"[\s,]", each.operands, maxsplit=1)[0]
        for each in statements
        if each.word == LABEL or each.word in ASSIGNMENTS
    }


def macro_names(statements: Iterable[Statement]) -> frozenset[str]:
    return frozenset(
        name for each in statements if each.word == ".macro" for name in names_in(each.operands)[:1]
    )


class Context(NamedTuple):
    """Where a statement stands, as far as that can be told without expanding macros."""

    section: str
    executable: bool
    in_body: bool
    """Inside a macro or a repetition."""


def in_context(statements: Sequence[Statement]) -> Iterator[tuple[Statement, Context]]:
    """A directive that changes the section is in the new section."""
    context = previous = Context(".text", True, False)
    pushed: list[Context] = []
    executable = {".text", ".init", ".fini"}
    depth = 0
    for each in statements:
        word = each.word
        if word in _OPENS_BODY or word in _CLOSES_BODY:
            depth = max(depth + (1 if word in _OPENS_BODY else -1), 0)
            context = context._replace(in_body=depth > 0)
        elif depth:
            pass
        elif word in (".text", ".data", ".bss", ".rodata", ".section", ".pushsection"):
            name, flags = [*split_operands(each.operands), "", ""][:2] if "section" in word else (word, "")
            name = name.strip('"')
            if "x" in flags or name.startswith((".text.", ".text$")):
                executable.add(name)
            pushed += [context] * (word == ".pushsection")
            previous, context = context, Context(name, name in executable, False)
        elif word == ".previous":
            previous, context = context, previous
        elif word == ".popsection" and pushed:
            context = pushed.pop()
        yield each, context
