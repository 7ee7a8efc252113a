"""AArch64 in Unicorn: the base instructions, floats, NEON and pointer authentication."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator, Sequence, Set
from types import MappingProxyType

import unicorn
from unicorn import arm64_const
from unicorn.unicorn_py3.unicorn import Uc

from callframe.abi import Abi
from callframe.abi.ctype import CType
from callframe.abi.model import numbered
from callframe.abi.rounding import round_up
from callframe.arch.aarch64.decoder import disassemble
from callframe.arch.aarch64.emulate.refusals import why_refused
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.memory import THREAD, AddressSpace
from callframe.machine.guest.processor import READ_BATCH, SCRAMBLED, WRITE_BATCH, Processor
from callframe.machine.guest.values import signed

_RET = (0xD65F03C0).to_bytes(4, "little")
_ADDRESS_BITS = 48
"""A signature lies above them."""
_HALF_PRESERVED = range(8, 16)
_THREAD_HEADER = 16
# System registers go by (CRn, CRm, op0, op1, op2).
_SWITCHES = {
    (1, 1, 3, 6, 0): 1 << 17 | 1 << 16 | 1 << 10 | 1,  # SCR_EL3: API, APK, RW, NS
    (1, 1, 3, 4, 0): 1 << 41 | 1 << 40 | 1 << 31,  # HCR_EL2: API, APK, RW
    (1, 0, 3, 0, 0): 1 << 31 | 1 << 30 | 1 << 27 | 1 << 13,  # SCTLR_EL1: EnIA, EnIB, EnDA, EnDB
}
_KEYS = [(2, crm, 3, 0, op2) for crm, count in ((1, 4), (2, 4), (3, 2)) for op2 in range(count)]
_KEY_SEED = 0x9E37_79B9_7F4A_7C15


def _id(name: str) -> int:
    return int(getattr(arm64_const, f"UC_ARM64_REG_{name.upper()}"))


class A64Processor(Processor):
    address_loader = "adr"
    float_results = ("v0",)
    zero_extends = True
    traps = MappingProxyType({1: "lacking", 3: "fetch", 4: "access"})

    def __init__(self, abi: Abi, features: Set[str]) -> None:
        uc = Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
        uc.ctl_set_cpu_model(arm64_const.UC_CPU_ARM64_MAX)
        integers = {name: _id(name) for name in (*numbered("x", 31), "sp")}
        super().__init__(abi, features, uc, integers, {n: _id(n) for n in numbered("v", 32)}, 16, _id("pc"))
        self.implies_leaves = abi.system == "windows"
        for register, bits in _SWITCHES.items():
            uc.reg_write(_id("cp_reg"), (*register, uc.reg_read(_id("cp_reg"), register) | bits))
        for index, register in enumerate(_KEYS, 1):
            uc.reg_write(_id("cp_reg"), (*register, index * _KEY_SEED % (1 << 64)))
        lower = (ctypes.c_uint64 * len(_HALF_PRESERVED))()
        places = [(_id(f"d{number}"), 8 * index) for index, number in enumerate(_HALF_PRESERVED)]
        self._spoiling = (
            self._batch(READ_BATCH, lower, places),
            self.setter({f"v{number}": self.marker(f"v{number}", SCRAMBLED) for number in _HALF_PRESERVED}),
            self._batch(WRITE_BATCH, lower, places),
        )

    def spoil_upper_halves(self) -> None:
        for step in self._spoiling:
            step()

    def code_address(self, pointer: int) -> int:
        return pointer % (1 << _ADDRESS_BITS)

    def _control_register(self, unit: int) -> int:
        return self.read_id(_id("fpcr"))

    def why_trapped(self, mnemonic: str) -> str:
        is_atomic = re.match(r"(ld|st)(a?x|l?x|ar|lr|add|clr|eor|set|[su]m)|cas|swp", mnemonic)
        return "needs an address that is aligned to its size" if is_atomic else super().why_trapped(mnemonic)

    def number_as_address(self, number: int, source: str) -> str | None:
        return None

    def amend(self, derived: Decoded, code: bytes, before: bytes, mode: int = 0) -> Decoded:
        spelled = disassemble(code[:4])
        if spelled is None:
            return derived.stopping("invalid", "is no instruction")
        name, operands = spelled[0], spelled[1].split(", ")
        found = derived._replace(mnemonic=name, narrow=operands[0].startswith("w"))
        if why := why_refused(int.from_bytes(code[:4], "little"), name, operands):
            return found.stopping("refused", why)
        if found.sp or len(found.accesses) > 1:
            # As with a push, one of the registers may be there only to fill the 16 bytes.
            stored = self.mask(each.register or "" for each in found.accesses)
            return found._replace(uses=found.uses & ~stored, carries=found.carries | stored)
        return found

    def stub(self, pops: int, link: str | None) -> bytes:
        return _RET

    def install_thread(self, memory: AddressSpace, data: bytes, alignment: int, canary: int) -> None:
        """The data follows a header at the thread pointer."""
        memory.write(THREAD, data)
        self.write_id(_id("tpidr_el0"), THREAD - round_up(_THREAD_HEADER, alignment))

    def variadic_addresses(self, memory: AddressSpace, va_list: int, types: Sequence[CType]) -> Iterator[int]:
        if self.abi.variadic_area != "two-blocks":
            yield from range(va_list, va_list + 8 * len(types), 8)
            return
        stack, *tops = (memory.number(va_list + 8 * index) for index in range(3))
        offsets = [signed(memory.number(va_list + 24 + 4 * index, 4), 32) for index in range(2)]
        for ctype in types:
            bank = int(ctype.is_real)
            if offsets[bank] < 0:
                yield tops[bank] + offsets[bank]
                offsets[bank] += 16 if ctype.is_real else 8
            else:
                stack = round_up(stack, ctype.alignment)
                yield stack
                stack += max(ctype.size, 8)
