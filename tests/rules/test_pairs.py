"""Small functions, most after a kind of fault that public projects have had, broken and mended."""

import re
from pathlib import Path

import pytest

import callframe

PAIRS = Path(__file__).parent / "pairs"


def check(path):
    return callframe.check(path, abi=re.match(r"# abi: (\w+)", path.read_text())[1])


@pytest.mark.parametrize("path", sorted(PAIRS.glob("*.bad.s")), ids=lambda path: path.name)
def test_broken_function_has_one_error_of_its_rule(path):
    report = check(path)
    assert [function.verdict for function in report.functions] == ["violation"]
    errors = [finding.rule for finding in report.findings if finding.severity == "error"]
    assert errors == re.findall(r"# expect: (\S+)", path.read_text())


@pytest.mark.parametrize("path", sorted(PAIRS.glob("*.good.s")), ids=lambda path: path.name)
def test_right_function_is_ok(path):
    report = check(path)
    assert {function.verdict for function in report.functions} == {"ok"}
    assert report.findings == ()
