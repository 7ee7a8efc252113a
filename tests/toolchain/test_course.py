"""The dialects of RARS and Venus, against the same programs in GNU syntax."""

import pytest

from callframe.inputs import open_program
from tests.toolchain.building import address, build, gnu_code, refusal, section

MACROS = """
.macro add_to(%r, %n)
again: addi %r, %r, %n
    bltz %r, again
.end_macro
.macro add_to(%r)
    add_to(%r, 1)
.end_macro
"""


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("addi sp sp -8\n sw RA 4(SP)\n lw a0, 4 (sp),", "addi sp, sp, -8\n sw ra, 4(sp)\n lw a0, 4(sp)"),
        (".eqv N 8\n.eqv PTR t0\n.eqv M N\n lw a0, M(PTR)\n li a1, N", "lw a0, 8(t0)\n li a1, 8"),
        ("li a0 ' '\n li a1 ','\n li a2 '\\n'", "li a0, 32\n li a1, 44\n li a2, 10"),
        ("addi sp sp SIZE\n.equ SIZE -16", "addi sp, sp, -16"),
        ("x: li a0, 1\n b x", "x: li a0, 1\n j x"),
        ("andi a0, a0, 0xFFFFFFF0\n lui a1, -1", "andi a0, a0, -16\n lui a1, 0xfffff"),
        ("lw a0, 0x10010000", "lui a0, 0x10010\n lw a0, 0(a0)"),
        (
            MACROS + "add_to(a0, -2)\n add_to a1",
            "1: addi a0, a0, -2\n bltz a0, 1b\n1: addi a1, a1, 1\n bltz a1, 1b",
        ),
        ("lw a0, x(a1)\nx: ret", "auipc a0, 0\n addi a0, a0, 16\n add a0, a0, a1\n lw a0, 0(a0)\n ret"),
        ("sw t6, x(a1)\nx: ret", "auipc t5, 0\n addi t5, t5, 16\n add t5, t5, a1\n sw t6, 0(t5)\n ret"),
    ],
)
def test_a_spelling_of_the_simulators(written, meant, tmp_path):
    program = build(f"main:\n{written}\n")
    assert section(program).data == gnu_code(meant + "\n", "ilp32", tmp_path, "-march=rv32im", "-mno-relax")
    assert (program.abi.name, program.source.course) == ("ilp32", True)
    assert any("--profile course" in note for note in program.notes)


def test_data_is_laid_out_as_in_rars():
    program = build(
        '.data 0x10010000\ns: .asciiz "a"\nw: .word 7:2\n 1 2,\nh: .half -1\n.text\nmain: la a0, w'
    )
    words = b"".join(value.to_bytes(4, "little") for value in (7, 7, 1, 2))
    assert section(program, ".data").data == b"a\0\0\0" + words + b"\xff\xff"
    assert address(program, "w") - address(program, "s") == 4


@pytest.mark.parametrize(
    ("code", "course"),
    [
        ("li a7, 1\n mv a0, t0\n ecall", True),
        ("addi a0, x0, 10\n ecall", True),
        (".equ EXIT, 10\n li a7, EXIT\n ecall", True),
        ("li a0, 1\n li a7, 64\n ecall", False),
        ("li a7, 93\n ecall", False),
        (".type main, @function\n li a7, 5\n ecall", False),
        ("ADDI SP, SP, N\n.equ N, 16", False),
        ("lw a0, (4 + 4)(sp)\n li a1, 8 - 1\n li a2, 8 -1 + 1\n fence rw, rw", False),
    ],
)
def test_only_a_dialect_or_a_console_ecall_marks_a_course_program(code, course):
    assert build(f"main:\n {code}\n").source.course == course


def test_a_program_starts_at_its_first_instruction_and_keeps_its_lines():
    program = build(MACROS + ".text\n add_to(a0)\n li a7, 10\n ecall\n")
    start = address(program, "_start")
    assert [program.line_at(start + 4 * index).line for index in range(4)] == [10, 10, 11, 12]


def test_imported_files_follow_the_program_and_keep_their_own_labels(tmp_path):
    (tmp_path / "main.s").write_text(
        ".import lib/a.s\n.import lib/b.s\n.globl main\nmain:\nloop: jal a\n j loop\n"
    )
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/a.s").write_text(".import b.s\n.globl a\na:\nloop: bnez a0 loop\n ret\n")
    (tmp_path / "lib/b.s").write_text(".globl b\nb: ret\n")
    program = open_program(tmp_path / "main.s")
    assert address(program, "main") == section(program).address
    assert program.line_at(address(program, "a")) == (str(tmp_path / "lib/a.s"), 4)
    assert not program.externals


def test_macros_that_never_end_are_refused():
    assert "limit" in refusal(".macro m\n m\n.end_macro\nmain: li a0, 1\n m").message
    doubling = "".join(f".macro m{n + 1}\n m{n}\n m{n}\n.end_macro\n" for n in range(40))
    assert "limit" in refusal(".macro m0\n li a0, 1\n.end_macro\n" + doubling + "main: m40").message
    assert refusal(".eqv N 1\n.macro m\n li a0, 1\n.macro n\n.end_macro").line == 2
