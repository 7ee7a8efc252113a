"""A calling convention as frozen data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from callframe.abi.ctype import Prototype
from callframe.abi.signature import Signature

Cpu = Literal["x86-64", "x86", "riscv32", "riscv64"]
Family = Literal["x86", "riscv"]

_FAMILIES: dict[Cpu, Family] = {"x86-64": "x86", "x86": "x86", "riscv32": "riscv", "riscv64": "riscv"}


class Facts(NamedTuple):
    """In words, what the numbers of a convention do not say."""

    argument_order: str
    aggregates: str
    large_results: str
    narrow_integers: str
    who_pops: str
    probes: str
    variadics: str
    c_types: str
    other_state: str


@dataclass(frozen=True, slots=True)
class Abi:
    """One convention. Registers go by their full-width ABI names, and sizes are bytes."""

    name: str
    title: str
    cpu: Cpu
    triple: str
    word: int
    stack_pointer: str
    frame_pointer: str
    link_register: str | None
    """Where a call leaves the return address; None where it is pushed."""
    preserved: tuple[tuple[str, int], ...]
    """Each register that a callee must hand back, with the number of its low bytes that count."""
    integer_arguments: tuple[str, ...]
    float_arguments: tuple[str, ...]
    integer_results: tuple[str, ...]
    float_results: tuple[str, ...]
    call_alignment: int
    """What the CFA is a multiple of."""
    body_alignment: Literal["none", "non-leaf", "always"] = "none"
    """Which functions must keep that alignment between calls too."""
    reserved: tuple[str, ...] = ()
    """Registers that belong to the system and may not change at any moment."""
    red_zone: int = 0
    shadow_space: int = 0
    page_size: int = 4096
    windows: bool = False
    """Stack is committed through one guard page, so large frames must probe."""
    callee_may_pop: bool = False
    """Some functions remove their own arguments from the stack."""
    mingw: bool = False
    """C types are laid out and passed as by MinGW, where it differs from MSVC."""
    classifier: Callable[[Prototype, Abi], Signature] = field(kw_only=True, repr=False)
    facts: Facts = field(kw_only=True, repr=False)

    def classify(self, prototype: Prototype) -> Signature:
        """Where the arguments and the result of `prototype` travel."""
        return self.classifier(prototype, self)

    @property
    def family(self) -> Family:
        """The instruction set, whatever the width. Code that is written for one asks this."""
        return _FAMILIES[self.cpu]

    @property
    def return_address_size(self) -> int:
        """Bytes that a call pushes: the distance from the CFA to sp at entry."""
        return 0 if self.link_register else self.word
