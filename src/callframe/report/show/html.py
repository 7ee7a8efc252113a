"""The page of `show`."""

from __future__ import annotations

from collections.abc import Sequence

from callframe.frame.model import FileFrames
from callframe.report.html.report import ReportPage
from callframe.report.show.text import build_label
from callframe.wording import counted


def show_html(files: Sequence[FileFrames]) -> str:
    page = ReportPage(files)
    for file in files:
        for frame in file.functions:
            page.add(frame.name, f"{build_label(file, frame)}, {file.path}", frame.address, frame)
    count = counted(sum(len(file.functions) for file in files), "frame")
    notes = (note for file in files for note in file.notes)
    return page.render("show", (file.path for file in files), [f"{count}."], notes)
