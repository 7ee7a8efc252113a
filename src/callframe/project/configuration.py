"""callframe.toml, or `[tool.callframe]` in pyproject.toml."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from callframe.abi import ABIS, find_abi, label_of
from callframe.arch import find_simulator
from callframe.errors import CallframeError
from callframe.files import read_structured
from callframe.project.targets import Target
from callframe.toolchain.path_flags import rebased
from callframe.wording import unknown

FORMAT_VERSION = 1
PROFILES = ("default", "course")
CONVENTIONS = (*ABIS, "cdecl", "stdcall", "fastcall", "thiscall", "interrupt", "private")
_LARGEST_ALIGNMENT = 4096
_TARGET_HEADER = r"(?m)^[ \t]*\[\[[ \t]*(?:tool\.callframe\.)?target[ \t]*\]\]"


class Configuration(NamedTuple):
    """The keys of the file. Its paths count from its own folder, and are joined to that here."""

    path: str | None = None
    abi: str | None = None
    profile: Literal["default", "course"] | None = None
    simulator: str | None = None
    entry_alignment: int | None = None
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    strict: bool = True
    no_return: tuple[str, ...] = ()
    conventions: Mapping[str, str] = {}
    headers: tuple[str, ...] = ()
    baseline: str | None = None
    compile_commands: str | None = None
    target: tuple[Target, ...] = ()


def find_configuration() -> str | None:
    """The nearest configuration file at or above the current folder, within its repository."""
    folder = os.getcwd()
    while True:
        own, shared = (os.path.join(folder, name) for name in ("callframe.toml", "pyproject.toml"))
        if os.path.isfile(own):
            return os.path.relpath(own)
        if os.path.isfile(shared) and _has_our_table(shared):
            return os.path.relpath(shared)
        if os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)


def _has_our_table(path: str) -> bool:
    # Most pyproject.toml files have none, and need not be parsed.
    text = read_structured(path)
    mentioned = re.search(r"""^\s*(\[+\s*)?(tool\s*\.\s*)?["']?callframe["']?\s*(\]|\.|=\s*\{)""", text, re.M)
    return mentioned is not None and _tool_table(parse_toml(text, path)) is not None


def read_configuration(file: str | os.PathLike[str]) -> Configuration:
    """Read and check one file. An unknown key is an error, since a misspelt one would do nothing."""
    path = os.fspath(file)
    text = read_structured(path)
    document = parse_toml(text, path)
    table = _tool_table(document)
    if table is None and os.path.basename(path) == "pyproject.toml":
        raise CallframeError("it has no [tool.callframe] table", path)
    if table is None or (os.path.basename(path) != "pyproject.toml" and len(document) > 1):
        table = document
    readers = _readers(os.path.dirname(path))
    readers["target"] = lambda value: tuple(_targets(value, path, text))
    values = _read_table(table, readers, path, text, max(text.find("[tool.callframe"), 0))
    values.pop("version", None)
    return Configuration(path, **values)


def _read_table(
    table: dict[str, Any], readers: Mapping[str, Callable[[object], Any]], path: str, text: str, start: int
) -> dict[str, Any]:
    """`start` is where the table begins in the text."""
    values = {}
    # The version comes first: a newer format explains keys that are unknown here.
    for key in sorted(table, key=lambda key: key != "version"):
        if key not in readers:
            raise CallframeError(unknown("key", key, readers), path, _line_of(key, text, start))
        try:
            values[key.replace("-", "_")] = readers[key](table[key])
        except CallframeError as error:
            line = error.line or _line_of(key, text, start)
            raise CallframeError(f"{key}: {error.message}", path, line) from None
        except ValueError:  # Python refuses to print a number of thousands of digits.
            line = _line_of(key, text, start)
            raise CallframeError(f"{key}: this number is too large", path, line) from None
    return values


def _targets(value: object, path: str, text: str) -> Iterator[Target]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise CallframeError("expected tables, each under a line [[target]] with two pairs of brackets")
    folder = os.path.dirname(path)
    readers = {"paths": _one_or_more, "exclude": _one_or_more, "abi": _abis, "flags": _flags}
    starts = [found.start() for found in re.finditer(_TARGET_HEADER, text)]
    for number, table in enumerate(value):
        # Inline tables have no header, so their errors are placed at the key `target`.
        start = starts[number] if len(starts) == len(value) else len(text)
        line = text.count("\n", 0, start) + 1 if start < len(text) else None
        keys = _read_table(table, readers, path, text, start)
        if not keys.get("paths"):
            raise CallframeError('it needs paths, as in paths = ["src/*.S"]', path, line)
        flags = rebased(keys.get("flags", ()), folder)
        yield Target(folder, line, keys["paths"], keys.get("exclude", ()), keys.get("abi", ()), flags)


def require_alignment(value: object) -> int:
    if type(value) is not int or not 0 < value <= _LARGEST_ALIGNMENT or value & (value - 1):
        raise CallframeError(f"an alignment is a power of two up to {_LARGEST_ALIGNMENT}, not {value!r}")
    return value


def parse_toml(text: str, path: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r" \(at line (\d+), column \d+\)$", str(error))
        reason, line = (str(error)[: place.start()], int(place[1])) if place else (str(error), None)
        raise CallframeError(f"this is not valid TOML: {reason}", path, line) from None


def _tool_table(document: dict[str, Any]) -> dict[str, Any] | None:
    tools = document.get("tool")
    table = tools.get("callframe") if isinstance(tools, dict) else None
    return table if isinstance(table, dict) else None


def _line_of(key: str, text: str, start: int) -> int | None:
    """tomllib keeps no positions, so look for the key again, from where our table starts."""
    pattern = rf"""^[ \t]*(\[\[?(tool\.callframe\.)?)?["']?{re.escape(key)}["']?[ \t]*[=.\]]"""
    found = re.compile(pattern, re.M).search(text, start)
    return text.count("\n", 0, found.start()) + 1 if found else None


def _readers(folder: str) -> dict[str, Callable[[object], Any]]:
    def path(value: object) -> str:
        return os.path.join(folder, _string(value))

    return {
        "version": _version,
        "abi": lambda value: label_of(find_abi(_string(value))),
        "profile": lambda value: _one_of("profile", value, PROFILES),
        "simulator": lambda value: find_simulator(_string(value)),
        "entry-alignment": require_alignment,
        "select": _strings,
        "ignore": _strings,
        "strict": _boolean,
        "no-return": _strings,
        "conventions": _conventions,
        "headers": lambda value: tuple(map(path, _strings(value))),
        "baseline": path,
        "compile-commands": path,
    }


def _version(value: object) -> None:
    if type(value) is not int:
        raise CallframeError(f"expected the number {FORMAT_VERSION} with no quotes, not {value!r}")
    if value != FORMAT_VERSION:
        raise CallframeError(f"this callframe reads format {FORMAT_VERSION}, not {value!r}")


def _string(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise CallframeError(f"expected a name in quotes, not {value!r}")
    return value.strip()


def _strings(value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise CallframeError(f'expected a list such as ["one", "two"], not {value!r}')
    return tuple(map(_string, value))


def _one_or_more(value: object) -> tuple[str, ...]:
    return (_string(value),) if isinstance(value, str) else _strings(value)


def _abis(value: object) -> tuple[str, ...]:
    if value == []:
        raise CallframeError("expected at least one ABI")
    return tuple(dict.fromkeys(label_of(find_abi(name)) for name in _one_or_more(value)))


def _flags(value: object) -> tuple[str, ...]:
    """One string is split as a shell would."""
    if not isinstance(value, str):
        return _strings(value)
    import shlex

    try:
        return tuple(shlex.split(_string(value)))
    except ValueError as error:
        raise CallframeError(f"cannot split them into words: {str(error).lower()}") from None


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise CallframeError(f"expected true or false, not {value!r}")
    return value


def _one_of(kind: str, value: object, known: Collection[str]) -> str:
    name = _string(value).lower()
    if name not in known:
        raise CallframeError(unknown(kind, name, known))
    return name


def _conventions(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise CallframeError(f'expected a table such as {{ my_handler = "interrupt" }}, not {value!r}')
    for symbol, name in value.items():
        if isinstance(name, dict):
            raise CallframeError(f"a symbol with a dot needs quotes, as the one that starts with '{symbol}.'")
    return {symbol: _one_of("convention", name, CONVENTIONS) for symbol, name in value.items()}
