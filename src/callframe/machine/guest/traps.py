"""Finds out why Unicorn has stopped with an error."""

from __future__ import annotations

from typing import NoReturn

import unicorn
from unicorn.unicorn_py3.unicorn import Uc, UcError

from callframe.machine.guest import history
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import BadAccess, Fault, Unsupported

_ACTIONS = {
    unicorn.UC_MEM_WRITE_UNMAPPED: "writes",
    unicorn.UC_MEM_WRITE_PROT: "writes",
    unicorn.UC_MEM_FETCH_UNMAPPED: "jumps to",
    unicorn.UC_MEM_FETCH_PROT: "jumps to",
}


class Traps:
    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._unmapped: BadAccess | None = None
        self._exception: int | None = None
        guest.cpu.uc.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._on_bad_access)
        guest.cpu.uc.hook_add(unicorn.UC_HOOK_INTR, self._on_exception)

    def _on_bad_access(self, uc: Uc, kind: int, address: int, size: int, value: int, data: None) -> bool:
        self._unmapped = self._unmapped or BadAccess(address, _ACTIONS.get(kind, "reads"))
        return False

    def _on_exception(self, uc: Uc, number: int, data: None) -> NoReturn:
        self._exception = number
        raise UcError(unicorn.UC_ERR_EXCEPTION)

    def bad_access(self) -> BadAccess | None:
        """A CPU may itself refuse an address, before Unicorn finds that nothing is mapped there."""
        guest, kind = self._guest, self._guest.cpu.traps.get(self._exception)
        if self._unmapped:
            return self._unmapped
        if kind == "fetch":
            return BadAccess(guest.cpu.pc, "jumps to")
        bad = history.access_at(guest, guest.cpu.pc) if kind == "access" else None
        return bad if bad and not guest.memory.region_at(bad.address) else None

    def other_cause(self) -> Fault | Unsupported:
        cpu = self._guest.cpu
        instruction = self._guest.code.at(cpu.pc)
        name = instruction.mnemonic
        if cpu.traps.get(self._exception) == "lacking" and instruction.flow != "invalid":
            return Unsupported(f"cannot run {name}: the emulator does not have it")
        return Fault(f"{name or 'the instruction'} {cpu.why_trapped(name)}")
