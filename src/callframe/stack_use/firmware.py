"""What one input says of its stacks: its tasks, what is saved on them, and the room that they have."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from callframe.analysis import Analysis
from callframe.load.program import Program
from callframe.stack_use.exceptions.stack_choice import read_moves
from callframe.stack_use.exceptions.thread_saves import read_thread_saves
from callframe.stack_use.facts_file import StackFacts
from callframe.stack_use.firmware_model import Firmware, Room
from callframe.stack_use.tasks.creators import Creator, known_creators
from callframe.stack_use.tasks.finder import find_tasks
from callframe.stack_use.unit import LinkUnit

_BOTTOM = re.compile(
    r"_*(?:sstack|(?:main|irq|isr|c)?_?stack_?(?:limit|bottom|base|start|begin|end))_*", re.I
)
_SIZE = re.compile(r"_*(?:min_|main_)?stack_?size_*", re.I)
_LEAST_ARRAY = 64
_LARGEST = 1 << 26


def creators_with(stated: Mapping[str, Creator | None]) -> dict[str, Creator]:
    return {name: each for name, each in {**known_creators(), **stated}.items() if each is not None}


def may_create_tasks(program: Program, stated: Mapping[str, Creator | None]) -> bool:
    return any(name.rstrip("*").encode() in program.image for name in known_creators()) or bool(stated)


def check_creators(units: Iterable[LinkUnit], facts: StackFacts) -> None:
    matched = {name for unit in units for name in unit.firmware.found.creators}
    for name, creator in facts.tasks.items():
        if creator and name not in matched:
            what = "variable" if creator.is_variable else "function, inlined or not,"
            raise facts.error("tasks", name, f"[tasks] no {what} is named '{name}'")


def with_firmware(unit: LinkUnit, analysis: Analysis, stated: Mapping[str, Creator | None]) -> LinkUnit:
    model, program = analysis.cpu.traps.exceptions, analysis.program
    switches = filter(None, (each.traps.switch for each in unit.bodies.values()))
    first = {each.top for each in unit.trap_vectors.exception_tables}
    first |= {e.traps.switch.first for e in unit.bodies.values() if e.traps.switch and e.traps.starts_program}
    tops = {*first, *(top for each in switches for top in each.tops or ())} - {None}
    tops.update(*(each.traps.exceptions.thread_tops for each in unit.bodies.values()))
    tops.update(*(values or () for each in unit.bodies.values() for _, values in each.traps.scratches))
    values = _symbol_values(program) if tops and program.kind == "executable" else None
    rooms = {top: _room(program, values, top, top in first) for top in tops if top and values is not None}
    firmware = Firmware(
        find_tasks(analysis, unit.bodies, creators_with(stated)),
        read_thread_saves(analysis, unit.bodies, model) if model else {},
        {top: room for top, room in rooms.items() if room},
        read_moves(analysis, unit.bodies) if model else {},
    )
    return unit._replace(firmware=firmware)


def _symbol_values(program: Program) -> dict[str, int]:
    """A linker script's symbols are often absolute, and `Program` leaves those out."""
    if program.format != "elf":
        return {}
    from callframe.load.elf import file as elf

    symbols = elf.ElfFile(program.image).symbol_table(elf.SHT_SYMTAB)
    return {each.name: each.value for each in symbols if not each.size and "stack" in each.name.lower()}


def _room(program: Program, values: Mapping[str, int], top: int, is_first: bool) -> Room | None:
    """The array that the stack grows into, or else what the usual symbols of linker scripts leave it."""
    for each in program.symbols:
        is_stack = "stack" in each.name.lower() or top == each.address + each.size
        if (
            each.kind == "object"
            and each.size >= _LEAST_ARRAY
            and is_stack
            and 0 < top - each.address <= each.size
        ):
            return Room(top - each.address, each.name)
    section = program.section_at(top - 1)
    bottoms = [(name, value) for name, value in values.items() if _BOTTOM.fullmatch(name)]
    if not is_first:
        bottoms = [(name, value) for name, value in bottoms if section and value >= section.address]
    sizes = [(name, value) for name, value in values.items() if is_first and _SIZE.fullmatch(name)]
    own = [(section.name, top - section.address)] if section and _is_stack_section(section.name) else []
    return _least([*((name, top - value) for name, value in bottoms), *sizes]) or _least(own)


def _is_stack_section(name: str) -> bool:
    return "stack" in name.lower() and "heap" not in name.lower()


def _least(sizes: Iterable[tuple[str, int]]) -> Room | None:
    return min((Room(size, name) for name, size in sizes if 0 < size < _LARGEST), default=None)
