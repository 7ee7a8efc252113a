"""Each fault is marked on the line that causes it. `check` must say the same of it, in the same words."""

import re

import pytest

import callframe


def program(code):
    """Statements are parted by `;`. `f` and `g` are exported, and other labels are not."""
    labels = [name for name in ("f", "g") if re.search(rf"\b{name}:", code)]
    return "\n".join([f".globl {', '.join(labels)}", *map(str.strip, code.split(";"))]) + "\n"


def intel(code):
    return f".intel_syntax noprefix; {code}"


OPEN, CLOSE = "addi sp, sp, -16; sd ra, 8(sp)", "ld ra, 8(sp); addi sp, sp, 16; ret"
FAULTS = {
    "never saved": ("lp64d", "f: li s1, 7 # callee-saved; ret"),
    "float never saved": ("lp64d", "f: fcvt.d.l fs2, a0 # callee-saved; ret"),
    "not restored": ("sysv64", intel("f: push rbx; mov ebx, 1 # callee-saved; pop rax; ret")),
    "swapped": ("sysv32", intel("f: push ebx; push esi; pop ebx # callee-saved; pop esi; ret")),
    "half restored": (
        "lp64",
        "f: addi sp, sp, -16; sw s0, 0(sp); li s0, 1 # callee-saved; lw s0, 0(sp); addi sp, sp, 16; ret",
    ),
    "windows vector": ("win64", intel("f: xorps xmm6, xmm6 # callee-saved; ret")),
    "half a vector": (
        "win64",
        intel("f: movq rax, xmm7; pxor xmm7, xmm7 # callee-saved; movq xmm7, rax; ret"),
    ),
    "by a local helper": ("lp64", f"f: {OPEN}; jal helper # callee-saved; {CLOSE}; helper: li s2, 1; ret"),
    "at a tail call": ("lp64", "f: li s0, 1 # callee-saved; tail g; g: ret"),
    "lost ra": ("ilp32", "f: jal g # return-address; ret; g: ret"),
    "lost ra at a tail call": ("ilp32", "f: call rand # return-address; tail rand"),
    "smashed ra": ("lp64", f"f: {OPEN}; sd a0, 8(sp) # return-address; {CLOSE}"),
    "smashed": ("sysv64", intel("f: sub rsp, 8; mov [rsp+8], rdi # return-address; add rsp, 8; ret")),
    "push with no pop": ("sysv64", intel("f: push rbx; ret # stack-balance")),
    "frame not freed": ("ilp32", "f: addi sp, sp, -32; addi sp, sp, 16; ret # stack-balance"),
    "pops arguments": ("sysv64", intel("f: ret 8 # stack-balance")),
    "misaligned call": ("sysv64", intel("f: call rand # stack-alignment; ret")),
    "misaligned call of an undefined function": ("sysv64", intel("f: call absent # stack-alignment; ret")),
    "misaligned by a caller": (
        "sysv64",
        intel("f: call g # stack-alignment; ret; g: push rax; call rand; pop rcx; ret"),
    ),
    "misaligned vector": (
        "sysv64",
        intel("f: sub rsp, 16; movaps [rsp], xmm0 # stack-alignment; add rsp, 16; ret"),
    ),
    "misaligned body": ("ilp32", "f: addi sp, sp, -4 # stack-alignment; addi sp, sp, 4; ret"),
    "below sp": ("ilp32", "f: nop; sw a0, -4(sp) # below-stack; lw a0, -4(sp); ret"),
    "below by ebp": (
        "win32",
        intel("f: push ebp; mov ebp, esp; mov [ebp-4], eax # below-stack; pop ebp; ret"),
    ),
    "past the red zone": ("sysv64", intel("f: mov [rsp-136], rdi # below-stack; mov rax, [rsp-136]; ret")),
    "red zone across a call": (
        "sysv64",
        intel(
            "f: push rbp; mov rbp, rsp; mov [rbp-24], rdi; call rand # below-stack; "
            "mov rax, [rbp-24]; pop rbp; ret"
        ),
    ),
    "no shadow space": ("win64", intel("f: sub rsp, 8; call rand # shadow-space; add rsp, 8; ret")),
    "data in shadow space": (
        "win64",
        intel(
            "f: sub rsp, 40; mov [rsp+16], rcx; call rand # shadow-space; mov rax, [rsp+16]; add rsp, 40; ret"
        ),
    ),
    "lost temporary": ("lp64", f"f: {OPEN}; li t0, 5; call rand # stale-register; add a0, a0, t0; {CLOSE}"),
    "lost to an export": (
        "lp64",
        f"f: {OPEN}; li t0, 5; jal g # stale-register; add a0, a0, t0; {CLOSE}; g: li t0, 9; ret",
    ),
    "lost to a helper": (
        "lp64",
        f"f: {OPEN}; li t0, 5; jal helper # stale-register; add a0, a0, t0; {CLOSE}; helper: li t0, 9; ret",
    ),
    "lost argument": (
        "lp64",
        f"f: {OPEN}; li a2, 5; call rand # stale-register; jal g; {CLOSE}; g: add a0, a0, a2; ret",
    ),
    "unprobed": ("win64", intel("f: sub rsp, 8232 # stack-probe; call rand; add rsp, 8232; ret")),
    "backward": ("sysv64", intel("f: std # direction-flag; ret")),
    "gp": ("ilp32", "f: li gp, 1 # reserved-register; ret"),
    "mmx": ("sysv64", intel("f: movd mm0, edi # mmx-state; ret")),
}
INNOCENT = {
    "helper with a private result": (
        "lp64",
        f"f: {OPEN}; jal helper; mv a0, t3; {CLOSE}; helper: li t3, 7; ret",
    ),
    "helper that leaves t0 alone": (
        "lp64",
        f"f: {OPEN}; li t0, 7; jal h; mv a0, t0; {CLOSE}; h: li a0, 1; ret",
    ),
    "saved around a helper": (
        "lp64",
        f"f: {OPEN}; sd s1, 0(sp); jal h; mv a0, s1; ld s1, 0(sp); {CLOSE}; h: li s1, 7; ret",
    ),
    "changed and changed back": ("ilp32", "f: addi s0, s0, 4; li a0, 7; addi s0, s0, -4; ret"),
    "linked through t0": ("ilp32", "f: jal t0, h; ret; h: li a0, 7; jr t0"),
    "unaligned call of a leaf": ("sysv64", intel("f: call g; ret; g: mov eax, 7; ret")),
    "padding push": (
        "sysv64",
        intel("f: push rax; call rand; pop rcx; push rdi; call rand; pop rcx; mov eax, 7; ret"),
    ),
    "red zone": ("sysv64", intel("f: mov qword ptr [rsp-128], 7; mov rax, [rsp-128]; ret")),
    "own address": ("sysv32", intel("f: call .Lhere; .Lhere: pop ecx; mov eax, 7; ret")),
    "return by a jump": ("sysv64", intel("f: mov eax, 7; pop rcx; jmp rcx")),
    "saves in its homes": (
        "win64",
        intel("f: mov [rsp+8], rbx; mov ebx, 7; mov eax, ebx; mov rbx, [rsp+8]; ret"),
    ),
    "probed": (
        "win64",
        intel("f: mov eax, 20008; call __chkstk; sub rsp, rax; call rand; add rsp, 20008; mov eax, 7; ret"),
    ),
    "backward and forward": ("sysv32", intel("f: std; cld; mov eax, 7; ret")),
    "rbp as a pointer to data": (
        "sysv64",
        intel(".data; n: .quad 7; .text; f: push rbp; lea rbp, [rip+n]; mov rax, [rbp]; pop rbp; ret"),
    ),
}


def checked(text, **options):
    return [
        each
        for function in callframe.check(text=text, **options).files[0].functions
        for each in function.findings
    ]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_at_its_cause_in_the_words_of_check(name):
    abi, code = FAULTS[name]
    text = program(code)
    [(line, rule)] = [(n, each.split("# ")[1]) for n, each in enumerate(text.split("\n"), 1) if "# " in each]
    run = callframe.run(text=text, call="f(3)", abi=abi)
    [finding] = run.findings
    assert (finding.rule, finding.line) == (rule, line)
    assert run.outcome == ("violation" if finding.severity == "error" else "returned")
    static = next(each for each in checked(text, abi=abi) if each.rule == rule)
    assert finding.message.startswith(static.message)
    assert (finding.severity, finding.remedy) == (static.severity, static.remedy)


@pytest.mark.parametrize("name", INNOCENT)
def test_a_look_alike_passes(name):
    abi, code = INNOCENT[name]
    run = callframe.run(text=program(code), call="f()", abi=abi)
    assert (run.outcome, run.value, run.findings) == ("returned", 7, ())


@pytest.mark.parametrize(("count", "outcome", "output"), [(0, "violation", ""), (1, "returned", "2.5")])
def test_printf_needs_the_count_of_vector_registers(count, outcome, output):
    call = f"lea rdi, [rip+s]; mov eax, {count}; call printf"
    code = f'.data; s: .asciz "%g"; .text; f: push rax; {call}; pop rcx; ret'
    run = callframe.run(text=program(intel(code)), call="f(2.5)")
    assert (run.outcome, run.stdout) == (outcome, output)
    assert [each.rule for each in run.findings] == ["variadic-call"] * (count == 0)


@pytest.mark.parametrize(
    "name", ["helper that leaves t0 alone", "saved around a helper", "unaligned call of a leaf"]
)
def test_the_course_profile_has_no_leniency(name):
    abi, code = INNOCENT[name]
    run = callframe.run(text=program(code), call="f()", abi=abi, profile="course")
    assert run.outcome == "violation"
    assert run.findings[0].rule in {each.rule for each in checked(program(code), abi=abi, profile="course")}


def test_a_finding_has_the_actual_values():
    code = f"f: {OPEN}; sd s1, 0(sp); li s1, 41; jal g; ld s1, 0(sp); {CLOSE}; g: addi s1, s1, 1; ret"
    run = callframe.run(text=program(code), call="f()", abi="lp64")
    assert "s1 was 41 and is now 42" in run.message
    assert run.finding_functions == ("g",)
    assert [entry.function for entry in run.backtrace] == ["g", "f"]


def test_a_register_that_is_right_by_chance_is_still_not_preserved():
    run = callframe.run(text="main: jal f\n li a7, 10\n ecall\nf: li s0, 0\n ret\n")
    assert (run.outcome, run.findings[0].rule, run.findings[0].line) == ("violation", "callee-saved", 4)


def test_an_address_taken_function_owes_the_convention():
    code = f"f: {OPEN}; sd s1, 0(sp); lla a0, h; jalr a0; ld s1, 0(sp); {CLOSE}; h: li s1, 7; ret"
    assert callframe.run(text=program(code), call="f()", abi="lp64").finding_functions == ("h",)


@pytest.mark.parametrize("abi", ["sysv64", "win32", "ilp32"])
def test_an_overrun_in_the_runtime_is_traced_to_its_call(abi):
    text = "#include <string.h>\nvoid greet(const char *name) {\nchar line[8];\nstrcpy(line, name);\n}\n"
    run = callframe.run(text=text, call=f'greet("{"A" * 90}")', abi=abi, language="c", flags="-O0")
    [finding] = run.findings
    assert (finding.rule, finding.line) == ("return-address", 4)
    assert "0x4141414" in finding.message
    assert "strcpy overwrites" in finding.steps[0].label


def test_the_runtime_scrambles_what_a_callee_may():
    abi, code = FAULTS["lost temporary"]
    run = callframe.run(
        text=program(code.replace("add a0, a0, t0", "mv a0, t0")), call="f()", abi=abi, ignore="all"
    )
    assert run.outcome == "returned"
    assert run.value != 5


def test_without_checks_a_lost_ra_loops():
    run = callframe.run("examples/run/forgotten_ra.s", "quadruple(1)", ignore="return-address", max_steps=500)
    assert (run.outcome, run.instructions) == ("step-limit", 500)
