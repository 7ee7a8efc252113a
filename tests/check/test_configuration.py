"""callframe.toml and `[tool.callframe]`."""

import os

import pytest

import callframe
from tests.check.sources import function, loses, right, switches_stack, write

IGNORING = 'ignore = ["callee-saved"]\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("callframe.toml", f"version = 1\n{IGNORING}"),
        ("callframe.toml", f"[tool.callframe]\n{IGNORING}"),
        ("callframe.toml", f"\ufeff# é\r\n{IGNORING}"),
        ("pyproject.toml", f'[project]\nname = "x"\n[tool.callframe]\n{IGNORING}'),
        ("pyproject.toml", f"[tool]\ncallframe.{IGNORING}"),
    ],
)
def test_the_nearest_file_is_found_from_a_folder_beneath(check, monkeypatch, name, text):
    write(name, text)
    write("src/pyproject.toml", '[project]\nname = "inner"\ndependencies = ["callframe"]\n')
    monkeypatch.chdir("src")
    assert check(write("a.s", loses())).status == 0
    assert check("a.s", "--no-config").status == 1
    assert check("a.s", "--select", "callee-saved").status == 1


def test_the_search_ends_at_the_repository_and_the_api_does_not_search(check):
    write("../callframe.toml", IGNORING)
    assert check(write("a.s", loses())).status == 1
    assert check("a.s", "--config", "../callframe.toml").status == 0
    assert not callframe.check("a.s", config=None).passed
    assert callframe.check("a.s", config=write("callframe.toml", IGNORING)).passed
    assert not callframe.check("a.s").passed


@pytest.mark.parametrize(
    ("setting", "text", "before", "after"),
    [
        ('abi = "win64"', loses("rsi"), 0, 1),
        ("strict = false", switches_stack(), 1, 0),
        ('no-return = ["die"]', function("f", "push %rax", "call die", "nop"), 1, 0),
        ('[conventions]\n"ms_*" = "win64"', loses("rsi", "ms_copy"), 0, 1),
        ('[conventions]\nbad = "private"', loses(), 1, 0),
        ('profile = "course"', function("f", "call g") + "g: ret\n", 0, 1),
    ],
)
def test_each_setting_changes_the_verdict(check, setting, text, before, after):
    assert check(write("a.s", text)).status == before
    write("callframe.toml", setting)
    assert check("a.s").status == after


def test_the_command_line_overrides_the_file(check):
    write("callframe.toml", 'abi = "win64"\nstrict = true')
    write("a.s", loses("rsi"), switches_stack())
    assert check("a.s", "--abi", "sysv64", "--no-strict").status == 0


def test_paths_count_from_the_file(check, monkeypatch):
    write("api.h", "_Noreturn void die(void);\n")
    write("a.s", loses(), function("f", "push %rax", "call die", "nop"))
    check("a.s", "--header", "api.h", "--write-baseline", "known.json")
    write("callframe.toml", 'baseline = "known.json"\nheaders = ["api.h"]')
    os.mkdir("build")
    monkeypatch.chdir("build")
    assert check("../a.s").status == 0
    assert check("../a.s", "--no-suppressions").status == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('no_return = ["die"]', ":2: unknown key 'no_return'; did you mean 'no-return'"),
        ('ignore = "callee-saved"', ":2: ignore: expected a list"),
        ('ignore = ["callee-save"]', ": unknown rule 'callee-save'; did you mean 'callee-saved'"),
        ('strict = "yes"', ":2: strict: expected true or false"),
        ("entry-alignment = 24", ":2: entry-alignment: an alignment is a power of two"),
        ('[conventions]\nf = "stdcal"', ":2: conventions: unknown convention 'stdcal'"),
        ('[conventions]\nf.cold = "private"', ":2: conventions: a symbol with a dot needs quotes"),
        ("future = 1\nversion = 2", ":3: version: this callframe reads format 1, not 2"),
        ("abi = win64", ":2: this is not valid TOML"),
    ],
)
def test_a_mistake_is_refused_with_its_line(check, line, message):
    write("callframe.toml", "# settings\n", line)
    result = check(write("a.s", right()))
    assert (result.status, result.out) == (2, "")
    assert f"callframe.toml{message}" in result.said
