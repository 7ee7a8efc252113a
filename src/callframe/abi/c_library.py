"""The prototypes of the C library, known without its headers.

A wrong entry is a false alarm, so these are left out:
- what travels in other places under another library or build option: `long double`, `mode_t`, `ioctl`,
  `strerror_r`, `time_t` and `off_t` on 32-bit targets, and the names that Windows gives to Winsock;
- what returns twice, such as `setjmp` and `vfork`;
- names outside ISO C that programs often give another meaning, such as `index`, `link`, `send` and `getline`.
"""

from __future__ import annotations

from functools import cache

from callframe.abi.ctype import CType, Field, Parameter, Prototype
from callframe.abi.model import Abi
from callframe.abi.signature import Signature

# Each table gives, for a shape, the functions that have it. `ptr` is any pointer, or a va_list.
# A result of `never` marks a function that does not return.

_EVERYWHERE = {
    "never()": "abort __stack_chk_fail __chk_fail",
    "never(int)": "exit _exit _Exit quick_exit",
    "never(ptr, int)": "longjmp",
    "void(uint)": "srand",
    "void(ptr)": "free perror clearerr rewind",
    "void(ptr, ptr)": "setbuf",
    "void(ptr, size_t, size_t, ptr)": "qsort",
    "int()": "getchar rand fegetround",
    "int(int)": """putchar abs raise isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct
        isspace isupper isxdigit tolower toupper fesetround feclearexcept feraiseexcept fetestexcept""",
    "int(wint_t)": """iswalnum iswalpha iswblank iswcntrl iswdigit iswgraph iswlower iswprint iswpunct
        iswspace iswupper iswxdigit wctob""",
    "int(double)": "ilogb",
    "int(float)": "ilogbf",
    "int(ptr)": """puts fclose fflush fgetc getc feof ferror remove atoi atexit at_quick_exit system mbsinit
        fileno""",
    "int(int, ptr)": "fputc putc ungetc",
    "int(ptr, int)": "fwide",
    "int(ptr, wchar_t)": "wctomb",
    "int(ptr, size_t)": "mblen",
    "int(ptr, ptr)": """strcmp strcoll wcscmp wcscoll fputs fputws rename fgetpos fsetpos vprintf vscanf
        vwprintf vwscanf""",
    "int(ptr, long, int)": "fseek",
    "int(ptr, ptr, size_t)": "memcmp strncmp wcsncmp wmemcmp mbtowc",
    "int(ptr, ptr, ptr)": "vfprintf vsprintf vfscanf vsscanf vfwprintf vfwscanf vswscanf",
    "int(ptr, ptr, int, size_t)": "setvbuf",
    "int(ptr, size_t, ptr, ptr)": "vsnprintf",
    "int(ptr, ...)": "printf scanf wprintf wscanf",
    "int(ptr, ptr, ...)": "fprintf sprintf fscanf sscanf fwprintf fwscanf swscanf",
    "int(ptr, size_t, ptr, ...)": "snprintf",
    "wint_t()": "getwchar",
    "wint_t(int)": "btowc",
    "wint_t(wint_t)": "towlower towupper",
    "wint_t(wchar_t)": "putwchar",
    "wint_t(ptr)": "fgetwc getwc",
    "wint_t(wchar_t, ptr)": "fputwc putwc",
    "wint_t(wint_t, ptr)": "ungetwc",
    "long(long)": "labs",
    "long(ptr)": "atol ftell",
    "long(double)": "lrint lround",
    "long(float)": "lrintf lroundf",
    "long(ptr, ptr, int)": "strtol wcstol",
    "ulong(ptr, ptr, int)": "strtoul wcstoul",
    "llong(llong)": "llabs imaxabs",
    "llong(ptr)": "atoll",
    "llong(double)": "llrint llround",
    "llong(float)": "llrintf llroundf",
    "llong(ptr, ptr, int)": "strtoll wcstoll strtoimax",
    "ullong(ptr, ptr, int)": "strtoull wcstoull strtoumax",
    "div_t(int, int)": "div",
    "ldiv_t(long, long)": "ldiv",
    "lldiv_t(llong, llong)": "lldiv",
    "size_t(ptr)": "strlen wcslen",
    "size_t(ptr, size_t)": "strnlen wcsnlen",
    "size_t(ptr, ptr)": "strspn strcspn wcsspn wcscspn",
    "size_t(ptr, ptr, size_t)": "strxfrm wcsxfrm mbstowcs wcstombs",
    "size_t(ptr, size_t, ptr)": "mbrlen",
    "size_t(ptr, wchar_t, ptr)": "wcrtomb",
    "size_t(ptr, ptr, size_t, ptr)": "mbrtowc mbsrtowcs wcsrtombs",
    "size_t(ptr, size_t, ptr, ptr)": "strftime wcsftime",
    "size_t(ptr, size_t, size_t, ptr)": "fread fwrite",
    "ptr()": "tmpfile localeconv",
    "ptr(int)": "strerror",
    "ptr(size_t)": "malloc",
    "ptr(ptr)": "getenv strdup tmpnam asctime ctime gmtime localtime",
    "ptr(int, ptr)": "setlocale signal fdopen",
    "ptr(size_t, size_t)": "calloc",
    "ptr(ptr, int)": "strchr strrchr",
    "ptr(ptr, wchar_t)": "wcschr wcsrchr",
    "ptr(ptr, size_t)": "realloc",
    "ptr(ptr, ptr)": "strcpy strcat strstr strpbrk strtok wcscpy wcscat wcsstr wcspbrk fopen",
    "ptr(ptr, int, size_t)": "memset memchr",
    "ptr(ptr, int, ptr)": "fgets fgetws",
    "ptr(ptr, wchar_t, size_t)": "wmemset wmemchr",
    "ptr(ptr, ptr, size_t)": "memcpy memmove strncpy strncat wcsncpy wcsncat wmemcpy wmemmove",
    "ptr(ptr, ptr, ptr)": "freopen",
    "ptr(ptr, ptr, int, size_t)": "memccpy",
    "ptr(ptr, ptr, size_t, size_t, ptr)": "bsearch",
    "double(ptr)": "atof",
    "double(ptr, ptr)": "strtod wcstod",
    "float(ptr, ptr)": "strtof wcstof",
}

_MATHEMATICS = {
    "real(real)": """acos asin atan cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 expm1 log log10
        log1p log2 logb cbrt fabs sqrt erf erfc lgamma tgamma ceil floor nearbyint rint round trunc""",
    "real(real, real)": "atan2 pow hypot fmod remainder copysign nextafter fdim fmax fmin",
    "real(real, int)": "ldexp scalbn",
    "real(real, long)": "scalbln",
    "real(real, ptr)": "frexp modf",
    "real(real, real, real)": "fma",
    "real(real, real, ptr)": "remquo",
    "real(ptr)": "nan",
}
"""Each is there for `double`, and with an `f` at the end of its name for `float`."""

_WORD_OF_64_BITS = {
    "llong(ptr)": "time mktime",
    "double(llong, llong)": "difftime",
}

_UNIX = {
    "never(ptr)": "pthread_exit",
    "never(ptr, int)": "siglongjmp _longjmp __longjmp_chk",
    "never(ptr, ptr, uint, ptr)": "__assert_fail",
    "void()": "tzset",
    "void(uint)": "srandom",
    "void(long)": "srand48",
    "void(ptr)": "flockfile funlockfile freeaddrinfo",
    "void(ptr, size_t)": "bzero explicit_bzero",
    "void(ptr, ptr, size_t)": "bcopy",
    "void(double, ptr, ptr)": "sincos",
    "void(float, ptr, ptr)": "sincosf",
    "int()": "fork getpid getppid getpagesize sched_yield getchar_unlocked",
    "int(int)": "close dup isatty fsync fdatasync ffs putchar_unlocked",
    "int(uint)": "usleep",
    "int(ptr)": """unlink rmdir chdir pipe pclose closedir dlclose mkstemp putenv unsetenv getc_unlocked
        sigemptyset sigfillset sem_wait sem_trywait sem_post sem_destroy pthread_attr_init
        pthread_attr_destroy pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock
        pthread_mutex_destroy pthread_mutexattr_init pthread_mutexattr_destroy pthread_cond_signal
        pthread_cond_broadcast pthread_cond_destroy pthread_rwlock_rdlock pthread_rwlock_wrlock
        pthread_rwlock_unlock pthread_rwlock_destroy""",
    "int(pthread_t)": "pthread_detach pthread_cancel",
    "int(int, int)": "dup2 kill listen",
    "int(int, ptr)": "clock_gettime clock_getres fstat getrlimit setrlimit tcgetattr putc_unlocked",
    "int(uint, ptr)": "pthread_setspecific",
    "int(ptr, int)": "access sigaddset sigdelset pthread_mutexattr_settype",
    "int(ptr, size_t)": "munmap mlock munlock pthread_attr_setstacksize",
    "int(ptr, ptr)": """strcasecmp stat lstat symlink execv execvp gettimeofday nanosleep dladdr pthread_once
        pthread_key_create pthread_mutex_init pthread_cond_init pthread_cond_wait pthread_rwlock_init""",
    "int(pthread_t, ptr)": "pthread_join",
    "int(int, int, int)": "socket",
    "int(int, int, ptr)": "tcsetattr",
    "int(int, ptr, int)": "waitpid",
    "int(int, ptr, uint)": "bind connect",
    "int(int, ptr, ptr)": """accept getsockname getpeername inet_pton sigaction sigprocmask pthread_sigmask
        getopt vdprintf""",
    "int(ptr, int, uint)": "sem_init",
    "int(ptr, size_t, int)": "mprotect madvise msync",
    "int(ptr, size_t, size_t)": "posix_memalign",
    "int(ptr, ptr, int)": "setenv",
    "int(ptr, ptr, size_t)": "strncasecmp bcmp",
    "int(ptr, ptr, ptr)": """execve vasprintf pthread_cond_timedwait __isoc99_vfscanf __isoc99_vsscanf
        __isoc23_vfscanf __isoc23_vsscanf""",
    "int(int, int, int, ptr)": "socketpair",
    "int(ptr, int, ptr, ptr)": "__vfprintf_chk __vasprintf_chk",
    "int(ptr, size_t, ptr, ptr)": "vswprintf",
    "int(ptr, ptr, ptr, ptr)": "pthread_create getaddrinfo",
    "int(int, int, int, ptr, uint)": "setsockopt",
    "int(int, int, int, ptr, ptr)": "getsockopt",
    "int(ptr, int, size_t, ptr, ptr)": "__vsprintf_chk",
    "int(ptr, size_t, int, size_t, ptr, ptr)": "__vsnprintf_chk",
    "int(ptr, ...)": "__isoc99_scanf __isoc23_scanf",
    "int(int, int, ...)": "fcntl",
    "void(int, ptr, ...)": "syslog",
    "void(int, int, ptr, ...)": "__syslog_chk",
    "int(int, ptr, ...)": "dprintf __printf_chk",
    "int(ptr, int, ...)": "open open64",
    "int(ptr, ptr, ...)": """asprintf execl execlp __isoc99_fscanf __isoc99_sscanf __isoc23_fscanf
        __isoc23_sscanf""",
    "int(int, ptr, int, ...)": "openat",
    "int(ptr, int, ptr, ...)": "__fprintf_chk __asprintf_chk",
    "int(ptr, size_t, ptr, ...)": "swprintf",
    "int(ptr, int, size_t, ptr, ...)": "__sprintf_chk",
    "int(ptr, size_t, int, size_t, ptr, ...)": "__snprintf_chk",
    "uint()": "getuid geteuid getgid getegid",
    "uint(uint)": "sleep alarm htonl ntohl",
    "uint(ptr)": "inet_addr",
    "ushort(ushort)": "htons ntohs",
    "long()": "lrand48",
    "long(int)": "sysconf",
    "long(ptr, ptr, int)": "__isoc23_strtol",
    "ulong(ptr, ptr, int)": "__isoc23_strtoul",
    "llong(int, llong, int)": "lseek64",
    "llong(ptr, ptr, int)": "__isoc23_strtoll",
    "ullong(ptr, ptr, int)": "__isoc23_strtoull",
    "size_t(ptr, size_t, size_t, size_t, ptr)": "__fread_chk",
    "ssize_t(int, ptr, int)": "readv writev sendmsg recvmsg",
    "ssize_t(int, ptr, size_t)": "read write",
    "ssize_t(ptr, ptr, size_t)": "readlink",
    "ssize_t(int, ptr, size_t, int)": "recv",
    "ssize_t(int, ptr, size_t, size_t)": "__read_chk",
    "ssize_t(ptr, ptr, int, ptr)": "getdelim",
    "ssize_t(int, ptr, size_t, int, ptr, uint)": "sendto",
    "ssize_t(int, ptr, size_t, int, ptr, ptr)": "recvfrom",
    "pthread_t()": "pthread_self",
    "ptr()": "dlerror __errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc",
    "ptr(int)": "strsignal gai_strerror",
    "ptr(uint)": "pthread_getspecific",
    "ptr(ssize_t)": "sbrk",
    "ptr(ptr)": "opendir readdir",
    "ptr(size_t, size_t)": "aligned_alloc memalign",
    "ptr(ptr, int)": "dlopen strchrnul",
    "ptr(ptr, size_t)": "strndup getcwd",
    "ptr(ptr, ptr)": "stpcpy strsep strcasestr realpath popen fopen64 dlsym gmtime_r localtime_r",
    "ptr(ptr, int, size_t)": "memrchr",
    "ptr(ptr, size_t, size_t)": "reallocarray",
    "ptr(ptr, ptr, size_t)": "stpncpy mempcpy __strcpy_chk __strcat_chk __stpcpy_chk",
    "ptr(ptr, ptr, ptr)": "strtok_r wcstok",
    "ptr(int, ptr, ptr, uint)": "inet_ntop",
    "ptr(ptr, int, size_t, size_t)": "__memset_chk",
    "ptr(ptr, size_t, int, ptr)": "__fgets_chk",
    "ptr(ptr, size_t, ptr, size_t)": "memmem",
    "ptr(ptr, ptr, size_t, size_t)": "__memcpy_chk __memmove_chk __mempcpy_chk __strncpy_chk __strncat_chk",
    "ptr(ptr, size_t, int, int, int, llong)": "mmap64",
    "double()": "drand48",
}

_UNIX_OF_64_BITS = {
    "int(int, llong)": "ftruncate",
    "int(ptr, llong, int)": "fseeko",
    "long()": "clock",
    "llong(ptr)": "ftello",
    "llong(int, llong, int)": "lseek",
    "ssize_t(int, ptr, size_t, llong)": "pread pwrite",
    "ptr(ptr, size_t, int, int, int, llong)": "mmap",
}

# Arm's run-time ABI. Unlike their namesakes, they return nothing, and memset takes the size first.
_UNIX_OF_32_BITS = {
    shape: " ".join(f"__aeabi_{name}{alignment}" for name in names for alignment in ("", "4", "8"))
    for shape, names in (
        ("void(ptr, ptr, size_t)", ("memcpy", "memmove")),
        ("void(ptr, size_t, int)", ("memset",)),
        ("void(ptr, size_t)", ("memclr",)),
    )
}

_OTHERWISE_ON_DARWIN = ("pthread_getspecific", "pthread_setspecific", "sbrk")

_WINDOWS = {
    "void(ptr)": "_aligned_free",
    "int(int)": "_close _isatty",
    "int(ptr)": "_fileno",
    "int(ptr, ptr)": "_stricmp _wcsicmp __mingw_vprintf",
    "int(int, ptr, uint)": "_read _write",
    "int(ptr, ptr, size_t)": "_strnicmp",
    "int(ptr, ptr, ptr)": "__mingw_vfprintf __mingw_vsprintf",
    "int(ptr, size_t, ptr, ptr)": "_vsnprintf __mingw_vsnprintf",
    "int(ptr, ...)": "__mingw_printf __mingw_scanf",
    "int(ptr, int, ...)": "_open",
    "int(ptr, ptr, ...)": "__mingw_fprintf __mingw_sprintf __mingw_fscanf __mingw_sscanf",
    "int(ptr, size_t, ptr, ...)": "_snprintf __mingw_snprintf",
    "long()": "clock",
    "llong(ptr)": "_time64",
    "ptr()": "_errno",
    "ptr(uint)": "__acrt_iob_func",
    "ptr(ptr)": "_strdup",
    "ptr(size_t, size_t)": "_aligned_malloc",
    "ptr(ptr, ptr)": "_wfopen",
}

# Operator new and delete. The mangled names spell size_t, and Microsoft's also the width of a pointer.
_ITANIUM_OPERATORS = {
    "ptr(size_t)": "_Znw{size} _Zna{size}",
    "ptr(size_t, ptr)": "_Znw{size}RKSt9nothrow_t _Zna{size}RKSt9nothrow_t",
    "ptr(size_t, size_t)": "_Znw{size}St11align_val_t _Zna{size}St11align_val_t",
    "void(ptr)": "_ZdlPv _ZdaPv",
    "void(ptr, size_t)": "_ZdlPv{size} _ZdaPv{size} _ZdlPvSt11align_val_t _ZdaPvSt11align_val_t",
    "void(ptr, size_t, size_t)": "_ZdlPv{size}St11align_val_t _ZdaPv{size}St11align_val_t",
}
_MICROSOFT_OPERATORS = {
    "ptr(size_t)": "??2@YA{pointer}{size}@Z ??_U@YA{pointer}{size}@Z",
    "void(ptr)": "??3@YAX{pointer}@Z ??_V@YAX{pointer}@Z",
    "void(ptr, size_t)": "??3@YAX{pointer}{size}@Z ??_V@YAX{pointer}{size}@Z",
}


def library_signature(symbol: str, abi: Abi) -> Signature | None:
    """The signature of the C library's function that an object or a table of imports calls `symbol`.

    `abi` is that of the file. Whether `symbol` means the library's function is for the caller to judge.
    """
    shapes = library_shapes(abi.system == "windows", abi.word)
    symbol = symbol.removeprefix("__imp_") if abi.system == "windows" else symbol.partition("@")[0]
    # 32-bit Windows puts an underscore before a name in objects, but not in tables of imports.
    undecorated = symbol.removeprefix("_") if abi.symbol_prefix else symbol
    name = undecorated if undecorated in shapes else symbol
    if name not in shapes or (abi.system == "darwin" and name in _OTHERWISE_ON_DARWIN):
        return None
    return _classify(name, symbol, shapes[name], abi)


@cache
def library_shapes(windows: bool, word: int) -> dict[str, str]:
    """By its name in C, the shape of each function that is known on such a system."""
    wide = word == 8
    tables = [_EVERYWHERE, _WINDOWS if windows else _UNIX]
    if wide:
        tables += [_WORD_OF_64_BITS] if windows else [_WORD_OF_64_BITS, _UNIX_OF_64_BITS]
    elif not windows:
        tables.append(_UNIX_OF_32_BITS)
    tables.append(_mangled(_ITANIUM_OPERATORS, size=("y" if windows else "m") if wide else "j"))
    if windows:
        size, pointer = ("_K", "PEAX") if wide else ("I", "PAX")
        tables.append(_mangled(_MICROSOFT_OPERATORS, size=size, pointer=pointer))
    shapes = {name: shape for table in tables for shape, names in table.items() for name in names.split()}
    for shape, names in _MATHEMATICS.items():
        for real, suffix in (("double", ""), ("float", "f")):
            shapes |= {name + suffix: shape.replace("real", real) for name in names.split()}
    return shapes


def _mangled(table: dict[str, str], **codes: str) -> dict[str, str]:
    return {shape: names.format(**codes) for shape, names in table.items()}


@cache
def _classify(name: str, symbol: str, shape: str, abi: Abi) -> Signature:
    types = _types(abi)
    result, _, listed = shape.removesuffix(")").partition("(")
    words = listed.split(", ") if listed else []
    prototype = Prototype(
        name=name,
        symbol=symbol,
        parameters=tuple(Parameter(None, types[word]) for word in words if word != "..."),
        result=None if result in ("void", "never") else types[result],
        variadic="..." in words,
        no_return=result == "never",
    )
    return abi.classify(prototype)


@cache
def _types(abi: Abi) -> dict[str, CType]:
    word = abi.word
    long = 4 if abi.system == "windows" else word
    character = 2 if abi.system == "windows" else 4
    alignment_of_8 = 4 if abi.cpu == "x86" and abi.system != "windows" else 8
    types = {
        "ushort": CType("unsigned", 2, 2, "unsigned short"),
        "int": CType("signed", 4, 4, "int"),
        "uint": CType("unsigned", 4, 4, "unsigned int"),
        "long": CType("signed", long, long, "long"),
        "ulong": CType("unsigned", long, long, "unsigned long"),
        "llong": CType("signed", 8, alignment_of_8, "long long"),
        "ullong": CType("unsigned", 8, alignment_of_8, "unsigned long long"),
        "size_t": CType("unsigned", word, word, "size_t"),
        "ssize_t": CType("signed", word, word, "ssize_t"),
        "pthread_t": CType("pointer", word, word, "pthread_t"),
        "wchar_t": CType(
            "unsigned" if abi.system == "windows" else "signed", character, character, "wchar_t"
        ),
        "wint_t": CType("unsigned", character, character, "wint_t"),
        "ptr": CType("pointer", word, word, "void *"),
        "float": CType("float", 4, 4, "float"),
        "double": CType("float", 8, alignment_of_8, "double"),
    }
    for name, member in (("div_t", types["int"]), ("ldiv_t", types["long"]), ("lldiv_t", types["llong"])):
        fields = (Field(member, 0), Field(member, 8 * member.size))
        types[name] = CType("struct", 2 * member.size, member.alignment, name, fields=fields)
    return types
