"""Other people's code, fetched by package name into a cache outside the repository."""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "callframe-benchmarks"


def download(name: str, version: str, kind: str, *options: str) -> Path:
    """The one file that `pip download` gives. `kind` tells apart the files of one release."""
    folder = CACHE / "downloads" / f"{name}-{version}-{kind}"
    if not any(folder.glob("*")):
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", str(folder)]
        subprocess.run([*command, *options, f"{name}=={version}"], check=True)
    return next(folder.iterdir())


def wheel_for(name: str, version: str, python: str, platform: str = "win_amd64") -> Path:
    options = ("--only-binary=:all:", f"--platform={platform}", f"--python-version={python}")
    return download(name, version, f"{python}-{platform}", *options)


def extension_module(name: str, version: str, python: str, platform: str) -> Path:
    """The one extension module of a wheel, unpacked."""
    module = CACHE / "modules" / f"{name}-{version}-{python}-{platform}.pyd"
    if not module.exists():
        with ZipFile(wheel_for(name, version, python, platform)) as wheel:
            (member,) = (each for each in wheel.namelist() if each.endswith((".pyd", ".so")))
            store(module, wheel.read(member))
    return module


def store(path: Path, content: bytes) -> None:
    """Whole or not at all, since runs may be interrupted or share the cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}")
    partial.write_bytes(content)
    partial.replace(path)


def source_tree(name: str, version: str) -> Path:
    """The unpacked source distribution."""
    tree = CACHE / f"{name}-{version}"
    if not tree.exists():
        archive = download(name, version, "source", f"--no-binary={name}")
        with TemporaryDirectory(dir=CACHE) as scratch, tarfile.open(archive) as members:
            members.extraction_filter = getattr(tarfile, "data_filter", None)
            members.extractall(scratch)
            Path(scratch, tree.name).rename(tree)
    return tree


def _apt(folder: str, kind: str, *options: str) -> list[str]:
    """The command, with fresh lists of `deb` or `deb-src`. They are in the cache, so no root is needed."""
    state = CACHE / "debian" / folder
    for each in ("lists/partial", "parts", "cache"):
        (state / each).mkdir(parents=True, exist_ok=True)
    for file in (Path("/etc/apt/sources.list"), *Path("/etc/apt/sources.list.d").glob("debian.*")):
        if file.is_file():
            text = re.sub(r"(?m)^(Types: )?deb(?: deb-src)?(?=\s)", rf"\1{kind}", file.read_text())
            (state / "parts" / file.name).write_text(text)
    places = {
        "Etc::SourceList": "none",
        "Etc::SourceParts": "parts",
        "State::Lists": "lists",
        "Cache": "cache",
    }
    apt = ["apt-get", "-qq", *options, *(f"-oDir::{key}={state / each}" for key, each in places.items())]
    subprocess.run([*apt, "update"], check=True, stdout=sys.stderr)
    return apt


def debian_source(name: str) -> Path:
    """The unpacked and patched source of a package."""
    tree = CACHE / "debian" / name
    if not tree.exists():
        apt = _apt("apt", "deb-src")
        with TemporaryDirectory(dir=CACHE) as scratch:
            subprocess.run([*apt, "source", name], check=True, cwd=scratch, stdout=sys.stderr)
            next(each for each in Path(scratch).iterdir() if each.is_dir()).rename(tree)
    return tree


def debian_binary(name: str, architecture: str) -> Path:
    """The unpacked files of a package for any CPU."""
    tree = CACHE / "debian" / f"{name}-{architecture}"
    if not tree.exists():
        apt = _apt(f"apt-{architecture}", "deb", f"-oAPT::Architectures={architecture}")
        with TemporaryDirectory(dir=CACHE) as scratch:
            subprocess.run(
                [*apt, "download", f"{name}:{architecture}"], check=True, cwd=scratch, stdout=sys.stderr
            )
            subprocess.run(["dpkg-deb", "-x", *Path(scratch).glob("*.deb"), f"{scratch}/files"], check=True)
            Path(scratch, "files").rename(tree)
    return tree
