"""Finds the tasks that one input creates. A wrapper's arguments are sought in its callers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property

from callframe.analysis import Analysis
from callframe.stack_use.constants.state import Evaluator
from callframe.stack_use.constants.variables import InitialValues
from callframe.stack_use.constants.walk import OutOfSteps
from callframe.stack_use.firmware_model import FoundTasks, Task
from callframe.stack_use.origins import has_dwarf
from callframe.stack_use.tasks.creations import Creation, CreationWalk, Creators, read_creation
from callframe.stack_use.tasks.creators import Creator
from callframe.stack_use.tasks.probes import Inlined, read_copies
from callframe.stack_use.unit import Body
from callframe.stack_use.usage import Target

_MOST_WRAPPERS = 6


def find_tasks(analysis: Analysis, bodies: Mapping[int, Body], table: Mapping[str, Creator]) -> FoundTasks:
    return _Finder(analysis, bodies, table).find()


class _Finder:
    def __init__(self, analysis: Analysis, bodies: Mapping[int, Body], table: Mapping[str, Creator]) -> None:
        self._analysis = analysis
        self._code, self._program = analysis.code, analysis.program
        self._bodies = bodies
        self._table = table
        self._calls = {name: each for name, each in table.items() if not each.is_variable}
        self._callees: dict[Target, str] = {}
        self._clones: set[int] = set()
        self._has_local_creator = False
        """As it is after link-time optimisation."""
        self._doubts: list[str] = []
        self._assumptions: list[str] = []
        self._matched: set[str] = set()

    def find(self) -> FoundTasks:
        self._find_callees()
        copies = self._copies()
        found = [*self._in_variables(), *(self._in_code(copies) if self._callees or copies else ())]
        self._matched.update(self._callees.values(), (each.name for _, each in copies))
        self._doubt_the_unseen()
        tasks = dict.fromkeys(map(self._task, found))
        is_blind = not has_dwarf(self._program) and self._program.kind != "object"
        present = dict.fromkeys((*self._signs.values(), *sorted(self._matched)))
        return FoundTasks(
            tuple(tasks),
            tuple(self._doubts),
            tuple(self._assumptions),
            {name: self._table[name] for name in present},
            is_blind and bool(present) and (not found or self._has_local_creator),
        )

    def _key(self, symbol: str) -> str | None:
        name = symbol.partition(".")[0].removeprefix(self._program.abi.symbol_prefix)
        if name.startswith("_Z"):
            from callframe.load.demangle import demangle

            name = demangle(name).partition("(")[0] if self._has_scoped_names else name
        return name if name in self._calls else None

    @cached_property
    def _has_scoped_names(self) -> bool:
        """A creator in C++ is worth the time that it takes to demangle every symbol."""
        names = (name.rpartition("::")[2] for name in self._calls)
        return any(f"{len(name)}{name}".encode() in self._program.image for name in names)

    def _find_callees(self) -> None:
        by_clang = b"clang version" in self._program.image
        for each in self._program.symbols:
            if each.address in self._bodies and (key := self._key(each.name)):
                self._callees[each.address] = key
                # Clang drops the arguments of a local function without giving it another name.
                is_local = not each.exported and not each.is_global
                self._has_local_creator |= is_local or "." in each.name
                if (
                    ".constprop" in each.name
                    or ".isra" in each.name
                    or ".part" in each.name
                    or (by_clang and is_local)
                ):
                    self._clones.add(each.address)
        for external in self._program.externals.values():
            if key := self._key(external.name):
                self._callees[external.name] = key

    def _copies(self) -> list[tuple[int, Inlined]]:
        """Each with the function that holds it. Of a creator inlined in another, the inner one is read."""
        program, found = self._program, []
        if not has_dwarf(program) or not (self._callees or self._signs or self._named_in_dwarf()):
            return []
        for copy in read_copies(program, self._calls):
            owner = self._code.extent(copy.entry)[0] if self._code.is_code(copy.entry) else -1
            if owner in self._bodies and (
                not copy.is_clone or (copy.entry == owner and owner in self._clones)
            ):
                found.append((owner, copy))
        inner = [(each.name, each.entry) for _, each in found if not each.is_clone]
        inner += [("", at) for target in self._callees for _, at in self._callers.get(target, ())]
        return [
            (owner, copy)
            for owner, copy in found
            if copy.is_clone or not any(name != copy.name and _is_inside(at, copy) for name, at in inner)
        ]

    def _named_in_dwarf(self) -> bool:
        return any(name.encode() + b"\0" in self._program.image for name in self._calls)

    @cached_property
    def _signs(self) -> dict[str, str]:
        wanted = {each.sign: name for name, each in self._calls.items() if each.sign}
        return {each.name: wanted[each.name] for each in self._program.symbols if each.name in wanted}

    @cached_property
    def _callers(self) -> Mapping[Target, list[tuple[int, int]]]:
        """Each function that calls it directly, and the call."""
        found: dict[Target, list[tuple[int, int]]] = {}
        for entry, body in self._bodies.items():
            for site in body.usage.sites:
                for target in () if site.indirect else site.targets:
                    found.setdefault(target, []).append((entry, site.address))
        return found

    def _in_variables(self) -> Iterator[Creation]:
        patterns = {name: each for name, each in self._table.items() if each.is_variable}
        objects = [each for each in self._program.symbols if each.kind != "function"]
        evaluator = Evaluator(self._code, lambda address: self._initial.holds(address))
        for pattern, creator in patterns.items():
            for symbol in (each for each in objects if fnmatchcase(each.name, pattern)):
                self._matched.add(pattern)
                size = max(symbol.size, 1)
                for start in range(symbol.address, symbol.address + size, creator.stride or size):
                    state, field = evaluator.start(), creator.function.field(evaluator.word) or 0
                    if evaluator.load(state, start + field, evaluator.word) != 0:
                        read = read_creation(creator, evaluator, state, lambda _, start=start: start)  # type: ignore[misc]
                        yield Creation(pattern, None, symbol.address, *read)

    @cached_property
    def _initial(self) -> InitialValues:
        return InitialValues(self._code, self._bodies)

    def _in_code(self, copies: list[tuple[int, Inlined]]) -> Iterator[Creation]:
        sites = [site for target in self._callees for site in self._callers.get(target, ())]
        by_address: dict[int, list[Inlined]] = {}
        for owner, copy in copies:
            whole = (at for span in copy.ranges if copy.hides_function for at, _ in self._code.sweep(*span))
            for address in {*copy.probes, *whole}:
                sites.append((owner, address))
                by_address.setdefault(address, []).append(copy)
        makers = dict.fromkeys(entry for entry, _ in sites)
        outer = {each for each in makers if each in self._callees}
        creators = Creators(self._table, self._callees, self._clones, outer, by_address)
        marked = frozenset(address for _, address in sites)
        for entry in makers:
            if entry not in self._callees:
                yield from self._sought(creators, (entry,), marked)

    def _sought(self, creators: Creators, chain: tuple[int, ...], marked: frozenset[int]) -> list[Creation]:
        """What the last of `chain` creates when the first is run. Each calls the next."""
        found = self._walk(creators, chain, marked, None)
        if all(each.is_known for each in found):
            return found
        if not any(each in self._callees for each in chain):
            assumed = self._walk(creators, chain, marked, self._initial)
            lacks_function = [any(each.function is None for each in one) for one in (found, assumed)]
            is_better = all(each.is_known for each in assumed) or lacks_function == [True, False]
            if is_better and _places(assumed) == _places(found):
                name = self._bodies[chain[-1]].name
                self._assumptions.append(
                    f"no pointer changes the variables from which {name} creates tasks, before it does"
                )
                return assumed
        calls = [each for each in self._callers.get(chain[0], ()) if each[0] not in chain]
        if not calls and self._is_dead(chain[0]):
            return [each for each in found if each.function is not None]
        if not calls or len(chain) > _MOST_WRAPPERS:
            return found
        above = marked.union(address for _, address in calls)
        # A helper of another creator's is covered by the calls of that one.
        callers = [each for each in dict.fromkeys(e for e, _ in calls) if each not in self._callees]
        sought = [each for caller in callers for each in self._sought(creators, (caller, *chain), above)]
        # What was plain by itself stays, should a caller seem never to get there.
        proved = [each for each in found if each.function is not None and each.address not in _places(sought)]
        return [*sought, *(found if self._bodies[chain[0]].address_taken else proved)]

    def _is_dead(self, entry: int) -> bool:
        """Of a function that nothing calls: it is a wrapper which the linker has merely kept."""
        body, program = self._bodies[entry], self._program
        is_start = entry == program.entry or body.name == "main" or body.traps.starts_program
        return program.kind == "executable" and not is_start and not body.address_taken

    def _walk(
        self,
        creators: Creators,
        chain: tuple[int, ...],
        marked: frozenset[int],
        initial: InitialValues | None,
    ) -> list[Creation]:
        evaluator = Evaluator(self._code, initial.holds if initial else None)
        walk = CreationWalk(self._analysis, evaluator, creators, chain, marked)
        try:
            walk.run(chain[0], evaluator.start())
        except OutOfSteps:
            walk.is_whole = False
        found = [each for each in walk.take() if each.maker == chain[-1]]
        if not walk.is_whole:
            for site in self._bodies[chain[-1]].usage.sites:
                names = (self._callees[each] for each in site.targets if each in self._callees)
                found += (Creation(name, chain[-1], site.address, None, None) for name in names)
        return list(dict.fromkeys(found))

    def _doubt_the_unseen(self) -> None:
        for target, name in self._callees.items():
            if isinstance(target, int) and self._bodies[target].address_taken:
                self._doubts.append(f"{name} may be called through a pointer")

    def _task(self, creation: Creation) -> Task:
        creator, function = self._table[creation.creator], creation.function
        if isinstance(function, int) and function not in self._bodies:
            function = None
        if creation.maker is None:
            return Task(function, creation.size, creator, self._code.label(creation.address), None)
        made_by = f"{creation.creator} in {self._bodies[creation.maker].name}"
        return Task(function, creation.size, creator, made_by, self._program.line_at(creation.address))


def _is_inside(address: int, copy: Inlined) -> bool:
    return any(start <= address < end for start, end in copy.ranges)


def _places(found: list[Creation]) -> set[int]:
    return {each.address for each in found}
