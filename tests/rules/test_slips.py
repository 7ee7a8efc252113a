"""The advice names the slip that was made. Each program is given wrong and mended."""

import pytest

import callframe

MAIN = "main: li a0, 5; jal f; back: li a7, 1; ecall; li a7, 10; ecall"
OPEN, CLOSE = "addi sp, sp, -16", "addi sp, sp, 16; ret"
SAVE, LOAD = "sw ra, 12(sp)", "lw ra, 12(sp)"
G = "g: add a0, a0, a0; ret"
X86 = ".globl main; main: push %rbp; {}; movl $0, -4(%rbp); xor %eax, %eax; leave; ret"
# The words, the code with a gap, what is wrong in the gap, and what is right.
SLIPS = {
    "saved only after it is changed": (
        f"f: {OPEN}; {{}}; {LOAD}; {CLOSE}",
        f"jal g; {SAVE}",
        f"{SAVE}; jal g",
    ),
    "loaded twice": (f"f: {OPEN}; {{}}; jal g; {LOAD}; {CLOSE}", LOAD, SAVE),
    "stored twice": (f"f: {OPEN}; sw s0, 0(sp); li s0, 1; {{}} s0, 0(sp); {CLOSE}", "sw", "lw"),
    "same slot as s0": (
        f"f: {OPEN}; {SAVE}; sw s0, {{0}}(sp); jal g; lw s0, {{0}}(sp); {LOAD}; {CLOSE}",
        "12",
        "8",
    ),
    "count bytes": (
        f"f: {OPEN}; sw ra, 0(sp); sw s0, {{0}}(sp); jal g; lw s0, {{0}}(sp); lw ra, 0(sp); {CLOSE}",
        "1",
        "4",
    ),
    "only 1 of its 4 bytes": (f"f: {OPEN}; s{{0}} s1, 0(sp); li s1, 1; l{{0}} s1, 0(sp); {CLOSE}", "b", "w"),
    "free the frame last": (
        f"f: {OPEN}; {SAVE}; jal g; {{}}; ret",
        f"addi sp, sp, 16; {LOAD}",
        f"{LOAD}; addi sp, sp, 16",
    ),
    "runs the prologue again": (f"f: {OPEN}; again: addi a0, a0, -1; bgtz a0, {{}}; {CLOSE}", "f", "again"),
    "t0 is read before it is set": (
        "f: {}; more: add t0, t0, a0; addi a0, a0, -1; bnez a0, more; mv a0, t0; ret",
        "nop",
        "li t0, 0",
    ),
    "return it in a0": (
        f"f: {OPEN}; {SAVE}; jal h; mv a0, {{0}}; li a7, 1; ecall; {LOAD}; {CLOSE}; "
        "h: add {0}, a0, a0; ret",
        "t0",
        "a0",
    ),
    "a branch is not a call": (
        f"f: {OPEN}; {SAVE}; jal g; {{}}; on: {LOAD}; {CLOSE}",
        "bnez a0, g",
        "beqz a0, on; jal g",
    ),
    "return with `ret`": ("f: addi a0, a0, 1; {} ra", "jalr", "jr"),
    "same slot as a0": (f"f: {OPEN}; {SAVE}; sw a0, {{}}(sp); jal g; {LOAD}; {CLOSE}", "12", "8"),
    "save all of ra": (f"f: {OPEN}; {{}} ra, 12(sp); jal g; {LOAD}; {CLOSE}", "sb", "sw"),
    "a negative offset": (
        f"f: {OPEN}; sw s0, 0(sp); addi s0, sp, 16; sw a0, {{}}(s0); lw s0, 0(sp); {CLOSE}",
        "4",
        "-4",
    ),
    "change its sign": (f"f: beqz a0, out; {OPEN}; addi sp, sp, {{}}; out: ret", "-16", "16"),
    "the epilogue, but not the prologue": (
        f"f: bnez a0, {{}}; {OPEN}; out: addi sp, sp, 16; bare: ret",
        "out",
        "bare",
    ),
    "call it with `jalr`": (
        f"f: {OPEN}; {SAVE}; la a1, g; jal map; {LOAD}; {CLOSE}; "
        f"map: {OPEN}; {SAVE}; {{}} a1; {LOAD}; {CLOSE}",
        "jr",
        "jalr",
    ),
    "goes back to one caller with a jump": ("f: addi a0, a0, 1; {}", "j back", "ret"),
}


def advice(code, **options):
    report = callframe.check(text="\n".join(code.split("; ")) + "\n", **options)
    assert report.findings or report.passed
    return " ".join(f"{each.message} {each.remedy}" for each in report.findings)


@pytest.mark.parametrize("words", SLIPS)
def test_a_slip_in_a_function(words):
    code, wrong, right = SLIPS[words]
    assert words in advice(f"{MAIN}; {code.format(wrong)}; {G}", simulator="rars")
    assert not advice(f"{MAIN}; {code.format(right)}; {G}", simulator="rars")


@pytest.mark.parametrize("words", SLIPS)
def test_a_run_names_the_slip_too(words):
    code, wrong, right = SLIPS[words]
    broken, mended = (
        callframe.run(text=f"{MAIN}; {code.format(each)}; {G}\n".replace("; ", "\n"), simulator="rars")
        for each in (wrong, right)
    )
    assert words in " ".join([broken.message, *(each.remedy for each in broken.findings)])
    assert mended.passed


def test_a_register_that_only_later_turns_read_is_no_fault():
    loop = (
        "li t1, 0; more: beqz t1, first; add t0, t0, a0; first: mv t0, a0; addi t1, t1, 1; blt t1, a0, more"
    )
    assert not advice(f"{MAIN}; f: {loop}; ret", simulator="rars", ignore=["slip"])


def test_a_slot_that_nothing_stores_to():
    code = f"{MAIN}; f: {OPEN}; {SAVE}; {{}}; jal g; lw t0, 8(sp); add a0, a0, t0; {LOAD}; {CLOSE}; {G}"
    assert "sp+8 is loaded, but nothing stores" in advice(code.format("nop"), simulator="rars")
    assert not advice(code.format("sw a0, 8(sp)"), simulator="rars")
    assert not advice(code.format("addi a2, sp, 8"), simulator="rars")


def test_a_lost_argument_of_a_recursive_call():
    code = f"f: beq a0, a2, out; {OPEN}; {SAVE}; jal g; {{}}; jal f; {LOAD}; addi sp, sp, 16; out: ret; {G}"
    assert "a2 is used after the call to g" in advice(code.format("nop"), simulator="rars")
    assert not advice(code.format("li a2, 8"), simulator="rars")


def test_venus_takes_its_exit_from_the_first_argument_whatever_else_is_set():
    assert not advice(
        "main: li a7, 1; jal f; li a7, 1; li a0, 10; ecall; f: ret", simulator="venus", ignore=["slip"]
    )


def test_nasm_is_told_of_extern():
    with pytest.raises(callframe.CallframeError, match="declare it with `extern puts`"):
        callframe.check(text="section .text\nglobal f\nf: jmp puts\n", language="nasm", abi="sysv64")


def test_an_argument_that_main_never_sets():
    code = "main: {}; jal f; li a7, 10; ecall; f: nop; more: addi a2, a2, -1; bnez a2, more; ret"
    assert "f takes an argument in a2" in advice(code.format("nop"), simulator="rars")
    assert not advice(code.format("li a2, 3"), simulator="rars")


@pytest.mark.parametrize("operands", ["a1", "ra, a1"])
def test_a_register_is_no_label(operands):
    with pytest.raises(callframe.CallframeError, match="a1 is a register; use jalr"):
        advice(f"f: jal {operands}; ret", simulator="venus")


def test_only_the_program_may_run_past_the_end():
    assert "f has no return" in advice(f"{MAIN}; f: addi a0, a0, 1", simulator="rars")
    assert not advice("main: li a0, 1; li a7, 1; ecall", simulator="rars")


def test_a_function_above_main_runs_first_unless_main_is_global():
    assert "starts in f, which is above main" in advice(f"f: ret; {MAIN}", simulator="rars")
    assert not advice(f".globl main; f: ret; {MAIN}", simulator="rars")


def test_reversed_operands_in_the_prologue():
    assert "swap the operands" in advice(X86.format("mov %rbp, %rsp"), abi="sysv64")
    assert not advice(X86.format("mov %rsp, %rbp"), abi="sysv64")


def test_a_process_cannot_return_from_its_entry_in_a_course_either():
    assert "has no caller" in advice(".globl _start; _start: ret", abi="sysv64", profile="course")
