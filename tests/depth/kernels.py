"""Stand-ins for the kernels' creators, with the real signatures and layouts, and ways to call them."""

import subprocess
import sys

from tests.judges import need

HEADER = r"""
typedef void (*run_t)(void *);
typedef struct { const char *name; unsigned bits; void *block; unsigned block_size; void *stack;
                 unsigned size; int priority; unsigned module, reserved; } osThreadAttr_t;
int xTaskCreate(run_t run, const char *name, unsigned short words, void *argument, unsigned priority,
                void **handle);
void *osThreadNew(run_t run, void *argument, const osThreadAttr_t *attributes);
unsigned _txe_thread_create(void *thread, char *name, run_t run, unsigned long input, void *stack,
    unsigned long size, unsigned priority, unsigned threshold, unsigned long slice, unsigned start,
    unsigned block);
void *z_impl_k_thread_create(void *thread, void *stack, unsigned long size, run_t run, void *a, void *b,
                             void *c, int priority, unsigned options, long long delay);
void z_thread_entry(run_t run, void *a, void *b, void *c);
void say(const char *text);
extern volatile int input;
#define KEEP __attribute__((noinline))
#define FRAME(size) char pad[size]; __asm__ volatile("" :: "r"(pad) : "memory")
#define TASK(name, size) void name(void *argument) { FRAME(size); for (;;) say(#name); }
"""

KERNEL = r"""
volatile int input;
void *volatile pxCurrentTCB, *volatile sink;
KEEP void say(const char *text) { sink = (void *)text; }
KEEP void *pvPortMalloc(unsigned long size) { input = size; return sink; }
__attribute__((used)) void *memset(void *to, int c, __SIZE_TYPE__ n) {
    while (n--) ((volatile char *)to)[n] = c;
    return to;
}
__attribute__((used)) void *memcpy(void *to, const void *from, __SIZE_TYPE__ n) {
    while (n--) ((volatile char *)to)[n] = ((char *)from)[n];
    return to;
}
int xTaskCreate(run_t run, const char *name, unsigned short words, void *argument, unsigned priority,
                void **handle) {
    void **stack = pvPortMalloc(words * sizeof(void *));
    if (!stack) return -1;
    say(name);
    stack[words - 1] = run, stack[words - 2] = argument, input = priority, pxCurrentTCB = stack;
    if (handle) *handle = stack;
    return 1;
}
void *osThreadNew(run_t run, void *argument, const osThreadAttr_t *attributes) {
    void *handle = 0;
    unsigned words = attributes && attributes->size ? attributes->size / sizeof(void *) : 128;
    return !input && xTaskCreate(run, "", words, argument, 1, &handle) == 1 ? handle : 0;
}
unsigned _txe_thread_create(void *thread, char *name, run_t run, unsigned long given, void *stack,
    unsigned long size, unsigned priority, unsigned threshold, unsigned long slice, unsigned start,
    unsigned block) {
    sink = thread, sink = run, sink = (char *)stack + size, input = priority + start;
    return input;
}
void z_thread_entry(run_t run, void *a, void *b, void *c) { FRAME(96); run(a); for (;;) say(""); }
void *z_impl_k_thread_create(void *thread, void *stack, unsigned long size, run_t run, void *a, void *b,
                             void *c, int priority, unsigned options, long long delay) {
    sink = z_thread_entry, sink = run, sink = (char *)stack + size;
    return thread;
}
"""

APPLICATION = r"""
TASK(direct, 16) TASK(twice, 16) TASK(wrapped, 16) TASK(wrapped_too, 16) TASK(too_small, 700)
TASK(row_a, 16) TASK(row_b, 16) TASK(row_c, 16) TASK(row_off, 16) TASK(listed_a, 16) TASK(listed_b, 16)
TASK(local_a, 16) TASK(local_b, 16) TASK(local_c, 16)
TASK(cmsis_const, 16) TASK(cmsis_local, 16) TASK(cmsis_default, 16)
TASK(threadx, 16) TASK(zephyr, 16) TASK(defined, 16)
static void callback(void *argument) { FRAME(64); }
run_t volatile hook;
struct row { const char *name; run_t run; unsigned short words; char enabled; };
static const struct row rows[] =
    {{"a", row_a, 100, 1}, {"off", row_off, 50, 0}, {"b", row_b, 110, 1}, {"c", row_c, 120, 1}};
struct row listed[] = {{"a", listed_a, 130}, {"b", listed_b, 140}, {0}};
static const osThreadAttr_t attributes = {.name = "const", .size = 1200};
static char stack[2048], control[64];
__attribute__((used)) const struct { void *thread, *stack; unsigned size; run_t run; }
    _k_thread_data_defined = {control, stack, 1600, defined};
KEEP static void spawn(int bytes, run_t run) {
    if (xTaskCreate(run, "", bytes / sizeof(void *), 0, 2, 0) != 1) say("!");
}
KEEP static void spawn_with_room(run_t run, int bytes) { say(""); spawn(bytes + 64, run); }
KEEP static void spawn_all(const struct row *first, int count) {
    for (int i = 0; i < count; i++)
        if (first[i].enabled && xTaskCreate(first[i].run, first[i].name, first[i].words, 0, 1, 0) != 1)
            for (;;);
}
KEEP static void spawn_listed(void) {
    for (struct row *each = listed; each->run; each++) spawn(each->words * sizeof(void *), each->run);
}
KEEP static void spawn_local(void) {
    struct row local[] = {{"a", local_a, 150, 1}, {"b", local_b, 160, 1}, {"c", local_c, 170, 1}};
    spawn_all(local, 3);
}
int main(void) {
    void *handle = 0;
    hook = callback;
    xTaskCreate(direct, "direct", 200, 0, 1, &handle);
    if (!handle) for (;;);
    xTaskCreate(twice, "twice", 300, 0, 1, 0);
    if (input) xTaskCreate(twice, "twice", 210, 0, 1, 0);
    spawn(1000, wrapped), spawn_with_room(wrapped_too, 1000), spawn(512, too_small);
    spawn_all(rows, 4), spawn_listed(), spawn_local();
    osThreadNew(cmsis_const, 0, &attributes);
    osThreadAttr_t local = {.name = "local", .size = 1304};
    osThreadNew(cmsis_local, 0, &local);
    osThreadNew(cmsis_default, 0, 0);
    _txe_thread_create(control, "", threadx, 0, stack, 1400, 1, 1, 0, 1, sizeof control);
    z_impl_k_thread_create(control, stack, 1500, zephyr, 0, 0, 0, 1, 0, 0);
    for (;;);
}
"""


def budgets(word):
    words = {"direct": 200, "twice": 210, "row_a": 100, "row_b": 110, "row_c": 120, "listed_a": 130}
    words |= {"listed_b": 140, "local_a": 150, "local_b": 160, "local_c": 170, "cmsis_default": 128}
    sizes = {"wrapped": 1000, "wrapped_too": 1064, "too_small": 512, "cmsis_const": 1200, "cmsis_local": 1304}
    sizes |= {"threadx": 1400, "zephyr": 1500, "defined": 1600}
    return sizes | {name: count * word for name, count in words.items()}


_BARE = ("-fno-pie", "-static", "-fno-asynchronous-unwind-tables")
_TARGETS = {
    "rv32": ("riscv64-linux-gnu-gcc", "riscv32", "-march=rv32imac", "-mabi=ilp32", *_BARE),
    "rv64": ("riscv64-linux-gnu-gcc", "riscv64", "-march=rv64imac", "-mabi=lp64", *_BARE),
    "m0": ("arm-none-eabi-gcc", "arm-none-eabi", "-mcpu=cortex-m0", "-mthumb"),
    "m4": ("arm-none-eabi-gcc", "arm-none-eabi", "-mcpu=cortex-m4", "-mthumb"),
}


def build(folder, target, options, *texts, entry="main"):
    """Links the texts, each as a file of its own. `options` may start with `clang`."""
    gcc, triple, *machine = _TARGETS[target]
    flags = [*machine, "-w", "-ffreestanding", *options.removeprefix("clang").split()]
    inputs = [folder / f"part{number}.c" for number in range(len(texts))]
    for path, text in zip(inputs, texts, strict=True):
        path.write_text(HEADER + text)
    if options.startswith("clang"):
        for path in inputs:
            clang = [sys.executable, "-m", "ziglang", "clang", f"--target={triple}"]
            subprocess.run([*clang, *flags, "-c", path, "-o", path.with_suffix(".o")], check=True)
        inputs, flags = [path.with_suffix(".o") for path in inputs], machine
    image = folder / "image.elf"
    subprocess.run([need(gcc), *flags, "-nostdlib", "-e", entry, *inputs, "-lgcc", "-o", image], check=True)
    return image
