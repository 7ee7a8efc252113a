"""Sorts the flags of GCC, Clang and GNU as into those that are taken, harmless or left out.

Only known flags are taken, since others may write files or load plug-ins.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from callframe.toolchain.compile_commands.database import Entry

# Only what shapes the code: the rest writes files, loads plug-ins or is about warnings.
SHAPING_FLAG = re.compile(
    r"-O\w*|-std=.+|-ansi|-pthread|--target=.+|-m(?!llvm)[\w.=+,-]+"
    r"|-f(?:no-)?(?:omit-frame-pointer|pi[ce]|PI[CE]|plt|stack-(?:protector[\w-]*|clash-protection)|common"
    r"|cf-protection(?:=\w+)?|(?:asynchronous-)?unwind-tables|exceptions|rtti|builtin[\w-]*|freestanding"
    r"|(?:function|data)-sections|short-(?:enums|wchar)|(?:un)?signed-char|inline(?:-functions)?|wrapv"
    r"|optimize-sibling-calls|jump-tables|strict-aliasing|fast-math|math-errno|unroll-loops|ms-extensions"
    r"|pack-struct(?:=\d+)?|visibility=\w+|fixed-\w+|gnu89-inline|semantic-interposition|tree-vectorize)"
)
_ALSO_SHAPING = re.compile(
    r"-undef|-trigraphs|-f(?:no-)?(?:sanitize=shadow-call-stack|(?:reg|pcc)-struct-return|call-(?:used|saved)-\w+"
    r"|(?:un)?signed-bitfields|short-double|single-precision-constant|leading-underscore|split-stack|stack-check"
    r"|zero-call-used-regs=[\w-]+|trivial-auto-var-init=\w+|patchable-function-entry=[\d,]+|trapv|hosted"
    r"|strict-(?:overflow|enums|flex-arrays=\d)|delete-null-pointer-checks|align-\w+(?:=[\d:]+)?|permissive"
    r"|visibility-inlines-hidden|threadsafe-statics|use-cxa-atexit|sized-deallocation|char8_t|coroutines|asm"
    r"|non-call-exceptions|tls-model=[\w-]+|fp-contract=\w+|(?:finite-math-only|(?:trapping|rounding)-math)"
    r"|(?:slp-)?vectorize|instrument-functions|openmp(?:-simd)?|declspec|ms-compatibility|blocks|[rw][ow]pi"
    r"|(?:constexpr|template)-[\w-]+=\d+|dollars-in-identifiers|zero-initialized-in-bss|(?:exec|input)-charset=.+)"
)
_INERT = re.compile(
    r"-W(?![ap],).*|-g.*|-M[MDPG]?D?|-M[FTQJ].+|-o.+|-[lLT].+|--(?:verbose|)|-save-temps.*|-Q\w+(?:-\w+)?"
    r"|-(?:[cSwvHs]|pipe|pedantic.*|shared|static.*|rdynamic|(?:no-)?pie|no-canonical-prefixes|nostartfiles)"
    r"|-(?:nostdlib|nodefaultlibs|nostdinc(?:\+\+)?)"
    r"|-f(?:no-)?(?:diagnostics-.*|color-diagnostics|ansi-escape-codes|message-length=\d+|max-errors=\d+"
    r"|error-limit=\d+|stack-usage|callgraph-info.*|dump-.*|opt-info.*|time-.*|debug-.*|(?:file|macro)-prefix-map=.*"
    r"|use-ld=.*|ident|verbose-asm|record-gcc-switches|var-tracking.*|show-column|pch-.*|deps-.*|module-mapper=.*"
    r"|canonical-system-headers|random-seed=.*|integrated-as|analyzer)|-fno-(?:lto|sanitize.*)"
)
_INERT_WITH_VALUE = (
    "-o",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-Xlinker",
    "-T",
    "-L",
    "-l",
    "-u",
    "-z",
    "--serialize-diagnostics",
    "-dumpbase",
    "-dumpdir",
)
_OTHERS_WITH_VALUE = (
    "-mllvm",
    "--param",
    "-B",
    "-specs",
    "--specs",
    "-wrapper",
    "-iprefix",
    "-iwithprefix",
    "-include-pch",
)
_INERT_TO_AS = re.compile(
    r"--(?:no)?execstack|--?g.*|-a[a-z]*(?:=.*)?|--(?:no-|fatal-)?warn.*|-W|--(?:no)?compress-debug.*|-mbig-obj"
)
_FOLDERS = ("-isystem", "-iquote", "-idirafter", "-I")
_FORCED = ("-include", "-imacros")
_WITH_VALUE = (*_FOLDERS, *_FORCED, "-isysroot", "--sysroot", "--target", "-arch", "-D", "-U", "-x")
_LONG_NAMES = {
    "--include": "-include",
    "--imacros": "-imacros",
    "--include-directory": "-I",
    "--include-directory-after": "-idirafter",
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--language": "-x",
    "-target": "--target",
}


@dataclass
class Sorted:
    taken: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Those that may change the code."""
    language: str | None = None
    """As `-x` names it."""


def sort_flags(words: Sequence[str], entry: Entry, own_headers: bool) -> Sorted:
    """`own_headers` is for a compiler that looks for the C library where it is told to."""
    result = Sorted()
    forced: list[tuple[str, str]] = []
    folders = [entry.folder]
    for option, value in _options(list(_unwrapped(words)), entry):
        if value is None:
            if SHAPING_FLAG.fullmatch(option) or _ALSO_SHAPING.fullmatch(option):
                result.taken.append(option)
            elif not _INERT.fullmatch(option):
                result.left_out.append(option)
        elif option in _FOLDERS:
            folders.append(entry.path(value))
            result.taken += [option + folders[-1]] if option == "-I" else [option, folders[-1]]
        elif option in _FORCED:
            forced.append((option, value.replace("\\", "/") if entry.windows else value))
        elif option in ("-D", "-U"):
            result.taken.append(option + value)
        elif option in ("--target", "-arch"):
            result.taken.append(f"--target={value}" + "-apple-macos" * (option == "-arch"))
        elif option == "-x":
            result.language = value
        elif option == "-Wa":
            _sort_for_assembler(value.split(","), entry, result)
        elif option in ("--sysroot", "-isysroot") and own_headers:
            result.taken += [option, entry.path(value)]
        # Beside a precompiled header, CMake names the header itself.
        elif option not in _INERT_WITH_VALUE and not (option == "-include-pch" and "-include" in words):
            result.left_out.append(f"{option} {value}")
    for option, file in forced:
        # The compiler looks where it runs, and then along the include path.
        paths = (
            os.path.normpath(os.path.join(each, file)) for each in (*folders, os.path.dirname(entry.source))
        )
        result.taken += [option, next(filter(os.path.isfile, paths), file)]
    return result


def _unwrapped(words: Sequence[str]) -> Iterator[str]:
    """What is passed through to a later stage, as that stage gets it. The assembler's flags come last."""
    for_assembler = []
    rest = iter(words)
    for word in rest:
        if word in ("-Xclang", "-Xpreprocessor"):
            yield next(rest, "")
        elif word.startswith("-Xclang="):
            yield word.partition("=")[2]
        elif word.startswith("-Wp,"):
            yield from re.sub(r",-MM?D,[^,]*", "", word).split(",")[1:]
        elif word == "-Xassembler" or word.startswith("-Wa,"):
            for_assembler.append(word[4:] if word[1] == "W" else next(rest, ""))
        else:
            yield word
    if for_assembler:
        yield from ("-Wa", ",".join(for_assembler))


def _options(words: Sequence[str], entry: Entry) -> Iterator[tuple[str, str | None]]:
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if name in _LONG_NAMES or name in ("--sysroot", "--target"):
            yield _LONG_NAMES.get(name, name), value if equals else next(rest, "")
        elif word in (*_INERT_WITH_VALUE, *_OTHERS_WITH_VALUE, "-Wa"):
            yield word, next(rest, "")
        elif option := next((each for each in _WITH_VALUE if word.startswith(each)), None):
            yield option, word.removeprefix(option) or next(rest, "")
        elif word and not entry.is_source(word):
            yield word.removeprefix("-") if word.startswith("--std=") else word, None


def _sort_for_assembler(words: Sequence[str], entry: Entry, result: Sorted) -> None:
    rest = iter(words)
    for word in rest:
        if found := re.fullmatch(r"--?defsym(?:=(.+))?", word):
            result.taken.append(f"-Wa,-defsym,{found[1] or next(rest, '')}")
        elif word.startswith("-I"):
            result.taken.append(f"-Wa,-I{entry.path(word[2:] or next(rest, ''))}")
        elif word in ("--32", "--64"):
            result.taken.append(f"-m{word[2:]}")
        elif word in ("-o", "--MD"):
            next(rest, None)
        elif not word or _INERT_TO_AS.fullmatch(word) or entry.is_source(word):
            pass
        elif re.fullmatch(r"-m[\w.=+-]+", word):
            result.taken.append(f"-Wa,{word}")
        else:
            result.left_out.append(f"-Wa,{word}")
