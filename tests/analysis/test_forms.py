"""A fault gets the same verdict in source, object, library, executable and stripped file."""

import pytest

import callframe
from tests.analysis.tools import build, code_symbols, stripped

KEEPS_RBX = "push rbx; mov rbx, rdi; {}; call helper; mov rax, [rbx]; pop rbx; ret".format
COUNTS_IN_RDX = "push rax; mov edx, 7; 1: mov edi, 65; call {}; dec edx; jnz 1b; pop rcx; ret".format
CALLS = "push rbx; call {}; {}; pop rbx; ret".format
STALE, LOST, ASTRAY, RIGHT = {"stale-register"}, {"callee-saved"}, {"stack-balance"}, set()

# The subject, its local helper, and the errors that the two must have between them.
CASES = {
    "a given value is stored after a call": (CALLS("rand@PLT", "mov [rax], rsi"), "ret", STALE),
    "rdx across the C library": (COUNTS_IN_RDX("putchar@PLT"), "ret", STALE),
    "a pair from the C library": (CALLS("ldiv@PLT", "add rax, rdx"), "ret", RIGHT),
    "rax after a void function": (CALLS("free@PLT", "mov eax, [rax]"), "ret", STALE),
    "rdx across a division": (COUNTS_IN_RDX("helper"), "mov eax, edi; cdq; idiv edi; ret", STALE),
    "rdx across a wrapper": (COUNTS_IN_RDX("helper"), CALLS("putchar@PLT", "nop"), STALE),
    "rdx across a helper that leaves it": (COUNTS_IN_RDX("helper"), "ret", RIGHT),
    "a pair from a helper": (CALLS("helper", "add rax, rdx"), "mov rax, rdi; lea rdx, [rsi+1]; ret", RIGHT),
    "a helper restores the wrong one": (CALLS("helper", "nop"), "push rbx; mov ebx, edi; pop rcx; ret", LOST),
    "a helper need not save": (CALLS("helper", "nop"), "mov ebx, edi; lea eax, [rbx+1]; ret", RIGHT),
    "a helper spills its input": (
        KEEPS_RBX("nop"),
        "mov [rsp-8], rbx; mov rbx, [rbx]; mov rax, [rsp-8]; mov [rax], rbx; ret",
        RIGHT,
    ),
    "a helper destroys a kept value": (KEEPS_RBX("nop"), "mov ebx, 1; ret", LOST),
    "one that was used before": (KEEPS_RBX("mov esi, [rbx]"), "mov ebx, esi; mov [rdi], ebx; ret", LOST),
    "a helper moves a pointer on": (KEEPS_RBX("nop"), "add rbx, 8; ret", RIGHT),
    "a helper's result is in rbx": (CALLS("helper", "mov eax, ebx"), "lea ebx, [rdi+1]; ret", RIGHT),
    "a leak before a helper that returns": (
        "push rbx; test esi, esi; je 1f; sub rsp, 16; call helper; 1: pop rbx; ret",
        CALLS("rand@PLT", "nop"),
        ASTRAY,
    ),
    "an epilogue runs on into itself": ("push rbx; jz 2f; 1: pop rbx; 2: inc eax; jmp 1b", "ret", ASTRAY),
    "rcx across a system call": (
        "xor ecx, ecx; 1: syscall; inc ecx; cmp ecx, edi; jne 1b; ret",
        "ret",
        STALE,
    ),
    "a result is set before a void call": (
        "push rbx; mov eax, 42; call free@PLT; pop rbx; ret",
        "ret",
        STALE,
    ),
    "a helper keeps half": (KEEPS_RBX("nop"), "mov r8d, ebx; mov ebx, 5; mov ebx, r8d; ret", LOST),
    "a fault after a breakpoint": ("jz 1f; ret; 1: int3; inc ebx; ret", "ret", LOST),
    "an unbalanced stack hides no register": ("push rbx; mov r12d, 1; ret", "ret", ASTRAY | LOST),
    "a described save is read and not restored": (
        CALLS("helper", "nop"),
        ".cfi_startproc; push rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16; add ebx, edi; "
        "add rsp, 8; .cfi_def_cfa_offset 8; ret; .cfi_endproc",
        LOST,
    ),
    "sp is cut to 32 bits": ("sub esp, 24; add esp, 24; ret", "ret", ASTRAY),
}
UNDECIDED = {
    "no return after an epilogue": ("push rbx; call helper; pop rbx", "runs-off"),
    "no return in a leaf": ("lea eax, [rdi+rsi]", "runs-off"),
    "a last call that only sounds fatal": ("push rax; call on_failure@PLT", "may-not-return"),
}


def _function(name, body):
    return f".type {name}, @function\n{name}: {body}\n.size {name}, .-{name}\n"


def forms(tmp_path, subject, helper):
    """The reports of the subject and its helper, in each form."""
    source = tmp_path / "subject.s"
    functions = _function("subject", subject) + _function("main", "ret") + _function("helper", helper)
    source.write_text(f".intel_syntax noprefix\n.globl subject, main\n{functions}")
    library = build("sysv64", tmp_path / "subject.so", "-shared", source)
    program = build("sysv64", tmp_path / "program", "-Wl,--unresolved-symbols=ignore-all", source)
    built = build("sysv64", tmp_path / "subject.o", "-c", source)
    twins = {source: built, stripped("sysv64", library): library}
    for path in (*twins, built, library, program):
        symbols = code_symbols("sysv64", twins.get(path, path))
        found = callframe.check(path, abi="sysv64").functions
        yield [each for each in found if each.address in (symbols["subject"], symbols["helper"])]


@pytest.mark.parametrize("name", CASES)
def test_the_errors_are_the_same_in_every_form(tmp_path, name):
    subject, helper, rules = CASES[name]
    for functions in forms(tmp_path, subject, helper):
        assert {finding.rule for each in functions for finding in each.findings} == rules
        assert [each.reason for each in functions if each.verdict == "undecided"] == []


@pytest.mark.parametrize("name", UNDECIDED)
def test_a_function_that_may_lack_its_return_is_undecided_in_every_form(tmp_path, name):
    subject, kind = UNDECIDED[name]
    assert {functions[0].reason_kind for functions in forms(tmp_path, subject, "ret")} == {kind}


def test_a_global_function_of_an_executable_answers_for_itself(tmp_path):
    source = tmp_path / "program.c"
    source.write_text(r"""
        __asm__(".globl kern\n.type kern, @function\nkern: movl $1, %ebx; ret\n.size kern, .-kern");
        void kern(void);
        __attribute__((noinline)) int wrap(int x) { kern(); return x; }
        int main(int argc, char **argv) { return wrap(argc); }""")
    path = build("sysv64", tmp_path / "program", "-O2", source)
    assert [each.name for each in callframe.check(path).functions if each.verdict != "ok"] == ["kern"]
    # With no symbol left to say that it is global, the loss shows in its caller.
    broken = [each for each in callframe.check(stripped("sysv64", path)).functions if each.verdict != "ok"]
    assert [(each.address, each.verdict) for each in broken] == [
        (code_symbols("sysv64", path)["wrap"], "violation")
    ]


@pytest.mark.parametrize("body", ["CALL; *p = x;", "if (p[1]) CALL; *p = x;"])
def test_an_asm_statement_that_loses_a_value_is_a_fault_in_c(tmp_path, body):
    source = tmp_path / "loses.c"
    call = '__asm__ volatile("sub $136, %%rsp; call other; add $136, %%rsp" ::: "memory")'
    source.write_text(f"void subject(long *p, long x) {{ {body.replace('CALL', call)} }}")
    for path in source, build("sysv64", tmp_path / "loses.so", "-O2", "-shared", source):
        report = callframe.check(path, flags="-O2", functions=["subject"], select=["stale-register"])
        assert {each.subject for each in report.findings} == {"rdi", "rsi"}


@pytest.mark.parametrize(
    ("helper", "rules"), [("addi a1, a1, -1", ["stale-register"]), ("rem a1, a0, a1", [])]
)
def test_in_a_course_a_callee_may_use_up_its_second_argument(helper, rules):
    text = f"main: li a1, 5; jal helper; mv a0, a1; li a7, 10; ecall\nhelper: {helper}; ret\n"
    report = callframe.check(text=text.replace("; ", "\n"), abi="ilp32", profile="course")
    assert [each.rule for each in report.findings] == rules


def test_a_constant_is_no_result_on_risc_v_either():
    text = """.globl f
        f: addi sp, sp, -16; sd ra, 8(sp); sd s1, 0(sp); mv s1, a0; ld a0, 0(s1); call helper
        sd a0, 0(s1); ld s1, 0(sp); ld ra, 8(sp); addi sp, sp, 16; ret
        helper: li s1, 7; ret"""
    assert [each.rule for each in callframe.check(text=text, abi="lp64d").findings] == ["callee-saved"]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-fno-pic"]])
def test_a_non_local_goto_is_undecided(tmp_path, flags):
    source = tmp_path / "nested.c"
    source.write_text("""
        void each(void (*)(int));
        int outer(int limit) {
            __label__ out;
            void inner(int x) { if (x > limit) goto out; }
            each(inner);
            return 1;
        out: return 0;
        }""")
    report = callframe.check(build("sysv32", tmp_path / "nested.o", "-c", *flags, source))
    found = {each.name.partition(".")[0]: each.verdict for each in report.functions}
    assert (found["outer"], found["inner"]) == ("ok", "undecided")
