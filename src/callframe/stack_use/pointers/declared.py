"""The declared types and the names of the values that a function handles."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from callframe.stack_use.pointers.cells import Region, array_for
from callframe.stack_use.pointers.declarations import Local
from callframe.stack_use.pointers.regions import own_element
from callframe.stack_use.pointers.terms import Terms
from callframe.stack_use.pointers.types import Field, Signature, Type
from callframe.stack_use.pointers.values import FRAME, NUMBER, SOURCES, Call, Store, Term, Value

_MOST_NESTED = 48
_LARGEST_OFFSET = 1 << 12


class Typing:
    def __init__(
        self,
        terms: Terms,
        place_of: Callable[[Term], tuple[Region | None, int]],
        result_of: Callable[[Call], Type],
    ) -> None:
        self._terms = terms
        self._place_of = place_of
        self._result_of = result_of
        self._variables: dict[Value, list[Field]] = {}
        self._views: dict[Value, list[tuple[Type, int]]] = {}
        self._fields: dict[Value, Sequence[Field]] = {}
        self._depth = 0

    def declare(self, value: Value, variable: Local) -> None:
        """The variable holds the value."""
        kind = variable.type
        target = kind.target if kind.kind == "pointer" and _is_view(kind.target) else None
        for term in self._without_leftovers(self._terms(value), target):
            if term.base is NUMBER or term.base is FRAME or term.piece or term.doubtful:
                continue
            offset = term.offset + variable.bias
            if not offset and not term.stride:
                self._variables.setdefault(term.base, []).append(Field(variable.name, kind))
            elif target and not term.stride % target.size:
                self._views.setdefault(term.base, []).append((target, -offset))

    def _without_leftovers(self, terms: Sequence[Term], target: Type | None) -> Sequence[Term]:
        """Where paths meet, a register may hold numbers on one that never uses it as this pointer."""
        if len(terms) < 2 or target is None or not target.is_record:
            return terms
        self._fields.clear()
        kinds = {each: [field.type for field in self.fields(each.base)] for each in terms}
        self._fields.clear()
        if not any(
            kind.kind == "pointer" and kind.target is target for each in terms for kind in kinds[each]
        ):
            return terms
        return [each for each in terms if not kinds[each] or not all(map(_is_of_numbers, kinds[each]))]

    def name_copies(self, values: Iterable[Value], place: Term) -> None:
        """A word of no type that is copied into a pointer to a function is that pointer."""
        for field in (each for each in self.fields_at(place) if each.type.signature and not each.overlaid):
            for term in (each for value in values for each in self._terms(value)):
                is_plain = term == Term(term.base) and term.base.kind == "load"
                if is_plain and not self.declared(term.base):
                    self._variables[term.base] = [field]

    def infer(self, stores: Iterable[Store], results: Iterable[tuple[Value, Type]]) -> None:
        """Where a `void *` is stored or returned tells what it is cast into, if no variable does."""
        places = ((each.value, self._terms(each.address)) for each in stores)
        stored = [
            (value, f.type)
            for value, terms in places
            for term in terms
            for f in self.fields_at(term)
            if not f.overlaid
        ]
        for value, kind in (*stored, *results):
            if kind.kind == "pointer" and kind.target.is_record and kind.target.callbacks:
                for term in self._without_leftovers(self._terms(value), kind.target):
                    if term == Term(term.base) and term.base.kind in SOURCES and not self.views(term.base):
                        self._views[term.base] = [(kind.target, 0)]
        self._fields.clear()

    def variables(self, source: Value) -> Sequence[Field]:
        return self._variables.get(source, ())

    def fields(self, source: Value) -> Sequence[Field]:
        """What it is read from, or the result that it is. Empty unless that is known on every path."""
        if source not in self._fields:
            self._fields[source] = ()
            if self._depth >= _MOST_NESTED:
                return ()
            self._depth += 1
            self._fields[source] = tuple(dict.fromkeys(self._find_fields(source)))
            self._depth -= 1
        return self._fields[source]

    def _find_fields(self, source: Value) -> Sequence[Field]:
        if source.kind == "result" and source.call:
            kind = self._result_of(source.call)
            return [Field("", kind)] if kind.kind in ("pointer", "integer") else ()
        if source.kind not in ("load", "slot"):
            return ()
        places = self.places(source.operands[0]) if source.operands else [Term(FRAME, source.number)]
        return [each for place in places for each in self.fields_at(place)]

    def places(self, address: Value) -> Sequence[Term]:
        """With flash at 0, a field's offset is an address too. Added to a pointer, it is only an offset."""
        terms = self._terms(address)
        return terms if len(terms) < 2 else [each for each in terms if not self._is_offset(each, terms)]

    def _is_offset(self, term: Term, terms: Sequence[Term]) -> bool:
        if term.base is not NUMBER or not 0 < term.offset < _LARGEST_OFFSET:
            return False
        bases = [e.base for e in terms if e.offset == term.offset and e.base not in (NUMBER, FRAME)]
        if not term.stride:
            return any(map(self.is_pointer, bases))
        return term.stride == 1 and bool(bases) and all(map(self.is_pointer, bases))

    def fields_at(self, place: Term) -> Iterator[Field]:
        if place.base is NUMBER or place.base is FRAME:
            region, address = self._place_of(place)
            is_sure = not place.indexed or own_element(region, address, place.stride)
            if region and is_sure and (not place.stride or region.array_for(address, place.stride)):
                yield from (
                    each._replace(name=each.name or region.name) for each in region.fields_at(address)
                )
        elif not place.doubtful:
            for kind, at in self.views(place.base):
                offset = at + place.offset
                if place.stride and not place.stride % kind.size:
                    yield from kind.fields_at(offset % kind.size)
                elif not place.stride or array_for(kind, offset, place.stride):
                    yield from kind.fields_at(offset)

    def declared(self, source: Value) -> list[Field]:
        return [*self.fields(source), *self.variables(source)]

    def views(self, source: Value) -> list[tuple[Type, int]]:
        """The types that it points into, each with the offset."""
        targets = (each.type.target for each in self.declared(source) if each.type.kind == "pointer")
        found = [(each, 0) for each in targets if _is_view(each)]
        return list(dict.fromkeys([*found, *self._views.get(source, ())]))

    def signatures(self, source: Value) -> list[Signature]:
        return list(
            dict.fromkeys(each.type.signature for each in self.declared(source) if each.type.signature)
        )

    def is_either(self, source: Value) -> bool:
        """It may be something else than its views say."""
        is_overlaid = any(each.overlaid for each in self.fields(source)) and not self.variables(source)
        return is_overlaid or bool(self.signatures(source))

    def is_pointer(self, source: Value) -> bool:
        return any(each.type.kind == "pointer" and not each.overlaid for each in self.declared(source))

    def is_number(self, source: Value) -> bool:
        kinds = {each.type.kind for each in self.declared(source)}
        return bool(kinds) and "pointer" not in kinds and source not in self._views


def _is_of_numbers(kind: Type) -> bool:
    """A number, or a pointer to numbers other than the bytes that structs are carved from."""
    if kind.kind == "pointer":
        return kind.target.kind in ("integer", "real") and kind.target.size > 1
    return kind.kind in ("integer", "real")


def _is_view(kind: Type) -> bool:
    return kind.size > 0 and (kind.is_record or kind.kind == "pointer")
