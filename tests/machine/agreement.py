"""Holds every state of a run against what the static analysis says of that instruction."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from callframe.analysis import Analysis
from callframe.analysis.domain.facts import Gap
from callframe.analysis.domain.values import RETURN_ADDRESS, SPAN, bounds, kind_of
from callframe.api.options import prepare
from callframe.inputs import open_program
from callframe.machine.call.start import choose_start
from callframe.machine.checks.monitor import LIVE_RULES
from callframe.machine.engine import Machine
from callframe.machine.guest.calls import Observer
from callframe.machine.guest.console import Keyboard
from callframe.machine.guest.functions import Declarations
from callframe.machine.guest.plan import RunPlan
from callframe.machine.limits import Limits
from callframe.machine.link import link
from tests.machine.corpus import INPUT


class Entered(NamedTuple):
    function: object
    cfa: int
    return_address: int
    registers: bytes


class Comparison(Observer):
    """`counts` has what was compared, and `misfits` what the analysis did not allow for."""

    def __init__(self, path, **options):
        setup = prepare(options)
        self.program = open_program(path, replace(setup.build, to_run=True))
        settings = setup.settings(self.program)
        self.analysis = Analysis(self.program, settings)
        image = link([self.program])
        start, _ = choose_start(image, None, course=False)
        declarations = Declarations(signatures=[settings.signatures])
        plan = RunPlan(
            image, start, declarations, Limits(), Keyboard.of(INPUT), ("test",), frozenset(LIVE_RULES)
        )
        self.machine = Machine(plan)
        self.guest = self.machine.guest
        self.counts = Counter()
        self.misfits = {}
        self._states = {}
        self._live = []

    def run(self):
        self.guest.observer = self
        self.machine.single_step()
        self.entered(self.guest.calls.top, tail=False)
        return self.machine.run(Limits().steps)

    def entered(self, frame, *, tail):
        if tail:
            self._live.pop()
        self._live.append(Entered(frame.function, frame.cfa, frame.return_address, self.guest.cpu.snapshot()))

    def leaving(self, frame):
        self._live.pop()

    def _states_of(self, function):
        """By address of the input; None for a function that the analysis leaves undecided."""
        if function not in self._states:
            facts = self.analysis.facts(function.address - self.guest.image.placed_at(function.address).shift)
            states = defaultdict(list)
            for block in facts.blocks:
                for address, _, state in facts.replay(block):
                    states[address].append((facts.sp(state), dict(state.cells), tuple(state.registers)))
            self._states[function] = None if facts.events(Gap) else states
        return self._states[function]

    def stepping(self, instruction):
        call = self._live[-1]
        states = self._states_of(call.function)
        if states is None:
            self.counts["undecided"] += 1
            return
        address = instruction.address - self.guest.image.placed_at(instruction.address).shift
        verdicts = [self._fit(call, *state) for state in states.get(address, ())]
        slots, misfit = min(
            verdicts, key=lambda verdict: bool(verdict[1]), default=(0, "not in the analysis")
        )
        self.counts.update(sp=1, slots=slots)
        if misfit:
            self.misfits.setdefault(
                f"{call.function.name} at {self.program.printed_address(address):#x}", misfit
            )

    def _fit(self, call, place, cells, registers):
        """How many saved slots were compared, and what does not fit."""
        sp, (base, offset) = self.guest.cpu.sp, place
        low, high = bounds(place)
        if high is None or sp - call.cfa > high or (low is not None and sp - call.cfa < low):
            return 0, f"sp is CFA{sp - call.cfa:+}, not within {low}..{high}"
        # GCC does not align the stack for a callee that it knows to need no alignment.
        if call.cfa % self.guest.abi.call_alignment == 0 and (sp - offset) % base.step != base.residue:
            return 0, f"sp is {sp:#x}, which is not aligned as {base} says"
        now, cpu = self.guest.cpu.snapshot(), self.analysis.cpu
        for name, width in self.guest.abi.preserved:
            lane = cpu.lanes[name][0]
            value, size = registers[lane], min(width, cpu.widths[lane])
            wanted = self._entry_value(call, value, size)
            if wanted is not None and wanted != self.guest.cpu.value_in(now, name, size):
                return 0, f"{name} does not hold {value}"
        compared = 0
        for key, (value, size) in cells.items():
            origin = call.cfa if abs(key) < SPAN // 2 else sp - offset - base.key
            wanted = self._entry_value(call, value, size)
            if wanted is not None and abs(origin + key) < SPAN // 2:
                compared += 1
                if (found := self.guest.memory.number(origin + key, size)) != wanted:
                    return 0, f"the slot of {value} holds {found:#x}, not {wanted:#x}"
        return compared, None

    def _entry_value(self, call, value, size):
        if value == RETURN_ADDRESS:
            link = self.guest.abi.link_register
            return self.guest.cpu.value_in(call.registers, link) if link else call.return_address
        if kind_of(value) != "entry" or value[1]:
            return None
        name = self.analysis.cpu.names[value[0].register]
        if name not in self.guest.cpu.spans:
            return None
        lane = self.analysis.cpu.lanes[name].index(value[0].register)
        shift = 8 * self.analysis.cpu.widths[value[0].register] * lane
        return (self.guest.cpu.value_in(call.registers, name) >> shift) % (1 << 8 * size)
