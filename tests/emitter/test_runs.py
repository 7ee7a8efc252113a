"""Emitted functions are called by GCC's code and run: natively, or under qemu-user."""

import random
import re

import pytest

from callframe import emit
from callframe.abi import find_abi
from tests.emitter.assemblers import assemble, output_of
from tests.emitter.requests import SIZES, body_for
from tests.judges import gcc, need

FOREIGN = ("apple-arm64", "win-arm64")
"""Their functions run on Linux as ELF files, since the driver's calls are the same on all three systems."""
TARGETS = {
    "sysv64": ("qemu-x86_64", ["rbx", "r12", "r13", "r14", "r15"]),
    "sysv32": ("qemu-i386", ["ebx", "esi", "edi"]),
    "lp64d": ("qemu-riscv64", ["s1", "s2", "s7", "s11"]),
    **dict.fromkeys(("aapcs64", *FOREIGN), ("qemu-aarch64", ["x19", "x20", "x23", "x28"])),
    "aapcs32-vfp": ("qemu-arm", ["r4", "r5", "r8", "r10"]),
}
PARAMETERS = ", ".join(f"long p{index}" for index in range(10))
DRIVER = """
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unwind.h>

static long size, alignment;
static void *caller;
static int unwound;

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *unused) {
    unwound |= (_Unwind_GetIP(context) | 1) == ((unsigned long)caller | 1);
    return _URC_NO_REASON;
}

/* Fills the caller's buffer, which must overlap nothing that it saved. */
long inspect(char *buffer, long *last) {
    _Alignas(ALIGNMENT) char aligned[16];
    unsigned long here = (unsigned long)aligned;
    asm volatile("" : "+r"(here));
    memset(buffer, 0xEE, size);
    unwound = 0;
    _Unwind_Backtrace(visit, 0);
    printf("%ld %lu %lu %d", *last, (unsigned long)buffer % alignment, here % ALIGNMENT, unwound);
    return 55;
}

#define CASE(f, bytes, aligned_to) \\
    long f(PARAMETERS); \\
    __attribute__((noinline)) static void call_##f(void) { \\
        size = bytes, alignment = aligned_to, caller = __builtin_return_address(0); \\
        DECLARE \\
        asm volatile("" : KEPT); \\
        long result = f(0, 1, 2, 3, 4, 5, 6, 7, 8, 99); \\
        asm volatile("" : KEPT); \\
        printf(" %ld %d\\n", result, INTACT); \\
    }
"""


def function_text(abi, syntax, index):
    """A function that changes its saves and hands its buffer and its last argument to `inspect`."""
    rng = random.Random(f"{abi} {index}")
    convention = find_abi(abi)
    saves = [register for register, _ in convention.preserved if rng.random() < 0.6]
    isa = ("a32", "thumb2", "thumb1")[index % 3] if convention.cpu == "arm" else None
    saves = [name for name in saves if isa != "thumb1" or name[0] == "r"]
    size, alignment = rng.choice(SIZES), rng.choice([1, 8, 16, 16, 64, 1024])
    function = emit(
        prototype=f"long f{index}({PARAMETERS})",
        abi=abi,
        locals=size,
        align=alignment,
        saves=saves,
        calls="long inspect(char *buffer, long *last)",
        frame_pointer=rng.random() < 0.4,
        probe=None if isa == "thumb1" or abi == "win-arm64" else rng.choice([None, "inline"]),
        isa=isa,
        branch_protection=rng.choice([None, "standard"]) if convention.cpu == "aarch64" else None,
        syntax=syntax,
    )
    body = body_for(function)
    body.change(saves)
    for position, name in enumerate(["locals", "p9"]):
        if convention.integer_arguments:
            body.address(function.place(name), convention.integer_arguments[position])
        else:
            body.address(function.place(name), body.scratch)
            body.store(body.scratch, convention.stack_pointer, position * convention.word)
    body.call("inspect")
    text = function.with_body(str(body))
    if abi in FOREIGN:
        text = re.sub(r"(?m)^ *\.(def|seh_).*|\b_(?=f\d)", "", text) + ".weak __chkstk\n__chkstk: ret\n"
    return text, f"CASE(f{index}, {size}, {alignment})"


@pytest.mark.parametrize(
    ("abi", "syntax"),
    [
        ("sysv64", "att"),
        ("sysv64", "nasm"),
        ("sysv32", "intel"),
        ("sysv32", "nasm"),
        *((abi, None) for abi in ("lp64d", "aapcs64", *FOREIGN, "aapcs32-vfp")),
    ],
)
def test_arguments_arrive_registers_survive_and_the_stack_unwinds(abi, syntax, tmp_path):
    emulator, kept = TARGETS[abi]
    host = "aapcs64" if abi in FOREIGN else abi
    count, objects, cases = 25, [], []
    for index in range(count):
        text, case = function_text(abi, syntax, index)
        objects.append(assemble("nasm" if syntax == "nasm" else "gas", host, text, tmp_path / f"f{index}.o"))
        cases.append(case)
    macros = {
        "PARAMETERS": PARAMETERS,
        "ALIGNMENT": find_abi(abi).call_alignment,
        "DECLARE": " ".join(
            f'register long {name} asm("{name}") = {100 + at};' for at, name in enumerate(kept)
        ),
        "KEPT": ", ".join(f'"+r"({name})' for name in kept),
        "INTACT": " && ".join(f"{name} == {100 + at}" for at, name in enumerate(kept)),
    }
    driver = tmp_path / "driver.c"
    calls = " ".join(f"call_f{index}();" for index in range(count))
    defines = [f"#define {name} {text}" for name, text in macros.items()]
    driver.write_text("\n".join([*defines, DRIVER, *cases, f"int main(void) {{ {calls} }}"]))
    flags = ["-O1", "-static", "-fno-pie", "-fasynchronous-unwind-tables"]
    output_of(*gcc(host), *flags, driver, *objects, "-o", tmp_path / "driver")
    unwound = int(abi != "win-arm64")  # Linux cannot read its unwind data.
    assert output_of(need(emulator), tmp_path / "driver").splitlines() == [f"99 0 0 {unwound} 55 1"] * count


VARIADIC_DRIVER = """
#include <stdarg.h>
#include <stdio.h>
void report(const char *format, ...);
void forward(const char *format, va_list arguments) { vprintf(format, arguments); }
int main(void) { report("%d %g %d %d %d %d %d %d %g %d %s", 1, 2.5, 3, 4, 5, 6, 7, 8, 9.5, 10, "end"); }
"""
VARIADIC_BODIES = {
    "sysv64": """
        movl $8, report_list(%rsp)
        movl $48, report_list+4(%rsp)
        leaq report_varargs(%rsp), %rax
        movq %rax, report_list+8(%rsp)
        leaq report_save_area(%rsp), %rax
        movq %rax, report_list+16(%rsp)
        leaq report_list(%rsp), %rsi
        call forward""",
    "sysv32": """
        movl report_format(%esp), %eax
        movl %eax, (%esp)
        leal report_varargs(%esp), %eax
        movl %eax, 4(%esp)
        call forward""",
    "lp64d": "addi a1, sp, report_varargs\ncall forward",
    "aapcs64": """
        add x9, sp, #report_varargs
        add x10, sp, #report_gr_top
        stp x9, x10, [sp, #report_list]
        add x9, sp, #report_vr_top
        str x9, [sp, #report_list + 16]
        mov w9, #-56
        mov w10, #-128
        stp w9, w10, [sp, #report_list + 24]
        add x1, sp, #report_list
        bl forward""",
    "aapcs32-vfp": "add r1, sp, #report_varargs\nbl forward",
}


@pytest.mark.parametrize("abi", VARIADIC_BODIES)
def test_the_c_library_walks_the_saved_unnamed_arguments(abi, tmp_path):
    function = emit(
        prototype="void report(const char *format, ...)",
        abi=abi,
        locals={"list": 32},
        calls="void forward(const char *format, void *arguments)",
    )
    path = assemble("gas", abi, function.with_body(VARIADIC_BODIES[abi]), tmp_path / "report.o")
    (tmp_path / "driver.c").write_text(VARIADIC_DRIVER)
    output_of(*gcc(abi), "-static", tmp_path / "driver.c", path, "-o", tmp_path / "driver")
    assert output_of(need(TARGETS[abi][0]), tmp_path / "driver") == "1 2.5 3 4 5 6 7 8 9.5 10 end"
