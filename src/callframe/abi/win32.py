"""32-bit Windows: cdecl, stdcall, fastcall and thiscall."""

from callframe.abi.model import Abi

WIN32 = Abi(
    name="win32",
    title="Windows 32-bit",
    cpu="x86",
    triple="i686-windows-msvc",
    word=4,
    stack_pointer="esp",
    frame_pointer="ebp",
    link_register=None,
    preserved=tuple((name, 4) for name in ("ebx", "ebp", "esi", "edi")),
    integer_arguments=(),
    float_arguments=(),
    integer_results=("eax", "edx"),
    float_results=("st0",),
    call_alignment=4,
    windows=True,
    callee_may_pop=True,
)
