"""Patches seeded faults into the bytes of shipped binaries, and counts what `check` makes of them.

Run it from the repository's root: python -m benchmarks.patched [NAME...] [--kind TEXT] [--keep FOLDER]
A name is any part of a row's title, such as t32 or win_amd64. Faults that escape go to stderr.
"""

import argparse
import os
import pickle
import sys
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from hashlib import sha256
from itertools import cycle, islice, product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import callframe
from benchmarks.corpus import CORPUS, Binary, require
from benchmarks.markdown import print_table
from benchmarks.packages import CACHE, extension_module, store
from benchmarks.patched_aarch64 import Aarch64Image, is_aarch64, survey_aarch64
from benchmarks.patched_faults import KINDS, Fault, Survey, survey
from benchmarks.patched_functions import closure
from benchmarks.patched_image import Image

SQLITE = Binary("libsqlite3", "libsqlite3-0", "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0")
MODULES = {"Brotli": "1.1.0", "regex": "2024.11.6", "kiwisolver": "1.4.5", "ujson": "5.10.0"}
"""Built by MSVC: the first two from C, kiwisolver from C++, and ujson from both."""
ARM64_MODULES = {"kiwisolver": "1.4.9", "ujson": "5.11.0"}
OUTCOMES = ("violation", "undecided", "only a caller", "in no reported function", "ok", "already not ok")
_CAUGHT, _NOT_PATCHED = OUTCOMES[:2], OUTCOMES[-1]
_LARGE = 1000
"""Functions. A file with so many holds enough faults in two copies, and takes long to check."""

Verdicts = dict[int, callframe.FunctionReport]


class Result(NamedTuple):
    binary: str
    kind: str
    exported: bool
    outcome: str
    detail: str = ""


def binaries(names: list[str]) -> list[Binary]:
    def named(title: str) -> bool:
        return any(name in title for name in names)

    chosen = [each for each in (*CORPUS, SQLITE) if named(each.title) and not each.path.endswith(".a")]
    for modules, python, platforms in (
        (MODULES, "3.11", ("win_amd64", "win32")),
        (ARM64_MODULES, "3.12", ("macosx_11_0_arm64", "win_arm64")),
    ):
        for (name, version), platform in product(modules.items(), platforms):
            if named(title := f"{name}, {platform}"):
                chosen.append(Binary(title, name, str(extension_module(name, version, python, platform))))
    return chosen


def _surveyed(path: str) -> Survey:
    inputs = (Path(path), *sorted(Path(__file__).parent.glob("patched_*.py")))
    kept = CACHE / "faults" / sha256(b"".join(each.read_bytes() for each in inputs)).hexdigest()[:20]
    if not kept.exists():
        store(kept, pickle.dumps(survey_aarch64(path) if is_aarch64(path) else survey(Image(path))))
    return pickle.loads(kept.read_bytes())


class CallGraph:
    def __init__(self, callees: dict[int, set[int]]) -> None:
        self.callees, self.callers = callees, defaultdict[int, set[int]](set)
        for caller, targets in callees.items():
            for target in targets:
                self.callers[target].add(caller)

    def above(self, entries: frozenset[int]) -> set[int]:
        return closure(entries, self.callers.__getitem__)

    def related(self, entries: frozenset[int]) -> set[int]:
        return self.above(entries) | closure(entries, self.callees.__getitem__)


def draw(found: Survey, count: int, dice: Random) -> list[list[Fault]]:
    """The faults of each copy. The kinds take turns, and no patched function reaches another in its copy."""
    graph, shuffled = CallGraph(found.callees), dice.sample(found.faults, len(found.faults))
    piles = [iter([each for each in shuffled if each.kind == kind]) for kind in KINDS]
    copies = [([], set()) for _ in range(2 if len(found.callees) >= _LARGE else 6)]
    taken = set[tuple[str, int]]()
    for pile in islice(cycle(piles), count):
        for fault in pile:
            involved = fault.holders | {fault.falls_into} - {None}
            room = next((copy for copy in copies if copy[1].isdisjoint(involved)), None)
            if room and (fault.kind, fault.address) not in taken:
                faults, ruled_out = room
                faults.append(fault)
                ruled_out |= graph.related(involved)
                taken.add((fault.kind, fault.address))
                break
    return [faults for faults, _ in copies if faults]


def _verdicts(path: str | Path, jobs: int) -> Verdicts:
    return {function.address: function for function in callframe.check(path, jobs=jobs).functions}


def _holders(fault: Fault, found: Survey, reported: Verdicts) -> set[int]:
    """The functions of a report that hold a fault."""
    holders = reported.keys() & fault.holders
    if not fault.covered:
        entries = sorted(reported)
        return holders | set(entries[: bisect_right(entries, fault.address)][-1:])
    return holders or reported.keys() & set().union(*(found.jumpers.get(each, ()) for each in fault.holders))


def outcomes(faults: list[Fault], found: Survey, before: Verdicts, after: Verdicts) -> Iterator[str]:
    """A function that another fault of the copy could have changed is no witness."""
    graph = CallGraph(found.callees)
    changed = {
        at for at, each in after.items() if each.verdict != (before[at].verdict if at in before else "ok")
    }
    above = [graph.above(fault.holders) for fault in faults]
    reaching = Counter(entry for entries in above for entry in entries)
    for fault, callers in zip(faults, above, strict=True):
        holders = _holders(fault, found, after)
        own = {after[at].verdict for at in holders & changed if reaching[at] == (at in callers)}
        own |= {after[at].verdict for at in fault.holders & changed}
        if caught := [each for each in _CAUGHT if each in own]:
            yield caught[0]
        elif any(reaching[at] == 1 and after[at].verdict != "ok" for at in callers & changed):
            yield "only a caller"
        else:
            # Where nothing bounds a function, the nearest one holds the fault only if it starts there.
            is_checked = fault.covered or not fault.holders.isdisjoint(before)
            yield "ok" if holders and is_checked else "in no reported function"


def _described(fault: Fault, original: Image, copy: Image, holders: list[str]) -> str:
    bounds = fault.address, fault.address + len(fault.patch)
    old, new = ("; ".join(map(str, image.instructions(*bounds))) for image in (original, copy))
    entries = ", ".join(map(hex, sorted(fault.holders)))
    return (
        f"{fault.kind} at {fault.address:#x}, `{old}` to `{new}` ({fault.patch.hex()} at file offset "
        f"{fault.offset:#x}), in the function at {entries}, reported as {', '.join(holders) or 'nothing'}"
    )


def measure(binary: Binary, options: argparse.Namespace, jobs: int) -> list[Result]:
    reader = Aarch64Image if is_aarch64(binary.path) else Image
    found, original, results = _surveyed(binary.path), reader(binary.path), []
    copies = draw(found, options.faults, Random(f"{options.seed} {binary.title}"))
    before = _verdicts(binary.path, jobs)

    def result(fault: Fault, outcome: str, detail: str = "") -> Result:
        return Result(binary.title, fault.kind, bool(fault.holders & found.exports), outcome, detail)

    def tried(faults: list[Fault], name: str) -> Iterator[Result]:
        content = bytearray(original.bytes)
        for fault in faults:
            content[fault.offset : fault.offset + len(fault.patch)] = fault.patch
        with TemporaryDirectory() as folder:
            path = Path(options.keep if options.keep and len(faults) == 1 else folder, name)
            path.write_bytes(content)
            after = _verdicts(path, jobs)
            for fault, outcome in zip(faults, outcomes(faults, found, before, after), strict=True):
                if outcome in _CAUGHT:
                    yield result(fault, outcome)
                elif len(faults) > 1:
                    # Another fault may have cut off the only path to this one.
                    yield from tried([fault], f"{name}-{fault.address:x}")
                else:
                    names = [after[each].name for each in sorted(_holders(fault, found, after))]
                    detail = _described(fault, original, reader(str(path)), names)
                    yield result(
                        fault, outcome, f"{path if options.keep else binary.title}: {outcome}: {detail}"
                    )

    for number, drawn in enumerate(copies):
        faults = []
        for fault in drawn:
            if options.kind not in fault.kind or (options.at and fault.address not in options.at):
                continue
            if any(before[each].verdict != "ok" for each in _holders(fault, found, before)):
                results.append(result(fault, _NOT_PATCHED))
            else:
                faults.append(fault)
        results += tried(faults, f"{binary.title.replace(', ', '-')}.{number}") if faults else []
    return results


def _rows(results: list[Result], key: Callable[[Result], str]) -> Iterator[list[object]]:
    groups = defaultdict[str, Counter[str]](Counter)
    for each in results:
        groups[key(each)][each.outcome] += 1
    for name, counts in (*sorted(groups.items()), ("All", Counter(each.outcome for each in results))):
        yield [name, counts.total() - counts[_NOT_PATCHED], *(counts[each] for each in OUTCOMES)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=[""])
    parser.add_argument("--kind", default="", metavar="TEXT", help=f"part of one of: {', '.join(KINDS)}")
    address = partial(int, base=16)
    parser.add_argument("--at", type=address, action="append", metavar="ADDRESS", help="only this fault")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=150, help="the most for each binary")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="save the copies with a fault that escaped"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    options = parser.parse_args()
    chosen = binaries(options.names)
    require(*chosen)
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    results = []
    with ProcessPoolExecutor(options.jobs) as workers:
        work = partial(measure, options=options, jobs=options.jobs if len(chosen) == 1 else 1)
        for batch in workers.map(work, chosen):
            results += batch
            sys.stderr.writelines(f"{each.detail}\n" for each in batch if each.detail)
    if not results:
        parser.error("no fault matches")
    columns = (
        "Faults",
        *(each.capitalize() for each in OUTCOMES[:4]),
        "`ok`",
        "Already not `ok`, so not patched",
    )
    print_table(("Binary", *columns), _rows(results, lambda each: each.binary))
    print_table(("Fault", *columns), _rows(results, lambda each: each.kind))
    print_table(("Function", *columns), _rows(results, lambda each: "exported" if each.exported else "local"))
    return int(any(each.outcome == "ok" for each in results))


if __name__ == "__main__":
    sys.exit(main())
