"""The last instruction of a block: where control goes from there, and in what state."""

from __future__ import annotations

from callframe.analysis.call_sites import CallSites
from callframe.analysis.departures import Departures
from callframe.analysis.facts import Block, Exit
from callframe.analysis.graph import Graph
from callframe.analysis.jumps import Jumps
from callframe.analysis.options import IsInterrupt, NeedsNames
from callframe.analysis.values import LOST, RETURN_ADDRESS, Value
from callframe.arch.effects import NONE, Flow, Instruction, Op


class Transfers:
    def __init__(self, departures: Departures, graph: Graph) -> None:
        self.departures = departures
        self.jumps = Jumps(departures)
        self._calls = CallSites(departures, self.jumps)
        self._graph = graph
        self._mask = departures.stepper.arithmetic.mask
        self._wants_sizes = not departures.options.sizes
        self._breaks: set[Block] = set()
        self._resumed: set[int] = set()

    def leave(self, block: Block) -> None:
        """Finish a block whose instructions the stepper has just run."""
        run, jumps, stepper = self.departures, self.jumps, self.departures.stepper
        address, instruction = block.addresses[-1], block.instructions[-1]
        flow, via = instruction.flow, instruction.via
        direct = (address + instruction.displacement) & self._mask
        target = direct if via == NONE else stepper.registers[via]
        run.block, run.edges = block, []
        stepper.registers[run.temporaries] = run.blanks
        if flow is Flow.BRANCH:
            jumps.branch(instruction, address, direct)
        elif flow is Flow.CALL:
            self._calls.call(instruction, address, target)
        elif flow is Flow.NEXT or (flow is Flow.BREAK and address in self._resumed):
            jumps.go(address, address + instruction.size, stepper.state)
        elif flow is Flow.JUMP:
            jumps.jump(address, target)
        elif flow is Flow.RETURN:
            self._return(instruction, address, target)
        elif flow is Flow.SYSTEM_CALL:
            self._system_call(instruction, address)
        elif flow is Flow.BREAK:
            self._breaks.add(block)
        elif flow is Flow.INTERRUPT_RETURN:
            if not run.options.interrupt:
                raise IsInterrupt
            stepper.events.append(Exit(address, "interrupt", stepper.state, run.above_link(), RETURN_ADDRESS))
        elif address % run.cpu.instruction_alignment:
            run.gap(address, "unknown-instruction", "no instruction can start at an odd address")
        elif flow is Flow.UNSUPPORTED:
            run.gap(address, "unknown-instruction", "the instruction is not one that callframe knows")
        if self._wants_sizes and stepper.events and stepper.sp[0].kind == "alloca":
            raise NeedsNames(sizes=True)
        block.after, block.events = stepper.state, stepper.events
        block.successors = successors = []
        for start, state in run.edges:
            successors.append(self._graph.enter(block, start, state))
        if len(successors) > 2 or (len(successors) == 2 and successors[0] is successors[1]):
            block.successors = list(dict.fromkeys(successors))

    def _return(self, instruction: Instruction, address: int, target: Value) -> None:
        run = self.departures
        if target != RETURN_ADDRESS and self._is_jump(target):
            run.calls.unlink(instruction.pops, address)
            self.jumps.jump(address, target)
        else:
            run.exit(address, target, run.above_link(), instruction.pops)

    def _is_jump(self, target: Value) -> bool:
        """The return goes to an address that the function has put there on purpose."""
        run = self.departures
        if self.jumps.has_return_trap or target in self._calls.links:
            return True
        if not isinstance(target, int) or not (target in run.code.externals or run.code.is_code(target)):
            return False
        if not run.pushed:
            return target in run.stepper.taken
        just_pushed = any(
            each.op is Op.PUSH for last in run.block.instructions[-2:-1] for each in last.effects
        )
        return just_pushed and run.stepper.sp == (run.entry_sp[0], -2 * run.pushed)

    def _system_call(self, instruction: Instruction, address: int) -> None:
        run = self.departures
        stepper, cpu, registers = run.stepper, run.cpu, run.stepper.registers
        number = registers[cpu.system_call_number]
        kind = (
            cpu.system_calls.get(number)
            if isinstance(number, int) and not run.convention.abi.windows
            else None
        )
        # One simulator takes the number where Linux does, and another as the first argument.
        console = (
            each
            for each in cpu.console_exits
            if each[0] == cpu.system_call_number or not isinstance(number, int)
        )
        if kind == "exit" or (
            run.is_course and any(registers[register] == code for register, code in console)
        ):
            return
        if kind == "signal-return":
            run.gap(address, "signal-trampoline", "it returns from a signal handler")
            return
        if kind == "thread" or (kind == "clone" and registers[cpu.thread_stack] not in (0, stepper.sp)):
            run.gap(
                address, "stack-switch", "it starts a thread, which goes on from here on a stack of its own"
            )
            before = stepper.sp
            registers[cpu.stack_pointer] = None
            stepper.moved(before)
        for register in instruction.clobbers:
            registers[register] = LOST
        for register in cpu.system_call_results:
            registers[register] = None
        self.jumps.go(address, address + instruction.size, stepper.state)

    def resume(self) -> bool:
        """Go on after each breakpoint that is followed by code which nothing else reaches."""
        blocks = sorted(filter(self._is_breakpoint, self._breaks), key=lambda block: block.end)
        self._breaks.clear()
        for block in blocks:
            self._resumed.add(block.addresses[-1])
            block.successors = [self._graph.enter(block, block.end, block.after)]
        return bool(blocks)

    def _is_breakpoint(self, block: Block) -> bool:
        code = self.departures.code
        after = code.at(block.end)
        if after is None or after.padding or block.end in code.boundaries or self._graph.covers(block.end):
            return False
        fills_gap = block.instructions[-1].padding and len(block.addresses) == 1
        return not code.compiled or (not fills_gap and code.stated_extent(block.end) is not None)
