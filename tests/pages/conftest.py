import pytest

from tests.pages.viewer import Viewer


@pytest.fixture(scope="module")
def viewer(chromium, tmp_path_factory):
    shared = Viewer(chromium, tmp_path_factory.mktemp("pages"))
    yield shared
    shared.page.close()


@pytest.fixture(autouse=True)
def quiet(request):
    """A test fails if a page reported an error or asked the network for anything."""
    yield
    if "viewer" in request.fixturenames:
        complaints = request.node.funcargs["viewer"].complaints
        found, complaints[:] = complaints[:], []
        assert not found
