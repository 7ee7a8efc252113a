"""Looks at each store, and each move of sp, that reaches above the CFA."""

from __future__ import annotations

from callframe.machine.checks.reporter import Reporter, body
from callframe.machine.checks.second_opinion import SecondOpinion
from callframe.machine.guest.instruction import NEW_STACK, SP, Decoded, StackAccess
from callframe.machine.guest.segments import BlockSegment
from callframe.machine.guest.state import Guest

_RULE = "callers-frame"


class CallersFrame:
    """With no prototype, one path does not show which stack arguments are its own, so `check` is asked."""

    def __init__(self, guest: Guest, reporter: Reporter, opinion: SecondOpinion) -> None:
        self._guest = guest
        self._reporter = reporter
        self._opinion = opinion

    def before(self, segment: BlockSegment, pointers: tuple[int, int]) -> None:
        frame = self._guest.calls.top
        function = frame.function
        if function.compiled or function.helper or frame.return_address is None:
            return
        owned = function.declared.stack_size if function.declared else function.convention.abi.shadow_space
        for store, access, at, _ in segment.touches:
            address = pointers[at.base] + at.offset
            is_in_frame = at.base == SP or pointers[at.base] <= frame.cfa
            if access.stores and is_in_frame and address + access.size > frame.cfa + owned:
                self._stores(store, segment, access, address)
        sp = pointers[SP]
        for move in (each for each in segment.instructions if each.sp and each.flow == "next"):
            if move.sp is None or move.sp.base != SP:
                break
            sp += move.sp.offset
            if move.raises_sp and sp > frame.cfa - self._guest.abi.return_address_size:
                self._ask(move, segment, f"it becomes {sp:#x}")

    def _stores(self, store: Decoded, segment: BlockSegment, access: StackAccess, address: int) -> None:
        guest, frame = self._guest, self._guest.calls.top
        function, name = frame.function, access.register or ""
        is_owed = name in function.convention.widths or name == guest.abi.link_register
        is_exercise = guest.is_exercise(function.unit)
        if (
            (is_owed or is_exercise)
            and function.declared
            and not function.declared.variadic
            and access.at.base == SP
        ):
            self._reporter.split_before(store, segment, _RULE)
            saved = name if is_owed and not frame.written & guest.cpu.bit[name] else None
            if (saved or is_exercise) and not frame.written & NEW_STACK:
                self._reporter.report(_RULE, body.stored_above, store, saved, address)
        if is_owed or is_exercise:
            self._ask(store, segment, f"it is at {address:#x}")

    def _ask(self, instruction: Decoded, segment: BlockSegment, values: str) -> None:
        """What a local helper does is laid at the door of its call."""
        frame = self._guest.calls.top
        found = self._opinion.blaming(_RULE, instruction)
        if not found and frame.call and frame.owner_of_convention is None and not instruction.raises_sp:
            found = self._opinion.blaming(_RULE, frame.call)
        for finding, function in found:
            self._reporter.split_before(instruction, segment, _RULE)
            self._opinion.report(finding, function, values)
