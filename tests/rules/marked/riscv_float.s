# The conventions that preserve 32 bits of fs0 to fs11.
# targets: ilp32f lp64f

fs0_changed:
	fadd.s fs0, fa0, fa1  #! callee-saved
	ret

saved_as_a_float:
	addi sp, sp, -16
	fsw fs1, 8(sp)
	fmv.s fs1, fa0
	flw fs1, 8(sp)
	addi sp, sp, 16
	ret

saved_as_a_double:
	addi sp, sp, -16
	fsd fs1, 8(sp)
	fmv.s fs1, fa0
	fld fs1, 8(sp)
	addi sp, sp, 16
	ret

saved_in_an_integer_register:
	fmv.x.w t0, fs0
	fmv.s fs0, fa0
	fmv.w.x fs0, t0
	ret
