"""Reads assembly in which the expected findings are marked, and holds a check against the marks.

Lines of the form `# key: value` set the `targets`, the C declarations of a `header`, and the options
`select`, `ignore`, `profile`, `entry-alignment` and `no-return`.

    #! RULE             an error of that rule has its cause or its exposure on this line
    #! RULE warning     likewise, for another severity
    #! undecided        on a function's label: it must be undecided
    #! ok or undecided  right code that may be beyond the analysis
    #! not ok           broken code that may be beyond it; any finding will do

A function with no mark must be ok, with no finding. Each label at the start of a line is exported, unless
it begins with `.L` or `local_` or the file says `# listing: yes`. RISC-V code is written for 64 bits, and
gets `sw` and `lw` in place of `sd` and `ld` on a 32-bit target. In x86 code, `AX`, `BX`, `CX`, `SP`,
`WORD_SIZE` and `ENDBR` take the target's width.
"""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import callframe

_LABEL = re.compile(r"(?!\.L)([A-Za-z_@][\w@.]*):")
_VERDICTS = {
    "undecided": {"undecided"},
    "ok or undecided": {"ok", "undecided"},
    "not ok": {"violation", "undecided"},
}


class Mark(NamedTuple):
    rule: str
    severity: str
    line: int


class Case(NamedTuple):
    path: Path
    target: str
    function: str
    marks: tuple[Mark, ...]
    verdict: str | None
    """The mark on its label."""

    def __str__(self):
        return f"{self.path.stem}-{self.target}-{self.function}"


def _settings(text):
    found = defaultdict(list)
    for key, value in re.findall(r"(?m)^# ([a-z-]+): (.*)", text):
        found[key] += [value] if key == "header" else value.split()
    return found


def cases(path):
    text = path.read_text()
    marks, verdicts, function = {}, {}, None
    for number, line in enumerate(text.splitlines(), 1):
        if label := _LABEL.match(line):
            function = label[1]
            marks[function] = []
        for mark in map(str.strip, line.split("#!")[1:]):
            if mark in _VERDICTS:
                verdicts[function] = mark
            else:
                rule, _, severity = mark.partition(" ")
                marks[function].append(Mark(rule, severity or "error", number))
    return [
        Case(path, target, function, tuple(expected), verdicts.get(function))
        for target in _settings(text)["targets"]
        for function, expected in marks.items()
    ]


def text_for(path, target):
    text = path.read_text()
    if target.startswith("ilp32"):
        text = re.sub(r"\b([ls])d\b", r"\1w", text)
    bits = 64 if target.endswith("64") else 32
    text = re.sub(r"\b([ABC]X|SP)\b", lambda found: "er"[bits == 64] + found[1].lower(), text)
    text = text.replace("WORD_SIZE", str(bits // 8)).replace("ENDBR", f"endbr{bits}")
    if target in ("aapcs64", "apple-arm64", "win-arm64"):
        text = text.replace("#!", "//")
    if not _settings(text)["listing"]:
        names = (label[1] for line in text.splitlines() if (label := _LABEL.match(line)))
        text += "".join(f"\t.globl {name}\n" for name in names if not name.startswith("local_"))
    return text


@cache
def _reports(path, target):
    settings = _settings(path.read_text())
    with TemporaryDirectory() as folder:
        header = Path(folder, "prototypes.h")
        header.write_text("\n".join(settings["header"]))
        report = callframe.check(
            text=text_for(path, target),
            abi=target,
            headers=[header] if settings["header"] else [],
            select=settings["select"],
            ignore=settings["ignore"],
            no_return=settings["no-return"],
            profile=next(iter(settings["profile"]), None),
            entry_alignment=next(map(int, settings["entry-alignment"]), None),
        )
    return {function.name: function for function in report.functions}


def _fits(finding, mark):
    lines = {step.line for step in finding.steps if step.role in ("cause", "exposure")}
    return (finding.rule, finding.severity) == (mark.rule, mark.severity) and mark.line in lines


def disagreements(case):
    """How the check of one function departs from its marks."""
    report = _reports(case.path, case.target).get(case.function)
    if report is None:
        may_be_part_of_its_caller = case.function.startswith("local_") and not case.marks
        return [] if may_be_part_of_its_caller else ["it was not found"]
    broken = any(mark.severity == "error" for mark in case.marks)
    allowed = _VERDICTS.get(case.verdict, {"violation" if broken else "ok"})
    found = [] if report.verdict in allowed else [f"the verdict is {report.verdict} ({report.reason})"]
    unmarked = [] if case.verdict == "not ok" else list(report.findings)
    for mark in case.marks:
        if finding := next((each for each in unmarked if _fits(each, mark)), None):
            unmarked.remove(finding)
        else:
            found.append(f"no {mark.rule} {mark.severity} on line {mark.line}")
    return found + [f"{each.rule} {each.severity} on line {each.line}: {each.message}" for each in unmarked]
