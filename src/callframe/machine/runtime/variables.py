"""The runtime's own data in the guest's memory."""

from __future__ import annotations

import string

from callframe.machine.guest.image import LinkedImage
from callframe.machine.guest.memory import PAGE, RUNTIME_DATA, THREAD, AddressSpace
from callframe.machine.guest.processor import Processor

_SIZE = 0x10000
_WORDS = ("stdin", "stdout", "stderr", "errno", "_fltused", "__stack_chk_guard", "__security_cookie")
ADDRESSES = {name: RUNTIME_DATA + 16 * index for index, name in enumerate(_WORDS)}
ADDRESSES |= {f"__{name}p": ADDRESSES[name] for name in _WORDS[:3]}  # As Apple's headers spell them.
STREAMS = tuple(RUNTIME_DATA + 0x400 + 0x100 * number for number in range(3))
"""Each is a FILE of zeros, so inline code of glibc's finds its buffer full and calls out."""
CLASSES, UPPER, LOWER = (RUNTIME_DATA + 0x1000 * number for number in (1, 2, 3))
"""Each holds a pointer to one of glibc's tables of characters, which follows it."""
RUNE_LOCALE = ADDRESSES["_DefaultRuneLocale"] = RUNTIME_DATA + 0x4000
"""Apple's table of characters."""
_RUNE_TYPES = 60
_RUNE_BITS = (
    "alpha",
    "cntrl",
    "digit",
    "graph",
    "lower",
    "punct",
    "space",
    "upper",
    "xdigit",
    "blank",
    "print",
)
_NEWLIB_STATE = ADDRESSES["_impure_ptr"] = RUNTIME_DATA + 0x5000
_NEWLIB_CLASSES = ADDRESSES["_ctype_"] = RUNTIME_DATA + 0x5100
_CANARY = 0x7A3C_91E5_5DB2_4600

_GRAPHIC = string.ascii_letters + string.digits + string.punctuation
CHARACTER_CLASSES = {
    "upper": string.ascii_uppercase,
    "lower": string.ascii_lowercase,
    "alpha": string.ascii_letters,
    "digit": string.digits,
    "xdigit": string.hexdigits,
    "space": string.whitespace,
    "print": _GRAPHIC + " ",
    "graph": _GRAPHIC,
    "blank": " \t",
    "cntrl": "".join(map(chr, [*range(32), 127])),
    "punct": string.punctuation,
    "alnum": string.ascii_letters + string.digits,
}
"""In the order of glibc's bits, whose two bytes are swapped."""


def install(image: LinkedImage, memory: AddressSpace, cpu: Processor) -> None:
    memory.map(RUNTIME_DATA, _SIZE)
    for name, stream in zip(_WORDS, STREAMS, strict=False):
        memory.put_number(ADDRESSES[name], stream)
    for name in ("__stack_chk_guard", "__security_cookie"):
        memory.put_number(ADDRESSES[name], _CANARY)
    if RUNE_LOCALE in image.imports:
        memory.write(
            RUNE_LOCALE + _RUNE_TYPES, b"".join(rune_type(n).to_bytes(4, "little") for n in range(256))
        )
    if _NEWLIB_STATE in image.imports or _NEWLIB_CLASSES in image.imports:
        _install_newlib(memory, image.abi.word)
    for slot, address in image.words.items():
        memory.put_number(slot, address)
    if image.abi.system != "windows":
        reach = len(image.thread_data) + PAGE
        memory.map(THREAD - reach, 2 * reach)
        cpu.install_thread(memory, image.thread_data, image.thread_alignment, _CANARY)


def _install_newlib(memory: AddressSpace, word: int) -> None:
    """A pointer to a record with errno and the three streams, and a table of characters from EOF on."""
    for index, value in enumerate((_NEWLIB_STATE + word, 0, *STREAMS)):
        memory.put_number(_NEWLIB_STATE + index * word, value)
    usual = (CHARACTER_CLASSES[name] for name in ("upper", "lower", "digit", "space", "punct", "cntrl"))
    classes = list(enumerate((*usual, "abcdefABCDEF", " ")))
    table = bytes(sum(1 << bit for bit, members in classes if chr(each) in members) for each in range(128))
    memory.write(_NEWLIB_CLASSES + 1, table)


def rune_type(character: int) -> int:
    """Its classes, as Apple's headers test them."""
    members = (CHARACTER_CLASSES[name] for name in _RUNE_BITS)
    return sum(
        0x100 << bit for bit, each in enumerate(members) if 0 <= character < 128 and chr(character) in each
    )


def install_table(memory: AddressSpace, pointer: int, size: int, entries: list[int]) -> None:
    """`entries` are those of the characters from -128 to 255."""
    memory.write(
        pointer + 16, b"".join(entry.to_bytes(size, "little", signed=entry < 0) for entry in entries)
    )
    memory.put_number(pointer, pointer + 16 + 128 * size)
