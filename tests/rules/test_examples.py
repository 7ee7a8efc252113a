"""The wrong and the right example that each rule shows in `explain`."""

import pytest

import callframe
from callframe.rules.engine.catalog import RULES

each_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)


def check(rule, text, folder):
    header = folder / "example.h"
    header.write_text(rule.header)
    headers = [header] if rule.header else []
    return callframe.check(
        text=text, abi=rule.abi, headers=headers, select=[] if rule.default else [rule.name]
    )


@each_rule
def test_wrong_example_breaks_its_rule_and_no_other(rule, tmp_path):
    findings = check(rule, rule.wrong, tmp_path).findings
    assert {(finding.rule, finding.severity) for finding in findings} == {(rule.name, rule.severity)}
    assert all(finding.line and finding.message and finding.remedy for finding in findings)


@each_rule
def test_right_example_is_ok(rule, tmp_path):
    report = check(rule, rule.right, tmp_path)
    assert {function.verdict for function in report.functions} == {"ok"}
    assert report.findings == ()
