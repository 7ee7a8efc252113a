"""Microsoft x64: Windows and UEFI."""

from callframe.abi.model import Abi

WIN64 = Abi(
    name="win64",
    title="Microsoft x64",
    cpu="x86-64",
    triple="x86_64-windows-msvc",
    word=8,
    stack_pointer="rsp",
    frame_pointer="rbp",
    link_register=None,
    preserved=(
        *((name, 8) for name in ("rbx", "rbp", "rsi", "rdi", "r12", "r13", "r14", "r15")),
        *((f"xmm{n}", 16) for n in range(6, 16)),
    ),
    integer_arguments=("rcx", "rdx", "r8", "r9"),
    float_arguments=("xmm0", "xmm1", "xmm2", "xmm3"),
    integer_results=("rax",),
    float_results=("xmm0",),
    call_alignment=16,
    body_alignment="non-leaf",
    shadow_space=32,
    windows=True,
)
