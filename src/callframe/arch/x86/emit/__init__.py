"""The prologue and epilogue of a planned frame on x86-64 and 32-bit x86."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi import Abi
from callframe.arch.x86.emit.gas import Address, Att, BranchTarget, Intel, Operand
from callframe.arch.x86.emit.nasm import Nasm
from callframe.emitter.plan import Plan
from callframe.emitter.steps import Cfi, Emitted, Seh
from callframe.emitter.writer import Writer
from callframe.errors import CallframeError
from callframe.frame import convention
from callframe.frame.model import Slot

_PROBE_HELPERS = {"msvc": "__chkstk", "mingw": "___chkstk_ms"}
_ASSEMBLERS = {"att": Att, "intel": Intel, "nasm": Nasm}


class X86Writer(Writer):
    syntaxes = ("att", "intel", "nasm")
    assembler: Att

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.assembler = _ASSEMBLERS[plan.request.syntax](plan.request)
        abi = self.abi
        self.sp = abi.stack_pointer
        self.has_seh = plan.request.unwind_format == "seh"
        self.pushes = [slot for slot in plan.saves if slot.size == abi.word]
        self.vectors = [slot for slot in plan.saves if slot.size != abi.word]
        self.pushed_depth = abi.word * (1 + len(self.pushes))
        self.fixed_depth = plan.saves_depth + (0 if plan.realignment else plan.allocation)
        """How far sp is below the CFA where the prologue ends, or where it realigns."""

    @staticmethod
    def register_aliases(abi: Abi) -> dict[str, str]:
        """Parts of a register stand for the whole, which is what gets saved."""
        prefix = "r" if abi.word == 8 else "e"
        names = {f"{part}{name}": prefix + name for name in ("bx", "bp", "si", "di") for part in ("", "e")}
        return names | {f"r{number}{part}": f"r{number}" for number in range(12, 16) for part in "bwd"}

    def prologue(self) -> None:
        plan, abi, fp = self.plan, self.abi, self.plan.fp
        if self.request.variadic and abi.variadic_area == "shadow-space":
            area = convention.save_area(abi)
            for register in convention.unnamed_registers(abi, self.request.signature):
                self._add("mov", Address(self.sp, abi.word + area[register][0]), register)
        for slot in self.pushes:
            self._push(slot)
            if fp and slot.register == fp.register and not self.has_seh:
                self._add("mov", fp.register, self.sp, comment="the frame pointer")
                self.describe(Cfi("def_cfa_register", fp.register))
                self.cfa_follows_sp = False
        if size := self.fixed_depth - self.pushed_depth:
            self._allocate(size, probed=plan.probed and not plan.realignment)
            self.describe(Seh("stackalloc", offset=size))
        if fp and self.has_seh:
            offset = self.fixed_depth + fp.offset
            source = Address(self.sp, offset) if offset else self.sp
            self._add("lea" if offset else "mov", fp.register, source, comment="the frame pointer")
            self.describe(Seh("setframe", fp.register, offset))
        for slot in self.vectors:
            self._add("movaps", Address(self.sp, self.fixed_depth + slot.offset), str(slot.register))
            self.describe(Seh("savexmm", slot.register, self.fixed_depth + slot.offset))
        if plan.frame.frame_size != abi.word:
            self.describe(Seh("endprologue"))
        if plan.realignment:
            alignment = plan.realignment.alignment
            self._add("and", self.sp, -alignment, comment=f"align the stack to {alignment} bytes")
            self._allocate(plan.allocation, probed=plan.probed)
        if self.request.variadic and abi.variadic_area == "anywhere":
            self._fill_save_area()

    def epilogue(self) -> None:
        plan, fp = self.plan, self.plan.fp
        for slot in self.vectors:
            self._add("movaps", str(slot.register), self._place(slot))
        sp_is_unknown = plan.realignment is not None or self.request.alloca
        allocated = self.fixed_depth - self.pushed_depth
        if fp and not self.has_seh and len(self.pushes) == 1 and (allocated or sp_is_unknown):
            self._add("leave")
            self.describe(Cfi("def_cfa", self.sp, self.abi.word))
        else:
            if fp and sp_is_unknown:
                # Always `lea`: the unwinder of Windows recognises an epilogue by its bytes.
                self._add("lea", self.sp, Address(fp.register, -self.pushed_depth - fp.offset))
            else:
                self.lower(-allocated)
            for slot in reversed(self.pushes):
                self._add("pop", str(slot.register))
                self.moved(-slot.size)
            if fp:
                self.describe(Cfi("def_cfa", self.sp, self.abi.word))
        self._leave()

    def _leave(self) -> None:
        request = self.request
        if request.tail_call:
            target = BranchTarget(self.assembler.callee(request.tail_call.symbol))
            self._add("jmp", target, comment="a tail call: it returns to the caller")
        elif request.callee_pops:
            self._add("ret", request.callee_pops, comment=f"pops {request.callee_pops} bytes of arguments")
        else:
            self._add("ret")

    def _push(self, slot: Slot) -> None:
        self._add("push", str(slot.register))
        self.moved(slot.size)
        self.describe(Cfi("offset", slot.register, slot.offset), Seh("pushreg", slot.register))

    def _allocate(self, size: int, *, probed: bool) -> None:
        if not probed:
            self.lower(size)
        elif self.abi.system == "windows":
            self._probe_by_helper(size)
        else:
            self.lower(self.probe_pages(size, self.abi.word))

    def adjustment(self, down: int) -> Iterator[Emitted]:
        yield self.assembler.instruction("sub" if down > 0 else "add", self.sp, abs(down))

    def _probe_by_helper(self, size: int) -> None:
        counter = self._scratch("rax" if self.abi.word == 8 else "eax")
        self.probe = _PROBE_HELPERS[self.request.probe or "msvc"]
        moves_sp = self.abi.word == 4 and self.request.probe != "mingw"
        self._add("mov", "eax", size)
        comment = "touch each new page" + (f", and lower {self.sp}" if moves_sp else "")
        self._add("call", BranchTarget(self.probe), comment=comment)
        if not moves_sp:
            self._add("sub", self.sp, counter)

    def probe_loop(self, size: int) -> None:
        limit = self._scratch("r11") if self.abi.word == 8 else self._scratch("eax", "edx", "ecx")
        self._add("lea", limit, Address(self.sp, -size), comment="where the probes end")
        self.follow_sp(Cfi("def_cfa", limit, self.depth))
        self.steps.append(f"{self.assembler.label('probe')}:")
        self._add("sub", self.sp, self.abi.page_size)
        self.touch()
        self._add("cmp", self.sp, limit)
        self._add("jne", BranchTarget(self.assembler.label("probe")))
        self.follow_sp(Cfi("def_cfa_register", self.sp))

    def touch(self) -> None:
        self._add("or", Address(self.sp, 0), 0, comment="touch the new page")

    def _scratch(self, *candidates: str) -> str:
        carried = convention.argument_registers(self.request.signature)
        for register in candidates:
            if register not in carried:
                return register
        raise CallframeError(f"probing this frame needs {candidates[0]}, which carries an argument")

    def _fill_save_area(self) -> None:
        unnamed = convention.unnamed_registers(self.abi, self.request.signature)
        vectors = []
        for slot in reversed(self.plan.frame.slots):
            if slot.kind == "register-save-area" and slot.register in unnamed:
                if slot.size == self.abi.word:
                    self._add("mov", self._place(slot), slot.register)
                else:
                    vectors.append(slot)
        if vectors:
            self._add("test", "al", "al", comment="al bounds the vector registers in use")
            self._add("je", BranchTarget(self.assembler.label("saved")))
            for slot in vectors:
                self._add("movaps", self._place(slot), str(slot.register))
            self.steps.append(f"{self.assembler.label('saved')}:")

    def _place(self, slot: Slot) -> Address:
        pointer = self.plan.fp if self.plan.fp and slot.base is None else self.plan.sp
        return Address(pointer.register, slot.offset - pointer.offset)

    def _add(self, mnemonic: str, *operands: Operand, comment: str = "") -> None:
        self.steps.append(self.assembler.instruction(mnemonic, *operands, comment=comment))


WRITER = X86Writer
