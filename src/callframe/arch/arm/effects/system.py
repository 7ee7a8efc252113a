"""Branches, loops, hints, and what works on the state of the processor."""

from __future__ import annotations

from collections.abc import Callable

from callframe.arch.arm.disassembly import ORIGIN
from callframe.arch.arm.effects.draft import Draft, UnknownForm, core, immediate, listed
from callframe.arch.arm.registers import DESTINATION, LR, NUMBERS, R0, R1, R2, R3, R12, SP
from callframe.arch.arm.traps import control_of
from callframe.arch.details import LANDING_PAD
from callframe.arch.effects import EQUAL, NONE, Flow, Op, opposite

_NO_EFFECT = (
    *("yield", "wfe", "wfi", "sev", "sevl", "dbg", "csdb", "esb", "tsb", "clrbhb", "sg", "aut", "autg"),
    *("dmb", "dsb", "dfb", "isb", "ssbb", "pssbb", "sb", "clrex", "pld", "pldw", "pli", "setpan", "lctp"),
    *("cdp", "cdp2", "bf", "bfx", "bfl", "bflx", "bfcsel"),
    *("it", "itt", "ite", *(f"it{a}{b}{c}" for a in "te" for b in "te" for c in ("", "t", "e"))),
)
"""A `bf` only announces a branch, which stands in the code as well."""
_HINTS = {0x0D: "pacbti", 0x0F: "bti", 0x1D: "pac"}
_SEMIHOSTING = {"bkpt": (0xAB,), "svc": (0x123456,), "hlt": (0x3C, 0xF000)}
_FLAG_REGISTERS = ("apsr", "iapsr", "eapsr", "xpsr", "cpsr")


def _distance(operand: str) -> int:
    return int(operand.removeprefix("#"), 0) - ORIGIN


def _branch(draft: Draft) -> None:
    draft.result.flow, draft.result.displacement = Flow.JUMP, _distance(draft.operands[0])


def _call(draft: Draft) -> None:
    result, operand = draft.result, draft.operands[0]
    result.flow, result.link = Flow.CALL, LR
    if operand[0].isalpha():
        draft.copy(DESTINATION, draft.read(operand))
        result.via = DESTINATION
    else:
        result.displacement = _distance(operand) + (draft.rounded_pc - draft.pc) * (draft.name == "blx")


def _exchange(draft: Draft) -> None:
    operand = draft.operands[0]
    if operand == "pc":  # How a veneer goes from Thumb to A32.
        draft.result.flow, draft.result.displacement = Flow.JUMP, draft.rounded_pc
    elif operand == "lr" or (draft.name == "bxaut" and draft.operands[1] == "lr"):
        draft.result.flow, draft.result.via = Flow.RETURN, LR
    else:
        draft.copy(draft.target("pc"), draft.read(draft.operands[draft.name == "bxaut"]))


def _compare_and_branch(draft: Draft) -> None:
    draft.emit(Op.COMPARE, NONE, draft.read(draft.operands[0]), size=4)
    result = draft.result
    result.flow, result.displacement = Flow.BRANCH, _distance(draft.operands[1])
    result.condition = EQUAL if draft.name == "cbz" else opposite(EQUAL)


def _loop(draft: Draft) -> None:
    """Low-overhead loops count in lr."""
    if len(draft.operands) == 1:
        _branch(draft)
        return
    draft.use(draft.operands[0 if draft.name.startswith("le") else 1])
    draft.clobbers.append(LR)
    if not draft.name.startswith("dls"):
        draft.result.flow, draft.result.displacement = Flow.BRANCH, _distance(draft.operands[-1])


def _exception(draft: Draft) -> None:
    name = draft.name
    if name in _SEMIHOSTING and immediate(draft.operands[0]) in _SEMIHOSTING[name]:
        draft.clobbers.append(R0)  # The debugger does some work, and answers here.
    elif name in ("smc", "hvc"):
        draft.clobbers += (R0, R1, R2, R3)
    else:
        draft.result.flow = {"svc": Flow.SYSTEM_CALL, "bkpt": Flow.BREAK, "hlt": Flow.BREAK}.get(
            name, Flow.TRAP
        )


def _exception_return(draft: Draft) -> None:
    draft.result.flow, draft.result.via = Flow.INTERRUPT_RETURN, LR


def _hint(draft: Draft) -> None:
    name = _HINTS.get(immediate(draft.operands[0]), "") if draft.name == "hint" else draft.name
    draft.result.padding = name == "nop"
    if draft.thumb and name in ("pac", "pacbti"):
        draft.clobbers.append(R12)
    if draft.thumb and name in ("bti", "pacbti"):
        draft.details.append(LANDING_PAD)


def _change_state(draft: Draft) -> None:
    if draft.operands[-1][0] == "#":  # Each mode has an sp and an lr of its own.
        draft.clobbers += (SP, LR)


def _write_special(draft: Draft) -> None:
    register, source = draft.operands[0].lower(), draft.operands[1]
    name, _, fields = register.partition("_")
    draft.result.control = control_of("msr", register, NUMBERS.get(source))
    draft.use(source)
    draft.result.sets_flags = name in _FLAG_REGISTERS and (name != "cpsr" or "f" in fields)
    if name == "cpsr" and "c" in fields and source[0] == "#":
        draft.clobbers += (SP, LR)


def _read_special(draft: Draft) -> None:
    draft.forget(draft.operands[0])
    draft.result.control = control_of(draft.name, draft.operands[1])


def _coprocessor(draft: Draft) -> None:
    moved = draft.operands[2 : 4 if draft.name.startswith(("mrrc", "mcrr")) else 3]
    if draft.name.startswith("mc"):
        draft.use(*moved)
    elif moved == ["apsr_nzcv"]:
        draft.result.sets_flags = True
    else:
        draft.forget(*moved)


def _clear(draft: Draft) -> None:
    for name in listed(draft.operands[0]):
        if name == "apsr":
            draft.result.sets_flags = True
        elif name == "pc":
            raise UnknownForm
        else:
            draft.emit(Op.ADD, core(name))


TRANSLATORS: dict[str, Callable[[Draft], None]] = {
    "b": _branch,
    **dict.fromkeys(("bl", "blx", "blxns"), _call),
    **dict.fromkeys(("bx", "bxj", "bxns", "bxaut"), _exchange),
    **dict.fromkeys(("cbz", "cbnz"), _compare_and_branch),
    **dict.fromkeys(("dls", "dlstp", "wls", "wlstp", "le", "letp"), _loop),
    **dict.fromkeys(("svc", "bkpt", "hlt", "udf", "trap", "__brkdiv0", "smc", "hvc"), _exception),
    "eret": _exception_return,
    **dict.fromkeys(("nop", "hint", *_HINTS.values(), *_NO_EFFECT), _hint),
    **dict.fromkeys(("cps", "cpsie", "cpsid"), _change_state),
    "msr": _write_special,
    **dict.fromkeys(("mrs", "pacg"), _read_special),
    **{name + form: _coprocessor for name in ("mcr", "mrc", "mcrr", "mrrc") for form in ("", "2")},
    "clrm": _clear,
}
