"""The convention that a source is built for, as far as it can be chosen without asking a dialect."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple

from callframe.abi import ABIS, Abi, find_abi
from callframe.errors import CallframeError

_COMMENT = (
    r"(?im)(?:#|//|;|@|/\*|^[ \t]*\*)(?:[^\n(]{0,200}\()?[ \t]*+"
    r"abi:[ \t]*(\w[\w-]*)[ \t]*+(?:\*/|[,;()].*)?[ \t]*$"
)


class AbiChoice(NamedTuple):
    abi: Abi
    notes: tuple[str, ...] = ()


def assumed(abi: str | Abi, reason: str | None) -> AbiChoice:
    """`reason` is what in the text speaks for it; None for a default."""
    abi, why = find_abi(abi), f"from {reason}" if reason else "by default"
    return AbiChoice(abi, (f"assumed the ABI {abi.name}, {why}; --abi chooses another",))


def commented_abi(text: str) -> AbiChoice | None:
    for comment in re.finditer(_COMMENT, text) if "abi:" in text.lower() else ():
        with suppress(CallframeError):  # It is only a comment, and may be about something else.
            line = text.count("\n", 0, comment.start()) + 1
            return assumed(comment[1], f"the comment on line {line}")
    return None


def usual_abi(abi: Abi, windows: bool) -> Abi:
    """The same CPU's convention on Windows, or elsewhere. It is `abi` if that fits, or if none does."""
    same_cpu = [abi, *(each for each in ABIS.values() if each.cpu == abi.cpu)]
    return next((each for each in same_cpu if (each.system == "windows") == windows), abi)


def elf_abi(abi: Abi) -> Abi:
    """The same CPU's convention for ELF files. It is `abi` if that is one."""
    same_cpu = [abi, *(each for each in ABIS.values() if each.cpu == abi.cpu)]
    return next((each for each in same_cpu if each.system not in ("windows", "darwin")), abi)


def shares_triple(abi: Abi) -> bool:
    """Whether its triple stands for other conventions too, as on RISC-V for each width of float."""
    return any(each.triple == abi.triple and each.name != abi.name for each in ABIS.values())
