"""Hand-written idioms as source, and as a stripped library. Each has a twin with one fault.

`<right|wrong>` marks where they differ.
"""

import re

import pytest

import callframe
from tests.analysis.tools import build, stripped

A32, THUMB = (f".syntax unified; .arch armv7-a; .fpu neon; .{mode}\n" for mode in ("arm", "thumb"))
IDIOMS = {
    "room by an aligned pointer": (
        "aapcs64",
        """f: mov x10, sp; sub x9, sp, #64; and x9, x9, #-32; <mov sp, x9|nop>
        str x0, [x9]; ldr x0, [x9]; mov sp, x10; ret""",
    ),
    "an aligned pointer to the red zone, across a call": (
        "sysv64",
        """f: push %rbx; sub $96, %rsp; lea <32|-32>(%rsp), %rbx; and $-32, %rbx
        mov %rdi, (%rbx); call other@PLT; mov (%rbx), %rax; add $96, %rsp; pop %rbx; ret""",
    ),
    "the gap of an alignment, kept in the frame": (
        "aapcs32-vfp",
        f"""{A32} f: push {{r7, lr}}; and r7, sp, #15; sub sp, sp, r7; str r7, [sp, #-16]!
        sub sp, sp, #32; mov r0, sp; bl other
        add sp, sp, #32; ldr r7, [sp], #<16|8>; add sp, sp, r7; pop {{r7, pc}}""",
    ),
    "the last entry of a table of bytes": (
        "aapcs32-vfp",
        f"""{THUMB} f: push {{r4, lr}}; tbb [pc, r0]
        0: .byte (1f - 0b) / 2, (<2f|3f> - 0b) / 2
        1: movs r0, #1
        2: pop {{r4, lr}}
        3: bx lr""",
    ),
    "entries of zero": (
        "aapcs64",
        """f: str x19, [sp, #-16]!; adr x9, .Ltable; ldrb w10, [x9, w0, uxtw]
        adr x9, .L1; add x9, x9, x10, lsl #2; br x9
        .Ltable: .byte 0, (.L2 - .L1) / 4, 0, (<.L3|.L4> - .L1) / 4
        .L1: mov x19, #1
        .L2: mov x0, #2
        .L3: ldr x19, [sp], #16
        .L4: ret""",
    ),
    "a table whose address is formed before a loop": (
        "aapcs32-vfp",
        f"""{A32} f: push {{r4, lr}}; adr r4, 0f; mov r1, #0
        9: ldrb r3, [r0], #1; and r3, #1; ldr r3, [r4, r3, lsl #2]; add pc, r4, r3
        0: .word 1f - 0b, 2f - 0b
        1: add r1, #1; b 9b
        2: mov <r0|r7>, r1; pop {{r4, pc}}""",
    ),
    "a call through a table of distances": (
        "aapcs64",
        """f: stp x19, x30, [sp, #-16]!; and x1, x1, #1; adr x9, 0f; ldrsw x10, [x9, x1, lsl #2]
        add x9, x9, x10; blr x9; ldp x19, x30, [sp], #16; ret
        1: ret
        2: mov <x19|x22>, #1; ret
        0: .word 1b - 0b, 2b - 0b""",
    ),
    "unrolled code entered from its end": (
        "aapcs64",
        """f: and x2, x2, #3; adr x9, 1f; sub x9, x9, x2, lsl #2; br x9
        add <x3|x19>, x0, #1; add x0, x0, #2; add x0, x0, #3
        1: ret""",
    ),
    "a helper that may leave for its caller": (
        "aapcs32-vfp",
        f"""{A32} f: mov r12, lr; mov r3, #1; bl 1f; str r3, [r0]; bx r12
        1: cmp r1, #0; bxeq r12; add <r3|r5>, r3, r1; bx lr""",
    ),
    "a move and a branch on one condition": (
        "aapcs32-vfp",
        f"""{THUMB} f: push {{r4, lr}}; bl other; cmp r0, #1
        <it cc; movcc|it cs; movcs> ip, r0; bcc 1f; pop {{r4, pc}}
        1: ldr r0, [ip]; pop {{r4, pc}}""",
    ),
    "the address of a Thumb function": (
        "aapcs32-vfp",
        f"""{THUMB} f: push {{r4, lr}}; adr r4, inner; blx r4; pop {{r4, pc}}
        .p2align 2; .thumb_func
        inner: movs <r0|r5>, #1; bx lr""",
    ),
}
PRIVATE = {
    "a second link and a handed call": (
        "aapcs64",
        """1: add v16.8h, v16.8h, v17.8h; mov <x9|x19>, #0; ret
        2: blr x4; blr x5; ret x15
        f: mov x15, x30; adr x4, 1b; adr x5, 1b; b 2b""",
    ),
    "a handed call by another link": (
        "lp64d",
        """1: li <t3|s3>, 1; jr t0
        2: jalr t0, a4; ret
        f: lla a4, 1b; j 2b""",
    ),
    "a helper that calls in a loop": (
        "sysv64",
        """f: push %rbx; lea 1f(%rip), %r10; call 2f; pop %rbx; ret
        1: inc <%rax|%rbp>; ret
        2: mov $4, %r11d
        3: call *%r10; dec %r11d; jnz 3b; ret""",
    ),
}


def verdicts(tmp_path, idiom, twin, form):
    abi, text = idiom
    source = tmp_path / f"twin{twin}.s"
    body = re.sub(r"<([^<>|]*)\|([^<>|]*)>", rf"\{twin}", text)
    source.write_text(f".globl f\n{body}\n.type f, %function\n.size f, . - f\n")
    if form == "stripped":
        source = stripped(abi, build(abi, source.with_suffix(".so"), "-shared", "-nostdlib", source))
    return {each.verdict for each in callframe.check(source, abi=abi).functions}


@pytest.mark.parametrize("form", ["source", "stripped"])
@pytest.mark.parametrize("name", [*IDIOMS, *PRIVATE])
def test_the_right_one_is_no_violation_and_its_twin_does_not_pass(tmp_path, name, form):
    idiom = (IDIOMS | PRIVATE)[name]
    right = verdicts(tmp_path, idiom, 1, form)
    assert right == {"ok"} if name in IDIOMS and form == "source" else "violation" not in right
    assert verdicts(tmp_path, idiom, 2, form) - {"ok"}


@pytest.mark.parametrize(
    ("visibility", "operation", "verdict"),
    [
        (".hidden", "add x19, x19, #1", "undecided"),
        (".hidden", "add v8.4s, v16.4s, v17.4s; add v8.4s, v8.4s, v18.4s", "undecided"),
        (".hidden", "mov x19, #1", "violation"),
        (".globl", "add x19, x19, #1", "violation"),
    ],
)
def test_a_hidden_helper_with_operands_of_its_own_may_leave_saves_to_its_callers(
    visibility, operation, verdict
):
    text = f".globl helper\n{visibility} helper\nhelper: {operation}\nret\n"
    assert [each.verdict for each in callframe.check(text=text, abi="aapcs64").functions] == [verdict]


def test_a_pop_of_too_few_registers_is_blamed_on_the_balance_alone():
    text = f"{A32}.globl f\nf: push {{r4-r6, lr}}\neor r0, r0, r1\npop {{r4, r5, pc}}\n"
    [function] = callframe.check(text=text, abi="aapcs32").functions
    assert [each.rule for each in function.findings] == ["stack-balance"]


@pytest.mark.parametrize(
    ("abi", "body", "verdict"),
    [
        ("aapcs32", ".cpu cortex-m4\n.thumb_func\nf: ldm r0!, {r4-r11, lr}; msr psp, r0; bx lr", "undecided"),
        ("aapcs32", ".cpu cortex-m4\n.thumb_func\nf: msr psp, r0; bl other; bx lr", "violation"),
        ("ilp32", "f: 1: auipc sp, 1; lw sp, -2004(sp); lw ra, 0(sp); ret", "undecided"),
    ],
)
def test_the_start_of_a_kernels_first_thread_is_undecided(abi, body, verdict):
    text = ".syntax unified\n" * (abi == "aapcs32") + f".globl f\n{body}\n"
    assert [each.verdict for each in callframe.check(text=text, abi=abi).functions] == [verdict]
