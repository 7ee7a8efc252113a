"""32-bit Arm source and listings, against GNU's assembler and disassembler."""

import random
import subprocess

import pytest

import callframe
from callframe.toolchain.build import build
from callframe.toolchain.options import BuildOptions
from tests.judges import need
from tests.toolchain.arm_judge import SETTINGS, compare, generated, gnu


@pytest.mark.parametrize(
    ("setting", "in_macros"),
    [
        ("A32, divided", False),
        ("Thumb-1, divided", False),
        ("Thumb-1, divided", True),
        ("Thumb-2, unified", False),
    ],
)
def test_generated_lines_mean_what_they_do_to_gnu(setting, in_macros):
    lines = list(dict.fromkeys(generated(2000 if "Thumb-1" in setting else 400, random.Random(setting))))
    count, refused, differing = compare(SETTINGS[setting], lines, in_macros)
    assert differing == []
    assert count - len(refused) > max(40, 0.8 * count)


SAME_BYTES = {
    "a macro in both syntaxes": """
        .macro step a, b; add \\a, \\b; mov \\a, #1; .endm
        .cpu cortex-m3; .thumb
        count .req r2
        far .req r9
        step count, r1
        .syntax unified
        step far, r1
        .syntax divided
        .macro copy a, b; mov \\a, \\b; .endm
        copy count, r1
        copy far, r1""",
    "a state that a condition sets": """
        .cpu cortex-m3
        .ifdef OLD; .syntax unified; .endif
        .thumb
        mov r0, #1; neg r0, r0; ldmia r0, {r1, r2}""",
    "literals past a label in Thumb-1": """
        .cpu cortex-m0; .syntax unified; .thumb
        ldr r0, .L7+4; ldr r1, .L7+8; adr r2, .L7 + 4; ldr r3, 1f-4
        .L7: .word .-.L7, 2, 3
        1:""",
    "comments": """
        # it's a comment; mov r0, r0
        .macro wait; 1\\@: subs r0, #1 @ one; two
        bne 1\\@b // three
        .endm
        .func f; wait; wait; .endfunc""",
    "names": """
        .fpu neon
        .struct 0
        first: .space 4
        second: .space 8
        third:
        .text
        x .dn d2.f32
        y .dn d3.f32
        lane .dn d4[1]
        ldr r0, [r1, #third]
        vadd x, x, y
        vmul.f32 d0, d1, lane""",
}


@pytest.mark.parametrize("text", SAME_BYTES.values(), ids=SAME_BYTES)
def test_texts_give_the_bytes_of_gnu(text):
    ours, theirs = build(text, "t.s", BuildOptions(abi="aapcs32")), gnu(text + "\n")
    assert ours.sections[0].data == theirs.sections[0].data


def test_adrl_forms_the_address():
    text = ".globl f\nf: adrl r3, 1f\nbx r3\n.space 5000\n1: mov r4, #0\nbx lr"
    assert [each.rule for each in callframe.check(text=text).functions[0].findings] == ["callee-saved"]


@pytest.mark.parametrize(
    ("options", "abi", "profile"),
    [
        ({"flags": ("-mcpu=cortex-m0",)}, "aapcs32", "m-profile"),
        ({"flags": ("-mcpu=cortex-m4", "-mfloat-abi=hard")}, "aapcs32-vfp", "m-profile"),
        ({"flags": ("-marm", "-mfloat-abi=softfp")}, "aapcs32", "a-profile"),
        ({"abi": "cortex-m33f"}, "aapcs32-vfp", "m-profile"),
        ({"cc": "arm-none-eabi-gcc", "abi": "cortex-m0"}, "aapcs32", "m-profile"),
        ({"cc": "arm-none-eabi-gcc -mcpu=cortex-m7 -mfloat-abi=hard"}, "aapcs32-vfp", "m-profile"),
        ({"cc": "arm-linux-gnueabihf-gcc"}, "aapcs32-vfp", "a-profile"),
    ],
    ids=str,
)
def test_flags_choose_the_target(options, abi, profile):
    need("arm-none-eabi-gcc")
    text = "#include <string.h>\nfloat f(float x, char *s) { return x * strlen(s); }"
    program = build(text, "t.c", BuildOptions(**options))
    assert (program.abi.name, profile in program.features) == (abi, True)
    assert ("hard-float" in program.features) == (abi == "aapcs32-vfp")


PROGRAM = """
extern int work(int, ...), table[];
int pick(int n, int x) {
    switch (n) {
    case 0: return work(x) + 1;
    case 1: return work(x, 0x12345678) * 3;
    case 2: return table[x];
    case 3: return work(1, 2, 3, 4, 5, x) - 1;
    case 4: return work(x, "text") + x;
    }
    return x > 3 ? x : 0;
}
int big(int n) { int room[600]; room[n] = 1; return work(n, room); }
"""


@pytest.mark.parametrize("flags", ["-mthumb -mcpu=cortex-m4", "-marm -mcpu=cortex-a9"])
def test_listings_give_the_frames_of_their_object(flags, tmp_path):
    (source := tmp_path / "p.c").write_text(PROGRAM)
    command = [need("arm-none-eabi-gcc"), "-O2", *flags.split(), source]
    subprocess.run([*command, "-c", "-fstack-usage", "-o", tmp_path / "p.o"], check=True)
    sizes = {
        name.rpartition(":")[2]: int(size)
        for name, size, _ in map(str.split, (tmp_path / "p.su").read_text().splitlines())
    }
    whole = subprocess.check_output([*command, "-S", "-o-"], text=True)
    kept = (".word", ".byte", ".2byte", ".ascii")
    filtered = [each for each in whole.splitlines() if not each.startswith("\t.") or each.split()[0] in kept]
    dumped = subprocess.check_output([need("arm-none-eabi-objdump"), "-dr", tmp_path / "p.o"], text=True)
    for text in (whole, "\n".join(filtered), dumped):
        assert {each.name: each.frame_size for each in callframe.frames(text=text).functions} == sizes
        assert {each.verdict for each in callframe.check(text=text).functions} == {"ok"}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (".type f, @function\nf: bx lr", "@ starts a comment"),
        ("f: mov r0, #0x12345\nbx lr", "`ldr` with `=`"),
        ("f: frob r1\nbx lr", "unknown instruction"),
        (" AREA c, CODE\nf PROC\n PUSH {r4, lr}", "Keil"),
        (".syntax unified\n.thumb\nf: stmia sp!, {r4, r5}\nbx lr", "make this a push"),
    ],
)
def test_mistakes_are_named(text, said):
    with pytest.raises(callframe.CallframeError, match=said):
        build(text, "t.s", BuildOptions())


WIDE = """subs.w r1, #1|add.w r0, #32|sub.w r0, #8*4|add.w r0, #769|sub.w r0, r1, #4095|add.w r0, #-769
    |add.w sp, #512|and.w r0, #1|orrs.w r0, r1|add.w r0, r1|lsl.w r0, #2|rsb.w r0, #1|adc.w r0, #1
    |str.w r0, [r12, #-28]|ldrsh.w r0, [r1, #-2]|ldr.w r0, [r1], #4|strb.w r0, [r1, #1]!|ldr.w r0, [r1, #4]
    |mov.w r1, #769|mov.w r1, #1|mov.w r1, #0x12000|mov.w r1, #-2|neg.w r2, r2|negs.w r2, r3|ldr r0, =#f
    |smmulr.w r0, r0, r1|sadd16.w r0, r1, r2|smlabb.w r0, r1, r2, r3|pkhbt.w r0, r1, r2|umaal.w r0, r1, r2, r3
    |turn 3|turn #3|turn BY|turn (BY+1)|turn BY+1|less 5, 2|less BY, 1|eor r0, r0, r1, ror BY
    |move r2|move count|move 2|at -4|at 4|set 769|set 1|.ltorg"""


def test_wide_forms_and_bare_shifts_give_the_bytes_of_gnu():
    text = """.syntax unified; .cpu cortex-m4; .thumb; .equ BY, 7
        count .req r3
        .macro turn n; eor r0, r1, r2, lsr \\n; .endm
        .macro less a, b; bic r0, r1, r2, ror \\a-\\b; .endm
        .macro move n; mov r0, r1, lsl \\n; .endm
        .macro at n; str.w r0, [r1, #\\n]; .endm
        .macro set n; mov.w r0, #\\n; .endm
        f: """ + WIDE.replace("|", "\n")
    ours, theirs = build(text, "t.s", BuildOptions(abi="aapcs32")), gnu(text + "\n")
    assert ours.sections[0].data.hex(" ", -4).split() == theirs.sections[0].data.hex(" ", -4).split()


def test_a_refusal_names_the_way_to_gnu():
    with pytest.raises(callframe.CallframeError, match="--cc arm-none-eabi-gcc"):
        build(".syntax unified; .thumb\nf: add r0, r9, #0x12345", "t.s", BuildOptions(abi="aapcs32"))


def test_a_stated_microcontroller_holds_whatever_the_abi():
    text = ".syntax unified\n.cpu cortex-m4\n.globl f\n.thumb_func\nf: mrs r4, basepri\nbx lr\n"
    [function] = callframe.check(text=text, abi="aapcs32").functions
    assert [each.rule for each in function.findings] == ["callee-saved"]
