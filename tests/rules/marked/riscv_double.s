# The conventions that preserve 64 bits of fs0 to fs11.
# targets: ilp32d lp64d

fs0_changed:
	fadd.d fs0, fa0, fa1  #! callee-saved
	ret

fs11_saved:
	addi sp, sp, -16
	fsd fs11, 8(sp)
	fmv.d fs11, fa0
	fld fs11, 8(sp)
	addi sp, sp, 16
	ret

saved_as_a_float:
	addi sp, sp, -16
	fsw fs1, 8(sp)
	fmv.s fs1, fa0
	flw fs1, 8(sp)
	addi sp, sp, 16
	ret  #! callee-saved

saved_in_a_temporary:
	fmv.d ft0, fs0
	fmv.d fs0, fa0
	fmv.d fs0, ft0
	ret

copied_as_a_float:
	fmv.s ft0, fs0
	fmv.s fs0, ft0
	ret  #! callee-saved

negated:
	fneg.d fs0, fs0  #! callee-saved
	ret

temporary_lost_to_a_call:
	addi sp, sp, -16
	sd ra, 8(sp)
	fmv.d ft3, fa0
	call work
	fadd.d fa0, fa0, ft3  #! stale-register
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
