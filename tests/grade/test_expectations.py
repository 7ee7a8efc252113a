"""Each thing that a case can expect, once met and once missed."""

import pytest

from tests.grade.programs import MAIN, RARS, SUM, TWICE, cases


def test_values_and_output(whys):
    found = whys(
        cases(
            RARS,
            'call = "twice(-1)"\nvalue = -2',
            'call = "twice(-1)"\nvalue = 0xfffffffe',
            'call = "twice(4)"\nvalue = 9',
            'stdin = "4"\nstdout = "8\\n"',
            'stdin = "4"\nstdout = "8\\n"\nwhitespace = "trailing"\nexit = 0',
            'stdin = "4"\nstdout = " 8"\nwhitespace = "any"',
            'stdin = "4"\nvalue = 3',
            'call = "twice(4)"\nexit = 3',
        ),
        MAIN + TWICE,
    )
    assert found == [
        None,
        None,
        "twice returns 8, expected 9",
        'the output is "8", expected "8\\n"; only spaces or line ends differ',
        None,
        None,
        "the exit status is 0, expected 3",
        "twice returns, and should exit with status 3",
    ]


def test_an_exit_status_is_no_result(whys):
    source = "twice: li a0, 10\nli a7, 93\necall\n"
    found = whys(cases(RARS, 'call = "twice(5)"\nvalue = 10', 'call = "twice(5)"\nexit = 10'), source)
    assert found == ["twice ends the program, and should return to its caller", None]


def test_a_result_in_the_wrong_register_does_not_count(whys):
    each = ('call = "f(5)"\nvalue = 5.0', 'call = "f(7)"\nvalue = 14')
    source = "f: fcvt.d.w fa0, a0\nfadd.d fa0, fa0, fa0\nret\n"
    assert whys(cases('abi = "lp64d"', *each), source) == [
        "f returns 10.0, expected 5.0",
        "f returns 7, expected 14",
    ]


@pytest.mark.parametrize("abi", ["ilp32", "sysv64", "win64", "win32"])
def test_buffers_globals_floats_and_strings(whys, abi):
    source = """
        int calls; short seen[2]; double mean; char word[8];
        void swap(int *p) { int t = p[0]; p[0] = p[1]; p[1] = t; calls++; seen[1] = -3; mean = t / 3.0; }
        char *shout(char *s) { word[0] = s[0] -= 32; return s; }
        float third(float x) { return x / 3; }
    """
    swap = 'call = "swap([1, 2])"\n'
    found = whys(
        cases(
            f'abi = "{abi}"',
            swap + "buffers = { 1 = [2, 1] }\n[case.globals]\ncalls = 1\n"
            'seen = { type = "half", value = [0, -3] }\n'
            'mean = { type = "double", value = 0.33333333 }',
            swap + "buffers = { 1 = [1, 2] }\nglobals = { calls = 2, other = 1 }",
            'call = \'shout("ab")\'\nvalue = "Ab"\nbuffers = { 1 = "Ab" }\nglobals = { word = "A" }',
            'call = "third(1)"\nvalue = 0.3333333',
            'call = "third(1)"\nvalue = 0.33',
            'call = "third(1)"\nvalue = 0.33\ntolerance = 0.05',
        ),
        source,
        "s.c",
    )
    missed = "argument 1 ends as [2, 1], expected [1, 2]; calls ends as 1, expected 2; "
    missed += "there is no variable named 'other'"
    assert found == [None, missed, None, None, "third returns 0.33333334, expected 0.33", None]


def test_a_long_output_is_told_by_its_first_wrong_line(whys, write):
    write({"out.txt": "".join(f"{n * n + (n == 30)}\r\n" for n in range(40))})
    source = '#include <stdio.h>\nint main(void) { for (int n = 0; n < 40; n++) printf("%d\\n", n * n); }'
    found = whys(cases('abi = "sysv64"', 'stdout = { path = "out.txt" }'), source, "s.c")
    assert found == ['line 31 of the output is "900\\n", expected "901\\n"']


def test_given_files_are_compared_as_the_run_leaves_them(whys):
    top = RARS + 'files = { "a.txt" = "one" }\n'
    each = (
        f'call = "twice(1)"\noutput-files = {{ "{n}" = "{t}" }}'
        for n, t in (("a.txt", "one"), ("a.txt", "two"), ("b", ""))
    )
    assert whys(cases(top, *each), TWICE) == [None, 'a.txt is "one", expected "two"', "it does not write b"]


def test_a_missing_function_fails_only_its_own_cases(whys):
    top = RARS + 'prototype = ["int twice(int)", "int half(int)"]'
    found = whys(cases(top, 'call = "twice(2)"\nvalue = 4', 'call = "half(2)"\nvalue = 1'), TWICE)
    assert found[0] is None
    assert "no function is named 'half'" in found[1]


def test_the_convention_counts_and_comments_do_not(whys):
    source = "twice: # callframe: ignore[callee-saved]\nadd s1, a0, a0 # callframe: ignore\nmv a0, s1\nret\n"
    case = 'call = "twice(5)"\nvalue = 10'
    broken, ignored = whys(cases(RARS, case, case + '\nignore = "callee-saved"'), source)
    assert broken.startswith("s.s:2: callee-saved: s1")
    assert ignored is None


def test_limits_are_exact(whys):
    # Each of the three levels takes 16 bytes and 11 instructions, and the base case takes 2.
    limits = ("max-stack = 48", "max-stack = 47", "max-steps = 35", "max-steps = 34")
    found = whys(cases(RARS, *(f'call = "sum(3)"\nvalue = 6\n{each}' for each in limits)), SUM)
    assert found[:3] == [None, "it uses 48 bytes of stack, and the limit is 47", None]
    assert found[3].endswith("sum is still running at the limit of 34 instructions")


@pytest.mark.parametrize("abi", ["ilp32", "sysv64", "win64"])
def test_a_long_run_is_not_taken_for_an_endless_one(whys, abi):
    source = """
        int count(int n) { int s = 0; while (n) n -= 2, s++; return s; }
        int down(int n) { return n ? 1 + down(n - 2) : 0; }
    """
    each = [f'call = "{call}"\nvalue = 3000' for call in ("count(6000)", "down(6000)", "count(1)", "down(1)")]
    found = whys(cases(f'abi = "{abi}"', *each, each[0] + "\nmax-steps = 15000"), source, "s.c")
    assert found[:2] == [None, None]
    assert found[2].endswith("count is still running at the limit of 1,000,000 instructions")
    assert found[3].endswith("limit of 1 MiB of stack; see that the recursion reaches its base case")
    assert found[4].endswith("limit of 15,000 instructions")


def test_recursion(whys):
    source = SUM + "outer: j sum\nspin: addi a0, a0, -1\nblez a0, done\nj spin\n"
    each = (
        'call = "sum(3)"\nrecursive = "sum"\nmin-depth = 4',
        'call = "sum(3)"\nrecursive = true\nmin-depth = 5',
        'call = "outer(3)"\nrecursive = true',
        'call = "outer(3)"\nrecursive = "outer"',
        'call = "spin(3)"\nrecursive = true',
    )
    assert whys(cases(RARS, *each), source) == [
        None,
        "the recursion is 4 calls deep, expected at least 5",
        None,
        "outer must be recursive, but never calls itself",
        "it must be recursive, but no function calls itself",
    ]


@pytest.mark.parametrize("abi", ["ilp32", "lp64d", "sysv64", "sysv32", "win64", "win32"])
def test_a_driver_replaces_main_and_reaches_local_functions(whys, write, abi):
    write(
        {"driver.c": '#include <stdio.h>\nint triple_it(int); int main(void) { printf("%d", triple_it(4)); }'}
    )
    source = "static int triple_it(int n) { return 3 * n; }\nint main(void) { return triple_it(2); }"
    assert whys(cases(f'abi = "{abi}"', 'driver = "driver.c"\nstdout = "12"', "exit = 6"), source, "s.c") == [
        None,
        None,
    ]


def test_a_driver_starts_before_code_with_no_label(whys, write):
    write({"driver.s": MAIN.replace(".globl main\n", "")})
    source = ".globl _start\n_start: li a7, 10\necall\ntwice: add a0, a0, a0\nret\n"
    assert whys(cases(RARS, 'driver = "driver.s"\nstdin = "4"\nstdout = "8"'), source) == [None]


def test_the_runtime_earns_no_points(whys, write):
    write({"d.c": '#include <string.h>\nint f(); char s[] = "abc"; int main() { return f() + strlen(s); }'})
    top, case = 'abi = "sysv64"\ndriver = "d.c"', "exit = 3"
    assert "defines nothing that the driver calls (f, strlen)" in whys(cases(top, case), "int g;", "s.c")[0]
    found = whys(cases(top, case + '\ndefines = ["strlen"]'), "int f(void) { return 0; }", "s.c")
    assert found == ["the submission does not define 'strlen'"]


def test_a_program_reads_and_writes_its_files(whys):
    source = """
        .data
source: .string "in.txt"
target: .string "out.txt"
buffer: .space 16
        .text
main:   la a0, source; li a1, 0; li a7, 1024; ecall
        la a1, buffer; li a2, 3; li a7, 63; ecall
        la a0, target; li a1, 1; li a7, 1024; ecall
        la a1, buffer; li a2, 3; li a7, 64; ecall
        li a7, 10; ecall
    """.replace("; ", "\n")
    wanted = 'output-files = { "out.txt" = "abc" }'
    found = whys(cases(RARS, wanted + '\nfiles = { "in.txt" = "abcdef" }', wanted), source)
    assert found[0] is None
    assert found[1].endswith("it could not open 'in.txt'")


def test_a_driver_with_no_main_leaves_the_start_to_the_student(whys, write):
    write({"given.s": TWICE + ".data\n.globl table\ntable: .word 21\n"})
    source = MAIN + "first: lw a0, 0(a0)\nret\n"
    each = ('stdin = "4"\nstdout = "8"', 'call = "first(table)"\nvalue = 21')
    assert whys(cases(RARS + 'driver = "given.s"', *each), source) == [None, None]
