"""result-pointer: a function that returns a value in memory hands the address of that memory back."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi.signature import Piece
from callframe.analysis.domain.facts import Access, Block, Call
from callframe.analysis.domain.state import State
from callframe.analysis.domain.values import (
    Value,
    kind_of,
)
from callframe.arch.effects import Op
from callframe.rules.shared.arguments import word_argument
from callframe.rules.shared.case import Case, accesses_at, call_at
from callframe.rules.shared.losses import AT_ENTRY, definitions
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.shared.witness import branches, path_from_entry, state_before

_RETURN_THEIR_FIRST = ("memcpy", "memmove", "memset", "strcpy", "strncpy")


def not_returned(register: str) -> str:
    return f"{register} does not hold the address of the result at this return"


def remedy_for(register: str) -> str:
    return f"keep the hidden first argument, and put it in {register} before returning"


def _check(case: Case) -> Iterator[Outcome]:
    own = case.facts.signature
    if own is None or own.result is None or own.result_pointer is None or case.prototype is None:
        return
    name, pointer = own.result_pointer, own.result.pieces[0]
    for block, leaving in case.exits:
        found = _Search(case, pointer).holds(block, block.end, case.cpu.number(name), leaving.state)
        if found is None:
            if not case.grants("kept-pointer"):
                yield Doubt(
                    leaving.address,
                    "lost-track",
                    f"whether {name} holds the address of the result is not known",
                )
        elif not found:
            marks = [
                *branches(path_from_entry(case.facts, block)),
                Mark("cause", leaving.address, "the caller may use it"),
            ]
            yield Problem(name, not_returned(name), remedy_for(name), marks)


class _Search:
    """The analysis forgets the pointer in a slot that a callee can reach, and as a callee's result."""

    def __init__(self, case: Case, pointer: Piece) -> None:
        self._case = case
        self._pointer = pointer
        self._seen: set[tuple[int, int]] = set()

    def _is_pointer(self, value: Value) -> bool:
        if not isinstance(value, tuple) or value[1]:
            return False
        if self._pointer.register is not None:
            return value == self._case.convention.entry[self._case.cpu.number(self._pointer.register)]
        return value[0].kind == "argument" and value[0].parent == (self._case.facts.cfa, self._pointer.stack)

    def holds(self, block: Block, address: int, register: int, state: State) -> bool | None:
        """On every path to this point, where the state is given. None if that cannot be told."""
        value = state.registers[register]
        if value is not None and (self._is_pointer(value) or kind_of(value) != "symbol"):
            return self._is_pointer(value)
        answers = {
            self._sets(where, place, register)
            for place, where in definitions(self._case, block, address, register).items()
        }
        return False if False in answers else None if None in answers or not answers else True

    def _sets(self, block: Block, address: int, register: int) -> bool | None:
        case = self._case
        if address == AT_ENTRY:
            return self._is_pointer(case.convention.entry[register])
        if (address, register) in self._seen:
            return True
        self._seen.add((address, register))
        if call := call_at(block, address):
            return self._passes_it_on(block, call)
        effects = [each for each in case.code.instructions[address].effects if each.target == register]
        if effects and effects[-1].op is Op.COPY and effects[-1].size == case.abi.word:
            source = effects[-1].left
            if source in case.cpu.temporaries:
                return None
            return self.holds(block, address, source, state_before(case.facts, block, address))
        reads = [
            each
            for each in accesses_at(block, address)
            if each.action == "read" and each.register == register
        ]
        if reads and reads[0].size == case.abi.word:
            return self._is_in_slot(reads[0])
        return None if effects and effects[-1].op in (Op.SELECT, Op.ADD, Op.SUBTRACT) else False

    def _is_in_slot(self, read: Access) -> bool | None:
        if read.value is not None and kind_of(read.value) != "symbol":
            return self._is_pointer(read.value)
        stores = [
            each
            for each in self._case.facts.events(Access)
            if each.place == read.place and each.action in ("write", "push")
        ]
        is_own_slot = read.place == (self._case.facts.cfa, self._pointer.stack)
        return (
            True if (stores or is_own_slot) and all(self._is_pointer(each.value) for each in stores) else None
        )

    def _passes_it_on(self, block: Block, call: Call) -> bool | None:
        """The callee gets it as its own hidden argument, or is one that returns its first."""
        signature, name = call.callee.signature, (call.callee.name or "").lstrip("_")
        if (
            signature is not None
            and not signature.result_pointer
            and not name.startswith(_RETURN_THEIR_FIRST)
        ):
            return None if signature.result and signature.result.kind == "pointer" else False
        if signature is None:
            # It may return anything. A pointer that is put in place first was meant to survive.
            result = self._case.convention.results[0]
            is_in_place = not call.tail and self._is_pointer(call.state.registers[result])
            is_only_passed = not call.callee.abi.integer_arguments and self._is_pointer(
                word_argument(block, call, 0)
            )
            return (
                False if is_in_place and not is_only_passed and self._case.facts.author == "person" else None
            )
        passed = word_argument(block, call, 0)
        is_untouched = call.tail and passed is None and self._pointer.stack == 0
        if passed is None and not is_untouched and call.callee.abi.integer_arguments:
            first = self._case.cpu.number(call.callee.abi.integer_arguments[0])
            return self.holds(block, call.address, first, call.state)
        return True if is_untouched or self._is_pointer(passed) else None


RULE = Rule(
    name="result-pointer",
    summary="A function that returns a struct in memory does not hand the hidden pointer back.",
    explanation="""\
On x86, a large result is written through a hidden first argument, and that pointer must also be returned in
rax or eax. Most callers ignore it, so the fault shows only under another compiler or optimisation level.

This rule needs the function's prototype.""",
    abi="sysv64",
    header="struct triple { long a, b, c; };\nstruct triple first(long a);",
    wrong="""\
first:
    mov [rdi], rsi
    ret""",
    right="""\
first:
    mov [rdi], rsi
    mov rax, rdi
    ret""",
    check=_check,
    needs_sound_return=True,
)
