"""Hand-written routines that call one another by conventions of their own. Each has a twin with one fault."""

import pytest

import callframe

CASES_OF_A_TABLE = """
default rel
section .rodata
small: dd first.a - (small - 8), first.b - (small - 8)
large: dd second.a - (large - 8), second.b - (large - 8), second.c - (large - 8)
section .text
global first:function hidden
global second:function hidden
first:
    tzcnt edi, edi
    lea rax, [small - 8]
    movsxd rdx, dword [rax+rdi*4]
    add rdx, rax
    jmp rdx
.a: ret
.b: ret
second:
    push rbx
    tzcnt edi, edi
    lea rax, [large - 8]
    movsxd rdx, dword [rax+rdi*4]
    add rdx, rax
    jmp rdx
.a: pop rbx
    ret
.b: pop rbx
    ret
.c: mov ebx, 2
    pop rbx ; last
    ret
"""
COMPUTED_CALL = """
default rel
section .rodata
taps: dd filter.near - taps, filter.far - taps
section .text
global filter:function
filter:
    push rbx
    lea rax, [taps]
    movsxd rdx, dword [rax+rdi*4]
    add rdx, rax
    mov ecx, 4
.again:
    call rdx
    dec ecx
    jnz .again
    pop rbx
    ret
.near:
    mov ebx, 1
    ret
.far:
    mov ebx, 2
    ret
"""
EVENLY_SPACED = """
default rel
section .text
global rotate:function
rotate:
    push rbx
    and edi, 1
    lea rax, [.steps]
    lea rax, [rax+rdi*8]
    call rax
    pop rbx
    ret
align 8
.steps:
    mov ebx, 1
    ret
align 8
    mov ebx, 2
    ret
"""
TWO_PASSES = """
default rel
section .text
global whole:function
global half:function
whole:
    lea r8, [half.rest]
    jmp half
half:
    push rbx
    mov ebx, 1
    jmp r8
.rest:
    pop rbx
    ret
"""
SAVES_FOR_ITS_CALLER = """
section .text
global blend
blend:
    sub rsp, 56
    call .enter
    movaps xmm6, [rsp+32]
    add rsp, 56
    ret
.enter:
    movaps [rsp+40], xmm6
    pxor xmm6, xmm6
    ret
"""
COUNTED_RELEASE = """
section .text
global drain:function
drain:
    sub rsp, 64
    mov ecx, -4
.next:
    add rsp, 16
    add ecx, 1
    jl .next
    ret
"""
DEAD_EPILOGUE_AND_VERSION = """
%macro version 1
global %1_version
%1_version:
    dw 0x0106
    db 1, 2
%endmacro
section .text
global sum:function
sum:
    push rbx
    pop rbx ; last
    ret
unused:
    pop rbx
    ret
version sum
"""
OTHER_LINK = """
.text
.globl outer
outer:
    jal t0, inner
    ret
inner:
    beqz a0, 1f
    addi a1, a0, 1
1:  jr t0
"""
THREE_WAYS_BACK = """
.text
.globl edge
edge:
    mov x15, x30
    adr x14, 8f
    bl filter
    add x0, x0, #1
8:  ret x15
filter:
    cbz x0, 1f
    cbz x1, 2f
    ret
1:  ret x14
2:  ret x15
"""
ENTRY_SUBTRACTED = """
.text
.globl put
put:
    str x19, [sp, #-16]!
    clz w8, w4
    sub w8, w8, #29
    adr x9, 9f
    ldrh w8, [x9, x8, lsl #1]
    sub x9, x9, w8, uxtw
    br x9
2:  ldr x19, [sp], #16
    ret
4:  mov x19, #0
    ldr x19, [sp], #16 // last
    ret
9:  .hword 9b - 2b
    .hword 9b - 4b
"""
CALLER_CHOOSES = """
.text
.globl add_4x4
add_4x4:
    adr x4, kernel
    b both_passes
both_passes:
    mov x15, x30
    blr x4
    ret x15
kernel:
    mov x9, #0
    ret
"""
CONDITIONAL_EPILOGUE = """
.syntax unified
.thumb
.text
.globl pick
.type pick, %function
pick:
    cmp r0, #0
    it eq
    bxeq lr
    push {r4, lr}
    sub sp, #8
    movs r4, #1
    cmp r1, #0
    itt ne
    addne sp, #8
    popne {r4, pc}
    add sp, #8
    pop {r4, pc}
"""
OWN_SUBROUTINE = """
.syntax unified
.arm
.text
.globl multiply
.type multiply, %function
multiply:
    push {r4, lr}
    cmp r0, #0
    bleq 1f
    mov r4, r0
    pop {r4, pc}
1:  cmp r1, #0
    bxne lr
    pop {r4, pc} @ last
.size multiply, .-multiply
"""
LINK_BY_HAND = """
.syntax unified
.thumb
.text
.globl twice
.type twice, %function
twice:
    push {r4, lr}
    adr lr, 1f + 1
    b other
1:  pop {r4, pc}
"""
JUMP_BY_THE_STACK = """
.syntax unified
.thumb
.text
.globl shim
.type shim, %function
shim:
    push {r3, r4}
    ldr r3, [r0]
    str r3, [sp, #4]
    pop {r3, pc}
"""
HANDED_OVER_IN_THE_FRAME = """
default rel
section .text
global whole, half
whole:
    sub rsp, 56
    lea r10, [half.rest]
    call half
    add rsp, 56
    ret
half:
    mov [rsp+48], rdi
    mov edi, [r10]
    jmp r10
.rest:
    mov rdi, [rsp+48] ; last
    ret
"""
TWINS = {
    "handed over in the frame": (HANDED_OVER_IN_THE_FRAME, "win64", None, "48] ; last", "40]"),
    "a link set by hand": (LINK_BY_HAND, "aapcs32", ["twice"], "1f + 1", "1f"),
    "a jump by the stack": (JUMP_BY_THE_STACK, "aapcs32", ["shim"], "{r3, r4}", "{r3, lr}"),
    "cases of a table": (CASES_OF_A_TABLE, "sysv64", ["first", "second"], "pop rbx ; last", "pop rcx"),
    "a computed call": (COMPUTED_CALL, "sysv64", ["filter"], "mov ebx, 2", "mov ebp, 2"),
    "evenly spaced pieces": (EVENLY_SPACED, "sysv64", None, "mov ebx, 2", "mov ebp, 2"),
    "two passes": (TWO_PASSES, "sysv64", ["whole"], "pop rbx", "pop rcx"),
    "saves for its caller": (SAVES_FOR_ITS_CALLER, "win64", None, "[rsp+40]", "[rsp+24]"),
    "a counted release": (COUNTED_RELEASE, "sysv64", ["drain"], "-4", "-3"),
    "dead code and data": (DEAD_EPILOGUE_AND_VERSION, "sysv64", ["sum"], "pop rbx ; last", "nop"),
    "another link": (OTHER_LINK, "lp64d", ["outer", "inner"], "addi a1", "addi s1"),
    "three ways back": (THREE_WAYS_BACK, "aapcs64", ["edge"], "cbz x1, 2f", "cbz x1, 2f; mov x15, x0"),
    "an entry subtracted": (
        ENTRY_SUBTRACTED,
        "aapcs64",
        ["put"],
        "ldr x19, [sp], #16 // last",
        "add sp, sp, #16",
    ),
    "the caller chooses": (CALLER_CHOOSES, "aapcs64", None, "mov x9", "mov x15"),
    "a conditional epilogue": (CONDITIONAL_EPILOGUE, "aapcs32", ["pick"], "addne sp, #8", "addne sp, #4"),
    "its own subroutine": (OWN_SUBROUTINE, "aapcs32", ["multiply"], "pop {r4, pc} @ last", "pop {pc}"),
}


def verdicts(text, abi):
    return {each.name: each.verdict for each in callframe.check(text=text, abi=abi).functions}


@pytest.mark.parametrize("name", TWINS)
def test_the_idiom_is_ok(name):
    text, abi, functions, *_ = TWINS[name]
    found = verdicts(text, abi)
    assert set(found.values()) == {"ok"}
    assert functions is None or list(found) == functions


@pytest.mark.parametrize("name", TWINS)
def test_its_twin_is_a_violation(name):
    text, abi, _, right, wrong = TWINS[name]
    assert text.count(right) == 1
    assert "violation" in verdicts(text.replace(right, wrong), abi).values()


def test_a_computed_call_that_cannot_be_followed_is_undecided():
    text = COMPUTED_CALL.replace("movsxd rdx, dword [rax+rdi*4]", "mov rdx, rdi")
    assert verdicts(text, "sysv64")["filter"] == "undecided"


def test_a_dotted_label_that_is_handed_to_others_owes_the_convention():
    text = """
        default rel
        extern later
        section .text
        global start:function
        start:
            lea rdi, [.callback]
            jmp later wrt ..plt
        .callback:
            mov ebx, 1
            ret
    """
    assert verdicts(text, "sysv64")["start.callback"] == "violation"


@pytest.mark.parametrize(("setter", "expected"), [("lea r10, [rcx+1]", "ok"), ("nop", "violation")])
def test_a_global_routine_is_private_only_if_a_caller_gives_it_what_c_would_not(setter, expected):
    text = f"""
        section .text
        global outer
        global inner
        outer:
            push rbx
            {setter}
            call inner
            pop rbx
            ret
        inner:
            mov ebx, [r10]
            ret
    """
    assert verdicts(text, "win64")["inner"] == expected


@pytest.mark.parametrize(("index", "expected"), [("bsf ecx, eax", []), ("mov ecx, eax", ["stack-probe"])])
def test_a_rising_stack_pointer_needs_no_probe(index, expected):
    text = f"""
        .intel_syntax noprefix
        .globl _scan
        _scan:
            push ebp
            mov ebp, esp
            sub esp, 128
            mov eax, [ebp+8]
            {index}
            lea esp, [esp+ecx*2]
            movsx eax, word ptr [esp]
            add eax, [ebp+12]
            leave
            ret
    """
    [function] = callframe.check(text=text, abi="win32").functions
    assert [each.rule for each in function.findings] == expected


def test_a_routine_that_c_refers_to_owes_the_convention_whatever_it_takes(tmp_path):
    (tmp_path / "closure.s").write_text(
        ".globl closure, other\nclosure: mov (%r10), %rax; xor %ebx, %ebx; ret\n"
        "other: push %rbx; mov %rdi, %r10; call closure; pop %rbx; ret\n"
    )
    (tmp_path / "user.c").write_text("void closure(void); void *get(void) { return closure; }\n")
    assert callframe.check(tmp_path / "closure.s", abi="sysv64").passed
    failed = [each.name for each in callframe.check(tmp_path, abi="sysv64").functions if each.verdict != "ok"]
    assert failed == ["closure"]


def test_a_nasm_label_is_code_although_data_follows_it():
    text = "section .text\nglobal f\nf: call helper\nret\nhelper: mov ebx, 1\nret\ndb 0x90\n"
    assert verdicts(text, "sysv64")["f"] == "violation"


def test_a_label_that_is_handed_out_is_checked_within_the_size_of_another():
    text = ".globl f\n.type f, @function\nf: lea cb(%rip), %rax; ret\ncb: xor %ebx, %ebx; ret\n.size f, .-f\n"
    assert verdicts(text, "sysv64") == {"f": "ok", "cb": "violation"}


def test_a_store_over_the_saved_link_is_blamed_and_not_the_pop():
    text = ".syntax unified\n.globl f\nf: push {r4, lr}\nstr r0, [sp, #4]\npop {r4, pc}\n"
    [function] = callframe.check(text=text, abi="aapcs32").functions
    assert [(each.rule, each.line) for each in function.findings] == [("return-address", 4)]


@pytest.mark.parametrize("way", ["call other.main\nmov rdi, [rsp+48]", "jmp other.end"])
def test_a_second_half_in_a_file_out_of_sight_leaves_no_violation(way):
    text = HANDED_OVER_IN_THE_FRAME.replace("mov rdi, [rsp+48] ; last", way)
    found = verdicts(f"extern other.main, other.end\n{text}", "win64")
    assert "violation" not in found.values()
    assert "undecided" in found.values()
