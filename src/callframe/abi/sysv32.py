"""System V i386: 32-bit Linux and the BSDs."""

from callframe.abi.i386 import classify
from callframe.abi.model import Abi, Facts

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
    classifier=classify,
    facts=Facts(
        argument_order="everything on the stack, but for three vectors",
        aggregates="copied onto the stack",
        large_results="every struct: buffer's address in the first slot, handed back in eax",
        narrow_integers="upper bits undefined; compilers extend arguments to 32 bits",
        who_pops="caller, but the callee pops a hidden result pointer",
        probes="optional (-fstack-clash-protection)",
        variadics="everything on the stack",
        c_types="long 4, long double 12 (x87); long long and double 4-aligned; char signed",
        other_state="direction flag clear; MXCSR and x87 control bits preserved",
    ),
)
