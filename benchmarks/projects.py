"""Checks real assembly projects as their maintainers would, and then with faults seeded into their source.

Exits with status 1 if a source cannot be checked, or a function with a seeded fault is `ok`.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import callframe
from benchmarks.markdown import print_table, share, tally
from benchmarks.packages import debian_source
from benchmarks.projects_faults import Fault, draw_faults

PACKAGES = {"dav1d": "dav1d", "isal": "libisal", "jpeg": "libjpeg-turbo"}
CONFIGURATIONS = Path(__file__).with_name("project_configurations")
_ARM_OPTIONS = "#define HAVE_AS_FUNC 0\n#define PIC 3\n#define CONFIG_8BPC 1\n#define CONFIG_16BPC 1\n"
# What dav1d's Meson build would write. One config.asm serves both ABIs if the stack has their own alignment.
_GENERATED = {
    "dav1d": {
        "build/config.asm": "%define private_prefix dav1d\n%define ARCH_X86_64 1\n"
        "%define ARCH_X86_32 0\n%define PIC 1\n%define STACK_ALIGNMENT 16\n%define FORCE_VEX_ENCODING 0\n",
        "build/config.h": f"#define ARCH_AARCH64 1\n#define ARCH_ARM 0\n{_ARM_OPTIONS}",
        "build32/config.h": f"#define ARCH_AARCH64 0\n#define ARCH_ARM 1\n{_ARM_OPTIONS}",
    }
}


def configured(name: str, folder: Path) -> Path:
    tree = shutil.copytree(debian_source(PACKAGES[name]), folder / name, dirs_exist_ok=True)
    shutil.copy(CONFIGURATIONS / f"{name}.toml", tree / "callframe.toml")
    shutil.copy(CONFIGURATIONS / f"{name}-arm.toml", tree / "arm.toml")
    for path, text in _GENERATED.get(name, {}).items():
        (tree / path).parent.mkdir(exist_ok=True)
        (tree / path).write_text(text)
    return tree


def timed_check(tree: Path, words: list[str], cache: Path) -> tuple[dict, float]:
    """The JSON of one command, and the CPU seconds of all its processes."""
    environment = os.environ | {"CALLFRAME_NO_CACHE": "", "CALLFRAME_CACHE_DIR": str(cache)}
    command = [sys.executable, "-m", "callframe", "check", "--format=json", *words]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=tree, env=environment, capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def verdict_rows(name: str, document: dict) -> Iterator[list[object]]:
    """What is not `ok` goes to stderr, to be read."""
    for error in document["errors"]:
        print(f"{name}: not checked: {error['path']}: {error['message']}", file=sys.stderr)
    for abi in dict.fromkeys(file["abi"] for file in document["files"]):
        files = [file for file in document["files"] if file["abi"] == abi]
        functions = [(file["path"], each) for file in files for each in file["functions"]]
        for path, each in functions:
            rules = sorted(
                {finding["rule"] for finding in each["findings"] if finding["severity"] == "error"}
            )
            if each["verdict"] != "ok":
                why = ", ".join(rules) or each["reason"]
                print(f"{name} {abi}: {each['verdict']}: {path} {each['name']}: {why}", file=sys.stderr)
        verdicts = Counter(each["verdict"] for _, each in functions)
        reasons = Counter(each["reason_kind"] for _, each in functions if each["verdict"] == "undecided")
        undecided = f"{verdicts['undecided']:,} ({share(verdicts['undecided'], len(functions))})"
        yield [name, abi, len(files), len(functions), verdicts["violation"], undecided, tally(reasons)]


def verdict_on(fault: Fault, tree: Path, unchanged: dict) -> tuple[str, bool]:
    """The mildest verdict among the functions that it breaks, and whether one of them was `ok` without it."""
    path, abi = str(fault.build.source.relative_to(tree)), fault.build.abi
    with fault.seeded(), chdir(tree):
        report = callframe.check(path, config="callframe.toml", abi=abi)
    # Two names may stand for one function. One that is not reported at all has passed.
    verdicts = [
        next((each.verdict for each in report.functions if name == each.name or at == each.address), "ok")
        for name, at in fault.functions
    ]
    files = (file for file in unchanged["files"] if (file["path"], file["abi"]) == (path, abi))
    wrong = {each["name"] for file in files for each in file["functions"] if each["verdict"] != "ok"}
    mildest = min(verdicts, key=("ok", "undecided", "violation").index)
    return mildest, any(name not in wrong for name, _ in fault.functions)


def fault_row(name: str, tree: Path, count: int, seed: int, unchanged: dict) -> list[object]:
    kinds, verdicts, telling = Counter[str](), Counter[str](), 0
    for fault in draw_faults(tree, count, Random(f"{name} {seed}")):
        verdict, was_ok = verdict_on(fault, tree, unchanged)
        kinds[fault.kind] += 1
        verdicts[verdict] += 1
        telling += was_ok
        if verdict != "violation":
            place = f"{fault.file.relative_to(tree)}:{fault.line}"
            names = ", ".join(name for name, _ in fault.functions)
            print(
                f"{name} {fault.build.abi}: {verdict} with {place} as {fault.replacement!r}: {names}",
                file=sys.stderr,
            )
    return [
        name,
        kinds.total(),
        tally(kinds),
        telling,
        *(verdicts[each] for each in ("violation", "undecided", "ok")),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", help=f"of {', '.join(PACKAGES)}; all by default")
    parser.add_argument("--arm", action="store_true", help="check the Arm source, and seed no faults")
    parser.add_argument("--faults", type=int, default=100, help="how many, shared among the projects")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", default=str(os.cpu_count()))
    parser.add_argument("--keep", type=Path, help="leave the configured trees in this folder")
    args = parser.parse_args()
    names = args.projects or list(PACKAGES)
    if unknown := set(names) - PACKAGES.keys():
        parser.error(f"no project is named {min(unknown)}")
    words = ["--jobs", args.jobs, "--config", "arm.toml" if args.arm else "callframe.toml"]
    verdicts, times, seeded, failed = [], [], [], False
    with TemporaryDirectory() as scratch:
        for number, name in enumerate(names):
            tree, cache = configured(name, (args.keep or Path(scratch)).absolute()), Path(scratch, "cache")
            document, first = timed_check(tree, words, cache)
            again, second = timed_check(tree, words, cache)
            failed |= bool(document["errors"]) or again != document
            verdicts += verdict_rows(name, document)
            times.append([name, f"{first:.1f}", f"{second:.2f}", f"{second / first:.1%}"])
            if not args.arm and (count := len(range(number, args.faults, len(names)))):
                seeded.append(fault_row(name, tree, count, args.seed, document))
    print_table(["Project", "ABI", "Files", "Functions", "Violations", "Undecided", "Reasons"], verdicts)
    print_table(["Project", "First run, CPU s", "Second run", "Share"], times)
    if seeded:
        print_table(["Project", "Faults", "Kinds", "`ok` before", "Violation", "Undecided", "`ok`"], seeded)
    return int(failed or any(row[-1] for row in seeded))


if __name__ == "__main__":
    sys.exit(main())
