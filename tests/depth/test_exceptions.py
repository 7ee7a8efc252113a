"""Cortex-M images: against runs under QEMU, and against sums by the architecture's rules."""

import subprocess

import pytest

from benchmarks.depth_cortex import TOLERANCE, Case, measure
from callframe import depth
from tests.judges import need


@pytest.mark.parametrize(
    "case",
    [
        Case("m4f", "nested", "gcc -O2 -s"),
        Case("m0", "nested", "gcc -Os"),
        Case("m3", "shared", "gcc -O2"),
        Case("m33f", "priorities", "gcc -Os -flto"),
        Case("m4f", "thread", "gcc -O0"),
        Case("m4f", "tasks", "gcc -Os"),
        Case("m0", "tasks", "gcc -O2"),
    ],
    ids=str,
)
def test_a_bound_is_just_above_a_painted_run(case, tmp_path):
    need("qemu-system-arm"), need("arm-none-eabi-gcc")
    for stack in measure(case, tmp_path):
        assert (stack.bound, stack.bytes >= stack.used) == ("at-most", True), stack
        assert not stack.is_worst or stack.bytes - stack.used <= TOLERANCE, stack


SERVE = "str r0, [r1]"
FLOAT = "vadd.f32 s0, s0, s0"
MOVE = "ldr r0, =0xE000ED08; ldr r1, ={}; str r1, [r0]"


def function(name, frame, body=SERVE, last="bx lr"):
    head = f".text; .thumb_func; .type {name}, %function"
    code = f"sub sp, #{frame}; {body}; add sp, #{frame}; {last}"
    return f"{head}\n{name}: {code}; .ltorg; .size {name}, .-{name}\n"


def table(slots, name="boot", flags="a"):
    words = ", ".join(slots.get(each, "0") for each in range(2, 20))
    return f'.section .{name}, "{flags}"; .balign 128\n{name}: .word top, reset, {words}\n'


@pytest.fixture
def measured(tmp_path):
    def run(*parts, reset=SERVE, frame=16, facts=None, entry=(), cpu="cortex-m4", symbols=()):
        text = (
            ".syntax unified; .thumb; .globl reset\n"
            + function("reset", frame, reset, "b .")
            + "".join(parts)
        )
        (source := tmp_path / "a.s").write_text(text)
        defined = (f"-Wl,--defsym={each}" for each in ("top=0x20002000", *symbols))
        options = [f"-mcpu={cpu}", "-mfloat-abi=softfp", "-nostdlib", "-e", "reset", *defined]
        subprocess.run([need("arm-none-eabi-gcc"), *options, source, "-o", tmp_path / "a.elf"], check=True)
        (tmp_path / "facts.toml").write_text(f"version = 1\n{facts or ''}")
        return depth(tmp_path / "a.elf", entry, facts=tmp_path / "facts.toml")

    return run


def result(report):
    (entry,) = report.entries
    return entry.bytes, entry.bound


TWO = (table({15: "tick", 16: "uart"}), function("tick", 40), function("uart", 200))


def test_a_frame_is_aligned_and_large_only_above_floats(measured):
    one = (table({15: "tick"}), function("tick", 40, FLOAT))
    assert result(measured(*one)) == (16 + 32 + 40, "at-most")
    assert result(measured(*one, frame=20)) == (20 + 4 + 32 + 40, "at-most")
    assert result(measured(*one, reset=FLOAT)) == (16 + 104 + 40, "at-most")
    both = (table({15: "tick", 16: "uart"}), one[1], function("uart", 200))
    assert result(measured(*both)) == (16 + 32 + 40 + 104 + 200, "at-most")
    urgent = "[interrupts]\ntick = { priority = 0 }\nuart = { priority = 5 }"
    assert result(measured(*both, facts=urgent)) == (16 + 32 + 200 + 32 + 40, "at-most")
    assert result(measured(*both, facts=urgent, entry="tick")) == (40, "at-most")


def test_the_report_says_what_priorities_would_save(measured):
    unstated = measured(*TWO).entries[0]
    stated = measured(*TWO, facts="[interrupts]\ntick = { priority = 1 }\nuart = { priority = 1 }").entries[0]
    assert (stated.bytes, stated.priorities_save) == (16 + 32 + 200, 0)
    assert unstated.bytes - unstated.priorities_save == stated.bytes


def test_no_stated_priority_keeps_a_fault_out(measured):
    parts = (table({3: "tick", 16: "uart"}), *TWO[1:])
    facts = "[interrupts]\ntick = { priority = 1 }\nuart = { priority = 1 }"
    assert result(measured(*parts, facts=facts)) == (16 + 32 + 200 + 32 + 40, "at-most")


@pytest.mark.parametrize(
    ("body", "last", "times"), [(SERVE, "bx lr", 4), (SERVE, "b .", 1), ("nop", "bx lr", 1)]
)
def test_a_handler_in_several_vectors_nests_unless_it_is_a_placeholder(measured, body, last, times):
    parts = (table(dict.fromkeys(range(16, 20), "any")), function("any", 8, body, last))
    assert result(measured(*parts)) == (16 + times * (32 + 8), "at-most")


def test_a_moved_table_is_followed_or_unknown(measured):
    second = (table({17: "late"}, "second"), function("late", 400))
    assert result(measured(*TWO, *second, reset=MOVE.format("second"))) == (16 + 3 * 32 + 640, "at-most")
    report = measured(*TWO, second[1], reset=MOVE.format("0x20000000"))
    assert [each.kind for each in report.entries[0].unknowns] == ["trap-vector"]
    stated = measured(*TWO, second[1], reset=MOVE.format("0x20000000"), facts='[vectors]\nreset = ["late"]')
    assert result(stated) == (16 + 3 * 32 + 640, "at-most")
    patched = (table({15: "tick"}, flags="aw"), TWO[1])
    assert result(measured(*patched))[1] == "at-most"
    assert result(measured(*patched, reset="ldr r0, =boot; str r1, [r0, #64]"))[1] == "at-least"


@pytest.mark.parametrize("symbol", ["__StackLimit=0x20001C00", "_Min_Stack_Size=0x400", "_sstack=0x20001C00"])
def test_the_linkers_size_is_shown_and_is_no_budget(measured, symbol):
    report = measured(*TWO, symbols=[symbol])
    assert (report.stacks[0].size, report.entries[0].budget) == (1024, None)


def test_a_task_pays_for_one_frame_and_the_saved_context(measured):
    save = "mrs r0, psp; tst lr, #16; it eq; vstmdbeq r0!, {s16-s31}; stmdb r0!, {r4-r11, lr}"
    switch = function("switch", 0, f"{save}; ldr r0, [r1]; ldm r0!, {{r4-r11, lr}}; msr psp, r0")
    parts = (
        table({14: "switch", 16: "uart"}),
        switch,
        TWO[2],
        function("plain", 48),
        function("real", 48, FLOAT),
    )
    report = measured(*parts, entry=["plain", "real"])
    assert [(each.bytes, each.bound) for each in report.entries] == [
        (48 + 32 + 36, "at-most"),
        (48 + 104 + 64 + 36, "at-most"),
    ]
    endless = function("switch", 0, "mrs r0, psp; 1: str r1, [r0, #-4]!; cmp r1, r2; bne 1b; msr psp, r0")
    assert result(measured(parts[0], endless, *parts[2:], entry="plain"))[1] == "at-least"


def test_a_starter_that_ends_with_a_system_call_does_not_run_on(measured):
    starter = ".text; .thumb_func; .type start, %function\nstart: svc 0; nop; .size start, .-start\n"
    report = measured(table({}), starter, function("following", 400), reset="bl start")
    assert result(report) == (16, "at-most")


def test_a_library_may_start_the_main_stack_afresh(measured):
    start = function("library", 0, "ldr r0, ={}; mov sp, r0; bl work", "b .") + function("work", 400)
    assert result(measured(table({}), start.format("top"), reset="bl library")) == (16 + 400, "at-most")
    assert result(measured(table({}), start.format("0x20001000"), reset="bl library"))[1] == "at-least"


FIRMWARE = """
#define NI __attribute__((noipa))
#define R(a) (*(volatile unsigned *)(a))
typedef struct { volatile unsigned cpuid, icsr, vtor, aircr, scr, ccr, shp[3]; } Scb;
typedef struct { volatile unsigned iser[192], ip[8]; } Nvic;
#define SCB ((Scb *)0xE000ED00)
#define NVIC ((Nvic *)0xE000E100)
extern char top; void reset(void); volatile int k; unsigned ram[32];
void tick(void) { SCB->icsr = 1 << 28; }
__attribute__((section(".vectors"), used)) void *const vectors[16] = {&top, reset, [15] = tick};
"""
PUT = "NI void put(unsigned a, unsigned v) { R(a) = v; }"
MOVES = {
    "argument": (PUT, "put(0xE000ED08, k)"),
    "block": ("NI void a(Scb *s) { s->vtor = k; } NI void b(int n, Scb *s) { a(s); k = n; }", "b(1, SCB)"),
    "result": ("NI Scb *a(void) { return SCB; } NI Scb *b(void) { k++; return a(); }", "b()->vtor = k"),
    "offset": ("NI void a(unsigned n) { R(0xE000E000 + n) = k; }", "a(0xD08)"),
    "variable": ("Scb *volatile s;", "s = SCB; s->vtor = k"),
    "data": ("const unsigned t[] = {0xE000ED04, 0xE000ED08, 0xE000E010};", "R(t[k]) = k"),
    "local": ("NI void a(unsigned *p) { R(*p) = k; }", "unsigned n = 0xE000ED08; a(&n)"),
    "fifth": ("NI void a(int b, int c, int d, int e, Scb *s) { s->vtor = b; }", "a(1, 2, 3, 4, SCB)"),
    "choice": ("", "R(k ? 0xE000ED08 : 0x40000000) = k"),
    "callback": (PUT + "void (*volatile f)(unsigned, unsigned) = put;", "f(0xE000ED08, k)"),
}
ORDINARY = (
    PUT
    + """
NI void priority(int n, unsigned p) {
    unsigned shift = (n & 3) * 8;
    if (n >= 0) NVIC->ip[(unsigned)n >> 2] |= p << shift;
    else SCB->shp[(((unsigned)n & 15) - 8) >> 2] |= p << shift;
}
NI void bytes(int n, int p) { ((volatile char *)SCB->shp)[(n & 15) - 4] = p; }
NI void pend(Scb *s) { s->icsr = 1 << 28; }
NI unsigned base(void) { return SCB->vtor; }""",
    """R(0xE000ED88) |= 15 << 20; priority(k, 1); bytes(k, 2); R(0xE000E014) = 99; R(0xE000E010) = 7;
    for (int i = 0; i < 16; i++) NVIC->iser[32 + i] = -1;
    put(0xE000ED04, 1); pend(SCB); NVIC->iser[k >> 5] = 1; ram[2] = base(); SCB->scr |= 4; put(k, k)""",
)


def compiled(tmp_path, flags, helpers, body):
    (source := tmp_path / "a.c").write_text(f"{FIRMWARE}{helpers}\nvoid reset(void) {{ {body}; for (;;); }}")
    options = [*flags.split(), "-mthumb", "-nostdlib", "-e", "reset", "-Wl,--defsym=top=0x20002000"]
    subprocess.run(
        [need("arm-none-eabi-gcc"), *options, source, "-lgcc", "-o", tmp_path / "a.elf"], check=True
    )
    return depth(tmp_path / "a.elf").entries[0]


@pytest.mark.parametrize("flags", ["-mcpu=cortex-m0 -O0", "-mcpu=cortex-m0 -Os", "-mcpu=cortex-m4 -O2"])
def test_a_table_that_may_be_moved_indirectly_is_unknown(tmp_path, flags):
    entries = {name: compiled(tmp_path, flags, *parts) for name, parts in MOVES.items()}
    assert [name for name, e in entries.items() if "trap-vector" not in {u.kind for u in e.unknowns}] == []
    ordinary = compiled(tmp_path, flags, *ORDINARY)
    assert (ordinary.bound, ordinary.unknowns) == ("at-most", ())


@pytest.mark.parametrize(("kind", "pushed"), [("uqi", 4), ("sqi", 4), ("uhi", 8), ("shi", 8), ("si", 8)])
def test_a_case_helper_costs_its_pushes(tmp_path, kind, pushed):
    """`pushed` is from the disassembly of libgcc."""
    entries = {
        "q": ".byte (2f-1b)/2, (2f-1b)/2",
        "h": ".short (2f-1b)/2, (2f-1b)/2",
        "s": ".word 2f-1b, 2f-1b",
    }
    align = ".balign 4; " * (kind == "si")
    pick = f"cmp r0, #1; bhi 2f; bl __gnu_thumb1_case_{kind}; {align}1: {entries[kind[-2]]}; 2:"
    text = ".syntax unified; .thumb; .globl f\n" + function(
        "f", 8, f"push {{r4, lr}}; {pick} pop {{r4}}; pop {{r3}}", "bx r3"
    )
    (source := tmp_path / "a.s").write_text(text)
    for output, options in (
        ("a.o", ["-c"]),
        ("a.elf", ["-nostdlib", "-e", "0", "-Ttext=0x8000000", "-lgcc"]),
    ):
        command = [need("arm-none-eabi-gcc"), "-mcpu=cortex-m0", source, *options, "-o", tmp_path / output]
        subprocess.run(command, check=True)
        assert result(depth(tmp_path / output, ["f"])) == (16 + (8 if output == "a.o" else pushed), "at-most")
