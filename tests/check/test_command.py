"""`callframe check` and `callframe explain` as people use them."""

import io
import re
import sys
from pathlib import Path

import pytest

import callframe
from tests.check.sources import build, findings, function, loses, right, switches_stack, write


def test_the_exit_status_tells_well_from_wrong_from_not_done(check):
    assert check(write("a.s", right())).status == 0
    assert check(write("b.s", loses())).status == 1
    assert check("missing.s").status == 2
    assert check(write("c.s", switches_stack())).status == 1
    assert check("c.s", "--no-strict").status == 0


def test_an_undecided_function_fails_everywhere_and_the_way_to_accept_it_is_told(check):
    assert "'callframe: ignore[undecided]'" in " ".join(check(write("a.s", switches_stack())).out.split())
    assert not callframe.check("a.s").passed
    assert callframe.check("a.s", strict=False).passed
    for flags, sarif, github in (((), "error", "::error "), (("--no-strict",), "note", "::notice ")):
        assert check("a.s", "--format", "sarif", *flags).json["runs"][0]["results"][0]["level"] == sarif
        assert check("a.s", "--format", "github", *flags).out.startswith(github)


def test_json_has_the_promised_fields(check):
    document = check(write("a.s", loses()), "--format", "json").json
    (file,) = document["files"]
    (bad,) = file["functions"]
    assert (document["schema"], file["path"], file["abi"]) == (1, "a.s", "sysv64")
    assert {"name": "bad", "address": 0, "verdict": "violation", "reason": None}.items() <= bad.items()
    expected = {"rule": "callee-saved", "severity": "error", "address": 0, "line": 4}
    assert expected.items() <= bad["findings"][0].items()
    assert "rbx" in bad["findings"][0]["message"]


def test_standard_input_is_read(check, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(loses().encode())))
    assert "--> <stdin>:4 in bad" in check("-").out


def test_the_instruction_is_added_only_where_the_line_hides_it(check):
    pseudo = check(write("a.s", "f:\n addi sp, sp, -8\n sd ra, 0(sp)\n call g\n ebreak\n")).out
    assert "| call g" in pseudo
    assert "jalr" not in pseudo
    macro = check(write("b.s", ".macro ZERO\nxor %ebx, %ebx\n.endm\n", function("f", "ZERO"))).out
    assert "changes rbx (xorl %ebx, %ebx)" in macro
    several = check(write("c.s", function("f", "nop ; xor %ebx, %ebx"))).out
    assert "changes rbx (xorl %ebx, %ebx)" in several


def test_a_finding_with_a_source_line_still_names_its_binary(check):
    assert ":4 in bad, in a.o\n" in check(build("a.o", loses(), "-c", "-g")).out


def test_the_closing_count_gives_reasons_and_the_share_of_code_reached(check):
    # ret is 1 byte; after the call-free function come 3 bytes that nothing leads to.
    hidden = function("f") + ".size f, 1\n.byte 0x06, 0x06, 0x06\n"
    assert "Reached 25% of 4 bytes of code." in check(build("a.o", hidden, "-c")).out
    text = check(write("b.s", right(), loses(), switches_stack("one"), switches_stack("two"))).out
    assert "Checked 4 functions (sysv64): 1 ok, 1 violation, 2 undecided." in text
    assert "Undecided by reason: 2 stack-switch." in text
    assert "Reached" not in text


def test_a_long_list_of_undecided_functions_is_cut_unless_they_matter(check):
    write("a.s", *(switches_stack(f"f{number}") for number in range(30)))
    assert "--verbose lists 10 more undecided functions." in check("a.s", "--no-strict").out
    for flags in ((), ("--no-strict", "--verbose")):
        assert check("a.s", *flags).out.count("undecided[stack-switch]") == 30


def test_a_batch_gives_the_evidence_for_an_abi_only_beside_findings(check):
    for number in range(3):
        write(f"{number}.s", right())
    write("stated.s", "# abi: sysv64\n", loses())
    write("bad.s", loses())
    result = check(".")
    assert result.err.count("note:") == 2
    assert "sysv64 for 3 files" in result.said
    assert "bad.s: assumed the ABI sysv64" in result.said
    assert "stated.s" in check(".", "--verbose").said


@pytest.mark.parametrize("name", ["_Z3badv", "bad()", "bad", "ba*", "other_name"])
def test_a_function_is_chosen_by_any_of_its_names(check, name):
    write("a.s", loses("r12", "first"), ".globl other_name\nother_name:\n", loses("rbx", "_Z3badv"))
    result = check("a.s", write("b.s", right()), "--function", name, "--format", "json")
    assert (result.status, [subject for *_, subject in findings(result.json)]) == (1, ["rbx"])


def test_ignoring_a_rule_is_said_in_the_count(check):
    result = check(write("a.s", loses()), "--ignore", "callee-saved")
    assert result.status == 0
    assert "These rules were not checked: callee-saved." in result.out


def test_an_optional_rule_adds_to_the_defaults_and_a_default_rule_stands_alone():
    usual = set(callframe.check(text=right()).rules)
    assert set(callframe.check(text=right(), select=["stack-clash"]).rules) == usual | {"stack-clash"}
    assert callframe.check(text=right(), select=["callee-saved"]).rules == ("callee-saved",)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["chek", "a.s"], "did you mean 'check'"),
        (["check", "a.s", "--select", "callee_saved"], "did you mean 'callee-saved'"),
        (["check", "a.s", "--ignore", "all"], "nothing to check"),
        (["check", "a.s", "--abi", "arm46"], "did you mean 'arm64'"),
        (["check", "a.s", "--jobs", "0"], "above 0"),
        (["check", "a.s", "-O2"], "compiler flags go after '--'"),
        (["check", "--", "a.s"], "goes to the compiler"),
        (["check", "a.s", "--function", "nowhere"], "no function is named 'nowhere'"),
        (["check", "a.s", "-o", "no/such/folder"], "cannot write it"),
        (["explain", "stack-balanse"], "did you mean 'stack-balance'"),
    ],
)
def test_a_mistake_gets_advice(command, words, advice):
    write("a.s", right())
    result = command(*words)
    assert (result.status, result.out) == (2, "")
    assert advice in result.said


def test_explain_lists_every_rule_and_gives_each_in_full(command):
    listing = command("explain").out
    for rule in callframe.explain():
        assert rule.name in listing
        text = command("explain", rule.name.upper()).out
        assert all(line in text for line in f"{rule.header}\n{rule.wrong}\n{rule.right}".splitlines())
    assert command("explain", "below-stack", "--format", "json").json["rules"][0]["name"] == "below-stack"


def test_every_reason_for_being_undecided_is_explained(command):
    package = Path(callframe.__file__).parent
    code = "".join(
        path.read_text() for part in ("analysis", "rules") for path in (package / part).rglob("*.py")
    )
    kinds = set(re.findall(r'\b(?:Doubt|Gap|gap)\(\s*[^,"\n]+,\s*"([a-z-]+)",', code))
    assert "stack-switch" in kinds
    explained = command("explain", "undecided", "--format", "json").json["reasons"]
    assert kinds - set(explained) == set(), "add it to api/reasons.py"
    assert "longjmp" in command("explain", "stack-switch").out


@pytest.mark.parametrize(
    "words",
    [
        ("check", "a.s", "--abi", "win64", "--abi", "sysv64"),
        ("emit", "--name", "f", "--abi", "win64", "--abi", "sysv64"),
        ("run", "a.s", "--call", "bad(1)", "--call", "bad(2)"),
    ],
)
def test_a_second_value_does_not_silently_replace_the_first(command, words):
    write("a.s", loses("rsi"))
    result = command(*words)
    assert (result.status, result.out) == (2, "")
    assert "run the command once for each" in result.said
