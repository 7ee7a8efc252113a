"""Library functions that never return, always or with some arguments."""

from __future__ import annotations

import re
from collections.abc import Collection

from callframe.abi.model import Abi

_NEVER_RETURN = frozenset(
    """
    abort exit Exit quick_exit thrd_exit pthread_exit longjmp siglongjmp longjmp_chk err errx verr verrx
    assert_fail assert_perror_fail assert_func assert_rtn libc_assert_fail stack_chk_fail stack_chk_fail_local
    chk_fail fortify_fail libc_fatal libc_message libc_start_main libc_longjmp libc_siglongjmp pthread_unwind
    pthread_unwind_next libc_alloc_buffer_create_failure libc_dynarray_at_failure dl_signal_error
    dl_signal_exception dl_fatal_printf dl_reloc_bad_type run_exit_handlers
    cxa_end_cleanup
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
    return (
        (1 << 8 * abi.word) - 1
        if abi.system == "windows" and _windows_name(symbol) == "GetCurrentProcess"
        else None
    )


def fatal_arguments(symbol: str, abi: Abi) -> Collection[int | None]:
    """The first arguments with which a library function ends the process."""
    if abi.system == "windows":
        return (
            [constant_result("GetCurrentProcess", abi)] if _windows_name(symbol) == "TerminateProcess" else ()
        )
    return range(1, 256) if symbol in ("error", "error_at_line") else ()
