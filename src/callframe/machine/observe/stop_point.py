"""Finds the moment at which a backtrace is taken, and a guest that has stopped there."""

from __future__ import annotations

import os
import re

from callframe.errors import CallframeError
from callframe.machine.call.start import function_address
from callframe.machine.engine import Machine, replay
from callframe.machine.guest.image import LinkedImage
from callframe.machine.guest.instruction import SP
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Paused

_LONGEST_PROLOGUE = 24


def addresses_of(image: LinkedImage, place: str) -> tuple[list[int], bool]:
    """For a function, a line or FILE:LINE. Also whether it is a function."""
    parts = re.fullmatch(r"(?:(.+):)?(\d{1,9})", place.strip())
    if parts is None:
        return [function_address(image, place.strip(), "--backtrace-at")], True
    file = os.path.basename(parts[1] or image.units[0].path)
    found, before = [], None
    for placed in image.placed:
        for address in range(placed.start, placed.end) if placed.executable else ():
            line = image.line_at(address)
            if line and line != before and (os.path.basename(line.file), line.line) == (file, int(parts[2])):
                found.append(address)
            before = line
    if not found:
        raise CallframeError(f"--backtrace-at: line {parts[2]} of {file} has no code")
    return found, False


def first_arrival(guest: Guest, addresses: list[int]) -> int | None:
    """The step at which a finished run first came to one of these addresses."""
    again = Machine(guest.plan)
    again.break_at(addresses)
    stop, twin = again.run(guest.steps + 1), again.guest
    return twin.steps if isinstance(stop, Paused) and twin.place.address in addresses else None


def in_body(guest: Guest, entry_step: int) -> Guest:
    """Just past the prologue of the function that a finished run entered at this step."""
    again = replay(guest.plan, entry_step)
    twin = again.guest
    if twin.steps != entry_step or twin.calls.top.first_step != entry_step or twin.calls.top.function.routine:
        return replay(guest.plan, max(entry_step - 1, 0)).guest
    address, length = twin.place.address, 0
    for count in range(1, _LONGEST_PROLOGUE):
        instruction = twin.code.at(address)
        sp, fp = instruction.sp, instruction.fp
        if instruction.flow != "next" or (sp and (sp.base != SP or sp.offset > 0)):
            break
        if (
            sp
            or (fp and fp.base == SP)
            or (instruction.access and instruction.access.stores and not length < count - 2)
        ):
            length = count
        address = instruction.end
    again.run(min(entry_step + length, guest.place_step))
    return twin
