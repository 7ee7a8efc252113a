"""Chooses the edits that go into one file together."""

import re
from collections import Counter
from collections.abc import Callable
from random import Random

from benchmarks.mutations_arm_listing import ArmListing
from benchmarks.mutations_arm_victim import ArmVictim
from benchmarks.mutations_edits import (
    Edit,
    Mutation,
    Victim,
    change_an_unsaved_register,
    remove_arguments,
)
from benchmarks.mutations_listing import Function, Listing

Mutant = tuple[Function, Mutation, Edit]


class Pool:
    """The edits that each function offers, less those already drawn."""

    def __init__(self, listing: Listing, source: str, kinds: list[Mutation], dice: Random) -> None:
        self._dice, self._kinds, self._used = dice, kinds, Counter[Mutation]()
        victim = ArmVictim if isinstance(listing, ArmListing) else Victim
        self._functions = {function.name: function for function in listing.functions}
        reach = listing.reach()
        self._above = {name: {other for other in reach if name in reach[other]} for name in reach}
        self.left_out = Counter[str]()
        """By reason, the pairs of a helper and a kind of edit that would not surely be a fault."""
        self._edits = {
            each.function.name: {kind: self._offered(each, kind) for kind in kinds}
            for each in (victim(listing, function, source) for function in listing.functions if function.code)
            if not re.search(r"get_pc_thunk|\.cold|OUTLINED_FUNCTION", each.function.name)
        }

    def _offered(self, victim: Victim, kind: Mutation) -> list[Edit]:
        edits = list(kind.edits(victim))
        if victim.function.helper and kind.needs_prototype:
            self.left_out["a compiler may change a helper's parameters"] += bool(edits)
            return []
        if (
            not edits
            and victim.function.helper
            and kind.edits in (change_an_unsaved_register, remove_arguments)
        ):
            exported = Victim(
                victim.listing, Function(victim.function.name, True, victim.code), victim.source
            )
            self.left_out[f"{kind}: the helper's callers may make up for it"] += any(kind.edits(exported))
        return edits

    def _clash(self, one: str, other: str) -> bool:
        """A local function's fault may show in any caller, so no other fault may show there too."""
        if self._functions[one].exported and self._functions[other].exported:
            return one in self._above[other] or other in self._above[one]
        return not self._above[one].isdisjoint(self._above[other])

    def draw(self, locals_first: bool) -> list[Mutant]:
        """One edit each for functions that cannot mask one another, of the kinds least used so far."""
        pool, dice, chosen = self._edits, self._dice, []
        offers = Counter(kind for kinds in pool.values() for kind, edits in kinds.items() if edits)

        def rank(name: str) -> tuple[bool, bool]:
            # A function that offers a rare edit goes early, before its callers can rule it out.
            rare = any(edits and offers[kind] <= 2 for kind, edits in pool[name].items())
            return self._functions[name].exported == locals_first, not rare

        for name in sorted(dice.sample(list(pool), len(pool)), key=rank):
            kinds = sorted(dice.sample(self._kinds, len(self._kinds)), key=offers.__getitem__)
            kinds = [kind for kind in kinds if pool[name].get(kind)]
            if kinds and not any(self._clash(name, other.name) for other, _, _ in chosen):
                kind = min(kinds, key=self._used.__getitem__)
                self._used[kind] += 1
                edits = pool[name][kind]
                chosen.append((self._functions[name], kind, edits.pop(dice.randrange(len(edits)))))
        return chosen


def assembled(
    listing: Listing, drawn: list[Mutant], unfit_lines: Callable[[str], set[int]]
) -> tuple[list[Mutant], str]:
    """The mutants that the assembler takes, and the text with those."""
    while unfit := unfit_lines(text := listing.edited(*(edit for _, _, edit in drawn))):
        names, owner, blamed = {each.name for each in listing.functions}, None, set()
        for number, line in enumerate(text.split("\n")):
            owner = line[:-1] if line[:-1] in names else owner
            blamed |= {owner} if number in unfit else set()
        if blamed.isdisjoint(function.name for function, _, _ in drawn):
            raise RuntimeError(f"the assembler refuses {blamed}, which no edit has touched")
        drawn = [each for each in drawn if each[0].name not in blamed]
    return drawn, text
