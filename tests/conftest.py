"""With CALLFRAME_NO_SKIP set, as in CI, a skipped test fails: every outside judge must be there."""

import os

import pytest

from tests.browser import browser

# The user's own cache is left alone, by the commands that tests start too. Its tests name a folder of theirs.
os.environ["CALLFRAME_NO_CACHE"] = "1"


@pytest.fixture(scope="module")
def chromium():
    with browser() as running:
        yield running


def _fail_if_skipped(report):
    if report.skipped and os.environ.get("CALLFRAME_NO_SKIP") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"skipped, and CALLFRAME_NO_SKIP is set: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
