"""Call instructions: what kind of callee is there, whether it comes back, and where exceptions land."""

from __future__ import annotations

from collections.abc import Sequence

from callframe.abi.helpers import Helper
from callframe.abi.rounding import round_up
from callframe.analysis.domain.facts import Call, Callee, Event, Summary
from callframe.analysis.domain.values import CLOBBERED, RETURN_ADDRESS, Value, entry_register, kind_of
from callframe.analysis.flow.calls import is_known_code
from callframe.analysis.flow.context import RunContext
from callframe.analysis.flow.jumps import Jumps
from callframe.analysis.flow.pop_guesses import guess_pops
from callframe.analysis.flow.returns import Returns
from callframe.arch.effects import NONE, PC, Effect, Flow, Instruction, Op

_LONGEST_TRAP = 16
_FRAME_BUILDERS = ("save", "seh-prolog", "seh-epilog", "unknown")


class CallSites:
    def __init__(self, context: RunContext, jumps: Jumps) -> None:
        self._run = context
        self._jumps = jumps
        self._code = context.code
        self.returns = Returns(context)
        self._handlers: dict[int, list[int]] = {}
        self._before_helper: dict[int, Sequence[Event]] = {}
        """By return point. Control Flow Guard checks a pointer after the arguments for it are pushed."""
        self.return_points: set[int] = set()
        self.links: set[Value] = set()
        """Return addresses that the function pushes by a call to its own next instruction."""

    def call(self, instruction: Instruction, address: int, target: Value) -> None:
        run, stepper = self._run, self._run.stepper
        following = address + instruction.size
        if target == RETURN_ADDRESS and not run.pushed and run.author != "compiler":
            run.exit(address, target, stepper.sp, 0)
            return
        near = isinstance(target, int) and 0 <= target - following <= _LONGEST_TRAP
        if near and isinstance(target, int) and self._only_links(instruction, address, target):
            return
        if type(target) is int and (
            self._passes_data(following, target)
            if run.pushed
            else self._is_own_subroutine(instruction, target)
        ):
            self.links.add(following)
            run.calls.link(instruction, following, address)
            run.edges.append((target, stepper.state))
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
        elif helper is not None and helper.kind == "case-table":
            stepper.events.append(call)
            self._switch(helper, address, instruction)
        elif helper is not None and helper.kind in _FRAME_BUILDERS:
            self._run_stand_in(call, helper, instruction)
        else:
            self._ordinary(call, instruction, target)

    def _is_own_subroutine(self, instruction: Instruction, target: int) -> bool:
        """The call is a far jump, or goes to code that may leave this function too. Both are followed."""
        run, code = self._run, self._code
        if instruction.link != run.convention.link or not code.is_code(target) or target == run.entry:
            return False
        extent = code.stated_extent(run.entry)
        if (
            code.cpu.has_guards
            and extent
            and extent[0] < target < extent[1]
            and target not in code.starts
            and run.author == "compiler"
        ):
            return True
        if extent is None and self._is_far_jump(run.block.addresses[-1], target):
            return True
        callee = run.callees.at(target)
        ways = callee.summary.returns_for_caller
        is_in_place = callee.summary.irregular and (ways != () or not code.cpu.has_guards)
        if ways is None or is_in_place or callee.entry != target:
            return False
        values = [run.stepper.registers[each] for each in ways]
        only_goes_on = callee.summary.known_to_return and RETURN_ADDRESS not in values
        return not only_goes_on and all(
            each == RETURN_ADDRESS or is_known_code(each, code) for each in values
        )

    def _is_far_jump(self, address: int, target: int) -> bool:
        """No prologue lies between. A leaf that so passes for a part of this function is followed as one."""
        code, least = self._code, self._code.cpu.far_jump
        if (
            least is None
            or abs(target - address) < least
            or target in code.starts
            or not code.mode_at(address)
        ):
            return False
        return not self._run.callees.link_saves.any_within(min(address, target), max(address, target))

    def _passes_data(self, following: int, target: int) -> bool:
        """A call over a string, or to a label that pops at once, is there to push an address."""
        code = self._code
        if target in code.starts or not (first := code.at(target)):
            return False
        sp = code.cpu.stack_pointer
        pops = (
            first.flow is Flow.NEXT
            and any(each.op is Op.LOAD and each.left == sp for each in first.effects[:1])
            and first.writes(sp)
        )
        return pops or (
            code.is_marked_data(following)
            and target - following > 0
            and all(map(code.is_marked_data, range(following, target)))
        )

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
        if (
            callee is run.callees.unknown
            and instruction.via == NONE
            and type(target) is int
            and self._code.is_marked_data(target)
        ):
            run.gap(address, "indirect-call", "it calls what the file marks as data among its code")
            return self._unjudged(instruction, callee), ()
        if callee is run.callees.unknown and self._may_be_private(target):
            run.gap(address, "indirect-call", "it calls a routine of this file, and which one is not known")
            return self._unjudged(instruction, callee), ()
        if callee is run.callees.unknown and run.convention.abi.system == "darwin":
            callee = self._thread_variable_getter() or callee
        if helper is not None and helper.kind == "indirect":
            return run.callee(run.thunk_target(helper), address)
        if instruction.link not in (NONE, run.convention.link) and not (
            callee.helper or callee.summary.irregular
        ):
            return self._by_another_link(instruction, address, callee, target), targets
        if callee.summary.handed and not callee.summary.continuation:
            return run.calls.specialised(callee)
        return run.calls.continued(callee) if callee.summary.continuation else (callee, targets)

    def _thread_variable_getter(self) -> Callee | None:
        """The first word of a descriptor is called with the descriptor, and may have waited in the frame."""
        run = self._run
        first = run.stepper.registers[run.convention.arguments[0]]
        getter = self._code.program.bound_slots.get(first) if type(first) is int else None
        callee = run.callees.at(getter) if getter in self._code.externals else None
        return callee if callee and callee.helper else None

    def _by_another_link(
        self, instruction: Instruction, address: int, callee: Callee, target: Value
    ) -> Callee:
        """The convention says nothing of such a call, so only the callee's body tells what it does."""
        run = self._run
        if callee.summary.handed:
            callee = run.calls.specialised(callee)[0]
        onward = callee.summary.continuation
        if onward is not None and entry_register(onward[0]) == instruction.link:
            return callee._replace(summary=onward[1])
        is_nameless = callee.name is None and callee.entry is None
        is_loaded = entry_register(target) == NONE
        if (
            is_nameless
            and is_loaded
            and instruction.link == run.cpu.alternate_link
            and run.author != "person"
        ):
            return run.callees.descriptor
        if callee.entry is None or callee.summary.doubt:
            link = run.cpu.names[instruction.link]
            run.gap(
                address,
                "private-convention",
                f"the callee returns through {link}, by a convention of its own",
            )
            return self._unjudged(instruction, callee)
        return callee

    def _switch(self, helper: Helper, address: int, instruction: Instruction) -> None:
        """The routine goes on to a case, by a table that follows the call."""
        run, word = self._run, self._run.cpu.word
        following, entry = address + instruction.size, run.cpu.temporaries[0]
        table = round_up(following, word) if helper.entry == word else following
        load = Op.LOAD_SIGNED if helper.signed else Op.LOAD
        index, distance = run.cpu.number(helper.register or ""), table - address
        effects = (
            Effect(load, entry, PC, index, helper.entry, distance, helper.entry),
            Effect(Op.ADD, entry, PC, entry, 1 if helper.entry == word else 2, distance),
        )
        run.stepper.run(address, [Instruction(0, effects, (index,))])
        run.stepper.registers[instruction.link] = CLOBBERED
        self._jumps.jump(address, run.stepper.registers[entry])

    def _come_back(self, address: int, following: int, destination: Value) -> None:
        run = self._run
        if destination == following:
            self._jumps.go(address, following, run.stepper.state)
        elif destination == RETURN_ADDRESS:
            run.exit(address, destination, run.stepper.sp, 0)
        elif kind_of(destination) in ("table", "number") and not run.pushed:
            self._jumps.jump(address, destination)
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
            stepper.registers[instruction.link] = CLOBBERED
        run.run_stand_in(call.address, helper, size)
        self._jumps.go(call.address, call.address + instruction.size, stepper.state)

    def _ordinary(self, call: Call, instruction: Instruction, target: Value) -> None:
        run, stepper, summary = self._run, self._run.stepper, call.callee.summary
        address, following = call.address, call.address + instruction.size
        pops = run.options.pops.get(address) if summary.pops is None else summary.pops
        if pops is None:
            earlier = self._before_helper.get(run.block.addresses[0], ())
            pops = guess_pops(call, following, (*earlier, *stepper.events), run.callees, run.author)
        elif call.callee.helper and not pops:
            self._before_helper[following] = tuple(stepper.events)
        self.return_points.add(following)
        direct = target if type(target) is int else None
        if run.options.path_sensitive and summary.need and summary.seen:
            call = call._replace(callee=run.calls.with_feasible_need(call.callee))
        returns = summary.returns and self.returns.comes_back(call._replace(pops=pops), direct, following)
        if summary.doubt and not self._code.is_exported(call.callee.entry or 0):
            claim = f"{self._code.label(call.callee.entry or 0)} keeps the convention"
            run.guess(address, "keeps-convention", claim, "its body is not understood")
        run.calls.note_arguments(call.callee)
        stepper.events.append(call._replace(pops=pops, returns=returns) if pops or not returns else call)
        helper = run.helper(call.callee)
        if instruction.link != NONE:
            popped = stepper.state.stored_at(call.sp) if helper and helper.pops_link else CLOBBERED
            stepper.registers[instruction.link] = popped
        run.calls.apply(call.callee, call.sp, following, pops if returns else 0)
        stepper.registers[run.temporaries] = run.blanks
        if not summary.calls_out:
            self._jumps.after_helpers.add(following)
        if returns:
            self._jumps.go(address, following, stepper.state)
        else:
            run.stop(address, "no-return")
        pads = self._code.landing_pads(following - 1)
        if pads is None or not all(map(self._code.at, pads)):
            run.gap(address, "unreadable-table", "the table of where exceptions land cannot be read")
            return
        for pad in (*pads, *self._except_handlers(call)):
            run.ways_out += 1
            self._land(call, pad, following)

    def _may_be_private(self, target: Value) -> bool:
        """It is worked out from an address in this file, rather than loaded."""
        run, arithmetic = self._run, self._run.stepper.arithmetic
        if (
            run.author == "compiler"
            or not isinstance(target, tuple)
            or target[0].kind not in ("table", "number")
        ):
            return False
        return arithmetic.is_address(target[1] & arithmetic.mask)

    def _unjudged(self, instruction: Instruction, callee: Callee) -> Callee:
        """After a gap: whatever the caller relies on may be so, and is no fault to report."""
        kept = tuple(each for each in range(len(self._run.cpu.names)) if each != instruction.link)
        return callee._replace(
            summary=Summary(
                kept, (), calls_out=False, uses_stack=False, seen=True, handed=callee.summary.handed
            )
        )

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
