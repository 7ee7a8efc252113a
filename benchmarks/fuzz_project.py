"""Feeds damaged configurations, baselines and suppression comments to their readers.

Run it from the repository's root: python -m benchmarks.fuzz_project [--count N] [--seed N]
A failure is any error but CallframeError, or a baseline that is accepted though it was cut short.
"""

import argparse
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from callframe.errors import CallframeError
from callframe.findings import FileReport, Finding, FunctionReport
from callframe.load.program import Source
from callframe.project.baseline import Scope, read_baseline
from callframe.project.comments import apply_comments
from callframe.project.configuration import read_configuration

SETTINGS = """version = 1
abi = "win64"
profile = "course"
entry-alignment = 32
ignore = ["mmx-state", "unwind-missing"]
strict = true
headers = ["api.h"]
baseline = "known.json"
conventions = { "isr_*" = "interrupt", f = "private" }
"""
SAMPLES = {
    "callframe.toml": SETTINGS,
    "pyproject.toml": f'[project]\nname = "x"\n[tool.callframe]\n{SETTINGS}',
    "known.json": '{"callframe_baseline": 2, "accepted": [\n'
    '{"file": "a.s", "abi": "sysv64", "function": "f", "rule": "callee-saved", "subject": "rbx", '
    '"severity": "error", "cause": "mov rbx, 1", "path": ["je taken"]},\n'
    '{"file": "a.s", "abi": "sysv64", "function": "f", "rule": "undecided", "subject": "", "version": 1}]}',
    "a.s": "/* callframe: ignore[undecided] */\n.globl f\nf: // callframe: ignore\n"
    "mov $1, %rbx # callframe: ignore[callee-saved:rbx, below-stack] rbx\n"
    '.ascii "a\\"/*"\nret ; callframe: ignore[]\n',
}
# fmt: off
SPLICES = [
    "[", "]", "{", "}", '"', "'", "\\", ",", ".", "=", "\n", "\r", "\0", "\xa0", "\ufeff", "\u201c", "\udcff",
    "/*", "*/", "#", '""', "[]", "{}", "[[]]", "null", "true", "-1", "1.0", "nan", "1979-05-27", '"\\ud800"',
    "9" * 5000, "0x" + "f" * 5000, "[" * 2000, "\n[tool]\n", "\n[[conventions]]\n",
]
# fmt: on
FINDING = Finding("callee-saved", "error", 0, 4, "rbx is lost", subject="rbx")
FUNCTION = FunctionReport("f", 0, "violation", "it is lost", (FINDING,), "sysv64", line=4)
REPORT = FileReport("a.s", "sysv64", (FUNCTION,))
RULES = ["callee-saved", "below-stack"]


def damaged(text: str, chance: random.Random) -> str:
    tokens = re.findall(r'"[^"\n]*"|\[[^\[\n]*\]|[\w-]+|\s+|.', text)
    for _ in range(chance.randint(1, 3)):
        index = chance.randrange(len(tokens))
        tokens[index] = chance.choice([*SPLICES, *chance.choices(tokens, k=15), "", "", tokens[index] * 2])
    return "".join(tokens)


def read(path: Path, text: str) -> None:
    path.write_bytes(text.encode("utf-8", "surrogateescape"))
    if path.suffix == ".toml":
        read_configuration(path)
    elif path.suffix == ".json":
        read_baseline(str(path)).apply(Scope([REPORT], RULES, every_function=True))
    else:
        apply_comments(REPORT, Source("assembly", "a.s", text), RULES, RULES, confine=True)


def fuzz(count: int, seed: int, folder: Path) -> tuple[Counter[str], list[str]]:
    """How many texts were read and refused, and a line for each failure."""
    chance = random.Random(seed)
    outcomes: Counter[str] = Counter()
    failures = []
    for _ in range(count):
        name, whole = chance.choice(list(SAMPLES.items()))
        cut = chance.random() < 0.1
        text = whole[: chance.randrange(len(whole))] if cut else damaged(whole, chance)
        try:
            read(folder / name, text)
            outcomes["read"] += 1
            if cut and name == "known.json":
                failures.append(f"{name} is accepted though cut short: {text!a}")
        except CallframeError:
            outcomes["refused"] += 1
        except Exception as error:
            failures.append(f"{name}: {error!r:.200} from {text!a:.400}")
    return outcomes, failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outcomes, failures = fuzz(args.count, args.seed, Path(folder))
    print(*failures, f"{dict(outcomes)}, {len(failures)} failures", sep="\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
