"""Moves the bytes of an argument or result to and from the places that a classifier gave it."""

from __future__ import annotations

from callframe.abi.ctype import CType
from callframe.abi.signature import Placement
from callframe.machine.guest.floats import Real
from callframe.machine.guest.memory import AddressSpace
from callframe.machine.guest.processor import Processor
from callframe.machine.guest.scalars import real_format


def to_number(ctype: CType, data: bytes) -> int | Real:
    if ctype.is_real:
        return real_format(ctype).decode(int.from_bytes(data, "little"))
    return int.from_bytes(data, "little", signed=ctype.kind == "signed")


def to_bytes(ctype: CType, number: int | Real) -> bytes:
    bits = real_format(ctype).encode(number) if ctype.is_real else int(number)
    return (bits % (1 << 8 * ctype.size)).to_bytes(ctype.size, "little")


def _fetch_pieces(cpu: Processor, memory: AddressSpace, placement: Placement, cfa: int, size: int) -> bytes:
    data = bytearray(size)
    # A double that Windows passes in two registers at once is read from the integer one, which is last.
    for piece in sorted(placement.pieces, key=lambda piece: piece.register in cpu.integers):
        if piece.register is None:
            part = memory.read(cfa + (piece.stack or 0), piece.size)
        else:
            bits = cpu.get(piece.register, piece.size)
            part = bits.to_bytes(max(piece.size, 16), "little")[: piece.size]
        data[piece.offset : piece.offset + piece.size] = part
    return bytes(data[:size])


def fetch(cpu: Processor, memory: AddressSpace, placement: Placement, cfa: int) -> bytes:
    if not placement.by_reference:
        return _fetch_pieces(cpu, memory, placement, cfa, placement.size)
    return memory.read(fetch_pointer(cpu, memory, placement, cfa), placement.size)


def fetch_pointer(cpu: Processor, memory: AddressSpace, placement: Placement, cfa: int) -> int:
    """The address of a value that travels by reference."""
    return int.from_bytes(_fetch_pieces(cpu, memory, placement, cfa, cpu.abi.word), "little")


def deliver(cpu: Processor, memory: AddressSpace, placement: Placement, cfa: int, data: bytes) -> None:
    """For a value that travels by reference, `data` is the pointer."""
    for piece in placement.pieces:
        part = data[piece.offset : piece.offset + piece.size]
        if placement.integer and not placement.by_reference and len(part) < cpu.abi.word:
            part = _extended(part, placement, cpu.abi.word)
        if piece.register is None:
            memory.write(cfa + (piece.stack or 0), part)
        else:
            cpu.set(piece.register, int.from_bytes(part, "little"), piece.size)


def _extended(part: bytes, placement: Placement, word: int) -> bytes:
    """Where the convention promises nothing, compilers still extend to 32 bits, and Clang relies on it."""
    signed = placement.extension == "sign" if placement.extension else placement.kind == "signed"
    filler = b"\xff" if signed and part[-1] & 0x80 else b"\0"
    return part.ljust(word if placement.extension else 4, filler)
