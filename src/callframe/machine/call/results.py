"""What a function has just returned, where no prototype says."""

from __future__ import annotations

from typing import NamedTuple

from callframe.machine.guest.calls import Activation
from callframe.machine.guest.state import Guest
from callframe.machine.guest.values import guessed_real, signed, word_text
from callframe.machine.model import Value


class Result(NamedTuple):
    value: Value
    text: str


def _last_change(frame: Activation, bit: int) -> int:
    """The step at which the function or a callee last changed a register; -1 if none did."""
    own = frame.last_writer(bit)
    calls = (made.step - 1 for made in frame.calls_made() if made.changed & bit)
    return max(own[0] if own else -1, next(calls, -1))


def guessed_result(guest: Guest, frame: Activation, *, always: bool = False) -> Result | None:
    """The result register that was set last. If none was, the integer one or, without `always`, nothing."""
    cpu, abi = guest.cpu, guest.abi
    if (real := cpu.stacked_result()) is not None:
        return Result(real, repr(real))
    integer = abi.integer_results[0]
    floating = (abi.float_results or cpu.float_results)[0]
    live = frame.written & ~guest.calls.stale
    has_integer, has_real = live & cpu.bit[integer], live & cpu.bit.get(floating, 0)
    if has_real and (not has_integer or _is_real(frame, cpu.bit[floating], cpu.bit[integer])):
        real = guessed_real(cpu.get(floating))
        return Result(real, repr(real))
    if not has_integer and not always:
        return None
    bits = cpu.get(integer)
    writer = frame.last_writer(cpu.bit[integer])
    narrow = cpu.zero_extends and bits >> 32 == 0 and (writer is None or writer[1].narrow)
    size = 4 if narrow else abi.word
    number = signed(bits, 8 * size)
    return Result(number, str(number) if always else word_text(guest, bits, size))


def _is_real(frame: Activation, floating: int, integer: int) -> bool:
    """Of two results, the one that nothing consumed; else the later one. A loop counter is consumed."""
    unread = {bit: not _is_read_after(frame, bit, _last_change(frame, bit)) for bit in (floating, integer)}
    if unread[floating] != unread[integer]:
        return unread[floating]
    return _last_change(frame, floating) > _last_change(frame, integer)


def _is_read_after(frame: Activation, bit: int, change: int) -> bool:
    return any(
        step + index > change and instruction.reads & bit
        for segment, step in frame.seen.items()
        for index, instruction in enumerate(segment.instructions)
    )
