"""The convention, the object format and the extensions that a text is built for."""

import pytest

from callframe.abi import ABIS
from tests.judges import gcc
from tests.toolchain.building import address, build, externals, gnu_code, mnemonics, refusal, section


@pytest.mark.parametrize(
    ("text", "abi"),
    [
        ("f: ret", "sysv64"),
        ("f: movl %edi, %eax\n ret", "sysv64"),
        ("f: lea eax, [edi+1]\n ret", "sysv64"),
        ("f: mov rax, rcx\n add rax, rdi\n ret", "sysv64"),
        ("f: xor ecx, ecx\n cpuid\n mov eax, ecx\n ret", "sysv64"),
        ("f: mov eax, ecx\n imul eax, edx\n ret", "win64"),
        ("f: call __chkstk\n sub rsp, rax", "win64"),
        ("f: call qword ptr [rip + __imp_Sleep]", "win64"),
        (".seh_proc f\nf: .seh_endprologue\n ret\n.seh_endproc", "win64"),
        ("f: movl 4(%esp), %eax\n ret", "sysv32"),
        ("f: mov eax, [esp+4]\n ret 4", "sysv32"),
        ("f: mov eax, [esp+4]\n ret 8", "win32"),
        ("_f: push ebp\n call _g", "win32"),
        (".globl @f@4\n@f@4: mov eax, ecx\n ret", "win32"),
        ("f: sd ra, 8(sp)", "lp64d"),
        ("f: add a0, a0, a1\n ret", "lp64d"),
        ("f: sw ra, 12(sp)", "ilp32"),
        ("f: sw ra, 12(sp)\n fsw fs0, 8(sp)", "ilp32f"),
        ("f: sw ra, 12(sp)\n fsd fs0, 0(sp)", "ilp32d"),
        ('.attribute arch, "rv32e2p0_c2p0"\nf: ret', "ilp32e"),
        ('.attribute 5, "rv64i2p1_m2p0_xnew1p0"\nf: ret', "lp64"),
        ("# abi: win64\nf: mov rax, rdi", "win64"),
        ("// A frame for f (abi: ilp32e)\nf: ret", "ilp32e"),
        ("# ABI: whichever\nf: ret", "sysv64"),
    ],
)
def test_the_abi_comes_from_evidence_and_is_stated(text, abi):
    program = build(text)
    assert program.abi.name == abi
    assert f"assumed the ABI {abi}" in program.notes[0]
    assert "--abi" in program.notes[0]


def test_the_option_prevails_and_needs_no_note():
    program = build("# abi: win64\nf: ret", abi="sysv32")
    assert (program.abi.name, program.notes) == ("sysv32", ())


@pytest.mark.parametrize(
    ("flags", "abi"),
    [(("-m32",), "sysv32"), (("--target=x86_64-w64-mingw32",), "win64"), (("-march=rv32imac",), "ilp32")],
)
def test_compiler_flags_choose_the_abi(flags, abi):
    assert build("int f(void) { return 1; }", "f.c", flags=flags).abi.name == abi


ELF = ".globl f\n.type f, @function\nf: call g@PLT\n ret\n.size f, .-f\n"
COFF = (
    ".def f; .scl 2; .type 32; .endef\n.globl f\n"
    ".seh_proc f\nf: .seh_endprologue\n call g\n ret\n.seh_endproc\n"
)
BOTH = COFF.replace("call g", "call g@PLT") + '.type f, @function\n.section .note.GNU-stack,"",@progbits\n'


@pytest.mark.parametrize("abi", ["sysv64", "win64"])
@pytest.mark.parametrize("text", [ELF, COFF, BOTH], ids=["elf", "coff", "both"])
def test_the_directives_of_either_format_serve_under_either_abi(text, abi):
    program = build(text, abi=abi)
    assert (program.abi.name, mnemonics(program), externals(program)) == (abi, "call ret", {"g"})


def test_apples_directives_are_read():
    text = (
        ".section __TEXT,__text,regular,pure_instructions\n.build_version macos, 14, 0\n.globl _f\n_f: retq\n"
    )
    assert mnemonics(build(text + ".subsections_via_symbols\n")) == "ret"


@pytest.mark.parametrize(
    ("code", "march"),
    [
        ("mul a0, a0, a1; amoadd.w a0, a1, (a2); fadd.d fa0, fa0, fa1; c.fsdsp fs0, 8(sp)", "rv64gc"),
        ("sh1add a0, a0, a1; clz a0, a0; clmul a0, a0, a1; bset a0, a0, a1", "rv64gc_zba_zbb_zbc_zbs"),
        ("vsetvli t0, a0, e32, m1, ta, ma; vle32.v v1, (a1)", "rv64gcv"),
    ],
)
def test_riscv_extensions_need_no_flag(code, march, tmp_path):
    program = build(f"f: {code}\n")
    assert section(program).data == gnu_code(code + "\n", "lp64d", tmp_path, f"-march={march}")
    assert "c" in program.features
    assert "zcmp" not in program.features


def test_zcmp_takes_the_place_of_compressed_doubles():
    program = build("f: cm.push {ra, s0}, -16\n fsd fs0, 0(sp)\n cm.popret {ra, s0}, 16\n", abi="ilp32d")
    assert "zcmp" in program.features
    assert len(section(program).data) == 2 + 4 + 2


@pytest.mark.parametrize(
    "instruction", ["th.addsl a0, a0, a1, 1", "esp.vld.128.ip q0, a0, 16", "cv.abs a0, a0"]
)
def test_an_instruction_of_another_extension_leaves_the_other_functions(instruction):
    program = build(f"f:\n {instruction}\n ret\ng:\n addi a0, a0, 1\n ret\n", abi="ilp32")
    assert program.line_at(address(program, "g")).line == 5
    assert instruction.split()[0] in program.source.gaps["input.s", 2]


@pytest.mark.parametrize(
    ("text", "options", "line", "words"),
    [
        ("f:\n addd a0, a0, a1", {}, 2, "unknown instruction"),
        ("f:\n\n addi a0, a0, 5000", {}, 3, "[-2048, 2047]"),
        ("f:\n addi a0 a0 f1 é", {}, 2, "'addi a0 a0 f1 é'"),
        ("f:\n ld a0, 0(sp)", {"abi": "ilp32"}, 2, "--abi"),
        ("f:\n addi sp, sp, 16", {"abi": "win64"}, 2, "looks like RISC-V"),
        ('.file 1 "f.c"\n.loc 1 77\nf:\n mvo %rax, %rbx', {}, 4, "mvo"),
        (".macro bad\n mvo %rax, %rbx\n.endm\nf:\n bad", {}, 5, "mvo"),
        ("f:\n movq %rsp, %rbp\n subq $8, %rsp\n push rbx", {}, 4, "lacks its '%'"),
        ("f: nop\n/* never closed\n ret", {}, 2, "never closed"),
        ('f: nop\n.include "absent.inc"', {}, 2, "absent.inc"),
        ("f:\n stp x29, x30, [sp, -16]!\n ret", {"abi": "lp64d"}, 2, "looks like AArch64"),
        ("f:\n addiu $sp, $sp, -8\n jr $ra", {}, None, "MIPS"),
        ("f PROC\n ret\nf ENDP", {}, None, "MASM"),
    ],
)
def test_an_error_names_the_line_and_the_cause(text, options, line, words):
    error = refusal(text, "my file.s", **options)
    assert (error.path, error.line) == ("my file.s", line)
    assert words in error.message


def test_code_in_a_data_section_is_pointed_out():
    assert "'.text'" in build(".data\nx: .long 1\nf: ret\n", abi="sysv64").notes[0]


@pytest.mark.parametrize("abi", ABIS)
def test_c_library_headers_serve_every_abi(abi):
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdint", "stdlib", "setjmp", "math"))
    program = build(headers + "int f(int x) { return abs(x); }\n", "<stdin>", abi=abi)
    assert program.line_at(address(program, program.abi.symbol_prefix + "f")) == ("<stdin>", 6)


@pytest.mark.parametrize("abi", ["sysv64", "sysv32", "win64", "win32", "lp64d"])
@pytest.mark.parametrize(("name", "text"), [("f.c", "\nvoid f(void) {}"), ("f.s", "f:\n ret")])
def test_gcc_as_cc_tells_the_abi(abi, name, text):
    program = build(text, name, cc=" ".join(gcc(abi)))
    assert program.abi.name == abi
    assert program.line_at(section(program).address) == (name, 2)


def test_cc_is_steered_to_the_abi_or_refused():
    compiler = gcc("lp64d")[0]
    assert build("void f(void) {}", "f.c", cc=compiler, abi="ilp32f").features >= {"f"}
    assert "not for win64" in refusal("void f(void) {}", "f.c", cc=compiler, abi="win64").message
    assert "cannot run" in refusal("void f(void) {}", "f.c", cc="no-such-compiler").message
    assert refusal("f:\n addi a0, a0, 5000", cc=compiler).line == 2
