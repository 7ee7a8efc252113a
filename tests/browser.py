"""Drive a page in headless Chromium, and fail on any console error or network request."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.judges import need

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def browser():
    """One Chromium. It takes a second to start, so share it between tests."""
    playwright = pytest.importorskip("playwright.sync_api")
    executable = need("chromium")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=executable, args=QUIET)
        yield chromium
        chromium.close()


@contextmanager
def open_page(chromium, path, *, scheme="light", width=1360, height=860):
    """The file at `path` as a Playwright page. Leaving the block asserts that it was quiet and offline."""
    address = Path(path).resolve().as_uri()
    errors, requests = [], []
    page = chromium.new_page(color_scheme=scheme, viewport={"width": width, "height": height})
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: request.url != address and requests.append(request.url))
    try:
        page.goto(address)
        yield page
    finally:
        page.close()
    assert not errors, errors
    assert not requests, requests
