"""Loads and stores of core registers, and the addressing that vector transfers share with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from callframe.arch.arm.effects.draft import Draft, UnknownForm, core, immediate, listed
from callframe.arch.arm.effects.integers import shifted
from callframe.arch.arm.registers import DESTINATION, NUMBERS, R7, R11, SECOND, SP, TEMPORARY
from callframe.arch.effects import NONE, PC, Effect, Flow, Op

_SIZES = {"": 4, "b": 1, "h": 2, "sb": 1, "sh": 2, "d": 4}
_SINGLES = {
    **{f"{way}{size}{user}": size for way in ("ldr", "str") for size in _SIZES for user in ("", "t")},
    **{f"{way}{size}": size for way in ("lda", "stl", "ldrex", "ldaex") for size in ("", "b", "h", "d")},
}
_EXCLUSIVE_STORES = {
    f"{way}{size}": 8 if size == "d" else _SIZES[size]
    for way in ("strex", "stlex")
    for size in ("", "b", "h", "d")
}
_FRAME_BASES = (SP, R7, R11)


class Offset(NamedTuple):
    register: int = NONE
    scale: int = 1
    constant: int = 0


def _offset(draft: Draft, parts: Sequence[str]) -> Offset:
    if not parts or parts[0][0] == "{":  # An option for a coprocessor.
        return Offset()
    if parts[0][0] == "#":
        return Offset(constant=immediate(parts[0]))
    sign = -1 if parts[0][0] == "-" else 1
    index = draft.read(parts[0].lstrip("-"), SECOND)
    if parts[1:] and parts[1].startswith("lsl #"):
        return Offset(index, sign << immediate(parts[1][4:]))
    return Offset(shifted(draft, index, parts[1]) if parts[1:] else index, sign)


def _access(draft: Draft, op: Op, registers: Sequence[int], size: int, base: int, offset: Offset) -> None:
    """Consecutive items. A register that the address depends on is loaded after the others."""
    index, scale, constant = offset
    items = list(enumerate(registers))
    if op in (Op.LOAD, Op.LOAD_SIGNED) and len(items) > 1:
        if index != NONE and index != base and index in registers and base in registers:
            draft.copy(SECOND, index)
            index = SECOND
        items.sort(key=lambda item: (item[1] != NONE and item[1] in (base, index), item[1] == SP))
    draft.effects += [Effect(op, each, base, index, scale, constant + size * n, size) for n, each in items]


def transfer(
    draft: Draft, op: Op, registers: Sequence[int], size: int, address: Sequence[str], step: int = 0
) -> int:
    """Moves registers at the operands `address`, and returns the base. A bare `[r0]!` advances by `step`."""
    inside, _, mark = address[0][1:].partition("]")
    first, *parts = inside.split(", ")
    name, _, alignment = first.partition(":")
    base, after = core(name), address[1:]
    offset = _offset(draft, after or parts)
    if base == PC:
        if mark or after or step:
            raise UnknownForm
        _access(draft, op, registers, size, PC, offset._replace(constant=offset.constant + draft.rounded_pc))
        return base
    draft.uses.append(base)
    if alignment:
        draft.emit(Op.ALIGNED, NONE, base, size=int(alignment, 0) // 8)
    if not (mark or after):
        _access(draft, op, registers, size, base, offset)
        return base
    if base in registers and (op is not Op.STORE or not after):
        raise UnknownForm
    if after or step:
        if offset.register != NONE and offset.register in registers:
            draft.copy(SECOND, offset.register)
            offset = offset._replace(register=SECOND)
        _access(draft, op, registers, size, base, Offset())
        draft.effects.append(Effect(Op.ADD, base, base, *(offset if after else Offset(constant=step))))
    else:
        draft.effects.append(Effect(Op.ADD, base, base, *offset))
        pushes = op is Op.STORE and base == SP and offset.constant == -size * len(registers)
        _access(draft, Op.PUSH if pushes else op, registers, size, base, Offset())
    return base


def block_transfer(
    draft: Draft, registers: Sequence[int], base_operand: str, order: str, *, loads: bool, spare: int = 0
) -> int:
    """`order` is `ia`, `ib`, `da` or `db`. `spare` bytes above the registers belong to the block too."""
    base, moves = core(base_operand.removesuffix("!")), base_operand.endswith("!")
    total = 4 * len(registers) + spare
    lowest = {"ia": 0, "ib": 4, "da": 4 - total, "db": -total}[order]
    change = total if order[0] == "i" else -total
    if not registers or (moves and (base == PC or (loads and base in registers))):
        raise UnknownForm
    if base == PC:
        _access(draft, Op.LOAD if loads else Op.STORE, registers, 4, PC, Offset(constant=lowest + draft.pc))
        return base
    draft.uses.append(base)
    if moves and base == SP and change < 0 and not loads:
        if SP in registers:  # Only as the lowest is its value defined: that from before.
            draft.emit(Op.COPY if registers[0] == SP else Op.FORGET, SECOND, SP, size=4)
        draft.emit(Op.ADD, SP, SP, constant=change)
        stored = [SECOND if each == SP else each for each in registers]
        _access(draft, Op.PUSH, stored, 4, SP, Offset(constant=lowest - change))
        return base
    _access(draft, Op.LOAD if loads else Op.STORE, registers, 4, base, Offset(constant=lowest))
    if moves:
        draft.emit(Op.ADD, base, base, constant=change)
    return base


def _address_at(draft: Draft) -> int:
    return next(index for index, each in enumerate(draft.operands) if each[0] == "[")


def _single(draft: Draft) -> None:
    kind, at, loads = _SINGLES[draft.name], _address_at(draft), draft.name[0] == "l"
    names = draft.operands[:at]
    if len(names) != 1 + (kind == "d") or ("pc" in names and kind) or (loads and len(set(names)) < at):
        raise UnknownForm
    registers = [draft.target(each) if loads else draft.value(each) for each in names]
    op = Op.STORE if not loads else Op.LOAD_SIGNED if kind.startswith("s") else Op.LOAD
    base = transfer(draft, op, registers, _SIZES[kind], draft.operands[at:])
    if DESTINATION in registers and base == SP and draft.operands[at + 1 :]:
        draft.result.flow = Flow.RETURN


def _store_exclusive(draft: Draft) -> None:
    """It may fail, so the memory holds either value."""
    at = _address_at(draft)
    draft.use(*draft.operands[1:at])
    transfer(draft, Op.STORE, [NONE], _EXCLUSIVE_STORES[draft.name], draft.operands[at:])
    draft.forget(draft.operands[0])


def _swap(draft: Draft) -> None:
    size = 1 if draft.name == "swpb" else 4
    if "pc" in draft.operands:
        raise UnknownForm
    transfer(draft, Op.LOAD, [TEMPORARY], size, draft.operands[2:])
    transfer(draft, Op.STORE, [core(draft.operands[1])], size, draft.operands[2:])
    draft.copy(core(draft.operands[0]), TEMPORARY)


def _multiple(draft: Draft) -> None:
    operands, name = draft.operands, draft.name
    if name in ("push", "pop"):
        operands, name = ["sp!", *operands], "stmdb" if name == "push" else "ldm"
    names, loads, other_mode = listed(operands[1]), name[0] == "l", operands[-1] == "^"
    registers = [draft.target(each) if loads else draft.value(each) for each in names]
    if other_mode and DESTINATION not in registers:
        # It moves the user's sp and lr. Whether r8 to r12 are this mode's own is not known.
        draft.clobbers += [each for each in registers if loads and 8 <= each < SP]
        registers = [NONE if each >= (8 if loads else SP) else each for each in registers]
    base = block_transfer(draft, registers, operands[0], name[3:] or "ia", loads=loads)
    if DESTINATION in registers and other_mode:
        draft.result.flow = Flow.INTERRUPT_RETURN
    elif DESTINATION in registers and (base == SP or (base in _FRAME_BASES and SP in registers)):
        draft.result.flow = Flow.RETURN


def _exception_state(draft: Draft) -> None:
    """`srs` saves on the stack of the mode that it names, which the handler as a rule enters next."""
    loads = draft.name.startswith("rfe")
    registers = [DESTINATION if loads else NUMBERS["lr"], NONE]
    block_transfer(draft, registers, draft.operands[0], draft.name[3:], loads=loads)
    if loads:
        draft.result.flow, draft.result.via = Flow.INTERRUPT_RETURN, DESTINATION


def _table_branch(draft: Draft) -> None:
    name, *parts = draft.operands[0][1:-1].split(", ")
    base, ahead = (PC, draft.pc) if name == "pc" else (draft.read(name), 0)
    size = 1 if draft.name == "tbb" else 2
    _access(draft, Op.LOAD, [TEMPORARY], size, base, _offset(draft, parts)._replace(constant=ahead))
    draft.effects.append(Effect(Op.ADD, draft.target("pc"), PC, TEMPORARY, 2, draft.pc))


def _coprocessor(draft: Draft) -> None:
    """The coprocessor decides how much is moved; the first word stands for it."""
    op = Op.LOAD if draft.name[0] == "l" else Op.STORE
    transfer(draft, op, [NONE], 4, draft.operands[_address_at(draft) :])


_ORDERS = ("ia", "ib", "da", "db")
TRANSLATORS: dict[str, Callable[[Draft], None]] = {
    **dict.fromkeys(_SINGLES, _single),
    **dict.fromkeys(_EXCLUSIVE_STORES, _store_exclusive),
    **dict.fromkeys(("swp", "swpb"), _swap),
    **dict.fromkeys(("push", "pop"), _multiple),
    **{way + order: _multiple for way in ("ldm", "stm") for order in ("", *_ORDERS)},
    **{way + order: _exception_state for way in ("srs", "rfe") for order in _ORDERS},
    **dict.fromkeys(("tbb", "tbh"), _table_branch),
    **{way + form: _coprocessor for way in ("ldc", "stc") for form in ("", "l", "2", "2l")},
}
