"""String tables."""

from callframe.unwind.memory import corrupt

_MOST_SHARING = 64


class StringTable:
    """NUL-terminated names by offset."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._names: dict[int, str] = {}
        # Names may share their tails, but a table of nothing but tails would take quadratic memory.
        self._budget = _MOST_SHARING * len(data)

    def __getitem__(self, offset: int) -> str:
        name = self._names.get(offset)
        if name is None:
            end = self._data.find(b"\0", offset) if offset < len(self._data) else -1
            self._budget -= end - offset
            if end < 0 or self._budget < 0:
                raise corrupt("a name runs past the end of its table")
            name = self._names[offset] = self._data[offset:end].decode("utf-8", "replace")
        return name
