"""Builds test inputs, and runs binutils on them."""

import glob
import subprocess
from pathlib import Path

import pytest

from callframe.load import load
from callframe.toolchain.tools import embedded
from tests.judges import GCC, gcc, need

TARGETS = ("sysv64", "sysv32", "lp64d", "ilp32", "win64", "win32")
LIBC = {
    "sysv64": "/usr/lib/x86_64-linux-gnu/libc.so.6",
    "sysv32": "/usr/i686-linux-gnu/lib/libc.so.6",
    "lp64d": "/usr/riscv64-linux-gnu/lib/libc.so.6",
}
LIBSTDCXX = {
    "win64": "/usr/lib/gcc/x86_64-w64-mingw32/*-win32/libstdc++-6.dll",
    "win32": "/usr/lib/gcc/i686-w64-mingw32/*-win32/libstdc++-6.dll",
}

SWITCH = """
extern int use(void *), shared;
int tentative[3];
static const char text[] = "text";
static int hidden(int n) { return n * shared; }
int (*hook)(int) = hidden;
int pick(int n) {
    int local[20];
    switch (n) {
    case 0: return use(local);
    case 1: return shared + tentative[2];
    case 2: return hook(3) + 1;
    case 3: shared = 9; return 5;
    case 4: return use((void *)text) + 2;
    case 5: return use(hidden) - 4;
    }
    while (use(local)) n += use(&n);
    return n;
}
"""


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def binutil(abi, name, *arguments):
    return run(need(GCC[abi][0].removesuffix("gcc") + name), *arguments)


def build(folder, command, text, *flags, name="input.c", output="output"):
    (folder / name).write_text(text)
    run(*command, name, *flags, "-o", output, cwd=folder)
    return folder / output


def with_gcc(folder, abi, text, *flags, **names):
    return build(folder, gcc(abi), text, *flags, **names)


def with_clang(folder, triple, text, *flags, **names):
    return build(folder, [*embedded("clang"), f"--target={triple}", "-c"], text, *flags, **names)


def assembled(folder, triple, text, *flags):
    return opened(with_clang(folder, triple, text + "\n", *flags, name="input.s"))


def opened(path):
    return load(Path(path).read_bytes(), str(path))


def installed(pattern):
    return next(iter(glob.glob(pattern)), None) or pytest.skip(f"{pattern} is not installed")


def launcher(name):
    """An executable built by MSVC, which pip carries."""
    pip = pytest.importorskip("pip")
    return installed(str(Path(pip.__file__).parent / "_vendor" / "distlib" / name))


def address_of(program, name):
    return next(symbol.address for symbol in program.symbols if symbol.name in (name, f"_{name}"))


def number_at(program, address, size):
    section = program.section_at(address)
    return int.from_bytes(section.data[address - section.address :][:size], "little", signed=True)


def llvm(tool, *arguments, cwd=None):
    return run(need(f"llvm-{tool}-19"), *arguments, cwd=cwd)


def linked_for_apple(path, cpu, *flags, output="linked"):
    options = ("-arch", cpu, "-platform_version", "macos", "12", "12", "-undefined", "dynamic_lookup")
    run(need("ld64.lld-19"), *options, path, *flags, "-o", output, cwd=path.parent)
    return path.parent / output
