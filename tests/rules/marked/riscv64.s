# Habits from 32-bit RISC-V that lose half a register.
# targets: lp64 lp64f lp64d

saved_with_sw:
	addi sp, sp, -16
	sw s0, 8(sp)
	li s0, 1
	lw s0, 8(sp)
	addi sp, sp, 16
	ret  #! callee-saved

ra_saved_with_sw:
	addi sp, sp, -16
	sw ra, 12(sp)
	call work
	lw ra, 12(sp)
	addi sp, sp, 16
	ret  #! return-address

saves_four_bytes_apart:
	addi sp, sp, -16
	sd s0, 0(sp)
	sd s1, 4(sp)
	ld s0, 0(sp)
	ld s1, 4(sp)
	addi sp, sp, 16
	ret  #! callee-saved

copied_with_addiw:
	addiw t0, s0, 0
	mv s0, t0
	ret  #! callee-saved

sp_moved_with_addiw:  #! not ok
	addiw sp, sp, -16
	addiw sp, sp, 16
	ret
