"""Seeds faults into the NASM source of a project. They are chosen and proven without callframe."""

import re
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.projects_judge import PRESERVED, SHIFT, Listing, faults, read_object

KINDS = ("clobber", "restore", "save", "stack", "direction")
LARGEST_SOURCE = 80_000
"""Larger ones take nasm many seconds for each attempt."""

_FORMATS = {"sysv64": "elf64", "win64": "win64"}
_INSTRUCTION = re.compile(r"\s+(?:v?p[a-z0-9]{3,}|v?mov[a-z]*|add|sub|lea|and|sh[lr]|xor)\s+\w")
_RESTORES = re.compile(
    r"\s+(?:pop\s|POP\s|pop_xmm|uncollect_args|FUNC_RESTORE|RET\s*$|v?mov\w*\s+\w+,\s*\[rsp)"
)
_SAVES = re.compile(r"\s+(?:push\s|PUSH\s|push_reg|push_xmm|save_\w+\s|WIN64_SPILL_XMM|v?mov\w*\s+\[rsp)")
_DECLARES = re.compile(r"(cglobal\s+[^,]+,\s*\d+,\s*)(\d+)(.*)")


class Build(NamedTuple):
    source: Path
    abi: str
    flags: tuple[str, ...]


class Fault(NamedTuple):
    kind: str
    build: Build
    file: Path
    """The source, or a template that it includes."""
    line: int
    replacement: str
    functions: tuple[tuple[str, int], ...] = ()
    """The name and address of each function that it is proven to break."""

    @contextmanager
    def seeded(self) -> Iterator[None]:
        original = self.file.read_bytes()
        lines = original.split(b"\n")
        lines[self.line - 1] = self.replacement.encode("latin-1")
        try:
            self.file.write_bytes(b"\n".join(lines))
            yield
        finally:
            self.file.write_bytes(original)


def draw_faults(tree: Path, count: int, random: Random) -> Iterator[Fault]:
    """Kinds take turns. One that a project gives no hold for yields its turn."""
    builds = list(_builds(tree))
    drawn: set[tuple[Build, Path, int, str]] = set()
    for turn in range(10 * count):
        if len(drawn) == count:
            return
        for _ in range(12):
            fault = _attempt(KINDS[turn % len(KINDS)], random.choice(builds), tree, random)
            if fault and fault[1:5] not in drawn:
                drawn.add(fault[1:5])
                yield fault
                break


def _builds(tree: Path) -> Iterator[Build]:
    for target in tomllib.loads((tree / "callframe.toml").read_text())["target"]:
        files = {file for pattern in target["paths"] for file in tree.glob(pattern)}
        files -= {file for pattern in target.get("exclude", ()) for file in tree.glob(pattern)}
        for abi in [target["abi"]] if isinstance(target["abi"], str) else target["abi"]:
            small = (file for file in sorted(files) if file.stat().st_size <= LARGEST_SOURCE)
            yield from (Build(file, abi, tuple(target["flags"])) for file in small)


def _attempt(kind: str, build: Build, tree: Path, random: Random) -> Fault | None:
    names = re.findall(r'(?m)^%include "([^"/]+\.asm)"', build.source.read_text("latin-1"))
    files = [build.source, *filter(Path.exists, map(build.source.with_name, dict.fromkeys(names)))]
    edits = [
        Fault(kind, build, file, number, edited)
        for file in files
        for number, line in enumerate(file.read_bytes().decode("latin-1").split("\n"), 1)
        if (edited := _edited(kind, line, build.abi, random)) is not None
    ]
    if not edits or (before := _broken_before(build, tree)) is None:
        return None
    fault = random.choice(edits)
    with fault.seeded():
        listing = _assemble(build, tree)
    found = faults(listing, build.abi) if listing else ()
    broken = {(listing.entries[at], at) for at, _ in found if listing.entries[at] not in before}
    return fault._replace(functions=tuple(sorted(broken))) if broken else None


def _edited(kind: str, line: str, abi: str, random: Random) -> str | None:
    if kind == "restore":
        return ("    db 0xc3" if line.strip() == "RET" else "") if _RESTORES.match(line) else None
    if kind == "save":
        if declared := _DECLARES.match(line):
            return f"{declared[1]}{int(declared[2]) - 1}{declared[3]}"
        return "" if _SAVES.match(line) else None
    if not _INSTRUCTION.match(line):
        return None
    register = random.choice(PRESERVED[abi])
    added = {
        "clobber": f"pxor {register}, {register}"
        if register.startswith("xmm")
        else f"mov {register}, 0x5eed",
        "stack": f"lea rsp, [rsp - {SHIFT}]",
        "direction": "std",
    }
    return f"    {added[kind]}\n{line}"


@cache
def _broken_before(build: Build, tree: Path) -> set[str] | None:
    listing = _assemble(build, tree)
    return (
        {listing.entries[at] for at, _ in faults(listing, build.abi)} if listing and listing.entries else None
    )


def _assemble(build: Build, tree: Path) -> Listing | None:
    with TemporaryDirectory() as scratch:
        output = Path(scratch, "object")
        command = [
            "nasm",
            f"-f{_FORMATS[build.abi]}",
            f"-I{build.source.parent}/",
            *build.flags,
            build.source,
        ]
        try:
            subprocess.run([*command, "-o", output], cwd=tree, check=True, capture_output=True)
            return read_object(output)
        except subprocess.CalledProcessError:
            return None
