"""All the state of a program that is being run."""

from __future__ import annotations

from callframe.load.program import Program
from callframe.machine.guest.access_guard import guard_accesses
from callframe.machine.guest.calls import Activation, CallStack, Observer
from callframe.machine.guest.code import EXIT, GuestCode
from callframe.machine.guest.console import Console, Echo
from callframe.machine.guest.files import FileSystem
from callframe.machine.guest.functions import Functions
from callframe.machine.guest.heap import Heap
from callframe.machine.guest.image import LinkedImage
from callframe.machine.guest.memory import HEAP, AddressSpace
from callframe.machine.guest.plan import RunPlan
from callframe.machine.guest.processor import Processor
from callframe.machine.guest.stack import Stack


class Guest:
    """It starts loaded, and about to enter its first function."""

    def __init__(self, plan: RunPlan, cpu: Processor, echo: Echo | None) -> None:
        self.plan = plan
        self.image = image = plan.image
        self.abi = image.abi
        self.cpu = cpu
        self.memory = memory = AddressSpace(cpu.uc, image.abi.word)
        # A page that two chunks share gets the rights of the first.
        for chunk in sorted(image.chunks, key=lambda chunk: (not chunk.executable, not chunk.writable)):
            memory.map(chunk.address, chunk.size, writable=chunk.writable, executable=chunk.executable)
            memory.place(chunk.address, chunk.data)
        self.code = GuestCode(image, cpu, memory, intel=plan.intel)
        cpu.note_mode(image.mode_at(plan.start.address))
        self.stack = Stack(cpu.uc, memory, plan.limits.stack, plan.entry_alignment, plan.limits.guard)
        self.heap = Heap(memory, plan.limits.heap, _heap_start(image))
        if image.simulator and plan.course:
            guard_accesses(cpu.uc, memory, self.heap, image, image.simulator)
        self.console = Console(plan.keyboard, plan.limits.output, echo)
        self.files = FileSystem(plan.files, plan.limits.heap)
        self.functions = Functions(image, cpu, plan.declarations, course=plan.course)
        first, return_address = self.functions.at(plan.start.address), None if plan.start.process else EXIT
        self.calls = CallStack(Activation(first, self.stack.top, return_address, None, b"", 0))
        self.observer: Observer | None = None
        self.steps = 0
        self.place = self.code.at(plan.start.address)
        """Once the run has stopped, the instruction to blame."""
        self.place_step = 0
        """How many instructions ran before that one."""
        self.serving: str | None = None
        """The name of the runtime's routine that ran last."""
        self.notes: dict[str, str] = {"start": plan.start.note} if plan.start.note else {}
        """For the user, by what each is about."""

    def is_exercise(self, unit: Program | None) -> bool:
        """It is assembly under the course profile, or for a teaching simulator."""
        source = unit.source if unit else None
        return source is not None and source.language == "assembly" and (self.plan.course or source.course)


def _heap_start(image: LinkedImage) -> int:
    if image.simulator is None:
        return HEAP
    return max(image.simulator.heap, *(chunk.address + chunk.size for chunk in image.chunks))
