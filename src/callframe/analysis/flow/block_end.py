"""The last instruction of a block: where control goes from there, and in what state.

No path ends in silence. `leave` counts the ways out of each block, and makes a gap of any that is left over.
"""

from __future__ import annotations

from callframe.analysis.domain.facts import Access, Block, Exit, Gap, Move, Stop, Use
from callframe.analysis.domain.joins import Joiner
from callframe.analysis.domain.values import (
    CLOBBERED,
    CLOBBERED_COPY,
    RETURN_ADDRESS,
    Value,
    must_be_restored,
)
from callframe.analysis.flow.call_sites import CallSites
from callframe.analysis.flow.context import RunContext
from callframe.analysis.flow.graph import Graph
from callframe.analysis.flow.jumps import Jumps
from callframe.analysis.flow.options import IsInterrupt, NeedsSymbols
from callframe.arch.effects import NONE, Flow, Instruction, Op

_ENDS = (Exit, Stop, Gap)
_MANY_CELLS = 32
"""Blocks that change none of more than these share them."""


class BlockEnd:
    def __init__(self, context: RunContext, graph: Graph, joiner: Joiner) -> None:
        self.context = context
        self.jumps = Jumps(context, joiner)
        self._calls = CallSites(context, self.jumps)
        self._graph = graph
        self._mask = context.stepper.arithmetic.mask
        self._wants_sizes = not context.options.sizes
        self._breaks: set[Block] = set()
        self._resumed: set[int] = set()

    def leave(self, block: Block) -> None:
        """Finish a block whose instructions the stepper has just run."""
        run, jumps, stepper = self.context, self.jumps, self.context.stepper
        address, instruction = block.addresses[-1], block.instructions[-1]
        flow, via = instruction.flow, instruction.via
        direct = (address + instruction.displacement) & self._mask
        target = direct if via == NONE else stepper.registers[via]
        if run.cpu.mode_bits and via != NONE and type(target) is int:
            target = run.code.destination(target)
        run.block, run.edges, run.successors, run.ways_out = block, [], [], 1 + (flow is Flow.BRANCH)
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
        elif flow is Flow.BREAK or flow is Flow.TRAP:
            self._trap(block)
        elif flow is Flow.INTERRUPT_RETURN:
            if not run.options.interrupt:
                raise IsInterrupt
            stepper.events.append(Exit(address, "interrupt", stepper.state, run.above_link(), RETURN_ADDRESS))
        elif address % run.cpu.instruction_alignment:
            run.gap(address, "unknown-instruction", "no instruction can start at an odd address")
        elif flow is Flow.UNSUPPORTED:
            run.gap(address, "unknown-instruction", "the instruction is not one that callframe knows")
        if len(run.edges) < run.ways_out:
            self._account_for_ends(address)
        if run.cpu.has_guards:
            jumps.split_at_guards()
        if self._wants_sizes and stepper.events and stepper.sp[0].kind == "alloca":
            raise NeedsSymbols(sizes=True)
        if len(stepper.state.cells) > _MANY_CELLS and stepper.state.cells == block.before.cells:
            stepper.state.cells = block.before.cells
        block.after, block.events = stepper.state, stepper.events
        block.successors = successors = run.successors
        for start, state in run.edges:
            successors.append(self._graph.enter(block, start, state))
        if len(successors) > 2 or (len(successors) == 2 and successors[0] is successors[1]):
            block.successors = list(dict.fromkeys(successors))

    def _account_for_ends(self, address: int) -> None:
        run = self.context
        ends = sum(type(event) in _ENDS for event in run.stepper.events)
        if len(run.edges) + ends < run.ways_out:
            run.gap(address, "lost-track", "where control goes from here is not known")

    def _trap(self, block: Block) -> None:
        run, address, last = self.context, block.addresses[-1], block.instructions[-1]
        # Filler after an epilogue, or after a function that nothing bounds, is no trap that anyone meant.
        ran_into_filler = (
            last.padding and len(block.addresses) > 1 and (last.unlikely or not self._is_breakpoint(block))
        )
        is_open = not run.code.stated_extent(address) or any(
            type(each) is Move for each in run.stepper.events
        )
        is_left = run.stepper.sp == run.entry_sp or any(each.padding for each in block.instructions[-2:-1])
        lacks_its_return = (
            last.unlikely
            and run.stepper.sp == run.entry_sp
            and all(each.padding for each in block.instructions)
        )
        if ran_into_filler and (is_open or lacks_its_return) and is_left:
            run.gap(block.addresses[-2], "runs-off", "control runs on from here into the filler after it")
        else:
            run.stop(address, "trap")
            self._breaks.update([block] if last.flow is Flow.BREAK else [])

    def _return(self, instruction: Instruction, address: int, target: Value) -> None:
        run = self.context
        if target != RETURN_ADDRESS and self._is_jump(target):
            run.calls.unlink(instruction.pops, address)
            self.jumps.jump(address, target)
        else:
            run.exit(address, target, run.above_link(), instruction.pops)

    def _is_jump(self, target: Value) -> bool:
        """The return goes to an address that the function has put there on purpose."""
        run = self.context
        if self.jumps.has_return_trap or target in self._calls.links:
            return True
        if not run.pushed and self.jumps.is_offset_address(target):
            return True  # A compiler short of registers sends a switch through the link register.
        if not run.pushed and not must_be_restored(target) and self._pops_what_it_has_put_there():
            return True
        if isinstance(target, tuple) and target[0].kind == "choice" and not run.pushed:
            return all(
                isinstance(each, int) and self._is_jump(run.code.destination(each))
                for each in target[0].members
            )
        if not isinstance(target, int) or not (target in run.code.externals or run.code.is_code(target)):
            return False
        if not run.pushed:
            return target in map(run.code.destination, run.stepper.taken)
        just_pushed = any(
            each.op is Op.PUSH for last in run.block.instructions[-2:-1] for each in last.effects
        )
        return just_pushed and run.stepper.sp == (run.entry_sp[0], -2 * run.pushed)

    def _pops_what_it_has_put_there(self) -> bool:
        """With no register to spare, code jumps by way of the stack. Its link has never been there."""
        run, link = self.context, self.context.convention.link
        if (
            run.stepper.registers[link] != RETURN_ADDRESS
            or run.stepper.sp != run.entry_sp
            or run.block.addresses[0] != run.entry
        ):
            return False
        accesses = [each for each in run.stepper.events if isinstance(each, Access)]
        popped = [
            each
            for each in accesses
            if each.action == "read" and each.register == run.block.instructions[-1].via
        ]
        written = {each.place for each in accesses if each.action == "write"}
        return (
            bool(popped) and popped[-1].place in written and all(each.register != link for each in accesses)
        )

    def _system_call(self, instruction: Instruction, address: int) -> None:
        run = self.context
        stepper, cpu, registers = run.stepper, run.cpu, run.stepper.registers
        source = run.code.program.source
        is_by_argument = source is not None and source.simulator in cpu.services_by_argument
        number = None if is_by_argument else registers[cpu.system_call_number]
        kind = (
            cpu.system_calls.get(number)
            if isinstance(number, int) and run.convention.abi.system != "windows"
            else None
        )
        # One simulator takes the number where Linux does, and another as the first argument.
        console = (
            each
            for each in cpu.console_exits
            if (not is_by_argument if each[0] == cpu.system_call_number else not isinstance(number, int))
        )
        if kind == "exit" or (
            run.is_course and any(registers[register] == code for register, code in console)
        ):
            run.stop(address, "exit")
            return
        if run.is_course and (arguments := run.convention.arguments):
            argument = arguments[0 if isinstance(number, int) else 1]
            if registers[argument] is CLOBBERED_COPY:
                stepper.events.append(Use(address, argument, CLOBBERED_COPY))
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
            registers[register] = CLOBBERED
        for register in cpu.system_call_results:
            registers[register] = None
        self.jumps.go(address, address + instruction.size, stepper.state)

    def resume(self) -> bool:
        """Go on after each breakpoint or doubtful call if nothing else reaches the code that follows it."""
        covers = self._graph.covers
        breaks = [each for each in self._breaks if self._is_breakpoint(each) and not covers(each.end)]
        self._breaks.clear()
        self._resumed.update(block.addresses[-1] for block in breaks)
        again = sorted({*(block.addresses[-1] for block in breaks), *self._calls.returns.release(covers)})
        for address in again:
            self._graph.revisit(address)
        return bool(again)

    def _is_breakpoint(self, block: Block) -> bool:
        """Code of the same function follows the instruction, which may stop a debugger and no more."""
        run, code = self.context, self.context.code
        end = code.past_padding(block.end)
        after = code.at(end)
        if after is None or after.padding or (end in code.boundaries and not code.continues(end - 1, end)):
            return False
        if run.author == "person":
            return True
        fills_gap = block.instructions[-1].padding and block.addresses[-1] in self._calls.return_points
        if code.stated_extent(block.addresses[-1]):
            return not fills_gap
        return not block.instructions[-1].padding and end == block.end and not code.looks_like_start(end)
