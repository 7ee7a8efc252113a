"""Chooses where a run begins."""

from __future__ import annotations

from callframe.errors import CallframeError
from callframe.machine.guest.image import LinkedImage, Named, is_private
from callframe.machine.guest.literals import parse_call
from callframe.machine.guest.plan import Start
from callframe.machine.guest.simulator import Simulator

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
    if course and image.simulator and (own := _as_simulator(image, image.simulator, entry)):
        return own, f"{image.name_of(own.address)}()"
    if entry:
        may_be_implied = course and image.simulator is not None and not entry.symbol.exported
        process = (
            entry.symbol.name in _PROCESS_ENTRIES and not may_be_implied and image.abi.system != "windows"
        )
        return Start(entry.address, None, process), f"{image.plain_name(entry.symbol.name)}()"
    top = next((placed.start for placed in image.placed if placed.executable), None)
    if top is not None and (course or (image.units[0].source and top not in image.symbols)):
        return Start(top, None), f"{image.name_of(top)}()"
    names = _function_names(image)
    advice = f"name a function and its arguments, as in --call '{names[0]}(1)'" if names else "it has no code"
    raise CallframeError(f"there is no main or _start to run; {advice}", image.units[0].path)


def _as_simulator(image: LinkedImage, simulator: Simulator, entry: Named | None) -> Start | None:
    """None where the usual choice holds. `entry` is that choice."""
    if entry and not (entry.unit.source and entry.unit.source.language == "assembly"):
        return None
    if simulator.name is None and (entry is None or entry.symbol.exported):
        return None
    # With no simulator named, the order of the files says nothing.
    code = (each for each in image.placed if each.executable)
    top = next((each.start for each in code if simulator.name or (entry and each.unit is entry.unit)), None)
    main = image.find("main")
    if top is None:
        return None
    if main is None or not image.is_code(main.address):
        return Start(top, None, process=True) if simulator.name else None
    # Code with no name above main is dead unless the program starts there, as RARS does by default.
    opens_unnamed = image.name_of(top) in _PROCESS_ENTRIES and not simulator.calls_main
    if main.symbol.exported and simulator.starts_at_main and not opens_unnamed:
        setting = (
            f"started at main, as {simulator.title} does only with its setting to start at a global main"
        )
        note = setting if main.address != top and not simulator.calls_main else ""
        return Start(main.address, None, process=not simulator.calls_main, note=note)
    if top == main.address or image.name_of(top) in _PROCESS_ENTRIES:
        return Start(top, None, process=simulator.name is not None)
    # A simulator that does not call main starts there only with a setting, if at all.
    other = "declare it with .globl" if simulator.calls_main else "begin the code with a jump to main"
    cure = f"move main to the top, or {other}"
    note = f"started at the top of the code, in {image.name_of(top)}, as {simulator.title} does; {cure}"
    return Start(top, None, process=True, note=note, passed_over=main.address)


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
