# The rules that run only when selected, on RISC-V.
# targets: ilp32 ilp32e ilp32f ilp32d lp64 lp64f lp64d
# select: stack-clash needless-save missed-tail-call

unprobed:
	li t0, 8192
	sub sp, sp, t0  #! stack-clash
	sw zero, 0(sp)
	add sp, sp, t0
	ret

probed:
	li t0, 4096
	sub sp, sp, t0
	sw zero, 0(sp)
	sub sp, sp, t0
	sw zero, 0(sp)
	add sp, sp, t0
	add sp, sp, t0
	ret

leaf_saves_ra:
	addi sp, sp, -16
	sd ra, 8(sp)  #! needless-save advice
	addi a0, a0, 1
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

leaf_saves_what_it_changes:
	addi sp, sp, -16
	sd s0, 8(sp)
	addi s0, a0, 1
	mv a0, s0
	ld s0, 8(sp)
	addi sp, sp, 16
	ret

could_jump:
	addi sp, sp, -16
	sd ra, 8(sp)
	call work  #! missed-tail-call advice
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

uses_the_result:
	addi sp, sp, -16
	sd ra, 8(sp)
	call work
	addi a0, a0, 1
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

lends_its_frame:
	addi sp, sp, -16
	sd ra, 8(sp)
	mv a0, sp
	call work
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
