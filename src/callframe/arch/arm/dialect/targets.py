"""Cores and architectures, as flags and directives name them, and the conventions that go with them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.abi import Abi
from callframe.abi.aliases import resolve
from callframe.abi.systems import VARIANTS

_ONLY_32_BITS = (
    r"(?:^| )-m(?:thumb\b|arm\b|float-abi=|fpu=(?:auto|vfp|neon|fpv|fp-arm|crypto)"
    r"|arch=armv(?:[4-7]|8[.\d]*-[mr]\b)|cpu=(?:arm\d|cortex-(?:m\d|r[4578]\b|r52|a(?:[5789]|1[257]|32)\b)))"
)
_CORES = {
    "v6m": "cortex-m0",
    "v7m": "cortex-m3",
    "v7em": "cortex-m4",
    "v8m.base": "cortex-m23",
    "v8m.main": "cortex-m33",
    "v8.1m.main": "cortex-m55",
}
"""One for each version of the M profile, as triples spell those."""


def version_of(triple: str) -> str | None:
    """None unless it is of the M profile."""
    version = triple.partition("-")[0].removeprefix("thumb")
    return version if version in _CORES else None


def version_named(name: str) -> str | None:
    """The same for the value of -mcpu, -march, `.cpu` or `.arch`."""
    bare = re.sub(r"\+.*|\.small-multiply", "", name.strip().lower())
    return version_of(resolve(bare))


def abi_name(version: str | None, hard: bool) -> str:
    if version is None:
        return "aapcs32-vfp" if hard else "aapcs32"
    triple = f"thumb{version}-none-eabi{'hf' * hard}"
    return triple if triple in VARIANTS else abi_name("v7em", hard)


def flagged_abi(flags: Sequence[str], target: Abi) -> str | None:
    joined = " ".join(flags)
    cores = re.findall(r"(?:^| )-march=(\S+)", joined) or re.findall(r"(?:^| )-mcpu=(\S+)", joined)
    floats = re.findall(r"(?:^| )-m(?:float-abi=)?(hard|soft)(?:fp|-float)?(?= |$)", joined)
    is_ours = target.cpu == "arm"
    if not ((cores or floats) if is_ours else re.search(_ONLY_32_BITS, joined)):
        return None
    hard = floats[-1] == "hard" if floats else is_ours and bool(target.float_arguments)
    version = version_named(cores[-1]) if cores else version_of(target.triple)
    # A compiler for hard float is of no use for a core with no FPU, and is told so by the core's name.
    return abi_name(version, hard and (bool(floats) or version not in ("v6m", "v7m", "v8m.base")))


def gcc_flags(abi: Abi) -> list[str]:
    """A core, since a later -mcpu or -march prevails over that."""
    version, hard = version_of(abi.triple), bool(abi.float_arguments)
    core = ["-mthumb", f"-mcpu={_CORES[version]}"] if version else []
    if not version and abi.system == "none":
        core = ["-mcpu=cortex-r5" if abi.triple.startswith("armv7r") else "-mcpu=cortex-a9"]
    fpu = ["-mcpu=cortex-a9"] if hard and not core else []
    return [*core, *fpu, f"-mfloat-abi={'hard' if hard else 'soft'}"]
