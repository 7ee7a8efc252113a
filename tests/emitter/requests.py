"""Seeded random requests for `emit`, and bodies that use all that a request asks for."""

import random

from callframe import emit
from callframe.abi import find_abi
from callframe.prototype import parse_signatures
from tests.emitter.arm_bodies import Aarch64Body, ArmBody

TYPES = ["int", "char *", "long long", "double", "float", "short", "struct big"]
BIG = "struct big { int words[5]; };"
SIZES = [1, 4, 8, 12, 24, 40, 100, 120, 128, 136, 500, 2032, 2048, 4056, 4096, 9000, 20480, 70000, 600000]


def prototype(rng, name, abi, variadic=False):
    arguments = [f"{rng.choice(TYPES)} {name}{index}" for index in range(rng.choice([1, 2, 3, 5, 9, 12]))]
    keyword = rng.choice(["", "__stdcall", "__fastcall"]) if abi == "win32" and not variadic else ""
    result = rng.choice(["void", "int", "int", "struct big"])
    text = f"{BIG} {result} {keyword} {name}({', '.join(arguments + ['...'] * variadic)})"
    # Where compilers disagree on a prototype, nothing that reads code may rely on it.
    flavours = {abi, abi.replace("win", "mingw")}
    signatures = [parse_signatures(text, find_abi(each))[0] for each in flavours]
    places = {
        tuple(value and value.pieces for value in (*each.parameters, each.result)) for each in signatures
    }
    disputed = len(places) > 1 or any(each.disputed_by for each in signatures)
    return prototype(rng, name, abi, variadic) if disputed else text


def random_request(abi, seed):
    rng = random.Random(f"{abi} {seed}")
    convention = find_abi(abi)
    preserved = [register for register, _ in convention.preserved]
    sizes = {f"v{index}": rng.choice(SIZES) for index in range(rng.choice([0, 1, 1, 2, 3]))}
    request = {
        "name": "f",
        "abi": abi,
        "locals": sizes,
        "saves": rng.sample(preserved, rng.choice([0, 1, 2, rng.randint(0, len(preserved))])),
        "calls": [prototype(rng, name, abi) for name in "gh"[: rng.choice([0, 1, 1, 2])]],
        "frame_pointer": rng.random() < 0.3,
    }
    if rng.random() < 0.6:
        request["prototype"] = prototype(rng, "f", abi, variadic=rng.random() < 0.3)
    elif rng.random() < 0.3:
        request["tail_call"] = "next"
    if sizes and rng.random() < 0.3:
        request["align"] = rng.choice([16, 32, 64, 1024])
    elif rng.random() < 0.15:
        request["alloca"] = True
    if rng.random() < 0.4:
        request["probe"] = rng.choice(["msvc", "mingw"]) if convention.system == "windows" else "inline"
    if convention.cpu == "aarch64":
        request["branch_protection"] = rng.choice([None, None, "bti", "pac-ret", "standard"])
    if convention.cpu == "arm":
        request["isa"] = (None, "thumb1", "thumb2", "a32")[seed % 4]
    if request.get("isa") == "thumb1":
        request |= {"probe": None, "saves": [name for name in request["saves"] if name[0] == "r"]}
    return request


def body_for(function):
    cpu = find_abi(function.frame.abi).cpu
    return {"aarch64": Aarch64Body, "arm": ArmBody}.get(cpu, Body)(function)


class Body:
    """Instructions in the spelling of an emitted function."""

    def __init__(self, function):
        self.function = function
        self.abi = find_abi(function.frame.abi)
        self.riscv = self.abi.link_register is not None
        self.scratch = "t2" if self.riscv else "rax" if self.abi.word == 8 else "eax"
        self.lines = []

    def __str__(self):
        return "\n".join(self.lines)

    def x86(self, mnemonic, *operands):
        """Operands come destination first: a register, a number, or (register, displacement)."""
        att = self.function.syntax == "att"

        def spelled(operand):
            if isinstance(operand, tuple):
                return f"{operand[1]}(%{operand[0]})" if att else f"[{operand[0]} + {operand[1]}]"
            return f"{'$' if isinstance(operand, int) else '%'}{operand}" if att else str(operand)

        self.lines.append(f"{mnemonic} {', '.join(map(spelled, operands[::-1] if att else operands))}")

    def constant(self, register, value):
        if not self.riscv:
            self.x86(*(("pxor", register, register) if "xmm" in register else ("mov", register, value)))
        else:
            self.lines.append(
                f"fmv.w.x {register}, zero" if register[0] == "f" else f"li {register}, {value}"
            )

    def address(self, place, target):
        if not self.riscv:
            self.x86("lea", target, (place.register, place.symbol))
        elif place.operand:
            self.lines.append(f"addi {target}, {place.register}, {place.symbol}")
        else:
            self.lines += [f"li {target}, {place.symbol}", f"add {target}, {target}, {place.register}"]

    def store(self, source, base, offset):
        if self.riscv:
            self.lines.append(f"s{'d' if self.abi.word == 8 else 'w'} {source}, {offset}({base})")
        else:
            self.x86("mov", (base, offset), source)

    def store_byte(self, base):
        if self.riscv:
            self.lines.append(f"sb zero, 0({base})")
        else:
            self.lines.append(f"movb $0, (%{base})" if self.function.syntax == "att" else f"mov [{base}], cl")

    def lower(self, size):
        sp = self.abi.stack_pointer
        if self.riscv:
            self.lines.append(f"sub sp, sp, {size}")
        else:
            self.x86("sub", sp, size)

    def call(self, symbol, pops=0):
        self.lines.append(f"call {symbol}")
        if pops:
            described = not (self.abi.system == "windows" or self.function.frame.frame_pointer)
            self.lines += [f".cfi_adjust_cfa_offset {-pops}"] * described
            self.lower(pops)
            self.lines += [f".cfi_adjust_cfa_offset {pops}"] * described

    def allocate(self):
        """Lower sp by a size that is known only at run time, and is under a page."""
        if self.riscv:
            self.lines += [f"lw {self.scratch}, 0(gp)", f"andi {self.scratch}, {self.scratch}, 0x70"]
        else:
            self.lines.append("rdtsc")
            self.x86("and", self.scratch, 0x70)
        self.lower(self.scratch)

    def change(self, saves):
        for register in saves:
            if register != self.function.frame.frame_pointer:
                self.constant(register, 7)


def emitted_with_body(request, syntax=None):
    """The function, and its file with a body that changes the saves, uses the locals and makes the calls."""
    function = emit(**request, syntax=syntax)
    body = body_for(function)
    abi, scratch = body.abi, body.scratch
    body.change(request["saves"])
    for name in request["locals"]:
        body.address(function.place(name), scratch)
        body.store_byte(scratch)
    if request.get("alloca"):
        body.allocate()
    for text in request["calls"]:
        (callee,) = parse_signatures(text, abi)
        if callee.stack_size:
            body.constant(scratch, 1)
        for value in filter(None, (*callee.parameters, callee.result)):
            for piece in value.pieces:
                if piece.register and (value is not callee.result or value.by_reference):
                    body.constant(piece.register, 1)
                if piece.stack is not None:
                    for offset in range(
                        piece.stack - piece.stack % abi.word, piece.stack + piece.size, abi.word
                    ):
                        body.store(scratch, abi.stack_pointer, offset)
        body.call(callee.symbol, callee.callee_pops)
    return function, function.with_body(str(body))
