"""What the user has told us about the code, for everything that analyses it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from callframe.abi.signature import Signature


@dataclass(frozen=True, slots=True)
class Settings:
    profile: Literal["default", "course"] = "default"
    entry_alignment: int | None = None
    """What the CFA is a multiple of at entry, where that is more than the ABI gives."""
    no_return: frozenset[str] = frozenset()
    """Further functions that never return, by symbol."""
    conventions: Mapping[str, str] = field(default_factory=dict)
    """By symbol or glob: an ABI, `cdecl`, `stdcall`, `fastcall`, `thiscall`, `interrupt`, `private`."""
    signatures: Mapping[str, Signature] = field(default_factory=dict)
    """Prototypes of defined and of called functions, by symbol."""
