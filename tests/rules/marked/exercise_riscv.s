# Students' mistakes with labels, arguments and frames.
# targets: ilp32 ilp32e ilp32f ilp32d lp64 lp64f lp64d
# profile: course

main:
	li a1, 5
	jal doubles  #! slip
	li a0, 10
	ecall

doubles:
	add a0, a0, a0
	ret

forgets_to_return:
	addi a0, a0, 1  #! control-flow

reads_a_temporary:
	add a0, a0, t0  #! unset-register
	ret

reads_a_saved_register:
	add a0, a0, s1  #! unset-register
	ret

returns_a_temporary:
	mv a0, t1
	ret  #! unset-register

copies_one_and_never_uses_it:
	mv t0, t1
	ret

passes_its_argument_on_and_keeps_a_needless_copy:
	mv t0, a0
	j doubles

jumps_where_it_should_call:
	addi sp, sp, -16
	sd ra, 8(sp)
	j doubles  #! control-flow
	addi a0, a0, 1
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

ends_with_a_tail_call_and_a_needless_return:
	j doubles
	ret

calls_its_own_start_to_loop:
	beqz a0, local_done
	addi a0, a0, -1
	jal calls_its_own_start_to_loop  #! control-flow
local_done:
	ret

recurses:
	addi sp, sp, -16
	sd ra, 8(sp)
	beqz a0, local_unwind
	addi a0, a0, -1
	jal recurses
local_unwind:
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

stores_past_its_frame:
	addi sp, sp, -16
	sw a0, 16(sp)  #! callers-frame
	lw a1, 16(sp)
	addi sp, sp, 16
	ret

changes_its_stack_argument:
	lw t0, 0(sp)
	addi t0, t0, 1
	sw t0, 0(sp)
	ret
