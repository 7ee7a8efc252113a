"""Links a submission with the teacher's driver. Cases that need the same files share one program."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from callframe.abi import Abi, find_abi
from callframe.abi.ctype import Prototype
from callframe.api.options import Setup
from callframe.api.run import abi_doubt
from callframe.errors import CallframeError
from callframe.frame.names import undecorated
from callframe.grading.cases import Case
from callframe.grading.driver_labels import refuse_misspelled
from callframe.grading.sources import Sources, build_source, same_platform
from callframe.grading.submission import plain_name
from callframe.grading.symbols import with_exports
from callframe.load.program import Program
from callframe.machine.call.start import choose_start
from callframe.machine.guest.functions import Declarations
from callframe.machine.guest.image import LinkedImage
from callframe.machine.guest.literals import parse_call
from callframe.machine.guest.plan import Start
from callframe.machine.link import link
from callframe.prototype import parse_prototypes, prototypes_for, signatures_for
from callframe.toolchain.options import BuildOptions

_MAINS = ("main", "_main")
_ENTRIES = (*_MAINS, "_start", "__start", "start", "mainCRTStartup")


class Drivers:
    """The teacher's files, built once for all submissions. A mistake in one raises CallframeError."""

    def __init__(self, options: BuildOptions, cases: Sequence[Case]) -> None:
        self._options, self._cases = replace(options, confine=False), cases
        paths = dict.fromkeys(path for case in cases for path in case.driver)
        units = {path: build_source(path, self._options) for path in paths}
        self.abi = _lead(units.values()) if units else None
        """Its CPU and system hold for every case, with a driver or without."""
        self._built: dict[tuple[str, ...], list[Program]] = {}
        for names in dict.fromkeys(case.driver for case in cases):
            own = [units[path] for path in names]
            if own and self.abi:
                lead = _lead(own) if same_platform(_lead(own), self.abi) else self.abi
                same = replace(self._options, abi=lead.name)
                own = [
                    unit if unit.abi.name == lead.name else build_source(path, same)
                    for path, unit in zip(names, own, strict=True)
                ]
            self._built[names] = own
        asked = [name for case in cases for name in case.defines]
        asked += [parse_call(case.call)[0] for case in cases if case.call]
        for own in self._built.values():
            open_names = set(_imports(own)) - {each for name in asked for each in _spellings(name)}
            for unit in own:
                refuse_misspelled(unit, open_names, _ENTRIES, replace(self._options, abi=unit.abi.name))

    def __reduce__(self) -> tuple[object, ...]:
        """A worker that is not forked builds them again."""
        return Drivers, (self._options, self._cases)

    def of(self, case: Case) -> list[Program]:
        return self._built[case.driver]


class Linked(NamedTuple):
    image: LinkedImage
    student: Sequence[Program]
    declarations: Declarations
    course: bool

    def start(self, case: Case) -> tuple[Start, str]:
        """A driver's `main` replaces the student's, whatever that is called."""
        teacher = [unit for unit in self.image.units if all(unit is not each for each in self.student)]
        every = [*self.student, *teacher]
        units = every if case.call else teacher if _has(teacher, _ENTRIES) else self.student
        placed = [each for each in self.image.placed if any(each.unit is unit for unit in units)]
        return choose_start(replace(self.image, units=units, placed=placed), case.call, course=self.course)


class Programs:
    def __init__(self, sources: Sources, drivers: Drivers, setup: Setup) -> None:
        self._sources = sources
        self._drivers = drivers
        self._setup = setup
        self._linked: dict[object, Linked | CallframeError] = {}
        self.used: dict[str, None] = {}

    def of(self, case: Case) -> Linked:
        driver = self._drivers.of(case)
        abi = driver[0].abi.name if driver else None
        names = self._needed(case, driver, abi)
        self.used |= dict.fromkeys(names)
        key = case.driver, *sorted(names)
        if key not in self._linked:
            try:
                self._linked[key] = self._link(driver, sorted(names), abi)
            except CallframeError as error:
                self._linked[key] = error
        if isinstance(linked := self._linked[key], CallframeError):
            raise linked
        # The runtime has a strlen too, and must not earn the points for one that was to be written.
        leads = _has(driver, _spellings(parse_call(case.call)[0]) if case.call else _ENTRIES)
        if leads and not _has(linked.student, _imports(driver)):
            raise CallframeError(_unused(driver))
        for name in case.defines:
            if not _has(linked.student, _spellings(name)):
                raise CallframeError(f"the submission does not define '{name}'")
        return linked._replace(declarations=linked.declarations._replace(stated=_stated(case, linked.image)))

    def _needed(self, case: Case, driver: Sequence[Program], abi: str | None) -> list[str]:
        """As a linker searches a library, so that a stray file which no case needs costs nothing."""
        sources = self._sources
        among = sources.matching(case.sources)
        if len(among) == 1:
            return among
        function, arguments = parse_call(case.call) if case.call else (None, ())
        named = [each.text.removeprefix("&") for each in arguments if each.kind == "symbol"]
        wanted = [_spellings(function) if function else _ENTRIES]
        wanted += [(name,) for name in _imports(driver)]
        wanted += [_spellings(name) for name in (*case.defines, *named, *case.globals)]
        # One student may have two programs, each with its main, but hardly two of the function to be written.
        if not _has(driver, wanted[0]):
            sources.refuse_several(wanted[0], among, abi, 2 if function else 3)
        for each in _imports(driver):
            sources.refuse_several((each,), among, abi, 3)
        chosen: list[str] = []
        units = list(driver)
        for symbols in wanted:
            others = [name for name in among if plain_name(name) not in map(plain_name, chosen)]
            name = None if _has(units, symbols) else sources.defining(symbols, others, abi)
            if name is None and not chosen and symbols is _ENTRIES and not _has(driver, _ENTRIES):
                raise CallframeError("no file has a main; label the start of the program 'main'")
            if name:
                chosen.append(name)
                units.append(sources.build(name, abi))
                wanted += [(each,) for each in _imports(units[-1:])]
        if not chosen:
            for name in among:
                sources.build(name, abi)  # Its errors are the likeliest reason.
            is_own = function and not _has(driver, _spellings(function))
            raise CallframeError(f"no function is named '{function}'" if is_own else _unused(driver))
        return chosen

    def _link(self, driver: Sequence[Program], names: Sequence[str], abi: str | None) -> Linked:
        units = [self._sources.build(name, abi) for name in names]
        lead = _lead(units).name
        units = [
            unit if unit.abi.name == lead else self._sources.build(name, lead)
            for name, unit in zip(names, units, strict=True)
        ]
        missing = set(_imports(driver)) - _exports(units)
        for index, unit in enumerate(units):
            units[index] = with_exports(unit, missing, _exports(driver))
            missing -= _exports([units[index]])
        # A simulator starts at the top of the first file, and a program may end by running off the last.
        units.sort(key=lambda unit: not _has([unit], _MAINS))
        every = [*units, *driver] if _has(driver, _ENTRIES) else [*driver, *units]
        declarations = Declarations(
            signatures=[signatures_for(unit, (), self._setup.build.flags) for unit in every],
            prototypes=[prototypes_for(unit, (), self._setup.build.flags) for unit in every],
        )
        course = any(unit.source and unit.source.course for unit in every)
        profile = self._setup.configuration.profile
        return Linked(
            link(every, self._setup.build.simulator),
            units,
            declarations,
            profile == "course" if profile else course,
        )


def _lead(units: Iterable[Program]) -> Abi:
    """A simulator's program is taken for narrow unless it shows otherwise, so the wide one wins a tie."""
    return min(units, key=lambda unit: (abi_doubt(unit), -unit.abi.word)).abi


def _spellings(name: str) -> tuple[str, ...]:
    return name, f"_{name}"


def _has(units: Sequence[Program], names: Sequence[str]) -> bool:
    return any(symbol.name in names for unit in units for symbol in unit.symbols)


def _exports(units: Sequence[Program]) -> set[str]:
    return {symbol.name for unit in units for symbol in unit.symbols if symbol.exported}


def _imports(units: Sequence[Program]) -> list[str]:
    names = {external.name.removeprefix("__imp_") for unit in units for external in unit.externals.values()}
    return sorted(names - _exports(units))


def _unused(driver: Sequence[Program]) -> str:
    names = [undecorated(name, driver[0].abi) for name in _imports(driver) if not re.match("__|_[A-Z]", name)]
    return f"the submission defines nothing that the driver calls ({', '.join(names)})"


def _stated(case: Case, image: LinkedImage) -> dict[str, Prototype]:
    """A function that is declared and missing fails only the cases that call it."""
    return dict(_found(_prototypes(case.prototype, image.abi.name), image)) if case.prototype else {}


def _found(prototypes: Sequence[Prototype], image: LinkedImage) -> Iterator[tuple[str, Prototype]]:
    for each in prototypes:
        if named := image.find(each.symbol) or image.find(each.name):
            yield named.symbol.name, each


@cache
def _prototypes(text: str, abi: str) -> Sequence[Prototype]:
    return parse_prototypes(text, find_abi(abi))
