"""AArch64: the 64-bit state of Armv8 and Armv9."""

from callframe.arch.cpu import Architecture

ARCHITECTURE = Architecture(
    __name__,
    "AArch64",
    ("aarch64",),
    elf_machines={"aarch64": 183},
    coff_machines={0xAA64: "aarch64"},
    macho_cpus={0x0100000C: "aarch64"},
    slice_names={(0x0100000C, None): "arm64", (0x0100000C, 2): "arm64e"},
    length_register=46,
)
