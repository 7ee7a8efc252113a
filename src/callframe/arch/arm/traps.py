"""Exceptions of the M profile (Armv7-M Architecture Reference Manual, B1.5), and the special registers."""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal

from callframe.arch.traps import Control, ExceptionModel, TrapModel

_SPSEL = 2
_REGISTERS = {
    "msp": Control("main-stack", "read"),
    "psp": Control("thread-stack", "read"),
    "control": Control("stack-choice", "read", enables=_SPSEL),
}


def control_of(mnemonic: str, special: str, source: int | None = None) -> Control | None:
    """For `mrs` or `msr`, with no condition in its name. `source` is the register that `msr` writes from.

    Masking (`cps`, PRIMASK, BASEPRI) is left out: a handler can be preempted before its first instruction.
    """
    control = _REGISTERS.get(special.lower())
    if control is None or mnemonic not in ("mrs", "msr"):
        return None
    action: Literal["read", "write"] = "read" if mnemonic == "mrs" else "write"
    return control._replace(action=action, source=source if action == "write" else None)


# Halfwords are little-endian. Coprocessors 8 to 11, 14 and 15 are the FPU and MVE, which share registers.
_FLOAT = rb"(?s:.[\xec-\xee\xfc-\xfe].[%s]|.[\xef\xff]..)" % b"".join(
    b"\\x%02x" % (high << 4 | low) for high in range(16) for low in (8, 9, 10, 11, 14, 15)
)
_FLOAT_TEST = rb"[\x10-\x1e]\xf0\x10\x0f"  # tst rN, #0x10: that bit of EXC_RETURN is clear with FPU state
_TO_NON_SECURE = b"[%s]\\x47" % b"".join(b"\\x%02x" % (each << 3 | 4) for each in range(32))  # bxns, blxns
# subs pc, lr in A32 and in Thumb; ldm with pc and ^; rfe.
_RETURNS = (
    rb"(?s:.[\xf0-\xff][\x5e\xb0][\xe1\xe2]|\xde\xf3.\x8f|.[\x80-\xff][\x50-\x7f\xd0-\xff][\xe8\xe9]"
    rb"|\x00\x0a.[\xf8\xf9]|[\x10-\x3f\x90-\xbf][\xe8\xe9]\x00\xc0)"
)


def traps_for(features: Collection[str]) -> TrapModel:
    """`features` has `m-profile` or `a-profile`, `thumb1` for a baseline core, and `vfp`, if known."""
    if "a-profile" in features:
        return TrapModel(_RETURNS)
    model = ExceptionModel(
        levels=4 if "thumb1" in features else 128,
        frame=32,
        float_frame=104,
        secure_extra=(40, 104),
        frame_alignment=8,
        system_slots=16,
        most_slots=512,
        table_alignment=128,
        fixed_priorities={2: -2, 3: -1},
        unused_slots=frozenset({8, 9, 10, 13}),
        table_register=0xE000ED08,
        table_blocks=(0xE000E000, 0xE000ED00),
        devices=0xE0000000,
        least_return=0xFFFFFF80,
        has_floats="vfp" in features,
        float_state_bit=4,
        float_pattern=_FLOAT,
        float_test_pattern=_FLOAT_TEST,
        secure_pattern=_TO_NON_SECURE,
    )
    return TrapModel(_RETURNS, exceptions=model)
