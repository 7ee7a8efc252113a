"""The instructions that need more than a user's program has, or that Unicorn cannot be trusted with."""

from __future__ import annotations

import re

from callframe.arch.arm.disassembly import Profile

_SYSTEM = "only user code runs here, with no clock or counters"
_PRIVILEGED = re.compile(
    r"wfi|smc|hvc|cps|setend|srs\w+|m(cr|rc|crr|rrc)2?|(ld|st)c2?l?|sg|tta?t?|bl?xns|vl(ld|st)m"
)
_V8_1_M = re.compile(
    r"[dw]ls(tp.*)?|le(tp)?|lctp|bf(x|l|lx|csel)?|cs(el|inc|inv|neg|etm?)|c(inc|inv|neg)"
    r"|(as|ls)[lr]l|[su](qr?|r)sh[lr]l?|clrm|vscclrm|pacg|autg|bxaut"
)
_THREAD_POINTER = re.compile(r"p15, #0, \w+, c13, c0, #3")
_USER_REGISTERS = re.compile(r"[ac]psr(_[fsnzcvqg]+)?|primask|basepri(_max)?|faultmask|ipsr|xpsr\w*")
_SEMIHOSTING = ("#0xab", "#0x123456", "#0x3c", "#0xf000")


def why_refused(name: str, operands: str, profile: Profile) -> str | None:
    if name in ("svc", "bkpt", "hlt") and operands in _SEMIHOSTING:
        return "there is no debugger to serve semihosting"
    if name == "svc" and profile == "m":
        return "on Cortex-M it calls the program's own handler, and no exception is taken here"
    if name == "svc" and int(operands.lstrip("#"), 0):
        return "only Linux's `svc 0` is served, with the number in r7"
    if name in ("mrs", "msr"):
        register = operands.lower().split(", ")[name == "mrs"]
        return None if _USER_REGISTERS.fullmatch(register) else _SYSTEM
    if name == "mrc" and _THREAD_POINTER.fullmatch(operands):
        return None
    if _PRIVILEGED.fullmatch(name) or operands.endswith("^"):
        return _SYSTEM
    if name.startswith("vcmla") and "[" in operands:
        return "the emulator computes its indexed form wrongly"
    if profile == "m" and name[0] == "v" and re.search(r"\bq\d|\bvpr\b|\bp0\b|^$", operands):
        return "the emulator has no MVE"
    return "the emulator has no Armv8.1-M" if _V8_1_M.fullmatch(name) else None
