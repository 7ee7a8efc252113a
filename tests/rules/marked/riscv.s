# All seven RISC-V conventions. Only the registers of ilp32e are used.
# targets: ilp32 ilp32e ilp32f ilp32d lp64 lp64f lp64d
	.text

never_saved:
	mv s1, a0  #! callee-saved
	addi a0, s1, 1
	ret

saved:
	addi sp, sp, -16
	sd s1, 8(sp)
	mv s1, a0
	addi a0, s1, 1
	ld s1, 8(sp)
	addi sp, sp, 16
	ret

saved_as_a_halfword:
	addi sp, sp, -16
	sh s0, 8(sp)
	li s0, 1
	lh s0, 8(sp)
	addi sp, sp, 16
	ret  #! callee-saved

restored_from_each_others_slots:
	addi sp, sp, -16
	sd s0, 8(sp)
	sd s1, 0(sp)
	ld s0, 0(sp)
	ld s1, 8(sp)
	addi sp, sp, 16
	ret  #! callee-saved

two_saves_in_one_slot:
	addi sp, sp, -16
	sd s0, 8(sp)
	sd s1, 8(sp)
	li s0, 1
	ld s0, 8(sp)
	addi sp, sp, 16
	ret  #! callee-saved

stored_again_in_place_of_the_load:
	addi sp, sp, -16
	sd s0, 8(sp)
	li s0, 1
	sd s0, 8(sp)
	addi sp, sp, 16
	ret  #! callee-saved

saved_in_a_temporary:
	mv t0, s0
	li s0, 1
	mv s0, t0
	ret

copied_by_other_spellings:
	add t0, s0, zero
	or t1, zero, t0
	xori t2, t1, 0
	li s0, 1
	ori s0, t2, 0
	ret

atomic_result_in_s1:
	.option push
	.option arch, +a
	amoadd.w s1, a1, (a0)  #! callee-saved
	.option pop
	ret

base_case_restores_what_it_never_saved:  #! not ok
	beqz a0, .Lbase_case_restores_what_it_never_saved_out
	addi sp, sp, -16
	sd ra, 8(sp)
	sd s0, 0(sp)
	mv s0, a0
	call work
.Lbase_case_restores_what_it_never_saved_out:
	ld s0, 0(sp)
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

base_case_skips_the_epilogue:
	addi sp, sp, -16
	sd ra, 8(sp)
	bnez a0, .Lbase_case_skips_the_epilogue_more
	ret  #! stack-balance
.Lbase_case_skips_the_epilogue_more:
	call work
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

factorial:
	addi sp, sp, -16
	sd ra, 8(sp)
	sd a0, 0(sp)
	beqz a0, .Lfactorial_out
	addi a0, a0, -1
	jal factorial
	ld t0, 0(sp)
	add a0, a0, t0
.Lfactorial_out:
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

recursion_forgets_ra:
	beqz a0, .Lrecursion_forgets_ra_out
	addi a0, a0, -1
	jal recursion_forgets_ra  #! return-address
.Lrecursion_forgets_ra_out:
	ret

recursion_trusts_a_temporary:  #! not ok
	addi sp, sp, -16
	sd ra, 8(sp)
	mv t0, a0
	beqz a0, .Lrecursion_trusts_a_temporary_out
	addi a0, a0, -1
	jal recursion_trusts_a_temporary
	call work
	add a0, a0, t0
.Lrecursion_trusts_a_temporary_out:
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

shrink_wrapped:
	beqz a0, .Lshrink_wrapped_out
	addi sp, sp, -16
	sd ra, 8(sp)
	call work
	ld ra, 8(sp)
	addi sp, sp, 16
.Lshrink_wrapped_out:
	ret

ra_not_saved:
	call work  #! return-address
	ret

ra_not_reloaded:
	addi sp, sp, -16
	sd ra, 8(sp)
	call work  #! return-address
	addi sp, sp, 16
	ret

ra_saved_after_the_call:
	addi sp, sp, -16
	call work  #! return-address
	sd ra, 8(sp)
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

ra_from_the_wrong_slot:
	addi sp, sp, -16
	sd ra, 8(sp)
	call work
	ld ra, 0(sp)
	addi sp, sp, 16
	ret  #! return-address

ra_overwritten:
	addi sp, sp, -16
	sd ra, 8(sp)
	sw a0, 8(sp)
	call work
	ld ra, 8(sp)
	addi sp, sp, 16
	ret  #! return-address

ra_lost_before_a_tail_call:
	call work  #! return-address
	tail work

ra_lost_to_jal_used_as_a_jump:
	beqz a0, .Lra_lost_to_jal_used_as_a_jump_out
	jal .Lra_lost_to_jal_used_as_a_jump_out  #! return-address
.Lra_lost_to_jal_used_as_a_jump_out:
	ret

ra_as_scratch:
	mv t2, ra
	li ra, 5
	add a0, a0, ra
	jr t2

ra_kept_in_a_temporary:  #! not ok
	mv t2, ra
	call work
	jr t2

ra_kept_in_a_temporary_round_a_helper:
	mv t2, ra
	jal local_double
	jr t2
local_double:
	slli a0, a0, 1
	ret

ra_kept_in_a_saved_register:
	addi sp, sp, -16
	sd s0, 8(sp)
	mv s0, ra
	call work
	mv ra, s0
	ld s0, 8(sp)
	addi sp, sp, 16
	ret

ra_kept_in_a_global:  #! ok or undecided
	la t0, spare
	sd ra, 0(t0)
	call work
	la t0, spare
	ld ra, 0(t0)
	ret

returns_past_the_call:  #! not ok
	jalr zero, 4(ra)

frame_never_freed:
	addi sp, sp, -16
	sd a0, 0(sp)
	ret  #! stack-balance

frame_taken_twice:
	addi sp, sp, -16
	sd a0, 0(sp)
	addi sp, sp, -16
	ret  #! stack-balance

prologue_inside_the_loop:
.Lprologue_inside_the_loop_again:
	addi sp, sp, -16  #! stack-balance
	addi a0, a0, -1
	bnez a0, .Lprologue_inside_the_loop_again
	addi sp, sp, 16
	ret

recursion_by_a_jump:  #! not ok
	addi sp, sp, -16
	sd ra, 8(sp)
	beqz a0, .Lrecursion_by_a_jump_out
	addi a0, a0, -1
	j recursion_by_a_jump
.Lrecursion_by_a_jump_out:
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

tail_recursion:
	beqz a0, .Ltail_recursion_out
	addi a0, a0, -1
	j tail_recursion
.Ltail_recursion_out:
	ret

misaligned_call:
	addi sp, sp, -18
	sd ra, 2(sp)
	call work  #! stack-alignment
	ld ra, 2(sp)
	addi sp, sp, 18
	ret

stored_before_allocating:
	sd s0, -8(sp)  #! below-stack
	addi sp, sp, -16
	li s0, 1
	ld s0, 8(sp)
	addi sp, sp, 16
	ret

loaded_after_freeing:
	addi sp, sp, -16
	sd s0, 8(sp)
	li s0, 1
	addi sp, sp, 16
	ld s0, -8(sp)  #! below-stack
	ret

negative_offsets_from_the_frame_pointer:
	addi sp, sp, -32
	sd ra, 24(sp)
	sd s0, 16(sp)
	addi s0, sp, 32
	sw a0, -32(s0)
	call work
	lw a0, -32(s0)
	ld ra, 24(sp)
	ld s0, 16(sp)
	addi sp, sp, 32
	ret

frame_pointer_reaches_too_far:
	addi sp, sp, -16
	sd s0, 8(sp)
	addi s0, sp, 16
	sw a0, -20(s0)  #! below-stack
	lw a0, -20(s0)
	ld s0, 8(sp)
	addi sp, sp, 16
	ret

counter_lost_to_a_call:
	addi sp, sp, -16
	sd ra, 8(sp)
	li t1, 4
.Lcounter_lost_to_a_call_next:
	call work
	addi t1, t1, -1  #! stale-register
	bnez t1, .Lcounter_lost_to_a_call_next
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

lost_value_is_compared:
	addi sp, sp, -16
	sd ra, 8(sp)
	call work
	blt a0, a2, .Llost_value_is_compared_out  #! stale-register
	li a0, 0
.Llost_value_is_compared_out:
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

lost_value_is_spilled_too_late:  #! not ok
	addi sp, sp, -16
	sd ra, 8(sp)
	call work
	sd a2, 0(sp)
	call work
	ld t0, 0(sp)
	add a0, a0, t0
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

temporary_saved_round_a_call:
	addi sp, sp, -16
	sd ra, 8(sp)
	li t1, 4
.Ltemporary_saved_round_a_call_next:
	sd t1, 0(sp)
	call work
	ld t1, 0(sp)
	addi t1, t1, -1
	bnez t1, .Ltemporary_saved_round_a_call_next
	add a0, a0, a1
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

temporary_survives_ecall:
	li t1, 4
.Ltemporary_survives_ecall_next:
	ecall
	addi t1, t1, -1
	bnez t1, .Ltemporary_survives_ecall_next
	ret

gp_as_scratch:
	mv t0, gp
	li gp, 1  #! reserved-register
	mv gp, t0
	ret

tp_changed:
	addi x4, a0, 0  #! reserved-register
	ret

gp_and_tp_read:
	lw a0, 8(gp)
	add a1, a1, tp
	sw a0, 0(a1)
	ret

large_frame:
	li t0, 5008
	sub sp, sp, t0
	sd ra, 8(sp)
	call work
	ld ra, 8(sp)
	li t0, 5008
	add sp, sp, t0
	ret

large_frame_size_lost_to_a_call:  #! not ok
	li t0, 5008
	sub sp, sp, t0
	sd ra, 8(sp)
	call work
	ld ra, 8(sp)
	add sp, sp, t0
	ret

alloca:
	addi sp, sp, -16
	sd ra, 8(sp)
	sd s0, 0(sp)
	addi s0, sp, 16
	addi a0, a0, 15
	andi a0, a0, -16
	sub sp, sp, a0
	mv a0, sp
	call work
	addi sp, s0, -16
	ld ra, 8(sp)
	ld s0, 0(sp)
	addi sp, sp, 16
	ret

alloca_not_undone:  #! not ok
	addi sp, sp, -16
	sd ra, 8(sp)
	andi a0, a0, -16
	sub sp, sp, a0
	call work
	ld ra, 8(sp)
	addi sp, sp, 16
	ret

realigned:
	addi sp, sp, -80
	sd s0, 72(sp)
	addi s0, sp, 80
	andi sp, sp, -64
	sd a0, 0(sp)
	addi sp, s0, -80
	ld s0, 72(sp)
	addi sp, sp, 80
	ret

save_routines:
	call t0, __riscv_save_2
	mv s0, a0
	mv s1, a1
	call work
	add a0, s0, s1
	tail __riscv_restore_2

save_routine_and_a_plain_return:  #! not ok
	call t0, __riscv_save_1
	mv s0, a0
	call work
	ret

save_routine_and_locals_left:  #! not ok
	call t0, __riscv_save_1
	addi sp, sp, -16
	call work
	tail __riscv_restore_1

save_routine_linked_through_ra:  #! not ok
	call __riscv_save_1
	call work
	tail __riscv_restore_1

outlined:
	jal t0, local_outlined
	ret
local_outlined:
	addi a0, a0, 1
	jr t0

outlined_changes_a_register:
	jal t0, local_careless  #! callee-saved
	ret
local_careless:
	li s1, 1
	jr t0

helper_changes_what_was_saved:
	addi sp, sp, -16
	sd ra, 8(sp)
	sd s0, 0(sp)
	li t1, 3
	jal local_step
	add a0, s0, t1
	ld s0, 0(sp)
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
local_step:
	li s0, 1
	ret

helper_leaves_its_frame:  #! not ok
	addi sp, sp, -16
	sd ra, 8(sp)
	jal local_untidy
	ld ra, 8(sp)
	addi sp, sp, 16
	ret
local_untidy:
	addi sp, sp, -16
	ret

table_of_offsets:
	li t0, 2
	bgeu a0, t0, .Ltable_of_offsets_out
	lla t0, .Ltable_of_offsets_table
	slli a0, a0, 2
	add a0, a0, t0
	lw a0, 0(a0)
	add a0, a0, t0
	jr a0
.Ltable_of_offsets_fault:
	li s1, 1  #! callee-saved
.Ltable_of_offsets_out:
	ret
	.p2align 2
.Ltable_of_offsets_table:
	.word .Ltable_of_offsets_out-.Ltable_of_offsets_table, .Ltable_of_offsets_fault-.Ltable_of_offsets_table

table_of_jumps:  #! not ok
	andi a0, a0, 1
	lla t0, .Ltable_of_jumps_table
	slli a0, a0, 2
	add a0, a0, t0
	jr a0
	.option push
	.option norvc
.Ltable_of_jumps_table:
	j .Ltable_of_jumps_out
	j .Ltable_of_jumps_fault
	.option pop
.Ltable_of_jumps_fault:
	li s1, 1
.Ltable_of_jumps_out:
	ret

indirect_tail_call:
	ld t1, 0(a0)
	jr t1

indirect_tail_call_through_t0:
	ld t0, 0(a0)
	jr t0

indirect_call_forgets_ra:
	jalr a1  #! return-address
	ret

calls_abort:
	li s0, 1
	call abort

saved_under_a_repeated_test:
	addi sp, sp, -16
	beqz a2, .Lsaved_under_a_repeated_test_body
	sd s0, 0(sp)
	li s0, 5
.Lsaved_under_a_repeated_test_body:
	addi a0, a0, 1
	beqz a2, .Lsaved_under_a_repeated_test_out
	ld s0, 0(sp)
.Lsaved_under_a_repeated_test_out:
	addi sp, sp, 16
	ret

saved_under_a_repeated_comparison:
	addi sp, sp, -16
	blt a1, a2, .Lsaved_under_a_repeated_comparison_body
	sd s0, 0(sp)
	li s0, 5
.Lsaved_under_a_repeated_comparison_body:
	addi a0, a0, 1
	blt a1, a2, .Lsaved_under_a_repeated_comparison_out
	ld s0, 0(sp)
.Lsaved_under_a_repeated_comparison_out:
	addi sp, sp, 16
	ret

comparison_is_reversed:  #! not ok
	addi sp, sp, -16
	blt a1, a2, .Lcomparison_is_reversed_body
	sd s0, 0(sp)
	li s0, 5
.Lcomparison_is_reversed_body:
	blt a2, a1, .Lcomparison_is_reversed_out
	ld s0, 0(sp)
.Lcomparison_is_reversed_out:
	addi sp, sp, 16
	ret

restores_a_context:  #! undecided
	ld ra, 0(a0)
	ld s0, 8(a0)
	ld sp, 16(a0)
	ret

switches_context:  #! not ok
	sd ra, 0(a0)
	sd sp, 8(a0)
	sd s0, 16(a0)
	ld ra, 0(a1)
	ld sp, 8(a1)
	ld s0, 16(a1)
	ret

trap_handler:  #! ok or undecided
	addi sp, sp, -16
	sd t0, 0(sp)
	csrr t0, mepc
	addi t0, t0, 4
	csrw mepc, t0
	ld t0, 0(sp)
	addi sp, sp, 16
	mret

trap_handler_changes_t0:  #! not ok
	csrr t0, mepc
	addi t0, t0, 4
	csrw mepc, t0
	mret

trap_handler_swaps_stacks:  #! ok or undecided
	csrrw sp, mscratch, sp
	sd t0, 0(sp)
	li t0, 1
	ld t0, 0(sp)
	csrrw sp, mscratch, sp
	mret

_start:  #! ok or undecided
	lla gp, global_pointer
	lla sp, stack_top
	call work
.L_start_halt:
	j .L_start_halt

unknown_instruction:  #! undecided
	.insn r 0x0b, 0, 0, s0, a0, a1
	ret

aligned_buffer_ends_at_a_save:
	addi sp, sp, -48
	sd s1, 40(sp)
	addi t1, sp, 31
	andi t1, t1, -32
	sw zero, 8(t1)
	ld s1, 40(sp)
	addi sp, sp, 48
	ret
