"""How a source is to be built."""

from __future__ import annotations

from dataclasses import dataclass

from callframe.toolchain.companions import Companions

CPP_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".cp", ".C")
C_SUFFIXES = (".c", ".h", ".i", *CPP_SUFFIXES)
ASSEMBLY_SUFFIXES = (".s", ".sx", ".asm", ".nasm")


@dataclass(frozen=True, slots=True)
class BuildOptions:
    abi: str | None = None
    """None takes it from the object, else from evidence in the text, else a default."""
    cc: str | None = None
    """A command that replaces the embedded compiler."""
    flags: tuple[str, ...] = ()
    confine: bool = False
    """Included files must lie in the source's folder or among the embedded headers."""
    compile_commands: str | None = None
    """A compile_commands.json, or its folder, to take flags and include paths from."""
    language: str | None = None
    """`assembly`, `c`, `c++` or `nasm`. None takes it from the file's extension, else from its content."""
    simulator: str | None = None
    """Assembly is read as this teaching simulator reads it. None goes by the signs in the text."""
    course: bool = False
    """The course profile was asked for, so assembly is built as for a simulator even with no such sign."""
    companions: Companions | None = None
    """All the inputs of the job. With None, any undefined label may be another file's."""
    to_run: bool = False
    """The object is for the emulator, which links no Mach-O."""
    optimization: str = "-O2"
    """For C, unless `flags` has another level."""
