"""Interrupt handlers: how they are found, how they nest, and which stack they run on."""

import json
import re
import subprocess

import pytest

from callframe import CallframeError, depth
from callframe.cli import main
from callframe.report.depth.starter import starter_file
from tests.depth.listings import function, report_of
from tests.judges import gcc

ENABLE = "csrsi mstatus, 8"
TASK = function("task", 16)


def handler(name, frame, *body, last="mret", **options):
    return ".balign 4\n" + function(name, frame, *body, last=last, **options)


def start(*body):
    return function("_start", 0, "la sp, top", *body, "call task", last="1: j 1b")


def vector(target):
    return start(f"la t0, {target}", "csrw mtvec, t0")


def table(*slots, sized=False):
    lines = [
        ".text",
        ".balign 64",
        ".option push",
        ".option norvc",
        ".option norelax",
        ".globl vectors",
        "vectors:",
        *slots,
    ]
    size = [".type vectors, @function", ".size vectors, .-vectors"] * sized
    return "\n".join([*lines, *size, ".option pop", ""])


STACKS = ".bss\n.globl top\n.space 4096\ntop:\n.space 16\nirq: .space 2048\nirq_top:\n.space 16\n"
VECTORED = vector("vectors + 1") + table("j fault", ".word 0", "j timer", "j uart", "j disk")


@pytest.fixture
def measure(tmp_path):
    def run(*parts, facts="", entry="task", **options):
        (tmp_path / "facts.toml").write_text(f"version = 1\n{facts}")
        return report_of(TASK, *parts, STACKS, entries=[entry], facts=tmp_path / "facts.toml", **options)

    return run


def result(report):
    (entry,) = report.entries
    assert entry.bytes == sum(each.bytes for each in (*entry.steps, *entry.interrupts))
    return entry.bytes, entry.bound


def kinds(report):
    return [(each.kind, each.subject) for each in report.entries[0].unknowns]


def four(fault=(), timer=(), uart=(), disk=()):
    bodies = {"fault": (32, fault), "timer": (64, timer), "uart": (128, uart), "disk": (256, disk)}
    return "".join(handler(name, frame, *body) for name, (frame, body) in bodies.items())


def link(folder, *sources, flags=()):
    paths = []
    for number, text in enumerate(sources):
        paths.append(folder / f"part{number}.s")
        paths[-1].write_text(text)
    command = [*gcc("ilp32"), "-march=rv32imac_zicsr", "-nostdlib", "-static", "-fno-pic", *flags]
    subprocess.run([*command, *paths, "-o", folder / "image"], check=True)
    return folder / "image"


def test_handlers_all_nest_where_nothing_says_which_takes_exceptions(measure):
    report = measure(four(), limit=16)
    assert result(report) == (16 + 32 + 64 + 128 + 256, "at-most")
    assert (report.passed, report.unlisted_handlers) == (False, ("disk", "uart", "timer", "fault"))
    assert "once at a time" in report.assumptions[0]


@pytest.mark.parametrize(
    ("bodies", "on_top"),
    [
        ({}, 256 + 32),
        ({"timer": [ENABLE]}, 64 + 256 + 32),
        ({"timer": [ENABLE], "uart": ["li a0, 8", "csrs mstatus, a0"]}, 64 + 128 + 256 + 32),
        ({"timer": ["call opener"]}, 64 + 256 + 32),
        ({"timer": ["lw a0, 0(a1)", "csrw mstatus, a0"]}, 64 + 256 + 32),
        ({"timer": ["li a0, 0x2000", "csrs mstatus, a0", "csrci mstatus, 8"]}, 256 + 32),
        ({"timer": ["csrrci s1, mstatus, 8", "call task", "andi a0, s1, 8", "csrs mstatus, a0"]}, 256 + 32),
        ({"timer": ["csrr a0, mstatus", "ori a0, a0, 8", "csrw mstatus, a0"]}, 64 + 256 + 32),
        ({"timer": ["csrr a0, mstatus", "beqz a1, 1f", "li a0, 8", "1: csrw mstatus, a0"]}, 64 + 256 + 32),
    ],
)
def test_an_interrupt_waits_for_a_handler_that_does_not_enable_it(measure, bodies, on_top):
    assert result(measure(VECTORED, four(**bodies), function("opener", 0, ENABLE))) == (
        16 + on_top,
        "at-most",
    )


def test_an_exception_that_enables_interrupts_lets_a_second_one_in(measure):
    report = measure(VECTORED, four(fault=[ENABLE]))
    assert result(report) == (16 + 256 + 32 + 128, "at-most")


def test_a_callee_out_of_sight_may_enable_interrupts(measure):
    report = measure(VECTORED, four(timer=["call rom"]), facts="costs.rom = 0")
    assert result(report) == (16 + 64 + 256 + 32, "at-most")


def test_privilege_levels_nest(measure):
    other = handler("tick", 512, last="sret") + handler("trap", 16, last="sret")
    report = measure(VECTORED, four(), other, function("boot", 0, "la t0, trap", "csrw stvec, t0"))
    assert result(report) == (16 + 256 + 32 + 512 + 16, "at-most")


def test_a_handler_as_an_entry_has_only_what_can_interrupt_it(measure):
    assert result(measure(VECTORED, four(), entry="timer")) == (64 + 32, "at-most")
    assert result(measure(VECTORED, four(timer=[ENABLE]), entry="timer")) == (64 + 256 + 32, "at-most")


@pytest.mark.parametrize("way_in", [ENABLE, "ecall"])
def test_one_handler_for_all_causes_can_interrupt_itself(measure, way_in):
    program = vector("trap") + handler("trap", 64, way_in)
    assert kinds(measure(program)) == [("handler-nesting", "trap")]
    assert kinds(measure(program, facts="interrupts.trap = { priority = 1 }")) == [
        ("handler-nesting", "trap")
    ]
    assert result(measure(program, facts="interrupts.trap = { nesting = 3 }")) == (16 + 3 * 64, "at-most")


@pytest.mark.parametrize(
    "wiring",
    [
        vector("stuck"),
        vector("stub") + handler("stub", 0, last="j stuck"),
        vector("vectors + 1") + table("j quiet", "nop", "mret", "j stuck"),
        vector("vectors + 1") + table("j quiet", "j stuck", sized=True),
        vector("vectors + 1") + table("j quiet", "tail quiet", "j stuck"),
        start("la t0, vectors", "ori t0, t0, 1", "csrw stvec, t0") + table("j quiet", "j stuck"),
        start("la t0, vectors", "csrw mtvec, t0", "csrsi mtvec, 1") + table("j quiet", "j stuck"),
        start("la t0, quiet", "beqz a0, 2f", "la t0, stuck", "2: csrw mtvec, t0"),
        start() + table("j quiet", "j stuck"),
        start() + ".section .rodata\n.word _start, quiet, 0, 0, stuck\n",
    ],
)
@pytest.mark.parametrize("form", ["source", "linked"])
def test_a_handler_that_never_returns_is_found_by_what_leads_to_it(tmp_path, wiring, form):
    text = TASK + wiring + handler("quiet", 0) + handler("stuck", 160, last="1: j 1b") + STACKS
    report = report_of(text, entries=["task"]) if form == "source" else depth(link(tmp_path, text), "task")
    assert result(report) == (16 + 160, "at-most")


@pytest.mark.parametrize("flags", [(), ("-s",)])
def test_code_that_only_the_cpu_knows_of_is_found(tmp_path, flags):
    hidden = ".balign 64\nisr: addi sp, sp, -96\nj 2f\n1: nop\n2: beqz a0, 1b\naddi sp, sp, 96\nmret\n"
    report = depth(link(tmp_path, start() + TASK + hidden + STACKS, flags=flags))
    assert [each.bytes for each in report.handlers] == [96]
    assert max(each.bytes for each in report.entries) == 16 + 96


def test_the_reset_slot_of_a_table_is_no_handler(tmp_path):
    slots = table("j reset", "j quiet", "j stuck").replace("vectors", "_start")
    reset = "reset: la sp, top\ncall task\n1: j 1b\n"
    text = slots + reset + TASK + handler("quiet", 0) + handler("stuck", 160, last="1: j 1b") + STACKS
    assert depth(link(tmp_path, text), "task").unlisted_handlers == ("stuck", "quiet")


def test_start_up_code_that_drops_its_privilege_is_no_handler(measure):
    assert not measure(function("_start", 0, "la sp, top", "call task", last="mret")).handlers


def test_a_function_that_reads_the_cause_and_stays_is_a_handler_unless_something_calls_it(measure):
    stuck = handler("stuck", 160, "csrr a0, mcause", last="1: j 1b")
    assert result(measure(stuck)) == (16 + 160, "at-most")
    assert not measure(stuck, function("caller", 16, "call stuck")).handlers


def test_a_restored_vector_is_no_new_one(measure):
    probe = function("probe", 0, "la t0, quiet", "csrrw t1, mtvec, t0", "nop", "csrw mtvec, t1")
    assert result(measure(probe, handler("quiet", 32))) == (16 + 32, "at-most")


@pytest.mark.parametrize(
    "write",
    [
        ["csrw mtvec, a0"],
        ["li t0, 0x100", "csrw mtvec, t0"],
        ["la t0, stuck + 3", "csrw mtvec, t0"],
        ["csrsi mtvec, 1"],
    ],
)
def test_a_vector_that_is_not_known_leaves_no_bound(measure, write):
    program = function("install", 0, *write) + handler("stuck", 160, last="1: j 1b")
    report = measure(program, limit=4096)
    assert (report.passed, kinds(report)) == (False, [("trap-vector", "install")])
    assert "# install = [HANDLERS]" in starter_file(report)
    assert result(measure(program, facts='vectors.install = ["stuck"]')) == (16 + 160, "at-most")
    assert result(measure(program, facts="entries.task = { interrupts = false }")) == (16, "at-most")


def test_a_handler_outside_the_inputs_needs_a_cost(measure):
    assert kinds(measure(vector("rom_trap"))) == [("external", "rom_trap")]
    assert result(measure(vector("rom_trap"), facts="costs.rom_trap = 48")) == (16 + 48, "at-most")
    assert result(measure(vector("rom_trap"), facts="interrupts.rom_trap = false")) == (16, "at-most")


def test_vectors_tables_and_handlers_may_be_in_different_inputs(tmp_path):
    parts = {
        "start": vector("vectors + 1") + STACKS,
        "table": table("j fault", "j timer", "j uart") + handler("timer", 512, binding="weak"),
        "handlers": handler("fault", 32, last="1: j 1b") + handler("timer", 64) + handler("uart", 128),
        "task": TASK,
    }
    for name, text in parts.items():
        (tmp_path / f"{name}.s").write_text(text)
    assert result(depth(tmp_path, "task", abi="ilp32")) == (16 + 32 + 128, "at-most")


@pytest.mark.parametrize(
    ("facts", "on_top"),
    [
        ("disk = false", 32 + 64 + 128),
        ('"*" = false\nuart = {}', 128),
        ('uart = false\n"[dtuf]*[krt]" = { priority = 1 }\ntask = false', 256),
        ("disk = { own_stack = true }", 32 + 64 + 128),
        ("disk = { own_stack = true, context = 8 }", 32 + 64 + 128 + 8),
        ("disk = { priority = 1 }\nuart = { priority = 1 }", 32 + 64 + 256),
    ],
)
def test_a_fact_can_say_otherwise(measure, facts, on_top):
    assert result(measure(four(), facts=f"[interrupts]\n{facts}")) == (16 + on_top, "at-most")


def test_a_priority_gives_way_to_code_that_enables_interrupts(measure):
    program = handler("slow", 64, ENABLE) + handler("fast", 128)
    facts = "[interrupts]\nfast = {{ priority = 1 }}\nslow = {{ priority = 1{} }}"
    report = measure(program, facts=facts.format(""))
    assert result(report) == (16 + 64 + 128, "at-most")
    assert [each.name for each in report.handlers if each.priority_overruled] == ["slow"]
    assert result(measure(program, facts=facts.format(", masks = true"))) == (16 + 128, "at-most")


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ("interrupts.task = true", "or false"),
        ("interrupts.task = { own_stack = 1 }", "true or false"),
        ("vectors.task = []", "has no write to a trap vector"),
    ],
)
def test_a_wrong_fact_is_an_error(measure, facts, message):
    with pytest.raises(CallframeError, match=message):
        measure(facts=facts)


WORK = function("work", 512)
SWAP = "csrrw sp, mscratch, sp"


def test_a_handler_on_a_stack_of_its_own_counts_up_to_the_switch(measure):
    program = handler("trap", 32, "mv s1, sp", "la sp, irq_top", "call work", "mv sp, s1") + WORK
    assert result(measure(program)) == (16 + 32, "at-most")
    assert result(measure(program, entry="trap")) == (512, "at-most")


@pytest.mark.parametrize(
    "body",
    [
        [SWAP, "call work", SWAP],
        ["mv s1, sp", "bnez a0, 1f", "la sp, irq_top", "1: call work", "mv sp, s1"],
    ],
)
def test_a_switch_that_may_stay_on_the_stack_leaves_no_bound(measure, body):
    program = handler("trap", 32, *body) + WORK
    report = measure(program)
    assert (result(report), kinds(report)) == ((16 + 32, "at-least"), [("handler-stack", "trap")])
    assert "# trap = { own_stack = true }" in starter_file(report)
    assert result(measure(program, facts="interrupts.trap = { own_stack = true }")) == (16 + 32, "at-most")


@pytest.mark.parametrize(
    ("top", "frame", "needed"), [("top", 512, 512), ("top", 0, 16), ("irq_top", 512, 16)]
)
def test_a_handler_that_stays_may_start_the_stack_afresh(measure, top, frame, needed):
    trap = handler("trap", 0, f"la sp, {top}", "call work", last="1: j 1b")
    assert result(measure(vector("trap"), trap, function("work", frame))) == (needed, "at-most")


def test_a_kernel_may_give_the_first_stack_to_its_handler(measure):
    program = vector("trap") + handler("trap", 0, "mv s1, sp", "la sp, top", "call work", "mv sp, s1") + WORK
    assert result(measure(program)) == (16, "at-most")
    assert result(measure(program, entry="_start")) == (512, "at-most")


STAYING = """
#ifdef __riscv
#define FRAME void
#else
#define FRAME void *frame
#endif
volatile int v;
__attribute__((noinline)) void report(void) { volatile char b[300]; b[v] = 1; }
__attribute__((interrupt)) void calling(FRAME) { report(); for (;;); }
__attribute__((interrupt)) void leaf(FRAME) { volatile char b[200]; b[v] = 1; for (;;); }
void task(void *argument) { for (;;) v++; }
void worker(int a, int b) { volatile int kept = b; for (;;) v += kept; }
void die(const char *format, ...) { __builtin_va_list l; __builtin_va_start(l, format); for (;;) report(); }
"""


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("abi", ["ilp32", "ilp32e", "lp64d", "sysv64", "sysv32"])
def test_a_compiled_handler_that_never_returns_is_known_by_its_prologue(tmp_path, abi, compiler, level):
    source = tmp_path / "a.c"
    source.write_text(STAYING)
    flags = [level, "-fno-pic", *(["-mgeneral-regs-only", "-mno-red-zone"] * abi.startswith("sysv"))]
    if compiler == "gcc":
        subprocess.run([*gcc(abi), *flags, "-c", source, "-o", tmp_path / "a.o"], check=True)
        report = depth(tmp_path / "a.o", "task")
    else:
        report = depth(source, "task", abi=abi, flags=flags)
    assert report.unlisted_handlers == ("calling", "leaf")


X86 = """
.globl task, timer, disk
task: ret
timer: push %rax; sti; pop %rax; iretq
disk: sub $32, %rsp; add $32, %rsp; iretq
"""


def test_x86_handlers_nest_with_the_frame_that_the_cpu_pushes():
    """It is ss, rsp, rflags, cs, rip and an error code, below up to 8 bytes that align them."""
    assert result(report_of(X86, entries=["task"], abi="sysv64")) == (8 + (56 + 8) + (56 + 32), "at-most")
    loading = report_of(X86, ".globl load\nload: lidt (%rdi); ret\n", entries=["task"], abi="sysv64")
    assert kinds(loading) == [("trap-vector", "load")]


@pytest.mark.parametrize(
    ("abi", "code", "on_top"),
    [
        ("ilp32", "addi sp, sp, -96; addi sp, sp, 96; mret", 96),
        ("ilp32", "addi sp, sp, -96; sw a5, 92(sp); li a5, 1; 1: j 1b", 96),
        ("ilp32", "addi sp, sp, -96; csrr a0, mepc; 1: j 1b", 96),
        ("sysv64", "push %rax; pop %rax; iretq", 56 + 8),
        ("sysv32", "push %eax; pop %eax; iret", 16 + 4),
        ("sysv32", "pusha; 1: jmp 1b", 16 + 32),
    ],
)
def test_a_large_image_is_searched_for_handlers_too(abi, code, on_top):
    def routine(name, body):
        return f".globl {name}\n.type {name}, @function\n{name}: {body}\n.size {name}, .-{name}\n"

    text = routine("task", "ret") + routine("isr", code) + ".fill 300000, 1, 0\n"
    pushed = {"ilp32": 0, "sysv64": 8, "sysv32": 4}[abi]
    assert result(report_of(text, entries=["task"], abi=abi)) == (pushed + on_top, "at-most")


def test_every_report_names_the_handlers(tmp_path, capsys):
    (tmp_path / "a.s").write_text(TASK + VECTORED + four(timer=[ENABLE]) + STACKS)
    (tmp_path / "facts.toml").write_text(
        "version = 1\n[interrupts]\ntimer = { priority = 1 }\ndisk = { own_stack = true, context = 16 }"
    )

    def run(*words):
        common = [str(tmp_path / "a.s"), "--abi", "ilp32", "--entry", "task", "--limit", "64"]
        return main(["depth", *common, "--facts", str(tmp_path / "facts.toml"), *words]), *capsys.readouterr()

    for form in ("text", "html", "dot", "json"):
        status, out, err = run("--format", form)
        assert (status, "uart" in out, "masks = true" in " ".join(err.split())) == (1, True, True)
    assert json.loads(out)["unlisted_handlers"] == ["uart", "fault"]
    assert re.findall(r"# (\w+) = { priority = LEVEL }", run("--starter")[1]) == ["uart", "fault"]
