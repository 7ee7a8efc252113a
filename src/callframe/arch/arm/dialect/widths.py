"""Thumb's `.w`, which GNU's assembler takes on any instruction that has a wide form, and Clang's on some.

It is dropped only where no narrow form exists, so that the size stays the same.
"""

from __future__ import annotations

import re

from callframe.arch.arm.dialect.vocabulary import CONDITION
from callframe.toolchain.statements import split_operands

_NEVER_NARROW = re.compile(
    r"(?:mul|mla|mls|orn|teq|rrx|clz|rbit|[su]div|[su]bfx|bf[ci]|mov[wt]|addw|subw|[su]m[lmua]\w+|tb[bh]|pl[di]w?"
    r"|(?:s|sh|q|u|uh|uq)(?:(?:add|sub)(?:8|16)|asx|sax)|qd?(?:add|sub)|usada?8|sel|pkh(?:bt|tb)|clrex"
    r"|(?:ld|st)r(?:d|ex[bhd]?|s?[bh]?t)|[su]xt(?:a[bh]|a?b16)|[su]sat(?:16)?|m[rs][sr]|v[\w.]+|f\w+)"
    rf"s?{CONDITION}?\.w"
)
_WIDE = re.compile(
    rf"(add|sub|adc|sbc|rsb|and|orr|eor|bic|ls[lr]|asr|ror|neg|mov|(?:ld|st)r(?:s?[bh])?)(s?)({CONDITION}?)\.w"
)
_NUMERIC = re.compile(r"(?:\\\w+|\d\w*+|[-+*/%<>|&^~()\s])++")
"""The assembler can work it out on the spot."""
_OFFSET = re.compile(r"\[[^,]+,\s*#?(.+)\]")


def has_one_width(word: str) -> bool:
    return _NEVER_NARROW.fullmatch(word) is not None


def wide_form(word: str, text: str) -> str | None:
    """None if it needs no other spelling."""
    found, operands = _WIDE.fullmatch(word), split_operands(text)
    if found is None or len(operands) < 2:
        return None
    name, flags, condition = found.groups("")
    bare = word.removesuffix(".w")
    if name == "neg":
        return f"rsb{flags}{condition}.w {text}, #0"
    if name.startswith(("ldr", "str")):
        address = text.partition(",")[2].strip()
        offset = _OFFSET.fullmatch(address)
        if re.search(r"\]\s*[!,]", address) or (offset and offset[1].startswith("-")):
            return f"{bare} {text}"
        if offset and "\\" in offset[1] and "#" in address and _NUMERIC.fullmatch(offset[1]):
            return f".if ({offset[1]}) < 0; {bare} {text}; .else; {word} {text}; .endif"
        return None
    if name != "mov" and len(operands) == 2:
        text = f"{operands[0]}, {text}"
    if name in ("adc", "sbc") and operands[-1].startswith("#"):
        return f"{bare} {text}"
    number = operands[-1].removeprefix("#")
    is_number = _NUMERIC.fullmatch(number) and (number != operands[-1] or "\\" not in number)
    if name in ("add", "sub", "mov") and not flags and is_number:
        # Such a constant may need the plain 12 or 16 bits of addw and movw.
        sizes = (f"({number})", f"-({number})")
        tests = [f"({each} > 1020) || (({each} > 255) && ({each} & 3))" for each in sizes]
        test = " || ".join([tests[0], f"({sizes[0]} < 0)" if name == "mov" else tests[1]])
        return f".if {test}; {bare} {text}; .else; {word} {text}; .endif"
    return f"{word} {text}"
