"""The rows of a frame's figure and what they are called, whatever draws them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from callframe.frame.model import ALLOCA, DynamicBase, Frame, Pointer, Slot
from callframe.report.shared.terminal import printable

KIND_NAMES = {
    "stack-argument": "stack argument",
    "home": "home",
    "return-address": "return address",
    "saved-register": "saved register",
    "register-save-area": "register save area",
    "local": "local",
    "outgoing-argument": "outgoing argument",
    "shadow-space": "shadow space",
    "padding": "padding",
}
_LONGEST_RUN = 8


class FrameRow(NamedTuple):
    """One slot, or a run of like ones. Its texts are safe to print."""

    slot: Slot
    label: str
    remark: str
    """What kind of thing it is, where the label does not say."""


def rows(frame: Frame, *, fold: bool = True) -> list[FrameRow]:
    """From high addresses to low. With `fold`, a long run of nameless slots of one size is one row."""

    def likeness(slot: Slot) -> object:
        return slot if slot.name or slot.register else (slot.kind, slot.size, slot.base, slot.red_zone)

    found = []
    for _, group in groupby(_parted_at_sp(frame), likeness):
        run = list(group)
        if fold and len(run) > _LONGEST_RUN:
            found.append(_folded(run))
        else:
            found += [FrameRow(slot, slot_label(slot, frame), _remark(slot)) for slot in run]
    return found


def _parted_at_sp(frame: Frame) -> Iterator[Slot]:
    """The slots, with one that starts in the red zone and ends above it as two."""
    sp = frame.pointer("stack")
    for slot in frame.slots:
        below = sp.offset - slot.offset if sp and slot.red_zone and slot.base == sp.base else 0
        if 0 < below < slot.size:
            yield replace(slot, offset=slot.offset + below, size=slot.size - below, red_zone=False, uses=())
            yield replace(slot, size=below)
        else:
            yield slot


def _folded(run: Sequence[Slot]) -> FrameRow:
    lowest = run[-1]
    uses = sorted({use for slot in run for use in slot.uses}, key=lambda use: use.address)
    whole = replace(lowest, size=lowest.size * len(run), uses=tuple(uses))
    return FrameRow(whole, f"{len(run)} {KIND_NAMES[lowest.kind]}s", f"of size {lowest.size} each")


def slot_label(slot: Slot, frame: Frame, *, typed: bool = True) -> str:
    """What `slot` holds, in a few words."""
    if slot.kind == "return-address":
        return "return address"
    if slot.kind == "saved-register":
        chained = slot.register == frame.frame_pointer
        return f"caller's {slot.register}" if chained else f"saved {slot.register}"
    if slot.kind == "home":
        return f"home of {slot.register}" + (f" ({printable(slot.name)})" if slot.name else "")
    if slot.name:
        return printable(f"{slot.name}: {slot.type}" if slot.type and typed else slot.name)
    if slot.register:
        return (
            f"{slot.register} for va_arg" if slot.kind == "register-save-area" else f"{slot.register} spilled"
        )
    return KIND_NAMES[slot.kind]


def _remark(slot: Slot) -> str:
    parts = []
    if slot.name and slot.kind in ("stack-argument", "local"):
        parts.append(KIND_NAMES[slot.kind])
    elif slot.name and slot.kind == "outgoing-argument":
        parts.append("outgoing")
    elif slot.register and slot.kind == "register-save-area":
        parts.append("save area")
    elif slot.register and slot.kind == "return-address":
        parts.append(f"saved {slot.register}")
    if slot.note:
        parts.append(printable(slot.note))
    return ", ".join(parts)


def pointer_name(pointer: Pointer) -> str:
    """The stack pointer gets a prime once an alloca has moved it."""
    return pointer.register + "'" * (pointer.base == ALLOCA)


def addresses(slot: Slot, frame: Frame) -> list[str]:
    """Where `slot` starts from each register, such as `rsp+8`. Empty where that distance is not fixed."""
    found = dict.fromkeys((pointer.register for pointer in frame.pointers), "")
    for pointer in frame.pointers:
        if pointer.base == slot.base:
            found[pointer.register] = f"{pointer_name(pointer)}{slot.offset - pointer.offset:+}"
    return list(found.values())


def pointers_into(slot: Slot, frame: Frame) -> Iterator[str]:
    """The registers that point at `slot`, or into it."""
    for pointer in frame.pointers:
        inside = pointer.offset - slot.offset
        if pointer.base == slot.base and 0 <= inside < slot.size:
            yield pointer_name(pointer) + (f" (+{inside})" if inside else "")


def gap_label(base: DynamicBase) -> str:
    """What lies between a base and its parent."""
    if base.kind == "alloca":
        return "allocated at run time"
    return f"gap to align to {base.alignment}"


def gap_size(base: DynamicBase) -> str:
    return "?" if base.largest_gap is None else f"0-{base.largest_gap}"
