"""Runs one random A32 or Thumb instruction in Unicorn, and by its effects, and compares the two outcomes."""

import operator
from functools import cache

import unicorn
from unicorn import arm_const as arm

from callframe.arch.arm import registers
from callframe.arch.arm.decoder import ArmDecoder
from callframe.arch.arm.registers import A32, FIRST_LANE, THUMB
from callframe.arch.effects import (
    AGAINST_ZERO,
    EQUAL,
    GREATER_ABOVE,
    GREATER_BELOW,
    LESS_ABOVE,
    LESS_BELOW,
    NONE,
    PC,
    UNRELATED,
    Flow,
    Op,
)

MEMORY, CODE, MASK = 1 << 20, 0x80000, 0xFFFFFFFF
_CORE = [*(getattr(arm, f"UC_ARM_REG_R{n}") for n in range(13)), arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR]
_DOUBLES = [getattr(arm, f"UC_ARM_REG_D{n}") for n in range(32)]
_BINARY = {
    Op.SUBTRACT: operator.sub,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.MULTIPLY: operator.mul,
    Op.SHIFT_RIGHT: operator.rshift,
}
# The flags that `cmp` leaves for each relation, with and without the overflow that it can have.
_RELATIONS = {0b0110: EQUAL, 0b1000: LESS_BELOW, 0b1010: LESS_ABOVE, 0b0011: LESS_ABOVE}
_RELATIONS |= {0b0010: GREATER_ABOVE, 0b0000: GREATER_BELOW, 0b1001: GREATER_BELOW}
_OUT_OF_SCOPE = (
    "msr",
    "mrs",
    "cps",
    "mcr",
    "mrc",
    "srs",
    "wf",
    "yield",
    "vmsr",
    "ldc",
    "stc",
    "hint",
    "bxaut",
)
"""They change the state of the processor, or wait, or are of the M profile alone."""
_FOLLOWED = (Flow.NEXT, Flow.BRANCH, Flow.JUMP, Flow.CALL, Flow.RETURN)


@cache
def _machine():
    machine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM, arm.UC_CPU_ARM_CORTEX_A15)
    machine.mem_map(0, MEMORY, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
    machine.mem_protect(CODE, 4096, unicorn.UC_PROT_ALL)
    machine.mem_write(0, bytes(n * n * 31 >> 3 & 0xFF for n in range(4096)) * (MEMORY // 4096))
    machine.mem_write(CODE, bytes(4096))
    machine.reg_write(arm.UC_ARM_REG_FPEXC, 1 << 30)
    stores = {}
    machine.hook_add(
        unicorn.UC_HOOK_MEM_WRITE,
        lambda uc, _, place, size, *__: stores.update(
            {place + n: old for n, old in enumerate(uc.mem_read(place, size)) if place + n not in stores}
        ),
    )
    return machine, stores, machine.context_save()


def random_code(chance):
    """The mode, what stands before the instruction, and its bytes. Sparse bits make valid forms likelier."""
    word = chance.getrandbits(32)
    word &= chance.choice([MASK, MASK, chance.getrandbits(32) | 0xFF000000])
    if chance.random() < 0.4:
        condition = chance.choice([0xE, 0xE, 0xF, word >> 28])
        return A32, b"", (word & 0x0FFFFFFF | condition << 28).to_bytes(4, "little")
    first = word >> 16 | chance.choice([0, 0, 0xE800, 0xF000, 0xF800])
    encoding = first.to_bytes(2, "little") + (word & 0xFFFF).to_bytes(2, "little") * (first >= 0xE800)
    it = bytes([chance.randrange(14) << 4 | 8, 0xBF])
    return THUMB, chance.choice([b"", b"", b"", it]), encoding


def _signed(number, size=4):
    return (number & (1 << 8 * size) - 1 ^ 1 << 8 * size - 1) - (1 << 8 * size - 1)


def _by_effects(instruction, address, values, read):
    """Changes `values`, in which None is unknown. Gives the bytes stored, and the relation compared."""
    stored, relation = {}, None
    for effect in instruction.effects:
        op, size = effect.op, effect.size
        left = address if effect.left == PC else 0 if effect.left == NONE else values[effect.left]
        right = effect.constant & MASK if effect.right == NONE else values[effect.right]
        index = 0 if effect.right == NONE else right
        total = None if None in (left, index) else left + index * effect.scale + effect.constant & MASK
        result = None
        if op in (Op.STORE, Op.PUSH):
            value = None if effect.target == NONE else values[effect.target]
            for n in range(size):
                stored[None if total is None else total + n] = (
                    None if value is None else value >> 8 * n & 0xFF
                )
            continue
        if None in (left, right):
            pass
        elif op is Op.ADD:
            result = total
        elif op in (Op.LOAD, Op.LOAD_SIGNED):
            result = int.from_bytes(read(total, size), "little", signed=op is Op.LOAD_SIGNED)
        elif op in (Op.COPY, Op.EXTEND):
            result = _signed(left, size) if op is Op.EXTEND else left & (1 << 8 * size) - 1
        elif op in _BINARY:
            result = _BINARY[op](left, right)
        elif op is Op.COMPARE:
            by_order = [[GREATER_ABOVE, GREATER_BELOW], [LESS_ABOVE, LESS_BELOW]]
            relation = EQUAL if left == right else by_order[_signed(left) < _signed(right)][left < right]
        if effect.target != NONE:
            values[effect.target] = None if result is None else result & MASK
    for each in instruction.clobbers:
        values[each] = None
    return stored, relation


def _holds(condition, flags):
    if condition & UNRELATED:
        return bool(flags & 1) == bool(condition & 1)
    if condition & AGAINST_ZERO:
        return bool(flags & 8) == bool(condition & LESS_BELOW)
    return bool(condition & _RELATIONS[flags])


def _run(mode, start, code, count, values, flags):
    """The registers, pc, the flags, and the bytes stored. None on a fault."""
    machine, stores, fresh = _machine()
    machine.context_restore(fresh)
    machine.mem_write(start, code + bytes(8))
    machine.ctl_remove_cache(CODE, CODE + 32)
    machine.reg_write(arm.UC_ARM_REG_APSR_NZCV, flags << 28)
    doubles = [values[n] | values[n + 1] << 32 for n in range(FIRST_LANE, FIRST_LANE + 64, 2)]
    machine.reg_write_batch(list(zip(_CORE + _DOUBLES, values[:FIRST_LANE] + doubles, strict=True)))
    stores.clear()
    try:
        machine.emu_start(start | mode, start + len(code), count=count)
    except unicorn.UcError as error:
        if error.errno not in (unicorn.UC_ERR_FETCH_PROT, unicorn.UC_ERR_FETCH_UNMAPPED):
            return None
    finally:
        written = {place: machine.mem_read(place, 1)[0] for place in stores}
        for place, old in stores.items():
            machine.mem_write(place, bytes([old]))
    after = list(machine.reg_read_batch(_CORE))
    after += [half for each in machine.reg_read_batch(_DOUBLES) for half in (each & MASK, each >> 32)]
    return after, machine.reg_read(arm.UC_ARM_REG_PC), machine.reg_read(arm.UC_ARM_REG_CPSR) >> 28, written


def judge(chance):
    """The text of a random instruction and how its effects are wrong, or None if it did not run."""
    mode, before, encoding = random_code(chance)
    start = CODE + 2 * chance.randrange(2) * mode
    address, decoder = start + len(before), ArmDecoder("a", before + encoding, start, [(0, mode)])
    instruction, text = decoder.decode(len(before)), decoder.text(len(before), address, "att", lambda _: None)
    if instruction.flow not in _FOLLOWED or text.startswith((*_OUT_OF_SCOPE, "it")) or "^" in text:
        return None
    small = [chance.choice([chance.randrange(1 << 17) * 4, chance.randrange(8) * 32]) for _ in _CORE]
    values = [chance.choice([each, each, each, chance.getrandbits(32)]) for each in small]
    values[registers.SP] = small[registers.SP]
    values += [chance.getrandbits(32) for _ in registers.NAMES[FIRST_LANE:]]
    flags = chance.choice(list(_RELATIONS))
    outcome = _run(mode, start, before + encoding, 1 + bool(before), values, flags)
    if outcome is None or (before and instruction.flow is not Flow.NEXT):  # Unicorn runs on past an IT block.
        return None
    after, pc, new_flags, written = outcome
    stored, relation, destination = {}, None, address + instruction.size
    runs = not instruction.guard or _holds(instruction.guard, flags)
    if runs:
        stored, relation = _by_effects(instruction, address, values, _machine()[0].mem_read)
        if instruction.link != NONE:
            values[instruction.link] = destination | mode
        is_taken = instruction.flow is not Flow.NEXT
        if instruction.flow is Flow.BRANCH:
            is_taken = instruction.condition & relation if relation else _holds(instruction.condition, flags)
        if is_taken:
            destination = (
                address + instruction.displacement if instruction.via == NONE else values[instruction.via]
            )
    if destination not in (None, address + instruction.size) and destination & MASK & ~0xFFF == CODE:
        return None  # Where it can, Unicorn runs on past the count that it was given.
    names = registers.NAMES
    faults = [names[n] for n, each in enumerate(after) if values[n] not in (None, each)]
    faults += ["pc"] * (destination is not None and (destination ^ pc) & ~3 & MASK != 0)
    faults += ["flags"] * (new_flags != flags and not (runs and instruction.sets_flags))
    faults += ["comparison"] * bool(
        relation and instruction.sets_flags and _RELATIONS.get(new_flags) != relation
    )
    is_missed = None not in stored and not written.keys() <= stored.keys()
    is_other = any(
        each is not None and written.get(place) != each for place, each in stored.items() if place is not None
    )
    return text, faults + ["memory"] * (is_missed or is_other)
