"""Right code, in shapes that compilers leave in shipped files. Each has a broken twin that must not pass."""

import pytest

import callframe
from tests.analysis.tools import build, stripped

EXITS_THROUGH_ERROR = """
    push %rbx
    test %rdi, %rdi
    js 1f
    mov $CHOICE, %edi
    call error@PLT
1:  jne 2f
    xor %eax, %eax
2:  pop %rbx
    ret
"""
VALGRIND_REQUEST = """
    rol $3, %edi
    rol $13, %edi
    rol $29, %edi
    rol $CHOICE, %edi
    xchg %ebx, %ebx
    ret
"""
TAIL_CALL_BESIDE_A_TABLE = """
    push %rbx
    mov %rsi, %rbx
    and $1, %edi
    jmp *3f(,%rdi,8)
1:  mov (%rbx), %rax
    pop %CHOICE
    jmp *%rax
2:  pop %rbx
    ret
    .pushsection .rodata
    .balign 8
3:  .quad 1b, 2b
    .popsection
"""
RESULT_POINTER_BEFORE_A_LOCAL_CALL = """
    push %ebp
    mov %esp, %ebp
    sub $36, %esp
    lea -8(%ebp), %eax
    push %eax
    call *8(%ebp)
    push %eax
    call main
    add $16, %esp
    test %eax, %eax
    je 1f
    sub $CHOICE, %esp
    call puts@PLT
    add $CHOICE, %esp
1:  leave
    ret
"""
RETURNS_A_STRUCT_THROUGH_ITSELF = """
    push %ebx
    sub $8, %esp
    mov 16(%esp), %ebx
    cmpl $0, 20(%esp)
    je 1f
    sub $8, %esp
    push $0
    push %ebx
    call subject
    add $CHOICE, %esp
1:  mov %ebx, %eax
    add $8, %esp
    pop %ebx
    ret $4
"""


@pytest.mark.parametrize(
    ("abi", "body", "right", "wrong"),
    [
        pytest.param("sysv64", EXITS_THROUGH_ERROR, "1", "0", id="error"),
        pytest.param("sysv32", VALGRIND_REQUEST, "19", "18", id="valgrind"),
        pytest.param("sysv64", TAIL_CALL_BESIDE_A_TABLE, "rbx", "rcx", id="tail-call"),
        pytest.param("sysv32", RESULT_POINTER_BEFORE_A_LOCAL_CALL, "16", "8", id="result-pointer"),
        pytest.param("sysv32", RETURNS_A_STRUCT_THROUGH_ITSELF, "12", "16", id="recursion"),
    ],
)
def test_the_right_one_is_ok_and_its_twin_is_not(tmp_path, abi, body, right, wrong):
    def verdict(choice):
        source = tmp_path / "subject.s"
        source.write_text(
            ".globl subject, main\n.type subject, @function\n"
            f"subject: {body.replace('CHOICE', choice)}\n.size subject, .-subject\nmain: ret\n"
        )
        path = build(abi, tmp_path / "subject", "-no-pie", source)
        return next(each.verdict for each in callframe.check(path).functions if each.name == "subject")

    assert verdict(right) == "ok"
    assert verdict(wrong) == ("undecided" if body is VALGRIND_REQUEST else "violation")


@pytest.mark.parametrize(("body", "verdict"), [("ret", "ok"), ("xor %ebx, %ebx; ret", "violation")])
def test_a_function_that_opens_a_library_is_no_process_entry(tmp_path, body, verdict):
    """Older linkers make the start of .text the entry point of every library."""
    source = tmp_path / "subject.s"
    source.write_text(f".globl subject\nsubject: {body}\n")
    path = build("sysv64", tmp_path / "subject.so", "-shared", "-nostdlib", "-Wl,-e,subject", source)
    assert [each.verdict for each in callframe.check(path).functions] == [verdict]


@pytest.mark.parametrize(("freed", "verdict"), [("%rbx", "ok"), ("%rcx", "violation")])
def test_a_branch_to_an_empty_cold_part_does_not_enter_that_of_the_next_function(tmp_path, freed, verdict):
    source = tmp_path / "subject.s"
    source.write_text(f"""
        .globl subject, main
        .type subject, @function; .type main, @function
        subject: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16
        mov %edi, %ebx; cmp $3, %edi; ja .Lempty
        pop {freed}; .cfi_def_cfa_offset 8; ret; .cfi_endproc
        main: .cfi_startproc; sub $24, %rsp; .cfi_def_cfa_offset 32
        test %edi, %edi; js .Lcold
        .Lback: add $24, %rsp; .cfi_def_cfa_offset 8; ret; .cfi_endproc
        .section .text.unlikely, "ax"
        .Lempty: .Lcold: .cfi_startproc; .cfi_def_cfa_offset 32
        xor %eax, %eax; jmp .Lback; .cfi_endproc
    """)
    path = stripped("sysv64", build("sysv64", tmp_path / "subject", "-rdynamic", source))
    found = {each.name: each.verdict for each in callframe.check(path).functions}
    assert (found["subject"], found["main"]) == (verdict, "ok")


def test_a_jump_into_unrolled_code_is_no_tail_call(tmp_path):
    source = tmp_path / "subject.s"
    source.write_text("""
        .syntax unified; .thumb; .globl first; .thumb_func
        first: push {r4, lr}; bl subject; pop {r4, pc}
        subject: adr r2, 1f; add.w r3, r2, r0, lsl #2; mov pc, r3
        .p2align 2
        1: add.w r0, r0, r1; add.w r0, r0, r1; sub sp, #8; bx lr
    """)
    path = build("aapcs32-vfp", tmp_path / "subject.so", "-shared", "-nostdlib", source)
    assert callframe.check(stripped("aapcs32-vfp", path)).functions[1].verdict != "ok"


def test_a_call_through_arms_tls_trampoline_keeps_the_other_registers(tmp_path):
    source = tmp_path / "subject.c"
    source.write_text("extern __thread int x; int subject(int a, int b, int c) { return x + a * b + c; }")
    path = build("aapcs32-vfp", tmp_path / "a.so", "-O2", "-fPIC", "-shared", "-mtls-dialect=gnu2", source)
    assert callframe.check(path).passed


def test_a_switch_on_a_field_whose_offset_looks_like_an_address(tmp_path):
    source = tmp_path / "subject.s"
    source.write_text("""
        .globl subject; .type subject, %function
        subject: .cfi_startproc; str x19, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x19, -16
        mov w8, #0x800; add x19, x0, x8; ldr w8, [x19, #4]; cmp w8, #1; b.hi 2f
        adrp x9, 3f; add x9, x9, :lo12:3f; adr x10, 1f; ldrb w11, [x9, x8]; add x10, x10, x11, lsl #2; br x10
        1: mov x0, #1
        2: ldr x19, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x19; ret; .cfi_endproc
        .size subject, . - subject; .fill 1024, 4, 0xd503201f
        .section .rodata
        3: .byte 0, 1, 255, 255
        .ident "GCC: (a compiler)"
    """)
    path = build("aapcs64", tmp_path / "subject.so", "-shared", "-nostdlib", source)
    assert callframe.check(path, functions=["subject"]).passed
