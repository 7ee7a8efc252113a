"""Makes the familiar names in a pasted prototype known, so that it needs no `#include`."""

from __future__ import annotations

import re
from collections.abc import Collection

from callframe.abi import Abi

_HEADERS = {
    "stddef.h": r"size_t|ptrdiff_t|wchar_t|max_align_t|offsetof",
    "stdint.h": r"u?int(_least|_fast)?(8|16|32|64|ptr|max)_t",
    "stdarg.h": r"va_list",
    "stdio.h": r"FILE|fpos_t",
    "stdlib.h": r"l{0,2}div_t",
    "inttypes.h": r"imaxdiv_t",
    "setjmp.h": r"(sig)?jmp_buf",
    "signal.h": r"sig_atomic_t|sigset_t|siginfo_t|sigval",
    "stdatomic.h": r"atomic_\w+|memory_order",
    "time.h": r"time_t|clock_t|clockid_t|timespec|tm",
    "sys/time.h": r"timeval",
    "uchar.h": r"char(16|32)_t",
    "wchar.h": r"wint_t|mbstate_t",
    "sys/types.h": r"(ssize|off|off64|pid|mode|dev|ino|uid|gid|pthread\w*)_t|u_(char|short|int|long)",
    "sys/socket.h": r"socklen_t",
}
_MACROS = {
    "bool": "_Bool",
    "complex": "_Complex",
    "alignas": "_Alignas",
    "noreturn": "_Noreturn",
    "__int8": "char",
    "__int16": "short",
    "__int32": "int",
    "__int64": "long long",
}
_WINDOWS_NAME = re.compile(r"[A-Z][A-Z0-9_]{2,}")
_COMMENT_OR_STRING = re.compile(r'//.*|/\*(?s:.*?)\*/|"(?:[^"\\\n]|\\.)*"')
_HIDDEN = "__callframe_"


def names_in(text: str) -> set[str]:
    """The identifiers outside comments and strings, but for macros' names that mean something else here."""
    code = _COMMENT_OR_STRING.sub(" ", text)
    names = set(re.findall(r"[A-Za-z_]\w*", code))
    if re.search(r"[(\[,:]\s*noreturn\b", code):
        names.discard("noreturn")
    if not re.search(r"\b(float|double)\s+complex\b|\bcomplex\s+(float|double|long)\b", code):
        names.discard("complex")
    if re.search(r"\bbool\s*;", code):
        names.discard("bool")
    return names


def may_need_windows(names: Collection[str], abi: Abi) -> bool:
    return abi.system == "windows" and any(map(_WINDOWS_NAME.fullmatch, names))


def _macro(name: str) -> str:
    return f"#ifndef {name}\n#define {name} {_MACROS[name]}\n#endif"


def keywords(names: Collection[str]) -> str:
    """Without their macros, `double complex` and `unsigned __int64` would pass as a type and a name."""
    return "".join(
        f"{_macro(name)}\n" for name in _MACROS if name in names and name.startswith(("complex", "__int"))
    )


def prelude(names: Collection[str], abi: Abi, hidden: Collection[str], *, windows: bool = False) -> str:
    """What declares those of `names` that are standard, but for the `hidden`, which the user declares."""
    wanted = sorted(set(names) - set(hidden))
    headers = [name for name, known in _HEADERS.items() if any(re.fullmatch(known, word) for word in wanted)]
    lines = [f"#define {name} {_HIDDEN}{name}" for name in hidden]
    lines += [f"#if __has_include(<{name}>)\n#include <{name}>\n#endif" for name in headers]
    lines += ["#include <windows.h>"] * windows
    lines += [f"#undef {name}" for name in hidden]
    for name in wanted:
        if name in _MACROS:
            lines.append(_macro(name))
        elif name in abi.builtin_types:
            lines.append(f"typedef {abi.builtin_types[name]} {name};")
    return "".join(f"{line}\n" for line in lines)
