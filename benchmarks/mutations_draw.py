"""Chooses the edits that go into one file together."""

from collections import Counter
from random import Random

from benchmarks.mutations_edits import (
    MUTATIONS,
    Edit,
    Mutation,
    Victim,
    change_an_unsaved_register,
    remove_arguments,
)
from benchmarks.mutations_listing import Function, Listing


class Pool:
    """The edits that each function offers, less those already drawn."""

    def __init__(self, listing: Listing, source: str, kinds: list[Mutation], dice: Random) -> None:
        self._dice, self._used = dice, Counter[Mutation]()
        self._functions = {function.name: function for function in listing.functions}
        reach = listing.reach()
        self._above = {name: {other for other in reach if name in reach[other]} for name in reach}
        self.left_out = Counter[str]()
        """By reason, the pairs of a helper and a kind of edit that would not surely be a fault."""
        self._edits = {
            function.name: {kind: self._offered(Victim(listing, function, source), kind) for kind in kinds}
            for function in listing.functions
            if "get_pc_thunk" not in function.name and ".cold" not in function.name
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

    def draw(self, locals_first: bool) -> list[tuple[Function, Mutation, Edit]]:
        """One edit each for functions that cannot mask one another, of the kinds least used so far."""
        pool, dice, chosen = self._edits, self._dice, []
        offers = Counter(kind for kinds in pool.values() for kind, edits in kinds.items() if edits)

        def rank(name: str) -> tuple[bool, bool]:
            # A function that offers a rare edit goes early, before its callers can rule it out.
            rare = any(edits and offers[kind] <= 2 for kind, edits in pool[name].items())
            return self._functions[name].exported == locals_first, not rare

        for name in sorted(dice.sample(list(pool), len(pool)), key=rank):
            kinds = sorted(dice.sample(MUTATIONS, len(MUTATIONS)), key=offers.__getitem__)
            kinds = [kind for kind in kinds if pool[name].get(kind)]
            if kinds and not any(self._clash(name, other.name) for other, _, _ in chosen):
                kind = min(kinds, key=self._used.__getitem__)
                self._used[kind] += 1
                edits = pool[name][kind]
                chosen.append((self._functions[name], kind, edits.pop(dice.randrange(len(edits)))))
        return chosen
