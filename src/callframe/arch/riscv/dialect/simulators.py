"""The dialects of the RISC-V simulators RARS and Venus."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from callframe.arch.riscv.registers import NAMES
from callframe.errors import CallframeError
from callframe.toolchain.lexer import STRING
from callframe.toolchain.rewrite.directives import is_labelled
from callframe.toolchain.statements import (
    ASSIGNMENTS,
    EXPORTS,
    LABEL,
    Statement,
    defined_names,
    macro_names,
    names_in,
    split_operands,
)

_SIZES = {".byte": 1, ".half": 2, ".word": 4, ".dword": 8, ".float": 4, ".double": 8}
_LISTS = (*_SIZES, *EXPORTS, *ASSIGNMENTS)
_LOADS = ("lb", "lbu", "lh", "lhu", "lw", "lwu", "ld", "flw", "fld")
_STORES = ("sb", "sh", "sw", "sd", "fsw", "fsd")
_WITH_IMMEDIATE = ("addi", "andi", "ori", "xori", "slti", "sltiu")
# RARS keeps the user-level traps of a draft that was withdrawn.
_USER_CSRS = {
    "ustatus": "0x0",
    "uie": "0x4",
    "utvec": "0x5",
    "uscratch": "0x40",
    "uepc": "0x41",
    "ucause": "0x42",
    "utval": "0x43",
    "uip": "0x44",
}
_RARS_CONSOLE = (*range(1, 13), 34, 35, 36)
_VENUS_CONSOLE = (1, 4, 9, 10, 11, 17, 34)
_OF_A_REAL_SYSTEM = (".type", ".size", ".cfi_startproc", ".attribute")
_GAP = re.compile(rf"""{STRING}|(?<=[\w)'"])\s+(?=[\w'".]|[-+]\d|%\w+\()""")
_REGISTERS = {"fp": 8} | {name: number for number in range(32) for name in (NAMES[number], f"x{number}")}
_NUMBER = r"[-+]?(?:0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20})"


def from_simulator(
    statements: list[Statement], imported: Sequence[str]
) -> tuple[list[Statement], str | None]:
    """The statements in GNU syntax, and a note that cites the first sign of a simulator."""
    signs = ["'.import'"] if imported else []
    if imported:
        statements = _keep_files_apart(statements, imported)
    if own := next(filter(_is_rars_definition, statements), None):
        from callframe.arch.riscv.dialect.rars_macros import expand_macros

        signs.append(own.cited())
        statements = expand_macros(statements)
    macros = macro_names(statements)
    labels = {each.operands for each in statements if each.word == LABEL}
    spare = _spare_register(statements)
    result: list[Statement] = []
    directive = ""
    for each in statements:
        if each.word != LABEL and each.word not in macros:
            # A list of values may go on over several lines.
            continued = directive in _SIZES and re.match(r"[-+]?\d|'", str(each)) is not None
            whole = each.becomes(directive, str(each)) if continued else each
            directive = whole.word
            rewritten = list(_rewrite(_with_commas(whole), labels, spare))
            if rewritten != [each] and not signs:
                signs.append(each.cited())
            result += rewritten
        else:
            result.append(each)
    if call := _console_call(result):
        signs.append(f"the console ecall on line {call.place.line}")
    if not signs:
        return result, None
    if not is_labelled(result) and "_start" not in defined_names(result):
        # Simulators start at the first instruction, which needs no label.
        result = [result[0].becomes(".text"), result[0].becomes(LABEL, "_start"), *result]
    selects = "that selects --profile course, unless --profile default is given"
    return _aligned(result), f"read as a RARS or Venus program, from {signs[0]}: {selects}"


def _register_number(name: str) -> int | None:
    """None for what is no integer register."""
    return _REGISTERS.get(name.lower())


def _is_rars_definition(statement: Statement) -> bool:
    """GNU has an `.eqv` too, which needs a comma and cannot stand for a register."""
    value = statement.operands.partition(",")[2].strip()
    is_text = statement.word == ".eqv" and (not value or _register_number(value) is not None)
    return is_text or statement.word == ".end_macro"


def _with_commas(statement: Statement) -> Statement:
    """To the simulators, a comma is white space."""
    text = statement.operands.strip(", \t")
    in_gnu_macro = "\\" in text.replace("'\\", "")
    if in_gnu_macro or not (statement.is_instruction or statement.word in _LISTS):
        return statement
    has_commas = "," in text

    def separator(gap: re.Match[str]) -> str:
        if gap[0][0] == '"':
            return gap[0]
        before = re.split(r"[\s,]", text[max(gap.start() - 8, 0) : gap.start()])[-1]
        is_subtraction = has_commas and text[gap.end()] in "-+" and _register_number(before) is None
        return gap[0] if is_subtraction else ", "

    return statement.becomes(statement.word, _GAP.sub(separator, text))


def _rewrite(statement: Statement, labels: set[str], spare: str | None) -> Iterator[Statement]:
    word, text = statement.word, statement.operands
    if word in (".asciiz", "b"):
        yield statement.becomes("j" if word == "b" else ".asciz", text)
    elif word in (".data", ".text") and text.lower().startswith("0x"):
        yield statement.becomes(word)
    elif word == ".extern" and (sized := re.fullmatch(r"([\w.$]+)[\s,]+(\d+)", text)):
        yield statement.becomes(".comm", f"{sized[1]}, {sized[2]}, 4")
    elif word in _SIZES and ":" in text and '"' not in text:
        for item in split_operands(text):
            value, _, count = item.partition(":")
            yield from (
                statement.becomes(*each) for each in ((".rept", count or "1"), (word, value), (".endr",))
            )
    elif word.startswith("csr"):
        yield statement.renamed(_USER_CSRS)
    elif word in _LOADS or word in _STORES:
        yield from _access(statement, labels, spare)
    elif word in _WITH_IMMEDIATE and (
        wrapped := re.fullmatch(r"(?i)(.*,\s*)0x(fffff[89a-f][0-9a-f]{2})", text)
    ):
        yield statement.becomes(word, f"{wrapped[1]}{int(wrapped[2], 16) - (1 << 32)}")
    elif word == "lui" and (negative := re.fullmatch(r"(.*,\s*)(-[0-9]{1,6})", text)):
        yield statement.becomes(word, f"{negative[1]}{int(negative[2]) & 0xFFFFF}")
    else:
        yield statement


def _access(statement: Statement, labels: set[str], spare: str | None) -> Iterator[Statement]:
    """Loads and stores at `label(base)`, and loads from a bare address."""
    word = statement.word
    value, _, address = (part.strip() for part in statement.operands.partition(","))
    indexed = re.fullmatch(r"(([\w.$]+)(?:\s*[-+]\s*\w+)?)\s*\(\s*(\w+)\s*\)", address)
    loads_integer = word in _LOADS and word[0] != "f"
    steps = [(word, statement.operands)]
    if indexed and indexed[2] in labels:
        label, _, base = indexed.groups()
        pointer = value if loads_integer and _register_number(value) != _register_number(base) else spare
        if pointer is None:
            message = f"{statement.quoted()} needs a temporary register and none is free; use 'la' and 'add'"
            raise CallframeError(message, *statement.place)
        steps = [("lla", f"{pointer}, {label}"), ("add", f"{pointer}, {pointer}, {base}")]
        steps.append((word, f"{value}, 0({pointer})"))
    elif loads_integer and re.fullmatch(_NUMBER, address):
        steps = [("li", f"{value}, {address}"), (word, f"{value}, 0({value})")]
    return (statement.becomes(*step) for step in steps)


def _spare_register(statements: Sequence[Statement]) -> str | None:
    """A temporary that the program never names."""
    named = {
        _register_number(name)
        for each in statements
        if each.is_instruction
        for name in names_in(each.operands)
    }
    return next(
        (name for name in ("t6", "t5", "t4", "t3", "t2", "t1", "t0") if _register_number(name) not in named),
        None,
    )


def _aligned(statements: Sequence[Statement]) -> list[Statement]:
    """RARS aligns each value to its size, and moves the labels before it along."""
    result: list[Statement] = []
    automatic = True
    for each in statements:
        if each.word in (".align", ".data"):
            automatic = (each.word, each.operands) != (".align", "0")
        if automatic and _SIZES.get(each.word, 1) > 1:
            start = len(result)
            while start and result[start - 1].word in (LABEL, ".rept"):
                start -= 1
            result.insert(start, each.becomes(".balign", str(_SIZES[each.word])))
        result.append(each)
    return result


def _console_call(statements: Sequence[Statement]) -> Statement | None:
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
            is_number = re.fullmatch(_NUMBER, value) is not None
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
    return [each.renamed(renamed.get(each.place.file, {})) for each in statements]
