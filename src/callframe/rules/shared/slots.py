"""What happens next to the bytes of a stack slot, on each path."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Access, Block, Event
from callframe.analysis.domain.values import Place


def overlaps(access: Access, place: Place, size: int) -> bool:
    (base, start), offset = access.place, place[1]
    return base is place[0] and not access.indexed and start < offset + size and offset < start + access.size


def next_accesses(block: Block, after: Event, place: Place, size: int) -> Iterator[tuple[Block, Access]]:
    """Each read of these bytes after an event, and on each path the first store to them."""
    position = next(index for index, each in enumerate(block.events) if each is after)
    work, seen = [(block, position + 1)], set[Block]()
    for current, start in work:
        for event in current.events[start:]:
            if (
                type(event) is Access
                and event.action not in ("probe", "address")
                and overlaps(event, place, size)
            ):
                yield current, event
                if event.action != "read":
                    break
        else:
            work += [(each, 0) for each in current.successors if each not in seen]
            seen.update(current.successors)


def later_read(block: Block, after: Event, place: Place, size: int) -> Access | None:
    return next((each for _, each in next_accesses(block, after, place, size) if each.action == "read"), None)
