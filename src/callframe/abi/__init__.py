"""Each calling convention as frozen data, with its argument classifier."""

from collections import ChainMap
from collections.abc import Iterable

from callframe.abi.aarch32 import AAPCS32, AAPCS32_VFP
from callframe.abi.aarch64 import AAPCS64, APPLE_ARM64, MINGW_ARM64, WIN_ARM64
from callframe.abi.model import Abi
from callframe.abi.riscv import RISCV
from callframe.abi.signature import Signature
from callframe.abi.systems import VARIANTS
from callframe.abi.sysv32 import SYSV32
from callframe.abi.sysv64 import SYSV64
from callframe.abi.win32 import MINGW32, WIN32
from callframe.abi.win64 import MINGW64, WIN64
from callframe.errors import CallframeError

__all__ = ["ABIS", "DEFAULT_ABI", "MAIN_ABIS", "Abi", "abi_of", "find_abi", "find_abis", "label_of"]

_ARM = (AAPCS64, APPLE_ARM64, WIN_ARM64, AAPCS32, AAPCS32_VFP)
ABIS = {abi.name: abi for abi in (SYSV64, WIN64, SYSV32, WIN32, *RISCV, *_ARM)}
"""Every convention. The architecture of each is listed in `arch/`."""
DEFAULT_ABI = "sysv64"
"""What is assumed where nothing in the options or the input names a CPU."""
MAIN_ABIS = ("sysv64", "win64", "sysv32", "win32", "lp64d")
"""What is compared when the user names none."""

_NAMED = ChainMap({"mingw64": MINGW64, "mingw32": MINGW32, "mingw-arm64": MINGW_ARM64}, VARIANTS, ABIS)


def find_abi(name: "str | Abi") -> Abi:
    """The convention that `name` stands for: its own name, a familiar alias or a target triple."""
    if isinstance(name, Abi):
        return name
    if name in _NAMED:
        return _NAMED[name]
    from callframe.abi.aliases import resolve, suggest

    found = resolve(name)
    if found in _NAMED:
        return _NAMED[found]
    hint = suggest(name, list(_NAMED))
    raise CallframeError(f"unknown ABI '{name}'; {hint}choose from {', '.join(ABIS)}")


def find_abis(names: Iterable[str]) -> list[Abi]:
    """Each named convention once. `all` stands for every one, and no name for the main five."""
    spelled_out = [each for name in names for each in (ABIS if name == "all" else [name])]
    return list(dict.fromkeys(map(find_abi, spelled_out or MAIN_ABIS)))


def abi_of(signature: Signature) -> Abi:
    """The function's own convention, with its system and its attributes."""
    return signature.variant if isinstance(signature.variant, Abi) else find_abi(signature.abi)


def label_of(abi: Abi) -> str:
    """The name by which `find_abi` gives this variant back, as `abi.name` does not."""
    wanted = (abi.name, abi.system, abi.mingw)
    labels = [label for label, each in _NAMED.items() if (each.name, each.system, each.mingw) == wanted]
    return min(labels, key=lambda label: _NAMED[label].triple != abi.triple, default=abi.name)


def under_mingw(abi: Abi) -> Abi:
    """The same convention with MinGW's C types, where there is such a variant."""
    return next((each for each in _NAMED.values() if each.mingw and each.name == abi.name), abi)
