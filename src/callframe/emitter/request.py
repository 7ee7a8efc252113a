"""What a function needs of its frame, and the checks that refuse a request that cannot be met."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from callframe.abi import Abi
from callframe.abi.signature import Signature
from callframe.errors import CallframeError
from callframe.frame.convention import stack_bytes
from callframe.wording import unknown

Syntax = Literal["att", "intel", "nasm"]
Probe = Literal["inline", "msvc", "mingw"]

SYNTAXES, PROBES = get_args(Syntax), get_args(Probe)
LARGEST_LOCALS = 1 << 30
"""Every offset then fits a 32-bit displacement."""
MOST_LOCALS = 1000
LARGEST_ALIGNMENT = 2048
"""A realignment then cannot step over a guard page, and its mask fits a 12-bit immediate."""
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SYMBOL = re.compile(r"[A-Za-z_][A-Za-z0-9_.$]*|[_@][A-Za-z_][A-Za-z0-9_]*@[0-9]+")
_RANGE = re.compile(r"([a-z]+)([0-9]{1,2})-(?:\1)?([0-9]{1,2})")


class Local(NamedTuple):
    name: str
    size: int
    alignment: int


class Request(NamedTuple):
    symbol: str
    abi: Abi
    signature: Signature | None
    locals: tuple[Local, ...]
    saves: tuple[str, ...]
    calls: tuple[Signature, ...]
    tail_call: Signature | None
    frame_pointer: bool
    variadic: bool
    alloca: bool
    red_zone: bool
    probe: Probe | None
    unwind: bool
    syntax: Syntax
    simulator: str | None = None
    instruction_set: str | None = None
    protection: str | None = None

    @property
    def lands(self) -> bool:
        """It starts with a landing pad for indirect calls."""
        return self.protection in ("bti", "standard")

    @property
    def signs(self) -> bool:
        """It signs a return address that it saves."""
        return self.protection in ("pac-ret", "standard")

    @property
    def callee_pops(self) -> int:
        return self.signature.callee_pops if self.signature else 0

    @property
    def outgoing_size(self) -> int:
        """The bytes at the bottom of the frame that its calls need."""
        return max((stack_bytes(callee, self.abi) for callee in self.calls), default=0)

    @property
    def plain_name(self) -> str:
        """The function's name with no decoration, fit to be part of another symbol."""
        own = self.signature
        symbol = own.name if own and self.symbol == own.symbol else self.symbol
        return re.sub(r"\W", "_", symbol.lstrip("@").partition("@")[0], flags=re.ASCII)

    @property
    def unwind_format(self) -> Literal["cfi", "seh"] | None:
        """The directives that describe a frame under this ABI."""
        if self.abi.exceptions_on_stack:
            return None
        return "seh" if self.abi.system == "windows" else "cfi"


def require_symbol(name: str) -> str:
    if not _SYMBOL.fullmatch(name):
        raise CallframeError(
            f"'{name}' cannot name a function: use letters, digits and '_', and no digit first"
        )
    return name


def read_locals(given: int | Mapping[str, int], alignment: int | None, abi: Abi) -> tuple[Local, ...]:
    """One block of `given` bytes, or a local for each name."""
    sizes = {"locals": given} if isinstance(given, int) else given
    if alignment is not None and (not 1 <= alignment <= LARGEST_ALIGNMENT or alignment & (alignment - 1)):
        raise CallframeError(f"an alignment is a power of two up to {LARGEST_ALIGNMENT}, not {alignment}")
    if len(sizes) > MOST_LOCALS:
        raise CallframeError(f"emit names at most {MOST_LOCALS:,} locals; join some into one block")
    found = []
    for name, size in sizes.items():
        if not _IDENTIFIER.fullmatch(name):
            raise CallframeError(f"'{name}' cannot name a local: use letters, digits and '_'")
        if size < 0 or (size == 0 and not isinstance(given, int)):
            raise CallframeError(f"'{name}' cannot take {size} bytes")
        if size:
            found.append(Local(name, size, _local_alignment(size, alignment, abi, isinstance(given, int))))
    if sum(local.size for local in found) > LARGEST_LOCALS:
        raise CallframeError(
            f"the locals take more than {LARGEST_LOCALS:,} bytes, the most that emit lays out"
        )
    if alignment is not None and not found:
        raise CallframeError("--align aligns the locals, and there are none; give --locals too")
    return tuple(found)


def _local_alignment(size: int, asked: int | None, abi: Abi, whole_block: bool) -> int:
    natural = min(1 << (size.bit_length() - 1), abi.word)
    # Among named locals, a counter beside a vector buffer need not be aligned like the buffer.
    if asked is None or (not whole_block and size <= abi.word):
        return natural
    return asked


def read_saves(names: Iterable[str], abi: Abi, aliases: Mapping[str, str]) -> tuple[str, ...]:
    """The registers to save, by their ABI names, from spellings such as `%RBX`, `s0-s3` and `all`."""
    preserved = [register for register, _ in abi.preserved]
    saves = []
    for name in names:
        for spelled in _expand(name.strip().lower().replace("%", ""), preserved):
            registers = aliases.get(spelled, spelled).split(" ")
            if not set(registers) <= {*preserved, abi.link_register}:
                raise CallframeError(
                    f"'{spelled}' is not a register that a function must preserve under {abi.name}; "
                    f"those are {', '.join(preserved)}"
                )
            saves += registers
    return tuple(dict.fromkeys(saves))


def _expand(name: str, preserved: list[str]) -> list[str]:
    if name == "all":
        return preserved
    span = _RANGE.fullmatch(name)
    if span and int(span[2]) <= int(span[3]):
        return [f"{span[1]}{number}" for number in range(int(span[2]), int(span[3]) + 1)]
    return [name]


def require_tail_call(request: Request) -> None:
    """A tail callee inherits the caller's stack arguments and returns in its place, so both must fit."""
    callee, abi = request.tail_call, request.abi
    if callee is None:
        return
    needed = stack_bytes(callee, abi)
    owned = stack_bytes(request.signature, abi) if request.signature else abi.shadow_space
    if needed > owned:
        raise CallframeError(
            f"cannot tail-call {callee.name}: it takes {needed - abi.shadow_space} bytes of stack arguments, "
            f"and {request.symbol} receives {owned - abi.shadow_space} that they could replace; "
            "use --calls, or give --prototype"
        )
    if callee.callee_pops != request.callee_pops:
        raise CallframeError(
            f"cannot tail-call {callee.name}: it pops {callee.callee_pops} bytes of arguments, "
            f"and {request.symbol} must pop {request.callee_pops}; use --calls"
        )


def require_offered(choice: str | None, offered: Sequence[str], option: str, abi: Abi) -> None:
    if choice is not None and not offered:
        raise CallframeError(f"{option} does not apply to {abi.name}")
    if choice is not None and choice not in offered:
        raise CallframeError(unknown(f"value of {option}", choice, offered))


def require_probe(probe: Probe | None, abi: Abi) -> None:
    if probe == "inline" and abi.system == "windows":
        raise CallframeError(f"{abi.name} probes through a helper: use --probe msvc or --probe mingw")
    if probe in ("msvc", "mingw") and abi.system != "windows":
        raise CallframeError(f"{abi.name} has no probe helper: use --probe inline")
