"""The prologue and epilogue of a planned frame, in instructions that both A32 and Thumb-2 have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import ClassVar

from callframe.abi import Abi
from callframe.arch.arm.emit.assembler import A32, THUMB1, THUMB2, ArmAssembler, braced, has_index_entry
from callframe.emitter.plan import Arrangement, Plan, save_slot
from callframe.emitter.request import Request
from callframe.emitter.steps import Cfi, Emitted
from callframe.emitter.writer import Writer


def number(register: str) -> int:
    return 14 if register == "lr" else int(register[1:])


def pushes(request: Request, has_fp: bool) -> list[list[str]]:
    """The registers of each push in turn, ascending."""
    fp = request.abi.frame_pointer
    wanted = {*request.saves, *["lr"] * bool(request.calls or has_fp), *[fp] * has_fp}
    core = sorted((name for name in wanted if name[0] != "d"), key=number)
    # r7 must lie right below lr to make a frame record, and Thumb-1 cannot push r8 to r11.
    is_split = (has_fp and fp == "r7") or request.instruction_set == THUMB1
    high = [name for name in core if is_split and 8 <= number(name) <= 11]
    doubles = sorted((name for name in wanted if name[0] == "d"), key=number)
    runs = groupby(doubles, lambda name: number(name) - doubles.index(name))
    groups = [[name for name in core if name not in high], high, *reversed([list(run) for _, run in runs])]
    return [group for group in groups if group]


def _size(register: str) -> int:
    return 8 if register[0] == "d" else 4


def arrange(request: Request, top: int, has_fp: bool) -> Arrangement:
    saves, offset = [], top
    for group in pushes(request, has_fp):
        for name in reversed(group):
            offset -= _size(name)
            saves.append(save_slot(request.abi, name, offset, _size(name)))
    return Arrangement(tuple(saves), -offset, top - 8)


def _immediates(size: int) -> Iterator[int]:
    """Parts that add up to it, the largest first. Each is eight bits at an even position."""
    while size:
        shift = max(size.bit_length() - 7, 0) & ~1
        part = size >> shift << shift
        yield part
        size -= part


class ArmWriter(Writer):
    instruction_sets: ClassVar[tuple[str, ...]] = (A32, THUMB2, THUMB1)

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.assembler = ArmAssembler(plan.request)
        self.groups = pushes(plan.request, plan.fp is not None)
        area = (slot for slot in reversed(plan.frame.slots) if slot.kind == "register-save-area")
        self.unnamed = [str(slot.register) for slot in area]
        self.above_saves = -plan.saves[0].end if plan.saves else plan.saves_depth
        """The bytes that the registers of unnamed arguments take, with any padding."""

    @staticmethod
    def register_aliases(abi: Abi) -> dict[str, str]:
        return {
            "sb": "r9",
            "sl": "r10",
            "fp": "r11",
            "r14": "lr",
            **{f"v{n - 3}": f"r{n}" for n in range(4, 12)},
            **{f"s{n}": f"d{n // 2}" for n in range(32)},
            **{f"q{n}": f"d{2 * n} d{2 * n + 1}" for n in range(16)},
        }

    def prologue(self) -> None:
        plan, fp = self.plan, self.plan.fp
        if self.unnamed:
            self.add("push", braced(self.unnamed), "so that they adjoin the stack arguments")
            self.moved(4 * len(self.unnamed))
        self.lower(self.above_saves - self.depth)
        self.index(".pad", f"#{self.depth}" if self.depth else "")
        for group in self.groups:
            self.save(group)
            if fp and fp.register in group:
                above = self.depth + fp.offset
                self.add(*self.sum(fp.register, "sp", above), "the frame pointer")
                self.index(".setfp", f"{fp.register}, sp, #{above}")
                self.describe(Cfi("def_cfa", fp.register, -fp.offset))
                self.cfa_follows_sp = False
        if plan.realignment:
            self.realign(plan.realignment.alignment)
        if plan.probed:
            self.add("mov", "r12, #0")
            # A call touches nothing here, so the callee's probes count from the last touch.
            self.lower(self.probe_pages(plan.allocation, 8), touch=True)
        else:
            self.lower(plan.allocation)
        self.index(".pad", f"#{plan.allocation}" if plan.allocation and not fp else "")

    def epilogue(self) -> None:
        plan, fp = self.plan, self.plan.fp
        if fp and (plan.realignment or self.request.alloca):
            self.sp_from(fp.register, plan.saves_depth + fp.offset)
            self.depth = plan.saves_depth
        else:
            self.lower(-plan.allocation)
        if fp:
            self.describe(Cfi("def_cfa", "sp", self.depth))
            self.cfa_follows_sp = True
        for group in reversed(self.groups[1:]):
            self.restore(group)
        first = self.groups[0] if self.groups else []
        if "lr" in first and not (self.above_saves or self.request.tail_call):
            self.add("pop", braced([*first[:-1], "pc"]))
        else:
            self.leave(first)

    def leave(self, first: Sequence[str]) -> None:
        """Undoes the first push, where that cannot also return."""
        if first:
            self.restore(first)
        self.lower(-self.depth)
        if self.request.tail_call:
            self.add("b", self.request.tail_call.symbol, "a tail call: it returns to the caller")
        else:
            self.add("bx", "lr")

    def save(self, group: Sequence[str], through: Sequence[str] = ()) -> None:
        """`through` are the registers that hold their values, if others do."""
        is_double = group[0][0] == "d"
        self.add("vpush" if is_double else "push", braced(through or group))
        self.index(".vsave" if is_double else ".save", braced(group))
        self.moved(sum(map(_size, group)))
        self.describe(
            *(Cfi("offset", each.register, each.offset) for each in self.plan.saves if each.register in group)
        )

    def restore(self, group: Sequence[str]) -> None:
        self.add("vpop" if group[0][0] == "d" else "pop", braced(group))
        self.moved(-sum(map(_size, group)))
        self.describe(*(Cfi("restore", name) for name in group))

    def index(self, directive: str, operands: str) -> None:
        if operands and has_index_entry(self.request):
            self.add(directive, operands)

    @staticmethod
    def sum(target: str, source: str, offset: int) -> tuple[str, str]:
        return ("add", f"{target}, {source}, #{offset}") if offset else ("mov", f"{target}, {source}")

    def realign(self, alignment: int) -> None:
        self.add("mov", "r12, sp")
        if alignment <= 256:
            self.add("bic", f"r12, r12, #{alignment - 1}")
        else:
            self.add("lsr", f"r12, r12, #{alignment.bit_length() - 1}")
            self.add("lsl", f"r12, r12, #{alignment.bit_length() - 1}")
        self.add("mov", "sp, r12", f"align the stack to {alignment} bytes")

    def sp_from(self, register: str, below: int) -> None:
        """In one step, as an interrupt may use whatever lies under sp."""
        if below:
            self.add("sub", f"r12, {register}, #{below}")
        self.add("mov", f"sp, {'r12' if below else register}")

    def steps_of(self, size: int) -> list[int]:
        return list(_immediates(size))

    def lower(self, down: int, *, touch: bool = False) -> None:
        for part in self.steps_of(abs(down)):
            super().lower(part if down > 0 else -part)
        if down and touch:
            self.touch()

    def adjustment(self, down: int) -> Iterator[Emitted]:
        yield Emitted("sub" if down > 0 else "add", f"sp, sp, #{abs(down)}")

    def probe_loop(self, size: int) -> None:
        for index, part in enumerate(_immediates(size)):
            self.add(
                "sub", f"r12, {'r12' if index else 'sp'}, #{part}", "" if index else "where the probes end"
            )
        self.follow_sp(Cfi("def_cfa", "r12", self.depth))
        self.steps.append(f"{self.assembler.label('probe')}:")
        self.add("sub", f"sp, sp, #{self.abi.page_size}")
        self.touch()
        self.add("cmp", "sp, r12")
        self.add("bne", self.assembler.label("probe"))
        self.follow_sp(Cfi("def_cfa_register", "sp"))
        self.add("mov", "r12, #0")

    def touch(self) -> None:
        self.add("str", "r12, [sp]", "touch the new page")
