"""Stand-ins for runtime routines that build or drop their caller's frame, when their code is not at hand."""

from __future__ import annotations

from callframe.abi.helpers import Helper
from callframe.abi.rounding import round_up
from callframe.analysis.conventions import Convention
from callframe.arch.effects import NONE, Effect, Instruction, Op

_SEH_SAVES = -20
"""Where __SEH_prolog4 starts to push ebx, esi and edi: this far from the frame pointer, below the locals."""


def stand_in(helper: Helper, convention: Convention, locals_size: int = 0) -> list[Instruction]:
    """The effects of a call to the routine, the call included; for `restore`, up to its return."""
    cpu, word = convention.cpu, convention.abi.word
    sp, fp = cpu.stack_pointer, convention.frame_pointer
    if helper.kind in ("save", "restore"):
        candidates = [convention.link, *(number for number in convention.preserved if number in cpu.general)]
        needed = 3 if len(candidates) == 3 else helper.saved + 1
        size = round_up(needed * word, convention.abi.call_alignment)
        # Runtimes differ in whether they fill the padding with more registers, so only these are sure.
        saves = helper.kind == "save"
        op = Op.STORE if saves else Op.LOAD
        slots = [
            Effect(op, register, sp, NONE, 1, size - word * (index + 1), word)
            for index, register in enumerate(candidates[:needed])
        ]
        move = Effect(Op.ADD, sp, sp, constant=-size if saves else size)
        effects = [move, *slots] if saves else [*slots, move]
        return [Instruction(0, tuple(effects), (), convention.lanes(helper.changes))]
    saved = [number for number in convention.preserved if number != fp]
    if helper.kind == "seh-prolog":
        # The caller has pushed the size of its locals and its scope table.
        effects = [
            Effect(Op.STORE, fp, sp, NONE, 1, word, word),
            Effect(Op.ADD, fp, sp, constant=word),
            Effect(Op.ADD, sp, fp, constant=_SEH_SAVES - locals_size - word * len(saved)),
            Effect(Op.STORE, NONE, fp, NONE, 1, -4 * word, 4 * word),
            *(
                Effect(Op.STORE, each, sp, NONE, 1, word * (len(saved) - index), word)
                for index, each in enumerate(saved)
            ),
            Effect(Op.STORE, NONE, sp, size=word),
        ]
        return [Instruction(0, tuple(effects), (), convention.results[:1])]
    effects = [
        *(
            Effect(Op.LOAD, each, sp, NONE, 1, word * (len(saved) - index), word)
            for index, each in enumerate(saved)
        ),
        Effect(Op.ADD, sp, fp),
        Effect(Op.LOAD, fp, sp, size=word),
        Effect(Op.ADD, sp, sp, constant=word),
    ]
    return [Instruction(0, tuple(effects))]
