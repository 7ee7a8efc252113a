"""The prologue and epilogue of a planned frame on RISC-V."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence

from callframe.abi import Abi
from callframe.arch.riscv.registers import NAMES, NUMBERS
from callframe.emitter.assembler import Assembler, usage
from callframe.emitter.model import Place
from callframe.emitter.plan import Plan
from callframe.emitter.steps import Cfi, Emitted, FrameCode, Line
from callframe.emitter.writer import Writer
from callframe.errors import CallframeError
from callframe.frame.model import Slot

_LARGEST_IMMEDIATE = 2047
_CFA_EXPRESSION, _OP_CONST2S, _OP_PLUS = 0x10, 0x0B, 0x22


class RiscvAssembler(Assembler):
    alignment_bits = 2
    displacements = range(-_LARGEST_IMMEDIATE - 1, _LARGEST_IMMEDIATE + 1)


class SimulatorAssembler(RiscvAssembler):
    """Simulators have few directives, and RARS takes a name that starts with a dot for one."""

    def label(self, name: str) -> str:
        return f"{self.request.plain_name}__{name}"

    def file(self, code: FrameCode, places: Sequence[Place]) -> tuple[list[Line], list[Line]]:
        name = self.request.symbol
        directive, comma = (".eqv", "") if self.request.simulator == "rars" else (".equ", ",")
        before: list[Line] = [
            Emitted(directive, f"{place.symbol}{comma} {place.offset}", usage(place)) for place in places
        ]
        before += [*([""] if before else []), Emitted(".text"), Emitted(".globl", name), f"{name}:"]
        prologue, epilogue = (list(map(self._line, steps)) for steps in (code.prologue, code.epilogue))
        return before + prologue, [f"{self.label('exit')}:", *epilogue]


class RiscvWriter(Writer):
    """A frame too large for one immediate is built in two steps, so that the saves stay within reach."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        request = plan.request
        self.assembler = (SimulatorAssembler if request.simulator else RiscvAssembler)(request)
        floats = [slot.register for slot in plan.saves if str(slot.register).startswith("f")]
        if floats and request.simulator == "ripes":
            raise CallframeError(f"Ripes has no floating-point registers, so {floats[0]} cannot be saved")
        whole = plan.saves_depth + plan.allocation
        at_once = whole <= _LARGEST_IMMEDIATE and not plan.realignment
        self.first = whole if at_once else plan.saves_depth
        self.second = whole - self.first

    @staticmethod
    def register_aliases(abi: Abi) -> dict[str, str]:
        return {"fp": "s0"} | {f"{'xf'[number // 32]}{number % 32}": NAMES[number] for number in range(64)}

    def prologue(self) -> None:
        plan, fp = self.plan, self.plan.fp
        self.lower(self.first)
        for slot in plan.saves:
            self._transfer("s", slot)
            self._describe_save(slot)
        if fp:
            self.add("addi", f"s0, sp, {self.first + fp.offset}", "the frame pointer")
            self.describe(Cfi("def_cfa", "s0", -fp.offset))
            self.cfa_follows_sp = False
        for slot in reversed(plan.frame.slots):
            if slot.kind == "register-save-area":
                self._transfer("s", slot)
        if plan.realignment:
            alignment = plan.realignment.alignment
            self.add("andi", f"sp, sp, {-alignment}", f"align the stack to {alignment} bytes")
        if plan.probed:
            # A call touches nothing here, so the callee's probes count from the last touch.
            self.lower(self.probe_pages(self.second, self.abi.call_alignment), touch=True)
        else:
            self.lower(self.second)

    def epilogue(self) -> None:
        plan, fp = self.plan, self.plan.fp
        if fp and (self.second or plan.realignment or self.request.alloca):
            self.add("addi", f"sp, s0, {-self.first - fp.offset}")
            self.depth = self.first
        else:
            self.lower(-self.second)
        if fp:
            self.describe(Cfi("def_cfa", "sp", self.first))
            self.cfa_follows_sp = True
        for slot in plan.saves:
            self._transfer("l", slot)
            self.describe(Cfi("restore", slot.register))
        self.lower(-self.first)
        if self.request.tail_call:
            self.add("tail", self.request.tail_call.symbol, "a tail call: it returns to the caller")
        else:
            self.add("ret")

    def _describe_save(self, slot: Slot) -> None:
        if slot.offset % self.abi.word == 0:
            self.describe(Cfi("offset", slot.register, slot.offset))
        elif self.request.unwind:
            # Clang rounds a `.cfi_offset` to a whole word, which would misplace a 4-byte save on RV64.
            column = NUMBERS[str(slot.register)]
            distance = struct.pack("<h", slot.offset)
            data = (_CFA_EXPRESSION, column, 4, _OP_CONST2S, *distance, _OP_PLUS)
            self.add(".cfi_escape", ", ".join(map(hex, data)), f"{slot.register} is at CFA{slot.offset}")

    def adjustment(self, down: int) -> Iterator[Emitted]:
        if abs(down) <= _LARGEST_IMMEDIATE:
            yield Emitted("addi", f"sp, sp, {-down}")
        else:
            yield Emitted("li", f"t0, {abs(down)}", "too far for an immediate")
            yield Emitted("sub" if down > 0 else "add", "sp, sp, t0")

    def probe_loop(self, size: int) -> None:
        self.add("li", f"t0, {size}")
        self.add("sub", "t1, sp, t0", "where the probes end")
        self.follow_sp(Cfi("def_cfa", "t1", self.depth))
        self.add("li", f"t0, {self.abi.page_size}")
        self.steps.append(f"{self.assembler.label('probe')}:")
        self.add("sub", "sp, sp, t0")
        self.touch()
        self.add("bne", f"sp, t1, {self.assembler.label('probe')}")
        self.follow_sp(Cfi("def_cfa_register", "sp"))

    def touch(self) -> None:
        self.add("sd" if self.abi.word == 8 else "sw", "zero, 0(sp)", "touch the new page")

    def _transfer(self, direction: str, slot: Slot) -> None:
        floating = "f" if str(slot.register).startswith("f") else ""
        width = "d" if slot.size == 8 else "w"
        self.add(floating + direction + width, f"{slot.register}, {self.first + slot.offset}(sp)")


WRITER = RiscvWriter
