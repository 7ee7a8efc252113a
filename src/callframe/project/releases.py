"""Tells a new release of a file from another file whose name differs only in a number."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from functools import partial

from callframe.toolchain.options import ASSEMBLY_SUFFIXES

RELEASE_NUMBER = re.compile(r"(?<=\.so)(\.\d+)+|(?<=[-_])v?\d+(\.\d+)+")
_NEVER_RELEASED = (".c", ".cc", ".cpp", ".cxx", ".o", ".obj", *ASSEMBLY_SUFFIXES)
"""A number in the name of a source or an object says what it is for, as in sse-4.1.s."""


def without_release(name: str) -> str:
    start = max(name.rfind("/"), name.rfind("(")) + 1
    if re.sub(r"(#\d+)?\)+$", "", name).lower().endswith(_NEVER_RELEASED):
        return RELEASE_NUMBER.sub("", name[:start]) + name[start:]
    return RELEASE_NUMBER.sub("", name)


def exists(name: str, folder: str) -> bool:
    """For a member, whether its archive does."""
    return any(os.path.isfile(os.path.join(folder, each)) for each in (name, container(name)))


def predecessors(checked: Collection[str], recorded: Collection[str], folder: str) -> Mapping[str, str]:
    """For each checked file that is not recorded, the recorded one of which it is another release."""
    present, known = _by_family(checked), _by_family(recorded)
    found = {}
    for family, (name, *others) in present.items():
        earlier = known.get(family, [])
        if others or name in earlier:
            continue
        # Folders such as sse-4.1 and sse-4.2 stand side by side. That of a release takes the other's place.
        earlier = [each for each in earlier if _folder(each) == _folder(name) or not exists(each, folder)]
        if earlier:
            found[name] = max(earlier, key=partial(_nearness, name))
    return found


def _nearness(name: str, other: str) -> list[bool]:
    """Which numbers they share, the major one first."""
    return [a == b for a, b in zip(re.findall(r"\d+", name), re.findall(r"\d+", other), strict=False)]


def _by_family(names: Collection[str]) -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for name in sorted(set(names)):
        families.setdefault(without_release(name), []).append(name)
    return families


def container(name: str) -> str:
    """The file that holds a member such as `libc.a(printf.o)`."""
    return re.sub(r"(?<=\w)\(.*\)$", "", name)


def _folder(name: str) -> str:
    return os.path.dirname(container(name))
