"""Every error of a file at once, on its line and in plain words."""

import json

import pytest

import callframe
from callframe.cli.program import main
from tests.judges import need
from tests.toolchain.building import build, refusal, section

EXIT = "li a7, 10\necall\n"
MISTAKES = [
    ("subi a0, a0, 1", "addi with a negative number"),
    ("addi a0, a0, t0", "for a register, use add"),
    ("mv t7, a0", "t0 to t6"),
    ("addi a0, a0, 5000", "[-2048, 2047]"),
    ("li $t0, 5", "no '$'"),
    ("lw t0, t1", "0(t1)"),
    ("lw t0, t1(t2)", "an offset is a number"),
    ("la a0, 8(s0)", "la takes a label"),
    ("sw t0, main", "third operand"),
    ("li t0, main", "use la"),
    ("beq t0, 5, main", "put the number in one with li"),
    ("add t0, t1", "three operands"),
    ("mv t0, 5", "use li"),
    ("j ra", "use jr"),
    ("again", "needs a colon"),
    ("ecal", "did you mean 'ecall'?"),
    ("main: nop", "already defined, on line 1"),
    (".wrod 5", "did you mean '.word'?"),
    ('.string "open', """'.string "open': this string has no closing quote"""),
    (r'.string "\u12"', r"\u takes four"),
    ("ld t0, 0(sp)", "is for RV64"),
    ("jal Main", "did you mean 'main'?"),
    ("la a0, nowhere", "'nowhere' is not defined"),
    ("j .Lgone", "'.Lgone' is not defined"),
]


def errors_of(job, *paths, **options):
    with pytest.raises(callframe.CallframeError) as caught:
        job(*paths, **options)
    return caught.value.errors


@pytest.mark.parametrize("job", [callframe.run, callframe.check])
def test_every_mistake_is_reported_in_order(job):
    text = "main: nop\n" + "".join(f"{line}\n" for line, _ in MISTAKES) + EXIT + ".globl main\n"
    errors = errors_of(job, text=text, abi="ilp32")
    assert [each.line for each in errors] == list(range(2, len(MISTAKES) + 2))
    for error, (_, words) in zip(errors, MISTAKES, strict=True):
        assert words in error.message


@pytest.mark.parametrize("command", ["run", "check", "show", "depth"])
def test_the_errors_are_in_the_json(command, tmp_path, capsys):
    path = tmp_path / "two.s"
    path.write_text("main: subi a0, a0, 1\nnop\nmv t7, a0\n")
    assert main([command, str(path), "--no-config", "--format", "json"]) == 2
    printed = capsys.readouterr()
    errors = json.loads(printed.out)["errors"]
    assert [(each["path"], each["line"]) for each in errors] == [(str(path), 1), (str(path), 3)]
    assert printed.err.count("error:") == 2


def test_nasm_and_c_give_all_their_errors():
    assert [each.line for each in refusal("int f(void) { return x; }\nint g = y;", "a.c").errors] == [1, 2]
    need("nasm")
    text = "section .text\nf: mvo rax, 1\nret\nmvo rbx, 2\n"
    assert [each.line for each in refusal(text, "a.asm").errors] == [2, 4]


def test_a_label_of_another_input_is_not_undefined(tmp_path):
    program, library = tmp_path / "main.s", tmp_path / "library.s"
    program.write_text(f"main: jal helper\ncall puts\n{EXIT}")
    library.write_text(".globl helper\nhelper: addi a0, a0, 1\nret\n")
    assert callframe.check([program, library]).passed
    assert callframe.check(tmp_path).passed
    assert "line 1: took 'helper' to be in another file" in callframe.check(program).files[0].notes
    assert [each.line for each in errors_of(callframe.run, program)] == [1]
    assert [each.line for each in errors_of(callframe.check, program, simulator="rars")] == [1, 2]
    library.write_text("helper: addi a0, a0, 1\nret\n")
    assert ".globl" in errors_of(callframe.run, [program, library])[0].message


def test_a_part_of_a_program_may_call_what_it_lacks_but_not_branch_there():
    assert callframe.check(text=".globl f\nf: j elsewhere\n", simulator="venus").passed
    [error] = errors_of(callframe.check, text=".globl f\nf: beqz a0, dnoe\ndone: ret\n", profile="course")
    assert (error.line, error.message) == (2, "the label 'dnoe' is not defined; did you mean 'done'?")


def test_an_imported_label_must_be_global(tmp_path):
    (tmp_path / "main.s").write_text(".import a.s\nmain: jal f\n")
    (tmp_path / "a.s").write_text("f: ret\n")
    [error] = errors_of(callframe.run, tmp_path / "main.s")
    assert (error.line, error.message[-10:]) == (2, "'.globl f'")


def test_a_run_suggests_a_name_on_any_cpu():
    [error] = errors_of(callframe.run, text=".globl main\nmain: push %rax\ncall twcie\ntwice: ret\n")
    assert (error.line, error.message[-21:]) == (3, "did you mean 'twice'?")


def test_the_linker_is_not_quoted(tmp_path):
    (tmp_path / "a.s").write_text(".globl f\nf: addi a0, a0, 1\nret\n")
    (tmp_path / "b.s").write_text(f".globl f, main\nmain: {EXIT}f: ret\n")
    [twice] = errors_of(callframe.run, [tmp_path / "a.s", tmp_path / "b.s"])
    assert (twice.line, twice.message.partition(" in ")[0]) == (4, "'f' is global both here and")
    [far] = errors_of(callframe.run, text=f".data\nx: .word 1\n.text\nmain: j x+4\n{EXIT}")
    assert (far.line, far.message[:19]) == (4, "'x' is too far away")


@pytest.mark.parametrize(
    "text",
    [
        "#define seven 7\nf: li a0, seven",
        "#define SEVEN 7 # a remark\n# if it is small, return it\nf: li a0, SEVEN",
        "#define N M + 1\n#define M 6\nf: li a0, N",
        "#define the result, which is a0\n#define a0 as seven\nf: li a0, 7",
    ],
)
def test_define_as_venus_has_it(text):
    assert section(build(text, course=True)).data == bytes.fromhex("13057000")


def test_each_imported_file_has_its_own_defines(tmp_path):
    (tmp_path / "main.s").write_text("#define n 2\n.import a.s\nli a0 n\njal f\nmv a1 a0\nli a0 17\necall\n")
    (tmp_path / "a.s").write_text("#define n 5\n.globl f\nf: addi a0 a0 n\nret\n")
    assert callframe.run(tmp_path / "main.s").value == 7


def test_defines_that_multiply_are_refused():
    doubling = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))
    assert "limit" in refusal(doubling + "f: li a0, M40\nli a1, 1").message


@pytest.mark.parametrize(
    ("name", "body", "abi", "in_doubt"),
    [
        ("main", "sub rsp, 40; mov ecx, 65; call putchar; add rsp, 40", "win64", False),
        ("go", "push rax; xor ecx, ecx; call ExitProcess", "win64", False),
        ("main", "push rax; mov ecx, 65; call putchar; pop rdx", "sysv64", True),
        ("wrapper", "sub rsp, 40; mov ecx, 4; call putchar; add rsp, 40", "sysv64", True),
        ("wrapper", "push rax; mov ecx, 4; call putchar; pop rdx", "sysv64", False),
        ("main", "sub rsp, 40; mov edi, 1; mov ecx, 65; call putchar; add rsp, 40", "sysv64", False),
    ],
)
def test_a_nasm_program_that_calls_as_on_windows(name, body, abi, in_doubt):
    need("nasm")
    text = f"extern putchar, ExitProcess; section .text; global {name}; {name}: {body}; ret"
    program = build(text.replace("; ", "\n"), "a.asm")
    assert (program.abi.name, "in doubt" in str(program.notes)) == (abi, in_doubt)
