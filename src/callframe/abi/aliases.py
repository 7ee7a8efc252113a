"""The other names by which people know a convention."""

from __future__ import annotations

import re

from callframe.abi.systems import VARIANTS, system_of

_ALIASES = {
    "sysv64": "sysv sysv-abi systemv system-v linux64 elf64 sysv-x64 sysv-amd64",
    "win64": "ms ms-abi ms64 msx64 ms-x64 microsoft msvc windows windows64 win-x64 win-amd64 uefi",
    "sysv32": "linux32 elf32 sysv-i386",
    "win32": "windows32 win-x86",
    "mingw64": "mingw mingw-w64",
    "darwin64": "macho64 macos-x64 osx-x64 macos-x86-64",
    "aapcs64": "a64 armv8 armv8-a armv8a armv9 armv9-a linux-arm64 linux-aarch64",
    "apple-arm64": "apple apple-silicon darwin-arm64 macos-arm64 osx-arm64 ios ios-arm64 darwinpcs arm64e",
    "win-arm64": "windows-arm64 winarm64 win-aarch64 ms-arm64",
    "aapcs32": "aapcs eabi armel a32 t32 aarch32 arm32 aapcs32-soft",
    "aapcs32-vfp": "aapcs-vfp eabihf armhf armv7l aapcs32-hard",
}
_X86_64 = ("x86-64", "x8664", "amd64", "x64")
_X86 = re.compile(r"i[3-6]86|x86(-32)?|ia-?32")
_RISCV = re.compile(r"(?:rv|risc-?v-?)(32|64)([a-y]*)(?:z[a-z0-9]*)?")
_ARM64 = re.compile(r"(?:aarch64|arm64e?)(?!-(?:be|32)\b)(-.*)?")
_ARM32 = re.compile(
    r"(?:arm|thumb)-?(v[4-8](?:\.\d)?(?:-?(?:e-?m|s-m|[arm])\b|[a-z]*)(?:[.-](?:base|main))?)?(-.*)?"
)
_CORTEX_M = {
    core: architecture
    for architecture, cores in {
        "v6m": "0 0+ 0plus 1",
        "v7m": "3",
        "v7em": "4 7",
        "v8m.base": "23",
        "v8m.main": "33 35p",
        "v8.1m.main": "52 55 85",
    }.items()
    for core in cores.split()
}
_CONVENTIONS = ("cdecl", "stdcall", "fastcall", "thiscall")
_OTHER_SYSTEMS = re.compile(r"x32|cygwin|msys")
"""They share a CPU with one of ours, but not its C types."""


def _riscv(bits: str, extensions: str, system: str) -> str:
    """As compilers default: by the extensions named, else hard float for Linux and for 64 bits."""
    base = "ilp32" if bits == "32" else "lp64"
    if not extensions:
        return base + "d" * (bits == "64" or "linux" in system)
    if extensions.startswith("e"):
        return base + "e"
    return base + ("d" if {"g", "d"} & set(extensions) else "f" if "f" in extensions else "")


def _arm64(system: str) -> str | None:
    if re.search("ilp32|cygwin", system):
        return None
    if re.search("mingw|windows-gnu", system):
        return "mingw-arm64"
    if re.search("-(win|msvc|uefi)", system):
        return "win-arm64"
    return {"darwin": "apple-arm64", "none": "aarch64-none-elf"}.get(system_of(system), "aapcs64")


def _arm32(version: str, system: str) -> str | None:
    """Apple's and Microsoft's 32-bit conventions are others, and so is big-endian code."""
    if version.endswith("eb") or system_of(system) == "darwin" or re.search("-(win|msvc)|mingw", system):
        return None
    version = re.sub(r"-(?=base|main)", ".", version).replace("-", "").replace("v6sm", "v6m")
    hard = "hf" * system.endswith("hf")
    if (microcontroller := f"thumb{version}-none-eabi{hard}") in VARIANTS:
        return microcontroller
    if system_of(system) == "none":
        return f"arm{'v7r' if version == 'v7r' else 'v7a'}-none-eabi{hard}"
    return "aapcs32-vfp" if hard else "aapcs32"


def _arm(name: str) -> str | None:
    """As with compilers, a core alone means soft float. `cortex-m4f` means hard float."""
    if found := _ARM64.fullmatch(name):
        return _arm64(found[1] or "")
    if found := _ARM32.fullmatch(name):
        return _arm32(found[1] or "", found[2] or "")
    if large := re.fullmatch(r"cortex-?([ar])(\d+)", name):
        return "armv7r-none-eabi" if large[1] == "r" else "aapcs32" if int(large[2]) <= 32 else "aapcs64"
    core = re.fullmatch(r"cortex-?m(.*?)(f?)", name)
    if core and (version := _CORTEX_M.get(core[1])):
        triple = f"thumb{version}-none-eabi{'hf' if core[2] else ''}"
        return triple if triple in VARIANTS else None
    return None


def resolve(name: str) -> str:
    """Our name for an alias or a target triple. Anything else comes back in lower case."""
    name = name.strip().lower().replace("_", "-").replace(" ", "-")
    for ours, aliases in _ALIASES.items():
        if name in aliases.split():
            return ours
    if name in ("riscv", "risc-v"):
        return "lp64d"
    if arm := _arm(name):
        return arm
    cpu = re.match(rf"(?:{'|'.join(_X86_64)}|{_X86.pattern}|{_RISCV.pattern})(?=-|$)", name)
    if cpu is None or _OTHER_SYSTEMS.search(name):
        return name
    system = name[cpu.end() :]
    if riscv := _RISCV.fullmatch(cpu[0]):
        stated = re.search(r"(ilp32|lp64)[efd]?", system)
        return stated[0] if stated else _riscv(riscv[1], riscv[2], system)
    bits = "64" if cpu[0] in _X86_64 else "32"
    if re.search("mingw|windows-gnu", system):
        return "mingw" + bits
    if re.search("-(win|msvc|uefi|ms$)", system):
        return "win" + bits
    wanted = ("sysv" + bits, system_of(system))
    return next((label for label, each in VARIANTS.items() if (each.name, each.system) == wanted), wanted[0])


def suggest(name: str, names: list[str]) -> str:
    """The start of a sentence about what a name that we do not know may have meant."""
    from difflib import get_close_matches

    if (bare := name.lower().strip("_")) in _CONVENTIONS:
        return f"{bare} is a keyword of a function (__{bare}) under win32; "
    familiar = [
        *names,
        "rv32",
        "rv64",
        "riscv32",
        "riscv64",
        "x86_64",
        "i386",
        "arm64",
        "aarch64",
        "cortex-m4",
    ]
    close = get_close_matches(name.lower(), familiar, n=1, cutoff=0.7)
    return f"did you mean '{close[0]}'? Otherwise " if close else ""
