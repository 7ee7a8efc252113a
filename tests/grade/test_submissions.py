"""Files as students hand them in, and that none of them touches another's score."""

import io
import os
import sys
import zipfile

import pytest

import callframe
from callframe.grading import marking
from tests.grade.programs import DOUBLING, MAIN, RARS, THRICE, TWICE, cases

GOOD = MAIN + TWICE


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def grades(*paths, **options):
    return callframe.grade("cases.toml", paths, **options).submissions


def test_any_name_and_encoding(write):
    names = write(
        {
            "My Solution (2).ASM": b"\xef\xbb\xbf" + GOOD.replace("\n", "\r\n").encode(),
            "notepad.s.txt": GOOD.encode("utf-16"),
            'Zo\u00eb\'s "lab"': b"# caf\xe9\r" + GOOD.replace("\n", "\r").encode(),
            "-": GOOD,
            "upload.zip": zipped({"lab/a.s": GOOD, "__MACOSX/lab/._a.s": b"\0\5", "../../b.s": THRICE}),
        }
    )
    write({"cases.toml": b"\xef\xbb\xbf" + DOUBLING.replace("\n", "\r\n").encode()})
    assert [(each.path, each.score, each.out_of) for each in grades(*names)] == [(n, 3, 3) for n in names]


@pytest.mark.parametrize(
    ("files", "used"),
    [
        (
            {"m.s": MAIN, "t.s": TWICE, ".DS_Store": b"\0", "t.s~": THRICE, "t.o": b"\0", "a.pdf": b"\0"},
            "m.s t.s",
        ),
        ({"lab 1/a.s": GOOD, "old/a.s": MAIN + THRICE, "hello.s": "nonsense", "test.s": MAIN}, "lab 1/a.s"),
        ({"a.s": GOOD, "a copy.s": MAIN + THRICE, "a (1).s": MAIN + THRICE}, "a.s"),
        ({"a.s": MAIN + '.include "t.s"\n', "t.s": TWICE}, "a.s"),
        ({"src/a.s": MAIN + '.include "../lib/t.inc"\n', "lib/t.inc": TWICE}, "src/a.s"),
        ({"README.txt": "twice: my work", "lab1.txt": GOOD}, "lab1.txt"),
        ({"upload.zip": zipped({"a.s": GOOD})}, "a.s"),
    ],
)
def test_folders(write, files, used):
    write({"cases.toml": DOUBLING, **{f"two/{name}": text for name, text in files.items()}})
    (grade,) = grades("two")
    assert (grade.score, " ".join(sorted(grade.files))) == (3, used)


def test_a_draft_does_not_stand_in_for_a_broken_file(write):
    write({"cases.toml": DOUBLING, "two/src/a.s": GOOD + "addd a0\n", "two/old/a.s": GOOD})
    (grade,) = grades("two")
    assert (grade.score, grade.errors[0][:2]) == (0, ("src/a.s", GOOD.count("\n") + 1))


def test_a_tie_is_told_and_sources_settles_it(write):
    write({"cases.toml": DOUBLING, "two/Ex1.S.txt": GOOD, "two/ex2.s": MAIN + THRICE})
    assert "both Ex1.S.txt and ex2.s define 'twice'" in grades("two")[0].cases[0].why
    write({"cases.toml": 'sources = ["ex1.s"]\n' + DOUBLING})
    assert grades("two")[0].score == 3


def test_nothing_outside_a_submission_counts(write, tmp_path):
    thieves = {
        "beside.s": '.include "one.s"\n',
        "absolute.s": f'.include "{tmp_path / "one.s"}"\n',
        "imports.s": ".import one.s\n",
        "cpp.S": '#include "one.s"\n',
    }
    write({"cases.toml": DOUBLING, "one.s": GOOD, "up/a.s": '.include "../one.s"\n', **thieves})
    os.mkdir("link")
    os.symlink(tmp_path / "one.s", "link/a.s")
    found = grades("one.s", "up", "link", *thieves)
    assert [each.score for each in found] == [3, 0, 0, 0, 0, 0, 0]
    assert "lies outside the submission" in found[3].cases[0].why
    assert not [each.errors for each in found if "callframe-" in str(each.errors).replace(str(tmp_path), "")]


def test_the_teachers_include_replaces_the_students(write):
    top = RARS + 'includes = ["given/lib.s"]'
    own = '.include "lib.s"\n'
    write({"cases.toml": cases(top, 'call = "twice(5)"\nvalue = 10'), "given/lib.s": TWICE})
    write({"a.s": own, "two/a.s": own, "two/lib.s": THRICE})
    assert [each.score for each in grades("a.s", "two")] == [1, 1]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_bad_submission_loses_only_its_own_points(write, jobs):
    bad = {
        "empty.s": "",
        "binary.s": bytes(range(256)),
        "damaged.zip": b"PK\3\4 and no more",
        "typo.s": GOOD.replace("add ", "addd "),
        "loop.s": MAIN + "twice: addi a0, a0, 1\nj twice\n",
        "flood.s": MAIN + "twice: li a7, 34\necall\nj twice\n",
        "runaway.s": MAIN + "twice: addi sp, sp, -16\nsw ra, 0(sp)\njal twice\n",
        "huge.s": GOOD + ".data\n.space 1000000000\n",
    }
    write({"cases.toml": DOUBLING, "first.s": GOOD, "last.s": GOOD, "junk/photo.png": b"\0", **bad})
    told = []
    found = grades("first.s", *bad, "junk", "last.s", jobs=jobs, progress=lambda share, _: told.append(share))
    assert [each.score for each in found] == [3, *[0] * (len(bad) + 1), 3]
    reasons = [case.why for each in found[1:-1] for case in each.cases]
    assert not [why for why in reasons if "internal error" in why or " --" in why]
    assert (len(told), told[-1]) == (len(found), 1)


@pytest.mark.skipif(sys.platform != "linux", reason="workers must be forked to see the patch")
def test_a_crash_costs_one_submission(write, monkeypatch):
    unpack = marking.unpack
    monkeypatch.setattr(
        marking, "unpack", lambda path, *rest: os._exit(1) if path == "b.s" else unpack(path, *rest)
    )
    write({"cases.toml": DOUBLING, "a.s": GOOD, "b.s": GOOD, "c.s": GOOD})
    assert [each.score for each in grades("a.s", "b.s", "c.s", jobs=2)] == [3, 0, 3]


def test_a_submission_is_built_and_linked_once(write, monkeypatch):
    from callframe.toolchain import tools

    run = tools.run

    def logged(command, *rest, **options):
        with open("log", "a") as log:
            print(command[1], file=log)
        return run(command, *rest, **options)

    monkeypatch.setattr(tools, "run", logged)
    monkeypatch.setenv("CALLFRAME_NO_CACHE", "1")
    write({"cases.toml": DOUBLING + cases("", *(f'call = "twice({n})"' for n in range(4))), "a.s": GOOD})
    assert grades("a.s")[0].passed
    with open("log") as log:
        assert log.read().split() == ["clang", "ld.lld"]
