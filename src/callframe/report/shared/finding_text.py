"""One finding as text: the claim, the place, the marked lines and the remedy."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from callframe.findings import ExpandedLine, Finding, Step
from callframe.report.shared.terminal import Terminal, cells, printable

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "advice": "bold cyan"}
_GUTTER_STYLE = "bold blue"
_MOST_BRANCHES = 6
_PLACE_ROOM = 20
"""Beside a long path, so that its line number is never cut off."""
_LABELS = re.compile(r"\s*(?:[\w.$@]+:(?!:)\s*)*")
_COMMENT = re.compile(r"\s+(#(?![-\d])|//|/\*|;\s)")
_MORE_THAN_AN_INSTRUCTION = re.compile(r";|=|\)\s*\{|^int\s+\w+\s*\(")


def finding_lines(finding: Finding, path: str, function: str, terminal: Terminal) -> list[str]:
    """`function` is its name as people read it."""
    steps, omitted = _shortened(finding.steps)
    margin = " " * max((len(_gutter(step)) for step in steps), default=1)
    style = SEVERITY_STYLES[finding.severity]
    bar = terminal.paint(f"{margin} |", _GUTTER_STYLE)
    place = place_of(finding.file or path, finding.line, path, finding.address)
    # Debug information leads away from the binary that was checked, and several may share a source.
    binary = f", in {printable(path)}" if finding.line and finding.file not in (None, path) else ""
    lines = [
        *headline(f"{finding.severity}[{finding.rule}]", style, finding.message, terminal),
        f"{margin}{terminal.paint('-->', _GUTTER_STYLE)} {place} in {function}{binary}",
    ]
    if steps:
        lines += [bar, *_excerpt(steps, finding.file or path, margin, style, terminal), bar]
    if omitted:
        lines += _footnote("note", f"{omitted} more branches on this path are not shown", margin, terminal)
    if finding.remedy:
        lines += _footnote("help", finding.remedy, margin, terminal)
    return lines


def headline(title: str, style: str, claim: str, terminal: Terminal) -> list[str]:
    first, *rest = terminal.wrap(printable(claim), f"{title}: ", "    ")
    return [
        terminal.paint(title, style) + terminal.paint(first.removeprefix(title), "bold"),
        *(terminal.paint(line, "bold") for line in rest),
    ]


def place_of(file: str, line: int | None, path: str, address: int) -> str:
    """A line of `file` as editors take it, else an address in `path`."""
    return printable(f"{file}:{line}" if line else f"{path}:{address:#x}")


def expanded_from(link: ExpandedLine) -> str:
    code = " ".join((link.source or "").split())
    return printable(f"from {link.file}:{link.line}" + (f": {code}" if code else ""))


def _footnote(kind: str, text: str, margin: str, terminal: Terminal) -> list[str]:
    lead = f"{margin} = {kind}:"
    first, *rest = terminal.wrap(printable(text), f"{lead} ")
    painted = f"{margin} {terminal.paint('=', _GUTTER_STYLE)} {terminal.paint(f'{kind}:', 'bold')}"
    return [painted + first.removeprefix(lead), *rest]


def _shortened(steps: Sequence[Step]) -> tuple[list[Step], int]:
    """The steps without the middle of a long run of branches, and how many were left out."""
    branches = [index for index, step in enumerate(steps) if step.role == "branch"]
    dropped = set(branches[_MOST_BRANCHES // 2 : -_MOST_BRANCHES // 2])
    if len(dropped) < 2:
        return list(steps), 0
    return [step for index, step in enumerate(steps) if index not in dropped], len(dropped)


def _has_source(step: Step) -> bool:
    return bool(step.line and step.source and step.source.strip())


def _gutter(step: Step) -> str:
    return str(step.line) if _has_source(step) else f"{step.address:#x}"


def _excerpt(steps: Sequence[Step], file: str, margin: str, style: str, terminal: Terminal) -> Iterator[str]:
    rows = [list(same) for _, same in groupby(steps, lambda step: (step.file, _gutter(step)))]
    written = "\n".join(printable(row[0].source or "") for row in rows if _has_source(row[0]))
    sources = iter(textwrap.dedent(written).split("\n"))
    room = terminal.width - len(margin) - 3
    previous_line = None
    for row in rows:
        step = row[0]
        line = step.line if _has_source(step) else None
        if line and step.file and step.file != file:
            file = step.file
            yield f"{margin}{terminal.paint(':::', _GUTTER_STYLE)} {printable(file)}:{line}"
        elif line and previous_line and line != previous_line + 1:
            yield terminal.paint("...", _GUTTER_STYLE)
        previous_line = line
        text = _fitted(next(sources) if line else printable(step.instruction), room)
        yield f"{terminal.paint(f'{_gutter(step):>{len(margin)}} |', _GUTTER_STYLE)} {text}"
        for each in row:
            mark, color = ("^", style) if each.role == "cause" else ("-", _GUTTER_STYLE)
            for marks in _marks(text, mark, _label(each), terminal._replace(width=room)):
                yield f"{terminal.paint(f'{margin} |', _GUTTER_STYLE)} {terminal.paint(marks, color)}"
            # Of the other steps it is enough to know where the input's own macros have them.
            own = [link for link in each.expansion if link.file == each.file]
            for link in each.expansion if each.role == "cause" else own[-1:]:
                shown = _fitted(expanded_from(link), max(room - 2, cells(link.file) + _PLACE_ROOM))
                yield f"{terminal.paint(f'{margin} |', _GUTTER_STYLE)}   {shown}"


def _fitted(text: str, room: int) -> str:
    text = text.rstrip()
    if cells(text) > room:
        text = re.sub(r"\s{2,}", " ", text)
    if cells(text) <= room:
        return text
    text = text[:room]
    while cells(text) > room - 3:
        text = text[:-1]
    return f"{text}..."


def _statement(text: str) -> tuple[int, int]:
    """Where the code is in a line: after its labels and before its comment."""
    labels = _LABELS.match(text)
    start = labels.end() if labels and labels.end() < len(text) else len(text) - len(text.lstrip())
    for comment in _COMMENT.finditer(text, start):
        if not (comment[1].startswith(";") and _starts_with_mnemonic(text[comment.end() :])):
            return start, comment.start()
    return start, len(text)


def _starts_with_mnemonic(code: str) -> bool:
    from callframe.toolchain.cpus import all_dialects

    words = code.lower().replace(",", " ").split()
    # The first dialect is asked last, since it must import its decoder to answer.
    return bool(words) and any(each.is_mnemonic(words[0]) for each in reversed(all_dialects().values()))


def _label(step: Step) -> str:
    """The step's label, and its instruction where the line (C, a macro, several statements) hides that."""
    label = printable(step.label)
    if not _has_source(step):
        return label
    source = step.source or ""
    code = source[slice(*_statement(source))]
    # A pseudo-instruction such as `call` says more than the instructions that it stands for.
    if not step.expansion and _starts_with_mnemonic(code) and not _MORE_THAN_AN_INSTRUCTION.search(code):
        return label
    return f"{label} ({' '.join(printable(step.instruction).split())})".lstrip()


def _marks(text: str, mark: str, label: str, terminal: Terminal) -> list[str]:
    """An underline for the code in `text`, with the label beside it if that fits, else beneath."""
    start, end = _statement(text)
    indent = " " * cells(text[:start])
    underline = indent + mark * max(cells(text[start:end]), 1)
    if len(underline) + 1 + cells(label) <= terminal.width:
        return [f"{underline} {label}".rstrip()]
    return [underline, *terminal.wrap(label, indent[: terminal.width // 4])]
