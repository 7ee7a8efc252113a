"""Makes the compact and Windows ARM64 unwind data of shipped binaries wrong, and counts what is caught.

Run it from the repository's root: python -m benchmarks.unwind_mutants [--rounds N] [--jobs N]
A mutant is a function that was `ok`, and whose unwind data has been changed. Survivors go to stderr.
"""

import argparse
import os
import random
import sys
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from struct import pack_into, unpack_from
from tempfile import TemporaryDirectory

import callframe
from benchmarks.corpus import WHEELS
from benchmarks.markdown import print_table
from callframe.inputs import expand
from callframe.load import load
from callframe.load.coff.file import CoffFile
from callframe.load.macho.file import MachoFile
from callframe.load.program import Program
from callframe.unwind.compact import CompactEntry

_CODE_SIZES = {**dict.fromkeys(range(0xC0, 0xE0), 2), 0xE0: 4, 0xE2: 2, 0xE7: 3}
_END, _END_OF_OWN = 0xE4, 0xE5
_NO_BODY = 4
"""A compact entry says nothing of a function's first instruction."""
_PACKED_FIELDS = (13, 16, 21, 23)
"""The lowest bits of the numbers of reals and of integers, of the kind of chain and of the frame's size."""


def _wrong_encoding(encoding: int, cpu: str, generator: random.Random) -> int:
    """One with another saved register, another place for the saves, another size or another kind of frame."""
    mode = encoding >> 24 & 0xF
    if cpu == "aarch64":
        flips = [1 << bit for bit in (0, 1, 2, 3, 4, 8, 9)]
        flips = {2: [*flips, 1 << 12, 1 << 13, 6 << 24], 4: [*flips, 6 << 24]}.get(mode, [0])
    elif mode == 1:
        flips = [1 << bit for bit in range(15)] + [3 << 24] + [1 << 16, 1 << 17] * bool(encoding & 0x7FFF)
    else:
        flips = [1 << 16, 1 << 17, 1 << 10, 1 << 11] if mode in (2, 3) else [0]
    return encoding ^ generator.choice(flips)


def _mutate_compact(data: bytearray, program: Program, generator: random.Random) -> list[int]:
    """Gives the starts of the changed entries. Functions share encodings, so each edit makes many mutants."""
    table = next(each.offset for each in MachoFile(bytes(data)).sections if each.name == "__unwind_info")
    common_at, count = unpack_from("<II", data, table + 4)
    changed = set()
    for place in range(table + common_at, table + common_at + 4 * count, 4):
        (encoding,) = unpack_from("<I", data, place)
        if (wrong := _wrong_encoding(encoding, program.abi.cpu, generator)) != encoding:
            pack_into("<I", data, place, wrong)
            changed.add(encoding)
    return [
        each.start
        for each in program.unwind
        if isinstance(each, CompactEntry) and each.encoding in changed and each.end - each.start > _NO_BODY
    ]


def _code_edits(data: bytearray, record: int) -> Iterator[tuple[int, int]]:
    """The place and bit of each size, offset and register in the record's own prolog and epilogs."""
    (header,) = unpack_from("<I", data, record)
    count, words = header >> 22 & 31, header >> 27
    if not words:
        return
    scopes = () if header >> 21 & 1 else unpack_from(f"<{count}I", data, record + 4)
    codes = record + 4 + 4 * len(scopes)
    for index in {0, *((count,) if header >> 21 & 1 else (scope >> 22 for scope in scopes))}:
        place = codes + index
        while (first := data[place]) not in (_END, _END_OF_OWN):
            place += _CODE_SIZES.get(first, 1)
            if first <= 0xE0:
                yield from ((place - 1, bit) for bit in ((0, 1, 6) if 0xC8 <= first < 0xE0 else (0, 1)))


def _mutate_windows(data: bytearray, program: Program, generator: random.Random) -> list[int]:
    sections = CoffFile(bytes(data), unpack_from("<I", data, 0x3C)[0] + 4).sections
    table = next(each for each in sections if each.name == ".pdata")
    edits, users = {}, defaultdict(list)
    for place in range(table.offset + 4, table.offset + table.virtual_size, 8):
        begin, word = unpack_from("<II", data, place - 4)
        if word & 3:
            byte, bit = divmod(generator.choice(_PACKED_FIELDS), 8)
            record, edits[place] = place, (place + byte, bit)
        else:
            home = max((each for each in sections if each.address <= word), key=lambda each: each.address)
            record = home.offset + word - home.address
            if choices := list(_code_edits(data, record)):
                edits[record] = generator.choice(choices)
        users[record].append(program.image_base + begin)
    # With most left alone, few functions have a second fault that could give the first away.
    chosen = generator.sample(sorted(edits), len(edits) // 3)
    for place, bit in map(edits.__getitem__, chosen):
        data[place] ^= 1 << bit
    return [start for record in chosen for start in users[record]]


def _verdicts(data: bytes, jobs: int) -> dict[int, str]:
    with TemporaryDirectory() as folder:
        Path(folder, "binary").write_bytes(data)
        report = callframe.check(Path(folder, "binary"), jobs=jobs)
    warned = {each.address for each in report.functions if "unwind-info" in (f.rule for f in each.findings)}
    return {
        each.address: "warning" if each.verdict == "ok" and each.address in warned else each.verdict
        for each in report.functions
    }


def mutants(data: bytes, rounds: int, jobs: int = 1) -> Iterator[tuple[int, int, str]]:
    """The round, address and verdict of each."""
    program, before = load(data, "binary"), _verdicts(data, jobs)
    functions = sorted(before)
    for number in range(rounds):
        edited = bytearray(data)
        mutate = _mutate_compact if program.format == "macho" else _mutate_windows
        changed = mutate(edited, program, random.Random(number))
        after = _verdicts(bytes(edited), jobs)
        for address in sorted({functions[bisect_right(functions, at) - 1] for at in changed}):
            if before[address] == "ok":
                yield number, address, after.get(address, "lost")


def _row(title: str, path: Path, rounds: int, jobs: int) -> list[object]:
    counts = Counter[str]()
    member = min(expand([path]), key=lambda each: each.size)
    for number, address, verdict in mutants(member.data or b"", rounds, jobs):
        counts[verdict] += 1
        if verdict in ("ok", "lost"):
            print(f"{member.name}, round {number}: {address:#x} is {verdict}", file=sys.stderr)
    return [
        title,
        counts.total(),
        counts["violation"],
        counts["warning"],
        counts["undecided"],
        counts["ok"] + counts["lost"],
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    options = parser.parse_args()
    small = (each for each in WHEELS if each.name == "kiwisolver")
    rows = [_row(each.title, each.fetch(), options.rounds, options.jobs) for each in small]
    print_table(("Wheel", "Mutants", "Violation", "Warning", "Undecided", "`ok`"), rows)
    return int(any(row[-1] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
