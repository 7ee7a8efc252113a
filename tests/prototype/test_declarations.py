"""C as people paste it. Expected places are worked out from the ABI documents."""

import pytest

from callframe import CallframeError
from callframe.abi import ABIS
from callframe.prototype import parse_prototypes, parse_signatures


def one(text, abi="sysv64", **options):
    (signature,) = parse_signatures(text, abi, **options)
    return signature


def places(signature):
    return [[piece.register or piece.stack for piece in each.pieces] for each in signature.parameters]


def sizes(signature):
    return [each.size for each in signature.parameters]


@pytest.mark.parametrize("abi", ABIS)
def test_standard_names_need_no_include(abi):
    word = ABIS[abi].word
    signature = one("bool f(uint8_t, int64_t, size_t, ssize_t, FILE *, va_list, double complex)", abi)
    assert sizes(signature) == [1, 8, word, word, word, 32 if abi == "aapcs64" else word, 16]


def test_windows_names_need_no_include():
    signature = one("BOOL WINAPI Move(HANDLE window, POINT to, unsigned __int64 when)", "win32")
    assert (signature.symbol, signature.callee_pops, sizes(signature)) == ("_Move@20", 20, [4, 8, 8])


def test_the_users_own_declarations_win_over_standard_ones():
    assert sizes(one("typedef short size_t; typedef int bool; int fputs(FILE *, size_t, bool)")) == [8, 2, 4]


@pytest.mark.parametrize(
    "text",
    [
        "long f(int a, double b)",
        "extern long f(int a, double b);;",
        "long f(int a, // first\r\n       double b) /* last */ // end",
        "static inline long f(int a, double b) { return undeclared(a); }",
        "long f(int a, double b); long f(int, double);",
        "#define API\nAPI long\u00a0f(int a, double b)",
    ],
)
def test_forms_of_one_prototype(text):
    signature = one(text)
    assert [each.name for each in signature.parameters] == ["a", "b"]
    assert places(signature) == [["rdi"], ["xmm0"]]


@pytest.mark.parametrize(
    "text",
    [
        "int f(foo)",
        "int f(int, foo)",
        "int f(const foo)",
        "int f(foo x)",
        "foo f(int)",
        "struct s { foo x; }; int f(struct s)",
    ],
)
def test_an_unknown_type_is_never_int(text):
    with pytest.raises(CallframeError, match="unknown type name 'foo'"):
        parse_signatures(text, "sysv64")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f(int)", "f has no result type"),
        ("int f(int", r"expected '\)' at the end"),
        ("int f(void);\nint g(struct s x);", "g: 'struct s' is incomplete"),
        ("int f(void);\n\nint g(int x y);", "<declarations>:3: expected"),
        ("int f(int &x)", r"looks like C\+\+"),
        ("void __vectorcall f(int)", "no rule for the attribute vectorcall"),
        ("__attribute__((interrupt)) void f(void *frame)", "no rule for the attribute interrupt"),
        ("void f(_BitInt(7) x)", "no rule for the type"),
        ("int f(int)\0", "NUL"),
    ],
)
def test_what_cannot_be_placed_says_why(text, message):
    with pytest.raises(CallframeError, match=message):
        parse_signatures(text, "sysv64")


@pytest.mark.parametrize(("members", "levels"), [("a", 100), ("a, b", 40)])
def test_types_past_the_limits_are_refused(members, levels):
    nested = "".join(f"struct s{n + 1} {{ struct s{n} {members}; }};" for n in range(levels))
    with pytest.raises(CallframeError, match="limit"):
        parse_signatures(f"struct s0 {{ char c; }}; {nested} void f(struct s{levels} x)", "lp64d")


def test_a_huge_array_is_not_walked():
    assert places(one("struct s { char c[1 << 30]; }; void f(struct s x, int n)")) == [[0], ["rdi"]]


def test_arrays_functions_and_transparent_unions_are_pointers():
    union = "typedef union { int *a; long *b; } u __attribute__((transparent_union));"
    signature = one(f"{union} void f(int n, double m[n][n], int g(void), u x)")
    assert [each.kind for each in signature.parameters] == ["signed", "pointer", "pointer", "pointer"]


def test_unnamed_arguments_are_promoted():
    signature = one("int printf(const char *, ...)", varargs="char, float ratio, short[3]")
    assert [each.type for each in signature.parameters[1:]] == ["int", "double", "short[3]"]
    assert (places(signature), signature.al) == ([["rdi"], ["rsi"], ["xmm0"], ["rdx"]], 1)


@pytest.mark.parametrize("varargs", ["foo", "int,", "struct s", "int); void g(int"])
def test_bad_varargs_are_blamed(varargs):
    with pytest.raises(CallframeError, match=r"^--varargs: "):
        parse_signatures("int f(int, ...)", "sysv64", varargs=varargs)


@pytest.mark.parametrize(
    ("text", "never_returns"),
    [
        ("_Noreturn void f(void); void f(void);", True),
        ("noreturn void f(void)", True),
        ("[[noreturn]] void f(void)", True),
        ("void f(void) __attribute__((noreturn))", True),
        ("__declspec(noreturn) void f(void)", True),
        ("typedef void (*die)(void) __attribute__((noreturn)); die f(die handler)", False),
    ],
)
def test_no_return(text, never_returns):
    assert one(text).no_return == never_returns


def test_an_attribute_sets_the_abi_of_one_function():
    microsoft = one("__attribute__((ms_abi)) void f(long a, double b)")
    assert (microsoft.abi, places(microsoft), sizes(microsoft)) == ("win64", [["rcx"], ["xmm1"]], [8, 8])
    assert places(one("__attribute__((sysv_abi)) void f(long a, double b)", "win64")) == [["rdi"], ["xmm0"]]


def test_flags_that_change_the_convention():
    assert places(one("void f(int, long long, int)", "sysv32", flags=["-mregparm=3"])) == [
        ["eax"],
        ["edx", "ecx"],
        [0],
    ]
    assert sizes(one("enum e { A }; void f(enum e, T)", flags=["-fshort-enums", "-DT=short", "-Wall"])) == [
        1,
        2,
    ]
    with pytest.raises(CallframeError, match="-msoft-float"):
        parse_signatures("double f(void)", "sysv32", flags=["-msoft-float"])


def test_disagreements_are_noted():
    wide = one("void f(long, long, long, long, long, __int128 x, long y)")
    assert (places(wide)[5:], wide.disputed_by) == ([[0], ["r9"]], ("clang",))
    assert "mingw32" in one("struct s { float x; }; struct s f(void)", "win32").notes[-1]
    assert one("int f(int, double)", "win32").notes == ()


def test_a_header_gives_its_own_functions_and_keeps_its_own_types(tmp_path):
    (tmp_path / "types.h").write_text("typedef unsigned long uint32_t; typedef int bool; int inner(void);")
    header = tmp_path / "my api.h"
    header.write_bytes(b'\xef\xbb\xbf/* J\xfcrgen */\r\n#include "types.h"\r\nvoid f(uint32_t, bool);\r\n')
    assert sizes(one("", headers=[str(header)])) == [8, 4]
    assert one("", headers=[str(header)], names=["inner"]).name == "inner"


def test_an_error_in_a_header_names_its_line(tmp_path):
    header = tmp_path / "api.h"
    header.write_text("int f(void);\nint g(u32 x);\n")
    with pytest.raises(CallframeError, match="unknown type name 'u32'") as caught:
        parse_signatures("", "sysv64", headers=[str(header)])
    assert (caught.value.path, caught.value.line) == (str(header), 2)


def test_prototypes_know_what_pointers_point_to():
    (prototype,) = parse_prototypes(
        "struct p { int a; struct p *next; }; void f(short a[], struct p *, void *)", "lp64"
    )
    assert [each.type.pointee and each.type.pointee.size for each in prototype.parameters] == [2, 16, None]
