"""Holds `callframe depth` against the stack that real runs use.

Run it from the repository's root: python -m benchmarks.depth_painted [--only TEXT] [--keep FOLDER]
Each program is read as it was linked, stripped, and as its objects. A bound under the run goes to stderr,
and so does one for which a call of the run goes to a function that the report does not list for it.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from hashlib import sha256
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import depth_runs
from benchmarks.depth_cases import cases
from benchmarks.depth_programs import WAYS_IN
from benchmarks.depth_runs import Case, build, run, symbols
from benchmarks.depth_targets import missed_targets
from benchmarks.markdown import print_table
from benchmarks.packages import CACHE
from callframe import depth

TOLERANCE = 16
TARGETS = depth_runs.TARGETS
FORMS = ("linked", "stripped", "objects")


class Outcome(NamedTuple):
    bound: str
    bytes: int
    measured: int
    targets: int = 0
    """Pairs of a settled indirect call and a function that it really calls."""
    missed: tuple[str, ...] = ()

    @property
    def under(self) -> bool:
        return self.bound == "at-most" and (self.bytes < self.measured or bool(self.missed))


class Trial(NamedTuple):
    """One program in one form."""

    case: Case
    form: str
    outcome: Outcome
    detail: str


def title(case: Case) -> str:
    return " ".join([case.abi, "clang" if case.clang else "gcc", *case.flags, *case.linking, case.name])


def _prepare(case: Case, folder: Path) -> None:
    program = build(case, folder)
    subprocess.run([case.tool("strip"), "-o", folder / "stripped", program], check=True)
    if case.facts is not None:
        (folder / "facts.toml").write_text(case.facts)
    (folder / "measured").write_text(f"{run(case, program)}\n")


def _prepared(case: Case) -> Path:
    """Its folder in the cache."""
    recipe = repr((case, WAYS_IN)).encode() + Path(depth_runs.__file__).read_bytes()
    folder = CACHE / "painted" / sha256(recipe).hexdigest()[:12]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            (made := Path(scratch, "made")).mkdir()
            _prepare(case, made)
            if not folder.exists():
                made.rename(folder)
    return folder


def _forms(case: Case) -> Iterator[str]:
    """Facts need names. Objects hold no code under LTO, and leave out the libraries."""
    yield "linked"
    if case.facts is None:
        yield "stripped"
    if "-flto" not in case.flags and case.start == "entry" and case.libraries is None:
        yield "objects"


def _question(case: Case, folder: Path, form: str) -> tuple[list[Path], str]:
    """The files, and the entry."""
    entry = "entry" if case.start == "entry" else "_start"
    if form == "stripped":
        return [folder / "stripped"], hex(symbols(case, folder / "program")[entry])
    return [folder / name for name in (case.objects if form == "objects" else ["program"])], entry


def _judge(case: Case, folder: Path, form: str) -> Outcome:
    facts = None if case.facts is None else folder / "facts.toml"
    report = depth(*_question(case, folder, form), facts=facts)
    (entry,) = report.entries
    is_bare = form == "linked" and case.start == "entry" and case.libraries is None and not case.linking
    is_traced = is_bare and entry.bound == "at-most" and not case.name.startswith("call graph")
    targets, missed = missed_targets(folder / "program", "entry", report) if is_traced else (0, [])
    return Outcome(entry.bound, entry.bytes, int((folder / "measured").read_text()), targets, tuple(missed))


def measure(case: Case, folder: Path) -> Outcome:
    """Builds it in `folder`, runs it, and bounds the linked file."""
    _prepare(case, folder)
    return _judge(case, folder, "linked")


def _trials(case: Case, options: argparse.Namespace) -> list[Trial]:
    folder, trials = _prepared(case), []
    for form in (each for each in _forms(case) if options.form in each):
        outcome, shown = _judge(case, folder, form), folder
        if outcome.under and options.keep:
            shown = shutil.copytree(folder, options.keep / folder.name, dirs_exist_ok=True)
        paths, entry = _question(case, shown, form)
        facts = [] if case.facts is None else ["--facts", shown / "facts.toml"]
        command = shlex.join(map(str, ["callframe", "depth", *paths, "--entry", entry, *facts]))
        figures = f"{outcome.bound} {outcome.bytes}, and a run uses {outcome.measured}"
        figures += "".join(f"; {each}" for each in outcome.missed)
        trials.append(Trial(case, form, outcome, f"{title(case)}, {form}: {figures}\n    {command}"))
    return trials


def _print_groups(heading: str, trials: list[Trial], key: Callable[[Trial], str]) -> None:
    groups = defaultdict[str, list[Trial]](list)
    for trial in trials:
        groups[key(trial)].append(trial)

    def row(name: str, members: list[Trial]) -> list[object]:
        bounded = [each.outcome for each in members if each.outcome.bound == "at-most"]
        excesses = [each.bytes - each.measured for each in bounded if not each.under]
        close = sum(each <= TOLERANCE for each in excesses)
        spread = (median_low(excesses), max(excesses)) if excesses else ("-", "-")
        counts = len({each.case for each in members}), len(members), len(bounded)
        return [name, *counts, len(bounded) - len(excesses), close, *spread]

    counts = ("Programs", "Trials", "`at-most`", "Under the run", f"Within {TOLERANCE} bytes")
    rows = (row(*each) for each in (*sorted(groups.items()), ("All", trials)))
    print_table((heading, *counts, "Median excess", "Greatest excess"), rows)


def _compiler(trial: Trial) -> str:
    return ("Clang" if trial.case.clang else "GCC") + ", LTO" * ("-flto" in trial.case.flags)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=2, help="programs for each variant and way of building")
    parser.add_argument(
        "--only", action="append", default=[], metavar="TEXT", help="the cases whose line has every such text"
    )
    parser.add_argument("--form", default="", metavar="TEXT", help=f"part of one of: {', '.join(FORMS)}")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="save the programs whose bound is too low"
    )
    parser.add_argument("--verbose", action="store_true", help="list every trial on stderr")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    options = parser.parse_args()
    chosen = [
        each
        for each in cases(options.seed, options.seeds)
        if all(text in title(each) for text in options.only)
    ]
    trials = list[Trial]()
    with ProcessPoolExecutor(options.jobs) as workers:
        for batch in workers.map(partial(_trials, options=options), chosen):
            trials += batch
            sys.stderr.writelines(
                f"{each.detail}\n" for each in batch if each.outcome.under or options.verbose
            )
    if not trials:
        parser.error("no program matches")
    _print_groups("Family", trials, lambda each: each.case.name.partition(":")[0])
    _print_groups("Compiler", trials, _compiler)
    _print_groups("Target", trials, lambda each: each.case.abi)
    _print_groups("Form", trials, lambda each: each.form)
    _print_groups(
        "Debug information",
        trials,
        lambda each: "-g" if "-g" in each.case.flags and each.form != "stripped" else "None",
    )
    missed = sum(len(each.outcome.missed) for each in trials)
    real = sum(each.outcome.targets for each in trials)
    print(f"Real targets of bounded calls: {real:,}; not in our set: {missed}")
    return int(any(each.outcome.under for each in trials))


if __name__ == "__main__":
    sys.exit(main())
