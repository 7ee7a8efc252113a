"""Random branches around saves, calls and moves of sp, against a walk through every state they can reach."""

import random
from typing import NamedTuple

import callframe
from callframe.analysis import Analysis
from callframe.analysis.domain.values import bounds
from callframe.inputs import open_program
from tests.analysis.tools import build

PAIRS = [
    ("push rbx", "pop rbx"),
    ("push rax", "pop rcx"),
    ("sub rsp, 16", "add rsp, 16"),
    ("mov r8, rbx", "mov rbx, r8"),
    ("mov [rsp], rbx", "mov rbx, [rsp]"),
    ("xor ebx, ebx", "call work"),
]
FARTHEST = 128
"""The walk gives up on a path whose sp is further than this from the CFA."""


class Shape(NamedTuple):
    steps: list[tuple[str, int | None]]
    """Each is an instruction, and the step that may be branched to after it."""
    framed: bool


def random_shape(seed):
    dice = random.Random(seed)
    count = dice.randint(2, 9)
    instructions = [dice.choice(dice.choice(PAIRS)) if dice.random() < 0.25 else "nop" for _ in range(count)]
    for _ in range(dice.randint(0, 2)):
        first, last = sorted(dice.sample(range(count), 2))
        instructions[first], instructions[last] = dice.choice(PAIRS)
    targets = [dice.choice([None, None, dice.randrange(count + 1)]) for _ in range(count)]
    return Shape(list(zip(instructions, targets, strict=True)), dice.random() < 0.4)


def listing(name, shape):
    """The padding makes it long enough for the analysis to choose an order of its own."""
    lines = [f".globl {name}; .type {name}, @function; {name}:", "push rbp; mov rbp, rsp" * shape.framed]
    for index, (instruction, target) in enumerate(shape.steps):
        lines.append(f".L{name}_{index}: {instruction}")
        if target is not None:
            lines.append(f"mov rax, [r12]; test rax, rax; jnz .L{name}_{target}")
    lines += [f".L{name}_{len(shape.steps)}:", "leave" * shape.framed, "ret", ".fill 128, 1, 0xcc"]
    return "\n".join([*lines, f".size {name}, .-{name}", ""])


def execute(instruction, sp, holds):
    """`holds` has the caller's values, by register or by offset from the CFA. Gives the new sp."""
    word, _, operands = instruction.partition(" ")
    target, _, source = operands.replace("[rsp]", "slot").partition(", ")
    if word == "push":
        sp -= 8
        holds[sp] = holds.get(target)
    elif word == "pop":
        holds[target] = holds.get(sp)
        sp += 8
    elif word in ("mov", "xor"):
        holds[sp if target == "slot" else target.replace("e", "r")] = holds.get(
            sp if source == "slot" else source
        )
    elif word == "call":
        for place in list(holds):
            if place != "rbx" and (isinstance(place, str) or place < sp):
                del holds[place]
    elif word != "nop":
        sp += 16 if word == "add" else -16
    return sp


def walk(shape):
    """Whether some path breaks the convention, and the stack pointers before each step."""
    saves = {-8: "return address", -16: "rbp"} if shape.framed else {-8: "return address"}
    wanted = {"rbx": "rbx", **saves}
    work = [(0, min(saves), frozenset(wanted.items()))]
    seen, broken = set(work), False
    while work:
        index, sp, held = work.pop()
        if index == len(shape.steps):
            broken |= not held >= wanted.items() or (not shape.framed and sp != -8)
        elif abs(sp) <= FARTHEST and len(seen) < 20_000:
            (instruction, target), holds = shape.steps[index], dict(held)
            broken |= instruction == "call work" and sp % 16 != 0
            sp = execute(instruction, sp, holds)
            held = frozenset(each for each in holds.items() if each[1])
            fresh = {(step, sp, held) for step in (index + 1, target) if step is not None} - seen
            seen |= fresh
            work += fresh
    return broken, {(index, sp) for index, sp, _ in seen}


def outcomes(folder, seeds):
    """For each: its name, whether it is broken, its verdict, and whether every sp is within its bounds."""
    shapes = {f"f{seed}": random_shape(seed) for seed in seeds}
    source = folder / "random.s"
    source.write_text(".intel_syntax noprefix\n" + "".join(listing(*each) for each in shapes.items()))
    path = build("sysv64", folder / "random.o", "-c", "-Wa,-L", source)
    analysis = Analysis(open_program(path))
    addresses = {symbol.name: symbol.address for symbol in analysis.program.symbols}
    for function in callframe.check(path).functions:
        name = function.name
        broken, reached = walk(shapes[name])
        places = analysis.facts(addresses[name]).stack_pointers()
        spans = [(sp, *bounds(places[addresses[f".L{name}_{index}"]])) for index, sp in reached]
        fits = all((low is None or low <= sp) and (high is None or sp <= high) for sp, low, high in spans)
        yield name, broken, function.verdict, fits


def test_broken_code_is_never_ok_and_every_sp_is_within_its_bounds(tmp_path):
    found = list(outcomes(tmp_path, range(100)))
    assert [name for name, _, _, fits in found if not fits] == []
    assert [name for name, broken, verdict, _ in found if verdict == ("ok" if broken else "violation")] == []
    assert sum(verdict == "ok" for _, _, verdict, _ in found) > 20


def test_a_store_lands_on_a_save_where_one_path_makes_no_room():
    body = "f: push rbp; mov rbp, rsp; {}; test edi, edi; jz 1f; sub rsp, 16; 1: mov [rsp], rsi; leave; ret"
    for room, verdict in (("nop", "violation"), ("sub rsp, 16", "ok")):
        report = callframe.check(text=".intel_syntax noprefix\n" + body.format(room).replace("; ", "\n"))
        assert [each.verdict for each in report.functions] == [verdict]
