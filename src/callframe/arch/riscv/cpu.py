"""RISC-V as the analysis sees it."""

from functools import cache

from callframe.arch.cpu import Cpu, FloatControl
from callframe.arch.riscv import registers
from callframe.arch.riscv.decoder import RiscvDecoder
from callframe.arch.riscv.teaching import TEACHING
from callframe.arch.riscv.traps import TRAPS


@cache
def describe(word: int, features: frozenset[str]) -> Cpu:
    return Cpu(
        word=word,
        names=registers.NAMES,
        widths=(word,) * 32 + (8,) * 35,
        general=tuple(number for number in range(1, 32) if number != registers.SP),
        stack_pointer=registers.SP,
        traps=TRAPS,
        float_controls=(
            FloatControl(
                "the rounding mode in frm",
                0xE0,
                "keep it with `frrm`, and put it back with `fsrm`",
                is_carried=False,
            ),
        ),
        indirect_call="jalr",
        transfers=("jal", "j"),
        landing_pad=("zicfilp", "lpad 0"),
        landing_pad_alignment=4,
        vector_names=(*(f"v{n}" for n in range(32)), "the setting of vl and vtype"),
        variant_vector_mask=0xFF0000FE,
        temporaries=(registers.TEMPORARY, registers.DISCARDED),
        decoder=lambda data, *_: RiscvDecoder(word, "zcmp" in features, data),
        instruction_alignment=2,
        system_call_number=registers.A7,
        system_call_results=(registers.A0,),
        thread_stack=registers.A1,
        exception_registers=(registers.A0, registers.A1),
        system_calls={93: "exit", 94: "exit", 139: "signal-return", 220: "clone", 435: "thread"},
        splits_addresses=True,
        constants=((registers.ZERO, 0),),
        alternate_link=registers.T0,
        variant_vectors=registers.VARIANT_VECTORS,
        teaching=TEACHING,
        services_by_argument=("venus",),
        console_exits=((registers.A7, 10), (registers.A0, 10), (registers.A0, 17)),
    )
