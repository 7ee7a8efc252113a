"""The prologue and epilogue of a planned frame on RISC-V."""

from __future__ import annotations

import struct

from callframe.emitter.code import LONGEST_UNROLLED_PROBE, Cfi, Code, Instruction, Label, Step, probe_run
from callframe.emitter.plan import Plan
from callframe.frame.model import Slot

LARGEST_IMMEDIATE = 2047
_SAVED_NUMBERS = (8, 9, *range(18, 28))
_FIRST_FLOAT_COLUMN = 32
_CFA_EXPRESSION, _OP_CONST2S, _OP_PLUS = 0x10, 0x0B, 0x22
ALIASES = {
    "fp": "s0",
    "x1": "ra",
    **{f"x{number}": f"s{index}" for index, number in enumerate(_SAVED_NUMBERS)},
    **{f"f{number}": f"fs{index}" for index, number in enumerate(_SAVED_NUMBERS)},
}


def write(plan: Plan) -> Code:
    writer = _Writer(plan)
    return Code(writer.prologue(), writer.epilogue(), "inline" if plan.probed else None)


class _Writer:
    """A frame too large for one immediate is built in two steps, so that the saves stay within reach."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.abi = plan.request.abi
        whole = plan.saves_depth + plan.allocation
        at_once = whole <= LARGEST_IMMEDIATE and not plan.realignment
        self.first = whole if at_once else plan.saves_depth
        self.second = whole - self.first
        self.depth = 0
        self.cfa_follows_sp = True
        self.steps: list[Step] = []

    def prologue(self) -> list[Step]:
        plan, fp = self.plan, self.plan.fp
        self.steps = []
        self._move(self.first)
        for slot in plan.saves:
            self._transfer("s", slot)
            self._describe_save(slot)
        if fp:
            self._add("addi", f"s0, sp, {self.first + fp.offset}", "the frame pointer")
            self.steps.append(Cfi("def_cfa", "s0", -fp.offset))
            self.cfa_follows_sp = False
        for slot in reversed(plan.frame.slots):
            if slot.kind == "register-save-area":
                self._transfer("s", slot)
        if plan.realignment:
            alignment = plan.realignment.alignment
            self._add("andi", f"sp, sp, {-alignment}", f"align the stack to {alignment} bytes")
        if plan.probed:
            self._probe()
        else:
            self._move(self.second)
        return self.steps

    def epilogue(self) -> list[Step]:
        plan, fp = self.plan, self.plan.fp
        self.steps = []
        if fp and (self.second or plan.realignment or plan.request.alloca):
            self._add("addi", f"sp, s0, {-self.first - fp.offset}")
            self.depth = self.first
        else:
            self._move(-self.second)
        if fp:
            self.steps.append(Cfi("def_cfa", "sp", self.first))
            self.cfa_follows_sp = True
        for slot in plan.saves:
            self._transfer("l", slot)
            self.steps.append(Cfi("restore", slot.register))
        self._move(-self.first)
        if plan.request.tail_call:
            self._add("tail", plan.request.tail_call.symbol, "a tail call: it returns to the caller")
        else:
            self._add("ret")
        return self.steps

    def _describe_save(self, slot: Slot) -> None:
        if slot.offset % self.abi.word == 0:
            self.steps.append(Cfi("offset", slot.register, slot.offset))
        elif self.plan.request.unwind:
            # Clang rounds a `.cfi_offset` to a whole word, which would misplace a 4-byte save on RV64.
            column = _FIRST_FLOAT_COLUMN + _SAVED_NUMBERS[int(str(slot.register).removeprefix("fs"))]
            distance = struct.pack("<h", slot.offset)
            data = (_CFA_EXPRESSION, column, 4, _OP_CONST2S, *distance, _OP_PLUS)
            self._add(".cfi_escape", ", ".join(map(hex, data)), f"{slot.register} is at CFA{slot.offset}")

    def _move(self, down: int) -> None:
        if not down:
            return
        if abs(down) <= LARGEST_IMMEDIATE:
            self._add("addi", f"sp, sp, {-down}")
        else:
            self._add("li", f"t0, {abs(down)}", "too far for an immediate")
            self._add("sub" if down > 0 else "add", "sp, sp, t0")
        self.depth += down
        if self.cfa_follows_sp:
            self.steps.append(Cfi("def_cfa_offset", offset=self.depth))

    def _probe(self) -> None:
        page = self.abi.page_size
        run = probe_run(self.second, self.plan.unprobed, page, self.abi.call_alignment)
        self._step_and_touch(run.first)
        if run.pages <= LONGEST_UNROLLED_PROBE:
            for _ in range(run.pages):
                self._step_and_touch(page)
        else:
            self._probe_loop(run.pages * page)
        # A call touches nothing here, so the callee's probes count from this touch.
        self._step_and_touch(run.rest)

    def _probe_loop(self, size: int) -> None:
        self._add("li", f"t0, {size}")
        self._add("sub", "t1, sp, t0", "where the probes end")
        self.depth += size
        if self.cfa_follows_sp:
            self.steps.append(Cfi("def_cfa", "t1", self.depth))
        self._add("li", f"t0, {self.abi.page_size}")
        self.steps.append(Label("probe"))
        self._add("sub", "sp, sp, t0")
        self._touch()
        self._add("bne", f"sp, t1, {self.plan.request.local_label('probe')}")
        if self.cfa_follows_sp:
            self.steps.append(Cfi("def_cfa_register", "sp"))

    def _step_and_touch(self, size: int) -> None:
        if size:
            self._move(size)
            self._touch()

    def _touch(self) -> None:
        self._add("sd" if self.abi.word == 8 else "sw", "zero, 0(sp)", "touch the new page")

    def _transfer(self, direction: str, slot: Slot) -> None:
        floating = "f" if str(slot.register).startswith("f") else ""
        width = "d" if slot.size == 8 else "w"
        self._add(floating + direction + width, f"{slot.register}, {self.first + slot.offset}(sp)")

    def _add(self, mnemonic: str, operands: str = "", comment: str = "") -> None:
        self.steps.append(Instruction(mnemonic, operands, comment))
