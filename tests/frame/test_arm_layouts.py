"""What `show` makes of Arm's variadic functions, split structs and frame pointers, with no prototypes."""

import subprocess

import pytest

import callframe
from tests.judges import gcc
from tests.prototype.test_attributes import clang

SOURCE = """
struct five { int a[5]; };
int onward(const char *, __builtin_va_list), ten(int, int, int, int, int, int, int, int, int, int);
void use(struct five *);
int variadic(const char *format, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, format);
    return onward(format, list) + 1;
}
int split(int n, struct five s) { use(&s); return n; }
int calls(int n) { return ten(1, 2, 3, 4, 5, 6, 7, 8, n, 10) + 1; }
"""
WIDE = [f"x{n}" for n in range(1, 8)]
NARROW = ["r1", "r2", "r3"]


@pytest.mark.parametrize(
    ("compiler", "abi", "flags", "pointer", "stored", "outgoing"),
    [
        (gcc, "aapcs64", ["-O2"], "x29", WIDE + [f"v{n}" for n in range(8)], 16),
        (clang, "aapcs64", ["-O1"], "x29", WIDE + [f"v{n}" for n in range(8)], 16),
        (clang, "apple-arm64", ["-O1"], "x29", [], 8),
        (clang, "win-arm64", ["-O1"], "x29", WIDE, 16),
        (gcc, "aapcs32", ["-O0", "-marm"], "r11", ["r0", *NARROW], 24),
        (gcc, "aapcs32", ["-O0", "-mthumb"], "r7", ["r0", *NARROW], 24),
        (clang, "aapcs32", ["-O1", "-mthumb"], "r7", NARROW, 24),
    ],
)
def test_save_areas_frame_pointers_and_arguments(compiler, abi, flags, pointer, stored, outgoing, tmp_path):
    command = [*compiler(abi), *flags, "-fno-omit-frame-pointer", "-xc", "-c", "-", "-o", tmp_path / "f.o"]
    subprocess.run(command, input=SOURCE, text=True, capture_output=True, check=True)
    frames = {each.name.lstrip("_"): each for each in callframe.frames(tmp_path / "f.o").functions}
    area = [each for each in frames["variadic"].slots if each.kind == "register-save-area" and not each.note]
    assert sorted(each.register for each in area) == sorted(stored)
    assert not frames["split"].variadic
    assert frames["calls"].frame_pointer == pointer
    assert sum(each.size for each in frames["calls"].slots if each.kind == "outgoing-argument") == outgoing
