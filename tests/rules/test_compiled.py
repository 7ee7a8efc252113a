"""What compilers make of ordinary C keeps the convention, so any finding in it is a false alarm."""

from pathlib import Path

import pytest

import callframe
from tests.judges import gcc

SOURCE = Path(__file__).parent / "constructs.c"
CALL_A_POINTER_OF_ANOTHER_CONVENTION = {"sysv_through_a_pointer", "ms_through_a_pointer", "mixes_pointers"}
HARDENED = "-O2 -fstack-clash-protection -fstack-protector-strong"
THUNKS = "-O2 -fstack-check -fcf-protection=none -mindirect-branch=thunk -mfunction-return=thunk"
BUILDS = [
    ("gcc", "sysv64", "-O2 -fexceptions -fPIC"),
    ("gcc", "sysv64", THUNKS),
    ("gcc", "sysv32", THUNKS),
    ("gcc", "sysv32", "-Os -fno-omit-frame-pointer"),
    ("gcc", "sysv32", "-O2 -pg"),
    ("gcc", "win64", "-O2 -fexceptions"),
    ("gcc", "win32", HARDENED),
    ("gcc", "lp64d", "-O2 -fexceptions"),
    ("gcc", "lp64d", "-Os -msave-restore -fexceptions"),
    ("clang", "sysv64", HARDENED),
    ("clang", "sysv32", "-O2 -mretpoline"),
    ("clang", "sysv32", "-O0"),
    ("clang", "win64", "-O0"),
    ("clang", "win32", HARDENED),
    ("clang", "ilp32e", "-O2"),
    ("clang", "lp64d", "-Os -fno-omit-frame-pointer"),
]


@pytest.mark.parametrize(("compiler", "abi", "flags"), BUILDS)
def test_compiler_output_has_no_finding(compiler, abi, flags):
    cc = gcc(abi)[0] if compiler == "gcc" else None
    report = callframe.check(SOURCE, abi=abi, cc=cc, flags=f"{flags} -w")
    assert [(each.line, each.message) for each in report.findings] == []
    assert report.summary.ok > 20
    undecided = {function.name for function in report.functions if function.verdict != "ok"}
    assert undecided <= CALL_A_POINTER_OF_ANOTHER_CONVENTION
