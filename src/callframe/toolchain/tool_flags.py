"""Sorts one list of flags among the tools, so that it can serve sources in several languages.

A flag that neither tool is known to take goes to both, so that a misspelled one is an error.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal

Tool = Literal["nasm", "compiler", "both"]

_FORMAT = r"(?:elfx?|win|macho)(?:32|64)?|bin|coff|obj|aoutb?"
_NASM_FILE = r"(?i).*\.(?:n?asm|inc|mac)"
_NASM_WITH_VALUE = re.compile(r"-[fFiupd]|--(?:[gl]?(?:pre|post|suf)fix|before|pragma|limit-[\w-]+)")
_NASM = re.compile(
    rf"-f(?:{_FORMAT})|-F(?:dwarf|cv8|stabs)|-g(?:cv8)|-O[xv]|-w[-+].+|-[Pp].+\.\w+|-X(?:gnu|vc)|-t"
    r"|-d(?!ump|ead_strip|ynamic|ependency|[A-Z]$)\w.*|-u(?!ndef$)\w+"
    r"|-i(?!nclude|macros|system|quote|dirafter|sysroot|prefix|withprefix|framework|ntegrated).+"
    r"|-i(?:nclude|system)\w*/|--(?:[gl]?(?:pre|post|suf)fix|before|pragma|limit-[\w-]+)=.*"
    r"|--(?:no-line|reproducible|keep-all)"
)
_COMPILER_WITH_VALUE = re.compile(
    r"-(?:include|imacros|isystem|iquote|idirafter|isysroot|target|arch|mllvm|x|X[a-z]+)|--(?:sysroot|param)"
)
_COMPILER = re.compile(
    r"-[fmWgRxiLl].*|-O(?:[sgz]|fast)?|--?std=.+|-(?:ansi|pedantic.*|pthread|pipe|pg|undef|nostd.+|w|c|static)"
    r"|--(?:target|sysroot|param|specs|include|imacros)=.+|-specs=.+|-stdlib=.+"
)


def flags_for(language: str, flags: Sequence[str]) -> tuple[str, ...]:
    """Those that are for the tool that builds `language`: `nasm`, `c`, `c++`, or GNU assembly."""
    other = "compiler" if language == "nasm" else "nasm"
    kept = [group for tool, group in _sorted(flags) if tool != other]
    words = (word for group in kept if not _is_other_standard(group[0], language) for word in group)
    # Clang knows only this one of GNU's spellings.
    return tuple(
        re.sub(r",--?defsym[,=]", ",-defsym,", word) if word[:4] == "-Wa," else word for word in words
    )


def _is_other_standard(flag: str, language: str) -> bool:
    return flag.startswith(("-std=", "--std=")) and ("++" in flag) != (language == "c++")


def _sorted(flags: Sequence[str]) -> Iterator[tuple[Tool, Sequence[str]]]:
    """Each flag with its value."""
    position = 0
    while position < len(flags):
        pair = flags[position : position + 2]
        tool, length = _tool_of(pair[0], pair[1] if len(pair) > 1 else "")
        yield tool, pair[:length]
        position += length


def _tool_of(flag: str, following: str) -> tuple[Tool, int]:
    if flag in ("-I", "-D", "-U"):
        return "both", 2
    if flag == "--include":
        return "nasm" if re.fullmatch(_NASM_FILE, following) else "compiler", 2
    if flag.startswith("--include=") and re.fullmatch(_NASM_FILE, flag):
        return "nasm", 1
    if flag == "-P":
        return ("nasm", 2) if following and following[0] != "-" else ("compiler", 1)
    if _NASM_WITH_VALUE.fullmatch(flag):
        return "nasm", 2
    if _COMPILER_WITH_VALUE.fullmatch(flag):
        return "compiler", 2
    if _NASM.fullmatch(flag):
        return "nasm", 1
    return "compiler" if _COMPILER.fullmatch(flag) else "both", 1
