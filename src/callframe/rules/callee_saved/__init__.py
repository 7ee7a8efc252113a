"""callee-saved: preserved registers come back as they were."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Access, Block, Exit
from callframe.analysis.domain.values import CLOBBERED_SLOT, Value, entry_register
from callframe.analysis.solve.promises import broken_promises, inputs
from callframe.analysis.solve.routines import loads_a_context
from callframe.arch.effects import NONE, Instruction, Op
from callframe.rules.callee_saved.scalable import cut_short
from callframe.rules.callee_saved.wording import described
from callframe.rules.shared.case import Case
from callframe.rules.shared.clobbered_slots import spoiled_slots
from callframe.rules.shared.helper_results import destroyed_by_helpers, vectors_read
from callframe.rules.shared.model import Doubt, Outcome, Rule
from callframe.rules.shared.witness import Origin, Where, Write, cell_key, last_write, origin, origins

_FEWEST_OPERANDS = 3


def _check(case: Case) -> Iterator[Outcome]:
    if loads_a_context(case.facts, case.convention):
        reason = "it loads every preserved vector register from memory, as an unwinder does"
        yield Doubt(case.facts.entry, "saved-elsewhere", reason)
    elif case.facts.contract != "process-entry":
        yield from _at_exits(case)
        intact = [each for each in case.convention.preserved if case.name(each) not in case.lost]
        yield from destroyed_by_helpers(case, intact)
        yield from cut_short(case)


def _at_exits(case: Case) -> Iterator[Outcome]:
    subjects: dict[str, str] = {}
    for block, leaving in case.exits:
        changed = _owed_and_changed(case, leaving)
        if changed and leaving.sp != (case.facts.cfa, 0):
            changed = _never_saved(case, leaving, changed)
        if not changed:
            continue
        declared = case.analysis.callees.declared(case.facts.entry)
        if case.facts.contract == "interrupt" and declared != "interrupt" and case.grants("system-code"):
            reason = "it returns from an interrupt with registers changed"
            yield Doubt(leaving.address, "interrupt-handler", reason)
            continue
        if excused := _perhaps_left_to_callers(case, changed):
            reason = "it takes operands as C would not give them, so its callers may save what it changes"
            yield Doubt(leaving.address, "private-convention", reason)
            changed = [each for each in changed if each not in excused]
        by_cause: dict[int, tuple[Origin, list[int]]] = {}
        repeats: list[tuple[Origin, int]] = []
        fresh: set[str] = set()
        for register in changed:
            name = case.name(register)
            is_upper_lane = case.cpu.number(name) != register and register - 1 in changed
            for found in () if is_upper_lane else _trace(case, block, leaving, register):
                if isinstance(found, Doubt):
                    yield found
                elif name in subjects or name in fresh:
                    repeats.append((found, register))
                else:
                    fresh.add(name)
                    swapped = entry_register(leaving.state.registers[register]) in changed
                    by_cause.setdefault(0 if swapped else found.address, (found, []))[1].append(register)
        for found, registers in by_cause.values():
            yield (problem := described(case, leaving, found, registers))
            case.lost.update(map(case.name, registers))
            subjects.update(dict.fromkeys(map(case.name, registers), problem.subject))
        for found, register in repeats:
            yield described(case, leaving, found, [register])._replace(subject=subjects[case.name(register)])


def _perhaps_left_to_callers(case: Case, changed: list[int]) -> set[int]:
    """Only its own module can call it, and it computes with registers that carry no argument."""
    facts, code, cpu = case.facts, case.code, case.cpu
    is_hidden = code.is_exported(facts.entry) and not code.is_public(facts.entry)
    if facts.author != "person" or case.is_exercise or not is_hidden:
        return set()
    unsaved = set(changed) - broken_promises(facts, case.convention, code)
    if inputs(facts, set(case.convention.preserved).intersection(cpu.general), in_place=True):
        return unsaved
    read = vectors_read(case, case.analysis.summary(facts.entry))
    takes_vectors = len(read.difference(case.convention.arguments)) >= _FEWEST_OPERANDS
    return unsaved.difference(cpu.general) if takes_vectors else set()


def _owed_and_changed(case: Case, leaving: Exit) -> list[int]:
    facts, entry = case.facts, case.convention.entry
    interrupt = facts.contract == "interrupt"
    owed = case.cpu.general if interrupt else case.convention.preserved
    changed = [each for each in owed if leaving.state.registers[each] != entry[each]]
    if not changed or interrupt or case.owes():
        return changed
    if case.analysis.summary(facts.entry).irregular:
        return []
    promised = broken_promises(facts, case.convention, case.code)
    return [each for each in changed if each in promised]


def _never_saved(case: Case, leaving: Exit, changed: list[int]) -> list[int]:
    """With sp astray, every restore reads the wrong slot, and stack-balance names the cause of that."""
    if leaving.sp[0] is not case.facts.cfa or case.facts.contract != "function":
        return []
    accesses = case.facts.events(Access)
    through_stack = {
        *(entry_register(each.value) for each in accesses),
        *(each.register for each in accesses),
    }
    return [each for each in changed if each not in through_stack]


def _trace(case: Case, block: Block, leaving: Exit, register: int) -> Iterator[Origin | Doubt]:
    initial = case.convention.entry[register]
    causes = list(origins(case.facts, block, Where(register), lambda value: value != initial))
    if not causes:
        yield Doubt(leaving.address, "lost-track", f"what {case.name(register)} holds here is not known")
    # On another path, a later instruction may replace a value that was wrong already.
    if causes and all(entry_register(each.value) != register for each in case.facts.events(Access)):
        later = origins(case.facts, block, Where(register), lambda value: value != initial, last_writers=True)
        known = {each.path[0] for each in causes}
        causes += [
            each for each in later if each.path[0] not in known and not each.instruction.reads(register)
        ]
    yield from filter(None, (_examine(case, leaving, register, found) for found in causes))


def _examine(case: Case, leaving: Exit, register: int, found: Origin) -> Origin | Doubt | None:
    written = last_write(found.path, register)
    if written is None:
        return found
    if leaving.state.registers[register] is None and _is_interleaved(case, register, written.instruction):
        reason = f"{case.name(register)} is saved and restored element by element, which is not followed"
        return Doubt(written.address, "lost-track", reason)
    if written.loads:
        return _trace_restore(case, leaving, register, found, written)
    may_be_put_back = written.address != found.address and leaving.state.registers[register] is None
    if may_be_put_back and (
        _is_shuffled(case, case.convention.entry[register], written.instruction)
        or _is_turned_back(register, found.instruction, written.instruction)
    ):
        reason = f"{case.name(register)} passes through operations that are not followed"
        return Doubt(written.address, "lost-track", reason)
    return found


def _trace_restore(
    case: Case, leaving: Exit, register: int, found: Origin, load: Write
) -> Origin | Doubt | None:
    """The register is loaded last, so the cause may be whatever spoiled its slot."""
    facts, initial = case.facts, case.convention.entry[register]
    read = next((each for each in load.accesses if each.register == register and not each.indexed), None)
    if (
        read
        and read.value is CLOBBERED_SLOT
        and any(each.place == read.place for each in spoiled_slots(case))
    ):
        return None  # below-stack or shadow-space names the cause.
    unsure = read.place[0].kind in ("merged", "switched") if read else initial in facts.saved_outside_frame
    if unsure and leaving.state.registers[register] is None:
        reason = f"{case.name(register)} is restored from memory whose content is not known"
        return Doubt(load.address, "saved-elsewhere", reason)
    if read and any(each.place == read.place and each.value == initial for each in facts.events(Access)):
        slot = Where(key=cell_key(read.place))
        if spoiled := origin(facts, load.block, slot, lambda value: value != initial, load.address):
            return spoiled._replace(path=[*spoiled.path, *found.path[found.path.index(load.block) + 1 :]])
    return found


def _is_interleaved(case: Case, register: int, restore: Instruction) -> bool:
    """A store scatters its value among those of others, and it comes from a load that gathers."""

    def moves_pieces(instruction: Instruction, op: Op) -> bool:
        return any(each.op is op and each.target == NONE for each in instruction.effects)

    if register in case.cpu.general:
        return False
    gathered = {
        lane
        for block in case.facts.blocks
        for instruction in block.instructions
        if moves_pieces(instruction, Op.LOAD)
        for lane in instruction.clobbers
    }
    is_copied = any(each.op is Op.COPY and each.left in gathered for each in restore.effects)
    return (is_copied or moves_pieces(restore, Op.LOAD)) and any(
        state.registers[lane] == case.convention.entry[register]
        for block in case.facts.blocks
        for _, instruction, state in case.facts.replay(block)
        if moves_pieces(instruction, Op.STORE)
        for lane in (*instruction.merges, *instruction.uses)
    )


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


RULE = Rule(
    name="callee-saved",
    summary="A preserved register is not intact at a return or tail call.",
    explanation="""\
A caller may keep values in the preserved registers across any call. A function that changes one, and does
not put it back at its full width, corrupts a variable of some function further up, which fails much later.

The usual causes are an early exit that skips the restores, pops in the wrong order, a 32-bit copy of a
64-bit register, an instruction with hidden outputs such as `cpuid`, and System V code moved to Windows,
where rsi, rdi and xmm6 to xmm15 are preserved too.

A local helper may change one that it does not save. The functions that call it must then save that register,
and cannot keep a value of their own in it across the call.""",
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
    by_register=True,
)
