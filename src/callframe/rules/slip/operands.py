"""One instruction that cannot be meant as it is written."""

from __future__ import annotations

import re
from collections.abc import Iterator

from callframe.analysis.domain.values import RETURN_ADDRESS, entry_register
from callframe.arch.effects import NONE, Flow, Op
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.slip.chains import Chains
from callframe.rules.slip.data import datum_at
from callframe.rules.slip.steps import FLAGS, LOADS, STORES, Step

_SMALL = 0x10000


def operand_slips(chains: Chains) -> Iterator[Problem]:
    checks = (
        _number_as_address,
        _reversed_access,
        _reversed_copy,
        _sets_sp,
        _other_link,
        _reads_the_link,
        _discards,
        _not_global,
    )
    for step in chains.steps:
        if found := next(filter(None, (check(chains, step) for check in checks)), None):
            yield Problem(
                "operand", *found, [Mark("cause", step.address, "this does not do what it seems to")]
            )


def _number_as_address(chains: Chains, step: Step) -> tuple[str, str] | None:
    code = chains.case.code
    spell = code.cpu.teaching.number_as_address
    for each in step.effects(*LOADS, Op.STORE):
        if spell and (each.left, each.right) == (NONE, NONE) and abs(each.constant) < _SMALL:
            return spell(each.constant, code.syntax)
    return None


def _reversed_access(chains: Chains, step: Step) -> tuple[str, str] | None:
    """The address is the operand that is moved, and the value is the base."""
    case, sp = chains.case, chains.case.cpu.stack_pointer
    for each in step.effects(*LOADS, Op.STORE):
        if min(each.left, each.target) < 0 or each.left in (sp, *case.cpu.temporaries) or each.right != NONE:
            continue
        base, source = step.before[each.left], chains.source(step, each.left)
        is_kept = base == RETURN_ADDRESS or (
            each.op is Op.STORE and entry_register(base) in case.convention.preserved
        )
        is_number = (isinstance(base, int) and 0 < base < _SMALL) or bool(
            source and source.service and source.service.only_gives
        )
        is_label = each.op is Op.STORE and datum_at(case.code, step.before[each.target]) is not None
        if (each.target == sp and is_kept) or (is_label and is_number):
            moved, place = case.name(each.target), case.name(each.left)
            verb = f"stores {moved} at" if each.op is Op.STORE else f"loads {moved} from"
            return (
                f"this {verb} the address in {place}, which holds none: the operands are reversed",
                f"swap {moved} and {place}, so that {moved} gives the address",
            )
    return None


def _reversed_copy(chains: Chains, step: Step) -> tuple[str, str] | None:
    """An argument that nothing has read is overwritten from a register that carries none."""
    case, source = chains.case, step.copied
    targets = step.writes.intersection(case.convention.arguments)
    if source == NONE or len(targets) != 1 or chains.is_entry or not case.code.looks_called(case.facts.entry):
        return None
    [target] = targets
    is_blank = source not in (*case.convention.arguments, case.cpu.stack_pointer, case.convention.link)
    is_blank &= source not in case.convention.untouched and source in case.cpu.general
    if is_blank and chains.setters(step, source) == chains.setters(step, target) == [None]:
        others = [each for each in chains.readers(None, source) if each is not step and not each.saves]
        is_wanted = others or (source in case.convention.first_results and source not in chains.results)
        if is_wanted and not chains.readers(None, target):
            wrong, argument = case.name(source), case.name(target)
            return (
                f"this copies {wrong}, which is not set, over the argument in {argument}",
                f"swap the operands, so that {wrong} is set from {argument}",
            )
    return None


def _discards(chains: Chains, step: Step) -> tuple[str, str] | None:
    code = chains.case.code
    found = None if step.writes else re.match(code.cpu.teaching.discards, code.text(step.address))
    if found is None or code.text(step.address).count(found[1]) > 1 + bool(step.reads):
        return None
    return f"{found[1]} cannot be changed, so this does nothing", "put the value in another register"


def _not_global(chains: Chains, step: Step) -> tuple[str, str] | None:
    """Only a program that names its sections and uses a library is surely meant to be linked as it is."""
    program = chains.case.code.program
    own = [each for each in chains.case.code.symbols.get(step.address, ()) if each.name == "main"]
    source = program.source
    if step is not chains.steps[0] or not own or own[0].exported or source is None or source.course:
        return None
    if not program.externals or not re.search(r"(?im)^\s*(?:\.?section\s+)?\.text\b", source.text):
        return None
    if any(each.exported for each in program.symbols) or chains.case.cpu.console_exits:
        return None
    return (
        "main is not global, so the linker will not find it",
        "declare it with `global main` or `.globl main`",
    )


def _sets_sp(chains: Chains, step: Step) -> tuple[str, str] | None:
    case, sp = chains.case, chains.case.cpu.stack_pointer
    name = case.name(sp)
    number = chains.number_set_by(step, sp)
    if number is not None and abs(number) < _SMALL and (not chains.is_entry or number < 0):
        return (
            f"this sets {name} to the number {number}, and does not move it by that",
            f"add the number to {name} itself",
        )
    narrow = [each for each in step.effects(Op.COPY) if each.target == sp and each.size < case.abi.word]
    if narrow and sp in step.reads:
        return (
            f"only the low 4 bytes of {name} are worked on, which loses the rest",
            f"use all of {name}, with an instruction of full width",
        )
    return None


def _other_link(chains: Chains, step: Step) -> tuple[str, str] | None:
    case, link = chains.case, step.instruction.link
    usual = case.convention.link
    if step.instruction.flow is not Flow.CALL or link in (NONE, usual) or usual == NONE:
        return None
    name, own = case.name(link), case.name(usual)
    if (
        usual in step.reads
        and step.before[usual] == RETURN_ADDRESS
        and link in chains.case.convention.preserved
    ):
        return (
            f"this jumps to {own} and overwrites {name}: the operands are reversed",
            f"call the function in {name} with `{case.cpu.indirect_call} {name}`",
        )
    body = chains.callee(step)
    if body and not body.readers(None, link) and body.readers(None, usual):
        callee = chains.taker(step)
        loader = f"; for its address, use `{case.cpu.teaching.address_loader}`" * (
            link in case.convention.arguments
        )
        return (
            f"this leaves the return address in {name}, but {callee} returns through {own}",
            f"call it with `{case.cpu.transfers[0]} {callee}`{loader}",
        )
    return None


def _reads_the_link(chains: Chains, step: Step) -> tuple[str, str] | None:
    """Where arguments follow a pushed return address, an offset that is too small reads that."""
    case, loads = chains.case, step.effects(*LOADS)
    if (
        case.convention.link != NONE
        or case.cpu.stack_pointer in step.writes
        or not loads
        or loads[0].left < 0
    ):
        return None
    if not any(each.action == "read" and each.place == case.sp_without_frame for each in step.accesses):
        return None
    if chains.is_entry or step.instruction.flow is not Flow.NEXT or not _is_computed_with(chains, step):
        return None
    offset = loads[0].constant + case.abi.return_address_size
    remedy = f"the first argument is at {case.name(loads[0].left)}{offset:+} here"
    if case.abi.integer_arguments:
        remedy = f"arguments arrive in {', '.join(case.abi.integer_arguments)}"
    return "this loads the return address, and no argument", remedy


def _is_computed_with(chains: Chains, load: Step) -> bool:
    """A routine may fetch its return address only to hand it back, or to store it elsewhere."""
    if load.effects(Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.COMPARE):
        return True
    readers = (each for register in load.writes - {FLAGS} for each in chains.readers(load, register))
    return any(each.copied == NONE and not each.effects(*STORES) and not each.hands_over for each in readers)
