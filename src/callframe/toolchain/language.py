"""Tells which language a source is in."""

from __future__ import annotations

import os
import re

from callframe.arch import ARCHITECTURES
from callframe.errors import CallframeError
from callframe.toolchain.cpus import dialect_of
from callframe.toolchain.dialect import Dialect
from callframe.toolchain.options import ASSEMBLY_SUFFIXES, C_SUFFIXES, CPP_SUFFIXES
from callframe.toolchain.rewrite import otool
from callframe.wording import unknown

_GDB = r"(?m)^(?:[=-]>)?[ \t]*0x[0-9a-f]+ <[^\n+]*\+\d+>:"
_OBJDUMP = (
    r"(?m)^[0-9a-f]{4,16} <.+>:[ \t]*$|^Disassembly of section \S+:$|\(__TEXT,__text\) section$"
    # `1:  add  a0, a0, a1` and `a:  dd  table` are no address and encoding.
    r"|^[ \t]*[0-9a-f]+:[ \t]+(?!(?:d[bd]|fadd)  )(?:[0-9a-f]{2}){1,4}(?: [0-9a-f]{2})* {2,}\t?[a-z]"
)
_SCRIPT = r"#![ \t]*/(?:\S*/)?(?:env[ \t]+(?:-\S+[ \t]+)*)?(\S+)"
# In AVX-512, a mask or a broadcast in braces may follow a bracket.
_C = (
    r"\)\s*\{(?!%?k\d\}|1to\d)"
    r"|^[ \t]*(?:extern )?(?:typedef|struct|static|int|void|char|long|unsigned)[ \t*]+[A-Za-z_].*[;{][ \t]*$"
)
_COMMENT = r"(?s:/\*.*?(?:\*/|\Z))|//.*|#.*"


def language_of(text: str, name: str, stated: str | None) -> str:
    """`assembly`, `c`, `c++`, `objdump`, or the `other_language` of an architecture."""
    suffix = os.path.splitext(name)[1].lower()
    if stated is None and suffix in C_SUFFIXES:
        return "c++" if name.endswith(CPP_SUFFIXES) or suffix in CPP_SUFFIXES else "c"
    others = other_languages()
    if stated is not None:
        known = ("assembly", "c", "c++", *others)
        language = "assembly" if stated.lower() == "asm" else stated.lower()
        if language not in known:
            raise CallframeError(unknown("language", stated, known))
        return "c++" if language == "c" and name.endswith(CPP_SUFFIXES) else language
    if suffix[1:] in others:
        return suffix[1:]
    if suffix not in ASSEMBLY_SUFFIXES and (script := re.match(_SCRIPT, text)):
        message = (
            f"this is a script for {script[1]}, not assembly or C; if it writes assembly, give its output"
        )
        raise CallframeError(message, name, 1)
    # The plain tests spare most texts the cost of compiling the patterns.
    hints = (">:", ":\t", ":   ", "Disassembly", ") section")
    if any(hint in text for hint in hints) and (re.search(_OBJDUMP, text) or re.search(_GDB, text)):
        return "objdump"
    code = re.sub(_COMMENT, "", text) if "/" in text or "#" in text else text
    if "\n0" in code and re.search(otool.ROW, code):
        return "objdump"
    if suffix not in ASSEMBLY_SUFFIXES and re.search(_C, re.sub(r";[ \t]*\S.*", ";", code), re.MULTILINE):
        return "c"
    return next((each for each in others if others[each].is_other_language(code, name)), "assembly")


def other_languages() -> dict[str, Dialect]:
    return {each.other_language: dialect_of(each.cpus[0]) for each in ARCHITECTURES if each.other_language}
