"""System V i386 outside Linux, where the stack keeps the 4-byte alignment of the original specification.

Clang gives and expects no more. GCC keeps 16 on every system.
"""

import re
from dataclasses import replace

from callframe.abi.model import Abi, System
from callframe.abi.sysv32 import SYSV32


def _variant(system: System, title: str, triple: str, *, small_records: bool = False) -> Abi:
    results = "unless 1, 2, 4 or 8 bytes: buffer's address in the first slot, handed back in eax"
    return replace(
        SYSV32,
        title=f"{SYSV32.title} ({title})",
        system=system,
        triple=triple,
        call_alignment=4,
        returns_small_records=small_records,
        description=SYSV32.description._replace(large_results=results)
        if small_records
        else SYSV32.description,
    )


VARIANTS = {
    "freebsd32": _variant("freebsd", "FreeBSD", "i686-unknown-freebsd", small_records=True),
    "openbsd32": _variant("openbsd", "OpenBSD", "i686-unknown-openbsd", small_records=True),
    "netbsd32": _variant("netbsd", "NetBSD", "i686-unknown-netbsd"),
    "bare32": _variant("none", "bare metal", "i686-unknown-none-elf"),
}


def system_of(triple: str) -> str:
    """GNU/kFreeBSD follows Linux, and so does any system that is not named here."""
    if bsd := re.search(r"-((?:free|open|net)bsd)", triple):
        return bsd[1]
    return "none" if "linux" not in triple and re.search(r"-(none|elf)\b", triple) else "linux"


def on_system(abi: Abi, system: str | None) -> Abi:
    """The same convention as `system` has it, where there is such a variant."""
    return next((each for each in VARIANTS.values() if (each.name, each.system) == (abi.name, system)), abi)
