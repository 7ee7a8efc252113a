"""The loose ends that compilers leave, which would be faults in hand-written code.

Each is allowed in a function that a compiler wrote. Where the author is not known, a function that needs one
is undecided. None excuses the loss of a value that the function set, or was given, and then uses.
"""

from typing import Literal

Leniency = Literal[
    # A variable that is not set on some path is copied or stored with whatever its register holds.
    "unset-variable",
    # Rust returns the second of two scalars in a register that the convention does not use for results.
    "scalar-pair",
    # A callee with no known prototype preserves more vector registers, as its declaration says.
    "vector-callee",
    # An argument is set up for a callee that ignores it, and returns a result in the same register.
    "ignored-argument",
    # An instruction computes with whatever is in a register or slot, and the outcome is dropped.
    "dropped-outcome",
    # A local function is called as the optimiser likes, whatever its name or prototype says.
    "changed-prototype",
    # An address below sp, or a save's slot, is formed only as a base for indexing.
    "biased-address",
    # Any register is stored below sp, only to touch the page.
    "probing-store",
    # A result that was just compared with zero stands in for a zero.
    "known-zero",
    # An unwind row comes late or stays too long, where no exception can come.
    "late-unwind-row",
    # An `asm` statement pushes and pops with no unwind directives. That is a warning.
    "undescribed-push",
    # A control register is put back only if a flag, which cannot be followed, says that it was changed.
    "conditional-restore",
    # A function installs the control bits that it is given, and then calls another only to raise exceptions.
    "raising-setter",
    # The hidden result pointer comes back by a way that is not followed.
    "kept-pointer",
    # A value is not extended, since the compiler knows its range.
    "known-range",
    # Paths that never return meet with different frames.
    "shared-dead-end",
    # A counted loop or an alloca stays inside the frame that was made for it.
    "sized-frame",
    # An `asm` statement installs a stack or a system register, or an interrupt handler changes its context.
    "system-code",
]
