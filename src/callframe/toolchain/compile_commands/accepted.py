"""Asks the compiler that will run which of another compiler's flags it takes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from callframe.toolchain import tools

_IN_DOUBT = re.compile(r"-[mf]|-Wa,-m|-std=|-O[^0-3s]")
_UNIVERSAL = re.compile(
    r"-f(?:no-)?(?:omit-frame-pointer|visibility=\w+|(?:function|data)-sections)|-std=(?:c|gnu)(?:99|11)"
)
_IGNORED = r"(?:not supported|unused|ignor|unknown|unrecognized|deprecated)"


def as_accepted(flags: Sequence[str], command: Sequence[str], language: str) -> tuple[list[str], list[str]]:
    """The flags that `command` takes, respelled where that helps, and those that it refuses or ignores."""
    doubtful = tuple(each for each in flags if _IN_DOUBT.match(each) and not _UNIVERSAL.fullmatch(each))
    start = (*(each for each in command if each != "-Qunused-arguments"), "-x", language)
    spellings = _spellings(start, doubtful) if doubtful else {}
    taken = [spellings.get(each, each) for each in flags]
    return [each for each in taken if each], [each for each in doubtful if spellings.get(each) == ""]


@cache
def _spellings(start: tuple[str, ...], flags: tuple[str, ...]) -> dict[str, str]:
    """What stands for each flag that is not taken as it is: another, or nothing."""
    if not (objection := _objection(start, flags)) or _objection(start, ()):
        return {}
    named = [each for each in flags if _is_named(each, objection)]
    kept = [each for each in flags if each not in named]
    if not named or _objection(start, kept):
        named, kept = list(flags), []
    # One may need another, as a float ABI needs a processor that has the registers.
    result: dict[str, str] = {}
    for flag in sorted(named, key=lambda each: not each.startswith(("-march", "-mcpu"))):
        tried = (each for each in (flag, _in_clang(flag)) if each and not _objection(start, [*kept, each]))
        result[flag] = next(tried, "")
        kept += [result[flag]] * bool(result[flag])
    return result


def _is_named(flag: str, messages: str) -> bool:
    return flag.removeprefix("-Wa,").partition("=")[0] in messages


def _objection(start: Sequence[str], flags: Sequence[str]) -> str:
    built = tools.build_object([*start, *flags, "-c", "-"], start[0], piped=False)
    return (built.messages or "failed") if built.status or re.search(_IGNORED, built.messages) else ""


def _in_clang(flag: str) -> str | None:
    if found := re.fullmatch(r"-mpreferred-stack-boundary=(\d)", flag):
        return f"-mstack-alignment={1 << int(found[1])}"
    return flag.removeprefix("-Wa,") if flag.startswith("-Wa,-m") else None
