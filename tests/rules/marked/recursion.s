# A function that loses a temporary to its own recursion is wrong under any profile.
# targets: ilp32

sum_down:  #! not ok
	beqz a0, .Lsum_down_out
	addi sp, sp, -16
	sd ra, 8(sp)
	mv t0, a0
	addi a0, a0, -1
	jal sum_down
	add a0, a0, t0
	ld ra, 8(sp)
	addi sp, sp, 16
.Lsum_down_out:
	ret

count_down:
	beqz a0, .Lcount_down_out
	addi sp, sp, -16
	sd ra, 8(sp)
	addi a0, a0, -1
	jal count_down
	add a0, a0, a2
	ld ra, 8(sp)
	addi sp, sp, 16
.Lcount_down_out:
	ret
