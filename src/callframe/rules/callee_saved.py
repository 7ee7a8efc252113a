"""callee-saved: preserved registers come back as they were."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.facts import Access, Block, Exit
from callframe.analysis.values import DEAD, Value, entry_register, kind_of
from callframe.arch.effects import Instruction, Op
from callframe.rules.case import Case, exit_noun, listed
from callframe.rules.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.spoiled import spoiled_slots
from callframe.rules.witness import Origin, Where, branches, last_write, origin


def _check(case: Case) -> Iterator[Outcome]:
    entry, reported = case.convention.entry, set[str]()
    if case.facts.contract == "process-entry":
        return
    for block, leaving in case.exits:
        # With sp astray, every restore reads the wrong slot; stack-balance names the cause.
        if leaving.sp != (case.facts.cfa, 0):
            continue
        interrupt = case.facts.contract == "interrupt"
        owed = case.cpu.general if interrupt else case.convention.preserved
        changed = [each for each in owed if leaving.state.registers[each] != entry[each]]
        if not changed or not (interrupt or case.owes()):
            continue
        if (
            interrupt
            and case.analysis.callees.declared(case.facts.entry) != "interrupt"
            and case.code.compiled
        ):
            yield Doubt(
                leaving.address, "interrupt-handler", "it returns from an interrupt with registers changed"
            )
            continue
        by_cause: dict[int, tuple[Origin, list[int]]] = {}
        for register in changed:
            if case.name(register) not in reported and (found := _trace(case, block, leaving, register)):
                reported.add(case.name(register))
                if isinstance(found, Doubt):
                    yield found
                else:
                    swapped = entry_register(leaving.state.registers[register]) in changed
                    by_cause.setdefault(0 if swapped else found.address, (found, []))[1].append(register)
        for found, registers in by_cause.values():
            yield _problem(case, leaving, found, registers)


def _trace(case: Case, block: Block, leaving: Exit, register: int) -> Origin | Doubt | None:
    initial = case.convention.entry[register]
    found = origin(case.facts, block, Where(register), lambda value: value != initial)
    if found is None:
        return Doubt(leaving.address, "lost-track", f"what {case.name(register)} holds here is not known")
    written = last_write(found.path, register)
    if written is None:
        return found
    if not any(each.op in (Op.LOAD, Op.LOAD_SIGNED) for each in written[2].effects):
        if (
            written[1] != found.address
            and leaving.state.registers[register] is None
            and (
                _is_shuffled(case, initial, written[2])
                or _is_turned_back(register, found.instruction, written[2])
            )
        ):
            return Doubt(
                written[1],
                "lost-track",
                f"{case.name(register)} passes through operations that are not followed",
            )
        return found
    reads = [
        each for each in case.accesses_at(*written[:2]) if each.register == register and not each.indexed
    ]
    if reads and reads[0].value is DEAD and any(each.place == reads[0].place for each in spoiled_slots(case)):
        return None  # below-stack or shadow-space names the cause.
    unsure = reads[0].place[0].kind in ("merged", "switched") if reads else initial in case.facts.escaped
    if unsure and leaving.state.registers[register] is None:
        reason = f"{case.name(register)} is restored from memory whose content is not known"
        return Doubt(written[1], "saved-elsewhere", reason)
    key = reads[0].place[0].key + reads[0].place[1] if reads else None
    if key is not None and any(
        each.place == reads[0].place and each.value == initial for each in case.facts.events(Access)
    ):
        spoiled = origin(case.facts, written[0], Where(key=key), lambda value: value != initial, written[1])
        if spoiled is not None:
            return spoiled._replace(path=[*spoiled.path, *found.path[found.path.index(written[0]) + 1 :]])
    return found


def _is_turned_back(register: int, first: Instruction, last: Instruction) -> bool:
    """Both work on the register alone, as a rotation and its inverse do, or two negations."""
    return all(
        each.uses == (register,)
        and (
            each.clobbers == (register,)
            or any(effect.op is Op.MULTIPLY and effect.constant == -1 for effect in each.effects)
        )
        for each in (first, last)
    )


def _is_shuffled(case: Case, initial: Value, restore: Instruction) -> bool:
    """The value went into a vector operation, and the register is set from a vector register."""
    general = (*case.cpu.general, *case.cpu.temporaries)
    sources = (*restore.uses, *(effect.left for effect in restore.effects))
    return any(each >= 0 and each not in general for each in sources) and any(
        state.registers[used] == initial and used not in general and not instruction.writes(used)
        for block in case.facts.blocks
        for _, instruction, state in case.facts.replay(block)
        for used in instruction.uses
    )


def _save(case: Case, register: int) -> Access | None:
    saves = (each for each in case.facts.events(Access) if each.action in ("write", "push"))
    return next((each for each in saves if entry_register(each.value) == register), None)


def _overwrites_save(case: Case, register: int, found: Origin) -> bool:
    return not found.instruction.writes(register) and case.call_at(found.path[0], found.address) is None


def _diagnosis(case: Case, register: int, value: Value, found: Origin) -> tuple[str, str, str]:
    """What is wrong, what to do, and what the last write to the register does."""
    name, other = case.name(register), entry_register(value)
    width = dict(case.abi.preserved).get(name, case.abi.word)
    save, written = _save(case, register), last_write(found.path, register)
    restores = written is not None and written[1] != found.address and bool(case.accesses_at(*written[:2]))
    high_lane = case.cpu.lanes[name][0] != register
    if (other == register and kind_of(value) == "narrowed") or (high_lane and _save(case, register - 1)):
        kept = value[0].width if isinstance(value, tuple) and other == register else 8
        return (
            f"only {kept} of its {width} bytes are restored",
            f"save and restore all {width} bytes of {name}",
            "restores only a part",
        )
    if _overwrites_save(case, register, found):
        return (
            "the slot it is saved in is overwritten",
            "keep this store clear of the saved registers: check its offset and its size",
            "reads that back",
        )
    if other in case.convention.preserved and case.name(other) != name and save is not None:
        remedy = "restore each register from the slot it was saved in: pops go in the reverse order of pushes"
        return (
            f"it holds the caller's {case.name(other)}",
            remedy,
            f"gives it the caller's {case.name(other)}",
        )
    if save is None:
        remedy = (
            f"save {name} before changing it and restore it before every exit, or use a caller-saved register"
        )
        return "it is never saved", remedy, ""
    if restores:
        remedy = f"restore {name} from where it was saved, and let nothing else write that slot"
        return "the slot it is restored from does not hold it", remedy, "reads something else"
    return "it is saved, but not restored on this path", f"restore {name} on this path too", ""


def _problem(case: Case, leaving: Exit, found: Origin, registers: list[int]) -> Problem:
    register = registers[0]
    names, several = listed(map(case.name, registers)), len({case.name(each) for each in registers}) > 1
    detail, remedy, last_label = _diagnosis(case, register, leaving.state.registers[register], found)
    call = case.call_at(found.path[0], found.address)
    label = f"{case.callee_name(call)} changes {names}" if call else f"changes {names}"
    if _overwrites_save(case, register, found):
        label = f"overwrites the saved {names}"
    marks = [Mark("cause", found.address, label), *branches(found.path)]
    if (save := _save(case, register)) and save.address < found.address:
        marks.insert(0, Mark("context", save.address, f"saves {case.name(register)}"))
    written = last_write(found.path, register)
    if last_label and written and written[1] != found.address:
        marks.append(Mark("context", written[1], last_label))
    if leaving.address != found.address:
        marks.append(Mark("exposure", leaving.address, f"the caller gets the wrong {names}"))
    if several:
        detail = f"{case.name(register)} {detail[3:]}" if detail.startswith("it ") else detail
    message = f"{names} must be preserved, but {'are' if several else 'is'} not intact at this {exit_noun(leaving)}: {detail}"
    return Problem(names, message, remedy, marks)


RULE = Rule(
    name="callee-saved",
    summary="A preserved register is not intact at a return or tail call.",
    explanation="""\
A caller may keep values in the preserved registers across any call. A function that changes one, and does
not put it back at its full width, corrupts a variable of some function further up, which fails much later.

The usual causes are an early exit that skips the restores, pops in the wrong order, a 32-bit copy of a
64-bit register, an instruction with hidden outputs such as `cpuid`, and System V code moved to Windows,
where rsi, rdi and xmm6 to xmm15 are preserved too.

A local helper may change these registers. It is then the functions that call it that must save them.""",
    abi="sysv64",
    wrong="""\
vendor:
    xor eax, eax
    cpuid
    mov eax, ebx
    ret""",
    right="""\
vendor:
    push rbx
    xor eax, eax
    cpuid
    mov eax, ebx
    pop rbx
    ret""",
    check=_check,
)
