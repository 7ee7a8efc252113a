"""`-o` never replaces a file that the command reads or writes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.check.sources import CALLFRAME, build, function, loses, right, write
from tests.judges import need

BASELINE = '{"callframe_baseline": 2, "accepted": []}'
DATABASE = json.dumps([{"directory": ".", "file": "src/a.s", "arguments": ["cc"]}])
C = "int f(void) { return 1; }\n"


def refuses(command, victim, *words, output=None):
    before = Path(victim).read_bytes()
    result = command(*words, "--format", "json", "-o", output or victim)
    assert (result.status, Path(victim).read_bytes()) == (2, before)
    assert "-o would overwrite" in result.said


@pytest.mark.parametrize("name", ["check", "show", "depth"])
@pytest.mark.parametrize(
    ("victim", "files"),
    [
        ("src/b.s", {"src/b.s": right("other")}),
        ("src/m.inc", {"src/b.s": '.include "m.inc"\n', "src/m.inc": "# macros\n"}),
        ("src/m.h", {"src/b.S": '#include "m.h"\n', "src/m.h": "#define A 1\n"}),
        ("src/n.h", {"src/b.c": f'#include "m.h"\n{C}', "src/m.h": '#include "n.h"\n', "src/n.h": "\n"}),
        ("src/m.h", {"src/b.c": '#include "m.h"\n#include "missing.h"\n', "src/m.h": "\n"}),
        ("src/data", {"src/b.s": '.data\n.incbin "data"\n', "src/data": "bytes"}),
        ("data", {"src/b.c": f'__asm__(".data; .incbin \\"data\\"; .text");\n{C}', "data": "bytes"}),
        ("callframe.toml", {"callframe.toml": "strict = true\n"}),
        ("pyproject.toml", {"pyproject.toml": "[tool.callframe]\n"}),
        ("known.json", {"callframe.toml": 'baseline = "known.json"', "known.json": BASELINE}),
        (
            "n.h",
            {"callframe.toml": 'headers = ["m.h"]', "m.h": '#include "n.h"\n', "n.h": "int good(int);\n"},
        ),
        (
            "compile_commands.json",
            {"callframe.toml": 'compile-commands = "."', "compile_commands.json": DATABASE},
        ),
    ],
)
def test_a_file_that_the_command_line_does_not_name(command, name, victim, files):
    for path, text in {"src/a.s": right(), **files}.items():
        write(path, text)
    refuses(command, victim, name, "src")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_another_name_of_an_input(command, link):
    link(write("src/a.s", right()), "report")
    refuses(command, "src/a.s", "check", "src", output="report")


@pytest.mark.parametrize("line", ['%include "m.inc"', 'section .data\nincbin "m.inc"'])
def test_a_file_that_nasm_reads(command, line):
    need("nasm")
    write("a.asm", f"global f\nsection .text\nf: ret\n{line}\n")
    refuses(command, write("m.inc", "; nothing\n"), "check", "a.asm")


def test_a_file_that_only_a_worker_reads(command):
    for number in range(12):
        write(f"src/{number}.s", '.include "m.inc"\n' * (number == 7), right())
    refuses(command, write("src/m.inc", "# macros\n"), "check", "src", "--jobs", "2")


def test_a_member_of_a_thin_archive(command):
    subprocess.run([need("ar"), "rcT", "thin.a", build("a.o", right(), "-c")], check=True)
    refuses(command, "a.o", "check", "thin.a")


def test_a_source_that_debug_information_leads_to(command):
    build("a.o", f'.include "{write("a.s", loses())}"', "-c", "-g")
    refuses(command, "a.s", "check", "a.o")


def test_a_baseline_that_is_yet_to_be_written(check):
    result = check(write("a.s", loses()), "--write-baseline", "new.json", "-o", "./new.json")
    assert (result.status, os.path.exists("new.json")) == (2, False)


def test_the_files_of_the_other_commands(command):
    write("a.s", function("main", "xor %eax, %eax"))
    assert command("depth", "a.s", "--format", "json", "-o", "old.json").status == 0
    refuses(command, "old.json", "depth", "a.s", "--compare", "old.json")
    refuses(command, write("facts.toml", "version = 1\n"), "depth", "a.s", "--facts", "facts.toml")
    refuses(command, write("n.h", "int f(int);\n"), "args", write("m.h", '#include "n.h"\n'), "f")
    write("docs/page.md", "<!-- callframe show ../a.s -->\n![main](main.svg)\n")
    assert command("figures", "docs").status == 0
    for victim in ("a.s", "docs/page.md", "docs/main.svg"):
        refuses(command, victim, "figures", "docs")


def test_standard_input():
    with open(write("a.s", right()), "rb") as source:
        done = subprocess.run([*CALLFRAME, "check", "-", "-o", "a.s"], stdin=source, capture_output=True)
    assert (done.returncode, Path("a.s").read_text()) == (2, right())


def test_an_earlier_report_in_an_input_folder_is_replaced(check):
    write("a.c", "#include <stdio.h>\n", C)
    write("report.json", "old")
    assert check(".", "--format", "json", "-o", "report.json").status == 0
    assert json.loads(Path("report.json").read_text())["passed"]
