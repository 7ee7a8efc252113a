"""x86-64 and 32-bit x86 in Unicorn, up to SSE4.2."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator, Sequence, Set
from typing import Any, Literal

import iced_x86 as iced
import unicorn
from unicorn import x86_const
from unicorn.unicorn_py3.unicorn import Uc

from callframe.abi import Abi
from callframe.abi.ctype import CType
from callframe.abi.rounding import round_up
from callframe.machine.guest.floats import DOUBLE, EXTENDED, SINGLE, to_float
from callframe.machine.guest.instruction import FP, SP, UNKNOWN, Decoded, Flow, Offset, StackAccess
from callframe.machine.guest.memory import CPU_DATA, THREAD, AddressSpace
from callframe.machine.guest.processor import Processor


def _names(constants: object) -> dict[int, str]:
    return {value: name.lower() for name, value in vars(constants).items() if isinstance(value, int)}


_MNEMONICS = _names(iced.Mnemonic)
_REGISTERS = _names(iced.Register)
_FEATURES = _names(iced.CpuidFeature)
_LEGACY = ("ax", "bx", "cx", "dx", "si", "di", "bp", "sp")
_EMULATED = re.compile(
    r"intel\d+.*|x64|fpu\d*|mmx|s?sse[\d_]*|cmov|cx8|cmpxchg16b|cpuid|multibytenop|pause|popcnt|lzcnt|bmi1"
    r"|movbe|aes|pclmulqdq|cet_ibt|fxsr|clfsh|prefetchw|syscall"
)
_IMPRECISE = {"fsin", "fcos", "fsincos", "fptan", "fpatan", "fyl2x", "fyl2xp1", "f2xm1", "fprem", "fprem1"}
_UNALIGNED = re.compile(r"movup[sd]|movdqu|lddqu|pcmp[ei]str[im](64)?|maskmovdqu")
_SELF_CLEARING = re.compile(r"sbb|pcmp(eq|gt).|p?andn.*|psub.*|p?xor.*")
_FLOAT_ARITHMETIC = re.compile(r"(add|sub|mul|div|min|max)s[sd]|u?comis[sd]")
_READS = (iced.OpAccess.READ, iced.OpAccess.READ_WRITE, iced.OpAccess.READ_COND_WRITE)
_WRITES = (iced.OpAccess.WRITE, iced.OpAccess.COND_WRITE, *_READS[1:])
_FLOWS: dict[int, Flow] = {
    iced.FlowControl.CONDITIONAL_BRANCH: "branch",
    iced.FlowControl.UNCONDITIONAL_BRANCH: "jump",
    iced.FlowControl.INDIRECT_BRANCH: "jump",
    iced.FlowControl.CALL: "call",
    iced.FlowControl.INDIRECT_CALL: "call",
    iced.FlowControl.RETURN: "return",
}
_MODES: dict[str, Literal["backward", "forward", "x87"]] = {
    "std": "backward",
    "cld": "forward",
    "emms": "x87",
}
_NEAR = (iced.OpKind.NEAR_BRANCH32, iced.OpKind.NEAR_BRANCH64)
_IMMEDIATES = {kind for kind, name in _names(iced.OpKind).items() if name.startswith("immediate")}
_DIRECTION_FLAG = 1 << 10
_TOP_SHIFT = 11
_WIDENED = {4: SINGLE, 8: DOUBLE}
"""What an x87 register holds in its own format."""
_INTEGERS_END, _VECTORS_END = 48, 176
"""In the register save area of System V."""


class X86Processor(Processor):
    float_results = ("xmm0",)
    zero_extends = True

    def __init__(self, abi: Abi, features: Set[str]) -> None:
        wide = abi.word == 8
        uc = Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64 if wide else unicorn.UC_MODE_32)
        integers = [("r" if wide else "e") + name for name in _LEGACY] + [
            f"r{n}" for n in range(8, 16) if wide
        ]
        floats = [f"xmm{n}" for n in range(2 * abi.word)]
        pc = _id("rip" if wide else "eip")
        super().__init__(
            abi, features, uc, {n: _id(n) for n in integers}, {n: _id(n) for n in floats}, 16, pc
        )
        for name, value in (("fpcw", 0x37F), ("fptag", 0xFFFF), ("mxcsr", 0x1F80)):
            self.write_id(_id(name), value)
        self.implies_leaves = wide and abi.system == "windows"
        self.keeps_frame_chain = not self.implies_leaves
        self._bases = {abi.stack_pointer: SP, abi.frame_pointer: FP}
        self._facts = iced.InstructionInfoFactory()
        self._aligned: dict[int, iced.Instruction] = {}

    def get(self, name: str, size: int | None = None) -> int:
        if name in self.ids:
            return super().get(name)
        bits = self.read_id(_id(name)) % (1 << 80)
        return _WIDENED[size].encode(EXTENDED.decode(bits)) if name[:2] == "st" and size in _WIDENED else bits

    def set(self, name: str, value: int, size: int | None = None) -> None:
        """Setting st0 pushes the value."""
        if name[:2] == "st" and size in _WIDENED:
            value = EXTENDED.encode(_WIDENED[size].decode(value))
        if name == "st0":
            status = self.read_id(_id("fpsw"))
            top = (status >> _TOP_SHIFT) - 1 & 7
            self.write_id(_id("fpsw"), status & ~(7 << _TOP_SHIFT) | top << _TOP_SHIFT)
            self.write_id(_id("fptag"), self.read_id(_id("fptag")) & ~(3 << 2 * top))
        self.write_id(self.ids.get(name) or _id(name), value)

    def stacked_result(self) -> float | None:
        waiting = self.read_id(_id("fpsw")) >> _TOP_SHIFT & 7 == 7
        return to_float(EXTENDED.decode(self.get("st0"))) if waiting else None

    def why_trapped(self, mnemonic: str) -> str:
        if mnemonic in ("div", "idiv"):
            return "divides by zero, or its quotient does not fit"
        return super().why_trapped(mnemonic)

    def runs_backward(self) -> bool:
        return bool(self.read_id(_id("eflags")) & _DIRECTION_FLAG)

    def _full(self, register: Any) -> str:
        widen = iced.RegisterExt.full_register if self.abi.word == 8 else iced.RegisterExt.full_register32
        return _REGISTERS[widen(register)].replace("zmm", "xmm")

    def _signed(self, value: int) -> int:
        half = 1 << 8 * self.abi.word - 1
        return (value + half) % (2 * half) - half

    def decode(self, address: int, code: bytes, before: bytes) -> Decoded:
        raw = iced.Decoder(8 * self.abi.word, code, ip=address).decode()
        name = _MNEMONICS[raw.mnemonic]
        plain = Decoded(address, raw.len or 1, name)
        if unrunnable := self._unrunnable(raw, name):
            return plain._replace(flow=unrunnable[0], why=unrunnable[1])
        facts = self._facts.info(raw)
        reads = self.mask(self._full(use.register) for use in facts.used_registers() if use.access in _READS)
        writes = self.mask(
            self._full(use.register) for use in facts.used_registers() if use.access in _WRITES
        )
        first = self._full(raw.op0_register) if raw.op_count and raw.op0_kind == iced.OpKind.REGISTER else ""
        target = raw.near_branch_target if raw.op_count and raw.op0_kind in _NEAR else None
        flow = _FLOWS.get(raw.flow_control, "next")
        if flow == "call" and target == plain.end and 0x58 <= code[raw.len] <= 0x5F:
            flow = "branch"  # A call of the next instruction, which pops its own address.
        elif raw.is_string_instruction and (raw.has_rep_prefix or raw.has_repne_prefix):
            flow = "branch"
        mmx = name not in _MODES and any(
            iced.RegisterExt.is_mm(use.register) for use in facts.used_registers()
        )
        return plain._replace(
            flow=flow,
            reads=reads,
            uses=reads & ~self.bit[first] if first and self._ignores(raw, name, first) else reads,
            writes=writes,
            target=target,
            sp=self._new(raw, name, first, self.abi.stack_pointer, writes),
            fp=self._new(raw, name, first, self.abi.frame_pointer, writes),
            access=None if flow in ("call", "return") else self._access(raw, name, facts),
            alignment=self._alignment(raw, name),
            mode="mmx" if mmx else _MODES.get(name),
            pops=raw.immediate16 if flow == "return" and raw.op_count else 0,
            narrow=bool(first) and iced.RegisterExt.size(raw.op0_register) == 4 < self.abi.word,
        )

    def _unrunnable(self, raw: iced.Instruction, name: str) -> tuple[Flow, str] | None:
        if raw.is_invalid:
            return "invalid", "is no instruction"
        wide = self.abi.word == 8
        if (name == "syscall" and wide) or (name == "int" and raw.immediate8 == 0x80):
            return "system", ""
        if raw.flow_control in (iced.FlowControl.INTERRUPT, iced.FlowControl.EXCEPTION):
            return "invalid", "is a trap"
        if raw.is_privileged:
            return "invalid", "is not allowed in a user program"
        features = [_FEATURES[feature] for feature in raw.cpuid_features()]
        if raw.encoding != iced.EncodingKind.LEGACY or not all(map(_EMULATED.fullmatch, features)):
            return "refused", f"the emulator cannot run {features[0].upper()} instructions faithfully"
        if name in _IMPRECISE:
            return "refused", "the emulator computes it with too few digits"
        far = raw.is_call_far or raw.is_call_far_indirect or raw.is_jmp_far or raw.is_jmp_far_indirect
        if far or name in ("syscall", "retf") or name.startswith("iret"):
            return "refused", "only flat user code runs here"
        return None

    def _immediate(self, raw: iced.Instruction) -> int | None:
        if raw.op_count == 2 and raw.op1_kind in _IMMEDIATES:
            return self._signed(raw.immediate(1))
        return None

    def _ignores(self, raw: iced.Instruction, name: str, first: str) -> bool:
        """Whether the old value of the first operand, a register, cannot matter."""
        same = (
            raw.op_count > 1 and raw.op1_kind == iced.OpKind.REGISTER and raw.op1_register == raw.op0_register
        )
        if first.startswith("xmm"):
            return not _FLOAT_ARITHMETIC.fullmatch(name)  # The rest may merge into a register that is junk.
        all_ones = (-1, (1 << 8 * iced.RegisterExt.size(raw.op0_register)) - 1)
        return (
            name == "push"
            or (same and bool(_SELF_CLEARING.fullmatch(name)))
            or (name == "or" and self._immediate(raw) in all_ones)
            or (name == "and" and self._immediate(raw) == 0)
        )

    def _new(self, raw: iced.Instruction, name: str, first: str, pointer: str, writes: int) -> Offset | None:
        """What the stack or frame pointer becomes."""
        if not writes & self.bit[pointer]:
            return None
        base = self._bases[pointer]
        if first != pointer or name == "push":
            if base == SP and name == "leave":
                return Offset(FP, self.abi.word)
            step = raw.stack_pointer_increment
            return Offset(SP, step) if base == SP and step else Offset(UNKNOWN)
        if _REGISTERS[raw.op0_register] != pointer:
            return Offset(UNKNOWN)
        amount = self._immediate(raw)
        if name in ("add", "sub") and amount is not None:
            return Offset(base, amount if name == "add" else -amount)
        if name == "mov" and raw.op1_kind == iced.OpKind.REGISTER:
            return Offset(self._bases.get(_REGISTERS[raw.op1_register], UNKNOWN))
        if name == "lea" and not raw.memory_index:
            source = self._bases.get(_REGISTERS[raw.memory_base], UNKNOWN)
            return Offset(source, self._signed(raw.memory_displacement))
        return Offset(UNKNOWN)

    def _access(self, raw: iced.Instruction, name: str, facts: iced.InstructionInfo) -> StackAccess | None:
        if name == "test" or (name in ("or", "xor", "add") and self._immediate(raw) == 0):
            return None
        for memory in reversed(facts.used_memory()):
            base = self._bases.get(_REGISTERS[memory.base])
            loads, stores = memory.access in _READS, memory.access in _WRITES
            if base is not None and not memory.index and (loads or stores):
                last = raw.op_count - 1
                copies = stores and not loads and last >= 0 and raw.op_kind(last) == iced.OpKind.REGISTER
                register = self._full(raw.op_register(last)) if copies else None
                register = "zero" if name == "mov" and self._immediate(raw) == 0 else register
                at = Offset(base, self._signed(memory.displacement))
                return StackAccess(at, iced.MemorySizeExt.size(memory.memory_size), loads, stores, register)
        return None

    def _alignment(self, raw: iced.Instruction, name: str) -> int:
        """Unicorn lets a misaligned SSE operand pass, so the engine checks it."""
        in_memory = any(raw.op_kind(index) == iced.OpKind.MEMORY for index in range(raw.op_count))
        if not in_memory or iced.MemorySizeExt.size(raw.memory_size) != 16 or _UNALIGNED.fullmatch(name):
            return 0
        if raw.segment_prefix in (iced.Register.FS, iced.Register.GS):
            return 0
        self._aligned[raw.ip] = raw
        return 16

    def operand_address(self, instruction: Decoded) -> int:
        raw = self._aligned[instruction.address]
        base, index = (self._full(register) for register in (raw.memory_base, raw.memory_index))
        address = raw.memory_displacement + (self.get(base) if base in self.ids else 0)
        address += self.get(index) * raw.memory_index_scale if index in self.ids else 0
        return address % (1 << 8 * self.abi.word)

    def text(self, address: int, code: bytes, name_of: Callable[[int], str], *, intel: bool) -> str:
        raw = iced.Decoder(8 * self.abi.word, code, ip=address).decode()
        formatter = iced.Formatter(iced.FormatterSyntax.INTEL if intel else iced.FormatterSyntax.GAS)
        formatter.space_after_operand_separator = True
        formatter.number_base = 10
        formatter.signed_immediate_operands = True
        formatter.rip_relative_addresses = True
        formatter.show_branch_size = False
        if raw.op_count and raw.op0_kind in _NEAR:
            return f"{formatter.format_mnemonic(raw)} {name_of(raw.near_branch_target)}"
        return formatter.format(raw)

    def stub(self, pops: int, link: str | None) -> bytes:
        return b"\xc2" + pops.to_bytes(2, "little") if pops else b"\xc3"

    def install_thread(self, memory: AddressSpace, data: bytes, canary: int) -> None:
        """The data comes before the thread pointer, and a header after it."""
        memory.write(THREAD - len(data), data)
        memory.put_number(THREAD, THREAD)
        memory.put_number(THREAD + 5 * self.abi.word, canary)
        if self.abi.word == 8:
            self.write_id(_id("fs_base"), THREAD)
            return
        # In 32 bits a segment gets its base from a descriptor. Loading one makes Unicorn look at ss again.
        self.uc.mem_write(CPU_DATA + 8, _data_descriptor(0) + _data_descriptor(THREAD))
        self.uc.reg_write(_id("gdtr"), (0, CPU_DATA, 23, 0))
        self.write_id(_id("ss"), 8)
        self.write_id(_id("gs"), 16)

    def variadic_addresses(self, memory: AddressSpace, va_list: int, types: Sequence[CType]) -> Iterator[int]:
        if self.abi.variadic_area == "anywhere":
            yield from _system_v_addresses(memory, va_list, types)
            return
        for ctype in types:
            by_reference = self.abi.word == 8 < ctype.size
            yield memory.number(va_list) if by_reference else va_list
            va_list += 8 if by_reference else round_up(ctype.size, self.abi.word)


def _system_v_addresses(memory: AddressSpace, va_list: int, types: Sequence[CType]) -> Iterator[int]:
    integers, vectors = memory.number(va_list, 4), memory.number(va_list + 4, 4)
    overflow, saved = memory.number(va_list + 8), memory.number(va_list + 16)
    for ctype in types:
        if ctype.kind == "float" and vectors < _VECTORS_END:
            yield saved + vectors
            vectors += 16
        elif not ctype.is_real and integers < _INTEGERS_END:
            yield saved + integers
            integers += 8
        else:
            overflow = round_up(overflow, ctype.alignment)
            yield overflow
            overflow += max(ctype.size, 8)


def _id(name: str) -> int:
    return int(getattr(x86_const, f"UC_X86_REG_{name.upper()}"))


def _data_descriptor(base: int) -> bytes:
    return struct.pack("<HHBBBB", 0xFFFF, base & 0xFFFF, base >> 16 & 0xFF, 0x93, 0xCF, base >> 24)
