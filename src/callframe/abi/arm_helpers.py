"""The routines of Arm's compilers and systems that have contracts of their own."""

from callframe.abi.helpers import Helper
from callframe.abi.model import numbered

# What the call itself may change, by way of a veneer, a stub or a PLT entry.
_CALL64 = ("x16", "x17", "x30")
_CALL32 = ("r12", "lr")
_VFP = (*numbered("d", 8), *numbered("d", 32, 16))

_SME = {
    "__arm_sme_state": Helper("plain", ("x0", "x1", *_CALL64)),
    "__arm_get_current_vg": Helper("plain", ("x0", *_CALL64)),
    **{
        f"__arm_{name}": Helper("plain", ("x14", "x15", *_CALL64))
        for name in ("tpidr2_save", "tpidr2_restore", "za_disable")
    },
}
AARCH64_HELPERS = _SME | {"__morestack": Helper("unknown")}
APPLE_HELPERS = {
    **{f"_{name}": helper for name, helper in _SME.items()},
    **dict.fromkeys(("___chkstk_darwin", "____chkstk_darwin"), Helper("touches", _CALL64, "x9")),
    "__tlv_bootstrap": Helper("plain", ("x0", *_CALL64)),
}
WINDOWS_HELPERS = _SME | {
    "__chkstk": Helper("touches", _CALL64, "x15", unit=16),
    "__security_check_cookie": Helper("plain", ("x0", *_CALL64)),
    "__security_push_cookie": Helper("plain", _CALL64, pops=-16),
    "__security_pop_cookie": Helper("plain", _CALL64, pops=16),
    "__guard_check_icall_fptr": Helper("plain", (*numbered("x", 15, 9), *_CALL64)),
}

_CASE_TABLES = {"sqi": (1, True), "uqi": (1, False), "shi": (2, True), "uhi": (2, False), "si": (4, True)}
_CORE = numbered("r", 4)
AARCH32_HELPERS = {
    **{
        f"__gnu_thumb1_case_{name}": Helper("case-table", ("lr",), "r0", entry=size, signed=signed)
        for name, (size, signed) in _CASE_TABLES.items()
    },
    **{
        f"__aeabi_c{real}{test}": Helper("plain", (*_CALL32, *_VFP), sets_flags=True, takes_arguments=True)
        for real in "df"
        for test in ("cmpeq", "cmple", "rcmple")
    },
    **dict.fromkeys(
        ("__aeabi_ldivmod", "__aeabi_uldivmod"),
        Helper("plain", (*_CORE, *_CALL32, *_VFP), results=_CORE, needs_alignment=True, takes_arguments=True),
    ),
    # Thumb code of glibc makes system calls through it, since r7 may be its frame pointer.
    "__libc_do_syscall": Helper("plain", ("r0", *_CALL32), takes_arguments=True),
    "__aeabi_read_tp": Helper("plain", ("r0", *_CALL32)),
    "__gnu_mcount_nc": Helper("plain", ("r12",), pops=4, pops_link=True),
    "__gnu_cmse_nonsecure_call": Helper("plain", (*_CORE, "r4", *_CALL32, *_VFP), needs_alignment=True),
    **{f"_call_via_{name}": Helper("indirect", register=name) for name in numbered("r", 10)},
    **{
        f"_call_via_{spelled}": Helper("indirect", register=name)
        for spelled, name in (("sl", "r10"), ("fp", "r11"), ("ip", "r12"))
    },
    "__morestack": Helper("unknown"),
}
