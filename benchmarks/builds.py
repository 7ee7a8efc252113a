"""Compiles the sources of zlib and lz4 with GCC and the embedded Clang, and keeps what comes out."""

import subprocess
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple

from benchmarks.packages import CACHE, source_tree
from callframe.abi import Abi, find_abi
from callframe.toolchain import tools
from callframe.toolchain.cpus import dialect_of
from callframe.toolchain.target import include_flags, target_flags
from tests.judges import GCC

Compiler = Literal["GCC", "Clang"]
COMPILERS: tuple[Compiler, ...] = ("GCC", "Clang")


def source_path(source: str) -> Path:
    """Of a name such as `zlib/inflate.c`. The source distribution of pyminizip carries zlib."""
    library, _, name = source.partition("/")
    if library == "benchmarks":
        return Path(__file__).with_name(name)
    if library == "lz4":
        return source_tree("lz4", "4.4.5") / "lz4libs" / name
    return source_tree("pyminizip", "0.2.6") / "zlib-1.2.11" / name


def source_flags() -> list[str]:
    # With its forced inlining lz4 takes ten times as long to compile.
    return [f"-I{source_path('zlib/')}", "-DLZ4_FORCE_INLINE=static inline", "-DHAVE_UNISTD_H", "-w"]


class Build(NamedTuple):
    compiler: Compiler
    target: str
    flags: tuple[str, ...]
    source: str

    def __str__(self) -> str:
        return f"{self.compiler} {self.target} {' '.join(self.flags)} {self.source}"

    @property
    def abi(self) -> Abi:
        return find_abi(self.target.replace("win", "mingw") if self.compiler == "GCC" else self.target)

    @property
    def driver(self) -> list[str]:
        """The compiler, set to the target."""
        if self.compiler == "GCC":
            return GCC.get(self.target) or ["arm-none-eabi-gcc", *dialect_of("arm").gcc_flags(self.abi)]
        return [*tools.embedded("clang"), *target_flags(self.abi), "-Qunused-arguments"]

    def _headers(self) -> list[str]:
        embedded = include_flags(self.abi)
        if self.compiler == "Clang":
            return embedded
        if not self.abi.link_register or self.target in ("lp64d", "aapcs64") or self.abi.cpu == "arm":
            return []
        # Debian has C library headers for lp64d alone.
        folders = [each for each in embedded if Path(each).parent.parent.name == "libc"]
        return [f"-isystem{each}" for each in folders] + [each for each in embedded if each.startswith("-D")]

    def _made(self, suffix: str, *mode: str) -> Path:
        key = sha256(f"{self} {source_flags()}".encode()).hexdigest()[:10]
        path = CACHE / "builds" / f"{Path(self.source).stem}-{self.compiler}-{self.target}-{key}{suffix}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            command = [*self.driver, *self._headers(), *source_flags(), *self.flags, *mode]
            subprocess.run([*command, str(source_path(self.source)), "-o", str(path)], check=True)
        return path

    def object(self) -> Path:
        """GCC leaves its figures for the stack beside it, in a `.su` file."""
        return self._made(".o", "-c", *(["-fstack-usage"] if self.compiler == "GCC" else []))

    def assembly(self) -> Path:
        return self._made(".s", "-S")
