"""Routines of compiler runtimes that have contracts of their own, and library functions that never return."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from callframe.abi.model import Abi


class Helper(NamedTuple):
    """It needs neither alignment nor shadow space, and keeps every register that is not named here."""

    kind: Literal[
        "plain",
        "touches",  # probes the stack
        "allocates",  # probes, and lowers sp by the size
        "allocates-aligned",  # the same, by a little more
        "pc-thunk",  # puts its return address in `register`
        "save",  # lowers sp and saves the return address and `saved` preserved registers
        "restore",  # undoes that, and returns for its caller
        "seh-prolog",
        "seh-epilog",
        "indirect",  # goes on to the address in `register`
        "return",
        "unknown",  # builds or drops its caller's frame in a way that we do not know
    ]
    changes: tuple[str, ...] = ()
    register: str | None = None
    saved: int = 0
    pops: int = 0


_ARITHMETIC = Helper("plain", ("eax", "ecx", "edx"), pops=16)
_WITH_REMAINDER = Helper("plain", ("eax", "ecx", "edx", "ebx"), pops=16)
_SHIFT = Helper("plain", ("eax", "ecx", "edx"))
_BY_CPU: dict[str, dict[str, Helper]] = {
    "x86-64": {
        "__chkstk": Helper("touches", ("r10", "r11")),
        "_alloca_probe": Helper("touches", ("r10", "r11")),
        "___chkstk_ms": Helper("touches"),
        "__rust_probestack": Helper("touches", ("r11",)),
        "___chkstk": Helper("allocates", ("rax", "r10", "r11")),
        "__alloca": Helper("allocates", ("rax", "r10", "r11"), "rcx"),
        "__security_check_cookie": Helper("plain", ("rcx",)),
        "__fentry__": Helper("plain", ("r11",)),
        "mcount": Helper("plain", ("r11",)),
        "_mcount": Helper("plain", ("r11",)),
        "__guard_dispatch_icall_fptr": Helper("indirect", register="rax"),
        "__guard_xfg_dispatch_icall_fptr": Helper("indirect", register="rax"),
        "__guard_check_icall_fptr": Helper("plain", ("rax", "r10", "r11")),
        "__x86_return_thunk": Helper("return"),
        "__morestack": Helper("unknown"),
    },
    "x86": {
        **dict.fromkeys(
            ("__chkstk", "__alloca_probe", "__alloca", "___chkstk"), Helper("allocates", ("eax",))
        ),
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
    },
}
_FAMILIES = re.compile(
    r"__(?:x86|i686)\.get_pc_thunk\.(?P<thunk>[abcd]x|[sd]i|bp)"
    r"|__riscv_(?P<millicode>save|restore)_(?P<count>\d|1[0-2])"
    r"|__(?:x86_(?:indirect|return)_thunk|llvm_retpoline|llvm_external_retpoline)_(?P<through>[er](?:[abcd]x|[sd]i|bp|[89]|1[0-5]))"
    r"|__S?EH_(?:prolog|epilog)\w*"
)


def find_helper(name: str, abi: Abi) -> Helper | None:
    if helper := _BY_CPU.get(abi.cpu, {}).get(name):
        return helper
    match = _FAMILIES.fullmatch(name)
    if match is None or bool(match["millicode"]) != (abi.family == "riscv"):
        return None
    if match["thunk"]:
        return Helper("pc-thunk", register=f"e{match['thunk']}") if abi.word == 4 else None
    if match["millicode"]:
        kind: Literal["save", "restore"] = "save" if match["millicode"] == "save" else "restore"
        return Helper(kind, ("t1",), saved=int(match["count"]))
    if match["through"]:
        fits = match["through"][0] == abi.stack_pointer[0]
        return Helper("indirect", register=match["through"]) if fits else None
    return Helper("unknown")


def has_contract_of_helper(abi: Abi, changes: set[str], pops: int | None) -> bool:
    """A nameless routine that removes and changes just this is one of the runtime's."""
    known = _BY_CPU.get(abi.cpu, {}).values() if abi.windows and pops else ()
    return any((set(each.changes), each.pops) == (changes, pops) for each in known)


_NEVER_RETURN = frozenset(
    """
    abort exit Exit quick_exit thrd_exit pthread_exit longjmp siglongjmp longjmp_chk err errx verr verrx
    assert_fail assert_perror_fail assert_func assert_rtn libc_assert_fail stack_chk_fail stack_chk_fail_local
    chk_fail fortify_fail libc_fatal libc_message libc_start_main libc_longjmp libc_siglongjmp pthread_unwind
    pthread_unwind_next libc_alloc_buffer_create_failure libc_dynarray_at_failure dl_signal_error
    dl_signal_exception dl_fatal_printf dl_reloc_bad_type run_exit_handlers
    cxa_throw cxa_rethrow cxa_bad_cast cxa_bad_typeid cxa_pure_virtual cxa_deleted_virtual cxa_call_unexpected
    cxa_call_terminate cxa_throw_bad_array_new_length cxa_throw_bad_array_length clang_call_terminate
    Unwind_Resume Unwind_SjLj_Resume ZSt9terminatev ZSt10unexpectedv
    ExitProcess ExitThread FreeLibraryAndExitThread RaiseFailFastException FatalExit RtlExitUserProcess
    RtlExitUserThread CxxThrowException amsg_exit endthread endthreadex invoke_watson report_gsfailure
    report_rangecheckfailure invalid_parameter_noinfo_noreturn std_terminate ?terminate
    Py_Exit Py_FatalError Py_FatalErrorFunc PyThread_exit_thread Py_ExitStatusException
    g_assertion_message_expr OPENSSL_die rust_begin_unwind
    """.split()  # noqa: SIM905
)
_NEVER_RETURN_FAMILIES = re.compile(
    r"ZSt\d+__throw_|ZSt\d+__glibcxx_assert_fail|ZSt17rethrow_exception|ZNSt3__1\d+__(?:throw_|libcpp_verbose_abort)"
    r"|ZN4core9panicking|ZN4core\w+?_fail(?:ed)?17h|ZN5alloc\w+?(?:handle_alloc_error|handle_error|capacity_overflow)"
    r"|\?_X(?:length_error|out_of_range|bad_alloc|invalid_argument|bad_function_call)@"
    r"|std::(?:__1::)?(?:__throw_|terminate\(|__glibcxx_assert_fail)|core::panicking::"
    r"|ubsan_handle_\w+_abort$|asan_report_(?:load|store)(?:\d+|_n)$"
)
SOUNDS_FATAL = re.compile(
    r"panic|fatal|abort|(?<![a-z])(?:die|bail|halt|oom)(?![a-z])|throw|fail|exit|noret|croak|raise|assert"
    r"|terminat|unreach|longjmp",
    re.I,
)
"""Names that suggest, and no more, that a function does not return."""


def never_returns(symbol: str) -> bool:
    name = symbol.removeprefix("__imp_").lstrip("_")
    return name.partition("@")[0] in _NEVER_RETURN or _NEVER_RETURN_FAMILIES.match(name) is not None


def _windows_name(symbol: str) -> str:
    return symbol.removeprefix("__imp_").lstrip("_").partition("@")[0]


def constant_result(symbol: str, abi: Abi) -> int | None:
    """What a library function always returns: on Windows, the handle by which a process names itself."""
    return (1 << 8 * abi.word) - 1 if abi.windows and _windows_name(symbol) == "GetCurrentProcess" else None


def fatal_arguments(symbol: str, abi: Abi) -> Collection[int | None]:
    """The first arguments with which a library function ends the process."""
    if abi.windows:
        return (
            [constant_result("GetCurrentProcess", abi)] if _windows_name(symbol) == "TerminateProcess" else ()
        )
    return range(1, 256) if symbol in ("error", "error_at_line") else ()


def decorated_pops(symbol: str, *, undecorated_is_cdecl: bool) -> int | None:
    """The bytes that a 32-bit Windows function removes, where its name settles that."""
    name = symbol.removeprefix("__imp_")
    if stdcall := re.fullmatch(r"[^@?]+@(\d+)", name):
        return int(stdcall[1])
    if "@" in name or name.lstrip("_").startswith("Z"):
        return 0 if re.match(r"\?(?:[^@?]+@)+@[YSKC]A", name) else None
    return 0 if undecorated_is_cdecl else None


def fastcall_pops(symbol: str) -> range | None:
    """What a fastcall function may remove: the size in its name, less registers, plus a result pointer."""
    fastcall = re.fullmatch(r"@[^@]+@(\d+)", symbol.removeprefix("__imp_"))
    return range(max(int(fastcall[1]) - 8, 0), int(fastcall[1]) + 5, 4) if fastcall else None
