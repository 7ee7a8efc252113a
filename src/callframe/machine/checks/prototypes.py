"""Holds what is passed and returned against the prototype."""

from __future__ import annotations

from callframe.abi.signature import Placement, Signature
from callframe.machine.checks.reporter import Reporter, values
from callframe.machine.checks.second_opinion import SecondOpinion
from callframe.machine.checks.stale_registers import StaleRegisters
from callframe.machine.guest import passing
from callframe.machine.guest.calls import Activation, ResultAddress
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.state import Guest
from callframe.machine.guest.values import signed


class Prototypes:
    def __init__(
        self, guest: Guest, reporter: Reporter, opinion: SecondOpinion, stale: StaleRegisters
    ) -> None:
        self._guest = guest
        self._reporter = reporter
        self._opinion = opinion
        self._stale = stale
        self._extended_size = guest.abi.word if guest.abi.extends_integers else guest.abi.extended_size or 0

    def calling(self, call: Decoded, frame: Activation) -> None:
        """`frame` is not on the call stack yet."""
        callee, declared = frame.function, frame.function.declared
        if declared and not self._guest.calls.top.function.compiled:
            self._stale.passes(call, callee.parameters)
            for each in declared.parameters if self._extended_size else ():
                self._extends(call, each, callee)
            if declared.variadic and callee.convention.abi.vector_count:
                # Only the format tells the runtime how many there are, and this callee may have none.
                for found in self._opinion.blaming("variadic-call", call):
                    self._opinion.report(*found)
        self.entering(frame)

    def entering(self, frame: Activation) -> None:
        guest, declared = self._guest, frame.function.declared
        if declared and declared.result and declared.result_pointer and not frame.function.compiled:
            address = passing.fetch_pointer(guest.cpu, guest.memory, declared.result, frame.cfa)
            frame.result_address = ResultAddress(declared.result_pointer, address)

    def returning(self, leaving: Decoded, declared: Signature) -> None:
        if declared.result and self._extended_size:
            self._extends(leaving, declared.result, None)

    def hands_back(self, leaving: Decoded, due: ResultAddress) -> None:
        if self._guest.cpu.get(due.register) != due.address:
            self._reporter.report("result-pointer", values.no_result_pointer, due.tail_call or leaving, due)

    def _extends(self, passer: Decoded, placement: Placement, callee: GuestFunction | None) -> None:
        name = placement.pieces[0].register if placement.extension and placement.pieces else None
        if name is None:
            return
        guest, width = self._guest, 8 * placement.size
        whole = 1 << 8 * self._extended_size
        bits = guest.cpu.get(name) % whole
        low = bits % (1 << width)
        if bits == (signed(low, width) if placement.extension == "sign" else low) % whole:
            return
        # A compiler leaves anything in the register of an argument that it knows to be ignored.
        if guest.calls.top.function.is_assembly or self._opinion.about("integer-extension", passer):
            self._reporter.report("integer-extension", values.not_extended, passer, name, placement, callee)
