"""Writes frames for 32-bit Arm, in the instruction set that the request or its target names."""

from __future__ import annotations

from dataclasses import replace

from callframe.arch.arm.emit.assembler import A32, THUMB1, THUMB2, microcontroller
from callframe.arch.arm.emit.thumb1 import Thumb1Writer, lacks_carrier
from callframe.arch.arm.emit.wide import ArmWriter, arrange
from callframe.emitter.plan import Plan, plan_frame
from callframe.emitter.request import Request
from callframe.emitter.writer import Writer
from callframe.errors import CallframeError


def _instruction_set(request: Request) -> str | None:
    asked, core = request.instruction_set, microcontroller(request.abi)
    if core and (asked == A32 or (asked, core[1]) == (THUMB2, THUMB1)):
        raise CallframeError(f"{core[0]} has no {asked} instructions; leave out --isa")
    return asked or (core[1] if core else None)


def _plan_thumb1(request: Request) -> Plan:
    if request.probe:
        raise CallframeError("emit writes no probes in Thumb-1, whose cores have no guard pages")
    if doubles := [name for name in request.saves if name.startswith("d")]:
        raise CallframeError(f"Thumb-1 has no floating-point instructions, so {doubles[0]} cannot be saved")
    # An offset from sp counts words.
    request = request._replace(
        locals=tuple(each._replace(alignment=max(each.alignment, 4)) for each in request.locals)
    )
    plan = plan_frame(request, arrange)
    return (
        plan_frame(request._replace(saves=("r4", *request.saves)), arrange) if lacks_carrier(plan) else plan
    )


class AnyArmWriter(ArmWriter):
    @classmethod
    def for_request(cls, request: Request) -> Writer:
        chosen = _instruction_set(request)
        abi = replace(request.abi, frame_pointer="r7") if chosen in (THUMB1, THUMB2) else request.abi
        request = request._replace(abi=abi, instruction_set=chosen)
        return Thumb1Writer(_plan_thumb1(request)) if chosen == THUMB1 else cls(plan_frame(request, arrange))


WRITER = AnyArmWriter
