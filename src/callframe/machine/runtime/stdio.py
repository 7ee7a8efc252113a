"""The console through <stdio.h>."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from callframe.machine.guest.console import Console, Keyboard
from callframe.machine.guest.passing import to_number
from callframe.machine.guest.scalars import scalar
from callframe.machine.guest.stops import Fault
from callframe.machine.runtime.formatting import formatted
from callframe.machine.runtime.host import Host
from callframe.machine.runtime.routine import serves
from callframe.machine.runtime.scanning import scan
from callframe.machine.runtime.variables import STREAMS

_STDIN, _STDOUT, _ = STREAMS
_EOF = -1


def _emit(host: Host, data: bytes, stream: int = _STDOUT) -> int:
    if stream not in STREAMS[1:]:
        raise Fault(f"{host.guest.serving} is given {stream:#x}, which is neither stdout nor stderr")
    host.console.write(data, STREAMS.index(stream))
    return len(data)


def _input(host: Host, stream: int) -> Console:
    if stream != _STDIN:
        raise Fault(f"{host.guest.serving} is given {stream:#x}, which is not stdin")
    return host.console


def _from_va_list(host: Host, va_list: int, letters: str) -> list[Any]:
    types = [scalar(letter, host.abi) for letter in letters]
    pairs = zip(types, host.cpu.variadic_addresses(host.memory, va_list, types), strict=True)
    return [to_number(ctype, host.memory.read(address, ctype.size)) for ctype, address in pairs]


def _taker(host: Host, va_list: int | None) -> Callable[[str], list[Any]]:
    return host.unnamed if va_list is None else partial(_from_va_list, host, va_list)


def _format(host: Host, template: int, va_list: int | None) -> bytes:
    return formatted(host.memory, host.memory.string(template), _taker(host, va_list))


@serves("printf", "i:s.")
@serves("vprintf", "i:sp")
def printf(host: Host, template: int, va_list: int | None = None) -> int:
    return _emit(host, _format(host, template, va_list))


@serves("__printf_chk", "i:is.")
def fortified_printf(host: Host, level: int, template: int) -> int:
    return printf(host, template)


@serves("fprintf", "i:ps.")
@serves("vfprintf", "i:psp")
def fprintf(host: Host, stream: int, template: int, va_list: int | None = None) -> int:
    return _emit(host, _format(host, template, va_list), stream)


@serves("snprintf", "i:pzs.")
@serves("vsnprintf", "i:pzsp")
def snprintf(host: Host, buffer: int, size: int, template: int, va_list: int | None = None) -> int:
    data = _format(host, template, va_list)
    if size:
        host.memory.write(buffer, data[: size - 1] + b"\0")
    return len(data)


@serves("sprintf", "i:ps.")
@serves("vsprintf", "i:psp")
def sprintf(host: Host, buffer: int, template: int, va_list: int | None = None) -> int:
    return snprintf(host, buffer, 1 << 31, template, va_list)


@serves("puts", "i:s")
def puts(host: Host, text: int) -> int:
    return _emit(host, host.memory.string(text) + b"\n")


@serves("fputs", "i:sp")
def fputs(host: Host, text: int, stream: int) -> int:
    _emit(host, host.memory.string(text), stream)
    return 1


@serves("putchar", "i:i")
@serves("putc fputc", "i:ip")
def putc(host: Host, character: int, stream: int = _STDOUT) -> int:
    _emit(host, bytes([character & 0xFF]), stream)
    return character & 0xFF


@serves("fwrite", "z:pzzp")
def fwrite(host: Host, buffer: int, size: int, count: int, stream: int) -> int:
    return count if _emit(host, host.memory.read(buffer, size * count), stream) else 0


@serves("fflush", "i:p")
@serves("setbuf", ":pp")
@serves("setvbuf", "i:ppiz")
def unbuffered(host: Host, *ignored: int) -> int:
    return 0


@serves("__acrt_iob_func", "p:u")
def stream_by_number(host: Host, number: int) -> int:
    return STREAMS[number] if number < len(STREAMS) else 0


@serves("getchar", "i:")
@serves("getc fgetc", "i:p")
def getc(host: Host, stream: int = _STDIN) -> int:
    byte = _input(host, stream).read(1)
    return byte[0] if byte else _EOF


@serves("fgets", "s:pip")
def fgets(host: Host, buffer: int, size: int, stream: int) -> int:
    line = _input(host, stream).read_line(size - 1)
    if not line and size != 1:
        return 0
    host.memory.write(buffer, line + b"\0")
    return buffer


@serves("gets", "s:p")
def gets(host: Host, buffer: int) -> int:
    line = host.console.read_line()
    if line:
        host.memory.write(buffer, line.removesuffix(b"\n") + b"\0")
    return buffer if line else 0


@serves("fread", "z:pzzp")
def fread(host: Host, buffer: int, size: int, count: int, stream: int) -> int:
    data = _input(host, stream).read(size * count)
    host.memory.write(buffer, data)
    return len(data) // size if size else 0


@serves("scanf", "i:s.")
def scanf(host: Host, template: int) -> int:
    return fscanf(host, _STDIN, template)


@serves("fscanf", "i:ps.")
@serves("vfscanf", "i:psp")
def fscanf(host: Host, stream: int, template: int, va_list: int | None = None) -> int:
    return scan(host, _input(host, stream), host.memory.string(template), _taker(host, va_list))


@serves("sscanf", "i:ss.")
@serves("vsscanf", "i:ssp")
def sscanf(host: Host, text: int, template: int, va_list: int | None = None) -> int:
    source = Console(Keyboard.of(host.memory.string(text)), 0)
    return scan(host, source, host.memory.string(template), _taker(host, va_list))


@serves("write", "w:ipz")
def write(host: Host, descriptor: int, buffer: int, size: int) -> int:
    return _emit(host, host.memory.read(buffer, size), STREAMS[descriptor]) if descriptor in (1, 2) else -1


@serves("read", "w:ipz")
def read(host: Host, descriptor: int, buffer: int, size: int) -> int:
    """A line at a time, as from a terminal."""
    if descriptor != 0:
        return -1
    data = host.console.read_line(size)
    host.memory.write(buffer, data)
    return len(data)
