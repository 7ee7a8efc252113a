"""Apple's x86-64 assembly, and NASM's for Mach-O."""

import pytest

import callframe
from tests.judges import need
from tests.load.building import SWITCH, with_clang

THREADS = "extern __thread int n; int next(int a, int b, int c) { return n++ + a * b + c; }"
NASM = """default rel
global _f
extern _printf, _text
_f: push rbx
    mov rdi, [rel _text wrt ..gotpcrel]
    call _printf
    pop rbx
    ret
"""


def _found(report):
    return [(each.rule, each.line) for function in report.functions for each in function.findings]


@pytest.mark.parametrize("flags", ["-O0 -g", "-O2", "-O2 -masm=intel"])
def test_clangs_output_passes(tmp_path, flags):
    path = with_clang(tmp_path, "x86_64-apple-macos12", SWITCH + THREADS, "-S", *flags.split(), output="a.s")
    found = {each.name: each.verdict for each in callframe.check(path).functions}
    assert found == dict.fromkeys(("_hidden", "_pick", "_next"), "ok")


def test_a_written_text_knows_the_c_library_and_the_way_out(tmp_path):
    (tmp_path / "a.s").write_text(
        ".globl _main\n.align 5\n_main: push %rbx\nlea text(%rip), %rdi\ncall _printf\n"
        'mov $0x2000001, %eax\nsyscall\n.cstring\ntext: .asciz "x"\n'
    )
    report = callframe.check(tmp_path / "a.s")
    assert _found(report) == [("variadic-call", 5)] and not report.functions[0].reasons


@pytest.mark.parametrize("options", [{}, {"flags": ["-f", "macho64"]}, {"abi": "darwin64"}])
def test_nasm_builds_mach_o_with_lines(tmp_path, options):
    need("nasm")
    (tmp_path / "a.asm").write_text(NASM)
    assert _found(callframe.check(tmp_path / "a.asm", **options)) == [("variadic-call", 6)]
