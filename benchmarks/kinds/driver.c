/* Runs each function in a child, and prints its name, what it broke, and a digest of all it computed for
   each of two kinds of junk in the volatile registers. runs.py writes `probe`, `run_hook` and table.h. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

typedef uintptr_t word;
enum expect { PLAIN, X87_RESULT, CLEAN_UPPERS, POINTER, INT_RESULT, PADS };
struct entry { const char *name; void *code; enum expect expect; };
#include "table.h"

/* Shared with the assembly. */
word junk, subject, buffer, count, result, sp_before, sp_after, flags_at_calls, tags_at_calls;
word saved_before[64], saved_after[64], canaries[CANARIES], uppers[4], environment[8];
_Alignas(16) char contexts[8192 + 64];
extern char cases_start[], cases_end[];
void probe(void);

static uint64_t digest;
static const char *broken = "-";
static void note(uint64_t value) { digest = (digest ^ value) * 0x100000001b3 + (digest >> 29); }

ABI word run_take1(word a) { note(a); return 0; }
ABI word run_take4(word a, word b, word c, word d) { note(a), note(b), note(c), note(d); return 0; }
ABI word run_take9(word a, word b, word c, word d, word e, word f, word g, word h, word i) {
    note(a), note(b), note(c), note(d), note(e), note(f), note(g), note(h), note(i);
    return 0;
}
ABI void run_take_double(double x) { uint64_t bits; memcpy(&bits, &x, 8); note(bits); }
/* GCC relies on the extension, and uses the whole register. */
ABI void run_take_int(int x) { note((int64_t)x); }
ABI void run_take_unsigned(unsigned x) { note((int64_t)(int)x); }
ABI long double run_give(void) { return 1.5; }
ABI void *run_memset(void *to, int byte, size_t size) { return memset(to, byte, size); }
ABI void *run_memcpy(void *to, void *from, size_t size) { return memcpy(to, from, size); }
ABI void *run_mempcpy(void *to, void *from, size_t size) { return mempcpy(to, from, size); }
ABI void *run_memmove(void *to, void *from, size_t size) { return memmove(to, from, size); }
ABI char *run_strncpy(char *to, char *from, size_t size) { return strncpy(to, from, size); }
ABI void run_bzero(void *to, size_t size) { bzero(to, size); }
ABI void run_explicit_bzero(void *to, size_t size) { explicit_bzero(to, size); }

#ifdef __riscv
static word control(void) { word mode; asm volatile("frrm %0" : "=r"(mode)); return mode; }
static void call(enum expect expect) { probe(); }
#else
static word control(void) {
    uint32_t sse;
    uint16_t x87;
    asm volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return (sse & 0xffc0) << 16 | x87;
}

/* QEMU does not enforce IBT, so single steps show where each tracked branch lands. */
static void step(int signal, siginfo_t *info, void *context) {
    static unsigned char *last;
    unsigned char *from = last, *at = last = (void *)((ucontext_t *)context)->uc_mcontext.gregs[PC];
    if (!from || (char *)at < cases_start || (char *)at >= cases_end) return;
    if (sizeof(word) == 8 && (*from & 0xf0) == 0x40) from++;
    int indirect = from[0] == 0xff && ((from[1] & 0x38) == 0x10 || (from[1] & 0x38) == 0x20);
    if (indirect && memcmp(at, sizeof(word) == 8 ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb", 4)) broken = "pad";
}

static void call(enum expect expect) {
    uint16_t x87[14];
    flags_at_calls = 0, tags_at_calls = 0xffff;
    memset(uppers, 0, sizeof uppers);
    if (expect == PADS) {
        sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, 0);
        asm volatile("pushf; orw $0x100, (%%" SP "); popf" ::: "memory");
    }
    probe();
    asm volatile("pushf; andw $0xfeff, (%%" SP "); popf" ::: "memory");
    if (expect == X87_RESULT) asm volatile("fstp %%st(0)" ::: "memory");
    asm volatile("fnstenv %0; fldenv %0" : "=m"(x87));
    /* A full register, a moved top, or a stack fault. */
    if (x87[4] != 0xffff || x87[2] & 0x3840 || tags_at_calls != 0xffff) broken = "x87";
    if (flags_at_calls & 0x400) broken = "direction";
    if (expect == CLEAN_UPPERS && (uppers[0] | uppers[1])) broken = "uppers";
}
#endif

static uint64_t try(const struct entry *entry, word with) {
    digest = 0, junk = with, subject = (word)entry->code;
    for (count = 0; count < 4; count++) {
        for (int i = 0; i < 256; i++) ((uint32_t *)buffer)[i] = (i + 1) * 0x9e3779b1u | 0x81010101;
        for (int i = 0; i < 32; i++) ((double *)buffer)[32 + i] = 1.7 + i * 0.37;
        for (int i = 0; i < 64; i++) ((float *)buffer)[128 + i] = 0.3f + i * 1.1f;
        for (int i = 0; i < 64; i++) saved_before[i] = saved_after[i] = (word)0x1234567811111111 * (i + 1);
        word before = control();
        call(entry->expect);
        if (control() != before) broken = "control";
        if (memcmp(saved_before, saved_after, sizeof saved_before)) broken = "preserved";
        if (sp_after - sp_before != (entry->expect == POINTER ? POINTER_POPS : 0)) broken = "sp";
        for (int i = 0; i < CANARIES; i++) if (canaries[i] != junk) broken = "caller";
        if (entry->expect == POINTER && result != buffer) broken = "pointer";
        if (entry->expect == INT_RESULT && result != (word)(int)result) broken = "extension";
        if (entry->expect != X87_RESULT) note(result);
        for (int i = 0; i < 256; i++) note(((uint32_t *)buffer)[i]);
    }
    return digest;
}

static void crashed(int signal) { _exit(1); }

int main(void) {
    static char spare_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, 0);
    int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGALRM};
    for (int i = 0; i < 7; i++)
        sigaction(fatal[i], &(struct sigaction){.sa_handler = crashed, .sa_flags = SA_ONSTACK}, 0);
    buffer = (word)mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (const struct entry *entry = table; entry->name; entry++) {
        if (fork() == 0) {
            alarm(3);
            unsigned long long first = try(entry, (word)0x5a5a5a5a5a5a5a00);
            unsigned long long second = try(entry, (word)0x3c3c3c3c3c3c3c07);
            dprintf(1, "%s %s %llx %llx\n", entry->name, broken, first, second);
            _exit(0);
        }
        wait(0);
    }
}
