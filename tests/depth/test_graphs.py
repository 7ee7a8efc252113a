"""How frames add up, and what keeps a depth from being a bound."""

import subprocess

import pytest

from benchmarks.depth_speed import chain, diamonds
from callframe import depth
from tests.depth.listings import entry_of, function, report_of
from tests.judges import gcc

LEAVES = function("small", 32) + function("large", 400)
TABLE = ".type table, @object\ntable: .word small, large\n.size table, 8\n"
THROUGH_TABLE = function(
    "main", 16, "slli a0, a0, 2", "la t0, table", "add t0, t0, a0", "lw t0, 0(t0)", "jalr t0"
)


def summary(entry):
    return entry.bytes, entry.bound, entry.path


def test_a_tail_call_reuses_the_frame():
    assert summary(entry_of(function("main", 64, last="tail large"), LEAVES)) == (
        400,
        "at-most",
        ("main", "large"),
    )


def test_each_call_is_charged_the_stack_at_that_call():
    main = function("main", 16, "call large", "addi sp, sp, -320", "call small", "addi sp, sp, 320")
    assert summary(entry_of(main, LEAVES)) == (416, "at-most", ("main", "large"))


def test_a_constant_table_is_followed():
    entry = entry_of(THROUGH_TABLE, LEAVES, ".section .rodata\n", TABLE)
    assert summary(entry) == (416, "at-most", ("main", "large"))
    assert entry.steps[0].leaves_by == "indirect"


def test_a_writable_table_is_followed_until_other_code_can_write_it():
    assert summary(entry_of(THROUGH_TABLE, LEAVES, ".data\n", TABLE)) == (416, "at-most", ("main", "large"))
    entry = entry_of(
        THROUGH_TABLE, LEAVES, function("set_up", 0, "la a0, table", last="tail rom"), ".data\n", TABLE
    )
    (unknown,) = entry.unknowns
    assert summary(entry) == (416, "at-least", ("main", "large"))
    assert (unknown.kind, unknown.function, unknown.candidates) == (
        "indirect-call",
        "main",
        ("large", "small"),
    )


@pytest.mark.parametrize(
    ("main", "kind"),
    [
        (function("main", 16, "call absent"), "external"),
        (function("main", 16, last="jr a0"), "indirect-call"),
        (function("main", 16, "mv t0, sp", "sub sp, sp, a0", "mv sp, t0"), "alloca"),
        (function("main", 16, "mv t0, sp", "1: addi sp, sp, -16", "bnez a0, 1b", "mv sp, t0"), "alloca"),
        (function("main", 16, "mv t0, sp", "mv sp, a0", "mv sp, t0"), "stack-switch"),
        (function("main", 16, ".insn 0xffffff7b"), "undecided"),
        (function("main", 16, "addi sp, sp, 16"), "undecided"),
    ],
)
def test_what_cannot_be_followed_is_named_and_reaches_the_callers(main, kind):
    entry = entry_of(function("top", 32, "call main"), main, name="top")
    assert entry.bound == "at-least"
    assert entry.bytes >= 48
    assert [(each.kind, each.function) for each in entry.unknowns] == [(kind, "main")]


def test_a_masked_alloca_counts():
    main = function("main", 16, "mv s0, sp", "andi a0, a0, 0xf0", "sub sp, sp, a0", "call small", "mv sp, s0")
    assert summary(entry_of(main, LEAVES)) == (16 + 240 + 32, "at-most", ("main", "small"))


def test_recursion_gives_its_cycle_and_the_levels_that_fit():
    parts = [
        function("main", 16, "call large", "call even"),
        function("even", 32, "beqz a0, 1f", "call odd", "1:"),
        function("odd", 48, "beqz a0, 1f", "call even", "1:"),
        LEAVES,
    ]
    entry = entry_of(*parts, stack_size=1000)
    (recursion,) = entry.recursions
    assert summary(entry) == (416, "unbounded", ("main", "large"))
    assert (recursion.cycle, recursion.bytes_per_level) == (("even", "odd"), 80)
    assert recursion.levels_that_fit == (1000 - 16) // 80


def test_a_cycle_of_tail_calls_is_bounded():
    ping = function("main", 16, "bnez a0, 1f", "call small", "1:", last="tail pong")
    pong = function("pong", 96, last="beqz a0, 1f\ntail main\n1: ret")
    assert summary(entry_of(ping, pong, LEAVES)) == (96, "at-most", ("main", "pong"))


def test_roots_are_what_nothing_else_calls():
    parts = [
        function("main", 16, "call small"),
        function("loop", 48, "beqz a0, 1f", "call loop", "1:"),
        LEAVES,
    ]
    assert [each.name for each in report_of(*parts).entries] == ["large", "loop", "main"]


def test_start_up_code_counts_from_the_stack_that_it_sets():
    start = ".globl _start\n_start: la sp, top\ncall large\n1: j 1b\n"
    entry = entry_of(start, LEAVES, ".bss\n.zero 3000\ntop: .zero 4\n", name="_start")
    assert summary(entry) == (400, "at-most", ("_start", "large"))


@pytest.mark.parametrize(
    ("body", "size"),
    [
        ("movq $0, -64(%rsp)", 72),
        ("mov $-40, %rax\n1: movb $0, (%rsp,%rax)\ninc %rax\njnz 1b", 48),
        ("lea -8(%rsp), %rcx\n1: movb $0, (%rcx)\ndec %rcx\nshr %edi\njnz 1b", 136),
        ("push %rbp\nmov %rsp, %rbp\nand $-64, %rsp\nsub $64, %rsp\nleave", 16 + 48 + 64),
        (
            "lea -0x8000(%rsp), %r11\n1: sub $0x1000, %rsp\norq $0, (%rsp)\n"
            "cmp %r11, %rsp\njne 1b\nadd $0x8000, %rsp",
            0x8008,
        ),
    ],
)
def test_red_zone_realignment_and_probe_loop(body, size):
    assert summary(entry_of(f".globl main\nmain:\n{body}\nret\n", abi="sysv64")) == (
        size,
        "at-most",
        ("main",),
    )


def test_a_realignment_is_charged_where_a_caller_breaks_the_alignment():
    callee = "f: push %ebp\nmov %esp, %ebp\nand $-16, %esp\nleave\nret\n"
    entry = entry_of(
        ".globl main\nmain: push %ebx\npush %ebx\ncall f\nadd $8, %esp\nret\n", callee, abi="sysv32"
    )
    assert 32 <= entry.bytes <= 32 + 16  # 12 and 8 more, rounded up to 16


@pytest.mark.parametrize("abi", ["win64", "win32", "ilp32"])
def test_frames_behind_runtime_routines_agree_with_gcc(abi, tmp_path):
    (tmp_path / "a.c").write_text(
        "__attribute__((noipa)) int leaf(int x) { volatile char b[9000]; b[x] = 1; return b[0]; }\n"
        "int top(int x) { volatile char b[20000]; b[x] = leaf(x); return leaf(b[1]) + x; }"
    )
    flags = ["-msave-restore"] * (abi == "ilp32")
    subprocess.run([*gcc(abi), *flags, "-Os", "-fstack-usage", "-c", "a.c"], cwd=tmp_path, check=True)
    frames = [int(line.split("\t")[1]) for line in (tmp_path / "a.su").read_text().splitlines()]
    (entry,) = depth(tmp_path / "a.o", "top").entries
    assert entry.bound == "at-most"
    assert sum(frames) - 16 <= entry.bytes <= sum(frames) + 16


@pytest.mark.parametrize(("shape", "count", "layers"), [(chain, 1500, 1500), (diamonds, 300, 30)])
def test_long_and_dense_graphs(shape, count, layers):
    entry = report_of(shape(count), abi="sysv64").entries[0]
    assert (entry.bytes, entry.bound, len(entry.path)) == (16 * layers, "at-most", layers)


def test_many_entries_list_some_of_their_unknowns_and_the_report_all():
    hub = function("hub", 16, *(f"call absent{n}" for n in range(30)))
    report = report_of(hub, *(function(f"root{n}", 16, "call hub") for n in range(40)))
    assert len(report.unknowns) == 30
    assert all(each.abridged and each.bound == "at-least" and each.unknowns for each in report.entries)


def test_an_external_of_unknown_cost_has_no_bound():
    report = report_of(function("main", 16, "call absent"))
    assert {each.name: each.bound for each in report.functions} == {"main": "at-least", "absent": "at-least"}


def test_a_return_address_counts_for_the_callee_alone():
    text = ".globl f, g\nf: pushq %rax\n call g\n popq %rax\n ret\ng: ret\n"
    report = depth(text=text, entries="f", abi="sysv64")
    assert [(each.name, each.frame, each.bytes) for each in report.functions] == [("f", 16, 24), ("g", 8, 8)]
