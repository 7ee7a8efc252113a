"""Chooses where a run begins."""

from __future__ import annotations

from callframe.errors import CallframeError
from callframe.machine.guest.image import LinkedImage, is_private
from callframe.machine.guest.literals import parse_call
from callframe.machine.guest.plan import Start

_PROCESS_ENTRIES = ("_start", "__start")
_MAINS = ("main", "_main", "start", "mainCRTStartup")
_MOST_NAMES = 12


def choose_start(image: LinkedImage, call: str | None, *, course: bool) -> tuple[Start, str]:
    """Also the first call as people read it."""
    if call is not None:
        name, arguments = parse_call(call)
        start = Start(function_address(image, name, "--call"), arguments)
        return start, f"{name}({', '.join(argument.text for argument in arguments)})"
    candidates = [image.find(name) for name in (*_PROCESS_ENTRIES, *_MAINS)]
    found = [named for named in candidates if named and image.is_code(named.address)]
    # As in the course simulators, a global main wins over the top of the text, which is named _start.
    entry = max(found, key=lambda named: named.symbol.exported, default=None)
    if entry:
        process = entry.symbol.name in _PROCESS_ENTRIES and not course and image.abi.system != "windows"
        return Start(entry.address, None, process), f"{image.plain_name(entry.symbol.name)}()"
    top = next((placed.start for placed in image.placed if placed.executable), None)
    if top is not None and (course or (image.units[0].source and top not in image.symbols)):
        return Start(top, None), f"{image.name_of(top)}()"
    names = _function_names(image)
    advice = f"name a function and its arguments, as in --call '{names[0]}(1)'" if names else "it has no code"
    raise CallframeError(f"there is no main or _start to run; {advice}", image.units[0].path)


def _function_names(image: LinkedImage) -> list[str]:
    code = [
        same[0]
        for address, same in image.symbols.items()
        if image.is_code(address) and not is_private(same[0])
    ]
    return [
        image.plain_name(named.symbol.name)
        for named in sorted(code, key=lambda named: not named.symbol.exported)
    ]


def function_address(image: LinkedImage, name: str, option: str) -> int:
    from difflib import get_close_matches

    found = image.find(name) or image.find(f"_{name}")
    if found and image.is_code(found.address):
        return found.address
    names = _function_names(image)
    if found:
        advice = "; that is data"
    elif any(name in line for lines in image.sources.values() for line in lines if "static" in line):
        advice = "; a static function may have been inlined, which '-- -O0' prevents"
    elif nearest := get_close_matches(name, names, n=1):
        advice = f"; did you mean '{nearest[0]}'?"
    else:
        advice = f"; the code has {', '.join(names)}" if 0 < len(names) <= _MOST_NAMES else ""
    raise CallframeError(f"{option}: no function is named '{name}'{advice}", image.units[0].path)
