"""What the page can ask about a draft: its findings and frames, a figure, or a run."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from callframe.analysis import Analysis
from callframe.api.check_report import CheckReport
from callframe.api.judging import check_alone
from callframe.api.options import Setup, prepare
from callframe.api.outcomes import CheckRequest
from callframe.api.run import run as run_program
from callframe.errors import CallframeError
from callframe.frame.model import FileFrames, Frame
from callframe.frame.names import undecorated
from callframe.frame.recover import Recovery
from callframe.inputs import Input, program_from_text
from callframe.load.program import Program
from callframe.project.selection import RuleChoice, choose_rules
from callframe.report.check.summary import closing_count
from callframe.report.frame.listing import depth_text
from callframe.report.frame.words import size_phrase
from callframe.report.html.frames import Texts, frame_data
from callframe.report.run.page import run_page
from callframe.report.shared.names import readable_name
from callframe.report.show.svg import show_svg
from callframe.rules.engine.catalog import RULES
from callframe.toolchain.companions import Companions
from callframe.workbench.draft import Draft
from callframe.workbench.limits import RUN_OUTPUT, RUN_STEPS
from callframe.workbench.place import Place
from callframe.workbench.problems import for_page, function_problems, with_controls


class _Built(NamedTuple):
    """One build, which serves both the check and the frames."""

    program: Program
    setup: Setup
    name: str

    def check(self) -> CheckReport:
        stored = self.setup.configuration
        on_by_default = {name: rule.default for name, rule in RULES.items()}
        rules = choose_rules(on_by_default, RuleChoice(stored.select, stored.ignore, stored.path))
        request = CheckRequest(self.setup, rules, (), None, True)
        given = Input(self.name, 0, self.setup.build, opened=self.program)
        (checked,) = check_alone(given, request, 1, None)
        if isinstance(checked, CallframeError):
            raise checked
        return CheckReport(
            files=(checked.report,),
            rules=rules,
            rules_left_out=tuple(name for name, on in on_by_default.items() if on and name not in rules),
            strict=False,
            suppressed=tuple(checked.suppressed),
            sources=(self.name,),
        )

    def frames(self, *, listing: bool) -> FileFrames:
        program = self.program
        recovery = Recovery(program, Analysis(program, self.setup.settings(program)))
        frames = recovery.survey(listing=listing, jobs=1)
        return FileFrames(self.name, program.abi.name, frames, program.notes, recovery.syntax)

    def source_name(self, frame: Frame) -> str:
        """The same under every ABI."""
        return readable_name(undecorated(frame.name, self.program.abi))


def _build(draft: Draft, place: Place) -> _Built:
    setup, name = prepare(place.options(draft)), place.name(draft)
    alone = replace(setup.build, companions=Companions(()))  # No other file defines a mistyped label.
    return _Built(program_from_text(draft.text, alone, name), setup, name)


def check(draft: Draft, place: Place) -> dict[str, Any]:
    built = _build(draft, place)
    report, file, texts = built.check(), built.frames(listing=True), Texts()
    verdicts = {(each.name, each.address): each.verdict for each in report.functions}
    functions = [
        {
            "name": built.source_name(frame),
            "address": f"{frame.address:x}",
            "verdict": verdicts.get((frame.name, frame.address), ""),
            "about": for_page(frame.reason or size_phrase(frame)),
            # For each instruction, its line in the editor, or 0.
            "sourceLines": [(each.file == built.name and each.line) or 0 for each in frame.listing],
            "depths": [depth_text(each) for each in frame.listing],
            "frame": frame_data(frame, texts),
        }
        for frame in file.functions
    ]
    undecided = [function for _, function in report.undecided()]
    problems = [
        problem
        for function in report.functions
        for problem in function_problems(function, built.name, undecided=function in undecided)
    ]
    count, *qualifications = closing_count(report)
    assumed = [
        f"assumed in {readable_name(each.name)}: {assumption}"
        for each in report.functions
        for assumption in each.assumptions
    ]
    return {
        "abi": file.abi,
        "title": built.program.abi.title,
        "compiled": place.language(draft) == "c",
        "syntax": file.syntax,
        "functions": functions,
        "texts": texts.table(),
        "problems": problems,
        "summary": count if report.functions else "No function was found, so nothing was checked.",
        "notes": [for_page(note) for note in (*report.files[0].notes, *assumed, *qualifications)],
    }


def figure(draft: Draft, place: Place) -> dict[str, Any]:
    """As `show --format svg` draws one function."""
    files = []
    for each in draft.per_abi():
        built = _build(each, place)
        file = built.frames(listing=draft.figure == "listing")
        if own := tuple(frame for frame in file.functions if built.source_name(frame) == draft.function):
            files.append(replace(file, functions=own))
    if not files:
        raise CallframeError(f"no function is named '{draft.function}'")
    return {"svg": show_svg(files)}


def run(draft: Draft, place: Place) -> dict[str, Any]:
    name, options = place.name(draft), place.options(draft)
    if not place.file:
        # In the worker's own folder, so that the player has a name to show.
        Path(name).write_text(draft.text, encoding="utf-8")
    saved = name != "-" and place.holds(draft)
    if not saved and name.endswith((".S", ".sx")) and options["language"] == "assembly":
        options["flags"] = ["-x", "assembler-with-cpp"]  # A text has no name to say so.
    result = run_program(
        [name] if saved else [],
        draft.call.strip() or None,
        text=None if saved else draft.text,
        stdin=draft.stdin,
        max_steps=RUN_STEPS,
        max_output=RUN_OUTPUT,
        record=True,
        **options,
    )
    return {"page": run_page(result, with_controls)}
