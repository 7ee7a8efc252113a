"""What each class of undecided function means, by `FunctionReport.reason_kind`."""

REASONS = {
    "indirect-jump": "It jumps to targets that could not be worked out.",
    "indirect-call": "It calls a routine of its own file by an address that could not be worked out.",
    "unknown-instruction": "It reaches an instruction that callframe does not know, or a label that a "
    "listing lacks.",
    "unknown-sp": "It moves the stack pointer by an amount that is not known.",
    "unknown-mask": "A vector store would reach a saved register, unless an unknown mask prevents it.",
    "lost-track": "It leaves a value of unknown origin in a register that it must preserve or return.",
    "saved-elsewhere": "It restores a register from memory whose content is not known.",
    "may-not-return": "It is right only if some callee never returns. If that is so, name the callee with "
    "`--no-return`.",
    "irregular-callee": "It calls a function that does not come back in the usual way.",
    "undecided-callee": "It may rely on what a local function does, and that one is undecided or broken.",
    "runs-off": "Control runs past the end of the code. A return may be missing.",
    "stack-switch": "It changes stacks without a whole context switch, as `longjmp` and new threads do.",
    "start-up": "It sets up registers that belong to the system, as start-up code does.",
    "signal-trampoline": "It returns from a signal handler, through the kernel.",
    "interrupt-handler": "It returns from an interrupt, and not to a caller.",
    "private-convention": "It is called or left by a convention of its own.",
    "vector-convention": "Its convention preserves vector registers, whose saves are not followed.",
    "unknown-author": "Whether it is a fault depends on whether a compiler wrote it, and nothing shows that.",
    "unset-variable": "It reads a register that a call may change, perhaps for a variable that is not set.",
    "unknown-mode": "It seems to enter code as another instruction set, but no symbol says which that is.",
    "unreadable-table": "Its table of exception handlers is damaged, so their code is not checked.",
    "not-executable": "It lies in a section that cannot be executed. A `.text` directive may be missing.",
    "unreached-code": "It stands for a large share of the file's code, to which no function leads.",
    "too-large": "It needs more than the limit of work for one function.",
}
