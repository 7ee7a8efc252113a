"""The text of `callframe depth`: entries, the worst path, what is unknown, the largest frames, verdicts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeVar

from callframe.report.depth.pointers import settled_calls
from callframe.report.depth.stacks import HEADINGS, knows_stacks, stack_remarks, stack_row
from callframe.report.depth.words import (
    RESERVED,
    amount,
    cycle_cost,
    cycle_text,
    failures,
    handler_remarks,
    headline,
    interrupt_remark,
    located,
    own_steps,
    some_names,
    step_remarks,
)
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import Terminal, cells, printable
from callframe.stack_use.model import Change, DepthChanges, DepthReport, EntryDepth, PathStep
from callframe.wording import counted

_MOST_ENTRIES, _MOST_PATHS, _MOST_STEPS, _MOST_ITEMS, _MOST_FRAMES = 20, 3, 40, 8, 5
_MOST_ASSUMPTIONS, _MOST_STACKS = 5, 64
_WIDEST_NAME = 44
_BAR = 12
_STYLES = {"at-most": "green", "at-least": "yellow", "unbounded": "red"}
_T = TypeVar("_T")
_Row = Sequence[str]


def depth_text(report: DepthReport, terminal: Terminal, *, verbose: bool = False) -> str:
    text = _Text(report, terminal, verbose)
    sections = [
        text.stacks() if knows_stacks(report) else text.entries(),
        *map(text.worst_path, text.detailed),
        text.handlers(),
        text.recursions(),
        text.unknowns(),
        text.indirect_calls(),
        text.largest_frames(),
        text.assumptions(),
        text.changes(report.comparison) if report.comparison else (),
        text.verdicts(),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))


class _Text:
    def __init__(self, report: DepthReport, terminal: Terminal, verbose: bool) -> None:
        self._report = report
        self._terminal = terminal
        self._verbose = verbose
        # What fails must not drop off the end of a long list.
        self._entries = list(report.entries)
        if len(self._entries) > _MOST_PATHS:
            self._entries.sort(key=lambda entry: (entry.verdict in (None, "fits"), -entry.bytes))
        if knows_stacks(report):
            margins = {each.need.name: place for place, each in enumerate(report.stacks)}
            self._entries.sort(key=lambda entry: (entry.verdict in (None, "fits"), margins[entry.name]))
        self.detailed = self._entries if verbose or len(self._entries) <= _MOST_PATHS else self._entries[:1]
        if verbose:
            self.detailed = [*self.detailed, *(e.need for e in report.stacks if e.need not in report.entries)]

    def _some(self, items: Sequence[_T], most: int) -> tuple[Sequence[_T], list[str]]:
        """The items to show, and the line about the rest."""
        if self._verbose or len(items) <= most + 1:
            return items, []
        return items[:most], [self._terminal.paint(f"  and {len(items) - most:,} more; -v lists all", "dim")]

    def _title(self, title: str) -> str:
        return self._terminal.paint(title, "bold")

    def _prose(self, text: str) -> list[str]:
        return self._terminal.wrap(printable(text), "  ", "    ")

    def _table(self, rows: Sequence[_Row], alignments: str, *, headed: bool = True) -> Iterator[str]:
        """A name too long for its column pushes only its own row. Empty columns are left out."""
        columns = [index for index in range(len(alignments)) if any(row[index] for row in rows[headed:])]
        widths = [
            min(max(cells(row[index]) for row in rows), _WIDEST_NAME) for index in range(len(alignments))
        ]
        for number, row in enumerate(rows):
            parts = []
            for index in columns:
                gap = " " * (widths[index] - cells(row[index]))
                cell = self._terminal.paint(
                    row[index], "dim" if headed and not number else _STYLES.get(row[index], "")
                )
                parts.append(gap + cell if alignments[index] == ">" else cell + gap)
            yield ("  " + "  ".join(parts)).rstrip()

    def entries(self) -> Iterator[str]:
        if len(self._entries) > 1:
            shown, rest = self._some(self._entries, _MOST_ENTRIES)
            yield self._title(f"{len(self._entries):,} entries")
            yield from self._table(
                [("entry", "bound", "bytes", "limit", ""), *map(_entry_row, shown)], "<<>><"
            )
            yield from rest

    def stacks(self) -> Iterator[str]:
        shown, rest = self._some(self._report.stacks, _MOST_STACKS)
        yield self._title(counted(len(self._report.stacks), "stack"))
        yield from self._table([HEADINGS, *map(stack_row, shown)], "<><>><<")
        yield from rest
        for remark in stack_remarks(self._report):
            yield from self._hint(printable(remark))

    def worst_path(self, entry: EntryDepth) -> Iterator[str]:
        claim = self._terminal.paint(headline(entry), _STYLES[entry.bound])
        yield f"{self._title(readable_name(entry.name))} {claim}"
        parts = [*self._parts(own_steps(entry))]
        parts[:0] = [(entry.reserved, "(reserved)", RESERVED)] if entry.reserved else []
        for each in entry.interrupts:
            parts.append((each.context * each.nesting, "(interrupt)", interrupt_remark(each)))
            parts += self._parts(each.steps, each.nesting)
        rows, total = [("bytes", "total", "", "function", "")], 0
        for size, name, remark in parts:
            total += size
            bar = ("█" if self._terminal.unicode else "#") * round(_BAR * size / max(entry.bytes, 1))
            rows.append((f"{size:,}", f"{total:,}", bar if self._terminal.width >= 72 else "", name, remark))
        yield from self._table(rows, ">><<<")

    def _parts(self, steps: Sequence[PathStep], nesting: int = 1) -> Iterator[tuple[int, str, str]]:
        half = _MOST_STEPS // 2
        if len(steps) > _MOST_STEPS + 1 and not self._verbose:
            middle = steps[half:-half]
            yield from self._parts(steps[:half], nesting)
            yield nesting * sum(step.bytes * step.times for step in middle), f"({len(middle):,} more)", ""
            steps = steps[-half:]
        for step in steps:
            size = step.bytes * step.times * nesting
            yield size, readable_name(step.name), step_remarks(self._report, step, nesting)

    def handlers(self) -> Iterator[str]:
        shown, rest = self._some(self._report.handlers, _MOST_ITEMS)
        if shown:
            rows = [
                (readable_name(each.name), each.bound, f"{each.bytes:,}", handler_remarks(each))
                for each in shown
            ]
            yield self._title("Interrupt handlers")
            yield from self._table(rows, "<<><", headed=False)
            yield from rest
            if self._report.unlisted_handlers:
                yield from self._hint(
                    "[interrupts] in a facts file can say which nest, or that one is no handler"
                )

    def recursions(self) -> Iterator[str]:
        # Each cycle is shown for the entry that leaves it the least room.
        pairs = [(each, entry.name) for entry in self._entries for each in entry.recursions]
        pairs.sort(key=lambda pair: -(1 << 64 if pair[0].stack is None else pair[0].levels_that_fit or 0))
        tightest = {frozenset(each.cycle): (each, name) for each, name in pairs}
        found = [tightest.get(frozenset(each.cycle), (each, "")) for each in self._report.recursions]
        shown, rest = self._some(found, _MOST_ITEMS)
        if shown:
            yield self._title("Recursion")
            for each, name in shown:
                ring = cycle_text(each, most=len(each.cycle) if self._verbose else _MOST_ITEMS)
                named = each.stack is not None and len(self._entries) > 1
                yield from self._prose(
                    f"{ring}: {cycle_cost(each)}" + f" under {readable_name(name)}" * named
                )
            yield from rest
            hint = "--stack-size says how many levels fit; " * any(each.stack is None for each, _ in shown)
            yield from self._hint(f"{hint}a limit under [recursion] in a facts file gives a bound")

    def _hint(self, text: str) -> Iterator[str]:
        return (self._terminal.paint(line, "dim") for line in self._terminal.wrap(text, "  "))

    def unknowns(self) -> Iterator[str]:
        report = self._report
        shown, rest = self._some(report.unknowns, _MOST_ITEMS)
        if shown:
            yield self._title("Not known")
            for each in shown:
                yield from self._prose(located(each))
            yield from rest
            if report.address_taken and any(each.kind == "indirect-call" for each in report.unknowns):
                most = len(report.address_taken) if self._verbose else _MOST_ITEMS
                yield from self._prose(
                    f"candidates, whose addresses are taken: {some_names(report.address_taken, most)}"
                )
            yield from self._hint("--starter prints a facts file in which to state these")

    def indirect_calls(self) -> Iterator[str]:
        shown, rest = self._some(settled_calls(self._report, verbose=self._verbose), _MOST_FRAMES)
        if shown:
            yield self._title("Indirect calls")
            yield from (line for each in shown for line in self._prose(each))
            yield from rest

    def largest_frames(self) -> Iterator[str]:
        functions = [each for each in self._report.functions if each.frame and each.path and not each.stated]
        if len(functions) > 1:
            functions = list({(each.path, each.address, each.name): each for each in functions}.values())
            functions.sort(key=lambda each: (-each.frame, each.name))
            rows = [(f"{each.frame:,}", readable_name(each.name)) for each in functions]
            yield self._title("Largest frames")
            yield from self._table(rows if self._verbose else rows[:_MOST_FRAMES], "><", headed=False)

    def assumptions(self) -> Iterator[str]:
        shown, rest = self._some(self._report.assumptions, _MOST_ASSUMPTIONS)
        if shown:
            yield self._title("Assumed")
            yield from (line for each in shown for line in self._prose(each))
            yield from rest

    def changes(self, comparison: DepthChanges) -> Iterator[str]:
        yield self._title(f"Since {printable(comparison.old)}")
        if not comparison.entries and not comparison.frames:
            yield "  no entry and no frame has changed"
        for heading, changes in (("entry", comparison.entries), ("frame", comparison.frames)):
            shown, rest = self._some(changes, _MOST_ENTRIES)
            if shown:
                yield from self._table([(heading, "change", "was", "is"), *map(_change_row, shown)], "<>>>")
                yield from rest

    def verdicts(self) -> Iterator[str]:
        paint, limited = self._terminal.paint, [each for each in self._entries if each.budget is not None]
        for message in failures(self._report, None if self._verbose else _MOST_ITEMS):
            first, *rest = self._terminal.wrap(printable(message), "failed: ")
            yield from (paint("failed:", "bold red") + first.removeprefix("failed:"), *rest)
        if limited and self._report.passed:
            spare, name = min(((each.budget or 0) - each.bytes, each.name) for each in limited)
            tightest = f"{readable_name(name)} has {counted(spare, 'byte')} to spare"
            yield f"{paint('ok:', 'bold green')} {'every limit is kept; ' * (len(limited) > 1)}{tightest}"


def _entry_row(entry: EntryDepth) -> _Row:
    limit = "" if entry.budget is None else f"{entry.budget:,}"
    return (
        readable_name(entry.name),
        entry.bound,
        f"{entry.bytes:,}",
        limit,
        (entry.verdict or "").replace("-", " "),
    )


def _change_row(change: Change) -> _Row:
    old = "-" if change.old is None else amount(change.old, change.old_bound)
    new = "-" if change.new is None else amount(change.new, change.new_bound)
    return readable_name(change.name), f"{change.growth:+,}", old, new
