"""With a baseline, only new findings fail."""

import json
import os
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.check.sources import build, findings, function, loses, right, switches_stack, write

BASELINE = "baseline.json"
FORMAT_1 = """{
  "callframe_baseline": 1,
  "accepted": [
    {"file": "a.s", "abi": "sysv64", "function": "bad", "rule": "callee-saved", "subject": "rbx"}
  ]
}
"""


def test_format_1_is_what_is_written_and_is_still_read(check):
    assert check(write("a.s", loses()), "--write-baseline", "new.json").status == 0
    assert Path("new.json").read_text() == FORMAT_1
    result = check("a.s", "--baseline", write(BASELINE, FORMAT_1))
    assert result.status == 0
    assert "Accepted by the baseline: 1 finding." in result.out


@pytest.mark.parametrize(
    ("text", "new"),
    [
        (function("bad", "mov $1, %rbx", "mov $1, %r12"), ("bad", "callee-saved", "r12")),
        (loses() + loses(name="other"), ("other", "callee-saved", "rbx")),
    ],
)
def test_a_new_finding_fails_and_is_reported_alone(check, text, new):
    result = check(write("a.s", text), "--baseline", write(BASELINE, FORMAT_1), "--format", "json")
    assert (result.status, findings(result.json)) == (1, [new])


def test_an_entry_holds_for_its_own_file_and_abi_only(check):
    write(BASELINE, FORMAT_1)
    assert check(write("b.s", loses()), "--baseline", BASELINE).status == 1
    assert check(write("a.s", loses()), "--baseline", BASELINE, "--abi", "win64").status == 1


def test_it_holds_from_any_folder(check, project, monkeypatch):
    write(BASELINE, FORMAT_1)
    write("a.s", "\n\n", right(), loses())
    os.mkdir("build")
    monkeypatch.chdir("build")
    assert check(project / "a.s", "--baseline", f"../{BASELINE}").status == 0


def stripped_library(name, clone, *others):
    """Has a nameless function that loses r12, which only a pointer in data leads to."""
    hidden = ".text\n.Lhidden:\nmov $1, %r12\nret\n.data\n.quad .Lhidden\n"
    return build(name, "".join([*others, loses(name=clone), hidden]), "-shared", "-s")


def test_it_outlasts_a_release_that_moves_and_renumbers_everything(check):
    first = stripped_library("libx.so.1.2.0", "bad.part.0")
    assert len(findings(check(first, "--format", "json").json)) == 2
    assert check(first, "--write-baseline", BASELINE).status == 0
    second = stripped_library("libx.so.1.3.1", "bad.part.7", function("added", *["nop"] * 5000))
    result = check(second, "--baseline", BASELINE)
    assert (result.status, result.err) == (0, "")
    assert "Accepted by the baseline: 2 findings." in result.out
    third = stripped_library("libx.so.1.4.0", "bad.part.7", loses(name="added"))
    assert check(third, "--baseline", BASELINE).status == 1


EVERY_KIND_OF_INSTRUCTION = """
    push %rbx; sub $16, %rsp; movaps %xmm0, (%rsp); orq $0, (%rsp); movslq (%rdi), %rax; movslq %eax, %rbx
    and $7, %ebx; or %rsi, %rbx; xor %rdx, %rbx; imul %rsi, %rbx; shr $2, %rbx; cmp %rsi, %rbx
    cmove %rsi, %r12; popcnt %rsi, %rcx; mov $1, %al; je 1f; std; rep stosb; cld; call *%rdx; syscall; jmp 2f
1:  ud2
2:  add $16, %rsp; pop %rbx; ret
"""


def test_a_nameless_function_keeps_the_name_that_format_1_gave_it(check):
    build("a.so", f".Lhidden: {EVERY_KIND_OF_INSTRUCTION}.data\n.quad .Lhidden\n", "-shared", "-s")
    released = FORMAT_1.replace("a.s", "a.so").replace("bad", "code:96dff2700b048e69").replace("rbx", "r12")
    result = check("a.so", "--baseline", write(BASELINE, released))
    assert "Accepted by the baseline: 1 finding." in result.out


def test_it_follows_a_member_from_one_release_of_a_wheel_to_the_next(check):
    for release, before in (("0.9.1", ""), ("1.0.0", right())):
        with ZipFile(f"pkg-{release}-cp311-abi3-linux_x86_64.whl", "w") as wheel:
            wheel.write(build("a.so", before + loses(), "-shared"), "pkg/native.abi3.so")
    old, new = sorted(Path().glob("*.whl"))
    check(old, "--write-baseline", BASELINE)
    assert (check(new).status, check(new, "--baseline", BASELINE).status) == (1, 0)


def test_a_strict_check_passes_what_was_undecided_before(check):
    check(write("a.s", switches_stack()), "--write-baseline", BASELINE)
    assert check("a.s", "--strict", "--baseline", BASELINE).status == 0
    write("a.s", switches_stack(), switches_stack("another"))
    assert check("a.s", "--strict", "--baseline", BASELINE).status == 1


def test_a_mended_finding_is_noted_and_rewriting_keeps_other_files(check):
    check(write("a.s", loses()), write("b.s", loses()), "--write-baseline", BASELINE)
    result = check(write("a.s", right("bad")), "--baseline", BASELINE)
    assert "accepts 1 finding that this check did not find" in result.said
    check("a.s", "--write-baseline", BASELINE)
    assert [entry["file"] for entry in json.loads(Path(BASELINE).read_text())["accepted"]] == ["b.s"]


def test_it_is_not_written_from_an_incomplete_check(check):
    write(BASELINE, FORMAT_1)
    assert check(write("a.s", right()), "missing.s", "--write-baseline", BASELINE).status == 2
    assert Path(BASELINE).read_text() == FORMAT_1


@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FORMAT_1.replace(": 1,", ": 2,"), "reads baseline format 1, not 2"),
        (FORMAT_1.replace('"rule"', '"rules"'), 'entry 1 of "accepted" needs a string for "rule"'),
        (FORMAT_1.replace("[\n", "[\n<<<<<<< HEAD\n"), "baseline.json:4: this is not a baseline"),
        ('{"schema": 1, "files": []}', "this is not a baseline"),
        (right(), "this is not a baseline"),
    ],
)
def test_any_other_file_is_refused_and_left_alone(check, flag, text, message):
    result = check(write("a.s", loses()), flag, write(BASELINE, text))
    assert (result.status, Path(BASELINE).read_text()) == (2, text)
    assert message in result.said


def test_a_missing_baseline_is_an_error(check):
    result = check(write("a.s", right()), "--baseline", BASELINE)
    assert result.status == 2
    assert "--write-baseline" in result.said
