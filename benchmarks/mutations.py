"""Breaks real compiler output in seeded ways, and counts what `check` makes of it in each form of file.

Run it from the repository's root: python -m benchmarks.mutations [TARGET...] [--form TEXT] [--keep FOLDER]
Each mutant that does not get the right rule goes to stderr.
"""

import argparse
import os
import re
import shlex
import shutil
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
from benchmarks.builds import COMPILERS, Build, Compiler, source_flags, source_path
from benchmarks.markdown import print_table, share
from benchmarks.mutations_arm_edits import ARM_MUTATIONS
from benchmarks.mutations_arm_listing import ArmListing
from benchmarks.mutations_draw import Pool, assembled
from benchmarks.mutations_edits import MUTATIONS, Mutation, remove_arguments
from benchmarks.mutations_forms import FORMS, Forms, Made
from benchmarks.mutations_listing import Function, Listing
from callframe.abi import ABIS

SOURCES = ("lz4/lz4frame.c", "zlib/gzlib.c", "lz4/lz4.c", "zlib/deflate.c", "lz4/xxhash.c")
FLAGS = ("-O2", "-Os -fno-omit-frame-pointer", "-O0", "-O2 -fno-omit-frame-pointer", "-Os", "-O2")
SHAPES = "benchmarks/mutations_shapes.c"
ARM_BUILDS: tuple[tuple[Compiler, str, str, str], ...] = (
    ("GCC", "aapcs64", "-O2 -fPIC -mbranch-protection=standard", "lz4/lz4frame.c"),
    ("GCC", "aapcs64", "-Os -fPIE -fno-asynchronous-unwind-tables -fno-unwind-tables", "zlib/gzlib.c"),
    ("Clang", "aapcs64", "-O2 -fPIE -mbranch-protection=standard", "zlib/deflate.c"),
    ("Clang", "aapcs64", "-O0 -fPIE", "lz4/xxhash.c"),
    ("Clang", "apple-arm64", "-Os", "lz4/lz4frame.c"),
    ("Clang", "win-arm64", "-O2", "lz4/lz4frame.c"),
    ("GCC", "aapcs32-vfp", "-O2 -marm -fPIC -funwind-tables", "lz4/lz4frame.c"),
    ("GCC", "aapcs32-vfp", "-O2 -mthumb -fPIE", "zlib/gzlib.c"),
    ("Clang", "aapcs32-vfp", "-O2 -marm -fPIE", "zlib/deflate.c"),
    ("Clang", "cortex-m4f", "-Os", "lz4/lz4frame.c"),
    ("GCC", "cortex-m0", "-Os", "lz4/lz4frame.c"),
    ("Clang", "cortex-m0", "-O0", "lz4/xxhash.c"),
    ("GCC", "aapcs64", "-O2 -fPIE -mbranch-protection=pac-ret", SHAPES),
    ("Clang", "aapcs64", "-O2 -fPIC -fno-asynchronous-unwind-tables -fno-unwind-tables", SHAPES),
    ("Clang", "apple-arm64", "-O2", SHAPES),
    ("Clang", "apple-arm64", "-O0", SHAPES),
    ("Clang", "win-arm64", "-O2", SHAPES),
    ("Clang", "win-arm64", "-O1 -fno-omit-frame-pointer", SHAPES),
    ("GCC", "aapcs32-vfp", "-O2 -marm -fPIE", SHAPES),
    ("GCC", "aapcs32-vfp", "-Os -mthumb -fPIC -funwind-tables", SHAPES),
    ("Clang", "aapcs32-vfp", "-O2 -marm -fPIC -funwind-tables", SHAPES),
    ("Clang", "cortex-m4f", "-O2", SHAPES),
    ("GCC", "cortex-m0", "-Os", SHAPES),
    ("Clang", "cortex-m0", "-O2", SHAPES),
)
OUTCOMES = ("right rule", "another rule", "undecided", "ok")
_REQUIRED_SHARE = 0.97
_ARM = ("aarch64", "arm")

Reports = dict[str, callframe.FunctionReport]


class Trial(NamedTuple):
    """One mutant in one form."""

    mutant: str
    form: str
    target: str
    scope: str
    kind: str
    outcome: str
    detail: str


def builds() -> Iterator[tuple[Build, tuple[str, ...]]]:
    """With their forms. x86 targets, to which more rules apply, get every source; RISC-V's get two each."""
    turn = 0
    targets = [name for name in ABIS if ABIS[name].cpu not in _ARM]
    for series, (target, compiler) in enumerate(product(targets, COMPILERS)):
        for step in range(2 if ABIS[target].link_register else len(SOURCES)):
            turn += 1
            flags = (*FLAGS[(series + step) % len(FLAGS)].split(), "-fasynchronous-unwind-tables")
            if ABIS[target].system != "windows":
                flags += ("-fPIC" if turn % 3 == 0 else "-fPIE",)
            # Two builds in three strip the executable, which then has no names at all.
            left_out = "stripped executable" if (series + step) % 3 == 0 else "stripped library"
            build = Build(compiler, target, flags, SOURCES[(2 * series + step) % len(SOURCES)])
            yield build, tuple(form for form in FORMS if form != left_out)
    for turn, (compiler, target, options, source) in enumerate(ARM_BUILDS):
        build = Build(compiler, target, tuple(options.split()), source)
        # Bare metal has no shared libraries.
        left_out = "library" if turn % 3 or build.abi.system == "none" else "executable"
        yield build, tuple(form for form in FORMS if left_out not in form)


def _text(build: Build) -> str:
    """GNU as for win64 drops local symbols that start with L, as lz4's do, so those get another name."""
    text = build.assembly().read_text()
    for name in re.findall(r"\.def\s+(L[\w.]+);\s*\.scl\s+3;", text) if build.compiler == "GCC" else ():
        text = re.sub(rf"\b{re.escape(name)}\b", f"_{name}", text)
    return text


def _abi(build: Build, form: str) -> str | None:
    return build.abi.triple if build.abi.system == "windows" else build.target if form == "source" else None


def _check(build: Build, form: str, made: Made) -> Reports:
    """By the names in the text."""
    functions = callframe.check(
        made.path, abi=_abi(build, form), select=["stack-clash"],
        headers=[source_path(build.source)], flags=source_flags(),
    ).functions  # fmt: skip
    if made.addresses is None:
        return {function.name: function for function in functions}
    at = {function.address: function for function in functions}
    return {name: at[address] for name, address in made.addresses.items() if address in at}


def _command(build: Build, form: str, path: Path) -> str:
    abi = ["--abi", name] if (name := _abi(build, form)) else []
    options = [*abi, "--select", "stack-clash", "--header", str(source_path(build.source))]
    return shlex.join(["callframe", "check", str(path), *options, "--", *source_flags()])


def _errors(reports: Reports, names: list[str]) -> set[tuple[str, str, str]]:
    findings = ((name, each) for name in names if name in reports for each in reports[name].findings)
    return {(each.rule, name, each.subject) for name, each in findings if each.severity == "error"}


def _undecided(reports: Reports, names: list[str]) -> set[str]:
    return {name for name in names if name in reports and reports[name].verdict == "undecided"}


def outcome(kind: Mutation, witnesses: list[str], original: Reports, mutant: Reports) -> str:
    """One of `OUTCOMES`, or else why nothing can be told. Only what the original lacks counts."""
    rules = {rule for rule, _, _ in _errors(mutant, witnesses) - _errors(original, witnesses)}
    if rules & kind.right_rules:
        return "right rule"
    if any(rule == kind.rule for rule, _, _ in _errors(original, witnesses[:1])):
        return "the unedited function is already blamed under that rule"
    if rules:
        return "another rule"
    doubted = _undecided(mutant, witnesses) - _undecided(original, witnesses[1:])
    return "undecided" if doubted else "ok"


def _unknowable(build: Build, form: str, function: Function, kind: Mutation) -> str | None:
    nameless = form == "stripped executable" or (form == "stripped library" and not function.exported)
    if nameless and kind.needs_prototype:
        return "a function whose name is stripped has no prototype"
    stdcall = kind.edits is remove_arguments and sum(each.returns for each in function.code) == 1
    if nameless and stdcall and build.abi.cpu == "x86" and not function.helper:
        return "on 32-bit x86, a function whose name is stripped may be a stdcall"
    return None


def _said(reports: Reports, function: Function, witnesses: list[str], made: Made) -> str:
    place = f"at {made.addresses[function.name]:#x}, " if made.addresses else ""
    if function.name not in reports:
        return f"{place}not reported"
    errors = sorted({f"{rule} in {name}" for rule, name, _ in _errors(reports, witnesses)})
    return place + (", ".join(errors) or reports[function.name].reason or "no error")


def mutate(
    build: Build, forms: tuple[str, ...], options: argparse.Namespace
) -> tuple[list[Trial], Counter[str]]:
    """Also counts, by reason, what was skipped."""
    reader, mutations = (ArmListing, ARM_MUTATIONS) if build.abi.cpu in _ARM else (Listing, MUTATIONS)
    listing = reader(_text(build), build.abi)
    kinds = [kind for kind in mutations if options.edit in f"{kind.rule}: {kind}"]
    pool = Pool(listing, source_path(build.source).read_text(), kinds, Random(f"{options.seed} {build}"))
    trials, skipped = [], Counter({f"Not drawn: {why}": count for why, count in pool.left_out.items()})
    with TemporaryDirectory() as folder:
        maker, originals = Forms(build, listing, Path(folder)), dict[str, Reports]()
        for turn in range(options.rounds):
            drawn, stem = pool.draw(locals_first=turn % 3 > 0), f"{build.assembly().stem}-{turn}"
            chosen, text = assembled(listing, drawn, partial(maker.unfit_lines, name=stem))
            skipped.update(["Not scored: the assembler refuses the edit"] * (len(drawn) - len(chosen)))
            for form in (each for each in forms if chosen and options.form in each):
                if form not in originals:
                    unedited = maker.make(form, "\n".join(listing.lines), "original")
                    originals[form] = _check(build, form, unedited)
                made = maker.make(form, text, stem)
                reports = _check(build, form, made)
                for function, kind, edit in chosen:
                    above = [function] if function.exported else listing.above(function)
                    witnesses = [each.name for each in above]
                    result = _unknowable(build, form, function, kind)
                    result = result or outcome(kind, witnesses, originals[form], reports)
                    if result not in OUTCOMES:
                        skipped[f"Not scored: {result}"] += 1
                        continue
                    scope = "exported" if function.exported else "local"
                    detail = (
                        f"{result}: {build}, {form}, {scope} {function.name}: {kind} {list(edit.values())}: "
                        f"{_said(reports, function, witnesses, made)}"
                    )
                    if options.keep and result != "right rule":
                        (options.keep / f"{stem}.s").write_text(text + "\n")
                        detail += f"\n    {_command(build, form, shutil.copy(made.path, options.keep))}"
                    title, name = f"`{kind.rule}`: {kind}", f"{stem} {function.name}"
                    trials.append(Trial(name, form, build.target, scope, title, result, detail))
    return trials, skipped


def _grouped(trials: list[Trial], key: Callable[[Trial], str]) -> dict[str, Counter[str]]:
    groups = defaultdict[str, Counter[str]](Counter)
    for trial in trials:
        groups[key(trial)][trial.outcome] += 1
    return dict(sorted(groups.items())) | {"All": Counter(each.outcome for each in trials)}


def _print_groups(title: str, groups: dict[str, Counter[str]]) -> None:
    rows = (
        [
            name,
            counts.total(),
            share(counts["right rule"], counts.total()),
            *map(counts.__getitem__, OUTCOMES[1:]),
        ]
        for name, counts in groups.items()
    )
    print_table((title, "Trials", "Right rule", "Another rule", "Undecided", "`ok`"), rows)


def _print_agreement(trials: list[Trial]) -> None:
    verdicts = defaultdict[str, set[str]](set)
    for each in trials:
        verdicts[each.mutant].add("violation" if each.outcome.endswith("rule") else each.outcome)
    differing = sum(len(each) > 1 for each in verdicts.values())
    print_table(("Mutants", "Whose verdict differs between forms"), [(len(verdicts), differing)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="an ABI, a core or a CPU")
    parser.add_argument(
        "--build", default="", metavar="TEXT", help="part of a build's line: Clang, -O0, gzlib"
    )
    parser.add_argument("--form", default="", metavar="TEXT", help=f"part of one of: {', '.join(FORMS)}")
    parser.add_argument(
        "--edit", default="", metavar="TEXT", help="draw only edits whose rule or name has this"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3, help="times that each file is mutated")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="save the files with a mutant that escaped"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    chosen = {
        build: forms
        for build, forms in builds()
        if (not options.targets or {build.target, build.abi.cpu} & set(options.targets))
        and options.build in str(build)
    }
    source_path("lz4/"), source_path("zlib/")  # Fetched before the workers start.
    trials, skipped = list[Trial](), Counter[str]()
    with ProcessPoolExecutor(options.jobs) as workers:
        for batch, reasons in workers.map(partial(mutate, options=options), chosen, chosen.values()):
            trials += batch
            skipped += reasons
            sys.stderr.writelines(f"{each.detail}\n" for each in batch if each.outcome != "right rule")
    if not trials:
        parser.error("no mutant matches")
    _print_groups("Rule: edit", _grouped(trials, lambda each: each.kind))
    _print_groups("Target", _grouped(trials, lambda each: each.target))
    _print_groups("Form, function", _grouped(trials, lambda each: f"{each.form}, {each.scope}"))
    _print_agreement(trials)
    print_table(("Skipped", "Count"), sorted(skipped.items()))
    forms = _grouped(trials, lambda each: each.form).values()
    return int(any(each["ok"] or each["right rule"] < _REQUIRED_SHARE * each.total() for each in forms))


if __name__ == "__main__":
    sys.exit(main())
