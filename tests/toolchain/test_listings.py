"""Listings as people paste them."""

import re
import subprocess
from pathlib import Path

import pytest

from callframe.inputs import open_program
from tests.judges import gcc, need
from tests.toolchain.building import (
    address,
    build,
    externals,
    gnu_code,
    instructions,
    lines,
    mnemonics,
    refusal,
    section,
)

SAMPLE = Path(__file__).with_name("sample.c")
ATT = "f:\n\tpushq %rbx\n\tmovq -8(%rdi), %rbx\n\tpopq %rbx\n\tret\n"
INTEL = "f:\n\tpush rbx\n\tmov rbx, qword ptr [rdi-8]\n\tpop rbx\n\tret\n"
RISCV = "f:\n\taddi sp, sp, -16\n\tsd ra, 8(sp)\n\tld ra, 8(sp)\n\taddi sp, sp, 16\n\tret\n"

SAVINGS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "upper case": str.upper,
    "non-breaking spaces": lambda text: re.sub("[ \t]", "\xa0", text),
    "minus signs": lambda text: text.replace("-", "\u2212"),
    "hash comments": lambda text: text.replace("\n", " # déjà vu; it's so\n"),
    "slash comments": lambda text: text.replace("\n", ' // a "quote\n'),
    "semicolon comments": lambda text: text.replace("\n", " ; keep it, as it's needed\n"),
    "block comments": lambda text: text.replace("\n", " /* a # b */\n"),
    "colours": lambda text: text.replace("ret", "\x1b[32mret\x1b[0m"),
    "line numbers": lambda text: "".join(f"{n}  {line}\n" for n, line in enumerate(text.splitlines(), 1)),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    ("text", "clean", "abi"),
    [(ATT, ATT, "sysv64"), (INTEL, ATT, "sysv64"), (RISCV, RISCV, "lp64d")],
    ids=["att", "intel", "riscv"],
)
def test_a_text_as_it_is_saved_gives_the_code_of_gnu_as(text, clean, abi, saving, tmp_path):
    path = tmp_path / "my résumé.s"
    path.write_bytes(SAVINGS[saving](text).encode())
    program = open_program(path)
    code = section(program)
    assert code.data == gnu_code(clean, abi, tmp_path)
    assert program.line_at(code.address) == (str(path), 2)
    assert (program.abi.name, program.source.listing, program.source.course) == (abi, True, False)


def test_latin_1_in_a_comment_does_no_harm_and_utf_16_is_named(tmp_path):
    path = tmp_path / "f.s"
    path.write_bytes("f: ret # déjà\n".encode("latin-1"))
    assert mnemonics(open_program(path)) == "ret"
    path.write_bytes("f: ret\n".encode("utf-16"))
    with pytest.raises(Exception, match="save it as UTF-8"):
        open_program(path)


def test_markdown_gives_its_assembly_on_the_lines_of_the_document():
    program = build(f"Why?\n```c\nint f(void);\n```\ngives\n```asm\n{INTEL}```\nThanks!", "<stdin>")
    assert lines(program) == [8, 9, 10, 11]


def test_fences_in_a_c_comment_are_left_alone():
    program = build("/* Use:\n```\nf();\n```\n*/\nint f(void) { return 1; }\n", "f.c")
    assert program.line_at(address(program, "f")).line == 6


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ("f: pushq %rbx; movq %rdi, %rbx; popq %rbx; ret", "push mov pop ret", "separate"),
        ("f: push rbx ; save it\n pop rbx ; ret", "push pop ret", "separate"),
        ("f: xor eax, eax ; clear the result\n nop ; call helper", "xor nop call", "separate"),
        ("f: nop; 1: dec %ecx; jnz 1b; ret", "nop dec jne ret", "separate"),
        ("f: nop; again: dec %ecx; jnz again", "nop dec jne", "separate"),
        ("f: rep; movsb\n ret;", "rep ret", None),
        ("f: push rbx ; prologue\n pop rbx ; eax = a + b\n ret ; return x", "push pop ret", None),
        ("f: add eax, ebx ; add a and b\n ret ; save rbx, rbp", "add ret", None),
        ("f: push rbx ; preserve rbx\n ret", "push ret", None),
        (".text\nf: nop\n; pop %rbx\n ret", "nop pop ret", "separate"),
        ("f: inc eax ; add 1\n ret", "inc ret", "comment"),
        ("f: push rdi ; push argument\n call g ; call it\n ret ; all done", "push call ret", "comment"),
        ("; sums them\nf: nop\n; pop rbx\n ret", "nop ret", "comment"),
        ("f: mov al, ';' ; the separator\n ret", "mov ret", None),
    ],
)
def test_a_semicolon_separates_where_a_statement_follows(text, expected, note):
    program = build(text, abi="sysv64")
    assert mnemonics(program) == expected
    assert [note in each for each in program.notes] == ([True] if note else [])


@pytest.mark.parametrize(
    "mistake", ["mvo %rdi, %rbx", "movq %edi, %rbx", "frobnicate %rbx; popq %rbx", "nop; frobnicate %rbx"]
)
def test_a_mistake_after_a_semicolon_is_not_dropped_as_a_comment(mistake):
    assert refusal(f"f:\n pushq %rbx; {mistake}\n ret").line == 2


def test_demangled_names_of_compiler_explorer():
    program = build(
        "square(int):\n"
        " mov eax, DWORD PTR f()::count[rip]\n"
        " mov QWORD PTR [rdi], OFFSET FLAT:vtable for A+16\n"
        " lea rax, int twice<int>(int)[rip]\n"
        " call std::map<int, char>::at(int const&) const@PLT\n"
        " call operator new(unsigned long)\n"
        " jmp square(int) [clone .cold]\n"
        "square(int) [clone .cold]:\n"
        " call main::{lambda()#1}::operator()() const # a comment\n"
        "A::~A():\n ret\n"
        "A::~A():\n ret\n"
    )
    assert [each.name for each in program.symbols] == [
        "square(int)",
        "square(int).cold",
        "A::~A()",
        "A::~A().2",
    ]
    assert externals(program) == {
        "f()::count",
        "vtable for A",
        "int twice<int>(int)",
        "std::map<int, char>::at(int const&) const",
        "operator new(unsigned long)",
        "main::{lambda()#1}::operator()() const",
    }


def test_demangled_and_accented_names_on_riscv():
    program = build("début:\n lui a0, %hi(A::n)\n lw a0, %lo(A::n)(a0)\n call g(int, char*)\n j début\n")
    assert [each.name for each in program.symbols] == ["début"]
    assert externals(program) == {"A::n", "g(int, char*)"}


def test_functions_may_be_named_like_operators_and_float_registers():
    assert externals(build("f: push rbx\n call mod\n call shl@PLT\n jmp offset")) == {"mod", "shl", "offset"}
    program = build("f1: la a0, v1\n lui a1, %hi(f3)\n beqz a0, f1\n call f2\n fmv.d f1, f2\n j f1")
    assert externals(program) == {"v1", "f2", "f3"}


@pytest.mark.parametrize("text", ["f: int 0x80 ; exit\n ret", "f: vaddps (%rax){1to16}, %zmm0, %zmm0\n ret"])
def test_assembly_that_resembles_c_is_assembly(text):
    assert build(text, "<stdin>").source.language == "assembly"


def test_a_jump_to_a_label_that_a_listing_lacks_leads_to_no_code():
    program = build("f:\n lea rdi, .LC0[rip]\n jne .L7\n ret\n", abi="sysv64")
    assert externals(program) == {".LC0"}
    assert program.line_at(address(program, ".L7")).line == 3
    assert program.source.gaps == {("input.s", 3): "the code at .L7 is not in the text"}


def test_a_whole_file_must_define_its_local_labels():
    error = refusal(".globl f\nf:\n jne .Ltypo\n.Lloop: ret\n")
    assert (error.line, error.message) == (3, "the label '.Ltypo' is not defined")


def test_data_of_a_listing_without_sections_leaves_the_code():
    program = build(
        '.LC0:\n .string "hi"\nf:\n jmp *.L4(,%rdi,8)\n.L4:\n .quad .L5\n.L5:\n ret\nn:\n .zero 4\n'
    )
    assert mnemonics(program) == "jmp ret"
    assert not program.section_at(address(program, ".L4")).writable
    assert program.section_at(address(program, "n")).writable


@pytest.mark.parametrize(
    "data",
    [
        ".Lt: .word .Lt-.La, .Lt-.Lb",
        ".Lt: .byte .La-.Lt, .Lb-.Lt",
        '.Lt: .ascii "hello"\nlength = . - .Lt\n.globl h\nh: movl $length, %eax',
        '.Lt: .ascii "hello"\n.Lend:\n.p2align 2\n.globl h\nh: movl $.Lend-.Lt, %eax',
    ],
)
def test_data_stays_among_the_code_where_its_distance_counts(data, tmp_path):
    text = f".globl f\nf: leaq .Lt(%rip), %rdx\n.La: ret\n.Lb: ret\n{data}\n.globl g\ng: ret\n"
    assert section(build(text)).data == gnu_code(text, "sysv64", tmp_path)


def test_data_in_code_is_marked_and_hand_encoded_instructions_are_not():
    program = build(
        '.text\nf: .byte 0xf3, 0x0f, 0x1e, 0xfa\n nop\n .byte 0xc3\ng: ret\ns: .asciz "abc"\nt: .long 1'
    )
    text, table = address(program, "s"), address(program, "t")
    assert program.data_in_code == [(text, text + 4), (table, table + 4)]
    assert {each.name for each in program.symbols if each.kind == "object"} == {"s", "t"}
    assert not build(".text\nf: addi a0, a0, 1\n .word 0x00150513\n ret\n").data_in_code


@pytest.mark.parametrize("abi", ["sysv64", "win64"])
def test_hand_encoded_instructions_have_their_lines(abi):
    assert lines(build("f:\n .byte 0x53\n nop\n\n .byte 0x5b\n ret\n", abi=abi)) == [2, 3, 5, 6]
    program = build("f:\n .insn r 0x33, 0, 0, a0, a0, a1\n .word 0x13\n ret\n", abi="lp64d")
    assert [program.line_at(address(program, "f") + offset).line for offset in (0, 4, 8)] == [2, 3, 4]


def shapes(program):
    """Without padding, and without the numbers that depend on how long each instruction is."""
    texts = (
        text for _, text in instructions(program) if not re.match(r"nop|xchg ax|lea (e.i), \[\1\]", text)
    )
    return [re.sub(r"\b\d[\dA-F]{2,}h|short |near ", "", text) for text in texts]


@pytest.mark.parametrize("flags", [["-O0", "-fno-pie"], ["-O2", "-g", "-fPIC"]], ids=["O0", "O2"])
@pytest.mark.parametrize("syntax", ["att", "intel"])
@pytest.mark.parametrize("abi", ["sysv64", "sysv32", "win64", "win32"])
def test_what_gcc_prints_gives_what_gcc_builds(abi, syntax, flags, tmp_path):
    source, built = tmp_path / "sample.s", tmp_path / "sample.o"
    subprocess.run([*gcc(abi), *flags, "-w", f"-masm={syntax}", "-S", SAMPLE, "-o", source], check=True)
    subprocess.run([*gcc(abi), "-c", source, "-o", built], check=True)
    program = open_program(source)
    assert (program.abi.name, program.source.syntax, program.source.listing) == (abi, syntax, False)
    assert shapes(program) == shapes(open_program(built))
    written = source.read_text().split("\n")
    returns = [program.line_at(at) for at, text in instructions(program) if text == "ret"]
    assert returns
    assert {(file, written[line - 1].strip()) for file, line in returns} == {(str(source), "ret")}


def disassembly(abi, folder, *flags):
    built = folder / "sample.o"
    subprocess.run([*gcc(abi), "-O1", "-fno-jump-tables", "-c", SAMPLE, "-o", built], check=True)
    objdump = need("riscv64-linux-gnu-objdump" if abi == "lp64d" else "objdump")
    return open_program(built), subprocess.check_output([objdump, *flags, built], text=True)


@pytest.mark.parametrize("flags", [["-dr"], ["-dr", "-Mintel"], ["-dr", "--no-show-raw-insn"]], ids=str)
@pytest.mark.parametrize("abi", ["sysv64", "win64", "sysv32"])
def test_objdump_output_is_read(abi, flags, tmp_path):
    original, text = disassembly(abi, tmp_path, *flags)
    program = build(text, "<stdin>")
    assert program.abi.name == abi
    expected = [each.split()[0] for each in shapes(original)]
    # The code of further sections follows.
    assert [each.split()[0] for each in shapes(program)][: len(expected)] == expected
    assert {"report", "fail", "use"} <= externals(program)
    assert "<widen>:" in text.split("\n")[program.line_at(address(program, "widen")).line - 2]


def test_objdump_output_of_a_stripped_file_is_read():
    program = build("0000000000001040 <.text>:\n    1040:\tc3                   \tret\n")
    assert address(program, "sub_1040") == section(program).address


def test_gdb_output_is_read():
    program = build(
        "Dump of assembler code for function main:\n"
        "   0x0000000000001139 <+0>:\tpush   %rbp\n"
        "=> 0x000000000000113a <+1>:\tcall   0x1030 <puts@plt>\n"
        "   0x000000000000113f <+6>:\tjne    0x1139 <main>\n"
        "   0x0000000000001141 <+8>:\tjmp    *%rax\n"
        "End of assembler dump.\n"
    )
    assert (lines(program)[:3], externals(program)) == ([2, 3, 4], {"puts"})
    assert address(program, "main") == section(program).address
    assert "jmp *%rax" in program.source.gaps["input.s", 5]


def test_keywords_in_upper_case(tmp_path):
    text = "vsetvli t0, a0, e32, m1, ta, ma\nfence rw, w\ncsrr a0, mstatus\nfadd.d fa0, fa0, fa1, rtz\n"
    assert section(build(text.upper())).data == gnu_code(text, "lp64d", tmp_path, "-march=rv64gcv")
    assert section(build("REP STOSQ")).data == gnu_code("rep stosq\n", "sysv64", tmp_path)


def test_objdump_output_for_riscv_is_read(tmp_path):
    _, text = disassembly("lp64d", tmp_path, "-dr")
    assert {"report", "fail", "use"} <= externals(build(text))


@pytest.mark.parametrize("abi", ["sysv64", "sysv32", "lp64d"])
def test_objdump_output_without_its_relocations_is_refused_with_advice(abi, tmp_path):
    assert "objdump -dr" in refusal(disassembly(abi, tmp_path, "-d")[1]).message


def test_a_few_lines_of_objdump_copied_from_a_terminal_are_read():
    text = "    1060:\tbb 01 00 00 00       \tmov    $0x1,%ebx\n    1065:\tc3                   \tret\n"
    assert mnemonics(build(text.expandtabs())) == "mov ret"


@pytest.mark.parametrize("flag", ["--no-addresses", "--prefix-addresses", "--visualize-jumps"])
def test_other_layouts_of_objdump_are_refused_with_advice(flag, tmp_path):
    message = refusal(disassembly("sysv64", tmp_path, "-dr", flag)[1]).message
    assert "plain 'objdump -dr'" in message
    assert "'.L" not in message


@pytest.mark.parametrize("word", ["add  eax, 1", "dec  ecx", "fadd  dword ptr [rax]"])
def test_a_label_and_a_mnemonic_that_read_as_hexadecimal_are_no_disassembly(word):
    assert mnemonics(build(f"f:\tnop\n1:\t{word}\n ret\n")) == f"nop {word.split()[0]} ret"


def test_a_callee_in_a_disassembly_may_have_a_keyword_in_its_name():
    text = "00401000 <f>:\n  401000:\te8 fb 0f 00 00       \tcall   402000 <get_ptr>\n"
    assert externals(build(text + "  401005:\tc3                   \tret\n")) == {"get_ptr"}


def test_the_name_in_a_type_directive_keeps_its_case():
    (symbol,) = build(".type PREFIXED, @FUNCTION\nPREFIXED: ret\n").symbols
    assert (symbol.name, symbol.kind) == ("PREFIXED", "function")
