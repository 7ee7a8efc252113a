"""The instructions that govern traps (The RISC-V Instruction Set Manual, volume II)."""

from __future__ import annotations

from typing import Literal

from callframe.arch.riscv.registers import NUMBERS, ZERO
from callframe.arch.traps import Control, TrapModel

_SIE, _MIE = 2, 8
_LEVELS = ("m", "s", "vs")
_REGISTERS = {
    **{f"{level}tvec": Control("vector", "read", level) for level in _LEVELS},
    **{level + name: Control("cause", "read", level) for level in _LEVELS for name in ("cause", "tval")},
    **{f"{level}epc": Control("resume", "read", level) for level in _LEVELS},
    **{f"{level}scratch": Control("scratch", "read", level) for level in _LEVELS},
    "mstatus": Control("status", "read", "m", enables=_MIE),
    "sstatus": Control("status", "read", "s", enables=_SIE),
    "0x345": Control("status", "read", "m", enables=_MIE),  # The CLIC's mnxti writes through to mstatus.
}
_ACTIONS: dict[str, Literal["write", "set", "clear"]] = {"csrrw": "write", "csrrs": "set", "csrrc": "clear"}
_RETURNS = {"mret": "m", "sret": "s", "mnret": "", "dret": ""}


def control_of(mnemonic: str, operand_text: str) -> Control | None:
    if mnemonic in _RETURNS:
        return Control("status", "return", _RETURNS[mnemonic])
    action = _ACTIONS.get(mnemonic.removesuffix("i"))
    if action is None:
        return None
    _, name, operand = operand_text.split(", ")
    if name not in _REGISTERS:
        return None
    source = NUMBERS.get(operand, ZERO)
    constant = 0 if operand in NUMBERS else int(operand, 0)
    if action != "write" and source == ZERO and not constant:
        return _REGISTERS[name]
    return _REGISTERS[name]._replace(action=action, source=source or None, constant=constant)


_XRET = rb"\x73\x00\x20[\x10\x30\x70\x7b]"
# The top 12 bits of a CSR instruction name the register: x05 is a vector, and x41 to x43 tell of a trap.
_CSR = rb"[\x73\xf3][\x00-\xff](?:[\x50-\x5f][\x10\x20\x30]|[\x10-\x3f][\x14\x24\x34])"
TRAPS = TrapModel(_XRET + b"|" + _CSR, slot=4, returns=_XRET, highest_level="m")
