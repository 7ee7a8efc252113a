"""Unicorn's registers by their ABI names, and what each architecture must supply."""

from __future__ import annotations

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial

from unicorn.unicorn_py3.unicorn import Uc, uclib

from callframe.abi import Abi
from callframe.abi.ctype import CType
from callframe.arch import cpu_for
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.memory import AddressSpace

# The binding's own reg_read costs ten times as much as a call of the C function with ready arguments.
_READ_BATCH = uclib["uc_reg_read_batch"]
_WRITE_BATCH = uclib["uc_reg_write_batch"]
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
        self.spans: dict[str, slice] = {}
        size = 0
        for name in self.ids:
            start, size = size, size + (abi.word if name in integers else float_size)
            self.spans[name] = slice(start, size)
        self._pc = pc
        self._state = ctypes.create_string_buffer(size)
        places = [(self.ids[name], span.start) for name, span in self.spans.items()]
        self._read_state = self._batch(_READ_BATCH, self._state, places)
        self._one = ctypes.create_string_buffer(_WIDEST)
        self._single: dict[tuple[int, bool], Callable[[], int]] = {}
        self.pointers = (ctypes.c_uint64 * 2)()
        """The stack pointer and the frame pointer, as of the last `read_pointers()`."""
        pair = [(self.ids[abi.stack_pointer], 0), (self.ids[abi.frame_pointer], 8)]
        self.read_pointers = self._batch(_READ_BATCH, self.pointers, pair)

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
            function = _WRITE_BATCH if write else _READ_BATCH
            self._single[register, write] = self._batch(function, self._one, [(register, 0)])
        self._single[register, write]()

    def read_id(self, register: int) -> int:
        self._one.raw = bytes(_WIDEST)
        self._move(register, write=False)
        return int.from_bytes(self._one.raw, "little")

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
        return self._batch(_WRITE_BATCH, ctypes.create_string_buffer(data), places)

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
        return sum(self.bit.get(name, 0) for name in set(names))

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
    def amend(self, derived: Decoded, code: bytes, before: bytes) -> Decoded:
        """Adds what effects cannot say: the mnemonic, and whether Unicorn can run it.

        The instruction is at the start of `code`, which follows the bytes `before`.
        """

    @abstractmethod
    def stub(self, pops: int, link: str | None) -> bytes:
        """Code that only returns."""

    @abstractmethod
    def install_thread(self, memory: AddressSpace, data: bytes, canary: int) -> None:
        """Puts thread-local data around `THREAD`, where it is mapped already, and points to it."""

    @abstractmethod
    def variadic_addresses(self, memory: AddressSpace, va_list: int, types: Sequence[CType]) -> Iterator[int]:
        """Where a `va_list` has arguments of these types."""
