"""The live checks of floating-point state, frames, prototypes and landing pads, each beside a look-alike."""

import re

import pytest

import callframe
from callframe.machine.checks.monitor import LIVE_RULES
from tests.machine import test_live_checks, test_students
from tests.machine.test_live_checks import CLOSE, OPEN, checked, intel, program

CHOP = "push rax; stmxcsr [rsp]; mov eax, [rsp]; or eax, 0x6000; mov [rsp+4], eax"
IBT = '.section .note.gnu.property, "a", @note; .p2align 3; .long 4, 16, 5, 0x554e47, 0xc0000002, 4, 1, 0'
ZICFILP = '.section .note.gnu.property, "a", @note; .long 4, 16, 5, 0x554e47, 0xc0000000, 4, 1, 0'
TRIPLE = "struct triple { long a, b, c; }; struct triple g(void); int f(void);"
FORMAT = '.data; s: .asciz "%g"; .text'
# The ABI, the code, and a header.
FAULTS = {
    "mxcsr": ("sysv64", f"f: {CHOP}; ldmxcsr [rsp+4] # float-control; cvtss2si eax, xmm0; pop rcx; ret"),
    "mxcsr at a tail call": (
        "sysv64",
        f"f: {CHOP}; ldmxcsr [rsp+4] # float-control; cvtss2si eax, xmm0; pop rcx; jmp rand",
    ),
    "x87 control word": (
        "sysv32",
        "f: push 0xf7f; fldcw [esp] # float-control; fld1; fistp dword ptr [esp]; pop eax; ret",
    ),
    "frm": ("lp64d", "f: fsrmi 1 # float-control; fcvt.l.d a0, fa0; ret"),
    "x87 at a call": ("sysv64", "f: push rax; fld1; call rand # x87-stack; fstp st(0); pop rcx; ret"),
    "x87 at a return": ("sysv32", "f: fld1; fld1; ret # x87-stack"),
    "x87 under an int": ("sysv32", "f: fld1; ret # x87-stack", "int f(void);"),
    "x87 result missing": ("sysv32", "f: fld1; fstp st(0); ret # x87-stack", "double f(void);"),
    "red zone": ("sysv64", "f: mov qword ptr [rsp-8], 7; pushfq # red-zone; pop rdx; mov rax, [rsp-8]; ret"),
    "red zone by rbp": (
        "sysv64",
        "f: push rbp; mov rbp, rsp; mov dword ptr [rbp-4], 7; push 1 # red-zone; "
        "mov eax, [rbp-4]; leave; ret",
    ),
    "save above": (
        "lp64",
        "f: addi sp, sp, -16; sd s0, 16(sp) # callers-frame; li s0, 1; ld s0, 16(sp); addi sp, sp, 16; ret",
    ),
    "save above the homes": (
        "win64",
        "f: mov [rsp+40], rbx # callers-frame; mov ebx, 1; mov rbx, [rsp+40]; ret",
    ),
    "sp rises": ("ilp32", "f: addi sp, sp, 16 # callers-frame; addi sp, sp, -16; ret"),
    "sp rises over the return address": ("sysv64", "f: add rsp, 8 # callers-frame; sub rsp, 8; ret"),
    "memset over a save": (
        "sysv64",
        "f: push rbx; sub rsp, 32; mov ebx, 1; mov rdi, rsp; mov edx, 40; xor esi, esi; "
        "call memset # frame-overrun; add rsp, 32; pop rbx; ret",
    ),
    "memset over ra": (
        "lp64",
        f"f: {OPEN}; mv a0, sp; li a1, 0; li a2, 9; call memset # frame-overrun; {CLOSE}",
    ),
    "bzero over the return address": (
        "sysv32",
        "f: sub esp, 20; mov eax, esp; push 24; push eax; call bzero # frame-overrun; add esp, 28; ret",
    ),
    "partly set": (
        "sysv64",
        "f: push rbx; mov ecx, 0; call rand # stale-register; test eax, eax; setne cl; "
        "mov eax, ecx; pop rbx; ret",
    ),
    "lost and pushed": (
        "sysv32",
        "f: sub esp, 12; mov ecx, 65; call rand # stale-register; sub esp, 12; push ecx; "
        "call g; add esp, 28; "
        "ret; g: mov eax, [esp+4]; ret",
        "int g(int);",
    ),
    "result pointer": (
        "sysv64",
        "f: sub rsp, 24; mov rdi, rsp; call g; add rsp, 24; ret; g: mov qword ptr [rdi], 1; "
        "ret # result-pointer",
        TRIPLE,
    ),
    "result pointer on the stack": (
        "sysv32",
        "f: mov eax, [esp+4]; mov dword ptr [eax], 1; add eax, 4; ret 4 # result-pointer",
        "struct triple { long a, b, c; }; struct triple f(void);",
    ),
    "unextended result": (
        "lp64",
        ".data; n: .word -1; .text; f: lla a0, n; lwu a0, 0(a0) # integer-extension; ret",
        "unsigned f(void);",
    ),
    "unextended argument": (
        "lp64",
        f".data; n: .word -1; .text; f: {OPEN}; lla a0, n; lwu a0, 0(a0) # integer-extension; "
        f"call g; {CLOSE}; g: ret",
        "void g(unsigned);",
    ),
    "al too small": (
        "sysv64",
        f"{FORMAT}; f: push rax; lea rdi, [rip+s]; cvtsi2sd xmm0, esi; xor eax, eax; "
        "call printf # variadic-call; pop rcx; ret",
    ),
    "al too small for a function of its own": (
        "sysv64",
        "f: push rax; mov edi, 1; cvtsi2sd xmm0, edi; xor eax, eax; call g # variadic-call; pop rcx; ret; "
        "g: test al, al; ret",
        "int g(int, ...);",
    ),
    "no endbr": ("sysv64", f"f: endbr64; lea rax, [rip+.L1]; jmp rax; .L1: ret # landing-pad; {IBT}"),
    "no lpad": (
        "lp64",
        f".p2align 2; f: auipc zero, 0; lla a1, .L1; jr a1; .L1: ret # landing-pad; {ZICFILP}",
    ),
}
INNOCENT = {
    "mxcsr put back": (
        "sysv64",
        f"f: {CHOP}; ldmxcsr [rsp+4]; cvtss2si eax, xmm0; ldmxcsr [rsp]; pop rcx; mov eax, 7; ret",
    ),
    "only a setter": ("lp64d", "f: fcvt.l.d a0, fa0; fsrmi 1; li a0, 7; ret"),
    "set by a callee, and put back": (
        "lp64d",
        f"f: {OPEN}; frrm a1; sd a1, 0(sp); call g; ld a1, 0(sp); fsrm a1; fcvt.l.d a0, fa0; "
        f"li a0, 7; {CLOSE}; "
        "g: fsrmi 1; ret",
    ),
    "put back by a tail call": (
        "lp64d",
        "f: fsrmi a0, 1; fcvt.l.d a1, fa0; tail g; g: fsrm a0; li a0, 7; ret",
    ),
    "a long double": ("sysv64", "f: push rax; call g; fstp st(0); pop rcx; mov eax, 7; ret; g: fld1; ret"),
    "a helper that takes st0": ("sysv32", "f: fld1; call h; mov eax, 7; ret; h: fstp st(0); ret"),
    "emms": ("sysv32", "f: fld1; fstp st(0); movd mm0, eax; emms; mov eax, 7; ret", "int f(void);"),
    "a dead slot": ("sysv64", "f: mov [rsp-8], rdi; push 7; pop rax; ret"),
    "a slot that is set again": (
        "sysv64",
        "f: mov [rsp-8], rdi; push 1; pop rax; mov qword ptr [rsp-8], 7; mov rax, [rsp-8]; ret",
    ),
    "a save in an argument's slot": (
        "sysv32",
        "f: push eax; call g; pop ecx; mov eax, 7; ret; "
        "g: mov eax, [esp+4]; mov [esp+4], ebx; mov ebx, eax; mov ebx, [esp+4]; ret",
    ),
    "the return address held in a register": ("sysv64", "f: pop rcx; mov eax, 7; push rcx; ret"),
    "memset up to the save": (
        "lp64",
        f"f: {OPEN}; mv a0, sp; li a1, 0; li a2, 8; call memset; li a0, 7; {CLOSE}",
    ),
    "memset of room made by a push": (
        "sysv64",
        "f: push rbx; mov rdi, rsp; mov edx, 8; xor esi, esi; call memset; pop rcx; mov eax, 7; ret",
    ),
    "setcc and movzx": (
        "sysv64",
        "f: push rbx; call rand; test eax, eax; setge cl; movzx eax, cl; add eax, 6; pop rbx; ret",
    ),
    "result pointer kept": (
        "sysv64",
        "f: sub rsp, 24; mov rdi, rsp; call g; mov eax, [rax]; add rsp, 24; ret; "
        "g: mov qword ptr [rdi], 7; mov rax, rdi; ret",
        TRIPLE,
    ),
    "extended": ("lp64", f"f: {OPEN}; li a0, -1; call g; li a0, 7; {CLOSE}; g: ret", "unsigned g(unsigned);"),
    "endbr": ("sysv64", f"f: endbr64; lea rax, [rip+.L1]; jmp rax; .L1: endbr64; mov eax, 7; ret; {IBT}"),
    "notrack": ("sysv64", f"f: endbr64; lea rax, [rip+.L1]; notrack jmp rax; .L1: mov eax, 7; ret; {IBT}"),
    "through t2": ("lp64", f"f: lla t2, .L1; jr t2; .L1: li a0, 7; ret; {ZICFILP}"),
    "unmarked": ("sysv64", "f: lea rax, [rip+.L1]; jmp rax; .L1: mov eax, 7; ret"),
}


def prepared(folder, abi, code, header=""):
    path = folder / "declared.h"
    path.write_text(f"int printf(const char *, ...);\n{header}\n")
    return program(code if "lp" in abi else intel(code)), {"abi": abi, "headers": [path]}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_at_its_cause_in_the_words_of_check(name, tmp_path):
    text, options = prepared(tmp_path, *FAULTS[name])
    [(line, rule)] = [(n, each.split("# ")[1]) for n, each in enumerate(text.split("\n"), 1) if "# " in each]
    run = callframe.run(text=text, call="f()", **options)
    assert [(each.rule, each.line) for each in run.findings] == [(rule, line)], run.message
    assert run.outcome == "violation"
    static = next(each for each in checked(text, **options) if each.rule == rule)
    assert run.findings[0].message.startswith(static.message)
    assert run.findings[0].remedy == static.remedy
    ignored = callframe.run(text=text, call="f()", ignore=rule, **options)
    assert rule not in [each.rule for each in ignored.findings]


@pytest.mark.parametrize("name", INNOCENT)
def test_a_look_alike_passes(name, tmp_path):
    text, options = prepared(tmp_path, *INNOCENT[name])
    run = callframe.run(text=text, call="f()", **options)
    assert (run.outcome, run.value, run.findings) == ("returned", 7, ())


def test_every_live_rule_has_a_case():
    """Context switches have a file of their own, and so has Arm."""
    codes = [each[1] for each in (*FAULTS.values(), *test_live_checks.FAULTS.values())]
    codes += [code for code, _ in test_students.MISTAKES.values()]
    assert {re.search(r"# ([\w-]+)", code)[1] for code in codes} == set(LIVE_RULES) - {
        "context-switch",
        "entry-mode",
    }


@pytest.mark.parametrize(("restore", "rules"), [("nop", ["stale-register"]), ("movsd xmm0, [rsp+8]", [])])
def test_a_trampoline_keeps_its_arguments(restore, rules, tmp_path):
    code = (
        ".globl note; f: sub rsp, 24; mov [rsp], rdi; movsd [rsp+8], xmm0; call note; mov rdi, [rsp]; "
        f"{restore}; add rsp, 24; jmp g; note: xorps xmm0, xmm0; ret; "
        "g: movsd [rsp-8], xmm0; cvttsd2si eax, [rsp-8]; ret"
    )
    header = "void note(void); int f(long, double), g(long, double);"
    text, options = prepared(tmp_path, "sysv64", code, header)
    run = callframe.run(text=text, call="f(1, 7.5)", **options)
    assert [each.rule for each in run.findings] == rules
    assert rules or run.value == 7


def test_a_save_beyond_the_declared_arguments_is_in_the_callers_frame():
    code = intel("f: mov eax, [esp+8]; mov [esp+8], ebx; mov ebx, [esp+8]; ret")
    run = callframe.run(text=program(code), call="f(1)", abi="sysv32", prototype="int f(int)")
    assert [(each.rule, each.subject) for each in run.findings] == [("callers-frame", "ebx")]


@pytest.mark.parametrize("abi", ["sysv64", "win64", "sysv32", "lp64d"])
@pytest.mark.parametrize(("size", "rules"), [(24, []), (200, ["frame-overrun"])])
def test_a_size_that_only_the_run_knows(abi, size, rules):
    text = (
        "#include <string.h>\nvoid wipe(char *p, int n) { memset(p, 0, n); }\n"
        "int f(int n) { char line[24]; wipe(line, n); return line[0]; }\n"
    )
    run = callframe.run(text=text, call=f"f({size})", abi=abi, language="c", flags="-O0")
    assert [each.rule for each in run.findings] == rules


def test_a_push_in_inline_assembly_lands_on_a_local():
    push = '__asm__ volatile("pushfq; popq %%rdx" ::: "rdx");'
    text = f"long f(long tag) {{ volatile long kept = tag; {push} return kept; }}"
    run = callframe.run(text=text, call="f(7)", abi="sysv64", language="c", flags="-O2")
    assert [each.rule for each in run.findings] == ["red-zone"]
