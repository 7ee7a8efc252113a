"""Tells from a text which system it is for."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.abi import Abi
from callframe.toolchain.lexer import Line
from callframe.toolchain.rewrite.apple import DIRECTIVE, are_decorated
from callframe.toolchain.rewrite.directives import formats_asked
from callframe.toolchain.statements import EXPORTS, LABEL, Statement, defined_names, names_in

_APPLE = re.compile(
    rf"(?i)[^\"]*@(?:got|tlvp)?page|{DIRECTIVE}|\.loh\s|svc\s+#?(?:0x80|128)$|(?-i:LBB\d+_\d+:|ltmp0:)"
)
_ELF = re.compile(r"\.(?:type|size|hidden)\s|[^\"]*:(?:got_)?lo12:|\.section\s+\.")


def is_for_apple_assembler(lines: Sequence[Line], abi: Abi | None) -> bool:
    """A text for GNU's may still be held to Apple's convention."""
    heads = [line.parts[0] for line in lines]
    if any(map(_APPLE.match, heads)):
        return True
    if any(_ELF.match(part) for line in lines for part in line.parts):
        return False
    if abi:
        return abi.system == "darwin"
    exported = [name for head in heads if head.startswith(EXPORTS) for name in names_in(head)[1:]]
    return are_decorated(exported)


def other_prefix(statements: Sequence[Statement], abi: Abi) -> str | None:
    """What the text puts before the names of C, if it is written for another system than it is held to."""
    if abi.system != "darwin":
        return "_" if abi.system != "windows" and guess_abi(statements)[0] == "apple-arm64" else None
    exported = [each.operands for each in statements if each.word in EXPORTS]
    return "" if exported and not any(name.startswith(("_", '"', "\\")) for name in exported) else None


def guess_abi(statements: Sequence[Statement]) -> tuple[str, Statement | None]:
    if apple := next((each for each in statements if _APPLE.match(str(each))), None):
        return "apple-arm64", apple
    asked = formats_asked(statements)
    if asked:
        return ("aapcs64", None) if "elf" in asked else ("win-arm64", asked["coff"])
    if any(_ELF.match(str(each)) for each in statements):
        return "aapcs64", None
    naming = [each for each in statements if each.word in EXPORTS]
    naming = naming or [each for each in statements if each.word == LABEL and each.operands[0] != "."][:1]
    defined = defined_names(statements)
    naming += [each for each in statements if each.word == "bl" and each.operands not in defined]
    if are_decorated([name for each in naming for name in names_in(each.operands)]):
        return "apple-arm64", naming[0]
    return "aapcs64", None
