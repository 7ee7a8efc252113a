"""`callframe args` and `callframe abi`, as a user runs them."""

import io
import json
import re

import pytest

import callframe
from callframe.abi import ABIS, find_abi
from callframe.cli import main

PAIR = "struct pair { double d; long n; }; int f(struct pair p, long double q)"


@pytest.fixture
def run(capsys):
    def run(*words, status=0):
        assert main(words) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "json" in words else out + err

    return run


def row(text, label):
    return re.split(r"  +", re.search(rf"^  {re.escape(label)}  +(.*)", text, re.MULTILINE)[1])


def test_json_has_the_promised_shape(run):
    document = run("args", PAIR, "--abi", "sysv64", "--format", "json")
    (function,) = document["abis"][0]["functions"]
    pair, real = function["parameters"]
    assert (document["schema"], function["name"], function["callee_pops"]) == (1, "f", 0)
    assert (pair["name"], pair["type"], pair["size"], pair["by_reference"]) == ("p", "struct pair", 16, False)
    assert pair["pieces"] == [
        {"offset": 0, "size": 8, "register": "xmm0"},
        {"offset": 8, "size": 8, "register": "rdi"},
    ]
    assert (real["pieces"], real["stack_operand"]) == ([{"offset": 0, "size": 16, "stack": 0}], "8(%rsp)")
    assert function["result"]["pieces"] == [{"offset": 0, "size": 4, "register": "rax"}]


def test_the_main_five_stand_side_by_side(run):
    text = run("args", PAIR)
    assert "sysv64     win64  sysv32    win32     lp64d" in text
    assert row(text, "1 struct pair p") == ["xmm0, rdi", "&rcx", "4(%esp)", "4(%esp)", "fa0, a0"]
    assert "flattens to a real and an integer" in text
    assert "flattens" not in run("args", PAIR, "--brief")


def test_operands_name_the_part_of_the_register(run):
    text = run(
        "args", "void f(char a, short b, int c, long d, char e, int f, int g)", "--abi=x64", "--syntax=intel"
    )
    operands = [line.split()[5] for line in text.splitlines() if re.match(r"  \d", line)]
    assert operands == ["dil", "si", "edx", "rcx", "r8b", "r9d", "[rsp+8]"]


def test_a_variadic_call_shows_what_each_side_sets_up(run):
    text = " ".join(
        run("args", "int f(int n, ...)", "--varargs", "float", "--abi", "sysv64,win64,ilp32").split()
    )
    assert "2 ... double xmm0 xmm1 = rdx a2, a3" in text
    assert "sets al to 1" in text
    assert "gp_offset 8, fp_offset 48 and overflow_arg_area at 8(%rsp)" in text
    assert "stores rdx, r8, r9 in their homes" in text
    assert "skipping a1" in text


def test_a_default_abi_without_the_type_is_left_out_but_a_named_one_fails(run):
    assert "not shown for sysv32, win32: __int128" in run("args", "__int128 f(void)")
    assert "under win32, __int128" in run("args", "__int128 f(void)", "--abi", "sysv64,win32", status=2)


def test_a_header_and_names(run, tmp_path):
    header = tmp_path / "api.h"
    header.write_text("int first(T x);\nint second(void);\n")
    assert "second" not in run("args", str(header), "first", "--", "-DT=int")
    assert row(run("args", "--header", "stdlib.h", "ldiv", "--abi=sysv64", "--brief"), "result ldiv_t") == [
        "rax, rdx"
    ]


def test_standard_input(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"\xef\xbb\xbfint f(int a);\r\n")))
    assert row(run("args", "-", "--abi", "rv32", "--brief"), "1 int a") == ["a0"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give C declarations or a header"),
        (["printf"], "--header FILE printf"),
        (["int x;"], "no function is declared"),
        (["missing.h"], "missing.h: there is no such file"),
        (["."], "must be a regular file"),
        (["int add(int)", "ad"], "did you mean 'add'?"),
        (["int f(u32 x)"], "unknown type name 'u32'"),
        (["int f(int)", "--varargs", "int"], "no function here has one"),
        (["int f(int)", "--abi", "stdcall"], "a keyword of a function"),
        (["int f(int \x1b[31m)"], r"\x1b[31m"),
    ],
)
def test_bad_requests(run, words, message):
    assert message in run("args", *words, status=2)


@pytest.mark.parametrize("words", [("args", PAIR), ("abi",), ("abi", "win64")])
def test_text_fits_a_narrow_terminal(run, monkeypatch, words):
    monkeypatch.setenv("COLUMNS", "60")
    assert max(map(len, run(*words).splitlines())) <= 60


def test_abi_compares_the_conventions(run):
    text = run("abi")
    assert row(text, "red zone") == ["128", "none", "none", "none", "none"]
    assert row(text, "first stack argument") == ["rsp+8", "rsp+40", "esp+4", "esp+4", "sp+0"]
    assert "rbx, rbp, rsi, rdi, r12-r15; the low 128 bits of xmm6-xmm15" in text
    assert [each["abi"] for each in run("abi", "all", "--format", "json")["abis"]] == list(ABIS)
    assert "unknown ABI 'mips'" in run("abi", "mips", status=2)


def test_the_api_mirrors_the_commands():
    report = callframe.args("int f(int)", abi=["win64", "lp64"])
    assert [each.functions[0].parameters[0].pieces[0].register for each in report.abis] == ["rcx", "a0"]
    assert callframe.conventions("win64")[0].shadow_space == 32


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("rv32", "ilp32"),
        ("RV64", "lp64d"),
        ("rv32emc", "ilp32e"),
        ("rv64imac", "lp64"),
        ("riscv64-unknown-linux-gnu", "lp64d"),
        ("x86_64-pc-windows-msvc", "win64"),
        ("x86_64-w64-mingw32", "win64"),
        ("i686-linux-gnu", "sysv32"),
        ("amd64", "sysv64"),
    ],
)
def test_aliases(alias, name):
    assert find_abi(alias).name == name
