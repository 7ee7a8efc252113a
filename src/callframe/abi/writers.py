"""Library functions that fill a buffer whose size they are told."""

from typing import NamedTuple


class Writer(NamedTuple):
    """Positions among its arguments, each of which is one word."""

    buffer: int
    sizes: tuple[int, ...]
    """Their product is the number of bytes."""


_WRITERS = {
    name: writer
    for names, writer in {
        "memset memcpy memmove mempcpy strncpy stpncpy": Writer(0, (2,)),
        "bzero explicit_bzero fgets getentropy getrandom arc4random_buf": Writer(0, (1,)),
        "__aeabi_memcpy __aeabi_memmove": Writer(0, (2,)),
        "__aeabi_memset __aeabi_memclr": Writer(0, (1,)),
        "bcopy read pread": Writer(1, (2,)),
        "fread": Writer(0, (1, 2)),
    }.items()
    for name in names.split()
}


def writer_named(symbol: str, prefix: str) -> Writer | None:
    name = symbol.removeprefix("__imp_").partition("@")[0]
    name = name.rstrip("48") if name.startswith("__aeabi_") else name  # The alignment that they may assume.
    return _WRITERS.get(name) or _WRITERS.get(name.removeprefix(prefix))
