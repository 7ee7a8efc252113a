"""The conventions that one function can ask for in a file that follows another."""

from typing import NamedTuple

from callframe.abi.model import Abi
from callframe.abi.sysv64 import SYSV64
from callframe.abi.win64 import WIN64


class Attribute(NamedTuple):
    abi: Abi
    name: str
    flag: str
    """Asks the same for a whole file."""
    dwarf: int
    """Its DW_CC_*."""
    libclang: int
    """Its CXCallingConv."""


ATTRIBUTES = (
    Attribute(WIN64, "ms_abi", "-mabi=ms", 0xC1, 10),
    Attribute(SYSV64, "sysv_abi", "-mabi=sysv", 0xC2, 11),
)


def other_convention(abi: Abi) -> Attribute | None:
    return next((each for each in ATTRIBUTES if each.abi.cpu == abi.cpu and each.abi.name != abi.name), None)
