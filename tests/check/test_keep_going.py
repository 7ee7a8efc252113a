"""`show`, `depth` and `args` report the rest of their inputs when one is bad."""

import subprocess

import pytest

import callframe
from tests.check.sources import build, function, right, write
from tests.judges import need

BAD = "this is no instruction\n"


def errors(result):
    assert result.status == 2
    return [(each["path"], each["line"]) for each in result.json["errors"]]


@pytest.fixture
def folder():
    write("src/a.s", right("first"))
    write("src/b.s", right("second"), BAD)
    write("src/c.s", right("third"))
    return "src"


def test_show_goes_on_in_a_folder(command, folder):
    result = command("show", folder, "--format", "json")
    assert errors(result) == [("src/b.s", 6)]
    assert [each["path"] for each in result.json["files"]] == ["src/a.s", "src/c.s"]
    assert errors(command("show", folder, "second", "--format", "json")) == [("src/b.s", 6)]


def test_show_goes_on_past_a_member_and_a_name(command):
    with open(build("cut.o", right(), "-c"), "r+b") as file:
        file.truncate(100)
    subprocess.run([need("ar"), "rcS", "lib.a", "cut.o", build("a.o", right("kept"), "-c")], check=True)
    assert errors(command("show", "lib.a", "--format", "json")) == [("lib.a(cut.o)", None)]
    result = command("show", "a.o", "missing", "kept")
    assert (result.status, "kept" in result.out) == (2, True)
    assert "no function is named 'missing'" in result.said


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("show", "text"),
        ("show", "svg"),
        ("show", "html"),
        ("depth", "text"),
        ("depth", "dot"),
        ("depth", "html"),
    ],
)
def test_every_format_has_the_rest_and_stderr_has_the_error(command, folder, name, form):
    result = command(name, folder, "--format", form)
    assert (result.status, "third" in result.out) == (2, True)
    assert "error: src/b.s:6" in result.said


@pytest.mark.parametrize("bad", ["strong.s", "missing.s", "empty"])
def test_depth_gives_no_bound_and_keeps_no_limit_with_an_input_unread(command, project, bad):
    write("a.s", function("main", "push %rax; call hook; pop %rax"), ".weak hook\nhook: ret\n")
    write("strong.s", function("hook", "sub $4096, %rsp; add $4096, %rsp"), BAD)
    (project / "empty").mkdir()
    assert command("depth", "a.s", "--limit", "100").status == 0
    result = command("depth", "a.s", bad, "--limit", "100", "--format", "json")
    assert [path for path, _ in errors(result)] == [bad]
    assert [(each["name"], each["verdict"]) for each in result.json["entries"]] == [("main", "not-bounded")]
    assert (result.json["passed"], "at-most" in result.out) == (False, False)
    text = command("depth", "a.s", bad, "--limit", "100").out
    assert ("at most" in text, "ok:" in text, f"{bad} could not be read" in text) == (False, False, True)


def test_an_entry_may_be_in_the_input_that_depth_could_not_read(command, folder):
    result = command("depth", folder, "--entry", "second", "--entry", "third", "--format", "json")
    assert errors(result) == [("src/b.s", 6)]
    assert [each["name"] for each in result.json["entries"]] == ["third"]


@pytest.mark.parametrize(
    ("words", "bad"),
    [
        (["bad.h", "good.h"], "bad.h"),
        (["good.h", "missing.h"], "missing.h"),
        (["good.h", "int g(u32 x)", "int f(word x)"], "u32"),
        (["good.h", "nowhere", "f"], "nowhere"),
        (["struct s; int g(struct s x); int f(int x)"], "g: "),
    ],
)
def test_args_goes_on(command, words, bad):
    write("good.h", "typedef int word;\nint f(word x);\n")
    write("bad.h", "int g(u32 x);\n")
    result = command("args", *words, "--format", "json")
    assert (len(errors(result)), bad in result.said) == (1, True)
    assert [[each["name"] for each in abi["functions"]] for abi in result.json["abis"]] == [["f"]] * 5


def test_args_goes_on_past_an_abi_that_lacks_a_type(command):
    result = command("args", "int f(__int128 x)", "--abi", "sysv32,sysv64", "--format", "json")
    assert (len(errors(result)), [each["abi"] for each in result.json["abis"]]) == (1, ["sysv64"])
    assert "under sysv32" in result.said


@pytest.mark.parametrize("name", ["show", "depth", "args"])
def test_with_nothing_read_only_programs_get_a_result(command, name):
    assert command(name, "missing.h")[:2] == (2, "")
    assert errors(command(name, "missing.h", "--format", "json")) == [("missing.h", None)]


def test_the_api_raises_unless_it_is_told_to_keep_going(folder):
    calls = [
        (callframe.frames, folder),
        (callframe.depth, folder),
        (callframe.args, ["int f(u32 x)", "int g(int x)"]),
    ]
    for call, given in calls:
        with pytest.raises(callframe.CallframeError):
            call(given)
        assert len(call(given, keep_going=True).errors) == 1
