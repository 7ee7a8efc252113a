"""System V x86-64: Linux, the BSDs and macOS."""

from callframe.abi.model import Abi

SYSV64 = Abi(
    name="sysv64",
    title="System V x86-64",
    cpu="x86-64",
    triple="x86_64-linux-gnu",
    word=8,
    stack_pointer="rsp",
    frame_pointer="rbp",
    link_register=None,
    preserved=tuple((name, 8) for name in ("rbx", "rbp", "r12", "r13", "r14", "r15")),
    integer_arguments=("rdi", "rsi", "rdx", "rcx", "r8", "r9"),
    float_arguments=tuple(f"xmm{n}" for n in range(8)),
    integer_results=("rax", "rdx"),
    float_results=("xmm0", "xmm1"),
    call_alignment=16,
    red_zone=128,
)
