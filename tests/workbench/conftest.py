import pytest

from tests.workbench.serving import serving


@pytest.fixture(scope="session")
def server():
    """With no file. It keeps nothing between requests, so tests can share it."""
    with serving() as running:
        yield running
