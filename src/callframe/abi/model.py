"""A calling convention as frozen data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from callframe.abi.ctype import Prototype
from callframe.abi.helpers import Helper, unknown_helper
from callframe.abi.signature import Signature

System = Literal["linux", "freebsd", "openbsd", "netbsd", "windows", "darwin", "none"]


def numbered(prefix: str, count: int, first: int = 0) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(first, count))


class Description(NamedTuple):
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


class VectorCount(NamedTuple):
    """Where a variadic callee is told how many vector registers carry arguments."""

    register: str
    clearing_instruction: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Abi:
    """One convention. Registers go by their full-width ABI names, and sizes are bytes."""

    name: str
    title: str
    cpu: str
    """One of the `cpus` of an `Architecture`."""
    system: System
    triple: str
    word: int
    stack_pointer: str
    frame_pointer: str
    link_register: str | None
    """Where a call leaves the return address; None where it is pushed."""
    preserved: tuple[tuple[str, int], ...]
    """Each register that a callee must hand back, with the number of its low bytes that count."""
    volatile: tuple[str, ...]
    """What a call may change, of the registers that every CPU for it has."""
    integer_arguments: tuple[str, ...]
    float_arguments: tuple[str, ...]
    integer_results: tuple[str, ...]
    float_results: tuple[str, ...]
    call_alignment: int
    """What the CFA is a multiple of."""
    variadic_area: Literal["none", "shadow-space", "below-arguments", "anywhere", "two-blocks"]
    """Where a variadic function stores the registers that may carry unnamed arguments. `anywhere` is one
    block of its frame, with the integers and then 16 bytes for each real. `two-blocks` has the same
    two parts, each anywhere and with only the registers that named arguments leave over. With `none`, unnamed
    arguments always go on the stack."""
    frame_record: Literal["at-saved-pointer", "above-saves", "by-compiler"]
    """Where the frame pointer points. With `by-compiler` there is no rule, and perhaps no chain."""
    long_double: Literal["double", "x87", "binary128"]
    helpers: Mapping[str, Helper] = field(repr=False, compare=False)
    """The routines of its compilers' runtimes that have contracts of their own."""
    helper_families: Mapping[str, Helper] = field(default_factory=dict, repr=False, compare=False)
    """The same for routines that compilers write as they need them, by the start of their names."""
    body_alignment: Literal["none", "non-leaf", "always"] = "none"
    """Which functions must keep that alignment between calls too."""
    base_alignment: int = 1
    """What sp must be a multiple of whenever it is the base of an access."""
    least_alignment: int = 1
    """What sp must be a multiple of at every moment."""
    result_address: str | None = None
    """Carries the address of a result's buffer, where that is not passed as a first argument."""
    veneer_registers: tuple[str, ...] = ()
    """What the linker may change, with the flags, at any call or jump that it resolves."""
    other_frame_pointer: str | None = None
    """What code in the CPU's second instruction set uses instead of `frame_pointer`."""
    needs_frame_record: bool = False
    """The system asks for a chain of frame records."""
    reserved: tuple[str, ...] = ()
    """Registers that belong to the system and may not change at any moment."""
    platform_register: str | None = None
    """The one of them that a platform may put to a use of its own, such as a shadow call stack."""
    attributes: tuple[str, ...] = ()
    """What makes it one function's variant of its file's convention: `preserve_most`, `sseregparm`."""
    maybe_preserved: tuple[str, ...] = ()
    """Registers of which some compilers or builds keep more than `preserved` says."""
    scalable_preserved: tuple[str, ...] = ()
    """Registers whose size only the CPU knows, and that a callee must hand back whole."""
    red_zone: int = 0
    shadow_space: int = 0
    page_size: int = 4096
    guard_size: int | None = None
    """What compilers may take the guard below a stack to span, where that is more than a page."""
    unprobed_at_calls: int = 0
    """The bytes above sp that a caller with stack-clash protection may leave untouched."""
    symbol_prefix: str = ""
    """What a compiler puts before the name of a C function."""
    splits_records: bool = False
    """A struct of any size may start in the registers that are left, and go on on the stack."""
    returns_result_pointer: bool = False
    """A function hands back the address of the buffer for its result."""
    returns_small_records: bool = False
    """On 32-bit x86, a struct of 1, 2, 4 or 8 bytes comes back in registers."""
    callee_may_pop: bool = False
    """Some functions remove their own arguments from the stack."""
    mingw: bool = False
    """C types are laid out and passed as by MinGW, where it differs from MSVC."""
    float_stack_results: int | None = None
    """The most results that come back on a stack of floating-point registers, if there is one."""
    extends_integers: bool = False
    """A narrow integer must fill its whole register."""
    extended_size: int | None = None
    """Or only this many bytes of it."""
    vector_count: VectorCount | None = None
    exceptions_on_stack: bool = False
    """Handlers are chained through frames, so no table says where a function starts or ends."""
    course_alignment: int | None = None
    """The weaker alignment of sp at calls that textbooks teach."""
    regparm: bool = False
    """An attribute or a flag can move arguments to registers, and leave no trace in debug information."""
    keeps_arguments_in_slots: bool = False
    """Compilers leave an int or a pointer in its stack slot, where they copy other values into the frame."""
    stable_vector_size: int | None = None
    """Where a larger vector travels depends on the extensions that the code was built for."""
    wide_scalar_alignment: int = 8
    """Of `long long` and `double`."""
    vector_alignment: int | None = None
    """The most that a vector type is aligned to, if not to its size."""
    short_enums: bool = False
    """GCC makes an enum only as wide as its values need, and Clang does not."""
    half_types: tuple[str, ...] = ()
    """The 2-byte reals that travel as `_Float16` does."""
    vector_headers: tuple[str, ...] = ()
    """The compiler's headers that libclang cannot read. They are taken to define `builtin_types`."""
    builtin_types: Mapping[str, str] = field(repr=False, compare=False)
    """By name, the definition of each type that its compilers know and libclang does not."""
    classifier: Callable[[Prototype, Abi], Signature] = field(repr=False)
    description: Description = field(repr=False)

    def classify(self, prototype: Prototype) -> Signature:
        """Where the arguments and the result of `prototype` travel."""
        return self.classifier(prototype, self)

    def helper(self, symbol: str) -> Helper | None:
        family = (helper for start, helper in self.helper_families.items() if symbol.startswith(start))
        return self.helpers.get(symbol) or next(family, None) or unknown_helper(symbol)

    @property
    def return_address_size(self) -> int:
        """Bytes that a call pushes: the distance from the CFA to sp at entry."""
        return 0 if self.link_register else self.word
