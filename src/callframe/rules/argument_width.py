"""argument-width: the undefined upper half of a narrow argument is not used."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from callframe.abi.signature import Placement
from callframe.analysis.domain.facts import Access, Block
from callframe.arch.effects import NONE, Flow, Instruction, Op
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule

_ACCESSES = (Op.LOAD, Op.LOAD_SIGNED, Op.STORE, Op.TOUCH)
_CARRIERS = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.SELECT, Op.OR, Op.XOR, Op.SHIFT_RIGHT, Op.AND)
Tainted = dict[int, Placement]
"""The registers whose upper half comes from that of an argument."""


def _step(
    instruction: Instruction, tainted: Tainted, word: int, packed: list[Placement]
) -> tuple[Placement, str] | None:
    """Carry the taint through one instruction, and say if it uses it.

    Above each of `packed` lies another argument, so code may compare both at once, or shift that one down.
    """
    found = None
    for effect in instruction.effects:
        source = tainted.get(effect.left) or tainted.get(effect.right)
        if source and effect.op in _ACCESSES:
            found = (source, "an address")
        elif source and (
            effect.op is Op.FILL or (effect.op is Op.COMPARE and effect.size == word and source not in packed)
        ):
            found = (source, "a count")
        if effect.target == NONE or effect.op in (Op.STORE, Op.PUSH):
            continue
        by_constant = effect.right == NONE
        cleared = by_constant and (
            (effect.op is Op.AND and effect.constant >= 0)
            or (effect.op is Op.MULTIPLY and effect.constant % (1 << 32) == 0)
            or (effect.op is Op.SHIFT_RIGHT and source in packed)
        )
        if (
            source
            and not cleared
            and (effect.op in _CARRIERS or (effect.op is Op.COPY and effect.size == word))
        ):
            tainted[effect.target] = source
        else:
            tainted.pop(effect.target, None)
    for register in instruction.clobbers:
        tainted.pop(register, None)
    return found


def _counts_down(block: Block, tainted: Tainted) -> tuple[int, Placement] | None:
    """A loop that ends on the flags of a full-width addition to the value, such as `dec rsi; jnz`."""
    if block.instructions[-1].flow is Flow.BRANCH:
        for address, instruction in zip(reversed(block.addresses), reversed(block.instructions), strict=True):
            if instruction.sets_flags:
                last = instruction.effects[-1] if instruction.effects else None
                return (
                    (address, tainted[last.target])
                    if last and last.op is Op.ADD and last.target in tainted
                    else None
                )
    return None


def _wide_loads(case: Case, narrow: list[Placement]) -> Mapping[int, Tainted]:
    """By address, the registers that get a whole word from where a narrow argument lies in the stack."""
    slots = {each.pieces[0].stack: each for each in narrow if not each.pieces[0].register}
    accesses = (
        [each for each in case.facts.events(Access) if each.place[0] is case.facts.cfa] if slots else []
    )
    rewritten = {each.place[1] // case.abi.word for each in accesses if each.action != "read"}
    loads: dict[int, Tainted] = {}
    for each in accesses:
        offset = each.place[1]
        is_whole = each.size == case.abi.word and not each.indexed and each.register in case.cpu.general
        if is_whole and offset in slots and offset // case.abi.word not in rewritten:
            loads.setdefault(each.address, {})[each.register] = slots[offset]
    return loads


def _check(case: Case) -> Iterator[Outcome]:
    signature, word = case.prototype, case.abi.word
    if signature is None or word != 8:
        return
    narrow = [
        each
        for each in signature.parameters
        if each.integer
        and each.size < word
        and (each.extension is None or (case.abi.extended_size or word) < word)
        and each.pieces
    ]
    starts = {piece.stack for each in signature.parameters for piece in each.pieces}
    packed = [
        each
        for each in narrow
        if (start := each.pieces[0].stack) is not None and starts.intersection(range(start + 1, start + word))
    ]
    loads = _wide_loads(
        case, [each for each in narrow if each not in packed or case.facts.author != "compiler"]
    )
    given = {case.cpu.number(name): each for each in narrow if (name := each.pieces[0].register)}
    arriving = {case.facts.blocks[0]: given}
    work = [case.facts.blocks[0]] if given else []
    work += [block for block in case.facts.blocks if loads and not loads.keys().isdisjoint(block.addresses)]
    while work:
        block = work.pop()
        tainted = dict(arriving.get(block, {}))
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            if used := _step(instruction, tainted, word, packed):
                yield _problem(address, *used)
            tainted.update(loads.get(address, {}))
        if counter := _counts_down(block, tainted):
            yield _problem(*counter, "a count")
        if call := call_at(block, block.addresses[-1]):
            tainted = {
                register: source
                for register, source in tainted.items()
                if register in call.callee.summary.kept
            }
        for successor in block.successors:
            if tainted.keys() - arriving.setdefault(successor, {}).keys():
                arriving[successor] = {**tainted, **arriving[successor]}
                work.append(successor)


def _problem(address: int, argument: Placement, role: str) -> Problem:
    register = argument.pieces[0].register or f"CFA{argument.pieces[0].stack:+}"
    name = f"`{argument.type} {argument.name}`" if argument.name else f"the {argument.type} argument"
    message = f"{name} fills only {argument.size} bytes of {register}, but all 8 are used in {role}"
    remedy = (
        f"{'sign' if argument.kind == 'signed' else 'zero'}-extend it first, or declare it with a 64-bit type"
    )
    return Problem(register, message, remedy, [Mark("cause", address, "the upper half may hold anything")])


RULE = Rule(
    name="argument-width",
    summary="The undefined upper half of a narrow argument is used as an address or a count.",
    explanation="""\
On x86-64 and AArch64 an `int` argument defines only the low 32 bits of its register. The upper half is zero
so often that the code passes its tests, and then an optimiser passes a truncated 64-bit value as it is. A
negative stride fails at once. The same holds for 8 bytes loaded from where one lies in the stack. The rule
needs a prototype.""",
    abi="sysv64",
    header="char pick(char *text, int index);",
    wrong="""\
pick:
    movzx eax, byte ptr [rdi+rsi]
    ret""",
    right="""\
pick:
    movsxd rsi, esi
    movzx eax, byte ptr [rdi+rsi]
    ret""",
    check=_check,
)
