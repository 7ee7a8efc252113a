"""Programs written for RARS and Venus, and for Linux without a C library."""

import pytest

import callframe

RARS = """\
.eqv PRINT_INT 1
.macro service(%number)
        li a7, %number
        ecall
.end_macro
        .data
prompt: .asciz "n? "
name:   .space 8
        .text
        la a0, prompt
        service(4)
        service(5)
        jal fact
        service(PRINT_INT)
        la a0, name
        li a1, 5
        service(8)
        service(4)
        li a0, 3
        service(93)
fact:   addi sp, sp, -8
        sw ra, 4(sp)
        sw a0, 0(sp)
        li t0, 2
        blt a0, t0, done
        addi a0, a0, -1
        jal fact
        lw t0, 0(sp)
        mul a0, a0, t0
done:   lw ra, 4(sp)
        addi sp, sp, 8
        ret
"""


def test_a_rars_program_runs_as_written():
    run = callframe.run(text=RARS, stdin="5\r\nMargaret\r\n")
    assert (run.outcome, run.value, run.stdout, run.profile) == ("exited", 3, "n? 120Marg", "course")
    assert [(each.rule, each.severity) for each in run.findings] == [("stack-alignment", "warning")]
    assert run.findings[0].line == 27


@pytest.mark.parametrize(("typed", "words"), [("five\n", "the line is 'five'"), ("", "its input has ended")])
def test_bad_input_is_a_fault_on_the_users_line(typed, words):
    run = callframe.run(text=RARS, stdin=typed)
    assert (run.outcome, run.place.line) == ("fault", 12)
    assert words in run.message


def test_a_venus_program_in_several_files(tmp_path):
    (tmp_path / "print.s").write_text(".globl print_int\nprint_int:\n mv a1 a0\n li a0 1\n ecall\n jr ra\n")
    (tmp_path / "main.s").write_text(
        '.globl main\n.data\ns: .asciiz "!"\n.text\nmain:\n li a0 9\n li a1 8\n ecall\n mv s0 a0\n li t0 -7\n'
        " sw t0 4(s0)\n lw a0 4(s0)\n jal print_int\n"
        " li a0 4\n la a1 s\n ecall\n li a0 17\n li a1 2\n ecall\n"
    )
    run = callframe.run([tmp_path / "main.s", tmp_path / "print.s"])
    assert (run.outcome, run.value, run.stdout, run.findings) == ("exited", 2, "-7!", ())


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("li a0, -1; li a7, 34", "0xffffffff"),
        ("li a0, -1; li a7, 36", "4294967295"),
        ("li a0, 5; li a7, 35", "0" * 29 + "101"),
        ("li a0, 65; li a7, 11", "A"),
        ("li a0, 3; fcvt.s.w fa0, a0; li a7, 2", "3.0"),
        ("li a7, 6; ecall; li a7, 2", "0.1"),
        ("li a7, 7; ecall; li t0, 1000000000; fcvt.d.w ft0, t0; fmul.d fa0, fa0, ft0; li a7, 3", "1.0E8"),
        ("li a7, 12; ecall; li a7, 1", "48"),
        ("lui a0, 0x10010; li a7, 4", "first"),
    ],
)
def test_console_services(code, printed):
    text = '.data\n.asciz "first"\n.text\nmain:\n' + code.replace("; ", "\n") + "\necall\n"
    run = callframe.run(text=text, stdin="0.1\n")
    assert (run.outcome, run.stdout) == ("exited", printed), run.message


def test_registers_start_at_zero_and_main_need_restore_nothing():
    run = callframe.run(
        text="main: addi s0, s0, 4\n addi sp, sp, -16\n mv a0, s0\n li a7, 1\n ecall\n li a7, 10\n ecall\n"
    )
    assert (run.outcome, run.stdout, run.findings) == ("exited", "4", ())


@pytest.mark.parametrize("leave", ["j end", "jal end"])
def test_a_textbook_program_ends_at_the_bottom_of_its_text(leave):
    run = callframe.run(
        text=f"addi x10, x0, 5\njal x1, twice\n{leave}\ntwice: add x10, x10, x10\njalr x0, 0(x1)\nend:\n"
    )
    assert (run.outcome, run.instructions) == ("exited", 5)


def test_a_service_that_is_not_provided():
    with pytest.raises(callframe.CallframeError, match="service 220 in a7") as refusal:
        callframe.run(text="main: li a7, 1\n ecall\n li a7, 220\n ecall\n")
    assert refusal.value.line == 4


@pytest.mark.parametrize(
    ("abi", "code"),
    [
        ("sysv64", "mov $1, %eax; mov $1, %edi; lea s(%rip), %rsi; mov $2, %edx; syscall; "
                   "mov (%rsp), %edi; mov $60, %eax; syscall"),
        ("sysv32", "mov $4, %eax; mov $1, %ebx; mov $s, %ecx; mov $2, %edx; int $0x80; "
                   "mov (%esp), %ebx; mov $1, %eax; int $0x80"),
        ("lp64d", "li a7, 64; li a0, 1; la a1, s; li a2, 2; ecall; ld a0, 0(sp); li a7, 93; ecall"),
    ],
)  # fmt: skip
def test_a_linux_process(abi, code):
    text = ".globl _start\n_start:\n" + code.replace("; ", "\n") + '\n.data\ns: .ascii "hi"\n'
    run = callframe.run(text=text, abi=abi, args=["one", "two"])
    assert (run.outcome, run.value, run.stdout) == ("exited", 3, "hi")
