"""Names and the file around a function, as NASM spells them."""

import re
from collections.abc import Sequence

from callframe.arch.x86.emit import nasm_unwind
from callframe.arch.x86.emit.gas import RESERVED, Intel
from callframe.emitter.assembler import usage
from callframe.emitter.model import Place
from callframe.emitter.steps import COMMENT_COLUMN, Cfi, Emitted, FrameCode, Line, Seh, Step

_NASM_RESERVED = re.compile(
    r"abs|rel|seg|wrt|strict|nosplit|times|equ|to|long|dup|d[bwdqtoyz]|res[bwdqtoyz]|lock|rep|wait"
    r"|global|extern|common|static|section|segment|default|bits|cpu|float|align|absolute",
    re.IGNORECASE,
)


class Nasm(Intel):
    comment = ";"
    plt_suffix = " wrt ..plt"
    size_suffix = ""

    def symbol(self, name: str) -> str:
        return f"${name}" if RESERVED.fullmatch(name) or _NASM_RESERVED.fullmatch(name) else name

    def label(self, name: str) -> str:
        return f".{name}"

    def file(self, code: FrameCode, places: Sequence[Place]) -> tuple[list[Line], list[Line]]:
        request, abi, is_coff = self.request, self.abi, self.abi.system == "windows"
        name = self.symbol(request.symbol)
        callees = [callee.symbol for callee in (*request.calls, request.tail_call) if callee]
        if code.probe and code.probe != "inline":
            callees.append(code.probe)
        externs = [callee for callee in dict.fromkeys(callees) if callee != request.symbol]
        directives: list[tuple[str, Cfi | Seh]] = []
        before: list[Line] = [
            f"{f'{place.symbol} equ {place.offset}':{COMMENT_COLUMN - 1}} ; {usage(place)}"
            for place in places
        ]
        before += [
            *([""] if before else []),
            Emitted("bits", str(abi.word * 8)),
            *([Emitted("default", "rel")] if abi.word == 8 else []),
            *(Emitted("extern", self.symbol(each)) for each in externs),
            Emitted("section", ".text"),
            Emitted("global", name if is_coff else f"{name}:function ({name}.end - {name})"),
            f"{name}:",
            *_lines(code.prologue, directives),
        ]
        after: list[Line] = [".exit:", *_lines(code.epilogue, directives), ".end:"]
        if seh := [(label, step) for label, step in directives if isinstance(step, Seh)]:
            after += ["", *nasm_unwind.pdata_and_xdata(name, seh)]
        if not is_coff:
            if request.unwind:
                cfi = [(label, step) for label, step in directives if isinstance(step, Cfi)]
                after += ["", *nasm_unwind.eh_frame(abi, name, cfi)]
            after += ["", Emitted("section", ".note.GNU-stack noalloc noexec nowrite progbits")]
        return before, after


def _lines(steps: list[Step], directives: list[tuple[str, Cfi | Seh]]) -> list[Line]:
    """The instructions, with a label where directives stood. Those are added to `directives`."""
    lines: list[Line] = []
    label = None
    for step in steps:
        if isinstance(step, Line):
            lines.append(step)
            label = None
            continue
        if label is None:
            label = f".unwind{len({known for known, _ in directives}) + 1}"
            lines.append(f"{label}:")
        directives.append((label, step))
    return lines
