"""How to tell the code of CPUs that have no folder, so that it is refused by name."""

_SURE = 24
"""The weight of a line that no other CPU has, among lines that look like those of a supported one."""
_R = r"%?r?\d\d?"

# For each, a pattern like `Dialect.EVIDENCE`, and how many lines a line that matches counts for.
EVIDENCE = {
    "PowerPC": (
        rf"(?:blr|bctrl?|b(?:eq|ne|lt|gt|le|ge)lr)$|m[ft](?:lr|ctr)\s+{_R}$|(?:addis|rlwinm|rldicl)\s+{_R},"
        rf"|(?:st[wd]u|lwz|lbz|lwa)\s+{_R},.*\({_R}\)$|\.abiversion\s",
        _SURE,
    ),
    "LoongArch": (r"(?:addi|ld|st|add|ldptr|stptr)\.[dw]\s+\$|(?:jirl|pcalau12i|pcaddu1[28]i)\s+\$", _SURE),
    "IBM Z (s390)": (r"(?:br|stmg?|lmg?|brasl|aghi|lghi|lgr|larl)\s+%r\d", _SURE),
    "SPARC": (r"(?:save|add|ld|st|mov|or)\s.*%[gilo][0-7]\b|save\s+%sp,|sethi\s+%hi", _SURE),
    "Motorola 68000": (
        r"(?:move[amq]?|addq|subq|link)\.[bwl]\s.*\b(?:[ad][0-7]|sp|fp)\b|unlk\s+%?(?:a\d|fp)$",
        _SURE,
    ),
    "AVR": (r"(?:ldi|sbiw|adiw|ldd|sbci)\s+r\d\d?,|in\s+r\d\d?,\s*(?:0x3|6\d|__s)|__tmp_reg__\s*=", _SURE),
    "MSP430": (r"(?:mov|add|sub|cmp)(?:\.[bw])?\s+[#&@][^,]+,\s*r\d\d?$|call\s+#\w+$", _SURE),
    "Xtensa": (r"(?:[ls]32i(?:\.n)?|l32r)\s+a\d|retw(?:\.n)?$|ret\.n$|entry\s+(?:a1|sp),", _SURE),
    "Hexagon": (r".*\b(?:allocframe\(|dealloc_return|jumpr\s+r31)", _SURE),
    "WebAssembly": (r"local\.[gs]et\s|\.functype\s", _SURE),
    "MIPS": (r"\w+\s+\$(?:sp|ra|fp|zero|[vast]\d)\b|jr\s+\$31$", 2),
}

_NUMBERS: dict[str, tuple[list[int], list[int], list[int]]] = {
    "SPARC": ([2, 18, 43], [], [14]),
    "Motorola 68000": ([4], [0x0268], [6]),
    "Intel MCU": ([6], [], []),
    "32-bit x86": ([], [], [7]),
    "MIPS": ([8, 10], [0x0162, 0x0166, 0x0168, 0x0169, 0x0266, 0x0366, 0x0466], []),
    "PA-RISC": ([15], [0x0290], [11]),
    "PowerPC": ([20], [0x01F0, 0x01F1, 0x01F2], [18]),
    "64-bit PowerPC": ([21], [], [0x01000012]),
    "IBM Z (s390)": ([22], [], []),
    "32-bit Arm": ([40], [0x01C0, 0x01C2, 0x01C4], [12]),
    "SuperH": ([42], [0x01A2, 0x01A3, 0x01A6, 0x01A8], []),
    "TriCore": ([44], [], []),
    "ARC": ([45, 93, 195], [], []),
    "H8/300": ([46], [], []),
    "Itanium": ([50], [0x0200], []),
    "VAX": ([75], [], []),
    "AVR": ([83], [], []),
    "OpenRISC": ([92], [], []),
    "Xtensa": ([94], [], []),
    "MSP430": ([105], [], []),
    "Blackfin": ([106], [], []),
    "Nios II": ([113], [], []),
    "TI C6000": ([140], [], []),
    "Hexagon": ([164], [], []),
    "Renesas RX": ([173], [], []),
    "AArch64": ([183], [], []),
    "arm64_32": ([], [], [0x0200000C]),
    "MicroBlaze": ([189], [], []),
    "NVIDIA GPUs": ([190], [], []),
    "Renesas RL78": ([197], [], []),
    "AMD GPUs": ([224], [], []),
    "Lanai": ([244], [], []),
    "BPF": ([247], [], []),
    "NEC SX-Aurora": ([251], [], []),
    "C-SKY": ([252], [], []),
    "LoongArch": ([258], [0x6232, 0x6264], []),
    "Alpha": ([41, 0x9026], [0x0184, 0x0284], []),
    "EFI byte code": ([], [0x0EBC], []),
    "ARM64EC": ([], [0xA641], []),
    "ARM64X": ([], [0xA64E], []),
    "RISC-V": ([243], [], [24]),
}
"""Machine numbers in ELF, COFF and Mach-O. A CPU with a folder is here for the forms that are not read."""
ELF_MACHINES, COFF_MACHINES, MACHO_CPUS = (
    {number: name for name, numbers in _NUMBERS.items() for number in numbers[column]} for column in range(3)
)
HYBRID_PE = "ARM64EC or ARM64X"
"""What a PE image is whose load configuration points to metadata for hybrid code."""
