"""The places in an image where a few changed bytes surely break the convention, and those bytes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, reduce
from operator import and_, or_
from typing import NamedTuple

from benchmarks.patched_functions import Code, Function, closure
from benchmarks.patched_image import Image, Instruction, containing

KINDS = ("wrong restore", "dropped restore", "wrong frame size", "lost last ret", "lost inner ret")

_SAVE = re.compile(r"push (\w+)|v?mov\w* \w+ PTR \[(?:rsp|rax|r11|rbp)[-+\w]*\],(\w+)|f?sd (\w+),\d+\(sp\)")
_RESTORE = re.compile(
    r"pop (\w+)|v?mov\w* (\w+),\w+ PTR \[(?:[re]sp|r11|[re]bp)[-+\w]*\]|f?ld (\w+),\d+\(sp\)"
)
_READS_ONLY = re.compile(r"cmp|test|push|bt|i?div|mul|v?u?comis[sd]|v?ptest|f?s[bhwd]")
_RELEASE = re.compile(r"(?:add [re]sp,|lea [re]sp,\[[re][sb]p(?=[-+]))([-+]?0x\w{1,7})\]?|addi? sp,sp,(\d+)")
_SETS_SP = re.compile(r"leave|(mov|xchg|and|mv|ld) [re]?sp,.*|lea [re]sp,\[(?![re]sp).*|addi? sp,(?!sp).*")


class Fault(NamedTuple):
    kind: str
    address: int
    offset: int
    """In the file."""
    patch: bytes
    holders: frozenset[int] = frozenset()
    """The entries of the functions that it is in."""
    covered: bool = False
    """An unwind entry or a symbol says whose it is."""
    falls_into: int | None = None


class Survey(NamedTuple):
    faults: list[Fault]
    callees: dict[int, set[int]]
    """By entry, the functions whose faults could show in that one."""
    jumpers: dict[int, set[int]]
    """For each entry that is only ever jumped to, and so may be a cold part, the functions that do so."""
    exports: set[int]


def _spellings(image: Image) -> dict[str, str]:
    """Each name of a preserved register, or of a part of one, to that register."""
    if image.riscv:
        return {name: name for name in ("ra", *(f"{bank}s{n}" for bank in ("", "f") for n in range(12)))}
    stems = ("bx", "bp", "si", "di") if image.windows or image.word == 4 else ("bx", "bp")
    full = "r" if image.word == 8 else "e"
    names = {
        name: full + stem for stem in stems for name in (f"r{stem}", f"e{stem}", stem, f"{stem.rstrip('x')}l")
    }
    names |= {f"r{n}{width}": f"r{n}" for n in range(12, 16) for width in ("", "d", "w", "b")}
    if image.windows and image.word == 8:
        names |= {f"{width}mm{n}": f"xmm{n}" for n in range(6, 16) for width in "xyz"}
    return names | {"bh": f"{full}bx"}


def _operand(pattern: re.Pattern[str], text: str) -> str | None:
    found = pattern.fullmatch(text)
    return found and found[found.lastindex]


class Registers:
    """Which preserved registers are saved and then changed, as bit masks, along the paths of a function."""

    _spelled = staticmethod(_spellings)

    def __init__(self, image: Image) -> None:
        self._spellings = self._spelled(image)
        self.bits = {name: 1 << n for n, name in enumerate(dict.fromkeys(self._spellings.values()))}
        self._pushes = image.word == 4
        self._effect, self.mentioned = cache(self._effect), cache(self.mentioned)

    def mentioned(self, text: str) -> int:
        names = (self._spellings.get(word) for word in re.findall(r"\w+", text))
        return reduce(or_, (self.bits[name] for name in names if name), 0)

    def _effect(self, text: str) -> tuple[int, int, int]:
        """What is saved, what is surely changed, and what may get its old value back."""
        mnemonic, _, operands = text.partition(" ")
        if saved := _operand(_SAVE, text):
            return self.bits.get(saved, 0), 0, 0
        if mnemonic in ("xchg", "leave"):
            return 0, 0, self.mentioned(operands or "ebp")
        written = self.bits.get(self._spellings.get(operands.partition(",")[0]), 0)
        if _READS_ONLY.fullmatch(mnemonic) or (mnemonic != "pop" and "," not in operands):
            return 0, 0, 0
        # 32-bit code saves by pushing, so what it loads from the stack is an argument or a local.
        restores = _RESTORE.fullmatch(text) and (mnemonic == "pop" or not self._pushes)
        return (0, 0, written) if restores else (0, written, 0)

    def _step(self, each: Instruction, intact: int, saved: int, changed: int) -> tuple[int, int, int]:
        if each.flow == "next":
            saves, changes, restores = self._effect(str(each))
        else:
            saves, changes, restores = 0, self.bits.get("ra", 0) * (each.flow == "call"), 0
        saved |= saves & intact
        return intact & ~(changes | restores), saved, (changed | changes & saved) & ~restores

    def changed(self, code: Code, function: Function) -> dict[int, int]:
        """Before each instruction, the registers that some path from the entry has saved and then changed."""
        states: dict[int, tuple[int, ...]] = {}

        def spread(waiting: list[tuple[int, tuple[int, ...]]]) -> None:
            while waiting:
                address, state = waiting.pop()
                old = states.get(address)
                if (new := tuple(map(or_, old, state)) if old else state) != old:
                    states[address] = new
                    after = self._step(code.at[address], *new)
                    waiting += [(each, after) for each in function.successors[address]]

        spread([(function.entry, (sum(self.bits.values()), 0, 0))])
        saved = reduce(or_, (state[1] for state in states.values()))
        # Which jump leads to an orphan is not known, so only what holds at all of them counts.
        at_jumps = [states[each][2] for each in function.dispatches if each in states]
        spread([(each, (0, saved, reduce(and_, at_jumps or [0]))) for each in function.orphans])
        return {address: state[2] for address, state in states.items()}


def _into_scratch(image: Image, each: Instruction) -> bytes | None:
    """The same load or pop, into t1 or ft6, rcx or r10, or xmm4."""
    old = image.read(each.address, each.size)
    if image.riscv:
        return (int.from_bytes(old, "little") & ~0xF80 | 6 << 7).to_bytes(each.size, "little")
    if each.mnemonic == "pop":
        return {1: b"\x59", 2: b"\x41\x5a"}.get(each.size)
    found = re.fullmatch(rb"([\x66\xf3]?)([\x40-\x4f]?)(\x8b|\x0f[\x10\x28\x6f])(.)(.*)", old, re.S)
    if not found:
        return None
    prefix, rex, opcode, modrm, rest = found.groups()
    number = 1 if opcode == b"\x8b" else 4
    return prefix + bytes(byte & ~4 for byte in rex) + opcode + bytes([modrm[0] & 0xC7 | number << 3]) + rest


def _releasing(image: Image, each: Instruction, more: int) -> bytes | None:
    """The same release of a frame, by `more` bytes more, if that fits in the instruction."""
    amount = _operand(_RELEASE, str(each))
    if not amount:
        return None
    old, size = image.read(each.address, each.size), int(amount, 0) + more
    if not image.riscv:
        width = 4 if each.size > 5 else 1
        fits = -(1 << 8 * width - 1) <= size < 1 << 8 * width - 1
        return old[:-width] + size.to_bytes(width, "little", signed=True) if fits else None
    if each.size == 4:
        return (0x10113 | size << 20).to_bytes(4, "little") if 0 < size < 2048 else None
    bits = (size >> 4 & 1) << 6 | (size >> 6 & 1) << 5 | (size >> 7 & 3) << 3 | (size >> 5 & 1) << 2
    return (0x6101 | bits).to_bytes(2, "little") if 0 < size < 512 and size % 16 == 0 else None  # c.addi16sp


class Finder:
    moves_sp = re.compile(r"(push|pop|leave|enter).*|\w+ [re]?sp,.*")

    def __init__(self, code: Code, registers: Registers, function: Function) -> None:
        self.code, self.image, self.registers, self.function = code, code.image, registers, function
        self.body = [code.at[address] for address in sorted(function.successors)]

    def _nops(self, size: int) -> bytes:
        return (b"\x01\x00" if size == 2 else b"\x13\0\0\0") if self.image.riscv else b"\x90" * size

    def _fault(self, kind: str, each: Instruction, patch: bytes | None) -> list[Fault]:
        return [Fault(kind, each.address, self.image.offset(each.address), patch)] if patch else []

    def _exits_without(self, bit: int, restore: Instruction) -> bool:
        def untouched(address: int) -> list[int]:
            following = (self.code.at[each] for each in self.function.successors[address])
            return [each.address for each in following if not self._touches(bit, each)]

        rest = closure([restore.address], untouched)
        return any(self.code.is_exit(self.function, self.code.at[each]) for each in rest)

    def _touches(self, bit: int, each: Instruction) -> bool:
        implied = {"call": "ra", "next": "ebp" * (each.mnemonic == "leave")}.get(each.flow, "")
        return bool(bit & self.registers.mentioned(f"{each.operands} {implied}"))

    def restores(self) -> Iterator[Fault]:
        """Of a register that is saved and then changed, with a way out on which nothing names it again."""
        changed = self.registers.changed(self.code, self.function)
        for before, each in zip([None, *self.body], self.body, strict=False):
            bit = self.registers.bits.get(_operand(_RESTORE, str(each)), 0)
            if not (bit & changed[each.address] and self._exits_without(bit, each)):
                continue
            if self.image.word == 4 and each.mnemonic != "pop":
                continue
            yield from self._fault("wrong restore", each, _into_scratch(self.image, each))
            if each.mnemonic != "pop":
                yield from self._fault("dropped restore", each, self._nops(each.size))
            elif before.end == each.address and not self.code.is_label(each.address):
                release = _releasing(self.image, before, self.image.word)
                yield from self._fault("dropped restore", before, release and release + b"\x90" * each.size)

    def _epilogue(self, first: Instruction) -> list[Instruction]:
        """What follows, if it leads straight out of the function."""
        rest = list(self.code.straight(first.end, lambda each: True))
        inside = rest and all(each.address in self.function.successors for each in rest)
        return rest if inside and self.code.is_exit(self.function, rest[-1]) else []

    def frames(self) -> Iterator[Fault]:
        texts = {str(each) for each in self.body}
        for each in self.body:
            rest = _RELEASE.fullmatch(str(each)) and self._epilogue(each)
            if not rest or any(_SETS_SP.fullmatch(str(later)) for later in rest):
                continue
            # On 32-bit Windows, any other addition removes the arguments of a call, and frees no frame.
            win32 = self.image.windows and self.image.word == 4
            if not win32 or each.mnemonic == "lea" or f"sub {each.operands}" in texts:
                for more in (-16, 16) if self.image.riscv else (-self.image.word, 16):
                    yield from self._fault("wrong frame size", each, _releasing(self.image, each, more))

    def returns(self) -> Iterator[Fault]:
        successors, code = self.function.successors, self.code
        moving = {each.address for each in self.body if self.moves_sp.fullmatch(str(each))}
        releases = {address for address in moving if self._epilogue(code.at[address])}

        def sp_unmoved(address: int) -> list[int]:
            cases = self.function.orphans if address in self.function.dispatches else []
            return [] if address in moving else successors[address] + cases

        frameless = closure([self.function.entry], sp_unmoved)

        def frees_the_frame(start: int) -> bool:
            return not releases.isdisjoint(closure([start], lambda at: set(successors[at]) - frameless))

        for each in self.body:
            if each.flow != "return" or not (following := code.after(each, ("padding", "trap"))):
                continue
            start, nops = following.address, self._nops(each.size)
            if start in successors:
                # The code that follows expects the frame, and frees it a second time.
                framed = frameless.isdisjoint((each.address, start))
                if framed and code.after(each) == following and frees_the_frame(start):
                    yield from self._fault("lost inner ret", each, nops)
            # A prologue that nothing leads to may be a case of this function's switch.
            elif start in code.entries and not (start in code.inferred and self.function.dispatches):
                for fault in self._fault("lost last ret", each, nops):
                    yield fault._replace(falls_into=start)


def survey(image: Image, tracker: type[Registers] = Registers, searcher: type[Finder] = Finder) -> Survey:
    code = Code(image)
    registers, found, holders = tracker(image), set[Fault](), defaultdict[int, set[int]](set)
    for function in code.functions.values():
        finder = searcher(code, registers, function)
        found.update(finder.restores(), finder.frames(), finder.returns())
    callees, jumpers = {}, defaultdict[int, set[int]](set)
    places = {fault.address for fault in found}
    called = code.image.exports.union(*(function.calls for function in code.functions.values()))
    for entry, function in code.functions.items():
        callees[entry] = function.tail_calls | function.calls & code.returning
        for address in places & function.successors.keys():
            holders[address].add(entry)
        for target in function.tail_calls - called:
            jumpers[target].add(entry)
    faults = []
    for fault in sorted(found, key=lambda each: each[:4]):
        part = containing(code.parts, fault.address)
        owners = holders[fault.address] | ({code.root(part).start} & code.entries if part else set())
        faults.append(fault._replace(holders=frozenset(owners), covered=part is not None))
    return Survey(faults, callees, dict(jumpers), code.image.exports)
