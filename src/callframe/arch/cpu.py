"""What neutral code may ask of a CPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from callframe.arch.effects import NONE, Instruction
from callframe.arch.teaching import Teaching
from callframe.arch.traps import TrapModel

Syntax = Literal["att", "intel"]
SystemCall = Literal["exit", "clone", "thread", "signal-return"]


class Architecture(NamedTuple):
    """What is known of an instruction set without importing any of its parts."""

    package: str
    title: str
    cpus: tuple[str, ...]
    """One for each width, as `Abi.cpu` names them."""
    elf_machines: Mapping[str, int]
    """The e_machine of each CPU. Several may share one."""
    coff_machines: Mapping[int, str]
    """The CPU for each machine number of PE and COFF."""
    syntaxes: tuple[Syntax, ...] = ()
    """Empty where people spell its instructions in one way only."""
    other_language: str | None = None
    """An assembly language with an assembler of its own, by its name in --language."""
    unwind_sections: tuple[str, ...] = ()
    """How the names start of ELF sections with unwind tables of its own."""
    simulators: Mapping[str, str] = {}
    """The teaching simulators that --simulator can name, each with the ABI that it has by default."""
    length_register: int | None = None
    """The DWARF number of what holds an eighth of the bytes in a scalable vector."""
    macho_cpus: Mapping[int, str] = {}
    """The CPU for each cputype of Mach-O."""
    slice_names: Mapping[tuple[int, int | None], str] = {}
    """What lipo calls a cputype with this subtype, or with any other."""


class Registers(Protocol):
    """The `registers` part."""

    PROGRAM_COUNTERS: tuple[str, ...]
    """Those of `dwarf_names` that stand for the pc."""

    def dwarf_names(self, cpu: str) -> Mapping[int, str]:
        """The full-width name for each number of unwind tables and debug information."""

    def operand(self, register: str, size: int, syntax: Syntax) -> str:
        """The smallest part of a register that holds `size` bytes, as an instruction spells it."""

    def memory_operand(self, base: str, offset: int | str, syntax: Syntax) -> str: ...


class Decoder(Protocol):
    """Reads the bytes of one section."""

    def straight(self, offset: int, end: int) -> list[Instruction]:
        """The instructions that start in this range, up to the first that does not go on to the next."""

    def direct_calls(self) -> Iterator[tuple[int, int]]:
        """The return point and target of each, as offsets. Found by pattern, so a few are no calls at all."""

    def direct_jumps(self) -> Iterator[tuple[int, int]]:
        """The same for jumps that can reach far enough to be tail calls."""

    def text(self, offset: int, address: int, syntax: Syntax, name: Callable[[int], str | None]) -> str:
        """The instruction as people write it. `name` gives the symbol at an address, if there is one."""


Modes = Sequence[tuple[int, int]]
"""Sorted places where a way to decode starts, each with the low bits that a pointer to such code has."""


class DecoderFactory(Protocol):
    def __call__(self, data: bytes, address: int = 0, modes: Modes = (), /) -> Decoder:
        """`data` lies at `address`, and `modes` has offsets into it."""


@runtime_checkable
class ModalDecoder(Protocol):
    """What the decoder of a CPU with `mode_bits` can tell too."""

    def mode_at(self, offset: int) -> int:
        """The low bits that a pointer to this code must have."""


class Mode(NamedTuple):
    """One of several instruction sets, and what to say of a function in it whose address picks another."""

    name: str
    mismatch: str
    remedy: str
    """With `{}` for the function's name."""


class FloatControl(NamedTuple):
    name: str
    mask: int
    """The bits that a function must hand back. The others record what has happened."""
    remedy: str
    is_carried: bool = True
    """A context switch is expected to take it along."""


@dataclass(frozen=True)
class Cpu:
    word: int
    names: tuple[str, ...]
    """By register number. A 16-byte register is two lanes of the same name, the low one first."""
    widths: tuple[int, ...]
    general: tuple[int, ...]
    """The integer registers, without the stack pointer."""
    stack_pointer: int
    temporaries: tuple[int, ...]
    """The last registers. They carry values between the effects of one instruction."""
    decoder: DecoderFactory
    instruction_alignment: int
    system_call_number: int
    system_call_results: tuple[int, ...]
    thread_stack: int
    """Where the system call that starts a process or a thread takes the new stack."""
    exception_registers: tuple[int, ...]
    """What the unwinder sets for a landing pad."""
    system_calls: Mapping[int, SystemCall]
    """The system calls, of Linux above all, that do not simply come back."""
    traps: TrapModel
    float_controls: tuple[FloatControl, ...]
    indirect_call: str
    """The mnemonic of a call through a register."""
    transfers: tuple[str, str]
    """How people spell a call and a plain jump."""
    landing_pad: tuple[str, str]
    """The feature that a file declares if indirect jumps need landing pads, and the instruction for one."""
    vector_names: tuple[str, ...]
    """By bit of `Vectors`."""
    landing_pad_alignment: int = 1
    jump_pad: str = ""
    """The landing pad for jumps, where that for calls does not serve."""
    wide_results: int = 0
    """Those in which an ordinary function can return a value."""
    variant_vector_mask: int = 0
    """Those vector registers that a variant convention preserves."""
    splits_addresses: bool = False
    """An instruction has no room for a whole address or a large offset, so several build it."""
    constants: tuple[tuple[int, int], ...] = ()
    """Registers that always hold the same number."""
    segments: tuple[int, ...] = ()
    """Bases of thread-local storage, which calls leave alone."""
    direction_flag: int = NONE
    mmx_state: int = NONE
    alternate_link: int = NONE
    """A second link register, for routines that must leave the first alone."""
    got_register: int = NONE
    """What position-independent PLT entries expect the address of the GOT in."""
    probe_size: int = NONE
    """Where stack-probe routines take their size."""
    vector_count: int = NONE
    """Where a System V variadic callee is told how many vector registers carry arguments."""
    pair_results: tuple[int, ...] = ()
    """Where LLVM returns the second of two scalars under any ABI, as Rust has it do."""
    vector_results: tuple[str, ...] = ()
    """Where vector types come back even if an ABI returns its reals elsewhere."""
    variant_vectors: int = NONE
    """Stands for all the vector registers that only a variant convention preserves."""
    services_by_argument: tuple[str, ...] = ()
    """The simulators that take the number of a service as its first argument."""
    console_exits: tuple[tuple[int, int], ...] = ()
    """The register and number by which teaching simulators end a program."""
    longest_vector: int | None = None
    """In bytes, where vectors are scalable and their length has a useful limit."""
    teaching: Teaching = field(default_factory=Teaching)
    far_jump: int | None = None
    """From about this many bytes on, compilers jump by a call, since no branch reaches."""
    has_guards: bool = False
    """Instructions other than branches can be conditional."""
    mode_bits: int = 0
    """The low bits of a pointer to code, which choose how it is decoded and are no part of its address."""
    modes: tuple[Mode, ...] = ()
    """By the value of those bits."""
    views: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """Other names for one lane or for several registers together, each with its lanes."""

    @cached_property
    def lanes(self) -> Mapping[str, tuple[int, ...]]:
        found: dict[str, tuple[int, ...]] = {}
        for number, name in enumerate(self.names):
            found[name] = (*found.get(name, ()), number)
        return {**self.views, **found}

    def name_of(self, lanes: Sequence[int]) -> str:
        """The narrowest register that has all these lanes, or else that of the first."""
        fitting = (name for name, own in self.lanes.items() if set(own).issuperset(lanes))
        return min(fitting, key=lambda name: len(self.lanes[name]), default=self.names[lanes[0]])

    def number(self, name: str) -> int:
        return self.lanes[name][0]
