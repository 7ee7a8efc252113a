"""Arm in the emulator. Faults are marked as in test_live_checks; results are judged by qemu-user."""

import re
import subprocess

import pytest

import callframe
from tests.judges import gcc, need
from tests.machine.corpus import INPUT, PROGRAMS, real_run
from tests.machine.test_live_checks import checked, program

OPEN, CLOSE = "stp x29, x30, [sp, -32]!; mov x29, sp", "ldp x29, x30, [sp], 32; ret"
SAVE, RESTORE = "stp x19, x20, [sp, 16]", "ldp x19, x20, [sp, 16]"
A32 = ".syntax unified; .arm; .type f, %function"
THUMB = ".syntax unified; .thumb; .type f, %function"
BTI = '.section .note.gnu.property, "a"; .p2align 3; .long 4, 16, 5, 0x554e47, 0xc0000000, 4, 1, 0'
FAULTS = {
    "never saved": ("aapcs64", "f: mov x19, 7 !callee-saved; ret"),
    "low half": ("aapcs64", "f: scvtf d8, x0 !callee-saved; ret"),
    "swapped": ("aapcs64", f"f: {OPEN}; {SAVE}; ldp x20, x19, [sp, 16] !callee-saved; {CLOSE}"),
    "second of a pair": (
        "aapcs64",
        f"f: {OPEN}; {SAVE}; mov x20, 1; str x0, [sp, 24] !callee-saved; {RESTORE}; {CLOSE}",
    ),
    "smashed": ("aapcs64", f"f: {OPEN}; str x0, [sp, 8] !return-address; {CLOSE}"),
    "lost link": ("apple-arm64", "f: bl g !return-address; ret; g: ret"),
    "base": ("aapcs64", "f: sub sp, sp, 8; nop; str x0, [sp] !stack-alignment; add sp, sp, 8; ret"),
    "x18": ("win-arm64", "f: ldp x17, x18, [sp] !reserved-register; ret"),
    "past the red zone": ("apple-arm64", "f: str x0, [sp, -136] !below-stack; ldr x0, [sp, -136]; ret"),
    "temporary": ("aapcs64", f"f: {OPEN}; mov x9, 1; bl rand !stale-register; add x0, x0, x9; {CLOSE}"),
    "upper half": (
        "aapcs64",
        f"f: {OPEN}; str d8, [sp, 16]; dup v8.2d, x0; bl rand !stale-register; addp d0, v8.2d; "
        f"ldr d8, [sp, 16]; {CLOSE}",
    ),
    "other sp": ("aapcs64", "f: paciasp; sub sp, sp, 16; autiasp !return-address; add sp, sp, 16; ret"),
    "other key": ("aapcs64", "f: paciasp; autibsp !return-address; ret"),
    "still signed": ("aapcs64", "f: paciasp !return-address; ret"),
    "pad for calls": ("aapcs64", f"f: bti c; adr x1, 1f; br x1; 1: bti c !landing-pad; ret; {BTI}"),
    "no probe": ("win-arm64", "f: sub sp, sp, 12288 !stack-probe; str x0, [sp]; add sp, sp, 12288; ret"),
    "guarded write": ("aapcs32", f"{THUMB}; f: cmp r0, 3; it eq; moveq r4, 1 !callee-saved; bx lr"),
    "s register": ("aapcs32-vfp", f"{A32}; f: vmov s17, r0 !callee-saved; bx lr"),
    "guarded return": (
        "aapcs32",
        f"{A32}; f: push {{r0, lr}}; cmp r0, 3; bxeq lr !stack-balance; pop {{r0, pc}}",
    ),
    "short pop": ("aapcs32", f"{A32}; f: push {{r0, r1, r2, lr}}; pop {{r0, pc}} !stack-balance"),
    "odd push": ("aapcs32", f"{A32}; f: push {{lr}}; bl rand !stack-alignment; pop {{pc}}"),
    "guarded call": ("aapcs32", f"{A32}; f: cmp r0, 3; bleq g !return-address; mov pc, lr; g: bx lr"),
    "below sp": ("aapcs32", f"{THUMB}; f: str r0, [sp, #-4] !below-stack; ldr r0, [sp, #-4]; bx lr"),
    "r12": (
        "aapcs32",
        f"{A32}; f: push {{r4, lr}}; mov r12, 1; bl rand !stale-register; add r0, r12; pop {{r4, pc}}",
    ),
    "no Thumb bit": (
        "aapcs32",
        f"{THUMB}; f: push {{r4, lr}}; ldr r1, =g; blx r1; pop {{r4, pc}}; g: bx lr !entry-mode",
    ),
    "no Thumb bit on Cortex-M": (
        "aapcs32",
        f".cpu cortex-m4; {THUMB}; f: ldr r1, =g; bx r1; g: bx lr !entry-mode",
    ),
}
INNOCENT = {
    "upper half only": ("aapcs64", "f: mov v8.d[1], xzr; mov w0, 7; ret"),
    "padding": ("aapcs64", f"f: {OPEN}; bl rand; stp x0, x9, [sp, -16]!; add sp, sp, 16; mov x0, 7; {CLOSE}"),
    "sp off, but no base": ("aapcs64", "f: sub sp, sp, 8; mov x0, 7; add sp, sp, 8; ldr x1, [sp]; ret"),
    "signed": ("aapcs64", f".arch armv8.3-a; f: pacibsp; {OPEN}; mov x0, 7; ldp x29, x30, [sp], 32; retab"),
    "guard fails": (
        "aapcs32",
        f"{THUMB}; f: cmp r0, r0; itt ne; movne r4, 1; popne {{pc}}; movs r0, 7; bx lr",
    ),
    "remainder": (
        "aapcs32-vfp",
        f"{A32}; f: push {{r4, lr}}; mov r0, 47; mov r1, 0; mov r2, 10; mov r3, 0; bl __aeabi_uldivmod; "
        "add r0, r2, r3; pop {r4, pc}",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_at_its_cause_in_the_words_of_check(name):
    abi, code = FAULTS[name]
    marked = program(code)
    [(line, rule)] = [
        (n, each.split(" !")[1]) for n, each in enumerate(marked.split("\n"), 1) if " !" in each
    ]
    text = re.sub(" !.*", "", marked)
    [finding] = callframe.run(text=text, call="f(3)", abi=abi).findings
    static = next(each for each in checked(text, abi=abi) if each.rule == rule)
    assert (finding.rule, finding.line) == (rule, line)
    assert finding.message.startswith(static.message)
    assert (finding.severity, finding.remedy) == (static.severity, static.remedy)


@pytest.mark.parametrize("name", INNOCENT)
def test_a_look_alike_passes(name):
    abi, code = INNOCENT[name]
    run = callframe.run(text=program(code), call="f()", abi=abi)
    assert (run.outcome, run.value, run.findings) == ("returned", 7, ())


CONDITIONS = ("eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le")
# Each narrow `add` would change the flags outside its block, and the `cmp` changes them within one.
TESTS = "; ".join(f"lsl r4, r4, 1; it {code}; add{code} r4, 1" for code in CONDITIONS)
BLOCKS = f"""\
.syntax unified; .thumb; .globl _start; .type _start, %function
_start: movs r5, 0
1: lsl r0, r5, 28; movs r4, 0; msr apsr_nzcvq, r0; {TESTS}
itte mi; addmi r4, 64; cmpmi r5, 10; addpl r4, 128
ite cs; lslcs r4, r4, 1; blcc narrow
mov r0, r4; bl wide; push {{r0, r1}}; movs r0, 1; mov r1, sp; movs r2, 4; movs r7, 4; svc 0; pop {{r0, r1}}
adds r5, 1; cmp r5, 16; it ne; bne 1b
movs r0, 9; movs r7, 1; svc 0
.type narrow, %function; narrow: adds r4, 3; bx lr
.section .text.other, "ax"; .arm; .type wide, %function
wide: tst r0, 4; bne digits; eor r0, r0, r0, lsr 7; b digits
.section .text.last, "ax"; .thumb; .type digits, %function
digits: add r0, r0, r0, lsr 9; and r0, 0x7f7f7f7f; bx lr
""".replace("; ", "\n")


def test_blocks_and_veneers_do_as_under_qemu(tmp_path):
    source, binary = tmp_path / "blocks.s", tmp_path / "blocks"
    source.write_text(BLOCKS)
    subprocess.run([*gcc("aapcs32-vfp"), "-nostdlib", "-static", source, "-o", binary], check=True)
    real = subprocess.run([need("qemu-arm"), binary], capture_output=True, check=False)
    run = callframe.run(source, abi="aapcs32", ignore="callee-saved", record=True, profile="default")
    assert (run.stdout, run.value) == (real.stdout.decode(), real.returncode)
    assert len(run.recording.moments) == run.instructions + 1
    assert run.max_depth == 2


def test_a_run_stops_exactly_within_a_block():
    text = program(f"{THUMB}; f: cmp r0, r0; itttt eq; moveq r0, 1; moveq r0, 2; ldreq r0, [r0]; bxeq lr")
    first = text.split("\n").index("moveq r0, 1") + 1
    assert callframe.run(text=text, call="f()", abi="aapcs32", max_steps=3).place.line == first + 1
    run = callframe.run(text=text, call="f()", abi="aapcs32")
    assert (run.outcome, run.place.line, run.instructions) == ("fault", first + 2, 4)


@pytest.mark.parametrize(
    ("name", "abi", "flags"),
    [
        ("logging", "aapcs64", "-O2 -mbranch-protection=standard -fstack-protector-all"),
        ("long_double", "aapcs64", "-Os"),
        ("jump_table", "aapcs32", "-Os -mthumb -mcpu=cortex-m0"),
        ("characters", "aapcs32", "-O2"),
        ("soft_float", "aapcs32", "-O2 -mthumb -mcpu=cortex-m3"),
        ("long_division", "aapcs32-vfp", "-O2"),
    ],
)
def test_objects_from_gcc(name, abi, flags, tmp_path):
    [path] = [each for each in PROGRAMS if each.stem == name]
    run = callframe.run(path, cc=gcc(abi)[0], flags=flags, stdin=INPUT)
    assert (run.passed, run.findings) == (True, ()), run.message
    assert (run.stdout, run.value) == real_run(path, tmp_path)


def test_apple_c_links_with_apple_assembly(tmp_path):
    (tmp_path / "a.c").write_text(
        "#include <ctype.h>\n#include <stdio.h>\nint twice(int);\n"
        'int main(int n, char **v) { printf("%d %.1f %d", twice(21), 1.5, !!isalpha(*v[0])); }\n'
    )
    (tmp_path / "b.s").write_text(".globl _twice\n_twice: lsl w0, w0, #1\nret\n")
    assert callframe.run([tmp_path / "a.c", tmp_path / "b.s"], abi="apple-arm64").stdout == "42 1.5 1"


@pytest.mark.parametrize(
    ("abi", "selector", "write", "leave"), [("aapcs64", "x8", 64, 93), ("apple-arm64", "x16", 4, 1)]
)
def test_system_calls(abi, selector, write, leave):
    code = (
        f"mov x0, 1; adr x1, text; mov x2, 2; mov {selector}, {write}; svc 0; mov {selector}, {leave}; svc 0"
    )
    run = callframe.run(text=program(f'.globl _start; _start: {code}; text: .ascii "hi"'), abi=abi)
    assert (run.outcome, run.stdout, run.value) == ("exited", "hi", 2)


@pytest.mark.parametrize(
    ("abi", "code", "name"),
    [
        ("aapcs64", ".arch armv8.2-a+sve; f: cntb x0; ret", "cntb"),
        ("aapcs64", "f: nop; .inst 0x2ecf3fa8; ret", "fscale"),
        ("aapcs64", ".arch armv8.6-a; f: smmla v0.4s, v1.16b, v2.16b; ret", "smmla"),
        ("aapcs64", "f: mrs x0, cntvct_el0; ret", "mrs"),
        (None, f".cpu cortex-m4; {THUMB}; f: mrs r0, psp; bx lr", "mrs"),
        (None, f".cpu cortex-m55; {THUMB}; f: vadd.i32 q0, q1, q2; bx lr", "vadd.i32"),
    ],
)
def test_what_the_emulator_lacks_is_refused_by_name(abi, code, name):
    with pytest.raises(callframe.CallframeError, match=f"cannot run {name}:"):
        callframe.run(text=program(code), call="f()", abi=abi)


@pytest.mark.parametrize(
    ("abi", "flags", "cc"),
    [
        ("aapcs64", "-mbranch-protection=pac-ret", None),
        ("win-arm64", "", None),
        ("aapcs32", "-mthumb", None),
        ("aapcs32-vfp", "-marm", "arm-linux-gnueabihf-gcc"),
    ],
)
def test_both_walks_find_every_caller(abi, flags, cc):
    text = "int rand(void);\nint f(int n) { return n ? f(n - 1) + n : rand(); }\n"
    flags = f"-O0 -fno-omit-frame-pointer {flags}"
    run = callframe.run(text=text, call="f(3)", abi=abi, language="c", flags=flags, cc=cc, backtrace="all")
    assert [(walk.problem, len(walk.backtrace)) for walk in run.walks] == [(None, len(run.backtrace))] * 2


def test_a_popped_return_address_is_traced_to_the_store():
    text = program(f"{THUMB}; f: push {{r4, lr}}; str r0, [sp, #4]; pop {{r4, pc}}")
    [finding] = callframe.run(text=text, call="f(0x41414141)", abi="aapcs32").findings
    assert (finding.rule, text.split("\n")[finding.line - 1]) == ("return-address", "str r0, [sp, #4]")


def test_a_wild_pointer_is_named():
    run = callframe.run(text=program("f: str x1, [x0, 8]!; ret"), call="f(0x4141414141414141)", abi="aapcs64")
    assert run.message == "f writes 0x4141414141414149, which is not mapped"
