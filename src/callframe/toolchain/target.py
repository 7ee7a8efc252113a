"""Chooses the convention for a source, and the command that builds for it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache

from callframe.abi import DEFAULT_ABI, Abi, find_abi
from callframe.abi.systems import on_system, system_of
from callframe.arch import architecture
from callframe.errors import CallframeError
from callframe.toolchain import tools
from callframe.toolchain.conventions import AbiChoice, commented_abi, shares_triple
from callframe.toolchain.cpus import all_dialects, dialect_of
from callframe.toolchain.options import BuildOptions


def stated_abi(text: str, options: BuildOptions) -> AbiChoice | None:
    """The convention that --abi, compiler flags, a comment in the text or the compiler of --cc names."""
    if options.abi:
        return AbiChoice(find_abi(options.abi))
    command = split_command(options.cc) if options.cc else []
    native = _native_abi(tuple(command)) if command else None
    if flagged := _flagged_abi([*command, *options.flags], native):
        return AbiChoice(flagged)
    return commented_abi(text) or (AbiChoice(native) if native else None)


def _flagged_abi(flags: Sequence[str], native: Abi | None) -> Abi | None:
    if not flags:
        return None
    triples = re.findall(r"(?:^| )--?target[= ](\S+)", " ".join(flags))
    target = find_abi(triples[-1]) if triples else None
    base = target or native or find_abi(DEFAULT_ABI)
    # One flag may mean several things, as `-mabi=lp64` does.
    for dialect in [dialect_of(base.cpu)] if target or native else all_dialects().values():
        if name := dialect.flagged_abi(flags, base):
            return on_system(find_abi(name), system_of(triples[-1]) if triples else base.system)
    return target


def split_command(command: str) -> list[str]:
    import shlex

    try:
        words = [command] if os.path.isfile(command) else shlex.split(command, posix=os.name == "posix")
    except ValueError as error:
        raise CallframeError(f"cannot read the command of --cc: {error}") from error
    if not words:
        raise CallframeError("--cc needs a command, such as gcc")
    return words


@cache
def _native_abi(command: tuple[str, ...]) -> Abi | None:
    triple = tools.run([*command, "-dumpmachine"]).output.decode(errors="replace").strip()
    try:
        return find_abi(triple)
    except CallframeError:
        return None


@cache
def _is_clang(command: tuple[str, ...]) -> bool:
    return b"clang" in tools.run([*command, "--version"]).output


def compiler(abi: Abi, options: BuildOptions) -> list[str]:
    """The start of a command that builds for `abi`, with the embedded clang or that of --cc."""
    if not options.cc:
        return [*tools.embedded("clang"), *target_flags(abi), "-fno-crash-diagnostics", "-Qunused-arguments"]
    if options.confine:
        raise CallframeError("--confine holds only for the embedded compiler; leave out --cc")
    command = split_command(options.cc)
    native = _native_abi(tuple(command))
    dialect = dialect_of(abi.cpu)
    # Where the triple does not tell the convention, one that is asked for is always passed on.
    is_native = native is not None and native.name == abi.name and not (shares_triple(abi) and options.abi)
    is_native &= native is not None and abi.system in ("linux", "windows", native.system)
    # The variants for bare metal differ in the instructions that their cores have.
    is_native &= native is not None and not (
        options.abi and abi.system == "none" and abi.triple != native.triple
    )
    if is_native or any(flag in dialect.ABI_FLAGS for flag in (*command, *options.flags)):
        flags = []
    elif _is_clang(tuple(command)):
        flags = target_flags(abi)
    elif native is None or _platform(native) != _platform(abi):
        builds = f"for {native.name}" if native else "for no known target"
        raise CallframeError(f"'{options.cc}' builds {builds}, not for {abi.name}; change --cc or --abi")
    else:
        flags = dialect.gcc_flags(abi)
    # The command's own flags come later, and so prevail.
    words = next((index for index, word in enumerate(command) if word.startswith("-")), len(command))
    return [*command[:words], *flags, *command[words:]]


def _platform(abi: Abi) -> tuple[str, bool]:
    """What no flag of a GCC changes."""
    return architecture(abi.cpu).title, abi.system == "windows"


def target_flags(abi: Abi) -> list[str]:
    """What makes clang, or libclang, compile for `abi`."""
    return [f"--target={abi.triple}", *dialect_of(abi.cpu).clang_flags(abi)]


def include_flags(abi: Abi) -> list[str]:
    """What makes the embedded C library headers for `abi`, and no others, visible and usable."""
    dialect = dialect_of(abi.cpu)
    if abi.system == "windows":
        folders = ["any-windows-any"]
        # The headers are MinGW's, which expect GCC.
        defines = ["-fgnuc-version=4.2.1", "-U_MSC_VER", *dialect.windows_defines(abi)]
    elif abi.system == "darwin":
        folders, defines = ["any-darwin-any"], []
    elif abi.system.endswith("bsd"):
        folders, defines = [f"{abi.cpu}-{abi.system}-none", f"generic-{abi.system}"], []
    elif abi.system == "none":
        # glibc's need types that only Linux targets have.
        folders, defines = [f"{abi.cpu}-linux-musl", "generic-musl"], []
    else:
        library, kernel = dialect.headers(abi)
        is_musl = library.endswith("musl")
        folders = [library, "generic-musl" if is_musl else "generic-glibc", kernel, "any-linux-any"]
        # glibc's headers serve every version, and must be told one.
        defines = [] if is_musl else ["-D__GLIBC_MINOR__=36"]
    paths = [os.path.join(tools.header_root(), "include")]
    paths += [os.path.join(tools.header_root(), "libc", "include", folder) for folder in folders]
    return ["-nostdinc", *defines, *(part for path in paths for part in ("-isystem", path))]


def cpp_library_flags(abi: Abi) -> list[str]:
    """The embedded libc++, whose headers come with no configuration. They must be found before C's."""
    is_musl = any("musl" in flag for flag in include_flags(abi))
    hosted = int(abi.system != "none")
    settings = {
        "ABI_VERSION": 1,
        "ABI_NAMESPACE": "__1",
        "HAS_MUSL_LIBC": int(is_musl),
        "HAS_VENDOR_AVAILABILITY_ANNOTATIONS": 0,
        "HARDENING_MODE": "_LIBCPP_HARDENING_MODE_NONE",
        "ASSERTION_SEMANTIC_DEFAULT": "_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
        "PSTL_BACKEND_SERIAL": 1,
        **{f"HAS_{name}": hosted for name in ("THREADS", "FILESYSTEM", "TERMINAL", "TIME_ZONE_DATABASE")},
        **{
            f"HAS_{name}": 1
            for name in ("MONOTONIC_CLOCK", "RANDOM_DEVICE", "LOCALIZATION", "UNICODE", "WIDE_CHARACTERS")
        },
    }
    folders = (os.path.join(tools.header_root(), each, "include") for each in ("libcxx", "libcxxabi"))
    defines = [f"-D_LIBCPP_{name}={value}" for name, value in settings.items()]
    return [
        *defines,
        *["-D_GNU_SOURCE"] * is_musl,
        *(part for each in folders for part in ("-isystem", each)),
    ]
