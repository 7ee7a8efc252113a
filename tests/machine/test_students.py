"""Students' mistakes, with no header. Each is marked on the line that `run` must blame."""

import pytest

import callframe
from tests.machine.test_live_checks import checked

EXIT = "li a7, 1; ecall; li a7, 10; ecall"
MAIN = f"main: li a0, 5; jal f; {EXIT}"
OPEN, CLOSE = "addi sp, sp, -16; sw ra, 12(sp)", "lw ra, 12(sp); addi sp, sp, 16; ret"
DOUBLE = "g: add a0, a0, a0; ret"
# The code, and words that the finding must have.
MISTAKES = {
    "a store past the frame": (
        f"{MAIN}; f: addi sp, sp, -16; sw a0, 16(sp) # callers-frame; addi sp, sp, 16; ret",
        "lands above the frame",
    ),
    "a store past the frame, by the frame pointer": (
        f"{MAIN}; f: addi sp, sp, -16; sw s0, 0(sp); addi s0, sp, 16; sw a0, 0(s0) # callers-frame; "
        "lw s0, 0(sp); addi sp, sp, 16; ret",
        "lands above the frame",
    ),
    "sp moved up": (
        f"{MAIN}; f: addi sp, sp, 16 # callers-frame; sw a0, 0(sp); addi sp, sp, -16; ret",
        "rises 16 bytes",
    ),
    "sp moved up in main": (f"main: addi sp, sp, 16 # callers-frame; li a0, 1; {EXIT}", "rises 16 bytes"),
    "a temporary as an argument": (
        f"main: li t0, 5; jal f; {EXIT}; f: addi a0, t0, 1 # unset-register; ret",
        "t0 is read before it is set, and carries no argument; t0 holds 5",
    ),
    "a saved register as a sum": (
        f"{MAIN}; f: {OPEN}; sw s0, 8(sp); add s0, s0, a0 # unset-register; mv a0, s0; lw s0, 8(sp); {CLOSE}",
        "s0 is read before it is set",
    ),
    "a copy of an unset register": (
        f"{MAIN}; f: mv t1, t0; add a0, a0, t1 # unset-register; ret",
        "t0 is read before it is set",
    ),
    "a1 for a0": (f"main: li a1, 5; jal g # slip; {EXIT}; {DOUBLE}", "put the argument in a0"),
    "a1 for a pointer in a0": (
        f".data; n: .word 3; .text; main: la a1, n; jal f # slip; {EXIT}; f: lw a0, 0(a0); ret",
        "put the argument in a0",
    ),
    "no ret": (
        f"main: li a0, 5; jal f; jal g; {EXIT}; f: addi a0, a0, 1 # control-flow; {DOUBLE}",
        "f has no return here, and falls into g",
    ),
    "no ret after a loop": (
        f"main: li a0, 5; jal f; jal g; {EXIT}; f: nop; more: addi a0, a0, -1; bnez a0, more # control-flow; "
        + DOUBLE,
        "falls into g",
    ),
    "no exit": (f"main: li a0, 5; jal g; li a7, 1; ecall # control-flow; {DOUBLE}", "main has no exit"),
    "no exit after a call": (
        f"main: li a7, 1; ecall; li a0, 5; jal g # control-flow; {DOUBLE}",
        "main has no exit",
    ),
    "j for jal": (f"{MAIN}; f: {OPEN}; j g # control-flow; addi a0, a0, 1; {CLOSE}; {DOUBLE}", "`jal g`"),
    "j for jal, with no frame": (f"{MAIN}; f: j g # control-flow; addi a0, a0, 1; ret; {DOUBLE}", "`jal g`"),
    "jal for j": (
        f"{MAIN}; f: li t0, 0; loop: beqz a0, done; add t0, t0, a0; addi a0, a0, -1; "
        "jal loop # control-flow; done: mv a0, t0; ret",
        "`j loop`",
    ),
    "a1 after a call": (
        f"{MAIN}; f: {OPEN}; li a1, 7; jal g # stale-register; add a0, a0, a1; {CLOSE}; {DOUBLE}",
        "a1 is used after the call to g",
    ),
    "a copy of a lost register": (
        f"{MAIN}; f: {OPEN}; li t0, 7; jal g # stale-register; mv t1, t0; mv t2, t1; beqz a0, on; nop; "
        f"on: add a0, a0, t2; {CLOSE}; {DOUBLE}",
        "t0 is used after the call to g",
    ),
    "ra from another slot": (
        f"{MAIN}; f: {OPEN}; jal g; lw ra, 8(sp) # return-address; addi sp, sp, 16; ret; {DOUBLE}",
        "ra is saved at 12(sp), but loaded from 8(sp)",
    ),
    "s0 from another slot": (
        f"{MAIN}; f: {OPEN}; sw s0, 8(sp); li s0, 1 # callee-saved; lw s0, 12(sp); {CLOSE}",
        "saved at 8(sp), but loaded from 12(sp)",
    ),
    "ra never reloaded": (
        f"{MAIN}; f: {OPEN}; jal g # return-address; addi sp, sp, 16; ret; {DOUBLE}",
        "ra is saved, but not loaded back",
    ),
    "s0 never reloaded": (
        f"{MAIN}; f: {OPEN}; sw s0, 8(sp); li s0, 1 # callee-saved; {CLOSE}",
        "it is saved, but not restored",
    ),
}
# Each prints 10.
RIGHT = {
    "a dead copy of a lost register": f"main: li a0, 8; jal f; jal f; {EXIT}; "
    "f: mv t0, a2; addi a0, a0, 1; ret",
    "a copy that only another path uses": (
        f"main: li a0, 8; jal f; jal f; {EXIT}; f: mv t0, a2; bgez a0, on; add a0, a0, t0; "
        "on: addi a0, a0, 1; ret"
    ),
    "a dead copy of an unset register": f"{MAIN}; f: mv t1, t0; add a0, a0, a0; ret",
    "a tail call": f"{MAIN}; f: j g; {DOUBLE}",
    "a tail call and a needless return": f"{MAIN}; f: j g; ret; {DOUBLE}",
    "a label after a call": f"main: li a0, 5; jal g; done: {EXIT}; {DOUBLE}",
    "two results": f"{MAIN}; f: {OPEN}; jal h; add a0, a0, a1; {CLOSE}; h: mv a1, a0; ret",
    "a stack argument that is changed": (
        f"main: addi sp, sp, -16; li t0, 5; sw t0, 0(sp); jal f; {EXIT}; "
        "f: lw a0, 0(sp); add a0, a0, a0; sw a0, 0(sp); ret"
    ),
    "an array of the caller's, through s0": (
        f"main: addi sp, sp, -16; mv a0, sp; jal f; lw a0, 0(sp); {EXIT}; "
        f"f: {OPEN}; sw s0, 8(sp); mv s0, a0; jal h; sw a0, 0(s0); lw s0, 8(sp); {CLOSE}; h: li a0, 10; ret"
    ),
    "recursion that ends at a label": (
        f"{MAIN}; f: {OPEN}; addi a0, a0, 1; li t0, 10; beq a0, t0, out; jal f; out: {CLOSE}"
    ),
}


def lines(code):
    return "\n".join(map(str.strip, code.split(";"))) + "\n"


@pytest.mark.parametrize("name", MISTAKES)
def test_the_advice_names_the_mistake_as_check_does(name):
    code, words = MISTAKES[name]
    text = lines(code)
    [(line, rule)] = [(n, each.split("# ")[1]) for n, each in enumerate(text.split("\n"), 1) if "# " in each]
    run = callframe.run(text=text, abi="ilp32", profile="course")
    assert [(each.rule, each.line) for each in run.findings] == [(rule, line)], run.message
    [finding] = run.findings
    assert words in f"{finding.message} {finding.remedy}"
    static = next(each for each in checked(text, abi="ilp32", profile="course") if each.rule == rule)
    assert finding.message.startswith(static.message)
    assert finding.remedy == static.remedy
    ignored = callframe.run(text=text, abi="ilp32", profile="course", ignore=rule, max_steps=500)
    assert rule not in [each.rule for each in ignored.findings]


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_program_passes(name):
    run = callframe.run(text=lines(RIGHT[name]), abi="ilp32", profile="course")
    assert (run.outcome, run.stdout, run.findings) == ("exited", "10", ())


def test_a_mistake_on_a_path_that_is_not_taken_is_left_to_check():
    text = lines(f"{MAIN}; f: bgez a0, on; add a0, a0, t0; on: add a0, a0, a0; ret")
    assert callframe.run(text=text, abi="ilp32").findings == ()
    assert {each.rule for each in checked(text, abi="ilp32")} == {"unset-register"}


@pytest.mark.parametrize(
    ("main", "found"),
    [
        (f"li a0, 5; jal g; {EXIT}", []),
        (f"li a1, 5; jal g; {EXIT}", ["g takes an argument in a0, which is not set, and does not read a1"]),
        ("li a0, 5; jal g; li a7, 1; ecall", ["main has no exit here, and falls into g"]),
    ],
)
def test_a_program_in_two_files(main, found, tmp_path):
    (tmp_path / "main.s").write_text(lines(f".globl main; main: {main}"))
    (tmp_path / "g.s").write_text(lines(f".globl g; {DOUBLE}"))
    run = callframe.run([tmp_path / "main.s", tmp_path / "g.s"], abi="ilp32", profile="course")
    assert [each.message for each in run.findings] == found


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        ("f: lea eax, [rbx+1]; ret", "unset-register"),
        ("f: push rax; call g; pop rcx; .p2align 4; g: mov eax, 1; ret", "control-flow"),
        ("f: jmp g; inc eax; ret; g: mov eax, 1; ret", "control-flow"),
        ("f: mov [rsp+8], rdi; ret", "callers-frame"),
    ],
)
def test_only_an_exercise_is_held_to_this(code, rule):
    text = lines(f".intel_syntax noprefix; .globl f; {code}")
    run = callframe.run(text=text, call="f(1)", abi="sysv64", profile="course")
    assert [each.rule for each in run.findings] == [rule]
    assert callframe.run(text=text, call="f(1)", abi="sysv64").findings == ()
