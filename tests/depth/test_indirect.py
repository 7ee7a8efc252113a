"""Calls through pointers and bounded allocas, as compilers write them."""

import subprocess

import pytest

from callframe import depth
from tests.judges import gcc

SOURCE = """
#define TAKES(f, size) __attribute__((noipa)) int f(int x) { volatile char b[size]; b[x] = 1; return *b; }
TAKES(a, 200) TAKES(b, 400) TAKES(deep, 4000)
typedef int (*F)(int);
static F const table[] = {a, b, deep}, grid[2][2] = {{a, b}, {b, deep}};
static const struct { long id; F run; } commands[] = {{1, a}, {5, b}, {9, deep}};
F *volatile slot;

int known_index(int i) { return table[i](i) + 1; }
int known_tail(int i) { return table[i](i); }
int known_field(int i) { return commands[i].run(i) + 1; }
int known_grid(int i, int j) { return grid[i][j](i) + 1; }
int known_choice(int i) { F f = i ? a : deep; return f(i) + 1; }
int known_negative(int i) { static F const t[] = {deep, a, b}; return i > 1 ? 0 : (t + 1)[i](i) + 1; }

int changed_by_index(int i) { F t[2] = {a, b}; t[i] = deep; return t[0](i) + 1; }
int changed_by_pointer(int i) { F volatile x = a, y = b; *(i ? &x : &y) = deep; return x(i) + 1; }
int changed_from_afar(int i) { F f = a; slot = &f; *slot = deep; return f(i) + 1; }

#define USE(p) (*(volatile char *)(p) = 1, a(0) + 1)
int bounded_by_return(unsigned n) { return n > 3000 ? 0 : USE(__builtin_alloca(n)); }
int bounded_by_clamp(unsigned long n) { return USE(__builtin_alloca(n < 3000 ? n : 3000)); }
int only_low_byte(unsigned n) { return (unsigned char)n > 5 ? 0 : USE(__builtin_alloca(n)); }
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("abi", ["sysv64", "sysv32", "win64", "lp64d", "ilp32"])
def test_the_deepest_target_is_counted_or_the_call_is_named(abi, level, tmp_path):
    command = [*gcc(abi), level, "-fno-stack-protector", "-x", "c", "-c", "-", "-o", tmp_path / "a.o"]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    entries = {each.name: each for each in depth(tmp_path / "a.o", "[kcbo]*_*").entries}
    assert len(entries) == 12
    if abi == "win64":  # With no size to its symbol, a table is assumed to start where index 0 is.
        del entries["known_negative"]
    for name, entry in entries.items():
        if name.startswith("known") and abi != "win64":  # COFF gives no table a size
            assert (name, entry.bound, entry.path[-1]) == (name, "at-most", "deep")
        elif name.startswith(("known", "changed")):
            assert entry.bound == "at-least" or entry.path[-1] == "deep", name
        elif name.startswith("bounded") and level == "-O2":
            assert (name, entry.bound, 3000 < entry.bytes < 3500) == (name, "at-most", True)
    assert entries["only_low_byte"].bound == "at-least"
