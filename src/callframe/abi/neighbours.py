"""The other ABIs of its CPU that one function can ask for by an attribute."""

from typing import NamedTuple

from callframe.abi.aarch32 import AAPCS32, AAPCS32_VFP
from callframe.abi.model import Abi
from callframe.abi.systems import on_system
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
    Attribute(AAPCS32, 'pcs("aapcs")', "-mfloat-abi=soft", 0xC3, 6),
    Attribute(AAPCS32_VFP, 'pcs("aapcs-vfp")', "-mfloat-abi=hard", 0xC4, 7),
)


def conventions_beside(abi: Abi) -> list[Attribute]:
    """Those that a function may ask for in a file that follows `abi`, which is among them."""
    return [
        each._replace(abi=abi if each.abi.name == abi.name else on_system(each.abi, abi.system))
        for each in ATTRIBUTES
        if each.abi.cpu == abi.cpu
    ]


def other_convention(abi: Abi) -> Attribute | None:
    return next((each for each in conventions_beside(abi) if each.abi.name != abi.name), None)
