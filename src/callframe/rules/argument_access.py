"""argument-access: a function looks for its arguments where its prototype puts them."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi.signature import Signature
from callframe.analysis.facts import Access, Use
from callframe.analysis.values import entry_register
from callframe.arch.effects import NONE, Op
from callframe.rules.case import Case, listed
from callframe.rules.model import Mark, Outcome, Problem, Rule
from callframe.rules.witness import last_write, path_from_entry


def _where(signature: Signature) -> str:
    places = [
        f"{each.name or f'argument {number}'} in {listed(piece.register or f'CFA{piece.stack:+}' for piece in each.pieces)}"
        for number, each in enumerate(signature.parameters, 1)
        if each.pieces
    ]
    return f"{signature.name} gets {', '.join(places)}" if places else f"{signature.name} takes no arguments"


def _registers(case: Case, signature: Signature) -> Iterator[Problem]:
    hidden = [signature.result] if signature.result and signature.result.by_reference else []
    carried = {piece.register for each in (*signature.parameters, *hidden) for piece in each.pieces}
    if signature.variadic:
        carried.update(map(case.name, case.convention.arguments))
        carried.update([case.name(case.cpu.vector_count)] if case.cpu.vector_count != NONE else [])
    uses = [(use.address, entry_register(use.value)) for use in case.facts.events(Use)]
    results = (
        case.convention.lanes(piece.register or "" for piece in signature.result.pieces)
        if signature.result and not hidden
        else ()
    )
    uses += _uses_of_preserved(case)
    for block, leaving in case.exits:
        for result in results[:1]:
            source = entry_register(leaving.state.registers[result])
            if source not in (NONE, result) and (
                copy := last_write(path_from_entry(case.facts, block), result)
            ):
                uses.append((copy[1], source))
    for address, register in uses:
        # Compilers compute with whatever is in a register when they know that the outcome is dropped.
        unset = (
            case.code.compiled
            and register not in case.convention.arguments[: len(case.abi.integer_arguments)]
        )
        if register != NONE and case.name(register) not in carried and not unset:
            name = case.name(register)
            yield Problem(
                name,
                f"{name} is read, but carries no argument",
                _where(signature),
                [Mark("cause", address, f"uses what the caller left in {name}")],
            )


def _uses_of_preserved(case: Case) -> Iterator[tuple[int, int]]:
    """Code written for System V finds its first arguments in registers that Microsoft x64 preserves."""
    if case.code.compiled:
        return
    for block in case.facts.blocks:
        for address, instruction, state in case.facts.replay(block):
            saves = any(each.op in (Op.XOR, Op.SUBTRACT) for each in instruction.effects)
            for register in () if saves else instruction.uses:
                source = entry_register(state.registers[register])
                if source in case.convention.preserved and source in case.cpu.general:
                    yield address, source


def _slots(case: Case, signature: Signature) -> Iterator[Problem]:
    word = case.abi.word
    end = -(-max(signature.stack_size, case.abi.shadow_space) // word) * word
    for access in case.facts.events(Access):
        base, offset = access.place
        if (
            base is not case.facts.cfa
            or access.indexed
            or signature.variadic
            or access.action not in ("read", "write")
        ):
            continue
        home = (
            access.action == "read"
            and 0 <= offset < case.abi.shadow_space
            and isinstance(access.value, tuple)
        )
        unfilled = (
            home
            and isinstance(access.value, tuple)
            and (access.value[0].parent or access.value)[0].kind in ("cfa", "argument")
            and not access.value[0].stack
        )
        if (
            offset >= end
            or (offset + access.size > end and access.action == "write")
            or (unfilled and not case.code.compiled)
        ):
            verb = "reads" if access.action == "read" else "writes"
            message = f"this {verb} the caller's frame at CFA{offset:+}, where no argument lies"
            yield Problem(
                f"CFA{offset:+}",
                message,
                _where(signature),
                [Mark("cause", access.address, f"{verb} {case.slot(access.place, access.sp)}")],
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
when a push was added. The rule needs a prototype: from the C source, from debug information or from `--header`.""",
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
)
