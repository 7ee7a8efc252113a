"""The programs of the painted benchmark, each with its way of being built. A name is `family: variant`."""

import zlib
from collections.abc import Iterator
from itertools import cycle, product
from random import Random

from benchmarks.depth_idioms import IDIOMS, TRAVELS, program
from benchmarks.depth_programs import GLIBC, NO_FATAL_ERROR, OTHER_LIBRARIES, call_graph
from benchmarks.depth_runs import ARM_TARGETS, PICOLIBC, TARGETS, Case

_LEVELS = ("-O0", "-O1", "-O2", "-O2", "-O3", "-Os", "-Os")
_POINTERS = [(family, variant) for family in IDIOMS if family != "red zone" for variant in IDIOMS[family]]
_ARM_OPTIONS = {
    "aapcs64": ("-O0", "-O2", "-Oz", "-O2 -fstack-clash-protection", "-O2 -mbranch-protection=standard"),
    "aapcs32-vfp": ("-O0 -marm", "-O2 -marm", "-O0 -mthumb", "-Oz -mthumb", "-O2 -fstack-clash-protection"),
}
_PICOLIBC_STARTS = (
    ("--crt0=minimal", "main"),
    ("--crt0=minimal", "printf"),
    ("", "main"),
    ("", "a constructor"),
    ("--crt0=hosted", "main"),
    ("--crt0=hosted", "atexit"),
)


def call_graphs(first_seed: int, seeds: int) -> Iterator[Case]:
    """Every target, by GCC and by Clang, optimised or not, and with the options that shape frames."""
    seed = 1000 * (first_seed - 1)
    for abi in TARGETS:
        builds = [(False, "-O0"), (False, "-O2"), (False, "-Os"), (True, "-O2"), (True, "-O0")]
        builds += {
            "sysv64": [
                (False, "-O2 -fstack-clash-protection"),
                (False, "-O2 -mindirect-branch=thunk"),
                (False, "-O2 -DMS"),
            ],
            "sysv32": [(False, "-O2 -fstack-clash-protection"), (False, "-O2 -fno-pie")],
            "lp64d": [(False, "-Os -msave-restore"), (True, "-Os -msave-restore")],
        }.get(abi, [])
        for clang, flags in builds * seeds:
            seed += 1
            source = call_graph(seed, "__attribute__((ms_abi))" if "-DMS" in flags else "")
            yield Case(
                f"call graph: {seed}",
                abi,
                source,
                tuple(flags.split()),
                clang=clang,
            )


def real_libraries() -> Iterator[Case]:
    for abi in ("sysv64", "sysv32", "lp64d"):
        yield from (
            Case(f"library: glibc {name}", abi, source, libraries=(), facts=NO_FATAL_ERROR)
            for name, source in GLIBC.items()
        )
    packed = ",".join(map(str, zlib.compress(b" ".join(b"%d" % (n * n) for n in range(400)))))
    for name, (source, library, facts) in OTHER_LIBRARIES.items():
        yield Case(
            f"library: {name}",
            "sysv64",
            source.replace("PACKED", packed),
            libraries=(library,),
            facts=NO_FATAL_ERROR + facts,
        )


def _case(dice: Random, name: str, abi: str, clang: bool, flags: list[str], *idioms: tuple[str, str]) -> Case:
    (source, *others), least = program(dice, *idioms)
    options = (dice.choice(_LEVELS), *flags)
    return Case(name, abi, source, options, clang=clang, other_sources=tuple(others), least=least)


def idioms(dice: Random, seeds: int) -> Iterator[Case]:
    """Each variant by both compilers, with LTO and without. The targets take turns."""
    targets = cycle(TARGETS)
    for family, variants in IDIOMS.items():
        for variant, _, clang, lto in product(variants, range(seeds), (False, True), (False, True)):
            abi, chain = "sysv64" if family == "red zone" else next(targets), [(family, variant)]
            if dice.random() < 0.15:
                chain.append(dice.choice(_POINTERS))
            # Only code for a fixed address lets x86 compilers fold a bias into the table's address.
            fixed = dice.random() < (0.75 if family == "biased table" else 0.5)
            flags = ["-fno-pic" if fixed else dice.choice(("-fPIC", "-fPIE")), *["-flto"] * lto]
            case = _case(dice, " under ".join(map(": ".join, chain)), abi, clang, flags, *chain)
            yield case if fixed or not TARGETS[abi].loader else case._replace(linking=("-pie",))


def travels(dice: Random, seeds: int) -> Iterator[Case]:
    """Each variant by both compilers, with debug information and without; GCC's also with LTO.

    GNU ld cannot link the DWARF 5 that Clang writes for RISC-V.
    """
    targets = cycle([each for each in (*TARGETS, *ARM_TARGETS) if each != "ilp32e"])
    builds = ((False, ["-g"]), (True, ["-g", "-gdwarf-4"]), (False, ["-g", "-flto"]), (False, []), (True, []))
    for family, variants in TRAVELS.items():
        for variant, _, (clang, flags) in product(variants, range(seeds), builds):
            options = ["-fno-pic", "-fno-strict-aliasing", *flags]
            yield _case(dice, f"{family}: {variant}", next(targets), clang, options, (family, variant))


def _behind(dice: Random, start: str, abi: str, way_in: str, flags: list[str], clang: bool) -> Case:
    """A program that starts in its C library. Half have only direct calls, so that a bound is in reach."""
    chain = dice.choice([[], [dice.choice(_POINTERS)]])
    name = " over ".join([f"{start} start-up: {way_in}", *map(": ".join, chain)])
    return _case(dice, name, abi, clang, flags, *chain)._replace(start=start, way_in=way_in)


def picolibc_programs(dice: Random, seeds: int) -> Iterator[Case]:
    """lld cannot read picolibc's linker script, so only GCC has LTO here."""
    builds = ((False, []), (False, ["-flto"]), (True, []))
    targets = list(PICOLIBC)
    for turn, ((crt0, way_in), _) in enumerate(product(_PICOLIBC_STARTS, range(2 * seeds))):
        for step, (clang, flags) in enumerate(builds):
            case = _behind(dice, "picolibc", targets[(turn + step) % len(targets)], way_in, flags, clang)
            yield case._replace(linking=tuple(crt0.split()))


def glibc_programs(dice: Random) -> Iterator[Case]:
    """They are few, since each is most of a C library."""
    ways, builds = ("main", "a constructor", "atexit"), cycle(product((False, True), ([], ["-flto"])))
    for abi, way_in in product(("sysv64", "sysv32", "lp64d"), ways):
        clang, flags = next(builds)
        yield _behind(dice, "glibc", abi, way_in, ["-fPIE", *flags], clang)


def arm_programs(dice: Random, seeds: int) -> Iterator[Case]:
    """Call graphs with the options that shape frames, then each idiom once, and static glibc."""
    for abi, options in _ARM_OPTIONS.items():
        for clang, flags, _ in product((False, True), options, range(seeds)):
            seed = dice.randrange(1 << 20)
            yield Case(f"call graph: {seed}", abi, call_graph(seed, ""), tuple(flags.split()), clang=clang)
        for idiom in _POINTERS:
            clang, flags = dice.random() < 0.5, [dice.choice(("-fno-pic", "-fPIE"))]
            flags += [dice.choice(("-marm", "-mthumb"))] * (abi != "aapcs64")
            flags += ["-flto"] * (not clang and dice.random() < 0.5)
            yield _case(dice, ": ".join(idiom), abi, clang, flags, idiom)
        for name, source in GLIBC.items():
            yield Case(f"library: glibc {name}", abi, source, libraries=(), facts=NO_FATAL_ERROR)


def cases(seed: int, seeds: int) -> Iterator[Case]:
    yield from idioms(Random(f"idioms {seed}"), seeds)
    yield from picolibc_programs(Random(f"picolibc {seed}"), seeds)
    yield from glibc_programs(Random(f"glibc {seed}"))
    yield from call_graphs(seed, seeds)
    yield from real_libraries()
    yield from arm_programs(Random(f"arm {seed}"), seeds)
    yield from travels(Random(f"travels {seed}"), seeds)
