"""Targets in the configuration. rsi is preserved under win64 alone, and rbx under both ABIs."""

import json
import os
from pathlib import Path

import pytest

from tests.check.sources import write
from tests.judges import need

BOTH = '[[target]]\npaths = ["x86/*.asm"]\nabi = ["sysv64", "win64"]\n'


def routine(name, *body):
    return "\n".join([f"global {name}", "section .text", f"{name}:", *body, "ret", ""])


def verdicts(result):
    return [
        (file["path"], file["abi"], *(each["verdict"] for each in file["functions"]))
        for file in result.json["files"]
    ]


@pytest.fixture(autouse=True)
def kernels():
    need("nasm")
    write("x86/a.asm", routine("a", "mov esi, 1"))
    write("x86/macros.asm", "%define WIDTH 2\n")
    write("callframe.toml", BOTH)


def test_each_pair_of_file_and_abi_is_checked_from_any_folder(check, monkeypatch):
    write("x86/b.asm", '%include "register.inc"\n', routine("b", "mov CHOSEN, 1"))
    write("x86/draft.asm", "this is no program")
    write("include/register.inc", "%define CHOSEN REGISTER\n")
    write("callframe.toml", BOTH, 'exclude = ["x86/dr*"]\nflags = ["-I", "include", "-DREGISTER=ebx"]\n')
    expected = [
        ("a.asm", "sysv64", "ok"),
        ("a.asm", "win64", "violation"),
        ("b.asm", "sysv64", "violation"),
        ("b.asm", "win64", "violation"),
    ]
    result = check("--format", "json")
    assert (result.status, verdicts(result)) == (1, [(f"x86/{name}", *rest) for name, *rest in expected])
    assert "found no function in x86/macros.asm" in result.said
    monkeypatch.chdir("include")
    assert verdicts(check("--format", "json")) == [(f"../x86/{name}", *rest) for name, *rest in expected]
    named = check("../x86/b.asm", "../x86/draft.asm", "--format", "json")
    assert (named.status, len(verdicts(named))) == (1, 2)
    assert "passed over ../x86/draft.asm" in named.said
    assert check("../x86/draft.asm").status == 2


def test_an_abi_picks_its_targets(check):
    write("rv/c.s", ".globl c\nc: li s1, 1\nret\n")
    write("callframe.toml", BOTH, '[[target]]\npaths = ["rv"]\nabi = "lp64d"\n')
    assert verdicts(check("--abi", "sysv64", "--format", "json")) == [("x86/a.asm", "sysv64", "ok")]
    assert verdicts(check("--abi", "lp64", "--format", "json")) == [("rv/c.s", "lp64", "violation")]
    assert "no target is for win32" in check("--abi", "win32").said


def test_reports_say_which_abi_they_mean(check):
    said = check().out
    assert "in a (win64)" in said
    assert "Checked 2 functions (sysv64, win64)" in said
    assert "in a (win64)" in check("--format", "github").out
    assert "In a (win64)" in check("--format", "sarif").out
    page = check("--format", "html").out
    assert page.count('"frame":{') + page.count('"frame": {') == 2


def test_what_is_accepted_for_one_abi_stands_for_the_other(check):
    write("x86/a.asm", routine("a", "mov ebx, 1"), routine("jump", "mov rsp, [rax]"))
    assert check("--abi", "win64", "--write-baseline", "b.json").status == 0
    result = check("--baseline", "b.json", "--format", "json")
    assert [each[2] for each in verdicts(result)] == ["violation", "ok"]
    assert {each["abi"] for each in result.json["suppressed"]} == {"win64"}
    assert check("--baseline", "b.json", "--function", "jump").status == 1
    assert check("--abi", "sysv64", "--write-baseline", "b.json").status == 0
    assert len(json.loads(Path("b.json").read_text())["accepted"]) == 4


def test_a_comment_that_one_abi_needs_is_not_idle(check):
    write("x86/a.asm", routine("a", "mov esi, 1 ; callframe: ignore[callee-saved]"))
    result = check()
    assert result.status == 0
    assert "not found there" not in result.said


def test_overlapping_targets_are_both_checked_in_one_entry(check):
    write("x86/a.asm", routine("a", "mov REGISTER, 1"))
    target = '[[target]]\npaths = "x86/a.asm"\nabi = "sysv64"\nflags = "-DREGISTER={}"\n'
    write("callframe.toml", target.format("eax"), target.format("ebx"))
    assert verdicts(check("--format", "json")) == [("x86/a.asm", "sysv64", "ok", "violation")]


def test_a_template_is_checked_where_it_is_included(check):
    write("x86/template.asm", routine("t", "mov REGISTER, 1"))
    assert check("--abi", "sysv64").status == 2
    write("x86/user.asm", '; %include "template.asm"\n', routine("u"))
    assert check("--abi", "sysv64").status == 2
    write("x86/user.asm", '%define REGISTER ebx\n%include "template.asm"\n')
    result = check("--abi", "sysv64")
    assert result.status == 1
    assert "and not alone: x86/template.asm" in result.said


def test_macros_alone_are_still_no_check(check):
    result = check("x86/macros.asm")
    assert result.status == 2
    assert "nothing was checked" in result.said


def test_a_folder_takes_cpp_and_says_what_it_passes_over(check):
    write("lib/k.cpp", "int twice(int x) { return 2 * x; }\n")
    write("lib/k.inc", "")
    write("lib/.old/k.s", "")
    result = check("lib", "--format", "json")
    assert verdicts(result) == [("lib/k.cpp", "sysv64", "ok")]
    assert "passed over lib/.old and lib/k.inc" in result.said


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('[[target]]\npath = ["x"]', "callframe.toml:5: target: unknown key 'path'; did you mean 'paths'?"),
        ('[[target]]\nabi = "win64"', "callframe.toml:4: target: it needs paths"),
        ('[[target]]\npaths = ["x86"]\nabi = ["win65"]', "callframe.toml:6: target: abi: unknown ABI"),
        ('[[target]]\npaths = ["x68/*.asm"]', "callframe.toml:4: target: 'x68/*.asm' matches no source"),
        ("flags = 3", "callframe.toml:4: target: flags: expected a list"),
        ('exclude = ["x86"]', "no target has a file that it does not exclude"),
    ],
)
def test_a_mistake_in_a_target_is_placed(check, more, message):
    write("callframe.toml", BOTH, more)
    result = check()
    assert result.status == 2
    assert message in result.said


def test_no_path_needs_targets(check):
    os.remove("callframe.toml")
    result = check()
    assert result.status == 2
    assert "[[target]]" in result.said
