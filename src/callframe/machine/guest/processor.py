"""Unicorn's registers by their ABI names, and what each architecture must supply."""

from __future__ import annotations

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial, reduce
from operator import or_
from types import MappingProxyType
from typing import Literal

from unicorn.unicorn_py3.unicorn import Uc, uclib

from callframe.abi import Abi
from callframe.abi.ctype import CType
from callframe.arch import cpu_for
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.memory import AddressSpace

# The binding's own reg_read costs ten times as much as a call of the C function with ready arguments.
READ_BATCH = uclib["uc_reg_read_batch"]
WRITE_BATCH = uclib["uc_reg_write_batch"]
_WRITE = uclib["uc_reg_write"]
_WIDEST = 16
CALLERS_OWN, SCRAMBLED = 0x5AFE, 0xDEAD
"""The stems of markers: what preserved registers start with, and what the runtime leaves in the others."""


def is_marker(bits: int) -> bool:
    return bits >> 16 & 0xFFFF in (CALLERS_OWN, SCRAMBLED) and bits & 0xFFFF < 64


class Processor(ABC):
    """A snapshot is the bytes of every integer and floating-point register; `spans` says where each lies."""

    float_results: tuple[str, ...]
    """Programs with floats return them here even where their nominal ABI passes none."""
    address_loader: str
    """The mnemonic that gives a label's address, and not its contents."""
    return_instruction = "ret"
    global_pointer: int | None = None
    zero_extends = False
    """A 32-bit result clears the upper half of its register, whatever its sign."""
    has_course_simulators = False
    """They let a program end by running off the end of its text."""
    traps_after_block = False
    """Unicorn leaves an invalid instruction out of the block that it follows, and then traps on it."""
    keeps_frame_chain = True
    """A frame pointer, if there is one, points at a frame record."""
    implies_leaves = False
    """The unwinder takes code without an entry for a leaf, and reads an epilog from its instructions."""
    float_stack: tuple[str, ...] = ()
    """The registers of a floating-point stack in which results come back."""
    uses_float_stack = False
    """The program or the runtime may have put something there."""
    calls_as_far_jumps = False
    """Compilers use a call where a jump would not reach."""
    thread_pointer = 0
    """For a helper that gives it, where no register does."""
    traps: Mapping[int | None, Literal["lacking", "fetch", "access"]] = MappingProxyType({})
    """What Unicorn's exceptions mean, by number. It reports some invalid instructions with none."""
    mode = 0
    """The `Cpu.mode_bits` of the code that it runs, as of the last `note_mode()`."""

    def __init__(
        self,
        abi: Abi,
        features: Set[str],
        uc: Uc,
        integers: Mapping[str, int],
        floats: Mapping[str, int],
        float_size: int,
        pc: int,
    ) -> None:
        self.abi = abi
        self.model = cpu_for(abi, features)
        """The CPU as the analysis sees it."""
        self.uc = uc
        self.integers = tuple(integers)
        self.floats = tuple(floats)
        self.ids = {**integers, **floats}
        self.bit = {name: 1 << index for index, name in enumerate(self.ids)}
        self._bit_of = dict(self.bit)
        for view, lanes in self.model.views.items():
            self._bit_of[view] = sum({self.bit.get(self.model.names[lane], 0) for lane in lanes})
        halves = (name for name, width in abi.preserved if name in floats and width < float_size)
        self.upper_lanes = frozenset(lane for name in halves for lane in self.model.lanes[name][1:])
        """Of the registers whose lower half alone is preserved."""
        self.withheld: dict[int, bytes] = {}
        """The instructions that had to be taken out of memory, since Unicorn would abort on seeing them."""
        self.spans: dict[str, slice] = {}
        size = 0
        for name in self.ids:
            start, size = size, size + (abi.word if name in integers else float_size)
            self.spans[name] = slice(start, size)
        self._pc = pc
        self._state = ctypes.create_string_buffer(size)
        places = [(self.ids[name], span.start) for name, span in self.spans.items()]
        self._read_state = self._batch(READ_BATCH, self._state, places)
        self._one = ctypes.create_string_buffer(_WIDEST)
        self._single: dict[tuple[int, bool], Callable[[], int]] = {}
        self.pointers = (ctypes.c_uint64 * 2)()
        """The stack pointer and the frame pointer, as of the last `read_pointers()`."""
        self._pointer_readers = {
            name: self._batch(
                READ_BATCH, self.pointers, [(self.ids[abi.stack_pointer], 0), (self.ids[name], 8)]
            )
            for name in (abi.frame_pointer, abi.other_frame_pointer)
            if name
        }
        self.read_pointers = self._pointer_readers[abi.frame_pointer]

    def frame_pointer_in(self, mode: int) -> str:
        return (self.abi.other_frame_pointer if mode else None) or self.abi.frame_pointer

    @property
    def frame_pointer(self) -> str:
        return self.frame_pointer_in(self.mode)

    def note_mode(self, mode: int) -> None:
        self.mode = mode
        self.read_pointers = self._pointer_readers[self.frame_pointer]

    def running_mode(self) -> int:
        """The instruction set that Unicorn is in."""
        return 0

    def go_to(self, address: int) -> None:
        """From within a hook. A batch would not do: Unicorn then puts the old address back."""
        _WRITE(self.uc._uch, self._pc, ctypes.byref(ctypes.c_uint64(address | self.mode)))

    def code_address(self, pointer: int) -> int:
        """Without the bits that choose an instruction set, or that sign it."""
        return pointer & ~self.model.mode_bits

    def holds(self, guard: int) -> bool:
        return True

    def begin_guarded(self, instruction: Decoded) -> None:
        """Its guard holds, and it is about to run."""
        return None

    def end_guarded(self) -> None:
        """It has run."""
        return None

    def spoil_upper_halves(self) -> None:
        """As a callee may."""
        return None

    def frame_record(self, memory: AddressSpace, pointer: int) -> int:
        """The address of the record to which a frame pointer leads."""
        return pointer - 2 * self.abi.word if self.abi.frame_record == "above-saves" else pointer

    def _batch(
        self,
        function: Callable[..., int],
        buffer: ctypes.Array[ctypes.c_char] | ctypes.Array[ctypes.c_uint64],
        places: Sequence[tuple[int, int]],
    ) -> Callable[[], int]:
        ids = (ctypes.c_int * len(places))(*(register for register, _ in places))
        cells = (ctypes.c_void_p * len(places))(*(ctypes.addressof(buffer) + offset for _, offset in places))
        # The C function ignores the last argument, which keeps the buffer alive.
        return partial(function, self.uc._uch, ids, cells, len(places), buffer)

    def _move(self, register: int, *, write: bool) -> None:
        if (register, write) not in self._single:
            function = WRITE_BATCH if write else READ_BATCH
            self._single[register, write] = self._batch(function, self._one, [(register, 0)])
        self._single[register, write]()

    def read_id(self, register: int) -> int:
        self._one.raw = bytes(_WIDEST)
        self._move(register, write=False)
        return int.from_bytes(self._one.raw, "little")

    def reader(self, register: int) -> Callable[[], int]:
        """A quick way to read one of at most 8 bytes, again and again."""
        cell = (ctypes.c_uint64 * 1)()
        fetch = self._batch(READ_BATCH, cell, [(register, 0)])
        return lambda: fetch() or cell[0]

    def write_id(self, register: int, value: int) -> None:
        self._one.raw = (value % (1 << 8 * _WIDEST)).to_bytes(_WIDEST, "little")
        self._move(register, write=True)

    def get(self, name: str, size: int | None = None) -> int:
        """`size` is that of the value, where the register may hold it in a wider format."""
        return self.read_id(self.ids[name])

    def set(self, name: str, value: int, size: int | None = None) -> None:
        self.write_id(self.ids[name], value)

    def setter(self, values: Mapping[str, int]) -> Callable[[], int]:
        """A quick way to give many registers these values, again and again."""
        data = b"".join(value.to_bytes(_WIDEST, "little") for value in values.values())
        places = [(self.ids[name], index * _WIDEST) for index, name in enumerate(values)]
        return self._batch(WRITE_BATCH, ctypes.create_string_buffer(data), places)

    @property
    def pc(self) -> int:
        return self.read_id(self._pc)

    @property
    def sp(self) -> int:
        return self.get(self.abi.stack_pointer)

    def snapshot(self) -> bytes:
        self._read_state()
        return self._state.raw

    def value_in(self, snapshot: bytes, name: str, size: int | None = None) -> int:
        return int.from_bytes(snapshot[self.spans[name]][:size], "little")

    def mask(self, names: Iterable[str]) -> int:
        return reduce(or_, (self._bit_of.get(name, 0) for name in names), 0)

    def mask_of(self, numbers: Iterable[int]) -> int:
        """For registers as effects number them."""
        return self.mask(self.model.names[number] for number in numbers if number >= 0)

    def names(self, mask: int) -> list[str]:
        return [name for name, bit in self.bit.items() if bit & mask]

    def marker(self, name: str, stem: int) -> int:
        """A value that is easy to recognise and is no address. No lane of it is zero, so any loss shows."""
        low, span = stem << 16 | self.bit[name].bit_length() - 1, self.spans[name]
        lane = stem << 32 | low
        return {4: low, 8: lane, 16: lane << 64 | lane}[span.stop - span.start]

    def stacked_result(self) -> float | None:
        """The result that waits on a stack of floating-point registers."""
        return None

    def float_stack_depth(self) -> int:
        return 0

    def float_control(self, unit: int) -> int:
        """The bits that must be handed back of one of `Cpu.float_controls`."""
        return self._control_register(unit) & self.model.float_controls[unit].mask

    @abstractmethod
    def _control_register(self, unit: int) -> int: ...

    def why_trapped(self, mnemonic: str) -> str:
        return "raises an exception in the processor"

    @abstractmethod
    def number_as_address(self, number: int, source: str) -> str | None:
        """Advice for a line of source whose memory operand is only a small number."""

    def runs_backward(self) -> bool:
        """The direction flag is set."""
        return False

    @abstractmethod
    def amend(self, derived: Decoded, code: bytes, before: bytes, mode: int = 0) -> Decoded:
        """Adds what effects cannot say: the mnemonic, and whether Unicorn can run it.

        The instruction is at the start of `code`, which follows the bytes `before`.
        """

    @abstractmethod
    def stub(self, pops: int, link: str | None) -> bytes:
        """Code that only returns, in the current `mode`."""

    @abstractmethod
    def install_thread(self, memory: AddressSpace, data: bytes, alignment: int, canary: int) -> None:
        """Puts thread-local data around `THREAD`, where it is mapped already, and points to it."""

    @abstractmethod
    def variadic_addresses(self, memory: AddressSpace, va_list: int, types: Sequence[CType]) -> Iterator[int]:
        """Where a `va_list` has arguments of these types."""
