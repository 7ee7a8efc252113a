"""How x86 takes interrupts and exceptions."""

from callframe.arch.traps import TrapModel

_LIDT_OR_SYSTEM_RETURN = rb"\x0f\x01[\x18-\x1f\x58-\x5f\x98-\x9f\xec]|\x0f[\x07\x35]"


def trap_model(word: int) -> TrapModel:
    if word == 8:
        # Up to 8 bytes that align rsp, then ss, rsp, rflags, cs and an error code.
        return TrapModel(rb"[\x48-\x4f]\xcf|" + _LIDT_OR_SYSTEM_RETURN, frame=48)
    return TrapModel(rb"\xcf|" + _LIDT_OR_SYSTEM_RETURN, frame=12)  # eflags, cs and an error code.
