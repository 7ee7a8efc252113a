"""The scalar types of C under one convention, each by a letter."""

from __future__ import annotations

from functools import cache

from callframe.abi import Abi
from callframe.abi.ctype import CType, Kind, Parameter, Prototype
from callframe.machine.guest import floats


@cache
def _scalars(word: int, windows: bool, long_double: str) -> dict[str, CType]:
    long = 4 if windows else word
    table: dict[str, tuple[Kind, int, int, str]] = {
        "c": ("signed", 1, 1, "char"),
        "i": ("signed", 4, 4, "int"),
        "u": ("unsigned", 4, 4, "unsigned int"),
        "l": ("signed", long, long, "long"),
        "L": ("unsigned", long, long, "unsigned long"),
        "q": ("signed", 8, 8, "long long"),
        "Q": ("unsigned", 8, 8, "unsigned long long"),
        "t": ("signed", 16, 16, "__int128"),
        "T": ("unsigned", 16, 16, "unsigned __int128"),
        "w": ("signed", word, word, "intptr_t"),
        "z": ("unsigned", word, word, "size_t"),
        "p": ("pointer", word, word, "void *"),
        "s": ("pointer", word, word, "char *"),
        "h": ("float", 2, 2, "_Float16"),
        "f": ("float", 4, 4, "float"),
        "d": ("float", 8, 8, "double"),
        "x": ("float", 16, 16, "__float128"),
    }
    if long_double != "x87":
        table["g"] = (*table["d" if long_double == "double" else "x"][:3], "long double")
    else:
        table["g"] = ("x87", 16, 16, "long double") if word == 8 else ("x87", 12, 4, "long double")
    types = {letter: CType(*row) for letter, row in table.items()}
    return types | {"s": types["s"]._replace(pointee=types["c"])}


def scalar(letter: str, abi: Abi) -> CType:
    return _scalars(abi.word, abi.system == "windows", abi.long_double)[letter]


def prototype_of(name: str, shape: str, abi: Abi) -> Prototype:
    """From a shape such as `i:s.di`: the result, the named parameters, and after a dot the unnamed ones."""
    result, _, parameters = shape.partition(":")
    named, dot, unnamed = parameters.partition(".")
    listed = [Parameter(None, scalar(letter, abi)) for letter in named]
    listed += [Parameter(None, scalar(letter, abi), variadic=True) for letter in unnamed]
    return Prototype(name, name, tuple(listed), scalar(result, abi) if result else None, variadic=bool(dot))


def real_format(ctype: CType) -> floats.Format:
    if ctype.kind == "x87":
        return floats.EXTENDED
    return {2: floats.HALF, 4: floats.SINGLE, 8: floats.DOUBLE, 16: floats.QUAD}[ctype.size]
