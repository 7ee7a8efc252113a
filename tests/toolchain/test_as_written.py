"""What GNU as accepts gives the code that GNU as makes of it, however much it looks like a book's text."""

import pytest

from tests.toolchain.building import build, gnu_code, section


@pytest.mark.parametrize(
    ("abi", "body"),
    [
        ("lp64d", "lw t1, 0(a0)\n0: addi t1, t1, -1\nsw t1, 0(a1)"),
        ("lp64d", ".word 20 -1"),
        ("lp64d", ".macro Two a, b\nadd \\a, \\a, \\b\n.endm\n.irp op, Two\n\\op a0 a1\n.endr"),
        ("sysv64", "nop; n = 3; xor %ebx, %ebx"),
        ("sysv64", "nop; mov $!0, %ebx\nnop; size = 4"),
        ("sysv64", ".macro section name\n.endm\nsection code\nnop"),
    ],
)
def test_gnu_text_is_not_rewritten(abi, body, tmp_path):
    text = f".text\n.global f\nf:\n{body}\nret\n"
    if abi == "lp64d":
        text = f".option norvc\n{text}"
    program = build(text, abi=abi)
    assert not program.source.course
    assert section(program).data == gnu_code(text, abi, tmp_path)


@pytest.mark.parametrize(
    "body", ["addi a0 a0 1", ".data\n.word 20 -1\n.text\nli a7, 10\necall", ".data 0x10010000\n.text"]
)
def test_a_course_program_is_still_one(body):
    assert build(f".globl f\nf:\n{body}\nlw a0, 0(a0)\nret\n").source.course
