"""What `callframe figures` prints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from callframe.report.figures.documents import Figure
from callframe.report.shared.terminal import Terminal, printable
from callframe.wording import counted

_MOST_CHANGES = 12


def figures_text(figures: Sequence[Figure], terminal: Terminal, *, check: bool) -> str:
    behind = [figure for figure in figures if figure.state != "current"]
    count = f"{counted(len(figures), 'figure')}: {len(figures) - len(behind):,} up to date"
    if not check:
        lines = [f"wrote {printable(figure.path)}" for figure in behind]
        return "\n".join([*lines, f"{count}, {len(behind):,} written."])
    lines = [line for figure in behind for line in _complaint(figure, terminal)]
    advice = f", {len(behind):,} not. Run again without --check to redraw." if behind else "."
    return "\n".join([*lines, count + advice])


def _complaint(figure: Figure, terminal: Terminal) -> Iterator[str]:
    place = terminal.paint(printable(f"{figure.document}:{figure.line}:"), "bold")
    why = "no longer matches the code" if figure.changes else "was edited, or drawn by another version"
    yield f"{place} {printable(figure.path)} {'is missing' if figure.state == 'missing' else why}"
    for change in figure.changes[:_MOST_CHANGES]:
        yield "  " + terminal.paint(printable(change), "red" if change.startswith("-") else "green")
    if len(figure.changes) > _MOST_CHANGES:
        yield f"  and {counted(len(figure.changes) - _MOST_CHANGES, 'more row')}"
