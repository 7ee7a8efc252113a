"""An ABI in terms of register numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from callframe.abi import Abi
from callframe.abi.signature import Signature
from callframe.analysis.domain.facts import Need, Summary
from callframe.analysis.domain.values import CLOBBERED, RETURN_ADDRESS, Base, Value
from callframe.arch.cpu import Cpu
from callframe.arch.effects import NONE


class VolatileRun(NamedTuple):
    """The longest run of registers that a call loses. Most code never names them, so they change as one."""

    span: slice
    untouched: list[Value]
    lost: list[Value]
    others: Sequence[int]


class RegisterRoles:
    def __init__(self, abi: Abi, cpu: Cpu) -> None:
        self.abi = abi
        self.cpu = cpu
        widths = {
            lane: min(width - done, cpu.widths[lane])
            for name, width in abi.preserved
            for lane, done in zip(
                cpu.lanes[name], range(0, width, cpu.widths[cpu.number(name)]), strict=False
            )
        }
        self.widths = widths
        """How many bytes of each preserved lane count."""
        self.preserved = tuple(widths)
        self.reserved = self.lanes(abi.reserved)
        self.link = cpu.number(abi.link_register) if abi.link_register else NONE
        self.frame_pointer = cpu.number(abi.frame_pointer)
        self.arguments = tuple(cpu.number(name) for name in (*abi.integer_arguments, *abi.float_arguments))
        self.arguments += self.lanes([abi.result_address or ""])
        counts = [cpu.vector_count] if abi.vector_count else []
        may_take_any = cpu.general if abi.regparm or abi.callee_may_pop else ()
        self.hidden_arguments = (*counts, *may_take_any)
        """Other registers in which a caller in C may pass something."""
        self.results = self.lanes((*abi.integer_results, *abi.float_results, *cpu.vector_results))
        self.first_results = self.lanes((*abi.integer_results[:1], *abi.float_results[:1]))
        self.second_results = tuple(each for each in self.results if each not in self.first_results)
        self.modes = tuple(each for each in (cpu.direction_flag, cpu.mmx_state) if each != NONE)
        fixed = (*(number for number, _ in cpu.constants), *cpu.segments, cpu.variant_vectors)
        self.untouched = (cpu.stack_pointer, *self.reserved, *(each for each in fixed if each != NONE))
        """What no call changes, besides the preserved registers."""
        self.entry: list[Value] = []
        """What each register holds at entry. The stack pointer is left to each function."""
        for number, width in enumerate(cpu.widths):
            must_be_restored = number in widths or number in self.reserved or number == cpu.alternate_link
            watched = number not in (*widths, *self.untouched, *self.modes)
            base = Base(
                "entry", widths.get(number, width), number, must_be_restored=must_be_restored, watched=watched
            )
            self.entry.append(None if number in cpu.temporaries else (base, 0))
        for number, constant in cpu.constants:
            self.entry[number] = constant
        if self.link != NONE:
            self.entry[self.link] = RETURN_ADDRESS
        self.need = Need(abi.call_alignment, 0)
        self.unknown_callee = self.summary(pops=None if abi.callee_may_pop else 0)
        self.volatile_run = self._volatile_run()

    def _volatile_run(self) -> VolatileRun:
        busy = {*self.unknown_callee.kept, *dict(self.unknown_callee.outputs), *self.cpu.temporaries}
        numbers = range(len(self.entry))
        run = max(
            (list(each) for is_busy, each in groupby(numbers, busy.__contains__) if not is_busy), key=len
        )
        span = slice(run[0], run[-1] + 1)
        return VolatileRun(
            span, self.entry[span], [CLOBBERED] * len(run), [each for each in numbers if each not in run]
        )

    def lanes(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(lane for name in names for lane in self.cpu.lanes.get(name, ()))

    def summary(
        self, *, pops: int | None, returns: bool = True, signature: Signature | None = None
    ) -> Summary:
        """What the convention, and a prototype if there is one, promise of a callee."""
        results, reads = self.results, frozenset[int]()
        if signature is not None and not signature.disputed_by and not signature.presumed:
            pieces = signature.result.pieces if signature.result and not signature.result.by_reference else ()
            names = (*(piece.register for piece in pieces if piece.register), signature.result_pointer or "")
            results = self.lanes(names)
            hidden = [signature.result] if signature.result and signature.result.by_reference else []
            used = (piece.register for each in (*signature.parameters, *hidden) for piece in each.pieces)
            reads = frozenset(self.cpu.number(name) for name in used if name and name in self.cpu.lanes)
        outputs: tuple[tuple[int, Value], ...] = (
            *((number, None) for number in results),
            *((number, 0) for number in self.modes),
        )
        kept = (*self.preserved, *self.untouched)
        return Summary(kept, outputs, returns, pops, self.need, reads, reach=self.abi.shadow_space)
