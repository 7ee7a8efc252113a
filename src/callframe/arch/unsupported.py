"""How to tell the assembly of CPUs that have no folder, so that it is refused by name."""

# For each, a pattern like `Dialect.EVIDENCE`, and how many lines a line that matches counts for.
# AArch64 shares the names x0 to x30 and sp with RISC-V, so a few sure signs outweigh many of those.
EVIDENCE = {
    "MIPS": (r"\w+\s+\$(?:sp|ra|fp|zero|[vast]\d)\b", 1),
    "Arm": (
        r"(?:(?:ld|st)(?:u?r[bh]?|p)|adrp|cbn?z)\s+[wxrqd]\d|blx?\s+[\w.]+$|bx\s+lr|\w+\s+w\d+,|.*\blr\}",
        8,
    ),
}
