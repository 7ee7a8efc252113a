"""What kind of file some bytes are, and what to say of the kinds that cannot be read."""

from __future__ import annotations

import re
from collections.abc import Iterable

from callframe.arch import ARCHITECTURES
from callframe.errors import CallframeError

CONTAINERS = frozenset({"archive", "thin archive", "zip"})
"""The kinds that `containers.members` opens."""

CUT_SHORT = "it is empty or cut short"

_OTHER_CPUS: dict[str, tuple[list[int], list[int]]] = {
    "SPARC": ([2, 18, 43], []),
    "Motorola 68000": ([4], []),
    "Intel MCU": ([6], []),
    "MIPS": ([8], [0x0166]),
    "PA-RISC": ([15], []),
    "PowerPC": ([20], [0x01F0]),
    "64-bit PowerPC": ([21], []),
    "IBM Z (s390)": ([22], []),
    "32-bit Arm": ([40], [0x01C0, 0x01C2, 0x01C4]),
    "SuperH": ([42], []),
    "Itanium": ([50], [0x0200]),
    "AVR": ([83], []),
    "Xtensa": ([94], []),
    "MSP430": ([105], []),
    "Hexagon": ([164], []),
    "AArch64": ([183], [0xAA64]),
    "NVIDIA GPUs": ([190], []),
    "AMD GPUs": ([224], []),
    "BPF": ([247], []),
    "LoongArch": ([258], [0x6264]),
    "Alpha": ([0x9026], []),
    "EFI byte code": ([], [0x0EBC]),
    "ARM64EC": ([], [0xA641]),
    "ARM64X": ([], [0xA64E]),
}
"""The machine numbers, in ELF and in COFF, of CPUs that are refused by name."""
OTHER_ELF_MACHINES = {number: name for name, (numbers, _) in _OTHER_CPUS.items() for number in numbers}
OTHER_COFF_MACHINES = {number: name for name, (_, numbers) in _OTHER_CPUS.items() for number in numbers}
_BIGOBJ_CLASS = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")

_MAGIC = {
    b"\x7fELF": "elf",
    b"!<arch>\n": "archive",
    b"!<thin>\n": "thin archive",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\xfe\xed\xfa\xce": "Mach-O",
    b"\xfe\xed\xfa\xcf": "Mach-O",
    b"\xce\xfa\xed\xfe": "Mach-O",
    b"\xcf\xfa\xed\xfe": "Mach-O",
    b"\xca\xfe\xba\xbf": "Mach-O",
    b"\0asm": "WebAssembly",
    b"BC\xc0\xde": "LLVM bitcode",
    b"\xde\xc0\x17\x0b": "LLVM bitcode",
    b"\x01\xdf\0": "XCOFF",
    b"\x01\xf7\0": "XCOFF",
}
_BINARY_NAME = r"(?i)\.(?:o|obj|ko|a|lib|so(?:\.\d+)*|dll|exe|pyd|elf|efi|whl|zip)$"
_ADVICE = {
    "LLVM bitcode": "it holds no machine code yet; build without -flto, or check the linked file",
    "MSVC link-time code": "it holds no machine code yet; build without /GL, or check the linked file",
    "GCC link-time code": "it holds no machine code yet; build without -flto, or check the linked file",
    "import stub": "it holds no code; check the DLL that it names",
}


def identify(data: bytes) -> str | None:
    """`elf`, `coff`, `pe`, one of CONTAINERS, or the name of a format that `load` refuses; None for the rest.

    The first 64 bytes are enough.
    """
    for magic, kind in _MAGIC.items():
        if data.startswith(magic):
            return kind
    if data.startswith(b"\xca\xfe\xba\xbe"):  # then a few architectures, or a version from 45 up
        return "Mach-O" if int.from_bytes(data[4:8], "big") < 45 else "Java class"
    if data.startswith(b"\0\0\xff\xff"):
        if data[4:6] == b"\0\0":
            return "import stub"
        return "coff" if _BIGOBJ_CLASS.startswith(data[12:28]) else "MSVC link-time code"
    # These marks are short enough to begin a text, which has no NUL.
    if data.startswith(b"MZ") and b"\0" in data[:64]:
        return "pe"
    machine = int.from_bytes(data[:2], "little")
    if (machine in OTHER_COFF_MACHINES or coff_cpu(machine)) and b"\0" in data[2:20] and not any(data[16:18]):
        return "coff"
    return None


def coff_cpu(machine: int) -> str | None:
    return next(
        (each.coff_machines[machine] for each in ARCHITECTURES if machine in each.coff_machines), None
    )


def is_cut_short(name: str, head: bytes) -> bool:
    """Whether a file is named as a binary, and ends before `identify` could know it as one."""
    too_short = len(head) < 4 or any(magic.startswith(head) for magic in _MAGIC)
    return too_short and named_as_binary(name) and identify(head) is None


def named_as_binary(name: str) -> bool:
    return re.search(_BINARY_NAME, name) is not None


def refusal(kind: str | None) -> str:
    if kind is None:
        return "not an ELF, PE or COFF file"
    if kind in CONTAINERS:
        return "this is an archive of several files, and one object or binary is needed here"
    return f"the format {kind} is not supported: {_ADVICE.get(kind, 'callframe reads ELF, PE and COFF')}"


def refuse_gcc_link_time_code(symbol_names: Iterable[str]) -> None:
    if any(name in ("__gnu_lto_slim", "___gnu_lto_slim") for name in symbol_names):
        raise CallframeError(refusal("GCC link-time code"))


def only_debug_information() -> CallframeError:
    return CallframeError("it holds debug information and no code; check the binary that it belongs to")
