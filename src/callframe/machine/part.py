"""Fetches a CPU's `emulate` part, or refuses by name."""

from __future__ import annotations

from callframe.abi import Abi
from callframe.arch import part
from callframe.machine.runtime.emulation import Emulation


def emulation_for(abi: Abi) -> Emulation:
    emulation: Emulation = part(abi.cpu, "emulate").EMULATION
    return emulation
