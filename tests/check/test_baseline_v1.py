"""What release 0.1.0 wrote goes on accepting what it accepted."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.check.sources import build, findings, function, loses, right, write
from tests.judges import gcc

RELEASED = Path(__file__).parent / "released"
NAMED = ("named.s", "sse-4.1.s", "sse-4.2.s")
NAMELESS = (RELEASED / "nameless.s").read_text()


@pytest.fixture(autouse=True)
def released(project):
    shutil.copytree(RELEASED, project, dirs_exist_ok=True)
    for name in NAMED[1:]:
        write(name, loses())


def library(text=NAMELESS):
    return build("libnameless.so.1.0", text, "-shared", "-s")


def dll():
    command = [*gcc("win64"), "-shared", "-nostdlib", "-s", "-Wl,-e0", "chained.s", "-o", "chained.dll"]
    subprocess.run(command, check=True)
    return "chained.dll"


def entries(path):
    return [(each["file"], each.get("version")) for each in json.loads(Path(path).read_text())["accepted"]]


def test_an_entry_takes_every_cause_and_every_doubt(check):
    assert check(*NAMED).status == 1
    result = check(*NAMED, "--baseline", "named.json")
    assert result.status == 0
    assert "did not find" not in result.said


def test_an_entry_takes_any_severity(check):
    old = {"file": "a.c", "abi": "sysv64", "function": "f", "rule": "unwind-info", "subject": "CFA"}
    write("old.json", json.dumps({"callframe_baseline": 1, "accepted": [old]}))
    for code in ("push %rbx; cpuid; pop %rbx", "sub $16, %rsp; call g; add $16, %rsp"):
        write("a.c", f'void f(void) {{ __asm__("{code}"); }}')
        assert ("f", "unwind-info", "CFA") in findings(check("a.c", "--format", "json").json)
        rest = findings(check("a.c", "--baseline", "old.json", "--format", "json").json)
        assert ("f", "unwind-info", "CFA") not in rest


def test_a_doubt_that_comes_before_the_accepted_one_still_fails(check):
    write("named.s", function("two_doubts", "test %edi, %edi", "jz 1f", ".byte 6", "1: mov (%rdi), %rsp"))
    result = check("named.s", "--baseline", "named.json")
    assert result.status == 1
    assert "undecided[unknown-instruction]" in result.out


def test_nameless_functions_are_known_although_more_of_them_is_reached(check):
    for path, baseline, count in (
        (library(), "nameless.json", "3 findings, 1 undecided"),
        (dll(), "chained.json", "1 finding"),
    ):
        result = check(path, "--baseline", baseline)
        assert (result.status, result.err) == (0, "")
        assert f"Accepted by the baseline: {count}" in result.out


def test_a_fault_in_code_that_was_not_reached_is_not_accepted(check):
    text = NAMELESS.replace("stop@PLT\n\tpop %rax", "stop@PLT\n\tmov $1, %r14\n\tpop %rax")
    result = check(library(text), "--baseline", "nameless.json", "--format", "json")
    assert [subject for *_, subject in findings(result.json)] == ["r14"]


def test_a_function_that_only_starts_like_an_accepted_one_does_not_take_its_entry(check):
    start = (
        ".cfi_startproc\ntest %edi, %edi\njz 1f\nmov $1, %ebx\nret\n1: sub $8, %rsp\n.cfi_def_cfa_offset 16\n"
    )
    longer = f"{start}call stop@PLT\nadd $8, %rsp\n.cfi_def_cfa_offset 8\nret\n.cfi_endproc\n"
    accepted = f"{start}call abort@PLT\n.cfi_endproc\n"
    old = {
        "file": "libnameless.so",
        "abi": "sysv64",
        "function": "code:fb0fd517ff91e852",
        "rule": "callee-saved",
    }
    write("old.json", json.dumps({"callframe_baseline": 1, "accepted": [{**old, "subject": "rbx"}]}))
    result = check(library(longer + accepted), "--baseline", "old.json", "--format", "json")
    assert [each["verdict"] for each in result.json["files"][0]["functions"]] == ["violation", "ok"]


def test_the_sarif_fingerprints_are_those_that_the_release_gave(check):
    log = check("named.s", library(), dll(), "--format", "sarif").json
    found = {each["partialFingerprints"]["callframe/v1"] for each in log["runs"][0]["results"]}
    assert found.issuperset((RELEASED / "fingerprints.txt").read_text().split())


def test_writing_migrates_what_was_checked_and_keeps_the_rest(check):
    for _ in range(2):
        assert check("sse-4.1.s", "--write-baseline", "named.json").status == 0
        assert entries("named.json") == [*[("named.s", 1)] * 3, ("sse-.s", 1), ("sse-4.1.s", None)]
    assert check(*NAMED, "--baseline", "named.json").status == 0
    write("sse-4.1.s", function("bad", "xor %ebx, %ebx"))
    assert check("sse-4.1.s", "--baseline", "named.json").status == 1
    check(*NAMED, "--write-baseline", "named.json")
    assert {version for _, version in entries("named.json")} == {None}
    assert check(*NAMED, "--baseline", "named.json").status == 0


@pytest.mark.parametrize("scope", [("--function", "two_causes"), ("--select", "callee-saved")])
def test_migrating_some_functions_or_rules_keeps_the_others(check, scope):
    check("named.s", "--write-baseline", "named.json", *scope)
    assert ("named.s", None) in entries("named.json")
    assert check(*NAMED, "--baseline", "named.json").status == 0


def test_migrating_drops_what_is_mended_and_renames_nameless_functions(check):
    check(write("named.s", right()), "--write-baseline", "named.json")
    assert entries("named.json") == [("sse-.s", 1)] * 2
    check(library(), "--write-baseline", "nameless.json")
    assert entries("nameless.json") == [("libnameless.so.1.0", None)] * 4
    assert check(library(), "--baseline", "nameless.json").status == 0


def test_a_paste_may_change_the_spaces_of_a_subject(check):
    write("named.json", Path("named.json").read_text().replace(" ", "\xa0"))
    assert check(*NAMED, "--baseline", "named.json").status == 0
