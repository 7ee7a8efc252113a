"""System V i386: 32-bit Linux. `systems.py` has the variants of other systems."""

from callframe.abi.helpers import Helper, retpolines
from callframe.abi.i386 import classify
from callframe.abi.model import Abi, Description, numbered
from callframe.abi.sysv64 import SYSV64

_GENERAL = ("eax", "ecx", "edx", "ebx", "ebp", "esi", "edi")
_ARITHMETIC = Helper("plain", ("eax", "ecx", "edx"), pops=16)
_WITH_REMAINDER = Helper("plain", ("eax", "ecx", "edx", "ebx"), pops=16)
_SHIFT = Helper("plain", ("eax", "ecx", "edx"))
_HELPERS = {
    **dict.fromkeys(("__chkstk", "__alloca_probe", "__alloca", "___chkstk"), Helper("allocates", ("eax",))),
    **dict.fromkeys(("__alloca_probe_8", "__alloca_probe_16"), Helper("allocates-aligned", ("eax",))),
    **dict.fromkeys(("__alldiv", "__allrem", "__allmul", "__aulldiv", "__aullrem"), _ARITHMETIC),
    **dict.fromkeys(("__alldvrm", "__aulldvrm"), _WITH_REMAINDER),
    **dict.fromkeys(("__allshl", "__allshr", "__aullshr"), _SHIFT),
    **dict.fromkeys(("__fentry__", "mcount", "_mcount", "__mcount"), Helper("plain")),
    "___chkstk_ms": Helper("touches"),
    "__rust_probestack": Helper("touches"),
    "@__security_check_cookie@4": Helper("plain", ("ecx",)),
    "__RTC_CheckEsp": Helper("plain"),
    "__SEH_prolog4": Helper("seh-prolog"),
    "__SEH_epilog4": Helper("seh-epilog"),
    "___guard_check_icall_fptr": Helper("plain", ("eax", "edx")),
    "__guard_check_icall_fptr": Helper("plain", ("eax", "edx")),
    "__x86_return_thunk": Helper("return"),
    "__morestack": Helper("unknown"),
    **{
        f"__{cpu}.get_pc_thunk.{each[1:]}": Helper("pc-thunk", register=each)
        for cpu in ("x86", "i686")
        for each in _GENERAL
    },
}

SYSV32 = Abi(
    name="sysv32",
    title="System V i386",
    cpu="x86",
    system="linux",
    triple="i686-linux-gnu",
    word=4,
    course_alignment=4,
    stack_pointer="esp",
    frame_pointer="ebp",
    link_register=None,
    preserved=tuple((name, 4) for name in ("ebx", "ebp", "esi", "edi")),
    volatile=("eax", "ecx", "edx", *numbered("xmm", 8), *numbered("st", 8)),
    integer_arguments=(),
    float_arguments=(),
    integer_results=("eax", "edx"),
    float_results=("st0",),
    call_alignment=16,
    variadic_area="none",
    frame_record="at-saved-pointer",
    long_double="x87",
    helpers=_HELPERS | retpolines(_GENERAL),
    returns_result_pointer=True,
    regparm=True,
    float_stack_results=1,
    keeps_arguments_in_slots=True,
    stable_vector_size=0,
    wide_scalar_alignment=4,
    builtin_types=SYSV64.builtin_types,
    callee_may_pop=True,
    classifier=classify,
    description=Description(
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
