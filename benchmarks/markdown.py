"""The tables that benchmarks print."""

from collections import Counter
from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row appears as soon as it is known."""
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header))
    for row in rows:
        cells = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)
    print()


def share(part: int, whole: int) -> str:
    return f"{part / whole:.2%}" if whole else "-"


def tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common()) or "-"
