"""Rewrites that any assembler is given: of instructions encoded by hand, and of what a listing has lost."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.arch.arm.dialect.states import States, change_by
from callframe.arch.arm.dialect.vocabulary import CONDITION, flow, is_mnemonic
from callframe.toolchain.statements import EXPORTS, LABEL, Statement, in_context, names_in, split_operands

_SIZES = {".byte": 1, **dict.fromkeys((".short", ".hword", ".2byte"), 2)}
_SIZES |= dict.fromkeys((".word", ".long", ".int", ".4byte"), 4)
_TEXT = (".ascii", ".asciz", ".string", ".space", ".zero")
_ALIGNMENTS = (".align", ".p2align", ".balign")
_ONLY_THUMB = re.compile(rf"cbn?z|tb[bh]|it[te]{{0,3}}|(?:orns?|addw|subw){CONDITION}?|\w+\.[nw]")
_ONLY_UNIFIED = re.compile(r"(?:add|sub|and|orr|eor|ls[lr]|asr|rsb|mul|mvn|bic|adc|sbc|neg)s|\w+\.[nw]")


def with_lost_directives(statements: list[Statement], is_thumb_only: bool) -> list[Statement]:
    """A compiler's listing without its directives shows its instruction set only in its instructions."""
    if any(each.word in (*EXPORTS, ".syntax") for each in statements):
        return statements
    code = [each for each in statements if each.is_instruction]
    is_told = any(map(change_by, statements))
    is_thumb = is_thumb_only or any(
        _ONLY_THUMB.fullmatch(each.word) or "__gnu_thumb1_" in each.operands for each in code
    )
    is_unified = any(_ONLY_UNIFIED.fullmatch(each.word) or each.word == "movs" for each in code)
    result = [statements[0].becomes(".thumb")] if is_thumb and not is_told else []
    if (is_thumb and not is_thumb_only and not is_told) or is_unified:
        result.append(statements[0].becomes(".syntax", "unified"))
    if any(each.word in _ALIGNMENTS for each in statements):
        return result + statements
    labels: list[Statement] = []
    last = ""
    for each in statements:
        if each.word == LABEL:
            labels.append(each)
            continue
        starts_words = labels and _SIZES.get(each.word) == 4 and _SIZES.get(last) != 4
        if starts_words or (each.is_instruction and (last in _TEXT or last == ".byte")):
            result.append(each.becomes(".p2align", "2" if starts_words or not is_thumb else "1"))
        result += [*labels, each]
        labels, last = [], each.word
    return result + labels


def _as_instructions(statement: Statement, thumb: bool) -> Statement | None:
    size, unit = _SIZES[statement.word], 2 if thumb else 4
    items = split_operands(statement.operands)
    if not items or len(items) * size % unit or re.search(r"\b\d+[bf]\b", statement.operands):
        return None
    if size > unit:
        parts = [part for each in items for part in (f"({each}) & 0xffff", f"(({each}) >> 16) & 0xffff")]
    else:
        mask, count = (1 << 8 * size) - 1, unit // size
        terms = [f"((({each}) & {mask}) << {8 * size * (n % count)})" for n, each in enumerate(items)]
        parts = [" | ".join(terms[n : n + count]) for n in range(0, len(terms), count)]
    return statement.becomes(".inst.n" if thumb else ".inst", ", ".join(parts))


def mark_encoded(statements: list[Statement], states: Sequence[States]) -> list[Statement]:
    """Numbers that control runs into are instructions, though an assembler would mark them as data."""
    if not any(each.word in _SIZES for each in statements):
        return statements
    labels = {each.operands for each in statements if each.word == LABEL}
    constants = {
        each.operands.partition(",")[0].strip() for each in statements if each.word in (".set", ".equ")
    }
    entries = {each.operands.partition(",")[0].strip() for each in statements if "function" in each.operands}
    entries |= {each.operands for each in statements if flow(each.word, each.operands)} & labels
    result, reached = [], False
    for (each, context), possible in zip(in_context(statements), states, strict=True):
        modes = {state.thumb for state in possible}
        if each.word in _SIZES:
            is_number = constants.issuperset(names_in(each.operands))
            is_code = reached and context.executable and is_number and len(modes) == 1
            encoded = _as_instructions(each, True in modes) if is_code else None
            each, reached = encoded or each, encoded is not None
        elif each.word == LABEL:
            reached |= each.operands in entries
        elif each.is_instruction:
            reached = is_mnemonic(each.word) and flow(each.word, each.operands) in (None, "branch")
        elif each.word in (".macro", ".endm", ".text", ".section", ".ltorg", ".pool", *_TEXT):
            reached = False
        result.append(each)
    return result
