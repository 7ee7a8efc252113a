"""The one page in which the results of `show`, `check` and `depth` are explored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from callframe.abi import find_abi
from callframe.arch import architecture
from callframe.frame.model import FileFrames, Frame
from callframe.report.frame.rows import KIND_NAMES
from callframe.report.frame.words import size_phrase
from callframe.report.html.frames import Texts, frame_data, line_numbers
from callframe.report.html.page import render_page
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import printable

_SCRIPTS = ("keys", "functions", "frame", "listing", "findings", "icicle", "main", "state")


class ReportPage:
    """Collects functions. `files` has the frames and listings that go with them."""

    def __init__(self, files: Sequence[FileFrames]) -> None:
        self._files = files
        self._texts = Texts()
        self._functions: list[dict[str, Any]] = []
        self._frames: dict[tuple[str | None, int | None], list[tuple[str, Frame]]] = defaultdict(list)
        for file in files:
            for frame in file.functions:
                self._frames[file.path, frame.address].append((file.abi, frame))

    def frame_at(
        self, path: str | None, address: int | None, name: str, abi: str | None = None
    ) -> Frame | None:
        """The sections of an object each start at 0, so the name decides between them."""
        found = [frame for own, frame in self._frames.get((path, address), []) if abi in (None, own)]
        return next((frame for frame in found if frame.name == name), found[0] if len(found) == 1 else None)

    def add(self, name: str, origin: str, address: int | None, frame: Frame | None, **more: object) -> None:
        function = {
            "name": readable_name(name),
            "symbol": printable(name),
            "origin": self._texts.number(origin),
            # As text, because a kernel's addresses are too large for a number in JavaScript.
            "address": None if address is None else f"{address:x}",
            "size": None if frame is None else frame.frame_size,
            "dynamic": frame is not None and frame.dynamic,
            "sizeText": self._texts.number(size_phrase(frame) if frame else ""),
            "frame": frame and frame_data(frame, self._texts),
        }
        if aliases := [each for each in (frame.aliases if frame else ()) if each != name]:
            function["aliases"] = list(
                dict.fromkeys([*map(readable_name, aliases), *map(printable, aliases)])
            )
        if frame and frame.reason:
            function["reasons"] = [
                [printable(frame.reason), line_numbers(frame).get(frame.undecided_at or 0, -1)]
            ]
        self._functions.append(function | more)

    def render(
        self,
        command: str,
        paths: Iterable[str],
        summary: Sequence[str],
        notes: Iterable[str],
        depth: object = None,
        *,
        remarks: Iterable[str] = (),
        whole_text: str = "",
        stacks: Sequence[tuple[int, object, float | None]] = (),
        stack_remarks: Sequence[str] = (),
    ) -> str:
        """`notes` are folded away, and `remarks` always in view. `whole_text` is the report as printed.

        `stacks` are the rows of the table of stacks, each with its place in `depth` and how full it is.
        """
        first, *others = list(dict.fromkeys(paths)) or [""]
        syntaxes = (file.syntax for file in self._files if architecture(find_abi(file.abi).cpu).syntaxes)
        page = render_page(
            "report.html",
            title=printable(f"{command} {first}") + (f" and {len(others):,} more" if others else ""),
            data={
                "command": command,
                "syntax": next(syntaxes, None),
                "functions": self._functions,
                "depth": depth,
                "texts": self._texts.table(),
            },
            styles=["report.css"],
            scripts=[f"report_{name}.js" for name in _SCRIPTS],
            summary=[printable(sentence) for sentence in summary],
            notes=[printable(note) for note in dict.fromkeys(notes)],
            remarks=[printable(remark) for remark in dict.fromkeys(remarks)],
            whole_text=whole_text,
            stacks=stacks,
            stack_remarks=stack_remarks,
            kinds=KIND_NAMES,
        )
        return page.encode("ascii", "xmlcharrefreplace").decode()
