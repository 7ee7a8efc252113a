"""Judges `args` by running what GCC and Clang compile from seeded random signatures.

Run it from the repository's root: python -m benchmarks.signatures [ABI...] [--count N] [--seed N]
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.signatures_generate import Case, Generator, definitions
from benchmarks.signatures_judge import NOT_COMPILED, compilers_for, judge
from callframe.abi import ABIS, Abi, find_abi
from callframe.abi.signature import Signature
from callframe.prototype import parse_prototypes

TARGETS = (*ABIS, "mingw64", "mingw32")
_BATCH = 250
_BY_ATTRIBUTE = {"ms_abi": "win64", "pcs": "aapcs32"}


class Verdict(NamedTuple):
    case: Case
    signature: Signature
    compiler: str
    fault: str | None

    @property
    def outcome(self) -> str:
        if self.fault is None:
            return "agree"
        if self.fault == NOT_COMPILED:
            return "not compiled"
        return "noted" if self.compiler in self.signature.disputed_by else "unexplained"

    def __str__(self) -> str:
        unnamed = ", ".join(each.name for each in self.case.unnamed or ())
        call = f"{self.case.declaration()};" + f" // ... = {unnamed}" * bool(unnamed)
        return f"{self.compiler}: {self.fault}\n{definitions([self.case])}{call}\n"


def classify(cases: list[Case], abi: Abi) -> list[Signature]:
    """What callframe says. Unnamed arguments differ by case, so a second prototype carries their types."""
    text = definitions(cases)
    for case in cases:
        unnamed = ", ".join(each.name for each in case.unnamed or ()) or "void"
        text += f"{case.declaration()}; void unnamed_{case.name}({unnamed});\n"
    prototypes = parse_prototypes(text, abi)
    signatures = []
    for case, named, rest in zip(cases, prototypes[::2], prototypes[1::2], strict=True):
        unnamed_parameters = tuple(each._replace(variadic=True) for each in rest.parameters)
        own_abi = next(
            (find_abi(name) for word, name in _BY_ATTRIBUTE.items() if word in case.attribute), abi
        )
        signatures.append(own_abi.classify(named._replace(parameters=named.parameters + unnamed_parameters)))
    return signatures


def verdicts(target: str, count: int, seed: int) -> Iterator[Verdict]:
    abi = find_abi(target)
    for first in range(0, count, _BATCH):
        generator = Generator(abi, seed * 1_000_000 + first)
        cases = [generator.case(f"f{number}") for number in range(first, min(count, first + _BATCH))]
        signatures = classify(cases, abi)
        for compiler in compilers_for(abi):
            faults = judge(cases, signatures, abi, compiler)
            for case, signature, fault in zip(cases, signatures, faults, strict=True):
                yield Verdict(case, signature, compiler, fault)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", metavar="ABI", default=TARGETS)
    parser.add_argument("--count", type=int, default=5000, help="signatures for each ABI")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    print("| ABI | Compiler | Agree | Differ as noted | Unexplained | Not compiled | Carry a note |")
    print("|---|---|--:|--:|--:|--:|--:|")
    unexplained = 0
    for target in args.targets:
        counts: Counter[tuple[str, str]] = Counter()
        for verdict in verdicts(target, args.count, args.seed):
            counts[verdict.compiler, verdict.outcome] += 1
            counts[verdict.compiler, "carry"] += verdict.compiler in verdict.signature.disputed_by
            if verdict.outcome in ("unexplained", "not compiled"):
                print(f"{target}, {verdict}", file=sys.stderr)
        for compiler in compilers_for(find_abi(target)):
            columns = ("agree", "noted", "unexplained", "not compiled", "carry")
            figures = " | ".join(f"{counts[compiler, column]:,}" for column in columns)
            print(f"| {target} | {compiler} | {figures} |", flush=True)
            unexplained += counts[compiler, "unexplained"]
    return int(unexplained > 0)


if __name__ == "__main__":
    sys.exit(main())
