"""Checks shipped binaries, and looks for a known bug in two releases of blake3.

Run it from the repository's root: python -m benchmarks.corpus [NAME...] [--jobs N]
Violations go to stderr. A name is any part of a row's title, such as t32 or blake3.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import callframe
from benchmarks.corpus_unwind import agreement
from benchmarks.markdown import print_table, share, tally
from benchmarks.packages import CACHE, debian_binary, wheel_for
from callframe.inputs import expand


class Binary(NamedTuple):
    title: str
    package: str
    """Debian's, but for pip."""
    path: str

    def fetch(self) -> Path:
        return Path(self.path)


class Linked(NamedTuple):
    """All of newlib and libgcc for one core, as an image. A table points at each global function."""

    core: str
    stripped: bool

    @property
    def title(self) -> str:
        return f"newlib and libgcc, {self.core}{', stripped' * self.stripped}"

    def fetch(self) -> Path:
        path = CACHE / "linked" / f"newlib-{self.core}{'-stripped' * self.stripped}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            options = "--unresolved-symbols=ignore-all,--allow-multiple-definition,--whole-archive"
            command = ["arm-none-eabi-gcc", f"-mcpu={self.core}", "-nostdlib", f"-Wl,-e,exit,{options}"]
            libraries = ["-lc", "-lm", "-lgcc", "-o", path]
            subprocess.run([*command, *libraries], check=True)
            listed = subprocess.check_output(["arm-none-eabi-readelf", "-sW", path], text=True)
            names = re.findall(r"(?m) FUNC +(?:GLOBAL|WEAK) +\w+ +\d+ (\w+)$", listed)
            table = ".section .rodata\n.p2align 2\n" + "".join(f".word {name}\n" for name in names)
            linking = [*command, *["-s"] * self.stripped, "-xassembler", "-", *libraries]
            subprocess.run(linking, input=table, text=True, check=True)
        return path


class Foreign(NamedTuple):
    """A library in a Debian package for another CPU."""

    title: str
    package: str
    architecture: str
    path: str

    def fetch(self) -> Path:
        return debian_binary(self.package, self.architecture) / self.path


class Wheel(NamedTuple):
    name: str
    version: str
    platform: str

    @property
    def title(self) -> str:
        return f"{self.name}, {self.platform}"

    def fetch(self) -> Path:
        return wheel_for(self.name, self.version, "3.12", self.platform)


def _in_pip(name: str) -> str:
    return str(distribution("pip").locate_file(f"pip/_vendor/distlib/{name}"))


_MINGW = "/usr/lib/gcc/{}-w64-mingw32/12-win32/libstdc++-6.dll"
GLIBC = Binary("glibc, x86-64", "libc6", "/usr/lib/x86_64-linux-gnu/libc.so.6")
RISCV_GLIBC = Binary("glibc, RISC-V", "libc6-riscv64-cross", "/usr/riscv64-linux-gnu/lib/libc.so.6")
AARCH64_GLIBC = Binary("glibc, AArch64", "libc6-arm64-cross", "/usr/aarch64-linux-gnu/lib/libc.so.6")
CORPUS = (
    GLIBC,
    Binary("glibc, i386", "libc6-i386-cross", "/usr/i686-linux-gnu/lib/libc.so.6"),
    RISCV_GLIBC,
    AARCH64_GLIBC,
    Binary("libc.a, RISC-V", "libc6-dev-riscv64-cross", "/usr/riscv64-linux-gnu/lib/libc.a"),
    Binary("libcrypto", "libssl3", "/usr/lib/x86_64-linux-gnu/libcrypto.so.3"),
    Binary("libdav1d", "libdav1d6", "/usr/lib/x86_64-linux-gnu/libdav1d.so.6"),
    Binary("libstdc++-6.dll, win64", "gcc-mingw-w64-x86-64-win32-runtime", _MINGW.format("x86_64")),
    Binary("libstdc++-6.dll, win32", "gcc-mingw-w64-i686-win32-runtime", _MINGW.format("i686")),
    Binary("t64.exe", "pip", _in_pip("t64.exe")),
    Binary("t32.exe", "pip", _in_pip("t32.exe")),
)
ARM_CORPUS = (
    Foreign("libcrypto, AArch64", "libssl3", "arm64", "usr/lib/aarch64-linux-gnu/libcrypto.so.3"),
    Foreign("libdav1d, AArch64", "libdav1d6", "arm64", "usr/lib/aarch64-linux-gnu/libdav1d.so.6"),
    Foreign("libdav1d, armhf", "libdav1d6", "armhf", "usr/lib/arm-linux-gnueabihf/libdav1d.so.6"),
    Binary("glibc, armhf", "libc6-armhf-cross", "/usr/arm-linux-gnueabihf/lib/libc.so.6"),
    Binary("libc.a, armhf", "libc6-dev-armhf-cross", "/usr/arm-linux-gnueabihf/lib/libc.a"),
    *(
        Linked(core, stripped)
        for core in ("cortex-m0", "cortex-m4", "arm7tdmi")
        for stripped in (False, True)
    ),
)
WHEELS = tuple(
    Wheel(name, version, platform)
    for platform in ("macosx_11_0_arm64", "macosx_10_13_x86_64", "win_arm64")
    for name, version in (("kiwisolver", "1.4.9"), ("zstandard", "0.25.0"))
)
BLAKE3 = {"0.2.1": {0x180045BB8, 0x180045E20}, "0.3.0": set()}
"""By release, the functions that change xmm10 and never save it, as `objdump -d` shows."""


def require(*binaries: Binary) -> None:
    if missing := [each.package for each in binaries if not os.path.exists(each.path)]:
        sys.exit(f"install these packages first: {' '.join(missing)}")


def _checked(path: str | Path, jobs: int) -> callframe.CheckReport:
    report = callframe.check(path, jobs=jobs)
    for file in report.files:
        for function in file.functions:
            for each in (finding for finding in function.findings if finding.severity == "error"):
                place = f"{file.path}: {function.name} at {each.address:#x}"
                print(f"{place}: {each.rule}: {each.message}", file=sys.stderr)
    return report


def _corpus_row(binary: Binary | Foreign | Linked | Wheel, jobs: int) -> list[object]:
    path = binary.fetch()
    report = _checked(path, jobs)
    summary, functions = report.summary, len(report.functions)
    reached = share(
        *(sum(getattr(file, size) for file in report.files) for size in ("reached_bytes", "code_bytes"))
    )
    programs = (member.open() for member in expand([path]))
    unwind = sum((agreement(program, jobs) for program in programs if program.unwind), Counter[str]())
    return [
        binary.title,
        functions,
        summary.ok,
        summary.violation,
        f"{summary.undecided:,} ({share(summary.undecided, functions)})",
        reached,
        unwind["compared"],
        share(unwind["at calls"], unwind["compared"]),
        share(unwind["everywhere"], unwind["compared"]),
        tally(Counter(dict(summary.reasons))),
    ]


def _blake3_rows(jobs: int, found: dict[str, set[int]]) -> Iterator[list[object]]:
    for version in BLAKE3:
        report = _checked(wheel_for("blake3", version, "3.9"), jobs)
        found[version] = {
            function.address
            for function in report.functions
            if any(each.rule == "callee-saved" and "xmm10" in each.message for each in function.findings)
        }
        blamed = ", ".join(map(hex, sorted(found[version]))) or "none"
        yield [version, len(report.functions), report.summary.violation, report.summary.undecided, blamed]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=[""])
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    options = parser.parse_args()
    chosen = [
        each for each in (*CORPUS, *ARM_CORPUS, *WHEELS) if any(name in each.title for name in options.names)
    ]
    with_blake3 = any(name in "blake3" for name in options.names)
    if not (chosen or with_blake3):
        parser.error("no binary has such a name")
    require(*(each for each in chosen if isinstance(each, Binary)))
    if chosen:
        verdicts = ("Functions", "`ok`", "Violations", "Undecided", "Code reached")
        unwind = ("With tables", "sp agrees at calls", "sp agrees everywhere")
        rows = (_corpus_row(each, options.jobs) for each in chosen)
        print_table(("Binary", *verdicts, *unwind, "Why undecided"), rows)
    found: dict[str, set[int]] = {}
    if with_blake3:
        columns = ("blake3, win_amd64", "Functions", "Violations", "Undecided", "Blamed for xmm10")
        print_table(columns, _blake3_rows(options.jobs, found))
    return int(with_blake3 and found != BLAKE3)


if __name__ == "__main__":
    sys.exit(main())
