"""The built-in prototypes against the headers of glibc, musl and MinGW, and against compilers' own names."""

import re
import subprocess
import sys

import pytest

from callframe.abi import ABIS, find_abi
from callframe.abi.c_library import library_shapes, library_signature
from callframe.prototype.declarations import functions_in
from callframe.prototype.flags import Switches
from callframe.prototype.reading import read
from callframe.toolchain import tools
from callframe.toolchain.target import target_flags

ISO = "assert ctype errno fenv inttypes locale math setjmp signal stdio stdlib string time wchar wctype"
UNIX = """arpa/inet dirent dlfcn fcntl malloc netdb pthread sched semaphore strings sys/mman sys/resource
    sys/socket sys/stat sys/time sys/uio sys/wait syslog termios unistd"""
WINDOWS = "fcntl io malloc"
BUILDS = [
    ["-D_GNU_SOURCE"],
    ["-D_GNU_SOURCE", "-O2", "-D_FORTIFY_SOURCE=2"],
    ["-D_DEFAULT_SOURCE", "-D_FILE_OFFSET_BITS=64", "-D_TIME_BITS=64", "-D__USE_MINGW_ANSI_STDIO=1"],
]
# Compilers call these as built-ins, so no header declares them.
BUILT_IN = re.compile(r"__(mem|st[rp])\w+_chk|__stack_chk_fail|__chk_fail|__aeabi_\w+")


def places(signature):
    def place(value):
        # A va_list that is a struct goes by reference, and so as any pointer does.
        is_list = value and "va_list" in value.type
        size = sum(piece.size for piece in value.pieces) if is_list else value and value.size
        return value and (size, value.pieces, value.by_reference and not is_list, value.extension)

    return list(map(place, (signature.result, *signature.parameters))), signature.callee_pops, signature.al


def declared(abi, flags):
    """Each function of the headers, by its name, and by its symbol where they give it another."""
    headers = f"{ISO} {WINDOWS if abi.system == 'windows' else UNIX}".split()
    headers = [name for name in headers if (name, abi.system) != ("malloc", "darwin")]
    text = "#define __GLIBC__ 2\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 40\n"
    unit = read(text + "".join(f"#include <{name}.h>\n" for name in headers), abi, (), flags)
    # The inline overloads that _FORTIFY_SOURCE adds are no functions of the library.
    functions = [each for each in functions_in(unit, abi, flags, pointees=False) if each.symbol[:2] != "_Z"]
    return {name: function for function in functions for name in (function.name, function.symbol)}


@pytest.mark.parametrize("name", [*ABIS, "mingw64", "mingw32"])
def test_each_prototype_agrees_with_the_headers(name):
    abi = find_abi(name)
    seen, wrong = set(), set()
    for flags in BUILDS:
        for symbol, function in declared(abi, flags).items():
            if ours := library_signature(symbol, abi):
                theirs = abi.classify(function.prototype(abi, Switches())[0])
                seen.add(ours.name)
                if (places(ours), ours.variadic) != (places(theirs), theirs.variadic):
                    wrong.add(symbol)
                if ours.no_return and not theirs.no_return and abi.system != "windows":
                    wrong.add(symbol)
    assert not wrong
    if abi.system == "darwin":  # It lacks what is glibc's own.
        assert {"printf", "mmap", "strtod"} <= seen
        return
    unseen = {
        name
        for name in library_shapes(abi.system == "windows", abi.word).keys() - seen
        if not name.startswith(("_Z", "??")) and not BUILT_IN.fullmatch(name)
    }
    musl = abi.cpu.startswith("riscv") and not abi.name.endswith("d")
    assert not {name for name in unseen if not (musl and (name.startswith("__") or name.endswith("64")))}


def assembly(text, abi, *flags):
    outcome = tools.clang([*target_flags(abi), *flags, "-S", "-o", "-", "-"], text.encode())
    return outcome.output.decode()


def test_checked_built_ins_take_the_arguments_that_clang_passes():
    abi = find_abi("sysv64")
    calls = {
        "memcpy memmove mempcpy strncpy strncat": "a, b, n, room",
        "memset": "a, 1, n, room",
        "strcpy strcat stpcpy": "a, b, room",
    }
    body = "".join(
        f"__builtin___{name}_chk({given});" for names, given in calls.items() for name in names.split()
    )
    text = f"void f(char *a, char *b, __SIZE_TYPE__ n, __SIZE_TYPE__ room) {{ {body} }}"
    found = re.findall(r"declare ptr @(\w+)\((.*)\)", assembly(text, abi, "-xc", "-emit-llvm"))
    assert len(found) == 9
    for name, parameters in found:
        ours = library_signature(name, abi).parameters
        assert [each.split()[0] for each in parameters.split(", ")] == [
            f"i{8 * each.size}" if each.integer else "ptr" for each in ours
        ]


@pytest.mark.parametrize("name", ["sysv64", "sysv32", "win64", "win32", "mingw64", "mingw32", "ilp32"])
def test_new_and_delete_go_by_the_names_that_clang_gives_them(name):
    abi = find_abi(name)
    text = """typedef __SIZE_TYPE__ size;
        void operator delete(void *, size) noexcept;
        void *one() { return operator new(1); }
        void *many() { return operator new[](1); }
        void drop(void *p) { operator delete(p); }
        void drop_many(void *p) { operator delete[](p); }
        void drop_sized(void *p) { operator delete(p, 1); }"""
    called = re.findall(r'^\tcall[lq]?\t"?([^"\s]+)', assembly(text, abi, "-xc++", "-fno-pic"), re.MULTILINE)
    found = [library_signature(symbol, abi) for symbol in called]
    shapes = [(len(signature.parameters), signature.result is not None) for signature in found]
    assert shapes == [(1, True), (1, True), (1, False), (1, False), (2, False)]


@pytest.mark.parametrize(
    ("symbol", "abi", "name"),
    [
        ("printf@GLIBC_2.2.5", "sysv64", "printf"),
        ("__imp_printf", "win64", "printf"),
        ("__imp__printf", "win32", "printf"),
        ("printf", "win32", "printf"),
        ("__errno", "win32", "_errno"),
        ("_errno", "win32", "_errno"),
        ("_printf", "sysv32", None),
        ("_printf", "win64", None),
        ("_printf@4", "win32", None),
        ("socket", "win32", None),
        ("time", "sysv32", None),
        ("mmap", "ilp32", None),
        ("index", "sysv64", None),
    ],
)
def test_spellings(symbol, abi, name):
    signature = library_signature(symbol, find_abi(abi))
    assert (signature and signature.name) == name


def test_it_needs_no_libclang():
    program = (
        "import sys; from callframe.abi import c_library, find_abi;"
        "assert c_library.library_signature('puts', find_abi('sysv64')); sys.exit('clang' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
