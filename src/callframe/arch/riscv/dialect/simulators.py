"""Tells a program for RARS, Venus or Ripes by its signs, and reads it as a whole."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from callframe.arch.riscv.dialect.advice import jump_target, silent_mistake, why_unknown
from callframe.arch.riscv.dialect.escapes import with_escapes
from callframe.arch.riscv.dialect.forms import NUMBER, SIZES, Rewriter, register_number
from callframe.arch.riscv.dialect.vocabulary import lack
from callframe.errors import CallframeError
from callframe.toolchain.lexer import STRING
from callframe.toolchain.rewrite.data import STRINGS
from callframe.toolchain.rewrite.directives import is_labelled
from callframe.toolchain.statements import (
    ASSIGNMENTS,
    EXPORTS,
    LABEL,
    Statement,
    defined_names,
    in_context,
    macro_names,
    names_in,
    split_operands,
)

_LISTS = (*SIZES, *EXPORTS, *ASSIGNMENTS)
_RARS_CONSOLE = (*range(1, 13), 34, 35, 36)
_VENUS_CONSOLE = (1, 4, 9, 10, 11, 17, 34)
_OF_A_REAL_SYSTEM = (".type", ".size", ".cfi_startproc", ".attribute")
# Clang's NaN has every bit of its payload set.
_QUIET_NANS = {".float": (".word", "0x7fc00000"), ".double": (".dword", "0x7ff8000000000000")}
_GAP = re.compile(rf"""{STRING}|(?<=[\w)'"])\s+(?=[\w'".]|[-+]\d|%\w+\()""")


def from_simulator(
    statements: list[Statement], imported: Sequence[str], simulator: str | None
) -> tuple[list[Statement], str | None]:
    """The statements in GNU syntax, and the first sign of a simulator."""
    signs = ["'.import'"] if imported else []
    if imported:
        statements = _keep_files_apart(statements, imported)
    has_macros = simulator == "rars" and any(each.word == ".eqv" for each in statements)
    if simulator in (None, "rars") and (own := next(filter(_is_rars_definition, statements), None)):
        signs.append(own.cited())
        has_macros = True
    if has_macros:
        from callframe.arch.riscv.dialect.rars_macros import expand_macros

        statements = expand_macros(statements)
    macros, rewriter = macro_names(statements), Rewriter(statements, simulator)
    labels = defined_names(statements)
    result: list[Statement] = []
    for each, whole in zip(statements, _joined(statements, simulator), strict=True):
        if each.word == LABEL or (each.word in macros and not simulator):
            result.append(each)
            continue
        whole = _with_commas(whole)
        if simulator and (why := lack(whole, simulator) or silent_mistake(whole, labels, strict=True)):
            is_unknown = whole.is_instruction and lack(whole, simulator) and why_unknown(whole)
            result.append(each.unfit(is_unknown or why))
            continue
        rewritten = rewriter.rewrite(whole)
        if rewritten != [each] and not signs:
            signs.append(each.cited())
        result += rewritten
    if call := console_call(result):
        signs.append(f"the console ecall on line {call.place.line}")
    if simulator:
        signs.append("--simulator")
    return (_as_a_program(result, simulator), signs[0]) if signs else (result, None)


def _joined(statements: Sequence[Statement], simulator: str | None) -> Iterator[Statement]:
    """A list of values or strings may go on over several lines. Each gets its directive."""
    labels = defined_names(statements) if simulator == "rars" else set()
    directive = ""
    for each in statements:
        if each.word != LABEL:
            is_value = re.match(r"[-+]?\d|'", str(each)) is not None or each.word in labels
            is_string = not each.word and each.operands.startswith('"')
            if (directive in SIZES and is_value) or (directive in STRINGS and is_string):
                each = each.becomes(directive, str(each).strip())
            directive = each.word
        yield each


def _as_a_program(statements: list[Statement], simulator: str | None) -> list[Statement]:
    """The changes that would be wrong for any other text, and so are no sign."""
    labels = defined_names(statements)
    if any(name.startswith("$") for name in labels):  # Clang takes no such name for a label.
        dollar = re.compile(rf"{STRING}|(?<![\w.$])\$[\w.$]*")
        statements = [
            each.becomes(each.word, dollar.sub(lambda at: "_" * (at[0] in labels) + at[0], each.operands))
            for each in statements
        ]
    result: list[Statement] = []
    data = {each.operands for each, at in in_context(statements) if each.word == LABEL and not at.executable}
    code = {each.operands for each, at in in_context(statements) if each.word == LABEL and at.executable}
    has_told = False  # One missing directive is one error, however many lines follow it.
    for each, context in in_context(statements):
        has_told &= each.word not in (".text", ".data", ".section")
        if each.word == ".error" and "needs its dot" in each.operands:
            result += [each, each.becomes(re.findall(r"\.(?:text|data)", each.operands + ".text")[0])]
        elif each.word == LABEL or each.word == ".error" or context.in_body:
            result.append(each)
        elif each.word == "ebreak" and not each.operands:
            result.append(each.becomes("nop"))  # A breakpoint, and the run goes on past it.
        elif why := silent_mistake(each, labels, strict=False):
            result.append(each.unfit(why))
        elif simulator and each.is_instruction and not context.executable:
            why = f"this is the section {context.section}; put '.text' before the code"
            result += [] if has_told else [each.unfit(why)]
            has_told = True
        elif simulator == "rars" and context.executable and each.word in (*SIZES, *STRINGS, ".space"):
            result += (
                [] if has_told else [each.unfit("RARS takes no data among the code; put '.data' before it")]
            )
            has_told = True
        elif context.executable and (target := jump_target(each)) in data - code:
            result.append(each.unfit(f"{target} is a label of data, and no code is there"))
        elif simulator and each.word in SIZES and each.operands.startswith('"') and simulator != "venus":
            result.append(each.unfit(f"{each.word} takes numbers; for text, use .string"))
        elif each.word in _QUIET_NANS and "NaN" in each.operands:
            for value in split_operands(each.operands):
                result.append(each.becomes(*_QUIET_NANS[each.word] if value == "NaN" else (each.word, value)))
        else:
            result.append(with_escapes(each, simulator))
    if not is_labelled(result) and "_start" not in labels:
        # Simulators start at the first instruction, which needs no label.
        result = [result[0].becomes(".text"), result[0].becomes(LABEL, "_start"), *result]
    return result if simulator in ("venus", "ripes") else _aligned(result)


def _is_rars_definition(statement: Statement) -> bool:
    """GNU has an `.eqv` too, which needs a comma and cannot stand for a register."""
    value = statement.operands.partition(",")[2].strip()
    is_text = statement.word == ".eqv" and (not value or register_number(value) is not None)
    return is_text or statement.word == ".end_macro"


def _with_commas(statement: Statement) -> Statement:
    """To the simulators, a comma is white space."""
    text = statement.operands.strip(", \t")
    in_gnu_macro = "\\" in text.replace("'\\", "")
    if in_gnu_macro or not (statement.is_instruction or statement.word in _LISTS):
        return statement
    text = re.sub(rf"{STRING}|,(?:\s*,)+", lambda found: found[0] if found[0][0] == '"' else ",", text)
    has_commas = "," in text

    def separator(gap: re.Match[str]) -> str:
        if gap[0][0] == '"':
            return gap[0]
        before = re.split(r"[\s,]", text[max(gap.start() - 8, 0) : gap.start()])[-1]
        is_subtraction = has_commas and text[gap.end()] in "-+" and register_number(before) is None
        return gap[0] if is_subtraction else ", "

    return statement.becomes(statement.word, _GAP.sub(separator, text))


def _aligned(statements: Sequence[Statement]) -> list[Statement]:
    """RARS aligns each value to its size, and moves the labels before it along."""
    result: list[Statement] = []
    automatic = True
    for each in statements:
        if each.word in (".align", ".data"):
            automatic = (each.word, each.operands) != (".align", "0")
        if automatic and SIZES.get(each.word, 1) > 1:
            start = len(result)
            while start and result[start - 1].word in (LABEL, ".rept"):
                start -= 1
            result.insert(start, each.becomes(".balign", str(SIZES[each.word])))
        result.append(each)
    return result


def console_call(statements: Sequence[Statement]) -> Statement | None:
    """RARS takes the number of a service from a7, and Venus from a0."""
    if not any(each.word == "ecall" for each in statements):
        return None
    if any(each.word in _OF_A_REAL_SYSTEM for each in statements):
        return None
    uses_a7 = any(re.match(r"(?i)(a7|x17)\b", each.operands) for each in statements if each.is_instruction)
    register, services = ("a7|x17", _RARS_CONSOLE) if uses_a7 else ("a0|x10", _VENUS_CONSOLE)
    pairs = (split_operands(each.operands) for each in statements if each.word in ASSIGNMENTS)
    constants = {pair[0]: pair[-1] for pair in pairs if pair}
    service = None
    for each in statements:
        if each.word == "ecall" and service in services:
            return each
        if each.is_instruction and re.match(rf"(?i)({register})\b", each.operands):
            *middle, value = split_operands(each.operands.replace("X0", "x0"))[1:] or [""]
            value = constants.get(value, value)
            is_set = each.word in ("li", "addi", "ori") and middle in ([], ["x0"], ["zero"], ["ZERO"])
            is_number = re.fullmatch(NUMBER, value) is not None
            service = int(value, 16 if "x" in value.lower() else 10) if is_set and is_number else None
    return None


def _keep_files_apart(statements: Sequence[Statement], imported: Sequence[str]) -> list[Statement]:
    """Each imported file has its own local names. One that is taken gets the number of its file."""
    files: dict[str, list[Statement]] = {file: [] for file in imported}
    main: list[Statement] = []
    for each in statements:
        files.get(each.place.file, main).append(each)
    taken = defined_names(main)
    renamed: dict[str, dict[str, str]] = {}
    for number, (file, own) in enumerate(files.items(), 1):
        exported = {name for each in own if each.word in EXPORTS for name in names_in(each.operands)}
        names = {name for name in defined_names(own) if not name.isdigit()}
        if clash := min(names & taken & exported, default=None):
            raise CallframeError(f"'{clash}' is defined here and in another file of the program", file)
        renamed[file] = {name: f"{name}.{number}" for name in names & taken}
        taken |= names
    homes = {each.operands: each.place.file for each in statements if each.word == LABEL}
    shared = {name for each in statements if each.word in EXPORTS for name in names_in(each.operands)}
    seen = {file: defined_names(own) | shared for file, own in files.items()}
    seen_by_main = defined_names(main) | shared
    result = []
    for each in statements:
        used = names_in(each.operands) if each.is_instruction else []
        visible = seen.get(each.place.file, seen_by_main)
        for name in (name for name in used if name in homes and name not in visible):
            result.append(
                each.refused(f"the label '{name}' is in {homes[name]}, which lacks '.globl {name}'")
            )
        result.append(each.renamed(renamed.get(each.place.file, {})))
    return result
