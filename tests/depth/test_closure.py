"""No bound is `at-most` unless it covers the deepest function that a run can reach."""

import pytest

import callframe
from tests.analysis.tools import build

BIG = 1000
PRELUDE = f"""
#define KEEP __attribute__((noipa))
#define FRAME(name, size) KEEP void name(void) {{ char b[size]; __asm__ volatile("" :: "r"(b) : "memory"); }}
FRAME(small, 8)
FRAME(big, {BIG})
typedef void (*handler)(void);
"""
# In each, some run of `task` calls `big`.
PROGRAMS = {
    "a callback in tail position": """
        __attribute__((noinline, noclone)) static void then(handler done) { big(); done(); }
        handler volatile sink;
        void task(void) { then(small); then(big); sink = 0; }""",
    "a gathered table": """
        const handler first __attribute__((section("hooks"), used)) = small;
        const handler second __attribute__((section("hooks"), used)) = big;
        extern const handler __start_hooks[];
        void task(unsigned i) { __start_hooks[i](); }""",
    "a biased table": """
        const handler before[2] = { small, small }, table[2] = { big, big }, after[2] = { small, small };
        void task(long i) { table[i - 2](); __asm__ volatile(""); }""",
    "a field before the one that is passed": """
        struct job { handler run; int link; };
        KEEP void arm(int *link) { ((struct job *)((char *)link - sizeof(handler)))->run = big; }
        void task(void) { struct job job = { small }; arm(&job.link); job.run(); }""",
    "a local whose address is sp itself": """
        struct job { handler run; } *volatile current;
        KEEP void arm(void) { current->run = big; }
        void task(void) { struct job job = { small }; current = &job; arm(); job.run(); current = 0; }""",
    "an index that is only limited from above": """
        const handler before[2] = { big, big }, table[2] = { small, small };
        void task(long i) { if (i < 2) table[i](); __asm__ volatile(""); }""",
    "a constant record behind such a field": """
        static const struct ops { handler run; } light = { small }, heavy = { big };
        struct job { const struct ops *ops; int link; };
        KEEP void arm(int *link) { ((struct job *)((char *)link - sizeof(void *)))->ops = &heavy; }
        void task(void) { struct job job = { &light }; arm(&job.link); job.ops->run(); }""",
}


def _entry(paths, name="task"):
    return callframe.depth(paths, name).entries[0]


def _compile(tmp_path, abi, name, text, *flags):
    (tmp_path / name).write_text(text)
    return build(
        abi, tmp_path / f"{name}.out", "-O2", "-fno-pic", "-fno-toplevel-reorder", *flags, tmp_path / name
    )


@pytest.mark.parametrize("abi", ["ilp32", "sysv64"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_deep_target_is_counted_or_the_bound_is_open(tmp_path, abi, name):
    entry = _entry(_compile(tmp_path, abi, "a.c", PRELUDE + PROGRAMS[name], "-nostdlib", "-static", "-etask"))
    assert entry.bound == "at-least" or entry.bytes >= BIG


def test_a_weak_table_may_be_overridden(tmp_path):
    weak = """__attribute__((weak)) const handler table[2] = { small, small };
        void task(int i) { table[i & 1](); }"""
    strong = "void big(void); void (*const table[2])(void) = { big, big };"
    objects = [
        _compile(tmp_path, "ilp32", *each, "-c") for each in (("a.c", PRELUDE + weak), ("b.c", strong))
    ]
    assert _entry(objects).bound == "at-least"


def test_other_tables_make_no_recursion(tmp_path):
    text = "void task(long); const handler table[] = { small, big }, others[] = { (handler)task };"
    path = _compile(
        tmp_path, "ilp32", "a.c", f"{PRELUDE}{text} void task(long i) {{ table[i](); small(); }}", "-c"
    )
    entry = _entry(path)
    assert (entry.bound, entry.bytes >= BIG) == ("at-least", True)


@pytest.mark.parametrize(
    "transfer",
    ["j main", "tail main", "", "call init", "la ra, main; j init"],
)
def test_start_up_code_is_followed_into_what_lies_next(tmp_path, transfer):
    text = f"""
        .globl _start; .type _start, @function; .type main, @function; .type init, @function
        _start: la sp, top; {transfer}
        .size _start, .-_start
        main: addi sp, sp, -512; sw zero, 0(sp); 1: j 1b
        .size main, .-main
        init: ret
        .bss; .space 1024; top:
    """
    entry = _entry(_compile(tmp_path, "ilp32", "a.s", text, "-nostdlib", "-static"), "_start")
    assert (entry.bound, entry.bytes) == ("at-most", 512)


@pytest.mark.parametrize(
    ("index", "size"),
    [
        ("movslq %edi, %rax; 1:", 136),
        ("mov $-1, %rax; 1: dec %rax", 136),
        ("mov %edi, %eax; 1:", 24),
        ("xor %eax, %eax; 1: inc %rax", 24),
    ],
)
def test_an_index_that_may_be_negative_takes_the_whole_red_zone(index, size):
    text = f".globl f\nf: {index}\nmovb $0, -16(%rsp,%rax); dec %esi; jnz 1b; ret\n"
    assert callframe.depth(text=text, abi="sysv64").entries[0].bytes == size


@pytest.mark.parametrize("strip", [[], ["-Wl,--discard-all"]])
def test_constant_data_among_the_code_holds_addresses_and_is_no_function(tmp_path, strip):
    text = """
        static const struct ops { handler read, write; } flash = { small, big };
        const struct ops *volatile device; const char *volatile message;
        void task(void) { device = &flash; message = "false"; device->write(); }"""
    (tmp_path / "a.ld").write_text("SECTIONS { . = 0x10000; .text : { *(.text*) *(.rodata* .srodata*) } }")
    flags = ("-nostdlib", "-static", "-etask", f"-T{tmp_path / 'a.ld'}", *strip)
    path = _compile(tmp_path, "ilp32", "a.c", PRELUDE + text, *flags)
    assert callframe.depth(path, "task").address_taken == ("big", "small")
    assert {each.name for each in callframe.check(path).functions} == {"small", "big", "task"}


def test_a_return_from_a_trap_is_followed_to_where_it_is_sent(tmp_path):
    text = 'void task(void) { __asm__ volatile("csrw mepc, %0; mret" :: "r"(big)); __builtin_unreachable(); }'
    flags = ("-nostdlib", "-static", "-etask", "-march=rv32imac_zicsr")
    assert _entry(_compile(tmp_path, "ilp32", "a.c", PRELUDE + text, *flags)).bytes >= BIG


def test_the_spilled_base_of_a_switch_outlasts_a_call_that_gets_a_local():
    text = """.globl task, other; .type task, @function
        task: addi sp, sp, -32; sw ra, 28(sp); la t0, cases; sw t0, 20(sp); sw a0, 24(sp)
        mv a0, sp; call other
        lw a0, 24(sp); andi a0, a0, 1; slli a0, a0, 2; lw t0, 20(sp); add t0, t0, a0; lw t0, 0(t0); jr t0
        1: nop
        2: lw ra, 28(sp); addi sp, sp, 32; ret
        .size task, .-task
        other: ret
        .section .rodata
        cases: .word 1b, 2b"""
    entry = callframe.depth(text=text, entries="task", abi="ilp32").entries[0]
    assert (entry.bound, entry.bytes) == ("at-most", 32)
