"""Checks mutants of each kind of fault, their twins and their look-alikes, and runs them as well.

Usage: python -m benchmarks.kinds [KIND...] [--seed N] [--keep FOLDER]
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import callframe
from benchmarks.kinds import entries, floats, forms, registers, runs, stack, vectors
from benchmarks.kinds.cases import Case, Version
from benchmarks.kinds.targets import ALL, RV32, RV64, SYSV32, SYSV64, X86, Target
from benchmarks.markdown import print_table

MUTANTS = 48


class Kind(NamedTuple):
    generate: Callable[[Target, Random], Iterator[Case]]
    targets: Sequence[Target]
    rules: str
    """A mutant that breaks none of these was found for another reason."""
    observed: str


KINDS = {
    "float-control": Kind(floats.float_control, ALL, "float-control", "the caller's mode changes"),
    "x87-stack": Kind(floats.x87_stack, X86, "x87-stack", "the tag word or top is wrong"),
    "vector-state": Kind(
        vectors.vector_state,
        ALL,
        "stale-register vzeroupper",
        "wrong output; for vzeroupper only the precondition, upper halves in use",
    ),
    "live-data": Kind(stack.live_data, [SYSV64], "red-zone", "wrong output"),
    "callers-frame": Kind(
        stack.callers_frame, ALL, "callers-frame argument-access", "the caller's locals change"
    ),
    "wide-stores": Kind(stack.wide_stores, ALL, "frame-overrun", "a preserved register changes, or a crash"),
    "partly-set": Kind(registers.partly_set, X86, "stale-register", "wrong output, or a crash"),
    "lost-arguments": Kind(registers.lost_arguments, ALL, "stale-register", "the callee gets junk"),
    "results": Kind(registers.results, ALL, "result-pointer integer-extension", "C gets the wrong value"),
    "variadic": Kind(registers.variadic, [SYSV64], "variadic-call", "glibc prints other numbers"),
    "interrupt-entry": Kind(entries.interrupt_entry, X86, "direction-flag", "the callee finds the flag set"),
    "landing-pads": Kind(
        entries.landing_pads,
        [SYSV64, SYSV32, RV32, RV64],
        "landing-pad",
        "only the precondition: single steps land on no pad",
    ),
    "context-switches": Kind(entries.context_switches, ALL, "context-switch", "a register or mode changes"),
}
COLUMNS = {
    "mutant": "Mutants",
    "mutant checks": "Checks",
    "found": "Found",
    "by rule": "By the kind's rule",
    "undecided": "Undecided",
    "ok": "`ok`",
    "twin": "Twins",
    "alike": "Look-alikes",
    "alarm": "Checks of these: violation",
    "unsure": "Undecided",
    "warned": "Warning",
    "ran": "Mutants run",
    "shown": "Went wrong",
}


def choose(name: str, seed: int) -> dict[Target, list[Version]]:
    """Whole rounds over the kind's ABIs and faults, until there are enough distinct mutants."""
    kind, rng = KINDS[name], Random(f"{name} {seed}")
    chosen: dict[tuple[Target, str], Case] = {}
    while sum(each.has_mutant for each in chosen.values()) < MUTANTS:
        for target in kind.targets:
            chosen |= {(target, each.text + each.declares): each for each in kind.generate(target, rng)}
    versions: dict[Target, list[Version]] = {}
    for number, ((target, _), case) in enumerate(chosen.items()):
        roles = ("mutant", "twin") if case.has_mutant else ("alike",)
        versions.setdefault(target, []).extend(Version(case, role, number) for role in roles)
    return versions


def judge(version: Version, reports: Sequence[callframe.FunctionReport]) -> str:
    """The column in which a check counts, if any."""
    verdicts = {each.verdict for each in reports}
    rules = {finding.rule for each in reports for finding in each.findings}
    # A function that is not reported at all fails no check.
    if version.role != "mutant":
        if "violation" in verdicts:
            return "alarm"
        return "unsure" if "undecided" in verdicts or not reports else "warned" if rules else ""
    if version.case.warning in rules if version.case.warning else "violation" in verdicts:
        return "found"
    return "undecided" if verdicts - {"ok"} else "ok"


def _complain(name: str, t: Target, version: Version, what: str) -> None:
    print(f"{name} {t.name} {version.name} ({version.case.fault}): {what}", file=sys.stderr)


def count_runs(name: str, t: Target, versions: list[Version], folder: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    outcomes = runs.run(t, versions, folder)
    for each in versions:
        outcome = outcomes.get(each.name)
        if outcome and each.role == "mutant":
            twin = outcomes[Version(each.case, "twin", each.number).name]
            counts.update(ran=1, shown=int(twin.sound and outcome != twin))
            if outcome == twin:
                _complain(name, t, each, "runs like its twin")
        elif outcome and not outcome.sound:
            counts["unsound"] += 1
            _complain(name, t, each, f"should be right, but goes wrong in a run ({outcome.broken})")
    return counts


def count_checks(
    name: str, t: Target, versions: list[Version], folder: Path, keep: Path | None
) -> Counter[str]:
    counts = Counter(each.role for each in versions)
    stem = folder / "cases"
    headers = forms.write_source(t, versions, stem)
    for form, path in forms.build(t, versions, stem):
        try:
            reports, refusals = forms.check(t, path, headers), {}
        except callframe.CallframeError:
            if form != "source":
                raise
            reports, refusals = forms.check_singly(t, versions, folder / "single")
        for each in versions:
            own = reports.get(each.name, [])
            column = judge(each, own)
            if each.name in refusals:
                column = "undecided" if each.role == "mutant" else "unsure"
            rules = {finding.rule for report in own for finding in report.findings}
            by_rule = column == "found" and not rules.isdisjoint(KINDS[name].rules.split())
            counts.update([column, f"{each.role} checks", *["by rule"] * by_rule])
            if column and not by_rule:
                said = [*sorted(rules), *(report.reason for report in own if report.reason)]
                _complain(name, t, each, f"{form}: {column} {refusals.get(each.name, '; '.join(said))}")
                if keep:
                    forms.write_source(t, [each], keep / f"{name}-{t.name}-{each.name}")
    return counts


def measure(name: str, seed: int, keep: Path | None) -> Counter[str]:
    counts: Counter[str] = Counter()
    for target, versions in choose(name, seed).items():
        with TemporaryDirectory() as folder:
            counts += count_runs(name, target, versions, Path(folder))
            for marked in (False, True):
                if group := [each for each in versions if each.case.marked == marked]:
                    counts += count_checks(name, target, group, Path(folder), keep)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kinds", description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save the source and header of each miss")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"no such kind: {', '.join(sorted(unknown))}")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    scores = {name: measure(name, options.seed, options.keep) for name in options.kinds or KINDS}
    total = sum(scores.values(), Counter[str]())
    rows = [
        [name, *(counts[key] for key in COLUMNS), KINDS[name].observed] for name, counts in scores.items()
    ]
    rows.append(["All", *(total[key] for key in COLUMNS), ""])
    print_table(["Kind", *COLUMNS.values(), "What a run shows"], rows)
    unproven = total["unsound"] or not all(each["shown"] for each in scores.values())
    return int(bool(total["ok"] or total["alarm"] or unproven))


if __name__ == "__main__":
    sys.exit(main())
