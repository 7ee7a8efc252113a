"""The second pass of a recording."""

from __future__ import annotations

import codecs
from collections import defaultdict
from collections.abc import Mapping

import unicorn

from callframe.load.value_types import ValueType
from callframe.machine.guest.calls import Observer
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.processor import is_marker
from callframe.machine.guest.state import Guest
from callframe.machine.guest.values import guessed_real, quoted, word_text
from callframe.machine.observe import typed_text
from callframe.machine.recording import History, SlotRow

_SHOWN_BYTES = 32
"""Of a long slot."""
_GRAIN = 8


class ValuePass(Observer):
    """Writes the history of every register and slot."""

    def __init__(
        self,
        guest: Guest,
        registers: list[str],
        cells: dict[str, tuple[int, SlotRow]],
        types: Mapping[int, ValueType],
    ) -> None:
        self._guest = guest
        self._registers = registers
        self._cells = cells
        self._types = types
        self._near: dict[int, list[str]] = defaultdict(list)
        for key, (address, row) in cells.items():
            for grain in _grains(address, _shown(row)):
                self._near[grain].append(key)
        self.histories: dict[str, History] = defaultdict(lambda: ([], []))
        self._moment = self._stale = 0
        self._printed = dict.fromkeys(guest.console.output, 0)
        self._before = b""
        self._decoders = {
            stream: codecs.getincrementaldecoder("utf-8")("replace") for stream in self._printed
        }
        self._dirty = {key for key, (address, _) in cells.items() if address >= guest.cpu.sp}
        guest.observer = self
        guest.memory.on_write = self._stored
        guest.cpu.uc.hook_add(
            unicorn.UC_HOOK_MEM_WRITE, lambda uc, kind, at, size, *_: self._stored(at, size)
        )

    def _stored(self, address: int, size: int) -> None:
        grains = _grains(address, size)
        for grain in (
            grains if len(grains) < len(self._near) else [each for each in self._near if each in grains]
        ):
            for key in self._near.get(grain, ()):
                start, row = self._cells[key]
                if start < address + size and address < start + row.size:
                    self._dirty.add(key)

    def _note(self, key: str, text: str) -> None:
        self.histories[key][0].append(self._moment)
        self.histories[key][1].append(text)

    def stepping(self, instruction: Decoded | None) -> None:
        guest, cpu = self._guest, self._guest.cpu
        now = cpu.snapshot()
        for name in self._registers:
            if now[cpu.spans[name]] != self._before[cpu.spans[name]]:
                self._note(name, self._register_text(name, cpu.value_in(now, name)))
        for key in sorted(self._dirty):
            self._note(key, self._cell_text(*self._cells[key]))
        if guest.calls.stale != self._stale:
            self._note(
                "lost", " ".join(each for each in cpu.names(guest.calls.stale) if each in self._registers)
            )
        self._note_output()
        self._before, self._stale, self._dirty = now, guest.calls.stale, set()
        self._moment += 1

    def last_words(self) -> None:
        """What the instruction that fails prints, as a failed `assert` does, goes with the last moment."""
        self._moment = max(self._moment - 1, 0)
        self._note_output()

    def _note_output(self) -> None:
        for stream, output in self._guest.console.output.items():
            if printed := output[self._printed[stream] :]:
                self._note("output", self._decoders[stream].decode(printed))
                self._note("stream", str(stream))
                self._printed[stream] += len(printed)

    def _register_text(self, name: str, bits: int) -> str:
        if name == self._guest.abi.stack_pointer:
            return f"{bits:#x}"
        if name in self._guest.cpu.floats:
            return self._real_text(bits)
        return self._code_text(bits) if name == self._guest.abi.link_register else self._word_text(bits)

    def _real_text(self, bits: int) -> str:
        bits %= 1 << 64
        return f"{bits:#x}" if is_marker(bits) else repr(guessed_real(bits))

    def _word_text(self, bits: int, size: int | None = None) -> str:
        return word_text(self._guest, bits, size or self._guest.abi.word)

    def _code_text(self, pointer: int) -> str:
        guest, address = self._guest, self._guest.cpu.code_address(pointer)
        signed = ", signed" * bool((pointer ^ address) & ~guest.cpu.model.mode_bits)
        if address == guest.calls.frames[0].return_address:
            return f"(the caller{signed})"
        if not guest.image.is_code(address - 1):
            return self._word_text(pointer)
        place = guest.image.line_at(address)
        name = guest.functions.around(address - 1)
        return (f"{name}, line {place.line}" if place else guest.image.name_of(address)) + signed

    def _cell_text(self, address: int, row: SlotRow) -> str:
        data = self._guest.memory.peek(address, _shown(row))
        if row.type:
            return typed_text.typed_text(self._guest, self._types[row.type], data)
        bits, more = int.from_bytes(data, "little"), "..." * (row.size > len(data))
        if row.style == "text":
            text, ended, _ = data.partition(b"\0")
            return quoted(text) + ("" if ended else more)
        if row.style == "code":
            return self._code_text(bits)
        parts = [int.from_bytes(data[at : at + row.unit], "little") for at in range(0, len(data), row.unit)]
        texts = (
            self._real_text(each) if row.style == "real" else self._word_text(each, row.unit)
            for each in parts
        )
        return " ".join([*texts, more]).strip()


def _shown(row: SlotRow) -> int:
    return min(row.size, typed_text.SHOWN_BYTES if row.type else _SHOWN_BYTES)


def _grains(address: int, size: int) -> range:
    return range(address // _GRAIN, (address + size - 1) // _GRAIN + 1)
