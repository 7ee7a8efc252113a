"""RV32GC and RV64GC in Unicorn."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set

import capstone
import unicorn
from unicorn import riscv_const
from unicorn.unicorn_py3.unicorn import Uc

from callframe.abi import Abi
from callframe.abi.ctype import CType
from callframe.abi.rounding import round_up
from callframe.arch.riscv.decoder import RiscvDecoder
from callframe.arch.riscv.registers import NAMES
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.memory import COURSE_DATA, THREAD, AddressSpace
from callframe.machine.guest.processor import Processor

GLOBAL_POINTER = COURSE_DATA + 0x8000
"""As in RARS. Nothing is addressed from it, since the linker does not relax."""
_INTEGERS, _FLOATS = NAMES[1:32], NAMES[32:64]
_FLOAT_UNIT_ON = 0x6000
_ROUNDING_SHIFT = 5
_FLOAT_CSRS = {"fflags", "frm", "fcsr"}
_PRIVILEGED = {"mret", "sret", "dret", "wfi", "sfence.vma"}
_EMULATED = capstone.CS_MODE_RISCV_C | capstone.CS_MODE_RISCV_A | capstone.CS_MODE_RISCV_FD
# Capstone decodes some later extensions whatever it is told, and Unicorn passes over some of them.
_RV64GC = re.compile(
    r"(add|sub|sll|srl|sra)i?w?|(and|x?or)i?|slti?u?|lui|auipc|jalr?|b(eq|ne|ltu?|geu?)|[ls][bhwd]u?|f[ls][wd]"
    r"|mul(h|hu|hsu|w)?|(div|rem)u?w?|(lr|sc|amo(swap|add|x?or|and|minu?|maxu?))\.[wd](\.\w+)?"
    r"|f[a-z]+(\.([sdx]|[wl]u?)){1,2}|fence(\.i|\.tso)?|pause|csrr[wsc]i?|ecall|ebreak|unimp|[msd]ret|wfi"
)
_ZCB = ((0xE003, 0x8000), (0xFC43, 0x9C41))
"""Masks and values. These are compressed forms of ordinary instructions, so their names do not tell."""
_OTHERS = (
    capstone.CS_MODE_RISCV_V
    | capstone.CS_MODE_RISCV_ZBA
    | capstone.CS_MODE_RISCV_ZBB
    | capstone.CS_MODE_RISCV_ZBC
    | capstone.CS_MODE_RISCV_ZBS
    | capstone.CS_MODE_RISCV_ZBKB
    | capstone.CS_MODE_RISCV_ZCMP_ZCMT_ZCE
)


class RiscvProcessor(Processor):
    address_loader = "la"
    float_results = ("fa0", "fa1")
    global_pointer = GLOBAL_POINTER
    has_course_simulators = traps_after_block = True

    def __init__(self, abi: Abi, features: Set[str]) -> None:
        wide = abi.word == 8
        uc = Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV64 if wide else unicorn.UC_MODE_RISCV32)
        integers = {name: riscv_const.UC_RISCV_REG_X1 + index for index, name in enumerate(_INTEGERS)}
        floats = {name: riscv_const.UC_RISCV_REG_F0 + index for index, name in enumerate(_FLOATS)}
        super().__init__(abi, features, uc, integers, floats, 8, riscv_const.UC_RISCV_REG_PC)
        self.write_id(riscv_const.UC_RISCV_REG_MSTATUS, _FLOAT_UNIT_ON)
        self.set("gp", GLOBAL_POINTER)
        width = capstone.CS_MODE_RISCV64 if wide else capstone.CS_MODE_RISCV32
        self._real = capstone.Cs(capstone.CS_ARCH_RISCV, width | _EMULATED)
        self._real.syntax = capstone.CS_OPT_SYNTAX_UNCOMPRESSED_REAL
        self._extended = capstone.Cs(capstone.CS_ARCH_RISCV, width | capstone.CS_MODE_RISCV_C | _OTHERS)
        # Zcmp reuses the encodings of c.fsdsp, which Unicorn would run in their place.
        self._zcmp = bool(features & {"zcmp", "zcmt", "zce"})

    def set(self, name: str, value: int, size: int | None = None) -> None:
        boxed = size == 4 and name in self.floats
        super().set(name, value | 0xFFFFFFFF << 32 if boxed else value)

    def _control_register(self, unit: int) -> int:
        return self.read_id(riscv_const.UC_RISCV_REG_FRM) << _ROUNDING_SHIFT

    def number_as_address(self, number: int, source: str) -> str | None:
        is_load = re.search(r"\bl[bhwd]u?\s", source)
        return f"{number} is taken as an address; `li` loads the number itself" if is_load else None

    def _foreign(self, code: bytes) -> bool:
        half = int.from_bytes(code[:2], "little")
        return any(half & mask == value for mask, value in (*_ZCB, *[(0xE003, 0xA002)] * self._zcmp))

    def amend(self, derived: Decoded, code: bytes, before: bytes, mode: int = 0) -> Decoded:
        found = None if self._foreign(code) else _first(self._real, code, derived.address)
        if found is None or not _RV64GC.fullmatch(found[0]):
            other = found or _first(self._extended, code, derived.address)
            if other is None and derived.size == 2:
                return derived.stopping("invalid", "is no instruction")
            name = other[0] if other else ""
            name = f"the compressed form of {name}" if _RV64GC.fullmatch(name) else name
            why = f"the emulator has only RV{8 * self.abi.word}GC"
            return derived._replace(mnemonic=name).stopping("refused", why)
        name, operands = found
        pair = RiscvDecoder(self.abi.word, False, before + code)
        if name in _PRIVILEGED or (name.startswith("csr") and operands.split(", ")[1] not in _FLOAT_CSRS):
            spelled = derived._replace(mnemonic=pair.text(len(before), 0, "att", hex).split()[0])
            return spelled.stopping("refused", "only user code runs here, with no clock or counters")
        if name == "jalr" and (distance := pair.far_distance(len(before))) is not None:
            tail = derived.link is None and derived.reads == self.bit["t1"]
            derived = derived._replace(
                flow="call" if derived.link else "jump", target=derived.address + distance, tail=tail
            )
        return derived._replace(mnemonic=name)

    def stub(self, pops: int, link: str | None) -> bytes:
        return (0x67 | _INTEGERS.index(link or "ra") + 1 << 15).to_bytes(4, "little")

    def install_thread(self, memory: AddressSpace, data: bytes, alignment: int, canary: int) -> None:
        memory.write(THREAD, data)
        self.set("tp", THREAD)

    def variadic_addresses(self, memory: AddressSpace, va_list: int, types: Sequence[CType]) -> Iterator[int]:
        word = self.abi.word
        for ctype in types:
            if ctype.size > 2 * word:
                yield memory.number(va_list)
                va_list += word
            else:
                va_list = round_up(va_list, min(ctype.alignment, self.abi.call_alignment))
                yield va_list
                va_list += round_up(ctype.size, word)


def _first(decoder: capstone.Cs, code: bytes, address: int) -> tuple[str, str] | None:
    return next((each[2:] for each in list(decoder.disasm_lite(code[:4], address, 1))), None)
