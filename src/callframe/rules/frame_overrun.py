"""frame-overrun: a wide store, or a library function that fills a buffer, stays clear of the saves."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from callframe.abi import Abi
from callframe.abi.writers import writer_named
from callframe.analysis.domain.facts import Access, Block, Call
from callframe.analysis.domain.state import State
from callframe.analysis.domain.values import (
    RETURN_ADDRESS,
    Base,
    Value,
    bounds,
    entry_register,
    lineage,
    misalignment,
    must_be_restored,
)
from callframe.arch.details import ALL_ONES, WideStore
from callframe.arch.effects import NONE, Op
from callframe.rules.shared.arguments import word_argument
from callframe.rules.shared.case import Case
from callframe.rules.shared.losses import AT_ENTRY, definitions
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.shared.vectors import shapes_at
from callframe.rules.shared.witness import cell_key, state_before
from callframe.wording import counted

REMEDY = "make the buffer as large as what is written to it, and the frame with it"
_MOST_ELEMENTS = 256
_STACK_ARGUMENTS = 6
_LARGEST_VECTOR_RATIO = 512
"""Of the longest vector registers that a machine may have to the shortest."""


def covers(writer: str, size: int, victim: str) -> str:
    return f"{writer} writes {counted(size, 'byte')}, which reaches {victim}"


def _check(case: Case) -> Iterator[Outcome]:
    if case.facts.contract == "process-entry":
        return
    for block, call in case.calls:
        writer = call.callee.name and writer_named(call.callee.name, case.abi.symbol_prefix)
        if writer and not (case.is_private(call.callee) and case.code.program.kind == "object"):
            sizes = [word_argument(block, call, each) for each in writer.sizes]
            size = prod(each if isinstance(each, int) else 0 for each in sizes)
            start = word_argument(block, call, writer.buffer)
            if victim := _victim(case, call.state, start, size):
                yield _problem(call.address, case.callee_name(call), size, victim)
        elif case.facts.author != "compiler" and call.callee.entry is not None and call.callee.summary.seen:
            yield from _by_callee(case, block, call, call.callee.entry)
    for block, stores in case.facts.details(WideStore).items():
        for address, store in stores:
            yield from _wide_store(case, block, address, store)


def _by_callee(case: Case, block: Block, call: Call, entry: int) -> Iterator[Problem]:
    """It is given an address in the frame, and stores at a constant distance from that before any branch."""
    abi = call.callee.abi
    given = [
        word_argument(block, call, each) for each in range(len(abi.integer_arguments) or _STACK_ARGUMENTS)
    ]
    if not any(isinstance(each, tuple) and each[0].stack for each in given):
        return
    known = case.analysis.first_stores
    if entry not in known:
        known[entry] = list(_first_stores(case, abi, entry)) if _stores_at_once(case, entry) else []
    for position, offset, size in known[entry]:
        start = given[position] if position < len(given) else None
        place = (start[0], start[1] + offset) if isinstance(start, tuple) and start[0].stack else None
        if place and (victim := _victim(case, call.state, place, size)):
            yield _problem(call.address, case.callee_name(call), offset + size, victim)
            return


def _first_stores(case: Case, abi: Abi, entry: int) -> Iterator[tuple[int, int, int]]:
    """For each, the position of the argument that it goes through, its offset and its size."""
    body = case.analysis.facts(entry)
    for _, instruction, state in body.replay(body.blocks[0]):
        for store in (each for each in instruction.effects if each.op is Op.STORE and each.right == NONE):
            pointer = state.registers[store.left] if store.left >= 0 else None
            if isinstance(pointer, tuple) and (position := _position(case, abi, pointer[0])) is not None:
                yield position, pointer[1] + store.constant, store.size


def _stores_at_once(case: Case, entry: int) -> bool:
    """Through another register than sp. Most callees do not, and so need not be analysed again."""
    address, sp = entry, case.cpu.stack_pointer
    while instruction := case.code.at(address):
        if any(each.op is Op.STORE and each.left not in (sp, NONE) for each in instruction.effects):
            return True
        if instruction.flow:
            break
        address += instruction.size
    return False


def _position(case: Case, abi: Abi, base: Base) -> int | None:
    """Which of a callee's arguments it is."""
    if base.kind == "entry" and (name := case.name(base.register)) in abi.integer_arguments:
        return abi.integer_arguments.index(name)
    return (
        base.parent[1] // abi.word
        if base.kind == "argument" and base.parent and not abi.integer_arguments
        else None
    )


def _problem(address: int, writer: str, size: int, victim: str) -> Problem:
    return Problem(
        victim, covers(writer, size, victim), REMEDY, [Mark("cause", address, "runs past the buffer")]
    )


def _wide_store(case: Case, block: Block, address: int, store: WideStore) -> Iterator[Outcome]:
    state = state_before(case.facts, block, address)
    base = state.registers[store.base] if store.base >= 0 else None
    if not isinstance(base, tuple) or not base[0].stack:
        return
    start = (base[0], base[1] + store.offset)
    size = store.size * store.element * _elements(case, block, address) if store.element else store.size
    mask = _mask(case, block, address, store) if isinstance(store.mask, int) else None
    pieces = [(start, size)]
    if mask is not None and store.masked_element:
        chosen = (each for each in range(size // store.masked_element) if mask >> each & 1)
        pieces = [
            ((base[0], start[1] + each * store.masked_element), store.masked_element) for each in chosen
        ]
    elif store.stride is not None:
        stride, step = state.registers[store.stride], store.size * store.element
        distance = (
            stride - (stride >> 8 * case.abi.word - 1 << 8 * case.abi.word) if isinstance(stride, int) else 0
        )
        pieces = [
            ((base[0], start[1] + each * distance), step) for each in range(min(size // step, _MOST_ELEMENTS))
        ]
    if victim := next(filter(None, (_victim(case, state, *piece) for piece in pieces)), None):
        if store.mask is None or mask is not None:
            yield _problem(address, "this store", sum(each for _, each in pieces), victim)
        elif not case.grants("sized-frame"):
            yield Doubt(
                address, "unknown-mask", f"unless its mask prevents that, this store reaches {victim}"
            )


def _mask(case: Case, block: Block, address: int, store: WideStore) -> int | None:
    """A mask register is followed only where all of it is set, so look at the instruction that set it too."""
    assert isinstance(store.mask, int)
    value = state_before(case.facts, block, address).registers[store.mask]
    found = definitions(case, block, address, store.mask)
    if not isinstance(value, int) and len(found) == 1 and AT_ENTRY not in found:
        ((place, where),) = found.items()
        setter = case.code.instructions[place]
        if ALL_ONES in setter.details:
            return -1
        if len(setter.uses) == 1 and setter.uses[0] in case.cpu.general:
            value = state_before(case.facts, where, place).registers[setter.uses[0]]
    return value if isinstance(value, int) and store.masked_element else None


def _elements(case: Case, block: Block, address: int, depth: int = 2) -> int:
    """How many it stores on some path and machine; 0 if that depends on what is not known."""
    counts = [0]
    for where, place, shape in shapes_at(case, block, address) or ():
        fit = shape.group_bytes // (shape.element or shape.group_bytes + 1)
        asked = (
            shape.length
            if shape.source is None
            else state_before(case.facts, where, place).registers[shape.source]
        )
        if asked == "same":
            counts.append(_elements(case, where, place, depth - 1) if depth else 0)
        elif isinstance(asked, int):
            counts.append(min(asked, fit * _LARGEST_VECTOR_RATIO))
        else:
            counts.append(fit * (asked == "most"))
    return max(counts)


def _victim(case: Case, state: State, start: Value, size: int) -> str | None:
    """The lowest thing in these bytes that the caller is owed."""
    facts = case.facts
    if (
        not size
        or not isinstance(start, tuple)
        or any(each.kind not in ("cfa", "realigned") for each in lineage(start[0]))
    ):
        return None
    low, high = bounds(start)
    if low is None or high is None:
        return None
    if parent := start[0].parent:
        # Rounding down takes off at least what is known of the misalignment.
        high -= misalignment(parent, min(parent[0].step, start[0].step)) or 0
    reads = {cell_key(each.place) for each in facts.events(Access) if each.action == "read"}
    ranges = (range(cell_key(start), cell_key(start) + size), range(high, high + size))
    for key, (value, width) in sorted(state.cells.items()):
        if must_be_restored(value) and any(each.start - width < key < each.stop for each in ranges):
            if value == RETURN_ADDRESS and (case.abi.return_address_size or key in reads):
                return "the return address"
            if key in reads:
                return f"the saved {case.name(entry_register(value))}"
    return "the caller's frame" if low < 0 and high + size > case.abi.shadow_space else None


RULE = Rule(
    name="frame-overrun",
    summary="A vector store, or a call such as `memset`, covers a saved register or the return address.",
    explanation="""\
A buffer in the frame is followed by the saves and the return address. This rule works out how much a masked
store or a RISC-V vector store writes, and reads the size given to `memset`, `memcpy`, `memmove`, `strncpy`,
`bzero`, `read`, `fread`, `fgets` and their kin, where it is a constant. In hand-written code it also looks at
what a callee in the same file stores through its arguments.

A store that would reach a save unless its mask, which is not known, prevents that, is undecided.""",
    abi="sysv64",
    wrong="""\
clear:
    sub rsp, 40
    mov rdi, rsp
    xor esi, esi
    mov edx, 48
    call memset
    add rsp, 40
    ret""",
    right="""\
clear:
    sub rsp, 56
    mov rdi, rsp
    xor esi, esi
    mov edx, 48
    call memset
    add rsp, 56
    ret""",
    check=_check,
    needs_sound_return=True,
)
