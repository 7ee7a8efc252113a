"""Builds a program, and measures the stack that a real run of it uses.

| Start | How it is measured |
|---|---|
| `entry` | A driver fills a stack with a pattern, and calls `entry` on it many times at each alignment |
| `picolibc` | Unicorn runs the image from reset, in RAM that is filled with the pattern |
| `glibc` | The kernel's fresh stack is all zeros, and the program looks at it as it exits |

Each finds the lowest byte that changed. x86 runs natively, and the others under qemu-user but for picolibc.
"""

import platform
import re
import shlex
import subprocess
from pathlib import Path
from typing import Literal, NamedTuple

from benchmarks.depth_programs import WAYS_IN
from callframe.toolchain import tools
from tests.judges import GCC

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
_MEMORY_FUNCTIONS = """
void *memset(volatile char *to, int c, __SIZE_TYPE__ n) { while (n) to[--n] = c; return (void *)to; }
void *memcpy(volatile char *to, char *in, __SIZE_TYPE__ n) { while (n--) to[n] = in[n]; return (void *)to; }
"""
_MAINS = {
    "picolibc": """
__attribute__((noipa)) void _exit(int status) { for (;;); }
int main(void) { work(); if (!EXITS) _exit(0); return 0; }
""",
    "glibc": """
void finish(unsigned *result);
static char *top;
__attribute__((destructor)) static void report(void) {
    static unsigned used = 1 << 16;
    while (!((volatile char *)top)[-(long)used]) used--;
    finish(&used);
}
int main(int count, char **arguments) { top = (char *)(arguments - 1); work(); return 0; }
""",
}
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
    "aarch64": """
run_on: stp x29, x30, [sp, #-16]!; mov x29, sp; mov sp, x0; blr x1; mov sp, x29; ldp x29, x30, [sp], #16; ret
finish: mov x1, x0; mov x0, #1; mov x2, #4; mov x8, #64; svc #0
        mov x0, #0; mov x8, #93; svc #0
bare_start: bl main
""",
    "thumb": """
.syntax unified; .thumb; .type run_on, %function; .type finish, %function; .type bare_start, %function
run_on: push {r4, lr}; mov r4, sp; mov sp, r0; blx r1; mov sp, r4; pop {r4, pc}
finish: mov r1, r0; movs r0, #1; movs r2, #4; movs r7, #4; svc #0
        movs r0, #0; movs r7, #1; svc #0
bare_start: bl main
""",
    "riscv": """
run_on: addi sp, sp, -16; STORE ra, 0(sp); STORE s0, 8(sp); mv s0, sp; mv sp, a0; jalr a1
        mv sp, s0; LOAD ra, 0(sp); LOAD s0, 8(sp); addi sp, sp, 16; ret
finish: mv a1, a0; li a0, 1; li a2, 4; li NUMBER, 64; ecall
        li a0, 0; li NUMBER, 93; ecall
bare_start: .option norelax; lla gp, __global_pointer$; call main
""",
}


class Target(NamedTuple):
    cpu: str
    emulator: str
    clang: tuple[str, ...]
    alignment: int = 16
    loader: str | None = None
    """The dynamic linker, where Debian has glibc for the target."""


TARGETS = {
    "sysv64": Target(
        "x86-64", "qemu-x86_64", ("--target=x86_64-linux-gnu",), loader="/lib64/ld-linux-x86-64.so.2"
    ),
    "sysv32": Target(
        "x86", "qemu-i386", ("--target=i686-linux-gnu",), loader="/usr/i686-linux-gnu/lib/ld-linux.so.2"
    ),
    "lp64d": Target(
        "riscv",
        "qemu-riscv64",
        ("--target=riscv64-linux-gnu", "-march=rv64gc"),
        loader="/usr/riscv64-linux-gnu/lib/ld-linux-riscv64-lp64d.so.1",
    ),
    "ilp32": Target(
        "riscv", "qemu-riscv32", ("--target=riscv32-unknown-elf", "-march=rv32imac", "-mabi=ilp32")
    ),
    "ilp32e": Target(
        "riscv", "qemu-riscv32", ("--target=riscv32-unknown-elf", "-march=rv32ec", "-mabi=ilp32e"), 4
    ),
}
ARM_TARGETS = {
    "aapcs64": Target("aarch64", "qemu-aarch64", ("--target=aarch64-linux-gnu", "-mno-outline-atomics")),
    "aapcs32": Target(
        "thumb", "qemu-arm", ("--target=thumbv7m-none-eabi", "-fshort-enums", "-meabi", "gnu"), 8
    ),
}
"""They run the programs of `depth_flows`."""
ARMHF = Target("thumb", "qemu-arm", ("--target=armv7ve-linux-gnueabihf", "-meabi", "gnu"), 8)
_FOR_GCC = {
    "aapcs64": ["-mno-outline-atomics"],
    "aapcs32": ["-mthumb", "-march=armv7-m", "-mfloat-abi=soft"],
    "aapcs32-vfp": ["-march=armv7ve+fp"],
}

_FOR_LLD = {"ilp32": ["-Wl,-melf32lriscv"], "lp64d": ["-Wl,-mllvm,-mattr=+d"]}
"""It lacks the emulation that GCC names, and warns unless it is told of the extension."""
PICOLIBC = {"ilp32": "rv32imac", "ilp32e": "rv32emac", "lp64": "rv64imac"}
"""The -march of the library for each convention."""


class Case(NamedTuple):
    name: str
    abi: str
    source: str
    flags: tuple[str, ...] = ("-O2",)
    libraries: tuple[str, ...] | None = None
    """None for a program with no C library."""
    facts: str | None = None
    clang: bool = False
    other_sources: tuple[str, ...] = ()
    start: Literal["entry", "picolibc", "glibc"] = "entry"
    way_in: str = "main"
    """For a start in a C library, a key of `WAYS_IN`."""
    linking: tuple[str, ...] = ()
    """More options for the link: `-pie`, or one of picolibc's `--crt0`."""
    least: int = 1
    """A run that uses less has missed the path that it was made for."""

    @property
    def gcc(self) -> list[str]:
        if self.start != "picolibc":
            return [*GCC[self.abi], *_FOR_GCC.get(self.abi, ())]
        target = [f"-march={PICOLIBC[self.abi]}", f"-mabi={self.abi}"]
        return ["riscv64-unknown-elf-gcc", "--specs=picolibc.specs", *target]

    @property
    def target(self) -> Target:
        return (TARGETS | ARM_TARGETS | {"aapcs32-vfp": ARMHF})[self.abi]

    @property
    def objects(self) -> list[str]:
        return [f"case{number or ''}.o" for number in range(1 + len(self.other_sources))]

    def tool(self, name: str) -> str:
        return self.gcc[0].removesuffix("gcc") + name


def _make(folder: Path, *command: str) -> None:
    """Each command is added to `build.sh`, for whoever wants to repeat it."""
    with (folder / "build.sh").open("a") as script:
        print(shlex.join(command), file=script)
    subprocess.run(command, cwd=folder, check=True)


def _compile(case: Case, folder: Path) -> None:
    compiler = case.gcc
    if case.clang and case.start == "picolibc":
        triple = f"--target=riscv{PICOLIBC[case.abi][2:4]}-unknown-elf"
        compiler = [*tools.embedded("clang"), triple, *case.gcc[2:]]
    elif case.clang:
        compiler = [*tools.embedded("clang"), *case.target.clang]
    plain = ["-ffreestanding", "-fno-stack-protector"] if case.libraries is None else []
    for name, text in zip(case.objects, (case.source, *case.other_sources), strict=True):
        (source := (folder / name).with_suffix(".c")).write_text(text)
        _make(folder, *compiler, *case.flags, *plain, "-w", "-c", source.name)


def _routines(case: Case) -> str:
    store, load = ("sd", "ld") if case.abi.startswith("lp64") else ("sw", "lw")
    text = _ROUTINES[case.target.cpu].replace("STORE", store).replace("LOAD", load)
    return ".globl run_on, finish, bare_start" + text.replace(
        "NUMBER", "t0" if case.abi == "ilp32e" else "a7"
    )


def _driver(case: Case, folder: Path) -> list[str]:
    """Compiles what calls `entry`, without LTO, so that `entry` remains a function."""
    bare = case.libraries is None
    if case.start == "entry":
        text = _DRIVER + _MEMORY_FUNCTIONS * bare
        options = [f"-DALIGNMENT={case.target.alignment}", f"-DRUNS={400 if bare else 2}"]
    else:
        text = f"int entry(void);\n{WAYS_IN[case.way_in]}{_MAINS[case.start]}"
        options = [f"-DEXITS={int('--crt0=hosted' in case.linking)}"]
    (folder / "driver.c").write_text(text)
    _make(folder, *case.gcc, "-O1", "-w", *options, "-c", "driver.c")
    if case.start == "picolibc":
        return ["driver.o"]
    (folder / "routines.s").write_text(_routines(case))
    return ["driver.o", "routines.s"]


def build(case: Case, folder: Path) -> Path:
    _compile(case, folder)
    inputs, options = [*_driver(case, folder), *case.objects], [*case.linking]
    if "-pie" in options:
        options += [f"-Wl,--dynamic-linker={case.target.loader}"]
    else:
        options += ["-static"]
    if case.libraries is not None:
        inputs += [*case.libraries, "-lm"]
    elif case.start == "entry":
        options += ["-nostdlib", "-Wl,-e,bare_start"]
    inputs += ["-lgcc"] * ("-msave-restore" in case.flags)
    if "-flto" in case.flags and case.clang:
        # Only lld reads Clang's bitcode. GCC runs the first `ld` that it finds under -B.
        (folder / "ld").write_text(f'#!/bin/sh\nexec {shlex.join(tools.embedded("ld.lld"))} "$@"\n')
        (folder / "ld").chmod(0o755)
        options += ["-B.", "-fno-use-linker-plugin", *_FOR_LLD.get(case.abi, ())]
    elif "-flto" in case.flags:
        options += [*case.flags, "-w"]
    _make(folder, *case.gcc, *options, "-Wl,-z,noexecstack", *inputs, "-o", "program")
    return folder / "program"


def symbols(case: Case, program: Path) -> dict[str, int]:
    listed = subprocess.run([case.tool("nm"), program], capture_output=True, text=True, check=True).stdout
    return {name: int(address, 16) for address, name in re.findall(r"^(\w+) \w (\S+)$", listed, re.M)}


def _run_from_reset(case: Case, program: Path) -> int:
    import unicorn
    from unicorn import riscv_const

    flash, at = program.with_suffix(".bin"), symbols(case, program)
    subprocess.run([case.tool("objcopy"), "-O", "binary", program, flash], check=True)
    mode = unicorn.UC_MODE_RISCV64 if case.abi == "lp64" else unicorn.UC_MODE_RISCV32
    cpu, ram, top = unicorn.Uc(unicorn.UC_ARCH_RISCV, mode), at["__data_start"] & -4096, at["__stack"]
    cpu.mem_map(at["_start"], 1 << 20)
    cpu.mem_write(at["_start"], flash.read_bytes())
    cpu.mem_map(ram, top - ram)
    cpu.mem_write(ram, b"\xa5" * (top - ram))
    cpu.emu_start(at["_start"], at["_exit"], count=10_000_000)
    if cpu.reg_read(riscv_const.UC_RISCV_REG_PC) != at["_exit"]:
        raise RuntimeError(f"{program} does not come to its end")
    return len(cpu.mem_read(at["__bss_end"], top - at["__bss_end"]).lstrip(b"\xa5"))


def _run_as_process(case: Case, program: Path) -> int:
    target = case.target
    native = target.cpu.startswith("x86") and platform.machine() == "x86_64"
    try:
        ran = subprocess.run(
            [program] if native else [target.emulator, program], capture_output=True, check=True
        )
    except OSError:  # a kernel without 32-bit support
        ran = subprocess.run([target.emulator, program], capture_output=True, check=True)
    return int.from_bytes(ran.stdout, "little")


def run(case: Case, program: Path) -> int:
    """The bytes of stack that it uses."""
    used = (_run_from_reset if case.start == "picolibc" else _run_as_process)(case, program)
    if used < case.least:
        raise RuntimeError(f"{program} uses {used} bytes, and was made to use {case.least}")
    return used
