"""Feeds truncated and corrupted binaries, built here by clang and lld, to the loaders.

Run it from the repository's root: python -m benchmarks.fuzz_binaries [--count N] [--seed N]
A failure is any error but CallframeError, a cut file that loads, or a file that takes over five seconds.
"""

import argparse
import io
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.load import CONTAINERS, identify, load
from callframe.load.containers import members
from callframe.load.demangle import demangle
from callframe.toolchain.tools import embedded

_SECONDS = 5
_MEMORY = 2 << 30
_SOURCE = """
#ifdef _WIN32
#define IMPORTED __declspec(dllimport)
#define EXPORTED __declspec(dllexport)
#else
#define IMPORTED
#define EXPORTED
__thread int counter;
int next() { return counter++; }
#endif
extern "C" IMPORTED int use(void *);
struct Guard { int depth; ~Guard() { use(this); } };
inline int twice(int n) { char text[9]; return 2 * use(text) + n; }
int (*hook)(int) = twice;
EXPORTED int pick(int n) {
    Guard guard{n};
    alignas(64) double table[40];
    switch (n) {
    case 0: return use(table);
    case 1: return hook(3) + 1;
    case 2: return use(__builtin_alloca(guard.depth));
    case 3: try { return use(0); } catch (...) { return 7; }
    case 4: return twice(n) - 4;
    }
    return 0;
}
"""
_BUILDS = {
    "x64.o": "clang --target=x86_64-linux-gnu -fPIC -gdwarf-5",
    "x86.o": "clang --target=i686-linux-gnu -fPIC -gdwarf-4",
    "rv64.o": "clang --target=riscv64-linux-gnu -fPIC -mrelax -gdwarf-5",
    "rv32.o": "clang --target=riscv32-linux-gnu -g -fno-exceptions -fno-asynchronous-unwind-tables "
    "-Dtry=if(n) -Dcatch(...)=else",
    "msvc64.obj": "clang --target=x86_64-windows-msvc -g",
    "msvc32.obj": "clang --target=i686-windows-msvc -gdwarf-4",
    "mingw64.obj": "clang --target=x86_64-windows-gnu -g",
    "mingw32.obj": "clang --target=i686-windows-gnu",
    "arm64.obj": "clang --target=aarch64-windows-msvc -g",
    "mac-x64.o": "clang --target=x86_64-apple-macos12 -gdwarf-4 -fomit-frame-pointer",
    "mac-arm64.o": "clang --target=arm64-apple-macos12 -gdwarf-5",
    "mac-x64.dylib": "ld64.lld -arch x86_64 -dylib -no_fixup_chains mac-x64.o",
    "mac-arm64.bundle": "ld64.lld -arch arm64 -bundle -fixup_chains mac-arm64.o",
    "x64.so": "ld.lld -shared --eh-frame-hdr --pack-dyn-relocs=relr x64.o",
    "x86.so": "ld.lld -shared --eh-frame-hdr --hash-style=gnu --strip-debug x86.o",
    "rv64.so": "ld.lld -shared --eh-frame-hdr rv64.o",
    "rv32.elf": "ld.lld --unresolved-symbols=ignore-all --noinhibit-exec rv32.o",
    "use64.lib": "lld-link -lib -machine:x64 -def:use.def",
    "use32.lib": "lld-link -lib -machine:x86 -def:use.def",
    "use-arm64.lib": "lld-link -lib -machine:arm64 -def:use.def",
    "arm64.dll": "lld-link -dll -noentry -nodefaultlib -force -Brepro arm64.obj use-arm64.lib",
    "msvc64.dll": "lld-link -dll -noentry -nodefaultlib -force -Brepro msvc64.obj use64.lib",
    "mingw64.dll": "lld-link -dll -noentry -force -Brepro -lldmingw -debug:dwarf mingw64.obj use64.lib",
    "mingw32.dll": "lld-link -dll -noentry -force -Brepro -lldmingw -safeseh:no mingw32.obj use32.lib",
}
_ARCHIVES = {
    "gnu.a": "gnu x64.o mingw32.obj",
    "bsd.a": "bsd x86.o rv32.o",
    "coff.lib": "coff msvc64.obj",
    "darwin.a": "darwin mac-arm64.o",
}
_DARWIN_LINKER = ("ld64.lld-19", "-platform_version", "macos", "12", "12", "-undefined", "dynamic_lookup")
_UNIVERSAL = {"fat.dylib": ("mac-x64.dylib", "mac-arm64.bundle"), "fat.a": ("darwin.a",)}
_EXTREMES = (0, 1, 0x7F, 0x80, 0xFF, 0x7FFF, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 2**63, 2**64 - 1)


class Trial(NamedTuple):
    number: int
    sample: str
    cut: bool
    outcome: str
    """`loaded`, `refused`, or what went wrong."""
    seconds: float


class _Hang(BaseException):
    """No `except Exception` may swallow it."""


def _without_section_headers(data: bytes) -> bytes:
    """An x86-64 ELF file that ends with its last segment."""
    field = lambda offset, size: int.from_bytes(data[offset : offset + size], "little")  # noqa: E731
    segments = range(field(0x20, 8), field(0x20, 8) + 56 * field(0x38, 2), 56)
    end = max(field(segment + 8, 8) + field(segment + 32, 8) for segment in segments)
    return data[:0x28] + bytes(8) + data[0x30:0x3C] + bytes(4) + data[0x40:end]


def build_samples() -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "sample.cpp").write_text(_SOURCE)
        (folder / "use.def").write_text("LIBRARY use.dll\nEXPORTS\nuse\n")
        commands = []
        for output, command in _BUILDS.items():
            tool, *arguments = command.split()
            if tool == "clang":
                arguments += ["-O1", "-fdebug-compilation-dir=.", "-c", "sample.cpp"]
            arguments += [f"-out:{output}"] if tool == "lld-link" else ["-o", output]
            commands.append([*(_DARWIN_LINKER if tool == "ld64.lld" else embedded(tool)), *arguments])
        for output, command in _ARCHIVES.items():
            form, *objects = command.split()
            commands.append([*embedded("ar"), f"--format={form}", "rcs", output, *objects])
        commands += [
            ["llvm-lipo-19", "-create", *parts, "-output", name] for name, parts in _UNIVERSAL.items()
        ]
        for command in commands:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        samples = {output: (folder / output).read_bytes() for output in (*_BUILDS, *_ARCHIVES, *_UNIVERSAL)}
    # lld pads the string table with zeros that no header mentions, so their loss cannot be seen.
    samples["mingw64.dll"] = samples["mingw64.dll"].rstrip(b"\0") + b"\0"
    samples["bare.so"] = _without_section_headers(samples["x64.so"])
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(zipfile.ZipInfo("gnu.a"), samples["gnu.a"], zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo("msvc64.dll"), samples["msvc64.dll"])
        archive.writestr(zipfile.ZipInfo("fat.dylib"), samples["fat.dylib"], zipfile.ZIP_DEFLATED)
    return {**samples, "sample.whl": wheel.getvalue()}


def read_everything(data: bytes, path: str) -> None:
    if identify(data) in CONTAINERS:
        found = list(members(data, path))
        if not found:
            raise CallframeError("no members")
        for member in found:
            if member.error:
                raise member.error
            read_everything(member.data, member.path)
        return
    program = load(data, path)
    for entry in program.unwind:
        _ = entry.parent, entry.prologue_end, entry.system_frame
        with suppress(CallframeError):
            rows = entry.rows()
            assert rows[0].address == entry.start and rows[-1].address < entry.end
        with suppress(CallframeError):
            entry.landing_pads()
            entry.funclets()
    for symbol in program.symbols:
        demangle(symbol.name)
        program.line_at(symbol.address)
        if symbol.kind == "function" and program.debug:
            program.debug.variables(symbol.address)


def corrupted(data: bytes, generator: random.Random) -> bytes:
    """Headers and tables lie at both ends of a file, so half of the edits go there."""
    edited = bytearray(data)
    for _ in range(generator.choice((1, 1, 2, 4, 16))):
        anywhere, near = generator.randrange(len(data)), generator.randrange(min(len(data), 1024))
        # A linked file is mostly the zeros that fill its pages.
        while anywhere and not any(data[anywhere : anywhere + 16]):
            anywhere = generator.randrange(len(data))
        place = generator.choice((anywhere, anywhere, near, len(data) - 1 - near))
        size = generator.choice((1, 1, 2, 4, 8))
        place -= place % size
        old = int.from_bytes(data[place : place + size], "little")
        elsewhere = int.from_bytes(data[anywhere - anywhere % size :][:size], "little")
        flipped, nudged = old ^ 1 << generator.randrange(8 * size), old + generator.randint(-16, 16)
        new = generator.choice(
            (generator.choice(_EXTREMES), generator.getrandbits(64), flipped, nudged, elsewhere)
        )
        edited[place : place + size] = (new % 256**size).to_bytes(size, "little")
    return bytes(edited)


def _hang(*_: object) -> None:
    raise _Hang


def trials(samples: dict[str, bytes], count: int, seed: int) -> Iterator[Trial]:
    previous = signal.signal(signal.SIGPROF, _hang)
    try:
        for number in range(count):
            generator = random.Random(f"{seed} {number}")
            name, data = generator.choice(list(samples.items()))
            cut = generator.random() < 0.2
            lost = generator.choice((generator.randint(1, 64), generator.randint(1, len(data))))
            data = data[:-lost] if cut else corrupted(data, generator)
            started = time.process_time()
            signal.setitimer(signal.ITIMER_PROF, _SECONDS)
            try:
                read_everything(data, name)
                outcome = f"loaded with {lost} bytes cut off" if cut else "loaded"
            except CallframeError:
                outcome = "refused"
            except (Exception, _Hang):
                outcome = traceback.format_exc(limit=-2)
            signal.setitimer(signal.ITIMER_PROF, 0)
            yield Trial(number, name, cut, outcome, time.process_time() - started)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=60_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    samples = build_samples()
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    counts: Counter[tuple[bool, str]] = Counter()
    slowest = 0.0
    for trial in trials(samples, arguments.count, arguments.seed):
        failed = trial.outcome not in ("loaded", "refused")
        if failed:
            print(f"trial {trial.number}, {trial.sample}: {trial.outcome}", file=sys.stderr)
        counts[trial.cut, "failed" if failed else trial.outcome] += 1
        slowest = max(slowest, trial.seconds)
    print("| Files | Refused | Loaded | Failures |\n|---|---|---|---|")
    for cut, title in ((True, "Truncated"), (False, "Corrupted")):
        print(f"| {title} |", *(f"{counts[cut, outcome]:,} |" for outcome in ("refused", "loaded", "failed")))
    print(f"\n{len(samples)} samples; the slowest file took {slowest:.2f} s")
    return int(any(outcome == "failed" for _, outcome in counts))


if __name__ == "__main__":
    sys.exit(main())
