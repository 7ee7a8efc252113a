"""What a text lacks leaves its own function undecided, and no other."""

import pytest

from callframe.api.check import check


@pytest.mark.parametrize(
    "text",
    [
        "f:\n jne .L3\n ret\ng: mov ebx, 1\n ret\n",
        "f:\n altinst\n ret\ng: mov ebx, 1\n ret\n",
        "f:\n th.addsl a0, a0, a0, 1\n ret\ng: li s0, 1\n ret\n",
        "0000 <f>:\n 0:\tjmp *%rax\n0002 <g>:\n 2:\tmov $0x1,%ebx\n 7:\tret\n",
    ],
    ids=["missing label", "x86 extension", "riscv extension", "jump in a disassembly"],
)
def test_a_gap_is_undecided_and_the_rest_is_checked(text):
    first, second = check(text=text).files[0].functions
    assert (first.name, first.verdict, second.name, second.verdict) == ("f", "undecided", "g", "violation")
    assert "line 2" in first.reason
