"""Jumps through registers, exceptions, hints and system registers."""

from __future__ import annotations

from callframe.arch.aarch64 import traps
from callframe.arch.aarch64.effects import signing
from callframe.arch.aarch64.effects.draft import Draft, NotUnderstood, immediate
from callframe.arch.aarch64.registers import ADDRESS, GENERAL, IP0, IP1, LR, SP, ZERO, V
from callframe.arch.details import (
    ANY_PAD,
    CALLS_ONLY,
    JUMPS_ONLY,
    LANDING_PAD,
    ControlMove,
    Streaming,
    SystemWrite,
)
from callframe.arch.effects import NONE, Flow, Op

_PADS = {"c": (LANDING_PAD, CALLS_ONLY), "j": (LANDING_PAD, JUMPS_ONLY), "jc": (LANDING_PAD,), "": ()}
_SEMIHOSTING = 0xF000
_FAST_FAIL = 0xF003
"""Windows ends the process at this breakpoint."""
_ZEROED_BLOCK = 64
"""What `dc zva` clears on nearly every CPU."""
_WRITES_FIRST = {
    "mrs": 1,
    "sysl": 1,
    "mrrs": 2,
    "chkfeat": 1,
    "tstart": 1,
    "ttest": 1,
    "gcspopm": 1,
    "gcsss2": 1,
}
_FLAGS = ("cfinv", "axflag", "xaflag")
_PRIVILEGED = frozenset({"at", "tlbi", "tlbip", "sys", "sysl", "sysp", "msrr", "mrrs", "brb"})
_WRITES_NOTHING = frozenset(
    {
        *("hint", "yield", "wfe", "wfi", "wfet", "wfit", "sev", "sevl", "dgh", "esb", "psb", "tsb", "csdb"),
        *("dmb", "dsb", "isb", "sb", "dfb", "ssbb", "pssbb", "clrex", "clrbhb", "pacm", "ic", "trcit"),
        *("cfp", "cpp", "dvp", "cosp", "tcommit", "gcsb", "gcspushm", "gcspushx", "gcspopx", "gcspopcx"),
        *("gcsss1", "stshh", *_FLAGS, *_PRIVILEGED),
    }
)


def translate(draft: Draft) -> None:
    name, operands = draft.mnemonic, draft.operands
    draft.unlikely = name in _PRIVILEGED
    if name == "nop":
        draft.padding = True
    elif name.startswith(("ret", "blr", "bra")) or name == "br":
        _transfer(draft)
    elif name == "bti":
        draft.details += _PADS[operands[0]]
    elif name.startswith(("pac", "aut", "xpac")) and name != "pacm":
        signing.translate(draft)
    elif name in ("svc", "hvc", "smc", "brk", "hlt") or name.startswith("eret"):
        _exception(draft)
    elif name in ("smstart", "smstop"):
        _switch_streaming(draft, operands[0] != "za")
        draft.details += [] if operands[0] == "za" else [Streaming(name == "smstart")]
    elif name == "msr":
        _write_system_register(draft, operands[0].lower(), operands[1])
    elif name in _WRITES_FIRST:
        draft.clobber(*(each for each in operands[: _WRITES_FIRST[name]] if each))
        if name == "mrs":
            _read_system_register(draft, operands[1].lower())
    elif name == "dc":
        address = draft.read(operands[1])
        if operands[0] in ("zva", "gzva"):
            draft.emit(Op.AND, ADDRESS, address, constant=-_ZEROED_BLOCK)
            draft.emit(Op.STORE, NONE, ADDRESS, size=_ZEROED_BLOCK)
    elif name in _WRITES_NOTHING:
        draft.read_all(operands)
        draft.sets_flags = name in _FLAGS
    else:
        raise NotUnderstood


def _transfer(draft: Draft) -> None:
    name, operands = draft.mnemonic, draft.operands
    if name.startswith("ret"):
        draft.flow, draft.via = Flow.RETURN, LR
        if name != "ret":
            signing.translate(draft)
        elif operands[0]:
            draft.via = GENERAL[operands[0]][0]
        return
    draft.read_all(operands)
    draft.via = GENERAL[operands[0]][0]
    if name.startswith("blr"):
        draft.flow, draft.link = Flow.CALL, LR
        if draft.via == LR:
            draft.emit(Op.COPY, ADDRESS, LR, size=8)
            draft.via = ADDRESS
    else:
        draft.flow = Flow.JUMP
        if draft.via in (IP0, IP1):
            draft.details.append(ANY_PAD)


def _exception(draft: Draft) -> None:
    name, number = draft.mnemonic, immediate(draft.operands[0])
    if name == "svc":
        draft.flow, draft.sets_flags = (
            Flow.SYSTEM_CALL,
            True,
        )  # Apple and the BSDs report errors in the carry.
    elif name in ("hvc", "smc"):  # The SMC Calling Convention
        draft.clobbers += range(18)
        draft.sets_flags = draft.unlikely = True
    elif name == "hlt" and number == _SEMIHOSTING:
        draft.clobbers.append(0)
    elif name in ("brk", "hlt"):
        draft.flow = Flow.TRAP if number == _FAST_FAIL else Flow.BREAK
    else:
        draft.flow, draft.control = Flow.INTERRUPT_RETURN, traps.RETURN


def _switch_streaming(draft: Draft, switches: bool) -> None:
    if switches:
        draft.clobbers += range(V, ZERO)


def _read_system_register(draft: Draft, register: str) -> None:
    control = traps.REGISTERS.get(register)
    if register == "fpcr" and draft.clobbers:
        draft.details.append(ControlMove(0, 32, target=draft.clobbers[0]))
    elif register in ("rndr", "rndrrs"):
        draft.sets_flags = True
    elif control and control.action == "read":
        draft.control = control


def _write_system_register(draft: Draft, register: str, operand: str) -> None:
    source = draft.read(operand) if operand in GENERAL else NONE
    control = traps.REGISTERS.get(register)
    if register == "fpcr":
        draft.details.append(ControlMove(0, 32, source="constant" if source == ZERO else source))
    elif register == "nzcv":
        draft.sets_flags = True
    elif register == "tpidr_el0":
        draft.details.append(SystemWrite(register))
    elif register == "spsel":
        draft.clobbers.append(SP)
    elif register.startswith("svcr"):
        _switch_streaming(draft, register != "svcrza")
    elif control and control.action == "load":
        draft.control = control
