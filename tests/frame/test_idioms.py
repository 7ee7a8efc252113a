"""Listings beside their frames. Each expected row is worked out from the instructions."""

import pytest

import callframe

RETURN64, RETURN32 = "-8 8 return-address", "-4 4 return-address"
HOMES = ["24 8 home r9", "16 8 home r8", "8 8 home rdx", "0 8 home rcx"]
CASES = {
    "a push that only aligns": (
        "sysv64",
        "push %rcx; call g; pop %rdx; ret",
        {"frame_size": 16},
        [RETURN64, "-16 8 padding"],
    ),
    "a push that keeps an argument": (
        "sysv64",
        "push %rdi; call g; pop %rdi; jmp h",
        {"leaf": False},
        [RETURN64, "-16 8 local rdi"],
    ),
    "an array that is filled and passed on": (
        "sysv64",
        "sub $24, %rsp; mov %rdi, (%rsp); mov %rsi, 8(%rsp); mov %rdx, 16(%rsp); mov %rsp, %rdi; call g;"
        "mov 16(%rsp), %rax; add $24, %rsp; ret",
        {},
        [RETURN64, "-32 24 local"],
    ),
    "a spill below such an array, and a canary above it": (
        "sysv64",
        "sub $40, %rsp; mov %fs:40, %rax; mov %rax, 24(%rsp); mov %rdx, (%rsp); mov %rdi, 8(%rsp);"
        "mov %rsi, 16(%rsp); lea 8(%rsp), %rdi; call g; mov (%rsp), %rax; mov 24(%rsp), %rcx;"
        "add $40, %rsp; ret",
        {},
        [RETURN64, "-16 8 padding", "-24 8 local", "-40 16 local", "-48 8 local rdx"],
    ),
    "pushed arguments": (
        "sysv32",
        "push %ebx; sub $16, %esp; push $2; push 32(%esp); call g; add $24, %esp; pop %ebx; ret",
        {"frame_size": 32},
        [
            "4 4 stack-argument",
            "0 4 stack-argument",
            RETURN32,
            "-8 4 saved-register ebx",
            "-24 16 padding",
            "-28 4 outgoing-argument",
            "-32 4 outgoing-argument",
        ],
    ),
    "a constant pushed and popped where an argument goes later": (
        "sysv32",
        "push $3; pop %eax; push %eax; push %eax; call g; add $8, %esp; ret",
        {"frame_size": 12},
        [RETURN32, "-8 4 outgoing-argument", "-12 4 outgoing-argument"],
    ),
    "the red zone": (
        "sysv64",
        "mov %rbx, -8(%rsp); movl $1, -20(%rsp); mov -20(%rsp), %ebx; mov -8(%rsp), %rbx; ret",
        {"frame_size": 8, "red_zone": 20, "leaf": True},
        [RETURN64, "-16 8 saved-register rbx", "-24 8 padding", "-28 4 local"],
    ),
    "rbp as a pointer to a buffer": (
        "sysv64",
        "push %rbp; sub $32, %rsp; mov %rsp, %rbp; mov %rbp, %rdi; call g; add $32, %rsp; pop %rbp; ret",
        {"frame_pointer": None},
        [RETURN64, "-16 8 saved-register rbp", "-48 32 local"],
    ),
    "enter": (
        "sysv32",
        "enter $8, $0; movl $0, -4(%ebp); mov -4(%ebp), %eax; leave; ret",
        {"frame_size": 16, "frame_pointer": "ebp"},
        [RETURN32, "-8 4 saved-register ebp", "-12 4 local", "-16 4 padding"],
    ),
    "a fence is no probe": ("sysv64", "lock orq $0, (%rsp); ret", {"probe": None}, [RETURN64]),
    "saves in a home and in a vector slot": (
        "win64",
        """mov %rbx, 8(%rsp); sub $56, %rsp; movaps %xmm6, 32(%rsp); call g
           movaps 32(%rsp), %xmm6; add $56, %rsp; mov 8(%rsp), %rbx; ret""",
        {"frame_size": 64, "variadic": False},
        [
            *HOMES[:3],
            "0 8 saved-register rbx",
            RETURN64,
            "-16 8 padding",
            "-32 16 saved-register xmm6",
            "-64 32 shadow-space",
        ],
    ),
    "a realignment": (
        "sysv64",
        "push %rbp; mov %rsp, %rbp; and $-32, %rsp; sub $32, %rsp; vmovaps %ymm0, (%rsp); leave; ret",
        {"frame_size": 64, "frame_pointer": "rbp", "dynamic": False},
        [RETURN64, "-16 8 saved-register rbp", "aligned -32 32 local xmm0"],
    ),
    "a fixed probe loop": (
        "sysv64",
        """lea -16384(%rsp), %r11; 1: sub $4096, %rsp; orq $0, (%rsp); cmp %r11, %rsp; jne 1b
           add $16384, %rsp; ret""",
        {"frame_size": 16392, "probe": "inline", "dynamic": False},
        [RETURN64, "-16392 16384 padding"],
    ),
    "paths that meet at a call that never returns": (
        "sysv64",
        "test %edi, %edi; je 1f; sub $16, %rsp; 1: push %rax; call abort",
        {"frame_size": 32, "dynamic": False},
        [RETURN64, "-32 24 padding"],
    ),
    "a frame pointer as courses teach it": (
        "ilp32",
        """addi sp, sp, -16; sw ra, 12(sp); sw s0, 8(sp); addi s0, sp, 16; sw a0, -12(s0); call g
           lw a0, -12(s0); lw ra, 12(sp); lw s0, 8(sp); addi sp, sp, 16; ret""",
        {"frame_size": 16, "frame_pointer": "s0"},
        ["-4 4 return-address ra", "-8 4 saved-register s0", "-12 4 local a0", "-16 4 padding"],
    ),
    "save and restore routines": (
        "lp64",
        "call t0, __riscv_save_1; mv s0, a0; call g; add a0, a0, s0; tail __riscv_restore_1",
        {"frame_size": 16},
        ["-8 8 return-address ra", "-16 8 saved-register s0"],
    ),
    "a PC thunk": ("sysv32", "call __x86.get_pc_thunk.ax; ret", {"frame_size": 4, "leaf": True}, [RETURN32]),
    "a callee that pops": (
        "win32",
        "push $1; push $2; call _g@8; ret $4",
        {"frame_size": 12, "callee_pops": 4},
        ["0 4 stack-argument", RETURN32, "-8 4 outgoing-argument", "-12 4 outgoing-argument"],
    ),
}


def frame_of(abi, code):
    text = "\n".join([".globl f", "f:", *code.split(";")])
    (frame,) = callframe.frames(text=text + "\n", functions="f", abi=abi).functions
    return frame


@pytest.mark.parametrize("name", CASES)
def test_rows_and_facts(name):
    abi, code, facts, rows = CASES[name]
    frame = frame_of(abi, code)
    parts = ((slot.base, slot.offset, slot.size, slot.kind, slot.register) for slot in frame.slots)
    assert [" ".join(str(part) for part in row if part is not None) for row in parts] == rows
    assert {key: getattr(frame, key) for key in facts} == facts


@pytest.mark.parametrize(
    ("abi", "helper", "then"),
    [
        ("win64", "__chkstk", "sub %rax, %rsp; add $8200, %rsp"),
        ("win64", "___chkstk_ms", "sub %rax, %rsp; add $8200, %rsp"),
        ("win32", "___chkstk_ms", "sub %eax, %esp; add $8200, %esp"),
        ("win32", "__chkstk", "add $8200, %esp"),
        ("win32", "__alloca_probe", "add $8200, %esp"),
        ("win32", "__alloca", "add $8200, %esp"),
    ],
)
def test_every_probe_helper(abi, helper, then):
    frame = frame_of(abi, f"mov $8200, %eax; call {helper}; {then}; ret")
    assert (frame.probe, frame.leaf, frame.dynamic) == (helper, True, False)
    assert frame.frame_size == 8200 + (8 if abi == "win64" else 4)


def test_a_slot_names_its_instructions():
    frame = frame_of("sysv64", "push %rbx; xor %ebx, %ebx; pop %rbx; ret")
    uses = [
        (use.address, use.action, use.instruction.split()[0][:3], use.line) for use in frame.slots[1].uses
    ]
    assert uses == [(0, "write", "pus", 3), (3, "read", "pop", 5)]


def test_a_function_that_cannot_be_followed_has_no_size_and_says_why():
    frame = frame_of("sysv64", "push %rbx; .byte 0x06; pop %rbx; ret")
    assert (frame.frame_size, frame.slots) == (None, ())
    assert "0x1" in frame.reason


def test_a_loop_that_pushes_by_hand_is_no_probe_loop():
    pushing = "1: addi sp, sp, -16; sw a0, 0(sp); addi a0, a0, -1; bnez a0, 1b"
    popping = "2: lw a0, 0(sp); addi sp, sp, 16; bne sp, t6, 2b"
    assert frame_of("ilp32", f"mv t6, sp; {pushing}; {popping}; ret").dynamic
