# The convention as it is taught: no call may rely on what its callee really does.
# targets: ilp32 lp64d
# profile: course

trusts_a_temporary:
	addi sp, sp, -16
	sd ra, 8(sp)
	li t0, 3
	jal local_double
	add a0, a0, t0  #! stale-register
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
local_double:
	slli a0, a0, 1
	ret

trusts_an_argument:
	addi sp, sp, -16
	sd ra, 8(sp)
	jal local_halve
	add a0, a0, a2  #! stale-register
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
local_halve:
	srli a0, a0, 1
	ret

saves_for_its_helper:
	addi sp, sp, -16
	sd ra, 8(sp)
	sd s0, 0(sp)
	jal local_careless
	ld s0, 0(sp)
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
local_careless:
	li s0, 1  #! callee-saved
	ret

is_not_blamed_for_its_helper:
	addi sp, sp, -16
	sd ra, 8(sp)
	jal local_guilty
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
local_guilty:
	li s1, 1  #! callee-saved
	ret

keeps_ra_in_a_temporary:  #! not ok
	mv t2, ra
	jal local_negate
	jr t2
local_negate:
	neg a0, a0
	ret

takes_a_result_in_a_temporary:
	addi sp, sp, -16
	sd ra, 8(sp)
	jal local_answer
	mv a0, t1  #! stale-register
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
local_answer:
	li t1, 42
	ret

fibonacci:
	li t0, 2
	blt a0, t0, .Lfibonacci_out
	addi sp, sp, -32
	sd ra, 24(sp)
	sd s0, 16(sp)
	sd s1, 8(sp)
	mv s0, a0
	addi a0, a0, -1
	jal fibonacci
	mv s1, a0
	addi a0, s0, -2
	jal fibonacci
	add a0, a0, s1
	ld s1, 8(sp)
	ld s0, 16(sp)
	ld ra, 24(sp)
	addi sp, sp, 32
.Lfibonacci_out:
	ret

fibonacci_in_temporaries:
	li t0, 2
	blt a0, t0, .Lfibonacci_in_temporaries_out
	addi sp, sp, -16
	sd ra, 8(sp)
	mv t1, a0
	addi a0, a0, -1
	jal fibonacci_in_temporaries
	addi a0, t1, -2  #! stale-register
	jal fibonacci_in_temporaries
	ld ra, 8(sp)
	addi sp, sp, 16
.Lfibonacci_in_temporaries_out:
	ret

main:
	li s0, 5
	mv a0, s0
	call work
	li a7, 1
	ecall
	li a7, 10
	ecall
