"""x86, in 32 and 64 bits."""

from callframe.arch.cpu import Architecture

ARCHITECTURE = Architecture(
    __name__,
    "x86",
    ("x86-64", "x86"),
    elf_machines={"x86-64": 62, "x86": 3},
    coff_machines={0x8664: "x86-64", 0x14C: "x86"},
    syntaxes=("att", "intel"),
    other_language="nasm",
    macho_cpus={0x01000007: "x86-64"},
    slice_names={(0x01000007, None): "x86_64", (0x01000007, 8): "x86_64h", (7, None): "i386"},
)
