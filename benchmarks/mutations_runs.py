"""Runs the Arm mutants of `mutations_shapes.c` under qemu-user, to show that each edit is a fault.

Run it from the repository's root: python -m benchmarks.mutations_runs [--rounds N]
A function is called 64 times with known registers. Its callees test sp's alignment, and spoil all that they
may. Mutants that run as the unedited function does go to stderr.
"""

import argparse
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.builds import Build, source_path
from benchmarks.markdown import print_table
from benchmarks.mutations import SHAPES, builds
from benchmarks.mutations_arm_edits import ARM_MUTATIONS, spill_below_sp, use_a_misaligned_sp
from benchmarks.mutations_arm_listing import ArmListing
from benchmarks.mutations_draw import Pool, assembled
from benchmarks.mutations_forms import Forms

SYMPTOMS = ("A register, sp or mode changes", "Misaligned call", "Crash or hang", "Wrong result", "None")
_UNSEEN = ("unwind-info", "stack-clash")
"""They need an unwinder or a guard page. A spill below sp needs a signal, and QEMU lets sp be misaligned."""
_MISALIGNED = 3
_CALLS = 64
_DRIVER = """
typedef long function(long, long);
extern function NAMES;
static function *const table[] = {NAMES};
long call(long, long, function *), put(void *, long), state[32], cells[8];
long work_body(long a) { return (a * 5 + 3) & 255; }
long fill_body(long *v, long a) { for (int i = 0; i < 8; i++) v[i] = a + 3 * i; return 0; }
long *cell_body(long a) { cells[a] = 11 * a + 1; return cells + a; }
double scale_body(double a) { return 3 * a + 1; }
void run(long which) {
    for (long i = 0; i < 64; i++) { call(i & 7, i >> 3, table[which - 1]); put(state, sizeof state); }
}
"""
_AARCH64 = r"""
.globl _start, call, put
_start: ldr x0, [sp]; bl run; mov x0, #0
quit: mov x8, #93; svc #0
misaligned: mov x0, #3; b quit
put: mov x2, x1; mov x1, x0; mov x0, #1; mov x8, #64; svc #0; ret
call: ldr x9, =kept; mov x10, sp; stp x10, x30, [x9], #16
.irp n, 19,20,21,22,23,24,25,26,27,28,29; str x\n, [x9], #8; ldr x\n, =0x0101010101010101 * \n; .endr
.irp n, 8,9,10,11,12,13,14,15; movi v\n\().8b, #\n; .endr
sub sp, sp, #256; blr x2; add sp, sp, #256
ldr x9, =kept; ldp x10, x30, [x9], #16; ldr x11, =state; sub x12, sp, x10; mov sp, x10
mrs x13, fpcr; stp x0, x12, [x11], #16; str x13, [x11], #8
.irp n, 19,20,21,22,23,24,25,26,27,28,29; str x\n, [x11], #8; ldr x\n, [x9], #8; .endr
.irp n, 8,9,10,11,12,13,14,15; str d\n, [x11], #8; .endr
ret
.irp name, work, fill, cell, scale; .globl \name; .type \name, %function
\name: mov x9, sp; tst x9, #15; b.ne misaligned
stp x29, x30, [sp, #-16]!; stp xzr, xzr, [sp, #-16]!; bl \name\()_body
add sp, sp, #16; ldp x29, x30, [sp], #16; mov x9, #0; mov v8.d[1], xzr; ret
.endr
"""
_ARM = r"""
.syntax unified; .thumb; .globl _start, call, put
.irp name, _start, call, put; .type \name, %function; .endr
_start: ldr r0, [sp]; bl run; movs r0, #0
quit: movs r7, #1; svc #0
.irp n, 0, 1; .globl __aeabi_unwind_cpp_pr\n; __aeabi_unwind_cpp_pr\n:; .endr
misaligned: movs r0, #3; b quit
put: push {r7, lr}; mov r2, r1; mov r1, r0; movs r0, #1; movs r7, #4; svc #0; pop {r7, pc}
.irp name, work, fill, cell, scale; .globl \name; .type \name, %function
\name: mov r3, sp; lsls r3, #29; bne misaligned
push {r3, lr}; sub sp, #24; str r3, [sp]; bl \name\()_body; add sp, #24
movs r3, #0; mov r12, r3; pop {r3, pc}
.endr
call: push {r3-r7, lr}; .irp n, 8,9,10,11; mov r3, r\n; push {r3}; .endr
ldr r3, =kept; mov r4, sp; str r4, [r3]
.irp n, 4,5,6,7,8,9,10,11; ldr r3, =0x01010101 * \n; mov r\n, r3; .endr
.if VFP; .irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31; movs r3, #\n; vmov s\n, r3; .endr; .endif
sub sp, #256; blx r2; add sp, #256
ldr r3, =kept; ldr r3, [r3]; mov r1, sp; subs r1, r3; mov sp, r3
ldr r2, =state; stmia r2!, {r0, r1, r4-r7}
.irp n, 11,10,9,8; mov r3, r\n; stmia r2!, {r3}; pop {r3}; mov r\n, r3; .endr
.if VFP; vstmia r2!, {d8-d15}; vmrs r3, fpscr; and r3, r3, #0xc00000; str r3, [r2]; .endif
pop {r3-r7, pc}
"""


class _Harness:
    def __init__(self, build: Build, listing: ArmListing, folder: Path) -> None:
        self._gcc, self._folder = build._replace(compiler="GCC").driver, folder
        self._word, self._names = build.abi.word, [each.name for each in listing.functions]
        routines = _AARCH64 if self._word == 8 else _ARM.replace("VFP", str(int("vfp" in build.abi.name)))
        (folder / "routines.s").write_text(f"{routines}.ltorg; .bss; .p2align 4; kept: .zero 128\n")
        (folder / "driver.c").write_text(_DRIVER.replace("NAMES", ", ".join(self._names)))
        subprocess.run([*self._gcc, "-O1", "-c", "driver.c", "routines.s"], cwd=folder, check=True)

    def link(self, made: Path) -> Path:
        command = [
            *self._gcc,
            "-nostdlib",
            "-static",
            "-Wl,-z,noexecstack",
            made,
            "driver.o",
            "routines.o",
            "-lgcc",
        ]
        subprocess.run([*command, "-o", made.stem], cwd=self._folder, check=True, capture_output=True)
        return self._folder / made.stem

    def run(self, program: Path, name: str) -> tuple[int, list[bytes]]:
        """The exit status, and the state after each call. The number of arguments chooses the function."""
        emulator = "qemu-aarch64" if self._word == 8 else "qemu-arm"
        limits = ["prlimit", "--core=0", "--cpu=1"]
        with (self._folder / "states").open("w+b") as states:
            command = [*limits, "--fsize=65536", emulator, program, *["x"] * self._names.index(name)]
            status = subprocess.run(command, stdout=states, stderr=subprocess.DEVNULL).returncode
            states.seek(0)
            return status, list(iter(partial(states.read, 32 * self._word), b""))

    def symptom(self, original: Path, mutant: Path, name: str) -> str:
        (status, expected), (ending, found) = self.run(original, name), self.run(mutant, name)
        if status or len(expected) != _CALLS or len({each[self._word :] for each in expected}) > 1:
            raise RuntimeError(f"{name} fails before any edit")
        changed = any(each[self._word :] != expected[0][self._word :] for each in found)
        shown = (changed, ending == _MISALIGNED, ending != 0, found != expected, True)
        return SYMPTOMS[shown.index(True)]


def _symptoms(build: Build, options: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """The same seed draws the same mutants as in `mutations`."""
    listing = ArmListing(build.assembly().read_text(), build.abi)
    dice = Random(f"{options.seed} {build}")
    pool = Pool(listing, source_path(SHAPES).read_text(), list(ARM_MUTATIONS), dice)
    with TemporaryDirectory() as folder:
        maker, harness = Forms(build, listing, Path(folder)), _Harness(build, listing, Path(folder))
        original = harness.link(maker.make("object", listing.edited(), "original").path)
        for turn in range(options.rounds):
            drawn, stem = pool.draw(locals_first=turn % 3 > 0), f"round{turn}"
            chosen, text = assembled(listing, drawn, partial(maker.unfit_lines, name=stem))
            mutant = harness.link(maker.make("object", text, stem).path)
            for function, kind, edit in chosen:
                if kind.rule not in _UNSEEN and kind.edits not in (spill_below_sp, use_a_misaligned_sp):
                    symptom = harness.symptom(original, mutant, function.name)
                    if symptom == SYMPTOMS[-1]:
                        print(f"{build}, {function.name}: {kind} {list(edit.values())}", file=sys.stderr)
                    yield f"`{kind.rule}`: {kind}", symptom


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    counts = defaultdict[str, Counter[str]](Counter)
    for build, _ in builds():
        if build.source == SHAPES and build.abi.system in ("linux", "none"):
            for kind, symptom in _symptoms(build, options):
                counts[kind][symptom] += 1
    total = sum(counts.values(), Counter[str]())
    groups = (*sorted(counts.items()), ("All", total))
    rows = ([name, each.total(), *map(each.__getitem__, SYMPTOMS)] for name, each in groups)
    print_table(("Rule: edit", "Mutants", *SYMPTOMS), rows)
    return int(bool(total[SYMPTOMS[-1]]))


if __name__ == "__main__":
    sys.exit(main())
