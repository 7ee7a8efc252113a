"""`callframe.run`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from io import BufferedIOBase
from typing import TYPE_CHECKING, Literal, Unpack

from callframe.abi import find_abi, label_of
from callframe.api.options import Options, Setup, StrPath, prepare, require_syntax, strings
from callframe.errors import CallframeError, FileError
from callframe.inputs import open_program, program_from_text
from callframe.load.program import Program, Source
from callframe.machine import limits
from callframe.machine.guest.console import Keyboard
from callframe.machine.limits import Limits, byte_count
from callframe.machine.model import Run
from callframe.toolchain.companions import Companions
from callframe.wording import unknown

if TYPE_CHECKING:
    from callframe.machine.engine import Machine
    from callframe.machine.guest.functions import Declarations
    from callframe.machine.observe.layouts import FrameFinder
    from callframe.machine.observe.walkers import Method

BACKTRACES = ("calls", "frame-pointer", "unwind", "all")
_DEFAULT = Limits()
_LEAST_STACK = 16


def run(
    paths: StrPath | Iterable[StrPath] = (),
    call: str | None = None,
    *,
    text: str | None = None,
    prototype: str | None = None,
    args: Iterable[str] = (),
    stdin: str | bytes | BufferedIOBase = b"",
    files: Mapping[str, bytes | str] | None = None,
    stack_size: int | str = _DEFAULT.stack,
    guard_size: int | str = _DEFAULT.guard,
    heap_size: int | str = _DEFAULT.heap,
    max_steps: int = _DEFAULT.steps,
    max_output: int | str = _DEFAULT.output,
    max_trace: int = _DEFAULT.trace,
    ignore: Iterable[str] = (),
    trace: bool = False,
    backtrace: str | Iterable[str] = (),
    backtrace_at: str | None = None,
    record: bool = False,
    record_from: int | None = None,
    at: str | int | None = None,
    syntax: Literal["att", "intel"] | None = None,
    echo: Callable[[int, bytes], None] | None = None,
    **options: Unpack[Options],
) -> Run:
    """Run code in an emulator, checking the calling convention at every call and return.

    `paths` are sources and objects, which are linked together; `text` is source given directly. `call` is
    such as `fact(5)`; without it, the whole program runs. `echo` is given the number of a stream and each
    piece that the program prints to it. `files` are all that it can open, by name; they are
    kept in memory, and `Run.files` has them as it left them. The other keywords are the options of
    `callframe run`.

    Whatever the program does wrong is an outcome. CallframeError means that it could not be run.
    """
    require_emulator()
    from callframe.machine.call.start import choose_start
    from callframe.machine.guest.plan import RunPlan
    from callframe.machine.link import link
    from callframe.machine.part import emulation_for
    from callframe.machine.session import Views, execute

    require_syntax(syntax)
    bounds = Limits(
        stack=byte_count(stack_size, "--stack-size", _LEAST_STACK, limits.MOST_STACK),
        heap=byte_count(heap_size, "--heap-size", 4 * limits.KIB, limits.MOST_HEAP),
        steps=_count(max_steps, "--max-steps", 10**15),
        output=byte_count(max_output, "--max-output", 0, limits.MOST_OUTPUT),
        trace=_count(max_trace, "--max-trace", limits.MOST_TRACE),
        guard=byte_count(guard_size, "--guard-size", _LEAST_STACK, limits.MOST_STACK),
    )
    setup, methods = prepare(options), strings(backtrace)
    walks, rules = _walks(methods), live_rules(setup.configuration.ignore, strings(ignore))
    if setup.build.abi:
        emulation_for(find_abi(setup.build.abi))  # Nothing is built for a CPU that cannot be run.
    given = strings(paths)
    companions = Companions(given, text, whole=call is None)
    setup = setup._replace(build=replace(setup.build, companions=companions, to_run=True))
    watched = trace or record
    if watched:
        setup = setup._replace(build=replace(setup.build, optimization="-O0"))
    units = _programs(given, text, setup)
    sources = [unit.source for unit in units if unit.source]
    profile = setup.configuration.profile or ("course" if any(each.course for each in sources) else "default")
    image = link(units, setup.build.simulator)
    start, spelled = choose_start(image, call, course=profile == "course")
    plan = RunPlan(
        image=image,
        start=start,
        declarations=_declarations(units, setup, prototype),
        limits=bounds,
        keyboard=_keyboard(stdin),
        command_line=(os.path.basename(units[0].path), *strings(args)),
        rules=rules,
        course=profile == "course",
        entry_alignment=max(setup.configuration.entry_alignment or 0, 16),
        intel=(syntax or next((each.syntax for each in sources if each.syntax), None)) == "intel",
        files={
            name: each.encode() if isinstance(each, str) else each for name, each in (files or {}).items()
        },
    )
    finder = _frame_finder(setup) if record else None
    views = Views(
        trace, bool(methods), walks, backtrace_at, finder, record_from and max(record_from, 0), echo
    )
    if at is None:
        result = execute(plan, spelled, views)
    else:
        from callframe.machine.observe.moment import snapshot

        machines: list[Machine] = []
        result = execute(plan, spelled, views._replace(watch=machines.append))
        taken = snapshot(machines[0].guest, result, str(at).strip(), _frame_finder(setup))
        result = replace(result, snapshot=taken)
    assumed = dict.fromkeys(note for unit in units for note in unit.notes)
    levels = dict.fromkeys(_optimization_note(each) for each in sources if watched and each.language == "c")
    return replace(result, notes=(*assumed, *filter(None, levels), *result.notes))


def _optimization_note(source: Source) -> str | None:
    levels = [flag for flag in source.flags if flag.startswith("-O")]
    if not levels:
        return (
            "C is built with -O0 here, to show every local and call; '-- -O2' gives the code of a plain run"
        )
    if levels[-1] == "-O0":
        return None
    return f"with {levels[-1]}, locals in registers and inlined calls are not shown; '-- -O0' shows them"


def require_emulator(command: str = "run") -> None:
    if find_spec("unicorn") is None:
        raise CallframeError(
            f'{command} needs the Unicorn emulator; install it with: pip install "unicorn>=2.1,<2.2"'
        )


def _count(given: int, option: str, most: int) -> int:
    if not 1 <= given <= most:
        raise CallframeError(f"{option} must be between 1 and {most:,}")
    return given


def _walks(methods: Sequence[str]) -> list[Method]:
    for method in methods:
        if method not in BACKTRACES:
            raise CallframeError(unknown("kind of backtrace", method, BACKTRACES))
    every: tuple[Method, ...] = ("frame-pointer", "unwind")
    return [method for method in every if method in methods or "all" in methods]


def live_rules(configured: Sequence[str], ignored: Sequence[str]) -> frozenset[str]:
    from callframe.machine.checks.monitor import LIVE_RULES

    for name in ignored:
        if name not in (*LIVE_RULES, "all"):
            from callframe.rules.engine.catalog import RULES

            if name not in RULES:
                raise CallframeError(unknown("rule", name, LIVE_RULES))
    off = {*configured, *ignored}
    return frozenset(() if "all" in off else LIVE_RULES) - off


def _programs(paths: Sequence[str], text: str | None, setup: Setup) -> list[Program]:
    """A file whose ABI is only assumed follows the first one that shows its own."""
    openers = [partial(open_program, path) for path in dict.fromkeys(paths)]
    openers += [] if text is None else [partial(program_from_text, text)]
    if not openers:
        raise CallframeError("there is nothing to run: give a path or a text")
    units, errors = [], list[FileError]()
    for opener in openers:
        try:
            units.append(opener(setup.build))
        except CallframeError as error:
            errors += error.errors
    if errors:
        raise CallframeError.of(errors)
    lead = min(units, key=abi_doubt)
    if setup.build.abi is None and "-" not in paths:
        same = replace(setup.build, abi=label_of(lead.abi))
        pairs = zip(units, openers, strict=True)
        units = [
            opener(same) if unit.source and unit.abi.name != lead.abi.name else unit for unit, opener in pairs
        ]
    return units


def abi_doubt(unit: Program) -> int:
    """How little an input says of its ABI. An object states it; C says nothing."""
    source = unit.source
    if source is None or source.course:
        return 0 if source is None else 1
    return 4 if source.language == "c" else 2 + any("by default" in note for note in unit.notes)


def _declarations(units: Sequence[Program], setup: Setup, prototype: str | None) -> Declarations:
    from callframe.machine.guest.functions import Declarations
    from callframe.prototype import parse_prototypes, prototypes_for, signatures_for

    headers, flags, abi = setup.configuration.headers, setup.build.flags, units[0].abi
    stated = {each.symbol: each for each in parse_prototypes(prototype, abi)} if prototype else {}
    known = {symbol.name for unit in units for symbol in unit.symbols}
    for symbol, each in list(stated.items()):
        spelled = next((name for name in (symbol, each.name, f"_{each.name}") if name in known), None)
        if spelled is None:
            raise CallframeError(f"--prototype: no function is named '{each.name}'", units[0].path)
        stated[spelled] = each
    return Declarations(
        stated=stated,
        signatures=[signatures_for(unit, headers, flags) for unit in units],
        prototypes=[prototypes_for(unit, headers, flags) for unit in units],
        conventions=setup.configuration.conventions,
    )


def _keyboard(stdin: str | bytes | BufferedIOBase) -> Keyboard:
    if isinstance(stdin, str | bytes):
        return Keyboard.of(stdin.encode() if isinstance(stdin, str) else stdin)
    return Keyboard(lambda: stdin.read1(1 << 16))


def _frame_finder(setup: Setup) -> FrameFinder:
    from callframe.analysis import Analysis
    from callframe.frame.model import Frame
    from callframe.frame.recover import Recovery

    recoveries: dict[int, Recovery] = {}

    def find(unit: Program, entry: int, name: str) -> Frame:
        if id(unit) not in recoveries:
            recoveries[id(unit)] = Recovery(unit, Analysis(unit, setup.settings(unit)), "att")
        return recoveries[id(unit)].frame(entry, name)

    return find
