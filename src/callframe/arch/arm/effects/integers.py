"""Arithmetic on core registers."""

from __future__ import annotations

from collections.abc import Callable

from callframe.arch.arm.effects.draft import Draft, UnknownForm, core, immediate, signed
from callframe.arch.arm.registers import DESTINATION, LR, SECOND, TEMPORARY
from callframe.arch.details import READS_FLAGS, Masking
from callframe.arch.effects import NONE, PC, Effect, Flow, Op

_BITWISE = {"and": Op.AND, "bic": Op.AND, "orr": Op.OR, "orn": Op.OR, "eor": Op.XOR}
_EXTENSIONS = {"uxtb": (Op.COPY, 1), "uxth": (Op.COPY, 2), "sxtb": (Op.EXTEND, 1), "sxth": (Op.EXTEND, 2)}
_HALVES = ("bb", "bt", "tb", "tt")
_PARALLEL = [
    kind + operation
    for kind in ("s", "q", "sh", "u", "uq", "uh")
    for operation in ("add16", "add8", "sub16", "sub8", "asx", "sax")
]
_ONE_RESULT = [
    *_PARALLEL,
    *("clz", "rbit", "rev", "rev16", "revsh", "sdiv", "udiv", "sbfx", "sel", "pkhbt", "pkhtb", "mls"),
    *("qadd", "qsub", "qdadd", "qdsub", "ssat", "ssat16", "usat", "usat16", "usad8", "usada8"),
    *("sxtb16", "uxtb16", "sxtab", "sxtah", "sxtab16", "uxtab16"),
    *(name + half for name in ("smul", "smla") for half in (*_HALVES, "wb", "wt")),
    *(name + swap for name in ("smuad", "smusd", "smlad", "smlsd") for swap in ("", "x")),
    *(name + rounding for name in ("smmul", "smmla", "smmls") for rounding in ("", "r")),
    *(f"crc32{kind}{size}" for kind in ("", "c") for size in "bhw"),
    *("tt", "ttt", "tta", "ttat"),
]
_TWO_UPDATED = [
    *("umlal", "umlals", "smlal", "smlals", "umaal", "smlald", "smlaldx", "smlsld", "smlsldx"),
    *(f"smlal{half}" for half in _HALVES),
    *("lsll", "lsrl", "asrl", "uqshll", "sqshll", "urshrl", "srshrl", "uqrshll", "sqrshrl"),
]
_ONE_UPDATED = ("uqshl", "sqshl", "urshr", "srshr", "uqrshl", "sqrshr")


def shifted(draft: Draft, source: int, shift: str, target: int = SECOND) -> int:
    """Puts `source`, shifted as an operand such as `lsl #2` says, in `target`."""
    kind, _, amount = shift.partition(" ")
    if kind == "lsl" and amount[0] == "#":
        draft.emit(Op.MULTIPLY, target, source, constant=1 << immediate(amount))
    elif kind == "lsr" and amount[0] == "#":
        draft.emit(Op.SHIFT_RIGHT, target, source, constant=immediate(amount))
    else:
        draft.use(amount)
        draft.emit(Op.FORGET, target)
        draft.details += [READS_FLAGS] * (kind == "rrx")
    return target


def _constant(operands: list[str]) -> int:
    """A32 spells some as a byte and a rotation."""
    number, turn = immediate(operands[0]), immediate(operands[1]) if operands[1:] else 0
    return signed(number >> turn | number << 32 - turn) if turn else number


def _second(draft: Draft, operands: list[str]) -> tuple[int, int]:
    """The flexible last operand, as a register or else a constant."""
    if operands[0][0] == "#":
        return NONE, _constant(operands)
    register = draft.read(operands[0], SECOND)
    return shifted(draft, register, operands[1]) if operands[1:] else register, 0


def _three(draft: Draft) -> tuple[int, str, list[str]]:
    """The target, the first source and the rest, also where the target is that source."""
    operands = draft.operands if len(draft.operands) > 2 else [draft.operands[0], *draft.operands]
    return draft.target(operands[0]), operands[1], operands[2:]


def _add(draft: Draft) -> None:
    target, first, rest = _three(draft)
    if rest[0][0] == "#":
        _add_constant(draft, target, first, _constant(rest))
        return
    if rest == ["pc"]:
        first, rest = "pc", [first]
    left, ahead = (PC, draft.pc) if first == "pc" else (draft.read(first), 0)
    if rest[1:] and rest[1].startswith("lsl #"):
        right, scale = draft.read(rest[0], SECOND), 1 << immediate(rest[1][4:])
    else:
        right, scale = _second(draft, rest)[0], 1
    draft.effects.append(Effect(Op.ADD, target, left, right, scale, ahead))


def _add_constant(draft: Draft, target: int, first: str, amount: int) -> None:
    if first == "pc":
        if draft.thumb and draft.name not in ("adr", "addw", "subw"):
            raise UnknownForm
        draft.emit(Op.ADD, target, PC, constant=draft.rounded_pc + amount)
    elif amount:
        draft.emit(Op.ADD, target, draft.read(first), constant=amount)
    else:
        draft.copy(target, core(first))  # Thumb-1's move between low registers.


def _address(draft: Draft) -> None:
    _add_constant(draft, draft.target(draft.operands[0]), "pc", _constant(draft.operands[1:]))


def _subtract(draft: Draft) -> None:
    target, first, rest = _three(draft)
    if rest == [first]:
        draft.emit(Op.ADD, target)
        return
    right, constant = _second(draft, rest)
    if draft.result.sets_flags and target != DESTINATION:
        draft.emit(Op.COMPARE, NONE, draft.read(first), right, constant, 4)
    if right == NONE:
        _add_constant(draft, target, first, signed(-constant))
    else:
        draft.emit(Op.SUBTRACT, target, draft.read(first), right)


def _reverse_subtract(draft: Draft) -> None:
    target, first, rest = _three(draft)
    left, constant = _second(draft, rest)
    if left == NONE:
        draft.emit(Op.ADD, left := SECOND, constant=constant)
    draft.emit(Op.SUBTRACT, target, left, draft.read(first))


def _with_carry(draft: Draft) -> None:
    target, first, rest = _three(draft)
    if rest != [first] or draft.name.startswith("adc"):  # `sbc r0, r1, r1` only spreads the carry.
        draft.use(first, *rest)
    draft.emit(Op.FORGET, target)
    draft.details.append(READS_FLAGS)


def _bitwise(draft: Draft) -> None:
    name = draft.name[:3]
    target, first, rest = _three(draft)
    if rest == [first] and name in ("eor", "bic"):
        draft.emit(Op.ADD, target)
        return
    if rest == [first] and name in ("and", "orr") and not draft.result.sets_flags:
        draft.copy(target, draft.value(first))
        return
    right, constant = _second(draft, rest)
    if name in ("bic", "orn") and right == NONE:
        constant = ~constant
    elif name in ("bic", "orn"):
        draft.emit(Op.XOR, SECOND, right, constant=-1)
        right = SECOND
    draft.emit(_BITWISE[name], target, draft.read(first), right, constant)


def _move(draft: Draft) -> None:
    first, source, *rest = draft.operands
    if (first, source, rest) == ("pc", "lr", []):
        draft.result.flow, draft.result.via = Flow.RETURN, LR
        return
    target = draft.target(first)
    if source[0] == "#":
        draft.emit(Op.ADD, target, constant=_constant([source, *rest]))
    elif rest:
        shifted(draft, draft.read(source), rest[0], target)
    elif source == "pc":
        # Before `blx`, this made the link of a call. That address is no pointer to a function.
        draft.emit(Op.ADD, target, PC, constant=draft.pc, size=4 * (target == LR))
    elif source == first and not draft.result.sets_flags:
        draft.result.padding = True
    else:
        draft.copy(target, core(source))


def _move_inverse(draft: Draft) -> None:
    right, constant = _second(draft, draft.operands[1:])
    target = draft.target(draft.operands[0])
    if right == NONE:
        draft.emit(Op.ADD, target, constant=~constant)
    else:
        draft.emit(Op.XOR, target, right, constant=-1)


def _move_top(draft: Draft) -> None:
    register = draft.read(draft.operands[0])
    draft.emit(Op.COPY, TEMPORARY, register, size=2)
    top = signed(immediate(draft.operands[1]) << 16)
    draft.emit(Op.ADD, draft.target(draft.operands[0]), TEMPORARY, constant=top)
    draft.details.append(Masking(register, 0xFFFF, top & 0xFFFFFFFF))


def _shift(draft: Draft) -> None:
    if draft.name.startswith("rrx"):
        shifted(draft, draft.read(draft.operands[1]), "rrx", draft.target(draft.operands[0]))
        return
    target, first, rest = _three(draft)
    shifted(draft, draft.read(first), f"{draft.name[:3]} {rest[0]}", target)


def _compare(draft: Draft) -> None:
    draft.result.sets_flags = True
    right, constant = _second(draft, draft.operands[1:])
    left = draft.read(draft.operands[0])
    if draft.name == "cmp":
        draft.emit(Op.COMPARE, NONE, left, right, constant, 4)
    elif draft.name == "cmn" and right == NONE and constant << 1 & 0xFFFFFFFF:
        draft.emit(Op.COMPARE, NONE, left, NONE, -constant, 4)


def _multiply(draft: Draft) -> None:
    target, first, rest = _three(draft)
    product = SECOND if rest[1:] else target
    draft.emit(Op.MULTIPLY, product, draft.read(first), draft.read(rest[0], SECOND))
    if rest[1:]:
        draft.emit(Op.ADD, target, draft.read(rest[1]), product)


def _extend(draft: Draft) -> None:
    if draft.operands[2:]:
        _one_result(draft)
        return
    op, size = _EXTENSIONS[draft.name]
    draft.emit(op, draft.target(draft.operands[0]), draft.value(draft.operands[1]), size=size)


def _extend_and_add(draft: Draft) -> None:
    if draft.operands[3:]:
        _one_result(draft)
        return
    target, first, [second] = _three(draft)
    draft.emit(Op.COPY, SECOND, draft.read(second), size=1 if draft.name == "uxtab" else 2)
    draft.emit(Op.ADD, target, draft.read(first), SECOND)


def _bit_field(draft: Draft) -> None:
    first, *sources, lowest, width = draft.operands
    shift, ones = immediate(lowest), (1 << max(immediate(width), 0)) - 1
    if first == "pc" or not ones or ones << shift >> 32:
        raise UnknownForm
    target = core(first)
    if draft.name == "bfc":
        draft.emit(Op.AND, target, draft.read(first), constant=signed(~(ones << shift)))
    elif draft.name == "ubfx":
        draft.emit(Op.SHIFT_RIGHT, TEMPORARY, draft.read(sources[0]), constant=shift)
        draft.emit(Op.AND, target, TEMPORARY, constant=signed(ones))
    else:
        # A structure is often built field by field, in a register that held nothing.
        draft.merges.append(target)
        draft.emit(Op.AND, TEMPORARY, draft.read(sources[0]), constant=signed(ones))
        draft.emit(Op.MULTIPLY, TEMPORARY, TEMPORARY, constant=1 << shift)
        draft.emit(Op.AND, SECOND, target, constant=signed(~(ones << shift)))
        draft.emit(Op.OR, target, SECOND, TEMPORARY)


def _one_result(draft: Draft) -> None:
    draft.forget(draft.operands[0])
    draft.use(*draft.operands[0 if draft.name in _ONE_UPDATED else 1 :])


def _two_results(draft: Draft) -> None:
    draft.forget(*draft.operands[:2])
    draft.use(*draft.operands[0 if draft.name in _TWO_UPDATED else 2 :])
    draft.result.sets_flags = draft.name.endswith("ls")


def _select(draft: Draft) -> None:
    _one_result(draft)
    draft.details.append(READS_FLAGS)


def _setting_flags(translate: Callable[[Draft], None]) -> Callable[[Draft], None]:
    def translate_with_flags(draft: Draft) -> None:
        draft.result.sets_flags = True
        translate(draft)
        if draft.operands[0] == "pc":  # The flags, and the mode, come from SPSR.
            draft.result.flow = Flow.INTERRUPT_RETURN

    return translate_with_flags


_MAY_SET_FLAGS: dict[str, Callable[[Draft], None]] = {
    "add": _add,
    "sub": _subtract,
    "rsb": _reverse_subtract,
    "mov": _move,
    "mvn": _move_inverse,
    **dict.fromkeys(("mul", "mla"), _multiply),
    **dict.fromkeys(("adc", "sbc", "rsc"), _with_carry),
    **dict.fromkeys(_BITWISE, _bitwise),
    **dict.fromkeys(("lsl", "lsr", "asr", "ror", "rrx"), _shift),
}
TRANSLATORS: dict[str, Callable[[Draft], None]] = {
    **_MAY_SET_FLAGS,
    **{f"{name}s": _setting_flags(each) for name, each in _MAY_SET_FLAGS.items()},
    "addw": _add,
    "subw": _subtract,
    "adr": _address,
    "movw": _move,
    "movt": _move_top,
    **dict.fromkeys(("cmp", "cmn", "tst", "teq"), _compare),
    **dict.fromkeys(_EXTENSIONS, _extend),
    **dict.fromkeys(("uxtab", "uxtah"), _extend_and_add),
    **dict.fromkeys(("bfc", "bfi", "ubfx"), _bit_field),
    **dict.fromkeys((*_ONE_RESULT, *_ONE_UPDATED), _one_result),
    **dict.fromkeys(("umull", "umulls", "smull", "smulls", *_TWO_UPDATED), _two_results),
    **dict.fromkeys(("csel", "csinc", "csinv", "csneg", "cinc", "cinv", "cneg", "cset", "csetm"), _select),
}
