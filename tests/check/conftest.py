import json
from typing import NamedTuple

import pytest

from callframe.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def said(self):
        """Stderr without its line breaks."""
        return " ".join(self.err.split())


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Each test works in an empty repository, with a plain terminal."""
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    for name in ("COLUMNS", "FORCE_COLOR", "NO_COLOR", "CALLFRAME_TRACEBACK"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def command(capsys):
    return lambda *words: Result(main(list(map(str, words))), *capsys.readouterr())


@pytest.fixture
def check(command):
    return lambda *words: command("check", *words)
