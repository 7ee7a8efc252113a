"""Seeded Cortex-M programs. Each paints its stacks, takes nested exceptions at its deepest point, and prints
how much of each stack it has used."""

from __future__ import annotations

import random
from typing import NamedTuple


class Core(NamedTuple):
    machine: str
    flags: tuple[str, ...]
    flash: int = 0
    ram: int = 0x20000000
    floats: bool = False
    baseline: bool = False


_HARD = ("-mfloat-abi=hard",)
CORES = {
    "m0": Core("microbit", ("-mcpu=cortex-m0", "-mfloat-abi=soft"), baseline=True),
    "m3": Core("mps2-an385", ("-mcpu=cortex-m3", "-mfloat-abi=soft")),
    "m4f": Core("mps2-an386", ("-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", *_HARD), floats=True),
    "m7f": Core("mps2-an500", ("-mcpu=cortex-m7", "-mfpu=fpv5-d16", *_HARD), floats=True),
    "m33f": Core(
        "mps2-an505", ("-mcpu=cortex-m33", "-mfpu=fpv5-sp-d16", *_HARD), 0x10000000, 0x38000000, True
    ),
}
KINDS = ("nested", "priorities", "shared", "thread", "tasks")
"""Handlers that all nest; some of equal priority; one for several vectors; start-up code that moves to PSP;
a kernel whose PendSV saves the context."""
_SECTIONS = (".isr_vector", ".vectors", ".boot", ".text.first")


class Program(NamedTuple):
    source: str
    script: str
    facts: str
    exact: tuple[str, ...]
    """The stacks on which the run takes the worst path."""
    exceptions: int
    """How many it must have taken."""


_RUNTIME = r"""
#define WORD(address) (*(volatile unsigned *)(address))
#define KEEP __attribute__((noinline, used))
#define INLINE static inline __attribute__((always_inline))
#define SETTLE() __asm__ volatile("dsb\n isb" ::: "memory")
#define FRAME(size) volatile char pad[size]; pad[0] = 1; __asm__ volatile("" :: "r"(pad) : "memory")
#define PAINT 0xC5C5C5C5u
extern unsigned __StackLimit[], __StackTop[];
volatile float real;
volatile unsigned entered;
INLINE void host(unsigned service, const void *argument) {
    register unsigned r0 __asm__("r0") = service;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}
INLINE void set_priority(unsigned slot, unsigned priority) {
    unsigned place = slot < 16 ? 0xE000ED14 + slot : 0xE000E400 + slot - 16;
    WORD(place & ~3u) |= priority << 8 * (place & 3);
    if (slot >= 16) WORD(0xE000E100) = 1u << (slot - 16);
}
INLINE void raise(unsigned slot) {
    /* A system call that cannot preempt becomes a HardFault. */
    if (slot == 3 || slot == 11) __asm__ volatile("svc 0" ::: "memory");
    else if (slot < 16) WORD(0xE000ED04) = slot == 2 ? 1u << 31 : slot == 14 ? 1u << 28 : 1u << 26;
    else WORD(0xE000E200) = 1u << (slot - 16);
    SETTLE();
}
INLINE void paint(volatile unsigned *low, unsigned *high) { while (low < high) *low++ = PAINT; }
static char digits[11];
KEEP static void tell(const char *name, unsigned number) {
    for (int i = 8; i > 0; i--, number >>= 4) digits[i] = "0123456789abcdef"[number & 15];
    digits[0] = ' ', digits[9] = '\n', digits[10] = 0;
    host(4, name);
    host(4, digits);
}
INLINE void measure(const char *name, volatile unsigned *low, unsigned *high) {
    while (low < high && *low == PAINT) low++;
    tell(name, (char *)high - (char *)low);
}
INLINE void begin(void) {
    unsigned *sp;
    __asm__ volatile("mov %0, sp" : "=r"(sp));
    paint(__StackLimit, sp);
#ifdef __ARM_FP
    WORD(0xE000ED88) |= 15u << 20;
    SETTLE();
#endif
}
INLINE void finish(void) {
    measure("main", __StackLimit, __StackTop);
    tell("entered", entered);
    host(0x18, (void *)0x20026);
    for (;;);
}
void Default_Handler(void) { for (;;); }
"""

_KERNEL = r"""
__attribute__((used)) unsigned *saved[8], current;
unsigned created, done, boot_stack[64];
__attribute__((weak, noinline))
void xTaskCreateStatic(void (*run)(void *), const char *name, unsigned words, void *given, unsigned *stack) {
    unsigned *top = (unsigned *)((unsigned)&stack[words - 1] & ~7u) - 17;
    paint(stack, stack + words);
    top[16] = 1 << 24, top[15] = (unsigned)run & ~1u, top[9] = (unsigned)given, top[8] = 0xFFFFFFFD;
    saved[++created] = top;
}
KEEP unsigned *next_task(unsigned *sp) {
    saved[current] = sp;
    current = current == created ? 1 : current + 1;
    return saved[current];
}
__attribute__((naked)) void PendSV_Handler(void) {
    __asm__(".syntax unified\n mrs r0, psp\n"
#if __ARM_ARCH_ISA_THUMB == 1
        "subs r0, #36\n mov r1, r0\n stm r1!, {r4-r7}\n mov r3, r8\n mov r4, r9\n mov r5, r10\n mov r6, r11\n"
        "mov r7, lr\n stm r1!, {r3-r7}\n bl next_task\n mov r1, r0\n adds r1, #16\n ldm r1!, {r3-r7}\n"
        "mov r8, r3\n mov r9, r4\n mov r10, r5\n mov r11, r6\n mov r3, r7\n ldm r0!, {r4-r7}\n"
        "msr psp, r1\n bx r3"
#elif defined(__ARM_FP)
        "tst lr, #16\n it eq\n vstmdbeq r0!, {s16-s31}\n stmdb r0!, {r4-r11, lr}\n bl next_task\n"
        "ldm r0!, {r4-r11, lr}\n tst lr, #16\n it eq\n vldmiaeq r0!, {s16-s31}\n msr psp, r0\n bx lr"
#else
        "stmdb r0!, {r4-r11, lr}\n bl next_task\n ldm r0!, {r4-r11, lr}\n msr psp, r0\n bx lr"
#endif
    );
}
"""

_SCRIPT = """ENTRY(Reset_Handler)
SECTIONS {{
    {output} {flash:#x} : {{ KEEP(*({section})) {rest} }}
    .text : {{ *(.text*) *(.rodata*) }}
    .ARM.exidx : {{ *(.ARM.exidx*) }}
    .bss {ram:#x} : {{ *(.bss*) *(COMMON) }}
    __StackTop = {ram:#x} + 0x4000;
    __StackLimit = __StackTop - 0x2000;
}}
"""


class _Writer:
    def __init__(self, core: Core, seed: str) -> None:
        self.random = random.Random(seed)
        self.core = core
        self.text = [_RUNTIME]
        self.vectors: dict[int, str] = {}
        self.set_up: list[str] = []
        self.facts: list[str] = []
        self.expected = 0

    def chain(self, name: str, innermost: str, least: int = 80) -> str:
        """Calls down to `innermost`, with or without floats on the way. Gives the first call."""
        draw = self.random
        # No frame lies on the innermost handler, so the worst order has one without floats there.
        floats = self.core.floats and draw.random() < 0.5 and bool(innermost)
        body = "real = real * 3;" * floats + innermost
        for level in range(draw.randint(1, 3)):
            size = draw.randint(1, 120) + least * (level == 0)
            self.text.append(f"KEEP static void {name}_{level}(void) {{ FRAME({size}); {body} pad[0] = 2; }}")
            body = f"{name}_{level}();"
        return body

    def handler(self, slot: int, priority: int | None, body: str) -> None:
        name = self.vectors[slot] = f"handler_{slot}"
        self.text.append(f"void {name}(void) {{ entered++; {body} }}")
        if priority is not None:
            self.set_up.append(f"set_priority({slot}, {priority});")
            self.facts.append(f"{name} = {{ priority = {priority} }}")

    def nest(self, kind: str) -> str:
        """Each handler raises the next, which is more urgent. Gives what raises the first."""
        draw = self.random
        priorities = range(0xC0, -1, -0x40) if self.core.baseline else range(0xE0, -1, -0x20)
        count = len(priorities) if self.core.baseline else draw.randint(1, len(priorities))
        free = draw.sample([11, 14, 15, *range(16, 32)], 2 * count)
        if kind == "tasks":
            free, count = draw.sample(range(16, 32), 4), 2
        nest: list[tuple[int, int | None]] = list(zip(free, priorities[-count:], strict=False))
        nest += [(slot, None) for slot in (3, 2) if draw.random() < 0.4]
        self.expected, trigger = len(nest), ""
        for slot, priority in reversed(nest):
            self.handler(slot, priority, self.chain(f"work_{slot}", trigger, 120))
            trigger = f"raise({slot});"
        # These lose to the others: by their stated priorities, or for want of levels.
        if kind == "priorities" or (self.core.baseline and kind == "nested"):
            for slot, priority in zip(free[count:], priorities[-count:], strict=False):
                self.handler(slot, priority, "")
        return trigger

    def shared(self) -> str:
        count = self.expected = self.random.randint(2, 4)
        call = self.chain("serve", f"if (++entered < {count}) WORD(0xE000E200) = 1u << entered; SETTLE();")
        self.text.append(f"void any_interrupt(void) {{ {call} }}")
        self.vectors |= dict.fromkeys(range(16, 16 + count), "any_interrupt")
        self.set_up += (f"set_priority({16 + each}, {0xC0 - 0x40 * each});" for each in range(count))
        return "raise(16);"

    def tasks(self, trigger: str) -> tuple[str, list[str]]:
        names = [f"task_{each}" for each in range(self.random.randint(2, 4))]
        sizes = [self.random.randint(200, 260) for _ in names]
        self.expected *= len(names)
        self.text.append(_KERNEL)
        self.text += (f"unsigned {name}_stack[{size}];" for name, size in zip(names, sizes, strict=True))
        ends = (
            f'measure("{name}", {name}_stack, {name}_stack + {size});'
            for name, size in zip(names, sizes, strict=True)
        )
        self.text.append(f"KEEP static void report(void) {{ {''.join(ends)} finish(); }}")
        for name in names:
            call = self.chain(f"{name}_work", f"{trigger} raise(14);")
            last = f"if (++done == {len(names)}) report(); for (;;) raise(14);"
            self.text.append(f"static void {name}(void *unused) {{ {call} {last} }}")
        rows = ", ".join(f"{{{name}, {size}, {name}_stack}}" for name, size in zip(names, sizes, strict=True))
        self.text.append(
            f"static const struct {{ void (*run)(void *); unsigned words, *stack; }} tasks[] = {{{rows}}};"
        )
        self.vectors[14] = "PendSV_Handler"
        start = f"""for (unsigned i = 0; i < {len(names)}; i++)
            xTaskCreateStatic(tasks[i].run, "", tasks[i].words, 0, tasks[i].stack);
            set_priority(14, 0xC0);
            __asm__ volatile("msr psp, %0" :: "r"(boot_stack + 64));
            for (;;) raise(14);"""
        return start, names


def program(core: Core, kind: str, seed: str) -> Program:
    writer = _Writer(core, seed)
    trigger = writer.shared() if kind == "shared" else writer.nest(kind)
    if kind == "tasks":
        body, exact = writer.tasks(trigger)
    elif kind == "thread":
        call = writer.chain("thread", trigger)
        writer.text.append("__attribute__((aligned(8))) unsigned thread_stack[256];")
        end = 'measure("thread", thread_stack, thread_stack + 256); finish();'
        writer.text.append(f"KEEP static void run_thread(void) {{ {call} {end} }}")
        switch = r'"msr psp, %0\n msr control, %1\n isb" :: "r"(thread_stack + 256), "r"(2) : "memory"'
        early, writer.expected = writer.chain("early", trigger), 2 * writer.expected
        body = f"paint(thread_stack, thread_stack + 256); {early}"
        body += f"__asm__ volatile({switch}); run_thread(); for (;;);"
        exact = ["main", "thread"]
    else:
        body, exact = writer.chain("thread", trigger) + "finish();", ["main"]
    section = writer.random.choice(_SECTIONS)
    # In the fault slots, this one would be counted, although no run can come back from it.
    unused = "Default_Handler" if kind == "tasks" else "0"
    slots = ", ".join(writer.vectors.get(slot, "0" if 7 <= slot <= 13 else unused) for slot in range(2, 32))
    writer.text += [
        f"KEEP static void set_up(void) {{ begin(); {' '.join(writer.set_up)} }}",
        f"void Reset_Handler(void) {{ set_up(); {body} }}",
        f'__attribute__((used, section("{section}")))',
        f"void *const table[] = {{__StackTop, Reset_Handler, {slots}}};",
    ]
    is_merged = section.startswith(".text")
    rest = "*(.text*)" if is_merged else ""
    script = _SCRIPT.format(
        output=".code" if is_merged else section, section=section, rest=rest, **core._asdict()
    )
    facts = "\n".join(["version = 1", "[interrupts]", *writer.facts]) if kind == "priorities" else ""
    return Program("\n".join(writer.text), script, facts, tuple(exact), writer.expected)
