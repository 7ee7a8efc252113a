"""A function's code, with the depth of the stack and the slots touched beside each instruction."""

from __future__ import annotations

import os
from collections.abc import Iterator

from callframe.frame.model import Frame, ListingLine
from callframe.report.frame.figure import KIND_STYLES
from callframe.report.frame.rows import KIND_NAMES, addresses, slot_label
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import Terminal, cells, printable

_WIDEST_INSTRUCTION = 40
_MOST_SLOTS = 4


def listing_lines(frame: Frame, syntax: str, terminal: Terminal) -> Iterator[str]:
    code = [printable(line.intel if syntax == "intel" else line.att) for line in frame.listing]
    depths = [depth_text(line) for line in frame.listing]
    address_width = max(len("addr"), *(len(f"{line.address:x}") for line in frame.listing))
    depth_width = max(len("depth"), *map(len, depths))
    code_width = min(max(len("instruction"), *map(cells, code)), _WIDEST_INSTRUCTION)
    margin = " " * (address_width + depth_width + 4)
    heading = f"{'addr':>{address_width}}  {'depth':>{depth_width}}  {'instruction':{code_width}}  slot"
    yield terminal.paint(heading if len(heading) <= terminal.width else heading[:-4].rstrip(), "bold")

    callees = {call.loaded: call.callee for call in frame.calls}
    place, last_depth = None, None
    for line, text, depth in zip(frame.listing, code, depths, strict=True):
        if line.label:
            yield f"{readable_name(line.label)}:"
        if line.line and (line.file, line.line) != place and _quotes_source(line):
            yield terminal.paint(_source(line, frame, margin), "cyan")
        place = line.file, line.line
        start = terminal.paint(f"{line.address:>{address_width}x}", "dim")
        start += f"  {terminal.paint(f'{depth:>{depth_width}}', 'dim' if depth == last_depth else 'bold')}  "
        last_depth = depth
        touched = _touched(line, frame)
        style = KIND_STYLES[frame.slots[line.slots[0]].kind] if touched else "dim"
        # A call through a register pair does not name its callee.
        callee = callees.get(line.loaded)
        touched = touched or (
            f"to {readable_name(callee)}" if callee and printable(callee) not in text else ""
        )
        painted = terminal.paint(touched, style)
        padded = text + " " * (code_width - cells(text))
        if len(margin) + cells(padded) + 2 + cells(touched) <= terminal.width or not touched:
            yield f"{start}{padded}  {painted}".rstrip()
        else:
            yield from (start + text, f"{margin}  {painted}")


def annotated_code(frame: Frame, syntax: str) -> Iterator[str]:
    """Each instruction, with its callee in a comment where it does not name that itself."""
    callees = {call.loaded: call.callee for call in frame.calls}
    for line in frame.listing:
        text, callee = line.intel if syntax == "intel" else line.att, callees.get(line.loaded)
        yield f"{text}  # {callee}" if callee and callee not in text else text


def depth_text(line: ListingLine) -> str:
    if line.depth is None:
        return "?"
    return f"{line.base}{line.depth:+}" if line.base else str(line.depth)


def _quotes_source(line: ListingLine) -> bool:
    return line.source is not None and bool(line.source.strip())


def _source(line: ListingLine, frame: Frame, margin: str) -> str:
    file = "" if line.file == frame.file else f"{os.path.basename(line.file or '')}:"
    return printable(f"{margin}{file}{line.line}: {(line.source or '').strip()}")


def _touched(line: ListingLine, frame: Frame) -> str:
    names = []
    for slot in (frame.slots[index] for index in line.slots[:_MOST_SLOTS]):
        name = slot_label(slot, frame, typed=False)
        if name == KIND_NAMES[slot.kind] and slot.kind != "return-address":
            where = next(filter(None, reversed(addresses(slot, frame))), None)
            name += f" at {where}" if where else ""
        taken = any(use.address == line.address and use.action == "address" for use in slot.uses)
        names.append(f"address of {name}" if taken else name)
    if len(line.slots) > _MOST_SLOTS:
        names.append(f"{len(line.slots) - _MOST_SLOTS} more")
    return ", ".join(dict.fromkeys(names))
