"""The condition codes as relations."""

from callframe.arch.effects import ABOVE, EQUAL, GREATER, NEGATIVE, OVERFLOW, opposite

_EVEN = (EQUAL, ABOVE | EQUAL, NEGATIVE, OVERFLOW, ABOVE, GREATER | EQUAL, GREATER)
BY_NUMBER = tuple(each for relation in _EVEN for each in (relation, opposite(relation)))
"""Without the last two, which both mean always."""
_NAMES = ("eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le")
BY_NAME = dict(zip(_NAMES, BY_NUMBER, strict=True))
