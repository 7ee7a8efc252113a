"""Chooses the object format that a text's directives ask for, and drops those that are in the way."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence, Set
from typing import Literal

from callframe.toolchain.statements import (
    ASSIGNMENTS,
    LABEL,
    Statement,
    in_context,
    names_in,
    split_operands,
)

Format = Literal["elf", "coff"]
CONSTANT_SECTIONS = {"elf": ".rodata", "coff": '.rdata,"dr"'}

_ELF_ONLY = (".size", ".hidden", ".protected", ".internal", ".local", ".symver")
_COFF_ONLY = (".def", ".scl", ".endef", ".linkonce", ".safeseh", ".secrel32", ".rva")
_REMARKS = (
    ".file .loc .loc_mark_labels .loc_label .line .ident .addrsig .addrsig_sym .stabs .stabn .stabd .func "
    ".endfunc .arch .build_version .macosx_version_min .subsections_via_symbols .data_region "
    ".end_data_region .no_dead_strip .weak_def_can_be_hidden .weak_definition"
)
# The lines of the text itself are wanted, not those of the C that it was compiled from.
_OF_NO_USE = frozenset(_REMARKS.split())
_ELF_SUFFIX = re.compile(r"(?i)@(?:plt|got|tpoff|ntpoff|tls)")
_COFF_NAME = re.compile(r"\b__imp_|\b_{1,3}chkstk|\b___?main\b|\w@\d+\b|^\"?\?\w+@|(?i:@imgrel|@secrel)")


def format_of(statement: Statement) -> Format | None:
    """The one object format in which `statement` can stand, or is at home."""
    word, operands = statement.word, statement.operands
    if word in _ELF_ONLY or (word == ".type" and not operands[:1].isdigit()):
        return "elf"
    if word in _COFF_ONLY or word.startswith(".seh_") or word == ".type":
        return "coff"
    if word in (".section", ".pushsection"):
        if re.search(r'[@%](prog|no)bits|^"?\.(note|rodata)|,\s*"a', operands):
            return "elf"
        return "coff" if re.search(r'^"?\.([rxp]data|drectve|text\$)|,\s*"(xr|d[rw]|bw)"', operands) else None
    if ("@" in operands or "__" in operands) and not word.startswith((".asci", ".string")):
        return "elf" if _ELF_SUFFIX.search(operands) else "coff" if _COFF_NAME.search(operands) else None
    return None


def formats_asked(statements: Sequence[Statement]) -> dict[Format, Statement]:
    """Each format that the text speaks for, with the first statement that does."""
    asked: dict[Format, Statement] = {}
    for each in statements:
        if wanted := format_of(each):
            asked.setdefault(wanted, each)
    return asked


def choose_format(statements: Sequence[Statement], windows: bool) -> Format:
    """The format need not be the convention's usual one: code is judged the same in either."""
    asked = formats_asked(statements)
    return next(iter(asked)) if len(asked) == 1 else "coff" if windows else "elf"


def tidy(statements: Sequence[Statement], target: Format, kept: Set[str] = frozenset()) -> list[Statement]:
    result = []
    for each, context in in_context([_from_mach_o(each) for each in statements]):
        word = each.word
        is_remark = word in _OF_NO_USE and word not in kept
        if is_remark or word.startswith(".cv_") or (word == ".end" and each.operands):
            continue
        if context.section.startswith((".debug", ".zdebug")) and "section" not in word:
            continue
        if word == ".eqv":
            each = each.becomes(".set", each.operands)
        if (word, each.operands) == (".seh_pushframe", "code"):
            each = each.becomes(word, "@code")
        if word == ".type" or word.startswith(".seh_"):
            each = each.becomes(word, re.sub(r"[@%][A-Z]+\b", lambda found: found[0].lower(), each.operands))
        result += [each] if format_of(each) in (None, target) else _converted(each, target)
    return result


def _converted(statement: Statement, target: Format) -> list[Statement]:
    """What is left of a statement of the other format."""
    word, operands = statement.word, statement.operands
    if word in (".section", ".pushsection"):
        name, flags = [*split_operands(operands), ""][:2]
        if "x" in flags or ".text" in name:
            return [statement.becomes(word, ".text")]
        return [statement.becomes(word, ".data" if "w" in flags else CONSTANT_SECTIONS[target])]
    if word in (*_ELF_ONLY, *_COFF_ONLY, ".type") or word.startswith(".seh_"):
        return []
    if target == "coff":
        return [statement.becomes(word, re.sub(r"(?i)@plt\b", "", operands))]
    # ELF would take the `@8` of a decorated name for a modifier.
    return [statement.becomes(word, re.sub(r'(?<![\w"@])(@?\w++@\d+)\b(?!")', r'"\1"', operands))]


def _from_mach_o(statement: Statement) -> Statement:
    """Sections as Apple's compiler names them, and names in upper case."""
    if statement.word == ".zerofill":
        return statement.becomes(".comm", ", ".join(split_operands(statement.operands)[2:4]))
    if statement.word == ".private_extern":
        return statement.becomes(".hidden", statement.operands)
    if statement.word != ".section":
        return statement
    name = statement.operands.replace(" ", "")
    if name in (".TEXT", ".DATA", ".BSS", ".RODATA"):
        return statement.becomes(".section", name.lower())
    prefixes = {"__TEXT,__text": ".text", "__TEXT,": ".rodata", "__DATA,": ".data", "__DWARF,": ".debug_str"}
    usual = next((usual for prefix, usual in prefixes.items() if name.startswith(prefix)), None)
    return statement.becomes(".section", usual) if usual else statement


def constants_first(statements: Sequence[Statement]) -> list[Statement]:
    """Moves plain constants to the top, since clang cannot use one before its definition."""
    assigned = [split_operands(each.operands) for each in statements if each.word in ASSIGNMENTS]
    if not assigned:
        return list(statements)
    times = Counter(operands[0] for operands in assigned if operands)
    tested = {each.operands for each in statements if each.word.startswith(".if")}
    constants: set[str] = set()
    first: list[Statement] = []
    rest: list[Statement] = []
    conditions = 0
    for each, context in in_context(statements):
        conditions += each.word.startswith(".if") - (each.word == ".endif")
        name, _, value = each.operands.partition(",")
        name = name.strip()
        is_constant = (
            each.word in ASSIGNMENTS
            and not (conditions or context.in_body or name in tested)
            and times[name] == 1
            and constants.issuperset(names_in(value))
            and not re.search(r"\b\d+[bf]\b", value)
        )
        if is_constant:
            constants.add(name)
        (first if is_constant else rest).append(each)
    return first + rest


def is_labelled(statements: Sequence[Statement]) -> bool:
    """Whether a label that can name a function stands before the first instruction."""
    for each, context in in_context(statements):
        is_name = each.word == LABEL and not (each.operands.startswith(".L") or each.operands.isdigit())
        if context.executable and not context.in_body and (each.is_instruction or is_name):
            return is_name
    return True
