"""Holds what `run` computes for seeded random Arm instructions against qemu-user, a few of each kind.

Run it from the repository's root: python -m benchmarks.run_instructions [a64 a32 thumb] [--draws N]
"""

import argparse
import os
import pickle
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from unicorn import UcError, arm64_const, arm_const

from callframe.abi import ABIS
from callframe.arch.effects import PAGE, PC, Flow, Op
from callframe.machine.guest.decoding import derive
from callframe.machine.part import emulation_for
from tests.judges import gcc, need

CODE = 0x10000
EACH_KIND = 3
MEMORY = (Op.LOAD, Op.LOAD_SIGNED, Op.STORE, Op.PUSH, Op.TOUCH, Op.FILL)
TOP_BYTES = (bytes.fromhex("eefefcf2f3e0e1e3e6e7"), bytes.fromhex("eefefcefffeaebfafbf0f2"))
EDGES = (
    0,
    0x7FFF_FFFF_FFFF_FFFF,
    1 << 63,
    0x7FF0 << 48,
    0x7FF4 << 48,
    0x7FA0_0000_7F80_0000,
    0x3FF8 << 48,
    1,
)


class Target(NamedTuple):
    """`case` loads the registers from a state, runs `{word}`, and stores them over that state."""

    abi: str
    qemu: str
    mode: int
    integers: int
    flags: int
    start: str
    case: str
    finish: str


def _a64_moves(verb):
    pairs = [f"{verb} x{n}, x{n + 1}, [sp, #{8 * n}]" for n in range(0, 30, 2)]
    return "\n".join(pairs + [f"{verb} q{n}, q{n + 1}, [sp, #{240 + 16 * n}]" for n in range(0, 32, 2)])


A64 = Target(
    "aapcs64", "qemu-aarch64", 0, 30, arm64_const.UC_ARM64_REG_NZCV,
    f"b 1f\nload: ldr x0, [sp, #752]\nmsr nzcv, x0\n{_a64_moves('ldp')}\nret\n"
    f"store: {_a64_moves('stp')}\nmrs x0, nzcv\nstr x0, [sp, #752]\nadd sp, sp, #768\nret\n"
    "1: adrp x0, states\nadd sp, x0, :lo12:states",
    "bl load\n.inst {word}\nbl store",
    "adrp x1, states\nadd x1, x1, :lo12:states\nsub x2, sp, x1\nmov x0, 1\nmov x8, 64\nsvc 0\n"
    "mov x0, 0\nmov x8, 93\nsvc 0",
)  # fmt: skip
A32 = Target(
    "aapcs32-vfp", "qemu-arm", 0, 13, arm_const.UC_ARM_REG_APSR_NZCV,
    "b 1f\nload: add r0, sp, #52\nvldm r0!, {d0-d15}\nvldm r0!, {d16-d31}\nldr r0, [r0]\n"
    "msr apsr_nzcvqg, r0\nldm sp, {r0-r12}\nbx lr\n"
    "store: stm sp, {r0-r12}\nadd r0, sp, #52\nvstm r0!, {d0-d15}\nvstm r0!, {d16-d31}\n"
    "mrs r1, apsr\nand r1, #0xf0000000\nstr r1, [r0]\nadd sp, #320\nbx lr\n"
    ".ltorg\n1: movw r0, #:lower16:states\nmovt r0, #:upper16:states\nmov sp, r0",
    "bl load\n.inst {word}\nbl store",
    "movw r1, #:lower16:states\nmovt r1, #:upper16:states\nmov r2, sp\nsub r2, r1\nmov r0, #1\nmov r7, #4\n"
    "svc 0\nmov r0, #0\nmov r7, #1\nsvc 0",
)  # fmt: skip
TARGETS = {"a64": A64, "a32": A32, "thumb": A32._replace(mode=1)}


def processor(target):
    abi = ABIS[target.abi]
    cpu = emulation_for(abi).processor(abi, frozenset({"a-profile"}))
    cpu.uc.mem_map(CODE, 1 << 20)
    return cpu


def draw(target, generator):
    """Mostly from the encodings that compute on reals and vectors."""
    word = generator.getrandbits(32)
    if target is A64:
        return (word | 7 << 25 if generator.random() < 0.8 else word).to_bytes(4, "little")
    top = generator.choice(TOP_BYTES[target.mode])
    code = (word & 0xFFFFFF | top << 24).to_bytes(4, "little")
    return code[2:] + code[:2] if target.mode else code


def instructions(target, draws):
    """The text of each encoding that `run` accepts and that works on the compared registers alone."""
    cpu, generator, kinds, found = processor(target), random.Random(1), Counter(), {}
    others = cpu.mask(cpu.integers[target.integers :])
    for _ in range(draws):
        code = draw(target, generator)
        decoder = cpu.model.decoder(code, 0, [(0, target.mode)])
        [effects] = decoder.straight(0, 1)
        if effects.flow != Flow.NEXT or any(e.op in MEMORY or e.left in (PC, PAGE) for e in effects.effects):
            continue
        text = decoder.text(0, 0, "att", hex)
        kind = re.sub(r"(?<=[ {\[#][a-z])\d+|#[-\w.+]+|\[\d+\]", "", text)
        # Signatures depend on the keys, and the system registers on who asks.
        if kinds[kind] < EACH_KIND and not re.match(r"x?pac|aut|v?m(rs|sr)|irg|.*\b(pc|sp)\b", text):
            decoded = cpu.amend(derive(cpu, effects, 0, target.mode), code, b"", target.mode)
            if decoded.flow == "next" and not decoded.guard and not (decoded.reads | decoded.writes) & others:
                kinds[kind] += 1
                found[code] = text
    return found


def layout(target, cpu):
    """The name and size of each register in a state. The flags follow."""
    names = (*cpu.integers[: target.integers], *cpu.floats)
    return [(name, cpu.spans[name].stop - cpu.spans[name].start) for name in names]


def state_for(target, cpu, code):
    generator, size = random.Random(code), sum(size for _, size in layout(target, cpu))
    picks = (generator.choice((*EDGES, *[generator.getrandbits(64)] * 16)) for _ in range(size // 8 + 1))
    data = b"".join(each.to_bytes(8, "little") for each in picks)
    integers = target.integers * cpu.abi.word
    data = data[-integers:] + data[: size - integers]
    return data + (generator.getrandbits(4) << 28).to_bytes(cpu.abi.word, "little")


def emulate(target, cpu, index, code):
    """None if Unicorn says that it does not have the instruction, which `run` then refuses."""
    state, places, at = state_for(target, cpu, code), layout(target, cpu), 0
    for name, size in places:
        cpu.set(name, int.from_bytes(state[at : at + size], "little"))
        at += size
    cpu.write_id(target.flags, int.from_bytes(state[at:], "little"))
    if target is not A64:
        cpu.write_id(arm_const.UC_ARM_REG_APSR, int.from_bytes(state[at:], "little"))
    address = CODE + 16 * index
    cpu.uc.mem_write(address, code)
    try:
        cpu.uc.emu_start(address | target.mode, address + 4)
    except UcError:
        return None
    after = b"".join(cpu.get(name).to_bytes(size, "little") for name, size in places)
    return after + (cpu.read_id(target.flags) & 0xF << 28).to_bytes(cpu.abi.word, "little")


def emulate_all(target, codes):
    """In a child, which Unicorn may abort. The instruction at which it does has the result `aborts`."""
    results = []
    while len(results) < len(codes):
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            cpu = processor(target)
            for index in range(len(results), len(codes)):
                os.write(writer, pickle.dumps(emulate(target, cpu, index, codes[index])))
            os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            while pipe.peek():
                results.append(pickle.load(pipe))
        results += ["aborts"] * bool(os.waitpid(child, 0)[1])
    return dict(zip(codes, results, strict=True))


def judge(target, codes, folder):
    """What qemu-user leaves after each, in one program."""
    cpu, step = processor(target), 768 if target is A64 else 320
    states = [state_for(target, cpu, code) for code in codes]
    Path(folder, "states").write_bytes(b"".join(each.ljust(step, b"\0") for each in states))
    words = (int.from_bytes(code[2:] + code[:2] if target.mode else code, "little") for code in codes)
    mode = ".thumb\n.thumb_func" if target.mode else ".arm"
    head = "" if target is A64 else f".syntax unified\n.fpu neon\n{mode}"
    cases = "\n".join(target.case.format(word=hex(word)) for word in words)
    text = f"{head}\n.globl _start\n_start: {target.start}\n{cases}\n{target.finish}\n"
    Path(folder, "a.s").write_text(f'{text}.data\n.balign 16\nstates: .incbin "states"\n')
    subprocess.run([*gcc(target.abi), "-nostdlib", "-static", "a.s", "-o", "a"], cwd=folder, check=True)
    done = subprocess.run(
        [need(target.qemu), "-cpu", "max", "a"], cwd=folder, capture_output=True, check=False
    )
    if done.returncode and len(codes) > 1:
        half = len(codes) // 2
        return judge(target, codes[:half], folder) + judge(target, codes[half:], folder)
    return [done.stdout[step * index :][: len(state)] or None for index, state in enumerate(states)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", metavar="SET", nargs="*", default=list(TARGETS))
    parser.add_argument("--draws", type=int, default=200_000)
    parser.add_argument("--refused", action="store_true", help="also list what the emulator does not have")
    options = parser.parse_args()
    print(
        "| Set | mnemonics | instructions | same | refused at the trap | undefined in QEMU | differ | abort |"
    )
    failed = False
    for name in options.names:
        target = TARGETS[name]
        texts = instructions(target, options.draws)
        ours = emulate_all(target, list(texts))
        ran = [code for code, result in ours.items() if isinstance(result, bytes)]
        with tempfile.TemporaryDirectory() as folder:
            theirs = dict(zip(ran, judge(target, ran, folder), strict=True))
        counts = Counter()
        for code, result in ours.items():
            verdict = (
                result if code not in theirs else theirs[code] and ("differs", "same")[result == theirs[code]]
            )
            counts[verdict := verdict or ("undefined" if code in theirs else "refused")] += 1
            if verdict != "same" and (verdict != "refused" or options.refused):
                print(f"{name} {code.hex()} {texts[code]}: {verdict}", file=sys.stderr)
        row = [len({text.split()[0] for text in texts.values()}), len(texts)]
        row += [counts[each] for each in ("same", "refused", "undefined", "differs", "aborts")]
        print(f"| {name} | {' | '.join(f'{each:,}' for each in row)} |", flush=True)
        failed |= bool(counts["differs"] or counts["aborts"])
    return failed


if __name__ == "__main__":
    sys.exit(main())
