"""A function for AArch64 or 32-bit Arm, with the spellings of its target and the places for an edit."""

import re
from collections.abc import Iterator
from itertools import pairwise

from benchmarks.mutations_arm_listing import ArmListing, registers
from benchmarks.mutations_edits import Victim
from benchmarks.mutations_listing import Function, Instruction


class ArmVictim(Victim):
    listing: ArmListing

    def __init__(self, listing: ArmListing, function: Function, source: str) -> None:
        super().__init__(listing, function, source)
        self.wide = self.abi.cpu == "aarch64"
        self.scratch = "x9" if self.wide else "r3" if listing.narrow else "r12"
        self.has_floats = self.wide or self.abi.name.endswith("vfp")
        self.preserved = [each for each in self.preserved if self.has_floats or each[0] == "r"]
        # Labels tie what computes an address to its place, and a table may follow what sets pc.
        tied = re.compile(r"\bpc\b|^adr |@(GOT)?PAGE|^(hint|bti|pac|nop|brk|udf)")
        self.places = [
            each
            for before, each in pairwise([self.code[0], *self.code])
            if not (each.branches or each.line in listing.fixed)
            and not (tied.search(str(each)) or "pc" in before.operands)
        ]

    def register(self, name: str) -> str:
        return name

    def named(self, text: str) -> tuple[str, ...]:
        return registers(text, self.abi.cpu == "aarch64")

    def mentions(self, register: str, text: str) -> bool:
        return register in self.named(text)

    def sets(self, register: str, each: Instruction) -> bool:
        plain = re.fullmatch(r"(f|v)?movs?(\.f64)?|adds?", each.mnemonic)
        return bool(plain) and self.named(each.operands[0]) == (register,)

    def reads(self, register: str, each: Instruction) -> bool:
        if any(self.mentions(register, operand) for operand in each.operands if "[" in operand):
            return True
        plain = each.mnemonic in ("mov", "movs", "add", "adds", "cmp")
        return plain and self.mentions(register, " ".join(each.operands[1:]))

    def transferred(self, each: Instruction) -> tuple[str, ...]:
        """The registers that a load or store moves."""
        return self.named(" ".join(one for one in each.operands if "[" not in one and one != "sp!"))

    def restores(self, register: str) -> list[Instruction]:
        """The loads that mirror its save, which is the first instruction to name it."""
        save = next((each for each in self.code if self.mentions(register, str(each))), None)
        if save is None or not re.match(r"v?push|st[pr] .*\[sp", str(save)):
            return []

        def mirrors(each: Instruction) -> bool:
            if self.wide:
                address = re.sub(r", (#?)-(\d+)\]!", r"], \1\2", str(save))
                return str(each) == f"ld{address[2:]}"
            popped = tuple("lr" if name == "pc" else name for name in self.transferred(each))
            return bool(re.match("v?pop|vldm.* sp!", str(each))) and popped == self.transferred(save)

        return list(filter(mirrors, self.code))

    def leaves(self, each: Instruction) -> bool:
        """Whether it is a return, or leads straight to one or to a tail call."""
        last = each if each.returns else [each, *self.function.straight_after(each)][-1]
        return last.returns or (last.mnemonic == "b" and last.callee is not None)

    def last_restores(self) -> Iterator[Instruction]:
        found = {each for register in self.preserved for each in self.restores(register)}
        return filter(self.leaves, sorted(found, key=lambda each: each.line))

    def store(self, register: str, offset: int) -> str:
        return self._access("str", register, offset, "sp")

    def load(self, register: str, offset: int, base: str | None = None) -> str:
        return self._access("ldr", register, offset, base or "sp")

    def _access(self, mnemonic: str, register: str, offset: int, base: str) -> str:
        if self.listing.narrow and offset < 0:
            address = f"mov r12, r3\nmov r3, {base}\nsubs r3, #{-offset}"
            return f"{address}\n{mnemonic} {register}, [r3]\nmov r3, r12"
        return f"{mnemonic} {register}, [{base}, #{offset}]"

    def move_sp(self, amount: int) -> str:
        if self.listing.narrow and abs(amount) > 508:
            negation = "\nrsbs r3, r3, #0" * (amount < 0)
            return f"movs r3, #{abs(amount) >> 12}\nlsls r3, r3, #12{negation}\nadd sp, r3"
        return f"{'sub' if amount < 0 else 'add'} sp, sp, #{abs(amount)}"

    def guarded(self, condition: str, text: str, other: str | None = None) -> str:
        """One instruction that runs on a comparison of sp with a register, by default the first."""
        other = other or self.abi.integer_arguments[0]
        mnemonic, _, operands = text.partition(" ")
        if self.wide or self.listing.narrow:
            test = f"cmp sp, {other}\nb." if self.wide else f"cmp {other}, sp\nb"
            return f"{test}{'eq' if condition == 'ne' else 'ne'} 77f\n{text}\n77:"
        block = f"it {condition}\n" * self.listing.thumb
        return f"cmp {other}, sp\n{block}{mnemonic}{condition} {operands}"
