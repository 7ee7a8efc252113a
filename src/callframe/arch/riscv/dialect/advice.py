"""Says in a student's words what is wrong with an instruction."""

from __future__ import annotations

import re
from collections.abc import Set

from callframe.toolchain.statements import Statement, split_operands

_INTEGER = r"(?i)x(?:[12]?\d|3[01])|a[0-7]|s(?:\d|1[01])|t[0-6]|zero|ra|[sfgt]p"
_FLOAT = r"(?i)f(?:[12]?\d|3[01])|fa[0-7]|f[st](?:\d|1[01])"
_NUMBER = r"(?i)[-+]?(?:0x[\da-f]{1,40}|0b[01]{1,80}|[1-9]\d{0,40}|0)"
_RIPES_DEVICE = r"(?:LED_MATRIX|SWITCHES|D_PAD)_\d"
_FAMILIES = {
    "t": "the temporaries are t0 to t6",
    "s": "the saved registers are s0 to s11",
    "a": "the argument registers are a0 to a7",
    "x": "they are x0 to x31",
    "r": "they are x0 to x31",
    "v": "results go in a0 and a1",
}
# The kinds of operand are r(egister), f(loat register), n(umber), m(emory) and l(abel).
_FORMS = {
    "rrr": "add sub and or xor sll srl sra slt sltu sgt sgtu mul mulh mulhu mulhsu div divu rem remu "
    "addw subw mulw divw remw",
    "rrn": "addi andi ori xori slli srli srai slti sltiu addiw",
    "rr": "mv neg not seqz snez sltz sgtz",
    "rn": "li lui auipc",
    "rm": "lb lbu lh lhu lw ld sb sh sw sd",
    "fm": "flw fld fsw fsd",
    "rrl": "beq bne blt bge bgt ble bltu bgeu bgtu bleu",
    "rl": "la beqz bnez bltz bgez bgtz blez",
    "l": "j jal call tail",
    "r": "jr",
    "": "ret ecall ebreak nop",
    "fff": "fadd.s fsub.s fmul.s fdiv.s fadd.d fsub.d fmul.d fdiv.d",
}
_FORM_OF = {word: form for form, words in _FORMS.items() for word in words.split()}
_EXAMPLES = {"r": ("t0", "t1", "t2"), "f": ("ft0", "ft1", "ft2"), "n": "555", "m": ["8(sp)"] * 3}
_WITH_NUMBER = {"sltu": "sltiu", "addw": "addiw"} | {
    word: f"{word}i" for word in ("add", "and", "or", "xor", "sll", "srl", "sra", "slt")
}
_WITH_REGISTER = {"li": "mv"} | {immediate: word for word, immediate in _WITH_NUMBER.items()}
_ELSEWHERE = {
    "subi": "use addi with a negative number",
    "move|mov": "use mv for a register, or li for a number",
    "syscall|int": "use ecall",
    "addu|addiu": "use add or addi",
    "subu": "use sub",
    "(?:mul|div|rem|mod)i": "put the number in a register with li first",
    "multu?|mf(?:lo|hi)|mod": "mul, div and rem put their result in a register",
    "b(?:eq|ne|lt|ge|gt|le)i": "a branch compares two registers, so put the number in one with li",
    "cmp|j(?:n?[ez]|[lg]e?)": "a branch such as beq or blt compares two registers by itself",
    "jmp|goto": "use j",
    "push": "lower sp with addi, then store with sw",
    "pop": "load with lw, then raise sp with addi",
    "inc|dec": "use addi with 1 or -1",
    "return": "use ret",
}


_DIRECTIVES = ("text", "data", "globl", "global", "word", "byte", "half", "asciz", "string", "space")


def why_unknown(statement: Statement) -> str | None:
    """For a first word that is no instruction."""
    from difflib import get_close_matches

    word, operands = statement.word, statement.operands
    for pattern, advice in _ELSEWHERE.items():
        if re.fullmatch(pattern, word):
            return f"RISC-V has no {word}; {advice}"
    if word in _DIRECTIVES:
        return f"a directive needs its dot: write .{word}"
    following = re.split(r"[\s,]", operands)[0]
    nearest = get_close_matches(word, [*_FORM_OF, "jalr"], n=1, cutoff=0.66)
    if following in _FORM_OF or following.startswith(".") or not (operands or nearest):
        return f"unknown instruction; if '{word}' is a label, it needs a colon"
    return f"unknown instruction; did you mean '{nearest[0]}'?" if nearest else None


def why_wrong(statement: Statement, constants: Set[str], bits: int) -> str | None:
    """For the operands of a usual instruction. `constants` are the names that stand for numbers."""
    word, operands = statement.word, split_operands(statement.operands)
    form = "rl" if word == "jal" and len(operands) == 2 else _FORM_OF.get(word)
    if form is None:
        return None
    if len(operands) != len(form):
        if word[0] == "s" and form == "rm" and len(operands) == 3:
            return None
        count = ("no operands", "one operand", "two operands", "three operands")[len(form)]
        return f"{word} takes {count}" + (f", as in '{_example(word, form)}'" if form else "")
    if form == "rm" and "(" in operands[0] and re.fullmatch(_INTEGER, operands[1]):
        return f"the address comes last, also in a store: {word} {operands[1]}, {operands[0]}"
    for kind, operand in zip(form, operands, strict=True):
        if kind in "rf":
            why = _not_a_register(word, operand, kind, is_last=operand is operands[-1] and len(form) > 1)
        elif kind == "n":
            why = _not_a_number(word, operand, constants, bits)
        else:
            why = _not_an_address(word, operand) if kind == "m" else _not_a_label(word, operand)
        if why:
            return why
    return None


def silent_mistake(statement: Statement, labels: Set[str], *, strict: bool) -> str | None:
    """What the embedded assembler would take: a register for a symbol and, unless `strict`, add for addi."""
    word, last = statement.word, statement.operands.rpartition(",")[2].strip()
    form = "rl" if word == "jal" and "," in statement.operands else _FORM_OF.get(word, "")
    if form[-1:] in ("l", "m") and re.fullmatch(_INTEGER, last) and last not in labels:
        if "(" in statement.operands:
            return why_wrong(statement, set(), 32)
        if statement.operands.count(",") == len(form) - 1:
            return _not_a_label(word, last) if form[-1] == "l" else _not_an_address(word, last)
    elif strict and word in _WITH_NUMBER and re.fullmatch(_NUMBER, last):
        return why_wrong(statement, set(), 32)
    return None


def jump_target(statement: Statement) -> str | None:
    """Of one that reaches only a short way."""
    word = statement.word
    is_transfer = word not in ("la", "call", "tail") and _FORM_OF.get(word, "").endswith("l")
    return statement.operands.rpartition(",")[2].strip() if is_transfer else None


def _example(word: str, form: str) -> str:
    operands = ["label" if kind == "l" else _EXAMPLES[kind][index] for index, kind in enumerate(form)]
    return f"{word} {', '.join(operands)}"


def _not_a_register(word: str, operand: str, kind: str, *, is_last: bool) -> str | None:
    if re.fullmatch(_INTEGER if kind == "r" else _FLOAT, operand):
        return None
    if re.fullmatch(_FLOAT if kind == "r" else _INTEGER, operand):
        other = "; to copy between floating-point registers, use fmv.s or fmv.d" * (word == "mv")
        wanted = "an integer" if kind == "r" else "a floating-point"
        return f"{word} needs {wanted} register for {operand}{other}"
    if re.fullmatch(_NUMBER, operand):
        if is_last and word in ("sub", "mv", *_WITH_NUMBER):
            other = {"sub": "addi with its negative", "mv": "li"}.get(word) or _WITH_NUMBER[word]
            return f"{word} takes only registers; for a number, use {other}"
        return f"{word} needs a register in place of {operand}; put the number in one with li"
    if operand[:1] in "$%" and re.fullmatch(_INTEGER, operand[1:]):
        return f"registers are written with no '{operand[0]}', as in {operand[1:]}"
    if re.fullmatch(r"\$v[01]", operand):
        return f"{operand} is MIPS's; here a service goes in a7 (in Venus a0), and a result in a0"
    if word == "mv" and is_last and re.fullmatch(r"[A-Za-z_]{2}[\w.]*", operand):
        return f"'{operand}' is not a register; for the address of a label use la, and for its value lw"
    if "(" in operand:
        return f"{word} cannot reach memory; load the value into a register first"
    family = _FAMILIES.get(operand[0].lower()) if re.fullmatch(r"[a-zA-Z]\d+", operand) else None
    return f"'{operand}' is not a register" + (f"; {family}" if family else "")


def _not_a_number(word: str, operand: str, constants: Set[str], bits: int) -> str | None:
    if re.fullmatch(_INTEGER, operand):
        other = f"; for a register, use {_WITH_REGISTER[word]}" if word in _WITH_REGISTER else ""
        return f"{word} takes a number last{other}"
    if re.match(_RIPES_DEVICE, operand) and operand not in constants:
        return f"{operand} belongs to a memory-mapped device of Ripes, and there are none here"
    if re.fullmatch(r"[A-Za-z_][\w.]*", operand) and operand not in constants:
        return f"{word} takes a number, and '{operand}' is no constant; for the address of a label, use la"
    if not re.fullmatch(_NUMBER, operand):
        return f"'{operand}' is not a whole number" if re.fullmatch(r"[-+]?\d[\w.]*", operand) else None
    if word == "li":
        fits = -(1 << bits - 1) <= int(operand, 0) < 1 << bits
        return None if fits else f"{operand} does not fit in a register of {bits} bits"
    is_shift, is_upper = word in ("slli", "srli", "srai"), word in ("lui", "auipc")
    low, high = (0, bits - 1) if is_shift else (0, 0xFFFFF) if is_upper else (-2048, 2047)
    if low <= int(operand, 0) <= high:
        return None
    advice = "" if is_shift or is_upper else f"; put it in a register with li, and use {_WITH_REGISTER[word]}"
    return f"{operand} is out of range, as {word} takes numbers in [{low}, {high}]{advice}"


def _not_an_address(word: str, operand: str) -> str | None:
    if re.fullmatch(_INTEGER, operand):
        return f"an address is written as offset(register), such as 0({operand})"
    if found := re.fullmatch(r"(.*?)\s*\(\s*([^()]+?)\s*\)", operand):
        offset, base = found.groups()
        if re.fullmatch(_INTEGER, offset):
            return f"an offset is a number; add {offset} and {base} into a register, and use 0(that register)"
        if re.fullmatch(_NUMBER, offset) and not -2048 <= int(offset, 0) <= 2047:
            return f"the offset {offset} is out of range, as {word} takes [-2048, 2047]"
        return _not_a_register(word, base, "r", is_last=False)
    if re.fullmatch(r"[A-Za-z_][\w.]*", operand) and word[0] != "l":
        return f"to reach a label, {word} needs a spare register as its third operand, such as t6"
    return "an address is written as offset(register), such as 8(sp)"


def _not_a_label(word: str, operand: str) -> str | None:
    if word == "la" and re.fullmatch(r"-?\d*\(\w+\)", operand):
        return "la takes a label; use lw for the word at this address, or addi for the address itself"
    if operand.endswith(":"):
        return "a label has a colon only where it is defined"
    if word in ("jal", "call") and re.fullmatch(r"[A-Za-z_]\w*\s*\(.*\)", operand):
        return f"{word} takes only a label; put the arguments in a0 to a7 first"
    if operand == "ra" and word in ("jal", "call"):
        return f"{word} takes a label, and ra is a register; to return, use ret"
    if not re.fullmatch(_INTEGER, operand):
        return None
    other = {"j": "jr", "tail": "jr", "jal": "jalr", "call": "jalr", "la": "mv"}.get(word)
    return f"{word} takes a label, and {operand} is a register" + (f"; use {other}" if other else "")
