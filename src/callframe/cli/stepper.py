"""`callframe run --step`: moves through a recording at the press of a key."""

from __future__ import annotations

import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from callframe.errors import CallframeError
from callframe.machine.model import Run
from callframe.report.run.screen import Screen
from callframe.report.run.text import ending_text, opening_text
from callframe.report.shared.terminal import printable, terminal_of

_HELP = """\
 s, space, right   run one instruction
 n                 the same, but over a call
 o                 run until this call has returned
 b, left           go back one instruction
 c                 continue to a breakpoint or the end
 r                 reverse to a breakpoint or the start
 g, G              go to the start, the end
 B                 set or clear a breakpoint: a line, FILE:LINE, a function, or nothing for here
 up, down          scroll the stack
 q                 quit

 The marked instruction is the next to run. A value that has just changed is yellow, and
 a register that a call was free to change is (lost).

 Press any key."""
_KEY = re.compile(r"\x1b[\[O][0-9;]*[A-Za-z~]|.", re.DOTALL)
_SYNONYMS = {" ": "s", "\n": "s", "C": "s", "D": "b", "H": "g", "F": "G", "A": "up", "B": "down"}
_QUIT = ("q", "\x04")
_WHOLE_SCREEN, _USUAL_SCREEN = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"


class TerminalStepper:
    def __init__(self, run: Run) -> None:
        assert run.recording is not None
        self._run = run
        self._recording = run.recording
        self._last = len(run.recording.moments) - 1
        self._moment = self._scroll = 0
        self._breakpoints: set[int] = set()
        self._typed: str | None = None
        """The breakpoint that is being entered."""
        self._message = ""
        self._helping = False

    def press(self, key: str) -> bool:
        """Returns whether to go on."""
        self._message = ""
        if self._typed is not None:
            self._type(self._typed, key)
        elif self._helping or key == "?":
            self._helping = not self._helping
        elif key in _QUIT:
            return False
        else:
            self._command(_SYNONYMS.get(key[-1], "") if len(key) > 1 or key in " \n" else key)
        return True

    def _command(self, key: str) -> None:
        depth = self._recording.depth
        here = depth(self._moment)
        journeys: dict[str, tuple[int, Callable[[int], bool]]] = {
            "s": (1, lambda moment: True),
            "n": (1, lambda moment: depth(moment) <= here),
            "o": (1, lambda moment: depth(moment) < here),
            "c": (1, lambda moment: False),
            "b": (-1, lambda moment: True),
            "r": (-1, lambda moment: False),
        }
        self._scroll = max(self._scroll + (2 if key == "up" else -2), 0) if key in ("up", "down") else 0
        if key in journeys:
            self._travel(*journeys[key])
        elif key in ("g", "G"):
            self._moment = 0 if key == "g" else self._last
        elif key == "B":
            self._typed = ""

    def _travel(self, direction: int, arrived: Callable[[int], bool]) -> None:
        while 0 <= self._moment + direction <= self._last:
            self._moment += direction
            if self._recording.moments[self._moment].instruction in self._breakpoints:
                self._message = "breakpoint"
                return
            if arrived(self._moment):
                return

    def _type(self, typed: str, key: str) -> None:
        if key == "\n":
            self._toggle(typed.strip())
        if key in ("\n", "\x1b"):
            self._typed = None
        elif key in ("\x7f", "\b"):
            self._typed = typed[:-1]
        elif key.isprintable():
            self._typed = typed + key

    def _toggle(self, place: str) -> None:
        found = self._instructions_at(place)
        if not found:
            self._message = f"the run has no code at {place or 'this point'}"
        elif found <= self._breakpoints:
            self._breakpoints -= found
            self._message = "breakpoint cleared"
        else:
            self._breakpoints |= found
            self._message = "breakpoint set"

    def _instructions_at(self, place: str) -> set[int]:
        code, here = self._recording.code, self._recording.moments[self._moment].instruction
        if not place:
            return {here} - {-1}
        parts = re.fullmatch(r"(?:(.+):)?(\d{1,9})", place)
        if parts:
            wanted: object = (os.path.basename(parts[1] or code[here].file or ""), int(parts[2]))
            places: list[object] = [(os.path.basename(each.file or ""), each.line) for each in code]
        else:
            places = [each.function for each in code]
            wanted = place if place in places else f"_{place}"
        return {
            index
            for index, each in enumerate(places)
            if each == wanted and places[index - 1 : index] != [each]
        }

    def _status(self) -> tuple[str, str]:
        if self._typed is not None:
            return f"break at (a line, a function, or Enter for here): {self._typed}_", "bold"
        if self._moment == self._last and self._message in ("", "breakpoint"):
            return ending_text(self._run), "bold" if self._run.passed else "bold red"
        since, event = self._recording.value("event", self._moment)
        said = [self._message, event * (since == self._moment), opening_text(self._run) * (self._moment == 0)]
        return printable("; ".join(filter(None, said))), "bold"

    def lines(self) -> list[str]:
        if self._helping:
            return _HELP.split("\n")
        size = os.get_terminal_size()
        terminal = terminal_of(sys.stdout)
        screen = Screen(
            self._recording, terminal._replace(width=size.columns or terminal.width), size.lines or 24
        )
        return screen.lines(self._moment, self._breakpoints, *self._status(), self._scroll)


@contextmanager
def _keyboard() -> Iterator[int]:
    """The terminal itself, since stdin may be the program's input. It is left as it was found."""
    try:
        import termios
        import tty

        descriptor = os.dup(0) if os.isatty(0) else os.open("/dev/tty", os.O_RDONLY)
    except (ImportError, OSError) as error:
        raise CallframeError(
            "--step needs a Unix terminal; --format html gives the same in a browser"
        ) from error
    usual = termios.tcgetattr(descriptor)
    try:
        tty.setcbreak(descriptor, termios.TCSANOW)
        sys.stdout.write(_WHOLE_SCREEN)
        yield descriptor
    finally:
        sys.stdout.write(_USUAL_SCREEN)
        sys.stdout.flush()
        with suppress(termios.error):
            termios.tcsetattr(descriptor, termios.TCSADRAIN, usual)
        os.close(descriptor)


def step_through(run: Run) -> None:
    stepper = TerminalStepper(run)

    def draw(*_: object) -> None:
        rows = (f"\x1b[{number}H\x1b[2K{line}" for number, line in enumerate(stepper.lines(), 1))
        sys.stdout.write("\x1b[H\x1b[J" + "".join(rows))
        sys.stdout.flush()

    with _keyboard() as descriptor:
        usual = signal.getsignal(signal.SIGWINCH)
        try:
            while True:
                draw()
                # Redrawing is safe only while nothing else is being written.
                signal.signal(signal.SIGWINCH, draw)
                typed = os.read(descriptor, 1024).decode(errors="replace").replace("\r", "\n")
                signal.signal(signal.SIGWINCH, signal.SIG_IGN)
                if not typed or not all(map(stepper.press, _KEY.findall(typed))):
                    return
        finally:
            signal.signal(signal.SIGWINCH, usual)
