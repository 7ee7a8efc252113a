"""An AArch64 object is relocated as GNU ld does it, given the same addresses."""

import subprocess

from callframe.load import load

TEXT = """
	.globl f, g
f:	bl g
	b g
	b.eq g
	tbz x0, #3, g
	adr x0, near + 1
	ldr x1, near + 8
	adrp x0, far + 4096
	add x0, x0, :lo12:far + 3
	ldrb w1, [x0, :lo12:far + 1]
	ldrh w1, [x0, :lo12:far + 2]
	ldr w1, [x0, :lo12:far + 4]
	ldr x1, [x0, :lo12:far + 8]
	ldr q1, [x0, :lo12:far + 16]
	movz x0, #:abs_g3:far
	movk x0, #:abs_g2_nc:far
	movk x0, #:abs_g1_nc:far
	movk x0, #:abs_g0_nc:far
	movz x0, #:abs_g1_s:far - 0x40000000
	movz x0, #:prel_g1:f
	movk x0, #:prel_g0_nc:far
	.section .other, "ax"
g:	ret
	.section .rodata
	.p2align 4
near:	.quad f + 4, far - .
	.long g, far - .
	.data
	.p2align 4
far:	.zero 32
"""


def test_every_field_gets_the_bits_that_the_linker_gives(tmp_path):
    subprocess.run(["aarch64-linux-gnu-as", "-o", tmp_path / "f.o"], input=TEXT, text=True, check=True)
    ours = {each.name: each for each in load((tmp_path / "f.o").read_bytes(), "f.o").sections}
    names = (".text", ".other", ".rodata", ".data")
    places = [f"--section-start={name}={ours[name].address:#x}" for name in names]
    command = [
        "aarch64-linux-gnu-ld",
        "--no-relax",
        "-e",
        "f",
        *places,
        tmp_path / "f.o",
        "-o",
        tmp_path / "f",
    ]
    subprocess.run(command, check=True)
    theirs = {each.name: each for each in load((tmp_path / "f").read_bytes(), "f").sections}
    assert [ours[name].data for name in names] == [theirs[name].data for name in names]
