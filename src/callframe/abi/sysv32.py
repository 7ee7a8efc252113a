"""System V i386: 32-bit Linux and the BSDs."""

from callframe.abi.model import Abi

SYSV32 = Abi(
    name="sysv32",
    title="System V i386",
    cpu="x86",
    triple="i686-linux-gnu",
    word=4,
    stack_pointer="esp",
    frame_pointer="ebp",
    link_register=None,
    preserved=tuple((name, 4) for name in ("ebx", "ebp", "esi", "edi")),
    integer_arguments=(),
    float_arguments=(),
    integer_results=("eax", "edx"),
    float_results=("st0",),
    call_alignment=16,
    callee_may_pop=True,
)
