"""What GNU's assembler takes and Clang's does not, spelled with the same meaning so that both do."""

from __future__ import annotations

import re
from functools import cache

from callframe.arch.arm.dialect.vocabulary import CONDITION, CONDITIONS, MAY_SET_FLAGS, NUMBERS
from callframe.arch.arm.dialect.widths import has_one_width, wide_form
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
_BARE_SHIFT = re.compile(r"(?i)(.*,\s*(?:ls[lr]|as[lr]|ror))\s+(?!r\d+\b)([\\a-z_.][^\],]*?)(\s*(?:\]!?)?)")
_KIND = ".Lcallframe_amount"
"""1 for a name, 2 for what has its `#`, and 3 for any other number."""
_PAIRS = ("ldrexd", "ldaexd", "strexd", "stlexd")
_SPECIAL = re.compile(
    rf"({'|'.join((*_AGAINST_ZERO, *_HALVES, *_PAIRS))}|add|sub|adrl|vldr|vmov|muls?|udf|stm(?:ia|ea)?)"
    rf"({CONDITION})?(?:\.n)?"
)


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
    return {old: new for old, new in found.items() if old != new}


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


def _without_ranges(found: re.Match[str]) -> str:
    """Clang has sp and lr in another order than the CPU."""
    first, last = (NUMBERS.get(each.lower(), 0) for each in found.groups())
    return ", ".join(f"r{n}" for n in range(first, last + 1)) if first < 13 <= last else found[0]


def plain_operands(word: str, text: str) -> str:
    """With `#` before each number, and with one list of registers."""
    text = re.sub(r"(?<![\w$.])\$(?=[-~(\d])", "#", text)
    text = re.sub(r"(?i)(,\s*(?:ls[lr]|as[lr]|ror))\s+(?=[\d(])", r"\1 #", text)
    text = re.sub(r"(,\s*=)\s*#", r"\1", text)
    if word.startswith(("bf", "ubfx", "sbfx")):
        text = re.sub(r",\s*(?=[\d(])", ", #", text)
    if "{" in text and word.startswith(("ldm", "stm", "push", "pop")):
        text = re.sub(r"(\w+)\s*-\s*(\w+)", _without_ranges, re.sub(r"\}\s*[+|]\s*\{", ", ", text))
    elif "{" in text and word.startswith("vmov"):  # As `fmsrr` had its pair.
        text = re.sub(r"[{}]", "", text).replace("-", ",")
    if word.startswith("msr"):
        text = re.sub(r"(?i)(?<=psr_)(all|flg|ctl)\b", lambda found: _STATUS_FIELDS[found[0].lower()], text)
    return re.sub(r"(?i)(?<=psr)_all\b", "", text) if word.startswith("mrs") else text


def _special(name: str, condition: str, operands: list[str], thumb: bool) -> str | None:
    """For the forms that need other operands, or other instructions."""
    text, count = ", ".join(operands), len(operands)
    if name in _AGAINST_ZERO:
        return f"{_conditional(_AGAINST_ZERO[name], condition)} {text}, #0"
    if name in _HALVES and count == 2:
        operands[_HALVES[name][0]] += f"[{_HALVES[name][1]}]"
        return f"vmov{condition}.32 {', '.join(operands)}"
    if name == "adrl" and count == 2:
        return _far_address(condition, operands[0], operands[1], thumb)
    if name in _PAIRS and count == 2 + (name[0] == "s") and operands[-2].lower() in NUMBERS:
        operands.insert(-1, f"r{NUMBERS[operands[-2].lower()] + 1}")
        return f"{name}{condition} {', '.join(operands)}"
    if name in ("add", "sub") and thumb and re.fullmatch(r"(?i)\w+, pc, #?-\w+", text):
        return f"{'subw' if name == 'add' else 'addw'}{condition} {text.replace('-', '')}"
    if name == "vldr" and count == 2 and operands[1][:1] == "=":
        return _float_literal(condition, operands[0], operands[1][1:])
    if name == "vmov" and count == 2 and re.fullmatch(r"(?i)s\d+, #[-\d]*\.\d.*", text):
        return f"vmov{condition}.f32 {text}"
    if name in ("mul", "muls") and count == 2 and not thumb:
        return f"{name}{condition} {text}, {operands[0]}"
    if name == "udf" and not operands:
        return f"udf{condition} #0"
    if (
        name in ("stm", "stmia", "stmea")
        and thumb
        and re.fullmatch(r"(?i)(?:sp|r13) ?!, \{(?:[-, ]|r[0-7]\b|[av][1-4]|wr|lr|r14)*\}", text)
    ):
        return '.error "some versions of the GNU assembler make this a push; write stm.w or push"'
    return None


def respell(word: str, text: str, thumb: bool) -> str:
    """One or more statements on a line."""
    name, dot, rest = word.partition(".")
    word = renamings().get(name, name) + dot + rest
    if has_one_width(word):
        word = word.removesuffix(".w")
    word = re.sub(rf"^(v(?:ld|st)r{CONDITION}?)\.[fisu]?(?:32|64)$", r"\1", word)
    text = plain_operands(word, text)
    if shift := _BARE_SHIFT.fullmatch(text):
        marked = f"{shift[1]} #{shift[2]}{shift[3]}"
        return _by_amount(shift[2], _spelled(word, marked, thumb), _spelled(word, text, thumb))
    return _spelled(word, text, thumb)


def _by_amount(amount: str, number: str, otherwise: str) -> str:
    """Only the assembler knows if a name or a macro's argument is a register, or brings its own `#`."""
    is_name = re.fullmatch(r"\\?[\w.]+", amount)
    named = f".ifdef {amount}; {number}; .else; {otherwise}; .endif" if is_name else number
    if "\\" not in amount:
        return named
    first = f".set {_KIND}, 1; {_kind_if('#$', 2)}; {_kind_if('0123456789', 3)}"
    each = f".if {_KIND} == 0; {first}; .endif; .if {_KIND} == 1; {_kind_if('(+-~*/<>&|', 3)}; .endif"
    return (
        f'.set {_KIND}, 0; .irpc callframe_letter, "{amount}"; {each}; .endr; '
        f".if {_KIND} == 2; {otherwise}; .elseif {_KIND} == 3; {number}; .else; {named}; .endif"
    )


def _kind_if(signs: str, kind: int) -> str:
    test = f'.ifc "\\callframe_letter","\\callframe_sign"; .set {_KIND}, {kind}; .endif'
    return f'.irpc callframe_sign, "{signs}"; {test}; .endr'


def _spelled(word: str, text: str, thumb: bool) -> str:
    if thumb and (wide := wide_form(word, text)):
        return wide
    found = _SPECIAL.fullmatch(word)
    return (found and _special(found[1], found[2] or "", split_operands(text), thumb)) or f"{word} {text}"
