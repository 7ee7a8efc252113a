"""AArch64 as the analysis sees it."""

from functools import cache

from callframe.arch.aarch64 import registers
from callframe.arch.aarch64.decoder import A64Decoder
from callframe.arch.aarch64.traps import TRAPS
from callframe.arch.cpu import Cpu, FloatControl, SystemCall

_FPCR = FloatControl(
    "FPCR", 0x07C8BF07, "keep it with `mrs x9, fpcr`, and put it back with `msr fpcr, x9`", is_carried=False
)
_LINUX_CALLS: dict[int, SystemCall] = {
    93: "exit",
    94: "exit",
    139: "signal-return",
    220: "clone",
    435: "thread",
}
_APPLE_CALLS: dict[int, SystemCall] = {1: "exit", 0x2000001: "exit", 184: "signal-return"}


@cache
def describe(word: int, features: frozenset[str]) -> Cpu:
    is_apple = "darwin" in features
    predicates = range(registers.P, registers.ZERO)
    return Cpu(
        word=8,
        names=registers.NAMES,
        widths=tuple(registers.PREDICATE_SIZE if n in predicates else 8 for n in range(len(registers.NAMES))),
        general=tuple(range(registers.SP)),
        stack_pointer=registers.SP,
        traps=TRAPS,
        float_controls=(_FPCR,),
        indirect_call="blr",
        transfers=("bl", "b"),
        landing_pad=("bti", "bti c"),
        jump_pad="bti j",
        vector_names=tuple(f"the upper part of z{n}" for n in range(32)),
        temporaries=(registers.VALUE, registers.SECOND, registers.ADDRESS),
        decoder=A64Decoder,
        instruction_alignment=4,
        system_call_number=registers.IP0 if is_apple else 8,
        system_call_results=(0, 1) if is_apple else (0,),
        thread_stack=1,
        exception_registers=(0, 1),
        system_calls=_APPLE_CALLS if is_apple else _LINUX_CALLS,
        splits_addresses=True,
        constants=((registers.ZERO, 0),),
        probe_size=15,
        longest_vector=256,
        views={f"z{n}": (registers.V + 2 * n, registers.V + 2 * n + 1) for n in range(32)},
    )
