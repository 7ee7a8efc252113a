"""Conventions as systems other than Linux have them."""

import re
from dataclasses import replace

from callframe.abi.aarch32 import AAPCS32, AAPCS32_VFP
from callframe.abi.aarch64 import AAPCS64
from callframe.abi.helpers import Helper, thread_local_wrappers
from callframe.abi.model import Abi, System, numbered
from callframe.abi.sysv32 import SYSV32
from callframe.abi.sysv64 import SYSV64


def _variant(system: System, title: str, triple: str, *, small_records: bool = False) -> Abi:
    """i386 keeps the 4-byte alignment of the original specification. GCC keeps 16, and Clang does not."""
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


def _bare(abi: Abi, triple: str) -> Abi:
    title = f"{abi.title}, bare metal"
    return replace(abi, title=title, system="none", triple=triple, short_enums=abi.word == 4)


_DARWIN64 = replace(
    SYSV64,
    title=f"{SYSV64.title} (macOS)",
    system="darwin",
    triple="x86_64-apple-macos11",
    symbol_prefix="_",
    helper_families=thread_local_wrappers("rax", "rdi", *numbered("xmm", 16)),
    helpers={
        **SYSV64.helpers,
        **{f"_{name}": helper for name, helper in SYSV64.helpers.items()},
        **dict.fromkeys(("___chkstk_darwin", "____chkstk_darwin"), Helper("touches", ("r11",))),
        "__tlv_bootstrap": Helper("plain", ("rax", "rdi")),
    },
)
# The triple tells the compiler which instructions there are. The first serves where nothing says.
_SOFT_CORES = (
    "armv7a",
    "armv7r",
    "thumbv6m",
    "thumbv7m",
    "thumbv7em",
    "thumbv8m.base",
    "thumbv8m.main",
    "thumbv8.1m.main",
)
_HARD_CORES = ("armv7a", "armv7r", "thumbv7em", "thumbv8m.main", "thumbv8.1m.main")
_BARE_ARM = (
    _bare(AAPCS64, "aarch64-none-elf"),
    *(_bare(AAPCS32, f"{core}-none-eabi") for core in _SOFT_CORES),
    *(_bare(AAPCS32_VFP, f"{core}-none-eabihf") for core in _HARD_CORES),
)

VARIANTS = {
    "freebsd32": _variant("freebsd", "FreeBSD", "i686-unknown-freebsd", small_records=True),
    "openbsd32": _variant("openbsd", "OpenBSD", "i686-unknown-openbsd", small_records=True),
    "netbsd32": _variant("netbsd", "NetBSD", "i686-unknown-netbsd"),
    "bare32": _variant("none", "bare metal", "i686-unknown-none-elf"),
    "darwin64": _DARWIN64,
    **{abi.triple: abi for abi in _BARE_ARM},
}


def system_of(triple: str) -> str:
    """GNU/kFreeBSD follows Linux, and so does any system that is not named here."""
    if bsd := re.search(r"-((?:free|open|net)bsd)", triple):
        return bsd[1]
    if re.search(r"-(apple|darwin|macos|osx|ios|tvos|watchos)", triple):
        return "darwin"
    return "none" if "linux" not in triple and re.search(r"-(none|elf|eabi|eabihf)\b", triple) else "linux"


def on_system(abi: Abi, system: str | None) -> Abi:
    """The same convention as `system` has it, where there is such a variant."""
    if abi.system == system:
        return abi
    return next((each for each in VARIANTS.values() if (each.name, each.system) == (abi.name, system)), abi)
