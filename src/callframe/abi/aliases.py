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
}
_X86_64 = ("x86-64", "x8664", "amd64", "x64")
_X86 = re.compile(r"i[3-6]86|x86(-32)?|ia-?32")
_RISCV = re.compile(r"(?:rv|risc-?v-?)(32|64)([a-y]*)(?:z[a-z0-9]*)?")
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


def resolve(name: str) -> str:
    """Our name for an alias or a target triple. Anything else comes back in lower case."""
    name = name.strip().lower().replace("_", "-").replace(" ", "-")
    for ours, aliases in _ALIASES.items():
        if name in aliases.split():
            return ours
    if name in ("riscv", "risc-v"):
        return "lp64d"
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
    familiar = [*names, "rv32", "rv64", "riscv32", "riscv64", "x86_64", "i386"]
    close = get_close_matches(name.lower(), familiar, n=1, cutoff=0.7)
    return f"did you mean '{close[0]}'? Otherwise " if close else ""
