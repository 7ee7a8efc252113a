"""What GNU's assembler takes and Clang's does not, spelled with the same meaning so that both do."""

from __future__ import annotations

import re
from functools import cache

from callframe.arch.arm.dialect.vocabulary import CONDITION, CONDITIONS, MAY_SET_FLAGS
from callframe.toolchain.statements import split_operands

_ORDERS = ("ia", "ib", "da", "db", "fd", "fa", "ed", "ea")
_SUFFIXES = {
    **dict.fromkeys(MAY_SET_FLAGS, ("s",)),
    "ldr": ("b", "h", "sb", "sh", "d", "t", "bt"),
    "str": ("b", "h", "d", "t", "bt"),
    **dict.fromkeys(("ldm", "stm"), _ORDERS),
    **dict.fromkeys(("ldc", "stc", "adr"), ("l",)),
    "swp": ("b",),
    **dict.fromkeys(("cmp", "cmn", "tst", "teq"), ("s",)),
}
_SAME = {
    **{f"{name}s": name for name in ("cmp", "cmn", "tst", "teq")},
    "ldsb": "ldrsb",
    "ldsh": "ldrsh",
    "swi": "svc",
    "cpy": "mov",
    "stmfa": "stmib",
    "stmed": "stmda",
    "ldmed": "ldmib",
    "ldmfa": "ldmda",
    "qaddsubx": "qasx",
    "qsubaddx": "qsax",
    **{
        kind + old: kind + new
        for kind in ("s", "sh", "u", "uq", "uh")
        for old, new in (("addsubx", "asx"), ("subaddx", "sax"))
    },
}
_ARITHMETIC = {
    **{name: name for name in ("add", "sub", "mul", "div", "abs", "neg", "sqrt", "nmul", "cmp", "cmpe")},
    "cpy": "mov",
    "mac": "mla",
    "nmac": "mls",
    "msc": "nmls",
    "nmsc": "nmla",
}
_CONVERSIONS = {
    "sito": "vcvt.{}.s32",
    "uito": "vcvt.{}.u32",
    "tosi": "vcvtr.s32.{}",
    "toui": "vcvtr.u32.{}",
    "tosiz": "vcvt.s32.{}",
    "touiz": "vcvt.u32.{}",
}
_PRECISIONS = {"s": "f32", "d": "f64"}
_OLD_VFP = {
    **{f"f{old}{p}": f"v{new}.{kind}" for old, new in _ARITHMETIC.items() for p, kind in _PRECISIONS.items()},
    **{
        f"f{old}{p}": new.format(kind) for old, new in _CONVERSIONS.items() for p, kind in _PRECISIONS.items()
    },
    **{f"f{way}{p}": f"v{way}r" for way in ("ld", "st") for p in _PRECISIONS},
    **{
        f"f{way}m{old}{p}": f"f{way}m{new}x" if p == "x" else f"v{way}m{new}"
        for way, up, down in (("ld", "fd", "ea"), ("st", "ea", "fd"))
        for old, new in (("ia", "ia"), ("db", "db"), (up, "ia"), (down, "db"))
        for p in "sdx"
    },
    "fcvtds": "vcvt.f64.f32",
    "fcvtsd": "vcvt.f32.f64",
    "fmrx": "vmrs",
    "fmxr": "vmsr",
    **dict.fromkeys(("fmrs", "fmsr", "fmdrr", "fmrrd", "fmsrr", "fmrrs"), "vmov"),
}
_AGAINST_ZERO = {f"fcmp{e}z{p}": f"vcmp{e}.{kind}" for e in ("", "e") for p, kind in _PRECISIONS.items()}
_HALVES = {"fmdlr": (0, 0), "fmdhr": (0, 1), "fmrdl": (1, 0), "fmrdh": (1, 1)}
"""Which operand is the double, and which of its halves is moved."""
_STATUS_FIELDS = {"all": "fc", "flg": "f", "ctl": "c"}
_NEVER_NARROW = re.compile(
    r"(?:mul|mla|mls|orn|teq|rrx|clz|rbit|[su]div|[su]bfx|bf[ci]|mov[wt]|addw|subw|[su]m(?:ull|lal)|tb[bh]|pl[di]"
    rf"|(?:ld|st)r(?:d|ex[bhd]?)|[su]xta[bh]|[su]sat|m[rs][sr]|v\w+)s?{CONDITION}?\.w"
)
_PAIRS = re.compile(rf"(?:ldrexd|ldaexd|(strexd|stlexd)){CONDITION}?")


def _conditional(word: str, condition: str) -> str:
    name, dot, types = word.partition(".")
    return name + condition + dot + types


@cache
def renamings() -> dict[str, str]:
    """The mnemonics that only need another name, each with every condition."""
    plain = _SAME | _OLD_VFP
    found = {old + each: _conditional(new, each) for old, new in plain.items() for each in ("", *CONDITIONS)}
    for name, suffixes in _SUFFIXES.items():
        for suffix in suffixes:
            whole = _SAME.get(name + suffix, name + suffix)
            found.update({name + each + suffix: whole + each for each in CONDITIONS})
    return found


def _far_address(condition: str, register: str, label: str, thumb: bool) -> str:
    """Three instructions in place of GNU's two, whose constants Clang cannot work out."""
    ahead = 12 if thumb else 16
    return (
        f"movw{condition} {register}, #:lower16:(({label}) - (. + {ahead})); "
        f"movt{condition} {register}, #:upper16:(({label}) - (. + {ahead - 4})); "
        f"add{condition} {register}, {register}, pc"
    )


def _float_literal(condition: str, register: str, value: str) -> str:
    """The pool lies out of line, in reach of all but the longest sections."""
    size = 8 if register[:1] in "dD" else 4
    pool = f".subsection 8191; .balign {size}; 8191: .{size}byte {value}; .previous"
    return f"vldr{condition} {register}, 8191f; {pool}"


def _following(register: str) -> str:
    found = re.fullmatch(r"(?i)r(\d+)", register)
    return f"r{int(found[1]) + 1}" if found else {"sl": "fp", "ip": "sp"}.get(register.lower(), register)


def respell(word: str, text: str, thumb: bool) -> str:
    """One or more statements on a line."""
    name, dot, rest = word.partition(".")
    word = renamings().get(name, name) + dot + rest
    if _NEVER_NARROW.fullmatch(word):
        word = word.removesuffix(".w")
    name, condition = (word[:-2], word[-2:]) if word[-2:] in CONDITIONS else (word, "")
    if word[0] == "f" or name in ("adrl", "msr") or "exd" in word or "=" in text:
        operands = split_operands(text)
        if name in _AGAINST_ZERO:
            return f"{_conditional(_AGAINST_ZERO[name], condition)} {text}, #0"
        if name in _HALVES and len(operands) == 2:
            operands[_HALVES[name][0]] += f"[{_HALVES[name][1]}]"
            return f"vmov{condition}.32 {', '.join(operands)}"
        if name == "adrl" and len(operands) == 2:
            return _far_address(condition, operands[0], operands[1], thumb)
        if name == "msr":
            text = re.sub(
                r"(?i)(?<=psr_)(all|flg|ctl)\b", lambda found: _STATUS_FIELDS[found[0].lower()], text
            )
        if (pair := _PAIRS.fullmatch(word)) and len(operands) == 2 + bool(pair[1]):
            text = ", ".join([*operands[:-1], _following(operands[-2]), operands[-1]])
        literal = re.fullmatch(rf"vldr({CONDITION}?)(?:\.\w+)?", word)
        if literal and len(operands) == 2 and operands[1][:1] == "=":
            return _float_literal(literal[1], operands[0], operands[1][1:])
    if word.startswith("vmov") and "{" in text:  # As `fmsrr` had its pair.
        text = re.sub(r"[{}]", "", text).replace("-", ",")
    return f"{word} {text}"
