"""Compressed debug sections: ELF's SHF_COMPRESSED, and the older .zdebug form of ELF and MinGW."""

from __future__ import annotations

from typing import NamedTuple

from callframe.errors import CallframeError

ZLIB, ZSTD = 1, 2
"""Values of ELFCOMPRESS_*."""
_MOST_UNPACKED = 256 << 20
_GNU_MAGIC = b"ZLIB"


class Packed(NamedTuple):
    """A section as it is stored."""

    method: int | None
    """None if it is not compressed."""
    size: int
    """What it claims to unpack to."""
    data: bytes


def plain_section_name(name: str) -> str:
    return "." + name[2:] if name.startswith(".zdebug") else name


def packed_by_name(name: str, data: bytes) -> Packed:
    """A .zdebug section starts with `ZLIB` and its size."""
    if not name.startswith(".zdebug") or not data:
        return Packed(None, len(data), data)
    return Packed(ZLIB if data.startswith(_GNU_MAGIC) else 0, int.from_bytes(data[4:12], "big"), data[12:])


def unpack(parts: list[Packed]) -> list[bytes]:
    """The sections of one name, which share the limit."""
    if sum(each.size for each in parts if each.method is not None) > _MOST_UNPACKED:
        raise CallframeError(f"it unpacks to more than the limit of {_MOST_UNPACKED >> 20} MiB")
    return [each.data if each.method is None else _unpack(each) for each in parts]


def _unpack(packed: Packed) -> bytes:
    if packed.method not in (ZLIB, ZSTD):
        raise CallframeError("it is compressed in an unknown way")
    # One byte more is asked for, so that the stream is read to its end and its checksum.
    data = (_zlib if packed.method == ZLIB else _zstd)(packed.data, packed.size + 1)
    if data is None or len(data) != packed.size:
        raise CallframeError("its compressed data is corrupt")
    return data


def _zlib(data: bytes, most: int) -> bytes | None:
    import zlib

    stream = zlib.decompressobj()
    try:
        unpacked = stream.decompress(data, most)
    except zlib.error:
        return None
    return unpacked if stream.eof else None


def _zstd(data: bytes, most: int) -> bytes | None:
    import zstandard

    try:
        # lld compresses the parts of a section in parallel, each as a frame.
        return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(most)
    except zstandard.ZstdError:
        return None
