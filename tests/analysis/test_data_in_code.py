"""Tables and strings among the code of an object, under labels with no type."""

import pytest

import callframe
from tests.analysis.tools import build

BROKEN_AS_CODE = {
    "sysv64": ".byte 0x5b, 0x5d, 0xc3",
    "win64": ".byte 0x5b, 0x5d, 0xc3",
    "lp64d": "addi sp, sp, 16; ret",
}
X86 = {
    "indexes": "lea thing(%rip), %rax; movzbl (%rax,%rcx), %eax; ret",
    "loads": "mov thing(%rip), %al; ret",
    "returns": "lea thing(%rip), %rax; ret",
}
RISCV = {
    "indexes": "lla a1, thing; add a1, a1, a0; lbu a0, 0(a1); ret",
    "loads": "lla a1, thing; lbu a0, 0(a1); ret",
    "returns": "lla a0, thing; ret",
}


def verdicts(tmp_path, abi, use, content):
    source = tmp_path / "subject.s"
    body = (RISCV if abi == "lp64d" else X86)[use]
    source.write_text(
        f".globl user, last\nuser: {body}\n.p2align 3\nthing: {content}\n.p2align 4\nlast: ret\n"
    )
    report = callframe.check(build(abi, tmp_path / "subject.o", "-c", source))
    return {each.name: each.verdict for each in report.functions}


@pytest.mark.parametrize("abi", BROKEN_AS_CODE)
class TestALabelThatNothingCalls:
    @pytest.mark.parametrize("use", ["indexes", "loads"])
    def test_is_data_if_it_is_read(self, tmp_path, abi, use):
        assert verdicts(tmp_path, abi, use, BROKEN_AS_CODE[abi]) == {"user": "ok", "last": "ok"}

    def test_is_data_if_it_holds_text(self, tmp_path, abi):
        assert verdicts(tmp_path, abi, "returns", r'.asciz "[a] [b] %d\n"') == {"user": "ok", "last": "ok"}

    def test_is_a_callback_if_it_is_only_handed_on(self, tmp_path, abi):
        assert verdicts(tmp_path, abi, "returns", BROKEN_AS_CODE[abi])["thing"] == "violation"


def test_a_function_that_a_string_has_put_at_an_odd_address_is_undecided(tmp_path):
    source = tmp_path / "subject.s"
    source.write_text('.globl first, odd\nfirst: ret\n.asciz "ab"\nodd: ret\n')
    first, odd = callframe.check(build("lp64d", tmp_path / "subject.o", "-c", source)).functions
    assert (first.verdict, odd.verdict) == ("ok", "undecided")
    assert "odd address" in odd.reason


@pytest.mark.parametrize(("register", "verdict"), [("eax", "ok"), ("ebx", "violation")])
def test_decoding_starts_afresh_after_a_table(register, verdict):
    """The last bytes of the data would swallow both cases, as the start of a `movabs`."""
    text = f"""
        .intel_syntax noprefix
        .globl choose
        .type choose, @function
        choose: cmp edi, 1; ja 1f; mov edi, edi
            lea rax, [rip+2f]; movsxd rdx, dword ptr [rax+rdi*4]; add rax, rdx; jmp rax
        2:  .long 3f-2b, 4f-2b
            .byte 0x48, 0xb8
        3:  mov eax, 1; ret
        4:  mov {register}, 2
        1:  ret
        .size choose, .-choose"""
    assert [each.verdict for each in callframe.check(text=text, abi="sysv64").functions] == [verdict]


@pytest.mark.parametrize("data", [".word .Lstart - .", ".word . - .Lstart", '.asciz "abc"'])
def test_a_label_after_data_starts_a_function(data):
    text = f"first:\n.Lstart: ret\n.p2align 2\n{data}\nafter: li s1, 1\nret"
    found = {each.name: each.verdict for each in callframe.check(text=text, abi="lp64").functions}
    assert found == {"first": "ok", "after": "violation"}
