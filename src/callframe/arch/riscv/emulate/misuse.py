"""Mistakes with an ecall's registers, most of which come from following another simulator's manual."""

from __future__ import annotations

from collections.abc import Mapping

from callframe.machine.guest.history import is_never_set, last_run, unread_setter
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.state import Guest
from callframe.machine.runtime.host import Host

_PRINTS = ("print_int", "print_string", "print_char", "print_hex", "print_binary", "print_unsigned")
_EXITS = ("stop", "exit")
_VENUS_NUMBERS = (1, 4, 9, 10, 11, 17, 34)
_A7_NUMBERS = (1, 4, 5, 8, 9, 10, 11, 12, 34, 35, 36, 63, 64, 93)
"""The services that first programs use."""


def unset_selector(guest: Guest, title: str) -> str:
    """What to add where a7 names no service."""
    if not is_never_set(guest, "a7"):
        return ""
    if guest.cpu.get("a0") in _VENUS_NUMBERS and unread_setter(guest, "a0"):
        return (
            f"; a7 was never set, and a number in a0 is Venus's way: for {title}, put the service in a7 "
            "and its argument in a0, or use --simulator venus"
        )
    return "; a7 was never set, so load the number of the service into it"


def check_a7_style(host: Host, ecall: Decoded, service: str | None) -> None:
    """The service is in a7, and its arguments start at a0."""
    guest, number = host.guest, host.cpu.get("a7")
    if service in _PRINTS and unread_setter(guest, "a1") and is_never_set(guest, "a0"):
        message = f"service {number} prints a0, which is not set, and does not read a1"
        host.monitor.misuses(ecall, "a0", message, "put the argument in a0; only Venus takes it in a1")
    if service == "read_string" and is_never_set(guest, "a1") and not is_never_set(guest, "a0"):
        message = f"service {number} takes the size of the buffer in a1, which is not set"
        host.monitor.misuses(ecall, "a1", message, "put the buffer's address in a0, and its size in a1")


def check_venus_style(host: Host, ecall: Decoded, services: Mapping[int, str]) -> None:
    """The service is in a0, and its arguments start at a1."""
    guest, number, other = host.guest, host.cpu.get("a0"), host.cpu.get("a7")
    service = services.get(number)
    if service is None:
        in_a7 = other in _A7_NUMBERS
    else:
        # A program may set both registers, so as to end under either simulator.
        agree = other == number or (service in _EXITS and other in (10, 93))
        setter = unread_setter(guest, "a7") if other in _A7_NUMBERS and not agree else None
        in_a7 = setter is not None and not setter.reads and is_never_set(guest, "a1")
    if in_a7:
        message = f"Venus takes the service from a0, which holds {number}, and ignores the {other} in a7"
        remedy = "put the service in a0 and its argument in a1; a7 is the way of --simulator rars"
        host.monitor.misuses(ecall, "a0", message, remedy)
    elif service in _PRINTS and is_never_set(guest, "a1") and (host.cpu.get("a1") or _overwrites_a0(guest)):
        message = f"service {number} prints a1, which is not set"
        host.monitor.misuses(ecall, "a1", message, "put the argument in a1: Venus takes the service in a0")


def _overwrites_a0(guest: Guest) -> bool:
    """Something was put in a0, and the number of the service replaced it unread."""
    bit = guest.cpu.bit["a0"]
    touches = [each for each in last_run(guest.calls.top) if (each.reads | each.writes) & bit]
    return len(touches) > 1 and bool(touches[-2].writes & bit) and not touches[-1].reads & bit
