"""The unwind codes of Windows on ARM64. Each undoes one instruction of a prolog, or does one of an epilog."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from callframe.errors import CallframeError
from callframe.unwind.memory import Cursor, corrupt
from callframe.unwind.model import RETURN_ADDRESS, Location, Row

_FP, _LR = 29, 30
_SYSTEM_FRAMES = range(0xE8, 0xEC)
_LARGEST_STEP, _LARGEST_RECORD_STEP = 4080, 512


class Code(NamedTuple):
    """`step` reloads `count` registers from sp + `offset`, and then adds `amount` to sp."""

    action: Literal["step", "frame", "sign", "next", "end", "chain", "remark", "system", "scalable"]
    amount: int = 0
    """For `frame`, how far above sp the frame pointer is."""
    bank: str = "x"
    registers: tuple[int, ...] = ()
    offset: int = 0
    width: int = 8

    @property
    def is_instruction(self) -> bool:
        return self.action not in ("end", "chain", "remark", "system")


_NOP = Code("step")


def _save(bank: str, registers: tuple[int, ...], offset: int, width: int = 8) -> Code:
    """A negative offset is that of a store which lowers sp."""
    if max(registers) > (_LR if bank == "x" else 31):
        raise corrupt("an unwind code saves a register that does not exist")
    return Code("step", max(-offset, 0), bank, registers, max(offset, 0), width)


def _two_bytes(word: int) -> Code:
    first = word >> 8
    if first < 0xC8:
        return Code("step", 16 * (word & 0x7FF))
    if first in (0xD4, 0xD5, 0xDE):
        bank, number = ("v", 8 + (word >> 5 & 7)) if first == 0xDE else ("x", 19 + (word >> 5 & 15))
        return _save(bank, (number,), -8 * (word & 31) - 8)
    if first == 0xDF:
        return Code("scalable")
    above = 8 * (word & 63)
    if first < 0xD4:
        number = 19 + (word >> 6 & 15)
        registers = (number,) if first >= 0xD0 else (number, number + 1)
        return _save("x", registers, -above - 8 if 0xCC <= first < 0xD0 else above)
    number = word >> 6 & 7
    if first < 0xD8:
        return _save("x", (19 + 2 * number, _LR), above)
    registers = (8 + number,) if first >= 0xDC else (8 + number, 9 + number)
    return _save("v", registers, -above - 8 if first in (0xDA, 0xDB) else above)


def _any_register(operands: bytes) -> Code:
    number, is_pair, lowers = operands[0] & 31, operands[0] >> 6 & 1, operands[0] >> 5 & 1
    kind, slots = divmod(operands[1], 64)
    if kind == 3:
        return Code("scalable")
    offset = -16 * (slots + 1) if lowers else slots * (16 if is_pair or kind == 2 else 8)
    registers = (number, number + 1) if is_pair else (number,)
    return _save("v" if kind else "x", registers, offset, 16 if kind == 2 else 8)


_WITHOUT_OPERANDS = {
    0xE1: Code("frame"),
    0xE3: _NOP,
    0xE4: Code("end"),
    0xE5: Code("chain"),
    0xE6: Code("next"),
    **dict.fromkeys(_SYSTEM_FRAMES, Code("system")),
    0xEC: Code("remark"),
    0xFC: Code("sign"),
}


def _read_code(cursor: Cursor) -> Code:
    first = cursor.byte()
    if first < 0x20:
        return Code("step", 16 * first)
    if first < 0x40:
        return _save("x", (19, 20), -8 * (first & 31))
    if first < 0xC0:
        return _save("x", (_FP, _LR), 8 * (first & 63) if first < 0x80 else -8 * (first & 63) - 8)
    if first < 0xE0:
        return _two_bytes(first << 8 | cursor.byte())
    if first == 0xE0:
        return Code("step", 16 * int.from_bytes(cursor.take(3), "big"))
    if first == 0xE2:
        return Code("frame", 8 * cursor.byte())
    if first == 0xE7:
        return _any_register(cursor.take(2))
    if first not in _WITHOUT_OPERANDS:
        raise corrupt(f"unwind information holds the unknown code {first:#x}")
    return _WITHOUT_OPERANDS[first]


def _following_pair(pair: Code) -> Code:
    if len(pair.registers) != 2:
        raise corrupt("an unwind code saves the next pair, but follows none")
    bank, number = pair.bank, pair.registers[0] + 2
    if (bank, number) == ("x", _FP):
        bank, number = "v", 8
    return _save(bank, (number, number + 1), pair.offset + 2 * pair.width, pair.width)


def read_codes(cursor: Cursor) -> list[Code]:
    """Up to the `end`, which is left out."""
    codes = []
    while cursor.more and (code := _read_code(cursor)).action != "end":
        codes.append(code)
    for index in reversed(range(len(codes))):
        if codes[index].action == "next":
            codes[index] = _following_pair(codes[index + 1] if index + 1 < len(codes) else _NOP)
    return codes


def _allocations(size: int) -> Iterator[Code]:
    if size > _LARGEST_STEP:
        yield Code("step", _LARGEST_STEP)
        size -= _LARGEST_STEP
    if size:
        yield Code("step", size)


def _packed_saves(integers: int, reals: int, with_link: bool, size: int) -> Iterator[Code]:
    """In the order of the prolog. The first one lowers sp by `size`."""
    numbers = [*range(19, 19 + integers), *([_LR] if with_link else [])]
    offset = 0
    for bank, registers in (("x", numbers), ("v", list(range(8, 8 + reals)))):
        for index in range(0, len(registers), 2):
            group = tuple(registers[index : index + 2])
            if group == (19, _LR):  # no code stores this pair and lowers sp too
                yield Code("step", size)
                yield _save(bank, group, 0)
            else:
                yield _save(bank, group, offset or -size)
            offset += 8 * len(group)


def packed_codes(word: int) -> tuple[list[Code], list[Code]]:
    """Those of the prolog and of the epilog that a packed entry stands for."""
    reals, integers, homes, chain = word >> 13 & 7, word >> 16 & 15, word >> 20 & 1, word >> 21 & 3
    reals += reals > 0
    saves_size = (8 * (integers + (chain == 1) + reals + 8 * homes) + 15) & -16
    locals_size = 16 * (word >> 23) - saves_size
    if integers > 10 or locals_size < (16 if chain >= 2 else 0):
        raise corrupt("a packed unwind entry saves more than its frame holds")
    saves = list(_packed_saves(integers, reals, chain == 1, saves_size))
    homing = [_NOP] * 4 * homes
    if homes and not saves:
        saves, homing = [Code("step", saves_size)], homing[1:]
    rest = list(_allocations(locals_size))
    if chain >= 2:
        is_small = locals_size <= _LARGEST_RECORD_STEP
        rest = [_save("x", (_FP, _LR), -locals_size)] if is_small else [*rest, _save("x", (_FP, _LR), 0)]
    first = [Code("sign")] * (chain == 2) + saves
    return [*first, *homing, *rest, *[Code("frame")] * (chain >= 2)][::-1], [*first, *rest][::-1]


def row_of(address: int, codes: Iterable[Code]) -> Row:
    """What an unwinder concludes that runs these codes."""
    base, height = "sp", 0
    slots: dict[str, tuple[str, int]] = {}
    signed = False
    for code in codes:
        if code.action == "scalable":
            return Row(address, Location("opaque"), {RETURN_ADDRESS: Location("opaque")}, signed=None)
        if code.action == "frame":
            if "x29" in slots:
                raise CallframeError("its unwind codes take sp from the caller's frame pointer")
            base, height = "x29", -code.amount
        elif code.action == "step":
            for index, number in enumerate(code.registers):
                name = RETURN_ADDRESS if (code.bank, number) == ("x", _LR) else f"{code.bank}{number}"
                slots[name] = base, height + code.offset + index * code.width
            height += code.amount
        signed |= code.action == "sign"
    saved = {
        name: Location("at", None, offset - height) if register == base else Location("at", register, offset)
        for name, (register, offset) in slots.items()
    }
    saved.setdefault(RETURN_ADDRESS, Location("value", "x30"))
    return Row(address, Location("value", base, height), saved, signed=signed)


def own_instructions(codes: Sequence[Code]) -> list[int]:
    """The indexes of the codes that stand for instructions of this entry, and not of its parent."""
    own = []
    for index, code in enumerate(codes):
        if code.action == "chain":
            break
        if code.is_instruction:
            own.append(index)
    return own
