"""x86-64 and 32-bit x86 in Unicorn, up to SSE4.2."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence, Set

import iced_x86 as iced
import unicorn
from unicorn import x86_const
from unicorn.unicorn_py3.unicorn import Uc

from callframe.abi import Abi
from callframe.abi.ctype import CType
from callframe.abi.model import numbered
from callframe.abi.rounding import round_up
from callframe.arch.details import FloatStack
from callframe.arch.x86.effects.iced_registers import HIGH_BYTES
from callframe.arch.x86.effects.mnemonics import NAMES
from callframe.arch.x86.effects.operands import Operands
from callframe.machine.guest.floats import DOUBLE, EXTENDED, SINGLE, to_float
from callframe.machine.guest.instruction import Decoded, Kind
from callframe.machine.guest.memory import CPU_DATA, THREAD, AddressSpace
from callframe.machine.guest.processor import Processor

_FEATURES = {number: name.lower() for name, number in vars(iced.CpuidFeature).items() if name.isupper()}
_EMULATED = re.compile(
    r"intel\d+.*|x64|fpu\d*|mmx|s?sse[\d_]*|cmov|cx8|cmpxchg16b|cpuid|multibytenop|pause|popcnt|lzcnt|bmi1"
    r"|movbe|aes|pclmulqdq|cet_ibt|fxsr|clfsh|prefetchw|syscall"
)
_IMPRECISE = {"fsin", "fcos", "fsincos", "fptan", "fpatan", "fyl2x", "fyl2xp1", "f2xm1", "fprem", "fprem1"}
_FLOAT_ARITHMETIC = re.compile(r"(add|sub|mul|div|min|max)s[sd]|u?comis[sd]")
_LEGACY = ("ax", "bx", "cx", "dx", "si", "di", "bp", "sp")
_DIRECTION_FLAG = 1 << 10
_TOP_SHIFT = 11
_WIDENED = {4: SINGLE, 8: DOUBLE}
"""What an x87 register holds in its own format."""
_INTEGERS_END, _VECTORS_END = 48, 176
"""In the register save area of System V."""


class X86Processor(Processor):
    address_loader = "lea"
    float_results = ("xmm0",)
    float_stack = ("st0", "st1")
    zero_extends = True

    def __init__(self, abi: Abi, features: Set[str]) -> None:
        wide = abi.word == 8
        uc = Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64 if wide else unicorn.UC_MODE_32)
        general = [("r" if wide else "e") + name for name in _LEGACY] + [*numbered("r", 2 * abi.word, 8)]
        floats = numbered("xmm", 2 * abi.word)
        pc = _id("rip" if wide else "eip")
        super().__init__(abi, features, uc, {n: _id(n) for n in general}, {n: _id(n) for n in floats}, 16, pc)
        for name, value in (("fpcw", 0x37F), ("fptag", 0xFFFF), ("mxcsr", 0x1F80)):
            self.write_id(_id(name), value)
        self.implies_leaves = wide and abi.system == "windows"
        self.keeps_frame_chain = not self.implies_leaves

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
            self.uses_float_stack = True
            status = self.read_id(_id("fpsw"))
            top = (status >> _TOP_SHIFT) - 1 & 7
            self.write_id(_id("fpsw"), status & ~(7 << _TOP_SHIFT) | top << _TOP_SHIFT)
            self.write_id(_id("fptag"), self.read_id(_id("fptag")) & ~(3 << 2 * top))
        self.write_id(self.ids.get(name) or _id(name), value)

    def stacked_result(self) -> float | None:
        waiting = self.read_id(_id("fpsw")) >> _TOP_SHIFT & 7 == 7
        return to_float(EXTENDED.decode(self.get("st0"))) if waiting else None

    def float_stack_depth(self) -> int:
        tags = self.read_id(x86_const.UC_X86_REG_FPTAG)
        return 8 - (tags & tags >> 1 & 0x5555).bit_count()  # Both bits are set for an empty register.

    def _control_register(self, unit: int) -> int:
        return self.read_id(_id(("mxcsr", "fpcw")[unit]))

    def why_trapped(self, mnemonic: str) -> str:
        if mnemonic in ("div", "idiv"):
            high, low = ("rdx", "rax") if self.abi.word == 8 else ("edx", "eax")
            fill = f"clear {high}" if mnemonic == "div" else "use cdq or cqo"
            advice = f"; it divides {high}:{low}, so {fill} first" * bool(self.get(high))
            return f"divides by zero, or its quotient does not fit{advice}"
        return super().why_trapped(mnemonic)

    def number_as_address(self, number: int, source: str) -> str | None:
        code = re.split("[#;]", source)[0]
        if re.search(r"\b[fg]s\b", code, re.I):
            return None
        if "[" in code:
            return f"[{number}] is the memory at that address; for the number itself, leave out the brackets"
        return f"{number} with no $ is the memory at that address; for the number itself, write ${number}"

    def runs_backward(self) -> bool:
        return bool(self.read_id(_id("eflags")) & _DIRECTION_FLAG)

    def amend(self, derived: Decoded, code: bytes, before: bytes, mode: int = 0) -> Decoded:
        raw = iced.Decoder(8 * self.abi.word, code).decode()
        name = NAMES[raw.mnemonic]
        found = derived._replace(mnemonic=name, size=raw.len or 1)
        if unrunnable := self._unrunnable(raw, name, derived.flow):
            return found.stopping(*unrunnable)
        if found.flow == "call" and found.target == found.end and 0x58 <= code[raw.len] <= 0x5F:
            # A call of the next instruction, which pops its own address.
            return found._replace(flow="branch")
        if raw.is_string_instruction and (raw.has_rep_prefix or raw.has_repne_prefix):
            return found._replace(flow="branch")
        self.uses_float_stack |= any(type(each) is FloatStack and each.pushes > 0 for each in found.details)
        operands = Operands(raw, self.abi.word)
        first = self.mask_of(operands.registers[:1])
        narrow = bool(first) and operands.sizes[0] == 4 < self.abi.word
        kept = first if narrow and name.startswith("cmov") else 0
        if name in ("mov", "shld", "shrd") and raw.op1_kind == iced.OpKind.REGISTER:
            # The effects leave out a source that goes into only a part of the target.
            kept = self.mask_of([HIGH_BYTES.get(raw.op1_register, operands.registers[1])])
        junk = self.mask(self.floats) if name.startswith("fxsave") else 0
        if first and operands.is_vector(0) and not _FLOAT_ARITHMETIC.fullmatch(name):
            junk = first  # The rest may merge into a register that holds nothing.
        return found._replace(
            reads=found.reads | kept,
            uses=(found.uses | kept) & ~junk,
            accesses=() if name == "test" else found.accesses,  # This is how the stack is probed.
            narrow=narrow,
        )

    def _unrunnable(self, raw: iced.Instruction, name: str, flow: Kind) -> tuple[Kind, str] | None:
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
        if flow in ("invalid", "refused") or name == "syscall":  # Far and 16-bit transfers.
            return "refused", "only flat user code runs here"
        return None

    def stub(self, pops: int, link: str | None) -> bytes:
        return b"\xc2" + pops.to_bytes(2, "little") if pops else b"\xc3"

    def install_thread(self, memory: AddressSpace, data: bytes, alignment: int, canary: int) -> None:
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
