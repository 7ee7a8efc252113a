"""What the server answers about a text."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import callframe
from callframe.workbench.draft import Draft
from callframe.workbench.examples import examples
from callframe.workbench.place import Place
from tests.judges import gcc

EXAMPLES = {each.file: each for each in examples()}
# The rule, and the text of the line to blame.
BUGS = {
    "early_return.s": ("stack-balance", "bxlo    lr"),
    "lost_register.s": ("callee-saved", "mv      s1, a0"),
    "misaligned.s": ("stack-alignment", "call    puts"),
}
# What each computes, by arithmetic.
RESULTS = {
    "frame_record.s": "= 81",
    "factorial.s": r"\b24\b",
    "rars.s": "42",
    "venus.s": "15",
    "frame_pointer.s": r"\b25\b",
    "locals.c": "The sum is 28",
    "arguments.c": r"\b54\b",
}


def choices(example):
    return {key: getattr(example, key) for key in ("text", "call", "stdin", "simulator", "second_abi")}


def marks(build):
    return [(each["severity"], each["line"]) for each in build["problems"]]


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_has_only_the_bug_that_its_title_promises(server, name):
    example = EXAMPLES[name]
    lines = example.text.split("\n")
    for build in server.ask("check", **choices(example))["builds"]:
        found = [(each["rule"], lines[each["line"] - 1].strip()) for each in build["problems"]]
        assert found == ([BUGS[name]] if "bug" in example.title else [])
        assert build["functions"]


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(server, name):
    pytest.importorskip("unicorn")
    status, page = server.request(server.ask("run", level="-O0", **choices(EXAMPLES[name]))["player"])
    assert status == 200
    outcome = re.search(r'id="outcome">([\w-]+)', page)[1]
    assert outcome in (["violation"] if name in BUGS else ["returned", "exited"])
    if name in RESULTS:
        assert re.search(RESULTS[name], "".join(re.findall(r'"ending":".*?"|"output":.*?"\]\]', page)))


@pytest.mark.parametrize(
    ("abi", "suffix", "text"),
    [
        ("lp64d", ".s", "f:\n  addi a0, a0\n  ret\n  frob a1\n"),
        ("sysv64", ".c", "int f(void)\n{\n    int a = missing;\n    return a + absent;\n}\n"),
    ],
)
def test_build_errors_are_on_the_lines_that_gcc_blames(server, tmp_path, abi, suffix, text):
    source = tmp_path / f"wrong{suffix}"
    source.write_text(text)
    judged = subprocess.run([*gcc(abi), "-c", source.name], cwd=tmp_path, capture_output=True, text=True)
    blamed = [int(line) for line in re.findall(r"(?i):(\d+):(?:\d+:)? error", judged.stderr)]
    assert len(blamed) == 2
    build = server.check(text, abi=abi)
    assert marks(build) == [("error", line) for line in blamed]
    assert "functions" not in build


def test_a_mistyped_label_is_an_error(server):
    build = server.check("main:\n  jal twise\n  li a7, 10\n  ecall\ntwice:\n  ret\n", simulator="rars")
    assert marks(build) == [("error", 2)]
    assert "functions" not in build


def test_it_says_what_check_says(server):
    """The workbench builds a text once, and so does not go through `callframe.check`."""
    root = Path(__file__).parents[2] / "examples"
    for path in (each for folder in ("bugs", "frames", "run") for each in (root / folder).iterdir()):
        report, build = callframe.check(path), server.check(path.read_text())
        assert [each["verdict"] for each in build["functions"]] == [each.verdict for each in report.functions]
        found = {(each["rule"], each["line"]) for each in build["problems"] if each["rule"]}
        causes = (each for finding in report.findings for each in (finding, *finding.repeats))
        assert found == {(each.rule, each.line) for each in causes}


def test_an_undecided_function_is_marked_at_its_instruction(server):
    undecided = server.check(".globl f\nf:\n  nop\n  .insn r 0x0b, 0, 0, a0, a1, a2\n  ret\n", abi="ilp32")
    assert marks(undecided) == [("undecided", 4)]


def test_a_comment_accepts_a_finding_as_it_does_for_check(server):
    text = ".globl f\nf:\n  li s1, 1 {}\n  ret\n"
    assert marks(server.check(text.format(""))) == [("error", 3)]
    assert marks(server.check(text.format("# callframe: ignore[callee-saved]"))) == []


def test_each_abi_judges_the_same_text_by_its_own_rules(server):
    text = ".globl f\nf:\n  xor %esi, %esi\n  ret\n"
    first, second = server.ask("check", text=text, abi="sysv64", second_abi="win64")["builds"]
    assert (marks(first), marks(second)) == ([], [("error", 3)])


def test_the_level_reaches_the_compiler(server):
    text = "#ifdef __OPTIMIZE__\nvoid fast(void) {}\n#else\nvoid slow(void) {}\n#endif\n"
    names = [server.check(text, level=level)["functions"][0]["name"] for level in ("-O0", "-O2")]
    assert names == ["slow", "fast"]


def test_the_simulator_reaches_the_check(server):
    text = "f:\n  ret\n"
    assert "course" in server.check(text, abi="ilp32", simulator="venus")["summary"]
    assert "course" not in server.check(text, abi="ilp32")["summary"]
    assert "venus" in server.check(text, abi="win64", simulator="venus")["problems"][0]["message"]


def test_a_run_with_no_main_names_the_field_and_no_option(server):
    pytest.importorskip("unicorn")
    (problem,) = server.ask("run", text="int twice(int n) { return 2 * n; }")["problems"]
    assert "beside Run, as in twice(1)" in problem["message"]


def test_a_loop_that_prints_for_ever_still_reaches_the_player(server):
    pytest.importorskip("unicorn")
    answer = server.ask("run", text='#include <stdio.h>\nint main(void) { for (;;) puts("once more"); }')
    assert "once more" in server.request(answer["player"])[1]


def test_a_figure_has_the_function_under_both_abis(server):
    text = EXAMPLES["arguments.c"].text
    svg = server.ask("figure", text=text, function="score", abi="win32", second_abi="lp64d", figure="frame")
    words = " ".join(ElementTree.fromstring(svg["svg"]).itertext())
    assert "score" in words and "RISC-V" in words and "Windows 32-bit" in words


@pytest.mark.parametrize(
    "text", ["", "\n\n", "\tli a0, '\U0001f600' # \u00e9\n  ?? \"open", "int f() {\n/* a\nb */ }\n#if 0\n\f"]
)
def test_colours_cover_each_line_exactly(server, text):
    lines = server.ask("highlight", text=text)["lines"]
    assert ["".join(piece for _, piece in line) for line in lines] == text.split("\n")


@pytest.mark.parametrize("text", ["", "# nothing\n", "\0\0", "\ud83d", ".data\nx: .word 1\n"])
def test_a_text_with_no_code_gets_a_plain_answer(server, text):
    build = server.check(text)
    assert not build.get("functions")
    assert not [each for each in build["problems"] if "internal" in each["message"]]


@pytest.mark.parametrize("file", ["mine.s", "mine.c"])
def test_an_example_keeps_its_language_in_the_place_of_a_file(file):
    for name, example in EXAMPLES.items():
        assert Place(file).language(Draft(example.text)) == ("c" if name.endswith(".c") else "assembly")
    assert Place("mine.c").language(Draft("int unfinis")) == "c"


def test_a_run_that_lacks_input_names_the_field_and_no_option(server):
    pytest.importorskip("unicorn")
    _, page = server.request(server.ask("run", text="main:\n  li a7, 5\n  ecall\n")["player"])
    assert "under Input" in page
    assert "--stdin" not in page and "--abi" not in page


def test_a_smashed_stack_reaches_the_player(server):
    """To name the store takes several replays, each in an emulator of its own."""
    pytest.importorskip("unicorn")
    text = f'#include <string.h>\nint main(void) {{ char b[8]; strcpy(b, "{"a" * 38}"); return 0; }}'
    _, page = server.request(server.ask("run", text=text, abi="ilp32", level="-O0")["player"])
    assert 'id="outcome">violation' in page
