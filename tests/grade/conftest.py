import pytest

import callframe

pytest.importorskip("unicorn")


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files into a fresh current folder, and returns their names."""
    monkeypatch.chdir(tmp_path)

    def written(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(files)

    return written


@pytest.fixture
def whys(write):
    """Why one source fails each case; None where it passes."""

    def graded(cases, source, name="s.s"):
        write({"cases.toml": cases, name: source})
        return [case.why for case in callframe.grade("cases.toml", name).submissions[0].cases]

    return graded
