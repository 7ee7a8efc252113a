"""The text of `show`: for each function a heading, its figure, and words under it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from callframe.abi import find_abi
from callframe.frame.model import FileFrames, Frame
from callframe.frame.names import undecorated
from callframe.report.frame import words as frame_words
from callframe.report.frame.figure import Detail, TextFigure, draw_frame
from callframe.report.frame.listing import listing_lines
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import Terminal, cells, printable

_INDENT = "  "
_GUTTER = "   "
_NARROWEST_TEXT = 24


def show_text(files: Sequence[FileFrames], terminal: Terminal, *, verbose: bool = False) -> str:
    """One file under several ABIs has the frames of each function side by side."""
    blocks = []
    for versions in same_functions(files):
        if len(versions) == 1:
            blocks.append(_single(*versions[0], terminal, verbose))
        else:
            blocks.append(_compared(versions, terminal, verbose))
    return "\n\n".join("".join(f"{line.rstrip()}\n" for line in block) for block in blocks)


def same_functions(files: Sequence[FileFrames]) -> list[list[tuple[FileFrames, Frame]]]:
    """Each function of each path, with its frame under every ABI that has it."""
    found: dict[object, list[tuple[FileFrames, Frame]]] = {}
    for file in files:
        seen: dict[str, int] = {}
        for frame in file.functions:
            name = _c_name(frame)
            seen[name] = seen.get(name, 0) + 1
            versions = found.setdefault((file.path, name, seen[name]), [])
            if any((other.abi, other.flags) == (file.abi, file.flags) for other, _ in versions):
                versions = found.setdefault(object(), [])
            versions.append((file, frame))
    return list(found.values())


def _c_name(frame: Frame) -> str:
    return undecorated(frame.name, find_abi(frame.abi))


def build_label(file: FileFrames, frame: Frame) -> str:
    """What tells this version of a function from the others: `sysv64`, or `sysv64 -O0`."""
    return printable(" ".join([frame.abi, *(file.flags or ())]))


def _single(file: FileFrames, frame: Frame, terminal: Terminal, verbose: bool) -> Iterator[str]:
    inner = terminal._replace(width=terminal.width - len(_INDENT))
    title = f"{readable_name(frame.name)}: {frame_words.size_phrase(frame)}"
    yield from _heading(title, f"{build_label(file, frame)}, {_origin(file, frame)}", terminal)
    parts = [_table(frame_words.arrivals(frame), inner, "")]
    if frame.frame_size is not None:
        parts.append(draw_frame(frame, inner, "all" if verbose else "first").lines)
    parts.append(_table(frame_words.explanations(frame), inner, "bold"))
    if frame.listing:
        parts.append(list(listing_lines(frame, file.syntax, inner)))
    yield from _spaced(parts)


def _compared(
    versions: Sequence[tuple[FileFrames, Frame]], terminal: Terminal, verbose: bool
) -> Iterator[str]:
    inner = terminal._replace(width=terminal.width - len(_INDENT))
    yield from _heading(readable_name(_c_name(versions[0][1])), _origin(*versions[0]), terminal)
    yield from _spaced(_side_by_side(versions, inner, verbose))
    for file, frame in versions:
        title = f"{build_label(file, frame)}: {find_abi(frame.abi).title}"
        yield from ("", _INDENT + terminal.paint(title, "bold"))
        arrivals = "; ".join(
            f"{name.partition(':')[0]} {place}" for name, place in frame_words.arrivals(frame)
        )
        words = [*([("values", arrivals)] if arrivals else []), *frame_words.explanations(frame)]
        yield from (_INDENT + line for line in _table(words, inner, "dim"))
        if frame.listing:
            yield from _spaced([list(listing_lines(frame, file.syntax, inner))])


def _side_by_side(
    versions: Sequence[tuple[FileFrames, Frame]], terminal: Terminal, verbose: bool
) -> Iterator[list[str]]:
    """Bands of as many figures as fit, level at the CFA."""
    figures = [_titled(*version, terminal, "all" if verbose else "none") for version in versions]
    if not verbose and len(_bands(figures, terminal)) > 1:
        terse = [_titled(*version, terminal, "terse") for version in versions]
        figures = min(figures, terse, key=lambda each: len(_bands(each, terminal)))
    for band in _bands(figures, terminal):
        level = max(figure.cfa_line for figure in band)
        stacks = [
            [figure.lines[0], *[" " * figure.width] * (level - figure.cfa_line), *figure.lines[1:]]
            for figure in band
        ]
        yield [
            _GUTTER.join(text or " " * figure.width for text, figure in zip(texts, band, strict=True))
            for texts in zip_longest(*stacks)
        ]


def _bands(figures: Sequence[TextFigure], terminal: Terminal) -> list[list[TextFigure]]:
    bands: list[list[TextFigure]] = [[]]
    for figure in figures:
        if bands[-1] and sum(each.width + len(_GUTTER) for each in bands[-1]) + figure.width > terminal.width:
            bands.append([])
        bands[-1].append(figure)
    return bands


def _titled(file: FileFrames, frame: Frame, terminal: Terminal, detail: Detail) -> TextFigure:
    figure = TextFigure([], 0, 0)
    title = f"{build_label(file, frame)}: undecided"
    if frame.frame_size is not None:
        figure = draw_frame(frame, terminal, detail)
        title = f"{build_label(file, frame)}: {frame.frame_size:,}{'+' * frame.dynamic} bytes"
    width = max(figure.width, len(title))
    lines = [line + " " * (width - figure.width) for line in figure.lines]
    return TextFigure(
        [terminal.paint(title, "bold") + " " * (width - len(title)), *lines], width, figure.cfa_line + 1
    )


def _origin(file: FileFrames, frame: Frame) -> str:
    if frame.file == file.path and frame.line:
        return printable(f"{file.path}:{frame.line}")
    return f"{printable(file.path)} at {frame.address:#x}"


def _heading(title: str, origin: str, terminal: Terminal) -> Iterator[str]:
    if cells(title) + cells(origin) + 4 <= terminal.width:
        yield f"{terminal.paint(title, 'bold')}  {terminal.paint(f'({origin})', 'dim')}"
    else:
        yield from (terminal.paint(line, "bold") for line in terminal.wrap(title))
        yield from (terminal.paint(line, "dim") for line in terminal.wrap(f"({origin})"))


def _spaced(parts: Iterable[Sequence[str]]) -> Iterator[str]:
    for part in filter(None, parts):
        yield ""
        yield from (_INDENT + line for line in part)


def _table(entries: Iterable[tuple[str, str]], terminal: Terminal, style: str) -> list[str]:
    """Terms with their texts beside them, or under them where there is no room."""
    listed = list(entries)
    width = max((cells(term) for term, _ in listed), default=0) + 2
    longest = max((len(text) for _, text in listed), default=0)
    lines = []
    for term, text in listed:
        if width + min(longest, _NARROWEST_TEXT) > terminal.width:
            lines += [terminal.paint(line, style) for line in terminal.wrap(term)]
            lines += terminal.wrap(text, _INDENT)
        else:
            first, *rest = terminal.wrap(text, " " * width)
            lines += [terminal.paint(term, style) + first[cells(term) :], *rest]
    return lines
