"""32-bit Arm as the analysis sees it."""

from functools import cache, partial

from callframe.arch.arm import registers
from callframe.arch.arm.decoder import ArmDecoder
from callframe.arch.arm.disassembly import Profile
from callframe.arch.arm.registers import R0, R1, R2, R3, R7, SP
from callframe.arch.arm.traps import traps_for
from callframe.arch.cpu import Cpu, FloatControl, Mode, SystemCall

_FPSCR_CONTROLS = 0x01C09F00
"""Rounding, flushing to zero, and the traps (AAPCS32, 6.1.2.1)."""
_MODES = (
    Mode("A32", "it has the Thumb bit", "drop the `.thumb_func` before {}, or assemble it under `.thumb`"),
    Mode("Thumb", "it lacks the Thumb bit", "put `.type {}, %function` or `.thumb_func` before the label"),
)
_WITHOUT_THUMB_2 = {"thumb1", "v4t", "v5t", "v5te", "v5tej", "v6", "v6k", "v6kz"}
_LINUX_CALLS: dict[int, SystemCall] = {
    1: "exit",
    119: "signal-return",
    120: "clone",
    173: "signal-return",
    248: "exit",
    435: "thread",
}


@cache
def describe(word: int, features: frozenset[str]) -> Cpu:
    profile: Profile = "m" if "m-profile" in features else "a" if "a-profile" in features else ""
    return Cpu(
        word=4,
        names=registers.NAMES,
        widths=(4,) * len(registers.NAMES),
        views=registers.VIEWS,
        general=tuple(number for number in range(len(registers.CORE)) if number != SP),
        stack_pointer=SP,
        temporaries=(registers.TEMPORARY, registers.SECOND, registers.DESTINATION),
        decoder=partial(ArmDecoder, profile),
        instruction_alignment=2,
        far_jump=1024 if features & _WITHOUT_THUMB_2 else None,
        has_guards=True,
        mode_bits=registers.THUMB,
        modes=_MODES,
        traps=traps_for(features),
        float_controls=(
            FloatControl(
                "the mode in FPSCR",
                _FPSCR_CONTROLS,
                "keep it with `vmrs`, and put it back with `vmsr`",
                is_carried=False,
            ),
        ),
        indirect_call="blx",
        transfers=("bl", "b"),
        landing_pad=("bti", "bti"),
        vector_names=(),
        system_call_number=R7,
        # On Cortex-M, `svc` runs the program's own handler, which can answer in any register of its frame.
        system_call_results=(R0, R1, R2, R3) if profile == "m" else (R0,),
        system_calls={} if profile == "m" else _LINUX_CALLS,
        thread_stack=R1,
        exception_registers=(R0, R1),
        splits_addresses=True,
    )
