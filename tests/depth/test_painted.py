"""Bounds against the stack that real runs use. benchmarks/depth_painted.py has many more programs."""

import pytest

from benchmarks.depth_painted import TOLERANCE, Case, measure
from benchmarks.depth_programs import GLIBC, call_graph
from tests.judges import gcc, need

FILL = "for (unsigned i = 0; i < sizeof b; i++) b[i] = 1;"
LEAF = f"static __attribute__((noinline)) int leaf(void) {{ volatile char b[160]; {FILL} return b[1]; }}"
HOSTED = ["sysv64", "sysv32", "lp64d"]


def run(case, folder):
    gcc(case.abi)
    need(case.target.emulator)
    return measure(case, folder)


def assert_tight(outcome, slack=0):
    assert outcome.bound == "at-most"
    assert 0 < outcome.measured <= outcome.bytes <= outcome.measured + TOLERANCE + slack


@pytest.mark.parametrize(
    ("abi", "flags", "clang", "seed"),
    [
        ("sysv64", "-O2", False, 2),
        ("sysv64", "-O0", True, 5),
        ("sysv64", "-O2 -fstack-clash-protection", False, 6),
        ("sysv64", "-O2 -mindirect-branch=thunk", False, 7),
        ("sysv32", "-Os", False, 11),
        ("sysv32", "-O2", True, 12),
        ("lp64d", "-O0", False, 16),
        ("lp64d", "-Os -msave-restore", False, 21),
        ("ilp32", "-O2", True, 26),
        ("ilp32e", "-Os", False, 30),
    ],
)
def test_generated_call_graph(abi, flags, clang, seed, tmp_path):
    assert_tight(run(Case("", abi, call_graph(seed), tuple(flags.split()), clang=clang), tmp_path))


@pytest.mark.parametrize("abi", HOSTED)
def test_glibc_string_functions_are_followed_through_their_resolvers(abi, tmp_path):
    outcome = run(Case("", abi, GLIBC["strings"], libraries=()), tmp_path)
    assert_tight(outcome)


@pytest.mark.parametrize("abi", HOSTED)
@pytest.mark.parametrize("size", [1, 96, 105, 1000])
def test_stated_alloca_limit_covers_the_compilers_rounding(abi, size, tmp_path):
    source = f"""{LEAF} volatile unsigned n = {size};
        int entry(void) {{ volatile char *p = __builtin_alloca(n); *p = 1; return leaf() + *p; }}"""
    assert_tight(run(Case("", abi, source, facts=f"version = 1\nalloca.entry = {size}"), tmp_path), slack=16)


@pytest.mark.parametrize("abi", HOSTED)
def test_stated_recursion_limit(abi, tmp_path):
    source = f"""{LEAF} volatile int levels = 7; int odd(int);
        int even(int n) {{ volatile char b[40]; b[0] = n; return (n > 1 ? odd(n) : leaf()) + b[0]; }}
        int odd(int n) {{ volatile char b[72]; b[0] = n; return even(n - 1) + b[0]; }}
        int entry(void) {{ return even(levels) + 1; }}"""
    case = Case("", abi, source, ("-O1", "-fno-inline"), facts="version = 1\nrecursion.even = 7")
    outcome = run(case, tmp_path)
    assert_tight(outcome)


@pytest.mark.parametrize("clang", [False, True])
def test_a_buffer_in_the_red_zone_that_is_filled_from_its_end(clang, tmp_path):
    source = """volatile unsigned long seed = -1;
        int entry(void) {
            char b[72], *p = b + sizeof b; int sum = 0;
            for (unsigned long n = seed; n; n >>= 1) *--p = '0' + (n & 1);
            while (p < b + sizeof b) sum = sum * 3 + *p++;
            return sum;
        }"""
    outcome = run(Case("", "sysv64", source, ("-O1",), clang=clang), tmp_path)
    assert outcome.bound == "at-most"
    assert 64 < outcome.measured <= outcome.bytes <= 8 + 128


def test_thumb_functions_count_in_a_table_that_the_linker_gathers(tmp_path):
    source = f"""{LEAF} static int none(void) {{ return 0; }} volatile unsigned which = 1;
        #define ENTRY(f) int (*const f##_entry)(void) __attribute__((section("hooks"), used)) = f;
        ENTRY(none) ENTRY(leaf) extern int (*const __start_hooks[])(void);
        int entry(void) {{ return __start_hooks[which]() + 1; }}"""
    outcome = run(Case("", "aapcs32", source, ("-O2", "-fno-toplevel-reorder"), least=160), tmp_path)
    assert outcome.bound != "at-most" or outcome.bytes >= outcome.measured
