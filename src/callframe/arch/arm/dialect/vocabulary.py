"""The registers and mnemonics of 32-bit Arm source, in both of GNU's syntaxes."""

from __future__ import annotations

import re

from callframe.toolchain.dialect import Flow

CONDITIONS = (
    "eq",
    "ne",
    "cs",
    "hs",
    "cc",
    "lo",
    "mi",
    "pl",
    "vs",
    "vc",
    "hi",
    "ls",
    "ge",
    "lt",
    "gt",
    "le",
    "al",
)
CONDITION = f"(?:{'|'.join(CONDITIONS)})"
MAY_SET_FLAGS = (
    *(
        "adc",
        "add",
        "and",
        "asr",
        "bic",
        "eor",
        "lsl",
        "lsr",
        "mla",
        "mov",
        "mul",
        "mvn",
        "neg",
        "orn",
        "orr",
    ),
    *("ror", "rrx", "rsb", "rsc", "sbc", "sub", "smlal", "smull", "umlal", "umull"),
)
NUMBERS = {
    **{f"r{n}": n for n in range(16)},
    **{f"a{n + 1}": n for n in range(4)},
    **{f"v{n + 1}": n + 4 for n in range(8)},
    "wr": 7,
    "sb": 9,
    "sl": 10,
    "fp": 11,
    "ip": 12,
    "sp": 13,
    "lr": 14,
    "pc": 15,
}
LOW_REGISTERS = tuple(name for name, number in NUMBERS.items() if number < 8)
HIGH_REGISTERS = tuple(name for name, number in NUMBERS.items() if number >= 8)
_VECTOR = r"[sd](?:[12]?\d|3[01])|q(?:\d|1[0-5])"
_MNEMONIC = (
    rf"(?:(?:{'|'.join(MAY_SET_FLAGS)})s?|(?:ld|st)(?:r|m|rex|a|l|aex|lex|c)(?:s?[bh]t?|[dt]|[id][ab]|[fe][ad])?"
    r"|b|bl|bl?x(?:ns)?|cbn?z|tb[bh]|push|pop|cm[pn]|tst|teq|adrl?|mov[wt]|addw|subw|nop|svc|swi|bkpt|udf|cpy"
    r"|[su]xta?[bh]\w*|[su]bfx|bf[ci]|clz|rbit|rev\w*|[su]div|ml[as]|[su]m[lum]\w+|[su]sat\w*|q\w?(?:add|sub)"
    r"|[su]?[qh]?(?:add|sub)(?:8|16)|sel|pkh\w+|m(?:rs|sr|r?rc|cr?r)|[di]sb|dmb|wf[ie]|sev|cpsi[de]|pld|swpb?"
    rf"|it[te]{{0,3}}|v[a-z]{{2,}}\d?|f[a-z]{{2,5}}[sdx]|fmstat|fm[rsx][rsx])"
    rf"{CONDITION}?(?:s|s?[bh]|d|[id][ab]|[fe][ad])?(?:\.\w+)*"
)
_BRANCH = re.compile(rf"(b|bl|bl?x(?:ns)?|cbn?z|tb[bh]|udf|eret|rfe\w*)({CONDITION})?(?:\.[nw])?")
_WRITES_PC = re.compile(
    rf"(pop|ldm|ldr|mov|add|sub)(?:s|[id][ab]|[fe][ad])?({CONDITION})?\w{{0,2}}(?:\.[nw])?"
)


def is_register(name: str) -> bool:
    name = name.lower()
    return name in NUMBERS or re.fullmatch(_VECTOR, name) is not None


def is_mnemonic(word: str) -> bool:
    return re.fullmatch(_MNEMONIC, word) is not None


def flow(word: str, operands: str) -> Flow | None:
    """A conditional transfer of any kind but a call counts as a branch, since it may go on."""
    if found := _BRANCH.fullmatch(word):
        name, is_conditional = found[1], found[2] not in (None, "al") or word.startswith("cb")
        if name.startswith("bl"):
            return "call"
        is_return = name.startswith(("udf", "eret", "rfe")) or operands.lower() in ("lr", "r14")
        return "branch" if is_conditional else "return" if is_return else "jump"
    if not re.search(r"(?i)^(?:pc|r15)\s*,|\b(?:pc|r15)\s*\}", operands) or not (
        found := _WRITES_PC.fullmatch(word)
    ):
        return None
    if found[1] in ("pop", "ldm") and "}" not in operands:
        return None
    return "branch" if found[2] not in (None, "al") else "return" if "}" in operands else "jump"
