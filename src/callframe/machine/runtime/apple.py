"""What Apple's headers and compiler turn ordinary C into."""

from __future__ import annotations

from functools import partial
from typing import Any

from callframe.machine.guest.image import Routine
from callframe.machine.guest.stops import Fault
from callframe.machine.runtime import stdio, stdlib, strings, variables
from callframe.machine.runtime.host import Host
from callframe.machine.runtime.routine import ROUTINES, serves

serves("__toupper", "i:i")(strings.toupper)
serves("__tolower", "i:i")(strings.tolower)
ROUTINES["__error"] = ROUTINES["__errno_location"]


@serves("__maskrune", "i:iL")
def mask_rune(host: Host, character: int, mask: int) -> int:
    return variables.rune_type(character) & mask


@serves("__assert_rtn", ":ssis")
def assertion_failed(host: Host, function: int, file: int, line: int, text: int) -> None:
    stdlib.assertion_failed(host, text)


@serves("memset_pattern16", ":ppz")
def fill_with_pattern(host: Host, target: int, pattern: int, size: int) -> None:
    host.memory.fill(target, 0, size)  # This fails before a wild size is built here.
    host.memory.write(target, (host.memory.read(pattern, 16) * (size // 16 + 1))[:size])


def _within(host: Host, needed: int, room: int) -> None:
    if needed > room:
        raise Fault(f"{host.guest.serving} finds that {needed} bytes do not fit in a buffer of {room}")


def _fortified(name: str, plain: Routine, host: Host, target: int, *others: Any) -> Any:
    """The last argument is the size of the target, as far as the compiler knows it."""
    *arguments, room = others
    if name.startswith("mem") or name == "strncpy":
        _within(host, arguments[-1], room)
    else:
        kept = strings.strlen(host, target) if name.endswith("cat") else 0
        _within(host, kept + strings.strlen(host, *arguments) + 1, room)
    return plain.body(host, target, *arguments)


for _name in ("memcpy", "memmove", "memset", "strcpy", "stpcpy", "strncpy", "strcat", "strncat"):
    serves(f"__{_name}_chk", f"{ROUTINES[_name].shape}z")(partial(_fortified, _name, ROUTINES[_name]))


@serves("__snprintf_chk", "i:pzizs.")
@serves("__vsnprintf_chk", "i:pzizsp")
def fortified_snprintf(host: Host, target: int, size: int, level: int, room: int, *rest: int) -> int:
    _within(host, size, room)
    return stdio.snprintf(host, target, size, *rest)


@serves("__sprintf_chk", "i:pizs.")
@serves("__vsprintf_chk", "i:pizsp")
def fortified_sprintf(host: Host, target: int, level: int, room: int, *rest: int) -> int:
    length = stdio.snprintf(host, target, room, *rest)
    _within(host, length + 1, room)
    return length
