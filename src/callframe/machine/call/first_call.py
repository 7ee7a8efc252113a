"""Sets the machine up as the first function's caller would, and reads what comes back."""

from __future__ import annotations

from itertools import accumulate

from callframe.abi.ctype import Prototype
from callframe.errors import CallframeError
from callframe.machine.call.arguments import Arguments, Buffer
from callframe.machine.call.results import Result, guessed_result
from callframe.machine.guest import memory, passing
from callframe.machine.guest.code import EXIT
from callframe.machine.guest.literals import Literal
from callframe.machine.guest.processor import CALLERS_OWN
from callframe.machine.guest.scalars import prototype_of
from callframe.machine.guest.simulator import Simulator
from callframe.machine.guest.state import Guest
from callframe.machine.guest.values import decoded, shown
from callframe.machine.limits import size_text
from callframe.machine.model import PassedBuffer, Value


class FirstCall:
    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._arguments = Arguments(guest)
        self._buffers: dict[int, Buffer] = {}
        self._initial: dict[int, Value] = {}
        self._result_address = 0
        plan, cpu, abi = guest.plan, guest.cpu, guest.abi
        self.function = function = guest.calls.top.function
        self._prototype: Prototype | None = None
        cfa = guest.stack.top
        whole_program = plan.start.arguments is None
        # Course simulators start every register at zero, and their programs count on it.
        if not (plan.start.process or (plan.course and whole_program)):
            for name, width in function.convention.widths.items():
                cpu.set(name, cpu.marker(name, CALLERS_OWN) % (1 << 8 * width), width)
        simulator = guest.image.simulator
        is_c = function.unit and function.unit.source and function.unit.source.language == "c"
        if whole_program and simulator and simulator.name and not is_c:
            self._start_as(simulator, cfa)
        elif plan.start.process and not (plan.course and simulator):
            self._push_command_line(cfa)
        elif plan.start.arguments is None:
            self._call_main(cfa)
        else:
            self._call(guest.functions.prototype(function), plan.start.arguments, cfa)
        returns = not plan.start.process
        cpu.set(abi.stack_pointer, cfa - abi.return_address_size * returns)
        if returns and abi.link_register:
            cpu.set(abi.link_register, EXIT | guest.image.runtime_mode)
        elif returns:
            guest.memory.put_number(cfa - abi.word, EXIT)
        guest.calls.top.entry = cpu.snapshot()
        guest.calls.top.owner_of_convention = function if returns else None

    def _command_line(self) -> list[int]:
        words = self._guest.plan.command_line
        return [self._arguments.on_heap(word.encode(errors="surrogateescape") + b"\0") for word in words]

    def _words(self, numbers: list[int]) -> bytes:
        return b"".join(number.to_bytes(self._guest.abi.word, "little") for number in numbers)

    def _push_command_line(self, sp: int) -> None:
        """As Linux starts a process: argc, argv, no environment and no auxiliary vector."""
        argv = self._command_line()
        self._require_room(self._guest.abi.word * (len(argv) + 5))
        self._guest.memory.write(sp, self._words([len(argv), *argv, 0, 0, 0, 0]))

    def _start_as(self, simulator: Simulator, sp: int) -> None:
        """The command line lies above sp, and not on the heap. Its pointers have 4 bytes at any width."""
        guest = self._guest
        for name, value in simulator.registers.items():
            guest.cpu.set(name, value)
        words = guest.plan.command_line[0 if simulator.names_program else 1 :]
        if not (words and simulator.arguments_on_stack):
            return
        strings = [word.encode(errors="surrogateescape") + b"\0" for word in words]
        head = [len(words)] if "argc" in simulator.arguments_on_stack else []
        first = sp + 4 * (len(head) + len(words) + 1)
        *argv, end = accumulate(map(len, strings), initial=first)
        self._require_room(end - sp)
        table = b"".join(number.to_bytes(4, "little") for number in (*head, *argv, 0))
        guest.memory.write(sp, table + b"".join(strings))
        for name, value in zip(guest.abi.integer_arguments, (len(words), sp + 4 * len(head)), strict=False):
            guest.cpu.set(name, value)

    def _call_main(self, cfa: int) -> None:
        guest = self._guest
        declared = guest.functions.prototype(self.function)
        if guest.plan.course and len(guest.plan.command_line) == 1 and declared is None:
            return
        argv = self._command_line()
        array = self._arguments.on_heap(self._words([*argv, 0, 0]))
        numbers = (len(argv), array, array + guest.abi.word * (len(argv) + 1))
        main = prototype_of("main", "i:ipp", guest.abi)
        if declared:
            main = main._replace(result=declared.result)
        self._call(main, tuple(Literal("integer", "", number) for number in numbers), cfa)

    def _require_room(self, size: int) -> None:
        if size > memory.CALLER_AREA:
            raise CallframeError(
                f"the arguments take more than the limit of {size_text(memory.CALLER_AREA)} of stack"
            )

    def _call(self, declared: Prototype | None, literals: tuple[Literal, ...], cfa: int) -> None:
        guest, arguments = self._guest, self._arguments
        abi = self.function.convention.abi
        prototype = arguments.prototype(self.function.name, declared, literals)
        if declared is None and abi.callee_may_pop and self.function.name.startswith("@"):
            prototype = prototype._replace(convention="fastcall")
        signature = abi.classify(prototype)
        self._prototype = prototype if declared else None
        self._require_room(signature.stack_size)
        for index, (literal, parameter) in enumerate(zip(literals, prototype.parameters, strict=True)):
            arguments.last_buffer = None
            data = arguments.encode(literal, parameter.type)
            if arguments.last_buffer and parameter.type.kind == "pointer":
                self._buffers[index] = arguments.last_buffer
            placement = signature.parameters[index]
            if placement.by_reference:
                data = self._words([arguments.on_heap(data)])
            passing.deliver(guest.cpu, guest.memory, placement, cfa, data)
        if signature.result and signature.result.by_reference:
            self._result_address = arguments.on_heap(bytes(signature.result.size))
            passing.deliver(
                guest.cpu, guest.memory, signature.result, cfa, self._words([self._result_address])
            )
        vectors = (signature if declared else abi.classify(prototype._replace(variadic=True))).al
        if abi.vector_count and vectors is not None:
            guest.cpu.set(abi.vector_count.register, vectors)
        self._initial = {index: self._contents(buffer) for index, buffer in self._buffers.items()}

    def result(self) -> Result | None:
        """Once the function has returned."""
        guest, prototype = self._guest, self._prototype
        if prototype is None:
            return guessed_result(guest, guest.calls.top, always=True)
        placement = self.function.convention.abi.classify(prototype).result
        if placement is None or prototype.result is None:
            return None
        if placement.by_reference:
            data = guest.memory.read(self._result_address, placement.size)
        else:
            data = passing.fetch(guest.cpu, guest.memory, placement, 0)
        return Result(decoded(prototype.result, data), shown(guest, prototype.result, data))

    def _contents(self, buffer: Buffer) -> Value:
        data = self._guest.memory.read(buffer.address, buffer.type.size)
        return (
            data.partition(b"\0")[0].decode(errors="replace")
            if buffer.is_string
            else decoded(buffer.type, data)
        )

    def buffers(self) -> list[PassedBuffer]:
        now = {index: self._contents(buffer) for index, buffer in self._buffers.items()}
        return [
            PassedBuffer(index + 1, value, repr(value) != repr(self._initial[index]))
            for index, value in now.items()
        ]
