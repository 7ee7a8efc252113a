# The rounding mode of RISC-V.
# targets: ilp32 ilp32e ilp32f ilp32d lp64 lp64f lp64d
	.option arch, +f

chops_for_good:
	fsrmi 1  #! float-control
	fcvt.w.s a0, ft0
	ret

chops_for_a_while:
	fsrmi t0, 1
	fcvt.w.s a0, ft0
	fsrm t0
	ret

keeps_all_of_fcsr_in_the_frame:
	addi sp, sp, -16
	frcsr t0
	sd t0, 0(sp)
	fsrmi 2
	fadd.s ft0, ft0, ft0
	ld t1, 0(sp)
	frflags t0
	or t1, t1, t0
	fscsr t1
	addi sp, sp, 16
	ret

restores_the_flags_only:
	frflags t0
	fsrmi 2  #! float-control
	fadd.s ft0, ft0, ft0
	fsflags t0
	ret

only_sets_the_mode:
	fsrm a0
	ret

rounds_by_the_instruction:
	fsrm a0
	fcvt.w.s a0, ft0, rtz
	ret

lets_a_helper_do_the_work:
	addi sp, sp, -16
	sd ra, 8(sp)
	fsrm a0  #! float-control
	call local_converts
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
local_converts:
	fcvt.w.s a0, ft0
	ret
