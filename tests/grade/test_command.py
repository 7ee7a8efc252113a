"""Mistakes in a cases file, and the forms of the result."""

import csv
import io
import json
from pathlib import Path

import pytest

from callframe.cli import main
from tests.grade.programs import DOUBLING, MAIN, RARS, THRICE, TWICE, cases

FIRST = 'call = "f(1)"\nvalue = 1\nstdout = """\nvalu = 2\n[[case]]\n"""'


@pytest.mark.parametrize(
    ("top", "case", "message"),
    [
        ("", "valu = 2 #!", "unknown key 'valu'; did you mean 'value'?"),
        ("", 'call = "f(1" #!', "call: expected a function and its arguments"),
        ("", 'call = "f(1)"\npoints = "2" #!', "points: expected a number"),
        ("", "max_steps = 0 #!", "max_steps: expected a whole number"),
        ("", 'abi = "lp64" #!', "'abi' belongs above the first [[case]]"),
        ("", 'driver = "none.s" #!', "driver: there is no file none.s"),
        ("", 'call = "f(1)"\nbuffers = { 1 = [1] } #!', "argument 1 is no string or list"),
        ("", 'call = "f([1, 2])"\nbuffers = { 1 = [1] } #!', "argument 1 has 2 items, not 1"),
        ("", "[case.globals] #!\nx = 1.5", "say which type it has"),
        ("", 'files = { in.txt = "" } #!', "a name with a dot needs quotes"),
        ("", 'ignore = ["callee-save"] #!', "did you mean 'callee-saved'?"),
        ("", 'call = "f(1, 2)" #!\nprototype = "int f(int)"', "f takes 1 argument, not 2"),
        ("", "stdout = six #!", "this is not valid TOML"),
        ('simulator = "rarz" #!', "", "did you mean 'rars'?"),
        ('prototype = "int f(itn x)" #!', "", "prototype: "),
        ("version = 2 #!\nnew = 1", "", "version: expected 1"),
        ("value = 2 #!", "", "'value' belongs under a [[case]]"),
    ],
)
def test_a_mistake_is_told_with_its_line(write, capsys, top, case, message):
    text = cases(top, FIRST, case)
    write({"cases.toml": text, "a.s": TWICE})
    assert main(["grade", "cases.toml", "a.s"]) == 2
    line = text.count("\n", 0, text.index("#!")) + 1
    error = capsys.readouterr().err
    assert error.startswith(f"error: cases.toml:{line}: ")
    assert message in error


def test_the_teachers_other_mistakes_give_no_grades(write, capsys):
    write({"c.toml": DOUBLING, "none.toml": RARS, "d.toml": 'driver = "d.s"\n' + DOUBLING})
    write({"a.s": MAIN + TWICE, "b.s": TWICE, "d.s": "main: nop\naddd a0"})
    for words, message in (
        (["c.toml", "a.s", "typo.s"], "typo.s: there is no such file"),
        (["none.toml", "a.s"], "it has no case"),
        (["d.toml", "a.s"], "d.s:2: "),
        (["c.toml", "a.s", "b.s", "--format", "gradescope"], "is for one submission"),
        (["c.toml", "a.s", "-o", "a.s"], "would overwrite this input"),
    ):
        assert main(["grade", *words]) == 2
        out, error = capsys.readouterr()
        assert (out, message in error) == ("", True)


def test_json(write, capsys):
    write({"cases.toml": DOUBLING, "a.s": MAIN + TWICE, "b.s": MAIN + THRICE})
    assert main(["grade", "cases.toml", "a.s"]) == 0
    capsys.readouterr()
    assert main(["grade", "cases.toml", "a.s", "b.s", "--format", "json"]) == 1
    document = json.loads(capsys.readouterr().out)
    assert document["schema"] == 1
    assert [(each["path"], each["score"], each["out_of"]) for each in document["submissions"]] == [
        ("a.s", 3, 3),
        ("b.s", 0, 3),
    ]
    assert [(each["name"], each["passed"], each["why"]) for each in document["submissions"][1]["cases"]] == [
        ("twice(5)", False, "twice returns 15, expected 10"),
        ("case 2", False, 'the output is "9", expected "6"'),
    ]


def test_a_students_text_stays_text(write, capsys):
    names = write({"=SUM(1,2).s": "addd", ' @a";=1\n\x1b[2J.s': MAIN + TWICE})
    write({"cases.toml": DOUBLING})
    main(["grade", "cases.toml", *names, "--format", "csv"])
    text = capsys.readouterr().out
    heading, first, second = csv.reader(io.StringIO(text))
    assert heading == ["path", "score", "out_of", "twice(5)", "case 2", "why"]
    assert (first[:5], second[1:]) == (["'=SUM(1,2).s", "0", "3", "0", "0"], ["3", "3", "2", "1", ""])
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    main(["grade", "cases.toml", *names])
    assert "\x1b" not in text + capsys.readouterr().out


def test_feedback_and_gradescope_keep_hidden_cases(write, capsys):
    text = cases(
        RARS,
        'call = "twice(1)"\nvalue = 2',
        'call = "twice(4321)"\nvalue = 8642\nhidden = true\npoints = 0.5',
    )
    write({"cases.toml": text, "in/al/lab.s": THRICE, "in/bo/lab.s": TWICE, "in/al_lab.s": "twice: addd"})
    main(["grade", "cases.toml", "in/al/lab.s", "in/bo/lab.s", "in/al_lab.s", "--feedback", "out"])
    told = {path.name.removesuffix(".feedback.txt"): path.read_text() for path in Path("out").iterdir()}
    assert told.keys() == {"al_lab.s", "bo_lab.s", "al_lab.s-2"}
    assert "twice returns 3, expected 2" in told["al_lab.s"]
    assert "1.5/1.5" in told["bo_lab.s"]
    assert told["al_lab.s-2"].count("al_lab.s:1: ") == 1
    assert not [each for each in told.values() if "4321" in each or "8642" in each]
    main(["grade", "cases.toml", "in/bo", "--format", "gradescope", "-o", "results.json"])
    results = json.loads(Path("results.json").read_text())
    assert results["score"] == 1.5
    assert [
        (each["score"], each["max_score"], each["status"], each["visibility"]) for each in results["tests"]
    ] == [
        (1, 1, "passed", "visible"),
        (0.5, 0.5, "passed", "after_published"),
    ]
