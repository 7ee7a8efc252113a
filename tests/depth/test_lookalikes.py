"""What only looks like a flow of pointers adds no target, and a flow behind a cast is not missed."""

import pytest

from callframe import depth
from callframe.report.depth.stacks import stack_remarks
from callframe.report.depth.text import depth_text
from callframe.report.shared.terminal import Terminal
from tests.depth import kernels

PRELUDE = """
#define KEEP __attribute__((noipa))
#define FUNCTION(f, ...) KEEP void f(__VA_ARGS__) { volatile char b[8]; b[0] = __LINE__; }
FUNCTION(real, int x) FUNCTION(other, int x)
typedef void (*F)(int);
static char pool[256];
volatile int sink;
KEEP void *take(void) { return (void *)((unsigned long)pool * sink); }
KEEP void copy(void *to, void *from, int n) { while (n--) ((volatile char *)to)[n] = ((char *)from)[n]; }
KEEP void print(int n, ...) {
    __builtin_va_list list; __builtin_va_start(list, n);
    while (n--) *(int *)take() = __builtin_va_arg(list, int);
}
struct device { int id; F hook; };
KEEP void attach(struct device *d) { d->hook = real; }
KEEP void fire(struct device *d) { d->hook(0); sink = 0; }
"""


def run(folder, target, text, flags="-Os"):
    """A Cortex-M has its flash at 0."""
    (folder / "a.ld").write_text(
        f"SECTIONS {{ . = {0 if target == 'm4' else 0x10000000};"
        " .text : { *(.first) . += 16; *(.text*) } .rodata : { *(.rodata* .srodata*) }"
        " .data 0x20000000 : { *(.data* .sdata* .sbss* .bss*) } }"
    )
    linking = f"-Wl,--gc-sections,--build-id=none -T {folder / 'a.ld'}"
    options = f"{flags} -g -fno-strict-aliasing -fdata-sections {linking}"
    return depth(kernels.build(folder, target, options, PRELUDE + text), "main")


def targets(report, pointer="device.hook"):
    calls = [each for each in report.indirect_calls if each.through == (pointer,)]
    return {each.how for each in calls}, {target.name for each in calls for target in each.targets}


def test_a_store_through_a_cast_of_a_typed_pointer_counts(tmp_path):
    text = """
    struct socket { int id, port; F receive; };
    KEEP void listen(struct socket *s, F f) {
        if (s && s->id) { struct device *d = (struct device *)s; d->hook = f; }
    }
    KEEP void serve(struct socket *s) { listen(s, other); sink = s->id; }
    int main(void) { attach(take()); serve(take()); fire(take()); }"""
    assert targets(run(tmp_path, "rv32", text))[1] == {"real", "other"}


QUEUE = """
struct packet { int size; };
struct buffer { long size, used; void (*release)(struct packet *); };
struct alike { long size, used; void (*run)(void *); };
struct first { void (*release)(struct packet *); };
struct work { void (*run)(void *); void *argument; };
FUNCTION(job, void *p) FUNCTION(release, struct packet *p)
KEEP void post(void) { struct work w = {job}; copy(take(), &w, sizeof w); }
KEEP void serve(void) { struct work w; copy(&w, take(), sizeof w); w.run(0); sink = 0; }
KEEP void use(struct buffer *b, struct alike *a, struct first *f) {
    if (sink) b->release = release;
    b->release(0); a->run(0); f->release(0); sink = 0;
}
int main(void) { post(); serve(); use(take(), take(), take()); }
"""


def test_a_queued_function_reaches_only_fields_that_are_akin(tmp_path):
    report = run(tmp_path, "rv32", QUEUE)
    assert targets(report, "buffer.release") == ({"flow"}, {"release"})
    assert all("job" in targets(report, each)[1] for each in ("work.run", "alike.run", "first.release"))


@pytest.mark.parametrize(("argument", "found"), [("0x41", {"real"}), ("(int)low", {"real", "low"})])
def test_an_immediate_is_no_address(argument, found, tmp_path):
    text = f"""
    __attribute__((section(".first"), retain, used)) const char vectors[0x30] = {{1}};
    KEEP __attribute__((section(".text.0"))) void low(int x) {{ sink = x; }}
    int main(void) {{ attach(take()); low(0); print(1, {argument}); fire(take()); }}"""
    flags = "-Os -Wl,--sort-section=name -ffunction-sections -Wl,-u,vectors"
    assert targets(run(tmp_path, "m4", text, flags))[1] == found


def test_a_table_of_bytes_holds_no_address(tmp_path):
    text = """
    __attribute__((section(".first"), retain, used)) const char vectors[0x1f0] = {1};
    KEEP __attribute__((section(".text.0"))) void low(int x) { sink = x; }
    const unsigned char widths[8] __attribute__((aligned(4))) = {1, 2, 0, 0};
    int main(void) { attach(take()); low(0); copy(take(), widths, 8); fire(take()); }"""
    flags = "-Os -Wl,--sort-section=name -ffunction-sections -Wl,-u,vectors"
    assert targets(run(tmp_path, "m4", text, flags))[1] == {"real"}


def test_a_field_of_a_null_pointer_is_no_vector(tmp_path):
    text = """
    int main(void);
    __attribute__((section(".first"))) int (*const vectors[0x120])(void) = {(void *)0x20001000, main};
    struct far { char name[0x104]; F hook; } *volatile one;
    KEEP void set(struct far *f) { f->hook = real; }
    KEEP void call(struct far *f, int n) { struct far *g = 0; while (n--) g = one; g->hook(0); sink = 0; }
    int main(void) { set(one = take()); call(one, sink); }"""
    report = run(tmp_path, "m4", text, "-O1 -fno-delete-null-pointer-checks -Wl,-u,vectors")
    assert targets(report, "far.hook") == ({"flow"}, {"real"})


def test_a_variadic_callee_finds_no_argument_that_its_caller_lacks(tmp_path):
    text = """
    KEEP void panic(int what, int line) { print(1, line); sink = 0; }
    KEEP void fifth(int a, int b, int c, int d, F f) { f(0); sink = 0; }
    int main(void) { attach(take()); fifth(0, 0, 0, 0, other); panic(0, 0); fire(take()); }"""
    assert targets(run(tmp_path, "m4", text))[1] == {"real"}


def test_a_switch_reads_only_its_own_table(tmp_path):
    text = """
    F listeners[4];
    KEEP void escape(int c, int d) {
        switch (c) {
            case 0: print(1, d); break;  case 1: sink = 7; break;  case 2: sink += 9; break;
            case 3: sink ^= 3; break;  case 4: sink *= 5; break;  case 5: sink -= d; break;
        }
    }
    KEEP void notify(void) { listeners[sink] = other; listeners[1](0); }
    int main(void) { attach(take()); notify(); escape(sink, 0); fire(take()); }"""
    assert targets(run(tmp_path, "rv32", text))[1] == {"real"}


def test_one_of_two_opposite_moves_runs(tmp_path):
    text = """
    F volatile elsewhere = other;
    KEEP void choose(F given, int n) {
        register F f asm("r4");
        asm("cmp %2, #0; it ne; movne %0, %1; nop; it eq; moveq %0, %1" : "=&r"(f) : "r"(given), "r"(n));
        f(0); f(1); sink = 0;
    }
    int main(void) { choose(real, sink); sink = !elsewhere; }"""
    assert [each.how for each in run(tmp_path, "m4", text).indirect_calls] == ["flow"] * 2
    text = text.replace("nop", "cmp %2, #1")
    assert "flow" not in [each.how for each in run(tmp_path, "m4", text).indirect_calls]


def test_a_spilled_index_keeps_its_stride(tmp_path):
    text = """
    F volatile elsewhere = other;
    KEEP void walk(F f, int n) {
        struct level { int a, b; F visit; } stack[3];
        int offset = n * sizeof *stack;
        stack[0].visit = stack[1].visit = f;
        print(0);
        asm volatile("" ::: "r0", "r1", "r2", "r3", "r4", "r5", "r6",
                            "r7", "r8", "r9", "r10", "r11", "ip", "lr");
        ((volatile struct level *)((char *)stack + offset))->a = n;
        stack[sink].visit(0); sink = 0;
    }
    int main(void) { walk(real, sink); sink = !elsewhere; }"""
    assert targets(run(tmp_path, "m4", text, "-O1 -fno-tree-ter"), "level.visit") == ({"flow"}, {"real"})


def test_guessed_targets_stand_apart(tmp_path):
    text = """
    KEEP void deep(int x) { volatile char b[400]; b[x] = 1; }
    KEEP void post(F f) { copy(take(), &f, 4); }
    int main(void) { attach(take()); post(other); post(deep); fire(take()); }"""
    report = run(tmp_path, "rv32", text)
    assert "followed: real (taken in attach); guessed by the signature void (int32): deep (" in depth_text(
        report, Terminal(400)
    )
    assert any(f"add {report.entries[0].guessed} bytes to main" in each for each in stack_remarks(report))
