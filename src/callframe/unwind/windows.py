"""Windows x64 function tables (.pdata) and their unwind codes (.xdata)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from struct import Struct
from typing import Literal, NamedTuple

from callframe.errors import CallframeError
from callframe.unwind.handlers import Handlers, read_handlers
from callframe.unwind.memory import Cursor, FileMemory, corrupt
from callframe.unwind.model import RETURN_ADDRESS, LandingPad, Location, Row

_RUNTIME_FUNCTION = Struct("<III")
_PUSH_NONVOL, _ALLOC_LARGE, _ALLOC_SMALL, _SET_FPREG, _SAVE_NONVOL, _SAVE_NONVOL_FAR, _EPILOG = range(7)
_SAVE_XMM128, _SAVE_XMM128_FAR, _PUSH_MACHFRAME = 8, 9, 10
_HAS_HANDLER, _CHAINED = 0x3, 0x4
_STACK_POINTER, _FIRST_VECTOR = 4, 16
_LONGEST_CHAIN = 32


class _Code(NamedTuple):
    """One step of a prolog, which has run once the pc is `offset` bytes into the function."""

    offset: int
    action: Literal["push", "allocate", "frame", "save", "machine frame"]
    register: str = ""
    amount: int = 0


class _Info(NamedTuple):
    """An UNWIND_INFO, with the start of the code that it describes and its codes in the order they run."""

    start: int
    prolog_size: int
    codes: list[_Code]
    handler_data: Cursor | None


def _read_code(slots: Cursor, version: int, frame: int, registers: Sequence[str]) -> _Code | None:
    offset, packed = slots.take(2)
    operation, operand = packed & 0xF, packed >> 4
    if operation == _PUSH_NONVOL:
        return _Code(offset, "push", registers[operand])
    if operation == _ALLOC_SMALL:
        return _Code(offset, "allocate", amount=8 * operand + 8)
    if operation == _ALLOC_LARGE:
        return _Code(offset, "allocate", amount=slots.unsigned(4) if operand else 8 * slots.unsigned(2))
    if operation == _SET_FPREG:
        return _Code(offset, "frame", registers[frame & 0xF], frame & 0xF0)
    if operation in (_SAVE_NONVOL, _SAVE_NONVOL_FAR):
        amount = 8 * slots.unsigned(2) if operation == _SAVE_NONVOL else slots.unsigned(4)
        return _Code(offset, "save", registers[operand], amount)
    if operation in (_SAVE_XMM128, _SAVE_XMM128_FAR):
        amount = 16 * slots.unsigned(2) if operation == _SAVE_XMM128 else slots.unsigned(4)
        return _Code(offset, "save", registers[_FIRST_VECTOR + operand], amount)
    if operation == _PUSH_MACHFRAME:
        return _Code(offset, "machine frame", amount=8 if operand else 0)
    if operation == _EPILOG and version == 2:
        return None
    raise corrupt(f"unwind information holds the unknown code {operation}")


def _row(address: int, chain: Sequence[Sequence[_Code]], sp: str) -> Row:
    """The state once these codes have run."""
    depth = 8
    cfa, frame_depth = None, None
    saved = {RETURN_ADDRESS: Location("at", None, -8)}
    for codes in chain:
        for code in codes:
            if code.action == "push":
                depth += 8
                saved.setdefault(code.register, Location("at", None, -depth))
            elif code.action == "allocate":
                depth += code.amount
            elif code.action == "frame":
                cfa, frame_depth = Location("value", code.register, depth - code.amount), depth
            elif code.action == "machine frame":
                depth += code.amount
                saved[sp] = Location("at", None, 16)
        # Saves count from the base of the fixed allocation, wherever in the prolog they stand.
        for code in codes:
            if code.action == "save":
                saved.setdefault(code.register, Location("at", None, code.amount - (frame_depth or depth)))
    return Row(address, cfa or Location("value", sp, depth), saved)


@dataclass(eq=False)
class RuntimeFunction:
    """One with corrupt information still says where code is; `rows` reports the fault."""

    start: int
    end: int
    _info: int
    _memory: FileMemory
    _image_base: int
    _registers: Sequence[str]
    format: Literal["windows"] = "windows"
    holds: Literal["outside-epilogues"] = "outside-epilogues"
    _whole: RuntimeFunction | None = None
    """The entry whose range goes on here, behind one that lies inside it."""

    @cached_property
    def _chain(self) -> list[_Info]:
        """This entry's information first, that of the function's primary entry last."""
        if self._whole:
            return [_Info(self.start, 0, [], None), *self._whole._chain]
        chain: list[_Info] = []
        start, info = self.start, self._info
        for _ in range(_LONGEST_CHAIN):
            cursor = self._memory.cursor(self._image_base + (info & ~1), "unwind information")
            if info & 1:  # it points straight at another RUNTIME_FUNCTION
                chain.append(_Info(start, 0, [], None))
            else:
                packed, prolog_size, count, frame = cursor.take(4)
                version, flags = packed & 7, packed >> 3
                if version not in (1, 2):
                    raise CallframeError(f"unwind information of version {version} is not supported")
                slots = cursor.part(2 * count)
                codes = []
                while slots.more:
                    if code := _read_code(slots, version, frame, self._registers):
                        codes.append(code._replace(offset=min(code.offset, prolog_size)))
                cursor.position += 2 * (count & 1)
                handler_data = cursor if flags & _HAS_HANDLER and not flags & _CHAINED else None
                chain.append(_Info(start, prolog_size, codes[::-1], handler_data))
                if not flags & _CHAINED:
                    return chain
            begin, _, info = cursor.record(_RUNTIME_FUNCTION)
            start = self._image_base + begin
        raise corrupt("a chain of unwind information has no end")

    @cached_property
    def _readable_chain(self) -> list[_Info]:
        try:
            return self._chain
        except CallframeError:
            return [_Info(self.start, 0, [], None)]

    @property
    def parent(self) -> int | None:
        chain = self._readable_chain
        return chain[-1].start if len(chain) > 1 else None

    @property
    def prologue_end(self) -> int:
        return self.start + self._readable_chain[0].prolog_size

    @property
    def system_frame(self) -> bool:
        return any(code.action == "machine frame" for info in self._readable_chain for code in info.codes)

    def rows(self) -> Sequence[Row]:
        own, *parents = self._chain
        inherited = [info.codes for info in reversed(parents)]
        sp = self._registers[_STACK_POINTER]
        return [
            _row(self.start + offset, [*inherited, [code for code in own.codes if code.offset <= offset]], sp)
            for offset in sorted({0, *(code.offset for code in own.codes)})
            if self.start + offset < self.end
        ]

    @cached_property
    def _handlers(self) -> Handlers:
        primary = self._readable_chain[-1]
        if primary.handler_data is None:
            return Handlers()
        return read_handlers(
            primary.handler_data.rest(), primary.start, self.end, self._memory, self._image_base
        )

    def landing_pads(self) -> Sequence[LandingPad]:
        return [pad for pad in self._handlers.pads if pad.start < self.end and self.start < pad.end]

    def funclets(self) -> Sequence[int]:
        return sorted(set(self._handlers.funclets) - {self.start})


def _side_by_side(entries: Iterable[RuntimeFunction]) -> Iterator[RuntimeFunction]:
    """LLVM lays the entry of `.seh_startchained` inside its parent's range, which is cut around it here."""
    enclosing: list[RuntimeFunction] = []
    reached = 0
    for entry in (*sorted(entries, key=lambda each: (each.start, -each.end)), None):
        while enclosing:
            outer = enclosing[-1]
            stop = min(outer.end, entry.start) if entry else outer.end
            if (reached, stop) == (outer.start, outer.end):
                yield outer
            elif reached < stop:
                yield replace(outer, start=reached, end=stop, _whole=outer if reached > outer.start else None)
            reached = max(reached, stop)
            if stop < outer.end:
                break
            enclosing.pop()
        if entry:
            enclosing.append(entry)
            reached = entry.start


def read_function_table(
    table: Cursor, memory: FileMemory, image_base: int, registers: Sequence[str]
) -> list[RuntimeFunction]:
    count = (table.end - table.position) // _RUNTIME_FUNCTION.size
    entries = (
        RuntimeFunction(image_base + begin, image_base + end, info, memory, image_base, registers)
        for begin, end, info in table.records(_RUNTIME_FUNCTION, count)
        if begin < end and memory.is_code(image_base + begin)
    )
    return list(_side_by_side(entries))
