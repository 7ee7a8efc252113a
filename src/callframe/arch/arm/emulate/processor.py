"""A32 and Thumb in Unicorn, on a core of the program's profile.

Unicorn cannot stop within an IT block, so it never runs one. The engine passes over the `it`, and over each
instruction whose condition fails; the others run as if they stood alone.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set
from types import MappingProxyType

import unicorn
from unicorn import arm_const
from unicorn.unicorn_py3.unicorn import Uc

from callframe.abi import Abi
from callframe.abi.ctype import CType
from callframe.abi.model import numbered
from callframe.abi.rounding import round_up
from callframe.arch.arm.conditions import RELATIONS
from callframe.arch.arm.disassembly import Profile, spell
from callframe.arch.arm.emulate.refusals import why_refused
from callframe.arch.arm.registers import CORE, THUMB
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.memory import THREAD, AddressSpace
from callframe.machine.guest.processor import Processor

_RETURNS = (b"\x1e\xff\x2f\xe1", b"\x70\x47")
"""`bx lr`, by mode."""
_FLAGS = arm_const.UC_ARM_REG_APSR_NZCV
_THUMB_SHIFT = 5
_FLOAT_UNIT_ON = 1 << 30
_THREAD_HEADER = 8
_NEVER = 1 << 8
"""The guard of what the engine always passes over."""
_WAITS = ("wfe", "yield")
"""They may do nothing, and Unicorn stops at them."""
_COMPARISONS = ("cmp", "cmn", "tst")


def _passing_codes(flags: int) -> frozenset[int]:
    n, z, c, v = (bool(flags >> shift & 1) for shift in (3, 2, 1, 0))
    even = (z, c, n, v, c and not z, n == v, n == v and not z)
    return frozenset(RELATIONS[2 * index + (not holds)] for index, holds in enumerate(even))


_PASSING = [_passing_codes(flags) for flags in range(16)]


def _id(name: str) -> int:
    return int(getattr(arm_const, f"UC_ARM_REG_{name.upper()}"))


def _core_for(features: Set[str]) -> int:
    if "m-profile" not in features:
        return arm_const.UC_CPU_ARM_MAX
    if any(each.startswith("v8") for each in features):
        return arm_const.UC_CPU_ARM_CORTEX_M33
    is_baseline = "v6-m" in features and not features & {"v7", "v7e-m"}
    return arm_const.UC_CPU_ARM_CORTEX_M0 if is_baseline else arm_const.UC_CPU_ARM_CORTEX_M7


class ArmProcessor(Processor):
    address_loader = "ldr =label"
    return_instruction = "bx lr"
    float_results = ("d0",)
    traps = MappingProxyType(
        {None: "lacking", 1: "lacking", 3: "fetch", 4: "access", 8: "fetch", 17: "lacking"}
    )

    def __init__(self, abi: Abi, features: Set[str]) -> None:
        self._profile: Profile = "m" if "m-profile" in features else "a"
        uc = Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB if self._profile == "m" else unicorn.UC_MODE_ARM)
        uc.ctl_set_cpu_model(_core_for(features))
        floats = {name: _id(name) for name in numbered("d", 16 if self._profile == "m" else 32)}
        super().__init__(abi, features, uc, {name: _id(name) for name in CORE}, floats, 8, _id("pc"))
        self.write_id(_id("fpexc"), _FLOAT_UNIT_ON)
        self.calls_as_far_jumps = "thumb1" in features or bool(features & {"v4t", "v5t", "v5te", "v6"})
        self._read_flags, self._read_status = map(self.reader, (_FLAGS, arm_const.UC_ARM_REG_CPSR))
        self._flags = 0
        self._keeps_flags = False

    def get(self, name: str, size: int | None = None) -> int:
        if name[0] == "q":
            low = 2 * int(name[1:])
            return self.get(f"d{low}") | self.get(f"d{low + 1}") << 64
        return self.read_id(self.ids.get(name) or _id(name))

    def set(self, name: str, value: int, size: int | None = None) -> None:
        if name[0] == "q":
            low = 2 * int(name[1:])
            self.set(f"d{low}", value)
            self.set(f"d{low + 1}", value >> 64)
        else:
            self.write_id(self.ids.get(name) or _id(name), value)

    def running_mode(self) -> int:
        return self._read_status() >> _THUMB_SHIFT & 1

    def holds(self, guard: int) -> bool:
        self._flags = self._read_flags()
        return guard in _PASSING[self._flags >> 28]

    def begin_guarded(self, instruction: Decoded) -> None:
        """Outside their block, most narrow instructions would set the flags."""
        self._keeps_flags = instruction.size == 2 and instruction.mnemonic not in _COMPARISONS

    def end_guarded(self) -> None:
        if self._keeps_flags:
            self.write_id(_FLAGS, self._flags)

    def frame_record(self, memory: AddressSpace, pointer: int) -> int:
        """GCC points at the saved lr, and Clang at the saved frame pointer below it."""
        word = int.from_bytes(memory.peek(pointer, 4), "little")
        region = memory.region_at(word)
        return pointer - 4 if region and not region.writable else pointer

    def _control_register(self, unit: int) -> int:
        return self.read_id(_id("fpscr"))

    def why_trapped(self, mnemonic: str) -> str:
        is_access = re.match(r"v?(ld|st|push|pop)", mnemonic)
        return "needs an aligned address on this core" if is_access else super().why_trapped(mnemonic)

    def number_as_address(self, number: int, source: str) -> str | None:
        return None

    def amend(self, derived: Decoded, code: bytes, before: bytes, mode: int = 0) -> Decoded:
        spelling = spell(code[: derived.size], mode, self._profile)
        if spelling is None:
            return derived.stopping("invalid", "is no instruction")
        name, operands = spelling.mnemonic, spelling.operands
        if derived.guard and derived.size == 2:
            name = name.removesuffix("s")
        found = derived._replace(mnemonic=name)
        if why := why_refused(name, operands, self._profile):
            return found.stopping("refused", why)._replace(guard=derived.guard)
        if name in _WAITS or (mode == THUMB and re.fullmatch("it[te]*", name) and operands != "al"):
            return found._replace(guard=_NEVER)
        if mode == THUMB and found.flow == "branch" and name == "b" and not RELATIONS[spelling.code]:
            return found._replace(guard=found.condition)  # It has its condition from an `it`.
        return found._replace(flow="return") if (name, operands) == ("mov", "pc, lr") else found

    def stub(self, pops: int, link: str | None) -> bytes:
        return _RETURNS[self.mode]

    def install_thread(self, memory: AddressSpace, data: bytes, alignment: int, canary: int) -> None:
        """The data follows a header at the thread pointer."""
        memory.write(THREAD, data)
        self.thread_pointer = THREAD - round_up(_THREAD_HEADER, alignment)
        if self._profile == "a":
            self.uc.reg_write(_id("c13_c0_3"), self.thread_pointer)

    def variadic_addresses(self, memory: AddressSpace, va_list: int, types: Sequence[CType]) -> Iterator[int]:
        for ctype in types:
            va_list = round_up(va_list, ctype.alignment)
            yield va_list
            va_list += round_up(ctype.size, 4)
