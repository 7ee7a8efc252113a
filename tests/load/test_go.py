"""Go's functions are left out, and the note says so."""

import os
import re
import subprocess

import pytest

import callframe
from tests.judges import need


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    (folder / "idle.go").write_text("package main\n\nfunc main() {}\n")
    environment = {**os.environ, "GOCACHE": str(folder / "cache"), "CGO_ENABLED": "0"}
    subprocess.run([need("go"), "build", "-o", "idle", "idle.go"], cwd=folder, env=environment, check=True)
    subprocess.run([need("strip"), "-o", "stripped", "idle"], cwd=folder, check=True)
    return folder / "idle"


@pytest.mark.parametrize("name", ["idle", "stripped"])
def test_a_program_of_nothing_else_is_refused_with_the_count(program, name):
    with pytest.raises(callframe.CallframeError, match="functions of Go") as refusal:
        callframe.check(program.with_name(name))
    symbols = subprocess.run([need("nm"), program], capture_output=True, text=True, check=True).stdout
    count = int(re.search(r"left out ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    assert (
        abs(count - len(re.findall(r" [tT] ", symbols))) <= 2
    )  # The marks of where its code starts and ends.


def test_among_other_inputs_it_is_a_note(program):
    report = callframe.check(program, text="f: ret", abi="sysv64")
    assert [each.verdict for each in report.functions] == ["ok"]
    assert any("functions of Go" in note for note in report.notes)
