"""Which convention a text of x86 assembly was written for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from callframe.arch.x86.dialect.apple import decorated_export, sign_of_apple
from callframe.toolchain.rewrite.directives import formats_asked
from callframe.toolchain.statements import EXPORTS, LABEL, Statement, defined_names, names_in, split_operands

_64_BITS = (
    r"(?<![\w.])(?:r(?:[abcd]x|[sd]i|[sb]p|ip|(?:[89]|1[0-5])[dwb]?)|[xy]mm(?:[89]|1\d))\b"
    r"|^(?:retq|callq|pushq)"
)
_32_BITS = (
    r"^(?:push|pop)l?\s+%?e\w\w$|^(?:pushl|popl|calll|retl|pusha|popa)|\besp\b|^(?!lea).*[(\[]%?e\w\w\b"
)
_ARGUMENT = r"%?(?:[re]?(cx|di|si)|(c)l|(di|si)l)\b"
_ENTRIES = ("main", "winmain", "start", "maincrtstartup")
_OF_WINDOWS_ONLY = ("ExitProcess", "GetStdHandle", "WriteFile", "ReadFile", "WriteConsoleA", "MessageBoxA")
_WRITES_ONLY = ("mov", "lea", "pop", "set", "cvt")
_WRITES_UNNAMED = ("call", "cpuid", "rdtscp", "syscall", "ret", "jmp", "pcmp", "vpcmp")


def guess_abi(statements: Sequence[Statement], intel: bool) -> tuple[str, Statement | None]:
    code = [each for each in statements if each.is_instruction]
    wide = _first(code, _64_BITS)
    narrow = None if wide else _first(code, _32_BITS) or _first(code, r"^retn?\s+\$?[1-9]")
    bits = "32" if narrow else "64"
    if not narrow and (apple := sign_of_apple(statements)):
        return "darwin64", apple
    asked = formats_asked(statements)
    windows = asked.get("coff") if "elf" not in asked else None
    if "coff" in asked and asked["coff"].word.startswith(".seh_"):
        windows = asked["coff"]
    if windows and not wide and re.search(r"\w@\d|^_[a-z]", windows.operands):
        bits = "32"
    if not asked:
        windows = _sign_of_win32(statements) if narrow else _sign_of_win64(statements, intel)
        if not (windows or narrow):
            windows = next(
                (call for call, is_sure in calls_as_on_windows(statements, intel) if is_sure), None
            )
    if not (windows or narrow) and (apple := decorated_export(statements)):
        return "darwin64", apple
    return (f"win{bits}", windows) if windows else (f"sysv{bits}", narrow or asked.get("elf"))


def _first(statements: Iterable[Statement], pattern: str) -> Statement | None:
    search = re.compile(pattern).search
    return next((each for each in statements if search(str(each).lower())), None)


def _sign_of_win32(statements: Sequence[Statement]) -> Statement | None:
    """Arguments that the callee pops (`ret 4` may be a System V struct result), or `_` before every name."""
    pops = _first(statements, r"^ret[ln]?\s+\$?(?!(?:0x)?[04]$)\d")
    names = [each for each in statements if each.word in (*EXPORTS, "call", "calll")]
    names = [each for each in names if each.operands[:1].isalpha() or each.operands[:1] == "_"]
    names += [each for each in statements if each.word == LABEL][:1]
    decorated = all(each.operands.startswith("_") for each in names)
    plain = next((each for each in names if re.match(r"_(?!start$|Z|_)", each.operands)), None)
    return pops or (plain if decorated else None)


def _sign_of_win64(statements: Sequence[Statement], intel: bool) -> Statement | None:
    """A first argument taken from rcx, in a text that takes none from rdi or rsi and passes none there."""
    sign = None
    touched: set[str] = set()
    at_entry = True
    passes = False
    for each in statements:
        if not each.is_instruction:
            continue
        if each.word.startswith("call") and passes:
            return None
        if each.word.startswith(_WRITES_UNNAMED):
            at_entry = passes = False
            continue
        operands = split_operands(each.operands.lower())[:: 1 if intel else -1]
        written = re.fullmatch(_ARGUMENT, operands[0]) if operands else None
        clears = each.word.startswith(("xor", "sub")) and len(set(operands)) == 1
        skipped = bool(written) and (each.word.startswith(_WRITES_ONLY) or len(operands) == 3)
        read = set() if clears or each.word.startswith("push") else _arguments(operands[skipped:]) - touched
        if at_entry and read - {"c"}:
            return None
        if at_entry and read:
            sign = sign or each
        if not each.word.startswith("push"):
            touched |= _arguments(operands)
        passes |= bool(written) and "d" in _arguments(operands[:1]) and "c" not in _arguments(operands)
    return sign


def calls_as_on_windows(statements: Sequence[Statement], intel: bool) -> Iterator[tuple[Statement, bool]]:
    """Calls of external functions with rcx set, in a text that never sets rdi. Each comes with whether
    that is sure: under System V, a function may add a fourth argument to those that it was given.
    """
    code = [each for each in statements if each.is_instruction]
    if _first(code, r"\b(?:syscall|[re]?di|dil)\b"):
        return
    defined = defined_names(statements)
    is_main = has_shadow_space = passes = False
    exported = {name for each in statements if each.word in EXPORTS for name in names_in(each.operands)}
    for each in statements:
        operands = split_operands(each.operands.lower())[:: 1 if intel else -1]
        if each.word == LABEL and each.operands in exported | {"main"}:
            is_main, has_shadow_space, passes = each.operands.lower() in _ENTRIES, False, False
        elif each.word.startswith("call"):
            callee = re.sub(r"(?i)^\[(?:rel )?|\]$", "", each.operands)
            if passes and callee.isidentifier() and callee not in defined:
                if callee in _OF_WINDOWS_ONLY:
                    yield each, True
                elif is_main or has_shadow_space:
                    yield each, is_main and has_shadow_space
            passes = False
        elif each.word.startswith("sub") and len(operands) == 2 and operands[0].lstrip("%") == "rsp":
            has_shadow_space |= not re.fullmatch(r"\$?(?:[12]?\d|0x1?[\da-f]|0?1?[\da-f]h)", operands[1])
        elif each.word.startswith((*_WRITES_ONLY, "xor")) and operands:
            passes |= re.fullmatch(r"%?[re]cx", operands[0]) is not None


def _arguments(operands: Sequence[str]) -> set[str]:
    """The first letters of those among rcx, rdi and rsi that are named."""
    return {"".join(groups)[0] for groups in re.findall(rf"(?<![\w.]){_ARGUMENT}", " ".join(operands))}
