"""<string.h> and <ctype.h>."""

from __future__ import annotations

from functools import partial

from callframe.machine.runtime import variables
from callframe.machine.runtime.host import Host
from callframe.machine.runtime.routine import serves

_CHARACTERS = range(-128, 256)


@serves("memcpy memmove", "p:ppz")
def memmove(host: Host, target: int, source: int, size: int) -> int:
    host.memory.write(target, host.memory.read(source, size))
    return target


@serves("memset", "p:piz")
def memset(host: Host, target: int, byte: int, size: int) -> int:
    host.memory.fill(target, byte & 0xFF, size)
    return target


@serves("bzero", ":pz")
def bzero(host: Host, target: int, size: int) -> None:
    host.memory.fill(target, 0, size)


def _difference(left: bytes, right: bytes) -> int:
    return (
        0
        if left == right
        else next(a - b for a, b in zip(left + b"\0", right + b"\0", strict=False) if a != b)
    )


@serves("memcmp bcmp", "i:ppz")
def memcmp(host: Host, left: int, right: int, size: int) -> int:
    return _difference(host.memory.read(left, size), host.memory.read(right, size))


@serves("memchr", "p:piz")
def memchr(host: Host, start: int, byte: int, size: int) -> int:
    before = len(host.memory.string(start, size, byte & 0xFF))
    return start + before if before < size else 0


@serves("strlen", "z:s")
@serves("strnlen", "z:sz")
def strlen(host: Host, text: int, most: int | None = None) -> int:
    return len(host.memory.string(text, most))


@serves("stpcpy", "p:ps")
def stpcpy(host: Host, target: int, source: int, most: int | None = None) -> int:
    text = host.memory.string(source, most)
    host.memory.write(target, text + b"\0")
    return target + len(text)


@serves("strcpy", "s:ps")
def strcpy(host: Host, target: int, source: int) -> int:
    stpcpy(host, target, source)
    return target


@serves("strncpy", "p:psz")
def strncpy(host: Host, target: int, source: int, size: int) -> int:
    text = host.memory.string(source, size)
    host.memory.fill(target, 0, size)
    host.memory.write(target, text)
    return target


@serves("strcat", "s:ss")
@serves("strncat", "s:ssz")
def strcat(host: Host, target: int, source: int, most: int | None = None) -> int:
    stpcpy(host, target + strlen(host, target), source, most)
    return target


@serves("strcmp strcoll", "i:ss")
@serves("strncmp", "i:ssz")
def strcmp(host: Host, left: int, right: int, most: int | None = None) -> int:
    return _difference(host.memory.string(left, most), host.memory.string(right, most))


@serves("strcasecmp stricmp", "i:ss")
@serves("strncasecmp strnicmp", "i:ssz")
def strcasecmp(host: Host, left: int, right: int, most: int | None = None) -> int:
    return _difference(host.memory.string(left, most).lower(), host.memory.string(right, most).lower())


def _found(start: int, index: int) -> int:
    return start + index if index >= 0 else 0


@serves("strchr", "s:si")
def strchr(host: Host, text: int, character: int) -> int:
    return _found(text, (host.memory.string(text) + b"\0").find(character & 0xFF))


@serves("strrchr", "s:si")
def strrchr(host: Host, text: int, character: int) -> int:
    return _found(text, (host.memory.string(text) + b"\0").rfind(character & 0xFF))


@serves("strstr", "s:ss")
def strstr(host: Host, text: int, part: int) -> int:
    return _found(text, host.memory.string(text).find(host.memory.string(part)))


@serves("strspn", "z:ss")
def strspn(host: Host, text: int, accepted: int) -> int:
    data = host.memory.string(text)
    return len(data) - len(data.lstrip(host.memory.string(accepted)))


@serves("strcspn", "z:ss")
def strcspn(host: Host, text: int, rejected: int) -> int:
    data, stops = host.memory.string(text), host.memory.string(rejected)
    return next((index for index, byte in enumerate(data) if byte in stops), len(data))


@serves("strpbrk", "s:ss")
def strpbrk(host: Host, text: int, wanted: int) -> int:
    place = text + strcspn(host, text, wanted)
    return place if host.memory.number(place, 1) else 0


@serves("strtok", "s:ss")
def strtok(host: Host, text: int, separators: int) -> int:
    start = text or int(host.state.get("strtok", 0))
    start += strspn(host, start, separators)
    host.state["strtok"] = end = start + strcspn(host, start, separators)
    if host.memory.number(end, 1):
        host.memory.write(end, b"\0")
        host.state["strtok"] = end + 1
    return start if end > start else 0


@serves("strdup", "s:s")
@serves("strndup", "s:sz")
def strdup(host: Host, text: int, most: int | None = None) -> int:
    copy = host.heap.allocate(strlen(host, text, most) + 1)
    if copy:
        stpcpy(host, copy, text, most)
    return copy


def _is_among(members: str, host: Host, character: int) -> bool:
    return 0 <= character < 128 and chr(character) in members


for _class, _members in variables.CHARACTER_CLASSES.items():
    serves(f"is{_class}", "i:i")(partial(_is_among, _members))


@serves("toupper", "i:i")
def toupper(host: Host, character: int) -> int:
    return character - 32 * (ord("a") <= character <= ord("z"))


@serves("tolower", "i:i")
def tolower(host: Host, character: int) -> int:
    return character + 32 * (ord("A") <= character <= ord("Z"))


def _classes(host: Host, character: int) -> int:
    classes = enumerate(variables.CHARACTER_CLASSES.values())
    return sum(1 << (bit + 8) % 16 for bit, members in classes if _is_among(members, host, character))


def _table(pointer: int, host: Host) -> int:
    if not host.memory.number(pointer):
        entry = {variables.CLASSES: _classes, variables.UPPER: toupper, variables.LOWER: tolower}[pointer]
        size = 2 if pointer == variables.CLASSES else 4
        variables.install_table(host.memory, pointer, size, [entry(host, each) for each in _CHARACTERS])
    return pointer


serves("__ctype_b_loc", "p:")(partial(_table, variables.CLASSES))
serves("__ctype_toupper_loc", "p:")(partial(_table, variables.UPPER))
serves("__ctype_tolower_loc", "p:")(partial(_table, variables.LOWER))
