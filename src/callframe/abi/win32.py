"""32-bit Windows: cdecl, stdcall, fastcall and thiscall. Its registers have the roles of System V i386."""

from dataclasses import replace

from callframe.abi.sysv32 import SYSV32

WIN32 = replace(
    SYSV32,
    name="win32",
    title="Windows 32-bit",
    triple="i686-windows-msvc",
    call_alignment=4,
    system="windows",
    returns_small_records=True,
    exceptions_on_stack=True,
    wide_scalar_alignment=8,
    symbol_prefix="_",
    long_double="double",
    description=SYSV32.description._replace(
        argument_order="on the stack; fastcall takes ecx and edx first, thiscall ecx",
        large_results="unless 1, 2, 4 or 8 bytes: buffer's address in the first slot, handed back in eax",
        narrow_integers="upper bits undefined",
        who_pops="cdecl: caller; stdcall, fastcall, thiscall: callee",
        probes="required from 4096 bytes (__chkstk)",
        variadics="everything on the stack, always cdecl",
        c_types="long 4, long double 8 (MinGW: 12, x87); char signed",
    ),
)
MINGW32 = replace(
    WIN32, title="Windows 32-bit (MinGW)", triple="i686-windows-gnu", mingw=True, long_double="x87"
)
