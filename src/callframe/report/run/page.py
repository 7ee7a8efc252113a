"""A run as one offline page that plays it."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace

from callframe.machine.model import Run
from callframe.report.html.page import render_page
from callframe.report.run.text import console_text, ending_text, opening_text, run_text, summary
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import Terminal, printable

_REPORT_WIDTH = 96


def run_page(run: Run, reword: Callable[[str], str] = str) -> str:
    """`reword` adapts advice that names an option, for a reader who is not at the command line."""
    given, run = run, replace(run, message=reword(run.message), notes=tuple(map(reword, run.notes)))
    recording = run.recording
    assert recording is not None
    report = replace(run, trace=(), backtrace=() if run.passed else run.backtrace)
    failure = "" if run.passed else _failure(run)
    histories = {
        key: (moments, [console_text(text) if key == "output" else printable(text) for text in texts])
        for key, (moments, texts) in recording.histories.items()
    }
    data = {
        "top": recording.top,
        "stackSize": run.stack_size,
        "stackPointer": recording.stack_pointer,
        "framePointer": recording.frame_pointer,
        "registers": recording.registers,
        "preserved": recording.preserved,
        "code": [
            [each.address, printable(each.text), printable(each.function), *each[3:]]
            for each in recording.code
        ],
        "sources": [[path, [printable(line) for line in lines]] for path, lines in recording.sources.items()],
        "compiled": recording.compiled,
        "calls": [call._replace(title=printable(call.title)) for call in recording.calls],
        "layouts": recording.layouts,
        "moments": list(zip(*recording.moments, strict=True)),
        "histories": histories,
        "start": recording.start,
        "opening": reword(opening_text(run)),
        "ending": failure if failure and recording.complete else reword(ending_text(given)),
        "failed": not run.passed and recording.complete,
        "failure": failure,
        "guard": recording.guard,
        "overflow": run.overflow and run.overflow.address,
        "codeLines": list(recording.code_lines.items()),
    }
    return render_page(
        "run.html",
        title=printable(f"run {run.call}"),
        data=data,
        styles=["run.css"],
        scripts=["run_recording.js", "run_plot.js", "run_stack.js", "run.js"],
        origin=printable(run.path),
        summary=summary(run),
        outcome=run.outcome,
        passed=run.passed,
        report=run_text(report, Terminal(_REPORT_WIDTH), with_output=False).strip("\n"),
        notes=[printable(note) for note in run.notes],
        has_report=bool(run.findings) or not run.passed or not recording.complete,
    )


def _failure(run: Run) -> str:
    """What failed, and where."""
    assert run.place is not None
    label = run.findings[-1].rule if run.outcome == "violation" else run.outcome
    file, line = os.path.basename(run.place.file or ""), run.place.line
    place = f"{file}:{line}" if line else f"{run.place.address:#x}"
    return printable(f"{label} in {readable_name(run.stopped_in or '')}, at {place}: {run.message}")
