"""What kind of file some bytes are, and what to say of the kinds that cannot be read."""

from __future__ import annotations

import re
from collections.abc import Iterable

from callframe.arch import ARCHITECTURES
from callframe.arch.unsupported import COFF_MACHINES
from callframe.errors import CallframeError

CONTAINERS = frozenset({"archive", "thin archive", "zip", "universal"})
"""The kinds that `containers.members` opens."""

CUT_SHORT = "it is empty or cut short"

_BIGOBJ_CLASS = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")

_MAGIC = {
    b"\x7fELF": "elf",
    b"!<arch>\n": "archive",
    b"!<thin>\n": "thin archive",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\xfe\xed\xfa\xce": "macho",
    b"\xfe\xed\xfa\xcf": "macho",
    b"\xce\xfa\xed\xfe": "macho",
    b"\xcf\xfa\xed\xfe": "macho",
    b"\xca\xfe\xba\xbf": "universal",
    b"\0asm": "WebAssembly",
    b"BC\xc0\xde": "LLVM bitcode",
    b"\xde\xc0\x17\x0b": "LLVM bitcode",
    b"\x01\xdf\0": "XCOFF",
    b"\x01\xf7\0": "XCOFF",
}
_BINARY_NAME = r"(?i)\.(?:o|obj|ko|a|lib|so(?:\.\d+)*|dylib|bundle|dll|exe|pyd|elf|efi|whl|zip)$"
_ADVICE = {
    "LLVM bitcode": "it holds no machine code yet; build without -flto, or check the linked file",
    "MSVC link-time code": "it holds no machine code yet; build without /GL, or check the linked file",
    "GCC link-time code": "it holds no machine code yet; build without -flto, or check the linked file",
    "import stub": "it holds no code; check the DLL that it names",
}


def identify(data: bytes) -> str | None:
    """`elf`, `coff`, `pe`, `macho`, one of CONTAINERS, or the name of a format that `load` refuses.

    None for the rest. The first 64 bytes are enough.
    """
    for magic, kind in _MAGIC.items():
        if data.startswith(magic):
            return kind
    if data.startswith(b"\xca\xfe\xba\xbe"):  # then a few architectures, or a version from 45 up
        return "universal" if int.from_bytes(data[4:8], "big") < 45 else "Java class"
    if data.startswith(b"\0\0\xff\xff"):
        if data[4:6] == b"\0\0":
            return "import stub"
        return "coff" if _BIGOBJ_CLASS.startswith(data[12:28]) else "MSVC link-time code"
    # These marks are short enough to begin a text, which has no NUL.
    if data.startswith(b"MZ") and b"\0" in data[:64]:
        return "pe"
    machine = int.from_bytes(data[:2], "little")
    if (machine in COFF_MACHINES or coff_cpu(machine)) and b"\0" in data[2:20] and not any(data[16:18]):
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
        return "not an ELF, PE, COFF or Mach-O file"
    if kind in CONTAINERS:
        return "this is an archive of several files, and one object or binary is needed here"
    advice = _ADVICE.get(kind, "callframe reads ELF, PE, COFF and Mach-O")
    return f"the format {kind} is not supported: {advice}"


def refuse_gcc_link_time_code(symbol_names: Iterable[str]) -> None:
    if any(name in ("__gnu_lto_slim", "___gnu_lto_slim") for name in symbol_names):
        raise CallframeError(refusal("GCC link-time code"))


def only_debug_information() -> CallframeError:
    return CallframeError("it holds debug information and no code; check the binary that it belongs to")
