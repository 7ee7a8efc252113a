"""The SVG of `abi`: each convention's registers, by who must save them and what they carry."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from callframe.api.conventions import Convention
from callframe.report.abi.text import abi_label
from callframe.report.svg.canvas import CODE, NOTE, TITLE, Canvas, Font
from callframe.report.svg.sheet import Panel, SheetSection, draw_sheet
from callframe.wording import counted, listed, register_list

_ACROSS = 8
_LEAST_SERIES = 6
_CHIP, _SPACE, _PAD = 20, 3, 8
_SIDE = Font(12)
_CALLER, _CALLEE = "caller saves", "callee saves"


class _Class(NamedTuple):
    saver: str
    role: str
    color: str
    banks: Sequence[Sequence[str]]
    """Each starts a line."""
    otherwise: str = ""
    """What is said where it has no register. With nothing to say, the class is left out."""


def abi_svg(conventions: Sequence[Convention]) -> str:
    width = max(CODE.width(name) for each in conventions for name in (*each.volatile, *each.preserved)) + _PAD
    panels = [
        Panel(each.title, TITLE, _subtitle(each), _drawing(each, width), list(_captions(each)))
        for each in conventions
    ]
    names = listed([abi_label(each.abi, each.mingw) for each in conventions])
    return draw_sheet([SheetSection("", panels)], f"The registers of {names}", (), 0)


def _subtitle(convention: Convention) -> str:
    alignment = f"{convention.stack_pointer} is a multiple of {convention.call_alignment} at a call"
    return f"{abi_label(convention.abi, convention.mingw)}: {alignment}"


def _captions(convention: Convention) -> Iterator[str]:
    pointers = " or ".join(filter(None, (convention.frame_pointer, convention.other_frame_pointer)))
    sentences = [f"{pointers} is the frame pointer, where there is one."]
    if size := convention.preserved_float_bytes:
        floats = _banks(convention.preserved)[-1]
        sentences.append(f"The callee saves the low {8 * size} bits of {register_list(floats)}.")
    if convention.veneer_registers:
        sentences.append(
            f"The linker may change {listed(convention.veneer_registers)} on the way to a callee."
        )
    if convention.red_zone:
        sentences.append(f"The red zone has {counted(convention.red_zone, 'byte')}.")
    if convention.shadow_space:
        sentences.append(f"The caller leaves {counted(convention.shadow_space, 'byte')} of shadow space.")
    yield " ".join(sentences)


def _banks(names: Sequence[str]) -> list[list[str]]:
    """A long numbered series stands by itself. The registers between such series stay together."""
    series = [list(same) for _, same in groupby(names, lambda name: name.rstrip("0123456789"))]
    banks: list[list[str]] = []
    for long, same in groupby(series, lambda run: len(run) >= _LEAST_SERIES):
        runs = list(same)
        banks += runs if long else [[name for run in runs for name in run]]
    return banks


def _classes(each: Convention) -> list[_Class]:
    arguments = (each.integer_arguments, each.float_arguments)
    results = (each.integer_results, each.float_results)
    named = {
        each.link_register,
        each.result_address,
        *(name for bank in (*arguments, *results) for name in bank),
    }
    temporaries = _banks([name for name in each.volatile if name not in named])
    link = [each.link_register] if each.link_register else []
    classes = [
        _Class(_CALLER, "arguments", "stack-argument", arguments, "on the stack"),
        _Class(_CALLER, "results", "outgoing-argument", [[name for bank in results for name in bank]]),
        _Class(
            _CALLER,
            "result's address",
            "stack-argument",
            [[each.result_address] if each.result_address else []],
        ),
        _Class(_CALLER, "temporaries", "local", temporaries),
        _Class(_CALLER, "return address", "return-address", [link]),
        _Class(_CALLEE, "preserved", "saved-register", _banks(each.preserved)),
        _Class(_CALLEE, "stack pointer", "register-save-area", [[each.stack_pointer]]),
        _Class("never changed", "reserved", "shadow-space", [each.reserved]),
    ]
    return [entry for entry in classes if any(entry.banks) or entry.otherwise]


def _drawing(convention: Convention, width: int) -> Canvas:
    canvas, classes = Canvas(), _classes(convention)
    left = max(NOTE.width(each.role) for each in classes) + _PAD
    right = left + _ACROSS * (width + _SPACE) - _SPACE
    y = 0
    for saver, own in groupby(classes, lambda each: each.saver):
        canvas.text(0, y + 12, saver.capitalize(), _SIDE._replace(bold=True))
        canvas.line([(0, y + 17), (right, y + 17)], color="rule")
        y += 24
        for each in own:
            canvas.text(left - _PAD, y + 14, each.role, NOTE, "end")
            lines = [bank[at : at + _ACROSS] for bank in each.banks for at in range(0, len(bank), _ACROSS)]
            for line in lines or [()]:
                canvas.text(left, y + 14, "" if line else each.otherwise, _SIDE)
                for index, name in enumerate(line):
                    _chip(canvas, left + index * (width + _SPACE), y, width, name, each.color)
                y += _CHIP + _SPACE
            y += 2 * _SPACE
            names = register_list([name for bank in each.banks for name in bank]) or each.otherwise
            canvas.description.append(f"{saver}, {each.role}: {names}")
    return canvas


def _chip(canvas: Canvas, x: int, y: int, width: int, name: str, kind: str) -> None:
    canvas.box(x, y, width, _CHIP, f"slot-{kind}")
    canvas.line([(x, y), (x + width, y), (x + width, y + _CHIP), (x, y + _CHIP), (x, y)], weight=0.6)
    canvas.text(x + width // 2, y + 14, name, CODE, "middle")
