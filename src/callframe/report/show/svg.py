"""The SVG of `show`: each function's frame, with its versions side by side."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from callframe.abi import find_abi
from callframe.frame.convention import passed_values
from callframe.frame.model import FileFrames, Frame
from callframe.frame.names import undecorated
from callframe.report.frame.cells import CALLEE, RED_ZONE, frame_cells
from callframe.report.frame.listing import annotated_code, depth_text
from callframe.report.frame.words import arrivals, size_phrase
from callframe.report.shared.names import readable_name
from callframe.report.show.text import same_functions
from callframe.report.svg.canvas import CODE, CODE_TITLE, NOTE, SMALL_CODE, TITLE, Canvas
from callframe.report.svg.column import draw_column, swatch
from callframe.report.svg.sheet import MOST_FUNCTIONS, Panel, SheetSection, draw_sheet
from callframe.wording import counted

_MOST_INSTRUCTIONS = 120
_WIDEST_INSTRUCTION = 340
_LINE = 17


def show_svg(files: Sequence[FileFrames]) -> str:
    """It names no path and no line, so only a change to the code changes it."""
    functions = same_functions(files)
    drawn = functions[:MOST_FUNCTIONS]
    names = [
        readable_name(undecorated(versions[0][1].name, find_abi(versions[0][1].abi))) for versions in drawn
    ]
    if all(len(versions) == 1 for versions in drawn):
        sections = [SheetSection("", [_named_panel(*versions[0]) for versions in drawn])]
    else:
        sections = [
            SheetSection(name, _compared(versions)) for name, versions in zip(names, drawn, strict=True)
        ]
    kinds = {slot.kind for versions in drawn for _, frame in versions for slot in frame.slots}
    title = f"The stack frame of {names[0]}" if len(drawn) == 1 else f"The frames of {len(drawn)} functions"
    return draw_sheet(sections, title, kinds, len(functions) - len(drawn))


def _named_panel(file: FileFrames, frame: Frame) -> Panel:
    subtitle = f"{find_abi(frame.abi).title}: {size_phrase(frame)}"
    return Panel(readable_name(frame.name), CODE_TITLE, subtitle, _drawing(file, frame), _captions(frame))


def _compared(versions: Sequence[tuple[FileFrames, Frame]]) -> list[Panel]:
    one_abi = len({file.abi for file, _ in versions}) == 1
    panels = []
    for file, frame in versions:
        abi, size = find_abi(frame.abi).title, size_phrase(frame)
        panel = Panel(abi, TITLE, size, _drawing(file, frame), _captions(frame))
        if file.flags is not None:
            flags = " ".join(file.flags) or "no flags"
            by_flags = panel._replace(title=flags, font=CODE_TITLE, subtitle=f"{abi}: {size}")
            panel = by_flags if one_abi else panel._replace(subtitle=f"{flags}: {size}")
        panels.append(panel)
    return panels


def _captions(frame: Frame) -> list[str]:
    if frame.frame_size is None:
        return [frame.reason or ""]
    if frame.signature is None:
        return []
    names = [name for name, _ in passed_values(frame.signature)]
    places = [place.replace("its address", "by address") for _, place in arrivals(frame)]
    text = ", ".join(f"{name} {place}" for name, place in zip([*names, "result"], places, strict=False))
    return [text] if text else []


def _drawing(file: FileFrames, frame: Frame) -> Canvas:
    column = Canvas()
    if frame.frame_size is not None:
        bound = "\u2264 " if any(base.largest_gap for base in frame.bases) else ""
        size = f"{frame.frame_size:,} + ? bytes" if frame.dynamic else counted(frame.frame_size, "byte")
        notes = {CALLEE: bound + size, RED_ZONE: counted(frame.red_zone, "byte")}
        column = draw_column(frame_cells(frame), find_abi(frame.abi).word, notes)
    if not frame.listing:
        return column
    both = _listing(frame, file.syntax)
    both.place(column, both.width + 24, 0)
    return both


def _listing(frame: Frame, syntax: str) -> Canvas:
    """An instruction that touches a slot has that slot's colour."""
    lines = frame.listing[:_MOST_INSTRUCTIONS]
    texts = islice(annotated_code(frame, syntax), _MOST_INSTRUCTIONS)
    code = ["".join(CODE.wrap(text, _WIDEST_INSTRUCTION, 1)) for text in texts]
    addresses, depths = [f"{line.address:x}" for line in lines], [depth_text(line) for line in lines]
    left = max(map(SMALL_CODE.width, addresses)) + 6
    width = max(NOTE.width("instruction"), *map(CODE.width, code)) + 12
    right = left + width + 6 + max(NOTE.width("depth"), *map(SMALL_CODE.width, depths))
    targets = {text.rpartition(" ")[2] for text in code}
    canvas = Canvas()
    canvas.text(left + 6, 12, "instruction", NOTE)
    canvas.text(right, 12, "depth", NOTE, "end")
    top = 0
    for index, line in enumerate(lines):
        top += _LINE
        if index and line.label and line.label in targets:
            canvas.text(0, top + 13, f"{CODE.wrap(line.label, right - 8, 1)[0]}:", CODE._replace(bold=True))
            top += _LINE
        if line.slots:
            swatch(canvas, left, top + 1, width, _LINE - 1, frame.slots[line.slots[0]].kind)
        changed = not index or depths[index] != depths[index - 1]
        canvas.text(left - 6, top + 13, addresses[index], SMALL_CODE, "end")
        canvas.text(left + 6, top + 13, code[index], CODE)
        font = SMALL_CODE._replace(bold=True, color="text") if changed else SMALL_CODE
        canvas.text(right, top + 13, depths[index], font, "end")
        canvas.description.append(f"{addresses[index]}: {code[index]}")
    if more := len(frame.listing) - len(lines):
        canvas.paragraph(f"and {counted(more, 'more instruction')}", NOTE, right)
    return canvas
