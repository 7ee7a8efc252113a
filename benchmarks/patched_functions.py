"""The functions of an image and their control flow, from objdump's text alone.

Bytes count as code only if control reaches them from an entry, or if they lie in a compiler's function that
has a jump table or landing pads.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from benchmarks.patched_image import Image, Instruction, Part, containing

_OPENS_FRAME = re.compile(r"push [re](bx|bp|si|di)|push r1[2-5]|sub [re]sp,0x\w+|addi? sp,sp,-\d+")
_HOT_PATCH = "mov edi,edi"


def closure(starts: Iterable[int], following: Callable[[int], Iterable[int]]) -> set[int]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        for each in following(waiting.pop()):
            if each not in found:
                found.add(each)
                waiting.append(each)
    return found


@dataclass
class Function:
    entry: int
    successors: dict[int, list[int]] = field(default_factory=dict)
    """Of each of its instructions, within the function."""
    orphans: list[int] = field(default_factory=list)
    """Blocks that no known edge leads to: the cases of a switch, and landing pads."""
    dispatches: list[int] = field(default_factory=list)
    """Indirect jumps whose targets are not known."""
    calls: set[int] = field(default_factory=set)
    tail_calls: set[int] = field(default_factory=set)
    """The entries that it jumps or falls to."""


class Code:
    def __init__(self, image: Image) -> None:
        self.image, self.parts = image, image.parts()
        self.at = {each.address: each for each in image.instructions()}
        self.part_starts = {part.start: part for part in self.parts}
        self.entries = (
            {part.start for part in self.parts if not part.continues} | image.exports | image.entry_points
        )
        self.entries &= self.at.keys()
        self._tables: dict[int, int] = {}
        self._cases = dict(self._msvc_switches()) if image.windows else {}
        self._labels = {each.target for each in self.at.values() if each.flow in ("jump", "branch")}
        self._labels.update(*self._cases.values())
        self._fatal = {
            each.callee for each in self.at.values() if each.flow == "call" and self._is_last(each)
        }
        self._fatal.discard("")
        self.returning: set[int] | None = None
        self._opaque: set[int] = set()
        self.inferred = set(self._prologues()) - self.entries
        self.entries |= self.inferred
        self._chained: dict[int, list[Part]] = {}
        for part in self.parts:
            self._chained.setdefault(self.root(part).start, []).append(part)
        self._find_callees()
        # The first walk shows which callees return, and the second relies on that.
        walked = {entry: self._walk(entry) for entry in self.entries}
        self.returning = self._returning(walked)
        self._opaque = {entry for entry, each in walked.items() if any(map(self._leaves, each.successors))}
        self.functions = {entry: self._walk(entry) for entry in sorted(self.entries)}

    def root(self, part: Part) -> Part:
        return part if part.parent is None else self.root(self.part_starts[part.parent])

    def after(self, each: Instruction, skipped: tuple[str, ...] = ("padding",)) -> Instruction | None:
        """The next instruction by address that is more than filling."""
        following = self.at.get(each.end)
        while following and following.flow in skipped:
            if following.address in self.part_starts or following.address in self.entries:
                break
            following = self.at.get(following.end)
        return following

    def is_label(self, address: int) -> bool:
        return address in self._labels

    def _is_last(self, call: Instruction) -> bool:
        following = self.after(call)
        if following is None or following.flow == "trap":
            return True
        part = self.part_starts.get(following.address)
        return part is not None and part.parent is None

    def _msvc_switches(self) -> Iterator[tuple[int, list[int]]]:
        """MSVC puts each table after the function's code: of addresses in 32 bits, of RVAs in 64."""
        base = self.image.base if self.image.word == 8 else 0

        def case(slot: int) -> int:
            return base + int.from_bytes(self.image.read(slot, 4), "little")

        for each in self.at.values():
            found = each.mnemonic in ("mov", "jmp") and re.search(r"\*4\+0x(\w+)\]$", each.operands)
            if found and each.address < case(table := base + int(found[1], 16)) + 0x4000 < table + 0x4000:
                jump = next(self.straight(each.address, lambda last: last.flow != "next"), None)
                if jump and jump.flow == "jump" and jump.target is None:
                    self._tables[jump.address] = table
        starts = set(self._tables.values())
        for jump, table in self._tables.items():
            cases, slot = [], table
            while (
                case(slot) in self.at
                and 0 < table - case(slot) < 0x10000
                and (not cases or slot not in starts)
            ):
                cases.append(case(slot))
                slot += 4
            yield jump, cases

    def straight(self, address: int, wanted: Callable[[Instruction], object]) -> Iterator[Instruction]:
        """The wanted instructions from an address up to and including the first transfer."""
        while each := self.at.get(address):
            if wanted(each):
                yield each
            if each.flow not in ("next", "padding"):
                return
            address = each.end

    def _prologues(self) -> Iterator[int]:
        """Functions that no table or symbol covers, and that may be reached through pointers alone."""
        for before, each in pairwise(self.at.values()):
            if before.flow in ("next", "branch") or each.address in self._labels:
                continue
            if (each.flow != "next" and str(each) != _HOT_PATCH) or containing(self.parts, each.address):
                continue
            opening = [str(one) for one in self.straight(each.address, lambda one: True)]
            if self.image.riscv:
                found = (before.flow != "call" or before.callee in self._fatal) and any(
                    map(_OPENS_FRAME.fullmatch, opening)
                )
            elif self.image.windows:
                aligned = before.mnemonic == "int3" and each.address % 16 == 0
                framed = [text for text in opening if text != _HOT_PATCH][:2] == ["push ebp", "mov ebp,esp"]
                found = aligned or (framed and before.flow in ("return", "trap"))
            else:
                aligned = before.flow != "call" and each.address % 16 == 0
                found = aligned and len(opening) > 2 and all(map(_OPENS_FRAME.fullmatch, opening[:2]))
            if found:
                yield each.address

    def _find_callees(self) -> None:
        waiting = set(self.entries)
        while waiting:
            called = set().union(*(self._walk(entry).calls for entry in waiting))
            self.inferred -= called
            waiting = called - self.entries
            self.entries |= waiting

    def _returning(self, functions: dict[int, Function]) -> set[int]:
        jumpers: dict[int, list[int]] = {}
        for function in functions.values():
            for target in function.tail_calls:
                jumpers.setdefault(target, []).append(function.entry)
        leaving = (
            entry
            for entry, function in functions.items()
            if any(self.at[each].flow == "return" for each in function.successors)
        )
        return closure(leaving, lambda entry: jumpers.get(entry, ()))

    def _leaves(self, address: int) -> bool:
        """Whether it jumps to code that is not seen, as the stub of an import does."""
        each = self.at[address]
        return each.flow == "jump" and each.target not in self.at and address not in self._cases

    def comes_back(self, call: Instruction) -> bool:
        """Whether control surely goes on after this call."""
        following = self.after(call)
        if call.callee in self._fatal or self._is_last(call) or following.address in self.entries:
            return False
        if self.returning is None or call.target in self.returning:
            return True
        unseen = call.target not in self.at or call.target in self._opaque
        return unseen and self._labels.isdisjoint(range(call.end, following.address + 1))

    def is_exit(self, function: Function, each: Instruction) -> bool:
        """A return, or a tail call of a function that returns."""
        if each.flow != "jump" or each.address in self._cases:
            return each.flow == "return"
        if each.target in self.at:
            return each.target in self.returning and each.target != function.entry
        return each.callee not in self._fatal and (each.target is not None or not function.orphans)

    def _walk(self, entry: int) -> Function:
        function = Function(entry)

        def following(address: int) -> list[int]:
            if address in function.successors:
                return []
            each = self.at[address]
            targets = [each.end] if each.flow in ("next", "padding", "branch") else []
            if each.flow == "call":
                targets += [each.end] * self.comes_back(each)
                if each.target in self.at and each.target != each.end:
                    function.calls.add(each.target)
            elif each.flow in ("jump", "branch"):
                targets += self._cases.get(address, [each.target])
                function.dispatches += [address] * (targets == [None] and not each.callee)
            function.tail_calls.update(self.entries.intersection(targets) - {entry})
            kept = [at for at in targets if at in self.at and (at == entry or at not in self.entries)]
            function.successors[address] = kept
            return kept

        closure([entry], following)
        if function.dispatches or any(self.at[each].flow == "call" for each in function.successors):
            for orphan in self._unreached(function):
                function.orphans.append(orphan)
                closure([orphan], following)
        return function

    def _unreached(self, function: Function) -> Iterator[int]:
        """Lazily, so that what one orphan leads to is not taken for another."""
        ranges = [(part.start, part.end) for part in self._chained.get(function.entry, ())]
        if not ranges and self.image.riscv and function.dispatches:
            ranges = [(function.entry, min((at for at in self.entries if at > function.entry), default=0))]
        for address, end in ranges:
            tables = [self._tables[each] for each in self._tables.keys() & function.successors.keys()]
            end, before = min([end, *tables]), None
            while address < end and (each := self.at.get(address)):
                if address in self.entries and address != function.entry:
                    break
                if each.flow not in ("padding", "trap"):
                    # After a call that does not return, MSVC leaves epilogues that never run.
                    dead = (
                        before is None or before.flow == "call" or before.address not in function.successors
                    )
                    if address not in function.successors and not dead:
                        yield address
                    before = each
                address = each.end
