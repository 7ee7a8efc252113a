"""Settings and prototypes as they come from a web page or a chat."""

import json
import tomllib
from pathlib import Path

import pytest

import callframe
from callframe.files import read_structured
from tests.check.sources import loses, write

PASTES = {
    "spaces": lambda text: text.replace(" ", "\xa0"),
    "quotes": lambda text: text.replace('"', "\u201d"),
    "fences": lambda text: f"\ufeff```text\n{text}\n```".replace("\n", "\r\n"),
}
pasted = pytest.mark.parametrize("paste", PASTES.values(), ids=PASTES)


@pasted
def test_a_configuration(check, paste):
    write("callframe.toml", paste('# Ours\nignore = ["callee-saved"]\n'))
    assert check(write("a.s", loses())).status == 0


@pasted
def test_a_baseline(check, paste):
    check(write("a.s", loses()), "--write-baseline", "b.json")
    write("b.json", paste(Path("b.json").read_text()))
    assert check("a.s", "--baseline", "b.json").status == 0


@pasted
def test_compile_commands(paste):
    write("db.json", paste(json.dumps([{"file": "a.c", "command": "gcc -m32 -c a.c"}])))
    report = callframe.check(write("a.c", "void f(void) {}"), compile_commands="db.json")
    assert report.files[0].abi == "sysv32"


def test_a_valid_file_is_not_changed():
    text = (
        "# it's \u201cours\n"
        "a = 'x\u2013y'\n"
        'b = "\\"\xa0#"\n'
        'c = """\n```\n"\u2019\n```\n"""\n'
        "d = '''\n```\n'\u2019'''\n"
    )
    assert len(tomllib.loads(text)) == 4
    assert read_structured(write("a.toml", text)) == text


def test_prototypes_are_taken_from_the_c_of_a_markdown_text():
    text = "\ufeffWhy doesn't this work?\n```c\nint f(int a);\n```\n```asm\nf: ret\n```\n"
    assert [each.name for each in callframe.args(text, abi="win64").abis[0].functions] == ["f"]
