"""The effects of the millicode routines that save and restore their caller's registers."""

from callframe.abi import Abi
from callframe.abi.helpers import Helper
from callframe.abi.rounding import round_up
from callframe.arch.cpu import Cpu
from callframe.arch.effects import NONE, Effect, Instruction, Op
from callframe.arch.riscv.registers import RA


def stand_in(helper: Helper, abi: Abi, cpu: Cpu, locals_size: int) -> Instruction:
    word, sp = cpu.word, cpu.stack_pointer
    candidates = [RA, *(cpu.number(name) for name, _ in abi.preserved if cpu.number(name) in cpu.general)]
    needed = 3 if len(candidates) == 3 else helper.saved + 1
    size = round_up(needed * word, abi.call_alignment)
    # Runtimes differ in whether they fill the padding with more registers, so only these are sure.
    saves = helper.kind == "save"
    op = Op.STORE if saves else Op.LOAD
    slots = [
        Effect(op, register, sp, NONE, 1, size - word * (index + 1), word)
        for index, register in enumerate(candidates[:needed])
    ]
    move = Effect(Op.ADD, sp, sp, constant=-size if saves else size)
    effects = [move, *slots] if saves else [*slots, move]
    return Instruction(0, tuple(effects), (), tuple(map(cpu.number, helper.changes)))
