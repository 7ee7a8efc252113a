"""The hook, through pre-commit itself, and the option that it uses."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.check.sources import function, loses, right, write
from tests.judges import need

ROOT = Path(__file__).parents[2]


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run([need("git"), *identity, *words], check=True, capture_output=True, text=True).stdout


def checked(check, *words):
    result = check("--changed", *words, "--format", "json")
    return result.status, [each["path"] for each in result.json["files"]]


def test_a_commit_of_a_header_checks_its_includers_as_the_targets_say(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")
    hooks = tmp_path / "hooks"
    git("init", hooks)
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", hooks)
    git("-C", hooks, "add", ".")
    git("-C", hooks, "commit", "-m", "The hook")
    # `system` takes the installed callframe, where the hook's own language would install another.
    revision = git("-C", hooks, "rev-parse", "HEAD").strip()
    hook = "[{id: callframe, language: system}]"
    write(".pre-commit-config.yaml", f"repos: [{{repo: '{hooks}', rev: '{revision}', hooks: {hook}}}]\n")
    write(
        "callframe.toml",
        '[[target]]\npaths = ["x86"]\nexclude = ["x86/draft.s"]\n',
        'abi = ["sysv64", "win64"]\nflags = ["-Iinclude"]\n',
    )
    write("x86/user.S", '#include "register.h"\n', loses("REGISTER", "user"))
    write("x86/old.s", loses(name="old"))
    write("x86/draft.s", "nonsense\n")
    write("include/register.h", "#define REGISTER rax\n")
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")

    def staged(path, text):
        git("add", write(path, text))
        command = [sys.executable, "-m", "pre_commit", "run"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    passed = staged("x86/draft.s", "more nonsense\n")
    assert (passed.returncode, passed.stdout.split()[-1][-6:]) == (0, "Passed")
    failed = staged("include/register.h", "#define REGISTER rsi\n")
    assert failed.returncode == 1
    assert "in user (win64)" in failed.stdout
    assert "1 ok, 1 violation" in failed.stdout


@pytest.mark.parametrize("configuration", ["", '[[target]]\npaths = ["*.s"]\n'])
def test_what_a_change_affects(check, configuration):
    write("callframe.toml", configuration)
    write("a.s", '.include "outer.inc"\n', right("a"))
    write("outer.inc", '.include "inner.inc"\n')
    write("inner.inc", "")
    write("unused.h", "int f(void);\n")
    write("old.s", loses())
    write(
        "caller.s", function("f", "mov %rdi, %rcx", "push %rax", "call helper", "pop %rdx", "add %rcx, %rax")
    )
    write("helper.s", function("helper", "mov $2, %eax"))
    assert checked(check, "inner.inc") == (0, ["a.s"])
    assert checked(check, "unused.h") == (0, [])
    assert checked(check, "old.s") == (1, ["old.s"])
    assert checked(check, "caller.s") == (0, ["caller.s", "helper.s"])
    assert len(checked(check, "callframe.toml")[1]) == 4
    write("helper.s", function("helper", "mov $2, %eax", "xor %ecx, %ecx"))
    status, paths = checked(check, "helper.s")
    assert (status, sorted(paths)) == (1, ["caller.s", "helper.s"])
