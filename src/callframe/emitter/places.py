"""A named offset for everything in a planned frame that its body may use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from callframe.emitter.assembler import Assembler
from callframe.emitter.model import Place
from callframe.emitter.plan import Plan
from callframe.errors import CallframeError
from callframe.frame import convention
from callframe.frame.model import Slot


def places(plan: Plan, assembler: Assembler) -> tuple[Place, ...]:
    found: dict[str, Place] = {}
    for name, slot in _named_slots(plan):
        if name in found:
            raise CallframeError(f"two places in the frame would be called '{name}'; rename one")
        found[name] = _place(plan, assembler, name, slot)
    return tuple(found.values())


def _named_slots(plan: Plan) -> Iterator[tuple[str, Slot]]:
    request, slots = plan.request, plan.frame.slots
    if request.variadic:
        yield "varargs", _first_unnamed(plan)
    area = [slot for slot in slots if slot.kind == "register-save-area"]
    if request.variadic and request.abi.variadic_area == "two-blocks":
        blocks = convention.save_area(request.abi, request.signature)
        for name, bank in (
            ("gr_top", request.abi.integer_arguments),
            ("vr_top", request.abi.float_arguments),
        ):
            yield name, Slot(sum(blocks[bank[-1]]), 0, "register-save-area")
    for slot in slots:
        name = (slot.name or "").replace(" ", "_")
        if slot.kind in ("local", "stack-argument"):
            yield name, slot
        elif slot.kind == "home":
            yield f"{name or slot.register}_home", slot
        elif area and slot is area[-1] and convention.save_area_floats(request.abi):
            yield "save_area", replace(slot, size=sum(part.size for part in area))


def _first_unnamed(plan: Plan) -> Slot:
    """Where `va_arg` starts to walk the stack."""
    abi, signature = plan.request.abi, plan.request.signature
    unnamed = convention.unnamed_registers(abi, signature)
    if unnamed and abi.variadic_area in ("shadow-space", "below-arguments"):
        offset = convention.save_area(abi)[unnamed[0]][0]
    else:
        offset = convention.stack_bytes(signature, abi) if signature else 0
    return Slot(offset, 0, "stack-argument")


def _place(plan: Plan, assembler: Assembler, name: str, slot: Slot) -> Place:
    request = plan.request
    pointers = [plan.fp] if plan.fp and slot.base is None else []
    if slot.base == plan.sp.base and not request.alloca:
        pointers.append(plan.sp)
    reachable = [
        pointer for pointer in pointers if assembler.reaches(pointer.register, slot.offset - pointer.offset)
    ]
    pointer = (reachable or pointers)[0]
    symbol = f"{request.plain_name}_{name}"
    operand = assembler.memory(pointer.register, symbol) if reachable else None
    return Place(name, symbol, pointer.register, slot.offset - pointer.offset, slot.size, operand)
