"""A case, the frames and control flow that are put around its fault, and its text as a file.

In a case's text `<<right|wrong>>` marks the edit, `$` is the function's name and `^name` is an import.
A text with no edit is a look-alike. Most functions take a buffer and a count from 0 to 3.
"""

import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random

from benchmarks.kinds.targets import Target

EDIT = re.compile(r"<<(.*?)\|(.*?)>>", re.DOTALL)
PLAIN = "word $(void *buffer, word count);"
# Where the driver's buffer holds what. It starts with integers whose bit 31 is set.
DOUBLES, FLOATS, OUT = 256, 512, 768


@dataclass(frozen=True)
class Case:
    fault: str
    text: str
    declares: str = ""
    """What the header says for this case."""
    warning: str = ""
    """The rule that must warn, if the fault is no violation."""
    run: str = "PLAIN"
    """What the driver expects (see driver.c), or nothing if it cannot show the fault."""
    caller: str = ""
    """The body of a function that the driver calls instead, and that enters this one."""
    marked: bool = False
    """Whether the file promises landing pads."""

    @property
    def has_mutant(self) -> bool:
        return EDIT.search(self.text) is not None


@dataclass(frozen=True)
class Version:
    """A case as one function: `role` is mutant, twin or alike."""

    case: Case
    role: str
    number: int

    @property
    def name(self) -> str:
        return f"{self.role}{self.number:03}"

    @property
    def text(self) -> str:
        return EDIT.sub(r"\2" if self.role == "mutant" else r"\1", self.case.text)


def function(t: Target, body: str, name: str = "$", *, unwind: bool = False) -> str:
    """Only `$` is exported."""
    start, end = (t.seh(f"proc {name}"), t.seh("endproc")) if unwind else ("", "")
    export = ".globl $" if name == "$" else ""
    return (
        f".text; .p2align 4; {export}; .type {name}, @function; "
        f"{start}; {name}:; {body}; {end}; .size {name}, .-{name};"
    )


class Frame:
    """A random frame. The buffer is in `p` and the count in `n`; `kept` is a spare saved register."""

    def __init__(self, t: Target, rng: Random, room: int = 16, *, leaf: bool = False, xmm: str = "") -> None:
        self.t, self.rng = t, rng
        self.style = rng.choice(["push", "pointer", "store"])
        free = [each for each in t.saved if each != t.fp or self.style != "pointer"]
        saves = rng.sample(free, rng.randint(3, min(5, len(free))))
        self.kept, self.p, self.n = saves[:3]
        if leaf and not t.riscv and t.arguments and rng.random() < 0.5:
            (self.p, self.n), saves = t.arguments[:2], saves[:1]
        saves = ["ra"] * (t.riscv and not leaf) + [t.fp] * (self.style == "pointer") + saves
        self.local = 0 if leaf else t.shadow + (48 if t.word == 4 or t.shadow else 32)
        self.room = room + 16 * rng.randrange(3)
        needed = self.local + self.room + 16 * bool(xmm) + len(saves) * t.word + t.return_size
        self.size = -(-needed // 16) * 16 - t.return_size
        self.lowest_save = self.size - len(saves) * t.word
        self.enter, self.leave = (
            self._stored(saves) if t.riscv or self.style == "store" else self._pushed(saves)
        )
        if xmm:
            offset = self.local + self.room
            self.enter += f"; movaps [rsp+{offset}], {xmm}; .seh_savexmm {xmm}, {offset}"
            self.leave = f"movaps {xmm}, [rsp+{offset}]; {self.leave}"
        self.enter += f"; {t.seh('endprologue')}"
        for index, register in enumerate((self.p, self.n)):
            if not t.arguments:
                self.enter += f"; mov {register}, [esp+{self.size + 4 + 4 * index}]"
            elif register != t.arguments[index]:
                self.enter += f"; {t.move(register, t.arguments[index])}"

    def _stored(self, saves: list[str]) -> tuple[str, str]:
        t = self.t
        enter, leave = [t.add(t.sp, -self.size), t.seh(f"stackalloc {self.size}")], []
        for index, register in enumerate(saves):
            offset = self.size - (index + 1) * t.word
            enter += [t.store(register, t.at(t.sp, offset)), t.seh(f"savereg {register}, {offset}")]
            leave.append(t.load(register, t.at(t.sp, offset)))
        if self.style == "pointer":
            enter.append(t.offset(t.fp, t.sp, self.size))
        return "; ".join(enter), "; ".join([*leave, t.add(t.sp, self.size)])

    def _pushed(self, saves: list[str]) -> tuple[str, str]:
        t = self.t
        enter = [f"push {each}; {t.seh(f'pushreg {each}')}" for each in saves]
        enter.append(f"sub {t.sp}, {self.lowest_save}; {t.seh(f'stackalloc {self.lowest_save}')}")
        release = t.add(t.sp, self.lowest_save)
        if self.style == "pointer" and t.shadow:
            enter.append("mov rbp, rsp; .seh_setframe rbp, 0")
        elif self.style == "pointer":
            enter.insert(1, t.move(t.fp, t.sp))
            release = t.offset(t.sp, t.fp, t.word - len(saves) * t.word)
        return "; ".join(enter), "; ".join([release, *(f"pop {each}" for each in reversed(saves))])

    def slot(self, offset: int = 0) -> str:
        t = self.t
        if self.style == "pointer" and not t.shadow:
            return t.at(t.fp, self.local + offset - self.size + t.return_size)
        return t.at(t.sp, self.local + offset)

    def data(self, offset: int = 0) -> str:
        return self.t.at(self.p, offset)

    def if_data(self, label: str) -> str:
        """A branch that depends on the buffer alone, and that the driver's data takes."""
        return f"{self.t.load(self.kept, self.data(16))}; {self.t.unless_zero(self.kept, label)}"

    def around(
        self, body: str, before: str = "", after: str = "", result: str | None = None, ret: str = "ret"
    ) -> str:
        """The function, with `body` in a line, a loop, a branch or a cold block, or behind an early exit."""
        t, n = self.t, self.n
        result = t.load(t.result, self.data()) if result is None else result
        end = f"{result}; {self.leave}; {ret}"
        loop = (
            f"{t.if_zero(n, '.L$_done')}; .L$_loop:; {body}; {t.add(n, -1)}; {t.unless_zero(n, '.L$_loop')}"
        )
        shapes = [
            f"{before}; {body}; {after}; {end}",
            f"{before}; {loop}; .L$_done:; {after}; {end}",
            f"{before}; {t.if_zero(n, '.L$_done')}; {body}; .L$_done:; {after}; {end}",
            (
                f"{before}; {t.unless_zero(n, '.L$_cold')}; .L$_back:; "
                f"{after}; {end}; .L$_cold:; {body}; {t.jump('.L$_back')}"
            ),
            f"{t.if_zero(n, '.L$_none')}; {before}; {body}; {after}; {end}; .L$_none:; {end}",
        ]
        return function(t, f"{self.enter}; {self.rng.choice(shapes)}", unwind=True)


def compiled(t: Target, source: str, flags: str) -> str:
    """GCC's assembly for C that defines `subject`, as the text of a case."""
    options = (
        f"{flags} -S -fPIC -fno-asynchronous-unwind-tables -w -xc - -o - {'' if t.riscv else '-masm=intel'}"
    )
    command = f"{t.gcc} {options}".split()
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    dropped = re.compile(r"#|\.(file|ident|option|attribute|intel_syntax)|.*GNU-stack")
    lines = [" ".join(line.split()) for line in text.splitlines() if not dropped.match(line.strip())]
    text = re.sub(r"\.L(\w+)", r".L$_\1", "; ".join(lines)).replace("subject", "$")
    return re.sub(r"(\w+)@(PLT|plt)", r"^\1", text) + ";"


def assembly(
    t: Target, functions: Iterable[tuple[str, str]], *, marked: bool = False, run: bool = False
) -> str:
    """A file of (name, text). For a run it is ELF under any ABI, and imports come from the driver."""
    coff = t.windows and not run
    prefix = "_" * (coff and t.word == 4)
    lines = [] if t.riscv else [".intel_syntax noprefix"]
    for name, text in functions:
        text = text.replace("$", prefix + name).replace("^", "run_" if run else prefix)
        for line in filter(None, map(str.strip, text.split(";"))):
            if line.startswith(".size" if coff else ".seh_"):
                continue
            if coff and (typed := re.match(r"\.type (\w+)", line)):
                line = f".def {typed[1]}; .scl {2 if typed[1] == prefix + name else 3}; .type 32; .endef"
            lines.append(line if line.endswith(":") else f"    {line}")
    if marked:
        feature = f"{0xC0000000 if t.riscv else 0xC0000002:#x}, 4, 1{', 0' * (t.word == 8)}"
        lines += ['.section .note.gnu.property, "a", @note', f".balign {t.word}"]
        lines.append(f".long 4, {8 + t.word}, 5, 0x554e47, {feature}")
    if not coff:
        lines.append('.section .note.GNU-stack, "", @progbits')
    return "\n".join(lines) + "\n"
