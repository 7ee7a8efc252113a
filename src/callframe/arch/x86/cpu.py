"""x86 as the analysis sees it."""

from collections.abc import Mapping
from functools import cache

from callframe.arch.cpu import Cpu, FloatControl, SystemCall
from callframe.arch.effects import NONE
from callframe.arch.x86 import registers
from callframe.arch.x86.decoder import X86Decoder
from callframe.arch.x86.teaching import teaching
from callframe.arch.x86.traps import trap_model

_DARWIN_EXIT = 0x2000001
_SYSTEM_CALLS: Mapping[int, Mapping[int, SystemCall]] = {
    8: {15: "signal-return", 56: "clone", 60: "exit", 231: "exit", 435: "thread", _DARWIN_EXIT: "exit"},
    4: {1: "exit", 119: "signal-return", 120: "clone", 173: "signal-return", 252: "exit", 435: "thread"},
}


@cache
def describe(word: int, features: frozenset[str]) -> Cpu:
    names = registers.names(word)
    return Cpu(
        word=word,
        names=names,
        widths=tuple(8 if registers.XMM <= number < registers.FS else word for number in range(len(names))),
        general=tuple(number for number in range(2 * word) if number != registers.SP),
        stack_pointer=registers.SP,
        traps=trap_model(word),
        float_controls=(
            FloatControl("MXCSR", 0xFFC0, "keep it with `stmxcsr`, and put it back with `ldmxcsr`"),
            FloatControl(
                "the x87 control word", 0x0F3F, "keep it with `fnstcw`, and put it back with `fldcw`"
            ),
        ),
        indirect_call="call",
        transfers=("call", "jmp"),
        landing_pad=("ibt", f"endbr{8 * word}"),
        wide_results=1,
        vector_names=tuple(f"the upper part of ymm{n}" for n in range(32)),
        temporaries=(registers.VALUE, registers.SECOND, registers.ADDRESS),
        decoder=lambda data, *_: X86Decoder(word, data),
        instruction_alignment=1,
        system_call_number=registers.AX,
        system_call_results=(registers.AX,),
        thread_stack=registers.SI if word == 8 else registers.CX,
        exception_registers=(registers.AX, registers.DX),
        system_calls=_SYSTEM_CALLS[word],
        segments=(registers.FS, registers.GS),
        direction_flag=registers.DIRECTION_FLAG,
        mmx_state=registers.MMX_STATE,
        got_register=registers.BX if word == 4 else NONE,
        vector_results=("xmm0", "mm0") if word == 4 else (),
        pair_results=(registers.DX, registers.XMM + 2, registers.XMM + 3),
        teaching=teaching(word),
        probe_size=registers.AX,
        vector_count=registers.AX if word == 8 else NONE,
    )
