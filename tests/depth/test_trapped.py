"""A painted stack under real traps, on QEMU's virt board."""

import subprocess

import pytest

from callframe import depth
from tests.judges import gcc, need

START = """
    .globl _start
_start:
    la sp, top
    la t0, vectors + 1
    csrw mtvec, t0
    call main
    .balign 64
    .option norvc
vectors:
    j fault
    .word 0, 0
    j software
    .word 0, 0, 0
    j timer
    .bss
    .balign 16
    .globl bottom, top
bottom: .space 8192
top:
"""
PROGRAM = r"""
#define WORD(address) (*(volatile unsigned *)(address))
#define RAISE_SOFTWARE WORD(0x2000000)
#define TIMER_LIMIT(half) WORD(0x2004000 + 4 * (half))
#define FILL(size) volatile char b[size]; for (int i = 0; i < size; i++) b[i] = 0
extern unsigned char bottom[], top[];
static volatile int served;

__attribute__((interrupt)) void fault(void) {
    FILL(200);
    unsigned pc;
    __asm__ volatile("csrr %0, mepc; addi %0, %0, 4; csrw mepc, %0" : "=r"(pc));
}
#define SAVE unsigned pc, status; __asm__ volatile("csrr %0, mepc; csrr %1, mstatus" : "=r"(pc), "=r"(status))
#define RESTORE __asm__ volatile("csrw mstatus, %1; csrw mepc, %0" :: "r"(pc), "r"(status))

__attribute__((interrupt)) void timer(void) {
    FILL(500);
    SAVE;
    TIMER_LIMIT(1) = -1;
    __asm__ volatile("ecall");
    served = 1;
    RESTORE;
}
__attribute__((interrupt)) void software(void) {
    FILL(300);
    SAVE;
    RAISE_SOFTWARE = 0;
    TIMER_LIMIT(0) = TIMER_LIMIT(1) = 0;
    if (NESTS) {
        __asm__ volatile("csrsi mstatus, 8");
        while (!served);
    }
    RESTORE;
}
__attribute__((noinline)) void task(void) {
    FILL(100);
    RAISE_SOFTWARE = 1;
    while (!served);
}
int main(void) {
    for (volatile unsigned char *each = bottom; each < top - 64; each++) *each = 0xa5;
    TIMER_LIMIT(1) = -1;
    __asm__ volatile("csrw mie, %0; csrsi mstatus, 8" :: "r"(0x88));
    task();
    volatile unsigned char *lowest = bottom;
    while (*lowest == 0xa5) lowest++;
    for (int used = top - lowest; used; used--) *(volatile char *)0x10000000 = '.';
    WORD(0x100000) = 0x5555;
    for (;;);
}
"""


@pytest.mark.parametrize("nests", [0, 1])
def test_the_bound_is_what_a_run_takes(tmp_path, nests):
    (tmp_path / "start.s").write_text(START)
    (tmp_path / "a.c").write_text(PROGRAM)
    flags = ["-march=rv32imac_zicsr", "-O2", "-fno-pic", "-nostdlib", "-static", f"-DNESTS={nests}"]
    layout = "-Wl,-Ttext=0x80000000,--build-id=none,--no-relax"
    subprocess.run([*gcc("ilp32"), *flags, layout, "start.s", "a.c", "-o", "image"], cwd=tmp_path, check=True)
    board = [need("qemu-system-riscv32"), "-M", "virt", "-bios", "none", "-nic", "none", "-display", "none"]
    board += ["-serial", "stdio", "-device", "loader,file=image,cpu-num=0"]
    run = subprocess.run(board, cwd=tmp_path, input=b"", capture_output=True, check=True, timeout=60)
    (entry,) = depth(tmp_path / "image", "_start").entries
    assert entry.bound == "at-most"
    assert 0 <= entry.bytes - run.stdout.count(b".") <= 16
