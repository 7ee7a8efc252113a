"""32-bit Windows: cdecl, stdcall, fastcall and thiscall."""

from dataclasses import replace

from callframe.abi.i386 import classify
from callframe.abi.model import Abi, Facts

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
    facts=Facts(
        argument_order="on the stack; fastcall takes ecx and edx first, thiscall ecx",
        aggregates="copied onto the stack",
        large_results="unless 1, 2, 4 or 8 bytes: buffer's address in the first slot, handed back in eax",
        narrow_integers="upper bits undefined",
        who_pops="cdecl: caller; stdcall, fastcall, thiscall: callee",
        probes="required from 4096 bytes (__chkstk)",
        variadics="everything on the stack, always cdecl",
        c_types="long 4, long double 8 (MinGW: 12, x87); char signed",
        other_state="direction flag clear; MXCSR and x87 control bits preserved",
    ),
)
MINGW32 = replace(WIN32, title="Windows 32-bit (MinGW)", triple="i686-windows-gnu", mingw=True)
