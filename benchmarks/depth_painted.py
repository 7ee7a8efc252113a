"""Holds `callframe depth` against painted stacks: natively on x86, under qemu-user on RISC-V.

    python -m benchmarks.depth_painted [--seeds N]

A driver fills a stack with a pattern, calls `entry` on it again and again, at each alignment that the
ABI allows, and reports the lowest byte that changed.
"""

from __future__ import annotations

import argparse
import platform
import re
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.depth_programs import GLIBC, NO_FATAL_ERROR, OTHER_LIBRARIES, call_graph
from callframe import depth
from tests.judges import GCC

TOLERANCE = 16
_DRIVER = """
int entry(void);
void run_on(char *top, int (*function)(void));
void finish(unsigned *result);
static _Alignas(64) volatile unsigned char stack[1 << 18];
int main(void) {
    static unsigned most;
    for (unsigned skew = 0; skew < 64; skew += ALIGNMENT) {
        unsigned top = sizeof stack - 64 - skew, lowest = 0;
        for (unsigned i = 0; i < sizeof stack; i++) stack[i] = 0xa5;
        for (unsigned i = 0; i < RUNS; i++) run_on((char *)stack + top, entry);
        while (lowest < top && stack[lowest] == 0xa5) lowest++;
        if (top - lowest > most) most = top - lowest;
    }
    finish(&most);
}
"""
_ROUTINES = {
    "x86-64": """
run_on: push %rbp; mov %rsp, %rbp; mov %rdi, %rsp; call *%rsi; leave; ret
finish: mov %rdi, %rsi; mov $1, %edi; mov $4, %edx; mov $1, %eax; syscall
        xor %edi, %edi; mov $60, %eax; syscall
bare_start: call main
""",
    "x86": """
run_on: push %ebp; mov %esp, %ebp; mov 8(%ebp), %esp; call *12(%ebp); leave; ret
finish: mov 4(%esp), %ecx; mov $1, %ebx; mov $4, %edx; mov $4, %eax; int $0x80
        xor %ebx, %ebx; mov $1, %eax; int $0x80
bare_start: call main
""",
    "riscv": """
run_on: addi sp, sp, -16; STORE ra, 0(sp); STORE s0, 8(sp); mv s0, sp; mv sp, a0; jalr a1
        mv sp, s0; LOAD ra, 0(sp); LOAD s0, 8(sp); addi sp, sp, 16; ret
finish: mv a1, a0; li a0, 1; li a2, 4; li NUMBER, 64; ecall
        li a0, 0; li NUMBER, 93; ecall
bare_start: .option norelax; la gp, __global_pointer$; call main
""",
}


class Target(NamedTuple):
    cpu: str
    emulator: str
    clang: tuple[str, ...]
    alignment: int = 16


TARGETS = {
    "sysv64": Target("x86-64", "qemu-x86_64", ("--target=x86_64-linux-gnu",)),
    "sysv32": Target("x86", "qemu-i386", ("--target=i686-linux-gnu",)),
    "lp64d": Target("riscv", "qemu-riscv64", ("--target=riscv64-linux-gnu", "-march=rv64gc")),
    "ilp32": Target(
        "riscv", "qemu-riscv32", ("--target=riscv32-unknown-elf", "-march=rv32imac", "-mabi=ilp32")
    ),
    "ilp32e": Target(
        "riscv", "qemu-riscv32", ("--target=riscv32-unknown-elf", "-march=rv32ec", "-mabi=ilp32e"), 4
    ),
}


class Case(NamedTuple):
    name: str
    abi: str
    source: str
    flags: tuple[str, ...] = ("-O2",)
    libraries: tuple[str, ...] | None = None
    """None for a program with no C library."""
    facts: str | None = None
    clang: bool = False


class Outcome(NamedTuple):
    bound: str
    bytes: int
    measured: int
    realignments: int
    """How many functions on the worst path align their frames to 64 bytes."""


def build(case: Case, folder: Path) -> Path:
    target, gcc = TARGETS[case.abi], GCC[case.abi]
    wide = case.abi.startswith("lp64")
    routines = (
        _ROUTINES[target.cpu].replace("STORE", "sd" if wide else "sw").replace("LOAD", "ld" if wide else "lw")
    )
    routines = routines.replace("NUMBER", "t0" if case.abi == "ilp32e" else "a7")
    (folder / "routines.s").write_text(f".globl run_on, finish, bare_start\n{routines}")
    (folder / "driver.c").write_text(_DRIVER)
    (folder / "case.c").write_text(case.source)
    compiler = [sys.executable, "-m", "ziglang", "clang", *target.clang] if case.clang else gcc
    bare = case.libraries is None
    plain = ["-ffreestanding", "-fno-stack-protector"] if bare else []
    subprocess.run([*compiler, *case.flags, *plain, "-w", "-c", "case.c"], cwd=folder, check=True)
    driver = [f"-DALIGNMENT={target.alignment}", f"-DRUNS={400 if bare else 2}", "driver.c", "routines.s"]
    linking = ["-nostdlib", "-Wl,-e,bare_start"] if bare else [*(case.libraries or ()), "-lm"]
    linking += ["-lgcc"] * ("-msave-restore" in case.flags)
    command = [*gcc, "-O1", "-static", "-Wl,-z,noexecstack", *driver, "case.o", *linking, "-o", "program"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "program"


def measure(case: Case, folder: Path) -> Outcome:
    program, target = build(case, folder), TARGETS[case.abi]
    native = target.cpu != "riscv" and platform.machine() == "x86_64"
    try:
        ran = subprocess.run(
            [program] if native else [target.emulator, program], capture_output=True, check=True
        )
    except OSError:  # a kernel without 32-bit support
        ran = subprocess.run([target.emulator, program], capture_output=True, check=True)
    facts = None
    if case.facts is not None:
        facts = folder / "facts.toml"
        facts.write_text(case.facts)
    (entry,) = depth(program, "entry", facts=facts).entries
    realigning = re.findall(r"(\w+)\(int x\) \{ _Alignas", case.source)
    realignments = sum(name in realigning for name in entry.path)
    return Outcome(entry.bound, entry.bytes, int.from_bytes(ran.stdout, "little"), realignments)


def generated(seeds: int) -> Iterator[Case]:
    """Every target, by GCC and by Clang, optimised or not, and with the options that shape frames."""
    seed = 0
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
                f"graph {seed}, {'clang' if clang else 'gcc'} {flags}",
                abi,
                source,
                tuple(flags.split()),
                clang=clang,
            )


def real_libraries() -> Iterator[Case]:
    for abi in ("sysv64", "sysv32", "lp64d"):
        yield from (
            Case(f"glibc {name}", abi, source, libraries=(), facts=NO_FATAL_ERROR)
            for name, source in GLIBC.items()
        )
    packed = ",".join(map(str, zlib.compress(b" ".join(b"%d" % (n * n) for n in range(400)))))
    for name, (source, library, facts) in OTHER_LIBRARIES.items():
        yield Case(
            name,
            "sysv64",
            source.replace("PACKED", packed),
            libraries=(library,),
            facts=NO_FATAL_ERROR + facts,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2, help="call graphs for each way of building")
    parser.add_argument("--only", default="", help="the cases whose line has this text")
    args = parser.parse_args()
    failed = False
    for title, cases in (("generated", generated(args.seeds)), ("library", real_libraries())):
        outcomes = []
        for case in (each for each in cases if args.only in f"{each.abi} {each.name}"):
            with tempfile.TemporaryDirectory() as folder:
                outcomes.append(outcome := measure(case, Path(folder)))
            excess = outcome.bytes - outcome.measured
            remark = f"  {outcome.realignments} realignments" * (outcome.realignments > 1)
            figures = f"{outcome.bound:9} {outcome.bytes:6} {excess:+6}{remark}"
            print(f"{case.abi:7} {case.name:48} {figures}", flush=True)
        excesses = [each.bytes - each.measured for each in outcomes if each.bound == "at-most"]
        under, close = sum(each < 0 for each in excesses), sum(0 <= each <= TOLERANCE for each in excesses)
        print(
            f"{title}: {len(outcomes)} programs, {len(excesses)} at-most, {under} under the measured use, "
            f"{close} within {TOLERANCE} bytes, greatest excess {max(excesses, default=0)}\n"
        )
        failed |= under > 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
