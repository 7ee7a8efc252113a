# The RISC-V conventions with 32 registers and a stack aligned to 16.
# targets: ilp32 ilp32f ilp32d lp64 lp64f lp64d

s11_changed:
	li x27, 1  #! callee-saved
	ret

t3_and_a7_changed:
	li x28, 1
	li x17, 1
	ret

off_16_in_a_leaf:
	addi sp, sp, -8  #! stack-alignment warning
	sd s0, 0(sp)
	ld s0, 0(sp)
	addi sp, sp, 8
	ret

off_16_at_a_call:
	addi sp, sp, -24
	sd ra, 8(sp)
	call work  #! stack-alignment
	ld ra, 8(sp)
	addi sp, sp, 24
	ret

alloca_not_rounded:  #! not ok
	addi sp, sp, -16
	sd ra, 8(sp)
	sd s0, 0(sp)
	addi s0, sp, 16
	slli a0, a0, 2
	sub sp, sp, a0
	call work
	addi sp, s0, -16
	ld ra, 8(sp)
	ld s0, 0(sp)
	addi sp, sp, 16
	ret

save_routine_covers_too_few:
	call t0, __riscv_save_1
	mv s5, a0  #! callee-saved
	call work
	tail __riscv_restore_1

save_and_restore_routines_differ:  #! not ok
	call t0, __riscv_save_1
	call work
	tail __riscv_restore_8

exits_by_ecall:
	li s0, 1
	li a7, 93
	ecall
after_the_exit:
	ret

bit_manipulation:
	sh2add s2, a0, a1  #! callee-saved
	ret

vector_length_in_s3:
	vsetvli s3, a0, e32, m1, ta, ma  #! callee-saved
	ret

vector_loop:
.Lvector_loop_next:
	vsetvli t0, a2, e8, m8, ta, ma
	vle8.v v8, (a1)
	vse8.v v8, (a0)
	add a0, a0, t0
	add a1, a1, t0
	sub a2, a2, t0
	bnez a2, .Lvector_loop_next
	ret

vector_spill:
	csrr t0, vlenb
	slli t0, t0, 1
	sub sp, sp, t0
	vs2r.v v8, (sp)
	vl2r.v v8, (sp)
	csrr t0, vlenb
	slli t0, t0, 1
	add sp, sp, t0
	ret

vector_spill_half_freed:  #! not ok
	csrr t0, vlenb
	slli t0, t0, 1
	sub sp, sp, t0
	vs2r.v v8, (sp)
	csrr t0, vlenb
	add sp, sp, t0
	ret

starts_a_thread: #! undecided
	beqz a1, .Lno_stack
	li a7, 220
	ecall
	bltz a0, .Lno_thread
	ret
.Lno_stack:
	li a0, -22
.Lno_thread:
	tail report_error
