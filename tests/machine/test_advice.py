"""Mistakes that only a run shows, or shows first. The message must name the mistake."""

import pytest

import callframe
from tests.machine.test_students import lines

DATA = '.data; msg: .string "Hello"; .align 2; n: .word 7; arr: .word 1, 2, 3; buf: .space 16; .text'
EXIT, SHOW = "li a7, 10; ecall", "li a7, 1; ecall; li a7, 10; ecall"
MAIN = f"main: li a0, 5; jal f; {SHOW}"
OPEN, CLOSE = "f: addi sp, sp, -16", "addi sp, sp, 16; ret"
SAVE, WORK = "sw s0, 0(sp); sw s1, 4(sp)", "mv s0, a0; mv s1, a0; add a0, s0, s1"
VENUS_EXIT = "li a0, 10; ecall"
ATT = '.data; fmt: .string "%d"; n: .quad 7; .text; .globl main; main: push %rbp'
INTEL = f".intel_syntax noprefix; {ATT.replace('%rbp', 'rbp')}"
PRINTF = "xor %eax, %eax; call printf; leave; ret"
# The target, the code, and words that the advice must have.
MISTAKES = {
    "one slot for two": (
        "rars",
        f"{MAIN}; {OPEN}; sw s0, 0(sp); sw s1, 0(sp); {WORK}; lw s0, 0(sp); lw s1, 0(sp); {CLOSE}",
        "same slot as s1",
    ),
    "swapped slots": (
        "rars",
        f"{MAIN}; {OPEN}; {SAVE}; {WORK}; lw s1, 0(sp); lw s0, 4(sp); {CLOSE}",
        "intact",
    ),
    "half a save": ("rars", f"{MAIN}; {OPEN}; sh s0, 0(sp); mv s0, a0; lh s0, 0(sp); {CLOSE}", "2 of its 4"),
    "counted down to zero": (
        "rars",
        f"{MAIN}; {OPEN}; sw s0, 0(sp); mv s0, a0; on: addi s0, s0, -1; bnez s0, on; {CLOSE}",
        "not restored",
    ),
    "pops in order": (
        "sysv64",
        f"{ATT}; call f; pop %rbp; ret; f: push %rbx; push %r12; mov $1, %ebx; pop %rbx; pop %r12; ret",
        "reverse order",
    ),
    "_start returns": ("sysv64", ".globl _start; _start: mov $1, %eax; ret", "exit system call"),
    "_start returns on RISC-V": ("ilp32", ".globl _start; _start: li a0, 1; ret", "exit system call"),
    "_start runs off": ("sysv64", ".globl _start; _start: mov $60, %eax", "an exit is missing"),
    "a result left in a0": (
        "venus",
        f"main: jal f; li a0, 1; ecall; {VENUS_EXIT}; f: li a0, 3; ret",
        "in a1",
    ),
    "a value lost in a0": ("ilp32", f"main: li a0, 42; li a0, 1; ecall; {VENUS_EXIT}", "argument in a1"),
    "a7 under Venus": ("venus", f"main: li a0, 42; {SHOW}", "ignores the 1 in a7"),
    "a7 under Venus, to print 10": ("venus", f"main: li a0, 10; {SHOW}", "ignores the 1 in a7"),
    "a0 under RARS": ("rars", "main: li a1, 3; li a0, 1; ecall", "Venus's way"),
    "a0 under Ripes": ("ripes", "main: li a0, 10; ecall", "Venus's way"),
    "no service": ("rars", "main: li a0, 42; ecall", "a7 was never set, so"),
    "a1 under RARS": ("rars", f"main: li a1, 42; {SHOW}", "argument in a0"),
    "a number as a string": ("rars", "main: li a0, -3; li a7, 4; ecall", "1 prints a number"),
    "the same in Venus": ("venus", "main: li a1, 65; li a0, 4; ecall", "string in a1; 1 prints"),
    "no buffer": ("rars", "main: li a1, 9; li a7, 8; ecall", "a0 was never set; service 8 takes a buffer"),
    "no size": ("rars", f"{DATA}; main: la a0, buf; li a2, 9; li a7, 8; ecall; {EXIT}", "its size in a1"),
    "size and buffer swapped": ("rars", f"{DATA}; main: la a1, buf; li a0, 9; li a7, 8; ecall", "number 9"),
    "lw for la": ("rars", f"{DATA}; main: lw a0, msg; li a7, 4; ecall", "of msg; if its address"),
    "lw for la, indexed in a callee": (
        "venus",
        f"{DATA}; main: lw a0, arr; li a1, 8; jal f; {VENUS_EXIT}; f: add t0, a0, a1; lw a0, 0(t0); ret",
        "contents of arr",
    ),
    "li for la": ("rars", "main: li t0, 100; lw t0, 4(t0)", "t0 holds the number 100"),
    "lw for li": ("rars", "main: lw t0, 8(zero)", "`li`"),
    "an index in bytes": ("rars", f"{DATA}; main: la t0, arr; addi t0, t0, 1; lw a0, 0(t0)", "step by 4"),
    "an offset in bytes": ("rars", f"{DATA}; main: la t0, arr; lw a0, 2(t0)", "offset by 4"),
    "mov for lea": ("sysv64", f"{ATT}; mov %rsp, %rbp; mov fmt(%rip), %rdi; {PRINTF}", "use `lea`"),
    "a value for scanf": (
        "sysv64",
        f"{INTEL}; lea rdi, [rip+fmt]; mov rsi, [n]; xor eax, eax; call scanf",
        "contents of n",
    ),
    "no $": ("sysv64", f"{ATT}; mov 5, %eax", "write $5"),
    "brackets": ("sysv64", f"{INTEL}; mov eax, [5]", "leave out the brackets"),
    "pushed arguments": ("sysv64", f"{ATT}; mov %rsp, %rbp; push $4; push $fmt; {PRINTF}", "go in rdi, rsi"),
    "pushed after a call": (
        "sysv64",
        f"{ATT}; mov %rsp, %rbp; call getchar; push $4; push $fmt; {PRINTF}",
        "not on the stack",
    ),
    "a reversed prologue": ("sysv64", f"{ATT}; mov %rbp, %rsp; {PRINTF}", "operands are reversed"),
    "leave with no prologue": ("sysv64", f"{ATT}; leave; ret", "in the prologue"),
    "a function first": ("rars", f"f: ret; {MAIN}", "main never ran"),
    "a function first, which faults": ("venus", f"f: lw a0, 0(a0); ret; {MAIN}", "move main to the top"),
    "a result in t0": ("rars", f"main: jal f; mv a0, t0; {SHOW}; f: li t0, 1; ret", "return it in a0"),
    "a result in rcx": (
        "sysv64",
        f"{ATT}; call f; mov %ecx, %eax; pop %rbp; ret; f: mov $1, %ecx; ret",
        "return it in rax",
    ),
    "jalr ra": ("rars", f"{MAIN}; f: jalr ra", "return with `ret`"),
}
# Other mistakes, and the advice that would mislead.
NEIGHBOURS = {
    "a lost temporary": ("rars", f"main: li t0, 2; jal f; mv a0, t0; {SHOW}; f: li t0, 1; ret", "return it"),
    "a sum from zero": (
        "rars",
        f"main: jal f; add t0, t0, a0; {EXIT}; f: li t0, 1; mv a0, t0; ret",
        "return it",
    ),
    "start-up code": ("rars", f"boot: lw a0, 0(a0); jal main; main: {EXIT}", "main never ran"),
    "a main that was jumped to": ("rars", "boot: j main; main: ret", "main never ran"),
    "a wild index": (
        "rars",
        f"{DATA}; main: lw t1, n; la t0, arr; slli t1, t1, 24; add t0, t0, t1; lw a0, 0(t0)",
        "`la`",
    ),
    "the end of a list": ("rars", f"{DATA}; main: la t0, buf; lw t0, 4(t0); lw t0, 0(t0)", "`la`"),
}
# Each prints 10.
RIGHT = {
    "saves": ("rars", f"{MAIN}; {OPEN}; {SAVE}; {WORK}; lw s0, 0(sp); lw s1, 4(sp); {CLOSE}"),
    "a fault on another path": (
        "rars",
        f"{MAIN}; {OPEN}; sw s0, 0(sp); mv s0, a0; add a0, a0, s0; bltz a0, out; lw s0, 0(sp); out: {CLOSE}",
    ),
    "a call through ra": ("rars", f"main: li a0, 5; la ra, f; jalr ra; {SHOW}; f: add a0, a0, a0; ret"),
    "a0 from the start": ("rars", f"main: addi a0, a0, 10; li a1, 3; {SHOW}"),
    "a7 as a temporary": ("venus", f"main: li a7, 10; mv a1, a7; li a0, 1; ecall; {VENUS_EXIT}"),
    "a1 from a callee": ("venus", f"main: jal f; li a0, 1; ecall; {VENUS_EXIT}; f: li a1, 10; ret"),
}


def run(target, code):
    options = {"abi": target} if target in ("sysv64", "ilp32") else {"simulator": target}
    options["ignore"] = ["slip"]  # These are what a run can say by itself, where `check` sees nothing.
    return callframe.run(text=lines(code), profile="course", stdin="12\n", max_steps=1000, **options)


def advice(result):
    assert not result.passed
    return " ".join([result.message, *(each.remedy for each in result.findings)])


@pytest.mark.parametrize("name", MISTAKES)
def test_the_advice_names_the_mistake(name):
    target, code, words = MISTAKES[name]
    assert words in advice(run(target, code))


@pytest.mark.parametrize("name", NEIGHBOURS)
def test_another_mistake_does_not_get_that_advice(name):
    target, code, words = NEIGHBOURS[name]
    assert words not in advice(run(target, code))


@pytest.mark.parametrize("name", RIGHT)
def test_a_look_alike_passes(name):
    result = run(*RIGHT[name])
    assert (result.outcome, result.stdout, result.findings) == ("exited", "10", ())
