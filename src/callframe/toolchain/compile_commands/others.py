"""The flags of Microsoft's compiler, as GCC spells them, and those of NASM."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from callframe.toolchain.compile_commands.database import Entry
from callframe.toolchain.compile_commands.gcc import Sorted

_MSVC_WITH_VALUE = {
    "D": "-D",
    "U": "-U",
    "I": "-I",
    "FI": "-include",
    "external:I": "-isystem",
    "imsvc": "-isystem",
}
_MSVC = {
    "Od": "-O0",
    "O1": "-Os",
    "O2": "-O2",
    "Ox": "-O2",
    "Ob0": "-fno-inline",
    "Oi-": "-fno-builtin",
    "Oy": "-fomit-frame-pointer",
    "Oy-": "-fno-omit-frame-pointer",
    "MT": "-D_MT",
    "MTd": "-D_MT -D_DEBUG",
    "MD": "-D_MT -D_DLL",
    "MDd": "-D_MT -D_DLL -D_DEBUG",
    "J": "-funsigned-char",
    "Gz": "-mrtd",
    "GS": "-fstack-protector-strong",
    "GS-": "-fno-stack-protector",
    "GR": "-frtti",
    "GR-": "-fno-rtti",
    "Gy": "-ffunction-sections",
    "Gw": "-fdata-sections",
    "EHsc": "-fexceptions",
    "EHs": "-fexceptions",
    "TP": "-xc++",
    "TC": "-xc",
    "Zp": "-fpack-struct=1",
    "fp:fast": "-ffast-math",
    "std:c++latest": "-std=c++2c",
    "std:clatest": "-std=c2x",
    "arch:AVX512": "-mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl",
}
_INERT_TO_MSVC = re.compile(
    r"nologo|c|F[ADRademoprs].*|F[CS]|Z[7iIl]|Zf|W\w*-?|w[\deod]\d*|w|showIncludes.*|utf-8|permissive-|bigobj|MP\d*"
    r"|Gd|Gm-|Ob[12]|O[it]|fp:precise|Zc:(?:inline|forScope|wchar_t)|(?:diagnostics|errorReport|external):.*"
    r"|analyze.*|sourceDependencies.*|Y[cu].*|Brepro"
)
_NASM_WITH_VALUE = (
    r"-[DdUuIiPpfFoOlZXwW]|-M[FTQD]|--(?:include|[gl]?(?:pre|post|suf)fix|before|pragma|limit-[\w-]+)"
)
_INERT_TO_NASM = r"-[FolZXwWgLMs].*|--(?:reproducible|keep-all)"


def from_msvc(words: Sequence[str], entry: Entry) -> Iterator[str]:
    """A flag with no counterpart stays, with `/`, so that it is not taken for GCC's of the same name."""
    rest = iter(words)
    for word in rest:
        name = word[1:]
        if word == "--" or entry.is_source(word):
            continue
        if name == "link":
            return
        if word[:1] not in "-/" or re.match(r"-(?:-|[fmW][a-z\d]\w|g[a-z]*$)", word):  # clang-cl takes these.
            yield word
        elif word in ("-Xclang", "-target", "-mllvm"):
            yield from (word, next(rest, ""))
        elif name.startswith("clang:"):
            yield name.removeprefix("clang:")
        elif option := next((each for each in _MSVC_WITH_VALUE if name.startswith(each)), None):
            value = name.removeprefix(option) or next(rest, "")
            yield from (
                _MSVC_WITH_VALUE[option],
                re.sub(r"^(\w+)#", r"\1=", value) if option == "D" else value,
            )
        elif name in _MSVC:
            yield from _MSVC[name].split()
        elif name.startswith(("Tc", "Tp")):
            yield "-xc++" if name[1] == "p" else "-xc"
        elif found := re.fullmatch(r"std:(.+)|Zp(\d+)|arch:(AVX2?|SSE2?)", name):
            yield ("-std=", "-fpack-struct=", "-m")[(found.lastindex or 1) - 1] + found[
                found.lastindex or 1
            ].lower()
        elif not _INERT_TO_MSVC.fullmatch(name):
            yield f"/{name}"


def sort_nasm_flags(words: Sequence[str], entry: Entry) -> Sorted:
    result = Sorted(language="nasm")
    # It looks for a file where it runs, and then along the include path.
    result.taken.append(f"-I{entry.path('.')}/")
    position = 0
    while position < len(words):
        word, following = words[position], "".join(words[position + 1 : position + 2])
        position += 1
        if entry.is_source(word):
            continue
        found = re.match(_NASM_WITH_VALUE, word)
        option, value = (found[0], word[found.end() :]) if found else (word, "")
        if found and not value and option != "-O" and not (option == "-MD" and following.startswith("-")):
            value, position = following, position + 1
        value = value.removeprefix("=") if option.startswith("--") else value
        if option in ("-I", "-i"):
            result.taken.append(f"-I{entry.path(value)}/")
        elif option in ("-P", "-p", "--include"):
            result.taken.append("-P" + (value.replace("\\", "/") if entry.windows else value))
        elif option in ("-D", "-d", "-U", "-u", "-f", "-O", "-t"):
            result.taken.append((option.upper() if option in ("-d", "-u") else option) + value)
        elif found and option.startswith("--"):
            result.taken += [option, value]
        elif not re.fullmatch(_INERT_TO_NASM, option):
            result.left_out.append(word)
    return result
