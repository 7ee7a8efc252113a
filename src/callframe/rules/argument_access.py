"""argument-access: a function looks for its arguments where its prototype puts them."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi.rounding import round_up
from callframe.abi.signature import Placement, Signature
from callframe.analysis.domain.facts import Access, Use
from callframe.analysis.domain.values import entry_register
from callframe.arch.effects import NONE, Op
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule
from callframe.rules.shared.witness import last_write, path_from_entry
from callframe.wording import listed


def _where(signature: Signature) -> str:
    places = [
        f"{each.name or f'argument {number}'} in {_pieces(each)}"
        for number, each in enumerate(signature.parameters, 1)
        if each.pieces
    ]
    return f"{signature.name} gets {', '.join(places)}" if places else f"{signature.name} takes no arguments"


def _pieces(placement: Placement) -> str:
    return listed(dict.fromkeys(piece.register or f"CFA{piece.stack:+}" for piece in placement.pieces))


def _passed(signature: Signature) -> list[Placement]:
    hidden = [signature.result] if signature.result and signature.result.by_reference else []
    return [*signature.parameters, *hidden]


def _carriers(case: Case, signature: Signature) -> set[int]:
    """The lanes that may carry an argument."""
    names = [piece.register or "" for each in _passed(signature) for piece in each.pieces]
    if signature.variadic:
        names += signature.va_start.registers if signature.va_start else ()
        names += case.abi.float_arguments if case.abi.shadow_space else ()  # An unnamed real is in both.
        names += [case.name(case.cpu.vector_count)] if case.cpu.vector_count != NONE else []
    return set(case.convention.lanes(names))


def _registers(case: Case, signature: Signature) -> Iterator[Problem]:
    carriers = _carriers(case, signature)
    integer_arguments = case.convention.arguments[: len(case.abi.integer_arguments)]
    uses = [(use.address, entry_register(use.value)) for use in case.facts.events(Use)]
    holders = {(use.address, entry_register(use.value)): use.register for use in case.facts.events(Use)}
    for address, register in (*uses, *_uses_of_preserved(case), *_copies_to_result(case, signature)):
        if register == NONE or register in carriers or case.name(register) in case.lost:
            continue
        name = case.cpu.name_of([register])
        # Compilers compute with whatever is in a register when they know that the outcome is dropped.
        may_be_dropped = register not in integer_arguments and case.grants("dropped-outcome")
        effects = case.code.instructions[address].effects
        as_address = any(
            each.op in (Op.LOAD, Op.LOAD_SIGNED, Op.STORE)
            and each.left == holders.get((address, register), register)
            for each in effects
        )
        if as_address or not may_be_dropped:
            mark = Mark("cause", address, f"uses what the caller left in {name}")
            yield Problem(name, f"{name} is read, but carries no argument", _where(signature), [mark])


def _copies_to_result(case: Case, signature: Signature) -> Iterator[tuple[int, int]]:
    """To return what a register held at entry is a use of it."""
    if signature.result is None or signature.result.by_reference:
        return
    for result in case.convention.lanes(piece.register or "" for piece in signature.result.pieces)[:1]:
        for block, leaving in case.exits:
            source = entry_register(leaving.state.registers[result])
            if source in (NONE, result):
                continue
            if copy := last_write(path_from_entry(case.facts, block), result):
                yield copy.address, source


def _uses_of_preserved(case: Case) -> Iterator[tuple[int, int]]:
    """Code written for System V finds its first arguments in registers that Microsoft x64 preserves."""
    if case.grants("dropped-outcome"):
        return
    for block in case.facts.blocks:
        for address, instruction, state in case.facts.replay(block):
            saves = any(each.op in (Op.XOR, Op.SUBTRACT) for each in instruction.effects)
            for register in () if saves else instruction.uses:
                source = entry_register(state.registers[register])
                if source in case.convention.preserved and source in case.cpu.general:
                    yield address, source


def _slots(case: Case, signature: Signature) -> Iterator[Problem]:
    word, shadow_space = case.abi.word, case.abi.shadow_space
    end = round_up(max(signature.stack_size, shadow_space), word)
    accesses = [
        each for each in case.facts.events(Access) if each.place[0] is case.facts.cfa and not each.indexed
    ]
    for access in accesses:
        offset, reads = access.place[1], access.action == "read"
        if access.action not in ("read", "write"):
            continue
        beyond = not signature.variadic and (offset >= end or (offset + access.size > end and not reads))
        short = (
            reads
            and not case.grants("dropped-outcome")
            and signature.stack_size > shadow_space
            and (
                _holds_no_argument(case, access, accesses)
                or _reads_padding(case, signature, access, accesses)
            )
        )
        if beyond or short:
            verb = "reads" if reads else "writes"
            marks = [Mark("cause", access.address, f"{verb} {case.slot(access.place, access.sp)}")]
            yield Problem(
                f"CFA{offset:+}",
                f"this {verb} CFA{offset:+}, where no argument lies",
                _where(signature),
                marks,
            )


def _holds_no_argument(case: Case, read: Access, accesses: list[Access]) -> bool:
    """The return address or an empty home, read by an offset that forgets a push or the shadow space."""
    if read.place[1] == -case.abi.return_address_size < 0:
        return read.register in case.cpu.general and read.place != read.sp
    filled = any(each.action != "read" and 0 <= each.place[1] <= read.place[1] for each in accesses)
    return 0 <= read.place[1] < case.abi.shadow_space and not filled


def _reads_padding(case: Case, signature: Signature, read: Access, accesses: list[Access]) -> bool:
    """Its instruction reads only bytes that lie between arguments, or in the unused rest of a slot."""
    if not case.abi.shadow_space <= read.place[1] < signature.stack_size:
        return False
    if any(each.action != "read" and each.place[1] >= 0 for each in accesses):
        return False  # The function may keep values of its own in the slots.
    held = [
        range(piece.stack, piece.stack + (case.abi.word if value.extension else piece.size))
        for value in _passed(signature)
        for piece in value.pieces
        if piece.stack is not None
    ]
    together = (each for each in accesses if each.address == read.address)
    return not any(
        each.place[1] < span.stop and span.start < each.place[1] + each.size
        for each in together
        for span in held
    )


def _check(case: Case) -> Iterator[Outcome]:
    if case.prototype is not None and case.facts.contract == "function":
        yield from _registers(case, case.prototype)
        yield from _slots(case, case.prototype)


RULE = Rule(
    name="argument-access",
    summary="A register or stack slot that carries no argument is read, or the caller's frame is written.",
    explanation="""\
This usually means that the code was written for another convention, or that a stack offset was not updated
when a push was added. The rule needs a prototype: from the C source, from debug information or \
from `--header`.""",
    abi="win64",
    header="long long first(long long *items);",
    wrong="""\
first:
    mov rax, [rdx]
    ret""",
    right="""\
first:
    mov rax, [rcx]
    ret""",
    check=_check,
    needs_sound_return=True,
)
