"""stack-balance: sp comes back to where it was."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from callframe.abi.helpers import fastcall_pops
from callframe.analysis.facts import Access, Block, Exit, Move, Use
from callframe.analysis.joins import came_around
from callframe.analysis.values import (
    COPIED,
    LOST,
    RETURN_ADDRESS,
    Base,
    bounds,
    entry_register,
    kind_of,
    lineage,
)
from callframe.arch.effects import NONE, Op
from callframe.rules.case import Case, exit_noun
from callframe.rules.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.witness import branches, last_write, path_from_entry
from callframe.wording import counted

_MOST_MOVES = 8


def _check(case: Case) -> Iterator[Outcome]:
    facts = case.facts
    if facts.contract == "process-entry" or case.is_runtime_routine:
        return
    balanced = []
    for block, leaving in case.exits:
        bases = lineage(leaving.sp[0])
        if leaving.sp == (facts.cfa, 0):
            balanced.append(leaving)
        elif facts.contract == "interrupt" and (
            bases[0] is not facts.cfa or (case.abi.return_address_size and leaving.sp[1] > 0)
        ):
            if leaving.sp != (facts.cfa, case.abi.word):  # That is an error code, which the CPU pushed.
                yield Doubt(
                    leaving.address, "interrupt-handler", "it returns from an interrupt to another context"
                )
        elif case.analysis.summary(facts.entry).irregular and _is_private_frame_change(case, leaving):
            continue
        elif bases[-1].kind == "switched":
            yield _switched(case, block, leaving, bases[-1])
        elif any(base.kind == "alloca" and base.unit is None for base in bases):
            yield Doubt(
                leaving.address, "unknown-sp", "the stack pointer has moved by an amount that is not known"
            )
        elif merged := next((base for base in bases if base.kind == "merged"), None):
            yield _disagreement(case, merged, leaving)
        elif not _is_private_frame_change(case, leaving):
            yield _unbalanced(case, block, leaving)
    if all(block.successors for block in facts.blocks):
        yield from (_disagreement(case, base, None) for base in facts.merges if _drift(case, base))
    if case.convention.unknown_callee.pops is None:
        yield from _pops(case, balanced)
    else:
        yield from (_wrong_pops(case, each, 0) for each in balanced if each.pops and case.owes())


def _is_private_frame_change(case: Case, leaving: Exit) -> bool:
    """A local routine may build or drop a frame for its caller, which is then judged with that."""
    links = (
        leaving.target == RETURN_ADDRESS or entry_register(leaving.target) == case.cpu.alternate_link != NONE
    )
    links |= kind_of(leaving.target) == "argument" and lineage(leaving.sp[0])[-1].kind == "switched"
    alike = all(other.sp == leaving.sp for _, other in case.exits)
    return links and alike and case.analysis.summary(case.facts.entry).seen and not case.owes()


def _moves(case: Case, path: Sequence[Block]) -> list[Mark]:
    """How sp changes along a path, with the branches that choose it."""
    marks = []
    choices = {mark.address: mark for mark in branches(path)}
    for block in path:
        for move in (event for event in block.events if isinstance(event, Move)):
            if move.after[0] is move.before[0]:
                change = move.after[1] - move.before[1]
                marks.append(
                    Mark(
                        "context",
                        move.address,
                        f"{'frees' if change > 0 else 'takes'} {counted(abs(change), 'byte')}",
                    )
                )
            else:
                marks.append(Mark("context", move.address, f"sets {case.abi.stack_pointer}"))
        if block.addresses[-1] in choices:
            marks.append(choices[block.addresses[-1]])
    return marks if len(marks) <= 2 * _MOST_MOVES else marks[:_MOST_MOVES] + marks[-_MOST_MOVES:]


def _unbalanced(case: Case, block: Block, leaving: Exit) -> Problem:
    sp, (base, offset) = case.abi.stack_pointer, leaving.sp
    if base is case.facts.cfa:
        how = f"{counted(abs(offset), 'byte')} too {'high' if offset > 0 else 'low'}"
        remedy = "free exactly what was taken, on every path"
    else:
        how = (
            "still realigned"
            if base.kind == "realigned"
            else "still lowered by a size known only at run time"
        )
        remedy = f"keep the old {sp} in a frame pointer, and restore it from there"
    marks = [
        mark for mark in _moves(case, path_from_entry(case.facts, block)) if mark.address != leaving.address
    ]
    marks.append(Mark("cause", leaving.address, f"{sp} is {how} here"))
    return Problem(f"{sp} {how}", f"{sp} is {how} at this {exit_noun(leaving)}", remedy, marks)


def _switched(case: Case, block: Block, leaving: Exit, base: Base) -> Outcome:
    """Loading sp is how contexts are switched. Copying it from a frame pointer that is not one is a fault."""
    facts, sp = case.facts, case.abi.stack_pointer
    (value,) = base.members
    effects = case.code.instructions[base.address].effects
    source = next(
        (
            each.left
            for each in effects
            if each.target == facts.stack_pointer and each.op in (Op.COPY, Op.ADD)
        ),
        NONE,
    )
    path = path_from_entry(
        facts, next((each for each in facts.blocks if base.address in each.addresses), block)
    )
    written = last_write(path[:-1] + [_before(path[-1], base.address)], source) if source >= 0 else None
    loaded = written is not None and any(each.op in (Op.LOAD, Op.LOAD_SIGNED) for each in written[2].effects)
    was_frame_pointer = any(
        each.action == "address" and each.register == source for each in facts.events(Access)
    )
    unset = isinstance(value, tuple) and entry_register((value[0], 0)) in case.convention.preserved
    overwritten = written is not None and not case.accesses_at(*written[:2])
    returns = leaving.kind == "return" and source in case.cpu.general
    if not returns or not (
        value in (LOST, COPIED)
        or (unset and case.owes() and not case.code.compiled)
        or (was_frame_pointer and overwritten and not loaded)
    ):
        return Doubt(
            base.address, "stack-switch", "it switches to another stack, as longjmp and context switches do"
        )
    name = case.name(source)
    marks = [
        Mark("cause", base.address, f"{name} does not point into the frame here"),
        Mark("exposure", leaving.address, "leaves with that"),
    ]
    if written:
        marks.insert(0, Mark("context", written[1], f"sets {name}"))
    remedy = (
        f"set {name} from {sp} in the prologue, and keep it in a preserved register that nothing else uses"
    )
    return Problem(name, f"{sp} is restored from {name}, which does not hold it", remedy, marks)


def _before(block: Block, address: int) -> Block:
    count = block.addresses.index(address) if address in block.addresses else 0
    return Block(block.addresses[:count], block.instructions[:count], block.before, block.before)


def _drift(case: Case, merged: Base) -> int:
    """How far sp moves on one turn of the loop at this meeting point."""
    turns = (
        bounds(place, root)[1]
        for place in case.facts.merges[merged][1:]
        if (root := came_around(place, merged))
    )
    return next((turn for turn in turns if turn), 0)


def _disagreement(case: Case, merged: Base, leaving: Exit | None) -> Outcome:
    facts, sp = case.facts, case.abi.stack_pointer
    drifts = {base: drift for base in facts.merges if (drift := _drift(case, base))}
    if drifts and min(drifts.values()) < 0 < max(drifts.values()):
        return Doubt(
            merged.address,
            "unknown-sp",
            "one loop takes stack and another frees it, and their counts are not known",
        )
    # The first meeting point is the cause; later ones only inherit the doubt.
    seen = {merged}
    while earlier := [
        base
        for place in facts.merges[merged]
        for base in lineage(place[0])
        if base.kind == "merged" and base.address != merged.address and base not in seen
    ]:
        merged = earlier[0]
        seen.add(merged)
    drift = next((drift for base, drift in drifts.items() if base.address == merged.address), 0)
    meeting = next((block for block in facts.blocks if block.addresses[0] == merged.address), facts.blocks[0])
    exposure = (
        [Mark("exposure", leaving.address, f"{sp} cannot be right here on every path")] if leaving else []
    )
    if drift:
        inside = [
            move
            for move in facts.events(Move)
            if move.before[0].address == merged.address and move.before[0].kind == "merged"
        ]
        cause = next(
            (move.address for move in inside if (move.after[1] - move.before[1]) * drift > 0), merged.address
        )
        marks = [Mark("cause", cause, "this is not undone within the loop"), *exposure]
        message = f"{sp} {'rises' if drift > 0 else 'falls'} by {counted(abs(drift), 'byte')} on each turn of a loop"
        return Problem(
            "loop", message, "free in each turn what that turn takes, or take it once before the loop", marks
        )
    arrivals = {facts.sp(block.after): block for block in facts.predecessors[meeting]}
    fixed = sorted(place[1] for place in facts.merges[merged] if place[0] is facts.cfa)
    apart = f"{counted(fixed[-1] - fixed[0], 'byte')} apart" if len(fixed) > 1 else "at different places"
    marks = []
    if arrivals:
        wrong = min(
            arrivals,
            key=lambda place: (
                place[0] is facts.cfa and leaving is not None and place[1] + leaving.sp[1] == 0,
                place[1],
            ),
        )
        marks = [
            mark
            for mark in _moves(case, [*path_from_entry(facts, arrivals[wrong]), meeting])
            if mark.address not in meeting.addresses
        ]
    marks.append(Mark("cause", merged.address, f"paths meet here with {sp} {apart}"))
    marks += [each for each in exposure if each.address != merged.address]
    return Problem(
        "paths",
        f"paths meet with {sp} {apart}, and it is not set right afterwards",
        "make every path take and free the same",
        marks,
    )


def _wrong_pops(case: Case, leaving: Exit, wanted: int, why: str = "the convention") -> Problem:
    message = f"this {exit_noun(leaving)} removes {counted(leaving.pops or 0, 'byte')} of arguments, but {why} says {wanted}"
    remedy = (
        f"return with `ret {wanted}`"
        if wanted
        else "return with a plain `ret`: the caller removes the arguments"
    )
    return Problem(
        "arguments",
        message,
        remedy,
        [Mark("cause", leaving.address, f"leaves the caller's {case.abi.stack_pointer} wrong")],
    )


def _likely(case: Case, allowed: range) -> Sequence[int]:
    """Without a prototype, a fastcall function at least removes every stack argument that it reads."""
    reach = case.analysis.summary(case.facts.entry).reach
    if case.code.compiled or case.facts.signature is not None:
        return allowed
    in_registers = {entry_register(use.value) for use in case.facts.events(Use)} & set(case.cpu.general)
    most = allowed[-1] - case.abi.word * (1 + len(in_registers))
    return [pops for pops in allowed if reach <= pops <= max(most, reach)]


def _pops(case: Case, exits: Sequence[Exit]) -> Iterator[Outcome]:
    """On 32-bit x86 the callee may remove its arguments."""
    callees, entry, word = case.analysis.callees, case.facts.entry, case.abi.word
    known = [each for each in exits if each.pops is not None and each.kind != "interrupt"]
    stated = callees.stated_pops(entry)
    fastcall = next(filter(None, map(fastcall_pops, callees.names(entry))), None)
    optimised = case.code.compiled and not case.code.is_exported(entry)
    for each in known:
        if stated is not None and not optimised:
            # The size in a name leaves out a hidden result pointer, which is removed too.
            result = each.state.registers[case.convention.results[0]]
            hidden = (
                case.facts.signature is None
                and isinstance(result, tuple)
                and result[0].parent == (case.facts.cfa, 0)
            )
            decorated = any("@" in name for name in callees.names(entry))
            if (
                each.pops != stated
                and not (hidden and decorated and each.pops == stated + word)
                and case.owes()
            ):
                yield _wrong_pops(case, each, stated, "its prototype" if case.facts.signature else "its name")
        elif fastcall is not None and not optimised and each.pops not in _likely(case, fastcall):
            yield _wrong_pops(case, each, next(iter(_likely(case, fastcall)), fastcall[0]), "its name")
        elif each.pops != known[0].pops:
            yield _wrong_pops(case, each, known[0].pops or 0, "another of its exits")
        elif each.pops and not case.abi.windows and not optimised and callees.declared(entry) is None:
            result = each.state.registers[case.convention.results[0]]
            hands_back = kind_of(result) == "argument" or (
                result is None and (case.code.compiled or not case.is_leaf)
            )
            if not (each.pops == word and hands_back) and case.owes():
                yield _wrong_pops(case, each, 0)


RULE = Rule(
    name="stack-balance",
    summary="sp is wrong at an exit, drifts in a loop, or `ret N` disagrees with the convention.",
    explanation="""\
A function must leave sp where it found it. If it does not, an x86 `ret` takes something else for the return
address, and on RISC-V the caller goes on with every offset into its frame wrong.

Look for an early exit that skips the epilogue, a push with no pop, or a frame size changed in one place only.

On 32-bit x86 a stdcall, fastcall or thiscall function removes its own arguments with `ret N`, and a System V
function removes a hidden result pointer. N is taken from the decorated name or the prototype; a function can
also be given a convention in the configuration file.""",
    abi="sysv64",
    wrong="""\
first:
    push rbx
    test rdi, rdi
    jz .Lnone
    mov eax, [rdi]
    pop rbx
.Lnone:
    ret""",
    right="""\
first:
    push rbx
    test rdi, rdi
    jz .Lnone
    mov eax, [rdi]
.Lnone:
    pop rbx
    ret""",
    check=_check,
)
