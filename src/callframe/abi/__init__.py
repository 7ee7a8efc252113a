"""Each calling convention as frozen data."""

from callframe.abi.model import Abi
from callframe.abi.riscv import RISCV
from callframe.abi.sysv32 import SYSV32
from callframe.abi.sysv64 import SYSV64
from callframe.abi.win32 import WIN32
from callframe.abi.win64 import WIN64
from callframe.errors import CallframeError

__all__ = ["ABIS", "Abi", "find_abi"]

ABIS = {abi.name: abi for abi in (SYSV64, WIN64, SYSV32, WIN32, *RISCV)}


def find_abi(name: str) -> Abi:
    """The convention called `name`."""
    if name not in ABIS:
        raise CallframeError(f"unknown ABI '{name}'; choose from {', '.join(ABIS)}")
    return ABIS[name]
