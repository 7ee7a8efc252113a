"""What an instruction does, in terms that name no CPU. Registers are small numbers; sizes are bytes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from enum import IntEnum

    from callframe.arch.details import Detail
    from callframe.arch.traps import Control
else:
    # The members are plain numbers when it runs: those of a real enum take ten times as long to look up.
    IntEnum = object

NONE: Final = -1
"""In place of a register: there is none."""
PC: Final = -2
"""In place of `left`: the address of the instruction itself."""
PAGE: Final = -3
"""In place of `left`: that address, rounded down to a multiple of PAGE_SIZE."""
PAGE_SIZE: Final = 4096


# Users' baselines know a nameless function by a hash of the numbers of `Op` and `Flow`: add, never renumber.
class Op(IntEnum):
    """Below, `sum` is left + right * scale + constant, and `operand` is right, or else the constant."""

    ADD = 0  # target = sum; with a size, that is only the upper part of an address
    COPY = 1  # target = the low `size` bytes of left, zero-extended
    EXTEND = 2  # the same, sign-extended
    LOAD = 3  # target = memory[sum], zero-extended; with no target, only a read
    LOAD_SIGNED = 4
    STORE = 5  # memory[sum] = target; with no target, something unknown
    PUSH = 6  # a store that may be there only to move the stack pointer
    TOUCH = 7  # memory[sum] is accessed and keeps its value
    ALIGNED = 8  # faults unless sum is a multiple of size
    FILL = 9  # `right` items of `size` bytes are written from left upward
    SUBTRACT = 10  # target = left - operand
    AND = 11
    OR = 12
    XOR = 13
    MULTIPLY = 14
    SHIFT_RIGHT = 15
    SELECT = 16  # target = left, or right on the relations in `constant` (0 if they are not known)
    COMPARE = 17  # flags = left against operand; in a branch it is its own test, and the flags stay
    BOUNDED = 18  # target = some number from 0 to constant
    MODE_ON = 19  # target, a mode flag, is switched on
    FORGET = 20  # target = something unknown
    VECTOR_LENGTH = 21  # target = the bytes in a vector register: unknown, but always the same


@dataclass(slots=True, unsafe_hash=True)
class Effect:
    op: Op
    target: int = NONE
    left: int = NONE
    right: int = NONE
    scale: int = 1
    constant: int = 0
    size: int = 0


class Flow(IntEnum):
    NEXT = 0
    BRANCH = 1
    JUMP = 2
    CALL = 3
    RETURN = 4
    """A jump that is spelled as a return."""
    SYSTEM_CALL = 5
    TRAP = 6
    BREAK = 7
    """Compilers use it as a trap, but execution can go on after it."""
    INTERRUPT_RETURN = 8
    UNSUPPORTED = 9


GOES_ON: Final = frozenset({Flow.NEXT, Flow.BRANCH, Flow.CALL})
"""The next instruction is as a rule reached too."""

# How two numbers can relate, as bits; a branch is taken on a set of them.
EQUAL: Final = 1
LESS_BELOW, LESS_ABOVE, GREATER_BELOW, GREATER_ABOVE = 2, 4, 8, 16
"""As signed numbers, and then as unsigned."""
LESS: Final = LESS_BELOW | LESS_ABOVE
GREATER: Final = GREATER_BELOW | GREATER_ABOVE
BELOW: Final = LESS_BELOW | GREATER_BELOW
ABOVE: Final = LESS_ABOVE | GREATER_ABOVE
ANY_RELATION: Final = 31
AGAINST_ZERO: Final = 32
"""The set holds only if the comparison was with zero."""
UNRELATED: Final = 64
"""The condition tells nothing of the numbers. Its other bits only set it apart from its opposite."""
NEGATIVE: Final = LESS | AGAINST_ZERO
OVERFLOW: Final = UNRELATED | 1


def opposite(condition: int) -> int:
    return condition ^ ANY_RELATION


def fixed_operand(left: int, address: int) -> int:
    """What NONE, PC or PAGE stands for in the instruction at an address."""
    return address if left == PC else address & -PAGE_SIZE if left == PAGE else 0


@dataclass(slots=True, unsafe_hash=True)
class Instruction:
    """Shared by all places with the same bytes: `displacement` and PC count from its own address."""

    size: int
    effects: tuple[Effect, ...] = ()
    uses: tuple[int, ...] = ()
    """Registers whose values matter to it. One that is only copied or stored is not among them."""
    clobbers: tuple[int, ...] = ()
    """Registers that hold something unknown after the effects."""
    sets_flags: bool = False
    flow: Flow = Flow.NEXT
    via: int = NONE
    """The register that holds the destination after the effects; NONE for a direct transfer."""
    displacement: int = 0
    condition: int = 0
    """The relations on which a branch is taken; 0 where it tests something else."""
    link: int = NONE
    """Where a call leaves the return address; NONE where it is pushed."""
    pops: int = 0
    """Bytes of arguments that a return removes."""
    padding: bool = False
    """It does nothing, and assemblers fill gaps with it."""
    spins: bool = False
    """A hint for a waiting loop. After a call, it marks a return point that is never used."""
    unlikely: bool = False
    """In a program it is more often data than code: it is privileged, or all zeros."""
    control: Control | None = None
    details: tuple[Detail, ...] = field(default=(), compare=False)
    merges: tuple[int, ...] = ()
    """Registers of which it keeps a part that may not matter, so that they are not among `uses`."""
    guard: int = 0
    """The condition on which it runs at all; 0 if it always does. A direct branch has none."""

    @property
    def goes_on(self) -> bool:
        """The next instruction is as a rule reached too."""
        return self.flow in GOES_ON or self.guard != 0

    def written(self) -> tuple[int, ...]:
        targets = (effect.target for effect in self.effects if effect.op not in (Op.STORE, Op.PUSH))
        return (*targets, *self.clobbers, self.link)

    def writes(self, register: int) -> bool:
        return register in self.written()

    def reads(self, register: int) -> bool:
        return register in self.uses or any(
            register in (effect.left, effect.right)
            or (effect.target == register and effect.op in (Op.STORE, Op.PUSH))
            for effect in self.effects
        )
