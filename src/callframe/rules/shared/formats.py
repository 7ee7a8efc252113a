"""Which arguments a callee takes, with those that a constant format asks of `printf` and its kin."""

from __future__ import annotations

import re
from typing import NamedTuple

from callframe.analysis.domain.facts import Block, Call
from callframe.analysis.domain.values import (
    Value,
)
from callframe.rules.shared.arguments import word_argument
from callframe.rules.shared.case import Case

FORMATTERS = re.compile(
    r"_*(?:isoc\d+_)?(?:(?:f|s|sn|d|as)?(printf|scanf)(?:_chk)?|syslog(?:_chk)?|errx?|warnx?)"
)
CONVERSION = re.compile(rb"%([-+ #0-9.*$']*)(hh|ll|[hljztLq]?)(\[\^?.[^\]]*\]|.)", re.DOTALL)
_LONGEST = 4096


class Unnamed(NamedTuple):
    words: range
    """Their positions among the word-sized arguments. Where a wider value follows, only those before it."""
    reals: int
    """Those that go in floating-point registers."""
    real_words: tuple[int, ...] = ()
    """Those of `words` that are reals."""


def unnamed_arguments(case: Case, block: Block, call: Call) -> Unnamed | None:
    signature, abi = call.callee.signature, call.callee.abi
    found = signature and signature.variadic and FORMATTERS.fullmatch(signature.name)
    if not signature or not found or not signature.parameters:
        return None
    named = len(signature.parameters)
    text = constant_string(case, word_argument(block, call, named - 1))
    if text is None:
        return None
    # Where no register is ever stored for `va_arg`, they start with the first word on the stack.
    first = max(named, len(abi.integer_arguments)) if abi.variadic_area == "none" else named
    words = reals = 0
    real_words = []
    for flags, length, letter in CONVERSION.findall(text):
        if b"$" in flags:
            return None
        if letter in (b"%", b"m") or (found[1] == "scanf" and b"*" in flags):
            continue
        words += flags.count(b"*")
        is_real = found[1] != "scanf" and letter.lower() in b"aefg"
        is_wide = is_real or (found[1] != "scanf" and length in (b"ll", b"j", b"q"))
        if length == b"L" or (is_wide and abi.word < 8):
            break
        is_apart = is_real and abi.variadic_area in ("anywhere", "two-blocks")
        real_words += [first + words] if is_real and not is_apart else []
        words, reals = words + (not is_apart), reals + is_apart
    return Unnamed(range(first, first + words), min(reals, len(abi.float_arguments)), tuple(real_words))


def constant_string(case: Case, address: Value) -> bytes | None:
    """Hand-written code keeps its formats in writable data too."""
    section = case.code.program.section_at(address) if isinstance(address, int) else None
    if (
        section is None
        or not isinstance(address, int)
        or (section.writable and case.facts.author != "person")
    ):
        return None
    text, end, _ = section.data[address - section.address : address - section.address + _LONGEST].partition(
        b"\0"
    )
    return text if end else None


def stack_arguments(case: Case, block: Block, call: Call) -> list[range] | None:
    """By offset from the callee's CFA; None if they are not known."""
    signature, abi = call.callee.signature, call.callee.abi
    if signature is None or signature.presumed or signature.disputed_by:
        return [range(abi.shadow_space, call.callee.summary.reach)] if call.callee.summary.seen else None
    scalars = (each for each in signature.parameters if each.kind != "aggregate")
    found = [
        range(piece.stack, piece.stack + piece.size)
        for each in scalars
        for piece in each.pieces
        if piece.stack is not None
    ]
    if not signature.variadic:
        return found
    if unnamed := unnamed_arguments(case, block, call):
        end = abi.shadow_space + (unnamed.words.stop - len(abi.integer_arguments)) * abi.word
        return [range(abi.shadow_space, end)]
    return None
