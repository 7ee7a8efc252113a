"""Programs whose stack use can be measured. Each defines `entry`, which the driver calls many times."""

from __future__ import annotations

import random

PRELUDE = """
#define KEPT __attribute__((noinline, used))
#define FILL(b, n) for (unsigned i = 0; i < (n); i++) ((volatile char *)(b))[i] = 1
#define USE(b) __asm__ volatile("" : : "r"(b) : "memory")
static volatile unsigned dice = 1;
static inline __attribute__((always_inline)) unsigned roll(void) {
    unsigned x = dice;
    x ^= x << 13, x ^= x >> 17, x ^= x << 5;
    return (dice = x) >> 8;
}
"""
_LEVELS, _WIDTH = 5, 3


def call_graph(seed: int, attribute: str = "") -> str:
    """Layers of functions that pick their callees by a roll of dice, so that enough runs take every path."""
    rng = random.Random(seed)
    parts, below = [PRELUDE], []
    for level in range(_LEVELS):
        names = [f"f{level}_{number}" for number in range(_WIDTH)]
        for name in names:
            body = _inner(rng, name, below, parts) if below else _leaf(rng)
            parts.append(f"{rng.choice(['static', ''])} KEPT {attribute} int {name}(int x) {{ {body} }}")
        below = names
    calls = " + ".join(f"{name}(roll())" for name in below)
    return "\n".join([*parts, f"int entry(void) {{ return {calls}; }}\n"])


def _size(rng: random.Random) -> int:
    return rng.choice([rng.randrange(1, 120), rng.randrange(120, 900), rng.randrange(2000, 24000)])


def _leaf(rng: random.Random) -> str:
    size = _size(rng)
    return f"char b[{size}]; FILL(b, {size}); USE(b); return x;"


def _inner(rng: random.Random, name: str, below: list[str], parts: list[str]) -> str:
    one, other = rng.sample(below, 2)
    size, mask = _size(rng), rng.choice([63, 255, 1023])
    parts.append(f"static __typeof__({one}) *const {name}_table[] = {{{one}, {other}}};")
    buffer = f"char b[{size}]; b[0] = x; USE(b);"
    return rng.choice(
        [
            f"{buffer} return (roll() & 1 ? {one}(x) : {other}(x)) + b[0];",
            f"{{ {buffer} }} if (roll() & 1) return {one}(x + 1); return {other}(x);",
            f"if (roll() & 1) return {one}(x); {buffer} return {other}(x) + b[0];",
            f"{buffer} return {name}_table[roll() & 1](x) + b[0];",
            f"return {name}_table[roll() & 1](x + 1);",
            f"int y = {one}(x), z = {other}(y), w = roll(); return {one}(z) + x + y + z + w;",
            f"_Alignas(64) {buffer} return {one}(x) + b[0];",
            f"volatile unsigned n = roll() & 1 ? {mask} : 1; char b[n & {mask}]; b[0] = x; USE(b);"
            f" return {one}(x) + b[0];",
        ]
    )


_HEADERS = "".join(f"#include <{name}.h>\n" for name in ("math", "stdio", "stdlib", "string"))
_TEXT = """
static char text[4096] = "12345.678e-9 the quick brown fox", copy[8192];
static char *volatile in = text, *volatile out = copy;
static volatile unsigned size = 3000;
static volatile double real = 1e22;
"""


def _library(body: str, more: str = "") -> str:
    return f"{_HEADERS}{_TEXT}{more}\nint entry(void) {{ {body} }}\n"


GLIBC = {
    "strings": _library("memcpy(out, in, size); memset(out, 0, size); return strlen(in) + strcmp(in, out);"),
    "strtol": _library("return strtol(in, 0, 10) + strtoull(in, 0, 16);"),
    "strspn": _library("return strspn(in, in + 20) + strcspn(in, in + 16) + !strtok(out, in);"),
    "random_r": _library(
        "static struct random_data d; int r; initstate_r(1, out, 128, &d); random_r(&d, &r); return r;"
    ),
    "sin": _library("return sin(real) + cos(real) + tan(real);"),
    "pow": _library("return pow(real, 0.3) + exp(1 / real) + log(real) + atan2(real, 3);"),
    "erf": _library("return erf(1 / real) + cbrt(real) + hypot(real, 3) + fmod(real, 7);"),
    "snprintf": _library('return snprintf(out, size, "%d %s %f", size, in, real);'),
}

_POOL = """
static _Alignas(16) char pool[12 << 20];
static unsigned long used;
static void *take(void *unused, unsigned count, unsigned size) {
    used += (count * size + 15) & -16;
    return pool + used - ((count * size + 15) & -16);
}
static void give(void *unused, void *block) {}
"""
NO_FATAL_ERROR = "version = 1\n[costs]\n__stack_chk_fail = 0\n__assert_fail = 0\n"
"""The ways into glibc's error reports, which recurse and which no run here takes."""
OTHER_LIBRARIES = {
    "zlib checksums": (
        _library("return crc32(0, (void *)in, size) + adler32(1, (void *)in, size);", "#include <zlib.h>"),
        "-lz",
        "",
    ),
    "zlib inflate": (
        _library(
            "z_stream s = {.zalloc = take, .zfree = give, .next_in = packed, .avail_in = sizeof packed,"
            " .next_out = (void *)out, .avail_out = size}; used = 0;"
            " inflateInit(&s); return inflate(&s, Z_FINISH);",
            "#include <zlib.h>" + _POOL + "static unsigned char packed[] = {PACKED};",
        ),
        "-lz",
        '[indirect]\n"*" = ["take", "give"]\n',
    ),
    "bzip2 compress": (
        _library(
            "bz_stream s = {.bzalloc = (void *)take, .bzfree = give, .next_in = big, .avail_in = sizeof big,"
            " .next_out = big_out, .avail_out = sizeof big_out}; used = 0;"
            " for (unsigned i = 0, x = 1; i < sizeof big; i++) big[i] = (x = x * 69069 + 1) >> 28;"
            " BZ2_bzCompressInit(&s, 1, 0, 0); return BZ2_bzCompress(&s, BZ_FINISH);",
            "#include <bzlib.h>" + _POOL + "static char big[20000], big_out[30000];",
        ),
        "-lbz2",
        'BZ2_bz__AssertH__fail = 0\n"*fprintf*" = 0\nfwrite = 0\nfputc = 0\n'
        '[indirect]\n"*" = ["take", "give"]\n',
    ),
    "nettle md5": (
        _library(
            "struct md5_ctx c; md5_init(&c); md5_update(&c, size, (void *)in);"
            " md5_digest(&c, 16, (void *)out); return c.index;",
            "#include <nettle/md5.h>",
        ),
        "-lnettle",
        "",
    ),
}

_STREAM = """
#include <stdio.h>
static int put(char c, FILE *file) { entry(); return c; }
static FILE console = FDEV_SETUP_STREAM(put, NULL, NULL, _FDEV_SETUP_WRITE);
FILE *const stdout = &console;
"""
_RUN = "static void run(void) { for (int i = 0; i < 64; i++) entry(); }\n"
WAYS_IN = {
    "main": _RUN + "static void work(void) { run(); }",
    "a constructor": "__attribute__((constructor)) " + _RUN + "static void work(void) {}",
    "atexit": "int atexit(void (*)(void));\n" + _RUN + "static void work(void) { atexit(run); }",
    "printf": _STREAM + 'static void work(void) { printf("%64d", 1); }',
}
"""How a program that starts in its C library comes to call `entry`. Its `main` calls `work`."""
