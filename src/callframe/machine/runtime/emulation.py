"""What a run asks of a CPU's `emulate` part."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Set
from typing import NamedTuple

from callframe.abi import Abi
from callframe.load.program import Program
from callframe.machine.guest.image import Routine
from callframe.machine.guest.processor import Processor
from callframe.machine.guest.simulator import Simulator
from callframe.machine.guest.state import Guest
from callframe.machine.runtime.host import Host
from callframe.machine.runtime.system_calls import System


class Emulation(NamedTuple):
    processor: Callable[[Abi, Set[str]], Processor]
    """It is also given the extensions that the inputs declare."""
    system_calls: Callable[[Host], System]
    find_helper: Callable[[str, Abi], Routine | None]
    """A routine of the compiler's runtime that works on its caller's frame, such as a probe."""
    linkable: Callable[[Program], bytes] = lambda unit: unit.image
    """The object, such that the linker moves no instruction within its section."""
    linker_options: tuple[str, ...] = ()
    linker_symbols: Mapping[str, int] = {}
    """What an ELF program may use without defining it."""
    simulators: Mapping[str | None, Simulator] = {}
    """By their names in --simulator."""
    correct: Callable[[Guest], None] = lambda guest: None
    """Makes up for what Unicorn computes wrongly, once the program is loaded."""
    discarded: tuple[str, ...] = ()
    """Patterns for the sections that a run has no use for."""
    data_follows_code: bool = False
    """As a real linker has it, since programs reach their data with instructions that span little."""
