"""Holds a signature against what a compiler's callee and caller do with marked values."""

import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from random import Random

import unicorn

from benchmarks import signatures_generate as generate
from benchmarks.signatures_generate import CALLEE, INPUTS, OUTPUTS, SLOT, VA_LIST_SLOT, Case
from benchmarks.signatures_machine import BUFFERS, CFA, IMAGE, STOP, Machine
from callframe.abi import Abi
from callframe.abi.signature import Placement, Signature
from callframe.toolchain import tools
from callframe.toolchain.target import target_flags
from tests.judges import GCC

NOT_COMPILED = "the compiler fails on it"
_FLAGS = ("-O0", "-w", "-fno-stack-protector", "-fno-asynchronous-unwind-tables", "-xc", "-c", "-")


def compilers_for(abi: Abi) -> tuple[str, ...]:
    """GCC has no MSVC target: it judges Windows as MinGW, and on x86 alone."""
    has_gcc = abi.name in GCC and (abi.system != "windows" or abi.mingw)
    return ("gcc", "clang") if has_gcc else ("clang",)


def _build(source: str, abi: Abi, compiler: str) -> bytes | None:
    """The memory image of the linked program."""
    command = GCC[abi.name] if compiler == "gcc" else [*tools.embedded("clang"), *target_flags(abi)]
    if compiler == "gcc" and abi.cpu == "arm":
        command = [*command, "-mfp16-format=ieee", "-fno-short-enums"]
    elif abi.cpu == "arm" and not abi.float_arguments:
        command = [*command, "-mfloat-abi=softfp"]  # Clang would call a library to move a half.
    flags = [
        *_FLAGS,
        *["-marm", "-march=armv7-a", "-mfpu=neon"] * (abi.cpu == "arm"),
        *["-msse2"] * (abi.cpu == "x86"),
        "-mno-stack-arg-probe" if abi.system == "windows" else "-fno-pic",
    ]
    with tempfile.TemporaryDirectory() as folder:
        if tools.run([*command, *flags, "-o", "cases.o"], source.encode(), cwd=folder).status:
            return None
        if abi.system == "darwin":
            return _link_macho(folder, abi)
        if abi.system == "windows":
            options = (
                f"entry:start subsystem:console nodefaultlib fixed base:{IMAGE:#x} filealign:4096 opt:noref"
            )
            arguments = [f"-{option}" for option in f"{options} safeseh:no out:image".split()]
            if abi.cpu == "aarch64":  # Its images must be relocatable.
                arguments.remove("-fixed")
            linked = tools.lld_link([*arguments, "cases.o"], cwd=folder)
        else:
            Path(folder, "flat.ld").write_text(f"SECTIONS {{ . = {IMAGE:#x}; .text : {{ *(.text*) }} }}")
            arguments = ["-Tflat.ld", "--oformat=binary", "--no-relax", "-e", "start", "-o", "image"]
            linked = tools.ld_lld([*arguments, "cases.o"], cwd=folder)
        if linked.status:
            raise RuntimeError(linked.messages)
        return Path(folder, "image").read_bytes()


def _link_macho(folder: str, abi: Abi) -> bytes:
    """An image that starts where the others do, with its pointers as if it had been loaded there."""
    target = ["-target", f"{abi.cpu}-macos", "-fno-compiler-rt", "-fno-ubsan-rt", "-fentry=_start"]
    caches = ["--cache-dir", folder, "--global-cache-dir", folder]
    command = [*tools.embedded("build-exe"), *target, *caches, "-pagezero_size", f"{IMAGE:#x}"]
    linked = tools.run([*command, "-femit-bin=image", "cases.o"], cwd=folder)
    if linked.status:
        raise RuntimeError(linked.messages)
    return Path(folder, "image").read_bytes()


class _Trial:
    """One signature with a random value for its result (number 0) and for each argument."""

    def __init__(
        self, machine: Machine, signature: Signature, masks: dict[int, bytes], random: Random
    ) -> None:
        self._machine = machine
        self._signature = signature
        self._masks = masks
        self._extended_size = machine.abi.extended_size or machine.abi.word
        self._values = {number: _masked(random.randbytes(len(mask)), mask) for number, mask in masks.items()}
        self._arguments = list(enumerate(signature.parameters, 1))

    def _start(self) -> None:
        self._machine.reset()
        for number, value in self._values.items():
            self._machine.write(INPUTS + number * SLOT, value)
            for area in (OUTPUTS, BUFFERS):
                self._machine.write(area + number * SLOT, bytes(byte ^ 0xFF for byte in value))

    def _extended(self, placement: Placement, value: bytes) -> bytes:
        negative = placement.extension == "sign" and value[-1] >= 0x80
        return value.ljust(self._extended_size, b"\xff" if negative else b"\0")

    def _put(self, placement: Placement, value: bytes, cfa: int) -> None:
        for piece in reversed(placement.pieces):  # st1 is pushed before st0.
            data = value[piece.offset : piece.offset + piece.size]
            data = self._extended(placement, data) if placement.extension else data
            if piece.register:
                self._machine.set(piece.register, data)
            else:
                self._machine.write(cfa + piece.stack, data)

    def _pieces(self, placement: Placement, cfa: int) -> Iterator[tuple[int, bytes]]:
        for piece in placement.pieces:
            size = self._extended_size if placement.extension else piece.size
            if piece.register:
                yield piece.offset, self._machine.get(piece.register, size)
            else:
                yield piece.offset, self._machine.read(cfa + piece.stack, size)

    def _pointer(self, placement: Placement, cfa: int) -> int:
        return int.from_bytes(next(self._pieces(placement, cfa))[1], "little")

    def _stored(self, number: int, address: int) -> bool:
        mask = self._masks[number]
        return _masked(self._machine.read(address, len(mask)), mask) == self._values[number]

    def _holds(self, placement: Placement, number: int, cfa: int) -> bool:
        """Every piece has its part of the value, and no part is missing."""
        value, mask = self._values[number], self._masks[number]
        if placement.extension:
            value, mask = self._extended(placement, value), b"\xff" * self._extended_size
        missing = bytearray(mask)
        for offset, data in self._pieces(placement, cfa):
            part = slice(offset, offset + len(data))
            if _masked(data, mask[part]) != value[part]:
                return False
            missing[part] = bytes(len(data))
        return not any(missing)

    def as_caller(self, callee: int) -> Iterator[str]:
        """Calls the compiled callee as the signature says, and yields what goes wrong."""
        machine, signature, result = self._machine, self._signature, self._signature.result
        self._start()
        for number, placement in self._arguments:
            value = self._values[number]
            if placement.by_reference:
                machine.write(BUFFERS + number * SLOT, value)
                value = machine.word(BUFFERS + number * SLOT)
            self._put(placement, value, CFA)
        if result and result.by_reference:
            self._put(result, machine.word(BUFFERS), CFA)
        if signature.al is not None:
            machine.set("rax", bytes([signature.al]))
        machine.call(callee, STOP)
        for number, _ in self._arguments:
            if not self._stored(number, OUTPUTS + number * SLOT):
                yield f"the callee takes argument {number} from elsewhere"
        if (popped := machine.number(machine.abi.stack_pointer) - CFA) != signature.callee_pops:
            yield f"the callee pops {popped}"
        if signature.result_pointer and machine.number(signature.result_pointer) != BUFFERS:
            yield "the callee does not hand the result pointer back"
        if result and not (self._stored(0, BUFFERS) if result.by_reference else self._holds(result, 0, CFA)):
            yield "the callee leaves the result elsewhere"
        if start := signature.va_start:
            offsets = b"" if start.gp_offset is None else struct.pack("<ii", start.gp_offset, start.fp_offset)
            first, found = machine.word(CFA + start.stack), machine.read(OUTPUTS + VA_LIST_SLOT * SLOT, 32)
            if machine.abi.variadic_area == "two-blocks":  # The ends of the blocks lie between the two.
                found = found[24:] + found[:8]
            if not found.startswith(offsets + first):
                yield "va_list starts elsewhere"

    def as_callee(self, caller: int) -> Iterator[str]:
        """Answers the compiled caller as the signature says, and yields what goes wrong."""
        machine, signature, result = self._machine, self._signature, self._signature.result
        self._start()
        machine.call(caller, CALLEE)
        cfa = machine.number(machine.abi.stack_pointer) + machine.abi.return_address_size
        for number, placement in self._arguments:
            if placement.by_reference:
                found = self._stored(number, self._pointer(placement, cfa))
            else:
                found = self._holds(placement, number, cfa)
            if not found:
                yield f"the caller puts argument {number} elsewhere"
        if signature.al is not None and machine.get("rax", 1)[0] != signature.al:
            yield f"the caller sets AL to {machine.get('rax', 1)[0]}"
        if result is None:
            return
        back = machine.return_address()
        if result.by_reference:
            buffer = self._pointer(result, cfa)
            machine.write(buffer, self._values[0])
            if signature.result_pointer:
                machine.set(signature.result_pointer, machine.word(buffer))
        else:
            self._put(result, self._values[0], cfa)
        machine.set(machine.abi.stack_pointer, machine.word(cfa + signature.callee_pops))
        machine.run(back, STOP)
        if not self._stored(0, OUTPUTS):
            yield "the caller takes the result from elsewhere"

    def fault(self, callee: int, caller: int) -> str | None:
        for number, placement in [(0, self._signature.result), *self._arguments]:
            if placement and placement.size != len(self._masks[number]):
                return f"{placement.type} has {len(self._masks[number])} bytes"
        try:
            return next(self.as_caller(callee), None) or next(self.as_callee(caller), None)
        except unicorn.UcError as error:
            return f"the run ends in: {error}"


def _masked(data: bytes, mask: bytes) -> bytes:
    return (int.from_bytes(data, "little") & int.from_bytes(mask, "little")).to_bytes(len(mask), "little")


def judge(cases: list[Case], signatures: list[Signature], abi: Abi, compiler: str) -> list[str | None]:
    """For each case, the first way in which the compiler's code departs from the signature."""
    image = _build(generate.program(cases), abi, compiler)
    if image is None:
        if len(cases) == 1:
            return [NOT_COMPILED]
        halves = (slice(len(cases) // 2), slice(len(cases) // 2, None))
        return [fault for half in halves for fault in judge(cases[half], signatures[half], abi, compiler)]
    types = generate.types_of(cases)
    start = image.index(generate.MAGIC.encode()) + len(generate.MAGIC)
    table = image[start : start + 2 * abi.word * (len(cases) + len(types))]
    rows = list(struct.iter_unpack("<QQ" if abi.word == 8 else "<II", table))
    masks = {
        each.name: image[address - IMAGE :][:size].ljust(size, b"\0")
        for each, (address, size) in zip(types, rows[len(cases) :], strict=True)
    }
    random = Random(0)
    machine = Machine(abi, image, random)
    faults = []
    for case, signature, (callee, caller) in zip(cases, signatures, rows, strict=False):
        used = {
            number: masks[each.name] for number, each in enumerate((case.result, *case.arguments)) if each
        }
        faults.append(_Trial(machine, signature, used, random).fault(callee, caller))
    return faults
