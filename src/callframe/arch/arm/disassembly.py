"""The spelling of one instruction, from Capstone, which is never left with the state of a block."""

from __future__ import annotations

from typing import Literal, NamedTuple

import capstone

from callframe.arch.arm.conditions import ALWAYS, CODES, it_codes
from callframe.arch.arm.registers import THUMB

Profile = Literal["a", "m", ""]
"""Empty where a file does not say."""
ORIGIN = 1 << 28
"""Where every instruction is said to stand, so that no branch target wraps around."""

_V8, _M, _T = capstone.CS_MODE_V8, capstone.CS_MODE_MCLASS, capstone.CS_MODE_THUMB
# Version 8 adds instructions and drops others, such as `swp` and those of most coprocessors.
_A32_MODES = (_V8, capstone.CS_MODE_ARM)
_THUMB_MODES = {"a": (_T | _V8, _T), "m": (_T | _M | _V8, _T | _M), "": (_T | _V8, _T | _M | _V8, _T)}
_FLAGS_ONLY_OUTSIDE_BLOCKS = 0x4400
"""Narrow instructions below this that compute set the flags, unless they are in an IT block."""
_disassemblers: dict[int, capstone.Cs] = {}


class Spelling(NamedTuple):
    mnemonic: str
    """With neither a condition nor a width, but with its data types."""
    operands: str
    code: int = ALWAYS
    is_wide: bool = False
    """It has the suffix `.w`."""


def _ask(encoding: bytes, modes: tuple[int, ...]) -> tuple[str, str] | None:
    for mode in modes:
        if mode not in _disassemblers:
            _disassemblers[mode] = capstone.Cs(capstone.CS_ARCH_ARM, mode)
        # An unfinished generator is closed by a finaliser, which would swallow a Ctrl-C.
        for _, size, mnemonic, operands in list(_disassemblers[mode].disasm_lite(encoding, ORIGIN, 1)):
            if mnemonic.startswith(("vpt", "vpst")):
                del _disassemblers[mode]  # It would predicate whatever it is given next.
            if size == len(encoding):
                return mnemonic, operands
    return None


def _a32(encoding: bytes) -> Spelling | None:
    if len(encoding) < 4:
        return None
    code = encoding[3] >> 4
    if code < ALWAYS:
        encoding = encoding[:3] + bytes([encoding[3] & 0xF | ALWAYS << 4])
    found = _ask(encoding, _A32_MODES)
    return found and Spelling(*found, min(code, ALWAYS))


def _names_special_register(encoding: bytes) -> bool:
    """It is an `msr` or `mrs` with a field that only the M profile has."""
    is_move = encoding[1] == 0xF3 and (encoding[0] >> 4 == 8 or encoding[0] == 0xEF)
    return is_move and encoding[3] >> 4 == 8 and encoding[2] != 0 and not encoding[2] & 0x20


def _thumb(encoding: bytes, profile: Profile, code: int | None) -> Spelling | None:
    if len(encoding) < 2:
        return None
    first = encoding[0] | encoding[1] << 8
    if encoding[1] == 0xBF and first & 0xF:
        head, *others = it_codes(encoding[0])
        letters = "".join("t" if each == head else "e" for each in others)
        return Spelling(f"it{letters}", (*CODES, "al")[head])
    if not profile and len(encoding) == 4 and _names_special_register(encoding):
        profile = "m"
    found = _ask(encoding, _THUMB_MODES[profile])
    if found is None:
        return None
    mnemonic, is_wide = found[0].removesuffix(".w"), found[0].endswith(".w")
    if mnemonic[0] == "b" and mnemonic[1:] in CODES:
        return Spelling("b", found[1], CODES.index(mnemonic[1:]), is_wide)
    if code is None or code > ALWAYS:
        return Spelling(mnemonic, found[1], ALWAYS, is_wide)
    if first < _FLAGS_ONLY_OUTSIDE_BLOCKS:
        mnemonic = mnemonic.removesuffix("s")
    return Spelling(mnemonic, found[1], ALWAYS if mnemonic in ("bkpt", "hlt") else code, is_wide)


def spell(encoding: bytes, mode: int, profile: Profile, code: int | None = None) -> Spelling | None:
    """None if it is no instruction. `code` is what the block around a Thumb instruction gives it."""
    return _thumb(encoding, profile, code) if mode == THUMB else _a32(encoding)
