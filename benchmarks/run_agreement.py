"""Judges `run` by real runs, and the static analysis by `run`, on the C programs in tests/machine/programs.

Run it from the repository's root: python -m benchmarks.run_agreement [ABI...]
"""

import argparse
import shlex
import sys
import tempfile
from collections import Counter

import callframe
from callframe.abi import ABIS
from callframe.machine.guest.stops import Exited, Returned, Violation
from tests.judges import GCC
from tests.machine.agreement import Comparison
from tests.machine.corpus import JUDGED_ABIS, PROGRAMS, real_run

COLUMNS = ("runs", "same result", "sp", "slots", "misfits", "undecided", "broken rules")
CORES = {
    "aapcs32": ("-Os -mcpu=cortex-m0", "-O2 -mcpu=cortex-m33 -mfloat-abi=soft"),
    "aapcs32-vfp": ("-O3 -mthumb -mfpu=neon", "-Os -mcpu=cortex-m4"),
}
NEAREST_JUDGE = {"aapcs32": "aapcs32-vfp", "apple-arm64": "aapcs64", "win-arm64": "aapcs64"}


def builds(abi):
    yield {"abi": abi, "flags": ["-O0", "-w"]}
    yield {"abi": abi, "flags": ["-O2", "-w"]}
    # Debian's RISC-V GCC has C library headers for lp64d alone.
    if abi in ("sysv64", "sysv32", "win64", "win32", "lp64d", "aapcs64", "aapcs32-vfp"):
        yield {"abi": abi.replace("win", "mingw"), "flags": ["-O2", "-w"], "cc": shlex.join(GCC[abi])}
    for flags in CORES.get(abi, ()):
        yield {"abi": abi, "flags": [*flags.split(), "-w"]}


def measure(program, build, expected):
    comparison = Comparison(program, **build)
    stop = comparison.run()
    guest = comparison.guest
    status = stop.status if isinstance(stop, Exited) else guest.cpu.get(guest.abi.integer_results[0])
    same = isinstance(stop, Exited | Returned) and (guest.console.text(1), status % 256) == expected
    problems = [f"{place}: {misfit}" for place, misfit in comparison.misfits.items()]
    if isinstance(stop, Violation):
        verdicts = {each.name: each.verdict for each in callframe.check(program, **build).files[0].functions}
        problems.append(f"{stop.function} is {verdicts.get(stop.function)}, and {stop.finding.message}")
    elif not same:
        problems.append(f"another result: {type(stop).__name__} {vars(stop)}")
    for problem in problems:
        print(f"{program.name} {build}: {problem}", file=sys.stderr)
    tally = {
        "same result": same,
        "misfits": len(comparison.misfits),
        "broken rules": isinstance(stop, Violation),
    }
    return comparison.counts + Counter(runs=1, **tally)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("abis", metavar="ABI", nargs="*", default=list(ABIS))
    abis = parser.parse_args().abis
    judges = {abi: abi if abi in JUDGED_ABIS else NEAREST_JUDGE.get(abi, "sysv64") for abi in abis}
    with tempfile.TemporaryDirectory() as folder:
        judged = {
            abi: {program: real_run(program, folder, abi) for program in PROGRAMS}
            for abi in set(judges.values())
        }
    print(f"| ABI | {' | '.join(COLUMNS)} |")
    total = Counter()
    for abi in abis:
        expected = judged[judges[abi]]
        runs = (measure(each, build, expected[each]) for each in PROGRAMS for build in builds(abi))
        counts = sum(runs, Counter())
        total += counts
        print(f"| {abi} | {' | '.join(f'{counts[column]:,}' for column in COLUMNS)} |", flush=True)
    print(f"| all | {' | '.join(f'{total[column]:,}' for column in COLUMNS)} |")
    return total["same result"] < total["runs"] or total["misfits"] > 0


if __name__ == "__main__":
    sys.exit(main())
