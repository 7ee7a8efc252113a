"""Puts the assembler's errors on the user's lines, and in plain words."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.abi import Abi
from callframe.arch import architecture
from callframe.errors import CallframeError, FileError
from callframe.toolchain.cpus import written_for
from callframe.toolchain.diagnostics import MOST_ERRORS, BuildError, included_from
from callframe.toolchain.lexer import includers_of
from callframe.toolchain.statements import LABEL, Statement, defined_names
from callframe.toolchain.translation import AssemblyText

_INPUT_NAMES = ("<stdin>", "{standard input}")
_USUAL_DIRECTIVES = ".text .data .globl .word .half .byte .string .asciz .ascii .space .align .float .double"


def culprit_of(error: BuildError, statements: Sequence[Statement]) -> Statement | None:
    """The statement at fault, or the use of the macro that holds it."""
    numbers = [place.line for place in error.places if place.file in _INPUT_NAMES]
    if numbers:
        return statements[min(numbers[-1], len(statements)) - 1] if statements else None
    # Errors that arise when the object is written come with no line, but many name a symbol.
    symbol = re.search(r"[`']([^']+)'|symbol (\S+)$", error.message)
    return next((each for each in statements if symbol and (symbol[1] or symbol[2]) in each.operands), None)


def refusal(
    errors: Sequence[tuple[BuildError, Statement | None]],
    statements: Sequence[Statement],
    source: AssemblyText,
    abi: Abi,
    name: str,
) -> CallframeError:
    """One error for each statement at fault, in the order of the text."""
    wording = _Wording(statements, source, abi)
    found: dict[object, FileError] = {}
    for error, culprit in errors:
        # The first error of a statement tends to cause others, and one line may have become several.
        is_own = culprit is None or culprit.word == ".error"
        key = (culprit and culprit.place, error.message.partition(";")[0] if is_own else "")
        if key not in found and len(found) < MOST_ERRORS:
            path, line = culprit.place if culprit else (name, None)
            message = wording.of(error, culprit) if culprit else error.message
            found[key] = FileError(
                path, line, message + included_from(includers_of(culprit.place) if culprit else ())
            )
    files = list(dict.fromkeys([name, *(each.path for each in found.values())]))
    every = sorted(found.values(), key=lambda each: (each.line is None, files.index(each.path), each.line))
    meant = architecture(written_for(source.lines, abi.cpu))
    if abi.cpu not in meant.cpus:  # Then every line is wrong, and for one reason.
        message = f"{every[0].message}; this looks like {meant.title} code, but the ABI is {abi.name}"
        return CallframeError(message, every[0].path, every[0].line)
    if (compiler := source.dialect.GNU_COMPILER) and any("cannot assemble" in e.message for e in every):
        last, advice = every[-1], f"if GNU's assembler takes this file, use --cc {compiler}"
        every[-1] = FileError(last.path, last.line, f"{last.message}; {advice}")
    return CallframeError.of(every)


class _Wording:
    def __init__(self, statements: Sequence[Statement], source: AssemblyText, abi: Abi) -> None:
        self._source = source
        self._abi = abi
        self._constants = defined_names(each for each in statements if each.word != LABEL)
        self._labels = {each.operands: each.place for each in reversed(statements) if each.word == LABEL}
        # The user knows the line as written, not as rewritten. In a disassembly, our label comes first.
        self._written = {line.place: line.parts[0] for line in source.lines}

    def of(self, error: BuildError, culprit: Statement) -> str:
        if error.message.startswith("Unfinished frame"):
            return "a .cfi_startproc or .seh_proc is still open at the end"
        if culprit.word == ".error":
            return re.sub(r'\\(["\\])', r"\1", error.message)
        if culprit.word == LABEL and "already defined" in error.message:
            first = self._labels[culprit.operands]
            if first != culprit.place:
                where = f"line {first.line}" + f" of {first.file}" * (first.file != culprit.place.file)
                return f"the label '{culprit.operands}' is already defined, on {where}"
        text = self._written.get(culprit.place)
        written = culprit if culprit.after_semicolon or not text else culprit.becomes(text)
        # With more places, the error lies in the body of a macro, and `culprit` only uses that.
        reason = self._plainly(error.message, culprit) if len(error.places) == 1 else error.message
        if re.search(self._source.dialect.WRONG_WIDTH, error.message):
            verb = "is" if self._source.stated else "was taken to be"
            reason += f"; the ABI {verb} {self._abi.name}, and --abi chooses another"
        return f"cannot assemble {written.quoted()}: {reason}"

    def _plainly(self, message: str, culprit: Statement) -> str:
        dialect = self._source.dialect
        if culprit.is_instruction:
            is_unknown = message.startswith("unrecognized instruction") or (
                message.startswith("invalid operand") and not dialect.is_mnemonic(culprit.word)
            )
            plain = dialect.explain(culprit, message, self._constants, self._abi)
            return plain or ("unknown instruction" if is_unknown else message)
        if message == "unknown directive":
            from difflib import get_close_matches

            nearest = get_close_matches(culprit.word, _USUAL_DIRECTIVES.split(), n=1, cutoff=0.7)
            return message + (f"; did you mean '{nearest[0]}'?" if nearest else "")
        if message.startswith("expected string"):
            return f"{culprit.word} takes text in double quotes"
        return (
            f"a value is too large for {culprit.word}" if message == "out of range literal value" else message
        )
