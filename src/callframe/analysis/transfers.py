"""The last instruction of a block: where control goes from there, and in what state."""

from __future__ import annotations

from collections.abc import Sequence

from callframe.abi.helpers import SOUNDS_FATAL, Helper
from callframe.analysis import pops as callee_pops
from callframe.analysis.branches import outcome_compared, refined
from callframe.analysis.callees import Callees
from callframe.analysis.calls import Calls, any_of
from callframe.analysis.facts import Block, Call, Callee, Exit, Gap, Use
from callframe.analysis.graph import Graph
from callframe.analysis.options import NeedsNames, Options
from callframe.analysis.routines import stand_in
from callframe.analysis.state import State
from callframe.analysis.stepper import Stepper
from callframe.analysis.tables import Tables
from callframe.analysis.values import (
    COPIED,
    LOST,
    RETURN_ADDRESS,
    Base,
    Place,
    Value,
    entry_register,
    kind_of,
)
from callframe.arch.effects import NONE, Flow, Instruction, Op

_LONGEST_TRAP = 16
_COMPUTED = ("table", "number")
_SYSTEM_GAPS = {
    "thread": ("stack-switch", "it starts a thread, which goes on from here on a stack of its own"),
    "signal-return": ("signal-trampoline", "it returns from a signal handler"),
}


class Transfers:
    def __init__(
        self,
        entry: int,
        cfa: Base,
        stepper: Stepper,
        graph: Graph,
        callees: Callees,
        tables: Tables,
        options: Options,
    ) -> None:
        self._entry = entry
        self._stepper = stepper
        self._graph = graph
        self._callees = callees
        self._tables = tables
        self._options = options
        self._code = callees.code
        self._cpu = callees.code.cpu
        self._convention = callees.identity(entry)[0]
        self._pushed = self._convention.abi.return_address_size
        self._entry_sp = (cfa, -self._pushed)
        self._calls = Calls(stepper, self._convention, callees, keeps_relations=options.sizes)
        self._edges: list[tuple[int, State]] = []
        self._breaks: set[Block] = set()
        self._resumed: set[int] = set()
        self._destinations: dict[int, set[int]] = {}
        self._unresolved: set[int] = set()
        self._has_return_trap = False
        self._extent = callees.code.stated_extent(entry) or (0, 0)
        self._temporaries = slice(self._cpu.temporaries[0], None)
        self._blanks = [None] * len(self._cpu.temporaries)
        self._links: set[Value] = set()
        self._after_helpers: set[int] = set()
        self._guessed: list[range] = []
        self._handlers: dict[int, list[int]] = {}
        self.tables_in_code: set[tuple[int, int]] = set()
        source = callees.code.program.source
        self._is_course = callees.settings.profile == "course" or (source is not None and source.course)
        self.labels: set[int] = set()
        self.assumptions: dict[int, str] = {}
        self.returns_from_interrupt = False

    def leave(self, block: Block) -> None:
        """Finish a block whose instructions the stepper has just run."""
        stepper = self._stepper
        address, instruction = block.addresses[-1], block.instructions[-1]
        flow, following = instruction.flow, address + instruction.size
        direct = (address + instruction.displacement) & stepper.arithmetic.mask
        target = direct if instruction.via == NONE else stepper.registers[instruction.via]
        self._block, self._edges = block, []
        self._tidy()
        if flow is Flow.BRANCH:
            self._branch(instruction, address, direct)
        elif flow is Flow.CALL:
            self._call(instruction, address, target)
        elif flow is Flow.NEXT or (flow is Flow.BREAK and address in self._resumed):
            self._go(address, following, stepper.state)
        elif flow is Flow.JUMP:
            self._jump(address, target)
        elif flow is Flow.RETURN:
            self._return(instruction, address, target)
        elif flow is Flow.SYSTEM_CALL:
            self._system_call(address, following)
        elif flow is Flow.BREAK:
            self._breaks.add(block)
        elif flow is Flow.INTERRUPT_RETURN:
            self.returns_from_interrupt = True
            stepper.events.append(
                Exit(address, "interrupt", stepper.state, self._above_link(), RETURN_ADDRESS)
            )
        elif flow is Flow.UNSUPPORTED:
            self._gap(address, "unknown-instruction", "the instruction is not one that callframe knows")
        if not self._options.sizes and stepper.sp[0].kind == "alloca":
            raise NeedsNames(sizes=True)
        block.after, block.events = stepper.state, stepper.events
        enter = self._graph.enter
        successors = [enter(block, start, state) for start, state in self._edges]
        block.successors = successors if len(successors) < 2 else list(dict.fromkeys(successors))

    def _tidy(self) -> None:
        self._stepper.registers[self._temporaries] = self._blanks

    def _gap(self, address: int, kind: str, reason: str) -> None:
        self._stepper.events.append(Gap(address, kind, reason))

    def _above_link(self) -> Place:
        base, offset = self._stepper.sp
        return base, offset + self._pushed

    def _branch(self, instruction: Instruction, address: int, target: int) -> None:
        state, sp, prune = self._stepper.state, self._cpu.stack_pointer, self._options.paths_apart
        if prune and state.comparison is None:
            state.comparison = outcome_compared(self._block, state, self._cpu.word)
        if state.comparison is None:
            self._go(address, address + instruction.size, state)
            self._go(address, target, state)
            return
        for taken, destination in ((False, address + instruction.size), (True, target)):
            edge = refined(state, instruction.condition, taken=taken, stack_pointer=sp, prune=prune)
            if edge is not None:
                self._go(address, destination, edge)

    def _go(self, address: int, target: int, state: State) -> None:
        """Control passes to a known address with no link: within the function, or by a tail call."""
        code = self._code
        if (
            state.comparison is None
            and self._extent[0] < target < self._extent[1]
            and target not in code.boundaries
        ):
            self._edges.append((target, state))
            return
        instruction = code.at(target)
        if state.comparison is not None and (
            instruction is None or instruction.sets_flags or not self._options.naming
        ):
            state = State(state.registers, state.cells, state.relations, None, state.compared)
        released = state.registers[self._cpu.stack_pointer] == self._entry_sp
        if target not in code.boundaries and instruction is not None:
            start, end = self._extent
            if start <= target < end or not (
                code.is_foreign(target) or (released and self._is_elsewhere(target))
            ):
                self._edges.append((target, state))
                return
        extent = code.stated_extent(address) or (
            code.extent(address) if code.program.kind == "object" else None
        )
        if code.compiled and extent and target == extent[1] and not (released and instruction is not None):
            return  # What a compiler knows to be unreachable, it lets run off the end.
        if code.compiled and not released and self._is_empty_part(target):
            return
        helper = self._callees.identity(target)[2]
        if (
            helper is not None
            and helper.kind == "indirect"
            and helper.register
            and state is self._stepper.state
        ):
            self._jump(address, state.registers[self._cpu.number(helper.register)])
            return
        forwarded = self._callees.forwarded(target)
        if forwarded != target or target in code.externals or self._is_tail_call(target, released):
            self._tail_call(address, self._callees.at(target), state)
        elif instruction is not None:
            self._edges.append((target, state))
        elif not (
            self._is_course and self._is_main()
        ):  # Teaching simulators end a program that runs off its last line.
            self._gap(address, "runs-off", "control runs on from here to where there is no code")

    def _is_empty_part(self, target: int) -> bool:
        """A case that cannot happen may be sent to a cold part with no code, and so to whatever comes next."""
        code, last = self._code, self._block.instructions[-1]
        if (
            not (last.flow is Flow.BRANCH or (last.flow is Flow.JUMP and last.via != NONE))
            or target in code.externals
        ):
            return False
        if code.at(target) is None:
            return code.program.kind == "object"
        if (
            self._extent == (0, 0)
            or target not in code.starts
            or code.is_part(target)
            or code.is_exported(target)
        ):
            return False
        return (
            target != self._entry
            and not self._callees.at(target).summary.shares_frame
            and self._callees.at(target).summary.seen
        )

    def _is_elsewhere(self, target: int) -> bool:
        """Nameless code that a compiler has put outside this function is another function."""
        code = self._code
        if not code.compiled or code.stated_extent(target) is not None:
            return False
        return self._extent != (0, 0) or code.looks_called(target)

    def _is_main(self) -> bool:
        return any(name in ("main", "_start") for name in self._callees.names(self._entry))

    def _is_tail_call(self, target: int, released: bool) -> bool:
        code = self._code
        if code.is_stub(target):
            return True
        is_start = target in code.starts or (released and self._is_elsewhere(target))
        if not is_start or target == self._entry or code.is_part(target):
            return False
        helper = self._callees.identity(target)[2]
        if helper is not None:
            return helper.kind in ("indirect", "return")
        summary = self._callees.at(target).summary
        if summary.irregular or summary.probe or summary.shares_frame:
            return False
        return released or code.function_name(target) is not None or not summary.returns

    def _helper(self, callee: Callee) -> Helper | None:
        return self._callees.helper_named(callee.name) if callee.helper and callee.name else None

    def _tail_call(self, address: int, callee: Callee, state: State, through: Value = None) -> None:
        stepper = self._stepper
        interrupted, events = stepper.state, stepper.events
        stepper.start(state)
        stepper.events = events
        helper = self._helper(callee)
        targets: Sequence[int] = ()
        if helper is not None and helper.kind in ("restore", "return"):
            if helper.kind == "restore":
                events.append(Call(address, callee, stepper.sp, state, True, inlined=True))
                stepper.run((address, each) for each in stand_in(helper, self._convention))
            self._exit(address, self._link_value(), self._above_link(), 0)
        else:
            if helper is not None and helper.kind == "indirect" and helper.register:
                callee, targets = self._indirect_callee(
                    stepper.registers[self._cpu.number(helper.register)], address
                )
            elif callee.summary.continuation is not None:
                through = stepper.registers[entry_register(callee.summary.continuation[0])]
                callee, targets = self._calls.continued(callee)
            summary, target, cfa = callee.summary, self._link_value(), self._above_link()
            self._calls.note_arguments(callee)
            events.append(
                Call(
                    address,
                    callee,
                    stepper.sp,
                    state,
                    True,
                    tuple(targets),
                    summary.pops or 0,
                    summary.returns,
                    through=None if targets else through,
                )
            )
            if summary.returns:
                self._calls.apply(callee, cfa, RETURN_ADDRESS, 0)
                events.append(Exit(address, "tail", stepper.state, cfa, target, summary.pops))
        stepper.resume(interrupted)
        stepper.events = events

    def _link_value(self) -> Value:
        """Where a callee that is jumped to now will return."""
        stepper = self._stepper
        if self._convention.link != NONE:
            return stepper.registers[self._convention.link]
        return stepper.memory.load_slot(stepper.state, stepper.sp, self._pushed, False)

    def _exit(self, address: int, target: Value, sp: Place, pops: int) -> None:
        stepper = self._stepper
        for register in self._convention.first_results:
            stepper.publish(stepper.registers[register])
            if stepper.registers[register] is COPIED:
                stepper.events.append(Use(address, register, COPIED))
        if target == RETURN_ADDRESS and self._pushed and sp[0].kind == "cfa" and sp[1] > 0:
            sp, pops = (sp[0], 0), pops + sp[1]
        stepper.events.append(Exit(address, "return", stepper.state, sp, target, pops))

    def _return(self, instruction: Instruction, address: int, target: Value) -> None:
        stepper = self._stepper
        just_pushed = any(
            each.op is Op.PUSH for last in self._block.instructions[-2:-1] for each in last.effects
        )
        pushed_over_link = just_pushed and stepper.sp == (self._entry_sp[0], -2 * self._pushed)
        is_code = isinstance(target, int) and (target in self._code.externals or self._code.is_code(target))
        if (
            self._has_return_trap
            and target != RETURN_ADDRESS
            or (pushed_over_link and is_code)
            or target in self._links
        ):
            self._calls.unlink(instruction.pops, address)
            self._jump(address, target)
        elif not self._pushed and isinstance(target, int) and target in self._stepper.taken and is_code:
            self._jump(address, target)
        else:
            self._exit(address, target, self._above_link(), instruction.pops)

    def _jump(self, address: int, target: Value) -> None:
        stepper = self._stepper
        if isinstance(target, int):
            self._go(address, target, stepper.state)
            return
        if target == RETURN_ADDRESS or (entry_register(target) == self._cpu.alternate_link != NONE):
            self._exit(address, target, stepper.sp, 0)
            return
        if not self._options.naming and (kind_of(target) in _COMPUTED or kind_of(target) == "choice"):
            raise NeedsNames
        self._tables.guessed = self._guessed
        found = self._tables.targets(target, address, stepper.taken | self._options.known_data)
        if found and isinstance(target, tuple) and self._code.is_code(start := target[0].address):
            self.tables_in_code.add((start, start + target[0].width))
        computed = isinstance(target, tuple) and target[0].kind in _COMPUTED and not self._is_pointer(target)
        if found is None:
            labels = [] if computed else self._tables.labels(address, stepper.taken)
            found = [label for label in labels if label not in self._code.starts]
            if computed or (not found and self._is_computed(released=stepper.sp == self._entry_sp)):
                self._gap(address, "indirect-jump", "the table behind this jump could not be read")
            elif not found or stepper.sp == self._entry_sp:
                self._unresolved.add(address)
                self._tail_call(address, self._callees.unknown, stepper.state, target)
        destinations = self._destinations.setdefault(address, set())
        destinations.update(found)
        for destination in sorted(destinations):
            self._go(address, destination, stepper.state)
        self.labels.update(start for start, _ in self._edges)

    def _is_computed(self, *, released: bool) -> bool:
        """The destination is the outcome of a sum, so it is no pointer to a function."""
        *earlier, jump = self._block.instructions
        register = jump.effects[0].left if jump.effects and jump.effects[0].op is Op.ADD else jump.via
        writer = next((each for each in reversed(earlier) if each.writes(register)), None)
        if writer is None or jump.via == NONE or (jump.effects and jump.effects[-1].op is Op.LOAD):
            return not released and self._block.addresses[0] in self._after_helpers
        return any(each.op in (Op.ADD, Op.SUBTRACT) and each.right != NONE for each in writer.effects)

    def _is_pointer(self, value: Place) -> bool:
        return value[0].kind == "table" and value[0].width == self._cpu.word and not value[1]

    def _indirect_callee(self, target: Value, address: int) -> tuple[Callee, Sequence[int]]:
        callees = self._callees
        if isinstance(target, int):
            return callees.at(target), ()
        if kind_of(target) == "table" and not self._options.naming:
            raise NeedsNames
        found = self._tables.callees(target, address, self._stepper.taken)
        if not found:
            return callees.unknown, ()
        return any_of([callees.at(each) for each in found], callees.unknown), [
            callees.forwarded(each) for each in found
        ]

    def _call(self, instruction: Instruction, address: int, target: Value) -> None:
        stepper, calls = self._stepper, self._calls
        following = address + instruction.size
        near = isinstance(target, int) and 0 < target - following <= _LONGEST_TRAP
        trapped = near and (after := self._code.at(following)) is not None and after.spins
        if isinstance(target, int) and (trapped or (target == following and not self._is_function(target))):
            # The call is there for the address that it leaves, or to mislead the branch predictor.
            self._has_return_trap |= trapped
            self._links.update([] if trapped or not self._pushed else [following])
            calls.link(instruction, following, address)
            self._edges.append((target, stepper.state))
            return
        callee, targets = self._indirect_callee(target, address)
        helper = self._helper(callee)
        if helper is not None and helper.kind == "indirect" and helper.register:
            callee, targets = self._indirect_callee(
                stepper.registers[self._cpu.number(helper.register)], address
            )
            helper = None
        elif (
            callee.name is None
            and callee.entry is None
            and instruction.link == self._cpu.alternate_link != NONE
        ):
            callee = self._callees.descriptor
        elif callee.summary.continuation is not None:
            callee, targets = calls.continued(callee)
        summary, sp = callee.summary, stepper.sp
        through = target if callee.entry is None and callee.name is None and not targets else None
        call = Call(address, callee, sp, stepper.state.copy(), False, tuple(targets), through=through)
        if summary.probe:
            position = len(stepper.events)
            size = self._cpu.number(helper.register) if helper and helper.register else self._cpu.probe_size
            probed = calls.probe(callee, size)
            stepper.events.insert(position, call._replace(probed=probed))
            self._go(address, following, stepper.state)
        elif summary.irregular and callee.entry is not None:
            stepper.events.append(call._replace(inlined=True))
            calls.link(instruction, following, address)
            self._come_back(address, following, calls.run_in_place(callee.entry, address, following))
        elif helper is not None and helper.kind in ("save", "seh-prolog", "seh-epilog", "unknown"):
            self._call_stand_in(call, helper, instruction)
        else:
            self._ordinary_call(call, instruction)

    def _is_function(self, address: int) -> bool:
        return address in self._code.boundaries

    def _come_back(self, address: int, following: int, destination: Value) -> None:
        if destination == following:
            self._go(address, following, self._stepper.state)
        elif destination == RETURN_ADDRESS:
            self._exit(address, destination, self._stepper.sp, 0)
        else:
            self._gap(address, "irregular-callee", "the callee does not come back to this call")

    def _call_stand_in(self, call: Call, helper: Helper, instruction: Instruction) -> None:
        stepper = self._stepper
        size: Value = 0
        if helper.kind == "seh-prolog":
            size = stepper.memory.load_slot(
                stepper.state, (call.sp[0], call.sp[1] + self._pushed), self._pushed, False
            )
        if helper.kind == "unknown" or not isinstance(size, int):
            self._gap(
                call.address, "irregular-callee", f"{call.callee.name} changes this frame in a way not known"
            )
            return
        stepper.events.append(call._replace(inlined=True))
        if instruction.link != NONE:
            stepper.registers[instruction.link] = LOST
        stepper.run((call.address, each) for each in stand_in(helper, self._convention, size))
        self._go(call.address, call.address + instruction.size, stepper.state)

    def _ordinary_call(self, call: Call, instruction: Instruction) -> None:
        stepper, code, callee = self._stepper, self._code, call.callee
        address, following = call.address, call.address + instruction.size
        pops = callee.summary.pops
        if pops is None:
            pops = self._options.pops.get(address)
            if pops is None:
                pops = callee_pops.guess(call, following, stepper.events, self._callees)
        returns = callee.summary.returns and self._comes_back(call, following)
        if callee.summary.doubt:
            self.assumptions[address] = (
                f"{code.label(callee.entry or 0)} keeps the convention ({callee.summary.doubt})"
            )
        self._calls.note_arguments(callee)
        stepper.events.append(call._replace(pops=pops, returns=returns) if pops or not returns else call)
        if instruction.link != NONE:
            stepper.registers[instruction.link] = LOST
        self._calls.apply(callee, call.sp, following, pops if returns else 0)
        self._tidy()
        if not callee.summary.calls_out:
            self._after_helpers.add(following)
        if returns:
            self._go(address, following, stepper.state)
        for pad in (*code.landing_pads(following - 1), *self._except_handlers(call)):
            state = stepper.state.copy()
            row = code.row_at(following - 1)
            state.registers[self._cpu.stack_pointer] = (
                call.sp[0],
                call.sp[1] + (row.pushed_arguments if row else 0),
            )
            for register in self._cpu.exception_registers:
                state.registers[register] = None
            if code.at(pad) is not None:
                self._edges.append((pad, state))

    def _except_handlers(self, call: Call) -> Sequence[int]:
        """A function that has registered a scope table may resume at its handlers. One call stands for all."""
        tables = self._code.scope_tables.handlers
        named = tables.keys() & self._stepper.constants if tables else ()
        if (
            named
            and not self._handlers
            and call.state.registers[self._convention.frame_pointer]
            != self._convention.entry[self._convention.frame_pointer]
        ):
            self._handlers[call.address] = [handler for table in sorted(named) for handler in tables[table]]
        return self._handlers.get(call.address, ())

    def _comes_back(self, call: Call, following: int) -> bool:
        """False where the code after a call shows that it was never meant to return."""
        code, name = self._code, call.callee.name or "the callee"
        if call.address in self._options.dead_ends:
            self.assumptions[call.address] = f"{name} does not return here"
            if not self._options.dead_ends[call.address]:
                self._gap(
                    call.address, "may-not-return", f"the code is right only if {name} does not return here"
                )
            return False
        end = code.past_padding(following)
        if end not in code.boundaries:
            unbounded = code.compiled and code.stated_extent(call.address) is None
            return not (
                unbounded
                and (code.looks_called(end) or end in code.scope_tables.funclets)
                and self._may_end(call)
            )
        if code.continues(call.address, end):
            return True
        if code.compiled or (not call.callee.summary.seen and SOUNDS_FATAL.search(name)):
            return False
        if not call.callee.summary.seen:
            self._gap(
                call.address,
                "may-not-return",
                f"the function ends here, which is right only if {name} never returns",
            )
            return False
        return True

    def _may_end(self, call: Call) -> bool:
        """MSVC lets a function run on into its own `__finally` block, which it also calls."""
        code = self._code
        return not code.scope_tables.funclets or code.ends_functions(call.callee.entry or 0)

    def _system_call(self, address: int, following: int) -> None:
        stepper, cpu = self._stepper, self._cpu
        number = stepper.registers[cpu.system_call_number]
        linux = isinstance(number, int) and not self._convention.abi.windows
        kind = cpu.system_calls.get(number) if linux and isinstance(number, int) else None
        if self._is_course:
            exits = (each for each in cpu.console_exits if each[0] == cpu.system_call_number or not linux)
            if any(stepper.registers[register] == code for register, code in exits):
                return
        if kind == "exit":
            return
        if kind == "clone":
            kind = None if stepper.registers[cpu.thread_stack] in (0, stepper.sp) else "thread"
        if kind is not None:
            self._gap(address, *_SYSTEM_GAPS[kind])
            if kind == "signal-return":
                return
            before = stepper.sp
            stepper.registers[cpu.stack_pointer] = None
            stepper.moved(before)
        for register in self._block.instructions[-1].clobbers:
            stepper.registers[register] = LOST
        for register in cpu.system_call_results:
            stepper.registers[register] = None
        self._go(address, following, stepper.state)

    def overrun(self) -> frozenset[int]:
        """Addresses that turned out to be named by the function, inside what was taken for one table."""
        spans = set(self._guessed)
        return (
            frozenset(each for each in self._stepper.taken for span in spans if each in span)
            if spans
            else frozenset()
        )

    def resume(self) -> bool:
        """Go on after each breakpoint that is followed by code which nothing else reaches."""
        code, resumed = self._code, False
        for block in sorted(self._breaks, key=lambda block: block.end):
            after = code.at(block.end)
            if (
                after is None
                or after.padding
                or block.end in code.boundaries
                or self._graph.covers(block.end)
            ):
                continue
            if code.compiled and (
                block.instructions[-1].padding
                and len(block.addresses) == 1
                or not code.stated_extent(block.end)
            ):
                continue
            self._resumed.add(block.addresses[-1])
            block.successors = [self._graph.enter(block, block.end, block.after)]
            resumed = True
        self._breaks.clear()
        return resumed

    def settle(self, blocks: Sequence[Block]) -> None:
        """A jump to an unknown address was taken for a tail call. That is in doubt if code is left over."""
        for block in blocks if self._unresolved else ():
            address = block.addresses[-1]
            exits = [event for event in block.events if isinstance(event, Exit)]
            if address not in self._unresolved or not exits:
                continue
            extent = self._code.stated_extent(address)
            if extent is None and self._code.program.kind == "object":
                extent = self._code.extent(address)
            released = exits[-1].sp == (self._entry_sp[0], 0)
            handed = any(isinstance(each, Call) and kind_of(each.through) == "entry" for each in block.events)
            if (self._has_unreached_code(*extent) and not (handed and released)) if extent else not released:
                block.events = [event for event in block.events if not isinstance(event, Exit | Call)]
                block.events.append(Gap(address, "indirect-jump", "where this jump goes is not known"))

    def _has_unreached_code(self, start: int, end: int) -> bool:
        covers, code = self._graph.covers, self._code
        for address, instruction in code.sweep(start, end):
            if not (covers(address) or instruction.padding or instruction.flow in (Flow.TRAP, Flow.BREAK)):
                if (
                    code.program.source is not None
                    and code.function_name(address)
                    and not code.is_taken(address)
                ):
                    return False
                return not self._has_return_trap
        return False
