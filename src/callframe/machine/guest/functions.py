"""What is known of each function that a run enters, and which convention it must keep."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple, TypeVar

from callframe.abi import ABIS, Abi, abi_of
from callframe.abi.ctype import Prototype
from callframe.abi.signature import Signature
from callframe.abi.variants import marked_variant
from callframe.load.program import Program
from callframe.machine.guest.image import LinkedImage, Routine, is_private
from callframe.machine.guest.processor import Processor
from callframe.machine.guest.scalars import prototype_of

_T = TypeVar("_T")
_ASM = re.compile(r"\b_*asm_*\b")
_COLD_PART = re.compile(r".*\.cold(\.\d+)?")


class Declarations(NamedTuple):
    """What the user's sources, headers and configuration say about functions, by symbol."""

    stated: Mapping[str, Prototype] = {}
    """These override the rest."""
    signatures: Sequence[Mapping[str, Signature]] = ()
    """One for each input, as are the prototypes."""
    prototypes: Sequence[Mapping[str, Prototype]] = ()
    conventions: Mapping[str, str] = {}


class RegisterSets:
    """An ABI's sets of registers, as masks."""

    def __init__(self, abi: Abi, cpu: Processor) -> None:
        self.abi = abi
        self.widths = {name: width for name, width in abi.preserved if name in cpu.bit}
        self.preserved = cpu.mask(self.widths)
        fixed = cpu.mask([abi.stack_pointer, abi.link_register or "", *abi.reserved])
        self.volatile = cpu.mask(cpu.bit) & ~self.preserved & ~fixed
        self.results = cpu.mask([*abi.integer_results, *abi.float_results, *cpu.float_results])
        self.arguments = cpu.mask([*abi.integer_arguments, *abi.float_arguments, abi.result_address or ""])
        self.lost = self.volatile & ~self.results
        self.second_results = cpu.mask([*abi.integer_results[1:], *abi.float_results[1:]])
        self._cpu = cpu
        self._spans: dict[int, list[slice]] = {}

    def spans(self, mask: int) -> list[slice]:
        """The parts of a snapshot that must be preserved of these registers."""
        if mask not in self._spans:
            starts = ((self._cpu.spans[name].start, self.widths[name]) for name in self._cpu.names(mask))
            self._spans[mask] = [slice(start, start + width) for start, width in starts]
        return self._spans[mask]


@dataclass(slots=True, eq=False)
class GuestFunction:
    name: str
    address: int
    convention: RegisterSets
    unit: Program | None = None
    keeps_convention: bool = False
    """It must keep the convention even when it is called directly."""
    helper: bool = False
    """It belongs to the compiler's runtime and has a contract of its own."""
    routine: Routine | None = None
    signature: Signature | None = None
    pops: int | None = 0
    """The bytes of arguments that it must remove; None where that is not known."""
    inputs: int = 0
    """The registers that it has been seen to read before writing them."""
    declared: Signature | None = None
    """Its signature, where no optimiser can have changed it and compilers agree on it."""
    parameters: int = 0
    """The registers that carry its declared parameters."""
    no_results: int = 0
    """The result registers in which, as it is declared, it returns nothing."""
    further_results: int = 0
    """Where a routine of the compiler's runtime leaves results although the convention has none there."""
    compiled: bool = False
    """It was built here, from C with no `asm`."""

    @property
    def is_assembly(self) -> bool:
        source = self.unit.source if self.unit else None
        return source is not None and source.language == "assembly"


class Functions:
    def __init__(
        self, image: LinkedImage, cpu: Processor, declarations: Declarations, *, course: bool
    ) -> None:
        self._image = image
        self._cpu = cpu
        self._declarations = declarations
        self._course = course
        self._conventions: dict[object, RegisterSets] = {}
        self._taken = {id(unit): set(map(cpu.code_address, unit.pointers.values())) for unit in image.units}
        self._compiled = {
            id(unit)
            for unit in image.units
            if unit.source and unit.source.language == "c" and not _ASM.search(unit.source.text)
        }
        self.known: dict[int, GuestFunction] = {}
        self.starts = {
            address
            for address, (best, *_) in image.symbols.items()
            if (best.symbol.kind == "function" or best.symbol.exported)
            and image.is_code(address)
            and not _COLD_PART.fullmatch(best.symbol.name)
        } | set(image.imports)
        """Where a jump is a tail call. Whatever is called joins them."""

    def convention(self, abi: Abi) -> RegisterSets:
        key = (abi.name, abi.preserved)
        if key not in self._conventions:
            self._conventions[key] = RegisterSets(abi, self._cpu)
        return self._conventions[key]

    def at(self, address: int) -> GuestFunction:
        if address not in self.known:
            self.known[address] = self._describe(address)
            self.starts.add(address)
        return self.known[address]

    def around(self, address: int) -> str:
        """The name of the function that starts last before this address, or at it."""
        placed = self._image.placed_at(address)
        starts = [start for start in self.starts if placed and placed.start <= start <= address]
        return self.at(max(starts)).name if starts else self._image.name_of(address)

    def prototype(self, function: GuestFunction) -> Prototype | None:
        stated = self._declarations.stated.get(function.name)
        return stated or self._declared(self._declarations.prototypes, function.name, function.unit)

    def recurses_by_jump(self, function: GuestFunction) -> bool:
        """A jump to its start is a tail call and no loop: assembly names the function, and no other label."""
        source = function.unit.source if function.unit else None
        labels = self._image.symbols.get(function.address, [])
        return source is not None and source.language == "assembly" and len(labels) == 1

    def _describe(self, address: int) -> GuestFunction:
        image = self._image
        if address in image.imports:
            name = image.imports[address]
            routine = image.routines.get(address)
            helper = routine is not None and routine.shape is None
            function = GuestFunction(
                name, address, self.convention(image.abi), helper=helper, routine=routine
            )
            if routine and routine.shape and image.abi.extends_integers:
                abi = routine.abi or image.abi
                function.declared = abi.classify(prototype_of(name, routine.shape, abi))
            if contract := image.abi.helper(name):
                function.further_results = self._cpu.mask(contract.results)
            return function
        placed = image.placed_at(address)
        labels = image.symbols.get(address, [])
        name = labels[0].symbol.name if labels else f"sub_{image.printed(address):x}"
        if placed is None:
            return GuestFunction(name, address, self.convention(image.abi))
        unit = placed.unit
        signature = self._signature(name, unit)
        conventions = self._declarations.conventions
        stated = next((conventions[glob] for glob in conventions if fnmatchcase(name, glob)), None)
        abi_name = stated if stated in ABIS else signature.abi if signature else image.abi.name
        abi = (
            ABIS[abi_name]
            if abi_name != image.abi.name and ABIS[abi_name].cpu == image.abi.cpu
            else image.abi
        )
        if signature and signature.attributes and abi_of(signature).name == abi.name:
            abi = abi_of(signature)
        elif any(label.symbol.variant_convention for label in labels):
            abi = marked_variant(abi) or abi
        helper = abi.helper(name) is not None or stated in ("private", "interrupt")
        listed = bool(unit.source and unit.source.listing and labels and not is_private(labels[0]))
        visible = (
            any(label.symbol.exported for label in labels) or address - placed.shift in self._taken[id(unit)]
        )
        keeps_convention = not helper and (self._course or visible or listed)
        pops = signature.callee_pops if signature else _decorated_pops(name, abi, stated)
        function = GuestFunction(
            name, address, self.convention(abi), unit, keeps_convention, helper, None, signature, pops
        )
        function.compiled = id(unit) in self._compiled
        is_fixed = keeps_convention and (visible or function.is_assembly)
        if signature and is_fixed and not (signature.presumed or signature.disputed_by):
            self._declare(function, signature)
        return function

    def _declare(self, function: GuestFunction, signature: Signature) -> None:
        cpu, result = self._cpu, signature.result
        scalars = (each for each in signature.parameters if each.kind != "aggregate")
        function.declared = signature
        function.parameters = cpu.mask(piece.register or "" for each in scalars for piece in each.pieces)
        if result is None or result.kind != "aggregate":
            carriers = cpu.mask(piece.register or "" for piece in result.pieces) if result else 0
            returned = carriers | cpu.mask([signature.result_pointer or ""])
            function.no_results = function.convention.results & function.convention.volatile & ~returned

    def _signature(self, name: str, unit: Program) -> Signature | None:
        if stated := self._declarations.stated.get(name):
            return self._image.abi.classify(stated)
        return self._declared(self._declarations.signatures, name, unit)

    def _declared(self, tables: Sequence[Mapping[str, _T]], name: str, unit: Program | None) -> _T | None:
        """The function's own file speaks first. Another's counts only if it imports the symbol."""
        pairs = sorted(zip(self._image.units, tables, strict=False), key=lambda pair: pair[0] is not unit)
        for other, table in pairs if unit else ():
            sees_it = other is unit or any(external.name == name for external in other.externals.values())
            if sees_it and name in table:
                return table[name]
        return None


def _decorated_pops(name: str, abi: Abi, stated: str | None) -> int | None:
    if not abi.callee_may_pop or stated == "cdecl":
        return 0
    stdcall = re.fullmatch(r"_[^@]+@(\d+)", name)
    return int(stdcall[1]) if stdcall else None
