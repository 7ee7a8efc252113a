"""32-bit Windows: cdecl, stdcall, fastcall and thiscall."""

from dataclasses import replace

from callframe.abi.i386 import classify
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
    classifier=classify,
    facts=(
        ("integer arguments", "on the stack; fastcall: ecx, edx; thiscall: ecx"),
        ("aggregates", "copied onto the stack"),
        (
            "large results",
            "unless 1, 2, 4 or 8 bytes: buffer's address in the first slot, handed back in eax",
        ),
        ("narrow integers", "upper bits undefined"),
        ("who pops", "cdecl: caller; stdcall, fastcall, thiscall: callee"),
        ("probes", "required from 4096 bytes (__chkstk)"),
        ("variadics", "everything on the stack, always cdecl"),
    ),
)
MINGW32 = replace(WIN32, title="Windows 32-bit (MinGW)", triple="i686-windows-gnu", mingw=True)
