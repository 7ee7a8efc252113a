# Without a float convention every f register is volatile.
# targets: ilp32 lp64

fs0_changed:
	fmv.w.x fs0, a0
	ret

fs0_lost_to_a_call:
	addi sp, sp, -16
	sd ra, 8(sp)
	fmv.w.x fs0, a0
	call work
	fmv.x.w a0, fs0  #! stale-register
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
