"""The effects of MSVC's routines that build and drop their caller's frame."""

from callframe.abi import Abi
from callframe.abi.helpers import Helper
from callframe.arch.cpu import Cpu
from callframe.arch.effects import NONE, Effect, Instruction, Op
from callframe.arch.x86.registers import AX, BP, BX, DI, SI, SP

_SEH_SAVES = -20
"""Where __SEH_prolog4 starts to push ebx, esi and edi: this far from the frame pointer, below the locals."""


def stand_in(helper: Helper, abi: Abi, cpu: Cpu, locals_size: int) -> Instruction:
    word, saved = cpu.word, (BX, SI, DI)
    if helper.kind == "seh-prolog":
        # The caller has pushed the size of its locals and its scope table.
        effects = [
            Effect(Op.STORE, BP, SP, NONE, 1, word, word),
            Effect(Op.ADD, BP, SP, constant=word),
            Effect(Op.ADD, SP, BP, constant=_SEH_SAVES - locals_size - word * len(saved)),
            Effect(Op.STORE, NONE, BP, NONE, 1, -4 * word, 4 * word),
            *(
                Effect(Op.STORE, each, SP, NONE, 1, word * (len(saved) - index), word)
                for index, each in enumerate(saved)
            ),
            Effect(Op.STORE, NONE, SP, size=word),
        ]
        return Instruction(0, tuple(effects), (), (AX,))
    effects = [
        *(
            Effect(Op.LOAD, each, SP, NONE, 1, word * (len(saved) - index), word)
            for index, each in enumerate(saved)
        ),
        Effect(Op.ADD, SP, BP),
        Effect(Op.LOAD, BP, SP, size=word),
        Effect(Op.ADD, SP, SP, constant=word),
    ]
    return Instruction(0, tuple(effects))
