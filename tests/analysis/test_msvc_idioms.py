"""Right code in the shapes that MSVC gives it, in a stripped DLL. Each has a twin that must not pass."""

import struct

import pytest

import callframe
from callframe.inputs import open_program
from tests.analysis.tools import build, code_symbols, stripped

ROOM_BY_PUSHING = """
    push ecx
    push ebx
    call [__imp__rand]
    test eax, eax
    jz 1f
    push edi
    push eax
    call [__imp__abs]
    add esp, 4
    pop edi
1:  pop CHOICE
    pop ecx
    ret
"""
PUSHED_BEFORE_A_BRANCH = """
    push ebp
    mov ebp, esp
    and esp, -16
    push esi
    push 1
    call [__imp__abs]
    add esp, 4
    push eax
    test eax, eax
    jz 1f
    call [ebp+8]
    jmp 2f
1:  call [ebp+12]
2:  push eax
    call [ebp+16]
    pop CHOICE
    leave
    ret
"""
TIDIED_UP_LATER = """
    push ebp
    mov ebp, esp
    sub esp, 4
    push 5
    call [__imp__abs]
    push eax
    mov dword ptr [esp+CHOICE], 0
    call [__imp__labs]
    add esp, 8
    leave
    ret
"""
SWITCH_WITH_INDEXES = """
    ret
    .p2align 4
    push esi  # Nothing leads here, so nothing says that the tables are tables.
    movzx eax, byte ptr [eax+4f]
    jmp [eax*4+3f]
1:  xor esi, esi
2:  pop esi
    ret
    .p2align 2
3:  .long 1b, 2b
4:  .byte 0, 1, 6, 6, 0xc3
    .p2align 4
5:  xor CHOICE, CHOICE
    ret
    .data
    .long 5b
"""
CPP_CLEAN_UP = """
    ret
    .p2align 4
1:  mov esi, [ebp-16]
    ret
    .section .rdata, "dr"
    .long CHOICE, 1, 2f, 0, 0
2:  .long -1, 1b
"""
HANDLER_RECORD = """
    push ebp
    mov ebp, esp
    push -1
    push 0
    push dword ptr fs:[0]
    push dword ptr [ebp+8]
    lea eax, [ebp-12]
    mov fs:[0], eax
    call [ebp+12]
    mov ecx, [ebp-CHOICE]
    mov fs:[0], ecx
    mov [ebp-CHOICE], eax
    leave
    ret
"""
RESULT_OVER_A_COPY_OF_SP = """
    push ebp
    mov ebp, esp
    sub esp, 20
    mov [ebp-4], esp
    lea ecx, [ebp-4]
    lea edx, [ebp-8]
    CHOICE
    call [__imp__rand]
    add esp, 12
    mov eax, [ebp-4]
    mov dword ptr [eax], 1
    leave
    ret
"""
FINAL_CALL = """
    push ebp
    mov ebp, esp
    cmp dword ptr [ebp+8], 0
    jz 1f
    pop ebp
    ret
1:  call [ebp+12]
    CHOICE
    xor esi, esi  # The next function, to which nothing leads.
    pop ebp
    ret
"""
# The early return skips the prolog, and its entry is chained to one that describes the whole frame.
SHARED_RETURN = """
subject:
    test ecx, ecx
    jz 2f
    push rbx
1:  mov ebx, ecx
    pop rbx
2:  CHOICE
3:  .section .pdata, "dr"
    .rva subject, 2b, 4f, 2b, 3b, 5f
    .section .xdata, "dr"
4:  .byte 1, 1b - subject, 1, 0, 1b - subject, 0x30, 0, 0
5:  .byte 0x21, 0, 0, 0
    .rva subject, 2b, 4b
"""
# Nothing bounds the table, and what follows it leads into a chained entry.
TABLE_BEFORE_ANOTHER = """
subject:
    lea rdx, [rip+6f]
    movsxd rax, dword ptr [rdx+rcx*4]
    add rax, rdx
    jmp rax
1:  ret
other:
    ret
2:  xor ebx, ebx
    ret
3:  .section .rdata, "dr"
6:  .long 1b - 6b, 2b - 6b
    .section .pdata, "dr"
    .rva subject, other, 4f, other, 2b, 4f, 2b, 3b, 5f
    .section .xdata, "dr"
4:  .byte 1, 0, 0, 0
5:  .byte 0x21, 0, 0, 0
    .rva CHOICE, 4b
"""


def _library(tmp_path, abi, text):
    source = tmp_path / "subject.s"
    source.write_text(f".intel_syntax noprefix\n.text\n{text}\n")
    return build(abi, tmp_path / "subject.dll", "-shared", "-nostartfiles", "-e0", source)


@pytest.mark.parametrize(
    ("body", "right", "wrong"),
    [
        pytest.param(ROOM_BY_PUSHING, "ebx", "esi", id="room"),
        pytest.param(PUSHED_BEFORE_A_BRANCH, "esi", "edi", id="realigned"),
        pytest.param(TIDIED_UP_LATER, "8", "12", id="tidied-later"),
        pytest.param(SWITCH_WITH_INDEXES, "eax", "ebx", id="switch"),
        pytest.param(HANDLER_RECORD, "12", "20", id="handler-record"),
        pytest.param(RESULT_OVER_A_COPY_OF_SP, "", "xor ecx, ecx", id="result"),
        pytest.param(CPP_CLEAN_UP, "0x19930522", "0", id="funclet"),
    ],
)
def test_the_right_one_is_ok_and_its_twin_is_not(tmp_path, body, right, wrong):
    def summary(choice):
        path = _library(tmp_path, "win32", f".globl _subject\n_subject: {body.replace('CHOICE', choice)}")
        return callframe.check(stripped("win32", path)).summary

    assert summary(right)[1:3] == (0, 0)
    assert summary(wrong).violation == 1


def _verdict(tmp_path, abi, text):
    path = stripped(abi, _library(tmp_path, abi, text))
    return next(each.verdict for each in callframe.check(path).functions if each.name == "subject")


@pytest.mark.parametrize(("after", "verdict"), [("nop", "undecided"), ("inc eax", "violation")])
def test_a_nop_after_a_call_may_mean_that_it_never_returns(tmp_path, after, verdict):
    text = f".globl _subject\n_subject: {FINAL_CALL.replace('CHOICE', after)}"
    assert _verdict(tmp_path, "win32", text) == verdict


@pytest.mark.parametrize(
    ("body", "right", "wrong"),
    [
        pytest.param(SHARED_RETURN, "ret", "sub rsp, 40; call rdx; add rsp, 40; ret", id="shared-return"),
        pytest.param(TABLE_BEFORE_ANOTHER, "other, 2b", "subject, other", id="table"),
    ],
)
def test_a_chained_entry_is_read_as_the_unwinder_reads_it(tmp_path, body, right, wrong):
    assert _verdict(tmp_path, "win64", f".globl subject\n{body.replace('CHOICE', right)}") == "ok"
    assert _verdict(tmp_path, "win64", f".globl subject\n{body.replace('CHOICE', wrong)}") == "violation"


@pytest.mark.parametrize(
    ("body", "right", "wrong"),
    [
        pytest.param("push 1; call [ebp]; CHOICE; .globl _next; _next: ret", "int3", "nop", id="lost-ret"),
        pytest.param(
            "sub esp, 12; movq [esp], xmm0; call [ebp]; push 1; call [__imp__abs]; add esp, CHOICE; ret",
            "16",
            "12",
            id="half-a-local",
        ),
        pytest.param("sub esp, 8; call [ebp]; add esp, CHOICE; ret", "8", "4", id="nothing-passed"),
    ],
)
def test_no_guess_at_an_unseen_callee_hides_a_fault(tmp_path, body, right, wrong):
    assert _verdict(tmp_path, "win32", f".globl _subject\n_subject: {body.replace('CHOICE', right)}") == "ok"
    assert _verdict(tmp_path, "win32", f".globl _subject\n_subject: {body.replace('CHOICE', wrong)}") != "ok"


def test_an_exported_vtable_in_the_code_section_is_no_function(tmp_path):
    text = '.globl "?get@s@@QEAAHXZ", "??_7s@@6B@"\n"?get@s@@QEAAHXZ": ret\n"??_7s@@6B@": .byte 0x5b, 0xc3'
    path = _library(tmp_path, "win64", text)
    found = {each.address: each.verdict for each in callframe.check(stripped("win64", path)).functions}
    assert found == {code_symbols("win64", path)["?get@s@@QEAAHXZ"]: "ok"}


def test_the_descriptor_in_an_import_library_is_no_error(tmp_path):
    """It names sections of other members, by undefined symbols whose values are section flags."""
    header = struct.pack("<HHIIIHH", 0x14C, 1, 0, 60, 2, 0, 0)
    section = struct.pack("<8s28xI", b".idata$2", 0xC0000040)
    symbols = [struct.pack("<8sIhHBB", name, 0xC0000040, 0, 0, 104, 0) for name in (b".idata$4", b".idata$5")]
    (tmp_path / "descriptor.obj").write_bytes(b"".join([header, section, *symbols, struct.pack("<I", 4)]))
    assert open_program(tmp_path / "descriptor.obj").abi.name == "win32"


@pytest.mark.parametrize(("freed", "verdict"), [(40, "ok"), (32, "violation")])
def test_the_code_after_a_catch_block_is_checked(tmp_path, freed, verdict):
    text = f"""
        .globl subject
        .seh_proc subject
        subject: sub rsp, 40
        .seh_stackalloc 40
        .seh_handler handler, @except
        .seh_handlerdata
        .rva info
        .text
        .seh_endprologue
        1:  call rcx; nop
        2:  add rsp, 40; ret
        3:  add rsp, {freed}; ret
        .seh_endproc
        .seh_proc catcher
        catcher:
        .seh_endprologue
            lea rax, [rip+3b]; ret
        .seh_endproc
        handler: ret
        .section .rdata, "dr"
        info: .long 0x19930522, 0, 0, 1; .rva tries; .long 2; .rva states
        tries: .long 0, 0, 1, 1; .rva catches
        catches: .long 0, 0, 0; .rva catcher; .long 0
        states: .rva 1b; .long 0; .rva 2b; .long -1"""
    assert _verdict(tmp_path, "win64", text) == verdict


@pytest.mark.parametrize(
    ("process", "is_right"), [("call [__imp__GetCurrentProcess@0]", True), ("mov eax, [ebp+8]", False)]
)
def test_an_argument_need_not_be_removed_after_a_call_that_ends_the_process(tmp_path, process, is_right):
    text = f"""
        .globl _subject
        _subject: push ebp; mov ebp, esp; push 8; call 1f; pop ebp; ret
        1: push ebp; mov ebp, esp; push 0xc0000409; {process}
        push eax; call [__imp__TerminateProcess@8]; pop ebp; ret"""
    assert (_verdict(tmp_path, "win32", text) == "ok") == is_right


@pytest.mark.parametrize(("freed", "verdict"), [(40, "ok"), (32, "undecided")])
def test_a_marked_jump_after_an_epilogue_is_a_tail_call(tmp_path, freed, verdict):
    text = f"""
        .globl subject
        .seh_proc subject
        subject: sub rsp, 40
        .seh_stackalloc 40
        .seh_endprologue
        call rdx; add rax, [rax+8]; add rsp, {freed}; rex.W jmp rax
        .seh_endproc"""
    assert _verdict(tmp_path, "win64", text) == verdict
