"""`--call`: literals go where the ABI says, and results come back."""

import pytest

import callframe
from callframe.abi import ABIS

C = """\
#include <string.h>
struct point { float x; long long y; };
struct big { int parts[6]; };
double weigh(char a, unsigned short b, float c, long long d, const char *e, const double *f, struct point g,
             struct big h, int i, int j, double k)
{ return a + b + (double)c + d + strlen(e) + f[1] + g.x + g.y + h.parts[5] + i * j + k; }
struct big spread(int n) { return (struct big){{n, 0, 0, 0, 0, -n}}; }
float third(float x) { return x / 3; }
void reverse(short *v, int n)
{ for (int i = 0; i < n / 2; i++) { short t = v[i]; v[i] = v[n-1-i]; v[n-1-i] = t; } }
char *shout(char *s) { return strcat(s, "!"); }
int negate(int n) { return -n; }
int apply(int (*f)(int), int n) { return f(n); }
"""


def call(spelled, abi="sysv64"):
    return callframe.run(text=C, call=spelled, abi=abi, language="c", flags="-O1")


@pytest.mark.parametrize("abi", ABIS)
def test_every_kind_of_argument(abi):
    scalars = """'a', 0xffff, 0.5, -5000000000, "a\\tb\""""
    spelled = f"weigh({scalars}, [1, 2.25], " + "{1.5, 7}, {{1, 2, 3, 4, 5, 6}}, -3, 4, 1e3)"
    assert call(spelled, abi).value == 97 + 65535 + 0.5 - 5_000_000_000 + 3 + 2.25 + 1.5 + 7 + 6 - 12 + 1000


@pytest.mark.parametrize("abi", ["sysv32", "win64", "ilp32f"])
def test_results(abi):
    assert call("spread(4)", abi).value == ((4, 0, 0, 0, 0, -4),)
    assert call("third(1)", abi).message == "third(1) = 0.33333334"


def test_arrays_and_strings_are_shown_as_the_call_left_them():
    [array] = call("reverse({1, -2, 3}, 3)").buffers
    assert (array.position, array.value, array.changed) == (1, (3, -2, 1), True)
    assert call('shout("hey")').message == 'shout("hey") = "hey!"'


def test_a_symbol_is_its_address():
    assert call("apply(negate, 8)", "win32").value == -8


@pytest.mark.parametrize(
    ("abi", "code", "spelled", "value"),
    [
        ("sysv64", "mov %edi, %eax\nneg %eax", "f(3)", -3),
        ("sysv64", "lea (%rdi,%rdi), %rax", "f(2000000000)", 4_000_000_000),
        ("sysv64", "addsd %xmm1, %xmm0", "f(1.5, 2.0)", 3.5),
        ("win64", "mov 40(%rsp), %rax", "f(1, 2, 3, 4, -5)", -5),
        ("sysv32", "fldl 4(%esp)\nfchs", "f(1.25)", -1.25),
        ("ilp32d", "fmul.s fa0, fa0, fa0", "f(1.5f)", 2.25),
        ("lp64", "ld a0, 8(a0)", "f([1L, -2L])", -2),
    ],
)
def test_assembly_needs_no_prototype(abi, code, spelled, value):
    assert callframe.run(text=f"f:\n{code}\nret\n", call=spelled, abi=abi).value == value


def test_a_listing_from_compiler_explorer():
    assert (
        callframe.run(text="square(int):\n imul edi, edi\n mov eax, edi\n ret\n", call="square(7)").value
        == 49
    )


def test_a_prototype_types_a_function_in_assembly():
    text = "f:\n lhu a0, 2(a0)\n neg a0, a0\n ret\n"
    run = callframe.run(text=text, call="f([1, 2])", abi="ilp32", prototype="unsigned f(const short *)")
    assert run.value == 2**32 - 2


def test_c_calls_assembly_in_another_file(tmp_path):
    (tmp_path / "main.c").write_text("int twice(int);\nint main(void) { return twice(21); }\n")
    (tmp_path / "twice.s").write_text(".globl twice\ntwice: add a0, a0, a0\n li s3, 0\n ret\n")
    run = callframe.run([tmp_path / "main.c", tmp_path / "twice.s"], flags="-O0")
    assert [(entry.function, entry.line) for entry in run.backtrace] == [("twice", 4), ("main", 2)]
    assert run.findings[0].file.endswith("twice.s")


@pytest.mark.parametrize(
    ("spelled", "words"),
    [
        ("negat(1)", "did you mean 'negate'"),
        ("negate(1, 2)", "takes 1 argument, not 2"),
        ("negate(1.5)", "not a value of type int"),
        ("negate(99999999999)", "does not fit in int"),
        ("negate(1", "expected a function and its arguments"),
        ("negate(1 2)", "expected a comma"),
        ("negate(010)", "octal"),
        ('shout("a)', "no closing quote"),
        ("shout(hello)", "needs double quotes"),
        ("reverse([1, 2, 2)", "is missing"),
        (f"reverse({'[' * 99}{']' * 99}, 1)", "nest deeper"),
        (None, "there is no main or _start"),
    ],
)
def test_a_bad_call_is_explained(spelled, words):
    with pytest.raises(callframe.CallframeError, match=words):
        call(spelled)
