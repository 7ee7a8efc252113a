"""The prologue and epilogue of a planned frame on AArch64."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar

from callframe.abi import Abi
from callframe.abi.rounding import round_down
from callframe.emitter.assembler import Assembler
from callframe.emitter.model import Place
from callframe.emitter.plan import Arrangement, Plan, plan_frame, save_slot
from callframe.emitter.request import Request
from callframe.emitter.steps import Cfi, Emitted, FrameCode, Line, Seh
from callframe.emitter.writer import Writer
from callframe.frame.model import Slot

_FP, _LR = _RECORD = ("x29", "x30")
_IMMEDIATE, _SHIFTED_IMMEDIATE = 1 << 12, 1 << 24
_LONE_REACH = 255
"""How far `ldr` of one register can move sp."""
_BTI, _PAC = 1, 2
"""Bits of GNU_PROPERTY_AARCH64_FEATURE_1_AND."""


class Aarch64Assembler(Assembler):
    comment = "//"
    call = "bl"
    alignment_bits = 2
    displacements = range(-256, _IMMEDIATE)

    def file(self, code: FrameCode, places: Sequence[Place]) -> tuple[list[Line], list[Line]]:
        before, after = super().file(code, places)
        bits = _BTI * self.request.lands + _PAC * self.request.signs
        if bits and self.is_elf:
            after += [
                Emitted(".section", '.note.gnu.property,"a"'),
                Emitted(".p2align", "3"),
                Emitted(".word", "4, 16, 5"),
                Emitted(".asciz", '"GNU"'),
                Emitted(".word", f"0xc0000000, 4, {bits}, 0", "tells the linker of the branch protection"),
            ]
        return before, after


def _arrange(request: Request, top: int, has_fp: bool) -> Arrangement:
    """The lowest save lies at sp, so that its store can allocate them all. Apple has the record on top."""
    record = list(_RECORD) if has_fp else []
    wanted = {*request.saves, *[_LR] * bool(request.calls)}.difference(record)
    others = sorted(wanted, key=lambda name: (name[0] == "v", int(name[1:])))
    bottom = round_down(top - 8 * (len(record) + len(others)), 16)
    on_top = request.abi.system == "darwin"
    offsets = {name: bottom + 8 * index for index, name in enumerate(others if on_top else record + others)}
    if has_fp and on_top:
        offsets |= {_FP: top - 16, _LR: top - 8}
    saves = [save_slot(request.abi, name, offset, 8) for name, offset in offsets.items()]
    return Arrangement(tuple(reversed(saves)), -bottom, offsets.get(_FP, 0))


class Aarch64Writer(Writer):
    protections: ClassVar[tuple[str, ...]] = ("bti", "pac-ret", "standard")

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.assembler = Aarch64Assembler(plan.request)
        self.is_windows = self.abi.system == "windows"
        self.signs = self.request.signs and any(slot.register == _LR for slot in plan.saves)
        self.groups = self._paired(plan.saves[::-1])
        first = self.groups[0] if self.groups else ()
        self.moves_sp = len(first) == 2 or (len(first) == 1 and plan.saves_depth <= _LONE_REACH)
        """The first store lowers sp, and the last load raises it."""
        self.has_seh = self.is_windows and bool(plan.saves_depth or plan.allocation)

    @classmethod
    def for_request(cls, request: Request) -> Writer:
        abi = request.abi
        if abi.needs_frame_record and (request.calls or set(_RECORD) & set(request.saves)):
            request = request._replace(frame_pointer=True)
        plan = plan_frame(request, _arrange)
        calls_probe = plan.probed and abi.system == "windows"
        return cls(plan_frame(request._replace(frame_pointer=True), _arrange) if calls_probe else plan)

    @staticmethod
    def register_aliases(abi: Abi) -> dict[str, str]:
        views = {f"w{n}": f"x{n}" for n in range(31)} | {
            f"{bank}{n}": f"v{n}" for bank in "sd" for n in range(32)
        }
        return {"fp": _FP, "lr": _LR} | views

    def _paired(self, slots: Sequence[Slot]) -> list[tuple[Slot, ...]]:
        """`slots` ascend. Windows has unwind codes only for pairs whose numbers follow each other."""
        groups: list[tuple[Slot, ...]] = []
        for slot in slots:
            low = groups[-1][0] if groups and len(groups[-1]) == 1 else None
            one, other = str(low.register if low else ""), str(slot.register)
            joins = low is not None and low.end == slot.offset and one[0] == other[0]
            if joins and self.is_windows:
                joins = int(other[1:]) == int(one[1:]) + 1
            if joins and not (other == _FP and self.plan.fp):
                groups[-1] += (slot,)
            else:
                groups.append((slot,))
        return groups

    def prologue(self) -> None:
        plan, fp = self.plan, self.plan.fp
        if self.signs:
            self._sign("paci", "sign the return address")
        elif self.request.lands:
            self.add("bti", "c", "a landing pad for indirect calls")
            self._code(Seh("nop"))
        if not self.moves_sp:
            self.lower(plan.saves_depth)
        for group in self.groups:
            self._save_or_restore(group, "st")
        area = [slot for slot in reversed(plan.frame.slots) if slot.kind == "register-save-area"]
        for group in self._paired(area):
            self._transfer("st", group, self._address(group))
            self._code(Seh("nop"))
        if fp:
            above = plan.saves_depth + fp.offset
            self.add(*(("add", f"x29, sp, #{above}") if above else ("mov", "x29, sp")), "the frame pointer")
            self.describe(Cfi("def_cfa", _FP, -fp.offset), Seh("set_fp"))
            self.cfa_follows_sp = False
            self._code(Seh("endprologue"))
        self._allocate()
        if not fp:
            self._code(Seh("endprologue"))

    def _allocate(self) -> None:
        plan = self.plan
        if plan.realignment:
            self.add("mov", "x16, sp")
            alignment = plan.realignment.alignment
            self.add("and", f"sp, x16, #{-alignment}", f"align the stack to {alignment} bytes")
        if not plan.probed:
            self.lower(plan.allocation)
        elif self.is_windows:
            if plan.realignment:
                self.add("ldr", "xzr, [sp]", "the probes count from here")
            self.probe = "__chkstk"
            self.steps += _constant("x15", plan.allocation // 16)
            self.add("bl", self.probe, "touch each page")
            self.add("sub", "sp, sp, x15, lsl #4")
        else:
            # A call touches nothing here, so the callee's probes count from the last touch.
            self.lower(self.probe_pages(plan.allocation, 16), touch=True)

    def epilogue(self) -> None:
        plan, fp = self.plan, self.plan.fp
        self._code(Seh("startepilogue"))
        if fp and (plan.allocation or plan.realignment or self.request.alloca):
            above = plan.saves_depth + fp.offset
            self.add(*(("sub", f"sp, x29, #{above}") if above else ("mov", "sp, x29")))
            self._code(Seh("set_fp"))
            self.depth = plan.saves_depth
        else:
            self.lower(-plan.allocation)
        if fp:
            self.describe(Cfi("def_cfa", "sp", self.depth))
            self.cfa_follows_sp = True
        for group in reversed(self.groups):
            self._save_or_restore(group, "ld")
        self.lower(-self.depth)
        if self.signs:
            self._sign("auti", "authenticate it")
        self._code(Seh("endepilogue"))
        if self.request.tail_call:
            self.add("b", self.request.tail_call.symbol, "a tail call: it returns to the caller")
        else:
            self.add("ret")

    def _sign(self, stem: str, comment: str) -> None:
        self.add(f"{stem}{'b' if self.is_windows else 'a'}sp", "", comment)
        self.describe(Cfi("negate_ra_state"), Seh("pac_sign_lr"))

    def _save_or_restore(self, group: tuple[Slot, ...], direction: str) -> None:
        depth, saving = self.plan.saves_depth, direction == "st"
        moves = self.moves_sp and group is self.groups[0]
        if moves:
            self._transfer(direction, group, f"[sp, #{-depth}]!" if saving else f"[sp], #{depth}")
            self.moved(depth if saving else -depth)
        else:
            self._transfer(direction, group, self._address(group))
        for slot in group:
            self.describe(
                Cfi("offset", slot.register, slot.offset) if saving else Cfi("restore", slot.register)
            )
        first = str(group[0].register)
        is_record = first == _FP and len(group) == 2
        kind = "fplr" if is_record else "f" * (first[0] == "v") + "reg" + "p" * (len(group) == 2)
        offset = depth if moves else depth + group[0].offset
        self._code(Seh(f"save_{kind}{'_x' * moves}", None if is_record else first, offset))

    def _address(self, group: tuple[Slot, ...]) -> str:
        return self.assembler.memory("sp", self.plan.saves_depth + group[0].offset)

    def _transfer(self, direction: str, group: tuple[Slot, ...], address: str) -> None:
        names = [str(slot.register).replace("v", "q" if slot.size == 16 else "d") for slot in group]
        self.add(direction + ("p" if len(group) == 2 else "r"), ", ".join([*names, address]))

    def _code(self, code: Seh) -> None:
        """Windows has one for each instruction, and none for a function that has no frame."""
        if self.has_seh:
            self.describe(code)

    def lower(self, down: int, *, touch: bool = False) -> None:
        if _IMMEDIATE < abs(down) < _SHIFTED_IMMEDIATE and (rest := abs(down) % _IMMEDIATE):
            rest = rest if down > 0 else -rest
            self.lower(down - rest)
            down = rest
        super().lower(down, touch=touch)
        if down and self.cfa_follows_sp:
            self._code(Seh("stackalloc", offset=abs(down)))

    def adjustment(self, down: int) -> Iterator[Emitted]:
        mnemonic, size = "sub" if down > 0 else "add", abs(down)
        if size < _IMMEDIATE or (size < _SHIFTED_IMMEDIATE and size % _IMMEDIATE == 0):
            yield Emitted(mnemonic, f"sp, sp, #{size}")
        else:
            yield from _constant("x16", size)
            yield Emitted(mnemonic, "sp, sp, x16")

    def probe_loop(self, size: int) -> None:
        self.steps += _constant("x16", size)
        self.add("sub", "x16, sp, x16", "where the probes end")
        self.follow_sp(Cfi("def_cfa", "x16", self.depth))
        self.steps.append(f"{self.assembler.label('probe')}:")
        self.add("sub", f"sp, sp, #{self.abi.page_size}")
        self.touch()
        self.add("cmp", "sp, x16")
        self.add("b.ne", self.assembler.label("probe"))
        self.follow_sp(Cfi("def_cfa_register", "sp"))

    def touch(self) -> None:
        self.add("str", "xzr, [sp]", "touch the new page")


def _constant(register: str, value: int) -> Iterator[Emitted]:
    high, low = divmod(value, 1 << 16)
    yield Emitted("mov", f"{register}, #{low}")
    if high:
        yield Emitted("movk", f"{register}, #{high}, lsl #16")


WRITER = Aarch64Writer
