"""What `emit` plans for plain requests, and what it refuses. Sizes are worked out from the ABI documents."""

import json
import re
import sys

import pytest

from callframe import CallframeError, emit
from callframe.abi import ABIS
from callframe.cli import main

TEN = "void g(long, long, long, long, long, long, long, long, long, long)"


def mnemonics(function):
    return re.findall(r"^ +([a-z]+)", function.text, re.MULTILINE)


@pytest.mark.parametrize("abi", ABIS)
def test_a_leaf_that_needs_nothing_only_returns(abi):
    assert mnemonics(emit("f", abi=abi)) == ["bx" if ABIS[abi].cpu == "arm" else "ret"]


@pytest.mark.parametrize(
    ("abi", "needs", "size", "red_zone"),
    [
        ("sysv64", {"locals": 128}, 8, 128),
        ("sysv64", {"locals": 136}, 16, 128),
        ("sysv64", {"locals": 24, "red_zone": False}, 32, 0),
        ("sysv64", {"calls": "g"}, 16, 0),
        ("sysv64", {"calls": "g", "saves": "rbx"}, 16, 0),
        ("sysv64", {"calls": TEN}, 48, 0),
        ("sysv64", {"calls": "int printf(const char *, ..., long double)"}, 32, 0),
        ("sysv64", {"calls": "g", "locals": 24, "variadic": True}, 208, 0),
        ("win64", {"locals": 8}, 16, 0),
        ("win64", {"calls": "g"}, 48, 0),
        ("win64", {"calls": "g", "saves": "xmm6", "locals": 8}, 64, 0),
        ("win64", {"calls": TEN}, 96, 0),
        ("sysv32", {"calls": TEN}, 48, 0),
        ("win32", {"calls": TEN}, 44, 0),
        ("lp64d", {"calls": "g", "saves": "s0"}, 16, 0),
        ("lp64d", {"calls": TEN}, 32, 0),
        ("lp64f", {"calls": "g", "saves": "fs0,fs1"}, 16, 0),
        ("ilp32", {"calls": "g", "saves": "s0-s2"}, 16, 0),
        ("ilp32e", {"calls": "g"}, 4, 0),
        ("aapcs64", {"calls": "g", "saves": "x19"}, 16, 0),
        ("aapcs64", {"calls": "g", "locals": 8}, 16, 0),
        ("aapcs64", {"calls": TEN, "saves": "x19,d8,d9"}, 48, 0),
        ("aapcs64", {"prototype": "void f(int, double, ...)"}, 176, 0),
        ("apple-arm64", {"locals": 128}, 0, 128),
        ("apple-arm64", {"calls": "g", "saves": "x19"}, 32, 0),
        ("apple-arm64", {"calls": "int printf(const char *, ..., int, int, int)"}, 48, 0),
        ("win-arm64", {"prototype": "void f(int, ...)", "calls": "g"}, 80, 0),
        ("aapcs32", {"locals": 4}, 4, 0),
        ("aapcs32", {"calls": TEN}, 32, 0),
        ("aapcs32", {"prototype": "void f(int, ...)", "calls": "g"}, 16, 0),
        ("aapcs32-vfp", {"calls": "g", "saves": "r4,q4"}, 24, 0),
    ],
)
def test_the_frame_is_the_smallest_legal_one(abi, needs, size, red_zone):
    frame = emit("f", abi=abi, **needs).frame
    assert (frame.frame_size, frame.red_zone) == (size, red_zone)


@pytest.mark.parametrize(
    ("needs", "cause"),
    [
        ({"name": None}, "--name or --prototype"),
        ({"name": "f\n.byte 0"}, "cannot name a function"),
        ({"saves": "rax"}, "not a register that a function must preserve"),
        ({"saves": "fs0", "abi": "lp64"}, "not a register that a function must preserve"),
        ({"locals": -1}, "cannot take -1 bytes"),
        ({"locals": 1 << 31}, "the most that emit lays out"),
        ({"locals": {"a b": 4}}, "cannot name a local"),
        ({"locals": {f"v{index}": 1 for index in range(1001)}}, "at most 1,000 locals"),
        ({"locals": 8, "align": 24}, "power of two"),
        ({"locals": 64, "align": 64, "alloca": True}, "third pointer"),
        ({"calls": "void g(widget w)"}, "widget"),
        ({"tail_call": TEN}, "cannot tail-call g"),
        ({"abi": "lp64", "syntax": "nasm"}, "only x86"),
        ({"abi": "win64", "probe": "inline"}, "through a helper"),
        ({"abi": "aapcs64", "saves": "q8"}, "not a register that a function must preserve"),
        ({"abi": "cortex-m0", "isa": "thumb2"}, "armv6s-m has no thumb2"),
        ({"abi": "cortex-m0", "saves": "d8"}, "no floating-point instructions"),
        ({"abi": "aapcs32", "isa": "thumb3"}, "unknown value of --isa"),
        ({"branch_protection": "bti"}, "does not apply to sysv64"),
        ({"name": "rax", "syntax": "intel"}, "reserved word"),
        ({"prototype": "void f(int)", "variadic": True}, "contradicts"),
        ({"prototype": "void f(int n)", "abi": "sysv32", "locals": {"n": 4}}, "would be called 'n'"),
    ],
)
def test_a_request_that_cannot_be_met_names_the_cause(needs, cause):
    with pytest.raises(CallframeError, match=re.escape(cause)):
        emit(**{"name": "f", **needs})


def test_a_cpu_without_the_part_is_refused_by_name(monkeypatch):
    monkeypatch.setitem(sys.modules, "callframe.arch.riscv.emit", None)
    with pytest.raises(CallframeError, match="cannot write prologues for RISC-V: it has no 'emit' part"):
        emit("f", abi="lp64")
    assert mnemonics(emit("f")) == ["ret"]


def test_the_command_writes_json_with_places_and_the_frame(capsys):
    words = ["emit", "--abi", "win32", "--prototype", "int __stdcall f(int a, int b)", "--locals", "n:4"]
    assert main([*words, "--saves", "EBX", "--format", "json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["frame"]["name"], document["frame"]["callee_pops"]) == ("_f@8", 8)
    assert {place["name"]: place["offset"] for place in document["places"]} == {"n": 0, "a": 12, "b": 16}
    assert "ret     $8" in document["after_body"]


@pytest.mark.parametrize("size", ["4x", "8,16", "a:1,a:2"])
def test_the_command_refuses_locals_it_cannot_read(size, capsys):
    assert main(["emit", "--name", "f", "--locals", size]) == 2
    assert "--locals" in capsys.readouterr().err


def test_a_script_may_give_an_empty_list_of_saves(capsys):
    assert main(["emit", "--name", "f", "--saves", ""]) == 0
    assert "It needs no frame" in capsys.readouterr().out
