"""Other people's code, fetched by package name into a cache outside the repository."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "callframe-benchmarks"


def download(name: str, version: str, *options: str) -> Path:
    """The one file that `pip download` gives."""
    folder = CACHE / "downloads" / f"{name}-{version}"
    if not any(folder.glob("*")):
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", str(folder)]
        subprocess.run([*command, *options, f"{name}=={version}"], check=True)
    return next(folder.iterdir())


def windows_wheel(name: str, version: str, python: str) -> Path:
    return download(
        name, version, "--only-binary=:all:", "--platform=win_amd64", f"--python-version={python}"
    )


def source_tree(name: str, version: str) -> Path:
    """The unpacked source distribution."""
    tree = CACHE / f"{name}-{version}"
    if not tree.exists():
        archive = download(name, version, f"--no-binary={name}")
        with TemporaryDirectory(dir=CACHE) as scratch, tarfile.open(archive) as members:
            members.extraction_filter = getattr(tarfile, "data_filter", None)
            members.extractall(scratch)
            Path(scratch, tree.name).rename(tree)
    return tree
