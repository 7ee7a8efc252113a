"""Holds the effects of seeded random A64 instructions against Unicorn.

Run it from the repository's root: python -m benchmarks.aarch64_effects [--words N] [--seed N]
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from benchmarks.markdown import print_table
from tests.analysis.aarch64_judge import Judge, Outcome, random_word

BATCH = 5000


def run_batch(seed: int) -> list[Outcome]:
    judge = Judge(seed)
    return list(filter(None, (judge.try_word(random_word(judge.chance)) for _ in range(BATCH))))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=1000)
    args = parser.parse_args()
    outcomes: list[Outcome] = []
    aborted = 0
    for seed in range(args.seed, args.seed + args.words // BATCH):
        # Unicorn aborts its process at some instructions.
        with ProcessPoolExecutor(1) as pool:
            try:
                outcomes += pool.submit(run_batch, seed).result()
            except BrokenProcessPool:
                aborted += 1
    wrong = [each for each in outcomes if each.faults]
    for each in wrong:
        print(f"{each.text}: {'; '.join(each.faults)}", file=sys.stderr)
    mnemonics = {each.text.split()[0] for each in outcomes}
    print_table(
        ["Instructions run", "Mnemonics", "Disagreements", "Batches that Unicorn aborted"],
        [[f"{len(outcomes):,}", len(mnemonics), len(wrong), aborted]],
    )
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
