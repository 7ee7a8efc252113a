"""A recorded command as words: its quoting, its response files and the launchers before it."""

from __future__ import annotations

import codecs
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from callframe.errors import CallframeError
from callframe.files import use

_LAUNCHERS = (
    r"s?ccache|distcc|pump|icecc|buildcache|cachepot|gomacc|env|time|nice|xcrun|wine(?:64)?|zig|cmake"
)
_WINDOWS_PROGRAM = r'(?i)(?:^|[\s"])[a-z]:[\\/]|\.exe\b|\\\w'
_WINDOWS_PIECE = re.compile(r'(\\*)("+)|\s+|[^\s"\\]+|\\+')
_DEEPEST = 8
_MOST_WORDS = 100_000
_RESPONSE_BYTES = 4 << 20


def is_for_windows(folder: str, arguments: Sequence[str] | str) -> bool:
    command = arguments if isinstance(arguments, str) else " ".join(arguments)
    programs = re.split(r"\s['\"]?[-/@]", command)[0]
    if os.name == "nt" or re.match(r"[A-Za-z]:[\\/]|\\\\", folder) or re.search(_WINDOWS_PROGRAM, programs):
        return not (os.name != "nt" and re.search(r"(?:^|\s)'[-/]", command))
    # A backslash before a letter has no use in a POSIX shell, and Microsoft's compiler is found by its name.
    return bool(re.search(r'(?i)(?:^|[\s/"-])cl(?:\.exe)?"?\s', command)) and not re.search(
        r"\s'[-/]", command
    )


def split(command: str, windows: bool) -> list[str]:
    # A pasted command may have non-breaking spaces before its flags, which would then be dropped unseen.
    command = re.sub("\xa0(?=[-/])", " ", command)
    return _split_as_windows(command) if windows else shlex.split(command)


def _split_as_windows(command: str) -> list[str]:
    """As Microsoft's C runtime does: a backslash is itself, except in a run that ends in a quote."""
    words: list[str] = []
    word: str | None = None
    quoted = False
    for piece in _WINDOWS_PIECE.finditer(command):
        if piece[2]:
            pairs, escaped = divmod(len(piece[1]), 2)
            word = (word or "") + "\\" * pairs + '"' * escaped
            quotes = len(piece[2]) - escaped
            while quotes:
                doubled = quoted and quotes > 1
                word += '"' * doubled
                quoted, quotes = quoted == doubled, quotes - 1 - doubled
        elif quoted or not piece[0].isspace():
            word = (word or "") + piece[0]
        elif word is not None:
            words.append(word)
            word = None
    return words if word is None else [*words, word]


def program_name(word: str) -> str:
    return re.split(r"[\\/]", word)[-1].lower().removesuffix(".exe")


def without_launchers(words: Sequence[str]) -> list[str]:
    """From the compiler on. distcc needs none to be named."""
    position = 0
    while position < len(words):
        word, before = words[position], program_name(words[position - 1]) if position else ""
        if (before, word) in (("xcrun", "-sdk"), ("xcrun", "--sdk"), ("nice", "-n")):
            position += 1
        elif not (
            re.fullmatch(_LAUNCHERS, program_name(word))
            or re.match(r"\w+=", word)
            or (before, word) == ("cmake", "-E")
        ):
            break
        position += 1
    rest = list(words[position:])
    return rest if rest and not rest[0].startswith("-") else ["cc", *rest]


def with_response_files(words: Sequence[str], path_of: Callable[[str], str], windows: bool) -> list[str]:
    room = _MOST_WORDS

    def expanded(some: Sequence[str], depth: int) -> Iterator[str]:
        nonlocal room
        rest = iter(some)
        for word in rest:
            room -= 1
            if room < 0 or depth > _DEEPEST:
                raise ValueError(
                    f"its response files pass the limit of {_DEEPEST} levels or {_MOST_WORDS:,} words"
                )
            if word == "-@":  # NASM's, with one option on each line.
                lines = _read(path_of(next(rest, ""))).splitlines()
                yield from expanded(
                    [part for line in lines for part in _nasm_option(line.strip())], depth + 1
                )
            # CMake writes the map of C++ modules only during the build.
            elif word.startswith("@") and (not word.endswith(".modmap") or os.path.isfile(path_of(word[1:]))):
                yield from expanded(split(_read(path_of(word[1:])), windows), depth + 1)
            else:
                yield word

    return list(expanded(words, 0))


def _nasm_option(line: str) -> list[str]:
    return line.split(maxsplit=1) if re.match(r"(?:-\w|--[\w-]+)\s", line) else [line] * bool(line)


def _read(path: str) -> str:
    use(path)
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise CallframeError("cannot read this response file: it is not a regular file", path)
        with open(path, "rb") as file:
            data = file.read(_RESPONSE_BYTES + 1)
    except OSError as error:
        raise CallframeError(f"cannot read this response file: {error.strerror}", path) from error
    if len(data) > _RESPONSE_BYTES:
        raise CallframeError(
            f"this response file is larger than the limit of {_RESPONSE_BYTES >> 20} MiB", path
        )
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", "replace").replace("\0", " ")
