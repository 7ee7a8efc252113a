"""Reduces a function's expressions to offsets from its sources. A loop becomes a stride."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import gcd

from callframe.stack_use.pointers.lifting import Lifted
from callframe.stack_use.pointers.values import FRAME, NUMBER, SOURCES, Term, Value

ANY_NUMBER = Term(NUMBER, 0, 1)
_MANY = 12
_FAR = 1 << 16
"""No field is this far into an object."""


class Terms:
    def __init__(self, lifted: Lifted, is_address: Callable[[int], bool]) -> None:
        self._lifted = lifted
        self._is_address = is_address

    def __call__(self, value: Value) -> Sequence[Term]:
        if value.terms is None:
            self._settle(value)
        return value.terms or ()

    def _operands(self, value: Value) -> Sequence[Value]:
        return () if value.kind in SOURCES else self._lifted.operands(value)

    def _settle(self, root: Value) -> None:
        """Tarjan's walk, which settles each loop of values when it leaves that loop."""
        order, pending = {root: 0}, [root]
        path = [(root, iter(self._operands(root)))]
        lowest = [0]
        while path:
            value, operands = path[-1]
            for each in operands:
                if each.terms is not None:
                    continue
                if each in order:
                    lowest[-1] = min(lowest[-1], order[each])
                    continue
                order[each] = len(pending)
                lowest.append(len(pending))
                pending.append(each)
                path.append((each, iter(self._operands(each))))
                break
            else:
                path.pop()
                low = lowest.pop()
                if low < order[value]:
                    lowest[-1] = min(lowest[-1], low)
                    continue
                members, pending[low:] = pending[low:], []
                if len(members) == 1 and value not in value.operands:
                    value.terms = self._plain(value)
                else:
                    self._settle_loop(members[::-1])

    def _plain(self, value: Value) -> Sequence[Term]:
        if value.kind in SOURCES:
            return (Term(value),) if value.kind != "slot" or self._lifted.shows_frame else ()
        parts = [each.terms or () for each in value.operands]
        if value.kind == "either" and len(filled := [each for each in parts if each]) == 1:
            return filled[0]
        return self._fewer(self._apply(value, parts))

    def _settle_loop(self, members: Sequence[Value]) -> None:
        inside = set(members)
        if all(each.kind == "either" for each in members):
            outer = (each for member in members for each in member.operands if each not in inside)
            terms = self._fewer(term for each in dict.fromkeys(outer) for term in each.terms or ())
            for member in members:
                member.terms = terms
            return
        found: dict[Value, dict[object, Term]] = {each: {} for each in members}
        users: dict[Value, list[Value]] = {each: [] for each in members}
        entering: dict[Value, list[Term]] = {}
        for member in members:
            for each in member.operands:
                if each in inside:
                    users[each].append(member)
                else:
                    entering[each] = [term._replace(origin=self._origin(term)) for term in each.terms or ()]
        fresh: dict[Value, dict[object, Term]] = {}
        work = deque[Value]()

        def parts_of(member: Value) -> list[Sequence[Term]]:
            return [list(found[e].values()) if e in inside else entering[e] for e in member.operands]

        def add(member: Value, terms: Iterable[Term]) -> None:
            own = found[member]
            for term in terms:
                old = own.get(key := (term.base, term[3:]))
                if old is not None:
                    stride = gcd(old.stride, term.stride, old.offset - term.offset)
                    if stride == old.stride:
                        continue
                    term = old._replace(stride=stride)
                if member not in fresh:
                    fresh[member] = {}
                    work.append(member)
                own[key] = fresh[member][key] = term

        for member in members:
            add(member, self._apply(member, parts_of(member)))
        while work:
            changed = list(fresh.pop(value := work.popleft()).values())
            for user in users[value]:
                if user.kind == "either":
                    add(user, changed)
                    continue
                for index in (at for at, each in enumerate(user.operands) if each is value):
                    parts: list[Sequence[Term]] = (
                        parts_of(user) if user.kind == "sum" else [()] * len(user.operands)
                    )
                    parts[index] = changed
                    add(user, self._apply(user, parts))
        shared: dict[tuple[Term, ...], Sequence[Term]] = {}
        for member in members:
            key = tuple(found[member].values())
            if key not in shared:
                shared[key] = self._fewer(each._replace(origin=None) if each.origin else each for each in key)
            member.terms = shared[key]

    def _origin(self, term: Term) -> tuple[int, int] | None:
        is_place = term.base is FRAME or (term.base is NUMBER and self._may_point(term))
        return (term.offset, term.stride) if is_place or (term.offset and term.base is not NUMBER) else None

    def _may_point(self, term: Term) -> bool:
        return not -_FAR < term.offset < _FAR or self._is_address(term.offset)

    def _fewer(self, terms: Iterable[Term]) -> Sequence[Term]:
        found = tuple(dict.fromkeys(terms))
        if len(found) <= _MANY:
            return found
        groups: dict[object, list[Term]] = {}
        for each in found:
            is_place = each.base is FRAME or (
                each.base is NUMBER and (not each.offset or self._may_point(each))
            )
            groups.setdefault(each if is_place else (each.base, *each[3:]), []).append(each)
        return [
            each for group in groups.values() for each in (group if len(group) < 4 else [_covering(group)])
        ]

    def _apply(self, value: Value, parts: Sequence[Sequence[Term]]) -> Iterator[Term]:
        kind, number = value.kind, value.number
        if kind in ("constant", "place"):
            yield Term(NUMBER if kind == "constant" else FRAME, number)
        elif kind in ("multiple", "shifted"):
            yield Term(NUMBER, 0, number if kind == "multiple" else 1)
        elif kind == "either":
            yield from (term for part in parts for term in part)
        elif kind == "offset":
            yield from (
                moved for each in _whole(parts[0]) for moved in self._moved(each, Term(NUMBER, number))
            )
        elif kind == "sum":
            yield from self._sum(value, _whole(parts[0]), _whole(parts[1]))
        elif kind == "product":
            for each in _whole(parts[0]):
                is_count = each.base is NUMBER and not (each.stride and self._may_point(each))
                offset, stride = (each.offset, each.stride) if is_count else (0, 1)
                yield Term(NUMBER, offset * number, stride * abs(number))
        elif kind == "piece":
            for each in parts[0]:
                is_exact = each.base is NUMBER and not each.stride and not self._is_address(each.offset)
                low = each.offset & (1 << 8 * number) - 1
                yield each._replace(offset=low, piece=True) if is_exact else each._replace(piece=True)
        else:
            yield from () if self._lifted.unknown in value.operands else [ANY_NUMBER]
            for each in (term for part in parts for term in part):
                if each.base is not NUMBER or self._is_address(each.offset):
                    yield each._replace(stride=1)

    def _moved(self, term: Term, by: Term) -> Iterator[Term]:
        """`by` is a number, which may be an address too."""
        indexed = term.indexed or by.indexed or (by.stride > 0) != (term.base is NUMBER and term.stride > 0)
        moved = term._replace(
            offset=term.offset + by.offset,
            stride=gcd(term.stride, by.stride),
            indexed=indexed or bool(term.stride and by.stride),
        )
        if term.base is NUMBER:
            is_step = not by.stride and not self._may_point(by)
            moved = moved._replace(indexed=term.indexed) if is_step else moved
            yield moved._replace(origin=by.origin) if self._may_point(by) and term.origin is None else moved
        elif term.base is FRAME or not self._may_point(by):
            yield moved
        else:
            yield Term(NUMBER, by.offset, 1, True, origin=by.origin)
            yield moved._replace(
                doubtful=term.doubtful or (abs(by.offset) >= _FAR and self._is_address(by.offset))
            )

    def _sum(self, value: Value, left: Sequence[Term], right: Sequence[Term]) -> Iterator[Term]:
        sign = value.number
        for one in left:
            for other in right:
                if other.base is NUMBER:
                    if sign > 0:
                        yield from self._moved(one, other)
                    elif self._may_point(other):
                        yield (
                            one._replace(stride=1)
                            if one.base is not NUMBER
                            else Term(NUMBER, one.offset, 1, True)
                        )
                    else:
                        yield from self._lowered(one, other._replace(offset=-other.offset))
                elif one.base is NUMBER and sign > 0:
                    yield from self._moved(other, one)
                elif one.base is NUMBER or one.base is FRAME:
                    found = self._lowered(one, ANY_NUMBER) if sign < 0 else self._moved(one, ANY_NUMBER)
                    yield from (_indexed_by(other, each) for each in found)
                elif other.base is FRAME:
                    yield _indexed_by(one, other._replace(stride=1, indexed=True)) if sign > 0 else ANY_NUMBER
                else:
                    yield Term(value)

    def _lowered(self, term: Term, by: Term) -> Iterator[Term]:
        """What an index is taken from may point just past its object."""
        yield from self._moved(term, by)
        if by.stride:
            yield from self._moved(term, by._replace(offset=by.offset - by.stride))


def _indexed_by(index: Term, place: Term) -> Term:
    is_spilled = index.base.kind == "slot" and place.base is FRAME
    return place._replace(given=index.base.number) if is_spilled else place


def _covering(terms: Sequence[Term]) -> Term:
    first = terms[0]
    return first._replace(stride=gcd(*(gcd(each.stride, each.offset - first.offset) for each in terms)))


def _whole(terms: Sequence[Term]) -> Sequence[Term]:
    """To arithmetic, a few bytes of anything are a number."""
    if not any(each.piece for each in terms):
        return terms
    return list(dict.fromkeys(map(whole, terms)))


def whole(term: Term) -> Term:
    if not term.piece:
        return term
    is_low_half = term.base is NUMBER and not term.stride and 0 <= term.offset < _FAR
    return term._replace(piece=False) if is_low_half else ANY_NUMBER
