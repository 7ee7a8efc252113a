"""The prologue and epilogue of a planned frame on x86-64 and 32-bit x86."""

from __future__ import annotations

from callframe.emitter import x86_spelling as spelling
from callframe.emitter.code import LONGEST_UNROLLED_PROBE, Cfi, Code, Label, Seh, Step, probe_run
from callframe.emitter.plan import Plan
from callframe.emitter.x86_spelling import Memory, Operand, Target
from callframe.errors import CallframeError
from callframe.frame import convention
from callframe.frame.model import Slot

_PROBE_HELPERS = {"msvc": "__chkstk", "mingw": "___chkstk_ms"}


def write(plan: Plan) -> Code:
    writer = _Writer(plan)
    return Code(writer.prologue(), writer.epilogue(), writer.probe)


class _Writer:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.request = plan.request
        self.abi = abi = plan.request.abi
        self.sp = abi.stack_pointer
        self.pushes = [slot for slot in plan.saves if slot.size == abi.word]
        self.vectors = [slot for slot in plan.saves if slot.size != abi.word]
        self.pushed_depth = abi.word * (1 + len(self.pushes))
        self.fixed_depth = plan.saves_depth + (0 if plan.realignment else plan.allocation)
        """How far sp is below the CFA where the prologue ends, or where it realigns."""
        self.depth = abi.word
        self.cfa_follows_sp = True
        self.probe: str | None = None
        self.steps: list[Step] = []

    def prologue(self) -> list[Step]:
        plan, abi, fp = self.plan, self.abi, self.plan.fp
        self.steps = []
        if abi.shadow_space:
            self._store_homes()
        for slot in self.pushes:
            self._push(slot)
            if fp and slot.register == fp.register and not abi.shadow_space:
                self._add("mov", fp.register, self.sp, comment="the frame pointer")
                self._describe(Cfi("def_cfa_register", fp.register))
                self.cfa_follows_sp = False
        if size := self.fixed_depth - self.pushed_depth:
            self._allocate(size, probed=plan.probed and not plan.realignment)
            self._describe(Seh("stackalloc", offset=size))
        if fp and abi.shadow_space:
            self._point(fp.register, self.sp, self.fixed_depth + fp.offset, "the frame pointer")
            self._describe(Seh("setframe", fp.register, self.fixed_depth + fp.offset))
        for slot in self.vectors:
            self._add("movaps", Memory(self.sp, self.fixed_depth + slot.offset), _register(slot))
            self._describe(Seh("savexmm", slot.register, self.fixed_depth + slot.offset))
        if plan.frame.frame_size != abi.word:
            self._describe(Seh("endprologue"))
        if plan.realignment:
            alignment = plan.realignment.alignment
            self._add("and", self.sp, -alignment, comment=f"align the stack to {alignment} bytes")
            self._allocate(plan.allocation, probed=plan.probed)
        if self.request.variadic and convention.save_area_floats(abi):
            self._fill_save_area()
        return self.steps

    def epilogue(self) -> list[Step]:
        plan, fp = self.plan, self.plan.fp
        self.steps = []
        for slot in self.vectors:
            self._add("movaps", _register(slot), self._place(slot))
        sp_is_unknown = plan.realignment is not None or self.request.alloca
        allocated = self.fixed_depth - self.pushed_depth
        if fp and not self.abi.shadow_space and len(self.pushes) == 1 and (allocated or sp_is_unknown):
            self._add("leave")
            self._describe(Cfi("def_cfa", self.sp, self.abi.word))
        else:
            if fp and sp_is_unknown:
                # Always `lea`: the unwinder of Windows recognises an epilogue by its bytes.
                self._add("lea", self.sp, Memory(fp.register, -self.pushed_depth - fp.offset))
            elif allocated:
                self._add("add", self.sp, allocated)
                self._moved(-allocated)
            for slot in reversed(self.pushes):
                self._add("pop", _register(slot))
                self._moved(-slot.size)
            if fp:
                self._describe(Cfi("def_cfa", self.sp, self.abi.word))
        self._leave()
        return self.steps

    def _leave(self) -> None:
        request = self.request
        if request.tail_call:
            target = spelling.callee(request.tail_call.symbol, request)
            self._add("jmp", target, comment="a tail call: it returns to the caller")
        elif request.callee_pops:
            self._add("ret", request.callee_pops, comment=f"pops {request.callee_pops} bytes of arguments")
        else:
            self._add("ret")

    def _push(self, slot: Slot) -> None:
        self._add("push", _register(slot))
        self._moved(slot.size)
        self._describe(Cfi("offset", slot.register, slot.offset), Seh("pushreg", slot.register))

    def _allocate(self, size: int, *, probed: bool) -> None:
        if not probed:
            self._lower(size)
        elif self.abi.system == "windows":
            self._probe_by_helper(size)
        else:
            self._probe_inline(size)

    def _lower(self, size: int) -> None:
        if size:
            self._add("sub", self.sp, size)
            self._moved(size)

    def _probe_by_helper(self, size: int) -> None:
        counter = self._scratch("rax" if self.abi.word == 8 else "eax")
        self.probe = _PROBE_HELPERS[self.request.probe or "msvc"]
        moves_sp = self.abi.word == 4 and self.request.probe != "mingw"
        self._add("mov", "eax", size)
        comment = "touch each new page" + (f", and lower {self.sp}" if moves_sp else "")
        self._add("call", Target(self.probe), comment=comment)
        if not moves_sp:
            self._add("sub", self.sp, counter)

    def _probe_inline(self, size: int) -> None:
        self.probe = "inline"
        page = self.abi.page_size
        run = probe_run(size, self.plan.unprobed, page, self.abi.word)
        if run.first:
            self._lower(run.first)
            self._touch()
        if run.pages <= LONGEST_UNROLLED_PROBE:
            for _ in range(run.pages):
                self._lower(page)
                self._touch()
        else:
            self._probe_loop(run.pages * page)
        self._lower(run.rest)

    def _probe_loop(self, size: int) -> None:
        limit = self._scratch("r11") if self.abi.word == 8 else self._scratch("eax", "edx", "ecx")
        self._add("lea", limit, Memory(self.sp, -size), comment="where the probes end")
        self.depth += size
        if self.cfa_follows_sp:
            self._describe(Cfi("def_cfa", limit, self.depth))
        self.steps.append(Label("probe"))
        self._add("sub", self.sp, self.abi.page_size)
        self._touch()
        self._add("cmp", self.sp, limit)
        self._add("jne", Target(self.request.local_label("probe")))
        if self.cfa_follows_sp:
            self._describe(Cfi("def_cfa_register", self.sp))

    def _touch(self) -> None:
        self._add("or", Memory(self.sp, 0), 0, comment="touch the new page")

    def _scratch(self, *candidates: str) -> str:
        carried = convention.argument_registers(self.request.signature)
        for register in candidates:
            if register not in carried:
                return register
        raise CallframeError(f"probing this frame needs {candidates[0]}, which carries an argument")

    def _store_homes(self) -> None:
        if self.request.variadic:
            area = convention.save_area(self.abi)
            for register in convention.unnamed_registers(self.abi, self.request.signature):
                self._add("mov", Memory(self.sp, self.abi.word + area[register][0]), register)

    def _fill_save_area(self) -> None:
        unnamed = convention.unnamed_registers(self.abi, self.request.signature)
        slots = [
            slot
            for slot in reversed(self.plan.frame.slots)
            if slot.kind == "register-save-area" and slot.register in unnamed
        ]
        vectors = [slot for slot in slots if slot.size != self.abi.word]
        for slot in slots:
            if slot.size == self.abi.word:
                self._add("mov", self._place(slot), _register(slot))
        if vectors:
            self._add("test", "al", "al", comment="al bounds the vector registers in use")
            self._add("je", Target(self.request.local_label("saved")))
            for slot in vectors:
                self._add("movaps", self._place(slot), _register(slot))
            self.steps.append(Label("saved"))

    def _place(self, slot: Slot) -> Memory:
        pointer = self.plan.fp if self.plan.fp and slot.base is None else self.plan.sp
        return Memory(pointer.register, slot.offset - pointer.offset)

    def _point(self, register: str, base: str, offset: int, comment: str) -> None:
        if offset:
            self._add("lea", register, Memory(base, offset), comment=comment)
        else:
            self._add("mov", register, base, comment=comment)

    def _moved(self, down: int) -> None:
        self.depth += down
        if self.cfa_follows_sp:
            self._describe(Cfi("def_cfa_offset", offset=self.depth))

    def _describe(self, *directives: Cfi | Seh) -> None:
        """Keep the directives of the kind that this ABI unwinds by."""
        kind = Seh if self.abi.shadow_space else None if self.abi.system == "windows" else Cfi
        self.steps += [directive for directive in directives if type(directive) is kind]

    def _add(self, mnemonic: str, *operands: Operand, comment: str = "") -> None:
        self.steps.append(spelling.instruction(self.request, mnemonic, *operands, comment=comment))


def _register(slot: Slot) -> str:
    assert slot.register is not None
    return slot.register
