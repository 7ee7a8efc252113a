"""Tells which language a source is in."""

from __future__ import annotations

import os
import re
from typing import Literal

from callframe.errors import CallframeError
from callframe.toolchain.options import ASSEMBLY_SUFFIXES, C_SUFFIXES
from callframe.wording import unknown

Kind = Literal["assembly", "c", "nasm", "objdump"]

_NAMED: dict[str, Kind] = {"assembly": "assembly", "asm": "assembly", "c": "c", "nasm": "nasm"}
_GDB = r"(?m)^(?:=>)?[ \t]*0x[0-9a-f]+ <[^\n+]*\+\d+>:"
_OBJDUMP = (
    r"(?m)^[0-9a-f]{4,16} <.+>:[ \t]*$|^Disassembly of section \S+:$"
    # `1:  add  a0, a0, a1` and `a:  dd  table` are no address and encoding.
    r"|^[ \t]*[0-9a-f]+:[ \t]+(?!(?:d[bd]|fadd)  )(?:[0-9a-f]{2}){1,4}(?: [0-9a-f]{2})* {2,}\t?[a-z]"
)
_NASM = (
    r"(?im)^[ \t]*(?:\[?(?:(?:section|segment)[ \t]+\.?\w+|global[ \t]+[\w.$@?]+"
    r"|bits[ \t]+\d+|default[ \t]+rel)"
    r"(?=[ \t]*(?:$|[;,:\]]|align|exec|code|data|progbits))|%(?:i?define|i?macro|include|assign|if\w*)\b"
    r"|extern[ \t]+[\w.$@?]+[ \t]*(?:$|,)|\w+:?[ \t]+(?:d[bwdq]|res[bwdq]|equ)[ \t]+\S)"
)
_SCRIPT = r"#![ \t]*/(?:\S*/)?(?:env[ \t]+(?:-\S+[ \t]+)*)?(\S+)"
_MASM = r"(?m)^[\w?@$]+[ \t]+(?:ENDP|endp)\b"
# In AVX-512, a mask or a broadcast in braces may follow a bracket.
_C = (
    r"\)\s*\{(?!%?k\d\}|1to\d)"
    r"|^[ \t]*(?:extern )?(?:typedef|struct|static|int|void|char|long|unsigned)[ \t*]+[A-Za-z_].*[;{][ \t]*$"
)
_COMMENT = r"(?s:/\*.*?(?:\*/|\Z))|//.*|#.*"


def language_of(text: str, name: str, stated: str | None) -> Kind:
    if stated is not None:
        if stated.lower() not in _NAMED:
            raise CallframeError(unknown("language", stated, ("assembly", "c", "nasm")))
        return _NAMED[stated.lower()]
    suffix = os.path.splitext(name)[1].lower()
    if suffix in C_SUFFIXES:
        return "c"
    if suffix == ".nasm":
        return "nasm"
    if suffix not in ASSEMBLY_SUFFIXES and (script := re.match(_SCRIPT, text)):
        message = (
            f"this is a script for {script[1]}, not assembly or C; if it writes assembly, give its output"
        )
        raise CallframeError(message, name, 1)
    # The plain tests spare most texts the cost of compiling the patterns.
    hints = (">:", ":\t", ":   ", "Disassembly")
    if any(hint in text for hint in hints) and (re.search(_OBJDUMP, text) or re.search(_GDB, text)):
        return "objdump"
    code = re.sub(_COMMENT, "", text) if "/" in text or "#" in text else text
    if suffix not in ASSEMBLY_SUFFIXES and re.search(_C, re.sub(r";[ \t]*\S.*", ";", code), re.MULTILINE):
        return "c"
    if "endp" in code.lower() and re.search(_MASM, code):
        message = "this is MASM syntax, which callframe does not read; assemble it and give the .obj file"
        raise CallframeError(message, name)
    return "nasm" if ".globl" not in code and re.search(_NASM, code) else "assembly"
