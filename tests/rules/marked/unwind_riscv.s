# DWARF call frame information on RISC-V.
# targets: ilp32 ilp32e ilp32f ilp32d lp64 lp64f lp64d

described:
	.cfi_startproc
	addi sp, sp, -16
	.cfi_def_cfa_offset 16
	sd ra, 8(sp)
	.cfi_offset ra, -8
	call work
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
	.cfi_endproc

frame_not_described:
	.cfi_startproc
	addi sp, sp, -16  #! unwind-info
	sd ra, 8(sp)
	.cfi_offset ra, -8
	call work
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
	.cfi_endproc

ra_not_described:  #! not ok
	.cfi_startproc
	addi sp, sp, -16
	.cfi_def_cfa_offset 16
	sd ra, 8(sp)
	call work
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
	.cfi_endproc

ra_described_from_sp:  #! not ok
	.cfi_startproc
	addi sp, sp, -16
	.cfi_def_cfa_offset 16
	sd ra, 8(sp)
	.cfi_offset ra, 8
	call work
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
	.cfi_endproc
