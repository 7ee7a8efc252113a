"""Call instructions: what kind of callee is there, whether it comes back, and where exceptions land."""

from __future__ import annotations

from collections.abc import Sequence

from callframe.abi.helpers import EXIT_UNLESS_ZERO, SOUNDS_FATAL, Helper
from callframe.analysis.departures import Departures
from callframe.analysis.facts import Call, Callee, Event
from callframe.analysis.jumps import Jumps
from callframe.analysis.pop_guesses import guess_pops
from callframe.analysis.routines import stand_in
from callframe.analysis.values import LOST, RETURN_ADDRESS, Value
from callframe.arch.effects import NONE, Instruction

_LONGEST_TRAP = 16
_HIGHEST_STATUS = 255
_FRAME_BUILDERS = ("save", "seh-prolog", "seh-epilog", "unknown")


class CallSites:
    def __init__(self, departures: Departures, jumps: Jumps) -> None:
        self._run = departures
        self._jumps = jumps
        self._code = departures.code
        self._handlers: dict[int, list[int]] = {}
        self._before_helper: dict[int, Sequence[Event]] = {}
        """By return point. Control Flow Guard checks a pointer after the arguments for it are pushed."""
        self.links: set[Value] = set()
        """Return addresses that the function pushes by a call to its own next instruction."""

    def call(self, instruction: Instruction, address: int, target: Value) -> None:
        run, stepper = self._run, self._run.stepper
        following = address + instruction.size
        near = isinstance(target, int) and 0 <= target - following <= _LONGEST_TRAP
        if near and isinstance(target, int) and self._only_links(instruction, address, target):
            return
        callee, targets = self._callee(instruction, address, target)
        summary, helper = callee.summary, run.helper(callee)
        through = target if callee.entry is None and callee.name is None and not targets else None
        call = Call(address, callee, stepper.sp, stepper.state.copy(), False, tuple(targets), through=through)
        if summary.probe:
            position = len(stepper.events)
            size = run.cpu.number(helper.register) if helper and helper.register else run.cpu.probe_size
            probed = run.calls.probe(callee, size)
            stepper.events.insert(position, call._replace(probed=probed))
            self._jumps.go(address, following, stepper.state)
        elif summary.irregular and callee.entry is not None:
            stepper.events.append(call._replace(inlined=True))
            run.calls.link(instruction, following, address)
            self._come_back(address, following, run.calls.run_in_place(callee.entry, address, following))
        elif helper is not None and helper.kind in _FRAME_BUILDERS:
            self._run_stand_in(call, helper, instruction)
        else:
            self._ordinary(call, instruction)

    def _only_links(self, instruction: Instruction, address: int, target: int) -> bool:
        """Follow a call that is there for the address it leaves, or to mislead the branch predictor."""
        run, following = self._run, address + instruction.size
        if target == following:
            if target in self._code.boundaries:
                return False
            self.links.update([following] if run.pushed else [])
        elif (after := self._code.at(following)) is not None and after.spins:
            self._jumps.has_return_trap = True
        else:
            return False
        run.calls.link(instruction, following, address)
        run.edges.append((target, run.stepper.state))
        return True

    def _callee(self, instruction: Instruction, address: int, target: Value) -> tuple[Callee, Sequence[int]]:
        run = self._run
        callee, targets = run.callee(target, address)
        helper = run.helper(callee)
        if helper is not None and helper.kind == "indirect":
            return run.callee(run.thunk_target(helper), address)
        if (
            callee.name is None
            and callee.entry is None
            and instruction.link == run.cpu.alternate_link != NONE
        ):
            return run.callees.descriptor, ()
        return run.calls.continued(callee) if callee.summary.continuation else (callee, targets)

    def _come_back(self, address: int, following: int, destination: Value) -> None:
        run = self._run
        if destination == following:
            self._jumps.go(address, following, run.stepper.state)
        elif destination == RETURN_ADDRESS:
            run.exit(address, destination, run.stepper.sp, 0)
        else:
            run.gap(address, "irregular-callee", "the callee does not come back to this call")

    def _run_stand_in(self, call: Call, helper: Helper, instruction: Instruction) -> None:
        run, stepper = self._run, self._run.stepper
        size: Value = 0
        if helper.kind == "seh-prolog":
            size = stepper.memory.load_slot(stepper.state, run.above_link(), run.pushed, False)
        if helper.kind == "unknown" or not isinstance(size, int):
            run.gap(
                call.address, "irregular-callee", f"{call.callee.name} changes this frame in a way not known"
            )
            return
        stepper.events.append(call._replace(inlined=True))
        if instruction.link != NONE:
            stepper.registers[instruction.link] = LOST
        stepper.run(call.address, stand_in(helper, run.convention, size))
        self._jumps.go(call.address, call.address + instruction.size, stepper.state)

    def _ordinary(self, call: Call, instruction: Instruction) -> None:
        run, stepper, summary = self._run, self._run.stepper, call.callee.summary
        address, following = call.address, call.address + instruction.size
        pops = run.options.pops.get(address) if summary.pops is None else summary.pops
        if pops is None:
            earlier = self._before_helper.get(run.block.addresses[0], ())
            pops = guess_pops(call, following, (*earlier, *stepper.events), run.callees)
        elif call.callee.helper and not pops:
            self._before_helper[following] = tuple(stepper.events)
        returns = summary.returns and self._comes_back(call, following)
        if summary.doubt and not self._code.is_exported(call.callee.entry or 0):
            name = self._code.label(call.callee.entry or 0)
            run.assumptions[address] = f"{name} keeps the convention ({summary.doubt})"
        run.calls.note_arguments(call.callee)
        stepper.events.append(call._replace(pops=pops, returns=returns) if pops or not returns else call)
        if instruction.link != NONE:
            stepper.registers[instruction.link] = LOST
        run.calls.apply(call.callee, call.sp, following, pops if returns else 0)
        stepper.registers[run.temporaries] = run.blanks
        if not summary.calls_out:
            self._jumps.after_helpers.add(following)
        if returns:
            self._jumps.go(address, following, stepper.state)
        for pad in (*self._code.landing_pads(following - 1), *self._except_handlers(call)):
            if self._code.at(pad) is not None:
                self._land(call, pad, following)

    def _land(self, call: Call, pad: int, following: int) -> None:
        run, row = self._run, self._code.row_at(following - 1)
        state = run.stepper.state.copy()
        state.registers[run.cpu.stack_pointer] = (
            call.sp[0],
            call.sp[1] + (row.pushed_arguments if row else 0),
        )
        for register in run.cpu.exception_registers:
            state.registers[register] = None
        run.edges.append((pad, state))

    def _except_handlers(self, call: Call) -> Sequence[int]:
        """A function with a scope table may resume at its handlers. One call stands for all."""
        tables, convention = self._code.scope_tables.handlers, self._run.convention
        if tables and not self._handlers:
            named = sorted(tables.keys() & self._run.stepper.constants)
            if (
                named
                and call.state.registers[convention.frame_pointer]
                != convention.entry[convention.frame_pointer]
            ):
                self._handlers[call.address] = [handler for table in named for handler in tables[table]]
        return self._handlers.get(call.address, ())

    def _comes_back(self, call: Call, following: int) -> bool:
        """False where the code after a call shows that it was never meant to return."""
        run, code, callee = self._run, self._code, call.callee
        if call.address in run.options.dead_ends:
            name = self._name(callee)
            run.assumptions[call.address] = f"{name} does not return to one of its calls"
            if not run.options.dead_ends[call.address]:
                run.gap(
                    call.address, "may-not-return", f"the code is right only if {name} does not return here"
                )
            return False
        if callee.name in EXIT_UNLESS_ZERO and self._passes_exit_status(call):
            return False
        end = code.past_padding(following)
        if end not in code.boundaries:
            return not (
                code.compiled and code.stated_extent(call.address) is None and self._ends_at(callee, end)
            )
        if code.continues(call.address, end) or (callee.summary.seen and not code.compiled):
            return True
        if not code.compiled and not SOUNDS_FATAL.search(callee.name or ""):
            reason = f"the function ends here, which is right only if {self._name(callee)} never returns"
            run.gap(call.address, "may-not-return", reason)
        return False

    def _passes_exit_status(self, call: Call) -> bool:
        """Only an import of a linked file is surely the C library's function of that name."""
        registers, program = self._run.convention.arguments, self._code.program
        first = call.state.registers[registers[0]] if registers else call.state.stored_at(call.sp)
        imported = call.callee.entry is None and program.kind != "object" and program.format == "elf"
        return imported and isinstance(first, int) and 0 < first <= _HIGHEST_STATUS

    def _name(self, callee: Callee) -> str:
        return (callee.name or "the callee") if callee.entry is None else self._code.label(callee.entry)

    def _ends_at(self, callee: Callee, end: int) -> bool:
        """Nothing bounds this function, but what follows the call is called from elsewhere."""
        code, funclets = self._code, self._code.scope_tables.funclets
        if not code.looks_called(end) and end not in funclets:
            return False
        # MSVC lets a function run on into its own `__finally` block, which it also calls.
        return not funclets or code.ends_functions(callee.entry or 0)
