"""What the engine takes from the effects of an instruction, and what a CPU's part adds."""

import pytest

from callframe.abi import ABIS
from callframe.machine.guest.decoding import derive
from callframe.machine.guest.instruction import FP, SP, UNKNOWN, Offset, StackAccess
from callframe.machine.part import emulation_for

ADDRESS = 0x400004
HERE = Offset(SP)
CASES = {
    "push rbx": ("sysv64", "53", {"reads": "rbx rsp", "uses": "rsp", "sp": Offset(SP, -8)}),
    "push fs": ("sysv64", "0fa0", {"sp": Offset(SP, -8)}),
    "leave": ("sysv64", "c9", {"access": StackAccess(Offset(FP), 8, True, False, None, Offset(FP), "rbp")}),
    "and rsp, -32": ("sysv64", "4883e4e0", {"sp": Offset(UNKNOWN)}),
    "ret 8": ("sysv32", "c20800", {"flow": "return", "pops": 8, "sp": Offset(SP, 12), "access": None}),
    "movaps [rsp], xmm6": (
        "win64",
        "0f293424",
        {"alignment": 16, "access": StackAccess(HERE, 16, False, True, "xmm6", HERE)},
    ),
    "inc dword [rsp]": ("sysv64", "ff0424", {"access": StackAccess(HERE, 4, True, True, None, HERE)}),
    "mov dword [rsp], 0": (
        "sysv64",
        "c7042400000000",
        {"access": StackAccess(HERE, 4, False, True, "zero", HERE)},
    ),
    "test [rsp], eax": ("sysv64", "850424", {"access": None}),
    "mov al, cl": ("sysv64", "88c8", {"uses": "rcx", "writes": "rax"}),
    "shld rax, rdx, 1": ("sysv64", "480fa4d001", {"uses": "rax rdx"}),
    "cmove rax, rcx": ("sysv64", "480f44c1", {"uses": "rcx"}),
    "fxsave [rdi]": ("sysv64", "0fae07", {"uses": "rdi", "alignment": 16}),
    "rep movsb": ("sysv64", "f3a4", {"flow": "branch", "uses": "rcx rsi rdi"}),
    "pxor mm0, mm0": ("sysv64", "0fefc0", {"mode": "mmx"}),
    "vzeroupper": ("sysv64", "c5f877", {"flow": "refused"}),
    "lw zero, 0(sp)": ("ilp32", "03200100", {"access": None}),
    "addi s0, sp, 16": ("ilp32", "13040101", {"fp": Offset(SP, 16), "sp": None}),
    "cv.lb sp, a7(sp)": ("ilp32", "2b311108", {"flow": "refused"}),
}


def decoded(abi, code, before=""):
    cpu = emulation_for(ABIS[abi]).processor(ABIS[abi], set())
    data = bytes.fromhex(code).ljust(32, b"\0")
    [first] = cpu.model.decoder(data).straight(0, 1)
    found = cpu.amend(derive(cpu, first, ADDRESS), data, bytes.fromhex(before))
    return found._replace(
        **{name: " ".join(cpu.names(getattr(found, name))) for name in ("reads", "uses", "writes")}
    )


@pytest.mark.parametrize("name", CASES)
def test_the_record_of_an_instruction(name):
    abi, code, wanted = CASES[name]
    found = decoded(abi, code)
    assert {field: getattr(found, field) for field in wanted} == wanted


def test_a_far_tail_call_gets_its_target_from_the_instruction_before():
    found = decoded("ilp32", "67000301", before="17130000")  # auipc t1, 1; jr 16(t1)
    assert (found.flow, found.tail, found.target) == ("jump", True, ADDRESS - 4 + 0x1010)
