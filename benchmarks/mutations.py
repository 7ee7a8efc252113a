"""Breaks real compiler output in seeded ways, and counts what `check` makes of it.

Run it from the repository's root: python -m benchmarks.mutations [TARGET...] [--seed N] [--keep FOLDER]
"""

import argparse
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import callframe
from benchmarks.builds import COMPILERS, Build, source_flags, source_path
from benchmarks.markdown import print_table, share
from benchmarks.mutations_edits import MUTATIONS, Edit, Mutation, Victim
from benchmarks.mutations_listing import Listing
from callframe.abi import ABIS

SOURCES = ("lz4/lz4frame.c", "zlib/gzlib.c", "lz4/lz4.c", "zlib/deflate.c", "lz4/xxhash.c")
FLAGS = ("-O2", "-Os -fno-omit-frame-pointer", "-O0", "-O2 -fno-omit-frame-pointer", "-Os", "-O2")
OUTCOMES = ("right rule", "another rule", "undecided", "ok")
_REQUIRED_SHARE = 0.98


class Mutant(NamedTuple):
    target: str
    rule: str
    kind: str
    outcome: str
    detail: str


def builds() -> Iterator[Build]:
    """x86 targets, to which more rules apply, get every source. Each of RISC-V's gets two."""
    for series, (target, compiler) in enumerate(product(ABIS, COMPILERS)):
        for step in range(2 if ABIS[target].link_register else len(SOURCES)):
            flags = (*FLAGS[(series + step) % len(FLAGS)].split(), "-fasynchronous-unwind-tables")
            yield Build(compiler, target, flags, SOURCES[(2 * series + step) % len(SOURCES)])


def _check(build: Build, text: str) -> dict[str, callframe.FunctionReport]:
    """The compiler's own assembler makes the object."""
    with TemporaryDirectory() as folder:
        made = Path(folder, "mutants.o")
        command = [*build.driver, "-c", "-x", "assembler", "-", "-o", str(made)]
        subprocess.run(command, input=text, text=True, check=True)
        headers = [source_path(build.source)]
        report = callframe.check(made, select=["stack-clash"], headers=headers, flags=source_flags())
    return {function.name: function for function in report.functions}


def _errors(function: callframe.FunctionReport) -> set[str]:
    return {finding.rule for finding in function.findings if finding.severity == "error"}


def outcome(rule: str, original: callframe.FunctionReport, mutant: callframe.FunctionReport) -> str:
    """Only errors that the original lacks count."""
    if errors := _errors(mutant) - _errors(original):
        return "right rule" if rule in errors else "another rule"
    return "undecided" if mutant.verdict == "undecided" else "ok"


def _draw(
    pool: dict[str, dict[Mutation, list[Edit]]],
    reach: dict[str, set[str]],
    used: Counter[Mutation],
    dice: Random,
) -> dict[str, tuple[Mutation, Edit]]:
    """One edit each for functions that do not call one another, of the kinds least used so far."""
    chosen: dict[str, tuple[Mutation, Edit]] = {}
    offers = Counter(kind for kinds in pool.values() for kind, edits in kinds.items() if edits)
    shuffled = dice.sample(list(pool), len(pool))
    # A function that offers a rare edit goes first, before its callers can rule it out.
    shuffled.sort(key=lambda name: not any(edits and offers[kind] <= 2 for kind, edits in pool[name].items()))
    for name in shuffled:
        kinds = sorted(dice.sample(MUTATIONS, len(MUTATIONS)), key=offers.__getitem__)
        kinds = [kind for kind in kinds if pool[name].get(kind)]
        if kinds and not any(name in reach[other] or other in reach[name] for other in chosen):
            kind = min(kinds, key=used.__getitem__)
            used[kind] += 1
            chosen[name] = kind, pool[name][kind].pop(dice.randrange(len(pool[name][kind])))
    return chosen


def mutate(build: Build, seed: int, rounds: int, keep: Path | None) -> list[Mutant]:
    listing = Listing(build.assembly().read_text(), build.abi)
    originals, source = _check(build, "\n".join(listing.lines)), source_path(build.source).read_text()
    pool = {}
    for function in listing.functions:
        if function.exported:
            victim, already = Victim(listing, function, source), _errors(originals[function.name])
            pool[function.name] = {
                kind: list(kind.edits(victim)) for kind in MUTATIONS if kind.rule not in already
            }
    dice, reach, used, mutants = Random(f"{seed} {build}"), listing.reach(), Counter[Mutation](), []
    for turn in range(rounds):
        chosen = _draw(pool, reach, used, dice)
        changes = {line: text for _, edit in chosen.values() for line, text in edit.items()}
        text = "\n".join(changes.get(number, line) for number, line in enumerate(listing.lines))
        reports, path = _check(build, text), keep and keep / f"{build.assembly().stem}-{turn}.s"
        for name, (kind, edit) in chosen.items():
            result = outcome(kind.rule, originals[name], reports[name])
            said = reports[name].reason or ", ".join(sorted(_errors(reports[name])))
            detail = f"{path or build} {name}: {kind} {list(edit.values())}: {result} {said}"
            mutants.append(Mutant(build.target, kind.rule, str(kind), result, detail))
            if path and result != "right rule":
                path.write_text(text)
    return mutants


def _rows(mutants: list[Mutant], key: Callable[[Mutant], str]) -> Iterator[list[object]]:
    groups = defaultdict[str, Counter[str]](Counter)
    for mutant in mutants:
        groups[key(mutant)][mutant.outcome] += 1
    for name, counts in (*sorted(groups.items()), ("All", Counter(each.outcome for each in mutants))):
        caught = share(counts["right rule"], counts.total())
        yield [name, counts.total(), caught, *(counts[each] for each in OUTCOMES[1:])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2, help="times that each file is mutated")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="save the files with a mutant that escaped"
    )
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    chosen = [build for build in builds() if build.target in options.targets or not options.targets]
    source_path("lz4/"), source_path("zlib/")  # Fetched before the workers start.
    with ProcessPoolExecutor(options.jobs) as workers:
        work = partial(mutate, seed=options.seed, rounds=options.rounds, keep=options.keep)
        mutants = [mutant for batch in workers.map(work, chosen) for mutant in batch]
    escaped = [mutant for mutant in mutants if mutant.outcome != "right rule"]
    for mutant in escaped:
        print(mutant.detail, file=sys.stderr)
    columns = ("Mutants", "Right rule", "Another rule", "Undecided", "`ok`")
    print_table(("Rule: edit", *columns), _rows(mutants, lambda each: f"`{each.rule}`: {each.kind}"))
    print_table(("Target", *columns), _rows(mutants, lambda each: each.target))
    too_many = len(escaped) > (1 - _REQUIRED_SHARE) * len(mutants)
    return int(too_many or any(mutant.outcome == "ok" for mutant in escaped))


if __name__ == "__main__":
    sys.exit(main())
