"""With a baseline, only new findings fail."""

import json
import os
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.check.sources import build, findings, function, loses, right, switches_stack, write
from tests.judges import gcc

BASELINE = "baseline.json"
FORMAT_1 = """{
  "callframe_baseline": 1,
  "accepted": [
    {"file": "a.s", "abi": "sysv64", "function": "bad", "rule": "callee-saved", "subject": "rbx"}
  ]
}
"""
FORMAT_2 = FORMAT_1.replace(": 1,", ": 2,").replace(
    '"rbx"', '"rbx", "severity": "error", "cause": "mov rbx, 1", "path": []'
)


def test_format_2_is_what_is_written(check):
    assert check(write("a.s", loses()), "--write-baseline", BASELINE).status == 0
    assert Path(BASELINE).read_text() == FORMAT_2
    result = check("a.s", "--baseline", BASELINE)
    assert result.status == 0
    assert "Accepted by the baseline: 1 finding." in result.out


def test_an_accepted_warning_does_not_accept_an_error(check):
    write(BASELINE, FORMAT_2.replace("error", "warning"))
    assert check(write("a.s", loses()), "--baseline", BASELINE).status == 1
    source = 'void g(void); void f(void) {{ __asm__("{}" ::: "rax", "rcx", "rdx"); }}'
    check(write("a.c", source.format("push %%rbx; cpuid; pop %%rbx")), "--write-baseline", "c.json")
    assert '"warning"' in Path("c.json").read_text()
    write("a.c", source.format("sub $16, %%rsp; call g; add $16, %%rsp"))
    assert check("a.c", "--baseline", "c.json").status == 1


def on_paths(*bodies, before=()):
    """Takes each body if edi is its number."""
    tests = [f"cmp ${number}, %edi; je {number + 1}f" for number in range(len(bodies))]
    return function("f", *before, *tests, "ret", *(f"{n + 1}: {body}; ret" for n, body in enumerate(bodies)))


MISALIGNED = "call g"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (right() + "\n\n" + on_paths(MISALIGNED, "nop", before=["nop"] * 300), 0),
        (on_paths(MISALIGNED, "nop", before=["test %esi, %esi", "jnz 9f", "ret", "9:"]), 0),
        (on_paths("test %esi, %esi; jz 9f; inc %eax; 9: call g", "nop"), 0),
        (on_paths(MISALIGNED, MISALIGNED), 1),
        (on_paths("call g; call g", "nop"), 1),
        (on_paths("nop", MISALIGNED), 1),
        (on_paths("call h", "nop"), 1),
    ],
)
def test_a_new_or_swapped_cause_fails_and_another_edit_does_not(check, text, status):
    check(write("a.s", on_paths(MISALIGNED, "nop")), "--write-baseline", BASELINE)
    assert check(write("a.s", text), "--baseline", BASELINE, "--syntax", "intel").status == status


def test_the_new_cause_is_the_one_that_is_shown(check):
    check(write("a.s", on_paths(MISALIGNED, "nop")), "--write-baseline", BASELINE)
    result = check(write("a.s", on_paths(MISALIGNED, "call h")), "--baseline", BASELINE, "--format", "json")
    (finding,) = result.json["files"][0]["functions"][0]["findings"]
    assert "the call to h" in finding["message"]


def test_an_entry_for_one_register_leaves_the_other(check):
    check(write("a.s", function("f", "xchg %rbx, %r12")), "--write-baseline", BASELINE)
    document = json.loads(Path(BASELINE).read_text())
    document["accepted"] = [each for each in document["accepted"] if each["subject"] == "rbx"]
    result = check("a.s", "--baseline", write(BASELINE, json.dumps(document)), "--format", "json")
    assert findings(result.json) == [("f", "callee-saved", "r12")]


def test_a_new_doubt_takes_the_place_of_the_accepted_one(check):
    check(write("a.s", on_paths("mov (%rdi), %rsp", "nop")), "--write-baseline", BASELINE)
    result = check(write("a.s", on_paths("mov (%rdi), %rsp", ".byte 6")), "--baseline", BASELINE)
    assert result.status == 1
    assert "undecided[unknown-instruction]" in result.out


def test_writing_for_some_rules_keeps_the_doubts_that_others_raise(check):
    check(write("a.s", on_paths("mov (%rdi), %rsp", ".byte 6")), "--write-baseline", BASELINE)
    before = Path(BASELINE).read_text()
    check("a.s", "--select", "callee-saved", "--write-baseline", BASELINE)
    assert Path(BASELINE).read_text() == before


@pytest.mark.parametrize("pattern", ["sse-{}.s", "sse-{}.o", "sse-{}/a.s"])
def test_a_number_in_the_name_of_a_source_or_an_object_is_no_release(check, pattern):
    first, second = (
        build(name, loses(), "-c") if name.endswith(".o") else write(name, loses())
        for name in map(pattern.format, ("4.1", "4.2"))
    )
    check(first, "--write-baseline", BASELINE)
    assert check(second, "--baseline", BASELINE).status == 1
    check(second, "--write-baseline", BASELINE)
    assert check(first, second, "--baseline", BASELINE).status == 0


def test_two_libraries_in_one_check_are_not_releases_of_each_other(check):
    check(build("libx.so.1", loses(), "-shared"), "--write-baseline", BASELINE)
    paths = build("libx.so.1", right(), "-shared"), build("libx.so.2", loses(), "-shared")
    assert check(*paths, "--baseline", BASELINE).status == 1


def test_a_release_that_is_gone_hands_its_entries_over(check):
    text = loses() + loses(name="other")
    check(build("libx.so.1.2", text, "-shared"), "--write-baseline", BASELINE)
    os.rename("libx.so.1.2", "libx.so.1.3")
    check("libx.so.1.3", "--function", "bad", "--write-baseline", BASELINE)
    assert [each["file"] for each in json.loads(Path(BASELINE).read_text())["accepted"]] == [
        "libx.so.1.3"
    ] * 2


@pytest.mark.parametrize(
    ("abi", "body"),
    [
        ("sysv64", "mov $datum, %ebx; mov datum(%rip), %r12; push %rax; call far; pop %rax; ret"),
        ("sysv32", "mov datum, %ebx; sub $12, %esp; call far; add $12, %esp; ret"),
        ("lp64d", "lla s0, datum; ld s1, datum; mv s2, ra; call far; mv ra, s2; ret"),
    ],
)
def test_a_nameless_function_outlasts_linking_at_other_distances(check, abi, body):
    for gap, option in ((8, "--write-baseline"), (3 << 20, "--baseline")):
        text = f'.Lf: {body}\n.section .far, "ax"\nfar: ret\n.data\n.skip {gap % 1000}\ndatum: .dc.a .Lf\n'
        places = f"-Wl,-Ttext=0x20000,--section-start=.far={0x21000 + gap:#x},-Tdata={0x800000 + gap:#x},-e0"
        command = [*gcc(abi), "-nostdlib", "-static", "-s", places, write("a.s", text), "-o", "a.out"]
        subprocess.run(command, check=True)
        result = check("a.out", option, BASELINE)
        assert result.status == 0
        assert "Accepted by the baseline" in result.out


@pytest.mark.parametrize(
    ("text", "new"),
    [
        (function("bad", "mov $1, %rbx", "mov $1, %r12"), ("bad", "callee-saved", "r12")),
        (loses() + loses(name="other"), ("other", "callee-saved", "rbx")),
    ],
)
@pytest.mark.parametrize("baseline", [FORMAT_1, FORMAT_2])
def test_a_new_finding_fails_and_is_reported_alone(check, text, new, baseline):
    result = check(write("a.s", text), "--baseline", write(BASELINE, baseline), "--format", "json")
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
        (FORMAT_1.replace(": 1,", ": 3,"), "reads baseline formats 1 and 2, not 3"),
        (FORMAT_2.replace("error", "eror"), "did you mean 'error'"),
        (FORMAT_2.replace("[]", "[1]"), 'needs a list of strings for "path"'),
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
