"""Placements, judged by running the callers and callees that GCC and Clang compile."""

import re
import subprocess
from dataclasses import replace

import pytest

from benchmarks.signatures import TARGETS, classify, verdicts
from benchmarks.signatures_generate import Case, Type
from benchmarks.signatures_judge import judge
from callframe import args, conventions
from callframe.abi import ABIS, find_abi
from tests.judges import GCC, gcc

COUNT = 200
INT, DOUBLE = Type("int", "-1"), Type("double", "-__DBL_MAX__")
BIG = Type("struct big", "{{-1, -1, -1, -1, -1}}", "struct big { int a[5]; };")


@pytest.mark.parametrize("target", TARGETS)
def test_random_signatures_match_both_compilers(target):
    abi = find_abi(target)
    if abi.name in GCC:
        gcc(abi.name)
    found = list(verdicts(target, COUNT // 2 if abi.veneer_registers else COUNT, seed=0))
    assert not [str(each) for each in found if each.outcome in ("unexplained", "not compiled")]
    undisputed = [each for each in found if each.compiler not in each.signature.disputed_by]
    assert len(undisputed) > 0.6 * len(found)


def swap_arguments(signature):
    first, second, *rest = signature.parameters
    swapped = (replace(first, pieces=second.pieces), replace(second, pieces=first.pieces), *rest)
    return replace(signature, parameters=swapped)


@pytest.mark.parametrize(
    ("abi", "spoil", "complaint"),
    [
        ("sysv64", swap_arguments, "argument 1"),
        ("mingw64", swap_arguments, "argument 1"),
        ("ilp32", swap_arguments, "argument 1"),
        ("apple-arm64", swap_arguments, "argument 1"),
        ("aapcs32-vfp", swap_arguments, "argument 1"),
        ("aapcs64", lambda each: replace(each, va_start=replace(each.va_start, gp_offset=-8)), "va_list"),
        ("sysv64", lambda signature: replace(signature, al=5), "AL"),
        ("sysv32", lambda signature: replace(signature, callee_pops=0), "pops 4"),
        ("lp64d", lambda each: replace(each, va_start=replace(each.va_start, stack=0)), "va_list"),
    ],
)
def test_the_judge_notices_a_wrong_signature(abi, spoil, complaint):
    abi = find_abi(abi)
    cases = [Case("f", "", BIG, (INT, INT), (DOUBLE,))]
    (signature,) = classify(cases, abi)
    assert judge(cases, [signature], abi, "clang") == [None]
    assert complaint in judge(cases, [spoil(signature)], abi, "clang")[0]


def assembly(abi, source, *flags):
    command = [*gcc(abi), "-O2", "-S", "-xc", "-", "-o-", *flags]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("abi", ["sysv64", "sysv32"])
@pytest.mark.parametrize("size", [32, 64])
def test_wide_vectors_travel_where_gcc_moves_them(abi, size):
    """The emulator has no AVX, so these are read from the one move that the function consists of."""
    source = f"typedef float v __attribute__((vector_size({size}))); v f(v a, int n, v b) {{ return b; }}"
    moved = re.search(r"vmovaps\s+%(\w+), %(\w+)", assembly(abi, source, "-mavx512f")).groups()
    (function,) = args(source, abi=abi).abis[0].functions
    assert moved == (function.parameters[2].pieces[0].register, function.result.pieces[0].register)


@pytest.mark.parametrize("keyword", ["__cdecl", "__stdcall", "__fastcall", "__thiscall"])
def test_decorated_names_are_those_of_gcc(keyword):
    source = f"struct big {{ int a[5]; }}; struct big {keyword} f(void *p, char c, double d) {{ for (;;); }}"
    (function,) = args(source, abi="win32").abis[0].functions
    assert function.symbol == re.search(r"\.globl\s+(\S+)", assembly("win32", source))[1]


@pytest.mark.parametrize("abi", [name for name in ABIS if not ABIS[name].veneer_registers])
def test_gcc_saves_exactly_the_preserved_registers(abi):
    (convention,) = conventions(abi)
    names = [
        name for name in (*convention.preserved, *convention.volatile) if not re.match(r"st\d|ra$", name)
    ]
    clobbers = ", ".join(f'"{name}"' for name in names)
    flags = ["-msse2", "-fno-pic"] if convention.stack_pointer == "esp" else []
    text = assembly(abi, f'void f(void) {{ __asm__ volatile("" ::: {clobbers}); }}', *flags)
    assert set(re.findall(r"\w+", text)) & set(names) == set(convention.preserved)
