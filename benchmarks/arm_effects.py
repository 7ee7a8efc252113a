"""Holds the effects of seeded random A32 and Thumb instructions against Unicorn."""

import argparse
import random
import re
import sys

from tests.analysis.arm_judge import judge


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200_000, help="encodings to draw")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    outcomes = list(filter(None, (judge(chance) for _ in range(options.count))))
    wrong = [(text, faults) for text, faults in outcomes if faults]
    for text, faults in wrong[:50]:
        print(f"{text}: {', '.join(faults)}")
    mnemonics = {re.split(r"[ .]", text)[0] for text, _ in outcomes}
    print(f"{len(outcomes)} instructions ran, spelled in {len(mnemonics)} ways; {len(wrong)} disagree")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
