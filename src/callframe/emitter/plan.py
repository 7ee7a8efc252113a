"""The smallest frame that meets a request, with no instruction chosen yet.

From high addresses to low: a save area that adjoins the stack arguments, the return address and saved
registers, a realignment if a local needs one, the locals, and the outgoing arguments.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from callframe.abi import Abi
from callframe.abi.rounding import round_down, round_up
from callframe.emitter.request import Local, Request
from callframe.errors import CallframeError
from callframe.frame import convention
from callframe.frame.model import ALIGNED, ALLOCA, CallSite, DynamicBase, Frame, Pointer, Slot
from callframe.frame.tiling import Tiling

_SAVE_AREA = "register save area"
_LARGEST_SEH_FRAME_OFFSET = 128
"""Windows allows 240. From 128, one-byte displacements reach 256 bytes of the frame."""


class Plan(NamedTuple):
    """sp goes down by `saves_depth` from the CFA, is realigned if need be, and goes down by `allocation`."""

    request: Request
    frame: Frame
    saves: tuple[Slot, ...]
    """The registers that the prologue stores and the epilogue reloads, from high addresses to low."""
    saves_depth: int
    realignment: DynamicBase | None
    allocation: int
    unprobed: int
    """At worst, how far sp is below the lowest touched byte before `allocation`."""
    probed: bool

    @property
    def sp(self) -> Pointer:
        return self.frame.pointers[0]

    @property
    def fp(self) -> Pointer | None:
        return self.frame.pointer("frame")


class Arrangement(NamedTuple):
    """The saves, where a CPU's instructions fix their order."""

    saves: tuple[Slot, ...]
    """From high addresses to low."""
    depth: int
    frame_pointer: int
    """Where it points, if there is one."""


Arranger = Callable[[Request, int, bool], Arrangement]
"""It is given the offset below which to save, and whether there is a frame pointer."""


def save_slot(abi: Abi, register: str, offset: int, size: int) -> Slot:
    return Slot(
        offset, size, "return-address" if register == abi.link_register else "saved-register", register
    )


def plan_frame(request: Request, arrange: Arranger | None = None) -> Plan:
    abi = request.abi
    alignment = max([*(local.alignment for local in request.locals), _outgoing_alignment(request)])
    realigned = alignment > abi.call_alignment
    if realigned and request.alloca:
        raise CallframeError(
            f"--alloca cannot be combined with an alignment above {abi.call_alignment}: "
            "the locals would need a third pointer"
        )
    has_fp = request.frame_pointer or request.alloca or realigned or _cannot_describe_pops(request)

    upper = Tiling()
    for slot in convention.incoming_slots(abi, request.signature):
        upper.claim(slot)
    record_top = _place_adjoining_save_area(request, upper, has_fp)
    arranged = arrange(request, record_top, has_fp) if arrange else None
    if arranged:
        saves, saves_depth = arranged.saves, arranged.depth
        for slot in saves:
            upper.claim(slot)
    else:
        saves = _place_saves(request, upper, record_top, has_fp)
        saves_depth = -upper.bottom()
        if _keeps_aligned(request) or (realigned and abi.system == "windows"):
            saves_depth = round_up(saves_depth, abi.call_alignment)
    unprobed = saves_depth + upper.bottom()

    if realigned:
        gap = alignment - abi.call_alignment + -saves_depth % abi.call_alignment
        base = DynamicBase(ALIGNED, "realignment", alignment, None, -saves_depth, gap)
        lower = Tiling(ALIGNED)
        upper.pad(-saves_depth, upper.top())
        allocation = _place_body(request, lower, top=0, least_depth=0, red_zone=0)
        sp, frame_size = -allocation, saves_depth + gap + allocation
        unprobed += gap
    else:
        base, lower = None, upper
        frame_size = _place_body(request, upper, record_top, saves_depth, _usable_red_zone(request))
        sp, allocation = -frame_size, frame_size - saves_depth
    red_zone = sp - lower.bottom(sp)
    lower.pad(lower.bottom(sp), lower.top())

    # Windows allocates its vector saves together with the locals, so they touch nothing beforehand.
    if not (realigned or arranged) and abi.system == "windows":
        unprobed = saves_depth - _pushed_size(saves, abi.word)
    probed = (abi.system == "windows" or request.probe is not None) and unprobed + allocation >= abi.page_size
    pointers = [Pointer(abi.stack_pointer, "stack", sp, lower.base)]
    if has_fp:
        fixed_depth = saves_depth if realigned else frame_size
        offset = (
            arranged.frame_pointer if arranged else _frame_pointer(request, saves, record_top, fixed_depth)
        )
        pointers.append(Pointer(abi.frame_pointer, "frame", offset))
    slots = [*reversed(upper.slots), *(reversed(lower.slots) if realigned else ())]
    frame = Frame(
        name=request.symbol,
        address=0,
        abi=abi.name,
        frame_size=frame_size,
        slots=tuple(
            replace(slot, red_zone=True) if slot.base == lower.base and slot.offset < sp else slot
            for slot in slots
        ),
        dynamic=request.alloca,
        red_zone=red_zone,
        leaf=not request.calls,
        variadic=request.variadic,
        frame_pointer=abi.frame_pointer if has_fp else None,
        bases=(base,) if base else (),
        pointers=tuple(pointers),
        calls=_calls(request, None if realigned or request.alloca else frame_size),
        callee_pops=request.callee_pops,
        signature=request.signature,
    )
    if request.alloca:
        frame = _with_alloca(frame, request)
    return Plan(request, frame, saves, saves_depth, base, allocation, unprobed, probed)


def _with_alloca(frame: Frame, request: Request) -> Frame:
    """The room for calls stays at sp, so it ends up below what is allocated at run time."""
    sp, *others = frame.pointers
    top = sp.offset + request.outgoing_size
    slots = tuple(
        replace(slot, offset=slot.offset - sp.offset, base=ALLOCA) if slot.offset + slot.size <= top else slot
        for slot in frame.slots
    )
    base = DynamicBase(ALLOCA, "alloca", request.abi.call_alignment, None, sp.offset, None)
    return replace(
        frame, slots=slots, bases=(base,), pointers=(sp, replace(sp, offset=0, base=ALLOCA), *others)
    )


def _cannot_describe_pops(request: Request) -> bool:
    """A callee that pops moves sp in the body, where NASM has no directive to tell the unwinder."""
    described = request.syntax == "nasm" and request.unwind and request.unwind_format == "cfi"
    return described and any(callee.callee_pops for callee in request.calls)


def _keeps_aligned(request: Request) -> bool:
    """Between calls too: the ABI asks it, or the slots of wide registers do."""
    abi = request.abi
    if abi.body_alignment == "always" or abi.base_alignment > 1:
        return True
    wide = any(size > abi.word and name in request.saves for name, size in abi.preserved)
    return wide and abi.least_alignment == 1


def _pushed_size(saves: tuple[Slot, ...], word: int) -> int:
    """Where saves are pushed: the return address, and the saves that are no vectors."""
    return word * (1 + sum(slot.size == word for slot in saves))


def _outgoing_alignment(request: Request) -> int:
    return max((callee.stack_alignment for callee in request.calls), default=0)


def _usable_red_zone(request: Request) -> int:
    size = sum(local.size for local in request.locals)
    needs_probes = request.probe is not None and size >= request.abi.page_size // 2
    usable = request.red_zone and not (request.calls or request.alloca or needs_probes)
    return request.abi.red_zone if usable else 0


def _place_adjoining_save_area(request: Request, tiling: Tiling, has_fp: bool) -> int:
    """Returns the offset below which registers are saved."""
    abi = request.abi
    if not (request.variadic and abi.variadic_area in ("below-arguments", "two-blocks")):
        return 0
    area = convention.save_area(abi, request.signature)
    for register in convention.unnamed_registers(abi, request.signature):
        tiling.claim(Slot(*area[register], "register-save-area", register))
    # The frame record is aligned, as the frame pointer that points just above it is.
    is_aligned = has_fp and abi.frame_record == "above-saves"
    return round_down(tiling.bottom(), abi.call_alignment) if is_aligned else tiling.bottom()


def _place_saves(request: Request, tiling: Tiling, top: int, has_fp: bool) -> tuple[Slot, ...]:
    abi = request.abi
    sizes = dict(abi.preserved)
    record = []
    if abi.link_register and (request.calls or has_fp or abi.link_register in request.saves):
        record.append(abi.link_register)
        sizes[abi.link_register] = abi.word
    if has_fp:
        record.append(abi.frame_pointer)
    # Words first, in the order given, so that they adjoin and can be pushed.
    others = sorted(
        (name for name in request.saves if name not in record), key=lambda name: sizes[name] != abi.word
    )
    saves = []
    for register in (*record, *others):
        size = sizes[register]
        offset = tiling.highest_fit(size, size, top)
        saves.append(save_slot(abi, register, offset, size))
        tiling.claim(saves[-1])
    return tuple(saves)


def _place_body(request: Request, tiling: Tiling, top: int, least_depth: int, red_zone: int) -> int:
    """Place the locals and the outgoing arguments, and return how far below the base sp goes."""
    abi = request.abi
    blocks = list(request.locals)
    area = convention.save_area(abi)
    if request.variadic and convention.save_area_floats(abi):
        blocks.append(Local(_SAVE_AREA, sum(size for _, size in area.values()), abi.call_alignment))

    # The most aligned block usually goes first, but a smaller one may bring it to its boundary for free.
    blocks.sort(key=lambda block: (-block.alignment, -block.size))
    packings = (_pack(order, tiling) for order in (blocks, blocks[::-1]))
    trial, offsets = max(packings, key=lambda packing: packing[0].bottom())

    outgoing = request.outgoing_size
    depth = max(round_up(outgoing - trial.bottom(top) - red_zone, _sp_alignment(request)), least_depth)

    # Spare bytes go above the locals, which then start at sp or right above the outgoing arguments.
    spare = max(trial.bottom(top) + depth - outgoing, 0)
    drop = round_down(spare, max((block.alignment for block in blocks), default=1))
    offsets = {
        name: offset - drop if offset < tiling.bottom() else offset for name, offset in offsets.items()
    }
    for block in blocks:
        if block.name != _SAVE_AREA:
            tiling.claim(Slot(offsets[block.name], block.size, "local", name=block.name))
            continue
        for register, (offset, size) in area.items():
            note = None if register in convention.unnamed_registers(abi, request.signature) else "not stored"
            tiling.claim(Slot(offsets[_SAVE_AREA] + offset, size, "register-save-area", register, note=note))
    _place_outgoing(request, tiling, -depth)
    return depth


def _pack(blocks: list[Local], taken: Tiling) -> tuple[Tiling, dict[str, int]]:
    """`taken` with each block added as high as it fits, and the offset of each."""
    trial = Tiling()
    for slot in taken.slots:
        trial.claim(slot)
    offsets = {}
    for block in blocks:
        offsets[block.name] = trial.highest_fit(block.size, block.alignment, 0)
        trial.claim(Slot(offsets[block.name], block.size, "local"))
    return trial, offsets


def _sp_alignment(request: Request) -> int:
    abi = request.abi
    if request.calls or request.alloca or _keeps_aligned(request):
        return max(abi.call_alignment, _outgoing_alignment(request))
    return abi.word


def _place_outgoing(request: Request, tiling: Tiling, sp: int) -> None:
    abi = request.abi
    if request.calls and abi.shadow_space:
        tiling.claim(Slot(sp, abi.shadow_space, "shadow-space"))
    for callee in sorted(request.calls, key=lambda callee: -convention.stack_bytes(callee, abi)):
        for slot in convention.stack_slots(callee, abi, "outgoing-argument", sp):
            tiling.claim(replace(slot, note=f"for {callee.name}"))


def _frame_pointer(request: Request, saves: tuple[Slot, ...], record_top: int, fixed_depth: int) -> int:
    abi = request.abi
    if abi.frame_record == "above-saves":
        return record_top
    if request.unwind_format != "seh":
        return saves[0].offset
    # The unwinder of 64-bit Windows wants it a multiple of 16 above the end of the fixed allocation.
    pushed = _pushed_size(saves, abi.word)
    return -fixed_depth + round_down(min(fixed_depth - pushed, _LARGEST_SEH_FRAME_OFFSET), abi.call_alignment)


def _calls(request: Request, depth: int | None) -> tuple[CallSite, ...]:
    abi = request.abi
    calls = [CallSite(0, callee.symbol, "call", depth, abi.call_alignment) for callee in request.calls]
    if request.tail_call:
        calls.append(CallSite(0, request.tail_call.symbol, "tail", abi.return_address_size))
    return tuple(calls)
