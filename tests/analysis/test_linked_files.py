"""Whole libraries and programs, with and without symbols. `nm` says where the functions are."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import pytest

import callframe
from tests.analysis.tools import build, code_symbols, listing, stripped, tool

SOURCE = Path(__file__).parent / "linked.c"
ABIS = ["sysv64", "sysv32", "lp64d", "win64", "win32"]
REACHABLE = {"only_called", "only_pointed_at", "only_passed", "applies", "has_a_table", "has_a_cold_part"}
KINDS = {
    "library": "-shared -fPIC -fasynchronous-unwind-tables",
    "program": "-fasynchronous-unwind-tables",
    "library without unwind tables": "-shared -fPIC -fno-asynchronous-unwind-tables",
}


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    @cache
    def link(abi, kind, *flags):
        path = tmp_path_factory.mktemp("linked") / "linked.bin"
        return build(abi, path, SOURCE, "-O2", *KINDS[kind].split(), *flags)

    return link


@cache
def reports(path):
    return {function.address: function for function in callframe.check(path).functions}


def violations(path):
    return [function for function in reports(path).values() if function.verdict == "violation"]


@pytest.mark.parametrize("abi", ABIS)
def test_functions_are_named_by_their_symbols(linked, abi):
    path = linked(abi, "library")
    symbols = code_symbols(abi, path)
    for name in (*REACHABLE, "only_exported", "never_used"):
        function = reports(path)[symbols[name]]
        assert (function.name.removeprefix("_"), function.verdict) == (name, "ok")
    assert violations(path) == []


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("abi", ABIS)
def test_functions_are_found_without_symbols(linked, abi, kind):
    path = linked(abi, kind)
    symbols, bare = code_symbols(abi, path), stripped(abi, path)
    expected = REACHABLE | {"only_exported"} | (set() if "without" in kind else {"never_used"})
    verdicts = {address: function.verdict for address, function in reports(bare).items()}
    assert {name: verdicts.get(symbols[name]) for name in expected} == dict.fromkeys(expected, "ok")
    assert violations(bare) == []


@pytest.mark.parametrize("abi", ABIS)
def test_exports_keep_their_names(linked, abi):
    path = linked(abi, "library")
    symbols, found = code_symbols(abi, path), reports(stripped(abi, path))
    assert found[symbols["only_exported"]].name == "only_exported"
    assert found[symbols["only_called"]].name == f"sub_{symbols['only_called']:x}"


@pytest.mark.parametrize("abi", ["sysv64", "sysv32", "win64", "win32"])
def test_a_cold_part_is_no_function(linked, abi):
    path = linked(abi, "library")
    cold = code_symbols(abi, path)["has_a_cold_part.cold"]
    assert cold not in reports(path)
    assert cold not in reports(stripped(abi, path))


@pytest.mark.parametrize("abi", ABIS)
def test_a_fault_behind_a_jump_table_is_found(linked, abi):
    path = linked(abi, "library", "-DPLANTED")
    bare, start = stripped(abi, path), code_symbols(abi, path)["has_a_table"]
    planted = (["ebx", "0x4d"], ["s5", "zero", "77"])
    cause = next(line for line in listing(abi, path) if line.address > start and line.operands in planted)
    (function,) = violations(bare)
    assert function.address == start
    assert [(each.rule, each.address) for each in function.findings] == [("callee-saved", cause.address)]


THROWS = """
struct Guard { ~Guard(); };
volatile int sink;
__attribute__((noipa)) Guard::~Guard() { sink = 1; }
__attribute__((noipa)) void risky(int n) { if (n) throw n; }
extern "C" int catches(int n) {
    try {
        Guard guard;
        risky(n);
    } catch (int caught) {
        __asm__ volatile(IN_HANDLER);
        return caught;
    }
    return 0;
}
"""


@pytest.mark.parametrize("abi", ["sysv64", "win64", "win32"])
@pytest.mark.parametrize("broken", [False, True])
def test_landing_pads_are_followed(tmp_path, abi, broken):
    source, path = tmp_path / "throws.cpp", tmp_path / "throws.bin"
    source.write_text(THROWS)
    fault = "movl $77, %edi" if abi == "win32" else "movl $77, %r15d"
    handler = f'-DIN_HANDLER="{fault if broken else "nop"}"'
    tool(abi, "g++", "-O2", "-shared", "-fPIC", handler, "-o", path, source)
    bare, catches = stripped(abi, path), code_symbols(abi, path)["catches"]
    assert reports(bare)[catches].verdict == ("violation" if broken else "ok")
    assert [function.address for function in violations(bare)] == [catches] * broken


DATA_IN_CODE = """
    .intel_syntax noprefix
    .text
    .globl look_up
look_up:
    lea rax, [rip+table]
    and ecx, 7
    movzx eax, byte ptr [rax+rcx]
    ret
table:
    .byte 0x5b, 0x5d, 0xc3, 0x31, 0xdb, 0x5b, 0xc3, 0xc3  # As code: pop rbx; pop rbp; ret; ...
    .globl after
after:
    lea eax, [rcx+1]
    ret
"""


@pytest.mark.parametrize("abi", ["sysv64", "win64"])
def test_data_in_code_is_no_function(tmp_path, abi):
    source = tmp_path / "data.s"
    source.write_text(DATA_IN_CODE)
    path = build(abi, tmp_path / "data.bin", "-shared", source)
    symbols = code_symbols(abi, path)
    for found in (reports(path), reports(stripped(abi, path))):
        assert [found[symbols[name]].verdict for name in ("look_up", "after")] == ["ok", "ok"]
        assert [address for address in found if symbols["table"] <= address < symbols["after"]] == []


@pytest.mark.parametrize("first", ["lla a0, give", "lui a0, %hi(give)"])
def test_a_callback_may_begin_by_forming_the_address_of_code(tmp_path, first):
    source = tmp_path / "callback.s"
    source.write_text(f".globl give\ngive: lla a0, inner\nret\nj inner\ninner: {first}\nli s1, 0\nret\n")
    report = callframe.check(build("lp64d", tmp_path / "callback.o", "-c", source))
    assert {each.name: each.verdict for each in report.functions} == {"give": "ok", "inner": "violation"}


FALLS_INTO_A_HELPER = """
    .text
    .globl broken, other
broken:
    call helper
    mov $1, %ebx
    ret
other:
    call second
    call helper
second:
    ret
helper:
    lea 1(%rdi), %eax
    ret
"""


def test_a_helper_that_plainly_returns_is_never_taken_for_a_dead_end(tmp_path):
    source = tmp_path / "falls.s"
    source.write_text(FALLS_INTO_A_HELPER)
    path = build("sysv64", tmp_path / "falls.so", "-shared", source)
    assert reports(stripped("sysv64", path))[code_symbols("sysv64", path)["broken"]].verdict == "violation"


@pytest.mark.parametrize("name", ["t32.exe", "t64.exe"])
def test_pips_launchers_from_msvc_have_no_violation(name):
    summary = callframe.check(distribution("pip").locate_file(f"pip/_vendor/distlib/{name}")).summary
    assert summary.violation == 0
    assert summary.ok > 200
    assert summary.undecided < summary.ok / 20
