"""Checks what GCC and Clang make of zlib and lz4, and holds frame sizes against GCC's -fstack-usage.

Run it from the repository's root: python -m benchmarks.compilers [TARGET...] [--all] [--jobs N]
Findings go to stderr, to be read in the disassembly: compilers have true faults too.
"""

import argparse
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import callframe
from benchmarks.builds import COMPILERS, Build, Compiler, source_flags, source_path
from benchmarks.markdown import print_table, share
from callframe.abi import ABIS
from callframe.frame.names import undecorated
from tests.frame.judge import stack_usage
from tests.judges import GCC

LEVELS = ("-O0", "-O2", "-Os", "-O3")
HARDENING = tuple(
    product(
        ("-fomit-frame-pointer", "-fno-omit-frame-pointer"),
        ("-fno-stack-clash-protection", "-fstack-clash-protection"),
    )
)
LARGE_FRAMES = ("zlib/test/minigzip.c", "lz4/lz4.c", "zlib/test/minigzip.c")
"""Every build has one of these, so that probes are needed. lz4.c is the slower to compile."""
OTHER_SOURCES = (
    "zlib/inflate.c",
    "zlib/gzwrite.c",
    "lz4/lz4frame.c",
    "zlib/trees.c",
    "zlib/test/example.c",
    "lz4/xxhash.c",
    "zlib/gzread.c",
    "zlib/deflate.c",
    "zlib/inftrees.c",
)
EXTRAS: tuple[tuple[str, Compiler, str, str], ...] = (
    ("-msave-restore", "GCC", "ilp32 ilp32e lp64d", "-Os -msave-restore"),
    ("-msave-restore", "Clang", "ilp32 ilp32e lp64d", "-Os -msave-restore"),
    ("Zcmp", "Clang", "ilp32", "-Os -march=rv32imac_zcmp"),
    ("Zcmp", "Clang", "lp64", "-O2 -march=rv64imac_zcmp"),
    ("RVV and Zb*", "Clang", "lp64d", "-O3 -march=rv64gcv_zba_zbb_zbs"),
    ("Outlined code", "Clang", "ilp32 lp64d", "-Oz -mllvm -enable-machine-outliner"),
    ("AVX2, AVX-512", "GCC", "sysv64 sysv32 win64", "-O3 -march=haswell"),
    ("AVX2, AVX-512", "Clang", "sysv64 win64 win32", "-O3 -march=skylake-avx512"),
    ("-fPIC", "GCC", "sysv64 sysv32 lp64d", "-O2 -fPIC"),
    ("-fPIC", "Clang", "sysv64 sysv32 lp64d", "-O2 -fPIC"),
    ("No unwind tables", "GCC", "sysv64 sysv32 win32", "-Os -fno-asynchronous-unwind-tables -fno-pic"),
    ("No unwind tables", "Clang", "sysv64 sysv32", "-Oz -fno-asynchronous-unwind-tables -fno-pic"),
    *(
        ("Cortex-M", compiler, "cortex-m0 cortex-m4f cortex-m33f cortex-m55f", level)
        for compiler in COMPILERS
        for level in ("-O0", "-O2", "-Os -g")
    ),
    ("Stack protector", "GCC", "sysv32 lp64d", "-O2 -fstack-protector-all"),
    ("Stack protector", "Clang", "sysv64 win64 win32", "-O2 -fstack-protector-all"),
    ("Clang for MinGW", "Clang", "mingw64 mingw32", "-O2"),
    ("PAC and BTI", "GCC", "aapcs64", "-O2 -fPIC -mbranch-protection=standard"),
    ("PAC and BTI", "GCC", "aapcs64", "-Os -march=armv8.5-a -mbranch-protection=pac-ret+leaf+b-key+bti"),
    ("PAC and BTI", "Clang", "aapcs64 win-arm64", "-O2 -mbranch-protection=standard"),
    ("PAC and BTI", "Clang", "aapcs64", "-Oz -march=armv8.5-a -mbranch-protection=standard"),
    ("Outlined code", "Clang", "aapcs64 apple-arm64", "-Oz"),
    ("SVE", "GCC", "aapcs64", "-O3 -march=armv9-a"),
    ("SVE", "Clang", "aapcs64", "-O3 -march=armv9-a"),
    ("Shadow call stack", "Clang", "aapcs64", "-O2 -ffixed-x18 -fsanitize=shadow-call-stack"),
)
_EQUAL = "equal"
_UNEXPLAINED = "unexplained"


def _sources(turn: int, everything: bool) -> list[str]:
    if everything:
        return list(dict.fromkeys(LARGE_FRAMES + OTHER_SOURCES))
    others = (OTHER_SOURCES[(2 * turn + step) % len(OTHER_SOURCES)] for step in range(2))
    return [LARGE_FRAMES[turn % len(LARGE_FRAMES)], *others]


def builds(everything: bool) -> Iterator[tuple[str, Build]]:
    """Each with its row. Every target and compiler meets every level and every kind of hardening."""
    for series, (target, compiler) in enumerate(product(ABIS, COMPILERS)):
        for step, level in enumerate(LEVELS if compiler == "Clang" or target in GCC else ()):
            turn = series * len(LEVELS) + step
            debug = ("-g",) * ((series // 4 + step) % 2)
            rotated = [HARDENING[(series // 2 + step) % len(HARDENING)]]
            for hardening, source in product(
                HARDENING if everything else rotated, _sources(turn, everything)
            ):
                # GCC 12 crashes on stack-clash protection for win64.
                usable = hardening[:1] if (compiler, target) == ("GCC", "win64") else hardening
                yield target, Build(compiler, target, (level, *usable, *debug), source)
    turn = 0
    for row, compiler, targets, flags in EXTRAS:
        for target in targets.split():
            turn += 1
            for source in _sources(turn, everything):
                yield row, Build(compiler, target, tuple(flags.split()), source)


def compare_size(build: Build, frame: callframe.Frame, size: int, qualifiers: str) -> str:
    """`equal`, or why the two figures are not meant to be."""
    if frame.frame_size == size:
        return _EQUAL
    if frame.frame_size is None:
        return "undecided"
    if any(base.kind == "realignment" for base in frame.bases):
        return "realigned"
    if qualifiers == "dynamic":
        return "dynamic"
    if "-msave-restore" in build.flags and [call.kind for call in frame.calls][:1] == ["tail"]:
        return "save routine dropped" if frame.frame_size == 0 else _UNEXPLAINED
    if build.abi.cpu == "arm":
        # GCC's figure leaves out the room above the saves for arguments from registers, which it notes here.
        note = rf"(?m)^{re.escape(frame.name)}:\n(?:.*\n)*?\t@ args = \d+, pretend = (\d+)"
        if (found := re.search(note, build.assembly().read_text())) and frame.frame_size == size + int(
            found[1]
        ):
            return "spilled arguments"
    return _UNEXPLAINED


def _sizes(build: Build) -> Iterator[tuple[str, str]]:
    usage = stack_usage(build.object().with_suffix(".su"))
    for frame in callframe.frames(build.object()).functions:
        name = undecorated(frame.name, build.abi)
        # A clone such as f.isra.0 is listed without its number. PC thunks are not listed.
        if stated := usage.get(name) or usage.get(name.rstrip("0123456789").rstrip(".")):
            yield (
                compare_size(build, frame, *stated),
                f"{frame.name}: frame_size {frame.frame_size}, GCC {stated}",
            )


def measure(build: Build) -> tuple[Counter[str], Counter[str], list[str]]:
    """Functions by verdict and by how their sizes compare, and all that needs looking at."""
    # The file does not say which C library's headers it was built with, and off_t differs among them.
    has_own_headers = build.abi.system == "windows" or (build.abi.system, build.compiler) == ("none", "Clang")
    report = callframe.check(
        build.object(), abi=build.abi.triple if has_own_headers else None,
        headers=[source_path(build.source)], flags=source_flags(),
    )  # fmt: skip
    verdicts = Counter[str](function.verdict for function in report.functions)
    verdicts["warning"] = report.summary.warnings
    remarks = []
    for function in report.functions:
        remarks += [f"{function.name}: undecided: {function.reason}"] * (function.verdict == "undecided")
        for each in function.findings:
            remarks.append(
                f"{function.name}: {each.severity} {each.rule} at {each.address:#x}: {each.message}"
            )
    sizes = list(_sizes(build)) if build.compiler == "GCC" else []
    remarks += [detail for outcome, detail in sizes if outcome == _UNEXPLAINED]
    return verdicts, Counter(outcome for outcome, _ in sizes), remarks


def _cells(verdicts: Counter[str], sizes: Counter[str]) -> list[object]:
    functions = verdicts["ok"] + verdicts["violation"] + verdicts["undecided"]
    undecided = f"{verdicts['undecided']} ({share(verdicts['undecided'], functions)})"
    equal = f"{sizes[_EQUAL]:,} of {sizes.total():,}" if sizes else "-"
    return [verdicts["object"], functions, verdicts["violation"], verdicts["warning"], undecided, equal]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument("--all", action="store_true", help="every source with every set of options")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    chosen = [
        each for each in builds(options.all) if each[1].target in options.targets or not options.targets
    ]
    source_path("lz4/"), source_path("zlib/")  # Fetched before the workers start.
    rows = defaultdict[str, tuple[Counter[str], Counter[str]]](lambda: (Counter(), Counter()))
    total = Counter[str](), Counter[str]()
    with ProcessPoolExecutor(options.jobs) as pool:
        results = pool.map(measure, [build for _, build in chosen])
        for (row, build), (verdicts, sizes, remarks) in zip(chosen, results, strict=True):
            for all_verdicts, all_sizes in (rows[row], total):
                all_verdicts.update(verdicts, object=1)
                all_sizes.update(sizes)
            if remarks:
                print(f"{build} ({build.object()})", *remarks, sep="\n    ", file=sys.stderr)
    print_table(
        ("Build", "Objects", "Functions", "Violations", "Warnings", "Undecided", "Size equals GCC's"),
        ([row, *_cells(*counts)] for row, counts in (*rows.items(), ("All", total))),
    )
    print_table(("`frame_size` against `-fstack-usage`", "Functions"), total[1].most_common())
    return int(bool(total[1][_UNEXPLAINED]))


if __name__ == "__main__":
    sys.exit(main())
