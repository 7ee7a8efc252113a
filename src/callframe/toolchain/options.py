"""How a source is to be built."""

from __future__ import annotations

from dataclasses import dataclass

C_SUFFIXES = (".c", ".h", ".i", ".cc", ".cpp", ".cxx")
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
    """`assembly`, `c` or `nasm`. None takes it from the file's extension, else from its content."""
    optimization: str = "-O2"
    """For C, unless `flags` has another level."""
