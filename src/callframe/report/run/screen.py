"""One moment of a recording as a screenful of text, for the stepper."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence, Set
from itertools import islice, zip_longest

from callframe.machine.recording import Listed, RecordedCall, Recording, SlotValue
from callframe.report.run.text import console_text
from callframe.report.shared.terminal import Terminal, cells, printable
from callframe.wording import counted

Line = list[tuple[str, str]]
"""Pieces of text, each with its style."""

KEYS = "s step  n over  o out  b back  c continue  r reverse  B break  ? help  q quit"
_KIND_STYLES = {"return-address": "red", "saved-register": "yellow", "local": "green", "padding": "dim"}
_OUTPUT_LINES = 2


class Screen:
    def __init__(self, recording: Recording, terminal: Terminal, height: int) -> None:
        self._recording = recording
        self._terminal = terminal
        self._height = height
        self._rule, self._bar, self._arrow = ("\u2500", "\u2502", "\u25b6") if terminal.unicode else "-|>"

    def lines(
        self, moment: int, breakpoints: Set[int], status: str, style: str, scroll: int = 0
    ) -> list[str]:
        """`breakpoints` are indexes of instructions. `scroll` moves the stack up by so many rows."""
        recording, width = self._recording, self._terminal.width
        now = recording.moments[moment]
        last = recording.start + len(recording.moments) - 1
        position = f" step {recording.start + moment:,} of {last:,}   depth {recording.depth(moment):,}"
        position += f"   {counted(max(recording.top - now.sp, 0), 'byte')} of stack"
        below: list[Line] = [self._heading("registers", width), *self._registers(moment)]
        if "output" in recording.histories:
            printed = (
                console_text(recording.output(moment)[-2000:]).expandtabs().splitlines()[-_OUTPUT_LINES:]
            )
            below += [self._heading("output", width), *([(line, "")] for line in printed)]
            below += [[]] * (_OUTPUT_LINES - len(printed))
        said = self._terminal.wrap(status)[:3]
        below += [*([(line, style)] for line in said), [(KEYS, "dim")]]
        room = max(self._height - len(below) - 1, 4)
        left = max(width - 46, width // 2) if width < 110 else width - max(54, width * 2 // 5)
        code = list(self._code(moment, breakpoints, room, left))
        stack = self._stack(moment, room, width - left - 1, scroll)
        blank: Line = []
        middle = [
            self._fitted(one, left)
            + self._terminal.paint(self._bar, "dim")
            + self._fitted(other, width - left - 1)
            for one, other in islice(zip_longest(code + [blank] * room, stack, fillvalue=blank), room)
        ]
        screen = [self._fitted([(position.ljust(width), "reverse")], width), *middle]
        return [*screen, *(self._fitted(line, width) for line in below)][-self._height :]

    def _fitted(self, line: Line, width: int) -> str:
        text = ""
        for piece, style in line:
            piece = piece[:width]
            while cells(piece) > width:
                piece = piece[:-1]
            text += self._terminal.paint(piece, style)
            width -= cells(piece)
        return text + " " * width

    def _heading(self, title: str, width: int, remark: str = "") -> Line:
        tail = f" {remark} " if remark and cells(title + remark) + 6 <= width else ""
        rule = self._rule * max(width - cells(title + tail) - 3, 0)
        return [(f"{self._rule} ", "dim"), (title, "bold"), (f" {rule}{tail}", "dim")]

    def _code(self, moment: int, breakpoints: Set[int], room: int, width: int) -> Iterator[Line]:
        recording = self._recording
        index = recording.moments[moment].instruction
        ended = index < 0
        index = recording.moments[moment - 1].instruction if ended else index
        here = recording.code[index]
        source = recording.sources.get(here.file or "")
        listed = source is None or here.file in recording.compiled
        if source is not None:
            marked = {
                recording.code[each].line for each in breakpoints if recording.code[each].file == here.file
            }
            share = room // 2 if listed else room
            yield self._heading(printable(os.path.basename(here.file or "")), width)
            for at in _window(len(source), (here.line or 1) - 1, share - 1):
                yield self._code_line(
                    str(at + 1), source[at], at + 1 == here.line and not ended, at + 1 in marked
                )
            room -= min(share, len(source) + 1)
        if listed:
            own: list[tuple[int, Listed]] = [
                pair for pair in enumerate(recording.code) if pair[1].function == here.function
            ]
            yield self._heading(printable(here.function), width)
            for at in _window(len(own), index - own[0][0], room - 1):
                number, each = own[at]
                yield self._code_line(
                    f"{each.address:x}", each.text, number == index and not ended, number in breakpoints
                )

    def _code_line(self, number: str, text: str, current: bool, marked: bool) -> Line:
        lead = [
            ("*" if marked else " ", "bold red"),
            (self._arrow if current else " ", "bold"),
            (f"{number:>4} ", "dim"),
        ]
        return [*lead, (printable(text), "reverse" if current else "")]

    def _stack(self, moment: int, room: int, width: int, scroll: int) -> list[Line]:
        recording = self._recording
        sp, pointer = recording.moments[moment].sp, recording.value(recording.frame_pointer, moment)[1]
        pointers = {recording.frame_pointer: int(pointer, 0), recording.stack_pointer: sp}
        lines: list[Line] = []
        floor, hidden = sp, recording.depth(moment)
        for call, slots in recording.frames(moment):
            lines[:0] = [
                self._frame_heading(call, floor, width),
                *(_cell(each, pointers, width) for each in slots),
            ]
            floor, hidden = call.cfa, hidden - 1
            if len(lines) > room + scroll:
                break
        end = max(len(lines) - scroll, min(room, len(lines)))
        if end > room or hidden:
            return [[(" ... more above: up and down scroll", "dim")], *lines[end - room + 1 : end]]
        return lines[:end]

    def _frame_heading(self, call: RecordedCall, floor: int, width: int) -> Line:
        size = counted(call.cfa - floor, "byte") if call.cfa > floor else "no frame"
        return self._heading(printable(call.title), width, f"tail call, {size}" if call.replaces else size)

    def _registers(self, moment: int) -> Iterator[Line]:
        recording = self._recording
        lost = recording.value("lost", moment)[1].split()
        names = recording.used
        widest = max((len(text) for name in names for text in recording.histories[name][1][:500]), default=1)
        column = min(widest, 18) + 7
        across = max(self._terminal.width // column, 1)
        for start in range(0, len(names), across):
            line: Line = []
            for name in names[start : start + across]:
                since, text = recording.value(name, moment)
                text = "(lost)" if name in lost else printable(text)[: column - 7]
                style = "dim" if name in lost else "bold yellow" if since == moment > 0 else ""
                line += [
                    (f"{name:>5} ", "bold cyan" if name in recording.preserved else "cyan"),
                    (f"{text:{column - 6}}", style),
                ]
            yield line


def _window(length: int, focus: int, room: int) -> Sequence[int]:
    start = max(min(focus - room // 2, length - room), 0)
    return range(start, min(start + room, length))


def _cell(cell: SlotValue, pointers: dict[str, int], width: int) -> Line:
    row = cell.row
    here = ",".join(name for name, address in pointers.items() if 0 <= address - cell.address < row.size)
    label = printable(row.label) or counted(row.size, "byte")
    address = f"{cell.address:x}" if width >= 50 else f"{cell.address % 0x10000:04x}"
    return [
        (f"{here[-3:].lstrip(','):>3}{'>' if here else ' '}", "bold cyan"),
        (f"{address} ", "dim"),
        (f"{label[:17]:{14 if width < 50 else 17}} ", _KIND_STYLES.get(row.kind, "magenta")),
        (printable(cell.text), "bold yellow" if cell.fresh else ""),
    ]
