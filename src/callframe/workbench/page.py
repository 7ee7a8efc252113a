"""The workbench's page, and the pane within it that draws a frame."""

from __future__ import annotations

import os

from callframe.abi import ABIS
from callframe.arch import simulators
from callframe.report.frame.rows import KIND_NAMES
from callframe.report.html.page import render_page
from callframe.report.shared.terminal import printable
from callframe.workbench.draft import LANGUAGES, LEVELS
from callframe.workbench.examples import examples

_SCRIPTS = ("history", "editor", "indent", "store", "server", "problems", "frames", "player", "svg", "follow")


def workbench_page(path: str | None) -> str:
    name = printable(os.path.basename(path or ""))
    return render_page(
        "workbench.html",
        title=name or "workbench",
        data={
            "path": printable(path or ""),
            "name": name,
            "examples": [each._asdict() for each in examples()],
        },
        styles=["workbench.css"],
        scripts=[f"workbench_{each}.js" for each in (*_SCRIPTS, "main")],
        abis=ABIS,
        languages=LANGUAGES,
        levels=LEVELS,
        simulators=simulators(),
        examples=examples(),
    )


def pane_page() -> str:
    """The report's views find their parts by id, so each ABI has a document of its own."""
    return render_page(
        "workbench_pane.html",
        title="frame",
        data={"texts": []},
        styles=["report.css", "workbench_pane.css"],
        scripts=["report_keys.js", "report_frame.js", "report_listing.js", "workbench_pane.js"],
        kinds=KIND_NAMES,
    )
