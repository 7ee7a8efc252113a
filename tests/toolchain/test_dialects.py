"""What the toolchain takes from a CPU's dialect, and what it does without one."""

import sys

import pytest

from callframe.project.comment_syntax import read_comments
from callframe.toolchain.cpus import dialect_of
from callframe.toolchain.dialect import Dialect
from tests.toolchain.building import build, mnemonics, refusal, section

TWO_WORDS = bytes.fromhex("13051500 67800000")


@pytest.mark.parametrize("abi", [None, "ilp32"])
def test_comments_are_those_of_the_dialect(abi, monkeypatch, tmp_path):
    monkeypatch.setattr(dialect_of("riscv32"), "COMMENTS", ("@",))
    (tmp_path / "end.s").write_text("ret @ leave\n")
    text = '.option norvc\n@ callframe: ignore[rule]\nf: addi a0, a0, 1 @ count\n.include "end.s"\n'
    program = build(text, str(tmp_path / "f.s"), abi=abi)
    assert section(program).data == TWO_WORDS
    (comment,) = read_comments(text, ["rule"], program.source.comments)
    assert comment.code == "f: addi a0, a0, 1"


def test_a_semicolon_separates_unless_the_dialect_asks_for_guesses(monkeypatch):
    monkeypatch.setattr(dialect_of("riscv32"), "SEMICOLON_MAY_COMMENT", Dialect.SEMICOLON_MAY_COMMENT)
    program = build(".option norvc\nf: addi a0, a0, 1; ret\n", abi="ilp32")
    assert (section(program).data, program.notes) == (TWO_WORDS, ())
    assert "cannot assemble 'count it'" in refusal("f: addi a0, a0, 1 ; count it\n").message


def test_a_cpu_with_no_dialect_is_refused_by_name_and_leaves_the_others(monkeypatch):
    monkeypatch.setitem(sys.modules, "callframe.arch.riscv.dialect", None)
    for name, text in (("f.c", "void f(void) {}"), ("f.s", "f: ret")):
        assert "RISC-V: it has no 'dialect' part" in refusal(text, name, abi="lp64d").message
    assert mnemonics(build("f: pop %rbx\n ret", flags=("-m64",))) == "pop ret"
    assert mnemonics(build("f: pop %rbx\n ret")) == "pop ret"
