"""`callframe.conventions`: how the calling conventions differ."""

from __future__ import annotations

from dataclasses import dataclass

from callframe.abi import Abi, find_abis
from callframe.drawable import Drawable


@dataclass(frozen=True, slots=True)
class Convention(Drawable):
    """What one ABI asks of callers and callees. Sizes are bytes."""

    abi: str
    mingw: bool
    title: str
    word: int
    stack_pointer: str
    frame_pointer: str
    link_register: str | None
    """Where a call leaves the return address; None where it is pushed."""
    integer_arguments: tuple[str, ...]
    float_arguments: tuple[str, ...]
    integer_results: tuple[str, ...]
    float_results: tuple[str, ...]
    preserved: tuple[str, ...]
    """What the callee saves, besides the stack pointer."""
    preserved_float_bytes: int
    """How many low bytes of the floating-point registers among them."""
    volatile: tuple[str, ...]
    """What the caller saves."""
    reserved: tuple[str, ...]
    call_alignment: int
    red_zone: int
    shadow_space: int
    probes_required: bool
    body_alignment: str
    """Which functions keep `call_alignment` between calls too: `none`, `non-leaf` or `always`."""
    argument_order: str
    aggregates: str
    large_results: str
    narrow_integers: str
    who_pops: str
    probes: str
    variadics: str
    c_types: str
    other_state: str
    other_frame_pointer: str | None = None
    """What code in the CPU's second instruction set uses instead."""
    result_address: str | None = None
    """Carries the address of a result's buffer, where that is not passed as a first argument."""
    veneer_registers: tuple[str, ...] = ()
    """What the linker may change on the way to a callee."""
    base_alignment: int = 1
    """What sp must be a multiple of whenever it is the base of an access."""


def conventions(*abis: str) -> tuple[Convention, ...]:
    """The named conventions, or the main five. An unknown name raises `CallframeError`."""
    return tuple(map(_convention, find_abis(abis)))


def _convention(abi: Abi) -> Convention:
    last, last_size = abi.preserved[-1]
    return Convention(
        abi=abi.name,
        mingw=abi.mingw,
        title=abi.title,
        word=abi.word,
        stack_pointer=abi.stack_pointer,
        frame_pointer=abi.frame_pointer,
        link_register=abi.link_register,
        integer_arguments=abi.integer_arguments,
        float_arguments=abi.float_arguments,
        integer_results=abi.integer_results,
        float_results=abi.float_results,
        preserved=tuple(name for name, _ in abi.preserved),
        preserved_float_bytes=last_size if last.startswith(("xmm", "fs", "v")) else 0,
        volatile=abi.volatile,
        reserved=abi.reserved,
        call_alignment=abi.call_alignment,
        red_zone=abi.red_zone,
        shadow_space=abi.shadow_space,
        probes_required=abi.system == "windows",
        body_alignment=abi.body_alignment,
        other_frame_pointer=abi.other_frame_pointer,
        result_address=abi.result_address,
        veneer_registers=abi.veneer_registers,
        base_alignment=abi.base_alignment,
        **abi.description._asdict(),
    )
